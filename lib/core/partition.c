#include "core/partition.h"

gpuc_status gp_partition_resolve(gpuc_partition handle, const struct gp_context *context, struct gp_partition **out)
{
    *out = NULL;
    if (!handle.id)
        return GPUC_OK;
    RESOLVE(partition, partition, handle);
    REQUIRE(partition->context->id == context->id, "the partition belongs to another context");
    *out = partition;
    return GPUC_OK;
}

gpuc_status gp_partition_enter(struct gp_partition *partition, struct gp_partition **entered)
{
    if (!partition)
        return GPUC_OK;
    pthread_mutex_lock(&partition->lock);
    gpuc_status status = CU(cuCtxPushCurrent, partition->native);
    if (status == GPUC_OK)
        *entered = partition;
    else
        pthread_mutex_unlock(&partition->lock);
    return status;
}

void gp_partition_leave(struct gp_partition **entered)
{
    if (!*entered)
        return;
    RAW(cuCtxPopCurrent, &(CUcontext){NULL});
    pthread_mutex_unlock(&(*entered)->lock);
}
