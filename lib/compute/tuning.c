/* A kernel's attributes, and how full it can make the device. */
#include "base/desc.h"
#include "compute/launch_options.h"
#include "compute/launch_shape.h"

#include <gpuc/kernel.h>

_Static_assert((int)GPUC_CACHE_PREFER_SHARED == CU_FUNC_CACHE_PREFER_SHARED &&
                   (int)GPUC_CACHE_PREFER_EQUAL == CU_FUNC_CACHE_PREFER_EQUAL,
               "passed to the driver as it is");

#define ATTRIBUTE(kernel, name, value) CU(cuFuncGetAttribute, value, CU_FUNC_ATTRIBUTE_##name, (kernel)->native)

gpuc_status gp_kernel_read_settings(struct gp_kernel *kernel)
{
    int value, cluster[3] = {0};
    TRY(ATTRIBUTE(kernel, MAX_DYNAMIC_SHARED_SIZE_BYTES, &value));
    kernel->shared_size = value;
    kernel->large_clusters = false;
    for (int i = 0; i < 3 && kernel->context->architecture >= GP_HOPPER; i++) {
        TRY(ATTRIBUTE(kernel, REQUIRED_CLUSTER_WIDTH + i, &cluster[i]));
        kernel->cluster[i] = cluster[i];
    }
    /* __block_size__ alone fixes a cluster of one block, which is as good as none. */
    kernel->is_clustered = kernel->needs_cluster || (cluster[0] && (cluster[0] | cluster[1] | cluster[2]) > 1);
    return GPUC_OK;
}

gpuc_status gp_kernel_read_limits(struct gp_kernel *kernel)
{
    int device = kernel->context->device, of_block, has_clusters, needs_cluster = 0;
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &of_block));
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, &has_clusters));
    TRY(ATTRIBUTE(kernel, SHARED_SIZE_BYTES, &kernel->static_shared_size));
    TRY(ATTRIBUTE(kernel, LOCAL_SIZE_BYTES, &kernel->local_size));
    TRY(ATTRIBUTE(kernel, NUM_REGS, &kernel->registers));
    TRY(ATTRIBUTE(kernel, MAX_THREADS_PER_BLOCK, &kernel->max_block_threads));
    if (has_clusters)
        TRY(ATTRIBUTE(kernel, CLUSTER_SIZE_MUST_BE_SET, &needs_cluster));
    size_t stack_size = 0;
    if (kernel->local_size)
        TRY(CU(cuCtxGetLimit, &stack_size, CU_LIMIT_STACK_SIZE));
    kernel->may_grow_stack = (size_t)kernel->local_size > stack_size;
    kernel->needs_cluster = needs_cluster;
    kernel->max_shared_size = of_block - kernel->static_shared_size;
    kernel->launch_threads = kernel->local_size > GP_MAX_LOCAL_SIZE ? 0 : kernel->max_block_threads;
    return gp_kernel_read_settings(kernel);
}

