/* What the checks cost: the host's time for one call. */
#include "bench.h"

enum { CALLS = 200, ROUNDS = 1001 };

static gpuc_kernel kernel;
static gpuc_buffer total, one;
static gpuc_event event;
static gpuc_pool pool;
static gpuc_context synced;

static CUfunction native_kernel;
static CUdeviceptr total_address, one_address;
static CUevent native_event;
static CUmemoryPool native_pool;

/* Defines a side that times CALLS repeats of the statement, and then lets the stream run dry, untimed. */
#define SIDE(name, ...)                          \
    static double name(void)                     \
    {                                            \
        double start = now();                    \
        for (int i = 0; i < CALLS; i++) {        \
            __VA_ARGS__;                         \
        }                                        \
        double seconds = now() - start;          \
        RAW(cuStreamSynchronize(native_stream)); \
        return seconds;                          \
    }

static void compare_calls(const char *name, side ours, side baseline)
{
    compare((struct comparison){name, ours, baseline, ROUNDS, "ns", 1e9 / CALLS, false});
}

SIDE(our_launch, OK(GPUC_LAUNCH(stream, kernel, GPUC_GRID(1, 32), total, one, total, 1)))
SIDE(raw_launch, void *args[] = {&total_address, &one_address, &total_address, &(int){1}};
     RAW(cuLaunchKernel(native_kernel, 1, 1, 1, 32, 1, 1, 0, native_stream, args, NULL)))

void bench_launch(size_t unused)
{
    (void)unused;
    float sum = 1;
    kernel = load_kernel(context, PTX_DIR "vector_add.fatbin", "vector_add");
    OK(gpuc_buffer_create(context, sizeof sum, NULL, &total));
    OK(gpuc_buffer_create(context, sizeof sum, NULL, &one));
    OK(gpuc_buffer_write(stream, total, 0, &sum, sizeof sum));
    OK(gpuc_buffer_write(stream, one, 0, &sum, sizeof sum));
    OK(gpuc_kernel_get_native(kernel, &native_kernel));
    OK(gpuc_buffer_get_address(total, &total_address));
    OK(gpuc_buffer_get_address(one, &one_address));
    compare_calls("launch", our_launch, raw_launch);
    OK(gpuc_buffer_read(stream, total, 0, &sum, sizeof sum));
    OK(gpuc_stream_sync(stream));
    MUST(sum == 1 + 2 * CALLS * (ROUNDS + 1));
    OK(gpuc_buffer_destroy(total));
    OK(gpuc_buffer_destroy(one));
}

SIDE(our_record, OK(gpuc_event_record(stream, event)))
SIDE(raw_record, RAW(cuEventRecord(native_event, native_stream)))

void bench_event_record(size_t unused)
{
    (void)unused;
    OK(gpuc_event_create(context, NULL, &event));
    OK(gpuc_event_get_native(event, &native_event));
    compare_calls("event_record", our_record, raw_record);
    RAW(cuEventQuery(native_event));
    OK(gpuc_event_destroy(event));
}

SIDE(our_sync, OK(gpuc_context_sync(synced)))
SIDE(raw_sync, RAW(cuCtxSynchronize()))

void bench_context_sync(size_t flags)
{
    const char *name = flags ? "context_sync_plain" : "context_sync";
    OK(gpuc_context_create(GPUC_DESC(gpuc_context_desc, .flags = flags), &synced));
    compare((struct comparison){name, our_sync, raw_sync, 101, "ns", 1e9 / CALLS, false});
    OK(gpuc_context_destroy(synced));
}

SIDE(our_cycle, gpuc_buffer buffer; OK(gpuc_pool_alloc(stream, pool, 4 * MIB, &buffer));
     OK(gpuc_pool_free(stream, buffer)))
SIDE(raw_cycle, CUdeviceptr address; RAW(cuMemAllocAsync(&address, 4 * MIB, native_stream));
     RAW(cuMemFreeAsync(address, native_stream)))

void bench_pool_alloc(size_t unused)
{
    (void)unused;
    OK(gpuc_pool_create(context, NULL, &pool));
    RAW(cuDeviceGetDefaultMemPool(&native_pool, 0));
    RAW(cuMemPoolSetAttribute(native_pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    compare_calls("pool_alloc", our_cycle, raw_cycle);
    gpuc_pool_info info = {.struct_size = sizeof info};
    OK(gpuc_pool_get_info(pool, &info));
    MUST(info.used == 0 && info.peak_used == 4 * MIB);
    OK(gpuc_pool_destroy(pool));
}
