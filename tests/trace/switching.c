/* Starting and stopping CUPTI while other threads use the driver. The simulator's aborts where NVIDIA's may crash. */
#include "support/load.h"
#include "support/thread.h"
#include "trace/summary.h"

static gpuc_kernel step;
static gpuc_buffer word;
static _Atomic bool is_done;

static void prepare(void)
{
    MUST(load_cupti());
    expect_no_hang();
    step = kernel_named("chain", "chain_step");
    word = new_zero();
    is_done = false;
}

static void expect_steps(gpuc_buffer buffer, int count)
{
    uint32_t expected = 0;
    for (int i = 0; i < count; i++)
        expected = STEPPED(expected, 1);
    assert_int_equal(get_word(buffer, 0), expected);
}

struct worker {
    gpuc_stream stream;
    gpuc_buffer word, large;
    gpuc_graph graph;
    char *bytes;
    int rounds;
};

static gpuc_status run_graphs(void *data)
{
    struct worker *it = data;
    gpuc_status status = GPUC_OK;
    for (; !status && (!is_done || !it->rounds); it->rounds++) {
        gpuc_exec exec;
        status = gpuc_exec_create(it->graph, NULL, &exec) ?: gpuc_exec_launch(it->stream, exec)
                 ?: gpuc_exec_launch(it->stream, exec) ?: gpuc_exec_destroy(exec)
                 ?: gpuc_buffer_write(it->stream, it->large, 0, it->bytes, MIB);
    }
    return status ?: gpuc_stream_sync(it->stream);
}

/* It comes first, so that it also has the process's first trace. */
TEST(it_starts_and_stops_beside_graphs_and_pageable_copies)
{
    struct worker workers[3];
    struct thread *threads[COUNT(workers)];
    prepare();
    for (size_t i = 0; i < COUNT(workers); i++) {
        NEW(stream, own, context, NULL);
        NEW(buffer, large, context, MIB, NULL);
        gpuc_buffer own_word = new_zero();
        OK(gpuc_capture_begin(own));
        OK(gpuc_launch(own, step, STEP_ARGS(own_word, 1)));
        OK(gpuc_buffer_copy(own, large, 0, own_word, 0, 4));
        GET(graph, graph, gpuc_capture_end, own);
        workers[i] = (struct worker){own, own_word, large, graph, memset(scratch(MIB), 1, MIB), 0};
    }
    for (size_t i = 0; i < COUNT(workers); i++)
        threads[i] = start_thread(run_graphs, &workers[i]);
    for (int i = 0; i < 30; i++) {
        usleep(1000);
        OK(gpuc_trace_start(GPUC_DESC(gpuc_trace_desc, .max_records = 100)));
        usleep(1000);
        MUST(!strstr(stop_and_summarize(), "This trace is partial"));
    }
    is_done = true;
    for (size_t i = 0; i < COUNT(workers); i++) {
        OK(join_thread(threads[i]));
        expect_steps(workers[i].word, 2 * workers[i].rounds);
    }
}

static gpuc_status run_batches(void *count)
{
    gpuc_status status = GPUC_OK;
    for (int i = 0; i < 5 * *(int *)count && !status; i++)
        status = (i % 5 ? GPUC_OK : gpuc_batch_begin(stream)) ?: gpuc_launch(stream, step, STEP_ARGS(word, 1))
                 ?: i % 5 < 4 ? GPUC_OK : gpuc_batch_end(stream) ?: gpuc_stream_sync(stream);
    is_done = true;
    return status;
}

TEST(it_starts_and_stops_beside_batches_and_a_capture)
{
    int rounds = 1000;
    prepare();
    OK(gpuc_trace_start(NULL));
    NEW(stream, foreign, context, NULL);
    CUstream native = native_of(foreign);
    begin_capture(native);
    struct thread *thread = start_thread(run_batches, &rounds);
    do {
        OK(gpuc_trace_stop());
        OK(gpuc_trace_start(GPUC_DESC(gpuc_trace_desc, .max_records = 100)));
        usleep(500);
    } while (!is_done);
    OK(gpuc_trace_stop());
    OK(join_thread(thread));
    MUST(end_capture(native));
    expect_steps(word, 5 * rounds);
}

TEST(it_starts_and_stops_while_objects_come_and_go)
{
    prepare();
    struct load *load = load_start();
    load_run(load, &(struct load_plan){.threads = 4, .rounds = 24, .traces = true});
    load_stop(load);
    MUST(!strstr(text_of(gpuc_trace_write_summary), "This trace is partial"));
}

static gpuc_status read_word(void *data)
{
    return gpuc_buffer_read(stream, word, 0, data, 4);
}

static gpuc_status read_word_as_other_code(void *native)
{
    uint32_t value;
    CUcontext current;
    gpuc_address address;
    gpuc_status status = gpuc_buffer_get_address(word, &address);
    bool has_failed = raw.cuStreamGetCtx(native, &current) || raw.cuCtxPushCurrent(current) ||
                      raw.cuMemcpyAsync((uintptr_t)&value, address, 4, native) || raw.cuCtxPopCurrent(&current);
    return has_failed ? GPUC_ERROR_SYSTEM : status;
}

