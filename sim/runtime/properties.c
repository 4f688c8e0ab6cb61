/* cudaDeviceProp, whose layout is another in each major release. So it is walked, and not declared. */
#include "runtime.h"

#include <stddef.h>

enum { PROPERTIES_SIZE = BY_MAJOR(1032, 1008) };

#if CUDART_VERSION / 1000 == RUNTIME_MAJOR
_Static_assert(sizeof(struct cudaDeviceProp) == PROPERTIES_SIZE, "cudaDeviceProp has changed");
#endif

/* What follows totalGlobalMem, in order: each member's attribute, and its size, which is 0 if this release lacks it. */
static const struct member {
    CUdevice_attribute attribute;
    size_t size;
} members[] = {
/* clang-format off */
#define INT(name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(int)}
#define SIZE(name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(size_t)}
#define ONLY_12(name) {CU_DEVICE_ATTRIBUTE_##name, BY_MAJOR(sizeof(int), 0)}
#define ONLY_13(name) {CU_DEVICE_ATTRIBUTE_##name, BY_MAJOR(0, sizeof(int))}
    SIZE(MAX_SHARED_MEMORY_PER_BLOCK), INT(MAX_REGISTERS_PER_BLOCK), INT(WARP_SIZE), SIZE(MAX_PITCH),
    INT(MAX_THREADS_PER_BLOCK), INT(MAX_BLOCK_DIM_X), INT(MAX_BLOCK_DIM_Y), INT(MAX_BLOCK_DIM_Z), INT(MAX_GRID_DIM_X),
    INT(MAX_GRID_DIM_Y), INT(MAX_GRID_DIM_Z), ONLY_12(CLOCK_RATE), SIZE(TOTAL_CONSTANT_MEMORY),
    INT(COMPUTE_CAPABILITY_MAJOR), INT(COMPUTE_CAPABILITY_MINOR), SIZE(TEXTURE_ALIGNMENT),
    SIZE(TEXTURE_PITCH_ALIGNMENT), ONLY_12(GPU_OVERLAP), INT(MULTIPROCESSOR_COUNT), ONLY_12(KERNEL_EXEC_TIMEOUT),
    INT(INTEGRATED), INT(CAN_MAP_HOST_MEMORY), ONLY_12(COMPUTE_MODE), INT(MAXIMUM_TEXTURE1D_WIDTH),
    INT(MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH), ONLY_12(MAXIMUM_TEXTURE1D_LINEAR_WIDTH), INT(MAXIMUM_TEXTURE2D_WIDTH),
    INT(MAXIMUM_TEXTURE2D_HEIGHT), INT(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH), INT(MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT),
    INT(MAXIMUM_TEXTURE2D_LINEAR_WIDTH), INT(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT), INT(MAXIMUM_TEXTURE2D_LINEAR_PITCH),
    INT(MAXIMUM_TEXTURE2D_GATHER_WIDTH), INT(MAXIMUM_TEXTURE2D_GATHER_HEIGHT), INT(MAXIMUM_TEXTURE3D_WIDTH),
    INT(MAXIMUM_TEXTURE3D_HEIGHT), INT(MAXIMUM_TEXTURE3D_DEPTH), INT(MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE),
    INT(MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE), INT(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE), INT(MAXIMUM_TEXTURECUBEMAP_WIDTH),
    INT(MAXIMUM_TEXTURE1D_LAYERED_WIDTH), INT(MAXIMUM_TEXTURE1D_LAYERED_LAYERS), INT(MAXIMUM_TEXTURE2D_LAYERED_WIDTH),
    INT(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT), INT(MAXIMUM_TEXTURE2D_LAYERED_LAYERS),
    INT(MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH), INT(MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS), INT(MAXIMUM_SURFACE1D_WIDTH),
    INT(MAXIMUM_SURFACE2D_WIDTH), INT(MAXIMUM_SURFACE2D_HEIGHT), INT(MAXIMUM_SURFACE3D_WIDTH),
    INT(MAXIMUM_SURFACE3D_HEIGHT), INT(MAXIMUM_SURFACE3D_DEPTH), INT(MAXIMUM_SURFACE1D_LAYERED_WIDTH),
    INT(MAXIMUM_SURFACE1D_LAYERED_LAYERS), INT(MAXIMUM_SURFACE2D_LAYERED_WIDTH), INT(MAXIMUM_SURFACE2D_LAYERED_HEIGHT),
    INT(MAXIMUM_SURFACE2D_LAYERED_LAYERS), INT(MAXIMUM_SURFACECUBEMAP_WIDTH), INT(MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH),
    INT(MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS), SIZE(SURFACE_ALIGNMENT), INT(CONCURRENT_KERNELS), INT(ECC_ENABLED),
    INT(PCI_BUS_ID), INT(PCI_DEVICE_ID), INT(PCI_DOMAIN_ID), INT(TCC_DRIVER), INT(ASYNC_ENGINE_COUNT),
    INT(UNIFIED_ADDRESSING), ONLY_12(MEMORY_CLOCK_RATE), INT(GLOBAL_MEMORY_BUS_WIDTH), INT(L2_CACHE_SIZE),
    INT(MAX_PERSISTING_L2_CACHE_SIZE), INT(MAX_THREADS_PER_MULTIPROCESSOR), INT(STREAM_PRIORITIES_SUPPORTED),
    INT(GLOBAL_L1_CACHE_SUPPORTED), INT(LOCAL_L1_CACHE_SUPPORTED), SIZE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    INT(MAX_REGISTERS_PER_MULTIPROCESSOR), INT(MANAGED_MEMORY), INT(MULTI_GPU_BOARD), INT(MULTI_GPU_BOARD_GROUP_ID),
    INT(HOST_NATIVE_ATOMIC_SUPPORTED), ONLY_12(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO), INT(PAGEABLE_MEMORY_ACCESS),
    INT(CONCURRENT_MANAGED_ACCESS), INT(COMPUTE_PREEMPTION_SUPPORTED), INT(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    INT(COOPERATIVE_LAUNCH), ONLY_12(COOPERATIVE_MULTI_DEVICE_LAUNCH), SIZE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    INT(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES), INT(DIRECT_MANAGED_MEM_ACCESS_FROM_HOST),
    INT(MAX_BLOCKS_PER_MULTIPROCESSOR), INT(MAX_ACCESS_POLICY_WINDOW_SIZE), SIZE(RESERVED_SHARED_MEMORY_PER_BLOCK),
    INT(HOST_REGISTER_SUPPORTED), INT(SPARSE_CUDA_ARRAY_SUPPORTED), INT(READ_ONLY_HOST_REGISTER_SUPPORTED),
    INT(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED), INT(MEMORY_POOLS_SUPPORTED), INT(GPU_DIRECT_RDMA_SUPPORTED),
    INT(GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS), INT(GPU_DIRECT_RDMA_WRITES_ORDERING),
    INT(MEMPOOL_SUPPORTED_HANDLE_TYPES), INT(DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED), INT(IPC_EVENT_SUPPORTED),
    INT(CLUSTER_LAUNCH), INT(UNIFIED_FUNCTION_POINTERS), ONLY_13(NUMA_CONFIG), ONLY_13(NUMA_ID), ONLY_13(MPS_ENABLED),
    ONLY_13(HOST_NUMA_ID), ONLY_13(GPU_PCI_DEVICE_ID), ONLY_13(GPU_PCI_SUBSYSTEM_ID),
    ONLY_13(HOST_NUMA_MULTINODE_IPC_SUPPORTED),
    /* clang-format on */
};

enum { MEMBER_COUNT = sizeof members / sizeof *members };

cudaError_t get_properties(struct cudaDeviceProp *properties,
                           int device) __asm__(BY_MAJOR("cudaGetDeviceProperties_v2", "cudaGetDeviceProperties"));

cudaError_t get_properties(struct cudaDeviceProp *properties, int device)
{
    TRY(rt_start());
    VALID(properties);
    TRY(rt_check_device(device));
    char *bytes = (char *)properties;
    memset(bytes, 0, PROPERTIES_SIZE);
    TRY(cuDeviceGetName(properties->name, sizeof properties->name, device));
    TRY(cuDeviceGetUuid(&properties->uuid, device));
    TRY(cuDeviceTotalMem(&properties->totalGlobalMem, device));
    size_t offset = offsetof(struct cudaDeviceProp, sharedMemPerBlock);
    for (const struct member *it = members; it < members + MEMBER_COUNT; it++) {
        if (!it->size)
            continue;
        int value = 0;
        CUresult result = cuDeviceGetAttribute(&value, it->attribute, device);
        if (result != CUDA_ERROR_INVALID_VALUE) /* which a driver from before the attribute gives */
            TRY(result);
        offset = (offset + it->size - 1) / it->size * it->size;
        memcpy(bytes + offset, &(size_t){(unsigned)value}, it->size);
        offset += it->size;
    }
    return cudaSuccess;
}

/* Gives the first of the devices that reach most of the numbers asked for. */
cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *wanted)
{
    int count, best = -1;
    VALID(device && wanted);
    TRY(cudaGetDeviceCount(&count));
    for (int i = 0; i < count; i++) {
        union {
            struct cudaDeviceProp properties;
            int words[PROPERTIES_SIZE / sizeof(int)];
        } has, asked;
        TRY(get_properties(&has.properties, i));
        memcpy(asked.words, wanted, sizeof asked.words);
        int score = has.properties.totalGlobalMem >= asked.properties.totalGlobalMem;
        for (size_t at = offsetof(struct cudaDeviceProp, sharedMemPerBlock); at < PROPERTIES_SIZE; at += sizeof(int))
            score += has.words[at / sizeof(int)] >= asked.words[at / sizeof(int)];
        if (score > best) {
            best = score;
            *device = i;
        }
    }
    return cudaSuccess;
}
