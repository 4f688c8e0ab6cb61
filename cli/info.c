/* gpuc-info: the driver and its devices, for people or as JSON; or else what is wrong, and what to do about it. */
#include "base/text.h"

#include <gpuc/gpuc.h>
#include <stdio.h>
#include <string.h>

#define QUOTED(text) gp_quote(text, (char[GP_QUOTED_SIZE(2048)]){0}, GP_QUOTED_SIZE(2048))

static const char usage[] = "usage: gpuc-info [--json]\n"
                            "Lists the NVIDIA devices that libgpuc can use, or says why there are none.\n"
                            "Exit status: 0 if there is a device, 1 if not, 2 for a wrong argument.\n";

static const struct feature {
    uint32_t flag;
    const char *name;
} features[] = {
    {GPUC_DEVICE_MPS, "mps"},
    {GPUC_DEVICE_INTEGRATED, "integrated"},
    {GPUC_DEVICE_VMM, "vmm"},
    {GPUC_DEVICE_SHARE_FD, "share-fd"},
    {GPUC_DEVICE_POOLS, "pools"},
    {GPUC_DEVICE_MANAGED, "managed"},
    {GPUC_DEVICE_COMPRESSION, "compression"},
    {GPUC_DEVICE_RDMA, "rdma"},
    {GPUC_DEVICE_DMA_BUF, "dma-buf"},
    {GPUC_DEVICE_VALUES_64, "values-64"},
    {GPUC_DEVICE_COOPERATIVE, "cooperative"},
    {GPUC_DEVICE_CLUSTERS, "clusters"},
    {GPUC_DEVICE_TENSOR_MAPS, "tensor-maps"},
    {0},
};

static const char *advice_for(gpuc_status status)
{
    switch (status) {
    case GPUC_ERROR_NO_DRIVER:
        return "Install NVIDIA's driver; the CUDA toolkit is not one. In a container, pass the GPU in, as with `docker "
               "run --gpus all`.";
    case GPUC_ERROR_STUB_DRIVER:
        return "Take the toolkit's `stubs` folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d.";
    case GPUC_ERROR_DRIVER_TOO_OLD:
        return "Install NVIDIA's driver 525 or newer.";
    case GPUC_ERROR_NO_DEVICE:
        return "Check CUDA_VISIBLE_DEVICES, and that this user may open /dev/nvidia*.";
    default:
        return "See whether nvidia-smi works. After an update of the driver, restart the machine.";
    }
}

static void print_failure(gpuc_status status, bool json)
{
    if (json)
        printf("{\"error\": {\"status\": \"%s\", \"message\": %s, \"advice\": %s}, \"devices\": []}\n",
               gpuc_status_name(status), QUOTED(gpuc_error_message()), QUOTED(advice_for(status)));
    else
        fprintf(stderr, "gpuc-info: %s\n%s\n", gpuc_error_message(), advice_for(status));
}

static void print_device(int device, const gpuc_device_info *info, bool json)
{
    char uuid[48] = "GPU", *end = uuid + 3; /* as nvidia-smi and CUDA_VISIBLE_DEVICES write it */
    for (int i = 0; i < GPUC_UUID_SIZE; i++)
        end += sprintf(end, "%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", info->uuid[i]);
    const char *mode = info->compute_mode == GPUC_COMPUTE_SHARED      ? "shared"
                       : info->compute_mode == GPUC_COMPUTE_EXCLUSIVE ? "exclusive"
                                                                      : "prohibited";
    unsigned long long memory = info->total_memory;
    if (json)
        printf("%s\n  {\"device\": %d, \"name\": %s, \"uuid\": \"%s\", \"pci_id\": %s, \"compute_major\": %d, "
               "\"compute_minor\": %d, \"multiprocessors\": %d, \"total_memory\": %llu, \"compute_mode\": \"%s\", "
               "\"features\": [",
               device ? "," : "", device, QUOTED(info->name), uuid, QUOTED(info->pci_id), info->compute_major,
               info->compute_minor, info->multiprocessors, memory, mode);
    else
        printf("%d: %s\n   %s at %s\n   sm_%d%d, %d multiprocessors, %llu MiB, %s\n   ", device, info->name, uuid,
               info->pci_id, info->compute_major, info->compute_minor, info->multiprocessors, memory >> 20, mode);
    const char *separator = "";
    for (const struct feature *it = features; it->name; it++)
        if (info->flags & it->flag) {
            printf("%s%s", separator, json ? QUOTED(it->name) : it->name);
            separator = ", ";
        }
    fputs(json ? "]}" : "\n", stdout);
}

/* Asks everything first, so that a failure leaves no half report. */
static gpuc_status report(bool json)
{
    static gpuc_device_info infos[GPUC_MAX_DEVICES];
    int driver, count = 0, version = gpuc_version();
    gpuc_status status = gpuc_driver_get_version(&driver);
    if (status == GPUC_OK)
        status = gpuc_device_get_count(&count);
    for (int i = 0; i < count && status == GPUC_OK; i++) {
        infos[i].struct_size = sizeof infos[i];
        status = gpuc_device_get_info(i, &infos[i]);
    }
    if (status != GPUC_OK)
        return status;
    printf(json ? "{\"libgpuc\": \"%d.%d.%d\", \"cuda\": \"%d.%d\", \"devices\": ["
                : "libgpuc %d.%d.%d, driver for CUDA %d.%d\n",
           version / 1000000, version / 1000 % 1000, version % 1000, driver / 1000, driver % 1000 / 10);
    for (int i = 0; i < count; i++)
        print_device(i, &infos[i], json);
    if (json)
        puts("\n]}");
    return GPUC_OK;
}

int main(int argc, char **argv)
{
    bool json = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return fputs(usage, stdout) == EOF;
        if (strcmp(argv[i], "--json") != 0) {
            fprintf(stderr, "gpuc-info: unknown argument %s\n%s", QUOTED(argv[i]), usage);
            return 2;
        }
        json = true;
    }
    gpuc_status status = report(json);
    if (status != GPUC_OK)
        print_failure(status, json);
    if (fflush(stdout) != 0) {
        perror("gpuc-info");
        return 1;
    }
    return status != GPUC_OK;
}
