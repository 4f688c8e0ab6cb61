/*
 * A copy is cut into chunks, which lanes take from a common pile. A lane is a thread with a stream and two pinned
 * slots: while the bus moves one slot, the CPU fills or empties the other.
 */
#include "base/desc.h"
#include "base/thread_pool.h"
#include "core/event.h"
#include "core/stream_api.h"
#include "memory/allocate.h"
#include "memory/copy.h"
#include "memory/pointer.h"

#include <gpuc/staging.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define DEFAULT_THREADS 16
#define DEFAULT_PINNED_SIZE (128 * MIB)
#define MIN_SLOT (64 * KIB)
#define MAX_SLOT (4 * MIB) /* each chunk costs the driver about 10 us, during which the other lanes cannot call it */
#define MIN_CHUNK (256 * KIB)
#define LANE_SHARE (512 * KIB)  /* it does not pay to wake a helper for less */
#define PLAIN_WRITE (4 * MIB)   /* below this, the driver's own path is as fast */
#define UNCACHED_WRITE MIB      /* for chunks from here on, memcpy fills a slot faster than streaming stores do */
#define UNCACHED_READ (8 * MIB) /* from here on, the caller would not find the bytes in the cache anyway */

struct lane {
    struct gp_stream *stream;
    struct gp_event *moved[2]; /* the bus is done with the slot */
};

struct gp_staging {
    struct gp_object object;
    struct gp_context *context;
    pthread_mutex_t lock; /* held for a whole copy */
    struct gp_thread_pool *threads;
    struct gp_buffer *pinned;
    size_t slot_size;
    int lane_count;
    struct lane *lanes;
};

struct job {
    struct gp_staging *staging;
    struct gp_stream *stream; /* the caller's, which lane 0 uses as its own */
    bool upload, uncached;
    uint8_t cuts; /* as in gp_transfer */
    CUdeviceptr device;
    char *host;
    size_t size, chunk_size;
    atomic_size_t next;
};

struct chunk {
    size_t offset, size;
};

/* Streaming stores skip reading each line before overwriting it. The CPU's own prefetch stops at each page's end. */
static void copy_on_cpu(char *to, const char *from, size_t size, bool uncached)
{
    size_t done = 0;
#ifdef __SSE2__
    if (uncached && size >= 128) {
        done = -(uintptr_t)to % 64;
        memcpy(to, from, done);
        for (; size - done >= 64; done += 64) {
            if (size - done > 4096)
                _mm_prefetch(from + done + 4096, _MM_HINT_T1);
            for (int i = 0; i < 4; i++)
                _mm_stream_si128((__m128i *)(to + done) + i, _mm_loadu_si128((const __m128i *)(from + done) + i));
        }
        _mm_sfence();
    }
#else
    (void)uncached;
#endif
    memcpy(to + done, from + done, size - done);
}

/* A size of 0 when the pile is empty. */
static struct chunk take_chunk(struct job *job)
{
    size_t offset = atomic_fetch_add(&job->next, job->chunk_size);
    size_t left = offset < job->size ? job->size - offset : 0;
    return (struct chunk){offset, left < job->chunk_size ? left : job->chunk_size};
}

static gpuc_status move(const struct job *job, CUdeviceptr to, CUdeviceptr from, size_t size, struct gp_stream *stream,
                        struct gp_event *moved)
{
    TRY(gp_copy(stream, to, from, size, job->cuts));
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE | GP_QUICK, "stage a copy on"));
    return SUBMIT(&work, cuEventRecord, moved->native, work.native);
}

static gpuc_status upload(struct job *job, const struct lane *lane, struct gp_stream *stream, char *slots[2])
{
    for (size_t turn = 0;; turn++) {
        if (turn >= 2)
            TRY(CU(cuEventSynchronize, lane->moved[turn % 2]->native));
        struct chunk chunk = take_chunk(job);
        if (!chunk.size)
            return GPUC_OK;
        copy_on_cpu(slots[turn % 2], job->host + chunk.offset, chunk.size, job->uncached);
        TRY(move(job, job->device + chunk.offset, (uintptr_t)slots[turn % 2], chunk.size, stream,
                 lane->moved[turn % 2]));
    }
}

