/* A CUPTI for the simulator, on the host's clock. It is built from NVIDIA's headers, and holds libgpuc's own to them.
 */
#include "trace/cupti.h"

#include "sim/driver/control.h"

#include <cudaTypedefs.h>
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef CUpti_ActivityKernel9 kernel_record;

#define SAME(ours, field, theirs, their_field)                                                       \
    _Static_assert(offsetof(struct gp_cupti_##ours, field) == offsetof(theirs, their_field) &&       \
                       sizeof((struct gp_cupti_##ours){0}.field) == sizeof((theirs){0}.their_field), \
                   #field)
#define SAME_PLACE(ours, theirs)          \
    SAME(ours, start, theirs, start);     \
    SAME(ours, end, theirs, end);         \
    SAME(ours, device, theirs, deviceId); \
    SAME(ours, stream, theirs, streamId)
#define SAME_ORIGIN(ours, theirs)            \
    SAME(ours, call, theirs, correlationId); \
    SAME(ours, node, theirs, graphNodeId)
SAME_PLACE(kernel, kernel_record);
SAME_ORIGIN(kernel, kernel_record);
SAME_PLACE(transfer, CUpti_ActivityMemcpy6);
SAME_ORIGIN(transfer, CUpti_ActivityMemcpy6);
SAME_PLACE(transfer, CUpti_ActivityMemset4);
SAME_ORIGIN(transfer, CUpti_ActivityMemset4);
SAME_PLACE(transfer, CUpti_ActivityMemcpyPtoP4);
SAME_ORIGIN(peer_copy, CUpti_ActivityMemcpyPtoP4);
#if CUDA_VERSION >= 13000
SAME_PLACE(kernel, CUpti_ActivityKernel10);
SAME_ORIGIN(kernel, CUpti_ActivityKernel10);
SAME(kernel, symbol, CUpti_ActivityKernel10, name);
#endif
_Static_assert(GP_CUPTI_PEER_COPY == (int)CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies");
_Static_assert(GP_CUPTI_MANAGED_VARIABLE == (int)CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC, "kinds of memory");

enum { ROOM = 1 << 14, DELIVER_AT = 1000, FIRST_STREAM = 500 /* its numbers are not the driver's */ };

union record {
    CUpti_ActivityKind kind;
    kernel_record kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemset4 fill;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, delivery = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
    union record record;
    uint64_t start, end;
} entries[ROOM];
static size_t first = 1, next = 1, dropped; /* the numbers of the work that has not been delivered */
static uint8_t *buffer;
static size_t buffer_size;

static _Atomic CUpti_CallbackFunc subscriber;
static atomic_bool hears_calls, is_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static _Atomic CUpti_TimestampCallbackFunc now;
static _Atomic CUpti_BuffersCallbackRequestFunc request;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete;
static _Thread_local uint32_t call_number;
static _Thread_local bool is_in_call; /* of graphs or copies, and past the subscriber's callback */
static atomic_int threads_in_calls;

/* NVIDIA's crashes then, but only now and again. */
static void refuse_beside_calls(const char *function)
{
    if (threads_in_calls) {
        fprintf(stderr, "%s was called while another thread was in the driver\n", function);
        abort();
    }
}

static size_t on_queue(const struct sim_work *work)
{
    static const uint8_t places[] = {CUPTI_ACTIVITY_MEMORY_KIND_PINNED, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                     CUPTI_ACTIVITY_MEMORY_KIND_ARRAY, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED};
#define WHERE                                                                                        \
    .deviceId = work->device, .streamId = FIRST_STREAM + work->stream, .correlationId = call_number, \
    .graphNodeId = work->node
    union record it;
    if (work->symbol)
        it.kernel = (kernel_record){CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, WHERE};
    else if (work->is_fill)
        it.fill = (CUpti_ActivityMemset4){CUPTI_ACTIVITY_KIND_MEMSET, .bytes = work->bytes, WHERE};
    else
        it.copy = (CUpti_ActivityMemcpy6){CUPTI_ACTIVITY_KIND_MEMCPY, .srcKind = places[work->from],
                                          .dstKind = places[work->to], .bytes = work->bytes, WHERE};
    if (!is_enabled[it.kind])
        return 0;
    pthread_mutex_lock(&lock);
    if (!buffer)
        request(&buffer, &buffer_size, &(size_t){0});
    size_t number = buffer && next - first < ROOM ? next++ : 0;
    dropped += !number;
    if (number && work->symbol)
        it.kernel.name = strdup(work->symbol);
    if (number)
        entries[number % ROOM] = (struct entry){.record = it};
    pthread_mutex_unlock(&lock);
    return number;
}

static void on_run(size_t work, bool has_ended)
{
    pthread_mutex_lock(&lock);
    if (work >= first)
        *(has_ended ? &entries[work % ROOM].end : &entries[work % ROOM].start) = now();
    pthread_mutex_unlock(&lock);
}

/* The first of the work, if it has all ended or is given up. False if there is none. */
static bool deliver(size_t least, bool is_forced)
{
    pthread_mutex_lock(&lock);
    size_t count = next - first < DELIVER_AT ? next - first : DELIVER_AT;
    bool is_ready = count >= least;
    for (size_t i = 0; is_ready && !is_forced && i < count; i++)
        is_ready = entries[(first + i) % ROOM].end;
    union record *records = is_ready ? (union record *)buffer : NULL;
    for (size_t i = 0; records && i < count; i++) {
        const struct entry *it = &entries[first++ % ROOM];
        uint64_t start = it->end ? it->start : 0;
        records[i] = it->record;
        if (it->record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            records[i].kernel.start = start, records[i].kernel.end = it->end;
        else
            records[i].copy.start = start, records[i].copy.end = it->end; /* a fill has them there too */
    }
    buffer = records ? NULL : buffer;
    if (records && first < next)
        request(&buffer, &buffer_size, &(size_t){0});
    pthread_mutex_unlock(&lock);
    if (!records)
        return false;
    char *names[DELIVER_AT];
    for (size_t i = 0; i < count; i++)
        names[i] = records[i].kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? (char *)records[i].kernel.name : NULL;
    complete(NULL, 0, (uint8_t *)records, DELIVER_AT * sizeof *records, count * sizeof *records);
    while (count)
        free(names[--count]);
    return true;
}

static void flush(size_t least, bool is_forced)
{
    pthread_mutex_lock(&delivery);
    while (deliver(least, is_forced))
        continue;
    pthread_mutex_unlock(&delivery);
}

static void on_call(const char *name, bool has_returned)
{
    static _Atomic uint32_t last_number = UINT32_MAX - 100; /* so that the numbers wrap */
    call_number = has_returned ? call_number : ++last_number;
    CUpti_CallbackData data = {has_returned ? CUPTI_API_EXIT : CUPTI_API_ENTER, name, .correlationId = call_number};
    CUpti_CallbackFunc function = subscriber;
    threads_in_calls -= is_in_call;
    if (function && hears_calls)
        function(NULL, CUPTI_CB_DOMAIN_DRIVER_API, 0, &data);
    is_in_call = !has_returned && (strstr(name, "Graph") || strstr(name, "Memcpy"));
    threads_in_calls += is_in_call;
    if (has_returned && strstr(name, "cuStreamSynchronize"))
        flush(DELIVER_AT, false);
}

__attribute__((constructor)) static void watch_driver(void)
{
    static const struct sim_watcher watcher = {on_call, on_queue, on_run};
    const struct sim_control *sim = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "gpuc_sim_control");
    sim->watch(&watcher);
}

#define CU(name, version, ...) ((PFN_##name##_v##version)find(#name, version))(__VA_ARGS__)

static void *find(const char *name, int version)
{
    PFN_cuGetProcAddress_v12000 get_address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    void *function = NULL;
    get_address(name, &function, version, 0, NULL);
    return function;
}

/* As a free does, which spares captures. */
static void wait_for_device(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUcontext context;
    CUdeviceptr byte;
    if (CU(cuDevicePrimaryCtxRetain, 7000, &context, 0) != CUDA_SUCCESS)
        return;
    CU(cuCtxPushCurrent, 4000, context);
    CU(cuThreadExchangeStreamCaptureMode, 10010, &mode);
    if (CU(cuMemAlloc, 3020, &byte, 1) == CUDA_SUCCESS)
        CU(cuMemFree, 3020, byte);
    CU(cuThreadExchangeStreamCaptureMode, 10010, &mode);
    CU(cuCtxPopCurrent, 4000, &context);
    CU(cuDevicePrimaryCtxRelease, 11000, 0);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *userdata)
{
    *handle = userdata;
    if (!subscriber)
        wait_for_device();
    return atomic_compare_exchange_strong(&subscriber, &(CUpti_CallbackFunc){NULL}, callback)
               ? CUPTI_SUCCESS
               : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain)
{
    (void)handle;
    hears_calls = enable && domain == CUPTI_CB_DOMAIN_DRIVER_API;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream, uint32_t *streamId)
{
    unsigned long long id;
    if ((!stream && !context) ||
        CU(cuStreamGetId, 12000, !stream && perThreadStream ? CU_STREAM_PER_THREAD : stream, &id) != CUDA_SUCCESS)
        return CUPTI_ERROR_INVALID_STREAM;
    *streamId = FIRST_STREAM + id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result ? "an error" : "no error";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    now = funcTimestamp;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    refuse_beside_calls(__func__);
    is_enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    refuse_beside_calls(__func__);
    is_enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    flush(1, flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t validBufferSizeBytes, CUpti_Activity **record)
{
    uint8_t *it = *record ? (uint8_t *)*record + sizeof(union record) : records;
    *record = (CUpti_Activity *)it;
    return it < records + validBufferSizeBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *count)
{
    (void)context, (void)streamId;
    pthread_mutex_lock(&lock);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}
