/* Suspending and resuming, beside everything else that a process may be doing. */
#include "support/gpu.h"
#include "support/thread.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static gpuc_kernel step;
static gpuc_buffer word;
static uint32_t expected;

static void prepare(void)
{
    expect_no_hang();
    step = kernel_named("chain", "chain_step");
    word = new_zero();
    expected = 0;
}

static void queue_steps(uint32_t count)
{
    for (uint32_t i = 1; i <= count; i++) {
        OK(gpuc_launch(stream, step, STEP_ARGS(word, i)));
        expected = STEPPED(expected, i);
    }
}

static void expect_running(void)
{
    queue_steps(2);
    assert_int_equal(get_word(word, 0), expected);
    FAILS(INVALID_STATE, "not suspended", gpuc_process_resume(0));
}

TEST(batches_schedulers_staging_and_captures_go_on_afterwards)
{
    prepare();
    NEW(buffer, large, context, 8 * MIB, OF_KIND(VMM));
    NEW(staging, staging, context, NULL);
    NEW(scheduler, scheduler, context, NULL);
    NEW(task, task, scheduler, GPUC_DESC(gpuc_task_desc, .budget_us = 1000, .period_us = 2000));
    NEW(stream, captured, context, NULL);
    gpuc_buffer counted = new_zero();
    void *data = scratch(8 * MIB);
    make_pattern(data, 8 * MIB, 5);
    OK(gpuc_staging_write(stream, staging, large, 0, data, 8 * MIB));
    OK(gpuc_capture_begin(captured));
    OK(gpuc_launch(captured, step, STEP_ARGS(counted, 1)));
    GET(graph, graph, gpuc_capture_end, captured);
    NEW(exec, exec, graph, NULL);
    uint64_t job;
    for (int i = 0; i < 3; i++)
        OK(gpuc_task_submit(task, GPUC_DESC(gpuc_job_desc, .exec = exec), PATIENCE_MS, &job));
    OK(gpuc_capture_begin(captured));
    for (int round = 0; round < 6; round++) {
        OK(gpuc_batch_begin(stream));
        queue_steps(8);
        if (round == 3) {
            OK(gpuc_process_suspend(0, PATIENCE_MS));
            FAILS(INVALID_STATE, "this thread has suspended", gpuc_stream_sync(stream));
            FAILS(INVALID_STATE, "this thread has suspended", gpuc_launch(stream, step, STEP_ARGS(word, 1)));
            FAILS(INVALID_STATE, "suspended already", gpuc_process_suspend(getpid(), 0));
            OK(gpuc_process_resume(0));
        }
        OK(gpuc_batch_end(stream));
    }
    OK(gpuc_launch(captured, step, STEP_ARGS(counted, 1)));
    GET(graph, later, gpuc_capture_end, captured);
    INFO(batch, info, stream);
    MUST(info.builds == 1 && info.hits == 4);
    OK(gpuc_task_submit(task, GPUC_DESC(gpuc_job_desc, .exec = exec), PATIENCE_MS, &job));
    OK(gpuc_task_wait(task, job, PATIENCE_MS));
    assert_int_equal(get_word(counted, 0), STEPPED(STEPPED(STEPPED(1, 1), 1), 1));
    memset(data, 0, 8 * MIB);
    OK(gpuc_staging_read(stream, staging, large, 0, data, 8 * MIB));
    OK(gpuc_stream_sync(stream));
    MUST(has_pattern(data, 8 * MIB, 5));
    expect_running();
}

