#include "sweep/scenarios/scenario.h"

#include <sys/mman.h>

SCENARIO(external_memory)
{
    NEW(buffer, buffer, context, GRANULE, SHAREABLE);
    int fd;
    gpuc_external_desc place = {.struct_size = sizeof place};
    gpuc_buffer_export_external(buffer, &fd, &place);
    later_close(fd);
    GET(buffer, imported, gpuc_buffer_import_external, context, fd, 32, &place);
    GET(array, array, gpuc_array_import_external, context, fd, &place, WORDS(.width = 8));
    put_pattern(imported, 0, 32, 1);
    expect_array_pattern(array, 32, 1);
}

SCENARIO(semaphores)
{
    int fd = memfd_create("semaphore", MFD_CLOEXEC);
    uint64_t value;
    later_close(fd);
    MUST(ftruncate(fd, sizeof value) == 0);
    GET(semaphore, semaphore, gpuc_semaphore_import_external, context, fd, TIMELINE);
    gpuc_semaphore_signal(stream, semaphore, 1);
    gpuc_stream_wait_semaphore(stream, semaphore, 1);
    NEW(graph, graph, context, NULL);
    NODE(wait, wait_semaphore, graph, NULL, 0, semaphore, 1);
    NODE(signal, signal_semaphore, graph, GPUC_AFTER(wait), semaphore, 2);
    NEW(exec, exec, graph, NULL);
    gpuc_exec_set_semaphore(exec, signal, semaphore, 3);
    run_exec(exec);
    MUST(pread(fd, &value, sizeof value, 0) == sizeof value && value == 3);
}

SCENARIO(opengl)
{
    enum { TEXTURE_2D = 0x0de1 };
    int device;
    gpuc_buffer buffer;
    gpuc_array array;
    gpuc_device_find_gl(&device);
    GET(graphics, vertices, gpuc_graphics_register_gl_buffer, context, 1, NULL);
    GET(graphics, image, gpuc_graphics_register_gl_image, context, 2, TEXTURE_2D, NULL);
    gpuc_graphics_map_buffer(stream, vertices, &buffer);
    gpuc_graphics_map_array(stream, image, &array);
    put_pattern(buffer, 0, 64, 1);
    gpuc_array_copy_from_buffer(stream, array, buffer, NULL);
    gpuc_graphics_unmap(stream, vertices);
    expect_array_pattern(array, 64, 1);
    gpuc_array_desc shape = {.struct_size = sizeof shape};
    gpuc_array_get_desc(array, &shape);
    MUST(shape.levels == 1 && device == 0);
}

SCENARIO(egl_images)
{
    gpuc_array array;
    GET(graphics, image, gpuc_graphics_register_egl_image, context, &(char){0}, NULL);
    gpuc_graphics_map_array(stream, image, &array);
    gpuc_graphics_unmap(stream, image);
}

SCENARIO(egl_streams)
{
    static char native;
    GET(egl_stream, consumer, gpuc_egl_stream_connect_consumer, stream, &native);
    GET(egl_stream, producer, gpuc_egl_stream_connect_producer, stream, &native, 1, 1);
    gpuc_frame frame = {.struct_size = sizeof frame, .width = 1, .height = 1, .buffers = {new_zero()}};
    put_word(frame.buffers[0], 0, 7);
    gpuc_egl_stream_present(producer, &frame);
    FINAL;
    gpuc_egl_stream_acquire(consumer, 0, &frame);
    assert_int_equal(get_word(frame.buffers[0], 0), 7);
    gpuc_egl_stream_release(consumer);
    gpuc_egl_stream_reclaim(producer, 0, &frame);
    assert_int_equal(frame.pitch, 4);
}

SCENARIO(dlpack)
{
    gpuc_buffer word = new_zero();
    struct DLManagedTensorVersioned *tensor;
    gpuc_buffer_export_dlpack(word, NULL, &tensor);
    GET(buffer, back, gpuc_buffer_import_dlpack, context, tensor);
    struct DLManagedTensor *unversioned;
    gpuc_buffer_export_dlpack_unversioned(back, NULL, &unversioned);
    GET(buffer, again, gpuc_buffer_import_dlpack_unversioned, context, unversioned);
    MUST(address_of(back) == address_of(word) && address_of(again) == address_of(word));
}

/* NCCL does not say why the driver failed. Once it has an operation, any failure aborts the communicator. */
static gpuc_comm new_comm(uint32_t flags)
{
    remarks.allowed = GPUC_ERROR_SYSTEM;
    gpuc_comm_id id;
    gpuc_comm_make_id(&id);
    FINAL;
    NEW(comm, comm, context, &id, 0, 1, GPUC_DESC(gpuc_comm_desc, .flags = flags), PATIENCE_MS);
    remarks.allowed = GPUC_ERROR_PEER_GONE;
    return comm;
}

SCENARIO(collectives)
{
    gpuc_comm comm = new_comm(0);
    NEW(buffer, words, context, 32, NULL);
    put_word(words, 0, 7);
    FINAL;
    gpuc_comm_all_reduce(stream, comm, words, 4, words, 0, 1, GPUC_TYPE_I32, GPUC_REDUCE_SUM);
    gpuc_comm_group_begin(comm);
    gpuc_comm_reduce(stream, comm, words, 8, words, 4, 1, GPUC_TYPE_I32, GPUC_REDUCE_SUM, 0);
    gpuc_comm_broadcast(stream, comm, words, 12, words, 4, 1, GPUC_TYPE_I32, 0);
    gpuc_comm_all_gather(stream, comm, words, 16, words, 4, 1, GPUC_TYPE_I32);
    gpuc_comm_reduce_scatter(stream, comm, words, 20, words, 4, 1, GPUC_TYPE_I32, GPUC_REDUCE_MAX);
    FINAL;
    gpuc_comm_group_end(comm);
    for (size_t offset = 4; offset < 24; offset += 4)
        assert_int_equal(get_word(words, offset), 7);
}

SCENARIO(point_to_point)
{
    gpuc_comm comm = new_comm(0);
    gpuc_buffer from = new_zero(), to = new_zero();

    put_word(from, 0, 7);

    gpuc_comm_group_begin(comm);
    gpuc_comm_send(stream, comm, from, 0, 1, GPUC_TYPE_I32, 0);
    gpuc_comm_receive(stream, comm, to, 0, 1, GPUC_TYPE_I32, 0);
    FINAL;
    gpuc_comm_group_end(comm);
    assert_int_equal(get_word(to, 0), 7);
    gpuc_comm_abort(comm);
    INFO(comm, info, comm);
    assert_int_equal(info.flags, GPUC_COMM_ABORTED);
}

SCENARIO(wrapped_communicators)
{
    gpuc_comm owner = new_comm(GPUC_COMM_CAPTURABLE);
    struct ncclComm *native;
    gpuc_comm_get_native(owner, &native);
    GET(comm, wrapped, gpuc_comm_wrap, context, native);
    INFO(comm, info, wrapped);
    assert_int_equal(info.rank_count, 1);
}
