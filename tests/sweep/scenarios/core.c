#include "sweep/scenarios/scenario.h"

#include <sys/mman.h>

static void ignore(void *data, gpuc_log_level level, const char *message)
{
    (void)data, (void)level, (void)message;
}

SCENARIO(errors)
{
    gpuc_log_add_callback(ignore, NULL);
    gpuc_log_remove_callback(ignore, NULL);
    gpuc_error_clear();
    MUST(!gpuc_error_peek() && !*gpuc_error_message() && !*gpuc_error_driver_call() && !gpuc_error_driver_result());
    MUST(gpuc_version() == GPUC_VERSION && *gpuc_status_name(GPUC_OK) && !gpuc_must_restart() && gpuc_live_handles());
}

SCENARIO(devices)
{
    int version, count, warp, by_uuid, by_pci_id;
    gpuc_driver_get_version(&version);
    gpuc_device_get_count(&count);
    gpuc_device_get_attribute(0, CU_DEVICE_ATTRIBUTE_WARP_SIZE, &warp);
    INFO(device, info, 1);
    gpuc_device_find_uuid(info.uuid, &by_uuid);
    gpuc_device_find_pci_id(info.pci_id, &by_pci_id);
    INFO(peer, link, 0, 1);
    MUST(version >= 12000 && count == 2 && warp == 32 && by_uuid == 1 && by_pci_id == 1);
    MUST(info.flags & GPUC_DEVICE_VMM && link.flags & GPUC_PEER_ACCESS);
}

SCENARIO(private_contexts)
{
    NEW(context, far, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE, .device = 1));
    size_t limit;
    gpuc_context_set_limit(far, GPUC_LIMIT_STACK_SIZE, 2048);
    gpuc_context_get_limit(far, GPUC_LIMIT_STACK_SIZE, &limit);
    gpuc_context_enable_peer(far, context);
    gpuc_context_disable_peer(far, context);
    gpuc_context_sync(far);
    INFO(context, info, far);
    MUST(limit == 2048 && info.device == 1);
}

SCENARIO(wrapped_objects)
{
    NEW(context, primary, NULL);
    NEW(event, event, primary, NULL);
    CUcontext native, also_native;
    CUstream native_stream;
    CUevent native_event;
    gpuc_context_get_native(primary, &native);
    gpuc_stream_get_native(stream, &native_stream);
    gpuc_event_get_native(event, &native_event);
    gpuc_context_push(primary);
    GET(context, wrapped, gpuc_context_wrap, NULL);
    gpuc_context_pop();
    GET(stream, wrapped_stream, gpuc_stream_wrap, wrapped, native_stream);
    GET(event, wrapped_event, gpuc_event_wrap, wrapped, native_event);
    gpuc_event_record(wrapped_stream, wrapped_event);
    gpuc_context_get_native(wrapped, &also_native);
    MUST(native == also_native);
}

SCENARIO(streams_and_events)
{
    static struct tally tally, unread;
    tally = (struct tally){0};
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    NEW(stream, other, context, NULL);
    NEW(event, event, context, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_TIMING));
    bool event_is_done, stream_is_done;
    double elapsed;
    gpuc_stream_call(other, count_call, &unread, NULL);
    gpuc_stream_call(legacy, count_call, &tally, count_release);
    gpuc_event_record(legacy, event);
    gpuc_stream_wait_event(other, event);
    gpuc_event_sync(event);
    gpuc_event_query(event, &event_is_done);
    gpuc_event_get_elapsed(event, event, &elapsed);
    gpuc_stream_sync(other);
    gpuc_stream_query(other, &stream_is_done);
    INFO(stream, info, other);
    MUST(event_is_done && stream_is_done && elapsed == 0 && !info.flags && tally.calls == 1 && tally.releases == 1);
}

