/* Run under gpuc-sim, which reports an overrun and two races that a GPU lets pass, and is silent once they are fixed.
 */
#include "example.h"

#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 100, SKIPPED = 77 };

/* A fault ends a process's use of the device, so each kernel gets a process. 0 if it ran cleanly. */
static int run_alone(const char *name, uint32_t blocks, uint32_t threads)
{
    printf("%s:\n", name);
    fflush(stdout);
    if (fork() == 0) {
        gpuc_context context;
        gpuc_stream stream;
        start(&context, &stream);
        if (!is_simulated()) {
            puts("skipped: run it as gpuc-sim find_bugs");
            exit(SKIPPED);
        }
        gpuc_buffer values = zeros(context, stream, COUNT * sizeof(float));
        check(GPUC_LAUNCH(stream, load_kernel(context, PTX_DIR "buggy.ptx", name), GPUC_GRID(blocks, threads), values,
                          COUNT));
        gpuc_status status = gpuc_stream_sync(stream);
        printf("  the program is told: %s\n", gpuc_status_name(status));
        exit(status == GPUC_OK ? 0 : status == GPUC_ERROR_FATAL ? 2 : 1);
    }
    int status = 1;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(void)
{
    int overrun = run_alone("fill_overrun", 1, 128);
    if (overrun == SKIPPED)
        return SKIPPED;
    return overrun != 2 || run_alone("fill", 1, 128) != 0 || run_alone("reverse_race", 1, COUNT) != 2 ||
           run_alone("reverse", 1, COUNT) != 0 || run_alone("sum_no_fence", 2, 32) != 2 || run_alone("sum", 2, 32) != 0;
}
