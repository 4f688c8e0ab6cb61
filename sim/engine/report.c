/* The words of a report. */
#include "engine/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_CALLERS = 8, MAX_STALLS = 6 };

__attribute__((format(printf, 3, 0))) static void append_list(char *text, size_t size, const char *format, va_list args)
{
    size_t length = strlen(text);
    vsnprintf(text + length, size - length, format, args);
}

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_list(text, size, format, args);
    va_end(args);
}

struct phrase ptx_name_thread(const struct block *block, unsigned thread)
{
    struct phrase name;
    uint32_t at[3];
    coordinates_of(thread, block->cluster->grid->launch.block, at);
    snprintf(name.text, sizeof name.text, "block (%u,%u,%u), thread (%u,%u,%u)", block->id[0], block->id[1],
             block->id[2], at[0], at[1], at[2]);
    return name;
}

static void append_source(struct phrase *name, const char *lead, const struct unit *unit, struct source_place place)
{
    const char *file = ptx_table_find(&unit->files, place.file, ptx_text_of(""));
    if (file && place.line)
        append(name->text, sizeof name->text, "%s%.200s:%u", lead, file, place.line);
}

struct phrase ptx_name_place(const struct instruction *in)
{
    struct phrase name = {""};
    const struct unit *unit = in->function->unit;
    append(name.text, sizeof name.text, "%.100s line %u (%.60s)", unit->name, in->line, in->op->text);
    append_source(&name, ", ", unit, in->source);
    if (in->inlined_into.file != in->source.file || in->inlined_into.line != in->source.line)
        append_source(&name, ", inlined at ", unit, in->inlined_into);
    return name;
}

void ptx_fault(struct warp *warp, unsigned lane, enum ptx_state state, const char *format, ...)
{
    struct grid *grid = grid_of(warp);
    enum ptx_state healthy = PTX_DONE;
    if (atomic_compare_exchange_strong(&grid->fault, &healthy, state)) {
        va_list args;
        va_start(args, format);
        grid->report[0] = 0;
        append_list(grid->report, PTX_REPORT_SIZE, format, args);
        va_end(args);
        append(grid->report, PTX_REPORT_SIZE, "\n  in kernel %.500s, %s\n  at %s", grid->launch.kernel->symbol->name,
               ptx_name_thread(warp->block, warp->index * WARP_SIZE + lane).text,
               ptx_name_place(warp->instruction).text);
        const struct activation *activation = warp->activations[lane];
        for (int i = 0; activation && i < MAX_CALLERS; activation = activation->callers[lane], i++)
            append(grid->report, PTX_REPORT_SIZE, "\n  called from %s", ptx_name_place(activation->call).text);
    }
    longjmp(warp->worker->on_fault, 1);
}

/* Threads that are at one instruction. */
struct stall {
    const struct instruction *instruction;
    const struct block *block;
    unsigned first_thread, count;
    bool waits;
};

static void count_stalls(const struct warp *warp, struct stall *stalls)
{
    FOR_EACH_LANE (lane, warp->alive) {
        bool waits = waiting_lanes(warp) >> lane & 1;
        const struct instruction *in = &warp->code[path_of(warp, lane)->pc - waits];
        struct stall *stall = stalls;
        while (stall < stalls + MAX_STALLS && stall->count && stall->instruction != in)
            stall++;
        if (stall < stalls + MAX_STALLS && !stall->count++)
            *stall = (struct stall){in, warp->block, warp->index * WARP_SIZE + lane, 1, waits};
    }
}

void ptx_report_stall(const struct cluster *cluster, const char *what, char *report)
{
    struct stall stalls[MAX_STALLS] = {0};
    for (const struct block *block = cluster->blocks; block < cluster->blocks + cluster->grid->cluster_blocks; block++)
        FOR_EACH_LANE (index, block->live_warps)
            count_stalls(&block->warps[index], stalls);
    snprintf(report, PTX_REPORT_SIZE, "%s\n  in kernel %.500s", what, cluster->grid->launch.kernel->symbol->name);
    for (const struct stall *it = stalls; it < stalls + MAX_STALLS && it->count; it++)
        append(report, PTX_REPORT_SIZE, "\n  %s and %u more %s at %s",
               ptx_name_thread(it->block, it->first_thread).text, it->count - 1, it->waits ? "wait" : "loop",
               ptx_name_place(it->instruction).text);
}
