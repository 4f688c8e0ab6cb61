/*
 * Finds races on shared memory. Each word remembers its last writes and two reads, with the cluster's logical time.
 * An earlier access is ordered before a later one if a barrier came between them, or the earlier side released and
 * the later side acquired. It is not checked that the two used the same object, so a race can hide behind unrelated
 * synchronisation; but what is reported is a race.
 */
#include "engine/machine.h"

#include <stdlib.h>

struct record {
    uint64_t time; /* 0 if there is none */
    uint32_t instruction;
    uint16_t thread; /* the block's rank, the warp and the lane */
    uint8_t access;
};

struct cell {
    struct record writes[2]; /* a plain one and a strong one */
    struct record reads[2];
};

/* A word gets a cell for each byte once a part of it is accessed. */
struct shadow {
    size_t word_count;
    struct cell *words, *bytes;
    bool *is_split;
};

enum { THREADS_PER_RANK = 1024 };

struct shadow *ptx_shadow_new(size_t size)
{
    if (!size)
        return NULL;
    struct shadow *shadow = ptx_zeroed(1, sizeof *shadow);
    shadow->word_count = (size + 3) / 4;
    shadow->words = ptx_zeroed(shadow->word_count, sizeof *shadow->words);
    shadow->is_split = ptx_zeroed(shadow->word_count, sizeof(bool));
    return shadow;
}

void ptx_shadow_free(struct shadow *shadow)
{
    if (!shadow)
        return;
    free(shadow->words);
    free(shadow->bytes);
    free(shadow->is_split);
    free(shadow);
}

void ptx_release(struct warp *warp)
{
    warp->ordering.released = warp->block->ordering.released = ++warp->block->cluster->now;
}

void ptx_acquire(struct warp *warp)
{
    warp->ordering.acquired = warp->block->ordering.acquired = ++warp->block->cluster->now;
}

void ptx_order_lanes(struct warp *warp, uint32_t lanes)
{
    uint64_t now = ++warp->block->cluster->now;
    FOR_EACH_LANE (lane, lanes)
        warp->synced[lane] = now;
}

static bool hands_over(const struct ordering *from, const struct ordering *to, uint64_t time)
{
    return from->released > time && to->acquired > time;
}

static bool is_ordered(const struct record *earlier, const struct warp *warp, const struct record *later)
{
    const struct cluster *cluster = warp->block->cluster;
    uint64_t time = earlier->time;
    if (time < cluster->synced || earlier->thread == later->thread)
        return true;
    const struct block *block = &cluster->blocks[earlier->thread / THREADS_PER_RANK];
    if (block != warp->block)
        return hands_over(&block->ordering, &warp->block->ordering, time);
    const struct warp *other = &block->warps[earlier->thread % THREADS_PER_RANK / WARP_SIZE];
    return time < block->synced || hands_over(&other->ordering, &warp->ordering, time) ||
           (other == warp && warp->synced[earlier->thread % WARP_SIZE] > time &&
            warp->synced[later->thread % WARP_SIZE] > time);
}

static bool conflicts(const struct record *earlier, const struct warp *warp, const struct record *later)
{
    return !(earlier->access & later->access & ACCESS_STRONG) && !is_ordered(earlier, warp, later);
}

static _Noreturn void report(struct warp *warp, const struct record *earlier, const struct record *later,
                             uint32_t offset)
{
    const struct cluster *cluster = warp->block->cluster;
    ptx_fault(
        warp, later->thread % WARP_SIZE, PTX_RACE,
        "race on shared memory: a %s at shared address 0x%x\n  with no barrier after the %s by %s\n  at %s",
        later->access & ACCESS_WRITE ? "write" : "read", SHARED_START + offset,
        earlier->access & ACCESS_WRITE ? "write" : "read",
        ptx_name_thread(&cluster->blocks[earlier->thread / THREADS_PER_RANK], earlier->thread % THREADS_PER_RANK).text,
        ptx_name_place(&cluster->grid->program->code[earlier->instruction]).text);
}

/* The newest read is kept, and an older one of another thread: of another warp, if one has read since a barrier. */
static void note_read(struct cell *cell, const struct warp *warp, const struct record *read)
{
    const struct record *newest = &cell->reads[0], *older = &cell->reads[1];
    bool is_other_warp = (newest->thread ^ read->thread) >= WARP_SIZE;
    bool keeps_older = (older->thread ^ read->thread) >= WARP_SIZE && older->time >= warp->block->synced &&
                       older->time >= warp->block->cluster->synced;
    if (newest->thread != read->thread && (is_other_warp || !keeps_older))
        cell->reads[1] = *newest;
    cell->reads[0] = *read;
}

/*
 * A write of the value that is there changes nothing that others can see, in either order. Compilers make threads store
 * the same value on purpose. Any of them may then read it, so the cell forgets who wrote it.
 */
static inline void check_cell(struct cell *cell, struct warp *warp, const struct record *access, uint32_t offset,
                              bool is_unchanged)
{
    if (is_unchanged) {
        for (int i = 0; i < 2; i++)
            if (conflicts(&cell->writes[i], warp, access))
                cell->writes[i] = (struct record){0};
        return;
    }
    for (int i = 0; i < 2; i++)
        if (conflicts(&cell->writes[i], warp, access))
            report(warp, &cell->writes[i], access, offset);
    if (!(access->access & ACCESS_WRITE)) {
        note_read(cell, warp, access);
        return;
    }
    for (int i = 0; i < 2; i++)
        if (conflicts(&cell->reads[i], warp, access))
            report(warp, &cell->reads[i], access, offset);
    cell->writes[(access->access & ACCESS_STRONG) != 0] = *access;
}

static void split(struct shadow *shadow, uint32_t word)
{
    if (!shadow->bytes)
        shadow->bytes = ptx_zeroed(4 * shadow->word_count, sizeof *shadow->bytes);
    for (int i = 0; i < 4; i++)
        shadow->bytes[4 * word + i] = shadow->words[word];
    shadow->is_split[word] = true;
}

void ptx_check_race(struct warp *warp, unsigned lane, struct block *owner, uint32_t offset, unsigned size, int access,
                    bool is_unchanged)
{
    const struct cluster *cluster = owner->cluster;
    struct shadow *shadow = owner->shadow;
    struct record record = {cluster->now, warp->instruction - cluster->grid->program->code,
                            warp->block->rank * THREADS_PER_RANK + warp->index * WARP_SIZE + lane, access};
    if (size < 4 && !shadow->is_split[offset / 4])
        split(shadow, offset / 4);
    for (uint32_t at = offset; at < offset + size;) {
        bool is_split = shadow->is_split[at / 4];
        check_cell(is_split ? &shadow->bytes[at] : &shadow->words[at / 4], warp, &record, at, is_unchanged);
        at += is_split ? 1 : 4;
    }
}
