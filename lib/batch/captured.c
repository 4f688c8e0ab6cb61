#include "batch/captured.h"

#include "graph/node_order.h"
#include "memory/pointer.h"

#include <stdio.h>

#define UNREADABLE GP_FOREIGN_PLAIN("the driver would not describe its work")
#define NO_MEMORY GP_FOREIGN_PLAIN("the host is out of memory")

enum { BLACKWELL = 100, EMPTY_GRAPH_SIZE = 1024 };

struct reader {
    const struct gp_stream *stream;
    uint64_t sort, serial;
    struct gp_calls *calls;
};

/* Zeroed, since calls are compared whole. */
static void *append(const struct reader *reader, enum gp_recorded_kind kind, size_t size, uint64_t shape)
{
    struct gp_calls *calls = reader->calls;
    if (!gp_grow(calls->size + size, 1, &calls->room, &calls->bytes))
        return NULL;
    struct gp_recorded_call *call = memset(calls->bytes + calls->size, 0, size);
    *call = (struct gp_recorded_call){size, kind, gp_hash(reader->sort, shape)};
    calls->size += size;
    calls->count++;
    return call;
}

struct attributes {
    CUlaunchAttribute items[4];
    size_t count;
    bool has_failed;
};

/* Keeps it unless it has its default, which is a first word of 0. */
static bool read_attribute(CUgraphNode node, CUlaunchAttributeID id, size_t size, struct attributes *list)
{
    CUlaunchAttributeValue value = {0};
    list->has_failed |= RAW(cuGraphKernelNodeGetAttribute, node, id, &value) != CUDA_SUCCESS;
    if (!value.clusterDim.x)
        return false;
    CUlaunchAttribute *attribute = memset(&list->items[list->count++], 0, sizeof *attribute);
    attribute->id = id;
    memcpy(&attribute->value, &value, size);
    return true;
}

/* The other attributes are hints, which a replay takes from its stream. Gives what else no patch can change. */
static uint64_t read_attributes(CUgraphNode node, CUfunction function, int architecture, struct attributes *list)
{
    enum { PREFERRED_CLUSTER_DIMENSION = 11, DIMENSIONS = 3 * sizeof(unsigned) };
    read_attribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, sizeof(int), list);
    if (architecture < GP_HOPPER)
        return 0;
    if (read_attribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, DIMENSIONS, list)) {
        read_attribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, sizeof(int), list);
        if (architecture >= BLACKWELL)
            read_attribute(node, (CUlaunchAttributeID)PREFERRED_CLUSTER_DIMENSION, DIMENSIONS, list);
        return 0;
    }
    int own_cluster = 0;
    list->has_failed |=
        RAW(cuFuncGetAttribute, &own_cluster, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, function) != CUDA_SUCCESS;
    return own_cluster ? (uintptr_t)function : 0;
}

/* Gives the size of all the arguments as one buffer, or SIZE_MAX; and copies them there, if `to` is not null. */
static size_t pack_args(const CUDA_KERNEL_NODE_PARAMS *params, char *to)
{
    size_t end = 0, offset, size;
    if (params->extra) {
        const void *buffer = NULL;
        for (void **it = params->extra; *it != CU_LAUNCH_PARAM_END; it += 2)
            if (*it == CU_LAUNCH_PARAM_BUFFER_POINTER)
                buffer = it[1];
            else if (*it == CU_LAUNCH_PARAM_BUFFER_SIZE)
                end = *(const size_t *)it[1];
        if (to && buffer)
            memcpy(to, buffer, end);
        return buffer ? end : 0;
    }
    if (!HAS(cuFuncGetParamInfo))
        return SIZE_MAX;
    CUresult result;
    for (size_t i = 0; (result = RAW(cuFuncGetParamInfo, params->func, i, &offset, &size)) == CUDA_SUCCESS; i++) {
        if (!params->kernelParams)
            return SIZE_MAX;
        if (to)
            memcpy(to + offset, params->kernelParams[i], size);
        end = offset + size;
    }
    return result == CUDA_ERROR_INVALID_VALUE ? end : SIZE_MAX; /* which says that there are no more */
}

