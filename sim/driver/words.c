/* Fills, and words that a stream writes or waits for. Memory is checked when they are queued and when they run. */
#include "check/check.h"
#include "graph.h"

#include <stdatomic.h>

struct word {
    struct op op;
    CUdeviceptr address;
    size_t size, count;
    size_t pitch, height; /* of a fill */
    uint64_t value;
    unsigned comparison;
    bool is_changed, has_run; /* of an exec's node: since it was made; since its last patch */
};

void sim_replace_fill(const struct op *old_op, struct op *new_op, bool is_update)
{
    if (!old_op || old_op->type != CU_GRAPH_NODE_TYPE_MEMSET)
        return;
    const struct word *old = (const struct word *)old_op;
    struct word *new = (struct word *)new_op;
    bool differs = old->address != new->address || old->size != new->size || old->count != new->count ||
                   old->value != new->value || old->pitch != new->pitch;
    new->is_changed = old->is_changed || differs;
    new->has_run = is_update && !differs && old->has_run;
}

void sim_note_fill_runs(struct op *op)
{
    if (op && op->type == CU_GRAPH_NODE_TYPE_MEMSET)
        ((struct word *)op)->has_run = true;
}

static size_t span_of(const struct word *word)
{
    return word->pitch * (word->height - 1) + word->size * word->count;
}

static bool fill_changes(const struct op *op, CUdeviceptr address, size_t size)
{
    const struct word *fill = (const struct word *)op;
    const char *bytes = HOST_OF(address);
    for (size_t i = 0; i < size && i < fill->size; i++)
        if (bytes[i] != ((const char *)&fill->value)[(address + i) % fill->size])
            return true;
    return size > fill->size && memcmp(bytes, bytes + fill->size, size - fill->size) != 0;
}

static void fill_row(const struct word *fill, CUdeviceptr address)
{
    char *target = HOST_OF(address);
    sim_define(address, fill->size * fill->count);
    if (fill->size == 1)
        memset(target, (int)fill->value, fill->count);
    else if (fill->size == 8)
        atomic_store((_Atomic uint64_t *)target, fill->value);
    else
        for (size_t i = 0; i < fill->count; i++)
            memcpy(target + i * fill->size, &fill->value, fill->size);
}

static void run_fill(struct op *op)
{
    struct word *fill = (struct word *)op;
    if (fill->size == 2 && fill->is_changed && fill->has_run) /* as the driver gets it wrong */
        fill->value |= fill->value << 8;
    bool is_open = sim_open_bytes(op, fill->address, span_of(fill), true);
    change_test changes = op->type == CU_GRAPH_NODE_TYPE_MEMSET ? fill_changes : NULL;
    struct work *work = is_open ? sim_check_transfer(op, changes) : NULL;
    for (size_t row = 0; is_open && row < fill->height; row++)
        fill_row(fill, fill->address + row * fill->pitch);
    sim_end_transfer(work);
    sim_close_mappings(fill->address, span_of(fill));
}

static bool has_value(const struct op *op)
{
    const struct word *wait = (const struct word *)op;
    const char *source = sim_open_bytes(op, wait->address, wait->size, false);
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

static CUresult make_words(enum action action, CUcontext context, struct word shape, struct op **out)
{
    const struct region *region = sim_region_at(shape.address);
    size_t most = SIZE_MAX / 4 / shape.height;
    VALID(shape.count < most / shape.size && (shape.height == 1 || shape.pitch < most));
    VALID_OR(shape.address % shape.size == 0, "The pointer is not aligned to the size of an element");
    VALID_OR(region && sim_is_usable(shape.address, span_of(&shape), context, action != WAIT),
             region && action == FILL ? "Memset extends beyond allocation range" : NULL);
    VALID((action == FILL || (region->kind != REGION_MANAGED && !region->pool)) &&
          shape.comparison <= (action == WAIT ? CU_STREAM_WAIT_VALUE_NOR : 0));
    struct pieces pieces = sim_count_pieces(shape.address, span_of(&shape));
    if (pieces.is_mixed)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE,
                          "a fill reaches from a piece on the host into one on the device, or the other way");
    VALID(pieces.on_host <= 1);
    struct word *word = sim_op(sizeof *word, action == WAIT ? NULL : run_fill);
    shape.op = word->op;
    *word = shape;
    size_t width = shape.size * shape.count;
    if (action != WAIT && width)
        word->op.to =
            (struct box){shape.address, width, shape.height, 1, shape.height > 1 ? shape.pitch : width, shape.height};
    word->op.ready = action == WAIT ? has_value : NULL;
    word->op.is_visible = action == WRITE && (region->device == ON_HOST || region->physical);
    word->op.type = action == FILL ? CU_GRAPH_NODE_TYPE_MEMSET : CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    *out = &word->op;
    return CUDA_SUCCESS;
}

