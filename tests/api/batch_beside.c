/* Batches beside other streams and threads: what finishes without them finishes with them, and they keep their hits. */
#include "support/gpu.h"
#include "support/thread.h"

enum { BIG = 16 * MIB, MORE_THAN_A_QUEUE = 3000 };

static gpuc_kernel add, mix;
static gpuc_buffer big, counter, pinned;
static gpuc_array array;
static gpuc_exec exec;
static gpuc_staging staging;
static char *host;

static void prepare(void)
{
    expect_no_hang();
    add = kernel_named("chain", "chain_add");
    mix = kernel_named("chain", "chain_mix");
    counter = new_zero();
    host = scratch(BIG);
    NEW(buffer, its_big, context, BIG, NULL);
    NEW(buffer, its_pinned, context, 8, OF_KIND(PINNED));
    NEW(array, its_array, context, WORDS(.width = 2048, .height = 2048));
    NEW(staging, its_staging, context, GPUC_DESC(gpuc_staging_desc, .threads = 2));
    NEW(graph, graph, context, NULL);
    NODE(node, launch, graph, NULL, 0, add, STEP_ARGS(counter, 1));
    NEW(exec, its_exec, graph, NULL);
    big = its_big, pinned = its_pinned, array = its_array, staging = its_staging, exec = its_exec;
}

enum call {
    WRITE,
    READ,
    WRITE_BOX,
    ADDRESS_COPY,
    HOST_COPY,
    ARRAY_READ,
    ARRAY_WRITE,
    STAGE,
    LOAD,
    SYNC,
    EVENT_SYNC,
    LAUNCHES,
    FILLS,
    RUNS,
    BATCHED_LAUNCHES,
    CALLS
};

static struct {
    enum call call;
    gpuc_stream stream;
} blocked;

static gpuc_status queue_many(gpuc_stream on, enum call call)
{
    gpuc_status status = call == BATCHED_LAUNCHES ? gpuc_batch_begin_with(on, MARKED) : GPUC_OK;
    for (int i = 0; i < MORE_THAN_A_QUEUE && status == GPUC_OK; i++)
        status = call == FILLS  ? gpuc_buffer_fill(on, big, 0, 4, "a", 1)
                 : call == RUNS ? gpuc_exec_launch(on, exec)
                                : gpuc_launch(on, add, STEP_ARGS(counter, 1));
    return status ?: call == BATCHED_LAUNCHES ? gpuc_batch_end(on) : GPUC_OK;
}

static gpuc_status block(void *unused)
{
    (void)unused;
    gpuc_stream on = blocked.stream;
    gpuc_module module;
    gpuc_event event;
    switch (blocked.call) {
    case WRITE:
        return gpuc_buffer_write(on, big, 0, host, BIG);
    case READ:
        return gpuc_buffer_read(on, big, 0, host, 4);
    case WRITE_BOX:
        return gpuc_buffer_write_box(on, big, host, BIG, BOX(.width = 4096, .height = BIG / 4096));
    case ADDRESS_COPY:
        return gpuc_address_copy(on, (uintptr_t)host, address_of(big), 4);
    case HOST_COPY:
        return gpuc_buffer_copy(on, pinned, 0, pinned, 4, 4);
    case ARRAY_READ:
        return gpuc_array_read(on, array, host, BIG, NULL);
    case ARRAY_WRITE:
        return gpuc_array_write(on, array, host, BIG, NULL);
    case STAGE:
        return gpuc_staging_write(on, staging, big, 0, host, BIG);
    case LOAD:
        return gpuc_module_load_file(context, PTX_DIR "probe.cubin", NULL, &module) ?: gpuc_module_destroy(module);
    case SYNC:
        return gpuc_stream_sync(on);
    case EVENT_SYNC:
        return gpuc_event_create(context, NULL, &event) ?: gpuc_event_record(on, event) ?: gpuc_event_sync(event) ?: gpuc_event_destroy(event);
    default:
        return queue_many(on, blocked.call);
    }
}