gpuc_status gpuc_kernel_get_info(gpuc_kernel handle, gpuc_kernel_info *out)
{
    OUTPUT_INFO(gpuc_kernel_info, out);
    RESOLVE(kernel, kernel, handle);
    TRY(gp_context_check(kernel->context));
    const struct gp_shape *shape = &kernel->shape;
    gpuc_kernel_info info = {
        .arg_count = kernel->arg_count,
        .name = kernel->name,
        .max_block_threads = kernel->max_block_threads,
        .registers = kernel->registers,
        .static_shared_size = kernel->static_shared_size,
        .max_shared_size = kernel->max_shared_size,
        .local_size = kernel->local_size,
        .flags = (kernel->knows_shape ? 0 : GPUC_KERNEL_SHAPE_UNKNOWN) |
                 (shape->grid_of_clusters ? GPUC_KERNEL_GRID_OF_CLUSTERS : 0) |
                 (kernel->needs_cluster && !kernel->cluster[0] ? GPUC_KERNEL_NEEDS_CLUSTER : 0),
        .required_block = {shape->block[0], shape->block[1], shape->block[2]},
        .required_cluster = {kernel->cluster[0], kernel->cluster[1], kernel->cluster[2]},
        .max_cluster_blocks = shape->max_cluster,
    };
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gpuc_kernel_get_attribute(gpuc_kernel handle, int attribute, int *value)
{
    OUTPUT(value);
    RESOLVE(kernel, kernel, handle);
    IN_CONTEXT(kernel->context);
    TRY_CU_EXPLAINED(cuFuncGetAttribute, (value, attribute, kernel->native), CUDA_ERROR_INVALID_VALUE,
                     GPUC_ERROR_NOT_SUPPORTED, "this driver (CUDA %d.%d) does not know kernel attribute %d",
                     GP_VERSION_PARTS(cu.version), attribute);
    return GPUC_OK;
}

gpuc_status gpuc_kernel_set_attribute(gpuc_kernel handle, int attribute, int value)
{
    RESOLVE(kernel, kernel, handle);
    FLUSH_BATCHES(.frees_on = GP_DEVICE_BIT(kernel->context->device));
    /* recorded launches were checked against the old value */
    IN_CONTEXT(kernel->context);
    TRY_CU_EXPLAINED(cuFuncSetAttribute, (kernel->native, attribute, value), CUDA_ERROR_INVALID_VALUE,
                     GPUC_ERROR_INVALID_ARGUMENT,
                     "%s: attribute %d cannot be set to %d; it is unknown or read-only, or the value is out of range",
                     kernel->name, attribute, value);
    return gp_kernel_read_settings(kernel);
}

gpuc_status gpuc_kernel_set_cache_preference(gpuc_kernel handle, gpuc_cache_preference preference)
{
    RESOLVE(kernel, kernel, handle);
    REQUIRE((unsigned)preference <= GPUC_CACHE_PREFER_EQUAL, "%d is not a gpuc_cache_preference", preference);
    IN_CONTEXT(kernel->context);
    return CU(cuFuncSetCacheConfig, kernel->native, (CUfunc_cache)preference);
}

static gpuc_status count_clustered(struct gp_kernel *kernel, gpuc_launch_desc *desc, gpuc_occupancy_info *info)
{
    uint32_t *cluster = desc->cluster;
    for (int i = 0; i < 3; i++)
        desc->grid[i] = cluster[i] ? cluster[i] : kernel->cluster[i] ? (uint32_t)kernel->cluster[i] : 1;
    CUlaunchAttribute attribute;
    TRY(gp_cluster_check(kernel, desc, &attribute));
    TRY(gp_cluster_room(kernel, desc, &attribute, &info->blocks));
    info->clusters = info->blocks / gp_cluster_blocks(&attribute);
    return GPUC_OK;
}

gpuc_status gpuc_kernel_get_occupancy(gpuc_kernel handle, const gpuc_launch_desc *given, gpuc_occupancy_info *out)
{
    OUTPUT_INFO(gpuc_occupancy_info, out);
    RESOLVE(kernel, kernel, handle);
    READ_DESC(gpuc_launch_desc, desc, given, GP_LAUNCH_FLAGS);
    IN_CONTEXT(kernel->context);
    TRY(gp_shared_check(kernel, desc.shared_size));
    int blocks, best;
    if (!desc.block[0] && !desc.block[1] && !desc.block[2] && !kernel->shape.block[0]) {
        TRY(CU(cuOccupancyMaxPotentialBlockSize, &blocks, &best, kernel->native, NULL, desc.shared_size, 0));
        desc.block[0] = best;
    }
    TRY(gp_block_check(kernel, desc.block));
    gpuc_occupancy_info info = {
        .block_threads = desc.block[0] * desc.block[1] * desc.block[2],
        .block = {desc.block[0], desc.block[1], desc.block[2]},
    };
    TRY(CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, kernel->native, info.block_threads, desc.shared_size));
    info.blocks_per_multiprocessor = blocks;
    info.blocks = info.clusters = blocks * kernel->context->multiprocessors;
    desc.attribute_count = 0;
    if (desc.cluster[0] || desc.cluster[1] || desc.cluster[2] || (kernel->is_clustered && kernel->cluster[0]))
        TRY(count_clustered(kernel, &desc, &info));
    WRITE_INFO(out, info);
    return GPUC_OK;
}
