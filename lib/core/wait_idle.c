#include "core/wait_idle.h"

#include "core/batch_hook.h"
#include "core/deferred.h"
#include "core/known_work.h"

#include <errno.h>

enum {
    /* After a longer wait, other threads may have queued more, which the driver's call would stop them for. */
    BRIEF_NS = 1000000,
    MOST_PASSES = 3,
    LONGEST_PAUSE_MS = 1024,
};

static void submit_batches(struct gp_context *context)
{
    FLUSH_BATCHES(.frees_on = GP_DEVICE_BIT(context->device), .waits_for = context);
}

/* Until a pass is brief, or a few have not been. Gives the count of the context's waits that are surely over. */
static uint64_t wait_for_known_to_settle(struct gp_context *context, struct gp_deadline deadline)
{
    for (int pass = 1;; pass++) {
        submit_batches(context);
        uint64_t waits = context->shared->waits_queued;
        int64_t start = gp_now();
        gp_await_known_work(context->shared, deadline);
        if (pass == MOST_PASSES || gp_now() - start < BRIEF_NS)
            return waits;
    }
}

/*
 * Waits for the streams that we do not know too, and stops nobody. The record would end any capture: the caller has
 * promised that other code has none, and one of ours cannot begin during it. False if one of ours is open.
 */
static bool record_context_event(struct gp_context *context, CUresult *result)
{
    OPTIONAL_WORK(may_record, &context->shared->captures);
    if (may_record)
        *result = RAW(cuCtxRecordEvent, context->native, context->all_work);
    return may_record;
}

static bool wait_through_context_event(struct gp_context *context, gpuc_status *status)
{
    CUresult result;
    if (!context->all_work || !record_context_event(context, &result))
        return false;
    *status = result ? gp_driver_check(result, "cuCtxRecordEvent") : CU(cuEventSynchronize, context->all_work);
    return true;
}

/*
 * Other threads may queue waits all the time, and then the streams have to catch up while no new one may be queued.
 * One of those threads may be needed to end a wait, so they are held up only for a while, which grows.
 */
static bool hold_off_waits(struct gp_idle *idle, struct gp_deadline deadline)
{
    struct gp_shared_context *shared = idle->context->shared;
    for (int pause_ms = 1;; pause_ms *= pause_ms < LONGEST_PAUSE_MS ? 2 : 1) {
        uint64_t waits = wait_for_known_to_settle(idle->context, deadline);
        if (!gp_deadline_left(deadline))
            return false;
        struct timespec until = gp_wall_time_after(pause_ms);
        int error = pthread_rwlock_timedwrlock(&shared->wait_queuing, &until);
        if (error == ETIMEDOUT)
            continue;
        if (error || shared->waits_begun == waits || gp_await_known_waits(shared, gp_deadline_after(pause_ms))) {
            idle->has_lock = !error; /* otherwise this is a log callback, and its thread has the lock already */
            return true;
        }
        pthread_rwlock_unlock(&shared->wait_queuing);
    }
}

struct gp_idle gp_idle_begin(struct gp_context *context)
{
    struct gp_idle idle = {context, false, false};
    gpuc_status status = GPUC_OK;
    submit_batches(context);
    idle.has_seen_all = wait_through_context_event(context, &status) && status == GPUC_OK;
    hold_off_waits(&idle, GP_NO_DEADLINE);
    return idle;
}

static void allow_waits(struct gp_idle *idle)
{
    if (idle->has_lock)
        pthread_rwlock_unlock(&idle->context->shared->wait_queuing);
}

void gp_idle_end(struct gp_idle *idle)
{
    allow_waits(idle);
    gp_deferred_collect(idle->context->shared, true);
}

/*
 * The spare byte keeps a block of the driver's allocator open, so that the byte which a wait frees is quick to get,
 * and can be had when the device is full.
 */
static void allocate_spare_byte(struct gp_shared_context *shared)
{
    CUdeviceptr byte, none = 0;
    if (shared->spare_byte || RAW(cuMemAlloc, &byte, 1) != CUDA_SUCCESS)
        return;
    TELL_SIMULATOR(.kind = GP_NOTE_OWN, .address = byte);
    if (!atomic_compare_exchange_strong(&shared->spare_byte, &none, byte))
        RAW(cuMemFree, byte);
}

/*
 * cuCtxSynchronize ends every capture in the context, and a capture on somebody else's stream cannot be detected.
 * cuMemFree waits for the same work and, in relaxed mode, spares captures (tests/driver/capture.c).
 */