static void until_set(void *word)
{
    while (!*(_Atomic uint32_t *)word)
        usleep(100);
}

/* How the blocked stream comes to wait for the word. */
enum link { BY_VALUE, BY_EVENT, BY_LEGACY, BY_HOST_FUNCTION, BY_GRAPH, LINKS };
static enum link link_kind;

static gpuc_stream wait_for(struct word word)
{
    NEW(stream, own, context, GPUC_DESC(gpuc_stream_desc, .kind = link_kind == BY_LEGACY ? GPUC_STREAM_BLOCKING : 0));
    NEW(stream, first, context, GPUC_DESC(gpuc_stream_desc, .kind = link_kind == BY_LEGACY ? GPUC_STREAM_LEGACY : 0));
    NEW(event, event, context, NULL);
    if (link_kind == BY_GRAPH)
        OK(gpuc_capture_begin(own));
    if (link_kind == BY_HOST_FUNCTION)
        OK(gpuc_stream_call(own, until_set, word.value, NULL));
    else
        OK(gpuc_stream_wait_value32(link_kind == BY_EVENT || link_kind == BY_LEGACY ? first : own, word.buffer, 0,
                                    GPUC_COMPARE_EQUAL, 1));
    if (link_kind == BY_EVENT) {
        OK(gpuc_event_record(first, event));
        OK(gpuc_stream_wait_event(own, event));
    }
    if (link_kind == BY_GRAPH) {
        GET(graph, graph, gpuc_capture_end, own);
        NEW(exec, waits, graph, NULL);
        OK(gpuc_exec_launch(own, waits));
    }
    return own;
}

/* Another thread blocks, and this one waits for that thread with its batch still open. */
static void block_behind_a_recorded_write(void)
{
    struct word word = new_word();
    blocked.stream = wait_for(word);
    CUstream native = native_of(stream);
    OK(gpuc_batch_begin_with(stream, MARKED));
    OK(gpuc_launch(stream, add, STEP_ARGS(word.buffer, 1)));
    struct thread *thread = start_thread(block, NULL);
    for (; !*word.value; usleep(200)) /* the simulator runs only what somebody asks about */
        raw.cuStreamQuery(native);
    OK(join_thread(thread));
    OK(gpuc_batch_end(stream));
    OK(gpuc_context_sync(context));
}

TEST(whatever_blocks_behind_a_wait_submits_the_batches_of_all_threads)
{
    prepare();
    for (link_kind = BY_VALUE, blocked.call = 0; blocked.call < CALLS; blocked.call++)
        run_and_clean_up(block_behind_a_recorded_write);
    for (link_kind = BY_EVENT; link_kind < LINKS; link_kind++)
        for (blocked.call = EVENT_SYNC; blocked.call <= LAUNCHES; blocked.call++)
            run_and_clean_up(block_behind_a_recorded_write);
}

/* Rounds that would earn a graph, a stream's first wait, and a sync that would free: in the driver, those would block.
 */
static void work_beside_a_stuck_thread(void)
{
    struct word word = new_word();
    gpuc_buffer sum = new_zero();
    NEW(stream, own, context, NULL);
    NEW(buffer, doomed, context, 4, OF_KIND(VMM));
    NEW(stream, parked, context, NULL);
    OK(gpuc_buffer_destroy_async(own, doomed));
    OK(gpuc_stream_wait_value32(parked, word.buffer, 0, GPUC_COMPARE_EQUAL, 1));
    blocked.stream = parked;
    struct thread *thread = start_thread(block, NULL);
    usleep(100000);
    expect_blocked(thread);
    OK(gpuc_stream_wait_value32(own, word.buffer, 0, GPUC_COMPARE_EQUAL, 0));
    for (int round = 0; round < 8; round++) {
        OK(gpuc_batch_begin_with(own, MARKED));
        for (int i = 0; i < 4; i++)
            OK(gpuc_launch(own, add, STEP_ARGS(round == 4 && i == 3 ? word.buffer : sum, 1)));
        OK(gpuc_batch_end(own));
        OK(gpuc_stream_sync(own));
        INFO(batch, info, own);
        MUST(round > 4 || info.builds == 0);
        OK(round == 4 ? join_thread(thread) : GPUC_OK);
    }
    INFO(batch, info, own);
    MUST(info.builds == 1 && get_word(sum, 0) == 31);
}

