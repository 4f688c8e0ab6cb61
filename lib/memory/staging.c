/* Staging objects, and the way that one run of host memory takes. */
#include "memory/staging.h"

#include "base/desc.h"
#include "core/stream_api.h"
#include "memory/allocate.h"
#include "memory/copy.h"
#include "memory/pointer.h"

#include <string.h>

#define DEFAULT_THREADS 16
#define DEFAULT_PINNED_SIZE (128 * MIB)
#define MAX_SLOT                                                                                        \
    (4 * MIB) /* each chunk costs the driver about 10 us, during which the other workers cannot call it \
               */
#define PLAIN_WRITE (4 * MIB) /* below this, the driver's own path is as fast */

gpuc_status gp_staging_begin(struct gp_submission *work, struct gp_stream *stream, const struct gp_staging *staging,
                             bool upload)
{
    REQUIRE(stream->context->id == staging->context->id,
            "the stream and the staging object belong to different contexts");
    CHECK(!pthread_equal(staging->reporter, pthread_self()), GPUC_ERROR_INVALID_STATE,
          "a progress callback cannot use the staging object that it reports on");
    return gp_submit_begin(work, stream, GP_MAY_BLOCK | (upload ? 0 : GP_TELLS_DONE), "stage a copy on");
}

static gpuc_status read_through_one_slot(const struct gp_staged_copy *copy)
{
    struct gp_staging *staging = copy->staging;
    const struct gp_staged_run *run = copy->runs;
    LOCK(&staging->lock);
    TRY(gp_copy(copy->stream, staging->pinned->address, run->device, run->size, run->cuts));
    TRY(gp_stream_finish(copy->stream));
    memcpy(gp_as_pointer(run->outer), staging->pinned->pointer, run->size);
    return GPUC_OK;
}

static gpuc_status choose_and_run(const struct gp_staged_copy *copy)
{
    const struct gp_staged_run *run = copy->runs;
    struct gp_pointer host;
    TRY(gp_pointer_describe(copy->staging->context, run->outer, &host));
    /* The driver refuses bytes that begin in pinned pages and end outside them. */
    bool pageable = host.kind == GPUC_MEMORY_PAGEABLE,
         pinned = !pageable && gp_fits(run->outer - host.base, run->size, host.size);
    bool on_device = gp_kind_is_on_device(host.kind);
    if (copy->upload && run->size < PLAIN_WRITE && (pageable || on_device))
        return gp_copy(copy->stream, run->device, run->outer, run->size, run->cuts);
    REQUIRE(!on_device, "`data` points to device memory; use gpuc_buffer_copy()");
    if (!copy->upload && run->size <= GP_MIN_SLOT)
        return read_through_one_slot(copy);
    if (!pinned)
        return gp_staged_copy_run(copy);
    if (copy->upload)
        return gp_copy(copy->stream, run->device, run->outer, run->size, run->cuts);
    TRY(gp_copy(copy->stream, run->outer, run->device, run->size, run->cuts));
    return gp_stream_finish(copy->stream);
}

static gpuc_status transfer(gpuc_stream stream_handle, gpuc_staging handle, gpuc_buffer buffer_handle, size_t offset,
                            char *data, size_t size, bool upload)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(staging, staging, handle);
    RESOLVE(buffer, buffer, buffer_handle);
    SUBMISSION(work);
    TRY(gp_staging_begin(&work, stream, staging, upload));
    TRY(gp_buffer_use(buffer, &work, upload ? GP_WRITE : GP_READ, offset, size, "buffer"));
    if (size) {
        REQUIRE_POINTER(data);
        TRY(gp_submit_reach_to_wait(&work));
        uint8_t cuts = upload ? gp_copy_cuts(buffer, NULL) : gp_copy_cuts(NULL, buffer);
        struct gp_staged_run run = {buffer->address + offset, (uintptr_t)data, size, cuts};
        TRY(choose_and_run(&(struct gp_staged_copy){
            .staging = staging, .stream = stream, .upload = upload, .runs = &run, .count = 1, .total = size}));
    }
    return gp_submit_done(&work);
}

