/* Splitting a device into partitions, which the driver calls green contexts. */
#include "base/desc.h"
#include "core/partition.h"
#include "core/stream.h"
#include "core/wait_idle.h"

#include <gpuc/native.h>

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
    NEED(cuGreenCtxGetDevResource, "a partition");
    NEED(cuDevSmResourceSplitByCount, "a partition");
    NEED(cuDevResourceGenerateDesc, "a partition");
    return gp_context_require_primary(context, "a partition");
}

static gpuc_status create_green(const struct gp_context *context, CUdevResource *resource, CUgreenCtx *green)
{
    CUdevResourceDesc desc;
    TRY(CU(cuDevResourceGenerateDesc, &desc, resource, 1));
    return CU(cuGreenCtxCreate, green, desc, context->device, CU_GREEN_CTX_DEFAULT_STREAM);
}

/* The multiprocessors that no partition has yet. The rest of a split can be split again only as a green context's. */
struct unused {
    CUdevResource resource;
    bool is_rest;
};

static void destroy_green(CUgreenCtx *green)
{
    if (*green)
        RAW(cuGreenCtxDestroy, *green);
}

/* Gives all that are left, if no group of that size can be split off. */
static gpuc_status split_off(const struct gp_context *context, struct unused *unused, uint32_t wanted,
                             CUdevResource *taken)
{
    CUdevResource whole = *taken = unused->resource, group = {0}, rest = {0};
    GP_CLEANUP(destroy_green) CUgreenCtx holder = NULL;
    unsigned count = wanted && wanted < whole.sm.smCount;
    if (count && unused->is_rest) {
        TRY(create_green(context, &whole, &holder));
        TRY(CU(cuGreenCtxGetDevResource, holder, &whole, CU_DEV_RESOURCE_TYPE_SM));
    }
    unsigned flags = context->architecture >= 90 ? CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE : 0;
    CUresult result =
        count ? RAW(cuDevSmResourceSplitByCount, &group, &count, &whole, &rest, flags, wanted) : CUDA_SUCCESS;
    if (result == CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION)
        count = 0;
    else
        TRY(gp_driver_check(result, "cuDevSmResourceSplitByCount"));
    *taken = count ? group : *taken;
    *unused = (struct unused){count && rest.type == CU_DEV_RESOURCE_TYPE_SM ? rest : (CUdevResource){0}, true};
    return GPUC_OK;
}

static gpuc_status deal_out(struct gp_context *context, struct unused *unused, uint32_t wanted, gpuc_partition *out)
{
    uint32_t left = unused->resource.sm.smCount;
    REQUIRE(left && left >= wanted,
            "only %u multiprocessors are left for a partition of %u; device %d has %d, and deals them in groups", left,
            wanted, context->device, context->multiprocessors);
    OWNED(struct gp_partition) partition = NULL;
    TRY(gp_object_create(&partition_class, context, &partition));
    pthread_mutex_init(&partition->lock, NULL);
    partition->context = context;
    CUdevResource taken;
    TRY(split_off(context, unused, wanted, &taken));
    partition->multiprocessors = taken.sm.smCount;
    TRY(create_green(context, &taken, &partition->green));
    TRY(CU(cuCtxFromGreenCtx, &partition->native, partition->green));
    return gp_handle_publish(&partition, &out->id);
}

/* The largest go first, while the device still has the neighbouring multiprocessors that large clusters need. */
static size_t next_to_deal(const uint32_t *multiprocessors, const gpuc_partition *partitions, size_t count)
{
    size_t next = count;
    for (size_t i = 0; i < count; i++)
        if (!partitions[i].id && (next == count || multiprocessors[i] > multiprocessors[next]))
            next = i;
    return next;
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
    FLUSH_BATCHES(.waits_for = context); /* cuGreenCtxCreate waits for the context */

    struct unused unused = {0};
    gpuc_status status = CU(cuDeviceGetDevResource, context->device, &unused.resource, CU_DEV_RESOURCE_TYPE_SM);
    for (size_t i; status == GPUC_OK && (i = next_to_deal(multiprocessors, partitions, count)) < count;)
        status = deal_out(context, &unused, multiprocessors[i], &partitions[i]);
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