TEST(a_batch_builds_no_graph_while_another_thread_is_stuck)
{
    prepare();
    for (const enum call *call = (enum call[]){WRITE, READ, LAUNCHES, FILLS, RUNS, CALLS}; *call != CALLS; call++) {
        blocked.call = *call;
        run_and_clean_up(work_beside_a_stuck_thread);
    }
}

/* Streams share hardware queues, in which a wait holds up whatever comes later. */
TEST(a_wait_is_queued_after_what_was_recorded_before_it)
{
    prepare();
    gpuc_stream waiters[40];
    for (size_t i = 0; i < COUNT(waiters); i++) {
        NEW(stream, waiter, context, NULL);
        waiters[i] = waiter;
    }
    struct word word = new_word();
    for (uint32_t i = 0; i < COUNT(waiters); i++) {
        OK(gpuc_batch_begin_with(stream, MARKED));
        OK(gpuc_launch(stream, add, STEP_ARGS(word.buffer, 1)));
        OK(gpuc_stream_wait_value32(waiters[i], word.buffer, 0, GPUC_COMPARE_EQUAL, i + 1));
        INFO(batch, info, stream);
        assert_int_equal(info.plain, i + 1);
        OK(gpuc_buffer_write(waiters[i], big, 0, host, i ? 4 : BIG));
        OK(gpuc_batch_end(stream));
        OK(gpuc_stream_sync(waiters[i]));
    }
}

static gpuc_status fill_queue_and_record(void *on)
{
    return queue_many(*(gpuc_stream *)on, BATCHED_LAUNCHES);
}

TEST(submitting_another_threads_batch_never_blocks_behind_its_wait)
{
    prepare();
    NEW(stream, full, context, NULL);
    struct word own_gate = park(stream), gate = park(full);
    struct thread *recorder = start_thread(fill_queue_and_record, &full);
    for (int i = 0; i < 100; i++) {
        OK(gpuc_launch(stream, add, STEP_ARGS(counter, 1)));
        usleep(1000);
    }
    expect_blocked(recorder);
    *gate.value = *own_gate.value = 1;
    OK(join_thread(recorder));
    OK(gpuc_context_sync(context));
    assert_int_equal(get_word(counter, 0), MORE_THAN_A_QUEUE + 100);
}

TEST(streams_that_batch_independently_keep_their_hits)
{
    enum { ROUNDS = 10, STEPS = 8 };
    prepare();
    NEW(stream, other, context, NULL);
    NEW(stream, plain, context, NULL);
    NEW(stream, parked, context, NULL);
    NEW(event, event, context, NULL);
    *park(stream).value = *park(plain).value = 1; /* waits that are over */
    OK(gpuc_context_sync(context));
    struct word gate = park(parked);
    const gpuc_stream both[] = {stream, other};
    for (int round = 0; round < ROUNDS; round++) {
        OK(gpuc_batch_begin_with(stream, MARKED));
        OK(gpuc_batch_begin_with(other, MARKED));
        for (int i = 0; i < 2 * STEPS; i++) {
            OK(gpuc_launch(both[i % 2], add, STEP_ARGS(counter, 1)));
            OK(gpuc_launch(plain, add, STEP_ARGS(counter, 1)));
            OK(gpuc_buffer_write(plain, big, 0, host, 64));
        }
        OK(gpuc_event_record(stream, event));
        OK(gpuc_stream_wait_event(plain, event));
        OK(gpuc_launch(other, add, STEP_ARGS(counter, 1)));
        OK(gpuc_batch_end(stream));
        OK(gpuc_batch_end(other));
    }
    *gate.value = 1;
    OK(gpuc_context_sync(context));
    assert_int_equal(get_word(counter, 0), ROUNDS * (4 * STEPS + 1));
    for (int i = 0; i < 2; i++) {
        INFO(batch, info, both[i]);
        MUST(info.plain == 1 && info.builds == 1 && info.hits == ROUNDS - 2);
    }
}

