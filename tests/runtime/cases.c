#include "cases.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    const char *name;
    void (*body)(void);
} cases[100];
static int case_count;
static void *allocations[100];
static atomic_int allocation_count, failures;

void add_case(const char *name, void (*body)(void))
{
    if (case_count == sizeof cases / sizeof *cases)
        abort();
    cases[case_count].name = name;
    cases[case_count++].body = body;
}

void expect_equal(long long got, long long wanted, const char *text, const char *file, int line)
{
    if (got == wanted)
        return;
    printf("%s:%d: %s is %lld, not %lld\n", file, line, text, got, wanted);
    failures++;
}

void expect_error(cudaError_t got, cudaError_t wanted, const char *text, const char *file, int line)
{
    cudaError_t last = cudaGetLastError();
    if (got == wanted && last == (got == cudaErrorNotReady ? cudaSuccess : got))
        return;
    printf("%s:%d: %s gives %s, not %s; the last error is %s\n", file, line, text, cudaGetErrorName(got),
           cudaGetErrorName(wanted), cudaGetErrorName(last));
    failures++;
}

void free_later(void *memory)
{
    int index = allocation_count++;
    if (index >= (int)(sizeof allocations / sizeof *allocations))
        abort();
    allocations[index] = memory;
}

static void free_the_rest(void)
{
    struct cudaPointerAttributes about;
    for (int i = 0; i < allocation_count; i++)
        if (cudaPointerGetAttributes(&about, allocations[i]) == cudaSuccess && about.type != cudaMemoryTypeUnregistered)
            (about.type == cudaMemoryTypeHost ? cudaFreeHost : cudaFree)(allocations[i]);
}

static bool passes(void (*body)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        body();
        free_the_rest();
        exit(failures != 0);
    }
    if (child < 0 || waitpid(child, &status, 0) != child)
        return false;
    if (WIFSIGNALED(status))
        printf("%s\n", strsignal(WTERMSIG(status)));
    return status == 0;
}

/* Runs the cases whose names contain an argument, or all. */
int main(int argc, char **argv)
{
    Dl_info library = {.dli_fname = "unknown"};
    int failed = 0, run = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    dladdr(dlsym(RTLD_NEXT, "cudaMalloc"), &library);
    printf("With %s\n", library.dli_fname);
    const char *driver = getenv("GPUC_TEST_DRIVER");
    if (driver && (strcmp(driver, "sim") == 0) != (strstr(library.dli_fname, SIM_DIR) != NULL)) {
        printf("That is not the runtime for the driver \"%s\"\n", driver);
        return 1;
    }
    for (int i = 0; i < case_count; i++) {
        bool is_chosen = argc == 1;
        for (int j = 1; j < argc; j++)
            is_chosen |= strstr(cases[i].name, argv[j]) != NULL;
        run += is_chosen;
        if (is_chosen && !passes(cases[i].body)) {
            printf("FAILED: %s\n", cases[i].name);
            failed++;
        }
    }
    printf("%d of %d cases pass\n", run - failed, run);
    return failed || !run;
}
