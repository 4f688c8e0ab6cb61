/* Collectives in graphs, and communicators that other code has too. */
#include "api/ranks.h"

static gpuc_comm meet_to_capture(int timeout_ms)
{
    return meet_with(GPUC_COMM_CAPTURABLE, own_rank(), 2, timeout_ms);
}

/* Each run adds one to the first word of each rank, and stores the ranks' sums behind the data. */
static gpuc_exec capture_sum(gpuc_comm comm, gpuc_buffer data)
{
    gpuc_kernel add = kernel_named("chain", "chain_add");
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, add, STEP_ARGS(data, 1)));
    OK(gpuc_comm_all_reduce(stream, comm, data, SIZE, data, 0, N, GPUC_TYPE_I32, GPUC_REDUCE_SUM));
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_graph_destroy(graph));
    return exec;
}

ROLE(replays_a_sum)
{
    gpuc_comm comm = meet_to_capture(PATIENCE_MS);
    gpuc_buffer data = new_data(own_rank());
    gpuc_exec exec = capture_sum(comm, data);
    for (int run = 1; run <= 100; run++) {
        OK(gpuc_exec_launch(stream, exec));
        if (run % 10 == 0)
            EXPECT(data, SIZE, datum(0, i) + datum(1, i) + (i ? 0 : 2 * run));
        if (run == 50)
            OK(sum_and_sync(comm, new_data(own_rank())));
        if (run == 90)
            OK(gpuc_comm_destroy(comm));
    }
    expect_no_hang();
}

BARE_TEST(a_captured_sum_is_replayed_a_hundred_times)
{
    struct child ranks[2];
    launch("replays_a_sum", ranks);
    join(ranks[0]);
    join(ranks[1]);
}

/* Rank 1 takes part in one run, and then stays alive and idle. */
static void lose_a_run(bool is_given_out)
{
    gpuc_comm comm = meet_to_capture(short_timeout());
    gpuc_exec exec = capture_sum(comm, new_data(own_rank()));
    run_exec(exec);
    if (own_rank()) {
        await_nudge(PEER);
        OK(gpuc_comm_abort(comm));
        return;
    }
    expect_no_hang();
    if (is_given_out)
        OK(gpuc_comm_get_native(comm, &(struct ncclComm *){NULL}));
    OK(gpuc_exec_launch(stream, exec));
    for (gpuc_comm_info info = {.struct_size = sizeof info}; is_given_out && info.flags != GPUC_COMM_FAILED;
         usleep(1000)) {
        OK(gpuc_comm_get_info(comm, &info));
        MUST(!(info.flags & GPUC_COMM_ABORTED));
    }
    if (is_given_out)
        OK(gpuc_comm_abort(comm));
    FAILS(PEER_GONE, "was cut short", gpuc_stream_sync(stream));
    FAILS(PEER_GONE, "was aborted: an operation of rank 0 did not finish", gpuc_exec_launch(stream, exec));
    FAILS(PEER_GONE, "was aborted", gpuc_comm_get_native(comm, &(struct ncclComm *){NULL}));
}

ROLE(times_out_in_a_run)
{
    lose_a_run(false);
}

ROLE(is_left_to_abort)
{
    lose_a_run(true);
}

BARE_TEST(a_run_that_stalls_is_cut_short_and_later_ones_are_refused)
{
    const char *roles[] = {"times_out_in_a_run", "is_left_to_abort"};
    for (size_t i = 0; i < COUNT(roles); i++) {
        struct child ranks[2];
        launch(roles[i], ranks);
        join(ranks[0]);
        nudge(ranks[1].socket);
        join(ranks[1]);
    }
}

ROLE(wraps_its_communicator)
{
    gpuc_comm owner = meet_to_capture(PATIENCE_MS);
    struct ncclComm *native, *back;
    OK(gpuc_comm_get_native(owner, &native));
    GET(comm, comm, gpuc_comm_wrap, context, native);
    OK(gpuc_comm_get_native(comm, &back));
    INFO(comm, info, comm);
    MUST(back == native && info.rank == own_rank() && info.rank_count == 2);
    FAILS(NOT_PERMITTED, "only its owner", gpuc_comm_abort(comm));
    gpuc_buffer data = new_data(own_rank());
    FAILS(OUT_OF_BOUNDS, "do not fit", gpuc_comm_broadcast(stream, comm, data, 0, data, 0, 3 * N, GPUC_TYPE_I32, 0));
    OK(gpuc_comm_all_reduce(stream, comm, data, SIZE, data, 0, N, GPUC_TYPE_I32, GPUC_REDUCE_SUM));
    EXPECT(data, SIZE, datum(0, i) + datum(1, i));
    gpuc_exec exec = capture_sum(comm, data);
    run_exec(exec);
    EXPECT(data, SIZE, datum(0, i) + datum(1, i) + (i ? 0 : 2));
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_comm_destroy(comm));
    OK(sum_and_sync(owner, data));
}

BARE_TEST(a_wrapped_communicator_works_and_stays_its_owners)
{
    struct child ranks[2];
    launch("wraps_its_communicator", ranks);
    join(ranks[0]);
    join(ranks[1]);
}
