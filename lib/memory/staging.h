/* A staging object, and a copy through it. */
#pragma once

#include "base/thread_pool.h"
#include "core/event.h"
#include "memory/buffer.h"
#include "memory/file.h"

#include <gpuc/staging.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GP_MIN_SLOT (64 * KIB) /* slots are multiples of it */

/* A thread with a stream and two pinned slots: while the bus moves one slot, the CPU fills or empties the other. */
struct gp_staging_worker {
    struct gp_stream *stream;
    struct gp_event *moved[2]; /* the bus is done with the slot */
};

struct gp_staging {
    struct gp_object object;
    struct gp_context *context;
    pthread_mutex_t lock;       /* held for a whole copy */
    _Atomic pthread_t reporter; /* that is in a progress callback, with the lock held */
    struct gp_thread_pool *threads;
    struct gp_buffer *pinned;
    size_t slot_size;
    int worker_count;
    struct gp_staging_worker *workers;
};

struct gp_staged_run {
    CUdeviceptr device;
    uint64_t outer; /* an address on the host, or an offset in the file */
    size_t size;
    uint8_t cuts; /* as in gp_transfer */
};

struct gp_staged_copy {
    struct gp_staging *staging;
    struct gp_stream *stream; /* the caller's, which worker 0 uses as its own */
    bool upload;
    struct gp_file *file; /* or null */
    const struct gp_staged_run *runs;
    size_t count;
    uint64_t total;
    gpuc_staging_list_desc desc;
};

/* Checks that the two go together, and begins the submission. */
gpuc_status gp_staging_begin(struct gp_submission *work, struct gp_stream *stream, const struct gp_staging *staging,
                             bool upload);

/* The stream has been reached. It is complete on return. */
gpuc_status gp_staged_copy_run(const struct gp_staged_copy *copy);

static inline size_t gp_clamp(size_t value, size_t low, size_t high)
{
    return value > high ? high : value > low ? value : low < high ? low : high;
}
