/*
 * Fast copies between ordinary (pageable) host memory and the device. The driver makes them on one thread; a staging
 * object spreads them over several, each with two pinned slots.
 */
#ifndef GPUC_STAGING_H
#define GPUC_STAGING_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

#define GPUC_MAX_STAGING_THREADS 256

typedef struct gpuc_staging_desc {
    GPUC_STRUCT_SIZE(gpuc_staging_desc);
    uint32_t flags;       /* none yet */
    uint64_t threads;     /* counting the caller's. Default: from the cores that the process may use, up to 16 */
    uint64_t pinned_size; /* the most pinned memory that it may hold. Default: 128 MiB */
} gpuc_staging_desc;

typedef struct gpuc_staging_info {
    GPUC_STRUCT_SIZE(gpuc_staging_info);
    uint32_t threads;
    uint64_t pinned_size; /* what it holds */
} gpuc_staging_info;

/* Starts threads, which sleep between copies and take no signals. */
GPUC_API gpuc_status gpuc_staging_create(gpuc_context context, const gpuc_staging_desc *desc, gpuc_staging *staging);

/* Joins the threads, and waits for the context's work. */
GPUC_API gpuc_status gpuc_staging_destroy(gpuc_staging staging);

GPUC_API gpuc_status gpuc_staging_get_info(gpuc_staging staging, gpuc_staging_info *info);

/*
 * These take any size and alignment, and happen after the stream's earlier work, for which they may block.
 * A write is used like gpuc_buffer_write(): the stream's later work sees the bytes, and pageable `data` may be reused
 * on return. A read is complete on return, and reports as gpuc_stream_sync() does.
 * Calls on one staging object take turns. They cannot be captured.
 */
GPUC_API gpuc_status gpuc_staging_write(gpuc_stream stream, gpuc_staging staging, gpuc_buffer buffer, size_t offset,
                                        const void *data, size_t size);
GPUC_API gpuc_status gpuc_staging_read(gpuc_stream stream, gpuc_staging staging, gpuc_buffer buffer, size_t offset,
                                       void *data, size_t size);

GPUC_END_DECLS

#endif
