/* load_weights [FILE]: all the tensors of a .safetensors file into one buffer, in one call. */
#include "example.h"
#include "safetensors.h"

#include <fcntl.h>

enum { ALIGNMENT = 256, PIECE = 4 << 20 };

static int make_small_file(void)
{
    const char header[] = "{\"embedding\":{\"dtype\":\"F16\",\"shape\":[1000,999],\"data_offsets\":[0,1998000]},"
                          "\"mask\":{\"dtype\":\"BOOL\",\"shape\":[7],\"data_offsets\":[1998000,1998007]},"
                          "\"scale\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[1998007,1998011]}}";
    FILE *file = tmpfile();
    if (!file)
        return -1;
    fwrite(&(uint64_t){htole64(strlen(header))}, 8, 1, file);
    fputs(header, file);
    for (uint32_t i = 0; i < 1998011; i++)
        fputc((int)(iterated(i, 1) % 251), file);
    return fflush(file) == 0 ? fileno(file) : -1;
}

static int draw_bar(void *unused, uint64_t done, uint64_t total)
{
    static const char bar[] = "########################################";
    (void)unused;
    if (total)
        fprintf(stderr, "\r[%-40.*s] %3zu%%%s", (int)(40 * done / total), bar, 100 * done / total,
                done == total ? "\n" : "");
    return 0;
}

/* By plain reads of both, a piece at a time. */
static bool is_as_in_file(gpuc_stream stream, int fd, const gpuc_file_run *run)
{
    static char loaded[PIECE], stored[PIECE];
    for (size_t at = 0; at < run->size; at += PIECE) {
        size_t size = run->size - at < PIECE ? run->size - at : PIECE;
        check(gpuc_buffer_read(stream, run->buffer, run->offset + at, loaded, size));
        check(gpuc_stream_sync(stream));
        if (pread(fd, stored, size, (off_t)(run->file_offset + at)) != (ssize_t)size ||
            memcmp(loaded, stored, size) != 0)
            return false;
    }
    return true;
}

static size_t padded(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

int main(int argc, char **argv)
{
    if (argc > 2)
        return fputs("usage: load_weights [FILE.safetensors]\n", stderr), 2;
    int fd = argc == 2 ? open(argv[1], O_RDONLY | O_NONBLOCK | O_CLOEXEC) : make_small_file();
    struct safetensors file = read_safetensors(argc == 2 ? argv[1] : "a temporary file", fd);
    size_t room = 0, bytes = 0, wrong = 0;
    for (size_t i = 0; i < file.count; i++) {
        room += padded(file.tensors[i].size);
        bytes += file.tensors[i].size;
    }

    gpuc_context context;
    gpuc_stream stream;
    gpuc_staging staging;
    gpuc_buffer weights;
    start(&context, &stream);
    check(gpuc_staging_create(context, NULL, &staging));
    check(gpuc_buffer_create(context, room ? room : 1, NULL, &weights));
    until_exit(weights);
    gpuc_file_run *runs = calloc(file.count + 1, sizeof *runs);
    if (!runs)
        refuse(&file, NULL, "%s", strerror(errno));
    for (size_t i = 0, at = 0; i < file.count; at += padded(file.tensors[i++].size))
        runs[i] = (gpuc_file_run){weights, at, file.tensors[i].offset, file.tensors[i].size};

    double start_ms = now_ms();
    check(
        gpuc_staging_load_file(stream, staging, fd, runs, file.count,
                               GPUC_DESC(gpuc_staging_list_desc, .progress = isatty(STDERR_FILENO) ? draw_bar : NULL)));
    double elapsed_ms = now_ms() - start_ms;

    for (size_t i = 0; i < file.count; i++)
        wrong += !is_as_in_file(stream, fd, &runs[i]);
    printf("%zu tensors, %zu bytes, %zu wrong\n", file.count, bytes, wrong);
    printf("%.1f ms, %.2f GB/s%s\n", elapsed_ms, (double)bytes / 1e6 / elapsed_ms,
           is_simulated() ? " on the simulator" : "");
    check(gpuc_staging_destroy(staging));
    free(runs);
    free(file.tensors);
    json_decref(file.header);
    return wrong != 0;
}
