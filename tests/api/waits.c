/* A call that waits for the device holds up only its caller, and one that need not wait does not. */
#include "support/gpu.h"
#include "support/thread.h"

#include <sys/socket.h>

#define PROMISING GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_NO_FOREIGN_CAPTURES)

enum way {
    SYNC,
    FREE_DEVICE,
    FREE_PINNED,
    FREE_MANAGED,
    FREE_VMM,
    FREE_POOLED,
    UNREGISTER,
    SHRINK,
    SLEEP,
    UNMAP,
    LOAD,
    UNLOAD,
    DESTROY_ARRAY,
    DESTROY_TEXTURE,
    SET_LIMIT,
    DESTROY_CONTEXT,
    WAYS
};

struct wait {
    enum way way;
    gpuc_context context;
    uint64_t id;
};

static uint64_t new_buffer(gpuc_context owner, gpuc_memory_kind kind)
{
    NEW(buffer, buffer, owner, 4, GPUC_DESC(gpuc_buffer_desc, .kind = kind));
    return buffer.id;
}

/* The object that the wait is about. */
static uint64_t prepare(gpuc_context owner, enum way way)
{
    if (way >= FREE_DEVICE && way <= FREE_VMM)
        return new_buffer(owner, (gpuc_memory_kind[]){GPUC_MEMORY_DEVICE, GPUC_MEMORY_PINNED, GPUC_MEMORY_MANAGED,
                                                      GPUC_MEMORY_VMM}[way - FREE_DEVICE]);
    if (way == SHRINK || way == SLEEP)
        return new_buffer(owner, GPUC_MEMORY_VMM);
    if (way == FREE_POOLED) {
        NEW(pool, pool, owner, NULL);
        GET(buffer, buffer, gpuc_pool_alloc, stream, pool, 4);
        return buffer.id;
    }
    if (way == UNREGISTER) {
        GET(buffer, buffer, gpuc_buffer_register, owner, scratch(MIB), MIB, NULL);
        return buffer.id;
    }
    if (way == UNMAP) {
        NEW(range, range, owner, GRANULE, NULL);
        NEW(physical, physical, owner, GRANULE, NULL);
        NEW(mapping, mapping, range, 0, physical, NULL);
        return mapping.id;
    }
    if (way == UNLOAD) {
        GET(module, module, gpuc_module_load_file, owner, PTX_DIR "probe.cubin", NULL);
        return module.id;
    }
    if (way == DESTROY_CONTEXT) {
        NEW(context, another, NULL);
        return another.id;
    }
    NEW(array, array, owner, WORDS(.width = 4));
    if (way != DESTROY_TEXTURE)
        return array.id;
    NEW(texture, texture, array, NULL);
    return texture.id;
}

static gpuc_status wait_in(void *data)
{
    struct wait *it = data;
    gpuc_buffer buffer = {it->id};
    switch (it->way) {
    case SYNC:
        return gpuc_context_sync(it->context);
    case SHRINK:
        return gpuc_buffer_resize(buffer, 0);
    case SLEEP:
        return gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP);
    case UNMAP:
        return destroy_mapping(it->id);
    case LOAD: {
        gpuc_module module;
        return gpuc_module_load_file(it->context, PTX_DIR "probe.cubin", NULL, &module) ?: gpuc_module_destroy(module);
    }
    case UNLOAD:
        return destroy_module(it->id);
    case DESTROY_ARRAY:
        return destroy_array(it->id);
    case DESTROY_TEXTURE:
        return destroy_texture(it->id);
    case SET_LIMIT:
        return gpuc_context_set_limit(it->context, GPUC_LIMIT_L2_PERSISTING_SIZE, 0);
    case DESTROY_CONTEXT:
        return destroy_context(it->id);
    default:
        return gpuc_buffer_destroy(buffer);
    }
}

static gpuc_kernel add;

static void load_kernel(void)
{
    expect_no_hang();
    add = kernel_named("chain", "chain_add");
}

/* As only this thread can, and only if the driver lets it launch. */
static void open_by_kernel(struct word gate, struct thread *waiter)
{
    expect_blocked(waiter);
    OK(gpuc_launch(stream, add, STEP_ARGS(gate.buffer, 1)));
}

static struct wait next;

static void wait_beside_a_parked_stream(void)
{
    next.id = prepare(next.context, next.way);
    NEW(stream, parked, context, NULL);
    struct word gate = park(parked);
    struct thread *waiter = start_thread(wait_in, &next);
    open_by_kernel(gate, waiter);
    OK(join_thread(waiter));
}

