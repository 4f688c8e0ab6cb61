#include "engine/origin.h"

#include "engine/machine.h"

#include <stdio.h>

enum { UNKNOWN = SWAPPED + 1, FIRST };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ptx_arena arena;
static struct ptx_table numbers;
static const char **texts;
static size_t count;

origin_id ptx_origin_at(const struct warp *warp, const char *words)
{
    char text[PTX_REPORT_SIZE / 2];
    snprintf(text, sizeof text, "%.600s\n    in kernel %s\n    at %s", words,
             ptx_name_symbol(grid_of(warp)->launch.kernel->symbol->name).text, ptx_name_place(warp->instruction).text);
    struct ptx_text key = ptx_text_of(text);
    ptx_lock(&lock);
    origin_id *origin = ptx_table_find(&numbers, 0, key);
    if (!origin && FIRST + count <= UINT16_MAX) {
        origin = ptx_arena_take(&arena, sizeof *origin);
        *origin = FIRST + count;
        key.start = ptx_arena_text(&arena, key.start, key.length);
        PTX_APPEND(texts, count, key.start);
        ptx_table_set(&numbers, 0, key, origin);
    }
    ptx_unlock(&lock);
    return origin ? *origin : UNKNOWN;
}

const char *ptx_origin_text(origin_id origin)
{
    ptx_lock(&lock);
    const char *text = origin >= FIRST     ? texts[origin - FIRST]
                       : origin == SWAPPED ? "the result of a compare-and-swap"
                                           : "a place that was not noted";
    ptx_unlock(&lock);
    return text;
}

origin_id *ptx_known_origin(struct warp *warp, const void *subject)
{
    struct known_origin *known = &warp->worker->origins[(warp->instruction - warp->code) % KNOWN_ORIGINS];
    if (known->instruction != warp->instruction || known->subject != subject)
        *known = (struct known_origin){warp->instruction, subject, 0};
    return &known->origin;
}
