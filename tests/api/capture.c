/* Beside a capture that other code began, every call works or is refused, and the capture survives. */
#include "support/gpu.h"

#include <pthread.h>

static void use_everything(void)
{
    NEW(context, again, NULL);
    NEW(stream, other, again, NULL);
    NEW(event, event, again, GPUC_DESC(gpuc_event_desc, .flags = GPUC_EVENT_TIMING));
    NEW(pool, pool, again, NULL);
    NEW(staging, staging, again, GPUC_DESC(gpuc_staging_desc, .threads = 2));
    GET(module, module, gpuc_module_load_file, again, PTX_DIR "probe.ptx", NULL);
    gpuc_kernel kernel;
    OK(gpuc_module_get_kernel(module, "probe_nothing", &kernel));
    OK(gpuc_launch(other, kernel, ONE_THREAD, NULL, 0));
    char *data = scratch(4 * MIB);
    for (uint32_t *kind = (uint32_t[]){GPUC_MEMORY_DEVICE, GPUC_MEMORY_PINNED, GPUC_MEMORY_MANAGED, 0}; *kind; kind++) {
        NEW(buffer, buffer, again, 64, GPUC_DESC(gpuc_buffer_desc, .kind = *kind));
        OK(gpuc_buffer_write(other, buffer, 0, data, 64));
        OK(gpuc_buffer_read(other, buffer, 0, data, 64));
        if (*kind == GPUC_MEMORY_MANAGED)
            OK(gpuc_buffer_prefetch(other, buffer, 0, 64, 0));
        OK(gpuc_buffer_destroy(buffer));
    }
    NEW(buffer, elastic, again, 4 * MIB,
        GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 8 * MIB));
    OK(gpuc_staging_write(other, staging, elastic, 0, data, 4 * MIB));
    OK(gpuc_staging_read(other, staging, elastic, 0, data, 4 * MIB));
    OK(gpuc_buffer_resize(elastic, 1));
    OK(gpuc_buffer_sleep(elastic, GPUC_SLEEP_KEEP));
    OK(gpuc_buffer_wake(elastic));
    gpuc_descriptor descriptor;
    OK(gpuc_buffer_export(elastic, &descriptor));
    GET(buffer, imported, gpuc_buffer_import, again, &descriptor);
    OK(gpuc_descriptor_close(&descriptor));
    GET(buffer, registered, gpuc_buffer_register, again, data, MIB, NULL);
    GET(buffer, pooled, gpuc_pool_alloc, other, pool, 64);
    OK(gpuc_pool_free(other, pooled));

    NEW(array, array, again, WORDS(.flags = GPUC_ARRAY_SURFACE, .width = 4, .height = 4));
    NEW(texture, texture, array, NULL);
    NEW(surface, surface, array);
    OK(gpuc_array_write(other, array, data, 64, NULL));
    OK(gpuc_array_read(other, array, data, 64, NULL));
    OK(gpuc_array_destroy(array));
    OK(gpuc_texture_destroy(texture));
    OK(gpuc_surface_destroy(surface));

    gpuc_partition partition;
    OK(gpuc_partition_create(again, &(uint32_t){1}, 1, &partition));
    OK(gpuc_partition_destroy(partition));
    gpuc_source inputs[] = {{.name = PTX_DIR "link_main.ptx"}, {.name = PTX_DIR "link_part.cubin"}};
    GET(module, linked, gpuc_module_link, again, inputs, 2, NULL);
    NEW(graph, graph, again, NULL);
    NODE(node, launch, graph, NULL, 0, kernel, SHAPE(.grid = {1}, .block = {1}, .shared_size = 64 * KIB), NULL, 0);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_exec_set_launch(exec, node, kernel, ONE_THREAD, NULL, 0));
    OK(gpuc_exec_update(exec, graph));
    OK(gpuc_exec_launch(other, exec));
    OK(gpuc_exec_destroy(exec));
    OK(gpuc_graph_destroy(graph));
    OK(gpuc_module_destroy(linked));
    for (int i = 0; i < 9; i++) {
        OK(i % 3 == 0 ? gpuc_batch_begin(other) : GPUC_OK);
        OK(gpuc_launch(other, kernel, SHAPE(.grid = {1 + i}, .block = {1}), NULL, 0));
        OK(i % 3 == 2 ? gpuc_batch_end(other) : GPUC_OK);
    }

    bool done;
    double milliseconds;
    OK(gpuc_event_record(other, event));
    OK(gpuc_event_query(event, &done));
    OK(gpuc_event_get_elapsed(event, event, &milliseconds));
    OK(gpuc_stream_query(other, &done));
    OK(gpuc_stream_sync(other));
    OK(gpuc_context_sync(again));
    OK(gpuc_pool_trim(pool, 0));
    OK(gpuc_buffer_destroy(registered));
    OK(gpuc_buffer_destroy(imported));
    OK(gpuc_buffer_destroy(elastic));
    OK(gpuc_staging_destroy(staging));
    OK(gpuc_pool_destroy(pool));
    OK(gpuc_module_destroy(module));
    OK(gpuc_event_destroy(event));
    OK(gpuc_stream_destroy(other));
    OK(gpuc_context_destroy(again));
}

