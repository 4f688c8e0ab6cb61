/*
 * Each step runs with its first driver call failing, then its second, and so on until it runs clean: once with one
 * failure, once with all later calls failing too. A failed step must give a status and a null handle, and the next
 * try starts from where it left things. The harness then looks for leaks.
 */
#include "support/gpu.h"

#include <sys/mman.h>

static bool from_then_on;

static bool try_again(gpuc_status status, const uint64_t *id, int line)
{
    bool injected = sim->has_failed_call();
    sim->fail_call(0, false);
    CUcontext current;
    RAW(SUCCESS, cuCtxGetCurrent(&current));
    if (current || (status != GPUC_OK && (!injected || (id && *id) || gpuc_error_peek() != status)))
        fail_at(__FILE__, line, "%s: %s", gpuc_status_name(status), gpuc_error_message());
    warnings = 0;
    return status != GPUC_OK;
}

#define STEP_WITH(id, call)                                                                     \
    for (long nth = 1; sim->fail_call(nth, from_then_on), try_again(call, id, __LINE__); nth++) \
    MUST(nth < 1000)

#define STEP(call) STEP_WITH(NULL, call)

#define STEP_GET(type, name, function, ...)                \
    gpuc_##type name;                                      \
    STEP_WITH(&(name).id, function(__VA_ARGS__, &(name))); \
    later_destroy((name).id, destroy_##type)

static void both_ways(void (*scenario)(void))
{
    setenv("GPUC_TEST_QUIET", "1", 1);
    for (int way = 0; way < 2; way++) {
        from_then_on = way;
        scenario();
    }
}

static void compute(void)
{
    STEP_GET(context, own, gpuc_context_create, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    STEP_GET(stream, legacy, gpuc_stream_create, own, GPUC_DESC(gpuc_stream_desc, .kind = GPUC_STREAM_LEGACY));
    STEP_GET(event, event, gpuc_event_create, own, NULL);
    STEP_GET(buffer, buffer, gpuc_buffer_create, own, 4, OF_KIND(PINNED));
    STEP_GET(module, module, gpuc_module_load_file, own, PTX_DIR "probe.ptx", NULL);
    STEP_GET(buffer, global, gpuc_module_get_global, module, "probe_total");
    gpuc_kernel kernel;
    STEP_WITH(&kernel.id, gpuc_module_get_kernel(module, "_Z15probe_add_tablei", &kernel));
    STEP(gpuc_launch(legacy, kernel, ONE_THREAD, ARGS(gpuc_arg_i32(0))));
    STEP(gpuc_buffer_copy(legacy, buffer, 0, global, 0, 4));
    STEP(gpuc_stream_call(legacy, free, NULL, NULL));
    STEP(gpuc_event_record(legacy, event));
    STEP(gpuc_stream_wait_event(stream, event));
    STEP(gpuc_event_sync(event));
    STEP(gpuc_context_sync(own));
    assert_int_equal(get_word(buffer, 0), 15); /* launched exactly once */
}

static void memory(void)
{
    STEP_GET(range, range, gpuc_range_create, context, GRANULE, NULL);
    STEP_GET(physical, physical, gpuc_physical_create, context, 1,
             GPUC_DESC(gpuc_physical_desc, .flags = GPUC_MEMORY_SHAREABLE));
    STEP_GET(mapping, mapping, gpuc_mapping_create, range, 0, physical, NULL);
    STEP(gpuc_mapping_destroy(mapping));
    STEP_GET(pool, pool, gpuc_pool_create, context,
             GPUC_DESC(gpuc_pool_desc, .kind = GPUC_MEMORY_HOST_POOL, .flags = GPUC_MEMORY_SHAREABLE));
    STEP_GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 4);
    STEP(gpuc_pool_free(stream, pooled));
    OK(gpuc_stream_sync(stream));

    STEP_GET(staging, staging, gpuc_staging_create, context, GPUC_DESC(gpuc_staging_desc, .threads = 2));
    STEP_GET(buffer, buffer, gpuc_buffer_create, context, 1,
             GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 8 * MIB));
    char *data = scratch(3 * MIB), *back = scratch(3 * MIB);
    make_pattern(data, 3 * MIB, 1);
    STEP(gpuc_buffer_resize(buffer, 8 * MIB));
    STEP(gpuc_staging_write(stream, staging, buffer, 0, data, 3 * MIB));
    STEP(gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP));
    STEP(gpuc_buffer_wake(buffer));
    STEP(gpuc_staging_read(stream, staging, buffer, 0, back, 3 * MIB));
    MUST(memcmp(data, back, 3 * MIB) == 0);
}

