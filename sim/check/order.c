#include "check/check.h"

/* Each new operation is compared with all that are remembered. */
enum { MOST_WORK = 2048 };

uint64_t sim_time;
static uint64_t host_told_at;
static struct work *oldest, *newest;
static size_t work_count;

/* The place of the operation that a stream is running. */
static struct mark place_of(const struct op *op)
{
    return (struct mark){op->stream, op->stream->completed + 1};
}

static bool is_before_mark(const struct work *work, struct mark mark)
{
    for (size_t i = 0; i < work->successor_count; i++)
        if (work->successors[i].stream == mark.stream)
            return work->successors[i].count <= mark.count;
    return false;
}

bool sim_is_before(const struct work *work, const struct op *op)
{
    return work->ended_at < op->stream->first->queued_at ||
           (is_before_mark(work, place_of(op)) && !sim_runs_beside(op->node, work->node));
}

/* The edges of a graph know nothing of an order that has come about in another way. */
static void put_before(struct work *work, const struct op *op)
{
    if (work->stream == op->stream)
        work->node = (struct node_name){0};
    if (!is_before_mark(work, place_of(op)))
        PTX_APPEND(work->successors, work->successor_count, place_of(op));
}

/* All that had ended by the time, or comes before the mark. */
static void put_those_before(uint64_t time, struct mark mark, const struct op *op)
{
    for (struct work *work = oldest; work; work = work->newer)
        if (work->ended_at < time || is_before_mark(work, mark))
            put_before(work, op);
}

void sim_put_all_before(const struct op *op)
{
    op->stream->signalled_at = ++sim_time;
    put_those_before(sim_time, (struct mark){0}, op);
}

void sim_follow_signals(struct work *work, const struct op *op, uint64_t began_at)
{
    bool has_any = false;
    for (CUstream other = sim_streams; other; other = other->next)
        if (other != op->stream && other->signalled_at > began_at) {
            PTX_APPEND(work->successors, work->successor_count, (struct mark){other, 0});
            has_any = true;
        }
    if (!has_any)
        return;
    put_those_before(++sim_time, (struct mark){0}, op);
    work->ended_at = began_at;
}

void sim_note_flag(const struct work *work, struct flags_seen *seen)
{
    uint64_t count = work->successors->count - !work->releases;
    seen->id = seen->id ? seen->id : ++sim_time;
    seen->queued_at = work->queued_at > seen->queued_at ? work->queued_at : seen->queued_at;
    if (work->stream->flags_id != seen->id || work->stream->flags_count < count)
        work->stream->flags_count = count;
    work->stream->flags_id = seen->id;
}

void sim_follow_flags(const struct flags_seen *seen, const struct op *op)
{
    if (!seen->id)
        return;
    op->stream->signalled_at = ++sim_time;
    for (struct work *work = oldest; work; work = work->newer) {
        bool is_before = work->ended_at < seen->queued_at;
        for (const struct mark *it = work->successors; it < work->successors + work->successor_count; it++)
            is_before |= it->stream->flags_id == seen->id && it->count <= it->stream->flags_count;
        if (is_before)
            put_before(work, op);
    }
}

void sim_tell_host(void)
{
    host_told_at = ++sim_time;
}

/* It may also have told the host something. */
void sim_follow_host(const struct op *op)
{
    op->stream->signalled_at = ++sim_time;
    put_those_before(host_told_at, (struct mark){0}, op);
    sim_tell_host();
}

void sim_follow_waits(const struct op *op)
{
    if (op->ready && op->type != CU_GRAPH_NODE_TYPE_KERNEL)
        sim_put_all_before(op);
    if (!op->after.stream)
        return;
    if (op->after.stream->signalled_at > op->stream->signalled_at)
        op->stream->signalled_at = op->after.stream->signalled_at;
    put_those_before(0, op->after, op);
}

bool sim_has_company(const struct op *op)
{
    if (sim_settings[SETTING_ALLOW] & ALLOW_RACES)
        return false;
    for (CUstream other = sim_streams; other; other = other->next)
        if (other->first && other != op->stream)
            return true;
    return oldest || op->node;
}

struct work *sim_add_work(const struct op *op)
{
    struct work *work = ptx_zeroed(1, sizeof *work);
    *work =
        (struct work){op->stream->first->queued_at, ++sim_time, op->stream, sim_name_node(op->node), .type = op->type};
    PTX_APPEND(work->successors, work->successor_count, place_of(op));
    *(oldest ? &newest->newer : &oldest) = work;
    work_count++;
    return newest = work;
}

void sim_forget_old_work(void)
{
    uint64_t earliest = UINT64_MAX;
    for (CUstream stream = sim_streams; oldest && stream; stream = stream->next)
        if (stream->first && stream->first->queued_at < earliest)
            earliest = stream->first->queued_at;
    while (oldest && (oldest->ended_at < earliest || !oldest->touches ||
                      work_count > (oldest->node.run ? MOST_NODES : MOST_WORK) || sim_has_many_touches())) {
        struct work *work = oldest;
        oldest = work->newer;
        work_count--;
        sim_forget_touches(work);
        free(work->successors);
        free(work);
    }
}
