/* What defines memory, and how undefined values pass through launches and copies. pairs.c has them within a kernel. */
#include "small.h"

#define BRANCH_ON_R0 "setp.eq.u32 p, r0, 77; @p bra end; st.global.u32 [b], 1; end:"

static struct diversion diversion;

static void listen_to_reports(void)
{
    begin();
    diversion = divert(stderr);
}

/* With no words, there must have been no report. */
static void expect_outcome(CUresult status, const char *words)
{
    CUresult result = raw.cuStreamSynchronize(NULL);
    end_diversion(diversion, output, sizeof output);
    if (*words)
        expect_words(words);
    else
        assert_string_equal(output, "");
    assert_int_equal(result, status);
    RAW(SUCCESS, cuCtxDestroy(own));
}

static CUdeviceptr fresh(size_t size)
{
    CUdeviceptr address;
    RAW(SUCCESS, cuMemAlloc(&address, size));
    return address;
}

static void branch_on(CUdeviceptr word)
{
    launch(kernel_of(MODULE("sm_90", "ld.global.u32 r0, [a];" BRANCH_ON_R0)), NULL, word, fresh(4), false);
}

static void expect_verdict(bool is_defined, const char *words)
{
    expect_outcome(is_defined ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED, is_defined ? "" : words);
}

BARE_TEST(copies_fills_and_words_define_exactly_their_bytes)
{
    for (int way = 0; way < 4; way++)
        for (int word = 0; word < 3; word++) {
            listen_to_reports();
            CUdeviceptr words = fresh(12);
            if (way == 0)
                RAW(SUCCESS, cuMemcpy(words + 4, (uintptr_t) "seven b", 7));
            else if (way == 1)
                RAW(SUCCESS, cuMemsetD8Async(words + 1, 0, 7, NULL));
            else if (way == 2)
                RAW(SUCCESS, cuStreamWriteValue32(NULL, words + 4, 0, 0));
            else
                RAW(SUCCESS, cuMemcpy(words + 4, words_of((uint32_t[]){0}, 1), 4));
            launch(kernel_of(MODULE("sm_90", "ld.global.u32 r0, [a]; popc.b32 r0, r0; and.b32 r0, r0, 12;"
                                             "add.u32 r0, r0, 69;" BRANCH_ON_R0)),
                   NULL, words + 4 * word, fresh(4), false);
            expect_verdict(word == 1, "that nobody had written, in an allocation (12 bytes)");
        }
}

BARE_TEST(an_origin_outlasts_its_launch_its_module_and_a_copy)
{
    for (int word = 0; word < 2; word++) {
        CUmodule module;
        CUfunction first;
        listen_to_reports();
        CUdeviceptr made = words_of((uint32_t[]){1, 2}, 2), copied = words_of((uint32_t[]){3, 4}, 2);
        RAW(SUCCESS,
            cuModuleLoadDataEx(&module,
                               MODULE("sm_90", ".shared .b32 tile; ld.shared.u32 r0, [tile]; st.global.u32 [a+4], r0;"),
                               0, NULL, NULL));
        RAW(SUCCESS, cuModuleGetFunction(&first, module, "k"));
        launch(first, NULL, made, 0, false);
        RAW(SUCCESS, cuModuleUnload(module));
        RAW(SUCCESS, cuMemcpy(copied, made, 8));
        branch_on(copied + 4 * word);
        expect_verdict(word == 0, "in the shared variable tile\n    in kernel k\n    at PTX line 6 (ld.shared.u32)");
    }
}

BARE_TEST(a_copy_of_unwritten_bytes_undefines_its_target)
{
    listen_to_reports();
    CUdeviceptr word = words_of((uint32_t[]){1}, 1);
    branch_on(word);
    RAW(SUCCESS, cuMemcpy(word, fresh(4), 4));
    branch_on(word);
    expect_verdict(false, "an undefined value decides a branch");
}

BARE_TEST(what_the_host_or_another_process_can_write_is_defined)
{
    CUdeviceptr managed, exported;
    void *pinned;
    listen_to_reports();
    RAW(SUCCESS, cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    RAW(SUCCESS, cuMemHostAlloc(&pinned, 4, 0));
    RAW(SUCCESS, cuIpcGetMemHandle(&(CUipcMemHandle){0}, exported = fresh(4)));
    branch_on(managed);
    branch_on((uintptr_t)pinned);
    branch_on(exported);
    launch(kernel_of(MODULE("sm_90", ".global .b32 variable; ld.global.u32 r0, [variable];" BRANCH_ON_R0)), NULL, 0,
           fresh(4), false);
    expect_verdict(true, "");
}

BARE_TEST(two_mappings_of_physical_memory_are_defined_together)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    for (int word = 0; word < 2; word++) {
        CUmemGenericAllocationHandle handle;
        CUdeviceptr range;
        listen_to_reports();
        RAW(SUCCESS, cuMemAddressReserve(&range, 2 * GRANULE, 0, 0, 0));
        RAW(SUCCESS, cuMemCreate(&handle, GRANULE, &properties, 0));
        for (int i = 0; i < 2; i++)
            RAW(SUCCESS, cuMemMap(range + i * GRANULE, GRANULE, 0, handle, 0));
        RAW(SUCCESS, cuMemSetAccess(range, 2 * GRANULE, &access, 1));
        RAW(SUCCESS, cuMemsetD8Async(range + GRANULE - 4, 0, 8, NULL));
        branch_on(range + 4 * word);
        expect_verdict(word == 0, "an undefined value decides a branch");
        RAW(SUCCESS, cuMemUnmap(range, 2 * GRANULE));
        RAW(SUCCESS, cuMemRelease(handle));
        RAW(SUCCESS, cuMemAddressFree(range, 2 * GRANULE));
    }
}

