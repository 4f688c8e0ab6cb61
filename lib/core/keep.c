#include "core/keep.h"

/* Neighbouring calls mostly use the same objects. A repeat that is missed costs only an entry. */
enum { LOOK_BACK = 16 };

static void finalize_keep(void *object)
{
    struct gp_keep *keep = object;
    while (keep->count)
        gp_release(keep->kept[--keep->count].object);
    free(keep->kept);
    pthread_mutex_destroy(&keep->lock);
}

static const struct gp_class keep_class = {GP_NO_HANDLE, sizeof(struct gp_keep), finalize_keep};

uint64_t gp_graph_serial(void)
{
    static _Atomic uint64_t last;
    return ++last;
}

gpuc_status gp_keep_create(uint64_t graph, struct gp_keep **out)
{
    TRY(gp_object_create(&keep_class, NULL, out));
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->graph = graph;
    return GPUC_OK;
}

gpuc_status gp_keep_add(struct gp_keep *keep, struct gp_kept kept)
{
    LOCK(&keep->lock);
    CHECK(!keep->is_sealed, GPUC_ERROR_CAPTURE, "another thread ended the capture during this call");
    for (size_t back = 1; back <= keep->count && back <= LOOK_BACK; back++) {
        const struct gp_kept *recent = &keep->kept[keep->count - back];
        if (recent->object == kept.object && recent->start <= kept.start && recent->end >= kept.end)
            return GPUC_OK;
    }
    RESERVE(keep->kept, keep->room, keep->count + 1);
    gp_retain(kept.object);
    keep->kept[keep->count++] = kept;
    return GPUC_OK;
}

gpuc_status gp_keep_merge(struct gp_keep *keep, const struct gp_keep *other)
{
    if (!other)
        return GPUC_OK;
    for (size_t i = 0; i < other->count; i++)
        TRY(gp_keep_add(keep, other->kept[i]));
    keep->allocations += other->allocations;
    keep->frees += other->frees;
    return GPUC_OK;
}
