#include "core/stream.h"

#include "base/desc.h"
#include "core/capture.h"
#include "core/wait_idle.h"

#include <gpuc/native.h>

/* From this driver on, work on an explicit stream is known to need no current context (tests/driver/context.c). */
enum { CONTEXT_FREE_DRIVER = 13000 };

static void finalize_stream(void *object)
{
    struct gp_stream *stream = object;
    gp_release(stream->batch);
    if (!stream->owned)
        return;
    IN_CONTEXT_TO_FREE(stream->context);
    CU(cuStreamDestroy, stream->native);
}

static const struct gp_class stream_class = {GP_STREAM, sizeof(struct gp_stream), finalize_stream};

static bool is_default(gpuc_stream_kind kind)
{
    return kind == GPUC_STREAM_LEGACY || kind == GPUC_STREAM_PER_THREAD;
}

static gpuc_status new_stream(struct gp_context *context, struct gp_partition *partition, gpuc_stream_kind kind,
                              struct gp_stream **out)
{
    TRY(gp_object_create(&stream_class, partition ? &partition->object : &context->object, out));
    struct gp_stream *stream = *out;
    stream->partition = partition;
    stream->entangled = kind != GPUC_STREAM_NON_BLOCKING;
    stream->context = context;
    stream->kind = kind;
    stream->needs_context = is_default(kind) || cu.version < CONTEXT_FREE_DRIVER;
    if (is_default(kind))
        stream->native = kind == GPUC_STREAM_LEGACY ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
    return GPUC_OK;
}

static gpuc_status create(struct gp_context *context, const gpuc_stream_desc *desc, struct gp_stream **out)
{
    struct gp_partition *partition;
    TRY(gp_partition_resolve(desc->partition, context, &partition));
    REQUIRE(!partition || desc->kind == GPUC_STREAM_NON_BLOCKING, "a stream of a partition must be non-blocking");
    IN_CONTEXT(context);
    OWNED(struct gp_stream) stream = NULL;
    TRY(new_stream(context, partition, desc->kind, &stream));
    unsigned flags = desc->kind == GPUC_STREAM_BLOCKING ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    if (partition)
        TRY(CU(cuGreenCtxStreamCreate, &stream->native, partition->green, flags, desc->priority));
    else if (!is_default(desc->kind))
        TRY(CU(cuStreamCreateWithPriority, &stream->native, flags, desc->priority));
    stream->owned = !is_default(desc->kind);
    *out = gp_retain(stream);
    return GPUC_OK;
}

gpuc_status gp_stream_create(struct gp_context *context, struct gp_stream **out)
{
    return create(context, &(gpuc_stream_desc){.kind = GPUC_STREAM_NON_BLOCKING}, out);
}

gpuc_status gpuc_stream_create(gpuc_context handle, const gpuc_stream_desc *given, gpuc_stream *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_stream_desc, desc, given, 0);
    REQUIRE(desc.kind <= GPUC_STREAM_PER_THREAD, "kind %u is not a gpuc_stream_kind", desc.kind);
    REQUIRE(!is_default(desc.kind) || desc.priority == 0, "a default stream cannot be given a priority");
    OWNED(struct gp_stream) stream = NULL;
    TRY(create(context, &desc, &stream));
    return gp_handle_publish(&stream, &out->id);
}

gpuc_status gpuc_stream_wrap(gpuc_context handle, CUstream native, gpuc_stream *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    IN_CONTEXT(context);
    gpuc_stream_kind kind = native == CU_STREAM_PER_THREAD ? GPUC_STREAM_PER_THREAD : GPUC_STREAM_LEGACY;
    if (native && native != CU_STREAM_LEGACY && native != CU_STREAM_PER_THREAD) {
        CUcontext owner;
        unsigned flags;
        TRY(CU(cuStreamGetCtx, native, &owner));
        REQUIRE(owner == context->native, "the stream belongs to another context than the one given");
        TRY(CU(cuStreamGetFlags, native, &flags));
        kind = flags & CU_STREAM_NON_BLOCKING ? GPUC_STREAM_NON_BLOCKING : GPUC_STREAM_BLOCKING;
    }
    OWNED(struct gp_stream) stream = NULL;
    TRY(new_stream(context, NULL, kind, &stream));
    stream->entangled = true;
    if (!is_default(kind))
        stream->native = native;
    return gp_handle_publish(&stream, &out->id);
}

