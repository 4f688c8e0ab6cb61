/* A buffer that is a range with a stack of pieces mapped from its start, without gaps. */
#pragma once

#include "memory/mapping.h"

struct gp_vmm_buffer {
    struct gp_buffer buffer;
    size_t capacity, step;
    CUmemAllocationProp properties; /* of new pieces */

    pthread_mutex_t lock; /* held to change what follows */
    struct gp_mapping *top;
    atomic_size_t resident;
    struct gp_rights rights;
    uint64_t users; /* the devices that have had access */
    atomic_bool asleep;
    struct gp_buffer *saved; /* the contents, while it sleeps */
};

/* Null unless the buffer is one; a slice is not. */
struct gp_vmm_buffer *gp_as_vmm_buffer(struct gp_buffer *buffer);

/* Reserves the addresses, and maps nothing. */
gpuc_status gp_vmm_buffer_new(struct gp_context *context, gpuc_memory_kind kind, size_t reserved,
                              struct gp_vmm_buffer **out);

/* Maps the memory after the last piece. */
gpuc_status gp_vmm_buffer_push(struct gp_vmm_buffer *vmm, struct gp_physical *physical);

/* Waits for all that may be using its pieces. */
gpuc_status gp_vmm_buffer_wait_idle(const struct gp_vmm_buffer *vmm);

/* Its gp_free_unused: unmaps them all, without waiting. */
void *gp_vmm_buffer_free_unused(void *vmm);

/* Unmaps the last piece, without waiting. */
void gp_vmm_buffer_pop(struct gp_vmm_buffer *vmm);

/* The memory that it holds at that size. */
size_t gp_vmm_buffer_footprint(const struct gp_vmm_buffer *vmm, size_t size);

/* Adds one piece if that is needed to hold `size` bytes, or changes nothing. */
gpuc_status gp_vmm_buffer_cover(struct gp_vmm_buffer *vmm, size_t size);

gpuc_status gp_vmm_buffer_create(struct gp_context *context, size_t size, const gpuc_buffer_desc *desc,
                                 struct gp_buffer **out);
