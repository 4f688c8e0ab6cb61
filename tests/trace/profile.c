/* Traces with CUPTI: NVIDIA's on a GPU, and cupti.c on the simulator. */
#include "support/thread.h"
#include "trace/summary.h"

#include <math.h>
#include <stdio.h>

static gpuc_kernel step, probe;
static gpuc_buffer word;

static void start_trace(void)
{
    MUST(load_cupti());
    step = kernel_named("chain", "chain_step");
    word = new_zero();
    OK(gpuc_trace_start(NULL));
}

static void launch_steps(gpuc_stream on, gpuc_kernel kernel, gpuc_buffer target, int count)
{
    for (int i = 0; i < count; i++)
        OK(gpuc_launch(on, kernel, STEP_ARGS(target, 1)));
}

/* The pieces of work of that name in the timeline, which were queued in that range. */
static int count_in_range(const char *timeline, const char *name, const char *range)
{
    char wanted[128];
    int count = 0;
    snprintf(wanted, sizeof wanted, "\"name\":\"%s\",\"args\":{\"range\":\"%s\"}", name, range);
    for (const char *at = timeline; (at = strstr(at, wanted)); at++)
        count++;
    return count;
}

TEST(kernels_in_batches_have_their_own_rows_and_ranges)
{
    enum { ROUNDS = 10 };
    start_trace();
    OK(gpuc_label_set(stream.id, "decode"));
    for (int round = 0; round < ROUNDS; round++) {
        OK(gpuc_trace_push("token"));
        OK(gpuc_batch_begin(stream));
        OK(gpuc_trace_push("attention"));
        launch_steps(stream, step, word, 3);
        OK(gpuc_trace_pop());
        launch_steps(stream, step, word, 1);
        OK(gpuc_trace_push("products"));
        launch_steps(stream, step, word, 2);
        OK(gpuc_trace_pop());
        OK(gpuc_trace_pop());
        OK(gpuc_trace_push("end"));
        OK(gpuc_batch_end(stream));
        OK(gpuc_trace_pop());
    }
    OK(gpuc_stream_sync(stream));
    char *summary = stop_and_summarize(), *timeline = text_of(gpuc_trace_write_timeline);
    HAS_CELL(summary, "chain_step", CALLS, 6 * ROUNDS);
    HAS_CELL(summary, "cuGraphLaunch", CALLS, ROUNDS - 1);
    assert_int_equal(count_in_range(timeline, "chain_step", "attention"), 3 * ROUNDS);
    assert_int_equal(count_in_range(timeline, "chain_step", "token"), ROUNDS);
    assert_int_equal(count_in_range(timeline, "chain_step", "products"), 2 * ROUNDS);
    MUST(CELL(summary, "token", DEVICE_MS) == CELL(summary, "chain_step", TOTAL_MS));
    MUST(CELL(summary, "attention", DEVICE_MS) > 0 && CELL(summary, "end", DEVICE_MS) == 0);
    MUST(strstr(summary, "        10         10          8  \"decode\"\n"));
    MUST(strstr(timeline, "\"name\":\"decode\""));
    MUST(!strstr(summary, "partial") && !strstr(summary, "Not timed") && strstr(timeline, "\"sees_all_work\":true"));
}

TEST(a_batch_s_copies_and_fills_keep_their_ranges_too)
{
    start_trace();
    NEW(buffer, device, context, MIB, NULL);
    NEW(buffer, pinned, context, MIB, OF_KIND(PINNED));
    for (int round = 0; round < 4; round++) {
        OK(gpuc_batch_begin(stream));
        for (int i = 0; i < 3; i++) {
            OK(gpuc_trace_push((const char *[]){"first", "second", "third"}[i]));
            OK(i == 0   ? gpuc_launch(stream, step, STEP_ARGS(word, 1))
               : i == 1 ? gpuc_buffer_fill(stream, device, 0, MIB, "a", 1)
                        : gpuc_buffer_copy(stream, pinned, 0, device, 0, MIB));
            OK(gpuc_trace_pop());
        }
        launch_steps(stream, step, word, 1);
        OK(gpuc_batch_end(stream));
    }
    OK(gpuc_stream_sync(stream));
    char *summary = stop_and_summarize();
    HAS_CELL(summary, "cuGraphLaunch", CALLS, 3);
    MUST(CELL(summary, "second", DEVICE_MS) == CELL(summary, "fill", TOTAL_MS));
    MUST(CELL(summary, "third", DEVICE_MS) == CELL(summary, "device to host", TOTAL_MS));
}