TEST(after_a_refusal_the_process_runs_on)
{
    prepare();
    FAILS(INVALID_ARGUMENT, "use 0", gpuc_process_suspend(-1, 0));
    struct word gate = park(stream);
    queue_steps(1);
    FAILS(TIMEOUT, "still has work", gpuc_process_suspend(0, 0));
    *gate.value = 1;
    expect_running();

    gpuc_buffer managed, shared, imported;
    OK(gpuc_buffer_create(context, KIB, OF_KIND(MANAGED), &managed));
    put_word(managed, 0, 7);
    FAILS(NOT_SUPPORTED, "managed memory", gpuc_process_suspend(0, PATIENCE_MS));
    assert_int_equal(get_word(managed, 0), 7);
    OK(gpuc_buffer_destroy(managed));
    expect_running();

    gpuc_descriptor descriptor;
    OK(gpuc_buffer_create(context, KIB, SHAREABLE, &shared));
    OK(gpuc_buffer_export(shared, &descriptor));
    FAILS(NOT_SUPPORTED, "has 1 objects", gpuc_process_suspend(0, PATIENCE_MS));
    OK(gpuc_buffer_import(context, &descriptor, &imported));
    OK(gpuc_descriptor_close(&descriptor));
    OK(gpuc_buffer_destroy(shared));
    FAILS(NOT_SUPPORTED, "has 1 objects", gpuc_process_suspend(0, PATIENCE_MS));
    OK(gpuc_buffer_destroy(imported));
    OK(gpuc_process_suspend(0, GPUC_FOREVER));
    OK(gpuc_process_resume(0));
    expect_running();
}

static void export_and_destroy(gpuc_buffer buffer)
{
    gpuc_descriptor descriptor;
    OK(gpuc_buffer_export(buffer, &descriptor));
    OK(gpuc_descriptor_close(&descriptor));
    OK(gpuc_buffer_destroy(buffer));
    FAILS(NOT_SUPPORTED, "has 1 objects", gpuc_process_suspend(0, 0));
}

TEST(an_export_counts_for_as_long_as_its_memory_does)
{
    gpuc_pool pool;
    gpuc_buffer buffer;
    OK(gpuc_pool_create(context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE), &pool));
    OK(gpuc_pool_alloc(stream, pool, KIB, &buffer));
    export_and_destroy(buffer);
    OK(gpuc_pool_destroy(pool));

    gpuc_range range;
    gpuc_mapping mapping;
    NEW(physical, physical, context, GRANULE, GPUC_DESC(gpuc_physical_desc, .flags = GPUC_MEMORY_SHAREABLE));
    OK(gpuc_range_create(context, GRANULE, NULL, &range));
    OK(gpuc_mapping_create(range, 0, physical, NULL, &mapping));
    OK(gpuc_range_slice(range, 0, KIB, &buffer));
    export_and_destroy(buffer);
    OK(gpuc_mapping_destroy(mapping));
    OK(gpuc_range_destroy(range));

    NEW(buffer, owner, context, KIB, SHAREABLE);
    OK(gpuc_buffer_wrap(context, address_of(owner), KIB, &buffer));
    export_and_destroy(buffer);
}

static gpuc_status wait_briefly(void *unused)
{
    (void)unused;
    return gpuc_stream_sync_timeout(stream, 10) == GPUC_ERROR_TIMEOUT ? GPUC_OK : GPUC_ERROR_SYSTEM;
}

TEST(tags_ranges_and_timeouts_work_meanwhile)
{
    int fd;
    uint64_t tag;
    prepare();
    NEW(notifier, notifier, NULL, &fd);
    later_close(fd);
    OK(gpuc_stream_notify(stream, notifier, 5));
    OK(gpuc_trace_push("pause"));
    OK(gpuc_process_suspend(0, PATIENCE_MS));
    OK(gpuc_notifier_take(notifier, PATIENCE_MS, &tag));
    OK(gpuc_trace_pop());
    OK(join_thread(start_thread(wait_briefly, NULL)));
    FAILS(INVALID_STATE, "this thread has suspended", gpuc_stream_notify(stream, notifier, tag));
    OK(gpuc_process_resume(0));
    expect_running();
}

BARE_ROLE(ends_suspended_and_may_write_no_file)
{
    MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0 && freopen("/dev/null", "w", stderr));
    OK(gpuc_process_suspend(0, PATIENCE_MS));
    MUST(freopen("/dev/null", "w", stdout));
}