TEST(a_capture_on_this_thread_survives)
{
    begin_capture(native_of(stream));
    use_everything();
    MUST(end_capture(native_of(stream)));
}

TEST(a_capture_of_ours_survives)
{
    OK(gpuc_capture_begin(stream));
    use_everything();
    GET(graph, graph, gpuc_capture_end, stream);
}

static pthread_barrier_t barrier;

static void *capture_meanwhile(void *native)
{
    CUgraph graph = NULL;
    raw.cuStreamBeginCapture(native, CU_STREAM_CAPTURE_MODE_GLOBAL);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    raw.cuStreamEndCapture(native, &graph);
    return graph;
}

TEST(a_capture_on_another_thread_survives)
{
    pthread_t thread;
    void *graph;
    pthread_barrier_init(&barrier, NULL, 2);
    MUST(pthread_create(&thread, NULL, capture_meanwhile, native_of(stream)) == 0);
    pthread_barrier_wait(&barrier);
    use_everything();
    pthread_barrier_wait(&barrier);
    pthread_join(thread, &graph);
    MUST(graph);
    RAW(SUCCESS, cuGraphDestroy(graph));
}

TEST(what_would_end_the_capture_is_refused)
{
    NEW(stream, captured, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_BLOCKING));
    NEW(stream, legacy, context, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    NEW(event, inside, context, NULL);
    NEW(event, outside, context, NULL);
    NEW(buffer, buffer, context, 4, OF_KIND(MANAGED));
    NEW(pool, pool, context, NULL);
    NEW(staging, staging, context, GPUC_DESC(gpuc_staging_desc, .threads = 1));
    gpuc_kernel kernel = kernel_named("probe", "probe_nothing");
    OK(gpuc_event_record(stream, outside));
    bool done;
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 4);

    begin_capture(native_of(captured));
    OK(gpuc_launch(captured, kernel, ONE_THREAD, NULL, 0));
    OK(gpuc_buffer_fill(captured, buffer, 0, 4, "", 1));
    OK(gpuc_event_record(captured, inside));
    FAILS(CAPTURE, "wait for a stream", gpuc_stream_sync(captured));
    OK(gpuc_stream_call(captured, free, NULL, NULL));
    FAILS(CAPTURE, "was not called on it", gpuc_capture_abort(captured));
    FAILS(CAPTURE, "query a stream", gpuc_stream_query(captured, &done));
    FAILS(CAPTURE, "destroy a stream", gpuc_stream_destroy(captured));
    FAILS(CAPTURE, "last recorded", gpuc_event_query(inside, &done));
    FAILS(CAPTURE, "last recorded", gpuc_event_sync(inside));
    FAILS(CAPTURE, "outside the capture", gpuc_stream_wait_event(captured, outside));
    FAILS(CAPTURE, "legacy stream", gpuc_buffer_fill(legacy, buffer, 0, 4, "", 1));
    FAILS(CAPTURE, "free a buffer", gpuc_pool_free(captured, pooled));
    FAILS(CAPTURE, "allocate", gpuc_pool_alloc(captured, pool, 4, &pooled));
    FAILS(CAPTURE, "prefetch", gpuc_buffer_prefetch(captured, buffer, 0, 4, 0));
    FAILS(CAPTURE, "attach", gpuc_buffer_attach(captured, buffer, GPUC_ATTACH_HOST));
    FAILS(CAPTURE, "stage", gpuc_staging_read(captured, staging, buffer, 0, &done, 1));
    MUST(end_capture(native_of(captured)));
}
