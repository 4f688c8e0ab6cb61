#include "sim.h"

#include <stdio.h>

int sim_device_count;
static int cards[SIM_MAX_DEVICES];

CUresult sim_find_devices(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    int card_count = (int)sim_settings[SETTING_DEVICES];
    sim_device_count = 0;
    for (const char *at = visible ? visible : "0,1,2,3,4,5,6,7";
         *at >= '0' && *at < '0' + card_count && sim_device_of(*at - '0') < 0;) {
        cards[sim_device_count++] = *at++ - '0';
        at += *at == ',';
    }
    return sim_device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

const struct capability *sim_capability(void)
{
    return sim_find_capability(sim_settings[SETTING_CAPABILITY]);
}

bool sim_has_clusters(void)
{
    return sim_settings[SETTING_CAPABILITY] >= 90;
}

int sim_card_of(int device)
{
    return cards[device];
}

int sim_device_of(int card)
{
    for (int device = 0; device < sim_device_count; device++)
        if (cards[device] == card)
            return device;
    return -1;
}

API(cuDeviceGetCount, 2000, int *count)
{
    ENTER(0);
    *count = sim_device_count;
    return CUDA_SUCCESS;
}

API(cuDeviceGet, 2000, CUdevice *device, int ordinal)
{
    ENTER(0);
    DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

API(cuDeviceGetName, 2000, char *name, int size, CUdevice device)
{
    ENTER(0);
    DEVICE(device);
    snprintf(name, size, "libgpuc simulator %d", cards[device]);
    return CUDA_SUCCESS;
}

API(cuDeviceGetUuid, 11040, CUuuid *uuid, CUdevice device)
{
    ENTER(0);
    DEVICE(device);
    for (int i = 0; i < 16; i++)
        uuid->bytes[i] = (char)(0x50 + 0x10 * cards[device] + i);
    return CUDA_SUCCESS;
}

API(cuDeviceGetPCIBusId, 4010, char *id, int size, CUdevice device)
{
    ENTER(0);
    DEVICE(device);
    snprintf(id, size, "0000:%02X:00.0", 0x4a + cards[device]);
    return CUDA_SUCCESS;
}

API(cuDeviceGetByPCIBusId, 4010, CUdevice *device, const char *id)
{
    ENTER(0);
    char *rest;
    strtol(id, &rest, 16);
    VALID(rest != id && *rest == ':');
    *device = sim_device_of((int)strtol(rest + 1, NULL, 16) - 0x4a);
    return *device < 0 ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

API(cuDeviceTotalMem, 3020, size_t *size, CUdevice device)
{
    ENTER(0);
    DEVICE(device);
    *size = sim_settings[SETTING_MEMORY];
    return CUDA_SUCCESS;
}

#define ATTRIBUTE(name, value, since)            \
    {                                            \
        CU_DEVICE_ATTRIBUTE_##name, value, since \
    }

static const struct {
    CUdevice_attribute attribute;
    int value, since;
} attributes[] = {
    ATTRIBUTE(MAX_THREADS_PER_BLOCK, 1024, 0),
    ATTRIBUTE(MAX_BLOCK_DIM_X, 1024, 0),
    ATTRIBUTE(MAX_BLOCK_DIM_Y, 1024, 0),
    ATTRIBUTE(MAX_BLOCK_DIM_Z, 64, 0),
    ATTRIBUTE(MAX_GRID_DIM_X, INT32_MAX, 0),
    ATTRIBUTE(MAX_GRID_DIM_Y, 65535, 0),
    ATTRIBUTE(MAX_GRID_DIM_Z, 65535, 0),
    ATTRIBUTE(WARP_SIZE, 32, 0),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, 48 * 1024, 0),
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY, 65536, 0),
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536, 0),
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536, 0),
    ATTRIBUTE(CLOCK_RATE, 1000000, 0),
    ATTRIBUTE(MEMORY_CLOCK_RATE, 1000000, 0),
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH, 64, 0),
    ATTRIBUTE(L2_CACHE_SIZE, 1 << 20, 0),
    ATTRIBUTE(GPU_OVERLAP, 1, 0),
    ATTRIBUTE(ASYNC_ENGINE_COUNT, 1, 0),
    ATTRIBUTE(CONCURRENT_KERNELS, 1, 0),
    ATTRIBUTE(KERNEL_EXEC_TIMEOUT, 0, 0),
    ATTRIBUTE(ECC_ENABLED, 0, 0),
    ATTRIBUTE(TCC_DRIVER, 0, 0),
    ATTRIBUTE(MULTI_GPU_BOARD, 0, 0),
    ATTRIBUTE(PCI_DOMAIN_ID, 0, 0),
    ATTRIBUTE(PCI_DEVICE_ID, 0, 0),
    ATTRIBUTE(CAN_MAP_HOST_MEMORY, 1, 0),
    ATTRIBUTE(HOST_REGISTER_SUPPORTED, 1, 0),
    ATTRIBUTE(UNIFIED_ADDRESSING, 1, 0),
    ATTRIBUTE(CONCURRENT_MANAGED_ACCESS, 1, 0),
    ATTRIBUTE(PAGEABLE_MEMORY_ACCESS, 0, 0),
    ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED, 1, 0),
    ATTRIBUTE(COMPUTE_PREEMPTION_SUPPORTED, 1, 0),
    ATTRIBUTE(SURFACE_ALIGNMENT, 512, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_WIDTH, 131072, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH, 16384, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT, 16384, 0),
    ATTRIBUTE(MAX_PITCH, INT32_MAX, 0),
    ATTRIBUTE(TEXTURE_ALIGNMENT, 512, 0),
    ATTRIBUTE(MULTIPROCESSOR_COUNT, SIM_MULTIPROCESSORS, 0),
    ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT, 32, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE1D_WIDTH, 131072, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_HEIGHT, 65536, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH, 32768, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_LAYERS, 2048, 0),
    ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS, 2046, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH, 16384, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE, 8192, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE, 8192, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE, 32768, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_WIDTH, 131072, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT, 65000, 0),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_PITCH, 2097120, 0),
    ATTRIBUTE(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED, 1, 0),
    ATTRIBUTE(INTEGRATED, 0, 0),
    ATTRIBUTE(COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT, 0),
    ATTRIBUTE(MANAGED_MEMORY, 1, 0),
    ATTRIBUTE(COOPERATIVE_LAUNCH, 1, 0),
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1, 0),
    ATTRIBUTE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1, 0),
    ATTRIBUTE(GENERIC_COMPRESSION_SUPPORTED, 1, 0),
    ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE, 128 << 20, 0),
    ATTRIBUTE(GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 1, 0),
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED, 1, 0),
    ATTRIBUTE(CAN_USE_64_BIT_STREAM_MEM_OPS, 1, 0),
    ATTRIBUTE(DMA_BUF_SUPPORTED, 1, 0),
    ATTRIBUTE(MEMPOOL_SUPPORTED_HANDLE_TYPES, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
    ATTRIBUTE(MPS_ENABLED, 0, 12030),
    ATTRIBUTE(HOST_NUMA_ID, 0, 12020),
    {141, 1, 12090}, /* HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, which older headers lack */
    {142, 1, 12090}, /* HOST_NUMA_MEMORY_POOLS_SUPPORTED */
};