static const char *read_launch(const struct reader *reader, CUgraphNode node)
{
    const struct gp_stream *stream = reader->stream;
    CUDA_KERNEL_NODE_PARAMS params = {0};
    if (RAW(cuGraphKernelNodeGetParams, node, &params) != CUDA_SUCCESS || !params.func)
        return UNREADABLE;
    if (params.ctx && params.ctx != stream->context->native &&
        params.ctx != gp_native_context(stream->context, stream->partition))
        return GP_FOREIGN_PLAIN("it launches a kernel in another context");
    struct attributes attributes = {.count = 0};
    uint64_t shape = read_attributes(node, params.func, stream->context->architecture, &attributes);
    size_t args_size = pack_args(&params, NULL), attributes_size = attributes.count * sizeof *attributes.items;
    if (args_size == SIZE_MAX && !HAS(cuFuncGetParamInfo))
        return GP_FOREIGN_PLAIN("drivers before CUDA 12.4 do not tell the sizes of its kernel's arguments");
    if (args_size == SIZE_MAX || attributes.has_failed)
        return UNREADABLE;
    struct gp_recorded_launch *call =
        append(reader, GP_RECORDED_LAUNCH, sizeof *call + attributes_size + GP_WORD * (1 + gp_words_for(args_size)),
               gp_hash_bytes(shape, attributes.items, attributes_size));
    if (!call)
        return NO_MEMORY;
    *call = (struct gp_recorded_launch){
        .head = call->head,
        .function = params.func,
        .key_serial = reader->serial,
        .grid = {params.gridDimX, params.gridDimY, params.gridDimZ},
        .block = {params.blockDimX, params.blockDimY, params.blockDimZ},
        .shared_size = params.sharedMemBytes,
        .arg_count = args_size != 0,
        .attribute_count = attributes.count,
    };
    memcpy(call->rest, attributes.items, attributes_size);
    uint64_t *word = call->rest + attributes_size / GP_WORD;
    *word = args_size;
    return pack_args(&params, (char *)(word + 1)) == args_size ? NULL : UNREADABLE;
}

static const char *append_transfer(const struct reader *reader, struct gp_transfer transfer)
{
    struct gp_recorded_transfer made;
    transfer.backing = reader->serial;
    if (!gp_call_from_transfer(&transfer, &made))
        return GP_FOREIGN_PLAIN("it has a fill with a 2-byte pattern, whose start or size is no multiple of 4");
    struct gp_recorded_transfer *call = append(reader, GP_RECORDED_TRANSFER, sizeof made, transfer.sort);
    if (call)
        call->transfer = made.transfer;
    return call ? NULL : NO_MEMORY;
}

/* One side of a copy or fill. */
struct side {
    CUdeviceptr address; /* 0 for an array */
    struct gp_pointer memory;
};

/* The driver reads and writes pageable memory during a plain call, and a replay would do so much later. */
static const char *describe(const struct reader *reader, CUmemorytype type, const void *host, CUdeviceptr device,
                            struct side *side)
{
    *side = (struct side){.address = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device};
    if (type == CU_MEMORYTYPE_ARRAY) {
        side->address = 0;
        return NULL;
    }
    if (gp_pointer_describe(reader->stream->context, side->address, &side->memory) != GPUC_OK)
        return UNREADABLE;
    return side->memory.kind == GPUC_MEMORY_PAGEABLE ? GP_FOREIGN_PLAIN("it reads or writes pageable memory") : NULL;
}

static uint64_t sort_of(const struct side *side, uint64_t hash)
{
    return gp_hash(hash + (uintptr_t)side->memory.context, (uint64_t)side->memory.device << 8 ^ side->memory.kind);
}

static const char *read_fill(const struct reader *reader, CUgraphNode node)
{
    CUDA_MEMSET_NODE_PARAMS fill;
    struct side to;
    if (RAW(cuGraphMemsetNodeGetParams, node, &fill) != CUDA_SUCCESS)
        return UNREADABLE;
    if (fill.height > 1)
        return GP_FOREIGN_PLAIN("it fills several rows");
    return describe(reader, CU_MEMORYTYPE_UNIFIED, NULL, fill.dst, &to)
               ?: append_transfer(reader, (struct gp_transfer){
                                              .sort = sort_of(&to, fill.elementSize),
                                              .to = fill.dst,
                                              .size = fill.width * fill.elementSize,
                                              .pattern = fill.value & UINT32_MAX >> (32 - 8 * fill.elementSize),
                                              .pattern_size = fill.elementSize,
                                          });
}

static const char *read_copy(const struct reader *reader, CUgraphNode node)
{
    CUDA_MEMCPY3D copy;
    struct side to, from;
    memset(&copy, 0, sizeof copy);
    if (RAW(cuGraphMemcpyNodeGetParams, node, &copy) != CUDA_SUCCESS)
        return UNREADABLE;
    const char *why = describe(reader, copy.dstMemoryType, copy.dstHost, copy.dstDevice, &to)
                          ?: describe(reader, copy.srcMemoryType, copy.srcHost, copy.srcDevice, &from);
    if (why)
        return why;
    if (to.address && from.address && gp_kind_is_host(to.memory.kind) && gp_kind_is_host(from.memory.kind))
        return GP_FOREIGN_PLAIN("it copies from the host to the host, for which the driver blocks");
    if (to.address && from.address && copy.Height <= 1 && copy.Depth <= 1 &&
        !(copy.dstY | copy.dstZ | copy.srcY | copy.srcZ))
        return append_transfer(reader, (struct gp_transfer){
                                           .sort = sort_of(&from, sort_of(&to, 0)),
                                           .to = to.address + copy.dstXInBytes,
                                           .from = from.address + copy.srcXInBytes,
                                           .size = copy.WidthInBytes,
                                           .managed = (to.memory.kind == GPUC_MEMORY_MANAGED ? GP_TO : 0) |
                                                      (from.memory.kind == GPUC_MEMORY_MANAGED ? GP_FROM : 0),
                                       });
    /* The padding after the two memory types is whatever the library's stack had. */
    const size_t type_size = sizeof copy.srcMemoryType;
    memset((char *)&copy + offsetof(CUDA_MEMCPY3D, srcMemoryType) + type_size, 0, GP_WORD - type_size);
    memset((char *)&copy + offsetof(CUDA_MEMCPY3D, dstMemoryType) + type_size, 0, GP_WORD - type_size);
    struct gp_recorded_box *call =
        append(reader, GP_RECORDED_BOX, sizeof *call, gp_hash_bytes(reader->serial, &copy, sizeof copy));
    if (call)
        memcpy(&call->copy, &copy, sizeof copy);
    return call ? NULL : NO_MEMORY;
}