/* A shrink carries on past most failures, so each try needs a new buffer. */
static void shrinking(void)
{
    for (long nth = 1, injected = true; injected; nth++) {
        NEW(buffer, buffer, context, 2 * GRANULE, OF_KIND(VMM));
        put_word(buffer, 0, 7);
        sim->fail_call(nth, from_then_on);
        gpuc_status status = gpuc_buffer_resize(buffer, 4);
        injected = sim->has_failed_call();
        if (try_again(status, NULL, __LINE__))
            OK(nth % 2 ? gpuc_buffer_resize(buffer, 4) : gpuc_buffer_wake(buffer));
        assert_int_equal(get_word(buffer, 0), 7);
        OK(gpuc_buffer_destroy(buffer));
    }
}

static void sharing(void)
{
    int pair[2];
    gpuc_descriptor descriptor;
    gpuc_slot slot = {.struct_size = sizeof slot};
    socket_pair(pair);
    NEW(buffer, buffer, context, 1, GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 4 * MIB));
    OK(gpuc_buffer_resize(buffer, 4 * MIB));
    STEP(gpuc_buffer_export(buffer, &descriptor));
    STEP_GET(buffer, imported, gpuc_buffer_import, context, &descriptor);
    OK(gpuc_descriptor_close(&descriptor));
    STEP_GET(channel, producer, gpuc_channel_create, stream, pair[0], 4, GPUC_DESC(gpuc_channel_desc, .slot_count = 1),
             0);
    GET(channel, consumer, gpuc_channel_open, stream, pair[1], 0);
    for (uint64_t index = 0; index < 2; index++) {
        STEP(gpuc_channel_acquire(producer, 0, &slot));
        STEP(gpuc_channel_publish(producer, 4, NULL, 0));
        STEP(gpuc_channel_acquire(consumer, 0, &slot));
        assert_int_equal(slot.index, index);
        STEP(gpuc_channel_release(consumer));
    }
    STEP(gpuc_channel_finish(producer));
}

static void graphs(void)
{
    gpuc_source inputs[] = {{.name = PTX_DIR "link_main.ptx"}, {.name = PTX_DIR "link_part.ptx"}};
    STEP_GET(module, linked, gpuc_module_link, context, inputs, 2, NULL);
    gpuc_partition halves[2];
    STEP_WITH(&halves[0].id, gpuc_partition_create(context, (uint32_t[]){1, 0}, 2, halves));
    later_destroy(halves[0].id, destroy_partition);
    OK(gpuc_partition_destroy(halves[1]));
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero(), copy = new_zero(), temporary;
    static struct tally tally;
    tally = (struct tally){0};

    STEP(gpuc_capture_begin(stream));
    STEP(gpuc_launch(stream, step, STEP_ARGS(word, 1)));
    STEP(gpuc_stream_call(stream, count_call, &tally, count_release));
    GET(graph, child, gpuc_capture_end, stream);
    STEP_GET(graph, graph, gpuc_graph_create, context, GPUC_DESC(gpuc_graph_desc, .partition = halves[0]));
    gpuc_node first, second, third, node;
    gpuc_graph body;
    uint64_t condition;
    STEP_WITH(&first.id, gpuc_graph_add_child(graph, NULL, 0, child, &first));
    STEP_WITH(&second.id, gpuc_graph_add_launch(graph, GPUC_AFTER(first), step,
                                                SHAPE(.flags = GPUC_LAUNCH_COOPERATIVE, .grid = {1}, .block = {1},
                                                      .shared_size = 64 * KIB),
                                                ARGS(gpuc_arg_buffer(word), gpuc_arg_u32(2)), &second));
    STEP(gpuc_graph_add_condition(graph, 1, &condition));
    STEP_WITH(&body.id, gpuc_graph_add_branch(graph, GPUC_AFTER(second), GPUC_BRANCH_IF, condition, &body, 1, &node));
    STEP_WITH(&third.id, gpuc_graph_add_copy(body, NULL, 0, copy, 0, word, 0, 1, &third));
    STEP_WITH(&temporary.id, gpuc_graph_add_alloc(graph, NULL, 0, 4, &temporary, &first));
    STEP_WITH(&node.id, gpuc_graph_add_free(graph, GPUC_AFTER(first), temporary, &node));
    STEP_GET(exec, exec, gpuc_exec_create, graph, NULL);
    STEP(gpuc_exec_update(exec, graph));
    STEP(gpuc_exec_set_copy(exec, third, copy, 0, word, 0, 4));
    STEP(gpuc_exec_launch(stream, exec));
    assert_int_equal(get_word(copy, 0), STEPPED(1, 2));
    MUST(tally.calls == 1 && !tally.releases);
    OK(gpuc_buffer_destroy(temporary));
    OK(gpuc_graph_destroy(body));
    OK(gpuc_graph_destroy(graph));
    OK(gpuc_graph_destroy(child));
    OK(gpuc_exec_destroy(exec));
    await_release(&tally);
}

