#include "engine/transfer.h"

#include "engine/global_race.h"
#include "engine/race.h"
#include "engine/undefined.h"

#include <stdlib.h>
#include <string.h>

struct transfer *ptx_begin_transfer(struct warp *warp, enum transfer_kind kind, uint32_t lanes, struct block *block,
                                    size_t most_pieces)
{
    struct transfer *it = ptx_resize(NULL, sizeof *it + most_pieces * sizeof *it->pieces);
    *it = (struct transfer){.kind = kind,
                            .warp = warp,
                            .instruction = warp->instruction,
                            .block = block,
                            .lanes = lanes,
                            .number = warp->transfer_count++};
    if (kind < GROUPED_KINDS)
        memcpy(it->groups, warp->committed[kind], sizeof it->groups);
    struct transfer_list *list = kind < GROUPED_KINDS ? &warp->transfers : &block->transfers;
    *(list->first ? &list->last->next : &list->first) = it;
    block->cluster->has_transferred = true;
    return list->last = it;
}

/* A reduction in shared memory is atomic, so the race check leaves it alone. */
static bool is_shadowed(const struct transfer *it)
{
    return it->block->shadow && !(it->type && it->kind == TRANSFER_LOAD);
}

void ptx_add_write(struct transfer *it, unsigned lane, uint32_t address, const void *bytes, unsigned size,
                   const struct undefined *undefined)
{
    struct shared_bytes at = ptx_find_shared(it->warp, lane, SPACE_CLUSTER, address, size, ACCESS_WRITE);
    if (at.block != it->block)
        ptx_fault(it->warp, lane, PTX_BAD_ADDRESS, "the target of an asynchronous copy, at 0x%x, is in the wrong block",
                  address);
    struct piece *piece = &it->pieces[it->count++];
    *piece = (struct piece){.offset = at.offset, .size = size, .lane = lane, .origin = undefined->origin};
    memcpy(piece->bytes, bytes, size);
    if (piece->origin)
        memcpy(piece->masks, undefined->masks, size);
    if (is_shadowed(it))
        ptx_begin_async_write(it->warp, lane, at.block, at.offset, size,
                              memcmp(at.block->shared + at.offset, bytes, size) == 0);
}

const char *ptx_add_read(struct transfer *it, unsigned lane, uint32_t address, uint64_t destination)
{
    struct shared_bytes at = ptx_find_shared(it->warp, lane, SPACE_SHARED, address, PIECE_SIZE, ACCESS_READ);
    it->pieces[it->count++] =
        (struct piece){.address = destination, .offset = at.offset, .size = PIECE_SIZE, .lane = lane};
    if (is_shadowed(it))
        ptx_begin_async_read(it->warp, lane, at.offset);
    return at.block->shared + at.offset;
}

/* A reduction defines nothing. */
static void put(const struct transfer *it, const struct piece *piece, struct memory_at to, const char *from,
                const struct undefined *undefined)
{
    if (!it->type || undefined->origin)
        ptx_store_undefined(it->warp, piece->lane, &to, piece->size, undefined);
    if (it->type)
        ptx_reduce_elements(to.bytes, from, piece->size, it->instruction->op, it->type, it->flushes);
    else
        memcpy(to.bytes, from, piece->size);
}

static void load_piece(const struct transfer *it, const struct piece *piece)
{
    struct undefined undefined;
    undefined.origin = piece->origin;
    memcpy(undefined.masks, piece->masks, sizeof piece->masks);
    put(it, piece, in_shared(it->block, piece->offset), piece->bytes, &undefined);
}

static void store_piece(const struct transfer *it, const struct piece *piece)
{
    struct warp *warp = it->warp;
    const struct instruction *current = warp->instruction;
    struct memory_at from = in_shared(it->block, piece->offset);
    struct undefined undefined;
    warp->instruction = it->instruction;
    ptx_load_undefined(warp, &from, piece->size, &undefined);
    put(it, piece,
        ptx_locate(warp, piece->lane, SPACE_GLOBAL, piece->address, piece->size,
                   ACCESS_WRITE | (it->type ? ACCESS_STRONG : 0), from.bytes),
        from.bytes, &undefined);
    warp->instruction = current;
}

