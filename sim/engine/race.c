/*
 * Finds races on shared memory. Each word remembers its last writes and two reads, with the cluster's logical time.
 *
 * Most reads are of lines that nobody has written since the last barrier. They cannot race with the past, so they only
 * go into a log, a warp at a time. The next barrier makes the log obsolete; a write to such a line before that first
 * enters the log into the words.
 */
#include "engine/race.h"

#include <stdlib.h>
#include <string.h>

/*
 * An access, from the top bit down: the time, the instruction, the kind of access, and the thread (the block's rank,
 * the warp and the lane). So one comparison says whether it is older than a barrier. 0 stands for none.
 */
typedef uint64_t stamp;
enum { ACCESS_SHIFT = 14, INSTRUCTION_SHIFT = 16, TIME_SHIFT = 40 };
enum { THREAD_MASK = (1 << ACCESS_SHIFT) - 1, WARP_MASK = THREAD_MASK & -WARP_SIZE };

/* Times that never become old: that of a write in flight, and that of a word which has cells for its parts. */
enum { IN_FLIGHT = LAST_TIME + 1, SPLIT };

struct cell {
    stamp writes[2]; /* a plain one and a strong one */
    stamp reads[2];
};

enum { LINE_SIZE = 256, LOG_SIZE = 2048 };

struct line {
    uint32_t written, logged; /* times */
    uint32_t writes_in_flight;
};

struct logged_read {
    struct shared_access where;
    stamp first_lane;
};

struct async_readers {
    uint32_t count;
    stamp latest;
};

struct shadow {
    size_t word_count;
    struct cell *words;
    struct cell *parts; /* four for each word; null until one is split */
    struct line *lines;
    struct logged_read *log;
    uint32_t log_count, log_capacity;
    struct async_readers *readers; /* null until there is one */
    uint32_t reads_in_flight;
};

static size_t line_count_of(const struct shadow *shadow)
{
    return 4 * shadow->word_count / LINE_SIZE + 1;
}

struct shadow *ptx_shadow_new(size_t size)
{
    if (!size)
        return NULL;
    struct shadow draft = {.word_count = (size + 3) / 4};
    size_t head = ptx_align_up(sizeof draft + line_count_of(&draft) * sizeof *draft.lines, sizeof *draft.words);
    struct shadow *shadow = ptx_zeroed(1, head + draft.word_count * sizeof *draft.words);
    draft.lines = (struct line *)(shadow + 1);
    draft.words = (struct cell *)((char *)shadow + head);
    *shadow = draft;
    return shadow;
}

void ptx_shadow_free(struct shadow *shadow)
{
    if (!shadow)
        return;
    free(shadow->parts);
    free(shadow->log);
    free(shadow->readers);
    free(shadow);
}

void ptx_clear_shadow(struct shadow *shadow)
{
    if (!shadow)
        return;
    memset(shadow->words, 0, shadow->word_count * sizeof *shadow->words);
    for (struct line *line = shadow->lines; line < shadow->lines + line_count_of(shadow); line++)
        line->written = line->logged = 0;
    shadow->log_count = 0;
}

static uint32_t time_of(stamp it)
{
    return it >> TIME_SHIFT;
}

static int access_of(stamp it)
{
    return (int)(it >> ACCESS_SHIFT & 3);
}

static stamp at_time(stamp it, uint32_t time)
{
    return low_bits(it, TIME_SHIFT) | (stamp)time << TIME_SHIFT;
}

/* One instruction's accesses of one block's memory. */
struct check {
    struct warp *warp;
    struct shadow *shadow;
    stamp first_lane; /* the others' follow it */
    stamp recent;     /* all below it came before a barrier that orders them before anything that follows */
    bool leaves_no_trace;
};

static inline struct check begin_check(struct warp *warp, const struct block *owner, int access)
{
    const struct cluster *cluster = owner->cluster;
    bool is_alone = cluster->grid->cluster_blocks == 1;
    uint32_t synced = is_alone && owner->synced > cluster->synced ? owner->synced : cluster->synced;
    return (struct check){warp, owner->shadow,
                          (stamp)cluster->now << TIME_SHIFT |
                              (stamp)(warp->instruction - warp->code) << INSTRUCTION_SHIFT |
                              (access & 3) << ACCESS_SHIFT | first_thread_of(warp),
                          (stamp)synced << TIME_SHIFT, access & ACCESS_ASYNC};
}

