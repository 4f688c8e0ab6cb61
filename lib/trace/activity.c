#include "trace/activity.h"

#include "base/hash.h"
#include "compute/toolkit.h"
#include "core/wait_idle.h"
#include "trace/annotate.h"
#include "trace/calls.h"
#include "trace/cupti.h"
#include "trace/gaps.h"
#include "trace/names.h"
#include "trace/rows.h"
#include "trace/tags.h"

#include <stdio.h>
#include <sys/param.h>

enum { BUFFER_SIZE = 256 << 10, MOST_BUFFERS = 256, PATIENCE_MS = 2000, GRACE_US = 20000 };

static const enum gp_cupti_kind kinds[] = {GP_CUPTI_KERNEL, GP_CUPTI_COPY, GP_CUPTI_PEER_COPY, GP_CUPTI_FILL};

static struct {
#define X(name, ...) int (*name)(__VA_ARGS__);
    GP_CUPTI_ENTRIES(X)
#undef X
    bool is_loaded, has_started, is_subscribed, hears_calls;
    bool is_recording; /* which it may go on doing between traces */
    atomic_bool is_running;
    void *subscriber;
    atomic_int buffers; /* that it holds */
} cupti;

char gp_activity_problem[2 * GP_PROBLEM_SIZE];

/* For the calls that CUPTI tells of, which are other code's too. */
static struct gp_call_barrier heard_calls;

static _Thread_local struct {
    struct gp_barrier_slot *slot; /* of `heard_calls`, during a call */
    int64_t call_start;
    const uint32_t *tags;
    size_t tag_count;
    struct known_call {
        const char *name; /* CUPTI's are constants */
        uint32_t edition;
        uint16_t subject;
        bool is_wait, may_queue_work;
    } calls[8];
} thread;

void gp_activity_expect(const uint32_t *tags, size_t count)
{
    thread.tags = tags;
    thread.tag_count = count;
}

bool gp_activity_is_expecting(void)
{
    return thread.tags;
}