gpuc_status gp_idle_wait_for_rest(struct gp_idle *idle)
{
    struct gp_shared_context *shared = idle->context->shared;
    if (idle->has_seen_all)
        return GPUC_OK;
    allocate_spare_byte(shared);
    CUdeviceptr byte;
    if (RAW(cuMemAlloc, &byte, 1) != CUDA_SUCCESS)
        byte = atomic_exchange(&shared->spare_byte, 0);
    return byte ? CU(cuMemFree, byte) : gp_driver_check(RAW_WITH(cuCtxSynchronize, ()), "cuCtxSynchronize");
}

static gpuc_status wait_idle(struct gp_context *context)
{
    gpuc_status status = GPUC_OK;
    submit_batches(context);
    TRY(gp_context_check(context));
    if (wait_through_context_event(context, &status))
        return status;
    IN_CONTEXT(context);
    GP_CLEANUP(allow_waits) struct gp_idle idle = gp_idle_begin(context);
    return gp_idle_wait_for_rest(&idle);
}

gpuc_status gp_context_wait_idle(struct gp_context *context)
{
    gpuc_status status = wait_idle(context);
    gp_deferred_collect(context->shared, true);
    return status;
}

gpuc_status gp_devices_wait_idle(uint64_t devices)
{
    gpuc_status failure = GPUC_OK;
    FLUSH_BATCHES(.frees_on = devices);
    for (int device = 0; device < cu.device_count; device++) {
        struct gp_context *context = devices & GP_DEVICE_BIT(device) ? gp_context_retain_next(device, NULL) : NULL;
        while (context) {
            gp_mute_errors();
            gpuc_status status = gp_context_wait_idle(context);
            gp_unmute_errors();
            if (status != GPUC_OK && status != GPUC_ERROR_CONTEXT_LOST && status != GPUC_ERROR_FATAL)
                failure = status;
            struct gp_context *next = gp_context_retain_next(device, context);
            gp_release(context);
            context = next;
        }
    }
    CHECK(failure == GPUC_OK, failure, "the driver failed to wait for the device's work");
    return GPUC_OK;
}

/* A context that is lost runs nothing. */
static bool is_idle_by(struct gp_idle *idle, struct gp_deadline deadline)
{
    SCOPE(scope);
    gp_mute_errors();
    gpuc_status status = gp_scope_enter(&scope, idle->context);
    gp_unmute_errors();
    return status != GPUC_OK || hold_off_waits(idle, deadline);
}

static bool run_while_idle(int device, const struct gp_context *after, struct gp_deadline deadline,
                           void (*function)(void))
{
    if (device == cu.device_count) {
        function();
        return true;
    }
    OWNED(struct gp_context) context = gp_context_retain_next(device, after);
    GP_CLEANUP(allow_waits) struct gp_idle idle = {context, false, false};
    return (!context || is_idle_by(&idle, deadline)) && run_while_idle(device + !context, context, deadline, function);
}

bool gp_run_while_all_idle(struct gp_deadline deadline, void (*function)(void))
{
    return run_while_idle(0, NULL, deadline, function);
}

void gp_context_finish_deferred(struct gp_context *context)
{
    if (context->shared->handles || !context->shared->deferred_count)
        return;
    gp_mute_errors();
    gp_context_wait_idle(context);
    gp_unmute_errors();
}

/* Waits may be queued meanwhile: the driver may compile for seconds before it waits. */
gpuc_status gp_prepare_to_load_module(struct gp_context *context)
{
    wait_for_known_to_settle(context, GP_NO_DEADLINE);
    return GPUC_OK;
}

void gp_wait_idle_start(struct gp_context *context)
{
    allocate_spare_byte(context->shared);
}

static void wait_for_last_time(struct gp_context *context)
{
    IN_CONTEXT_TO_FREE(context);
    GP_CLEANUP(allow_waits) struct gp_idle idle = gp_idle_begin(context);
    gp_idle_wait_for_rest(&idle);
}

static void free_spare_byte(struct gp_context *context)
{
    if (context->lost || !context->shared->spare_byte)
        return;
    IN_CONTEXT_TO_FREE(context);
    CU(cuMemFree, context->shared->spare_byte);
}

void gp_wait_idle_stop(struct gp_context *context)
{
    struct gp_shared_context *shared = context->shared;
    wait_for_last_time(context);
    if (!gp_context_unregister(context))
        return;
    free_spare_byte(context);
    gp_markers_prune(shared, true);
    pthread_rwlock_destroy(&shared->wait_queuing);
    pthread_mutex_destroy(&shared->lock);
    free(shared);
}
