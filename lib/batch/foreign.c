/*
 * Foreign calls. A function is captured on the stream itself, since a library's handle may be bound to that. Whenever a
 * capture's work is not recorded, it is thrown away, and the function is called again for the real work.
 */
#include "base/desc.h"
#include "batch/keys.h"
#include "core/deferred.h"

#define USES_LIBGPUC GP_FOREIGN_PLAIN("its function calls libgpuc to queue work or wait for it")

enum { WARNING_SIZE = 400 };

struct call {
    struct gp_submission *work;
    struct gp_identity identity;
    void *data;
    struct gp_batch *batch;
    struct gp_spans *spans;
    bool has_used_libgpuc, is_done;
    char *warning; /* how the work differs from its key's, if it does */
};

/* Meanwhile the stream records nothing, which the function's raw work would overtake: see gp_batch_reserve(). */
static struct gp_stream *suspend_recording(struct gp_stream *origin)
{
    origin->foreign_functions++;
    return origin;
}

static void resume_recording(struct gp_stream **origin)
{
    (*origin)->foreign_functions--;
}

#define WITHOUT_RECORDING(stream) \
    GP_CLEANUP(resume_recording)  \
    __attribute__((unused)) struct gp_stream *suspended_ = suspend_recording((stream)->origin)

/* Work that is queued through libgpuc cannot be kept, as nothing would hold its objects or check them again. */
static int run(struct call *call, CUstream native)
{
    uint64_t before = gp_own_call_count;
    int result = call->identity.function(native, call->data);
    call->has_used_libgpuc = gp_own_call_count != before;
    return result;
}

/* The functions from here to the next such line are called with the batch's lock held. */

static void note_why_plain(struct gp_batch *batch, const char *why)
{
    if (!batch->notes.foreign)
        batch->notes.foreign = why;
}

static void record(struct call *call, const struct gp_calls *calls)
{
    struct gp_batch *batch = call->batch;
    void *place = gp_batch_reserve(batch, call->work, calls->count, calls->size);
    if (!(call->is_done = place))
        return;
    memcpy(place, calls->bytes, calls->size);
    /* Other buffers may have come to lie at the marked addresses, for which a copy's node needs a patch. */
    const gpuc_foreign_desc *desc = call->identity.desc;
    FOR_EACH_CALL (it, (&(struct gp_calls){.bytes = place, .size = calls->size}))
        if (it->kind == GP_RECORDED_TRANSFER) {
            uint64_t *backing = &((struct gp_recorded_transfer *)it)->transfer.backing;
            *backing = gp_hash_bytes(*backing, desc->marks, desc->mark_count * sizeof *desc->marks);
        }
    /* One span that its operations all write keeps them in order. */
    bool is_alone = desc->flags & GPUC_FOREIGN_WORKSPACE_IS_MARKED;
    gp_spans_add(call->spans, is_alone ? GP_FOREIGN_CALLS + batch->part.calls.count : GP_FOREIGN_WORKSPACES, 1,
                 GP_WRITE);
    gp_batch_commit(batch, calls->size, call->spans);
}

/* While a blocking stream is captured, every call on the legacy stream fails. */
static bool is_beside_legacy_stream(const struct gp_stream *stream)
{
    if (stream->kind == GPUC_STREAM_NON_BLOCKING)
        return false;
    LOCK(&stream->context->shared->lock);
    return gp_stream_find(stream->context->shared, CU_STREAM_LEGACY);
}

/* Gives why it cannot, or null. */
static const char *begin_capture(const struct call *call, const struct gp_key *key, struct gp_scope *scope)
{
    struct gp_batch *batch = call->batch;
    struct gp_stream *stream = call->work->stream;
    if (stream->batch_flags & GPUC_BATCH_NO_CAPTURES)
        return GP_FOREIGN_PLAIN("its key needs a capture, and the batch has GPUC_BATCH_NO_CAPTURES");
    if (!gp_key_is_admitted(batch, key, &call->identity))
        return GP_FOREIGN_PLAIN("the cache of keys is full");
    if (is_beside_legacy_stream(stream))
        return GP_FOREIGN_PLAIN("the legacy stream is in use, beside which a blocking one cannot be captured");
    if (!gp_batch_has_room(batch, 2, 0, false))
        return GP_FOREIGN_PLAIN("the stream is behind a wait that is not over");
    if (gp_batch_has_raw_neighbour(batch))
        return GP_FOREIGN_PLAIN("another thread has just taken the native stream");
    if (gp_shared_context_is_lost(stream->context->shared) || !gp_scope_try_push(scope, stream->context->native) ||
        !gp_hidden_capture_begin(&batch->stream->hidden))
        return GP_FOREIGN_PLAIN("the stream could not be captured just then, as when another thread uses it");
    return NULL;
}

