/* Marks: arguments that say which bytes of a buffer some work reads or writes. */
#pragma once

#include "compute/arg_kind.h"
#include "memory/buffer.h"

/* A mark whose handle is alive. */
struct gp_mark {
    struct gp_buffer *buffer;
    size_t offset, size;
    enum gp_use use;
};

/* For messages: "argument 3 of rope" is {"rope", "argument", 3}. */
struct gp_arg_place {
    const char *owner, *noun;
    size_t number;
};

/* Checks that a kernel can have the buffer's bytes from `start` to `end`, and notes the use. */
gpuc_status gp_arg_use_buffer(struct gp_buffer *buffer, size_t start, size_t end, struct gp_arg_place place,
                              const struct gp_submission *work);

/* Gives the buffer that a plain argument names, or reports why there is none. */
gpuc_status gp_arg_find_buffer(uint64_t id, struct gp_arg_place place, struct gp_buffer **buffer);

gpuc_status gp_mark_check(const gpuc_arg *arg, struct gp_arg_place place, const struct gp_submission *work,
                          struct gp_mark *mark);

/* Those of a desc. */
gpuc_status gp_marks_check(const char *owner, const gpuc_arg *marks, size_t count, const struct gp_submission *work);

/* Some checked mark of these is in the same allocation as the buffer with that handle. */
bool gp_marks_name(const gpuc_arg *marks, size_t count, uint64_t buffer);

/* Adds a checked mark to the bytes of a recorded call. False if the call must stay in order with all others. */
bool gp_mark_add_to(const gpuc_arg *arg, struct gp_call_bytes *bytes);
