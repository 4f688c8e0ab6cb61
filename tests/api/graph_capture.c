/* Captures that libgpuc begins. capture.c has those of other code. */
#include "support/gpu.h"

#include <pthread.h>

static gpuc_exec finish(gpuc_stream captured)
{
    GET(graph, graph, gpuc_capture_end, captured);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_graph_destroy(graph));
    return exec;
}

TEST(every_kind_of_work_is_captured_and_runs_only_with_the_graph)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(buffer, words, context, 16, NULL);
    NEW(pool, pool, context, NULL);
    struct word flag = new_word(), result = new_word();
    static struct tally tally;
    tally = (struct tally){0};
    _Atomic uint32_t *in = new_word().value, *out = new_word().value;

    OK(gpuc_capture_begin(stream));
    OK(gpuc_stream_wait_value32(stream, flag.buffer, 0, GPUC_COMPARE_AT_LEAST, 0));
    OK(gpuc_buffer_write(stream, words, 0, in, 4));
    OK(gpuc_buffer_fill(stream, words, 4, 4, "\1", 1));
    GET(buffer, temporary, gpuc_pool_alloc, stream, pool, 4);
    OK(gpuc_buffer_copy(stream, temporary, 0, words, 0, 4));
    OK(gpuc_launch(stream, step, STEP_ARGS(temporary, 2)));
    OK(gpuc_address_copy(stream, address_of(words), address_of(temporary), 4));
    OK(gpuc_pool_free(stream, temporary));
    OK(gpuc_buffer_copy_box(stream, result.buffer, words, GPUC_DESC(gpuc_box_desc, .width = 4)));
    OK(gpuc_buffer_read(stream, words, 0, out, 8));
    OK(gpuc_stream_write_value32(stream, flag.buffer, 0, 9));
    OK(gpuc_stream_call(stream, count_call, &tally, count_release));
    gpuc_exec exec = finish(stream);
    OK(gpuc_stream_sync(stream));
    MUST(!tally.calls && !*flag.value && !out[0]);

    OK(gpuc_exec_upload(stream, exec));
    for (*in = 5; *in < 8; ++*in) {
        run_exec(exec);
        MUST(out[0] == STEPPED(*in, 2) && out[1] == 0x01010101 && *result.value == out[0] && *flag.value == 9);
    }
    MUST(tally.calls == 3 && !tally.releases);
    OK(gpuc_exec_destroy(exec));
    await_release(&tally);
}

TEST(no_capture_keeps_a_pointer_to_pageable_memory)
{
    gpuc_buffer buffer = new_zero();
    NEW(array, array, context, WORDS(.width = 1));
    uint32_t word = 0;
    for (int is_ours = 0; is_ours < 2; is_ours++) {
        if (is_ours)
            OK(gpuc_capture_begin(stream));
        else
            begin_capture(native_of(stream));
        FAILS(CAPTURE, "gpuc_buffer_register()", gpuc_buffer_write(stream, buffer, 0, &word, 4));
        FAILS(CAPTURE, "pageable", gpuc_buffer_read(stream, buffer, 0, &word, 4));
        FAILS(CAPTURE, "pageable", gpuc_address_copy(stream, address_of(buffer), (uintptr_t)&word, 4));
        FAILS(CAPTURE, "pageable", gpuc_address_copy(stream, (uintptr_t)&word, address_of(buffer), 4));
        FAILS(CAPTURE, "pageable", gpuc_buffer_write_box(stream, buffer, &word, 4, BOX(.width = 4)));
        FAILS(CAPTURE, "pageable", gpuc_buffer_read_box(stream, buffer, &word, 4, BOX(.width = 4)));
        FAILS(CAPTURE, "pageable", gpuc_array_write(stream, array, &word, 4, NULL));
        FAILS(CAPTURE, "pageable", gpuc_array_read(stream, array, &word, 4, NULL));
        OK(gpuc_buffer_fill(stream, buffer, 0, 4, "\1", 1));
        if (is_ours)
            run_exec(finish(stream));
        else
            MUST(end_capture(native_of(stream)));
    }
    assert_int_equal(get_word(buffer, 0), 0x01010101);
}

