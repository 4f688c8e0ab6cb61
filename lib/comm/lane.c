/* Counting the operations of each stream, for the watchdog. */
#include "comm/comm.h"

/* Older NCCL launches on the caller's thread, and so under the lock. The stream's queue must not be full by then. */
enum { MOST_UNFINISHED = 64, ROOM_POLL_US = 20 };

gpuc_status gp_lane_claim(struct gp_comm *comm, struct gp_stream *caller, CUstream stream, uint64_t *lanes)
{
    struct gp_lane *found = NULL;
    for (int i = GPUC_MAX_COMM_STREAMS - 1; i >= 0 && !(found && found->stream == stream); i--)
        if (comm->lanes[i].stream == stream || !(*lanes >> i & 1 || gp_lane_is_busy(comm, &comm->lanes[i])))
            found = &comm->lanes[i];
    CHECK(found, GPUC_ERROR_LIMIT, "the communicator has unfinished operations on %d streams", GPUC_MAX_COMM_STREAMS);
    found->stream = stream;
    found->caller = caller;
    *lanes |= (uint64_t)1 << (found - comm->lanes);
    return GPUC_OK;
}

void gp_lanes_begin(struct gp_comm *comm, uint64_t lanes)
{
    if (lanes && !gp_comm_unfinished(comm))
        gp_comm_restart_clock(comm);
    FOR_EACH_LANE (lane, comm, lanes)
        lane->queued++;
}

gpuc_status gp_lane_queue_count(const struct gp_comm *comm, const struct gp_lane *lane, struct gp_submission *work)
{
    CUdeviceptr word = comm->words->address + (lane - comm->lanes) * sizeof lane->queued;
    return SUBMIT(work, cuStreamWriteValue64, work->native, word, lane->queued, 0);
}

static bool has_room(struct gp_comm *comm)
{
    LOCK(&comm->lock);
    return *comm->cause || comm->context->lost || gp_comm_unfinished(comm) < MOST_UNFINISHED;
}

void gp_lanes_await_room(struct gp_comm *comm)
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
    return comm->is_wrapped ? GPUC_OK : gp_lane_claim(comm, work->stream, work->native, &(uint64_t){0});
}

static gpuc_status count_run(struct gp_comm *comm, const struct gp_submission *work, uint64_t *lanes)
{
    LOCK(&comm->lock);
    TRY(gp_lane_claim(comm, work->stream, work->native, lanes));
    gp_lanes_begin(comm, *lanes);
    if (!comm->native) /* it was aborted while the run was being queued */
        gp_comm_mark_torn(comm);
    return GPUC_OK;
}

static gpuc_status after_run(void *object, struct gp_submission *work)
{
    struct gp_comm *comm = object;
    uint64_t lanes = 0;
    if (comm->is_wrapped)
        return GPUC_OK;
    TRY(count_run(comm, work, &lanes));
    if (gp_lane_queue_count(comm, &comm->lanes[__builtin_ctzll(lanes)], work) == GPUC_OK)
        return GPUC_OK;
    LOCK(&comm->lock);
    return gp_comm_fail(comm);
}

const struct gp_run_hook gp_comm_run_hook = {before_run, after_run};