static gpuc_status download(struct job *job, const struct lane *lane, struct gp_stream *stream, char *slots[2])
{
    struct chunk arriving = {0};
    for (int slot = 0;; slot = !slot) {
        struct chunk next = take_chunk(job);
        if (next.size)
            TRY(move(job, (uintptr_t)slots[slot], job->device + next.offset, next.size, stream, lane->moved[slot]));
        if (arriving.size) {
            TRY(CU(cuEventSynchronize, lane->moved[!slot]->native));
            copy_on_cpu(job->host + arriving.offset, slots[!slot], arriving.size, job->uncached);
        }
        if (!next.size)
            return GPUC_OK;
        arriving = next;
    }
}

static gpuc_status run_lane(void *data, int member)
{
    struct job *job = data;
    struct gp_staging *staging = job->staging;
    const struct lane *lane = &staging->lanes[member];
    struct gp_stream *stream = member ? lane->stream : job->stream;
    char *first = (char *)staging->pinned->pointer + 2 * staging->slot_size * member;
    char *slots[2] = {first, first + staging->slot_size};
    IN_CONTEXT(staging->context);
    gpuc_status status = job->upload ? upload(job, lane, stream, slots) : download(job, lane, stream, slots);
    if (status == GPUC_OK)
        return job->upload ? gp_stream_finish(stream) : GPUC_OK;
    job->next = job->size;
    gp_mute_errors();
    gp_stream_finish(stream); /* the next copy must find the slots idle */
    gp_unmute_errors();
    return status;
}

static size_t clamp(size_t value, size_t low, size_t high)
{
    return value > high ? high : value > low ? value : low < high ? low : high;
}

static gpuc_status run_job(struct job *job)
{
    struct gp_staging *staging = job->staging;
    size_t lanes = clamp(job->size / LANE_SHARE, 1, staging->lane_count);
    job->chunk_size = clamp(job->size / (4 * lanes) / MIN_SLOT * MIN_SLOT, MIN_CHUNK, staging->slot_size);
    job->uncached = job->upload ? job->chunk_size < UNCACHED_WRITE : job->size >= UNCACHED_READ;
    /* The helpers have streams of their own. */
    if (lanes > 1)
        TRY(gp_stream_sync(job->stream));
    LOCK(&staging->lock);
    return gp_thread_pool_run(staging->threads, (int)lanes - 1, run_lane, job);
}

static gpuc_status read_through_one_slot(const struct job *job)
{
    struct gp_staging *staging = job->staging;
    LOCK(&staging->lock);
    TRY(gp_copy(job->stream, staging->pinned->address, job->device, job->size, job->cuts));
    TRY(gp_stream_finish(job->stream));
    memcpy(job->host, staging->pinned->pointer, job->size);
    return GPUC_OK;
}

static gpuc_status choose_and_run(struct job *job)
{
    CUdeviceptr data = (uintptr_t)job->host;
    struct gp_pointer host;
    TRY(gp_pointer_describe(job->staging->context, data, &host));
    /* The driver refuses bytes that begin in pinned pages and end outside them. */
    bool pageable = host.kind == GPUC_MEMORY_PAGEABLE,
         pinned = !pageable && gp_fits(data - host.base, job->size, host.size);
    bool on_device = host.kind == GPUC_MEMORY_DEVICE || host.kind == GPUC_MEMORY_VMM || host.kind == GPUC_MEMORY_POOL;
    if (job->upload && job->size < PLAIN_WRITE && (pageable || on_device))
        return gp_copy(job->stream, job->device, data, job->size, job->cuts);
    REQUIRE(!on_device, "`data` points to device memory; use gpuc_buffer_copy()");
    if (!job->upload && job->size <= MIN_SLOT)
        return read_through_one_slot(job);
    if (!pinned)
        return run_job(job);
    if (job->upload)
        return gp_copy(job->stream, job->device, data, job->size, job->cuts);
    TRY(gp_copy(job->stream, data, job->device, job->size, job->cuts));
    return gp_stream_finish(job->stream);
}

