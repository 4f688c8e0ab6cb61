#include "sweep/scenarios/scenario.h"

#include <sys/mman.h>

SCENARIO(copies)
{
    NEW(buffer, device, context, 16, NULL);
    NEW(buffer, pinned, context, 16, OF_KIND(PINNED));
    GET(buffer, slice, gpuc_buffer_slice, device, 8, 8);
    gpuc_address address;
    void *pointer;
    char back[17] = "";
    gpuc_buffer_get_address(device, &address);
    gpuc_buffer_get_pointer(pinned, &pointer);
    gpuc_buffer_write(stream, device, 0, "abcd", 4);
    gpuc_address_copy(stream, address + 4, address, 4);
    gpuc_buffer_fill(stream, slice, 0, 8, "xy", 2);
    gpuc_buffer_copy(stream, pinned, 0, device, 0, 16);
    gpuc_buffer_read(stream, pinned, 0, back, 16);
    gpuc_stream_sync(stream);
    MUST(strcmp(back, "abcdabcdxyxyxyxy") == 0 && memcmp(pointer, back, 16) == 0);
}

SCENARIO(foreign_memory)
{
    uint32_t *own = scratch(64);
    GET(buffer, registered, gpuc_buffer_register, context, own, 64, NULL);
    GET(buffer, wrapped, gpuc_buffer_wrap, context, address_of(registered) + 4, 4);
    INFO(address, place, context, address_of(wrapped));
    INFO(buffer, info, wrapped);
    put_word(wrapped, 0, 7);
    MUST(own[1] == 7 && place.size == 64 && info.kind == GPUC_MEMORY_PINNED);
}

SCENARIO(hints)
{
    NEW(buffer, managed, context, 4096, OF_KIND(MANAGED));
    gpuc_buffer_advise(managed, 0, 4096, GPUC_ADVICE_ACCESSED_BY, 0);
    gpuc_buffer_prefetch(stream, managed, 0, 4096, 0);
    gpuc_buffer_attach(stream, managed, GPUC_ATTACH_STREAM);
    gpuc_stream_set_l2_window(stream, managed, 0.5F);
    gpuc_context_reset_l2(context);
}

SCENARIO(boxes)
{
    GET(buffer, image, gpuc_buffer_create_pitched, context, 4, 2, 1, NULL);
    char back[9] = "";
    gpuc_buffer_write_box(stream, image, "abcdefgh", 8, BOX(.width = 4, .height = 2));
    gpuc_buffer_copy_box(stream, image, image, BOX(.width = 2, .height = 2, .to.x = 2));
    gpuc_buffer_read_box(stream, image, back, 8, BOX(.width = 4, .height = 2));
    gpuc_stream_sync(stream);
    assert_string_equal(back, "ababefef");
}

SCENARIO(mappings)
{
    size_t granularity;
    unsigned long long native;
    int fd;
    gpuc_context_get_granularity(context, &granularity);
    NEW(range, range, context, 2 * granularity, NULL);
    NEW(physical, physical, context, 1, GPUC_DESC(gpuc_physical_desc, .flags = GPUC_MEMORY_SHAREABLE));
    gpuc_physical_get_native(physical, &native);
    gpuc_physical_export(physical, &fd);
    later_close(fd);
    GET(physical, same, gpuc_physical_import, context, fd, granularity);
    NEW(mapping, first, range, 0, physical, NULL);
    NEW(mapping, second, range, granularity, same, NULL);
    gpuc_mapping_set_access(second, 1, GPUC_ACCESS_READ);
    GET(buffer, view, gpuc_range_slice, range, 0, 2 * granularity);
    INFO(range, reserved, range);
    INFO(physical, held, same);
    put_word(view, 0, 7);
    MUST(get_word(view, granularity) == 7 && reserved.size == 2 * held.size);
    gpuc_mapping_destroy_nowait(second);
}

SCENARIO(growing)
{
    NEW(buffer, buffer, context, 4, GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_SHAREABLE, .capacity = 8 * MIB));
    put_word(buffer, 0, 7);
    gpuc_buffer_set_access(buffer, 1, GPUC_ACCESS_READ);
    gpuc_buffer_resize(buffer, GRANULE + 4);
    MUST(get_word(buffer, 0) == 7 && get_word(buffer, GRANULE) == 0);
}

SCENARIO(shrinking_and_sleeping)
{
    NEW(buffer, buffer, context, 2 * GRANULE, OF_KIND(VMM));
    put_word(buffer, 0, 7);
    gpuc_buffer_resize(buffer, 4);
    gpuc_buffer_sleep(buffer, GPUC_SLEEP_KEEP);
    gpuc_buffer_wake(buffer);
    assert_int_equal(get_word(buffer, 0), 7);
}

SCENARIO(dma_bufs)
{
    int fd;
    NEW(buffer, buffer, context, 4096, GPUC_DESC(gpuc_buffer_desc, .flags = GPUC_MEMORY_RDMA));
    gpuc_buffer_export_dma_buf(buffer, &fd);
    later_close(fd);
}

SCENARIO(pools)
{
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .flags = GPUC_MEMORY_SHAREABLE));
    CUmemoryPool native;
    gpuc_pool_get_native(pool, &native);
    gpuc_pool_set_access(pool, 1, GPUC_ACCESS_READ_WRITE);
    GET(buffer, first, gpuc_pool_alloc, stream, pool, 4);
    gpuc_pool_free(stream, first);
    GET(buffer, second, gpuc_pool_alloc, stream, pool, 4);
    assert_int_equal(get_word(second, 0), 0);
    gpuc_pool_trim(pool, 0);
    INFO(pool, info, pool);
    MUST(info.used);
}