TEST(every_wait_lets_another_thread_end_it)
{
    load_kernel();
    NEW(context, promising, PROMISING);
    for (int i = 0; i < 2 * WAYS; i++) {
        next = (struct wait){i / 2, i % 2 ? promising : context, 0};
        run_and_clean_up(wait_beside_a_parked_stream);
    }
}

enum place { WRAPPED, GIVEN_OUT, BLOCKING, LEGACY, PER_THREAD, DESTROYED, CAPTURED, JOINED, FOREIGN_CAPTURE, PLACES };

static gpuc_status destroy_native(uint64_t native)
{
    return raw.cuStreamDestroy((CUstream)native) ? GPUC_ERROR_SYSTEM : GPUC_OK; /* NOLINT(performance-no-int-to-ptr) */
}

static CUstream new_native_stream(void)
{
    CUstream native;
    OK(gpuc_context_push(context));
    RAW(SUCCESS, cuStreamCreateWithPriority(&native, CU_STREAM_NON_BLOCKING, 0));
    OK(gpuc_context_pop());
    later_destroy((uintptr_t)native, destroy_native);
    return native;
}

static enum place place;

static void wait_for_work_in_place(void)
{
    next = (struct wait){FREE_DEVICE, context, new_buffer(context, GPUC_MEMORY_DEVICE)};
    uint32_t kind = place == BLOCKING     ? GPUC_STREAM_BLOCKING
                    : place == LEGACY     ? GPUC_STREAM_LEGACY
                    : place == PER_THREAD ? GPUC_STREAM_PER_THREAD
                                          : 0;
    NEW(stream, own, context, GPUC_DESC(gpuc_stream_desc, .kind = kind));
    NEW(stream, origin, context, NULL);
    NEW(event, fork, context, NULL);
    struct word gate = new_word();
    if (place == WRAPPED || place == GIVEN_OUT) { /* other code parks these */
        CUstream native = place == WRAPPED ? new_native_stream() : native_of(own);
        GET(stream, wrapper, gpuc_stream_wrap, context, native);
        if (place == GIVEN_OUT)
            OK(gpuc_stream_destroy(wrapper));
        RAW(SUCCESS, cuStreamWaitValue32(native, address_of(gate.buffer), 1, CU_STREAM_WAIT_VALUE_EQ));
    } else {
        OK(gpuc_stream_wait_value32(own, gate.buffer, 0, GPUC_COMPARE_EQUAL, 1));
    }
    if (place == DESTROYED)
        OK(gpuc_stream_destroy(own));
    if (place == CAPTURED || place == JOINED)
        OK(gpuc_capture_begin(place == CAPTURED ? own : origin));
    if (place == JOINED) {
        OK(gpuc_event_record(origin, fork));
        OK(gpuc_stream_wait_event(own, fork));
    }
    if (place == FOREIGN_CAPTURE)
        begin_capture(native_of(own));

    struct thread *waiter = start_thread(wait_in, &next);
    open_by_kernel(gate, waiter);
    OK(join_thread(waiter));
    if (place == JOINED) {
        OK(gpuc_event_record(own, fork));
        OK(gpuc_stream_wait_event(origin, fork));
    }
    if (place == CAPTURED || place == JOINED) {
        GET(graph, graph, gpuc_capture_end, place == CAPTURED ? own : origin);
    }
    MUST(place != FOREIGN_CAPTURE || end_capture(native_of(own)));
}

TEST(a_wait_knows_streams_of_every_kind_and_those_that_are_captured_or_gone)
{
    load_kernel();
    for (place = 0; place < PLACES; place++)
        run_and_clean_up(wait_for_work_in_place);
}

TEST(a_stream_that_is_parked_during_a_wait_does_not_stop_anyone_either)
{
    load_kernel();
    NEW(stream, first, context, NULL);
    NEW(stream, second, context, NULL);
    struct word later = new_word(), last = new_word(), gate = park(first);
    struct thread *waiter = start_thread(wait_in, &(struct wait){SYNC, context, 0});
    for (int i = 0; i < 8; i++) { /* each is parked before the one before it is let go */
        expect_blocked(waiter);
        OK(gpuc_stream_wait_value32(i % 2 ? first : second, later.buffer, 0, GPUC_COMPARE_AT_LEAST, i + 1));
        *(i ? later : gate).value = i ? i : 1;
    }
    OK(gpuc_stream_wait_value32(first, last.buffer, 0, GPUC_COMPARE_EQUAL, 1));
    *later.value = 8;
    open_by_kernel(last, waiter);
    OK(join_thread(waiter));
}

