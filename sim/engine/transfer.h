/*
 * Asynchronous work on shared memory. It completes only when a thread waits for it, or its block ends: the latest time
 * that PTX allows, and so the one that shows a missing wait.
 */
#pragma once

#include "engine/access.h"

enum { PIECE_SIZE = 16 };

struct piece {
    uint64_t address; /* in global memory, of a store */
    uint32_t offset;  /* in the shared memory of the transfer's block */
    uint8_t size, lane;
    char bytes[PIECE_SIZE]; /* that go into shared memory */
    origin_id origin;       /* as in struct undefined */
    uint8_t masks[PIECE_SIZE];
};

/* The first kinds are waited for in groups, which each thread counts for itself. The others signal an mbarrier. */
enum transfer_kind {
    TRANSFER_COPY,    /* cp.async */
    TRANSFER_STORE,   /* a bulk copy to global memory */
    TRANSFER_PRODUCT, /* the reads of a wgmma */
    GROUPED_KINDS,
    TRANSFER_LOAD = GROUPED_KINDS, /* a bulk copy to shared memory */
    TRANSFER_ARRIVAL,              /* after the lanes' earlier copies */
};

struct transfer {
    struct transfer *next;
    enum transfer_kind kind;
    struct warp *warp;
    const struct instruction *instruction;
    struct block *block;
    uint32_t lanes;              /* whose part is not yet complete */
    uint32_t groups[WARP_SIZE];  /* how many each lane had committed before it */
    uint64_t number;             /* among the warp's transfers */
    uint32_t barrier, bytes;     /* the mbarrier's offset, and what the transfer counts there */
    const struct ptx_type *type; /* if it combines its elements with those that are there, as its opcode says */
    bool flushes;                /* subnormals, in such a sum of .f32 */
    uint32_t count;
    struct piece pieces[];
};

/*
 * Makes room for the pieces, and puts it at the end of its list: the warp's if it is grouped, or else the block's. So
 * it is freed with the cluster if its instruction faults.
 */
struct transfer *ptx_begin_transfer(struct warp *warp, enum transfer_kind kind, uint32_t lanes, struct block *block,
                                    size_t most_pieces);

/* Each checks the access of shared memory. `address` is in the cluster's space, and must be in the transfer's block. */
void ptx_add_write(struct transfer *it, unsigned lane, uint32_t address, const void *bytes, unsigned size,
                   const struct undefined *undefined);
const char *ptx_add_read(struct transfer *it, unsigned lane, uint32_t address, uint64_t destination);

/* For the active lanes. A wait leaves that many of the newest groups in flight. */
void ptx_commit_group(struct warp *warp, enum transfer_kind kind);
void ptx_wait_for_groups(struct warp *warp, enum transfer_kind kind, uint32_t newest);

/* Completes the oldest transfer that signals this mbarrier, and gives it, to be freed. Null if there is none. */
struct transfer *ptx_complete_next(struct block *block, uint32_t barrier);

/* When the block has ended; when it is given up. */
void ptx_finish_transfers(struct warp *last);
void ptx_drop_transfers(struct block *block);

/* isa/atomic.c: as `red` does, for each element. */
void ptx_reduce_elements(char *to, const char *from, unsigned size, const struct opcode *op,
                         const struct ptx_type *type, bool flushes);