SCENARIO(host_memory_by_node)
{
    NEW(buffer, buffer, context, 4, OF_KIND(HOST_VMM));
    NEW(pool, pool, context, GPUC_DESC(gpuc_pool_desc, .kind = GPUC_MEMORY_HOST_POOL));
}

SCENARIO(staged_copies)
{
    enum { WRITTEN = 4 * MIB, READ = MIB };
    static char data[WRITTEN] = "first", back[READ];
    NEW(staging, staging, context, GPUC_DESC(gpuc_staging_desc, .threads = 2, .pinned_size = 2 * MIB));
    NEW(buffer, buffer, context, WRITTEN, NULL);
    data[WRITTEN - 1]++;
    gpuc_staging_write(stream, staging, buffer, 0, data, WRITTEN);
    gpuc_staging_read(stream, staging, buffer, WRITTEN - READ, back, READ);
    INFO(staging, info, staging);
    MUST(memcmp(back, data + WRITTEN - READ, READ) == 0 && info.threads == 2);
}

SCENARIO(arrays)
{
    NEW(array, mipmap, context, WORDS(.width = 4, .height = 4, .depth = 4, .levels = 2));
    GET(array, level, gpuc_array_create_from_level, mipmap, 1);
    gpuc_array_desc shape = {.struct_size = sizeof shape};
    gpuc_array_get_desc(level, &shape);
    NEW(array, like, context, &shape);
    NEW(buffer, buffer, context, 32, NULL);
    CUarray native;
    char data[32] = "two words along each axis", back[32] = "";
    gpuc_array_get_native(like, &native);
    gpuc_array_write(stream, level, data, 32, NULL);
    gpuc_array_copy_to_buffer(stream, buffer, level, NULL);
    gpuc_array_copy_from_buffer(stream, like, buffer, NULL);
    gpuc_array_copy(stream, mipmap, like, NULL);
    gpuc_array_read(stream, mipmap, back, 32, BOX(.width = 8, .height = 2, .depth = 2));
    gpuc_stream_sync(stream);
    assert_string_equal(back, data);
}

SCENARIO(textures)
{
    NEW(array, array, context, WORDS(.flags = GPUC_ARRAY_SURFACE, .width = 4, .height = 4));
    NEW(texture, texture, array, NULL);
    NEW(surface, surface, array);
    NEW(buffer, buffer, context, 64, NULL);
    GET(texture, flat, gpuc_texture_create_from_buffer, buffer,
        TEXTURE(.type = GPUC_TYPE_U32, .width = 8, .height = 2));
    NEW(tensor_map, map, buffer, GPUC_DESC(gpuc_tensor_map_desc, .type = GPUC_TYPE_U32, .extent = {16}, .tile = {4}));
    unsigned long long of_texture, of_surface;
    gpuc_texture_get_native(texture, &of_texture);
    gpuc_surface_get_native(surface, &of_surface);
    MUST(of_texture && of_surface && gpuc_arg_texture(flat).size == gpuc_arg_surface(surface).size);
    assert_int_equal(gpuc_arg_tensor_map(map).size, sizeof(CUtensorMap));
}

SCENARIO(destroys_in_stream_order)
{
    NEW(context, own, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_NO_FOREIGN_CAPTURES));
    NEW(buffer, buffer, own, 4096, OF_KIND(VMM));
    NEW(array, array, own, WORDS(.width = 4, .height = 4, .flags = GPUC_ARRAY_SURFACE));
    NEW(texture, texture, array, NULL);
    NEW(surface, surface, array);
    gpuc_buffer_fill(stream, buffer, 0, 4096, "a", 1);
    gpuc_buffer_destroy_async(stream, buffer);
    gpuc_texture_destroy_async(stream, texture);
    gpuc_surface_destroy_async(stream, surface);
    gpuc_context_sync(own);
}

SCENARIO(copy_lists)
{
    NEW(buffer, buffer, context, 40, NULL);
    gpuc_copy_run runs[18];
    for (size_t i = 0; i < COUNT(runs); i++)
        runs[i] = (gpuc_copy_run){buffer, 4 + 2 * i, buffer, i % 2 * 2, 2};
    for (uint32_t flags = 0; flags <= GPUC_COPIER_NO_KERNEL; flags++) {
        NEW(copier, copier, context, GPUC_DESC(gpuc_copier_desc, .flags = flags));
        put_word(buffer, 0, 0x12345678 + flags);
        gpuc_buffer_copy_list(stream, copier, runs, flags ? 2 : COUNT(runs));
        INFO(copier, info, copier);
        MUST(get_word(buffer, flags ? 4 : 36) == 0x12345678 + flags && (flags || info.by_kernel));
    }
}

SCENARIO(files)
{
    int fd = memfd_create("file", MFD_CLOEXEC);
    later_close(fd);
    char back[5] = "";
    NEW(staging, staging, context, GPUC_DESC(gpuc_staging_desc, .threads = 1, .pinned_size = MIB));
    NEW(buffer, buffer, context, 8, NULL);
    gpuc_staging_write_list(stream, staging, &(gpuc_host_run){buffer, 0, "abcd", 4}, 1, NULL);
    gpuc_staging_save_file(stream, staging, fd, &(gpuc_file_run){buffer, 0, 9, 4}, 1, NULL);
    gpuc_staging_load_file(stream, staging, fd, &(gpuc_file_run){buffer, 4, 9, 4}, 1, NULL);
    gpuc_staging_read_list(stream, staging, &(gpuc_host_run){buffer, 4, back, 4}, 1, NULL);
    assert_string_equal(back, "abcd");
}