TEST(with_the_promise_a_wait_for_an_unknown_stream_stops_nobody_and_spares_a_capture_that_begins)
{
    load_kernel();
    NEW(context, promising, PROMISING);
    INFO(context, info, promising);
    assert_int_equal(info.flags, GPUC_CONTEXT_NO_FOREIGN_CAPTURES);
    NEW(stream, captured, context, NULL);
    for (enum way way = SYNC; way <= FREE_DEVICE; way++) {
        struct wait wait = {way, promising, prepare(promising, way)};
        struct word gate = new_word();
        RAW(SUCCESS, cuStreamWaitValue32(new_native_stream(), address_of(gate.buffer), 1, CU_STREAM_WAIT_VALUE_EQ));
        struct thread *waiter = start_thread(wait_in, &wait);
        expect_blocked(waiter);
        OK(gpuc_capture_begin(captured));
        OK(gpuc_launch(captured, add, STEP_ARGS(gate.buffer, 1)));
        open_by_kernel(gate, waiter);
        OK(join_thread(waiter));
        OK(gpuc_context_sync(promising));
        GET(graph, graph, gpuc_capture_end, captured);
    }
}

static _Atomic bool is_over;

static gpuc_status sync_until_over(void *subject)
{
    gpuc_status status = GPUC_OK;
    while (!is_over && status == GPUC_OK)
        status = gpuc_context_sync(*(gpuc_context *)subject);
    return status;
}

TEST(captures_survive_syncs_that_race_with_their_beginning)
{
    load_kernel();
    NEW(context, promising, PROMISING);
    gpuc_buffer word = new_zero();
    native_of(stream); /* so that every wait looks at it */
    is_over = false;
    struct thread *syncers[] = {start_thread(sync_until_over, &promising), start_thread(sync_until_over, &context)};
    for (int i = 0; i < (sim ? 300 : 3000); i++) {
        gpuc_graph graph;
        OK(gpuc_launch(stream, add, STEP_ARGS(word, 1)));
        OK(gpuc_capture_begin(stream));
        OK(gpuc_launch(stream, add, STEP_ARGS(word, 1000)));
        OK(gpuc_capture_end(stream, &graph));
        OK(gpuc_graph_destroy(graph));
    }
    is_over = true;
    OK(join_thread(syncers[0]));
    OK(join_thread(syncers[1]));
    assert_int_equal(get_word(word, 0), sim ? 300 : 3000);
}

TEST(so_do_the_captures_of_other_code)
{
    load_kernel();
    GET(stream, wrapper, gpuc_stream_wrap, context, new_native_stream());
    gpuc_buffer word = new_zero();
    is_over = false;
    struct thread *syncers[] = {start_thread(sync_until_over, &context), start_thread(sync_until_over, &context)};
    for (int i = 0; i < (sim ? 300 : 30000); i++) {
        begin_capture(native_of(wrapper));
        OK(gpuc_launch(wrapper, add, STEP_ARGS(word, 1)));
        MUST(end_capture(native_of(wrapper)));
    }
    is_over = true;
    OK(join_thread(syncers[0]));
    OK(join_thread(syncers[1]));
}

static gpuc_status launch_many(void *word)
{
    gpuc_status status = GPUC_OK;
    for (int i = 0; i < 3000 && status == GPUC_OK; i++)
        status = gpuc_launch(stream, add, STEP_ARGS(*(gpuc_buffer *)word, 1));
    return status;
}

TEST(a_wait_beside_a_thread_that_is_stuck_in_a_full_queue_stops_nobody_else)
{
    load_kernel();
    gpuc_buffer word = new_zero();
    for (int by_other_code = 0; by_other_code < 2; by_other_code++) {
        NEW(stream, other, context, NULL);
        struct word gate = by_other_code ? new_word() : park(stream);
        if (by_other_code)
            RAW(SUCCESS, cuStreamWaitValue32(native_of(stream), address_of(gate.buffer), 1, CU_STREAM_WAIT_VALUE_EQ));
        struct thread *launcher = start_thread(launch_many, &word);
        usleep(100000);
        struct thread *waiter = start_thread(wait_in, &(struct wait){SYNC, context, 0});
        expect_blocked(waiter);
        expect_blocked(launcher);
        OK(gpuc_stream_wait_value32(other, gate.buffer, 0, GPUC_COMPARE_EQUAL, 0));
        OK(gpuc_launch(other, add, STEP_ARGS(gate.buffer, 1)));
        OK(join_thread(waiter));
        OK(join_thread(launcher));
    }
    assert_int_equal(get_word(word, 0), 6000);
}

