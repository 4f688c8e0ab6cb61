/* Sharing with a real Vulkan device. */
#include "vulkan.h"
#include "support/gpu.h"

enum { WIDTH = 300, HEIGHT = 200, WORDS_IN_FRAME = WIDTH * HEIGHT, SIZE = 4 * WORDS_IN_FRAME, FRAMES = 1000 };

#define PIXELS(...)                                                                                           \
    ARRAY(.flags = GPUC_ARRAY_SURFACE, .type = GPUC_TYPE_U8, .channels = 4, .width = WIDTH, .height = HEIGHT, \
          __VA_ARGS__)
#define SPREAD SHAPE(.grid = {64}, .block = {256})
#define REGION(offset, level)                      \
    1, &(VkBufferImageCopy)                        \
    {                                              \
        offset, 0, 0, COLOR_LEVEL(level), {0},     \
        {                                          \
            WIDTH >> (level), HEIGHT >> (level), 1 \
        }                                          \
    }

static struct vulkan vk;

static bool is_first_device(const uint8_t *uuid)
{
    int device;
    return gpuc_device_find_uuid(uuid, &device) == GPUC_OK && device == 0;
}

const char *reason_to_skip(void)
{
    return raw_load() && sim ? "needs a card" : NULL;
}

static void open_vulkan(void)
{
    MUST(vk.device || vulkan_open(&vk, is_first_device));
}

static const gpuc_external_desc *place_of(const struct vulkan_memory *it, bool dedicated)
{
    gpuc_external_desc *desc = scratch(sizeof *desc);
    *desc =
        *EXTERNAL(.flags = dedicated ? GPUC_EXTERNAL_DEDICATED : 0, .allocation_size = it->size, .offset = it->offset);
    return desc;
}

static gpuc_array import_image(const struct vulkan_memory *image, uint32_t levels, bool dedicated)
{
    int fd = vulkan_memory_fd(&vk, image);
    GET(array, array, gpuc_array_import_external, context, fd, place_of(image, dedicated), PIXELS(.levels = levels));
    MUST(close(fd) == 0);
    return array;
}

static gpuc_buffer new_shared_buffer(struct vulkan_memory *it, size_t size, bool dedicated)
{
    VkMemoryRequirements needs;
    *it = (struct vulkan_memory){.buffer = vulkan_bare_buffer(&vk, size, true, &needs)};
    vulkan_back(&vk, it, needs, dedicated);
    int fd = vulkan_memory_fd(&vk, it);
    GET(buffer, buffer, gpuc_buffer_import_external, context, fd, size, place_of(it, dedicated));
    MUST(close(fd) == 0);
    return buffer;
}

static gpuc_semaphore new_semaphore(VkSemaphoreType type, VkSemaphore *native)
{
    int fd;
    *native = vulkan_semaphore(&vk, type, &fd);
    GET(semaphore, semaphore, gpuc_semaphore_import_external, context, fd,
        type == VK_SEMAPHORE_TYPE_TIMELINE ? TIMELINE : NULL);
    MUST(close(fd) == 0);
    return semaphore;
}

/* Vulkan's turn: the image goes into the buffer's second half, and the first half into the image. */
static VkCommandBuffer record_swap(const struct vulkan_memory *image, const struct vulkan_memory *buffer)
{
    VkCommandBuffer commands = vulkan_begin(&vk);
    vulkan_barrier(commands, image, VULKAN_TAKE);
    vulkan_barrier(commands, buffer, VULKAN_TAKE);
    vkCmdCopyImageToBuffer(commands, image->image, VK_IMAGE_LAYOUT_GENERAL, buffer->buffer, REGION(SIZE, 0));
    vulkan_barrier(commands, image, VULKAN_KEEP);
    vkCmdCopyBufferToImage(commands, buffer->buffer, image->image, VK_IMAGE_LAYOUT_GENERAL, REGION(0, 0));
    vulkan_barrier(commands, image, VULKAN_GIVE);
    vulkan_barrier(commands, buffer, VULKAN_GIVE);
    VK(vkEndCommandBuffer(commands));
    return commands;
}

