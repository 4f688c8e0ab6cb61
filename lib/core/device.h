#pragma once

#include "driver/driver.h"

#include <gpuc/device.h>

#define GP_DEVICE_BIT(device) ((uint64_t)1 << (device))
#define GP_ALL_DEVICES UINT64_MAX

/* Loads the driver and checks the ordinal, which is also the device's CUdevice. */
gpuc_status gp_device_check(int device);

/* An attribute that the driver is too old to know reads as 0. */
gpuc_status gp_device_attribute(int device, CUdevice_attribute attribute, int *value);

/* GPUC_ERROR_NOT_SUPPORTED, naming `feature`, unless the attribute is set. */
gpuc_status gp_device_require(int device, CUdevice_attribute attribute, const char *feature);

/* GPUC_ERROR_NOT_SUPPORTED unless `device` is `owner`, or can reach its memory. */
gpuc_status gp_device_require_peer(int device, int owner);

/* "GPU-...", as nvidia-smi prints it. */
struct gp_uuid_text {
    char text[4 + 36 + 1];
} gp_uuid_text(const uint8_t uuid[GPUC_UUID_SIZE]);
