/*
 * Marks: arguments that say which bytes of a buffer some work reads or writes.
 *
 * A mark has the 128 bits of any argument. They hold an offset and a size of 41 bits each, and so only the slot of the
 * handle and 20 bits of its generation: a destroyed handle passes if its slot has been used again exactly 2^20 times.
 * The bits GP_ARG_MARK and GP_ARG_WRITES are bits 7 and 6 of the word that `kind` and `size` make.
 */
#pragma once

#include "compute/arg_kind.h"
#include "memory/buffer.h"

enum { GP_MARK_ID_BITS = 44, GP_MARK_NUMBER_BITS = 41, GP_MARK_LOW_OFFSET_BITS = 64 - GP_MARK_ID_BITS };

#define GP_LOW_BITS(count) (((uint64_t)1 << (count)) - 1)

struct gp_mark {
    struct gp_buffer *buffer; /* null if its handle has ended */
    size_t offset, size;
    enum gp_use use;
};

static inline struct gp_mark gp_mark_unpack(const gpuc_arg *arg)
{
    uint64_t word = (uint64_t)arg->size << 32 | arg->kind, rest = word >> 8 << 6 | (word & GP_LOW_BITS(6));
    const struct gp_slot *slot = gp_handle_slot(arg->bits);
    uint64_t id = slot ? atomic_load_explicit(&slot->id, memory_order_acquire) : 0;
    bool is_alive = id >> GP_KIND_SHIFT == GP_BUFFER && !((id ^ arg->bits) & GP_LOW_BITS(GP_MARK_ID_BITS));
    return (struct gp_mark){
        .buffer = is_alive ? slot->object : NULL,
        .offset = (rest >> GP_MARK_NUMBER_BITS) << GP_MARK_LOW_OFFSET_BITS | arg->bits >> GP_MARK_ID_BITS,
        .size = rest & GP_LOW_BITS(GP_MARK_NUMBER_BITS),
        .use = arg->kind & GP_ARG_WRITES ? GP_WRITE : GP_READ,
    };
}

/* For messages: "argument 3 of rope" is {"rope", "argument", 3}. */
struct gp_arg_place {
    const char *owner, *noun;
    size_t number;
};

/* Checks that a kernel can have the buffer's bytes from `start` to `end`, and notes the use. */
gpuc_status gp_arg_use_buffer(struct gp_buffer *buffer, size_t start, size_t end, struct gp_arg_place place,
                              const struct gp_submission *work);

/* Outside graphs, that has nothing to check of such a buffer; and nothing to note, unless a batch has pool memory. */
static inline bool gp_buffer_is_plain(const struct gp_buffer *buffer, const struct gp_context *context)
{
    return !buffer->elastic && !atomic_load_explicit(&buffer->is_handed_on, memory_order_relaxed) && !buffer->graph &&
           buffer->context == context;
}

/* Gives the buffer that a plain argument names, or reports why there is none. */
gpuc_status gp_arg_find_buffer(uint64_t id, struct gp_arg_place place, struct gp_buffer **buffer);

gpuc_status gp_mark_check(const gpuc_arg *arg, struct gp_arg_place place, const struct gp_submission *work,
                          struct gp_mark *mark);

/* Those of a desc. */
gpuc_status gp_marks_check(const char *owner, const gpuc_arg *marks, size_t count, const struct gp_submission *work);
