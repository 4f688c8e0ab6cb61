#include "compute/launch_options.h"

#include "compute/mark.h"
#include "memory/l2.h"

#include <string.h>

enum { PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16 };

_Static_assert(sizeof(CUlaunchAttributeValue) == sizeof((gpuc_launch_attribute){0}.value), "copied as it is");

static gpuc_status require_hopper(const struct gp_kernel *kernel, const char *feature)
{
    int architecture = kernel->context->architecture;
    CHECK(architecture >= GP_HOPPER, GPUC_ERROR_NOT_SUPPORTED,
          "%s: %s needs compute capability 9.0, and device %d has %d.%d", kernel->name, feature,
          kernel->context->device, architecture / 10, architecture % 10);
    return GPUC_OK;
}

static gpuc_status opt_in(const struct gp_kernel *kernel, CUfunction_attribute attribute, int value)
{
    IN_CONTEXT(kernel->context);
    return CU(cuFuncSetAttribute, kernel->native, attribute, value);
}

/* Opts in to all there is, so that threads with different needs cannot undo each other's. */
gpuc_status gp_shared_check(struct gp_kernel *kernel, uint64_t size)
{
    if (size <= (uint64_t)kernel->shared_size)
        return GPUC_OK;
    REQUIRE(
        size <= (uint64_t)kernel->max_shared_size,
        "%s: shared_size is %zu, and this kernel can have %d on device %d, beside its %d bytes of static shared memory",
        kernel->name, (size_t)size, kernel->max_shared_size, kernel->context->device, kernel->static_shared_size);
    TRY(opt_in(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->max_shared_size));
    kernel->shared_size = kernel->max_shared_size;
    return GPUC_OK;
}

/* Other code may have set one through the native handle. */
static gpuc_status require_own_cluster(struct gp_kernel *kernel)
{
    IN_CONTEXT(kernel->context);
    TRY(gp_kernel_read_settings(kernel));
    REQUIRE(kernel->cluster[0], "%s: the launch names no cluster, and the kernel is built to need one", kernel->name);
    return GPUC_OK;
}