static gpuc_status transfer(gpuc_stream stream_handle, gpuc_staging handle, gpuc_buffer buffer_handle, size_t offset,
                            char *data, size_t size, bool upload)
{
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(staging, staging, handle);
    RESOLVE(buffer, buffer, buffer_handle);
    REQUIRE(stream->context->id == staging->context->id,
            "the stream and the staging object belong to different contexts");
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_MAY_BLOCK | (upload ? 0 : GP_TELLS_DONE), "stage a copy on"));
    TRY(gp_buffer_use(buffer, &work, upload ? GP_WRITE : GP_READ, offset, size, "buffer"));
    if (size) {
        REQUIRE_POINTER(data);
        TRY(gp_submit_reach(&work));
        uint8_t cuts = upload ? gp_copy_cuts(buffer, NULL) : gp_copy_cuts(NULL, buffer);
        TRY(choose_and_run(&(struct job){.staging = staging,
                                         .stream = stream,
                                         .upload = upload,
                                         .cuts = cuts,
                                         .device = buffer->address + offset,
                                         .host = data,
                                         .size = size}));
    }
    return gp_submit_done(&work);
}

gpuc_status gpuc_staging_write(gpuc_stream stream, gpuc_staging staging, gpuc_buffer buffer, size_t offset,
                               const void *data, size_t size)
{
    return transfer(stream, staging, buffer, offset, (char *)data, size, true);
}

gpuc_status gpuc_staging_read(gpuc_stream stream, gpuc_staging staging, gpuc_buffer buffer, size_t offset, void *data,
                              size_t size)
{
    return transfer(stream, staging, buffer, offset, data, size, false);
}

static void finalize_staging(void *object)
{
    struct gp_staging *staging = object;
    gp_thread_pool_destroy(staging->threads);
    for (int i = 0; i < staging->lane_count; i++) {
        gp_release(staging->lanes[i].stream);
        gp_release(staging->lanes[i].moved[0]);
        gp_release(staging->lanes[i].moved[1]);
    }
    gp_release(staging->pinned);
    free(staging->lanes);
    pthread_mutex_destroy(&staging->lock);
}

static const struct gp_class staging_class = {GP_STAGING, sizeof(struct gp_staging), finalize_staging};

gpuc_status gpuc_staging_create(gpuc_context handle, const gpuc_staging_desc *given, gpuc_staging *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_staging_desc, desc, given, 0);
    CHECK(desc.threads <= GPUC_MAX_STAGING_THREADS, GPUC_ERROR_LIMIT, "%zu threads were asked for, and the limit is %d",
          desc.threads, GPUC_MAX_STAGING_THREADS);
    size_t pinned_size = desc.pinned_size ? desc.pinned_size : DEFAULT_PINNED_SIZE;
    size_t affordable = pinned_size / (2 * MIN_SLOT);
    size_t threads = desc.threads ? desc.threads : clamp(gp_usable_cores(), 1, clamp(affordable, 1, DEFAULT_THREADS));
    REQUIRE(threads <= affordable, "pinned_size is %zu, and each of the %zu threads needs %zu", pinned_size, threads,
            2 * MIN_SLOT);

    OWNED(struct gp_staging) staging = NULL;
    TRY(gp_object_create(&staging_class, context, &staging));
    pthread_mutex_init(&staging->lock, NULL);
    staging->context = context;
    staging->slot_size = clamp(pinned_size / (2 * threads) / MIN_SLOT * MIN_SLOT, MIN_SLOT, MAX_SLOT);
    TRY(gp_buffer_create(context, 2 * threads * staging->slot_size, (gpuc_buffer_desc){.kind = GPUC_MEMORY_PINNED},
                         &staging->pinned));
    ALLOCATE(staging->lanes, threads);
    staging->lane_count = (int)threads;
    for (struct lane *lane = staging->lanes; lane < staging->lanes + threads; lane++) {
        if (lane != staging->lanes)
            TRY(gp_stream_create(context, &lane->stream));
        TRY(gp_event_create(context, 0, &lane->moved[0]));
        TRY(gp_event_create(context, 0, &lane->moved[1]));
    }
    TRY(gp_thread_pool_create((int)threads - 1, &staging->threads));
    return gp_handle_publish(&staging, &out->id);
}

gpuc_status gpuc_staging_destroy(gpuc_staging handle)
{
    return gp_handle_destroy(handle.id, GP_STAGING);
}

gpuc_status gpuc_staging_get_info(gpuc_staging handle, gpuc_staging_info *out)
{
    OUTPUT_INFO(gpuc_staging_info, out);
    RESOLVE(staging, staging, handle);
    gpuc_staging_info info = {.threads = staging->lane_count, .pinned_size = gp_buffer_size(staging->pinned)};
    WRITE_INFO(out, info);
    return GPUC_OK;
}