static struct known_call *look_up(uint32_t id, const char *name)
{
    struct known_call *it = &thread.calls[id % GP_COUNT(thread.calls)];
    if (GP_UNLIKELY(it->name != name))
        *it = (struct known_call){name, .is_wait = GP_IS_WAIT(name),
                                  .may_queue_work =
                                      strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset")};
    return it;
}

static uint16_t subject_of(struct known_call *it)
{
    uint32_t edition = gp_log.edition;
    if (GP_UNLIKELY(it->edition != edition)) {
        size_t length = strcspn(it->name, "_"); /* as in cuMemAlloc_v2 */
        it->subject = gp_log_keyed_subject(GP_OF_CALLS, gp_hash_text(it->name, length), it->name, length);
        it->edition = edition;
    }
    return it->subject;
}

/* Between traces it takes no lock. */
static HOT void on_call(void *data, int domain, uint32_t id, const struct gp_cupti_call *call)
{
    (void)data, (void)domain;
    struct known_call *known = look_up(id, call->name);
    if (!call->is_exit && !thread.slot)
        thread.slot = gp_barrier_enter(&heard_calls);
    if (call->is_exit || known->is_wait) {
        gp_barrier_leave(thread.slot);
        thread.slot = NULL;
    }
    if (gp_untraced_depth || !cupti.is_running)
        return;
    if (!call->is_exit) {
        uint32_t path = gp_current_path();
        if ((thread.tags || path) && known->may_queue_work)
            gp_tags_add(call->number, thread.tags ? thread.tags : &path, thread.tags ? thread.tag_count : 1);
        thread.call_start = gp_now();
    } else if (thread.call_start) {
        gp_log_add_span(subject_of(known), thread.call_start);
        thread.call_start = 0;
    }
}

struct work {
    uint64_t start, end, bytes;
    uint64_t node; /* the low half counts a graph's nodes in the order of their creation */
    uint32_t device, stream, call;
};

/* A kernel's subject is needed only if it has no label. */
static void log_work(struct work work, uint16_t subject, const char *symbol)
{
    if (!work.start || work.end < work.start) {
        gp_log.untimed++;
        return;
    }
    if ((int64_t)work.start < gp_log.origin)
        return;
    uint32_t tag = gp_tags_find(work.call, (uint32_t)work.node);
    if (symbol)
        subject = tag >> 16 ? tag >> 16 : gp_subject_of_symbol(symbol);
    int device = (int)MIN(work.device, GPUC_MAX_DEVICES - 1);
    struct gp_record record = {(int64_t)work.start,
                               (int64_t)work.start,
                               (int64_t)(work.end - work.start),
                               work.bytes,
                               subject,
                               (uint16_t)tag,
                               gp_row_of_id(work.stream, device)};
    gp_log_add(record);
    gp_gaps_add_work(device, &record);
}

static const char *place_of(int memory)
{
    return memory == GP_CUPTI_ARRAY                                            ? "array"
           : memory == GP_CUPTI_DEVICE || memory == GP_CUPTI_DEVICE_VARIABLE   ? "device"
           : memory == GP_CUPTI_MANAGED || memory == GP_CUPTI_MANAGED_VARIABLE ? "managed"
                                                                               : "host";
}

static void log_record(const void *record)
{
    const struct gp_cupti_kernel *kernel = record;
    const struct gp_cupti_transfer *it = record;
    const struct gp_cupti_peer_copy *peer = it->kind == GP_CUPTI_PEER_COPY ? record : NULL;
    if (it->kind == GP_CUPTI_KERNEL)
        log_work(
            (struct work){kernel->start, kernel->end, 0, kernel->node, kernel->device, kernel->stream, kernel->call}, 0,
            kernel->symbol ? kernel->symbol : "kernel");
    if (it->kind == GP_CUPTI_COPY || it->kind == GP_CUPTI_FILL || peer)
        log_work((struct work){it->start, it->end, it->bytes, peer ? peer->node : it->node, it->device, it->stream,
                               peer ? peer->call : it->call},
                 it->kind == GP_CUPTI_FILL ? gp_subject_of_fill()
                                           : gp_subject_of_places(place_of(it->from), place_of(it->to)),
                 NULL);
}

/* With no buffer, CUPTI drops the record and counts it. */
static void on_empty(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = cupti.buffers < MOST_BUFFERS ? calloc(1, BUFFER_SIZE) : NULL;
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
    cupti.buffers += *buffer != NULL;
}

/* On a thread of CUPTI's. */
static void on_full(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    for (void *record = NULL; gp_log.is_running && used && !cupti.cuptiActivityGetNextRecord(buffer, used, &record);)
        log_record(record);
    cupti.buffers -= buffer != NULL;
    free(buffer);
}

/* The toolkit's run file puts it in a folder that is not on the library path. */
static bool load(void)
{
    const struct gp_symbol symbols[] = {
#define X(name, ...) {#name, &cupti.name},
        GP_CUPTI_ENTRIES(X)
#undef X
    };
    static const char *const folders[] = {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"};
    char problem[GP_PROBLEM_SIZE] = "", file[64];
    for (size_t i = 0; i < GP_COUNT(folders); i++)
        for (int major = cu.version / 1000; major >= GP_OLDEST_TOOLKIT; major--) {
            snprintf(file, sizeof file, "%slibcupti.so.%d", folders[i], major);
            if (gp_library_try(file, symbols, GP_COUNT(symbols), problem))
                return true;
        }
    snprintf(gp_activity_problem, sizeof gp_activity_problem,
             "Install CUPTI for CUDA %d (the package cuda-cupti, or the wheel nvidia-cuda-cupti%s), and put it on the "
             "library path: %s",
             cu.version / 1000, cu.version < 13000 ? "-cu12" : "", problem);
    return false;
}

/*
 * CUPTI 13.0 can crash, or make a graph fault, if it gets a subscriber or its records are turned on or off in the
 * middle of another thread's call. Our calls are heard too, so they must be over before the second barrier can stop
 * one.
 */
static bool stop_other_threads(void)
{
    struct gp_deadline deadline = gp_deadline_after(PATIENCE_MS);
    return gp_barrier_close(&gp_driver_barrier, deadline) && gp_barrier_close(&heard_calls, deadline);
}

static void resume_other_threads(void)
{
    gp_barrier_open(&heard_calls);
    gp_barrier_open(&gp_driver_barrier);
}

/*
 * It lasts for good: cuptiUnsubscribe() frees what other threads' calls are using, and after cuptiFinalize() the graphs
 * that have run meanwhile fault. Nothing tells of other code's calls that began earlier, or of our quick ones, so they
 * get a moment to end.
 */
static int subscribe(void)
{
    if (cupti.hears_calls)
        return 0;
    int result = cupti.is_subscribed ? 0 : cupti.cuptiSubscribe(&cupti.subscriber, on_call, NULL);
    cupti.has_started = true;
    cupti.is_subscribed = !result;
    result = result ?: cupti.cuptiEnableDomain(1, cupti.subscriber, GP_CUPTI_DRIVER_CALLS);
    if ((cupti.hears_calls = !result))
        usleep(GRACE_US);
    return result;
}

static void stop_recording(void)
{
    for (size_t i = 0; i < GP_COUNT(kinds); i++)
        cupti.cuptiActivityDisable(kinds[i]);
    cupti.is_recording = false;
}

static int start_recording(void)
{
    int result =
        cupti.cuptiActivityRegisterTimestampCallback(gp_now) ?: cupti.cuptiActivityRegisterCallbacks(on_empty, on_full);
    for (size_t i = 0; !result && i < GP_COUNT(kinds); i++)
        result = cupti.cuptiActivityEnable(kinds[i]);
    cupti.is_recording = true;
    if (result)
        stop_recording();
    return result;
}

static void try_to_record(void)
{
    UNTRACED(untraced);
    bool is_alone = stop_other_threads();
    int result = is_alone ? subscribe() ?: start_recording() : 0;
    cupti.is_running = cupti.is_recording;
    resume_other_threads();
    const char *name = "an unknown error";
    if (!is_alone)
        snprintf(gp_activity_problem, sizeof gp_activity_problem,
                 "Another thread stayed in a driver call for %d s, and CUPTI cannot start beside one; try again",
                 PATIENCE_MS / 1000);
    else if (result == GP_CUPTI_HAS_OTHER_CLIENT)
        strcpy(gp_activity_problem, "Another profiler or debugger has CUPTI; run without it");
    else if (result && (cupti.cuptiGetResultString(result, &name), true))
        snprintf(gp_activity_problem, sizeof gp_activity_problem, "CUPTI does not work with this driver and device: %s",
                 name);
}

/* CUPTI's first call waits for the device, whose work may be waiting for this thread, or for one that is stopped. */
bool gp_activity_start(void)
{
    *gp_activity_problem = '\0';
    cupti.is_loaded = cupti.is_loaded || load();
    if (!cupti.is_loaded)
        return false;
    if (cupti.is_recording)
        cupti.is_running = true;
    else if (cupti.has_started)
        try_to_record();
    else if (!gp_run_while_all_idle(gp_deadline_after(PATIENCE_MS), try_to_record))
        snprintf(gp_activity_problem, sizeof gp_activity_problem,
                 "The device's work lasted over %d s, and CUPTI's first start would wait for it; sync before that",
                 PATIENCE_MS / 1000);
    return cupti.is_recording;
}

bool gp_activity_get_stream_id(CUstream stream, unsigned long long *id)
{
    CUcontext context = NULL;
    uint32_t number;
    if (!cupti.is_running)
        return false;
    if (stream <= CU_STREAM_PER_THREAD)
        gp_untraced.cuCtxGetCurrent(&context);
    if (cupti.cuptiGetStreamIdEx(context, stream > CU_STREAM_PER_THREAD ? stream : NULL, stream == CU_STREAM_PER_THREAD,
                                 &number))
        return false;
    *id = number;
    return true;
}

bool gp_activity_collect(bool gives_up)
{
    size_t dropped = 0;
    UNTRACED(untraced);
    cupti.cuptiActivityFlushAll(gives_up ? GP_CUPTI_FORCED : 0);
    cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
    gp_log.untimed += dropped;
    return !gives_up && cupti.buffers;
}

void gp_activity_stop(void)
{
    if (stop_other_threads())
        stop_recording();
    cupti.is_running = false;
    resume_other_threads();
    gp_activity_collect(true);
}
