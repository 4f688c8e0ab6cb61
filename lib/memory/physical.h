/* Physical memory, which has no address until it is mapped. */
#pragma once

#include "memory/range.h"

struct gp_physical {
    struct gp_object object;
    CUmemGenericAllocationHandle native;
    bool created; /* 0 may be a handle */
    size_t size;
    gpuc_memory_kind kind;
    uint32_t flags;
    int device;
    bool imported;
    bool is_wrapped;
};

/* `kind` is GPUC_MEMORY_HOST_VMM or _HOST_POOL. */
bool gp_has_host_memory(int device, gpuc_memory_kind kind);

/* Where VMM or pool memory of that kind lives. */
gpuc_status gp_memory_location(int device, gpuc_memory_kind kind, uint32_t numa_node, CUmemLocation *location);

/* Checks the desc, and turns it into the driver's terms. */
gpuc_status gp_physical_properties(const struct gp_context *context, const gpuc_physical_desc *desc,
                                   CUmemAllocationProp *properties);

/* `size` is a multiple of the granularity. The memory is not cleared. */
gpuc_status gp_physical_create(struct gp_context *context, size_t size, const CUmemAllocationProp *properties,
                               struct gp_physical **out);

/* `bad_input` is the status for an fd or size that cannot be right: it depends on who chose them. */
gpuc_status gp_physical_import(struct gp_context *context, int fd, size_t size, gpuc_status bad_input,
                               struct gp_physical **out);

/* The status of a call that made an fd, which is made close-on-exec: not every call of the driver sees to that. */
gpuc_status gp_check_new_fd(CUresult result, const char *call, int *fd);

gpuc_status gp_export_allocation(CUmemGenericAllocationHandle native, int *fd);
