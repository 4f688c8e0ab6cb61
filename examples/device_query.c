/* Lists the devices, and what each can do. */
#include "example.h"

static const struct {
    uint32_t flag;
    const char *name;
} capabilities[] = {
    {GPUC_DEVICE_VMM, "vmm"},
    {GPUC_DEVICE_SHARE_FD, "share-fd"},
    {GPUC_DEVICE_POOLS, "pools"},
    {GPUC_DEVICE_MANAGED, "managed"},
    {GPUC_DEVICE_COMPRESSION, "compression"},
    {GPUC_DEVICE_RDMA, "rdma"},
    {GPUC_DEVICE_DMA_BUF, "dma-buf"},
    {GPUC_DEVICE_COOPERATIVE, "cooperative"},
    {GPUC_DEVICE_CLUSTERS, "clusters"},
    {GPUC_DEVICE_TENSOR_MAPS, "tensor-maps"},
};

int main(void)
{
    int version, count, found;
    check(gpuc_driver_get_version(&version));
    check(gpuc_device_get_count(&count));
    printf("driver for CUDA %d.%d\n", version / 1000, version % 1000 / 10);
    for (int device = 0; device < count; device++) {
        gpuc_device_info info = {.struct_size = sizeof info};
        check(gpuc_device_get_info(device, &info));
        printf("%d: %s at %s\n", device, info.name, info.pci_id);
        printf("   sm_%d%d, %d multiprocessors, %zu MiB, %s, MPS %s\n  ", info.compute_major, info.compute_minor,
               info.multiprocessors, info.total_memory / MIB,
               info.compute_mode == GPUC_COMPUTE_SHARED ? "shared" : "not shared",
               info.flags & GPUC_DEVICE_MPS ? "on" : "off");
        for (size_t i = 0; i < sizeof capabilities / sizeof *capabilities; i++)
            if (info.flags & capabilities[i].flag)
                printf(" %s", capabilities[i].name);
        putchar('\n');

        check(gpuc_device_find_uuid(info.uuid, &found)); /* how another process would name this device */
        if (found != device)
            return 1;
    }
    return 0;
}
