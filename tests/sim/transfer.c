/* Copies, fills, and words that a stream writes or waits for. Memory is checked when they are queued and when they run.
 */
#include "array.h"
#include "graph.h"

#include <stdatomic.h>

struct side {
    CUdeviceptr address;
    size_t pitch, rows, span;
    bool pageable;
    CUarray array; /* if set, the address is in its host memory */
};

struct copy {
    struct op op;
    struct side to, from;
    size_t width, height, depth;
    char staged[]; /* a pageable source is read at once, except in a graph */
};

struct word {
    struct op op;
    CUdeviceptr address;
    size_t size, count;
    uint64_t value;
    unsigned comparison;
};

/* Only VMM mappings may adjoin. */
static bool is_usable(CUdeviceptr address, size_t size, CUcontext context, bool write)
{
    for (CUdeviceptr at = address; at < address + size;) {
        const struct region *region = sim_region_at(at);
        if (!region || !sim_can_access(region, context, write, false) || (at != address && !region->physical))
            return false;
        at = region->address + region->size;
    }
    return true;
}

/* The host's pointer to the bytes, or null after faulting the context. Pair it with sim_close_mappings(). */
static char *open_bytes(const struct op *op, CUdeviceptr address, size_t size, bool write)
{
    if (!is_usable(address, size, op->stream->object.context, write)) {
        op->stream->object.context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        return NULL;
    }
    sim_open_mappings(address, size, NULL);
    return HOST_OF(address);
}

static void run_copy(struct op *op)
{
    struct copy *copy = (struct copy *)op;
    const struct side *to = &copy->to, *from = &copy->from;
    if (to->array)
        sim_use(to->array);
    if (from->array)
        sim_use(from->array);
    char *target = to->pageable ? sim_pointer(to->address) : open_bytes(op, to->address, to->span, true);
    const char *source = op->size > sizeof *copy ? copy->staged
                         : from->pageable        ? sim_pointer(from->address)
                                                 : open_bytes(op, from->address, from->span, false);
    for (size_t z = 0; z < copy->depth && target && source; z++)
        for (size_t y = 0; y < copy->height; y++)
            memcpy(target + to->pitch * (y + to->rows * z), source + from->pitch * (y + from->rows * z), copy->width);
    sim_close_mappings(to->address, to->span);
    sim_close_mappings(from->address, from->span);
}

static CUresult check_side(struct side *side, const struct copy *shape, CUcontext context, bool write)
{
    CUdeviceptr base;
    size_t size;
    VALID(side->address && side->pitch >= shape->width && side->rows >= shape->height);
    side->span = side->pitch * (shape->height - 1 + side->rows * (shape->depth - 1)) + shape->width;
    side->pageable = !sim_region_at(side->address);
    if (side->pageable && (side->address & DEVICE_TAG || sim_find_reservation(side->address, &base, &size)))
        sim_undefined("a copy starts at a device address where nothing is mapped");
    if (!side->pageable && !write && !is_usable(side->address, 1, context, false))
        sim_undefined("a copy starts at a mapping that no device may read");
    VALID(side->pageable || is_usable(side->address, side->span, context, write));
    if (!side->pageable && !sim_current())
        VALID(sim_region_at(side->address) == sim_region_at(side->address + side->span - 1));
    return CUDA_SUCCESS;
}

static bool is_pooled(CUdeviceptr address)
{
    return sim_region_at(address) && sim_region_at(address)->pool;
}

static CUresult make_copy(struct copy *shape, CUcontext context, bool in_graph, struct op **out)
{
    TRY(check_side(&shape->to, shape, context, true));
    TRY(check_side(&shape->from, shape, context, false));
    size_t staged = shape->from.pageable && !shape->from.array && !in_graph ? shape->from.span : 0;
    struct copy *copy = sim_op(sizeof *copy + staged, run_copy);
    shape->op = copy->op;
    *copy = *shape;
    copy->op.fixed = 2 * is_pooled(copy->to.address) + is_pooled(copy->from.address);
    if (staged)
        memcpy(copy->staged, sim_pointer(shape->from.address), staged);
    *out = &copy->op;
    return CUDA_SUCCESS;
}