static CUresult queue_word(const char *call, enum action action, CUstream stream, CUdeviceptr address, size_t size,
                           uint64_t value, unsigned flags)
{
    ENTER_AS(call, 0);
    struct op *op;
    struct word shape = {
        .address = address, .size = size, .count = 1, .height = 1, .value = value, .comparison = flags};
    TRY(sim_resolve(&stream));
    TRY(make_words(action, stream->object.context, shape, &op));
    return sim_enqueue(stream, op);
}

/* An update may change only the address and the value of a fill that has several rows. */
static CUresult make_fill(const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context, struct op **op)
{
    size_t size = fill->elementSize, pitch = fill->height > 1 ? fill->pitch : 0;
    VALID(fill->width && fill->height && context && (size == 1 || size == 2 || size == 4));
    VALID(fill->height == 1 || (pitch / size >= fill->width && pitch % size == 0));
    struct word shape = {.address = fill->dst,
                         .size = size,
                         .count = fill->width,
                         .pitch = pitch,
                         .height = fill->height,
                         .value = fill->value};
    TRY(make_words(FILL, sim_real_context(context), shape, op));
    size_t layout[] = {size, fill->width, pitch, fill->height};
    (*op)->fixed = pitch ? ptx_hash(0, (struct ptx_text){(const char *)layout, sizeof layout}) : 0;
    return CUDA_SUCCESS;
}

CUresult sim_queue_fill(const char *call, const CUDA_MEMSET_NODE_PARAMS *fill, CUstream stream)
{
    ENTER_AS(call, 0);
    struct op *op;
    TRY(sim_resolve(&stream));
    if (!fill->width || !fill->height)
        return CUDA_SUCCESS;
    TRY(make_fill(fill, stream->object.context, &op));
    return sim_enqueue(stream, op);
}

API(cuGraphAddMemsetNode, 10000, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
    const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    ENTER(0);
    struct op *op;
    TRY(make_fill(fill, context, &op));
    return sim_add_node(node, graph, after, count, op);
}

API(cuGraphExecMemsetNodeSetParams, 10020, CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
    CUcontext context)
{
    ENTER(0);
    struct op *op;
    TRY(make_fill(fill, context, &op));
    return sim_set_node(exec, node, op);
}

API(cuGraphMemsetNodeGetParams, 10000, CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *out)
{
    ENTER(0);
    TRY(sim_use(node));
    VALID(node->op && node->op->type == CU_GRAPH_NODE_TYPE_MEMSET);
    const struct word *fill = (struct word *)node->op;
    *out = (CUDA_MEMSET_NODE_PARAMS){fill->address, fill->pitch, fill->value, fill->size, fill->count, fill->height};
    return CUDA_SUCCESS;
}

API(cuMemsetD8Async, 3020, CUdeviceptr address, unsigned char value, size_t count, CUstream stream)
{
    return sim_queue_fill(__func__, &(CUDA_MEMSET_NODE_PARAMS){address, 0, value, sizeof value, count, 1}, stream);
}

API(cuMemsetD16Async, 3020, CUdeviceptr address, unsigned short value, size_t count, CUstream stream)
{
    return sim_queue_fill(__func__, &(CUDA_MEMSET_NODE_PARAMS){address, 0, value, sizeof value, count, 1}, stream);
}

API(cuMemsetD32Async, 3020, CUdeviceptr address, unsigned value, size_t count, CUstream stream)
{
    return sim_queue_fill(__func__, &(CUDA_MEMSET_NODE_PARAMS){address, 0, value, sizeof value, count, 1}, stream);
}

API(cuStreamWriteValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    return queue_word(__func__, WRITE, stream, address, sizeof value, value, flags);
}

API(cuStreamWriteValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    return queue_word(__func__, WRITE, stream, address, sizeof value, value, flags);
}

API(cuStreamWaitValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    return queue_word(__func__, WAIT, stream, address, sizeof value, value, flags);
}

API(cuStreamWaitValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    return queue_word(__func__, WAIT, stream, address, sizeof value, value, flags);
}
