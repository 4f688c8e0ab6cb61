/*
 * Sharing memory between processes. docs/sharing.md gives the layout of a descriptor, and what each mechanism exposes
 * and outlives.
 */
#ifndef GPUC_SHARE_H
#define GPUC_SHARE_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

#define GPUC_MAX_DESCRIPTOR_FDS 1000
#define GPUC_MAX_DESCRIPTOR_SIZE (128 + 8 * GPUC_MAX_DESCRIPTOR_FDS)

/* What another process needs to open an object: bytes for any transport, and fds for SCM_RIGHTS. */
typedef struct gpuc_descriptor {
    uint32_t size;
    uint32_t fd_count;
    uint8_t bytes[GPUC_MAX_DESCRIPTOR_SIZE];
    int32_t fds[GPUC_MAX_DESCRIPTOR_FDS];
} gpuc_descriptor;

/*
 * Closes the fds and empties the descriptor. One that is empty, as after a failed call, is left so.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_descriptor_close(gpuc_descriptor *descriptor);

/* What gpuc_buffer_allow() permits. Since 2.0. */
typedef enum gpuc_allow_flags {
    /* An export of GPUC_MEMORY_DEVICE, although the importer can then read and write other buffers in its block. */
    GPUC_ALLOW_EXPOSING_NEIGHBORS = 1 << 0,
    /* A sleep or shrink after an export, although the importers keep the old memory, and share it no more. */
    GPUC_ALLOW_UNSHARING = 1 << 1
} gpuc_allow_flags;

/*
 * Permits what is refused by default because another process could see too much, or silently too little. `flags` are
 * gpuc_allow_flags, and replace the earlier ones. They hold for the buffer, the one that it is a slice of, and all
 * their slices.
 *
 * Blocks: no
 * Since: 2.0
 */
GPUC_API gpuc_status gpuc_buffer_allow(gpuc_buffer buffer, uint32_t flags);

/*
 * Describes a buffer or slice for another process (IPC), with new fds for the caller to close. Finish the work that the
 * other process must see, or share an event. GPUC_ERROR_NOT_SUPPORTED names the option that the memory lacks.
 * GPUC_MEMORY_DEVICE gives GPUC_ERROR_NOT_PERMITTED unless it fills the driver's block, as a whole buffer of a multiple
 * of 2 MiB does, or has GPUC_ALLOW_EXPOSING_NEIGHBORS.
 *
 * CUDA: cuMemExportToShareableHandle, cuIpcGetMemHandle, cuMemPoolExportPointer
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_export(gpuc_buffer buffer, gpuc_descriptor *descriptor);

/*
 * Opens the memory of gpuc_buffer_export(). The descriptor is not trusted (GPUC_ERROR_PROTOCOL), and its fds stay the
 * caller's. The context may be on another device than the memory, if it can reach it.
 *
 * CUDA: cuMemImportFromShareableHandle, cuIpcOpenMemHandle, cuMemPoolImportPointer
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_buffer_import(gpuc_context context, const gpuc_descriptor *descriptor, gpuc_buffer *buffer);

/*
 * Describes an event with GPUC_EVENT_SHAREABLE for another process. The exporter must keep its event until the importer
 * has destroyed its own.
 *
 * CUDA: cuIpcGetEventHandle
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_event_export(gpuc_event event, gpuc_descriptor *descriptor);

/*
 * Opens the event of gpuc_event_export(). Both sides may record and wait; a wait sees only the records that were made
 * before it.
 *
 * CUDA: cuIpcOpenEventHandle
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_event_import(gpuc_context context, const gpuc_descriptor *descriptor, gpuc_event *event);

typedef enum gpuc_share_kind {
    GPUC_SHARE_VMM = 1,    /* a buffer: one fd for each piece */
    GPUC_SHARE_LEGACY = 2, /* a buffer: a cuIpc handle, and no fd */
    GPUC_SHARE_POOL = 3,   /* a buffer: the fd of its pool */
    GPUC_SHARE_EVENT = 4
} gpuc_share_kind;

typedef struct gpuc_descriptor_info {
    GPUC_STRUCT_SIZE(gpuc_descriptor_info);
    uint32_t kind;    /* a gpuc_share_kind */
    uint64_t size;    /* of the buffer */
    uint8_t uuid[16]; /* of the device, for gpuc_device_find_uuid() */
} gpuc_descriptor_info;

/*
 * Checks a descriptor and tells what it holds, without opening it. Needs no driver.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_descriptor_get_info(const gpuc_descriptor *descriptor, gpuc_descriptor_info *info);

GPUC_END_DECLS

#endif
