#include "memory/copy_list.h"

#include "memory/copy.h"
#include "memory/extents.h"
#include "memory/pointer.h"
#include "memory/range.h"

/* What has been found out about a buffer, so that its other runs need only a check of their bounds. */
struct side {
    uint64_t id;
    CUdeviceptr address, home;
    size_t plain_size; /* of the bytes that need no other check, and lie from `home` on */
    bool is_in_reach, is_on_host, is_of_device, has_cuts;
};

enum { KNOWN_SIDES = 8 };

struct sides {
    enum gp_use use;
    const char *role;
    struct gp_extents *extents;
    struct side known[KNOWN_SIDES];
};

static bool is_of_device(const struct gp_buffer *buffer)
{
    return gp_kind_is_vmm(buffer->kind) || buffer->kind == GPUC_MEMORY_POOL || buffer->kind == GPUC_MEMORY_HOST_POOL;
}

/* A kernel would fault where the driver's copy goes by way of the host, or gives an error. */
static bool is_in_reach(const struct gp_buffer *buffer, const struct gp_context *context)
{
    if (buffer->kind == GPUC_MEMORY_MANAGED && !context->has_concurrent_managed_access)
        return false;
    bool of_device = is_of_device(buffer) && buffer->kind != GPUC_MEMORY_HOST_POOL;
    bool is_near = buffer->device == context->device || buffer->kind == GPUC_MEMORY_PINNED;
    return (of_device ? buffer->context->device == context->device : buffer->context->id == context->id) && is_near &&
           !buffer->root->is_restricted && !(buffer->range && buffer->range->is_restricted);
}

/* The driver would refuse such a run only after others have been queued. */
static gpuc_status check_writable(const struct gp_buffer *buffer, const struct gp_submission *work, size_t offset,
                                  size_t size)
{
    const struct gp_range *range = buffer->range;
    if (!range || !range->is_restricted || range->context->device != work->context->device)
        return GPUC_OK;
    IN_CONTEXT(work->context);
    for (CUdeviceptr at = buffer->address + offset, end = at + size; at < end;
         at += range->granularity - (at - range->address) % range->granularity) {
        bool is_writable;
        TRY(gp_pointer_is_writable(at, &is_writable));
        CHECK(is_writable, GPUC_ERROR_NOT_PERMITTED, "device %d may not write at offset %llu of the destination",
              work->context->device, at - buffer->address);
    }
    return GPUC_OK;
}

static __attribute__((noinline)) gpuc_status check_fully(const struct gp_submission *work, struct sides *sides,
                                                         struct side *side, gpuc_buffer handle, size_t offset,
                                                         size_t size, size_t run)
{
    struct gp_buffer *buffer;
    TRY(gp_handle_resolve(handle.id, GP_BUFFER, sides->role, &buffer));
    TRY(gp_buffer_use(buffer, work, sides->use, offset, size, sides->role));
    if (sides->use == GP_WRITE)
        TRY(check_writable(buffer, work, offset, size));
    /* A graph must know which bytes of an elastic buffer it uses. */
    const struct gp_range *range = buffer->range;
    bool is_plain = !range || (buffer->elastic && !gp_buffer_absence(buffer) && !range->is_restricted &&
                               !range->aliases && !work->refs);
    int64_t distance = gp_aliases_distance(&buffer->root->aliases);
    *side = (struct side){
        .id = handle.id,
        .address = buffer->address,
        .home = buffer->address + (distance == GP_NO_HOME ? 0 : distance),
        .plain_size = is_plain ? gp_buffer_size(buffer) : 0,
        .is_in_reach = is_in_reach(buffer, work->context),
        .is_on_host = gp_buffer_is_on_host(buffer),
        .is_of_device = is_of_device(buffer),
        .has_cuts = gp_copy_cuts(buffer, NULL),
    };
    return gp_extents_add_bytes(sides->extents, buffer, offset, size, run);
}

static inline gpuc_status check_side(const struct gp_submission *work, struct sides *sides, gpuc_buffer handle,
                                     size_t offset, size_t size, size_t run, const struct side **out)
{
    struct side *side = &sides->known[handle.id % KNOWN_SIDES];
    *out = side;
    if (GP_UNLIKELY(side->id != handle.id || !size || !gp_fits(offset, size, side->plain_size)))
        return check_fully(work, sides, side, handle, offset, size, run);
    return gp_extents_add(sides->extents, side->home + offset, size, run);
}

