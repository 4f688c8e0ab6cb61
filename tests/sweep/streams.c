/*
 * The modes of the sweep that hold each call on a stream to the Blocks, Capture and Batch lines of its comment: in a
 * batch, in a capture, through a second handle, beside another stream's batch, and on a stream that stands still.
 */
#include "support/gpu.h"
#include "support/thread.h"
#include "sweep/visit.h"

/* They begin or end something. Any other call that takes a stream must have those lines. */
static const char *const of_the_handle =
    " stream_destroy batch_begin batch_begin_with batch_end capture_begin capture_end capture_abort capture_add_child "
    "channel_create channel_open egl_stream_connect_consumer egl_stream_connect_producer ";

/* Those that take a channel or an EGL stream, and work on the stream that it has. */
static const char *const on_own_stream =
    " channel_acquire channel_publish channel_release channel_finish egl_stream_present egl_stream_reclaim "
    "egl_stream_acquire egl_stream_release ";

static bool is_among(const struct function *function, const char *names)
{
    const char *name = function->name + strlen("gpuc_"), *at = names;
    while ((at = strstr(at + 1, name)) && (at[-1] != ' ' || at[strlen(name)] != ' '))
        continue;
    return at;
}

static bool says(const char *line, const char *words)
{
    return strcmp(line, words) == 0;
}

static bool begins(const char *line, const char *words)
{
    return strncmp(line, words, strlen(words)) == 0;
}

static gpuc_buffer word;
static gpuc_stream bystander;
static bool is_tried[512]; /* by the place in `functions` */

/* The call's stream, if it has a plain one that the scenario is not capturing; otherwise null. */
static gpuc_stream stream_of(const struct function *function, const uint64_t *words)
{
    gpuc_stream subject = {is_among(function, on_own_stream) ? stream.id : words[0]};
    gpuc_stream_info info = {.struct_size = sizeof info};
    bool is_fit = *function->batch && gpuc_stream_get_info(subject, &info) == GPUC_OK && !info.flags &&
                  info.device == 0 && info.kind == GPUC_STREAM_NON_BLOCKING;
    return is_fit ? subject : (gpuc_stream){0};
}

static uint64_t parts_of(gpuc_stream subject)
{
    INFO(batch, info, subject);
    return info.hits + info.builds + info.plain;
}

/* Makes the call while `batched` holds a recorded fill. False, with no call, if it is in a batch already. */
static bool call_beside(gpuc_stream batched, const struct function *function, const uint64_t *words, bool *submitted)
{
    if (gpuc_batch_begin_with(batched, MARKED) != GPUC_OK)
        return false;
    OK(gpuc_buffer_fill(batched, word, 0, 4, "a", 1));
    uint64_t before = parts_of(batched);
    expect_success(function, attempt(function, words));
    *submitted = parts_of(batched) != before;
    OK(gpuc_batch_end(batched));
    if (is_among(function, " stream_query ")) { /* the scenario wants an answer that the fill has no part in */
        OK(gpuc_stream_sync(batched));
        expect_success(function, attempt(function, words));
    }
    return is_tried[function - functions] = true;
}

static gpuc_status plainly(const struct function *function, const uint64_t *words)
{
    return expect_success(function, attempt(function, words));
}

static gpuc_status in_a_batch(const struct function *function, uint64_t *words)
{
    gpuc_stream subject = stream_of(function, words);
    bool submitted, should_submit = !says(function->batch, "recorded") && !says(function->batch, "left alone");
    if (!subject.id || !call_beside(subject, function, words, &submitted))
        return plainly(function, words);
    gpuc_pool_info pool = {.struct_size = sizeof pool};
    if (is_among(function, " pool_alloc ")) {
        OK(gpuc_pool_get_info((gpuc_pool){words[1]}, &pool));
        should_submit = pool.flags & GPUC_MEMORY_SHAREABLE;
    }
    /* Nothing public tells a graph's allocation from a pool's. tests/api/batch_memory.c has the latter. */
    if (submitted != should_submit && !is_among(function, " pool_free "))
        complain(function, GPUC_OK, submitted ? "should not submit the batch" : "should submit the batch first");
    return GPUC_OK;
}

static gpuc_status through_a_second_handle(const struct function *function, uint64_t *words)
{
    gpuc_stream subject = stream_of(function, words), twin = {0};
    if (!subject.id || gpuc_stream_wrap(context, native_of(subject), &twin) != GPUC_OK)
        return plainly(function, words);
    later_destroy(twin.id, destroy_stream); /* a group of collectives may use it until the group ends */
    uint64_t others[MAX_PARAMETERS];
    memcpy(others, words, sizeof others);
    bool submitted, takes_stream = words[0] == subject.id;
    others[0] = takes_stream ? twin.id : words[0];
    if (!call_beside(takes_stream ? subject : twin, function, others, &submitted))
        plainly(function, others);
    else if (!submitted && !begins(function->batch, "left alone"))
        complain(function, GPUC_OK, "should submit the batch of the stream's other handle");
    return GPUC_OK;
}

