#include "support/foreign.h"

struct foreign foreign = {.lock = PTHREAD_MUTEX_INITIALIZER};

void prepare_foreign(void)
{
    foreign.step = kernel_named("chain", "chain_step");
    OK(gpuc_kernel_get_native(foreign.step, &foreign.native_step));
    foreign.word = new_zero();
    foreign.table = new_zero();
    NEW(event, event, context, NULL);
    foreign.event = event;
    foreign.expected = 0;
    foreign.calls = foreign.inside = 0;
}

static void ignore(void *data)
{
    (void)data;
}

static CUresult launch(CUstream native, struct job *job)
{
    size_t size = offsetof(struct job, manner);
    void *args[] = {&job->word, &job->value};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, job, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    bool is_packed = job->manner == LAUNCHES_PACKED;
    return raw.cuLaunchKernel(foreign.native_step, 1, 1, 1, 1, 1, 1, 0, native, is_packed ? NULL : args,
                              is_packed ? extra : NULL);
}

int queue_job(CUstream native, void *data)
{
    struct job *job = data;
    uint32_t table = job->value;
    foreign.calls++;
    switch (job->manner) {
    case DOES_NOTHING:
        return 0;
    case SYNCS:
        return (int)(launch(native, job) ?: raw.cuStreamSynchronize(native));
    case CALLS_BACK:
        return (int)(launch(native, job) ?: raw.cuLaunchHostFunc(native, ignore, NULL));
    case FAILS_AFTERWARDS:
        return (int)launch(native, job) ?: 13;
    case USES_LIBGPUC:
        return gpuc_launch(stream, foreign.step, STEP_ARGS(foreign.word, 1)) || launch(native, job);
    case WAITS_THROUGH_LIBGPUC:
        return gpuc_event_sync(foreign.event) || launch(native, job);
    case POLLS_THROUGH_LIBGPUC:
        return gpuc_event_query(foreign.event, &(bool){false}) || launch(native, job);
    case UPLOADS_FROM_STACK:
        return (int)(raw.cuMemcpyAsync(address_of(foreign.table), (uintptr_t)&table, 4, native) ?: launch(native, job));
    case TAKES_LOCK:
        foreign.inside++;
        pthread_mutex_lock(&foreign.lock);
        pthread_mutex_unlock(&foreign.lock);
        return (int)launch(native, job);
    case DAWDLES:
        usleep(300);
        return (int)launch(native, job);
    default:
        return (int)launch(native, job);
    }
}

void own_step(gpuc_stream on)
{
    static uint32_t value;
    OK(gpuc_launch(on, foreign.step, STEP_ARGS(foreign.word, ++value)));
    foreign.expected = STEPPED(foreign.expected, value);
}

gpuc_status foreign_step(gpuc_stream on, uint32_t value, enum manner manner)
{
    struct job job = {address_of(foreign.word), value, manner};
    uint32_t before = manner == USES_LIBGPUC ? STEPPED(foreign.expected, 1) : foreign.expected;
    foreign.expected = manner == DOES_NOTHING ? before : STEPPED(before, value);
    return gpuc_launch_foreign(on, queue_job, &job, GPUC_DESC(gpuc_foreign_desc, .key = &job, .key_size = sizeof job));
}

void round_with(gpuc_stream on, uint32_t value, enum manner manner)
{
    OK(gpuc_batch_begin_with(on, MARKED));
    own_step(on);
    if (manner == FAILS_AFTERWARDS)
        FAILS(CALLBACK, "returned 13", foreign_step(on, value, manner));
    else
        OK(foreign_step(on, value, manner));
    own_step(on);
    OK(gpuc_batch_end(on));
}

void expect_reason(gpuc_stream on, const char *words)
{
    INFO(batch, info, on);
    if (!strstr(info.reason, words) || (!*words && *info.reason))
        fail_at(__FILE__, __LINE__, "the reason is \"%s\", without \"%s\"", info.reason, words);
}

void expect_word(void)
{
    OK(gpuc_context_sync(context));
    assert_int_equal(get_word(foreign.word, 0), foreign.expected);
}
