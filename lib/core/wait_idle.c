#include "core/wait_idle.h"

#include "core/batch_queue.h"
#include "core/scope.h"

static struct {
    pthread_mutex_t lock;
    pthread_cond_t unlinked;
    struct gp_context *first;
} contexts = {.lock = PTHREAD_MUTEX_INITIALIZER, .unlinked = PTHREAD_COND_INITIALIZER};

/*
 * The anchor is a byte that keeps a block of the driver's allocator open, so that the byte which a drain frees is
 * quick to get, and can be had when the device is full. The context must be current.
 */
static void set_anchor(struct gp_context *context)
{
    CUdeviceptr byte, none = 0;
    if (!context->anchor && RAW(cuMemAlloc, &byte, 1) == CUDA_SUCCESS &&
        !atomic_compare_exchange_strong(&context->anchor, &none, byte))
        RAW(cuMemFree, byte);
}

/*
 * cuCtxSynchronize ends every capture in the context, and a capture on somebody else's stream cannot be detected.
 * cuMemFree waits for the same work and, in relaxed mode, spares captures (tests/driver/capture.c).
 */
gpuc_status gp_context_wait_idle(struct gp_context *context)
{
    gp_batch_queue_submit_all();
    IN_CONTEXT(context);
    set_anchor(context);
    CUdeviceptr byte;
    if (RAW(cuMemAlloc, &byte, 1) != CUDA_SUCCESS)
        byte = atomic_exchange(&context->anchor, 0);
    return byte ? CU(cuMemFree, byte) : gp_driver_check(ENTRY(cuCtxSynchronize)(), "cuCtxSynchronize");
}

/* A new reference to the next context on those devices. The reference to `after` keeps it in the list meanwhile. */
static struct gp_context *retain_next(const struct gp_context *after, uint64_t devices)
{
    LOCK(&contexts.lock);
    for (;;) {
        struct gp_context *context = after ? after->next : contexts.first;
        while (context && !(devices & GP_DEVICE_BIT(context->device)))
            context = context->next;
        if (!context || gp_try_retain(context))
            return context;
        pthread_cond_wait(&contexts.unlinked, &contexts.lock); /* another thread is draining it for the last time */
    }
}

gpuc_status gp_devices_wait_idle(uint64_t devices)
{
    gp_batch_queue_submit_all();
    gpuc_status failure = GPUC_OK;
    unsigned long long idle = 0;
    struct gp_context *context = devices ? retain_next(NULL, devices) : NULL;
    while (context) {
        gp_mute_errors();
        gpuc_status status = context->id == idle ? GPUC_OK : gp_context_wait_idle(context);
        gp_unmute_errors();
        if (status == GPUC_OK)
            idle = context->id;
        else if (status != GPUC_ERROR_CONTEXT_LOST && status != GPUC_ERROR_FATAL)
            failure = status;
        struct gp_context *next = retain_next(context, devices);
        gp_release(context);
        context = next;
    }
    CHECK(failure == GPUC_OK, failure, "the driver failed to wait for the device's work");
    return GPUC_OK;
}

gpuc_status gp_context_register(struct gp_context *context)
{
    IN_CONTEXT(context);
    set_anchor(context);
    LOCK(&contexts.lock);
    for (struct gp_context *other = contexts.first; other; other = other->next)
        if (other->native == context->native && other->id != context->id)
            other->lost = true;
    context->next = contexts.first;
    contexts.first = context;
    context->registered = true;
    return GPUC_OK;
}

static void wait_for_last_time(struct gp_context *context)
{
    IN_CONTEXT_TO_FREE(context);
    set_anchor(context);
    if (context->anchor)
        CU(cuMemFree, context->anchor);
}

void gp_context_unregister(struct gp_context *context)
{
    if (!context->registered)
        return;
    wait_for_last_time(context);
    LOCK(&contexts.lock);
    struct gp_context **link = &contexts.first;
    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
    pthread_cond_broadcast(&contexts.unlinked);
}

gpuc_status gp_prepare_to_load_module(struct gp_context *context)
{
    gp_batches_submit_on(GP_DEVICE_BIT(context->device));
    return GPUC_OK;
}

gpuc_status gp_prepare_to_load_kernel(struct gp_context *context)
{
    gp_batches_submit_on(GP_DEVICE_BIT(context->device));
    return GPUC_OK;
}