BARE_TEST(a_texture_passes_on_what_nobody_wrote)
{
    for (int word = 0; word < 2; word++) {
        CUtexObject texture;
        listen_to_reports();
        CUDA_RESOURCE_DESC memory = {CU_RESOURCE_TYPE_LINEAR,
                                     .res.linear = {fresh(8), CU_AD_FORMAT_UNSIGNED_INT32, 1, 8}};
        RAW(SUCCESS, cuMemsetD8Async(memory.res.linear.devPtr + 4 * word, 0, 4, NULL));
        RAW(SUCCESS, cuTexObjectCreate(&texture, &memory, &(CUDA_TEXTURE_DESC){0}, NULL));
        launch(kernel_of(MODULE("sm_90", "tex.1d.v4.u32.s32 {r0, r1, r2, r3}, [a, {0}];" BRANCH_ON_R0)), NULL, texture,
               fresh(4), false);
        expect_verdict(word == 0, "(tex.1d.v4.u32.s32)");
    }
}

BARE_TEST(undefined_bytes_that_reach_the_host_get_a_warning)
{
    char bytes[20];
    void *pinned;
    for (size_t size = 19; size <= 20; size++) {
        listen_to_reports();
        CUdeviceptr address = fresh(20);
        RAW(SUCCESS, cuMemsetD8Async(address, 0, 19, NULL));
        RAW(SUCCESS, cuMemcpy((uintptr_t)bytes, address, size));
        expect_outcome(CUDA_SUCCESS,
                       size == 19 ? "" : "warning: a copy to the host takes undefined bytes, from offset 19");
    }
    listen_to_reports();
    RAW(SUCCESS, cuMemHostAlloc(&pinned, 4, 0));
    launch(kernel_of(MODULE("sm_90", "ld.global.u32 r0, [a]; st.global.u32 [b], r0;")), NULL, fresh(4),
           (uintptr_t)pinned, false);
    expect_outcome(CUDA_SUCCESS, "warning: an undefined value is stored in");
}

BARE_TEST(the_padding_of_one_struct_gets_none)
{
    struct padded {
        char flag;
        double value;
    } one;
    for (int is_filled = 0; is_filled < 2; is_filled++) {
        listen_to_reports();
        CUdeviceptr address = fresh(sizeof one);
        RAW(SUCCESS, cuMemsetD8Async(address, 0, 1, NULL));
        RAW(SUCCESS, cuMemsetD8Async(address + 8, 0, is_filled ? 8 : 4, NULL));
        RAW(SUCCESS, cuMemcpy((uintptr_t)&one, address, sizeof one));
        expect_outcome(CUDA_SUCCESS, is_filled ? "" : "takes undefined bytes, from offset 12");
    }
}

/* They read past the end of their tiles, and before the first in a look-back. Their input is still checked. */
BARE_TEST(the_kernels_of_cub_may_branch_on_what_they_will_drop)
{
    static const char *const names[] = {"_ZN3cub5mergeEv", "_ZN3own5mergeEv"};
    static const char *const loads[] = {"ld.shared.u32 r, [tile]", "ld.global.cg.u32 r, [a]", "ld.global.u32 r, [a]"};
    for (size_t i = 0; i < COUNT(names) * COUNT(loads); i++) {
        char text[300];
        CUmodule module;
        CUfunction kernel;
        listen_to_reports();
        snprintf(text, sizeof text,
                 ".version 8.0 .target sm_90 .entry %s() { .shared .b32 tile; .reg .b32 r; .reg .b64 a; .reg .pred p;"
                 "mov.b64 a, %llu; %s; setp.eq.u32 p, r, 7; @p exit; }",
                 names[i / COUNT(loads)], fresh(4), loads[i % COUNT(loads)]);
        RAW(SUCCESS, cuModuleLoadDataEx(&module, text, 0, NULL, NULL));
        RAW(SUCCESS, cuModuleGetFunction(&kernel, module, names[i / COUNT(loads)]));
        RAW(SUCCESS, cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        expect_verdict(i < 2, "::merge(), block (0,0,0)");
    }
}

#define READ(offset) "ld.global.u32 r0, [a+" #offset "];"
#define WAIT "griddepcontrol.wait;"

BARE_TEST(a_programmatic_launch_must_not_read_what_is_written_before_its_wait)
{
    static const char *const writers[] = {
        MODULE("sm_90", "griddepcontrol.launch_dependents; st.global.u32 [a], 2;"),
        MODULE("sm_90", "st.global.u32 [a], 2; griddepcontrol.launch_dependents;"),
        MODULE("sm_90", "st.global.u32 [a], 2;"),
    };
    static const char *const readers[] = {
        MODULE("sm_90", WAIT READ(0) BRANCH_ON_R0),
        MODULE("sm_90", READ(4) WAIT BRANCH_ON_R0),
        MODULE("sm_90", READ(0) WAIT BRANCH_ON_R0),
        MODULE("sm_90", READ(0) BRANCH_ON_R0),
    };
    for (size_t i = 0; i < COUNT(writers) * COUNT(readers); i++) {
        listen_to_reports();
        CUfunction writer = kernel_of(writers[i / COUNT(readers)]), reader = kernel_of(readers[i % COUNT(readers)]);
        CUdeviceptr words = words_of((uint32_t[]){1, 1, 0}, 3);
        launch(writer, NULL, words, 0, false);
        launch(reader, NULL, words, words + 8, true);
        expect_verdict(i % COUNT(readers) < 2, "reads undefined bytes before its cudaGridDependencySynchronize()");
    }
}
