/* The Vulkan side of sharing, for the example and the tests. Nothing here is libgpuc's. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define VK(call) vulkan_check(call, #call)
#define VK_INFO(type, name, ...) (&(Vk##type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define VK_EXTENSION(vk, name) ((PFN_##name)vkGetDeviceProcAddr((vk)->device, #name))
#define OPAQUE_MEMORY VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define OPAQUE_SEMAPHORE VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
#define COLOR_LEVEL(level) ((VkImageSubresourceLayers){VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1})

struct vulkan {
    VkInstance instance;
    VkPhysicalDevice physical;
    uint8_t uuid[VK_UUID_SIZE];
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
};

/* An image or a buffer, at an offset in memory of its own. */
struct vulkan_memory {
    VkImage image;
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkDeviceSize size, offset;
};

static inline void vulkan_check(VkResult result, const char *call)
{
    if (result != VK_SUCCESS) {
        fprintf(stderr, "%s gave %d\n", call, result);
        exit(1);
    }
}

/* Opens the first device whose UUID is wanted. False if there is none. */
static inline bool vulkan_open(struct vulkan *vk, bool (*wanted)(const uint8_t *uuid))
{
    *vk = (struct vulkan){0};
    if (vkCreateInstance(
            VK_INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
                    .pApplicationInfo = VK_INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2)),
            NULL, &vk->instance) != VK_SUCCESS)
        return false;
    VkPhysicalDevice all[16];
    uint32_t count = 16;
    if (vkEnumeratePhysicalDevices(vk->instance, &count, all) < 0)
        count = 0;
    for (uint32_t i = 0; i < count && !vk->physical; i++) {
        VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
        vkGetPhysicalDeviceProperties2(all[i],
                                       VK_INFO(PhysicalDeviceProperties2, PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &ids));
        memcpy(vk->uuid, ids.deviceUUID, sizeof vk->uuid);
        vk->physical = wanted(vk->uuid) ? all[i] : VK_NULL_HANDLE;
    }
    if (!vk->physical) {
        vkDestroyInstance(vk->instance, NULL);
        return false;
    }
    /* On NVIDIA's devices, the first family of queues can do everything. */
    const char *extensions[] = {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME};
    const VkDeviceQueueCreateInfo *queue =
        VK_INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
    const void *features =
        VK_INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .timelineSemaphore = VK_TRUE);
    VK(vkCreateDevice(vk->physical,
                      VK_INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
                              .pQueueCreateInfos = queue, .enabledExtensionCount = 2,
                              .ppEnabledExtensionNames = extensions),
                      NULL, &vk->device));
    vkGetDeviceQueue(vk->device, 0, 0, &vk->queue);
    VK(vkCreateCommandPool(vk->device, VK_INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = 0),
                           NULL, &vk->pool));
    return true;
}

static inline VkDeviceMemory vulkan_allocate(const struct vulkan *vk, VkDeviceSize size, uint32_t types,
                                             VkMemoryPropertyFlags flags, const void *next)
{
    VkPhysicalDeviceMemoryProperties properties;
    vkGetPhysicalDeviceMemoryProperties(vk->physical, &properties);
    uint32_t type = 0;
    while (type < properties.memoryTypeCount &&
           !(types >> type & 1 && (properties.memoryTypes[type].propertyFlags & flags) == flags))
        type++;
    VK(type < properties.memoryTypeCount ? VK_SUCCESS : VK_ERROR_FEATURE_NOT_PRESENT);
    VkDeviceMemory memory;
    VK(vkAllocateMemory(vk->device,
                        VK_INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .pNext = next, .allocationSize = size,
                                .memoryTypeIndex = type),
                        NULL, &memory));
    return memory;
}