TEST(a_short_batch_behind_a_wait_keeps_its_hits)
{
    prepare();
    struct word gate = park(stream);
    for (int i = 0; i < 50; i++) {
        OK(i % 5 == 0 ? gpuc_batch_begin_with(stream, MARKED) : GPUC_OK);
        OK(gpuc_launch(stream, add, STEP_ARGS(counter, 1)));
        OK(i % 5 == 4 ? gpuc_batch_end(stream) : GPUC_OK);
    }
    *gate.value = 1;
    INFO(batch, info, stream);
    MUST(get_word(counter, 0) == 50 && info.hits == 8);
}

static gpuc_status free_pooled(void *buffer)
{
    return gpuc_pool_free(blocked.stream, *(gpuc_buffer *)buffer);
}

TEST(a_pool_free_submits_the_batches_that_may_use_the_buffer)
{
    prepare();
    NEW(pool, pool, context, NULL);
    NEW(stream, other, context, NULL);
    blocked.stream = other;
    for (uint64_t way = 0; way < 4; way++) {
        GET(buffer, buffer, gpuc_pool_alloc, other, pool, 4);
        OK(gpuc_stream_sync(other));
        INFO(batch, before, stream);
        OK(gpuc_batch_begin_with(stream, MARKED));
        gpuc_arg word = way == 0   ? gpuc_arg_buffer(buffer)
                        : way == 1 ? gpuc_arg_address(address_of(buffer))
                                   : gpuc_arg_buffer(counter);
        /* No thread of this grid touches the word, so the free needs no order. */
        OK(gpuc_launch(stream, mix, ONE_THREAD, GPUC_ARGS(word, word, gpuc_arg_u32(0), gpuc_arg_u64(0))));
        OK(way == 2 ? free_pooled(&buffer) : join_thread(start_thread(free_pooled, &buffer)));
        INFO(batch, after, stream);
        assert_int_equal(after.plain - before.plain, way < 3);
        OK(gpuc_batch_end(stream));
        OK(gpuc_context_sync(context));
    }
}

TEST(a_recorded_call_that_the_driver_refuses_keeps_its_cause)
{
    prepare();
    NEW(range, range, context, GRANULE, NULL);
    NEW(physical, physical, context, GRANULE, NULL);
    NEW(mapping, mapping, range, 0, physical, GPUC_DESC(gpuc_mapping_desc, .access = GPUC_ACCESS_READ));
    GET(buffer, read_only, gpuc_range_slice, range, 0, 12);
    GET(stream, twin, gpuc_stream_wrap, context, native_of(stream));
    const char *cause = "the batch's copy of 12 bytes was refused: cuMemcpyAsync refused the memory: device 0 may not";
    for (int way = 0; way < 4; way++) {
        OK(gpuc_batch_begin_with(stream, MARKED));
        OK(gpuc_buffer_copy(stream, read_only, 0, big, 0, 12));
        for (int i = 0; i < (way == 1 ? 40 : 1); i++)
            OK(gpuc_launch(stream, add, STEP_ARGS(counter, 1)));
        if (way == 2) {
            FAILS(NOT_PERMITTED, cause, gpuc_context_sync(context));
            OK(gpuc_context_sync(context));
        }
        FAILS(NOT_PERMITTED, cause, way == 3 ? gpuc_stream_sync(twin) : gpuc_batch_end(stream));
        assert_string_equal(gpuc_error_driver_call(), "cuMemcpyAsync");
        assert_int_equal(gpuc_error_driver_result(), CUDA_ERROR_INVALID_VALUE);
        OK(way == 3 ? gpuc_batch_end(stream) : GPUC_OK);
    }
    assert_int_equal(get_word(counter, 0), 43);
}
