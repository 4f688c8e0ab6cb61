/* Counting the operations of each stream, for the watchdog. */
#include "comm/comm.h"

/* Older NCCL launches on the caller's thread, and so under the lock. The stream's queue must not be full by then. */
enum { MOST_UNFINISHED = 64, ROOM_POLL_US = 20 };

gpuc_status gp_tally_claim(struct gp_comm *comm, struct gp_stream *caller, CUstream stream, uint64_t *tallies)
{
    struct gp_tally *found = NULL;
    for (int i = GPUC_MAX_COMM_STREAMS - 1; i >= 0 && !(found && found->stream == stream); i--)
        if (comm->tallies[i].stream == stream || !(*tallies >> i & 1 || gp_tally_is_busy(comm, &comm->tallies[i])))
            found = &comm->tallies[i];
    CHECK(found, GPUC_ERROR_LIMIT, "the communicator has unfinished operations on %d streams", GPUC_MAX_COMM_STREAMS);
    found->stream = stream;
    found->caller = caller;
    *tallies |= (uint64_t)1 << (found - comm->tallies);
    return GPUC_OK;
}

void gp_tallies_begin(struct gp_comm *comm, uint64_t tallies)
{
    if (tallies && !gp_comm_unfinished(comm))
        gp_comm_restart_clock(comm);
    FOR_EACH_TALLY(tally, comm, tallies)
    tally->queued++;
}

gpuc_status gp_tally_queue_count(const struct gp_comm *comm, const struct gp_tally *tally, struct gp_submission *work)
{
    CUdeviceptr word = comm->words->address + (tally - comm->tallies) * sizeof tally->queued;
    return SUBMIT(work, cuStreamWriteValue64, work->native, word, tally->queued, 0);
}

static bool has_room(struct gp_comm *comm)
{
    LOCK(&comm->lock);
    return *comm->cause || comm->context->lost || gp_comm_unfinished(comm) < MOST_UNFINISHED;
}

void gp_tallies_await_room(struct gp_comm *comm)
{
    while (!has_room(comm))
        usleep(ROOM_POLL_US);
}

static gpuc_status before_run(void *object, struct gp_submission *work)
{
    struct gp_comm *comm = object;
    LOCK(&comm->lock);
    TRY(gp_comm_require_alive(comm));
    REQUIRE(work->stream->kind != GPUC_STREAM_PER_THREAD, "a communicator cannot watch the per-thread stream");
    return comm->is_wrapped ? GPUC_OK : gp_tally_claim(comm, work->stream, work->native, &(uint64_t){0});
}

static gpuc_status count_run(struct gp_comm *comm, const struct gp_submission *work, uint64_t *tallies)
{
    LOCK(&comm->lock);
    TRY(gp_tally_claim(comm, work->stream, work->native, tallies));
    gp_tallies_begin(comm, *tallies);
    if (!comm->native) /* it was aborted while the run was being queued */
        gp_comm_note_lost_peer(comm);
    return GPUC_OK;
}

static gpuc_status after_run(void *object, struct gp_submission *work)
{
    struct gp_comm *comm = object;
    uint64_t tallies = 0;
    if (comm->is_wrapped)
        return GPUC_OK;
    TRY(count_run(comm, work, &tallies));
    if (gp_tally_queue_count(comm, &comm->tallies[__builtin_ctzll(tallies)], work) == GPUC_OK)
        return GPUC_OK;
    LOCK(&comm->lock);
    return gp_comm_fail(comm);
}

const struct gp_run_hook gp_comm_run_hook = {before_run, after_run};
