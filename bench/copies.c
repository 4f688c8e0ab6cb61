/* Copies between malloc's memory and the device. Each side is timed until the data has arrived. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool upload;
static size_t size;
static uint64_t *host;
static void *pinned;
static gpuc_staging staging;
static gpuc_buffer buffer;
static gpuc_address address;

static double staged(void)
{
    double start = now();
    if (upload) {
        OK(gpuc_staging_write(stream, staging, buffer, 0, host, size));
        OK(gpuc_stream_sync(stream));
    } else {
        OK(gpuc_staging_read(stream, staging, buffer, 0, host, size));
    }
    return now() - start;
}

static double plain_copy(void *memory)
{
    double start = now();
    if (upload) {
        RAW(cuMemcpy(address, (uintptr_t)memory, size));
        RAW(cuStreamSynchronize(CU_STREAM_LEGACY));
    } else {
        RAW(cuMemcpy((uintptr_t)memory, address, size));
    }
    return now() - start;
}

static double plain(void)
{
    return plain_copy(host);
}

static double plain_pinned(void)
{
    return plain_copy(pinned);
}

static uint64_t word_at(size_t index)
{
    return (index + 1) * 0x9e3779b97f4a7c15U;
}

/* Checks a staged copy against a plain one in the other direction, which also leaves data on both sides. */
static void check_copy(bool direction)
{
    for (size_t i = 0; i < size / sizeof *host; i++)
        host[i] = word_at(i);
    upload = true;
    direction ? staged() : plain();
    memset(host, 0, size);
    upload = false;
    direction ? plain() : staged();
    for (size_t i = 0; i < size / sizeof *host; i++)
        MUST(host[i] == word_at(i));
    upload = direction;
}

static void measure(const char *name, bool direction, size_t bytes, side baseline)
{
    size = bytes;
    MUST(host = malloc(size));
    OK(gpuc_staging_create(context, NULL, &staging));
    OK(gpuc_buffer_create(context, size, NULL, &buffer));
    OK(gpuc_buffer_get_address(buffer, &address));
    check_copy(direction);
    int rounds = size > GIB ? 3 : size >= 256 * MIB ? 15 : size >= 16 * MIB ? 31 : 301;
    compare((struct comparison){name, staged, baseline, rounds, "GB/s", (double)size / 1e9, true});
    OK(gpuc_buffer_destroy(buffer));
    OK(gpuc_staging_destroy(staging));
    free(host);
}

void bench_pageable(size_t direction)
{
    measure(direction ? "upload_pageable" : "download_pageable", direction, GIB, plain);
}

void bench_ceiling(size_t direction)
{
    RAW(cuMemHostAlloc(&pinned, GIB, 0));
    memset(pinned, 0x5e, GIB);
    measure(direction ? "upload_ceiling" : "download_ceiling", direction, GIB, plain_pinned);
    RAW(cuMemFreeHost(pinned));
}

void bench_sweep(size_t direction)
{
    const size_t sizes[] = {4 * KIB, 64 * KIB, 256 * KIB, MIB,       2 * MIB,
                            4 * MIB, 16 * MIB, 64 * MIB,  256 * MIB, 10 * GIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int scale = sizes[i] >= GIB ? 3 : sizes[i] >= MIB ? 2 : 1;
        char name[32];
        snprintf(name, sizeof name, "%s_%zu%ciB", direction ? "upload" : "download", sizes[i] >> 10 * scale,
                 " KMG"[scale]);
        measure(name, direction, sizes[i], plain);
    }
}