static CUresult queue_copy(CUstream stream, struct copy shape)
{
    struct op *op;
    TRY(sim_resolve(&stream));
    TRY(make_copy(&shape, stream->object.context, stream->captured.capture, &op));
    return sim_enqueue(stream, op);
}

static struct side side_of(const CUDA_MEMCPY3D *box, CUmemorytype type, struct side side, size_t x, size_t y, size_t z)
{
    if (type == CU_MEMORYTYPE_ARRAY) {
        CUarray array = side.array;
        sim_use(array);
        if (x + box->WidthInBytes > array->pitch || y + box->Height > array->rows ||
            (z + box->Depth) * array->pitch * array->rows > array->size)
            sim_undefined("a copy reaches outside an array");
        return (struct side){(uintptr_t)array->bytes + x + array->pitch * (y + array->rows * z),
                             array->pitch,
                             array->rows,
                             0,
                             true,
                             array};
    }
    if (type != CU_MEMORYTYPE_UNIFIED || x || y || z)
        sim_undefined("outside arrays, only 3D copies between unified addresses, without offsets, are modelled");
    bool is_row = box->Height == 1 && box->Depth == 1;
    return (struct side){
        .address = side.address, .pitch = is_row ? box->WidthInBytes : side.pitch, .rows = is_row ? 1 : side.rows};
}

