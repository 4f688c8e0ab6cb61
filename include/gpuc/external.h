/*
 * Memory and semaphores that Vulkan, or another API on the same device, exports as opaque fds; and the way back.
 * Find the device with gpuc_device_find_uuid().
 *
 * An fd that you pass stays yours, whether the call succeeds or not. The driver does not tell one kind of fd from
 * another, or check that an array is described as the image was created.
 */
#ifndef GPUC_EXTERNAL_H
#define GPUC_EXTERNAL_H

#include <gpuc/array.h>
#include <gpuc/exec.h>

GPUC_BEGIN_DECLS

/* Bits of gpuc_external_desc.flags. */
enum {
    GPUC_EXTERNAL_DEDICATED = 1 << 0 /* the allocation is dedicated to one image or buffer */
};

/* Where something lies in the allocation that an fd stands for. */
typedef struct gpuc_external_desc {
    GPUC_STRUCT_SIZE(gpuc_external_desc);
    uint32_t flags;
    uint64_t allocation_size; /* of the whole: VkMemoryAllocateInfo.allocationSize */
    uint64_t offset;
} gpuc_external_desc;

/* These keep the memory alive when the other API has freed it. One fd may be imported many times, as for planes. */
GPUC_API gpuc_status gpuc_buffer_import_external(gpuc_context context, int fd, size_t size,
                                                 const gpuc_external_desc *desc, gpuc_buffer *buffer);
GPUC_API gpuc_status gpuc_array_import_external(gpuc_context context, int fd, const gpuc_external_desc *desc,
                                                const gpuc_array_desc *array_desc, gpuc_array *array);

/*
 * A new fd for VkImportMemoryFdInfoKHR, and the buffer's place in it. The buffer must be VMM memory with
 * GPUC_MEMORY_SHAREABLE, and lie in one piece: as it does until it grows.
 */
GPUC_API gpuc_status gpuc_buffer_export_external(gpuc_buffer buffer, int *fd, gpuc_external_desc *desc);

/* Bits of gpuc_semaphore_desc.flags. */
enum {
    GPUC_SEMAPHORE_TIMELINE = 1 << 0 /* holds a number that only grows. Default: binary */
};

typedef struct gpuc_semaphore_desc {
    GPUC_STRUCT_SIZE(gpuc_semaphore_desc);
    uint32_t flags;
} gpuc_semaphore_desc;

GPUC_API gpuc_status gpuc_semaphore_import_external(gpuc_context context, int fd, const gpuc_semaphore_desc *desc,
                                                    gpuc_semaphore *semaphore);

/* Once no graph holds it, waits for the context's work. So first see to it that no stream waits for ever. */
GPUC_API gpuc_status gpuc_semaphore_destroy(gpuc_semaphore semaphore);

/*
 * On a stream of the same context: signal after the earlier work, or have later work wait. A timeline is set to the
 * value, or awaited until it has reached it. For a binary semaphore the value is 0, and each wait uses up one signal,
 * which must have been submitted before. Submit a timeline's signal before you destroy a buffer, an array or a texture:
 * that waits for the context's work, and so for the signal.
 */
GPUC_API gpuc_status gpuc_semaphore_signal(gpuc_stream stream, gpuc_semaphore semaphore, uint64_t value);
GPUC_API gpuc_status gpuc_stream_wait_semaphore(gpuc_stream stream, gpuc_semaphore semaphore, uint64_t value);

/* The same as nodes; and the change that gives either kind its next value. */
GPUC_API gpuc_status gpuc_graph_add_signal_semaphore(gpuc_graph graph, const gpuc_node *after, size_t after_count,
                                                     gpuc_semaphore semaphore, uint64_t value, gpuc_node *node);
GPUC_API gpuc_status gpuc_graph_add_wait_semaphore(gpuc_graph graph, const gpuc_node *after, size_t after_count,
                                                   gpuc_semaphore semaphore, uint64_t value, gpuc_node *node);
GPUC_API gpuc_status gpuc_exec_set_semaphore(gpuc_exec exec, gpuc_node node, gpuc_semaphore semaphore, uint64_t value);

GPUC_END_DECLS

#endif
