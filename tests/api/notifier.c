/* Notifiers, and waits that time out. */
#include "support/gpu.h"
#include "support/thread.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

static int fd;

static gpuc_notifier new_notifier(void)
{
    NEW(notifier, notifier, NULL, &fd);
    later_close(fd);
    return notifier;
}

static bool is_readable(int timeout_ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) == 1;
}

static uint64_t next_tag(gpuc_notifier notifier)
{
    uint64_t tag;
    MUST(is_readable(PATIENCE_MS));
    OK(gpuc_notifier_take(notifier, 0, &tag));
    return tag;
}

TEST(tags_come_when_their_streams_get_there)
{
    gpuc_notifier notifier = new_notifier();
    gpuc_kernel step = kernel_named("chain", "chain_step");
    struct word result = new_word();
    NEW(stream, other, context, NULL);
    MUST(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    struct word gate = park(stream);
    OK(gpuc_launch(stream, step, STEP_ARGS(result.buffer, 7)));
    OK(gpuc_stream_notify(stream, notifier, UINT64_MAX));
    OK(gpuc_stream_notify(stream, notifier, 0));
    OK(gpuc_stream_notify(other, notifier, 3));
    assert_int_equal(next_tag(notifier), 3);
    uint64_t tag;
    MUST(!is_readable(20));
    FAILS(TIMEOUT, "no tag", gpuc_notifier_take(notifier, 0, &tag));
    FAILS(TIMEOUT, "no tag", gpuc_notifier_take(notifier, 5, &tag));
    FAILS(INVALID_ARGUMENT, "GPUC_FOREVER", gpuc_notifier_take(notifier, -2, &tag));
    *gate.value = 1;
    OK(gpuc_notifier_take(notifier, GPUC_FOREVER, &tag));
    MUST(tag == UINT64_MAX && *result.value == 7);
    assert_int_equal(next_tag(notifier), 0);
    MUST(!is_readable(0));
}

TEST(it_submits_its_own_batch_and_cuts_no_other)
{
    gpuc_notifier notifier = new_notifier();
    gpuc_kernel step = kernel_named("chain", "chain_step");
    struct word own = new_word();
    gpuc_buffer aside = new_zero();
    NEW(stream, other, context, NULL);
    for (int round = 0; round < 3; round++) {
        OK(gpuc_batch_begin(other));
        OK(gpuc_batch_begin(stream));
        for (int i = 0; i < 4; i++) {
            *own.value = 0;
            OK(gpuc_launch(other, step, STEP_ARGS(aside, 1)));
            OK(gpuc_launch(stream, step, STEP_ARGS(own.buffer, 5)));
            OK(gpuc_stream_notify(stream, notifier, i));
            MUST(next_tag(notifier) == (uint64_t)i && *own.value == 5);
        }
        OK(gpuc_batch_end(stream));
        OK(gpuc_batch_end(other));
    }
    INFO(batch, info, other);
    MUST(info.plain == 1 && info.builds == 1 && info.hits == 1 && !*info.reason);
}

TEST(a_take_that_waits_submits_the_batch_that_it_waits_for)
{
    gpuc_notifier notifier = new_notifier();
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(stream, other, context, NULL);
    struct word gate = park(stream);
    OK(gpuc_stream_notify(stream, notifier, 1));
    OK(gpuc_batch_begin(other));
    OK(gpuc_launch(other, step, STEP_ARGS(gate.buffer, 1)));
    OK(gpuc_notifier_take(notifier, PATIENCE_MS, &(uint64_t){0}));
    OK(gpuc_batch_end(other));
}

TEST(a_capture_refuses_it_and_goes_on)
{
    gpuc_notifier notifier = new_notifier();
    NEW(stream, foreign, context, NULL);
    CUstream native = native_of(foreign);
    begin_capture(native);
    FAILS(CAPTURE, "being captured", gpuc_stream_notify(foreign, notifier, 1));
    FAILS(CAPTURE, "being captured", gpuc_stream_sync_timeout(foreign, 1));
    OK(gpuc_stream_notify(stream, notifier, 2));
    assert_int_equal(next_tag(notifier), 2);
    OK(gpuc_stream_sync_timeout(stream, PATIENCE_MS));
    MUST(end_capture(native) && !is_readable(0));
}

TEST(once_it_is_destroyed_its_fd_stays_quiet)
{
    gpuc_notifier notifier;
    OK(gpuc_notifier_create(NULL, &fd, &notifier));
    later_close(fd);
    OK(gpuc_stream_notify(stream, notifier, 1));
    MUST(is_readable(PATIENCE_MS));
    struct word gate = park(stream);
    OK(gpuc_stream_notify(stream, notifier, 2));
    OK(gpuc_notifier_destroy(notifier));
    FAILS(INVALID_HANDLE, "destroyed", gpuc_stream_notify(stream, notifier, 3));
    *gate.value = 1;
    OK(gpuc_stream_sync(stream));
    MUST(!is_readable(0));
}

enum { SENDERS = 3, TAGS_EACH = 1000 };

struct sender {
    gpuc_stream stream;
    gpuc_notifier notifier;
    uint64_t first;
};

static gpuc_status send_tags(void *data)
{
    const struct sender *it = data;
    gpuc_status status = GPUC_OK;
    for (uint64_t i = 0; i < TAGS_EACH && !status; i++)
        status = gpuc_stream_notify(it->stream, it->notifier, it->first + i);
    return status;
}

TEST(an_edge_triggered_loop_gets_each_thread_s_tags_in_order)
{
    gpuc_notifier notifier = new_notifier();
    int loop = epoll_create1(EPOLL_CLOEXEC);
    later_close(loop);
    MUST(epoll_ctl(loop, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0);
    struct sender senders[SENDERS];
    struct thread *threads[SENDERS];
    uint64_t counts[SENDERS] = {0}, tag;
    for (uint64_t i = 0; i < SENDERS; i++) {
        NEW(stream, own, context, NULL);
        senders[i] = (struct sender){own, notifier, i * TAGS_EACH};
        threads[i] = start_thread(send_tags, &senders[i]);
    }
    for (int taken = 0; taken < SENDERS * TAGS_EACH;) {
        MUST(epoll_wait(loop, &(struct epoll_event){0}, 1, PATIENCE_MS) == 1);
        for (; gpuc_notifier_take(notifier, 0, &tag) == GPUC_OK; taken++)
            assert_int_equal(tag % TAGS_EACH, counts[tag / TAGS_EACH]++);
    }
    for (int i = 0; i < SENDERS; i++)
        OK(join_thread(threads[i]));
}

BARE_ROLE(faults)
{
    gpuc_notifier notifier;
    OK(gpuc_context_create(NULL, &context));
    OK(gpuc_stream_create(context, NULL, &stream));
    OK(gpuc_notifier_create(NULL, &fd, &notifier));
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(stream, other, context, NULL);
    OK(gpuc_stream_notify(stream, notifier, 1));
    assert_int_equal(next_tag(notifier), 1);
    struct word gate = park(stream);
    OK(gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(gpuc_arg_address(8), gpuc_arg_u32(1))));
    OK(gpuc_stream_notify(stream, notifier, 2));
    park(other);
    OK(gpuc_stream_notify(other, notifier, 3));
    *gate.value = 1;
    uint64_t tags[2];
    for (int i = 0; i < 2; i++) {
        MUST(is_readable(PATIENCE_MS));
        FAILS(FATAL, "must restart", gpuc_notifier_take(notifier, 0, &tags[i]));
    }
    MUST(tags[0] * tags[1] == 6 && gpuc_must_restart());
    FAILS(FATAL, "", gpuc_stream_notify(stream, notifier, 4));
    FAILS(FATAL, "", gpuc_stream_sync_timeout(stream, PATIENCE_MS));
    _exit(is_readable(20));
}

BARE_TEST(a_fault_wakes_the_loop_for_every_tag)
{
    join(spawn("faults", NULL));
}

TEST(a_timed_wait_gives_up_and_the_work_goes_on)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    struct word result = new_word();
    NEW(event, spinning, context, NULL);
    NEW(event, sleeping, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_WAIT_BLOCK));
    OK(gpuc_event_sync_timeout(spinning, 0));
    struct word gate = park(stream);
    OK(gpuc_event_record(stream, spinning));
    OK(gpuc_event_record(stream, sleeping));
    OK(gpuc_batch_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(result.buffer, 7)));
    for (int ms = 0; ms <= 20; ms += 20) {
        double begun = now_ms();
        FAILS(TIMEOUT, "the stream's work is not done", gpuc_stream_sync_timeout(stream, ms));
        FAILS(TIMEOUT, "not done", gpuc_event_sync_timeout(spinning, ms));
        FAILS(TIMEOUT, "not done", gpuc_event_sync_timeout(sleeping, ms));
        MUST(now_ms() - begun >= 3 * ms);
    }
    FAILS(INVALID_ARGUMENT, "GPUC_FOREVER", gpuc_stream_sync_timeout(stream, -2));
    FAILS(INVALID_ARGUMENT, "GPUC_FOREVER", gpuc_event_sync_timeout(spinning, -2));
    *gate.value = 1;
    OK(gpuc_event_sync_timeout(sleeping, PATIENCE_MS));
    OK(gpuc_stream_sync_timeout(stream, PATIENCE_MS));
    assert_int_equal(*result.value, 7);
    OK(gpuc_launch(stream, step, STEP_ARGS(result.buffer, 1)));
    OK(gpuc_stream_sync_timeout(stream, GPUC_FOREVER));
    OK(gpuc_event_sync_timeout(spinning, GPUC_FOREVER));
    assert_int_equal(*result.value, STEPPED(7, 1));
    OK(gpuc_batch_end(stream));
}
