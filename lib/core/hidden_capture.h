/*
 * A capture that libgpuc begins unasked, on a stream that other threads may go on using. To them the stream is in no
 * capture. Their calls go to a stand-in stream, which starts behind the stream's earlier work, and which the stream
 * waits for once the capture is over. So no such call waits for the capturing thread, which runs the program's code.
 */
#pragma once

#include "base/call_count.h"
#include "core/marker.h"
#include "core/partition.h"

/* Part of a stream's origin. */
struct gp_hidden_capture {
    /* Of each call that uses the stream. A capture begins, and its stand-in is joined, only while there are none. */
    struct gp_call_count calls;
    atomic_bool is_possible; /* the count's flag: from then on, a call counts itself under the lock */
    struct gp_context *context;
    struct gp_partition *partition;
    CUstream native;

    /* Guards what follows. It is also held while any capture of ours ends, which a question must not overlap. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_caught_up; /* with the count */
    enum { GP_NOT_HIDING, GP_HIDING, GP_JOINING } state;
    pthread_t thread;         /* that captures */
    struct gp_marker *marker; /* for the fork and the join */
    bool is_marker_last;      /* no work has come after it */
    bool has_forked;
    CUstream stand_in;
};

void gp_hidden_capture_init(struct gp_hidden_capture *it, struct gp_context *context, struct gp_partition *partition,
                            CUstream native);
void gp_hidden_capture_free(struct gp_hidden_capture *it);

/* False if the stream is in use, or the driver refuses. It may add one call to the stream. Needs the context. */
bool gp_hidden_capture_begin(struct gp_hidden_capture *it);

/* Gives the graph, or null. The stand-in stays in use until the calls that are under way on it have returned. */
CUgraph gp_hidden_capture_end(struct gp_hidden_capture *it);

/* Waits for that, before other code may use the stream unannounced. */
void gp_hidden_capture_await_join(struct gp_hidden_capture *it);

enum gp_stream_need {
    GP_ANY_ORDER_KEEPER, /* the stream or its stand-in; but the capturing thread's own call goes into its capture */
    GP_UNCAPTURED,       /* the same, for work that has no part in the calling thread's capture */
    GP_STREAM_ITSELF,    /* so it waits for another thread's capture to end */
};

/* Gives the stream that a call is to use, until gp_hidden_capture_leave() if it `is_counted`. */
gpuc_status gp_hidden_capture_enter(struct gp_hidden_capture *it, enum gp_stream_need need, CUstream *native,
                                    bool *is_counted);
void gp_hidden_capture_join_if_due(struct gp_hidden_capture *it);

static inline void gp_hidden_capture_leave(struct gp_hidden_capture *it)
{
    gp_call_count_add(&it->calls, -1);
    if (GP_UNLIKELY(it->is_possible))
        gp_hidden_capture_join_if_due(it);
}

/* The same as an enter, with no lock. False, with nothing counted, if the stream can have a hidden capture. */
static inline bool gp_hidden_capture_bypass(struct gp_hidden_capture *it)
{
    if (GP_UNLIKELY(it->is_possible))
        return false;
    gp_call_count_add(&it->calls, 1);
    if (!GP_UNLIKELY(it->is_possible))
        return true;
    gp_hidden_capture_leave(it);
    return false;
}

/*
 * A call that blocked on the stand-in would hold up the join, and so the capturing thread, which may be the one to end
 * its wait. Between a leave and a new enter, this waits until the stand-in is idle or the capture is over.
 */
void gp_hidden_capture_await_idle(struct gp_hidden_capture *it);

/* An enter and a leave for a block: declare one with STREAM_USE(). */
struct gp_stream_use {
    struct gp_hidden_capture *of;
    CUstream native;
    bool is_counted;
};

static inline gpuc_status gp_stream_use_begin(struct gp_stream_use *use, struct gp_hidden_capture *it,
                                              enum gp_stream_need need)
{
    use->of = it;
    return gp_hidden_capture_enter(it, need, &use->native, &use->is_counted);
}

static inline void gp_stream_use_end(struct gp_stream_use *use)
{
    if (use->is_counted)
        gp_hidden_capture_leave(use->of);
}

#define STREAM_USE(name) GP_CLEANUP(gp_stream_use_end) struct gp_stream_use name = {0}

/* The stream's capture, as the calling thread is to see it. `id` may be null. */
CUresult gp_visible_capture(struct gp_hidden_capture *it, CUstreamCaptureStatus *status, cuuint64_t *id);