/* -1 if it is not known. */
static int attribute_of(CUdevice_attribute attribute, CUdevice device)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return (int)sim_settings[SETTING_CAPABILITY] / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return (int)sim_settings[SETTING_CAPABILITY] % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return sim_capability()->shared_size;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return sim_capability()->shared_size + sim_capability()->reserved_size;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
        return sim_capability()->reserved_size;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return sim_capability()->threads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
        return sim_capability()->blocks;
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
        return sim_has_clusters();
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return 0x4a + cards[device];
    default:
        for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++)
            if (attributes[i].attribute == attribute && attributes[i].since <= sim_version)
                return attributes[i].value;
        return -1;
    }
}

API(cuDeviceGetAttribute, 2000, int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER(0);
    DEVICE(device);
    const char *lacking = getenv("GPUC_SIM_LACK");
    int known = attribute_of(attribute, device);
    VALID(known >= 0);
    *value = lacking && strtol(lacking, NULL, 10) == attribute ? 0 : known;
    return CUDA_SUCCESS;
}

API(cuDeviceCanAccessPeer, 4000, int *can, CUdevice device, CUdevice peer)
{
    ENTER(0);
    DEVICE(device);
    DEVICE(peer);
    *can = device != peer;
    return CUDA_SUCCESS;
}

API(cuDeviceGetP2PAttribute, 8000, int *value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer)
{
    ENTER(0);
    DEVICE(device);
    DEVICE(peer);
    CHECK(device != peer, CUDA_ERROR_INVALID_DEVICE);
    *value = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
             attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    return CUDA_SUCCESS;
}
