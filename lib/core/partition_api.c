/* Splitting a device into partitions, which the driver calls green contexts. */
#include "base/desc.h"
#include "core/partition.h"
#include "core/stream.h"
#include "core/wait_idle.h"

#include <gpuc/native.h>

enum { STRICT_JOIN_DRIVER = 13010 };

/* A device's multiprocessors, in the smallest equal groups that it can make, and then those that fit in none. */
struct split {
    CUdevResource *groups;
    unsigned count, taken;
    bool has_rest;
};

static void finalize_partition(void *object)
{
    struct gp_partition *partition = object;
    pthread_mutex_destroy(&partition->lock);
    if (!partition->green || partition->is_wrapped)
        return;
    IN_CONTEXT_TO_FREE(partition->context);
    gp_context_wait_idle(partition->context); /* cuGreenCtxDestroy does not wait */
    CU(cuGreenCtxDestroy, partition->green);
}

static const struct gp_class partition_class = {GP_PARTITION, sizeof(struct gp_partition), finalize_partition};

static struct gp_partition *retain_known(struct gp_shared_context *shared, CUgreenCtx green)
{
    LOCK(&shared->lock);
    FOR_EACH_IN (&shared->streams, struct gp_stream, link, stream)
        if (stream->partition && stream->partition->green == green)
            return gp_retain(stream->partition);
    return NULL;
}

gpuc_status gp_partition_wrap(struct gp_context *context, CUgreenCtx green, struct gp_partition **out)
{
    if ((*out = retain_known(context->shared, green))) /* so that its streams share one lock */
        return GPUC_OK;
    NEED(cuCtxFromGreenCtx, "a stream of a green context");
    NEED(cuGreenCtxGetDevResource, "a stream of a green context");
    TRY(gp_context_require_primary(context, "a stream of a green context"));
    TRY(gp_object_create(&partition_class, context, out));
    struct gp_partition *partition = *out;
    pthread_mutex_init(&partition->lock, NULL);
    partition->context = context;
    partition->green = green;
    partition->is_wrapped = true;
    CUdevResource resource = {0};
    TRY(CU(cuCtxFromGreenCtx, &partition->native, green));
    TRY(CU(cuGreenCtxGetDevResource, green, &resource, CU_DEV_RESOURCE_TYPE_SM));
    partition->multiprocessors = resource.sm.smCount;
    IN_PARTITION(context, partition);
    CUdevice device;
    TRY(CU(cuCtxGetDevice, &device));
    REQUIRE(device == context->device, "the stream belongs to a green context on device %d, not %d", device,
            context->device);
    return GPUC_OK;
}

static gpuc_status check_support(const struct gp_context *context)
{
    NEED(cuGreenCtxStreamCreate, "a partition");
    NEED(cuGreenCtxCreate, "a partition");
    NEED(cuGreenCtxDestroy, "a partition");
    NEED(cuCtxFromGreenCtx, "a partition");
    NEED(cuDeviceGetDevResource, "a partition");
    NEED(cuDevSmResourceSplitByCount, "a partition");
    NEED(cuDevResourceGenerateDesc, "a partition");
    return gp_context_require_primary(context, "a partition");
}

static gpuc_status deal_out(struct gp_context *context, struct split *split, uint32_t wanted, gpuc_partition *out)
{
    OWNED(struct gp_partition) partition = NULL;
    TRY(gp_object_create(&partition_class, context, &partition));
    pthread_mutex_init(&partition->lock, NULL);
    partition->context = context;
    unsigned first = split->taken;
    while (split->taken < split->count + split->has_rest && (!wanted || partition->multiprocessors < wanted))
        partition->multiprocessors += split->groups[split->taken++].sm.smCount;
    REQUIRE(partition->multiprocessors && partition->multiprocessors >= wanted,
            "only %u multiprocessors are left for a partition of %u; device %d has %d, and deals them in groups of %u",
            partition->multiprocessors, wanted, context->device, context->multiprocessors, split->groups[0].sm.smCount);
    CUdevResourceDesc desc;
    TRY(CU(cuDevResourceGenerateDesc, &desc, split->groups + first, split->taken - first));
    TRY(CU(cuGreenCtxCreate, &partition->green, desc, context->device, CU_GREEN_CTX_DEFAULT_STREAM));
    TRY(CU(cuCtxFromGreenCtx, &partition->native, partition->green));
    return gp_handle_publish(&partition, &out->id);
}

