/* A copy is cut into chunks, which workers take from a common pile. A chunk fills a slot with pieces of one or more
 * runs.
 */
#include "core/stream_api.h"
#include "memory/copy.h"
#include "memory/range.h"
#include "memory/staging.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define MIN_CHUNK (256 * KIB)
#define WORKER_SHARE (512 * KIB) /* it does not pay to wake a helper for less */
#define UNCACHED_WRITE MIB       /* for chunks from here on, memcpy fills a slot faster than streaming stores do */
#define UNCACHED_READ (8 * MIB)  /* from here on, the caller would not find the bytes in the cache anyway */

enum { MOST_PIECES = 64, CACHE_LINE = 64 };

/* A byte of the list. */
struct place {
    const struct gp_staged_run *run;
    size_t offset;     /* in the run */
    uint64_t position; /* in all of them */
};

struct job {
    struct gp_staged_copy copy;
    bool uncached;
    size_t chunk_size;
    _Atomic uint64_t done;

    pthread_mutex_t lock; /* guards what follows */
    struct place next;
    /* The first byte that failed. All chunks before it have been taken, and so will arrive. */
    struct place end;
    int error; /* as gp_file_read() gives one, or 0 if the callback has cancelled */
};

struct chunk {
    size_t count;
    struct piece {
        struct place start;
        size_t size, at; /* in the slot */
    } pieces[MOST_PIECES];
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

/* It has no pieces when the pile is empty. For direct I/O, a piece lies in its blocks of the slot as in the file's. */
static void take_chunk(struct job *job, struct chunk *chunk)
{
    bool is_direct = job->copy.file && job->copy.file->is_direct;
    struct place *next = &job->next;
    LOCK(&job->lock);
    chunk->count = 0;
    for (size_t used = 0; next->position < job->end.position && chunk->count < MOST_PIECES;) {
        for (; next->offset == next->run->size; next->run++)
            next->offset = 0;
        size_t at = is_direct ? gp_round_up(used, GP_FILE_BLOCK) + (next->run->outer + next->offset) % GP_FILE_BLOCK
                              : gp_round_up(used, CACHE_LINE);
        if (at >= job->chunk_size)
            return;
        size_t size = gp_clamp(next->run->size - next->offset, 0, job->chunk_size - at);
        chunk->pieces[chunk->count++] = (struct piece){*next, size, at};
        next->offset += size;
        next->position += size;
        used = at + size;
    }
}

static void end_at(struct job *job, const struct place *place, int error)
{
    LOCK(&job->lock);
    place = place ? place : &job->next;
    if (place->position < job->end.position) {
        job->end = *place;
        job->error = error;
    }
}

/* Between a slot and the host's memory or the file. A failure leaves in the chunk only what comes before it. */
static void move_on_cpu(struct job *job, struct chunk *chunk, char *slot)
{
    const struct gp_staged_copy *copy = &job->copy;
    for (size_t i = 0; i < chunk->count; i++) {
        struct piece *piece = &chunk->pieces[i];
        uint64_t outer = piece->start.run->outer + piece->start.offset;
        char *inner = slot + piece->at;
        int error = 0;
        if (copy->file)
            error = (copy->upload ? gp_file_read : gp_file_write)(copy->file, inner, outer, &piece->size);
        else
            copy_on_cpu(copy->upload ? inner : gp_as_pointer(outer), copy->upload ? gp_as_pointer(outer) : inner,
                        piece->size, job->uncached);
        job->done += piece->size;
        if (error) {
            struct place start = piece->start;
            end_at(job, &(struct place){start.run, start.offset + piece->size, start.position + piece->size}, error);
            chunk->count = i + 1;
        }
    }
}

static gpuc_status move_on_bus(const struct job *job, const struct chunk *chunk, const char *slot,
                               struct gp_stream *stream, struct gp_event *moved)
{
    for (const struct piece *it = chunk->pieces; it < chunk->pieces + chunk->count; it++) {
        CUdeviceptr device = it->start.run->device + it->start.offset, inner = (uintptr_t)slot + it->at;
        TRY(gp_copy(stream, job->copy.upload ? device : inner, job->copy.upload ? inner : device, it->size,
                    it->start.run->cuts));
    }
    SUBMISSION(work);
    TRY(gp_submit_begin(&work, stream, GP_CAPTURABLE | GP_QUICK, "stage a copy on"));
    return SUBMIT(&work, cuEventRecord, moved->native, work.native);
}

static bool is_cancelled_at(const struct gp_staged_copy *copy, uint64_t done)
{
    copy->staging->reporter = pthread_self();
    bool is_cancelled = copy->desc.progress(copy->desc.data, done, copy->total);
    copy->staging->reporter = 0;
    return is_cancelled;
}

static void report_progress(struct job *job, int member)
{
    uint64_t done = job->done;
    if (!member && job->copy.desc.progress && done < job->copy.total && is_cancelled_at(&job->copy, done))
        end_at(job, NULL, 0);
}

static gpuc_status upload(struct job *job, int member, struct gp_stream *stream, char *slots[2])
{
    const struct gp_staging_worker *worker = &job->copy.staging->workers[member];
    struct chunk chunk;
    for (size_t turn = 0;; turn++) {
        if (turn >= 2)
            TRY(CU(cuEventSynchronize, worker->moved[turn % 2]->native));
        take_chunk(job, &chunk);
        if (!chunk.count)
            return GPUC_OK;
        move_on_cpu(job, &chunk, slots[turn % 2]);
        TRY(move_on_bus(job, &chunk, slots[turn % 2], stream, worker->moved[turn % 2]));
        report_progress(job, member);
    }
}

static gpuc_status download(struct job *job, int member, struct gp_stream *stream, char *slots[2])
{
    const struct gp_staging_worker *worker = &job->copy.staging->workers[member];
    struct chunk chunks[2];
    chunks[1].count = 0;
    for (int slot = 0;; slot = !slot) {
        take_chunk(job, &chunks[slot]);
        if (chunks[slot].count)
            TRY(move_on_bus(job, &chunks[slot], slots[slot], stream, worker->moved[slot]));
        if (chunks[!slot].count) {
            TRY(CU(cuEventSynchronize, worker->moved[!slot]->native));
            move_on_cpu(job, &chunks[!slot], slots[!slot]);
            report_progress(job, member);
        }
        if (!chunks[slot].count)
            return GPUC_OK;
    }
}

static gpuc_status run_worker(void *data, int member)
{
    struct job *job = data;
    struct gp_staging *staging = job->copy.staging;
    struct gp_stream *stream = member ? staging->workers[member].stream : job->copy.stream;
    char *first = (char *)staging->pinned->pointer + 2 * staging->slot_size * member;
    char *slots[2] = {first, first + staging->slot_size};
    IN_CONTEXT(staging->context);
    gpuc_status status = (job->copy.upload ? upload : download)(job, member, stream, slots);
    if (status == GPUC_OK)
        return job->copy.upload ? gp_stream_finish(stream) : GPUC_OK;
    end_at(job, NULL, 0);
    gp_mute_errors();
    gp_stream_finish(stream); /* the next copy must find the slots idle */
    gp_unmute_errors();
    return status;
}

static gpuc_status report_end(const struct job *job)
{
    const struct gp_staged_copy *copy = &job->copy;
    unsigned long long arrived = job->end.position, total = copy->total;
    if (copy->desc.arrived)
        *copy->desc.arrived = arrived;
    if (arrived == total) {
        if (copy->desc.progress)
            is_cancelled_at(copy, total);
        return GPUC_OK;
    }
    CHECK(job->error, GPUC_ERROR_CALLBACK,
          "the progress callback cancelled the copy; the first %llu of the list's %llu bytes have arrived", arrived,
          total);
    return gp_file_report(job->error, copy->upload, job->end.run - copy->runs, job->end.run->outer + job->end.offset,
                          arrived, total);
}

gpuc_status gp_staged_copy_run(const struct gp_staged_copy *copy)
{
    struct gp_staging *staging = copy->staging;
    struct job job = {
        .copy = *copy, .lock = PTHREAD_MUTEX_INITIALIZER, .next.run = copy->runs, .end.position = copy->total};
    size_t workers = gp_clamp(copy->total / WORKER_SHARE, 1, staging->worker_count);
    job.chunk_size = gp_clamp(copy->total / (4 * workers) / GP_MIN_SLOT * GP_MIN_SLOT, MIN_CHUNK, staging->slot_size);
    job.uncached = copy->upload ? job.chunk_size < UNCACHED_WRITE : copy->total >= UNCACHED_READ;
    /* The helpers have streams of their own, and the stream's work may be writing what the CPU is about to read. */
    if (workers > 1 || copy->upload)
        TRY(gp_stream_sync(copy->stream));
    LOCK(&staging->lock);
    TRY(gp_thread_pool_run(staging->threads, (int)workers - 1, run_worker, &job));
    return report_end(&job);
}