static bool is_ordered(stamp earlier, const struct warp *warp, stamp later)
{
    if (time_of(earlier) == IN_FLIGHT)
        return time_of(later) == IN_FLIGHT; /* threads may well copy the same bytes to the same place */
    return ptx_is_ordered((struct moment){warp->block->cluster->number, earlier & THREAD_MASK, time_of(earlier)}, warp,
                          later % WARP_SIZE);
}

static inline bool conflicts(const struct check *check, stamp earlier, stamp later)
{
    return earlier >= check->recent && !(access_of(earlier & later) & ACCESS_STRONG) &&
           !is_ordered(earlier, check->warp, later);
}

static __attribute__((noinline)) void report(struct warp *warp, stamp earlier, stamp later, uint32_t offset)
{
    const struct cluster *cluster = warp->block->cluster;
    uint32_t thread = earlier & THREAD_MASK;
    const struct instruction *other = &warp->code[low_bits(earlier, TIME_SHIFT) >> INSTRUCTION_SHIFT];
    enum ptx_finding_kind kind = time_of(earlier) == IN_FLIGHT ? PTX_FOUND_WAIT : PTX_FOUND_RACE;
    if (!ptx_is_news(warp, kind, other))
        return;
    ptx_report(warp, later % WARP_SIZE, kind, other,
               "race on shared memory: a %s at shared address 0x%x\n  with no %s %s by %s\n  at %s",
               access_of(later) & ACCESS_WRITE ? "write" : "read", SHARED_START + offset,
               time_of(earlier) == IN_FLIGHT ? "wait for the asynchronous" : "barrier after the",
               access_of(earlier) & ACCESS_WRITE ? "write" : "read",
               ptx_name_thread(&cluster->blocks[thread / THREADS_PER_RANK], thread % THREADS_PER_RANK).text,
               ptx_name_place(other).text);
}

/* The newest read is kept, and an older one of another thread: of another warp, if one has read since a barrier. */
static inline void note_read(const struct check *check, struct cell *cell, stamp read)
{
    stamp newest = cell->reads[0], older = cell->reads[1];
    if (newest >= check->recent && (newest ^ read) & THREAD_MASK &&
        ((newest ^ read) & WARP_MASK || older < check->recent || !((older ^ read) & WARP_MASK)))
        cell->reads[1] = newest;
    cell->reads[0] = read;
}

/*
 * A write of the value that is there changes nothing that others can see, in either order. Compilers make threads store
 * the same value on purpose. Any of them may then read it, so the cell forgets who wrote it.
 */
static void check_cell(const struct check *check, struct cell *cell, stamp access, uint32_t offset, bool is_unchanged)
{
    for (int i = 0; i < 2; i++) {
        if (!conflicts(check, cell->writes[i], access))
            continue;
        if (!is_unchanged)
            report(check->warp, cell->writes[i], access, offset);
        if (time_of(cell->writes[i]) != IN_FLIGHT)
            cell->writes[i] = 0;
    }
    if (is_unchanged || check->leaves_no_trace)
        return;
    if (!(access_of(access) & ACCESS_WRITE)) {
        note_read(check, cell, access);
        return;
    }
    for (int i = 0; i < 2; i++)
        if (conflicts(check, cell->reads[i], access))
            report(check->warp, cell->reads[i], access, offset);
    cell->writes[(access_of(access) & ACCESS_STRONG) != 0] = access;
}

/* 4, unless the word is split into halves or bytes. */
static unsigned part_size_of(const struct cell *word)
{
    return time_of(word->writes[0]) == SPLIT ? (uint8_t)word->writes[0] : 4;
}

static struct cell *cell_at(const struct shadow *shadow, uint32_t offset)
{
    struct cell *word = &shadow->words[offset / 4];
    return part_size_of(word) == 4 ? word : &shadow->parts[offset & -part_size_of(word)];
}

static void split(struct shadow *shadow, uint32_t offset, unsigned size)
{
    if (!shadow->parts)
        shadow->parts = ptx_zeroed(4 * shadow->word_count, sizeof *shadow->parts);
    for (uint32_t at = offset & -4; at < (offset & -4) + 4; at += size)
        shadow->parts[at] = *cell_at(shadow, at);
    shadow->words[offset / 4].writes[0] = at_time(size, SPLIT);
}

static __attribute__((noinline)) void check_bytes(const struct check *check, stamp access, uint32_t offset,
                                                  unsigned size, bool is_unchanged)
{
    struct shadow *shadow = check->shadow;
    if (size < part_size_of(&shadow->words[offset / 4]))
        split(shadow, offset, size);
    for (uint32_t at = offset; at < offset + size; at += part_size_of(&shadow->words[at / 4]))
        check_cell(check, cell_at(shadow, at), access, at, is_unchanged);
}

