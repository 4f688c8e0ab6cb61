/* A mixed load on 16 threads. Each line of output is what the process holds at a pause between rounds. */
#include "example.h"
#include "support/load.h"

#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

enum { THREADS = 16, ROUNDS = 10, LINES = 12 };

static int count_fds(void)
{
    int count = -3; /* ".", ".." and the folder itself */
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    return folder && closedir(folder) == 0 ? count : -1;
}

static size_t resident_size(void)
{
    char line[128] = "", *rest = line;
    FILE *file = fopen("/proc/self/statm", "re");
    if (file && fgets(line, sizeof line, file))
        strtoul(line, &rest, 10);
    if (file)
        fclose(file);
    return strtoul(rest, NULL, 10) * sysconf(_SC_PAGESIZE);
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 120;
    if (!(seconds > 0) || argc > 3 || (argc == 3 && strcmp(argv[2], "--keep-modules") != 0))
        return fputs("usage: gpuc-soak [SECONDS [--keep-modules]]\n", stderr), 2;
    gpuc_context context;
    check(gpuc_context_create(NULL, &context));
    struct load *load = load_start();
    puts("seconds\trounds\theap KiB\tresident KiB\tdevice MiB\tfds\thandles");
    double start = now_ms();
    for (long line = 1, rounds = 0; line <= LINES; line++) {
        for (; now_ms() - start < 1e3 * seconds * (double)line / LINES; rounds += THREADS * ROUNDS)
            load_run(load, THREADS, ROUNDS, argc == 3 ? LOAD_KEEPS_MODULES : 0);
        gpuc_context_info info = {.struct_size = sizeof info};
        check(gpuc_context_get_info(context, &info));
        struct mallinfo2 heap = mallinfo2();
        printf("%.0f\t%ld\t%zu\t%zu\t%zu\t%d\t%zu\n", (now_ms() - start) / 1e3, rounds,
               (heap.uordblks + heap.hblkhd) >> 10, resident_size() >> 10,
               (size_t)(info.total_memory - info.free_memory) / MIB, count_fds(), gpuc_live_handles());
        fflush(stdout);
    }
    load_stop(load);
    check(gpuc_context_destroy(context));
    return 0;
}
