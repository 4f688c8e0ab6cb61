/* The words of a report. */
#include "engine/machine.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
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

static char *(*demangle)(const char *symbol, char *buffer, size_t *size, int *status);

static void find_demangler(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    *(void **)&demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
}

/* With -rdc, a static one comes after "__nv_static_N_", N characters that stand for its file, and "_". */
static const char *without_file(const char *symbol)
{
    static const char prefix[] = "__nv_static_";
    char *file = NULL;
    size_t length = strncmp(symbol, prefix, strlen(prefix)) == 0 ? strtoul(symbol + strlen(prefix), &file, 10) : 0;
    return length && length < strlen(file) && file[length + 1] == '_' ? file + length + 2 : symbol;
}

/* A kernel's symbol has a return type only if it is a template's. */
struct phrase ptx_name_symbol(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    symbol = without_file(symbol);
    bool is_mangled = strncmp(symbol, "_Z", 2) == 0;
    if (is_mangled)
        pthread_once(&once, find_demangler);
    char *spelled = is_mangled && demangle ? demangle(symbol, NULL, NULL, &(int){0}) : NULL;
    struct phrase name;
    snprintf(name.text, sizeof name.text, "%s",
             !spelled ? symbol : spelled + (strncmp(spelled, "void ", 5) == 0 ? 5 : 0));
    free(spelled);
    return name;
}

bool ptx_is_of_cub(const char *symbol)
{
    symbol = without_file(symbol);
    return strncmp(symbol, "_ZN3cub", strlen("_ZN3cub")) == 0 ||
           strncmp(symbol, "_ZN6thrust", strlen("_ZN6thrust")) == 0;
}

struct phrase ptx_name_memory(struct grid *grid, uint64_t address)
{
    if (address >> 48 == HEAP_WINDOW >> 48)
        return (struct phrase){"a block of the kernels' heap"};
    if (is_in_window(address, WORKSPACE_ADDRESS))
        return (struct phrase){"the grid's barrier"};
    ptx_lock(&grid->lock);
    struct phrase name = grid->launch.host->name_memory(grid->launch.data, address);
    ptx_unlock(&grid->lock);
    return name;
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

__attribute__((format(printf, 4, 0))) static void describe(char *text, const struct warp *warp, unsigned lane,
                                                           const char *format, va_list args)
{
    vsnprintf(text, PTX_REPORT_SIZE, format, args);
    append(text, PTX_REPORT_SIZE, "\n  in kernel %s, %s\n  at %s",
           ptx_name_symbol(grid_of(warp)->launch.kernel->symbol->name).text,
           ptx_name_thread(warp->block, warp->index * WARP_SIZE + lane).text, ptx_name_place(warp->instruction).text);
    const struct instruction *inner = warp->instruction;
    const struct activation *it = warp->activations[lane];
    for (int i = 0; it && i < MAX_CALLERS; inner = it->call, it = it->callers[lane], i++)
        append(text, PTX_REPORT_SIZE, "\n  in %.200s, called from %s", ptx_name_symbol(inner->function->name).text,
               ptx_name_place(it->call).text);
}

void ptx_fault(struct warp *warp, unsigned lane, enum ptx_state state, const char *format, ...)
{
    struct grid *grid = grid_of(warp);
    enum ptx_state healthy = PTX_DONE;
    if (atomic_compare_exchange_strong(&grid->fault, &healthy, state)) {
        va_list args;
        va_start(args, format);
        describe(grid->report, warp, lane, format, args);
        va_end(args);
    }
    longjmp(warp->worker->on_fault, 1);
}

bool ptx_is_news(struct warp *warp, enum ptx_finding_kind kind, const struct instruction *other)
{
    struct grid *grid = grid_of(warp);
    struct concern concern = {warp->instruction, other, kind};
    if (memcmp(&concern, &warp->worker->last_concern, sizeof concern) == 0)
        return false;
    warp->worker->last_concern = concern;
    struct ptx_text key = {(const char *)&concern, sizeof concern};
    ptx_lock(&grid->lock);
    bool is_news = !ptx_table_find(&grid->concerns, 0, key);
    if (is_news) {
        key.start = ptx_arena_text(&grid->arena, key.start, key.length);
        ptx_table_set(&grid->concerns, 0, key, grid);
    }
    ptx_unlock(&grid->lock);
    return is_news;
}

/* The copies of an unrolled loop are one place. */
static uint64_t hash_of_place(const struct instruction *in)
{
    struct phrase name = {""};
    if (!in)
        return 0;
    append_source(&name, "", in->function->unit, in->source);
    append_source(&name, " ", in->function->unit, in->inlined_into);
    return ptx_hash(*name.text ? 0 : in->line, ptx_text_of(name.text));
}

void ptx_report(struct warp *warp, unsigned lane, enum ptx_finding_kind kind, const struct instruction *other,
                const char *format, ...)
{
    static const enum ptx_state faults[PTX_FINDING_KINDS] = {
        [PTX_FOUND_BOUNDS] = PTX_BAD_ADDRESS,
        [PTX_FOUND_ALIGNMENT] = PTX_MISALIGNED,
        [PTX_FOUND_RACE] = PTX_RACE,
        [PTX_FOUND_BARRIER] = PTX_BAD_BARRIER,
        [PTX_FOUND_WAIT] = PTX_RACE,
        [PTX_FOUND_UNDEFINED] = PTX_UNDEFINED,
        [PTX_FOUND_UNDEFINED_COPY] = PTX_UNDEFINED,
    };
    struct grid *grid = grid_of(warp);
    char text[PTX_REPORT_SIZE];
    va_list args;
    va_start(args, format);
    describe(text, warp, lane, format, args);
    va_end(args);
    const char *kernel = grid->launch.kernel->symbol->name;
    struct ptx_finding finding = {
        kind, kernel, ptx_hash(kind, ptx_text_of(kernel)) + hash_of_place(warp->instruction) + hash_of_place(other),
        text};
    enum ptx_state healthy = PTX_DONE;
    ptx_lock(&grid->lock);
    bool goes_on = !grid->fault && grid->launch.host->report(grid->launch.data, &finding);
    if (!goes_on && atomic_compare_exchange_strong(&grid->fault, &healthy, faults[kind]))
        grid->report[0] = 0;
    ptx_unlock(&grid->lock);
    if (!goes_on)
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
    snprintf(report, PTX_REPORT_SIZE, "%s\n  in kernel %s", what,
             ptx_name_symbol(cluster->grid->launch.kernel->symbol->name).text);
    for (const struct stall *it = stalls; it < stalls + MAX_STALLS && it->count; it++)
        append(report, PTX_REPORT_SIZE, "\n  %s and %u more %s at %s",
               ptx_name_thread(it->block, it->first_thread).text, it->count - 1, it->waits ? "wait" : "loop",
               ptx_name_place(it->instruction).text);
}
