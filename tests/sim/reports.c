/* The bugs that the simulator reports, through the raw driver. Each kernel gets a context, which its fault spoils. */
#include "output.h"
#include "support/gpu.h"

#include <stdio.h>
#include <stdlib.h>

static CUcontext own;
static CUmodule module;
static CUdeviceptr words;
static char output[8192];

static void begin(void)
{
    static char text[1 << 17];
    FILE *file = fopen(KERNEL_DIR "bugs.ptx", "r");
    MUST(file && fread(text, 1, sizeof text, file) < sizeof text && fclose(file) == 0 && raw_load() && sim);
    RAW(SUCCESS, cuInit(0));
    RAW(SUCCESS, cuCtxCreate(&own, 0, 0));
    RAW(SUCCESS, cuModuleLoadDataEx(&module, text, 0, NULL, NULL));
    RAW(SUCCESS, cuMemAlloc(&words, 1001));
    RAW(SUCCESS, cuMemsetD8Async(words, 0, 1001, NULL));
    RAW(SUCCESS, cuStreamSynchronize(NULL));
}

static void launch(const char *name, unsigned blocks, CUstream on)
{
    CUfunction kernel;
    RAW(SUCCESS, cuModuleGetFunction(&kernel, module, name));
    RAW(SUCCESS, cuLaunchKernel(kernel, blocks, 1, 1, 64, 1, 1, 0, on, (void *[]){&words, &(unsigned){0}}, NULL));
}

/* Runs the kernel, and keeps what is written to that file meanwhile. */
static CUresult run(const char *name, FILE *watched)
{
    struct diversion diversion = divert(watched);
    launch(name, 2, NULL);
    CUresult result = raw.cuStreamSynchronize(NULL);
    end_diversion(diversion, output, sizeof output);
    return result;
}

static void expect_words(const char *expected)
{
    if (!strstr(output, expected))
        fail_at(__FILE__, __LINE__, "expected \"%s\" in:\n%s", expected, output);
}

static void expect_report(const char *name, CUresult status, const char *expected)
{
    CUresult result = run(name, stderr);
    expect_words(expected);
    expect_words(name);
    expect_words("PTX line ");
    assert_int_equal(result, status);
    assert_int_equal(raw.cuMemAlloc(&words, 1), status);
    RAW(SUCCESS, cuCtxDestroy(own));
}