static gpuc_status sync_stream(void *data)
{
    (void)data;
    return gpuc_stream_sync(stream);
}

static char *trace_a_step(void)
{
    OK(gpuc_trace_start(NULL));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    OK(gpuc_stream_sync(stream));
    return stop_and_summarize();
}

static void expect_whole_trace(void)
{
    char *summary = trace_a_step();
    HAS_CELL(summary, "chain_step", CALLS, 1);
    MUST(!strstr(summary, "This trace is partial"));
}

TEST(a_sync_does_not_keep_it_from_starting)
{
    prepare();
    struct word gate = park(stream);
    struct thread *thread = start_thread(sync_stream, NULL);
    expect_blocked(thread);
    OK(gpuc_trace_start(NULL));
    char *summary = stop_and_summarize();
    *gate.value = 1;
    OK(join_thread(thread));
    MUST(!strstr(summary, "This trace is partial"));
}

TEST(a_call_that_stays_makes_a_trace_partial)
{
    uint32_t value;
    prepare();
    struct word gate = park(stream);
    struct thread *thread = start_thread(read_word, &value);
    expect_blocked(thread);
    usleep(200000);
    OK(gpuc_trace_start(NULL));
    *gate.value = 1;
    OK(join_thread(thread));
    MUST(strstr(stop_and_summarize(), "Another thread stayed in a driver call for 2 s"));
    expect_whole_trace();
}

static gpuc_status launch_a_little_later(void *data)
{
    const struct worker *it = data;
    gpuc_status status = GPUC_OK;
    usleep(300000);
    for (int i = 0; i < it->rounds && !status; i++)
        status = gpuc_launch(it->stream, step, STEP_ARGS(it->word, 1));
    return status;
}

TEST(while_a_stop_waits_the_trace_has_the_calls_as_well_as_their_work)
{
    uint32_t value;
    prepare();
    NEW(stream, other, context, NULL);
    struct worker worker = {.stream = other, .word = new_zero(), .rounds = 10};
    OK(gpuc_trace_start(NULL));
    struct word gate = park(stream);
    struct thread *reader = start_thread(read_word, &value);
    expect_blocked(reader);
    struct thread *launcher = start_thread(launch_a_little_later, &worker);
    char *summary = stop_and_summarize();
    *gate.value = 1;
    OK(join_thread(reader));
    OK(join_thread(launcher));
    HAS_CELL(summary, "cuLaunchKernel", CALLS, 10);
    expect_whole_trace();
}

TEST(a_trace_ends_even_if_other_code_stays_in_a_call)
{
    prepare();
    OK(gpuc_trace_start(NULL));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    OK(gpuc_stream_sync(stream));
    struct word gate = park(stream);
    struct thread *thread = start_thread(read_word_as_other_code, native_of(stream));
    expect_blocked(thread);
    char *summary = stop_and_summarize();
    *gate.value = 1;
    OK(join_thread(thread));
    HAS_CELL(summary, "chain_step", CALLS, 1);
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1))); /* in neither trace */
    OK(gpuc_stream_sync(stream));
    expect_whole_trace();
}

ROLE(with_a_parked_stream)
{
    prepare();
    struct word gate = park(stream);
    OK(gpuc_trace_start(NULL));
    *gate.value = 1;
    MUST(strstr(stop_and_summarize(), "The device's work lasted over 2 s"));
    expect_whole_trace();
}

ROLE(during_captures)
{
    prepare();
    NEW(stream, foreign, context, NULL);
    begin_capture(native_of(foreign));
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    OK(gpuc_trace_start(NULL));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    GET(graph, graph, gpuc_capture_end, stream);
    MUST(end_capture(native_of(foreign)));
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    HAS_CELL(stop_and_summarize(), "chain_step", CALLS, 2);
    expect_steps(word, 2);
}

/* Each wait is ended by a later call, which a start could hold up. */
static gpuc_status queue_and_end_waits(void *data)
{
    const struct worker *it = data;
    gpuc_status status = GPUC_OK;
    for (uint32_t i = 1; !status && !is_done; i++) {
        status = gpuc_stream_wait_value32(it->stream, it->word, 0, GPUC_COMPARE_EQUAL, i);
        usleep(500);
        status = status ?: gpuc_stream_write_value32(stream, it->word, 0, i) ?: gpuc_stream_sync(it->stream);
    }
    return status;
}

ROLE(beside_a_thread_that_queues_waits)
{
    prepare();
    NEW(stream, other, context, NULL);
    struct thread *thread = start_thread(queue_and_end_waits, &(struct worker){.stream = other, .word = word});
    expect_blocked(thread);
    OK(gpuc_trace_start(NULL));
    is_done = true;
    OK(join_thread(thread));
    MUST(!strstr(stop_and_summarize(), "This trace is partial"));
}

TEST(the_first_trace_never_waits_for_work_that_waits_for_it)
{
    join(spawn("with_a_parked_stream", NULL));
    join(spawn("during_captures", NULL));
    join(spawn("beside_a_thread_that_queues_waits", NULL));
}
