/* The check for races on shared memory. A block has a shadow unless races are allowed. */
#pragma once

#include "engine/order.h"

struct shadow *ptx_shadow_new(size_t size);
void ptx_shadow_free(struct shadow *shadow);

/* Forgets all accesses. */
void ptx_clear_shadow(struct shadow *shadow);

/* One lane's access. `is_unchanged`: it is a write of the bytes that are there already. */
void ptx_check_race(struct warp *warp, unsigned lane, struct block *owner, uint32_t offset, unsigned size, int access,
                    bool is_unchanged);

/* What the lanes of a warp do in their own block's memory, with one instruction. */
struct shared_access {
    _Alignas(32) uint32_t offsets[WARP_SIZE];
    uint32_t lanes, size;
    uint32_t least, most; /* of the offsets */
};

void ptx_check_reads(struct warp *warp, const struct shared_access *it, int access);
void ptx_check_writes(struct warp *warp, const struct shared_access *it, int access, uint32_t unchanged_lanes);

/*
 * An asynchronous write is checked when it begins. Any access of its bytes then races with it, until the lane that has
 * waited for it ends it, as if by a write of its own.
 */
void ptx_begin_async_write(struct warp *warp, unsigned lane, struct block *owner, uint32_t offset, unsigned size,
                           bool is_unchanged);
void ptx_end_async_write(struct warp *warp, unsigned lane, struct block *owner, uint32_t offset, unsigned size);

/* The same for a read of ASYNC_READ_SIZE aligned bytes of the warp's own block. After its end it races with nothing. */
enum { ASYNC_READ_SIZE = 16 };
void ptx_begin_async_read(struct warp *warp, unsigned lane, uint32_t offset);
void ptx_end_async_read(struct block *owner, uint32_t offset);
