#include "sweep/scenarios/scenario.h"

#include "images/images.h"

SCENARIO(modules)
{
    GET(module, module, gpuc_module_load_file, context, PTX_DIR "probe.cubin", NULL);
    GET(buffer, total, gpuc_buffer_create_from_global, module, "probe_total");
    gpuc_kernel kernel;
    CUmodule native;
    CUfunction function;
    const char *log;
    gpuc_module_get_kernel(module, "probe_store_late", &kernel);
    gpuc_module_get_native(module, &native);
    gpuc_kernel_get_native(kernel, &function);
    gpuc_module_get_log(module, &log);
    gpuc_buffer word = new_zero();
    gpuc_launch(stream, kernel, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer_at(word, 0), gpuc_arg_i32(7), gpuc_arg_i64(0)));
    put_word(total, 0, 8);
    MUST(get_word(word, 0) == 7 && get_word(total, 0) == 8 && !*log);
    MUST(gpuc_arg_f32(1).size == 4 && gpuc_arg_f64(1).size == 8 && gpuc_arg_u64(1).size == 8);
}

SCENARIO(lists_of_kernels)
{
    size_t size, count;
    const char *image = read_image("vector_add.fatbin", &size);
    GET(module, module, gpuc_module_load, context, image, size,
        GPUC_DESC(gpuc_module_desc, .options = &(gpuc_jit_option){CU_JIT_MAX_REGISTERS, 32}, .option_count = 1));
    double registers;
    gpuc_module_get_jit_option(module, CU_JIT_MAX_REGISTERS, &registers);
    gpuc_kernel kernels[1];
    gpuc_module_list_kernels(module, kernels, 1, &count);
    INFO(kernel, info, kernels[0]);
    gpuc_param_info param = {.struct_size = sizeof param};
    gpuc_kernel_get_param_info(kernels[0], 3, &param);
    MUST(param.kind == GPUC_PARAM_INTEGER && param.size == 4);
    MUST(registers == 32 && count == 1 && strcmp(info.name, "vector_add") == 0);
}

SCENARIO(launch_options)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    gpuc_occupancy_info fit = {.struct_size = sizeof fit};
    int carve_out;
    gpuc_kernel_set_attribute(step, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 50);
    gpuc_kernel_get_attribute(step, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, &carve_out);
    gpuc_kernel_set_cache_preference(step, GPUC_CACHE_PREFER_EQUAL);
    gpuc_kernel_get_occupancy(step, NULL, &fit);
    gpuc_launch(
        stream, step,
        SHAPE(.flags = GPUC_LAUNCH_COOPERATIVE, .grid = {1}, .block = {1}, .shared_size = 64 * KIB, .l2_window = word),
        GPUC_ARGS(gpuc_arg_address(address_of(word)), gpuc_arg_bytes(&(uint32_t){7}, 4)));
    MUST(get_word(word, 0) == 7 && carve_out == 50 && fit.blocks);
}

SCENARIO(linking)
{
    gpuc_source inputs[] = {{.name = PTX_DIR "link_main.cubin"}, {.name = PTX_DIR "link_part.cubin"}};
    GET(module, module, gpuc_module_link, context, inputs, 2, NULL);
    const void *image;
    size_t size;
    gpuc_module_get_image(module, &image, &size);
    MUST(image && size);
}

SCENARIO(compiling)
{
    if (lacks_nvrtc())
        return;
    GET(module, module, gpuc_module_compile, context, TEXT_SOURCE("main.cu", "#include <a.h>"),
        GPUC_DESC(gpuc_compile_desc, .headers = TEXT_SOURCE("a.h", "template <int> __global__ void a() {}"),
                  .header_count = 1, .expressions = (const char *[]){"a<1>"}, .expression_count = 1));
}

SCENARIO(building_with_no_driver)
{
    if (lacks_compilers()) { /* then these have no valid call, and the sweep must not ask for one */
        for (struct function *it = functions; it->name; it++)
            it->is_reached |= strcmp(it->name, "gpuc_module_compile_for") == 0 ||
                              strcmp(it->name, "gpuc_module_link_for") == 0 ||
                              strcmp(it->name, "gpuc_module_get_lowered_name") == 0;
        return;
    }
    GET(module, part, gpuc_module_compile_for, "compute_80",
        TEXT_SOURCE("a.cu", "template <int> __global__ void a() {}"),
        GPUC_DESC(gpuc_compile_desc, .expressions = (const char *[]){"a<1>"}, .expression_count = 1));
    const char *name;
    gpuc_source image = {0};
    gpuc_module_get_lowered_name(part, "a<1>", &name);
    gpuc_module_get_image(part, &image.data, &image.size);
    GET(module, linked, gpuc_module_link_for, "sm_80", &image, 1, NULL);
    gpuc_module_get_image(linked, &image.data, &image.size);
    MUST(memmem(image.data, image.size, name, strlen(name)));
}

/* The first round goes plain, the second builds a graph, and the third patches it. */
SCENARIO(batches)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero();
    for (uint32_t round = 0; round < 3; round++) {
        gpuc_batch_begin_with(stream, MARKED);
        gpuc_buffer_fill(stream, word, 0, 4, &round, 4);
        gpuc_launch(stream, step, STEP_ARGS(word, round));
        gpuc_launch(stream, step, STEP_ARGS(word, 1));
        FINAL;
        gpuc_batch_end(stream);
        assert_int_equal(get_word(word, 0), STEPPED(STEPPED(round, round), 1));
    }
    NEW(stream, own, context, NULL);
    gpuc_batch_begin(own);
    FINAL;
    gpuc_batch_end(own);
    INFO(batch, info, stream);
    MUST(info.shapes == info.builds || info.plain > 1);
}

