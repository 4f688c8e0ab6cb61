/*
 * Partitions: disjoint sets of a device's multiprocessors (the driver's green contexts), so that some work need not
 * queue behind other work. Name one in gpuc_stream_desc or gpuc_graph_desc. Buffers, modules and events stay those of
 * the context. Streams with no partition go on using every multiprocessor.
 *
 * The driver does not promise that two partitions run at once, so their kernels must not wait for each other. It also
 * wants a partition, with its streams, to be used by one thread at a time.
 */
#ifndef GPUC_PARTITION_H
#define GPUC_PARTITION_H

#include <gpuc/types.h>

GPUC_BEGIN_DECLS

#define GPUC_MAX_PARTITIONS 256

typedef struct gpuc_partition_info {
    GPUC_STRUCT_SIZE(gpuc_partition_info);
    uint32_t multiprocessors;
} gpuc_partition_info;

/*
 * Makes `count` partitions of a primary context's device, with at least `multiprocessors[i]` each: the device deals
 * them out in groups, of 8 on an H100, where one of 24 or more takes clusters of 16. The last size may be 0, for all
 * that are left, of which some may not take clusters. Partitions from separate calls may overlap. Needs a driver for
 * CUDA 12.5.
 *
 * CUDA: cuDevSmResourceSplitByCount, cuGreenCtxCreate
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_partition_create(gpuc_context context, const uint32_t *multiprocessors, size_t count,
                                           gpuc_partition *partitions);

/*
 * Destroys a partition (green context), once no stream or graph holds it.
 *
 * CUDA: cuGreenCtxDestroy
 * Blocks: for the context, if nothing else holds it
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_partition_destroy(gpuc_partition partition);

/*
 * Tells how many multiprocessors the partition got.
 *
 * Blocks: no
 * Since: 1.0
 */
GPUC_API gpuc_status gpuc_partition_get_info(gpuc_partition partition, gpuc_partition_info *info);

GPUC_END_DECLS

#endif
