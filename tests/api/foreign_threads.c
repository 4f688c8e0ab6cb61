/* A batch's captures, as other threads and tasks see them: not at all. */
#include "support/foreign.h"
#include "support/thread.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>

static gpuc_status capturing_round(void *unused)
{
    (void)unused;
    struct job job = {address_of(foreign.word), 7, TAKES_LOCK};
    OK(gpuc_batch_begin_with(stream, MARKED));
    OK(gpuc_launch(stream, foreign.step, STEP_ARGS(foreign.word, 1)));
    OK(gpuc_launch_foreign(stream, queue_job, &job, GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job)));
    return gpuc_batch_end(stream);
}

/* Returns with the lock held, and the thread's function waiting for it in a capture. A step of 1 is recorded. */
static struct thread *stop_in_capture(void)
{
    expect_no_hang();
    OK(capturing_round(NULL));
    pthread_mutex_lock(&foreign.lock);
    struct thread *thread = start_thread(capturing_round, NULL);
    while (foreign.inside < 2)
        usleep(100);
    foreign.expected = STEPPED(STEPPED(1, 7), 1);
    return thread;
}

static void finish(struct thread *thread, uint32_t keys)
{
    pthread_mutex_unlock(&foreign.lock);
    OK(join_thread(thread));
    foreign.expected = STEPPED(foreign.expected, 7);
    INFO(batch, info, stream);
    assert_int_equal(info.foreign_keys, keys);
}

TEST(a_thread_that_holds_the_functions_lock_can_use_any_stream)
{
    prepare_foreign();
    NEW(event, earlier, context, NULL);
    NEW(stream, other, context, NULL);
    NEW(pool, pool, context, NULL);
    GET(stream, twin, gpuc_stream_wrap, context, native_of(stream));
    OK(gpuc_event_record(stream, earlier));
    struct thread *thread = stop_in_capture();

    bool is_done = false;
    INFO(stream, info, stream);
    OK(gpuc_event_sync(earlier) || gpuc_event_query(earlier, &is_done) || gpuc_stream_wait_event(other, earlier));
    MUST(is_done && !info.flags);
    struct word gate = park(other);
    OK(gpuc_launch(other, foreign.step, STEP_ARGS(foreign.table, 1)));
    *gate.value = 1;

    own_step(stream);
    own_step(twin);
    assert_int_equal(get_word(foreign.word, 0), foreign.expected);
    gpuc_buffer scratch;
    OK(gpuc_pool_alloc(stream, pool, 4, &scratch) || gpuc_pool_free(stream, scratch));
    OK(gpuc_buffer_destroy(new_zero()));
    expect_word();
    gate = park(twin); /* what the capturing thread queues later must wait for this too */
    own_step(twin);
    finish(thread, 1);
    OK(gpuc_stream_query(stream, &is_done));
    MUST(!is_done);
    *gate.value = 1;
    expect_word();
}

static gpuc_status read_table(void *seen)
{
    return gpuc_buffer_read(stream, foreign.table, 0, seen, 4);
}

static gpuc_status round_that_tells(void *has_returned)
{
    struct job job = {address_of(foreign.word), 7, TAKES_LOCK};
    OK(gpuc_batch_begin_with(stream, MARKED));
    OK(gpuc_launch_foreign(stream, queue_job, &job, GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job)));
    *(_Atomic uint32_t *)has_returned = 1;
    return gpuc_batch_end(stream);
}

TEST(a_capture_ends_though_another_thread_is_blocked_on_the_stream)
{
    prepare_foreign();
    expect_no_hang();
    struct word gate = new_word();
    uint32_t seen = 1;
    OK(round_that_tells((void *)new_word().value));
    pthread_mutex_lock(&foreign.lock);
    struct thread *capturer = start_thread(round_that_tells, (void *)gate.value);
    while (foreign.inside < 2)
        usleep(100);
    OK(gpuc_stream_wait_value32(stream, gate.buffer, 0, GPUC_COMPARE_AT_LEAST, 1));
    struct thread *reader = start_thread(read_table, &seen);
    expect_blocked(reader);
    pthread_mutex_unlock(&foreign.lock);
    OK(join_thread(capturer) || join_thread(reader) || gpuc_stream_sync(stream));
    MUST(!seen && get_word(foreign.word, 0) == STEPPED(7, 7));
}

static gpuc_status take_native(void *native)
{
    return gpuc_stream_get_native(stream, native);
}