static gpuc_status check_each(const struct gp_submission *work, const gpuc_copy_run *runs, size_t count,
                              struct gp_checked_run *checked, struct gp_extents *written, struct gp_extents *read,
                              size_t *index)
{
    struct sides destinations = {.use = GP_WRITE, .role = "destination", .extents = written};
    struct sides sources = {.use = GP_READ, .role = "source", .extents = read};
    for (size_t i = 0; i < count; i++) {
        const gpuc_copy_run *run = &runs[ *index = i];
        const struct side *to, *from;
        TRY(check_side(work, &destinations, run->to, run->to_offset, run->size, i, &to));
        TRY(check_side(work, &sources, run->from, run->from_offset, run->size, i, &from));
        checked[i] = (struct gp_checked_run){
            .to = to->address + run->to_offset,
            .from = from->address + run->from_offset,
            .size = run->size,
            .is_in_reach = to->is_in_reach && from->is_in_reach,
            .has_host_side = to->is_on_host || from->is_on_host,
            .is_on_host = to->is_on_host && from->is_on_host,
            .is_of_device = to->is_of_device || from->is_of_device,
            .has_cuts = to->has_cuts || from->has_cuts,
        };
    }
    return GPUC_OK;
}

gpuc_status gp_copy_list_check(const struct gp_submission *work, const gpuc_copy_run *runs, size_t count,
                               struct gp_checked_run *checked)
{
    EXTENTS(written);
    EXTENTS(read);
    TRY(gp_extents_reserve(&written, count));
    TRY(gp_extents_reserve(&read, count));
    struct gp_saved_error failure;
    size_t index = 0;
    gp_runs_begin_checks(&failure);
    gpuc_status status = check_each(work, runs, count, checked, &written, &read, &index);
    TRY(gp_runs_end_checks(&failure, status, index));
    return gp_extents_check_apart(&written, &read);
}

gpuc_status gp_copy_list_can_batch(struct gp_submission *work, bool *can_batch)
{
    bool is_captured = false;
    *can_batch = HAS(cuMemcpyBatchAsync) && work->stream->kind != GPUC_STREAM_LEGACY;
    if (*can_batch)
        TRY(gp_submit_is_captured(work, &is_captured));
    *can_batch &= !is_captured;
    return GPUC_OK;
}

static bool is_for_driver(const struct gp_checked_run *run)
{
    return run->size && !run->is_for_kernel;
}

/* On a green context's stream, cuMemcpyBatchAsync of driver 580 crashes on VMM and pool memory. */
static bool goes_batched(const struct gp_submission *work, const struct gp_checked_run *run)
{
    return !run->has_cuts && !(run->is_of_device && work->partition);
}

static gpuc_status submit_batched(struct gp_submission *work, const struct gp_checked_run *checked, size_t count,
                                  size_t most, size_t *batched)
{
    enum { MOST_AT_ONCE = 1024 }; /* with thousands of uneven sizes, driver 580 faults or crashes */
    AUTO_FREE CUdeviceptr *to = NULL;
    ALLOCATE(to, 3 * most);
    CUdeviceptr *from = to + most;
    size_t *sizes = (size_t *)(from + most), first = 0, failed;
    for (const struct gp_checked_run *it = checked; it < checked + count; it++) {
        if (!is_for_driver(it) || !goes_batched(work, it))
            continue;
        TRY(gp_submit_prepare(work)); /* each takes a place in the stream's queue */
        to[*batched] = it->to;
        from[*batched] = it->from;
        sizes[(*batched)++] = it->size;
    }
    CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    for (size_t at = 0; at < *batched; at += MOST_AT_ONCE) {
        size_t now = *batched - at < MOST_AT_ONCE ? *batched - at : MOST_AT_ONCE;
        CUresult result =
            RAW(cuMemcpyBatchAsync, to + at, from + at, sizes + at, now, &in_order, &first, 1, &failed, work->native);
        TRY(gp_check_transfer(result, "cuMemcpyBatchAsync", work->context));
    }
    return GPUC_OK;
}

gpuc_status gp_copy_list_submit(struct gp_submission *work, const gpuc_copy_run *runs,
                                const struct gp_checked_run *checked, size_t count, size_t batched,
                                struct gp_copy_counts *counts)
{
    if (batched)
        TRY(submit_batched(work, checked, count, batched, &counts->batched));
    for (size_t i = 0; i < count; i++) {
        const struct gp_checked_run *it = &checked[i];
        if (!is_for_driver(it) || (batched && goes_batched(work, it)))
            continue;
        struct gp_transfer copy = {.to = it->to, .from = it->from, .size = it->size};
        bool may_record = work->stream->is_in_batch && !work->native && !work->refs;
        if (may_record || it->has_cuts) {
            TRY(gp_copy_check(work, runs[i].to, runs[i].to_offset, runs[i].from, runs[i].from_offset, it->size, &copy));
            TRY(gp_transfer_submit(work, copy, NULL, NULL));
        } else {
            TRY(gp_submit_prepare(work));
            TRY(gp_transfer_queue(work->context, work->native, &copy));
        }
        counts->single++;
    }
    return GPUC_OK;
}
