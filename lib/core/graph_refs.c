#include "core/graph_refs.h"

/* Neighbouring calls mostly use the same objects. A repeat that is missed costs only memory. */
enum { LOOK_BACK = 16 };

static void finalize_refs(void *object)
{
    struct gp_graph_refs *refs = object;
    while (refs->count && !refs->is_scratch)
        gp_release(refs->items[--refs->count].object);
    free(refs->items);
    pthread_mutex_destroy(&refs->lock);
}

static const struct gp_class refs_class = {GP_NO_HANDLE, sizeof(struct gp_graph_refs), finalize_refs};

uint64_t gp_graph_serial(void)
{
    static _Atomic uint64_t last;
    return ++last;
}

gpuc_status gp_graph_refs_create(uint64_t graph, struct gp_graph_refs **out)
{
    TRY(gp_object_create(&refs_class, NULL, out));
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->graph = graph;
    return GPUC_OK;
}

static gpuc_status check_open(const struct gp_graph_refs *refs)
{
    CHECK(!refs->is_sealed, GPUC_ERROR_CAPTURE, "another thread ended the capture during this call");
    return GPUC_OK;
}

gpuc_status gp_graph_refs_add(struct gp_graph_refs *refs, struct gp_graph_ref ref)
{
    LOCK(&refs->lock);
    TRY(check_open(refs));
    for (size_t back = 1; back <= refs->count && back <= LOOK_BACK; back++) {
        const struct gp_graph_ref *recent = &refs->items[refs->count - back];
        if (recent->object == ref.object && recent->start <= ref.start && recent->end >= ref.end &&
            recent->hook == ref.hook && recent->node == ref.node)
            return GPUC_OK;
    }
    RESERVE(refs->items, refs->room, refs->count + 1);
    if (!refs->is_scratch)
        gp_retain(ref.object);
    refs->items[refs->count++] = ref;
    refs->has_hooks |= ref.hook != NULL;
    refs->has_comm |= ref.object->class->kind == GP_COMM;
    return GPUC_OK;
}

gpuc_status gp_graph_refs_merge(struct gp_graph_refs *refs, const struct gp_graph_refs *other)
{
    if (!other)
        return GPUC_OK;
    for (size_t i = 0; i < other->count; i++)
        TRY(gp_graph_refs_add(refs, other->items[i]));
    refs->allocations += other->allocations;
    refs->frees += other->frees;
    refs->frees_others |= other->frees_others;
    refs->has_wait |= other->has_wait;
    return GPUC_OK;
}

gpuc_status gp_graph_refs_append(struct gp_graph_refs *refs, const struct gp_graph_refs *other, size_t *first)
{
    LOCK(&refs->lock);
    TRY(check_open(refs));
    RESERVE(refs->items, refs->room, refs->count + other->count);
    *first = refs->count;
    for (size_t i = 0; i < other->count; i++)
        gp_retain((refs->items[refs->count++] = other->items[i]).object);
    refs->has_wait |= other->has_wait;
    refs->has_hooks |= other->has_hooks;
    refs->has_comm |= other->has_comm;
    return GPUC_OK;
}