/* Into at most `most` groups, and the rest. */
static gpuc_status split_device(const struct gp_context *context, unsigned most, struct split *split)
{
    CUdevResource whole = {0}, rest = {0};
    TRY(CU(cuDeviceGetDevResource, context->device, &whole, CU_DEV_RESOURCE_TYPE_SM));
    split->count = most;
    if (most)
        TRY(CU(cuDevSmResourceSplitByCount, split->groups, &split->count, &whole, &rest, 0, 1));
    rest = split->groups[split->count] = most ? rest : whole;
    split->has_rest = rest.type == CU_DEV_RESOURCE_TYPE_SM && rest.sm.smCount;
    return GPUC_OK;
}

/*
 * From 13.1 on, the driver joins only resources that are co-scheduled alike, which the rest and the groups are not. If
 * the last partition needs both, the device is split again so that all of that partition is the rest.
 */
static gpuc_status keep_rest_apart(const struct gp_context *context, const uint32_t *multiprocessors, size_t count,
                                   struct split *split)
{
    if (cu.version < STRICT_JOIN_DRIVER || !split->count || !split->has_rest)
        return GPUC_OK;
    uint64_t size = split->groups[0].sm.smCount, before = 0, last = multiprocessors[count - 1];
    for (size_t i = 0; i + 1 < count; i++)
        before += (multiprocessors[i] + size - 1) / size;
    bool needs_both = before < split->count && (!last || last > (split->count - before) * size);
    return needs_both ? split_device(context, before, split) : GPUC_OK;
}

gpuc_status gpuc_partition_create(gpuc_context handle, const uint32_t *multiprocessors, size_t count,
                                  gpuc_partition *partitions)
{
    REQUIRE_POINTER(partitions);
    CHECK(count <= GPUC_MAX_PARTITIONS, GPUC_ERROR_LIMIT, "%zu partitions were asked for, and the limit is %d", count,
          GPUC_MAX_PARTITIONS);
    for (size_t i = 0; i < count; i++)
        partitions[i].id = 0;
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(multiprocessors);
    REQUIRE(count, "the count of partitions is 0");
    for (size_t i = 0; i + 1 < count; i++)
        REQUIRE(multiprocessors[i], "multiprocessors[%zu] is 0, which only the last may be", i);
    IN_CONTEXT(context);
    TRY(check_support(context));
    gp_prepare_to_block(context); /* cuGreenCtxCreate waits for the context */

    AUTO_FREE CUdevResource *groups = NULL;
    ALLOCATE(groups, context->multiprocessors + 1);
    struct split split = {.groups = groups};
    TRY(split_device(context, context->multiprocessors, &split));
    TRY(keep_rest_apart(context, multiprocessors, count, &split));

    gpuc_status status = GPUC_OK;
    for (size_t i = 0; i < count && status == GPUC_OK; i++)
        status = deal_out(context, &split, multiprocessors[i], &partitions[i]);
    for (size_t i = 0; i < count && status != GPUC_OK; i++) {
        gpuc_partition_destroy(partitions[i]);
        partitions[i].id = 0;
    }
    return status;
}

gpuc_status gpuc_partition_destroy(gpuc_partition handle)
{
    return gp_handle_destroy(handle.id, GP_PARTITION);
}

gpuc_status gpuc_partition_get_info(gpuc_partition handle, gpuc_partition_info *out)
{
    OUTPUT_INFO(gpuc_partition_info, out);
    RESOLVE(partition, partition, handle);
    gpuc_partition_info info = {.multiprocessors = partition->multiprocessors};
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gpuc_partition_get_native(gpuc_partition handle, CUgreenCtx *native)
{
    OUTPUT(native);
    RESOLVE(partition, partition, handle);
    *native = partition->green;
    return GPUC_OK;
}