static gpuc_status beside_another_batch(const struct function *function, uint64_t *words)
{
    gpuc_stream subject = stream_of(function, words);
    bool submitted, is_done = false;
    if (subject.id) /* lets the simulator get past the waits that it can */
        for (int i = 0; i < 50 && gpuc_stream_query(subject, &is_done) == GPUC_OK && !is_done; i++)
            usleep(200);
    if (!subject.id || !call_beside(bystander, function, words, &submitted))
        return plainly(function, words);
    if (submitted && is_done && says(function->blocks, "no") && !strstr(function->batch, "others"))
        complain(function, GPUC_OK, "should leave another stream's batch alone");
    return GPUC_OK;
}

static void ignore(void *data)
{
    (void)data;
}

/* The call is first made in a capture that is thrown away. */
static gpuc_status in_a_capture(const struct function *function, uint64_t *words)
{
    gpuc_stream subject = stream_of(function, words);
    if (!subject.id)
        return plainly(function, words);
    uint64_t others[MAX_PARAMETERS];
    memcpy(others, words, sizeof others);
    if (is_among(function, " stream_call ")) /* the scenario counts the calls of its own `release` */
        others[3] = PACK(gpuc_host_fn, ignore);
    OK(gpuc_capture_begin(subject));
    gpuc_status status = attempt(function, others);
    bool is_refused = strstr(function->capture, "refused"), may_go_either_way = strstr(function->capture, ", if ");
    if (status != (is_refused ? GPUC_ERROR_CAPTURE : GPUC_OK) &&
        (!may_go_either_way || (status && status != GPUC_ERROR_CAPTURE)))
        complain(function, status, is_refused ? "should be refused in a capture" : "should be captured");
    gpuc_graph graph;
    if (gpuc_capture_end(subject, &graph) != GPUC_OK)
        complain(function, gpuc_error_peek(), "spoilt the capture");
    if (!status && is_among(function, " pool_alloc "))
        OK(gpuc_buffer_destroy(*UNPACK(gpuc_buffer *, words[3])));
    OK(gpuc_graph_destroy(graph));
    is_tried[function - functions] = true;
    return !status && is_among(function, " pool_free ") ? GPUC_OK : plainly(function, words); /* the handle has ended */
}

static struct word gate;

/* A call that blocked would never return. */
static gpuc_status on_a_parked_stream(const struct function *function, uint64_t *words)
{
    gpuc_stream subject = stream_of(function, words);
    is_tried[function - functions] |= subject.id != 0;
    if (!subject.id || !says(function->blocks, "no"))
        return plainly(function, words);
    OK(gpuc_stream_wait_value32(subject, gate.buffer, 0, GPUC_COMPARE_AT_LEAST, *gate.value + 1));
    plainly(function, words);
    ++*gate.value;
    if (is_among(function, " stream_query ")) { /* the scenario wants an answer that the wait has no part in */
        OK(gpuc_stream_sync(subject));
        plainly(function, words);
    }
    return GPUC_OK;
}

static void sweep(sweep_mode mode)
{
    NEW(stream, own, context, NULL);
    bystander = own;
    word = new_zero();
    memset(is_tried, 0, sizeof is_tried);
    const struct scenario *first = start_sweep();
    OK(gpuc_context_sync(context));
    for (const struct scenario *it = first; it; it = it->next)
        MUST(run_scenario(it, mode));
    for (const struct function *it = functions; it->name; it++) {
        bool takes_stream = it->parameters[0].name && strcmp(it->parameters[0].name, "stream") == 0;
        MUST(it < functions + COUNT(is_tried));
        if (it->call && (takes_stream || *it->batch) && !is_among(it, of_the_handle) && !is_tried[it - functions])
            complain(it, GPUC_OK, "has no Batch line, or is called by no scenario on a plain stream");
    }
}

TEST(every_stream_call_is_recorded_or_submits_the_batch)
{
    sweep(in_a_batch);
}

TEST(every_stream_call_is_captured_or_refused_with_the_capture_intact)
{
    sweep(in_a_capture);
}

TEST(every_stream_call_keeps_its_order_through_a_second_handle)
{
    sweep(through_a_second_handle);
}

TEST(no_stream_call_cuts_another_streams_batch_without_need)
{
    sweep(beside_another_batch);
}

TEST(a_stream_call_blocks_only_if_its_comment_says_so)
{
    expect_no_hang();
    gate = new_word();
    sweep(on_a_parked_stream);
}