static int fill_with_sevens(CUstream native, void *address)
{
    return raw.cuMemsetD32Async(*(CUdeviceptr *)address, 7, 4, native);
}

SCENARIO(foreign_calls)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    NEW(buffer, words, context, 32, NULL);
    CUdeviceptr address = address_of(words);
    gpuc_arg word = gpuc_arg_writes(words, 0, 4);
    remarks.allowed = GPUC_ERROR_CALLBACK; /* the function's own driver call may be the one to fail */
    gpuc_launch_foreign(stream, fill_with_sevens, &address, NULL);
    gpuc_batch_begin_with(stream, MARKED);
    gpuc_launch(stream, step, ONE_THREAD, GPUC_ARGS(word, gpuc_arg_u32(0)));
    gpuc_launch_foreign(stream, fill_with_sevens, &address, NULL);
    gpuc_launch(stream, step, SHAPE(.grid = {1}, .block = {1}, .marks = GPUC_ARGS(gpuc_arg_reads(words, 4, 4))),
                GPUC_ARGS(word, gpuc_arg_u32(1)));
    FINAL;
    gpuc_batch_end(stream);
    assert_int_equal(get_word(words, 0), STEPPED(7, 1));
}

SCENARIO(captures)
{
    static struct tally tally;
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero(), temporary;
    NEW(pool, pool, context, NULL);
    gpuc_capture_begin(stream);
    gpuc_capture_abort(stream);
    gpuc_capture_begin(stream);
    gpuc_launch(stream, step, STEP_ARGS(word, 1));
    gpuc_stream_call(stream, count_call, &tally, NULL);
    gpuc_pool_alloc(stream, pool, 4, &temporary);
    gpuc_pool_free(stream, temporary);
    FINAL;
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    int calls = tally.calls;
    run_exec(exec);
    MUST(get_word(word, 0) == 1 && tally.calls == calls + 1);
}

SCENARIO(changing_nodes)
{
    gpuc_kernel step = kernel_named("chain", "chain_step");
    gpuc_buffer word = new_zero(), copy = new_zero();
    NEW(graph, graph, context, NULL);
    NODE(fill, fill, graph, NULL, 0, word, 0, 4, "", 1);
    NODE(launch, launch, graph, GPUC_AFTER(fill), step, STEP_ARGS(word, 1));
    NODE(move, copy, graph, GPUC_AFTER(launch), copy, 0, word, 0, 1);
    NEW(exec, exec, graph, NULL);
    gpuc_exec_update(exec, graph);
    gpuc_exec_set_fill(exec, fill, word, 0, 4, "\1", 1);
    gpuc_exec_set_launch(exec, launch, step, STEP_ARGS(word, 2));
    gpuc_exec_set_copy(exec, move, copy, 0, word, 0, 4);
    gpuc_exec_set_enabled(exec, move, true);
    gpuc_exec_upload(stream, exec);
    gpuc_exec_launch(stream, exec);
    assert_int_equal(get_word(copy, 0), STEPPED(0x01010101, 2));
}

SCENARIO(other_nodes)
{
    static struct tally tally;
    tally = (struct tally){0};
    NEW(event, event, context, NULL);
    NEW(graph, child, context, NULL);
    NODE(call, call, child, NULL, 0, count_call, &tally, count_release);
    NEW(graph, graph, context, NULL);
    NODE(wait, wait_event, graph, NULL, 0, event);
    NODE(inner, child, graph, GPUC_AFTER(wait), child);
    NODE(record, record_event, graph, GPUC_AFTER(inner), event);
    gpuc_buffer temporary;
    NODE(alloc, alloc, graph, GPUC_AFTER(record), 4, &temporary);
    later_destroy(temporary.id, destroy_buffer);
    NODE(end, free, graph, GPUC_AFTER(alloc), temporary);
    NEW(exec, exec, graph, NULL);
    CUgraph native;
    CUgraphExec native_exec;
    gpuc_graph_get_native(graph, &native);
    gpuc_exec_get_native(exec, &native_exec);
    gpuc_graph_write_dot(graph, "/dev/null");
    run_exec(exec);
    MUST(tally.calls == 1 && !tally.releases);
    gpuc_exec_destroy(exec);
    gpuc_graph_destroy(graph);
    gpuc_graph_destroy(child);
    await_release(&tally);
}

SCENARIO(branches)
{
    gpuc_buffer word = new_zero();
    NEW(graph, graph, context, NULL);
    uint64_t condition;
    gpuc_graph bodies[2];
    gpuc_graph_add_condition(graph, 0, &condition);
    NODE(branch, branch, graph, NULL, 0, GPUC_BRANCH_IF, condition, bodies, 2);
    later_destroy(bodies[0].id, destroy_graph);
    later_destroy(bodies[1].id, destroy_graph);
    NODE(fill, fill, bodies[1], NULL, 0, word, 0, 1, "\7", 1);
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    assert_int_equal(get_word(word, 0), 7);
}

SCENARIO(values_and_source_names)
{
    GET(module, module, gpuc_module_load_file, context, PTX_DIR "typed.fatbin", NULL);
    gpuc_kernel fill;
    gpuc_buffer word = new_zero();
    gpuc_module_get_kernel(module, "typed_halves", &fill);
    GPUC_LAUNCH(stream, fill, GPUC_ITEMS(1), word, gpuc_arg_f16(1), gpuc_arg_bf16(1));
    assert_int_equal(get_word(word, 0), 0x3f803c00);
    MUST(gpuc_arg_i8(1).size == gpuc_arg_u8(1).size && gpuc_arg_i16(1).size == gpuc_arg_u16(1).size);
    if (raw.cuModuleEnumerateFunctions && raw.cuModuleGetFunctionCount && raw.cuFuncGetName)
        gpuc_module_get_kernel(module, "maths::scale<float>", &fill);
}
