#include "core/device.h"

#include "base/desc.h"

#include <stdio.h>
#include <string.h>

static const struct {
    uint32_t flag;
    CUdevice_attribute attribute;
} capabilities[] = {
    {GPUC_DEVICE_MPS, CU_DEVICE_ATTRIBUTE_MPS_ENABLED},
    {GPUC_DEVICE_INTEGRATED, CU_DEVICE_ATTRIBUTE_INTEGRATED},
    {GPUC_DEVICE_VMM, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED},
    {GPUC_DEVICE_SHARE_FD, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED},
    {GPUC_DEVICE_POOLS, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED},
    {GPUC_DEVICE_MANAGED, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY},
    {GPUC_DEVICE_COMPRESSION, CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED},
    {GPUC_DEVICE_RDMA, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED},
    {GPUC_DEVICE_DMA_BUF, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED},
    {GPUC_DEVICE_VALUES_64, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS},
    {GPUC_DEVICE_COOPERATIVE, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH},
    {GPUC_DEVICE_CLUSTERS, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH},
    {GPUC_DEVICE_TENSOR_MAPS, CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED},
};

gpuc_status gp_device_check(int device)
{
    TRY(gp_driver_load());
    REQUIRE(device >= 0 && device < cu.device_count, "there is no device %d; this process sees %d", device,
            cu.device_count);
    return GPUC_OK;
}

gpuc_status gp_device_attribute(int device, CUdevice_attribute attribute, int *value)
{
    CUresult result = RAW(cuDeviceGetAttribute, value, attribute, device);
    if (result != CUDA_ERROR_INVALID_VALUE)
        return gp_driver_check(result, "cuDeviceGetAttribute");
    *value = 0;
    return GPUC_OK;
}

gpuc_status gp_device_require(int device, CUdevice_attribute attribute, const char *feature)
{
    int supported;
    TRY(gp_device_attribute(device, attribute, &supported));
    CHECK(supported, GPUC_ERROR_NOT_SUPPORTED, "device %d, with this driver (CUDA %d.%d), does not support %s", device,
          GP_VERSION_PARTS(cu.version), feature);
    return GPUC_OK;
}

gpuc_status gp_device_require_peer(int device, int owner)
{
    int reachable = 1;
    if (device != owner)
        TRY(CU(cuDeviceCanAccessPeer, &reachable, device, owner));
    CHECK(reachable, GPUC_ERROR_NOT_SUPPORTED, "device %d cannot reach the memory of device %d", device, owner);
    return GPUC_OK;
}

struct gp_uuid_text gp_uuid_text(const uint8_t uuid[GPUC_UUID_SIZE])
{
    struct gp_uuid_text result = {"GPU"};
    size_t length = strlen(result.text);
    for (int i = 0; i < GPUC_UUID_SIZE; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        length += snprintf(result.text + length, sizeof result.text - length, starts_group ? "-%02x" : "%02x", uuid[i]);
    }
    return result;
}

gpuc_status gpuc_device_get_count(int *count)
{
    OUTPUT(count);
    TRY(gp_driver_load());
    *count = cu.device_count;
    return GPUC_OK;
}

gpuc_status gpuc_device_get_info(int device, gpuc_device_info *out)
{
    OUTPUT_INFO(gpuc_device_info, out);
    TRY(gp_device_check(device));
    gpuc_device_info info = {0};
    size_t total_memory;
    TRY(CU(cuDeviceGetName, info.name, sizeof info.name - 1, device));
    TRY(CU(cuDeviceGetUuid, (CUuuid *)info.uuid, device));
    TRY(CU(cuDeviceGetPCIBusId, info.pci_id, sizeof info.pci_id - 1, device));
    TRY(CU(cuDeviceTotalMem, &total_memory, device));
    info.total_memory = total_memory;
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &info.compute_major));
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &info.compute_minor));
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info.multiprocessors));
    TRY(gp_device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, (int *)&info.compute_mode));
    for (size_t i = 0; i < GP_COUNT(capabilities); i++) {
        int supported;
        TRY(gp_device_attribute(device, capabilities[i].attribute, &supported));
        info.flags |= supported ? capabilities[i].flag : 0;
    }
    WRITE_INFO(out, info);
    return GPUC_OK;
}

gpuc_status gpuc_device_get_attribute(int device, int attribute, int *value)
{
    OUTPUT(value);
    TRY(gp_device_check(device));
    TRY_CU_EXPLAINED(cuDeviceGetAttribute, (value, attribute, device), CUDA_ERROR_INVALID_VALUE,
                     GPUC_ERROR_NOT_SUPPORTED, "this driver (CUDA %d.%d) has no device attribute %d",
                     GP_VERSION_PARTS(cu.version), attribute);
    return GPUC_OK;
}

gpuc_status gpuc_device_find_uuid(const uint8_t uuid[GPUC_UUID_SIZE], int *device)
{
    REQUIRE_POINTER(device);
    *device = -1;
    REQUIRE_POINTER(uuid);
    TRY(gp_driver_load());
    for (int i = 0; i < cu.device_count; i++) {
        CUuuid candidate;
        TRY(CU(cuDeviceGetUuid, &candidate, i));
        if (memcmp(&candidate, uuid, GPUC_UUID_SIZE) == 0) {
            *device = i;
            return GPUC_OK;
        }
    }
    return FAIL(GPUC_ERROR_NOT_FOUND, "%s is not among the %d devices that this process sees", gp_uuid_text(uuid).text,
                cu.device_count);
}

gpuc_status gpuc_device_find_pci_id(const char *pci_id, int *device)
{
    REQUIRE_POINTER(device);
    *device = -1;
    REQUIRE_POINTER(pci_id);
    TRY(gp_driver_load());
    CUdevice found;
    CUresult result = RAW(cuDeviceGetByPCIBusId, &found, pci_id);
    REQUIRE(result != CUDA_ERROR_INVALID_VALUE, "\"%s\" is not a PCI id, which looks like 0000:4C:00.0", pci_id);
    CHECK(result != CUDA_ERROR_INVALID_DEVICE, GPUC_ERROR_NOT_FOUND, "this process sees no device at PCI id %s",
          pci_id);
    TRY(gp_driver_check(result, "cuDeviceGetByPCIBusId"));
    *device = found;
    return GPUC_OK;
}