/* Nothing but the semaphore orders the two: the host queues all the frames, and waits only at the end. */
static void take_turns(bool dedicated, uint32_t frames)
{
    gpuc_kernel paint = kernel_named("pattern", "pattern_paint"), fill = kernel_named("pattern", "pattern_fill"),
                check = kernel_named("pattern", "pattern_check");
    struct vulkan_memory image = vulkan_image(&vk, WIDTH, HEIGHT, 1, dedicated), memory;
    VkSemaphore timeline;
    gpuc_array array = import_image(&image, 1, dedicated);
    gpuc_buffer buffer = new_shared_buffer(&memory, 2 * SIZE, dedicated);
    gpuc_semaphore turn = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, &timeline);
    MUST(dedicated || (image.offset && memory.offset));
    NEW(surface, surface, array);
    NEW(buffer, copy, context, SIZE, NULL);
    struct word tally = new_word();
    VkCommandBuffer swap = record_swap(&image, &memory);
    vulkan_prepare(&vk, &image, timeline, 1);

    gpuc_arg count = gpuc_arg_u32(WORDS_IN_FRAME), results = gpuc_arg_buffer(tally.buffer);
    OK(gpuc_stream_wait_semaphore(stream, turn, 1));
    for (uint32_t frame = 0; frame < frames; frame++) {
        gpuc_arg of_image = gpuc_arg_u32(2 * frame), of_buffer = gpuc_arg_u32(2 * frame + 1);
        OK(gpuc_launch(stream, paint, SPREAD,
                       GPUC_ARGS(gpuc_arg_surface(surface), gpuc_arg_u32(WIDTH), count, of_image)));
        OK(gpuc_launch(stream, fill, SPREAD, GPUC_ARGS(gpuc_arg_buffer(buffer), count, of_buffer)));
        OK(gpuc_semaphore_signal(stream, turn, 2 * frame + 2));
        vulkan_submit(&vk, timeline, 2 * frame + 2, swap, timeline, 2 * frame + 3);
        OK(gpuc_stream_wait_semaphore(stream, turn, 2 * frame + 3));
        OK(gpuc_array_copy_to_buffer(stream, copy, array, NULL));
        OK(gpuc_launch(stream, check, SPREAD, GPUC_ARGS(gpuc_arg_buffer(copy), count, of_buffer, results)));
        OK(gpuc_launch(stream, check, SPREAD, GPUC_ARGS(gpuc_arg_buffer_at(buffer, SIZE), count, of_image, results)));
    }
    OK(gpuc_stream_sync(stream));
    printf("    %u frames, %u checks, %u wrong words\n", frames, tally.value[1], tally.value[0]);
    MUST(tally.value[0] == 0 && tally.value[1] == 2 * frames);
    vulkan_free(&vk, &image);
    vulkan_free(&vk, &memory);
    vkDestroySemaphore(vk.device, timeline, NULL);
}

TEST(vulkan_and_libgpuc_take_turns_on_an_image_and_a_buffer)
{
    open_vulkan();
    take_turns(false, FRAMES);
    take_turns(true, 20);
}

TEST(vulkan_reads_every_level_of_a_mipmap_after_a_binary_semaphore)
{
    enum { LEVELS = 4 };
    open_vulkan();
    char *seen;
    VkSemaphore to_cuda, to_vulkan;
    struct vulkan_memory image = vulkan_image(&vk, WIDTH, HEIGHT, LEVELS, false);
    struct vulkan_memory host = vulkan_host_buffer(&vk, LEVELS * SIZE, (void **)&seen);
    gpuc_array mipmap = import_image(&image, LEVELS, false);
    gpuc_semaphore ready = new_semaphore(VK_SEMAPHORE_TYPE_BINARY, &to_cuda),
                   done = new_semaphore(VK_SEMAPHORE_TYPE_BINARY, &to_vulkan);
    NEW(buffer, source, context, LEVELS * SIZE, NULL);
    for (int level = 0; level < LEVELS; level++)
        put_pattern(source, level * SIZE, SIZE, level);
    gpuc_kernel dawdle = kernel_named("probe", "probe_store_late");
    struct word word = new_word();

    vulkan_prepare(&vk, &image, to_cuda, 0);
    OK(gpuc_stream_wait_semaphore(stream, ready, 0));
    OK(gpuc_launch(stream, dawdle, ONE_THREAD, GPUC_ARGS(gpuc_arg_buffer(word.buffer), gpuc_arg_u32(1), LATE)));
    VkCommandBuffer commands = vulkan_begin(&vk);
    vulkan_barrier(commands, &image, VULKAN_TAKE);
    for (uint32_t level = 0; level < LEVELS; level++) {
        GET(array, view, gpuc_array_create_from_level, mipmap, level);
        GET(buffer, part, gpuc_buffer_slice, source, level * SIZE, SIZE);
        OK(gpuc_array_copy_from_buffer(stream, view, part, NULL));
        vkCmdCopyImageToBuffer(commands, image.image, VK_IMAGE_LAYOUT_GENERAL, host.buffer,
                               REGION(level * SIZE, level));
    }
    OK(gpuc_semaphore_signal(stream, done, 0));
    vulkan_barrier(commands, &host, VULKAN_KEEP);
    VK(vkEndCommandBuffer(commands));
    vulkan_submit(&vk, to_vulkan, 0, commands, VK_NULL_HANDLE, 0);
    VK(vkQueueWaitIdle(vk.queue));
    for (int level = 0; level < LEVELS; level++)
        MUST(has_pattern(seen + level * SIZE, 4 * (WIDTH >> level) * (HEIGHT >> level), level));
    vulkan_free(&vk, &image);
    vulkan_free(&vk, &host);
    vkDestroySemaphore(vk.device, to_cuda, NULL);
    vkDestroySemaphore(vk.device, to_vulkan, NULL);
}

