/* Destroying in stream order. */
#include "support/gpu.h"
#include "support/thread.h"

#include <dlpack/dlpack.h>

static bool is_mapped(gpuc_address address)
{
    gpuc_address_info info = {.struct_size = sizeof info};
    return gpuc_address_get_info(context, address, &info) == GPUC_OK && info.kind == GPUC_MEMORY_VMM;
}

TEST(the_handle_ends_at_once_and_the_memory_with_a_call_that_finds_the_work_done)
{
    expect_no_hang();
    gpuc_kernel copy = kernel_named("probe", "probe_copy_late");
    NEW(event, event, context, NULL);
    NEW(stream, other, context, NULL);
    for (int way = 0; way < 6; way++) {
        NEW(buffer, buffer, context, 4, OF_KIND(VMM));
        NEW(buffer, another, context, 4, OF_KIND(VMM));
        gpuc_address address = address_of(buffer);
        put_word(buffer, 0, 7);
        struct word result = new_word(), gate = park(stream);
        if (way % 2)
            OK(gpuc_batch_begin_with(stream, MARKED));
        copy_late(copy, result, buffer);
        OK(gpuc_buffer_destroy_async(stream, buffer));
        if (way % 2)
            OK(gpuc_batch_end(stream));
        FAILS(INVALID_HANDLE, "was destroyed", gpuc_buffer_destroy_async(stream, buffer));
        OK(gpuc_event_record(stream, event));
        OK(gpuc_stream_sync(other));
        MUST(is_mapped(address));

        *gate.value = 1;
        if (way >= 4) /* not a call of ours */
            RAW(SUCCESS, cuStreamSynchronize(native_of(stream)));
        for (bool done = way != 3; !done;)
            OK(gpuc_stream_query(stream, &done));
        OK(way == 0   ? gpuc_stream_sync(stream)
           : way == 1 ? gpuc_context_sync(context)
           : way == 2 ? gpuc_event_sync(event)
           : way == 4 ? gpuc_buffer_destroy_async(other, another)
           : way == 5 ? gpuc_stream_sync(other)
                      : GPUC_OK);
        MUST(*result.value == 7 && !is_mapped(address));
    }
}

TEST(freeing_them_waits_for_no_other_stream)
{
    expect_no_hang();
    NEW(stream, parked, context, NULL);
    NEW(array, array, context, WORDS(.width = 4, .flags = GPUC_ARRAY_SURFACE));
    NEW(array, let_go, context, WORDS(.width = 4));
    NEW(texture, last_holder, let_go, NULL);
    OK(gpuc_array_destroy(let_go));
    NEW(buffer, asleep, context, 4, OF_KIND(VMM));
    OK(gpuc_buffer_sleep(asleep, GPUC_SLEEP_KEEP));
    struct word gate = park(parked);
    OK(gpuc_texture_destroy_async(stream, last_holder));
    OK(gpuc_buffer_destroy_async(stream, asleep));
    size_t objects = 0;
    for (int frame = 0; frame < 10; frame++) {
        NEW(buffer, buffer, context, 4096, OF_KIND(VMM));
        gpuc_address address = address_of(buffer);
        GET(texture, over_buffer, gpuc_texture_create_from_buffer, buffer, TEXTURE(.type = GPUC_TYPE_U32));
        NEW(texture, texture, array, NULL);
        NEW(surface, surface, array);
        OK(gpuc_texture_destroy_async(stream, over_buffer));
        OK(gpuc_buffer_destroy_async(stream, buffer));
        OK(gpuc_texture_destroy_async(stream, texture));
        OK(gpuc_surface_destroy_async(stream, surface));
        OK(gpuc_stream_sync(stream));
        MUST(!is_mapped(address) && (!frame || !sim || sim->live_objects() == objects));
        objects = sim ? sim->live_objects() : 0;
    }
    *gate.value = 1;
    OK(gpuc_context_sync(context));
    MUST(!sim || sim->live_objects() < objects); /* the array, and the sleeper's contents */
}

TEST(a_graph_that_holds_the_buffer_keeps_it)
{
    gpuc_buffer result = new_zero();
    NEW(buffer, buffer, context, 4, OF_KIND(VMM));
    gpuc_address address = address_of(buffer);
    put_word(buffer, 0, 9);
    NEW(graph, graph, context, NULL);
    NODE(copy, copy, graph, NULL, 0, result, 0, buffer, 0, 4);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_graph_destroy(graph));
    OK(gpuc_buffer_destroy_async(stream, buffer));
    OK(gpuc_context_sync(context));
    run_exec(exec);
    assert_int_equal(get_word(result, 0), 9);
    OK(gpuc_exec_destroy(exec));
    MUST(!is_mapped(address));
}

enum holder { SLICE, EXEC, TENSOR, TEXTURE, TEXTURE_IN_ORDER, HOLDER_COUNT };

