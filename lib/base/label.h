/*
 * Labels belong to handles. One outlives its handle until the slot gets another, so that the error for a use after
 * destroy has it too. A call mentions the handles that it is working on, and its error ends with their labels.
 */
#pragma once

#include "base/cleanup.h"

#include <gpuc/trace.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef char gp_label[GPUC_MAX_LABEL + 1];

extern atomic_bool gp_labels_exist;

/* False for want of memory. */
bool gp_label_set(uint64_t id, const char *label);

/* False, and "", if there is none. */
bool gp_label_get(uint64_t id, gp_label label);

COLD bool gp_mention(uint64_t id);
/* Not COLD, or gcc moves the return of every call that mentions a handle to the page of its errors. */
void gp_unmention(void);

static inline void gp_cleanup_mention(const bool *is_mentioned)
{
    if (GP_UNLIKELY(*is_mentioned))
        gp_unmention();
}

/* Until the block is left. */
#define MENTION(name, id)                              \
    GP_CLEANUP(gp_cleanup_mention)                     \
    __attribute__((unused)) bool name##_is_mentioned = \
        GP_UNLIKELY(atomic_load_explicit(&gp_labels_exist, memory_order_relaxed)) && gp_mention(id)

/* Appends ` [buffer "weights"]` for each, as far as they fit. */
void gp_append_mentions(char *message, size_t size);
