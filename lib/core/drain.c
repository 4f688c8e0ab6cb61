#include "core/drain.h"

#include "core/scope.h"

static struct {
    pthread_mutex_t lock;
    struct gp_context *first;
} contexts = {.lock = PTHREAD_MUTEX_INITIALIZER};

/*
 * cuCtxSynchronize ends every capture in the context, and a capture on somebody else's stream cannot be detected.
 * cuMemFree waits for the same work and, in relaxed mode, spares captures (tests/driver/capture.c), so this frees
 * a byte. The anchor, another byte, keeps the driver from fetching and returning a whole block each time.
 */
gpuc_status gp_drain_context(struct gp_context *context)
{
    IN_CONTEXT(context);
    CUdeviceptr byte, none = 0;
    if (!context->anchor && cu.cuMemAlloc(&byte, 1) == CUDA_SUCCESS &&
        !atomic_compare_exchange_strong(&context->anchor, &none, byte))
        return CU(cuMemFree, byte);
    if (cu.cuMemAlloc(&byte, 1) == CUDA_SUCCESS)
        return CU(cuMemFree, byte);
    byte = atomic_exchange(&context->anchor, 0);
    if (byte)
        return CU(cuMemFree, byte);
    return gp_driver_check(cu.cuCtxSynchronize(), "cuCtxSynchronize");
}

/* A new reference to the next context on those devices. The reference to `after` keeps it in the list meanwhile. */
static struct gp_context *retain_next(const struct gp_context *after, uint64_t devices)
{
    LOCK(&contexts.lock);
    struct gp_context *context = after ? after->next : contexts.first;
    while (context && !(devices & GP_DEVICE_BIT(context->device) && gp_try_retain(context)))
        context = context->next;
    return context;
}

gpuc_status gp_drain_devices(uint64_t devices)
{
    gpuc_status failure = GPUC_OK;
    unsigned long long drained = 0;
    struct gp_context *context = retain_next(NULL, devices);
    while (context) {
        gp_mute_errors();
        gpuc_status status = context->id == drained ? GPUC_OK : gp_drain_context(context);
        gp_unmute_errors();
        if (status == GPUC_OK)
            drained = context->id;
        else if (status != GPUC_ERROR_CONTEXT_LOST && status != GPUC_ERROR_FATAL)
            failure = status;
        struct gp_context *next = retain_next(context, devices);
        gp_release(context);
        context = next;
    }
    CHECK(failure == GPUC_OK, failure, "the driver failed to wait for the device's work");
    return GPUC_OK;
}

void gp_drain_register(struct gp_context *context)
{
    LOCK(&contexts.lock);
    for (struct gp_context *other = contexts.first; other; other = other->next)
        if (other->native == context->native && other->id != context->id)
            other->lost = true;
    context->next = contexts.first;
    contexts.first = context;
}

static bool unlink_context(struct gp_context *context)
{
    LOCK(&contexts.lock);
    struct gp_context **link = &contexts.first;
    while (*link && *link != context)
        link = &(*link)->next;
    if (!*link)
        return false;
    *link = context->next;
    return true;
}

void gp_drain_unregister(struct gp_context *context)
{
    if (!unlink_context(context))
        return;
    IN_CONTEXT_TO_FREE(context);
    CUdeviceptr byte = context->anchor;
    if (byte || cu.cuMemAlloc(&byte, 1) == CUDA_SUCCESS)
        CU(cuMemFree, byte);
}