/* Exportable memory: either dedicated to the image or buffer, or with some room before it. */
static inline void vulkan_back(const struct vulkan *vk, struct vulkan_memory *it, VkMemoryRequirements needs,
                               bool dedicated)
{
    const void *owner =
        VK_INFO(MemoryDedicatedAllocateInfo, MEMORY_DEDICATED_ALLOCATE_INFO, .image = it->image, .buffer = it->buffer);
    it->offset = dedicated ? 0 : 3 * needs.alignment;
    it->size = it->offset + needs.size;
    it->memory = vulkan_allocate(vk, it->size, needs.memoryTypeBits, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                                 VK_INFO(ExportMemoryAllocateInfo, EXPORT_MEMORY_ALLOCATE_INFO,
                                         .pNext = dedicated ? owner : NULL, .handleTypes = OPAQUE_MEMORY));
    VK(it->image ? vkBindImageMemory(vk->device, it->image, it->memory, it->offset)
                 : vkBindBufferMemory(vk->device, it->buffer, it->memory, it->offset));
}

/* Four bytes a pixel. */
static inline struct vulkan_memory vulkan_image(const struct vulkan *vk, uint32_t width, uint32_t height,
                                                uint32_t levels, bool dedicated)
{
    struct vulkan_memory it = {0};
    const void *external =
        VK_INFO(ExternalMemoryImageCreateInfo, EXTERNAL_MEMORY_IMAGE_CREATE_INFO, .handleTypes = OPAQUE_MEMORY);
    VK(vkCreateImage(vk->device,
                     VK_INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .pNext = external, .imageType = VK_IMAGE_TYPE_2D,
                             .format = VK_FORMAT_R8G8B8A8_UNORM, .extent = {width, height, 1}, .mipLevels = levels,
                             .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT,
                             .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                                      VK_IMAGE_USAGE_STORAGE_BIT),
                     NULL, &it.image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(vk->device, it.image, &needs);
    vulkan_back(vk, &it, needs, dedicated);
    return it;
}

/* With no memory yet. */
static inline VkBuffer vulkan_bare_buffer(const struct vulkan *vk, VkDeviceSize size, bool shared,
                                          VkMemoryRequirements *needs)
{
    VkBuffer buffer;
    const void *external =
        VK_INFO(ExternalMemoryBufferCreateInfo, EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = OPAQUE_MEMORY);
    VK(vkCreateBuffer(vk->device,
                      VK_INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .pNext = shared ? external : NULL, .size = size,
                              .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT),
                      NULL, &buffer));
    vkGetBufferMemoryRequirements(vk->device, buffer, needs);
    return buffer;
}

static inline struct vulkan_memory vulkan_host_buffer(const struct vulkan *vk, VkDeviceSize size, void **pointer)
{
    VkMemoryRequirements needs;
    struct vulkan_memory it = {.buffer = vulkan_bare_buffer(vk, size, false, &needs), .size = size};
    it.memory = vulkan_allocate(vk, needs.size, needs.memoryTypeBits,
                                VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, NULL);
    VK(vkBindBufferMemory(vk->device, it.buffer, it.memory, 0));
    VK(vkMapMemory(vk->device, it.memory, 0, size, 0, pointer));
    return it;
}

static inline int vulkan_memory_fd(const struct vulkan *vk, const struct vulkan_memory *it)
{
    int fd;
    VK(VK_EXTENSION(vk, vkGetMemoryFdKHR)(
        vk->device,
        VK_INFO(MemoryGetFdInfoKHR, MEMORY_GET_FD_INFO_KHR, .memory = it->memory, .handleType = OPAQUE_MEMORY), &fd));
    return fd;
}

static inline VkSemaphore vulkan_semaphore(const struct vulkan *vk, VkSemaphoreType type, int *fd)
{
    VkSemaphore semaphore;
    const void *typed = VK_INFO(SemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = type);
    const void *exported = VK_INFO(ExportSemaphoreCreateInfo, EXPORT_SEMAPHORE_CREATE_INFO, .pNext = typed,
                                   .handleTypes = OPAQUE_SEMAPHORE);
    VK(vkCreateSemaphore(vk->device, VK_INFO(SemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = exported), NULL,
                         &semaphore));
    VK(VK_EXTENSION(vk, vkGetSemaphoreFdKHR)(vk->device,
                                             VK_INFO(SemaphoreGetFdInfoKHR, SEMAPHORE_GET_FD_INFO_KHR,
                                                     .semaphore = semaphore, .handleType = OPAQUE_SEMAPHORE),
                                             fd));
    return semaphore;
}

