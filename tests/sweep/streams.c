/* The modes of the sweep that make each call on a stream in a batch, in a capture, through a second handle, and beside
 * another stream's batch. */
#include "support/gpu.h"
#include "sweep/visit.h"

enum {
    RECORDED = 1,
    CAPTURED = 2,
    BLOCKS = 4, /* it may block or wait, and so submit other streams' batches */
    QUEUES_NOTHING = 8,
    OF_THE_HANDLE = 16, /* it begins or ends something, and the modes leave it alone */
};

/* Any other call that takes a stream submits its batch, leaves others' alone, and is refused in a capture. */
static const struct {
    const char *names;
    unsigned traits;
} calls[] = {
    {" launch buffer_copy buffer_copy_list buffer_fill ", RECORDED | CAPTURED},
    {" event_record event_record_external stream_write_value32 stream_write_value64 semaphore_signal pool_alloc "
     "stream_set_l2_window ",
     CAPTURED},
    {" buffer_copy_box array_copy array_copy_from_buffer array_copy_to_buffer stream_get_native ", CAPTURED},
    {" buffer_write buffer_read buffer_write_box buffer_read_box address_copy array_write array_read ",
     CAPTURED | BLOCKS},
    {" stream_wait_value32 stream_wait_value64 stream_wait_semaphore stream_call launch_foreign "
     "stream_wait_event_external ",
     CAPTURED | BLOCKS},
    {" stream_sync stream_query stream_wait_event staging_write staging_read pool_free exec_launch exec_upload ",
     BLOCKS},
    {" staging_load_file staging_save_file staging_write_list staging_read_list stream_wait_job ", BLOCKS},
    {" graphics_map_buffer graphics_map_array graphics_unmap ", BLOCKS},
    {" comm_all_reduce comm_reduce comm_broadcast comm_all_gather comm_reduce_scatter comm_send comm_receive ", BLOCKS},
    {" stream_get_info batch_get_info ", QUEUES_NOTHING | CAPTURED},
    {" stream_destroy batch_begin batch_begin_with batch_end capture_begin capture_end capture_abort capture_add_child "
     "channel_create "
     "channel_open ",
     OF_THE_HANDLE},
    {" egl_stream_connect_consumer egl_stream_connect_producer label_set label_get ", OF_THE_HANDLE},
};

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

static unsigned traits_of(const struct function *function)
{
    for (size_t i = 0; i < COUNT(calls); i++)
        if (is_among(function, calls[i].names))
            return calls[i].traits;
    return is_among(function, on_own_stream) ? BLOCKS : 0;
}

static gpuc_buffer word;
static gpuc_stream bystander;
static bool is_tried[512]; /* by the place in `functions` */

/* The call's stream, if it has a plain one that the scenario is not capturing; otherwise null. */
static gpuc_stream stream_of(const struct function *function, const uint64_t *words)
{
    gpuc_stream subject = {is_among(function, on_own_stream) ? stream.id : words[0]};
    gpuc_stream_info info = {.struct_size = sizeof info};
    bool is_fit = function->parameters[0].role == HANDLE && !(traits_of(function) & OF_THE_HANDLE) &&
                  gpuc_stream_get_info(subject, &info) == GPUC_OK && !info.flags && info.device == 0 &&
                  info.kind == GPUC_STREAM_NON_BLOCKING;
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
    bool submitted, should_submit = !(traits_of(function) & (RECORDED | QUEUES_NOTHING));
    if (!subject.id || !call_beside(subject, function, words, &submitted))
        return plainly(function, words);
    if (submitted != should_submit)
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
    else if (!submitted && !(traits_of(function) & QUEUES_NOTHING))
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
    if (submitted && is_done && !(traits_of(function) & BLOCKS))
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
    bool may_go_either_way = is_among(function, " stream_wait_event pool_alloc pool_free ");
    if (status != (traits_of(function) & CAPTURED ? GPUC_OK : GPUC_ERROR_CAPTURE) &&
        (!may_go_either_way || (status && status != GPUC_ERROR_CAPTURE)))
        complain(function, status,
                 traits_of(function) & CAPTURED ? "should be captured" : "should be refused in a capture");
    gpuc_graph graph;
    if (gpuc_capture_end(subject, &graph) != GPUC_OK)
        complain(function, gpuc_error_peek(), "spoilt the capture");
    if (!status && is_among(function, " pool_alloc "))
        OK(gpuc_buffer_destroy(*UNPACK(gpuc_buffer *, words[3])));
    OK(gpuc_graph_destroy(graph));
    is_tried[function - functions] = true;
    return !status && is_among(function, " pool_free ") ? GPUC_OK : plainly(function, words); /* the handle has ended */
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
        if ((takes_stream || traits_of(it)) && !(traits_of(it) & OF_THE_HANDLE) && !is_tried[it - functions])
            complain(it, GPUC_OK, "is called by no scenario on a plain stream");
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