TEST(an_exec_is_refused_once_a_shrink_has_taken_marked_bytes)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    for (int way = 0; way < 8; way++) {
        size_t at = way & 1 ? GRANULE : 4096; /* the smaller shrink unmaps nothing */
        NEW(buffer, cache, context, 2 * GRANULE, OF_KIND(VMM));
        GET(buffer, slice, gpuc_buffer_slice, cache, at, 4);
        gpuc_arg mark = way & 2 ? gpuc_arg_writes(slice, 0, 4) : gpuc_arg_writes(cache, at, 4);
        put_word(cache, at, 0);
        OK(gpuc_capture_begin(stream));
        OK(way & 4 ? GPUC_LAUNCH(stream, step, SHAPE(.grid = {1}, .block = {1}, .marks = &mark, .mark_count = 1),
                                 address_of(slice), 1)
                   : GPUC_LAUNCH(stream, step, ONE_THREAD, mark, 1));
        gpuc_exec exec = finish(stream);
        OK(gpuc_buffer_resize(cache, at + 4));
        run_exec(exec);
        OK(gpuc_buffer_resize(cache, at));
        if (way & 2) {
            FAILS(INVALID_STATE, "its buffer shrank", gpuc_exec_launch(stream, exec));
            FAILS(INVALID_STATE, "its buffer shrank", gpuc_buffer_fill(stream, slice, 0, 4, "", 1));
        } else {
            FAILS(OUT_OF_BOUNDS, "has shrunk to", gpuc_exec_launch(stream, exec));
        }
    }
}

TEST(the_graph_keeps_all_that_a_fork_used)
{
    gpuc_buffer left = new_zero(), right = new_zero();
    struct word result = new_word();
    NEW(stream, side, context, NULL);
    NEW(event, event, context, NULL);
    GET(module, module, gpuc_module_load_file, context, PTX_DIR "chain.cubin", NULL);
    gpuc_kernel step;
    OK(gpuc_module_get_kernel(module, "chain_step", &step));

    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(left, 1)));
    OK(gpuc_event_record(stream, event));
    OK(gpuc_stream_wait_event(side, event));
    OK(gpuc_buffer_copy(side, right, 0, left, 0, 4));
    OK(gpuc_launch(side, step, STEP_ARGS(right, 2)));
    OK(gpuc_event_record(side, event));
    OK(gpuc_stream_destroy(side));
    OK(gpuc_stream_wait_event(stream, event));
    OK(gpuc_buffer_copy(stream, result.buffer, 0, right, 0, 4));
    OK(gpuc_event_destroy(event));
    OK(gpuc_buffer_destroy(right));
    OK(gpuc_module_destroy(module));
    gpuc_exec exec = finish(stream);
    OK(gpuc_buffer_destroy(left));
    new_zero();
    run_exec(exec);
    run_exec(exec);
    assert_int_equal(*result.value, STEPPED(STEPPED(1, 1), 2));
}

TEST(a_lost_or_aborted_capture_leaves_the_streams_usable)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    NEW(stream, side, context, NULL);
    NEW(event, event, context, NULL);
    gpuc_graph graph;
    static struct tally tally;
    for (uint32_t way = 0, expected = 0; way < 3; way++) {
        tally = (struct tally){0};
        OK(gpuc_capture_begin(stream));
        OK(gpuc_stream_call(stream, count_call, &tally, count_release));
        OK(gpuc_event_record(stream, event));
        OK(gpuc_stream_wait_event(side, event));
        OK(gpuc_launch(side, step, STEP_ARGS(word, 99)));
        FAILS(CAPTURE, "was not called on it", gpuc_capture_end(side, &graph));
        if (way == 2)
            RAW(ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(native_of(side)));
        if (way == 0)
            OK(gpuc_capture_abort(stream));
        else
            FAILS(CAPTURE, way == 1 ? "was not joined" : "the driver refused some call",
                  gpuc_capture_end(stream, &graph));
        OK(gpuc_capture_abort(stream));
        FAILS(INVALID_STATE, "no gpuc_capture_begin()", gpuc_capture_end(stream, &graph));
        FAILS(CAPTURE, "record it again", gpuc_event_sync(event));
        await_release(&tally);
        OK(gpuc_launch(side, step, STEP_ARGS(word, 1)));
        OK(gpuc_stream_sync(side));
        assert_int_equal(get_word(word, 0), expected = STEPPED(expected, 1));
    }
}

