/* Which calls of the raw driver block, and whom: the facts that the simulator imitates and libgpuc works around. */
#include "support/gpu.h"
#include "support/thread.h"

enum call { UPLOAD, DOWNLOAD, HOST_TO_HOST, FULL_QUEUE, FREE, FREE_HOST, DESTROY_ARRAY, LOAD, SET_LIMIT, CALLS };
enum { BIG = 16 * MIB };

static enum call call;
static CUstream parked, other;
static CUfunction nothing;
static CUdeviceptr device, doomed;
static char *pageable, *pinned, *image;
static void *doomed_host;
static CUarray array;
static CUmodule module;

static CUresult launch(CUstream on)
{
    return raw.cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, on, NULL, NULL);
}

static CUresult make_call(void)
{
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; call == FULL_QUEUE && i < 3000 && !result; i++)
        result = launch(parked);
    return call == UPLOAD          ? raw.cuMemcpyAsync(device, (uintptr_t)pageable, BIG, parked)
           : call == DOWNLOAD      ? raw.cuMemcpyAsync((uintptr_t)pageable, device, 4, parked)
           : call == HOST_TO_HOST  ? raw.cuMemcpyAsync((uintptr_t)pinned, (uintptr_t)pinned + 4, 4, parked)
           : call == FREE          ? raw.cuMemFree(doomed)
           : call == FREE_HOST     ? raw.cuMemFreeHost(doomed_host)
           : call == DESTROY_ARRAY ? raw.cuArrayDestroy(array)
           : call == LOAD          ? raw.cuModuleLoadDataEx(&module, image, 0, NULL, NULL)
           : call == SET_LIMIT     ? raw.cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, MIB)
                                   : result;
}

static gpuc_status block(void *unused)
{
    (void)unused;
    return gpuc_context_push(context) ?: make_call() ? GPUC_ERROR_SYSTEM : gpuc_context_pop();
}

static gpuc_status launch_elsewhere(void *unused)
{
    (void)unused;
    return launch(other) ? GPUC_ERROR_SYSTEM : GPUC_OK;
}

static void prepare(void)
{
    expect_no_hang();
    NEW(stream, own, context, NULL);
    NEW(buffer, big, context, BIG, NULL);
    NEW(buffer, host, context, 8, OF_KIND(PINNED));
    OK(gpuc_kernel_get_native(kernel_named("probe", "probe_nothing"), &nothing));
    OK(gpuc_buffer_get_pointer(host, (void **)&pinned));
    parked = native_of(stream);
    other = native_of(own);
    device = address_of(big);
    pageable = scratch(BIG);
    RAW(SUCCESS, cuStreamSynchronize(other));
    MUST(launch(other) == CUDA_SUCCESS);
}

TEST(copies_and_a_full_queue_block_the_caller_and_frees_stop_every_thread)
{
    prepare();
    image = read_image("chain.cubin", &(size_t){0});
    OK(gpuc_context_push(context));
    RAW(SUCCESS, cuMemAlloc(&doomed, MIB));
    RAW(SUCCESS, cuMemHostAlloc(&doomed_host, MIB, 0));
    RAW(SUCCESS, cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){256, 256, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, 0}));
    for (call = 0; call < CALLS; call++) {
        struct word gate = park(stream);
        struct thread *caller = start_thread(block, NULL);
        usleep(100000);
        expect_blocked(caller);
        struct thread *bystander = start_thread(launch_elsewhere, NULL);
        if (call >= FREE)
            expect_blocked(bystander);
        else
            OK(join_thread(bystander));
        *gate.value = 1;
        OK(join_thread(caller));
        OK(call >= FREE ? join_thread(bystander) : GPUC_OK);
        OK(gpuc_context_sync(context));
    }
    RAW(SUCCESS, cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0));
    RAW(SUCCESS, cuModuleUnload(module));
    OK(gpuc_context_pop());
}

static gpuc_status fill_queue(void *unused)
{
    call = FULL_QUEUE;
    return block(unused);
}

static gpuc_status record(void *event)
{
    return gpuc_event_record(stream, *(gpuc_event *)event);
}

static gpuc_status create_event(void *unused)
{
    (void)unused;
    gpuc_event event;
    return gpuc_event_create(context, NULL, &event) ?: gpuc_event_destroy(event);
}

static gpuc_status get_window(void *unused)
{
    (void)unused;
    CUstreamAttrValue value;
    return gpuc_driver_check(raw.cuStreamGetAttribute(other, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value), "get");
}

TEST(a_parked_stream_takes_what_a_batch_may_hold_and_a_stuck_launch_blocks_records_and_creation)
{
    prepare();
    NEW(event, event, context, NULL);
    struct word gate = park(stream);
    for (int i = 0; i < 512; i++)
        MUST(launch(parked) == CUDA_SUCCESS);
    RAW(SUCCESS, cuMemcpyAsync(device, (uintptr_t)pageable, 64 * KIB, parked));
    struct thread *filler = start_thread(fill_queue, NULL);
    usleep(100000);
    expect_blocked(filler);
    struct thread *recorder = start_thread(record, &event);
    struct thread *creator = start_thread(create_event, NULL);
    struct thread *asker = start_thread(get_window, NULL);
    expect_blocked(recorder);
    expect_blocked(creator);
    expect_blocked(asker);
    OK(join_thread(start_thread(launch_elsewhere, NULL)));
    *gate.value = 1;
    OK(join_thread(recorder));
    OK(join_thread(creator));
    OK(join_thread(asker));
    OK(join_thread(filler));
}