static struct {
    gpuc_exec exec;
    gpuc_node node;
    gpuc_buffer word;
    struct word gate;
} busy;

static gpuc_status fill_the_queue(void *unused)
{
    (void)unused;
    gpuc_status status = GPUC_OK;
    while (!*busy.gate.value && status == GPUC_OK)
        status = gpuc_exec_launch(stream, busy.exec);
    return status;
}

static gpuc_status patch(void *unused)
{
    (void)unused;
    return gpuc_exec_set_launch(busy.exec, busy.node, add, STEP_ARGS(busy.word, 2));
}

TEST(an_exec_that_is_stuck_holds_up_no_graph_and_no_other_exec)
{
    load_kernel();
    busy.word = new_zero();
    NEW(graph, graph, context, NULL);
    OK(gpuc_graph_add_launch(graph, NULL, 0, add, STEP_ARGS(busy.word, 1), &busy.node));
    NEW(exec, exec, graph, NULL);
    NEW(exec, sibling, graph, NULL);
    busy.exec = exec;
    busy.gate = park(stream);
    struct thread *launcher = start_thread(fill_the_queue, NULL);
    usleep(200000);
    struct thread *patcher = start_thread(patch, NULL);
    expect_blocked(patcher);

    NEW(graph, unrelated, context, NULL);
    NODE(child, child, unrelated, NULL, 0, graph);
    NODE(empty, empty, graph, NULL, 0);
    OK(gpuc_exec_set_launch(sibling, busy.node, add, STEP_ARGS(busy.word, 3)));
    *busy.gate.value = 1;
    OK(join_thread(launcher));
    OK(join_thread(patcher));
}

/* On a GPU, a kernel also takes every multiprocessor, for far longer than the calls need. */
TEST(growing_and_failing_to_share_wait_for_no_other_work)
{
    expect_no_hang();
    gpuc_kernel late = kernel_named("probe", "probe_store_late");
    gpuc_occupancy_info fit = {.struct_size = sizeof fit};
    OK(gpuc_kernel_get_occupancy(late, SHAPE(.block = {1024}), &fit));
    NEW(stream, other, context, NULL);
    int closed[2], deaf[2];
    socket_pair(closed);
    socket_pair(deaf);
    MUST(shutdown(closed[1], SHUT_RDWR) == 0 && shutdown(deaf[1], SHUT_RD) == 0);
    struct word result = new_word(), gate = new_word();
    gpuc_buffer buffers[2];
    if (sim)
        OK(gpuc_stream_wait_value32(stream, gate.buffer, 0, GPUC_COMPARE_EQUAL, 1));
    OK(gpuc_launch(stream, late, SHAPE(.grid = {sim ? 1 : fit.blocks}, .block = {sim ? 1 : 1024}),
                   GPUC_ARGS(gpuc_arg_buffer(result.buffer), gpuc_arg_u32(1), gpuc_arg_i64(sim ? 0 : 2000000000))));

    for (int i = 0; i < 2; i++) {
        NEW(buffer, buffer, context, GRANULE,
            GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 64 * MIB,
                      .kind = i ? GPUC_MEMORY_HOST_VMM : GPUC_MEMORY_VMM));
        OK(gpuc_buffer_resize(buffer, 2 * GRANULE));
        OK(gpuc_buffer_resize(buffer, 24 * MIB));
        buffers[i] = buffer;
    }
    gpuc_channel channel;
    FAILS(PEER_GONE, "has closed", gpuc_channel_create(other, closed[0], 1024, NULL, 10, &channel));
    FAILS(PEER_GONE, "has closed", gpuc_channel_create(other, deaf[0], 1024, NULL, 10, &channel));
    assert_int_equal(*result.value, 0);
    *gate.value = 1;
    for (int i = 0; i < 2; i++)
        expect_bytes(buffers[i], 0, 24 * MIB, 0);
}