/* It can be submitted many times. */
static inline VkCommandBuffer vulkan_begin(const struct vulkan *vk)
{
    VkCommandBuffer commands;
    VK(vkAllocateCommandBuffers(vk->device,
                                VK_INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = vk->pool, .commandBufferCount = 1),
                                &commands));
    VK(vkBeginCommandBuffer(commands, VK_INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO,
                                              .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)));
    return commands;
}

enum vulkan_step { VULKAN_PREPARE, VULKAN_TAKE, VULKAN_KEEP, VULKAN_GIVE };

/* A full barrier that gives a new image to CUDA, or takes an image or buffer from it, keeps it, or gives it back. */
static inline void vulkan_barrier(VkCommandBuffer commands, const struct vulkan_memory *it, enum vulkan_step step)
{
    uint32_t from = step == VULKAN_TAKE ? VK_QUEUE_FAMILY_EXTERNAL : 0;
    uint32_t to = step == VULKAN_PREPARE || step == VULKAN_GIVE ? VK_QUEUE_FAMILY_EXTERNAL : 0;
#define EVERYTHING                                                                                        \
    .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,                                                          \
    .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT, .srcQueueFamilyIndex = from, \
    .dstQueueFamilyIndex = to
    vkCmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
        0, 0, NULL, !it->image,
        VK_INFO(BufferMemoryBarrier, BUFFER_MEMORY_BARRIER, EVERYTHING, .buffer = it->buffer, .size = VK_WHOLE_SIZE),
        !it->buffer,
        VK_INFO(ImageMemoryBarrier, IMAGE_MEMORY_BARRIER, EVERYTHING, .image = it->image,
                .oldLayout = step == VULKAN_PREPARE ? VK_IMAGE_LAYOUT_UNDEFINED : VK_IMAGE_LAYOUT_GENERAL,
                .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0, 1}));
}

/* Waits for one semaphore, runs the commands, and signals another. Any of the three may be null. */
static inline void vulkan_submit(const struct vulkan *vk, VkSemaphore wait, uint64_t wait_value,
                                 VkCommandBuffer commands, VkSemaphore signal, uint64_t signal_value)
{
    const void *values = VK_INFO(TimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                 .waitSemaphoreValueCount = !!wait, .pWaitSemaphoreValues = &wait_value,
                                 .signalSemaphoreValueCount = !!signal, .pSignalSemaphoreValues = &signal_value);
    VK(vkQueueSubmit(vk->queue, 1,
                     VK_INFO(SubmitInfo, SUBMIT_INFO, .pNext = values, .waitSemaphoreCount = !!wait,
                             .pWaitSemaphores = &wait,
                             .pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT},
                             .commandBufferCount = !!commands, .pCommandBuffers = &commands,
                             .signalSemaphoreCount = !!signal, .pSignalSemaphores = &signal),
                     VK_NULL_HANDLE));
}

/* Gives a new image to CUDA, and then signals the value. */
static inline void vulkan_prepare(const struct vulkan *vk, const struct vulkan_memory *image, VkSemaphore signal,
                                  uint64_t value)
{
    VkCommandBuffer commands = vulkan_begin(vk);
    vulkan_barrier(commands, image, VULKAN_PREPARE);
    VK(vkEndCommandBuffer(commands));
    vulkan_submit(vk, VK_NULL_HANDLE, 0, commands, signal, value);
}

static inline void vulkan_free(const struct vulkan *vk, const struct vulkan_memory *it)
{
    VK(vkDeviceWaitIdle(vk->device));
    vkDestroyImage(vk->device, it->image, NULL);
    vkDestroyBuffer(vk->device, it->buffer, NULL);
    vkFreeMemory(vk->device, it->memory, NULL);
}

static inline void vulkan_close(const struct vulkan *vk)
{
    VK(vkDeviceWaitIdle(vk->device));
    vkDestroyCommandPool(vk->device, vk->pool, NULL);
    vkDestroyDevice(vk->device, NULL);
    vkDestroyInstance(vk->instance, NULL);
}
