/* All that the lower layers know of batches. lib/batch defines these functions. */
#pragma once

#include "core/stream.h"

/* What a call is about to do. From that follows which recorded calls must reach the driver first. */
struct gp_flush {
    const struct gp_stream *uses;   /* it queues work on this stream, asks about it, or gives it out */
    bool queues_wait;               /* as stream.h defines one */
    uint64_t frees_on;              /* devices whose memory or code it frees or changes, or whose work it all awaits */
    const struct gp_stream *spares; /* but it comes after the recorded calls of this one anyway */
    uint64_t blocks_on;             /* devices whose work its thread may wait for, or poll */
    const struct gp_context *waits_for;  /* the same for a context, whose waits may hold it up too */
    const struct gp_stream_place *up_to; /* only the waits before this place can */
    const char *function, *action;       /* as in a submission, to say what cut the batch of `uses` */
};

/*
 * Only with `uses` can it fail: with a recorded call of that stream that the driver has refused. It also notes that a
 * foreign function which is running on this thread does more than a replay would, unless that only takes the stream.
 */
gpuc_status gp_batches_flush(const struct gp_flush *flush);

#define FLUSH_BATCHES(...) (gp_any_batch_is_open() ? gp_batches_flush(&(const struct gp_flush){__VA_ARGS__}) : GPUC_OK)

/* Recording, for a submission whose stream `is_in_batch`. Each gives false if the call must be made the plain way. */

struct gp_submission;
struct gp_launch;
struct gpuc_launch_desc;
struct gpuc_arg;
bool gp_batch_record_launch(const struct gp_submission *work, uint64_t kernel_id, const struct gpuc_launch_desc *desc,
                            const struct gp_launch *launch, const struct gpuc_arg *args, size_t arg_count);

/* For a launch that is not recorded, on the simulator: that checks its marks all the same. */
CUresult gp_batch_launch_under_marks(CUstream stream, const struct gpuc_launch_desc *desc, struct gp_launch *launch,
                                     const struct gpuc_arg *args, size_t arg_count);

/* Without the buffers in which its sides lie, it stays in order with all other calls. */
struct gp_transfer;
struct gp_buffer;
bool gp_batch_record_transfer(const struct gp_submission *work, const struct gp_transfer *transfer,
                              const struct gp_buffer *to, const struct gp_buffer *from);

/* Pool memory is freed behind the recorded calls. Until then an allocation may have it: this gives it, or 0. */
bool gp_batch_record_free(const struct gp_submission *work, uint64_t pool, CUdeviceptr address, size_t size);
CUdeviceptr gp_batch_take_freed(const struct gp_submission *work, uint64_t pool, size_t size);

/* The handle is in a batch that records its calls. */
bool gp_batch_records(const struct gp_stream *stream);

/* Other code on this thread is given the native stream. */
void gp_batch_note_native(const struct gp_stream *stream);

/* Reports a refused call to a wait for the whole context, once. */
bool gp_batch_has_unreported(const struct gp_stream *origin);
gpuc_status gp_batch_tell_context(const struct gp_stream *origin);

/* For the destroy of a handle: ends its batch if one is open, and logs any failure. */
void gp_batch_abandon(struct gp_stream *stream);