static inline bool is_harmless(const struct check *check, stamp earlier, stamp later)
{
    return earlier < check->recent || (!((earlier ^ later) & THREAD_MASK) && time_of(earlier) < IN_FLIGHT);
}

/* False, with nothing changed, if the cell needs thought. */
__attribute__((always_inline)) static inline bool pass_cell(const struct check *check, struct cell *cell, stamp access,
                                                            bool writes)
{
    bool is_strong = access_of(access) & ACCESS_STRONG;
    if (!is_harmless(check, cell->writes[0], access) || !(is_strong || is_harmless(check, cell->writes[1], access)))
        return false;
    if (!writes)
        note_read(check, cell, access);
    else if (is_harmless(check, cell->reads[0], access) && cell->reads[1] < check->recent)
        cell->writes[is_strong] = access;
    else
        return false;
    return true;
}

__attribute__((always_inline)) static inline void check_lane(const struct check *check, stamp access, uint32_t offset,
                                                             unsigned size, bool writes)
{
    struct cell *cell = &check->shadow->words[offset / 4];
    if (size < 4 && part_size_of(cell) == size && pass_cell(check, &check->shadow->parts[offset], access, writes))
        return;
    for (; size >= 4 && pass_cell(check, cell, access, writes); cell++) {
        size -= 4;
        offset += 4;
    }
    if (size)
        check_bytes(check, access, offset, size, false);
}

static void drop_obsolete_log(const struct check *check)
{
    struct shadow *shadow = check->shadow;
    if (shadow->log_count && shadow->log[0].first_lane < check->recent)
        shadow->log_count = 0;
}

static void enter_read(const struct check *check, stamp read, uint32_t offset, unsigned size)
{
    struct shadow *shadow = check->shadow;
    if (size < part_size_of(&shadow->words[offset / 4]))
        split(shadow, offset, size);
    for (uint32_t at = offset; at < offset + size; at += part_size_of(&shadow->words[at / 4]))
        note_read(check, cell_at(shadow, at), read);
}

static void enter_log(const struct check *check)
{
    struct shadow *shadow = check->shadow;
    drop_obsolete_log(check);
    for (const struct logged_read *it = shadow->log; shadow->log_count; it++, shadow->log_count--)
        FOR_EACH_LANE (lane, it->where.lanes)
            enter_read(check, it->first_lane + lane, it->where.offsets[lane], it->where.size);
}

/* The bytes go from `start` up to `end`. */
static inline void prepare_write(const struct check *check, uint32_t start, uint32_t end)
{
    struct line *lines = check->shadow->lines;
    for (struct line *line = lines + start / LINE_SIZE; line <= lines + (end - 1) / LINE_SIZE; line++) {
        if (line->logged >= time_of(check->recent))
            enter_log(check);
        line->logged = 0;
        line->written = time_of(check->first_lane);
    }
}

static void check_async_readers(const struct check *check, stamp write, uint32_t offset, unsigned size)
{
    for (uint32_t at = offset & -ASYNC_READ_SIZE; at < offset + size; at += ASYNC_READ_SIZE) {
        const struct async_readers *readers = &check->shadow->readers[at / ASYNC_READ_SIZE];
        if (readers->count)
            report(check->warp, readers->latest, write, offset);
    }
}

static void check_write(const struct check *check, stamp write, uint32_t offset, unsigned size, bool is_unchanged)
{
    prepare_write(check, offset, offset + size);
    if (check->shadow->reads_in_flight && !is_unchanged)
        check_async_readers(check, write, offset, size);
    check_bytes(check, write, offset, size, is_unchanged);
}

void ptx_check_race(struct warp *warp, unsigned lane, struct block *owner, uint32_t offset, unsigned size, int access,
                    bool is_unchanged)
{
    const struct check check = begin_check(warp, owner, access);
    if (access & ACCESS_WRITE)
        check_write(&check, check.first_lane + lane, offset, size, is_unchanged);
    else
        check_bytes(&check, check.first_lane + lane, offset, size, false);
}

static void make_room_in_log(const struct check *check)
{
    struct shadow *shadow = check->shadow;
    if (shadow->log_capacity == LOG_SIZE) {
        enter_log(check);
        return;
    }
    shadow->log_capacity = shadow->log_capacity ? 4 * shadow->log_capacity : LOG_SIZE / 64;
    struct logged_read *log = ptx_zeroed_lines(shadow->log_capacity * sizeof *log);
    if (shadow->log)
        memcpy(log, shadow->log, shadow->log_count * sizeof *log);
    free(shadow->log);
    shadow->log = log;
}

