/* How many blocks and clusters of a kernel fit. */
#include "module.h"

API(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int *blocks, CUfunction kernel, int threads, size_t shared_size)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_resolve_kernel(&kernel, sim_current()));
    VALID(blocks && threads > 0);
    *blocks = sim_occupancy(kernel, threads, shared_size);
    return CUDA_SUCCESS;
}

API(cuOccupancyMaxPotentialBlockSize, 6050, int *blocks, int *threads, CUfunction kernel, CUoccupancyB2DSize size_for,
    size_t shared_size, int limit)
{
    ENTER(NEEDS_CONTEXT);
    VALID(blocks && threads);
    TRY(sim_resolve_kernel(&kernel, sim_current()));
    int size = limit > 0 && limit < sim_max_threads(kernel) ? limit : sim_max_threads(kernel), each;
    while (!(each = sim_occupancy(kernel, size, size_for ? size_for(size) : shared_size)) && size > WARP_SIZE)
        size = (size - 1) / WARP_SIZE * WARP_SIZE;
    *threads = each ? size : 0;
    *blocks = SIM_MULTIPROCESSORS * each;
    return CUDA_SUCCESS;
}

/* At least one cluster always fits, if its blocks do. */
API(cuOccupancyMaxActiveClusters, 11070, int *count, CUfunction kernel, const CUlaunchConfig *config)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_resolve_kernel(&kernel, sim_current()));
    VALID(count && config);
    uint32_t cluster[3] = {0};
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(cluster, &config->attrs[i].value.clusterDim, sizeof cluster);
    uint32_t grid[] = {config->gridDimX, config->gridDimY, config->gridDimZ};
    TRY(sim_choose_cluster(kernel, kernel->symbol->function.grid_counts_clusters ? kernel->cluster : grid, cluster));
    CHECK(cluster[0], CUDA_ERROR_INVALID_CLUSTER_SIZE);
    int each = sim_occupancy(kernel, config->blockDimX * config->blockDimY * config->blockDimZ, config->sharedMemBytes);
    unsigned blocks = cluster[0] * cluster[1] * cluster[2];
    CUgreenCtx green = config->hStream > CU_STREAM_PER_THREAD ? config->hStream->green : sim_current_green();
    each = green && blocks > green->largest_cluster ? 0 : each;
    *count = (int)((green ? green->count : SIM_MULTIPROCESSORS) * each / blocks);
    *count += each && !*count;
    return CUDA_SUCCESS;
}

API(cuOccupancyMaxPotentialClusterSize, 11070, int *size, CUfunction kernel, const CUlaunchConfig *config)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_resolve_kernel(&kernel, sim_current()));
    VALID(size && config);
    CHECK(sim_has_clusters(), CUDA_ERROR_NOT_SUPPORTED);
    unsigned required = kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2];
    unsigned most = kernel->allows_large_clusters ? LARGEST_CLUSTER : PORTABLE_CLUSTER;
    unsigned bound = kernel->symbol->function.max_cluster;
    bool fits =
        sim_occupancy(kernel, config->blockDimX * config->blockDimY * config->blockDimZ, config->sharedMemBytes);
    *size = (int)(!fits ? 0 : required ? required : bound && bound < most ? bound : most);
    return CUDA_SUCCESS;
}

API(cuOccupancyAvailableDynamicSMemPerBlock, 10020, size_t *size, CUfunction kernel, int blocks, int threads)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_resolve_kernel(&kernel, sim_current()));
    VALID(size && blocks > 0 && threads > 0 && blocks <= sim_occupancy(kernel, threads, 0));
    size_t share = sim_capability()->shared_size / blocks - sim_code_of(kernel)->static_shared_size;
    size_t most = sim_max_dynamic_shared(kernel);
    *size = share < most ? share : most;
    return CUDA_SUCCESS;
}
