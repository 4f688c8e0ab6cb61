#include "core/context.h"

static struct {
    pthread_mutex_t lock;
    pthread_cond_t unlinked;
    struct gp_context *first[GPUC_MAX_DEVICES];
} contexts = {.lock = PTHREAD_MUTEX_INITIALIZER, .unlinked = PTHREAD_COND_INITIALIZER};

static bool means_lost(CUresult result)
{
    return result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT;
}

gpuc_status gp_context_lost(struct gp_context *context, CUresult result)
{
    if (result != CUDA_SUCCESS && !means_lost(result))
        return gp_driver_failed(result, "cuCtxGetId");
    context->lost = true;
    return FAIL(GPUC_ERROR_CONTEXT_LOST, "other code has destroyed or reset the context (cudaDeviceReset does); "
                                         "destroy its objects and create a new one");
}

bool gp_shared_context_is_lost(const struct gp_shared_context *shared)
{
    unsigned long long id = 0;
    CUresult result = RAW(cuCtxGetId, shared->native, &id);
    return result == CUDA_SUCCESS ? id != shared->id : means_lost(result) || result == CUDA_ERROR_DEINITIALIZED;
}

gpuc_status gp_context_require_primary(const struct gp_context *context, const char *feature)
{
    CUcontext primary = context->native;
    if (context->origin == GP_CONTEXT_WRAPPED) {
        TRY(CU(cuDevicePrimaryCtxRetain, &primary, context->device));
        TRY(CU(cuDevicePrimaryCtxRelease, context->device));
    }
    CHECK(context->origin != GP_CONTEXT_PRIVATE && primary == context->native, GPUC_ERROR_NOT_SUPPORTED,
          "%s needs a device's primary context", feature);
    return GPUC_OK;
}

gpuc_status gp_context_register(struct gp_context *context, unsigned event_flags)
{
    AUTO_FREE struct gp_shared_context *fresh = NULL;
    ALLOCATE(fresh, 1);
    LOCK(&contexts.lock);
    for (int device = 0; device < cu.device_count; device++)
        for (struct gp_context *other = contexts.first[device]; other; other = other->next)
            if (other->native == context->native && other->id != context->id)
                other->lost = true;

    /* The first of those that share stands for them all, so one that can wait for streams of any kind goes first. */
    struct gp_context **place = &contexts.first[context->device];
    while (*place && (*place)->id != context->id)
        place = &(*place)->next;
    if (*place) {
        context->shared = (*place)->shared;
        place = context->all_work ? place : &(*place)->next;
    } else {
        *fresh = (struct gp_shared_context){.native = context->native,
                                            .id = context->id,
                                            .event_flags = event_flags,
                                            .captures = GP_EXCLUSION_INITIALIZER,
                                            .stuck_calls = GP_EXCLUSION_INITIALIZER,
                                            .context_waiter_left = PTHREAD_COND_INITIALIZER};
        pthread_rwlock_init(&fresh->wait_queuing, NULL);
        pthread_mutex_init(&fresh->lock, NULL);
        context->shared = fresh;
        fresh = NULL;
    }
    context->next = *place;
    *place = context;
    return GPUC_OK;
}

bool gp_context_unregister(struct gp_context *context)
{
    LOCK(&contexts.lock);
    bool is_last = !context->next || context->next->shared != context->shared;
    struct gp_context **place = &contexts.first[context->device];
    for (; *place != context; place = &(*place)->next)
        is_last &= (*place)->shared != context->shared;
    *place = context->next;
    pthread_cond_broadcast(&contexts.unlinked);
    return is_last;
}

struct gp_context *gp_context_retain_next(int device, const struct gp_context *after)
{
    LOCK(&contexts.lock);
    for (;;) {
        struct gp_context *context = after ? after->next : contexts.first[device];
        while (context && after && context->shared == after->shared)
            context = context->next;
        if (!context || gp_try_retain(context))
            return context;
        pthread_cond_wait(&contexts.unlinked, &contexts.lock); /* another thread waits for it, for the last time */
    }
}