gpuc_status gp_cluster_check(struct gp_kernel *kernel, const gpuc_launch_desc *desc, CUlaunchAttribute *attribute)
{
    bool given = desc->cluster[0] || desc->cluster[1] || desc->cluster[2];
    REQUIRE(!given || desc->cluster[0], "%s: cluster[0] is 0", kernel->name);
    if (!given && !kernel->cluster[0])
        TRY(require_own_cluster(kernel));
    /* __block_size__ makes the grid count clusters, and never marks the cluster as needed. */
    bool counts_blocks =
        kernel->knows_shape ? !kernel->shape.grid_of_clusters : kernel->needs_cluster || !kernel->cluster[0];
    uint32_t size[3];
    uint64_t blocks = 1;
    for (int i = 0; i < 3; i++) {
        uint32_t fixed = kernel->cluster[i];
        size[i] = given ? desc->cluster[i] : fixed;
        size[i] += !size[i];
        REQUIRE(!fixed || size[i] == fixed, "%s: cluster[%d] is %u, and the kernel is built for %u", kernel->name, i,
                size[i], fixed);
        REQUIRE(!counts_blocks || desc->grid[i] % size[i] == 0,
                "%s: grid[%d] is %u, which is no multiple of the cluster's %u", kernel->name, i, desc->grid[i],
                size[i]);
        REQUIRE(size[i] <= LARGEST_CLUSTER, "%s: cluster[%d] is %u, and no device allows more than %d", kernel->name, i,
                size[i], LARGEST_CLUSTER);
        blocks *= size[i];
    }
    REQUIRE(blocks <= LARGEST_CLUSTER, "%s: a cluster has %zu blocks, and no device allows more than %d", kernel->name,
            (size_t)blocks, LARGEST_CLUSTER);
    REQUIRE(!kernel->shape.max_cluster || blocks <= kernel->shape.max_cluster,
            "%s: a cluster has %zu blocks, and this kernel allows %u, by its __launch_bounds__ or .maxclusterrank",
            kernel->name, (size_t)blocks, kernel->shape.max_cluster);
    TRY(gp_device_require(kernel->context->device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
                          "clusters, which need compute capability 9.0"));
    if (blocks > PORTABLE_CLUSTER && !kernel->large_clusters) {
        TRY(opt_in(kernel, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
        kernel->large_clusters = true;
    }
    memset(attribute, 0, sizeof *attribute);
    attribute->id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    memcpy(&attribute->value.clusterDim, size, sizeof size);
    return GPUC_OK;
}

gpuc_status gp_cluster_room(const struct gp_kernel *kernel, const gpuc_launch_desc *desc, CUlaunchAttribute *attribute,
                            uint32_t *blocks)
{
    CUlaunchConfig config;
    gp_launch_configure(&config, desc->grid, desc->block, desc->shared_size);
    config.attrs = attribute;
    config.numAttrs = 1;
    int clusters;
    TRY(CU(cuOccupancyMaxActiveClusters, &clusters, kernel->native, &config));
    *blocks = clusters * gp_cluster_blocks(attribute);
    return GPUC_OK;
}

static gpuc_status check_cooperative(const struct gp_kernel *kernel, const gpuc_launch_desc *desc,
                                     const struct gp_submission *work, CUlaunchAttribute *cluster)
{
    TRY(gp_device_require(kernel->context->device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, "cooperative launches"));
    IN_CONTEXT(kernel->context);
    int each;
    TRY(CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &each, kernel->native,
           desc->block[0] * desc->block[1] * desc->block[2], desc->shared_size));
    size_t blocks = (size_t)desc->grid[0] * desc->grid[1] * desc->grid[2];
    if (cluster && kernel->shape.grid_of_clusters)
        blocks *= gp_cluster_blocks(cluster);
    uint32_t room = each * gp_multiprocessors(work->context, work->partition), in_clusters = room;
    if (cluster)
        TRY(gp_cluster_room(kernel, desc, cluster, &in_clusters));
    room = in_clusters < room ? in_clusters : room;
    REQUIRE(blocks <= room, "%s: a cooperative grid has %zu blocks, and the %s runs only %u of them at once",
            kernel->name, blocks, work->partition ? "partition" : "device", room);
    return GPUC_OK;
}

/* A partition's multiprocessors may lie too far apart for the cluster. Asking is slow, so only a capture does. */
static gpuc_status check_cluster_fits(const struct gp_kernel *kernel, const gpuc_launch_desc *desc,
                                      const struct gp_submission *work, CUlaunchAttribute *cluster)
{
    IN_PARTITION(work->context, work->partition);
    uint32_t room;
    TRY(gp_cluster_room(kernel, desc, cluster, &room));
    REQUIRE(room, "%s: a cluster of %u blocks does not fit into the partition's %u multiprocessors", kernel->name,
            gp_cluster_blocks(cluster), work->partition->multiprocessors);
    return GPUC_OK;
}

/* Zeroed whole, since a batch compares the bytes. */
static CUlaunchAttributeValue *add(struct gp_launch *launch, CUlaunchAttributeID id)
{
    CUlaunchAttribute *attribute = memset(&launch->attributes[launch->config.numAttrs++], 0, sizeof *attribute);
    attribute->id = id;
    return &attribute->value;
}

/* A cluster among the raw attributes is checked like any other. Sets `taken` to that attribute, if there is one. */
static gpuc_status add_cluster(struct gp_kernel *kernel, const gpuc_launch_desc *desc, struct gp_launch *launch,
                               const gpuc_launch_attribute **taken)
{
    gpuc_launch_desc with_raw = *desc;
    bool is_given = desc->cluster[0] || desc->cluster[1] || desc->cluster[2];
    for (uint32_t i = 0; i < desc->attribute_count && !is_given && !*taken; i++)
        if (desc->attributes[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            *taken = &desc->attributes[i];
            memcpy(with_raw.cluster, (*taken)->value, sizeof with_raw.cluster);
        }
    if (!gp_has_cluster(kernel, &with_raw))
        return GPUC_OK;
    return gp_cluster_check(kernel, &with_raw, &launch->attributes[launch->config.numAttrs++]);
}

static gpuc_status check_raw_list(const struct gp_kernel *kernel, const gpuc_launch_desc *desc)
{
    CHECK(desc->attribute_count <= GPUC_MAX_LAUNCH_ATTRIBUTES, GPUC_ERROR_LIMIT,
          "%s: there are %u attributes, and the limit is %d", kernel->name, desc->attribute_count,
          GPUC_MAX_LAUNCH_ATTRIBUTES);
    REQUIRE(desc->attributes || !desc->attribute_count, "%s: `attributes` is a null pointer", kernel->name);
    return GPUC_OK;
}

static gpuc_status add_raw(const struct gp_kernel *kernel, const gpuc_launch_desc *desc,
                           const gpuc_launch_attribute *taken, struct gp_launch *launch)
{
    for (uint32_t i = 0; i < desc->attribute_count; i++) {
        const gpuc_launch_attribute *raw = &desc->attributes[i];
        if (raw == taken)
            continue;
        REQUIRE(raw->id <= INT32_MAX, "%s: attributes[%u] has the id %llu", kernel->name, i,
                (unsigned long long)raw->id);
        for (unsigned j = 0; j < launch->config.numAttrs && raw->id != CU_LAUNCH_ATTRIBUTE_IGNORE; j++)
            REQUIRE(launch->attributes[j].id != raw->id, "%s: attribute %d is set twice", kernel->name, (int)raw->id);
        memcpy(add(launch, raw->id), raw->value, sizeof raw->value);
    }
    return GPUC_OK;
}

__attribute__((noinline)) gpuc_status gp_options_check(struct gp_kernel *kernel, const gpuc_launch_desc *desc,
                                                       const struct gp_submission *work, struct gp_launch *launch)
{
    TRY(gp_shared_check(kernel, desc->shared_size));
    TRY(check_raw_list(kernel, desc));
    TRY(gp_marks_check(kernel->name, desc->marks, desc->mark_count, work));
    const gpuc_launch_attribute *taken = NULL;
    TRY(add_cluster(kernel, desc, launch, &taken));
    if (launch->config.numAttrs && work->partition && work->capture)
        TRY(check_cluster_fits(kernel, desc, work, launch->attributes));
    if (desc->flags & GPUC_LAUNCH_COOPERATIVE) {
        TRY(check_cooperative(kernel, desc, work, launch->config.numAttrs ? launch->attributes : NULL));
        add(launch, CU_LAUNCH_ATTRIBUTE_COOPERATIVE)->cooperative = 1;
    }
    if (desc->flags & GPUC_LAUNCH_PROGRAMMATIC) {
        TRY(require_hopper(kernel, "GPUC_LAUNCH_PROGRAMMATIC"));
        add(launch, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)->programmaticStreamSerializationAllowed = 1;
    }
    if (desc->flags & GPUC_LAUNCH_REMOTE_DOMAIN) {
        TRY(require_hopper(kernel, "GPUC_LAUNCH_REMOTE_DOMAIN"));
        add(launch, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN)->memSyncDomain = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE;
    }
    if (gp_has_priority(desc))
        add(launch, CU_LAUNCH_ATTRIBUTE_PRIORITY)->priority = desc->priority;
    if (desc->l2_window.id)
        TRY(gp_l2_window(work, desc->l2_window, desc->l2_hit_ratio == 0 ? 1 : desc->l2_hit_ratio,
                         &add(launch, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW)->accessPolicyWindow));
    return add_raw(kernel, desc, taken, launch);
}
