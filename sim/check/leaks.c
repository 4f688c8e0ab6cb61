/* Memory that is still allocated when its context or the process ends. It is all reported at exit, the most first. */
#include "check/check.h"

#include <stdio.h>
#include <time.h>

enum { MOST_PLACES = 20 };

static struct leak {
    const void *place;
    const struct origin *origin; /* null on the kernels' heap, where the place is a text */
    const struct region *region; /* one of them, or null */
    size_t size, count;
} * *leaks;
static size_t leak_count;
static struct ptx_table leak_at;
static bool has_seen_fault; /* after which nothing can be freed */

static void add_leak(struct leak it)
{
    struct leak *leak = ptx_table_find(&leak_at, 0, (struct ptx_text){(const char *)&it.place, sizeof it.place});
    if (!leak) {
        leak = ptx_zeroed(1, sizeof *leak);
        *leak = (struct leak){it.place, it.origin, it.region, 0, 0};
        ptx_table_set(&leak_at, 0, (struct ptx_text){(const char *)&leak->place, sizeof it.place}, leak);
        PTX_APPEND(leaks, leak_count, leak);
    }
    leak->size += it.size;
    leak->count++;
}

static struct watched {
    const struct object *object;
    const struct origin *origin;
    size_t size;
} * watched;
static size_t watched_count;

void sim_watch_for_leak(const struct object *object, size_t size)
{
    const struct origin *origin = size ? sim_origin() : NULL;
    if (origin)
        PTX_APPEND(watched, watched_count, (struct watched){object, origin, size});
}

/* A queued kernel may yet free what is on the heap. */
static bool has_queued_work(CUcontext context)
{
    for (CUstream stream = sim_streams; stream; stream = stream->next)
        if (stream->first && stream->object.context == context)
            return true;
    return false;
}

/* A null context stands for the memory that belongs to none. */
void sim_note_leaks(CUcontext context)
{
    has_seen_fault |= context && context->fault;
    if (sim_settings[SETTING_FAST] || has_seen_fault)
        return;
    for (size_t i = 0; i < watched_count; i++)
        if (watched[i].object->context == context && sim_is_alive(watched[i].object))
            add_leak((struct leak){watched[i].origin, watched[i].origin, .size = watched[i].size});
    for (const struct region *it = sim_region_in(0, SIZE_MAX); it; it = sim_next_region(it, SIZE_MAX))
        if (it->object.context == context && !it->object.implicit && !it->is_leaving && it->origin)
            add_leak((struct leak){it->origin, it->origin, it, .size = it->size});
    if (!context || !context->heap || has_queued_work(context))
        return;
    for (struct ptx_heap_block block = {0}; ptx_heap_next_block(context->heap, &block);)
        add_leak((struct leak){.place = block.origin, .size = block.size});
}

static int compare_sizes(const void *first, const void *second)
{
    const struct leak *const *one = first, *const *other = second;
    return ((*one)->size < (*other)->size) - ((*one)->size > (*other)->size);
}

/* False if it is suppressed. */
static bool report(const struct leak *leak)
{
    char where[PTX_REPORT_SIZE / 2], text[PTX_REPORT_SIZE], kernel[500] = "";
    if (leak->origin && !sim_describe_origin(leak->origin, where, sizeof where))
        return false;
    if (!leak->origin) {
        const char *name = strstr(leak->place, "in kernel ");
        snprintf(where, sizeof where, "\n  allocated by %s", (const char *)leak->place);
        if (name)
            snprintf(kernel, sizeof kernel, "%.*s", (int)strcspn(name + strlen("in kernel "), "\n"),
                     name + strlen("in kernel "));
    }
    const char *memory = !leak->origin                                      ? "the kernels' heap"
                         : !leak->region || leak->region->device != ON_HOST ? "device memory"
                         : leak->region->kind == REGION_MANAGED             ? "managed memory"
                                                                            : "pinned memory";
    const char *label = leak->region ? leak->region->label : NULL;
    snprintf(text, sizeof text, "leak of %zu bytes of %s, in %zu allocation%s%s%s%s", leak->size, memory, leak->count,
             leak->count == 1 ? "" : "s", label ? ", with the label " : "", label ? label : "", where);
    sim_found(&(struct ptx_finding){PTX_FOUND_LEAK, kernel, (uintptr_t)leak->place, text});
    return !sim_is_suppressed(PTX_FOUND_LEAK, kernel);
}

/* Other threads may still be in the driver. This one is too, if a signal's handler has called exit(). */
void sim_report_leaks(void)
{
    if (pthread_mutex_timedlock(&sim_lock, &(struct timespec){.tv_sec = time(NULL) + 2}) != 0)
        return;
    for (CUcontext context = sim_contexts; context; context = context->next)
        if (context->object.alive)
            sim_note_leaks(context);
    sim_note_leaks(NULL);
    if (leak_count)
        qsort(leaks, leak_count, sizeof(struct leak *), compare_sizes);
    size_t done = 0;
    for (int shown = 0; done < leak_count && shown < MOST_PLACES;)
        shown += report(leaks[done++]);
    if (done < leak_count)
        sim_report("warning: smaller leaks from %zu more places are not shown", leak_count - done);
    pthread_mutex_unlock(&sim_lock);
}