TEST(vulkan_imports_our_buffer_and_takes_turns_with_graphs)
{
    open_vulkan();
    NEW(buffer, whole, context, 3 * MIB, SHAREABLE);
    GET(buffer, buffer, gpuc_buffer_slice, whole, MIB, 8);
    int fd;
    gpuc_external_desc place = {.struct_size = sizeof place};
    OK(gpuc_buffer_export_external(buffer, &fd, &place));
    VkMemoryRequirements needs;
    struct vulkan_memory theirs = {.buffer = vulkan_bare_buffer(&vk, 8, true, &needs)};
    theirs.memory = vulkan_allocate(
        &vk, place.allocation_size, needs.memoryTypeBits, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
        VK_INFO(ImportMemoryFdInfoKHR, IMPORT_MEMORY_FD_INFO_KHR, .handleType = OPAQUE_MEMORY, .fd = fd));
    VK(vkBindBufferMemory(vk.device, theirs.buffer, theirs.memory, place.offset));
    VkCommandBuffer commands = vulkan_begin(&vk);
    vulkan_barrier(commands, &theirs, VULKAN_TAKE);
    vkCmdCopyBuffer(commands, theirs.buffer, theirs.buffer, 1, &(VkBufferCopy){0, 4, 4});
    vulkan_barrier(commands, &theirs, VULKAN_GIVE);
    VK(vkEndCommandBuffer(commands));

    /* A round steps the first word, lets Vulkan copy it to the second, and takes that as the result. */
    VkSemaphore timeline;
    gpuc_semaphore turn = new_semaphore(VK_SEMAPHORE_TYPE_TIMELINE, &timeline);
    gpuc_kernel step = kernel_named("chain", "chain_step");
    struct word result = new_word();
    NEW(graph, graph, context, NULL);
    NODE(work, launch, graph, NULL, 0, step, STEP_ARGS(buffer, 1));
    NODE(signal, signal_semaphore, graph, GPUC_AFTER(work), turn, 0);
    NODE(wait, wait_semaphore, graph, GPUC_AFTER(signal), turn, 0);
    NODE(copy, copy, graph, GPUC_AFTER(wait), result.buffer, 0, buffer, 4, 4);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_capture_begin(stream));
    OK(gpuc_launch(stream, step, STEP_ARGS(buffer, 1)));
    OK(gpuc_semaphore_signal(stream, turn, 21));
    OK(gpuc_stream_wait_semaphore(stream, turn, 22));
    OK(gpuc_buffer_copy(stream, result.buffer, 0, buffer, 4, 4));
    GET(graph, captured, gpuc_capture_end, stream);
    NEW(exec, last, captured, NULL);
    for (uint32_t round = 0, expected = 0; round <= 10; round++) {
        OK(gpuc_exec_set_semaphore(exec, signal, turn, 2 * round + 1));
        OK(gpuc_exec_set_semaphore(exec, wait, turn, 2 * round + 2));
        OK(gpuc_exec_launch(stream, round < 10 ? exec : last));
        usleep(2000);
        vulkan_submit(&vk, timeline, 2 * round + 1, commands, timeline, 2 * round + 2);
        OK(gpuc_stream_sync(stream));
        assert_int_equal(*result.value, expected = STEPPED(expected, 1));
    }
    vulkan_free(&vk, &theirs);
    vkDestroySemaphore(vk.device, timeline, NULL);
}

TEST(imports_that_fail_or_succeed_leave_no_fd_and_close_none_of_ours)
{
    open_vulkan();
    struct vulkan_memory image = vulkan_image(&vk, WIDTH, HEIGHT, 1, false);
    int fd = vulkan_memory_fd(&vk, &image), of_semaphore;
    VkSemaphore timeline = vulkan_semaphore(&vk, VK_SEMAPHORE_TYPE_TIMELINE, &of_semaphore);
    for (int round = 0, fds = 0; round < 50; round++) {
        gpuc_array array;
        gpuc_buffer buffer;
        gpuc_semaphore semaphore;
        FAILS(INVALID_ARGUMENT, "more than fd",
              gpuc_buffer_import_external(context, fd, 4, EXTERNAL(.allocation_size = 100 * image.size), &buffer));
        FAILS(OUT_OF_BOUNDS, "does not fit",
              gpuc_array_import_external(context, fd, EXTERNAL(.allocation_size = image.size, .offset = 64 * KIB),
                                         PIXELS(.levels = 8), &array));
        OK(gpuc_array_import_external(context, fd, EXTERNAL(.allocation_size = image.size, .offset = image.offset),
                                      PIXELS(.levels = 1), &array));
        OK(gpuc_semaphore_import_external(context, of_semaphore, TIMELINE, &semaphore));
        OK(gpuc_array_destroy(array));
        OK(gpuc_semaphore_destroy(semaphore));
        MUST(!round || count_fds() == fds);
        fds = count_fds();
    }
    MUST(close(fd) == 0 && close(of_semaphore) == 0);
    vulkan_free(&vk, &image);
    vkDestroySemaphore(vk.device, timeline, NULL);
}