static inline bool is_settled(const struct check *check, const struct line *line)
{
    return line->written < time_of(check->recent) && !line->writes_in_flight;
}

void ptx_check_reads(struct warp *warp, const struct shared_access *it, int access)
{
    const struct check check = begin_check(warp, warp->block, access);
    struct shadow *shadow = check.shadow;
    struct line *line = shadow->lines + it->least / LINE_SIZE, *last = shadow->lines + it->most / LINE_SIZE;
    for (; line <= last && is_settled(&check, line); line++)
        line->logged = time_of(check.first_lane);
    if (line <= last) {
        FOR_EACH_LANE (lane, it->lanes)
            check_lane(&check, check.first_lane + lane, it->offsets[lane], it->size, false);
        return;
    }
    drop_obsolete_log(&check);
    if (shadow->log_count == shadow->log_capacity)
        make_room_in_log(&check);
    struct logged_read *entry = &shadow->log[shadow->log_count++];
    entry->where = *it;
    entry->first_lane = check.first_lane;
}

void ptx_check_writes(struct warp *warp, const struct shared_access *it, int access, uint32_t unchanged_lanes)
{
    const struct check check = begin_check(warp, warp->block, access);
    prepare_write(&check, it->least, it->most + it->size);
    FOR_EACH_LANE (lane, check.shadow->reads_in_flight ? it->lanes & ~unchanged_lanes : 0)
        check_async_readers(&check, check.first_lane + lane, it->offsets[lane], it->size);
    FOR_EACH_LANE (lane, it->lanes & ~unchanged_lanes)
        check_lane(&check, check.first_lane + lane, it->offsets[lane], it->size, true);
    FOR_EACH_LANE (lane, it->lanes & unchanged_lanes)
        check_bytes(&check, check.first_lane + lane, it->offsets[lane], it->size, true);
}

void ptx_begin_async_write(struct warp *warp, unsigned lane, struct block *owner, uint32_t offset, unsigned size,
                           bool is_unchanged)
{
    const struct check check = begin_check(warp, owner, ACCESS_WRITE);
    check_write(&check, at_time(check.first_lane + lane, IN_FLIGHT), offset, size, is_unchanged);
    check.shadow->lines[offset / LINE_SIZE].writes_in_flight++;
}

/* If another copy has brought the same bytes already, either's thread may read them. */
void ptx_end_async_write(struct warp *warp, unsigned lane, struct block *owner, uint32_t offset, unsigned size)
{
    const struct check check = begin_check(warp, owner, ACCESS_WRITE);
    struct shadow *shadow = check.shadow;
    stamp thread = check.first_lane + lane, instruction = (stamp)(PTX_MAX_CODE - 1) << INSTRUCTION_SHIFT;
    for (uint32_t at = offset; at < offset + size; at += part_size_of(&shadow->words[at / 4])) {
        stamp *write = &cell_at(shadow, at)->writes[0];
        *write = time_of(*write) == IN_FLIGHT ? (thread & ~instruction) | (*write & instruction) : 0;
    }
    shadow->lines[offset / LINE_SIZE].writes_in_flight--;
    shadow->lines[offset / LINE_SIZE].written = time_of(thread);
}

void ptx_begin_async_read(struct warp *warp, unsigned lane, uint32_t offset)
{
    const struct check check = begin_check(warp, warp->block, ACCESS_READ | ACCESS_ASYNC);
    struct shadow *shadow = check.shadow;
    if (!is_settled(&check, &shadow->lines[offset / LINE_SIZE]))
        check_bytes(&check, check.first_lane + lane, offset, ASYNC_READ_SIZE, false);
    if (!shadow->readers)
        shadow->readers = ptx_zeroed(4 * shadow->word_count / ASYNC_READ_SIZE + 1, sizeof *shadow->readers);
    struct async_readers *readers = &shadow->readers[offset / ASYNC_READ_SIZE];
    *readers = (struct async_readers){readers->count + 1, at_time(check.first_lane + lane, IN_FLIGHT)};
    shadow->reads_in_flight++;
}

void ptx_end_async_read(struct block *owner, uint32_t offset)
{
    owner->shadow->readers[offset / ASYNC_READ_SIZE].count--;
    owner->shadow->reads_in_flight--;
}
