/* A file of 2 GiB to the device. It is made in $TMPDIR, or else in /var/tmp. */
#include "bench.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE (2 * GIB)
enum { TENSORS = 300, PIECE = 4 << 20 };

static int fd;
static bool is_cold;
static gpuc_staging staging;
static gpuc_buffer buffer;
static gpuc_file_run tensors[TENSORS];
static uint64_t piece[PIECE / 8];

static uint64_t word_at(size_t offset)
{
    return (offset + 1) * 0x9e3779b97f4a7c15U;
}

static double begin(void)
{
    MUST(!is_cold || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    return now();
}

static double load(const gpuc_file_run *runs, size_t count)
{
    double start = begin();
    OK(gpuc_staging_load_file(stream, staging, fd, runs, count, NULL));
    return now() - start;
}

static double as_one_range(void)
{
    return load(&(gpuc_file_run){buffer, 0, 0, SIZE}, 1);
}

static double as_tensors(void)
{
    return load(tensors, TENSORS);
}

static double mapped(void)
{
    gpuc_address address;
    OK(gpuc_buffer_get_address(buffer, &address));
    double start = begin();
    void *data = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE, fd, 0);
    MUST(data != MAP_FAILED);
    RAW(cuMemcpy(address, (uintptr_t)data, SIZE));
    RAW(cuStreamSynchronize(CU_STREAM_LEGACY));
    double elapsed = now() - start;
    munmap(data, SIZE);
    return elapsed;
}

/* Sizes rise evenly on a log scale from 2 KiB to 100 MiB, in no order. The smallest make way, so that all fit. */
static void cut_into_tensors(void)
{
    size_t sizes[TENSORS], left = SIZE - TENSORS * (2 * KIB);
    for (int i = TENSORS - 1; i >= 0; i--) {
        size_t more = (size_t)(2 * KIB * pow(51200, pow(i / (TENSORS - 1.0), 1.4))) - 2 * KIB;
        more = more < left ? more : left;
        left -= more;
        sizes[i] = 2 * KIB + more;
    }
    for (int i = TENSORS / 2; left; i++) {
        size_t more = left < 16 * MIB ? left : 16 * MIB;
        sizes[i] += more;
        left -= more;
    }
    for (size_t i = 0, at = 0; i < TENSORS; at += tensors[i++].size)
        tensors[i] = (gpuc_file_run){buffer, at, at, sizes[i * 127 % TENSORS]};
}

static void make_file(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/gpuc-bench-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
    MUST((fd = mkstemp(path)) >= 0 && unlink(path) == 0);
    for (size_t at = 0; at < SIZE; at += PIECE) {
        for (size_t i = 0; i < PIECE / 8; i++)
            piece[i] = word_at(at + 8 * i);
        MUST(write(fd, piece, PIECE) == PIECE);
    }
    MUST(fdatasync(fd) == 0);
}

void bench_file(size_t which)
{
    const struct comparison comparisons[] = {
        [FILE_UPLOAD] = {"file_upload", as_one_range, mapped, 5, "GB/s", SIZE / 1e9, true},
        [FILE_TENSORS] = {"file_tensors", as_tensors, as_one_range, 15, "GB/s", SIZE / 1e9, true},
        [FILE_UNCACHED] = {"file_uncached", as_one_range, mapped, 1, "GB/s", SIZE / 1e9, true},
    };
    make_file();
    OK(gpuc_staging_create(context, NULL, &staging));
    OK(gpuc_buffer_create(context, SIZE, NULL, &buffer));
    OK(gpuc_buffer_fill(stream, buffer, 0, SIZE, "", 1));
    cut_into_tensors();
    comparisons[which].ours();
    for (size_t at = 0; at < SIZE; at += PIECE) {
        OK(gpuc_buffer_read(stream, buffer, at, piece, PIECE));
        OK(gpuc_stream_sync(stream));
        for (size_t i = 0; i < PIECE / 8; i++)
            MUST(piece[i] == word_at(at + 8 * i));
    }
    is_cold = which == FILE_UNCACHED;
    compare(comparisons[which]);
    OK(gpuc_buffer_destroy(buffer));
    OK(gpuc_staging_destroy(staging));
    close(fd);
}
