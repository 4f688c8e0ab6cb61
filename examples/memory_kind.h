/* For the examples that hand a buffer to another library, whose argument names the kind of memory to try. */
#pragma once

#include "example.h"

/* The name is device, vmm, pool, managed or pinned. */
static inline gpuc_buffer zeros_of_kind(gpuc_context context, gpuc_stream stream, const char *name, size_t size)
{
    static const char *const names[] = {[GPUC_MEMORY_DEVICE] = "device",
                                        [GPUC_MEMORY_VMM] = "vmm",
                                        [GPUC_MEMORY_POOL] = "pool",
                                        [GPUC_MEMORY_PINNED] = "pinned",
                                        [GPUC_MEMORY_MANAGED] = "managed"};
    uint32_t kind = GPUC_MEMORY_MANAGED;
    while (kind && !(names[kind] && strcmp(names[kind], name) == 0))
        kind--;
    if (!kind) {
        fputs("The argument must be device, vmm, pool, managed or pinned.\n", stderr);
        exit(2);
    }
    gpuc_buffer buffer;
    gpuc_pool pool;
    if (kind == GPUC_MEMORY_POOL)
        check(gpuc_pool_create(context, NULL, &pool) ?: gpuc_pool_alloc(stream, pool, size, &buffer));
    else
        check(gpuc_buffer_create(context, size, GPUC_DESC(gpuc_buffer_desc, .kind = kind), &buffer));
    check(gpuc_buffer_fill(stream, buffer, 0, size, "", 1));
    check(gpuc_stream_sync(stream));
    return until_exit(buffer);
}

/* Other libraries take a device's address as a pointer. */
static inline void *pointer_to(gpuc_buffer buffer, size_t offset)
{
    gpuc_address address;
    check(gpuc_buffer_get_address(buffer, &address));
    return (void *)(uintptr_t)(address + offset); /* NOLINT(performance-no-int-to-ptr) */
}