TEST(a_staged_copy_is_all_in_its_caller_s_range)
{
    start_trace();
    NEW(staging, staging, context, GPUC_DESC(gpuc_staging_desc, .threads = 4));
    NEW(buffer, device, context, 32 * MIB, NULL);
    void *data = memset(scratch(32 * MIB), 1, 32 * MIB);
    OK(gpuc_trace_push("upload"));
    OK(gpuc_staging_write(stream, staging, device, 0, data, 32 * MIB));
    OK(gpuc_trace_pop());
    OK(gpuc_stream_sync(stream));
    char *summary = stop_and_summarize();
    MUST(CELL(summary, "upload", DEVICE_MS) == CELL(summary, "host to device", TOTAL_MS));
}

TEST(a_batch_that_outlasts_a_trace_brings_nothing_of_it_into_the_next)
{
    start_trace();
    OK(gpuc_label_set(step.id, "renamed"));
    OK(gpuc_batch_begin(stream));
    launch_steps(stream, step, word, 4);
    OK(gpuc_trace_stop());
    OK(gpuc_trace_start(NULL));
    launch_steps(stream, step, word, 3);
    OK(gpuc_batch_end(stream));
    OK(gpuc_stream_sync(stream));
    char *summary = stop_and_summarize();
    HAS_CELL(summary, "renamed", CALLS, 3);
    MUST(!strstr(summary, "all other names"));
}

TEST(default_streams_have_their_labels)
{
    start_trace();
    for (gpuc_stream_kind kind = GPUC_STREAM_LEGACY; kind <= GPUC_STREAM_PER_THREAD; kind++) {
        NEW(stream, own, context, GPUC_DESC(gpuc_stream_desc, .kind = kind));
        OK(gpuc_label_set(own.id, kind == GPUC_STREAM_LEGACY ? "legacy" : "per thread"));
        launch_steps(own, step, word, 1);
        OK(gpuc_stream_sync(own));
    }
    OK(gpuc_trace_stop());
    char *timeline = text_of(gpuc_trace_write_timeline);
    MUST(strstr(timeline, "\"name\":\"legacy\"") && strstr(timeline, "\"name\":\"per thread\""));
}

TEST(the_commonest_reason_for_a_miss_is_told)
{
    start_trace();
    for (int round = 0; round < 9; round++) {
        OK(gpuc_batch_begin(stream));
        launch_steps(stream, step, word, round < 4 ? 5 : 2);
        OK(gpuc_batch_end(stream));
    }
    MUST(strstr(stop_and_summarize(),
                " 5 of them missed for the commonest reason, the last with \"calls 1 to 2 are too few"));
}

TEST(other_code_graphs_copies_and_labels_are_seen)
{
    start_trace();
    probe = kernel_named("typed", "maths::scale<float>");
    gpuc_kernel labelled = kernel_named("chain", "chain_step");
    NEW(buffer, pinned, context, KIB, OF_KIND(PINNED));
    NEW(buffer, device, context, MIB, NULL);
    OK(gpuc_label_set(labelled.id, "renamed"));
    CUfunction function;
    gpuc_address address = address_of(word);
    OK(gpuc_kernel_get_native(step, &function));
    OK(gpuc_trace_push("raw"));
    RAW(SUCCESS,
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, native_of(stream), (void *[]){&address, &(int){1}}, NULL));
    OK(gpuc_trace_pop());
    launch_steps(stream, labelled, word, 2);
    OK(gpuc_capture_begin(stream));
    launch_steps(stream, step, word, 4);
    OK(gpuc_buffer_fill(stream, device, 0, MIB, "a", 1));
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_label_set(exec.id, "four steps"));
    run_exec(exec);
    OK(gpuc_buffer_copy(stream, pinned, 0, device, 0, 1000));
    OK(GPUC_LAUNCH(stream, probe, ONE_THREAD, device, 2.0F, 1));
    OK(gpuc_stream_sync(stream));
    char *summary = stop_and_summarize(), *timeline = text_of(gpuc_trace_write_timeline);
    HAS_CELL(summary, "chain_step", CALLS, 5);
    HAS_CELL(summary, "renamed", CALLS, 2);
    HAS_CELL(summary, "maths::scale<float>(float*, float, int)", CALLS, 1);
    HAS_CELL(summary, "fill", BYTES, MIB);
    HAS_CELL(summary, "device to host", BYTES, 1000);
    HAS_CELL(summary, "four steps", CALLS, 1);
    assert_int_equal(count_in_range(timeline, "chain_step", "raw"), 1);
    assert_int_equal(count_in_range(timeline, "chain_step", "four steps"), 4);
}