ROLE(has_no_nvidia_smi)
{
    prepare();
    FAILS(NOT_SUPPORTED, "put nvidia-smi on PATH", gpuc_process_suspend(0, PATIENCE_MS));
    expect_running();
}

BARE_TEST(a_process_that_lacks_something_is_not_lost)
{
    join(sim ? spawn("ends_suspended_and_may_write_no_file", "GPUC_TRACE=1")
             : spawn("has_no_nvidia_smi", "PATH=/nowhere"));
}

ROLE(has_other_code_s_managed_memory)
{
    CUdeviceptr managed;
    prepare();
    OK(gpuc_context_push(context));
    RAW(SUCCESS, cuMemAllocManaged(&managed, KIB, CU_MEM_ATTACH_GLOBAL));
    FAILS(NOT_SUPPORTED, "has managed memory", gpuc_process_suspend(0, PATIENCE_MS));
    expect_running();
    RAW(SUCCESS, cuMemFree(managed));
    OK(gpuc_context_pop());
    FAILS(SYSTEM, "once the driver has refused it", gpuc_process_suspend(0, PATIENCE_MS));
    expect_running();
}

BARE_TEST(the_process_runs_on_after_the_driver_s_own_refusal)
{
    join(spawn("has_other_code_s_managed_memory", NULL));
}

/* Each of these is made on a thread of its own while the process is suspended. */
struct things {
    int call;
    gpuc_stream stream, doomed;
    gpuc_event event;
    gpuc_buffer buffer, pooled;
    gpuc_pool pool;
    gpuc_exec exec;
};

enum { CALL_COUNT = 28 };
static _Thread_local int current_call;

static gpuc_status make_call(void *data)
{
    struct things *it = data;
    uint32_t host = 0;
    bool is_done;
    switch (current_call = it->call) {
    case 0:
        return gpuc_stream_sync(it->stream);
    case 1:
        return gpuc_stream_query(it->stream, &is_done);
    case 2:
        return gpuc_event_sync(it->event);
    case 3:
        return gpuc_event_query(it->event, &is_done);
    case 4:
        return gpuc_event_get_elapsed(it->event, it->event, &(double){0});
    case 5:
        return gpuc_context_sync(context);
    case 6:
        return gpuc_event_record(it->stream, it->event);
    case 7:
        return gpuc_stream_wait_event(it->doomed, it->event);
    case 8:
        return gpuc_launch(it->stream, step, STEP_ARGS(it->buffer, 1));
    case 9:
        return gpuc_exec_launch(it->stream, it->exec);
    case 10:
        return gpuc_buffer_read(it->stream, it->buffer, 0, &host, sizeof host) ?: gpuc_stream_sync(it->stream);
    case 11:
        return gpuc_buffer_write(it->stream, it->buffer, 0, &host, sizeof host);
    case 12:
        return gpuc_buffer_fill(it->stream, it->buffer, 0, 4, "", 1);
    case 13:
        return gpuc_pool_free(it->stream, it->pooled);
    case 14:
        return gpuc_pool_alloc(it->stream, it->pool, 4, &it->buffer) ?: gpuc_pool_free(it->stream, it->buffer);
    case 15:
        return gpuc_pool_trim(it->pool, 0);
    case 16:
        return gpuc_buffer_create(context, 4, NULL, &it->buffer) ?: gpuc_buffer_destroy(it->buffer);
    case 17:
        return gpuc_buffer_create(context, 4, OF_KIND(VMM), &it->buffer) ?: gpuc_buffer_destroy(it->buffer);
    case 18:
        return gpuc_stream_destroy(it->doomed);
    case 19:
        return gpuc_event_destroy(it->event);
    case 20:
        return gpuc_exec_destroy(it->exec);
    case 21:
        return gpuc_stream_create(context, NULL, &it->stream) ?: gpuc_stream_destroy(it->stream);
    case 22:
        return gpuc_context_get_info(context, &(gpuc_context_info){.struct_size = sizeof(gpuc_context_info)});
    case 23:
        return gpuc_pool_get_info(it->pool, &(gpuc_pool_info){.struct_size = sizeof(gpuc_pool_info)});
    case 24:
        return gpuc_buffer_create(context, 4, OF_KIND(PINNED), &it->buffer) ?: gpuc_buffer_destroy(it->buffer);
    case 25:
        return gpuc_capture_begin(it->stream) ?: gpuc_launch(it->stream, step, STEP_ARGS(it->buffer, 1)) ?: gpuc_capture_abort(it->stream);
    case 26:
        return gpuc_exec_upload(it->stream, it->exec);
    default:
        return gpuc_stream_call(it->stream, count_call, &(struct tally){0}, NULL) ?: gpuc_stream_sync(it->stream);
    }
}