TEST(no_capture_begins_just_after_another_thread_has_taken_the_stream)
{
    prepare_foreign();
    round_with(stream, 7, LAUNCHES);
    OK(join_thread(start_thread(take_native, &(CUstream){NULL})));
    round_with(stream, 7, LAUNCHES);
    expect_reason(stream, "has just taken the native stream");
    expect_word();
}

static gpuc_status unkeyed_step(void *job)
{
    return gpuc_launch_foreign(stream, queue_job, job, NULL);
}

TEST(another_threads_foreign_call_on_the_stream_waits_for_the_capture_but_not_for_ever)
{
    prepare_foreign();
    struct job job = {address_of(foreign.table), 5, LAUNCHES};
    struct thread *thread = stop_in_capture();
    FAILS(TIMEOUT, "a lock that this thread holds", unkeyed_step(&job));
    struct thread *second = start_thread(unkeyed_step, &job);
    expect_blocked(second);
    finish(thread, 1);
    OK(join_thread(second));
    expect_word();
    assert_int_equal(get_word(foreign.table, 0), 5);
}

TEST(a_key_whose_capture_other_code_has_spoiled_is_captured_again)
{
    prepare_foreign();
    struct thread *thread = stop_in_capture();
    OK(gpuc_context_push(context));
    MUST(raw.cuCtxSynchronize() != CUDA_SUCCESS);
    OK(gpuc_context_pop());
    finish(thread, 0);
    expect_reason(stream, "other code spoiled");
    for (int round = 0; round < 5; round++) {
        OK(capturing_round(NULL));
        foreign.expected = STEPPED(STEPPED(foreign.expected, 1), 7);
    }
    assert_int_equal(foreign.calls, 5);
    expect_word();
}

static int library_job(gpuc_stream lent, void *unused)
{
    (void)unused;
    return foreign_step(lent, 7, LAUNCHES);
}

static int batch_job(gpuc_stream lent, void *info)
{
    OK(gpuc_batch_begin(lent));
    for (int i = 0; i < 5; i++)
        own_step(lent);
    return gpuc_batch_end(lent) || gpuc_batch_get_info(lent, info);
}

TEST(one_tasks_foreign_call_ends_only_its_own_batches)
{
    prepare_foreign();
    NEW(scheduler, scheduler, context, NULL);
    const gpuc_task_desc *desc = GPUC_DESC(gpuc_task_desc, .budget_us = 100000, .period_us = 1000000);
    NEW(task, library, scheduler, desc);
    NEW(task, batched, scheduler, desc);
    gpuc_batch_info info = {.struct_size = sizeof info};
    uint64_t job;
    for (int round = 0; round < 6; round++) {
        gpuc_task task = round < 5 ? batched : library;
        OK(gpuc_task_submit(library, GPUC_DESC(gpuc_job_desc, .function = library_job), 0, &job) ||
           gpuc_task_wait(library, job, GPUC_FOREVER));
        OK(gpuc_task_submit(task, GPUC_DESC(gpuc_job_desc, .function = batch_job, .data = &info), 0, &job) ||
           gpuc_task_wait(task, job, GPUC_FOREVER));
        MUST((strstr(info.reason, "given out") != NULL) == (round == 5));
    }
    MUST(info.hits && warnings-- == 1);
    expect_word();
}

struct neighbour {
    gpuc_buffer total;
    gpuc_kernel add;
    gpuc_stream twin;
    gpuc_event earlier;
    _Atomic bool stops;
    uint32_t count;
};

static gpuc_status keep_using_the_stream(void *data)
{
    struct neighbour *it = data;
    for (; !it->stops; it->count++) {
        OK(gpuc_launch(it->count % 2 ? stream : it->twin, it->add, STEP_ARGS(it->total, 1)));
        OK(it->count % 16 == 5   ? gpuc_stream_sync(it->twin)
           : it->count % 16 == 9 ? gpuc_context_sync(context)
                                 : gpuc_event_sync(it->earlier));
        usleep(50);
    }
    return GPUC_OK;
}

