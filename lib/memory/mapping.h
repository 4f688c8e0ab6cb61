/* Physical memory at an address. */
#pragma once

#include "core/wait_idle.h"
#include "memory/physical.h"

/* Masks of GP_DEVICE_BIT. */
struct gp_rights {
    uint64_t readers, writers;
};

static inline void gp_rights_set(struct gp_rights *rights, int device, gpuc_access access)
{
    uint64_t bit = GP_DEVICE_BIT(device);
    rights->readers = access == GPUC_ACCESS_NONE ? rights->readers & ~bit : rights->readers | bit;
    rights->writers = access == GPUC_ACCESS_READ_WRITE ? rights->writers | bit : rights->writers & ~bit;
}

static inline struct gp_rights gp_rights_of(int device)
{
    return (struct gp_rights){GP_DEVICE_BIT(device), GP_DEVICE_BIT(device)};
}

/* Releasing a mapping unmaps at once: wait for its users first. */
struct gp_mapping {
    struct gp_object object;
    struct gp_range *range;
    struct gp_physical *physical;
    CUdeviceptr address;
    bool attached;
    struct gp_alias alias; /* has a home while it is attached */
    struct gp_rights rights;
    _Atomic uint64_t users;   /* the devices that have had access */
    struct gp_mapping *below; /* for the buffer that owns it: the piece before this one */
};

/* A mapping that is not attached yet. */
gpuc_status gp_mapping_new(struct gp_range *range, size_t offset, struct gp_physical *physical,
                           struct gp_mapping **out);

/* Maps and grants access, or does neither. `bad_size` is the status for imported memory of the wrong size. */
gpuc_status gp_mapping_attach(struct gp_mapping *mapping, struct gp_rights rights, gpuc_status bad_size);
void gp_mapping_detach(struct gp_mapping *mapping);

/* Before access is set. If that takes a right away, this waits for the device's work, which may need it. */
gpuc_status gp_await_if_lowered(struct gp_rights rights, int device, gpuc_access access);

/* Takes note of access that the driver has just set. */
void gp_mapping_note_access(struct gp_mapping *mapping, int device, gpuc_access access);

/* Maps the memory in a range of its own, for the context's device. */
gpuc_status gp_mapping_create_alone(struct gp_context *context, struct gp_physical *physical, struct gp_mapping **out);

/* Checks a caller's `device` and `access` for memory that lives on device `owner`, and gives the driver's form. */
gpuc_status gp_access_desc(int owner, gpuc_memory_kind kind, int device, gpuc_access access, CUmemAccessDesc *desc);