static void name_crash(int signal)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): the process is lost anyway */
    dprintf(STDERR_FILENO, "call %d got signal %d\n", current_call, signal);
    sleep(5); /* for the others to say so too */
    _exit(1);
}

/* Not through the harness, as some are destroyed early. */
static void make_things(struct things *it, gpuc_graph graph)
{
    it->buffer = new_zero();
    NEW(stream, own, context, NULL);
    NEW(pool, pool, context, NULL);
    it->stream = own;
    it->pool = pool;
    OK(gpuc_stream_create(context, NULL, &it->doomed));
    OK(gpuc_event_create(context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_TIMING), &it->event));
    OK(gpuc_exec_create(graph, NULL, &it->exec));
    OK(gpuc_pool_alloc(own, pool, 4, &it->pooled));
    gpuc_buffer spare;
    OK(gpuc_pool_alloc(it->doomed, pool, MIB, &spare));
    OK(gpuc_pool_free(it->doomed, spare));
    OK(gpuc_exec_launch(own, it->exec));
    OK(gpuc_stream_sync(own));
    OK(gpuc_launch(it->doomed, step, STEP_ARGS(it->buffer, 1)));
    OK(gpuc_stream_sync(it->doomed));
    OK(gpuc_pool_alloc(it->doomed, pool, MIB, &spare));
    OK(gpuc_pool_free(it->doomed, spare));
    OK(gpuc_launch(own, step, STEP_ARGS(it->buffer, 1)));
    OK(gpuc_event_record(own, it->event));
}

ROLE(makes_every_kind_of_call)
{
    prepare();
    static struct things all[CALL_COUNT];
    struct thread *threads[CALL_COUNT];
    NEW(graph, graph, context, NULL);
    NODE(launch, launch, graph, NULL, 0, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(1)));
    for (int i = 0; i < CALL_COUNT; i++)
        make_things(&all[all[i].call = i], graph);
    signal(SIGSEGV, name_crash);
    OK(gpuc_process_suspend(0, PATIENCE_MS));
    for (int i = 0; i < CALL_COUNT; i++)
        threads[i] = start_thread(make_call, &all[i]);
    for (int i = 0; i < 6; i++)
        expect_blocked(threads[i]);
    OK(gpuc_process_resume(0));
    for (struct things *it = all; it < all + CALL_COUNT; it++) {
        OK(join_thread(threads[it->call]));
        OK(it->call == 13 ? GPUC_OK : gpuc_buffer_destroy(it->pooled));
        OK(it->call == 18 ? GPUC_OK : gpuc_stream_destroy(it->doomed));
        OK(it->call == 19 ? GPUC_OK : gpuc_event_destroy(it->event));
        OK(it->call == 20 ? GPUC_OK : gpuc_exec_destroy(it->exec));
    }
}

BARE_TEST(other_threads_wait_for_the_resume)
{
    join(spawn("makes_every_kind_of_call", NULL));
}

