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
    VALID(count);
    *count = sim_device_count;
    return CUDA_SUCCESS;
}

API(cuDeviceGet, 2000, CUdevice *device, int ordinal)
{
    ENTER(0);
    VALID(device);
    DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

API(cuDeviceGetName, 2000, char *name, int size, CUdevice device)
{
    ENTER(0);
    VALID(name);
    DEVICE(device);
    snprintf(name, size, "libgpuc simulator %d", cards[device]);
    return CUDA_SUCCESS;
}

API(cuDeviceGetUuid, 11040, CUuuid *uuid, CUdevice device)
{
    ENTER(0);
    VALID(uuid);
    DEVICE(device);
    for (int i = 0; i < 16; i++)
        uuid->bytes[i] = (char)(0x50 + 0x10 * cards[device] + i);
    return CUDA_SUCCESS;
}

API(cuDeviceGetPCIBusId, 4010, char *id, int size, CUdevice device)
{
    ENTER(0);
    VALID(id);
    DEVICE(device);
    snprintf(id, size, "0000:%02X:00.0", 0x4a + cards[device]);
    return CUDA_SUCCESS;
}

API(cuDeviceGetByPCIBusId, 4010, CUdevice *device, const char *id)
{
    ENTER(0);
    VALID(device && id);
    char *rest;
    strtol(id, &rest, 16);
    VALID(rest != id && *rest == ':');
    *device = sim_device_of((int)strtol(rest + 1, NULL, 16) - 0x4a);
    return *device < 0 ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

API(cuDeviceTotalMem, 3020, size_t *size, CUdevice device)
{
    ENTER(0);
    VALID(size);
    DEVICE(device);
    *size = sim_settings[SETTING_MEMORY];
    return CUDA_SUCCESS;
}

API(cuDeviceCanAccessPeer, 4000, int *can, CUdevice device, CUdevice peer)
{
    ENTER(0);
    VALID(can);
    DEVICE(device);
    DEVICE(peer);
    *can = device != peer;
    return CUDA_SUCCESS;
}

API(cuDeviceGetP2PAttribute, 8000, int *value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer)
{
    ENTER(0);
    VALID(value);
    DEVICE(device);
    DEVICE(peer);
    CHECK(device != peer, CUDA_ERROR_INVALID_DEVICE);
    *value = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
             attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    return CUDA_SUCCESS;
}
