/*
 * Pool memory that is freed in the middle of a part. The driver must not hear of that before it has the part, so the
 * batch keeps the memory until then, and hands it to the next allocation of that size on the stream.
 */
#include "batch/batch.h"

/* Kept memory is of no use to allocations of other sizes. Work on more than this is too long for a cut to matter. */
enum { MOST_KEPT = 64 << 20 };

bool gp_batch_record_free(const struct gp_submission *work, uint64_t pool, CUdeviceptr address, size_t size)
{
    struct gp_batch *batch = gp_batch_of(work);
    if (!batch)
        return false;
    LOCK(&batch->lock);
    if (!batch->part.calls.count || batch->freed_count == GP_COUNT(batch->freed) ||
        batch->freed_size + size > MOST_KEPT || !gp_batch_reserve(batch, work, 1, 0))
        return false;
    batch->freed[batch->freed_count++] = (struct gp_freed){pool, address, size};
    batch->freed_size += size;
    return true;
}

CUdeviceptr gp_batch_take_freed(const struct gp_submission *work, uint64_t pool, size_t size)
{
    struct gp_batch *batch = work->stream->origin->batch;
    LOCK(&batch->lock);
    for (size_t i = batch->freed_count; i--;) {
        struct gp_freed found = batch->freed[i];
        if (found.pool == pool && found.size == size) {
            batch->freed[i] = batch->freed[--batch->freed_count];
            batch->freed_size -= size;
            return found.address;
        }
    }
    return 0;
}

void gp_scratch_free(struct gp_batch *batch, const CUstream *native)
{
    for (const struct gp_freed *it = batch->freed; it < batch->freed + batch->freed_count; it++)
        (void)(native ? CU(cuMemFreeAsync, it->address, *native) : CU(cuMemFree, it->address));
    gp_stream_count_calls(batch->stream, batch->freed_count);
    batch->freed_count = batch->freed_size = 0;
}
