#include "base/handle.h"

#define GENERATION_ONE ((uint64_t)1 << GP_SLOT_BITS)
#define GENERATION_MASK ((uint64_t)UINT32_MAX << GP_SLOT_BITS)
#define NO_SLOT UINT32_MAX

struct gp_slot *_Atomic gp_handle_chunks[GP_MAX_HANDLES / GP_CHUNK_SLOTS];

static struct {
    pthread_mutex_t lock;
    uint32_t first_free;
    uint32_t used; /* slots below this have been handed out at least once */
    atomic_size_t live;
    gp_handle_observer observer;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER, .first_free = NO_SLOT};

static struct gp_slot *slot_at(uint32_t index)
{
    struct gp_slot *chunk = gp_handle_chunks[index / GP_CHUNK_SLOTS];
    return chunk ? &chunk[index % GP_CHUNK_SLOTS] : NULL;
}

const char *gp_handle_problem(uint64_t id, enum gp_kind kind)
{
    if (!id)
        return "is a null handle";
    uint64_t its_kind = id >> GP_KIND_SHIFT, generation = id & GENERATION_MASK;
    const struct gp_slot *slot = slot_at(id % GP_MAX_HANDLES);
    if (!its_kind || its_kind >= GP_KIND_END || !slot || !generation || generation > (slot->id & GENERATION_MASK))
        return "is not a handle; was it left uninitialised?";
    if (its_kind != kind)
        return gp_handle_mix_up(its_kind);
    if (kind == GP_NODE)
        return "went with its graph, which was destroyed";
    return kind == GP_KERNEL ? "went with its module, which was destroyed" : "was destroyed";
}

/* Call with the lock held. NO_SLOT if the table is full or cannot grow. */
static uint32_t claim_slot(void)
{
    uint32_t index = table.first_free;
    if (index != NO_SLOT) {
        table.first_free = slot_at(index)->next_free;
        return index;
    }
    if (table.used == GP_MAX_HANDLES)
        return NO_SLOT;
    if (!slot_at(table.used))
        gp_handle_chunks[table.used / GP_CHUNK_SLOTS] = calloc(GP_CHUNK_SLOTS, sizeof(struct gp_slot));
    return slot_at(table.used) ? table.used++ : NO_SLOT;
}

/* Call with the lock held, which makes a locked instruction needless. */
static void count_live(size_t change)
{
    size_t live = atomic_load_explicit(&table.live, memory_order_relaxed);
    atomic_store_explicit(&table.live, live + change, memory_order_relaxed);
}

/* Call with the lock held. Takes over the reference, unless it returns 0 for want of a slot. */
static uint64_t insert(struct gp_object *object)
{
    uint32_t index = claim_slot();
    if (index == NO_SLOT)
        return 0;
    struct gp_slot *slot = slot_at(index);
    uint64_t old = atomic_load_explicit(&slot->id, memory_order_relaxed);
    uint64_t id = (uint64_t)object->class->kind << GP_KIND_SHIFT | ((old & GENERATION_MASK) + GENERATION_ONE) | index;
    slot->object = object;
    atomic_store_explicit(&slot->id, id, memory_order_release);
    count_live(1);
    if (GP_UNLIKELY(table.observer))
        table.observer(id, object, true);
    return id;
}

gpuc_status gp_handle_publish(void *object, uint64_t *id)
{
    pthread_mutex_lock(&table.lock);
    *id = insert(*(void **)object);
    bool full = table.used == GP_MAX_HANDLES;
    pthread_mutex_unlock(&table.lock);
    CHECK(*id || !full, GPUC_ERROR_LIMIT, "all %d handles are in use", GP_MAX_HANDLES);
    CHECK(*id, GPUC_ERROR_OUT_OF_MEMORY, "out of host memory");
    *(void **)object = NULL;
    return GPUC_OK;
}

void *gp_handle_retain(uint64_t id, enum gp_kind kind)
{
    LOCK(&table.lock);
    struct gp_slot *slot = gp_handle_find(id, kind);
    return slot ? gp_retain(slot->object) : NULL;
}

/* Call with the lock held. */
static void visit_all(gp_handle_visitor visit, void *data)
{
    for (uint32_t index = 0; index < table.used; index++) {
        const struct gp_slot *slot = slot_at(index);
        if (slot->id >> GP_KIND_SHIFT)
            visit(slot->id, slot->object, data);
    }
}

void gp_handle_visit_all(gp_handle_visitor visit, void *data)
{
    LOCK(&table.lock);
    visit_all(visit, data);
}

static void tell_observer(uint64_t id, const void *object, void *is_live)
{
    table.observer(id, object, *(const bool *)is_live);
}

void gp_handle_observe(gp_handle_observer observer)
{
    LOCK(&table.lock);
    if (table.observer)
        visit_all(tell_observer, &(bool){false});
    table.observer = observer;
    if (observer)
        visit_all(tell_observer, &(bool){true});
}

/* Call with the lock held. */
static void *retire(uint64_t id, enum gp_kind kind)
{
    struct gp_slot *slot = gp_handle_find(id, kind);
    if (!slot)
        return NULL;
    void *object = slot->object;
    atomic_store_explicit(&slot->id, id & GENERATION_MASK, memory_order_release);
    /* A slot that has run out of generations is never used again, so no id ever comes back. */
    if ((id & GENERATION_MASK) != GENERATION_MASK) {
        slot->next_free = table.first_free;
        table.first_free = id % GP_MAX_HANDLES;
    }
    count_live((size_t)-1);
    if (GP_UNLIKELY(table.observer))
        table.observer(id, object, false);
    return object;
}

gpuc_status gp_handle_take(uint64_t id, enum gp_kind kind, void *object)
{
    *(void **)object = NULL;
    if (!id)
        return GPUC_OK;
    TRY(gp_guard());
    MENTION(handle, id);
    pthread_mutex_lock(&table.lock);
    *(void **)object = retire(id, kind);
    pthread_mutex_unlock(&table.lock);
    CHECK(*(void **)object, GPUC_ERROR_INVALID_HANDLE, "the %s %s", gp_handle_name(kind), gp_handle_problem(id, kind));
    return GPUC_OK;
}

gpuc_status gp_handle_destroy(uint64_t id, enum gp_kind kind)
{
    OWNED(void) object = NULL;
    return gp_handle_take(id, kind, &object);
}

void gp_free_list_put(struct gp_free_list *list, uint64_t id, enum gp_kind kind)
{
    pthread_mutex_lock(&table.lock);
    OWNED(void) object = retire(id, kind);
    if (object && !list->closed && list->count < GP_COUNT(list->objects)) {
        list->objects[list->count++] = object;
        object = NULL;
    }
    pthread_mutex_unlock(&table.lock);
}

void *gp_free_list_take(struct gp_free_list *list, uint64_t *id)
{
    pthread_mutex_lock(&table.lock);
    *id = list->count ? insert(list->objects[list->count - 1]) : 0;
    void *object = *id ? list->objects[--list->count] : NULL;
    pthread_mutex_unlock(&table.lock);
    return object;
}

void gp_free_list_close(struct gp_free_list *list)
{
    pthread_mutex_lock(&table.lock);
    size_t count = list->count;
    list->count = 0;
    list->closed = true;
    pthread_mutex_unlock(&table.lock);
    while (count)
        gp_release(list->objects[--count]);
}

size_t gpuc_live_handles(void)
{
    return table.live;
}