/* While no key comes back, the next foreign call will cut the part before a launch or two could become a graph. */
static void note_if_new(const struct call *call, const struct gp_key *key)
{
    enum { LONG_ROW = 16 };
    struct gp_batch *batch = call->batch;
    batch->new_keys_in_a_row = key->entry.uses == 1 ? batch->new_keys_in_a_row + 1 : 0;
    atomic_store_explicit(&call->work->stream->plain_launches,
                          batch->new_keys_in_a_row >= LONG_ROW ? GP_FEWEST_CALLS - 1 : 0, memory_order_relaxed);
}

/* Records the key's work if it can. True if it has begun a capture instead. */
static bool replay_or_begin_capture(struct call *call, struct gp_scope *scope)
{
    struct gp_batch *batch = call->batch;
    struct gp_key *key = gp_keys_visit(batch, &call->identity);
    if (!key)
        return false;
    note_if_new(call, key);
    bool is_due = gp_key_is_due(batch, key);
    const char *obstacle = is_due ? begin_capture(call, key, scope) : NULL;
    if (is_due && !obstacle)
        return true;
    if (key->why_plain)
        note_why_plain(batch, obstacle ? obstacle : key->why_plain);
    else
        record(call, &((const struct gp_captured *)key->entry.value)->calls);
    return false;
}

/* Keeps the captured work, or compares it with what is kept. Sets `graph` to null if it takes it over. */
static void learn(struct call *call, struct gp_key *key, CUgraph *graph)
{
    struct gp_batch *batch = call->batch;
    OPTIONAL_WORK(may_read, &batch->stream->context->shared->stuck_calls); /* the driver locks as it does to create */
    if (!may_read)
        return;
    const struct gp_captured *known = key->entry.value;
    uint64_t serial = known ? known->serial : ++batch->last_key_serial;
    batch->captured.size = batch->captured.count = 0;
    const char *why =
        gp_captured_read(*graph, batch->stream, (uintptr_t)call->identity.function, serial, &batch->captured);
    if (why) {
        gp_key_try_later(key, why);
    } else if (known && gp_calls_differ(&known->calls, &batch->captured, call->warning, WARNING_SIZE)) {
        gp_key_give_up(batch, key, GP_FOREIGN_PLAIN("its work has changed while its key has not"));
    } else if (known) {
        gp_key_confirm(key);
        record(call, &known->calls);
    } else if (!batch->captured.count) {
        gp_key_give_up(batch, key, GP_FOREIGN_PLAIN("its function queues nothing on the stream"));
        call->is_done = true;
        note_why_plain(batch, key->why_plain);
    } else if (gp_key_keep(batch, key, &call->identity, *graph, serial, &batch->captured)) {
        *graph = NULL;
        record(call, &batch->captured);
    } else {
        gp_key_try_later(key, GP_FOREIGN_PLAIN("the cache of keys is full"));
    }
}

/* These take the lock themselves. */

static void settle(struct call *call, CUgraph *graph, int result)
{
    struct gp_batch *batch = call->batch;
    LOCK(&batch->lock);
    struct gp_key *key = gp_keys_find(batch, &call->identity);
    if (!key)
        return;
    if (call->has_used_libgpuc)
        gp_key_give_up(batch, key, USES_LIBGPUC);
    else if (!*graph || result)
        gp_key_try_later(key, *graph ? GP_FOREIGN_PLAIN("its function failed in a capture")
                                     : GP_FOREIGN_PLAIN("it cannot be captured, or other code spoiled the capture"));
    else
        learn(call, key, graph);
    if (!call->is_done)
        note_why_plain(batch, key->why_plain);
}

static int run_in_capture(struct call *call, CUgraph *graph)
{
    struct gp_stream *origin = call->batch->stream;
    WITHOUT_RECORDING(origin);
    int result = run(call, origin->hidden.native);
    *graph = gp_hidden_capture_end(&origin->hidden);
    return result;
}