/* It polls, which is what the driver would crash on. */
ROLE(works_until_told)
{
    prepare();
    gpuc_buffer shared;
    gpuc_descriptor descriptor;
    NEW(buffer, large, context, 64 * MIB, NULL);
    put_pattern(large, 63 * MIB, MIB, 3);
    OK(gpuc_buffer_create(context, KIB, SHAREABLE, &shared));
    OK(gpuc_buffer_export(shared, &descriptor));
    OK(gpuc_descriptor_close(&descriptor));
    nudge(PEER);
    await_nudge(PEER);
    OK(gpuc_buffer_destroy(shared));
    nudge(PEER);
    while (gpuc_socket_receive(PEER, NULL, NULL, 0, NULL) == GPUC_ERROR_TIMEOUT) {
        queue_steps(1);
        for (int i = 0; i < 1000; i++)
            OK(gpuc_stream_query(stream, &(bool){false}));
    }
    expect_pattern(large, 63 * MIB, MIB, 3);
    expect_running();
}

static void tell_nvidia_smi(const char *variable, size_t number)
{
    char text[32];
    snprintf(text, sizeof text, "%zu", number);
    MUST(setenv(variable, text, 1) == 0);
}

/* Leaves the device that many bytes. On the simulator, only nvidia-smi says so. */
static gpuc_buffer take_all_but(size_t size)
{
    gpuc_buffer taken = {0};
    if (sim)
        tell_nvidia_smi("SMI_TAKEN", 8 * KIB - size / MIB);
    else
        OK(gpuc_buffer_create(context, free_memory() - size, NULL, &taken));
    return taken;
}

TEST(another_process_is_resumed_only_when_it_has_room)
{
    struct child child = spawn("works_until_told", NULL);
    tell_nvidia_smi("SMI_PID", child.pid);
    await_nudge(child.socket);
    FAILS(NOT_SUPPORTED, "exported or imported", gpuc_process_suspend(child.pid, PATIENCE_MS));
    nudge(child.socket);
    await_nudge(child.socket);
    size_t before = free_memory();
    OK(gpuc_process_suspend(child.pid, PATIENCE_MS));
    size_t freed = sim ? KIB * MIB : free_memory() - before;
    MUST(freed > 64 * MIB);
    gpuc_buffer taken = take_all_but(freed);
    FAILS(OUT_OF_MEMORY, "it stays suspended", gpuc_process_resume(child.pid));
    OK(gpuc_buffer_destroy(taken));
    taken = take_all_but(freed + 264 * MIB); /* the least that the check lets through is enough */
    OK(gpuc_process_resume(child.pid));
    OK(gpuc_buffer_destroy(taken));
    if (sim) { /* another takes the memory as soon as it is free */
        tell_nvidia_smi("SMI_LISTS", true);
        take_all_but(KIB * MIB);
        OK(gpuc_process_suspend(child.pid, PATIENCE_MS));
        FAILS(OUT_OF_MEMORY, "needs 1280 MiB on GPU-0", gpuc_process_resume(child.pid));
        take_all_but(2 * KIB * MIB);
        OK(gpuc_process_resume(child.pid));
    }

    OK(gpuc_process_suspend(child.pid, PATIENCE_MS));
    RAW(SUCCESS, cuCheckpointProcessRestore(child.pid, NULL)); /* as another tool would */
    RAW(SUCCESS, cuCheckpointProcessUnlock(child.pid, NULL));
    nudge(child.socket);
    join(child);
    FAILS(NOT_FOUND, "cannot look at process", gpuc_process_suspend(child.pid, 0));
}

BARE_ROLE(has_no_cuda)
{
    MUST(read(PEER, &(char){0}, 1) == 1);
}

TEST(a_process_with_no_cuda_is_left_alone)
{
    struct child child = spawn("has_no_cuda", NULL);
    FAILS(NOT_FOUND, "does not use CUDA", gpuc_process_suspend(child.pid, 0));
    FAILS(NOT_FOUND, "does not use CUDA", gpuc_process_resume(child.pid));
    MUST(write(child.socket, "", 1) == 1);
    join(child);
}