SCENARIO(notifiers_and_timeouts)
{
    int fd;
    uint64_t tag;
    NEW(notifier, notifier, NULL, &fd);
    later_close(fd);
    NEW(event, event, context, NULL);
    gpuc_event_record(stream, event);
    gpuc_stream_notify(stream, notifier, 7);
    gpuc_notifier_take(notifier, PATIENCE_MS, &tag);
    gpuc_event_sync_timeout(event, PATIENCE_MS);
    gpuc_stream_sync_timeout(stream, PATIENCE_MS);
    MUST(tag == 7);
}

SCENARIO(checkpoints)
{
    gpuc_buffer word = new_zero();
    put_word(word, 0, 7);
    gpuc_process_suspend(0, PATIENCE_MS);
    gpuc_process_resume(0);
    MUST(get_word(word, 0) == 7);
}

SCENARIO(values)
{
    struct word word = new_word();
    gpuc_stream_write_value64(stream, word.buffer, 0, 5);
    gpuc_stream_wait_value64(stream, word.buffer, 0, GPUC_COMPARE_AT_LEAST, 5);
    gpuc_stream_write_value32(stream, word.buffer, 0, 6);
    gpuc_stream_wait_value32(stream, word.buffer, 0, GPUC_COMPARE_EQUAL, 6);
    assert_int_equal(get_word(word.buffer, 0), 6);
}

SCENARIO(partitions)
{
    gpuc_partition halves[2];
    gpuc_partition_create(context, (uint32_t[]){1, 0}, 2, halves);
    later_destroy(halves[0].id, destroy_partition);
    later_destroy(halves[1].id, destroy_partition);
    NEW(stream, own, context, GPUC_DESC(gpuc_stream_desc, .partition = halves[0]));
    NEW(graph, graph, context, GPUC_DESC(gpuc_graph_desc, .partition = halves[1]));
    NODE(empty, empty, graph, NULL, 0);
    INFO(partition, info, halves[0]);
    CUgreenCtx green;
    gpuc_partition_get_native(halves[0], &green);
    MUST(info.multiprocessors && green);
}

SCENARIO(traces)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    int fd = memfd_create("trace", MFD_CLOEXEC);
    char label[GPUC_MAX_LABEL + 1];
    later_close(fd);
    gpuc_label_set(stream.id, "main");
    gpuc_label_get(stream.id, label, sizeof label);
    gpuc_trace_start(GPUC_DESC(gpuc_trace_desc, .max_records = 100));
    gpuc_trace_push("step");
    gpuc_launch(stream, step, STEP_ARGS(word, 1));
    gpuc_buffer_copy(stream, word, 2, word, 0, 1);
    gpuc_stream_sync(stream);
    gpuc_trace_pop();
    gpuc_trace_stop();
    gpuc_trace_write_summary(fd);
    gpuc_trace_write_timeline(fd);
    MUST(strcmp(label, "main") == 0 && get_word(word, 0) == 0x10001 && lseek(fd, 0, SEEK_CUR) > 100);
}

SCENARIO(tasks)
{
    gpuc_buffer word = new_zero();
    NEW(graph, graph, context, NULL);
    NODE(fill, fill, graph, NULL, 0, word, 0, 4, &(uint32_t){7}, 4);
    NEW(exec, exec, graph, NULL);
    NEW(scheduler, scheduler, context, NULL);
    const gpuc_task_desc *terms = GPUC_DESC(gpuc_task_desc, .budget_us = 1000, .period_us = 4000);
    NEW(task, task, scheduler, terms);
    uint64_t job;
    remarks.has_thread = true;
    gpuc_task_update(task, terms);
    FINAL;
    gpuc_task_submit(task, GPUC_DESC(gpuc_job_desc, .exec = exec), 0, &job);
    FINAL;
    gpuc_stream_wait_job(stream, task, job, PATIENCE_MS);
    FINAL;
    gpuc_task_wait(task, job, PATIENCE_MS);
    INFO(task, info, task);
    INFO(scheduler, whole, scheduler);
    MUST(get_word(word, 0) == 7 && info.jobs == 1 && whole.reserved == 0.25);
}
