/* A mixed load on 16 threads. Each line of output is what the process holds at a pause between rounds. */
#include "example.h"
#include "support/fds.h"
#include "support/load.h"

#include <malloc.h>
#include <unistd.h>

enum { THREADS = 16, ROUNDS = 10, LINES = 12 };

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

struct soak {
    gpuc_context context;
    double seconds, start;
    long rounds;
    int lines;
};

static bool report(void *data)
{
    struct soak *soak = data;
    soak->rounds += THREADS * ROUNDS;
    double elapsed = (now_ms() - soak->start) / 1e3;
    if (elapsed < soak->seconds * (soak->lines + 1) / LINES)
        return true;
    gpuc_context_info info = {.struct_size = sizeof info};
    check(gpuc_context_get_info(soak->context, &info));
    struct mallinfo2 heap = mallinfo2();
    printf("%.0f\t%ld\t%zu\t%zu\t%zu\t%d\t%zu\n", elapsed, soak->rounds, (heap.uordblks + heap.hblkhd) >> 10,
           resident_size() >> 10, (size_t)(info.total_memory - info.free_memory) / MIB, count_fds(),
           gpuc_live_handles());
    fflush(stdout);
    return ++soak->lines < LINES;
}

int main(int argc, char **argv)
{
    struct soak soak = {.seconds = argc > 1 ? strtod(argv[1], NULL) : 120};
    if (!(soak.seconds > 0) || argc > 2)
        return fputs("usage: gpuc-soak [SECONDS]\n", stderr), 2;
    check(gpuc_context_create(NULL, &soak.context));
    struct load *load = load_start();
    puts("seconds\trounds\theap KiB\tresident KiB\tdevice MiB\tfds\thandles");
    soak.start = now_ms();
    load_run(load, &(struct load_plan){.threads = THREADS, .rounds = ROUNDS, .pause = report, .data = &soak});
    load_stop(load);
    check(gpuc_context_destroy(soak.context));
    return 0;
}