gpuc_status gpuc_stream_destroy(gpuc_stream handle)
{
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(stream, stream, handle);
    TRY(gp_capture_let_go(stream));
    gp_batch_queue_abandon(stream);
    return gp_handle_destroy(handle.id, GP_STREAM);
}

gpuc_status gpuc_stream_get_native(gpuc_stream handle, CUstream *native)
{
    OUTPUT(native);
    RESOLVE(stream, stream, handle);
    atomic_store_explicit(&stream->entangled, true, memory_order_relaxed);
    TRY(gp_stream_settle(stream));
    *native = stream->native;
    return GPUC_OK;
}

gpuc_status gpuc_stream_get_info(gpuc_stream handle, gpuc_stream_info *out)
{
    OUTPUT_INFO(gpuc_stream_info, out);
    RESOLVE(stream, stream, handle);
    IN_CONTEXT(stream->context);
    bool capturing = false;
    if (stream->kind != GPUC_STREAM_LEGACY)
        TRY(gp_stream_is_capturing(stream, &capturing));
    gpuc_stream_info info = {
        .flags = capturing ? GPUC_STREAM_CAPTURING : 0,
        .kind = stream->kind,
        .device = stream->context->device,
        .multiprocessors = gp_multiprocessors(stream->context, stream->partition),
    };
    TRY(CU(cuStreamGetPriority, stream->native, &info.priority));
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gp_stream_push_context(struct gp_scope *scope, const struct gp_stream *stream)
{
    TRY(gp_scope_push(scope, stream->context->native));
    return stream->kind == GPUC_STREAM_LEGACY ? gp_stream_refuse_capture(stream, "use") : GPUC_OK;
}

gpuc_status gp_stream_sync(struct gp_stream *stream)
{
    ON_STREAM(stream);
    TRY(gp_stream_refuse_capture(stream, "wait for"));
    gp_batch_queue_submit_own();
    TRY(gp_scope_relax(&scope));
    return CU(cuStreamSynchronize, stream->native);
}

gpuc_status gp_stream_finish(struct gp_stream *stream)
{
    gpuc_status status = gp_stream_sync(stream);
    if (status != GPUC_OK) {
        gp_mute_errors();
        gp_context_wait_idle(stream->context);
        gp_unmute_errors();
    }
    return status;
}

gpuc_status gp_stream_report_torn(struct gp_stream *stream)
{
    const char *cause = stream->torn ? atomic_exchange(&stream->torn, NULL) : NULL;
    CHECK(!cause, GPUC_ERROR_PEER_GONE, "%s", cause);
    return GPUC_OK;
}

gpuc_status gpuc_stream_sync(gpuc_stream handle)
{
    RESOLVE(stream, stream, handle);
    TRY(gp_stream_sync(stream));
    return gp_stream_report_torn(stream);
}

gpuc_status gpuc_stream_query(gpuc_stream handle, bool *done)
{
    OUTPUT(done);
    RESOLVE(stream, stream, handle);
    ON_STREAM(stream);
    TRY(gp_stream_refuse_capture(stream, "query"));
    TRY(gp_scope_relax(&scope));
    CUresult result = RAW(cuStreamQuery, stream->native);
    if (result == CUDA_ERROR_NOT_READY) {
        gp_batch_queue_submit_own();
        return GPUC_OK;
    }
    TRY(gp_driver_check(result, "cuStreamQuery"));
    *done = true;
    return gp_stream_report_torn(stream);
}