gpuc_status gpuc_staging_write(gpuc_stream stream, gpuc_staging staging, gpuc_buffer buffer, size_t offset,
                               const void *data, size_t size)
{
    return transfer(stream, staging, buffer, offset, (char *)data, size, true);
}

gpuc_status gpuc_staging_read(gpuc_stream stream, gpuc_staging staging, gpuc_buffer buffer, size_t offset, void *data,
                              size_t size)
{
    return transfer(stream, staging, buffer, offset, data, size, false);
}

static void finalize_staging(void *object)
{
    struct gp_staging *staging = object;
    gp_thread_pool_destroy(staging->threads);
    for (int i = 0; i < staging->worker_count; i++) {
        gp_release(staging->workers[i].stream);
        gp_release(staging->workers[i].moved[0]);
        gp_release(staging->workers[i].moved[1]);
    }
    gp_release(staging->pinned);
    free(staging->workers);
    pthread_mutex_destroy(&staging->lock);
}

static const struct gp_class staging_class = {GP_STAGING, sizeof(struct gp_staging), finalize_staging};

gpuc_status gpuc_staging_create(gpuc_context handle, const gpuc_staging_desc *given, gpuc_staging *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_staging_desc, desc, given, 0);
    CHECK(desc.threads <= GPUC_MAX_STAGING_THREADS, GPUC_ERROR_LIMIT, "%zu threads were asked for, and the limit is %d",
          desc.threads, GPUC_MAX_STAGING_THREADS);
    size_t pinned_size = desc.pinned_size ? desc.pinned_size : DEFAULT_PINNED_SIZE;
    size_t affordable = pinned_size / (2 * GP_MIN_SLOT);
    size_t threads =
        desc.threads ? desc.threads : gp_clamp(gp_usable_cores(), 1, gp_clamp(affordable, 1, DEFAULT_THREADS));
    REQUIRE(threads <= affordable, "pinned_size is %zu, and each of the %zu threads needs %zu", pinned_size, threads,
            2 * GP_MIN_SLOT);

    OWNED(struct gp_staging) staging = NULL;
    TRY(gp_object_create(&staging_class, context, &staging));
    pthread_mutex_init(&staging->lock, NULL);
    staging->context = context;
    staging->slot_size = gp_clamp(pinned_size / (2 * threads) / GP_MIN_SLOT * GP_MIN_SLOT, GP_MIN_SLOT, MAX_SLOT);
    TRY(gp_buffer_create(context, 2 * threads * staging->slot_size, (gpuc_buffer_desc){.kind = GPUC_MEMORY_PINNED},
                         &staging->pinned));
    ALLOCATE(staging->workers, threads);
    staging->worker_count = (int)threads;
    for (struct gp_staging_worker *worker = staging->workers; worker < staging->workers + threads; worker++) {
        if (worker != staging->workers)
            TRY(gp_stream_create(context, &worker->stream));
        TRY(gp_event_create(context, 0, &worker->moved[0]));
        TRY(gp_event_create(context, 0, &worker->moved[1]));
    }
    TRY(gp_thread_pool_create((int)threads - 1, &staging->threads));
    return gp_handle_publish(&staging, &out->id);
}

gpuc_status gpuc_staging_destroy(gpuc_staging handle)
{
    return gp_handle_destroy(handle.id, GP_STAGING);
}

gpuc_status gpuc_staging_get_info(gpuc_staging handle, gpuc_staging_info *out)
{
    OUTPUT_INFO(gpuc_staging_info, out);
    RESOLVE(staging, staging, handle);
    gpuc_staging_info info = {.threads = staging->worker_count, .pinned_size = gp_buffer_size(staging->pinned)};
    WRITE_INFO(out, info);
    return GPUC_OK;
}