static void complete(struct transfer *it, uint32_t lanes)
{
    bool reads = it->kind == TRANSFER_STORE || it->kind == TRANSFER_PRODUCT;
    for (const struct piece *piece = it->pieces; piece < it->pieces + it->count; piece++) {
        if (!(lanes >> piece->lane & 1))
            continue;
        if (it->kind == TRANSFER_STORE)
            store_piece(it, piece);
        else if (!reads)
            load_piece(it, piece);
        if (is_shadowed(it) && reads)
            ptx_end_async_read(it->block, piece->offset);
        else if (is_shadowed(it))
            ptx_end_async_write(it->warp, piece->lane, it->block, piece->offset, piece->size);
    }
    if (it->kind == TRANSFER_STORE)
        ptx_unlock_line(it->warp->worker);
    it->lanes &= ~lanes;
}

/* `before` is the one before it, or null. */
static void take_off(struct transfer_list *list, struct transfer *before, struct transfer *it)
{
    *(before ? &before->next : &list->first) = it->next;
    if (list->last == it)
        list->last = before;
}

/* Of the lanes' transfers with lower numbers than `end`, those that are followed by at least `age` commits. */
static void complete_older(struct warp *warp, enum transfer_kind kind, uint32_t lanes, uint64_t end, uint64_t age)
{
    for (struct transfer *it = warp->transfers.first, *before = NULL, *next; it && it->number < end; it = next) {
        uint32_t due = 0;
        FOR_EACH_LANE (lane, it->kind == kind ? it->lanes & lanes : 0)
            due |= (uint32_t)(warp->committed[kind][lane] - it->groups[lane] >= age) << lane;
        if (due)
            complete(it, due);
        next = it->next;
        if (it->lanes) {
            before = it;
            continue;
        }
        take_off(&warp->transfers, before, it);
        free(it);
    }
}

void ptx_commit_group(struct warp *warp, enum transfer_kind kind)
{
    FOR_EACH_LANE (lane, warp->active)
        warp->committed[kind][lane]++;
    warp->block->cluster->has_transferred = true;
}

/* The four warps of a warpgroup read together, so the first that waits has waited for all their reads. */
static void complete_partners_products(const struct warp *warp, uint32_t newest)
{
    uint32_t last_due = warp->committed[TRANSFER_PRODUCT][0] - newest - 1;
    struct warp *first = &warp->block->warps[warp->index & -WARPGROUP_SIZE];
    for (struct warp *other = first; other < first + WARPGROUP_SIZE; other++) {
        int32_t age = (int32_t)(other->committed[TRANSFER_PRODUCT][0] - last_due);
        complete_older(other, TRANSFER_PRODUCT, 1, UINT64_MAX, age > 0 ? age : 0);
    }
}

void ptx_wait_for_groups(struct warp *warp, enum transfer_kind kind, uint32_t newest)
{
    if (kind == TRANSFER_PRODUCT)
        complete_partners_products(warp, newest);
    else
        complete_older(warp, kind, warp->active, UINT64_MAX, newest + 1ULL);
}

struct transfer *ptx_complete_next(struct block *block, uint32_t barrier)
{
    struct transfer *it = block->transfers.first, *before = NULL;
    for (; it && it->barrier != barrier; it = it->next)
        before = it;
    if (!it)
        return NULL;
    if (it->kind == TRANSFER_ARRIVAL)
        complete_older(it->warp, TRANSFER_COPY, it->lanes, it->number, 0);
    else
        complete(it, it->lanes);
    take_off(&block->transfers, before, it);
    ptx_release(it->warp, shared_address_of(block, barrier));
    return it;
}

void ptx_finish_transfers(struct warp *last)
{
    struct block *block = last->block;
    while (block->transfers.first)
        free(ptx_complete_next(block, block->transfers.first->barrier));
    for (struct warp *warp = block->warps; warp < block->warps + block->cluster->grid->block_warps; warp++) {
        warp->worker = last->worker;
        for (enum transfer_kind kind = 0; kind < GROUPED_KINDS; kind++)
            complete_older(warp, kind, UINT32_MAX, UINT64_MAX, 0);
        memset(warp->committed, 0, sizeof warp->committed);
        warp->finished_products = warp->newest_product = 0;
        free(warp->awaited);
        warp->awaited = NULL;
    }
}

static void drop_list(struct transfer_list *list)
{
    for (struct transfer *it; (it = list->first); free(it))
        list->first = it->next;
}

void ptx_drop_transfers(struct block *block)
{
    drop_list(&block->transfers);
    for (struct warp *warp = block->warps; warp < block->warps + block->cluster->grid->block_warps; warp++) {
        drop_list(&warp->transfers);
        free(warp->awaited);
    }
}