/* A batch either falls back on plain calls and runs all, or says that it failed. Then it works again. */
static void batches(void)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    for (int failing_round = 0; failing_round < 3; failing_round++)
        for (long nth = 1, injected = true; injected; nth++) {
            NEW(stream, own, context, NULL);
            for (int round = 0; round < 5; round++) {
                OK(gpuc_batch_begin(own));
                OK(gpuc_buffer_fill(own, word, 0, &round, 4, 4));
                OK(gpuc_launch(own, step, STEP_ARGS(word, round)));
                OK(gpuc_launch(own, step, STEP_ARGS(word, 1)));
                sim->fail_call(round == failing_round ? nth : 0, from_then_on);
                gpuc_status status = gpuc_batch_end(own);
                injected = round == failing_round ? sim->has_failed_call() : injected;
                bool failed = try_again(status, NULL, __LINE__);
                OK(gpuc_stream_sync(own));
                MUST(failed || get_word(word, 0) == STEPPED(STEPPED(round, round), 1));
            }
        }
}

static void textures(void)
{
    STEP_GET(array, mipmap, gpuc_array_create, context,
             WORDS(.flags = GPUC_ARRAY_SURFACE, .width = 4, .height = 4, .depth = 4, .levels = 2));
    STEP_GET(array, level, gpuc_array_get_level, mipmap, 1);
    STEP_GET(texture, texture, gpuc_texture_create, level, NULL);
    STEP_GET(surface, surface, gpuc_surface_create, level);
    NEW(buffer, buffer, context, GRANULE, SHAREABLE);
    STEP_GET(texture, flat, gpuc_texture_create_from_buffer, buffer,
             TEXTURE(.type = GPUC_TYPE_U32, .width = 8, .height = 2));
    int fd;
    gpuc_external_desc place = {.struct_size = sizeof place};
    STEP(gpuc_buffer_export_external(buffer, &fd, &place));
    STEP_GET(buffer, imported, gpuc_buffer_import_external, context, fd, &place, 32);
    STEP_GET(array, external, gpuc_array_import_external, context, fd, &place, WORDS(.width = 8));
    MUST(close(fd) == 0);
    put_array_pattern(level, 32, 1);
    STEP(gpuc_array_copy_to_buffer(stream, imported, level, NULL));
    expect_array_pattern(external, 32, 1);

    fd = memfd_create("semaphore", MFD_CLOEXEC);
    MUST(ftruncate(fd, 8) == 0);
    STEP_GET(semaphore, semaphore, gpuc_semaphore_import, context, fd, TIMELINE);
    MUST(close(fd) == 0);
    STEP(gpuc_semaphore_signal(stream, semaphore, 1));
    STEP(gpuc_stream_wait_semaphore(stream, semaphore, 1));
    OK(gpuc_stream_sync(stream));
}

TEST(textures_and_imports_survive_every_failure)
{
    both_ways(textures);
}

TEST(graphs_and_batches_survive_every_failure)
{
    both_ways(graphs);
    both_ways(batches);
}

TEST(compute_survives_every_failure)
{
    both_ways(compute);
}

TEST(memory_survives_every_failure)
{
    both_ways(memory);
    both_ways(shrinking);
}

TEST(sharing_survives_every_failure)
{
    both_ways(sharing);
}