TEST(what_cannot_be_captured_is_refused_and_the_capture_goes_on)
{
    gpuc_kernel step = kernel_named("chain", "chain_step"), rotate = kernel_named("rotate", "rotate_in_grid");
    gpuc_buffer word = new_zero(), buffer;
    NEW(stream, other, context, NULL);
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    NEW(event, before, context, NULL);
    NEW(event, inside, context, NULL);
    NEW(pool, pool, context, NULL);
    NEW(pool, shareable, context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE));
    NEW(graph, empty, context, NULL);
    NEW(exec, earlier, empty, NULL);
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 4);
    OK(gpuc_event_record(stream, before));
    FAILS(CAPTURE, "legacy", gpuc_capture_begin(legacy));

    OK(gpuc_capture_begin(stream));
    OK(gpuc_capture_begin(other));
    OK(gpuc_launch(stream, step, STEP_ARGS(word, 3)));
    OK(gpuc_event_record(stream, inside));
    OK(gpuc_event_sync(before));
    FAILS(CAPTURE, "begin a capture", gpuc_capture_begin(stream));
    FAILS(CAPTURE, "outside the capture", gpuc_stream_wait_event(stream, before));
    FAILS(CAPTURE, "outside the capture", gpuc_stream_wait_event(other, inside));
    FAILS(CAPTURE, "legacy stream", gpuc_stream_wait_event(legacy, inside));
    FAILS(CAPTURE, "last recorded", gpuc_event_sync(inside));
    FAILS(CAPTURE, "wait for a stream", gpuc_stream_sync(stream));
    FAILS(CAPTURE, "destroy a stream", gpuc_stream_destroy(stream));
    FAILS(CAPTURE, "queue an exec", gpuc_exec_launch(stream, earlier));
    FAILS(CAPTURE, "queue an exec", gpuc_exec_upload(stream, earlier));
    FAILS(CAPTURE, "not shareable", gpuc_pool_alloc(stream, shareable, 4, &buffer));
    FAILS(CAPTURE, "from outside the capture", gpuc_pool_free(stream, pooled));
    FAILS(INVALID_ARGUMENT, "cooperative grid",
          gpuc_launch(stream, rotate, SHAPE(.flags = GPUC_LAUNCH_COOPERATIVE, .grid = {1 << 20}, .block = {32}),
                      GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1))));
    GET(buffer, temporary, gpuc_pool_alloc, stream, pool, 4);
    FAILS(INVALID_STATE, "only for the nodes of that graph", gpuc_launch(other, step, STEP_ARGS(temporary, 1)));
    FAILS(INVALID_STATE, "only for the nodes of that graph", gpuc_pool_free(other, temporary));
    OK(gpuc_pool_free(stream, temporary));
    OK(gpuc_capture_abort(other));
    run_exec(finish(stream));
    assert_int_equal(get_word(word, 0), 3);
}

TEST(a_pool_buffer_is_not_freed_under_a_graph)
{
    NEW(pool, pool, context, NULL);
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 4);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_buffer_fill(stream, pooled, 0, 4, "", 1));
    gpuc_exec exec = finish(stream);
    FAILS(INVALID_STATE, "graphs", gpuc_pool_free(stream, pooled));
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_pool_free(stream, pooled));
    OK(gpuc_stream_sync(stream));
}

static void *end_elsewhere(void *graph)
{
    gpuc_capture_end(stream, graph);
    return NULL;
}

TEST(another_handle_adds_to_it_and_another_thread_ends_it)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    struct word result = new_word();
    GET(stream, twin, gpuc_stream_wrap, context, native_of(stream));
    OK(gpuc_capture_begin(stream));
    OK(gpuc_batch_begin(twin));
    OK(gpuc_launch(twin, step, STEP_ARGS(word, 4)));
    OK(gpuc_buffer_copy(twin, result.buffer, 0, word, 0, 4));
    OK(gpuc_batch_end(twin));
    OK(gpuc_buffer_destroy(word));
    pthread_t thread;
    gpuc_graph graph;
    MUST(pthread_create(&thread, NULL, end_elsewhere, &graph) == 0 && pthread_join(thread, NULL) == 0);
    later_destroy(graph.id, destroy_graph);
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    assert_int_equal(*result.value, 4);
}

TEST(a_new_capture_updates_an_exec_and_frees_what_it_replaces)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_exec exec = {0};
    gpuc_buffer held = {0};
    NEW(pool, pool, context, NULL);
    for (uint32_t round = 1; round <= 4; round++) {
        struct word result = new_word();
        GET(buffer, word, gpuc_pool_alloc, stream, pool, 4);
        OK(gpuc_capture_begin(stream));
        OK(gpuc_launch(stream, step, STEP_ARGS(word, 0)));
        OK(gpuc_launch(stream, step, STEP_ARGS(result.buffer, round)));
        if (round == 3)
            OK(gpuc_launch(stream, step, STEP_ARGS(result.buffer, round)));
        if (round == 1) {
            exec = finish(stream);
        } else {
            GET(graph, graph, gpuc_capture_end, stream);
            if (round == 3)
                FAILS(INVALID_ARGUMENT, "other nodes", gpuc_exec_update(exec, graph));
            else
                OK(gpuc_exec_update(exec, graph));
            OK(gpuc_graph_destroy(graph));
        }
        run_exec(exec);
        assert_int_equal(*result.value, round == 3 ? 0 : round);
        OK(gpuc_pool_free(stream, round == 3 ? word : held));
        held = round == 3 ? held : word;
        FAILS(INVALID_STATE, "graphs", gpuc_pool_free(stream, held));
    }
}

