/*
 * The handle table. A slot holds the id that is live in it, so a look-up is one comparison. Slots sit in chunks that
 * never move or go away, so a look-up needs no lock.
 */
#pragma once

#include "base/guard.h"
#include "base/label.h"
#include "base/object.h"

enum { GP_CHUNK_SLOTS = 4096 };

struct gp_slot {
    _Atomic uint64_t id; /* a free slot keeps its generation, with a kind of 0 */
    union {
        void *object;
        uint32_t next_free;
    };
};

extern struct gp_slot *_Atomic gp_handle_chunks[GP_MAX_HANDLES / GP_CHUNK_SLOTS];

/* The slot that `id` names, whatever is in it now; or null. */
static inline struct gp_slot *gp_handle_slot(uint64_t id)
{
    uint32_t index = id % GP_MAX_HANDLES;
    struct gp_slot *chunk = atomic_load_explicit(&gp_handle_chunks[index / GP_CHUNK_SLOTS], memory_order_acquire);
    return GP_UNLIKELY(!chunk) ? NULL : &chunk[index % GP_CHUNK_SLOTS];
}

/* The slot in which `id` is live as a `kind`, or null. */
static inline struct gp_slot *gp_handle_find(uint64_t id, enum gp_kind kind)
{
    struct gp_slot *slot = gp_handle_slot(id);
    if (GP_UNLIKELY(id >> GP_KIND_SHIFT != kind || !slot))
        return NULL;
    return GP_UNLIKELY(atomic_load_explicit(&slot->id, memory_order_acquire) != id) ? NULL : slot;
}

/* Why a look-up failed, as the end of a sentence that begins with the handle: "was destroyed". */
const char *gp_handle_problem(uint64_t id, enum gp_kind kind);

/* Stores the object in the pointer variable at `object`. `role` names the argument in the error. */
static inline gpuc_status gp_handle_resolve(uint64_t id, enum gp_kind kind, const char *role, void *object)
{
    TRY(gp_guard());
    struct gp_slot *slot = gp_handle_find(id, kind);
    CHECK(slot, GPUC_ERROR_INVALID_HANDLE, "the %s %s", role, gp_handle_problem(id, kind));
    *(void **)object = slot->object;
    return GPUC_OK;
}

/* Declares `struct gp_TYPE *name` as the object behind `handle`, or returns. */
#define RESOLVE(type, name, handle) \
    MENTION(name, (handle).id);     \
    struct gp_##type *name;         \
    TRY(gp_handle_resolve((handle).id, GP_KIND_OF(handle), #name, &(name)))

/* Gives a handle to the object in the OWNED variable at `object`, and moves the reference into it. */
gpuc_status gp_handle_publish(void *object, uint64_t *id);

/* A new reference, or null if the handle is gone. Safe against a destroy on another thread. */
void *gp_handle_retain(uint64_t id, enum gp_kind kind);

/* These are called with the table locked, so they may read the object and must do little else. */
typedef void (*gp_handle_visitor)(uint64_t id, const void *object, void *data);
typedef void (*gp_handle_observer)(uint64_t id, const void *object, bool is_live);

void gp_handle_visit_all(gp_handle_visitor visit, void *data);

/* Tells `observer` of each live handle, and then of each that comes or goes. Null tells the last that all have gone. */
void gp_handle_observe(gp_handle_observer observer);

/* Retires the handle, and hands its reference to the pointer variable at `object`. A null handle gives null. */
gpuc_status gp_handle_take(uint64_t id, enum gp_kind kind, void *object);

/* Retires the handle and drops its reference. A null handle succeeds. */
gpuc_status gp_handle_destroy(uint64_t id, enum gp_kind kind);

/*
 * Spare objects, for handles that come and go too quickly to allocate and count each time. The table's lock guards it.
 * The objects hold their parent, so a parent that has a free list must close it when its own handle goes.
 */
struct gp_free_list {
    void *objects[16];
    size_t count;
    bool closed;
};

/* Retires the handle, and keeps its object if there is room. */
void gp_free_list_put(struct gp_free_list *list, uint64_t id, enum gp_kind kind);

/* A spare object, under a new handle; or null. */
void *gp_free_list_take(struct gp_free_list *list, uint64_t *id);

void gp_free_list_close(struct gp_free_list *list);