static void find_spans(const gpuc_foreign_desc *desc, struct gp_spans *spans)
{
    spans->are_known &= desc->mark_count != 0;
    gp_spans_add_marks(spans, desc->marks, desc->mark_count);
}

static void try_to_record(struct call *call)
{
    const gpuc_foreign_desc *desc = call->identity.desc;
    struct gp_batch *batch = call->batch;
    SPANS(spans, desc->mark_count + 1);
    find_spans(desc, &spans);
    call->spans = &spans;
    SCOPE(scope);
    pthread_mutex_lock(&batch->lock);
    if (!desc->key)
        note_why_plain(batch, GP_FOREIGN_PLAIN("it has no key"));
    bool captures = desc->key && !batch->stream->foreign_functions && replay_or_begin_capture(call, &scope);
    pthread_mutex_unlock(&batch->lock);
    if (captures) {
        CUgraph graph;
        int result = run_in_capture(call, &graph);
        settle(call, &graph, result);
        if (graph)
            RAW(cuGraphDestroy, graph);
        gp_deferred_collect(batch->stream->context->shared, false);
    }
    call->spans = NULL;
}

static int run_under_marks(struct call *call, CUstream native)
{
    const gpuc_foreign_desc *desc = call->identity.desc;
    SPANS(spans, desc->mark_count + 1);
    find_spans(desc, &spans);
    if (!(desc->flags & GPUC_FOREIGN_WORKSPACE_IS_MARKED))
        gp_spans_add(&spans, GP_FOREIGN_WORKSPACES, 1, GP_WRITE);
    MARKED_WORK(native, spans.items, spans.are_known ? spans.count : 0, 0);
    return run(call, native);
}

static gpuc_status call_plainly(struct call *call)
{
    struct gp_submission *work = call->work;
    WITHOUT_RECORDING(work->stream);
    work->traits |= GP_MAY_BLOCK | GP_NEEDS_STREAM_ITSELF;
    TRY(gp_submit_prepare(work));
    int result = GP_UNLIKELY(cu.tell_simulator) ? run_under_marks(call, work->native) : run(call, work->native);
    if (call->has_used_libgpuc && call->batch && call->identity.desc->key) {
        LOCK(&call->batch->lock);
        struct gp_key *key = gp_keys_find(call->batch, &call->identity);
        if (key)
            gp_key_give_up(call->batch, key, USES_LIBGPUC);
    }
    CHECK(!result, GPUC_ERROR_CALLBACK, "the foreign function returned %d", result);
    return GPUC_OK;
}

gpuc_status gpuc_launch_foreign(gpuc_stream handle, gpuc_foreign_fn function, void *data,
                                const gpuc_foreign_desc *given)
{
    RESOLVE(stream, stream, handle);
    REQUIRE_POINTER(function);
    READ_DESC(gpuc_foreign_desc, desc, given, GPUC_FOREIGN_WORKSPACE_IS_MARKED);
    CHECK(desc.key_size <= GPUC_MAX_KEY_SIZE, GPUC_ERROR_LIMIT, "the key has %zu bytes, and the limit is %d",
          desc.key_size, GPUC_MAX_KEY_SIZE);
    REQUIRE(desc.key || !desc.key_size, "`key` is a null pointer");
    REQUIRE(!desc.key || desc.key_size, "`key` is set, and `key_size` is 0");
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_RECORDABLE | GP_CAPTURABLE | GP_MANY_NODES | GP_NEEDS_CONTEXT,
                        "make a foreign call on"));
    TRY(gp_marks_check("the foreign call", desc.marks, desc.mark_count, &work));
    atomic_store_explicit(&stream->origin->is_exposed, true, memory_order_relaxed);

    char warning[WARNING_SIZE];
    *warning = 0;
    struct call call = {&work, {function, &desc, 0}, data, gp_batch_of(&work), .warning = warning};
    if (call.batch && desc.key)
        call.identity = gp_identity_of(function, &desc);
    if (call.batch)
        try_to_record(&call);
    if (GP_UNLIKELY(*warning))
        gp_warn("the key of a foreign call (function %#llx, %zu bytes) leaves out something that its work depends on: "
                "%s. Any replays so far may have been wrong. This key now goes plain",
                (unsigned long long)(uintptr_t)function, desc.key_size, warning);
    return call.is_done ? GPUC_OK : call_plainly(&call);
}
