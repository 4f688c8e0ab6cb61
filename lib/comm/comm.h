/*
 * NCCL runs in its non-blocking mode, the only one in which a wait for other ranks can be given up. After each
 * operation the stream writes a count to the host, by which a watchdog sees progress without calling the driver.
 */
#pragma once

#include "base/deadline.h"
#include "comm/nccl.h"
#include "memory/buffer.h"

/* A stream that has had operations. */
struct gp_tally {
    CUstream stream;
    struct gp_stream *caller; /* not held, and used only by the call that queues on it */
    uint64_t queued;          /* what its word will come to */
};

struct gp_comm {
    struct gp_object object;
    struct gp_context *context;
    int rank, rank_count, timeout_ms;
    bool is_capturable, is_wrapped;
    struct gp_buffer *words; /* pinned, one for each tally. A wrapper has no use for tallies */

    /* The open group. */
    bool in_group;
    struct gp_comm_operation *calls;
    size_t call_count, call_room;

    pthread_t watchdog;
    bool is_watched;
    atomic_bool is_closing, wants_abort;

    pthread_mutex_t lock; /* guards what follows. The watchdog needs it, so nothing under it may wait for a stream */
    gp_nccl_comm native;  /* null once it is aborted */
    char cause[512];      /* of the failure or abort; empty until then */
    bool is_given_out;    /* so only the caller may abort it */
    pthread_t aborter;    /* of a capturable one */
    bool has_aborter;
    struct gp_tally tallies[GPUC_MAX_COMM_STREAMS];
    uint64_t seen; /* the count of finished operations when `deadline` was set */
    struct gp_deadline deadline;
};

/* Call these with the lock held. */

gpuc_status gp_comm_require_alive(const struct gp_comm *comm);

void gp_comm_restart_clock(struct gp_comm *comm);

/* Waits for a call that gave `result` to finish on the host, until the clock runs out. */
gpuc_status gp_comm_await(struct gp_comm *comm, int result, const char *action);

/* Aborts, unless it is given out, with this thread's last error as the cause. */
gpuc_status gp_comm_fail(struct gp_comm *comm);

/* Tells the streams that have unfinished operations that those are cut short. */
void gp_comm_note_lost_peer(const struct gp_comm *comm);

/* Over all the tallies. */
uint64_t gp_comm_unfinished(const struct gp_comm *comm);

static inline _Atomic uint64_t *gp_tally_word(const struct gp_comm *comm, const struct gp_tally *tally)
{
    return (_Atomic uint64_t *)comm->words->pointer + (tally - comm->tallies);
}

static inline bool gp_tally_is_busy(const struct gp_comm *comm, const struct gp_tally *tally)
{
    return *gp_tally_word(comm, tally) != tally->queued;
}

/* tally.c. A set of tallies is a mask. */

#define FOR_EACH_TALLY(tally, comm, mask)                                                                    \
    for (struct gp_tally *tally = (comm)->tallies; tally < (comm)->tallies + GPUC_MAX_COMM_STREAMS; tally++) \
        if ((mask) >> (tally - (comm)->tallies) & 1)

/* With the lock held: adds the stream's tally to the mask. One that is idle, and not in the mask, can change hands. */
gpuc_status gp_tally_claim(struct gp_comm *comm, struct gp_stream *caller, CUstream stream, uint64_t *tallies);

/* With the lock held: they turn busy, so that an abort marks their streams. */
void gp_tallies_begin(struct gp_comm *comm, uint64_t tallies);

gpuc_status gp_tally_queue_count(const struct gp_comm *comm, const struct gp_tally *tally, struct gp_submission *work);
void gp_tallies_await_room(struct gp_comm *comm);

/* For graphs that hold the communicator: each run counts as one operation. */
extern const struct gp_run_hook gp_comm_run_hook;