TEST(another_threads_calls_on_the_stream_stay_out_of_the_capture)
{
    prepare_foreign();
    expect_no_hang();
    GET(stream, twin, gpuc_stream_wrap, context, native_of(stream));
    NEW(event, earlier, context, NULL);
    OK(gpuc_event_record(stream, earlier));
    struct neighbour it = {new_zero(), kernel_named("chain", "chain_add"), twin, earlier, false, 0};
    struct thread *thread = start_thread(keep_using_the_stream, &it);
    for (uint32_t round = 0; round < 400; round++)
        round_with(stream, round / 8, DAWDLES);
    it.stops = true;
    OK(join_thread(thread));
    expect_word();
    INFO(batch, info, stream);
    MUST(get_word(it.total, 0) == it.count && info.foreign_keys);
}

/* A thread stands still in a launch, at a page fault on its arguments, until a function is being captured. */
static struct {
    gpuc_arg *args;
    sem_t has_stalled, may_go_on, has_returned;
    gpuc_kernel add;
    int calls;
} stalled;

static void stall(int signal_number)
{
    (void)signal_number;
    sem_post(&stalled.has_stalled);
    sem_wait(&stalled.may_go_on);
    mprotect(stalled.args, 1, PROT_READ);
}

static gpuc_status launch_and_stall(void *unused)
{
    (void)unused;
    gpuc_status status = gpuc_launch(stream, stalled.add, ONE_THREAD, stalled.args, 2);
    sem_post(&stalled.has_returned);
    return status;
}

/* The second call of a key's function is its first capture. */
static int let_it_go_on(CUstream native, void *job)
{
    if (++stalled.calls == 2) {
        sem_post(&stalled.may_go_on);
        sem_wait(&stalled.has_returned);
    }
    return queue_job(native, job);
}

TEST(a_launch_that_began_before_the_first_batch_stays_out_of_its_capture)
{
    prepare_foreign();
    expect_no_hang();
    gpuc_buffer total = new_zero();
    stalled.add = kernel_named("chain", "chain_add");
    stalled.args = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stalled.args[0] = gpuc_arg_buffer(total);
    stalled.args[1] = gpuc_arg_u32(77);
    MUST(!sem_init(&stalled.has_stalled, 0, 0) && !sem_init(&stalled.may_go_on, 0, 0));
    MUST(!sem_init(&stalled.has_returned, 0, 0) && !mprotect(stalled.args, 1, PROT_NONE));
    struct sigaction usual;
    MUST(!sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stall}, &usual));
    struct thread *thread = start_thread(launch_and_stall, NULL);
    sem_wait(&stalled.has_stalled);
    MUST(!sigaction(SIGSEGV, &usual, NULL));

    struct job job = {address_of(foreign.word), 7, LAUNCHES};
    for (int round = 0; round < 4; round++) {
        OK(gpuc_batch_begin_with(stream, MARKED));
        OK(gpuc_launch_foreign(stream, let_it_go_on, &job,
                               GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job)));
        OK(gpuc_batch_end(stream));
        foreign.expected = STEPPED(foreign.expected, 7);
    }
    OK(join_thread(thread));
    munmap(stalled.args, 1);
    expect_word();
    INFO(batch, info, stream);
    MUST(get_word(total, 0) == 77 && info.foreign_keys == 1);
}

static gpuc_status launch_until_stopped(void *data)
{
    struct neighbour *it = data;
    for (; !it->stops; it->count++)
        OK(gpuc_launch(it->twin, it->add, STEP_ARGS(it->total, 1)) || gpuc_event_record(it->twin, it->earlier));
    return GPUC_OK;
}

static gpuc_status first_batches(void *data)
{
    struct neighbour *it = data;
    for (int round = 0; round < 3; round++)
        round_with(it->twin, 7, LAUNCHES);
    it->stops = true;
    return GPUC_OK;
}

TEST(no_call_is_lost_beside_a_streams_first_batches_whichever_thread_created_it)
{
    prepare_foreign();
    expect_no_hang();
    NEW(event, event, context, NULL);
    struct neighbour it = {new_zero(), kernel_named("chain", "chain_add"), .earlier = event};
    for (int i = 0; i < 20; i++) {
        OK(gpuc_stream_sync(stream) || gpuc_stream_create(context, NULL, &it.twin));
        it.stops = false;
        struct thread *thread = start_thread(i % 2 ? first_batches : launch_until_stopped, &it);
        OK((i % 2 ? launch_until_stopped : first_batches)(&it));
        OK(join_thread(thread));
        OK(gpuc_stream_sync(it.twin) || gpuc_stream_destroy(it.twin));
    }
    expect_word();
    assert_int_equal(get_word(it.total, 0), it.count);
}