static const char *read_node(const struct reader *reader, CUgraphNode node)
{
    CUgraphNodeType type;
    if (RAW(cuGraphNodeGetType, node, &type) != CUDA_SUCCESS)
        return UNREADABLE;
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return read_launch(reader, node);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return read_copy(reader, node);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return read_fill(reader, node);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return NULL;
    default:
        return GP_FOREIGN_PLAIN("it queues more than kernels, copies and fills; if it allocates, give it a workspace");
    }
}

const char *gp_captured_read(CUgraph graph, const struct gp_stream *stream, uint64_t sort, uint64_t serial,
                             struct gp_calls *calls)
{
    const struct reader reader = {stream, sort, serial, calls};
    AUTO_FREE CUgraphNode *nodes = NULL;
    size_t count = 0;
    struct gp_saved_error ignored;
    ignored.status = GPUC_OK;
    gp_catch_errors(&ignored);
    const char *why = gp_graph_list_in_order(graph, &nodes, &count) != GPUC_OK ? UNREADABLE
                      : count > GP_LARGEST_FOREIGN_WORK ? GP_FOREIGN_PLAIN("it queues more than 16,384 operations")
                                                        : NULL;
    for (size_t i = 0; i < count && !why; i++)
        why = read_node(&reader, nodes[i]);
    for (size_t i = count; i-- && !why;)
        RAW(cuGraphDestroyNode, nodes[i]);
    gp_stop_catching_errors();
    return why;
}

size_t gp_captured_size(size_t calls_size, size_t identity_size)
{
    return sizeof(struct gp_captured) + EMPTY_GRAPH_SIZE + calls_size + identity_size;
}

struct gp_captured *gp_captured_create(CUgraph graph, uint64_t serial, const struct gp_calls *calls,
                                       size_t identity_size)
{
    size_t start = GP_WORD * gp_words_for(identity_size);
    struct gp_captured *it = calloc(1, sizeof *it + start + calls->size);
    if (!it)
        return NULL;
    *it =
        (struct gp_captured){NULL, graph, serial, {it->identity + start, calls->size, 0, calls->count}, identity_size};
    memcpy(it->calls.bytes, calls->bytes, calls->size);
    return it;
}

void gp_captured_free(struct gp_captured *captured, bool is_context_lost)
{
    for (struct gp_captured *next; captured; captured = next) {
        next = captured->next;
        if (!is_context_lost)
            RAW(cuGraphDestroy, captured->graph);
        free(captured);
    }
}

static void say_how_launches_differ(const struct gp_recorded_launch *old, const struct gp_recorded_launch *now,
                                    char *text, size_t size)
{
    size_t first = now->attribute_count * sizeof(CUlaunchAttribute) / GP_WORD + 1, at = first;
    size_t end = (now->head.size - sizeof *now) / GP_WORD;
    if (old->function != now->function || old->head.size != now->head.size || old->head.shape != now->head.shape) {
        snprintf(text, size, "was of another kernel or cluster before");
        return;
    }
    while (at < end && old->rest[at] == now->rest[at])
        at++;
    if (at == end)
        snprintf(text, size, "had another grid, block or shared size before");
    else
        snprintf(text, size, "has %#llx at byte %zu of its arguments, and had %#llx", (unsigned long long)now->rest[at],
                 GP_WORD * (at - first), (unsigned long long)old->rest[at]);
}

bool gp_calls_differ(const struct gp_calls *old, const struct gp_calls *now, char *text, size_t size)
{
    if (old->count != now->count) {
        snprintf(text, size, "it queues %zu operations, and queued %zu before", now->count, old->count);
        return true;
    }
    const struct gp_recorded_call *before = (const struct gp_recorded_call *)old->bytes;
    FOR_EACH_CALL (call, now) {
        if (before->size != call->size || memcmp(before, call, call->size) != 0) {
            char name[200], how[120] = "had other addresses, or another size or value, before";
            gp_call_name(call, name, sizeof name);
            if (before->kind != call->kind)
                snprintf(how, sizeof how, "stands where it had another operation");
            else if (gp_as_launch(call))
                say_how_launches_differ(gp_as_launch(before), gp_as_launch(call), how, sizeof how);
            snprintf(text, size, "its %s %s", name, how);
            return true;
        }
        before = gp_next_call(before);
    }
    return false;
}