TEST(an_exec_follows_its_elastic_buffer_through_sleep_and_shrinking)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    struct word result = new_word();
    NEW(buffer, cache, context, 2 * GRANULE, OF_KIND(VMM));
    put_word(cache, 0, 0);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(cache, 1)));
    OK(gpuc_buffer_copy(stream, cache, GRANULE, cache, 0, 4));
    OK(gpuc_buffer_copy(stream, result.buffer, 0, cache, GRANULE, 4));
    gpuc_exec exec = finish(stream);
    run_exec(exec);
    OK(gpuc_buffer_sleep(cache, GPUC_SLEEP_KEEP));
    FAILS(INVALID_STATE, "is asleep", gpuc_exec_launch(stream, exec));
    OK(gpuc_buffer_wake(cache));
    run_exec(exec);
    OK(gpuc_buffer_resize(cache, GRANULE));
    FAILS(OUT_OF_BOUNDS, "has shrunk to", gpuc_exec_launch(stream, exec));
    OK(gpuc_buffer_resize(cache, 2 * GRANULE));
    run_exec(exec);
    assert_int_equal(*result.value, STEPPED(STEPPED(1, 1), 1));
}

TEST(an_exec_is_refused_while_a_range_has_a_hole_under_it)
{
    NEW(range, range, context, 2 * GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, mapping, range, GRANULE, physical, NULL);
    GET(buffer, all, gpuc_range_slice, range, 0, 2 * GRANULE);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_buffer_fill(stream, all, GRANULE, 4, "\1", 1));
    gpuc_exec exec = finish(stream);
    OK(gpuc_mapping_destroy(mapping));
    FAILS(OUT_OF_BOUNDS, "nothing is mapped", gpuc_exec_launch(stream, exec));
    NEW(mapping, again, range, GRANULE, physical, NULL);
    run_exec(exec);
    assert_int_equal(get_word(all, GRANULE), 0x01010101);
}

TEST(a_capture_holds_its_l2_windows_and_nothing_of_refused_calls)
{
    NEW(pool, pool, context, NULL);
    GET(buffer, hot, gpuc_pool_alloc, stream, pool, 4);
    GET(buffer, unused, gpuc_pool_alloc, stream, pool, 4);
    gpuc_kernel nothing = kernel_named("probe", "probe_nothing");
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, nothing, SHAPE(.grid = {1}, .block = {1}, .l2_window = hot), NULL, 0));
    FAILS(OUT_OF_BOUNDS, "source", gpuc_buffer_copy(stream, unused, 0, hot, 1, 4));
    finish(stream);
    FAILS(INVALID_STATE, "graphs", gpuc_pool_free(stream, hot));
    OK(gpuc_pool_free(stream, unused));

    OK(gpuc_capture_begin(stream));
    GET(buffer, temporary, gpuc_pool_alloc, stream, pool, 4);
    OK(gpuc_capture_abort(stream));
    OK(gpuc_pool_free(stream, temporary));
    OK(gpuc_stream_sync(stream));
}

static void *abort_elsewhere(void *subject)
{
    gpuc_capture_abort(*(gpuc_stream *)subject);
    return NULL;
}

TEST(a_capture_of_the_per_thread_stream_is_its_own_threads)
{
    NEW(stream, per_thread, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_PER_THREAD));
    pthread_t thread;
    OK(gpuc_capture_begin(per_thread));
    MUST(pthread_create(&thread, NULL, abort_elsewhere, &per_thread) == 0 && pthread_join(thread, NULL) == 0);
    run_exec(finish(per_thread));
}

TEST(an_abort_may_meet_work_on_another_thread)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    for (int round = 0; round < 100; round++) {
        pthread_t thread;
        OK(gpuc_capture_begin(stream));
        MUST(pthread_create(&thread, NULL, abort_elsewhere, &stream) == 0);
        for (int i = 0; i < 30 && sim; i++) { /* the driver does not promise to survive this */
            gpuc_status status = gpuc_launch(stream, step, STEP_ARGS(word, 1));
            MUST(status == GPUC_OK || status == GPUC_ERROR_CAPTURE);
        }
        pthread_join(thread, NULL);
        OK(gpuc_stream_sync(stream));
    }
}