#define SIDE(it)                                                                                       \
    side_of(box, box->it##MemoryType,                                                                  \
            (struct side){box->it##Device, box->it##Pitch, box->it##Height, 0, false, box->it##Array}, \
            box->it##XInBytes, box->it##Y, box->it##Z)

static struct copy shape_of(const CUDA_MEMCPY3D *box)
{
    return (struct copy){
        .to = SIDE(dst),
        .from = SIDE(src),
        .width = box->WidthInBytes,
        .height = box->Height,
        .depth = box->Depth,
    };
}

static CUresult make_copy_node(const CUDA_MEMCPY3D *box, CUcontext context, struct op **op)
{
    VALID(box->WidthInBytes && context);
    struct copy shape = shape_of(box);
    return make_copy(&shape, context->green ? context->green->object.context : context, true, op);
}

API(cuGraphAddMemcpyNode, 10000, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
    const CUDA_MEMCPY3D *box, CUcontext context)
{
    ENTER(0);
    struct op *op;
    TRY(make_copy_node(box, context, &op));
    return sim_add_node(node, graph, after, count, op);
}

API(cuGraphExecMemcpyNodeSetParams, 10020, CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D *box,
    CUcontext context)
{
    ENTER(0);
    struct op *op;
    TRY(make_copy_node(box, context, &op));
    return sim_set_node(exec, node, op);
}

API(cuMemcpyAsync, 4000, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER(0);
    if (!size)
        return CUDA_SUCCESS;
    return queue_copy(stream, (struct copy){.to = {.address = to, .pitch = size, .rows = 1},
                                            .from = {.address = from, .pitch = size, .rows = 1},
                                            .width = size,
                                            .height = 1,
                                            .depth = 1});
}

API(cuMemcpy3DAsync, 3020, const CUDA_MEMCPY3D *box, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    return queue_copy(stream, shape_of(box));
}

static void run_fill(struct op *op)
{
    const struct word *fill = (struct word *)op;
    char *target = open_bytes(op, fill->address, fill->size * fill->count, true);
    if (target && fill->size == 1)
        memset(target, (int)fill->value, fill->count);
    else if (target && fill->size == 8)
        atomic_store((_Atomic uint64_t *)target, fill->value);
    else
        for (size_t i = 0; i < fill->count && target; i++)
            memcpy(target + i * fill->size, &fill->value, fill->size);
    sim_close_mappings(fill->address, fill->size * fill->count);
}

static bool has_value(const struct op *op)
{
    const struct word *wait = (const struct word *)op;
    const char *source = open_bytes(op, wait->address, wait->size, false);
    if (!source)
        return true;
    /* Shifted to the top, both sizes compare alike. */
    int shift = 64 - 8 * (int)wait->size;
    uint64_t seen = wait->size == 8 ? atomic_load((_Atomic uint64_t *)source) : atomic_load((_Atomic uint32_t *)source);
    uint64_t word = seen << shift, value = wait->value << shift;
    sim_close_mappings(wait->address, wait->size);
    switch (wait->comparison) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int64_t)(word - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return word == value;
    case CU_STREAM_WAIT_VALUE_AND:
        return word & value;
    default:
        return ~(word | value) >> shift;
    }
}

enum action { FILL, WRITE, WAIT };

static CUresult make_words(enum action action, CUcontext context, CUdeviceptr address, size_t size, size_t count,
                           uint64_t value, unsigned flags, struct op **out)
{
    const struct region *region = sim_region_at(address);
    VALID(region && address % size == 0 && is_usable(address, size * count, context, action != WAIT));
    VALID((action == FILL || (region->kind != REGION_MANAGED && !region->pool)) &&
          flags <= (action == WAIT ? CU_STREAM_WAIT_VALUE_NOR : 0));
    struct word *word = sim_op(sizeof *word, action == WAIT ? NULL : run_fill);
    word->op.ready = action == WAIT ? has_value : NULL;
    word->op.is_visible = action == WRITE && (region->device == ON_HOST || region->physical);
    word->address = address;
    word->size = size;
    word->count = count;
    word->value = value;
    word->comparison = flags;
    *out = &word->op;
    return CUDA_SUCCESS;
}

static CUresult queue_words(enum action action, CUstream stream, CUdeviceptr address, size_t size, size_t count,
                            uint64_t value, unsigned flags)
{
    ENTER(0);
    struct op *op;
    TRY(sim_resolve(&stream));
    TRY(make_words(action, stream->object.context, address, size, count, value, flags, &op));
    return sim_enqueue(stream, op);
}

static CUresult make_fill_node(const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context, struct op **op)
{
    VALID(fill->width && fill->height == 1 && context);
    return make_words(FILL, context->green ? context->green->object.context : context, fill->dst, fill->elementSize,
                      fill->width, fill->value, 0, op);
}

API(cuGraphAddMemsetNode, 10000, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
    const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    ENTER(0);
    struct op *op;
    TRY(make_fill_node(fill, context, &op));
    return sim_add_node(node, graph, after, count, op);
}

API(cuGraphExecMemsetNodeSetParams, 10020, CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
    CUcontext context)
{
    ENTER(0);
    struct op *op;
    TRY(make_fill_node(fill, context, &op));
    return sim_set_node(exec, node, op);
}

API(cuMemsetD8Async, 3020, CUdeviceptr address, unsigned char value, size_t count, CUstream stream)
{
    return queue_words(FILL, stream, address, sizeof value, count, value, 0);
}

API(cuMemsetD16Async, 3020, CUdeviceptr address, unsigned short value, size_t count, CUstream stream)
{
    return queue_words(FILL, stream, address, sizeof value, count, value, 0);
}

API(cuMemsetD32Async, 3020, CUdeviceptr address, unsigned value, size_t count, CUstream stream)
{
    return queue_words(FILL, stream, address, sizeof value, count, value, 0);
}

API(cuStreamWriteValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    return queue_words(WRITE, stream, address, sizeof value, 1, value, flags);
}

API(cuStreamWriteValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    return queue_words(WRITE, stream, address, sizeof value, 1, value, flags);
}

API(cuStreamWaitValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    return queue_words(WAIT, stream, address, sizeof value, 1, value, flags);
}

API(cuStreamWaitValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    return queue_words(WAIT, stream, address, sizeof value, 1, value, flags);
}