TEST(work_that_a_holder_queues_after_the_destroy_keeps_its_memory)
{
    gpuc_kernel copy = kernel_named("probe", "probe_copy_late");
    NEW(stream, other, context, NULL);
    for (enum holder holder = 0; holder < HOLDER_COUNT; holder++) {
        struct word result = new_word();
        NEW(buffer, buffer, context, 4096, OF_KIND(VMM));
        gpuc_address address = address_of(buffer);
        put_word(buffer, 0, 7);
        gpuc_buffer slice = {0};
        gpuc_exec exec = {0};
        gpuc_texture texture = {0};
        DLManagedTensorVersioned *tensor = NULL;
        NEW(graph, graph, context, NULL);
        NODE(node, launch, graph, NULL, 0, copy, ONE_THREAD, GPUC_VALUES(result.buffer, buffer, LATE));
        OK(holder == SLICE    ? gpuc_buffer_slice(buffer, 0, 4, &slice)
           : holder == EXEC   ? gpuc_exec_create(graph, NULL, &exec)
           : holder == TENSOR ? gpuc_buffer_export_dlpack(buffer, NULL, &tensor)
                              : gpuc_texture_create_from_buffer(buffer, TEXTURE(.type = GPUC_TYPE_U32), &texture));
        OK(gpuc_graph_destroy(graph) || gpuc_buffer_destroy_async(other, buffer));
        OK(exec.id ? gpuc_exec_launch(stream, exec)
                   : GPUC_LAUNCH(stream, copy, ONE_THREAD, result.buffer, address, LATE));
        OK(gpuc_buffer_destroy(slice) || gpuc_exec_destroy(exec));
        OK(holder == TEXTURE_IN_ORDER ? gpuc_texture_destroy_async(stream, texture) : gpuc_texture_destroy(texture));
        if (tensor)
            tensor->deleter(tensor);
        OK(gpuc_stream_sync(other) || gpuc_stream_sync(stream) || gpuc_context_sync(context));
        MUST(*result.value == 7 && !is_mapped(address));
    }
}

TEST(so_does_a_texture_that_an_exec_held)
{
    static const char text[] =
        ".version 7.0\n.target sm_52\n.address_size 64\n"
        ".entry fetch(.param .u64 out, .param .u64 texture) { .reg .u32 v<4>, i; .reg .b64 o, t;\n"
        "ld.param.u64 o, [out]; ld.param.u64 t, [texture]; mov.u32 i, 0;\n"
        "tex.1d.v4.u32.s32 {v0, v1, v2, v3}, [t, {i}]; st.u32 [o], v0; ret; }";
    GET(module, module, gpuc_module_load, context, text, sizeof text, NULL);
    gpuc_kernel fetch, copy = kernel_named("probe", "probe_copy_late");
    OK(gpuc_module_get_kernel(module, "fetch", &fetch));
    NEW(stream, other, context, NULL);
    struct word result = new_word(), spare = new_word();
    gpuc_buffer buffer = new_zero();
    put_word(buffer, 0, 7);
    GET(texture, texture, gpuc_texture_create_from_buffer, buffer, TEXTURE(.type = GPUC_TYPE_U32));
    NEW(graph, graph, context, NULL);
    NODE(node, launch, graph, NULL, 0, fetch, ONE_THREAD, GPUC_VALUES(result.buffer, texture));
    NEW(exec, exec, graph, NULL);
    OK(gpuc_graph_destroy(graph) || gpuc_texture_destroy_async(other, texture));
    copy_late(copy, spare, buffer);
    OK(gpuc_exec_launch(stream, exec) || gpuc_exec_destroy(exec));
    OK(gpuc_stream_sync(other) || gpuc_stream_sync(stream));
    assert_int_equal(*result.value, 7);
}

TEST(nothing_is_left_whichever_handle_goes_last)
{
    for (int stream_is_last = 0; stream_is_last < 2; stream_is_last++) {
        NEW(context, own, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
        NEW(stream, its_stream, own, NULL);
        NEW(buffer, buffer, own, 4, OF_KIND(VMM));
        gpuc_address address = address_of(buffer);
        if (stream_is_last)
            OK(gpuc_context_destroy(own));
        OK(gpuc_buffer_fill(its_stream, buffer, 0, 4, "a", 1));
        OK(gpuc_buffer_destroy_async(its_stream, buffer));
        OK(gpuc_stream_destroy(its_stream));
        if (!stream_is_last)
            OK(gpuc_context_destroy(own));
        MUST(!is_mapped(address));
    }
}

TEST(what_cannot_be_freed_without_a_wait_is_refused_and_stays)
{
    NEW(buffer, plain, context, 4, NULL);
    NEW(buffer, vmm, context, 4, OF_KIND(VMM));
    GET(buffer, slice, gpuc_buffer_slice, vmm, 0, 4);
    NEW(pool, pool, context, NULL);
    GET(buffer, pooled, gpuc_pool_alloc, stream, pool, 4);
    OK(gpuc_buffer_destroy_async(stream, (gpuc_buffer){0}));
    OK(gpuc_texture_destroy_async(stream, (gpuc_texture){0}));
    FAILS(INVALID_ARGUMENT, "is GPUC_MEMORY_DEVICE", gpuc_buffer_destroy_async(stream, plain));
    FAILS(INVALID_ARGUMENT, "use gpuc_pool_free()", gpuc_buffer_destroy_async(stream, pooled));
    FAILS(INVALID_ARGUMENT, "is a slice", gpuc_buffer_destroy_async(stream, slice));
    OK(gpuc_capture_begin(stream));
    FAILS(CAPTURE, "cannot order a destroy", gpuc_buffer_destroy_async(stream, vmm));
    GET(graph, graph, gpuc_capture_end, stream);
    put_word(vmm, 0, 3);
    assert_int_equal(get_word(slice, 0), 3);
}