TEST(the_longest_gap_says_what_the_host_did)
{
    start_trace();
    launch_steps(stream, step, word, 1);
    OK(gpuc_stream_sync(stream));
    OK(gpuc_trace_push("request"));
    OK(gpuc_trace_push("tokenize"));
    usleep(100000);
    OK(gpuc_trace_pop());
    OK(gpuc_buffer_fill(stream, word, 0, 4, "", 1));
    OK(gpuc_stream_sync(stream));
    OK(gpuc_trace_pop());
    char *summary = stop_and_summarize();
    MUST(strtod(strstr(summary, "Device 0 was idle for ") + strlen("Device 0 was idle for "), NULL) >= 99);
    MUST(strstr(summary, "  outside the driver, in the range \"") && strstr(summary, "\"; then came \"fill\"\n"));
}

TEST(unfinished_work_is_never_passed_over_in_silence)
{
    start_trace();
    launch_steps(stream, step, word, 2);
    OK(gpuc_stream_sync(stream));
    struct word gate = park(stream);
    launch_steps(stream, step, word, 1);
    MUST(strstr(text_of(gpuc_trace_write_summary), "the tables lack the latest"));
    *gate.value = 1;
    OK(gpuc_stream_sync(stream));
    char *summary = text_of(gpuc_trace_write_summary);
    HAS_CELL(summary, "chain_step", CALLS, 3);
    MUST(!strstr(summary, "the tables lack"));
    gate = park(stream);
    launch_steps(stream, step, word, 1);
    summary = stop_and_summarize();
    *gate.value = 1;
    HAS_CELL(summary, "chain_step", CALLS, 3);
    MUST(strstr(summary, "Not timed on the device: 1 ") && strstr(summary, "idle for at most"));
}

struct worker {
    gpuc_stream stream;
    gpuc_buffer word;
    const char *range;
};

enum { LONG_RUN = 25000 };

static gpuc_status work_in_range(void *data)
{
    const struct worker *it = data;
    gpuc_status status = gpuc_trace_push(it->range);
    for (int i = 1; i <= LONG_RUN && !status; i++)
        status = gpuc_buffer_fill(it->stream, it->word, 0, 4, "", 1)
                     ?: i % 500 ? GPUC_OK
                                : gpuc_stream_sync(it->stream);
    return status ?: gpuc_trace_pop();
}

TEST(two_threads_outlast_the_timeline_and_keep_their_own_ranges)
{
    MUST(load_cupti());
    NEW(stream, other, context, NULL);
    struct worker workers[] = {{stream, new_zero(), "one"}, {other, new_zero(), "two"}};
    OK(gpuc_trace_start(GPUC_DESC(gpuc_trace_desc, .max_records = 100)));
    struct thread *thread = start_thread(work_in_range, &workers[1]);
    OK(work_in_range(workers));
    OK(join_thread(thread));
    char *summary = stop_and_summarize();
    HAS_CELL(summary, "fill", CALLS, 2 * LONG_RUN);
    double one = CELL(summary, "one", DEVICE_MS), two = CELL(summary, "two", DEVICE_MS);
    MUST(one > 0 && two > 0 && fabs(one + two - CELL(summary, "fill", TOTAL_MS)) < 0.002);
    MUST(strstr(summary, "The timeline is full") && !strstr(summary, "Not timed") && !strstr(summary, "Past a limit"));
}