BARE_TEST(each_bug_is_named_and_gives_the_status_of_a_fault)
{
    static const struct {
        const char *name;
        CUresult status;
        const char *words;
    } cases[] = {
        {"partly_over", CUDA_ERROR_ILLEGAL_ADDRESS, "at offset 1000 of an allocation (1001 bytes)"},
        {"before_the_start", CUDA_ERROR_ILLEGAL_ADDRESS, "at offset -4 of an allocation"},
        {"misaligned", CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned read of 4 bytes"},
        {"null_pointer", CUDA_ERROR_ILLEGAL_ADDRESS, "is a null pointer"},
        {"past_a_variable", CUDA_ERROR_ILLEGAL_ADDRESS, "at offset 32 of counts (32 bytes)"},
        {"write_a_constant", CUDA_ERROR_ILLEGAL_ADDRESS, "is read-only"},
        {"past_shared", CUDA_ERROR_ILLEGAL_ADDRESS, "first (256 bytes)"},
        {"past_dynamic_shared", CUDA_ERROR_ILLEGAL_ADDRESS, "at offset 0 of dynamic shared memory (0 bytes)"},
        {"past_local", CUDA_ERROR_ILLEGAL_ADDRESS, "at offset 32 of the thread's stack (32 bytes)"},
        {"after_free", CUDA_ERROR_ILLEGAL_ADDRESS, "heap that was freed"},
        {"past_malloc", CUDA_ERROR_ILLEGAL_ADDRESS, "at offset 5 of an allocation (5 bytes)"},
        {"endless_recursion", CUDA_ERROR_ILLEGAL_ADDRESS, "stack overflow: calls are nested 4097 deep"},
        {"bad_function_pointer", CUDA_ERROR_INVALID_PC, "is no function of this module"},
        {"read_after_write", CUDA_ERROR_LAUNCH_FAILED, "race on shared memory"},
        {"write_after_read", CUDA_ERROR_LAUNCH_FAILED, "no barrier after the read by block"},
        {"inside_a_warp", CUDA_ERROR_LAUNCH_FAILED, "no barrier after the write by block"},
        {"atomics_before_the_barrier", CUDA_ERROR_LAUNCH_FAILED, "race on shared memory"},
        {"round_a_barrier", CUDA_ERROR_LAUNCH_FAILED, "went round it"},
        {"two_barriers_in_a_warp", CUDA_ERROR_LAUNCH_FAILED, "of the same warp, is at another"},
        {"too_few_arrive", CUDA_ERROR_LAUNCH_TIMEOUT, "and 63 more wait at"},
        {"a_shuffle_waits_for_a_barrier", CUDA_ERROR_LAUNCH_TIMEOUT, "thread (1,0,0) and 61 more wait at"},
        {"outside_its_mask", CUDA_ERROR_LAUNCH_FAILED, "lane 16 is not in its own mask"},
        {"a_lock_is_never_given_back", CUDA_ERROR_LAUNCH_TIMEOUT, "and 62 more loop at"},
        {"failed_assertion", CUDA_ERROR_ASSERT, "Assertion `threadIdx.x != 5 + zero` failed"},
        {"trap", CUDA_ERROR_LAUNCH_FAILED, "the kernel ran trap"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        begin();
        expect_report(cases[i].name, cases[i].status, cases[i].words);
    }
}

BARE_TEST(a_report_has_the_thread_the_address_and_the_source_line)
{
    char address[64];
    begin();
    snprintf(address, sizeof address, "write of 1 byte at global address 0x%llx", words + 1001);
    expect_report("one_byte_over", CUDA_ERROR_ILLEGAL_ADDRESS, address);
    expect_words("block (1,0,0), thread (37,0,0)");
    expect_words("bugs.cu:12");
}

BARE_TEST(freed_memory_is_not_mistaken_for_the_next_allocation)
{
    begin();
    RAW(SUCCESS, cuMemFree(words));
    RAW(SUCCESS, cuMemAlloc(&(CUdeviceptr){0}, 1001));
    expect_report("store_one", CUDA_ERROR_ILLEGAL_ADDRESS, "1001 bytes that were freed");
}

BARE_TEST(printf_formats_as_the_host_does)
{
    begin();
    assert_int_equal(run("print", stdout), CUDA_SUCCESS);
    assert_string_equal(output, "  -12|7   |10000000000|x|text|2.50| 1.000e-07|-1|%\n");
    RAW(SUCCESS, cuCtxDestroy(own));
}

BARE_TEST(a_kernel_can_wait_for_another_stream)
{
    CUstream streams[2];
    unsigned seen[2];
    begin();
    for (int i = 0; i < 2; i++) {
        RAW(SUCCESS, cuStreamCreateWithPriority(&streams[i], CU_STREAM_NON_BLOCKING, 0));
        launch(i ? "store_one" : "wait_for_word", 2, streams[i]);
    }
    RAW(SUCCESS, cuStreamSynchronize(streams[0]));
    RAW(SUCCESS, cuMemcpy((uintptr_t)seen, words, sizeof seen));
    assert_int_equal(seen[1], 2);
    RAW(SUCCESS, cuCtxDestroy(own));
}

/* The second grid would need terabytes if all its blocks were started. */
BARE_ROLE(waits_in_vain)
{
    begin();
    expect_report("wait_for_word", CUDA_ERROR_LAUNCH_TIMEOUT, "nothing changes what they read");
    begin();
    launch("wait_for_word", INT32_MAX, NULL);
    RAW(ERROR_LAUNCH_TIMEOUT, cuStreamSynchronize(NULL));
}

BARE_ROLE(races_unreported)
{
    begin();
    assert_int_equal(run("read_after_write", stderr), CUDA_SUCCESS);
    assert_int_equal(run("round_a_barrier", stderr), CUDA_SUCCESS);
}

BARE_TEST(settings_shorten_the_wait_and_turn_checks_off)
{
    join(spawn("waits_in_vain", "GPUC_SIM_PATIENCE=0"));
    join(spawn("races_unreported", "GPUC_SIM_ALLOW=races,barriers"));
}

BARE_TEST(a_link_of_no_inputs_has_no_kernels)
{
    CUlinkState linker;
    void *image;
    begin();
    RAW(SUCCESS, cuLinkCreate(0, NULL, NULL, &linker));
    RAW(SUCCESS, cuLinkComplete(linker, &image, NULL));
    RAW(SUCCESS, cuModuleLoadDataEx(&module, image, 0, NULL, NULL));
    assert_int_equal(raw.cuModuleGetFunction(&(CUfunction){0}, module, "any"), CUDA_ERROR_NOT_FOUND);
    RAW(SUCCESS, cuLinkDestroy(linker));
    RAW(SUCCESS, cuCtxDestroy(own));
}
