/* Fills, and words that a stream writes or waits for. Memory is checked when they are queued and when they run. */
#include "graph_race.h"

#include <stdatomic.h>

struct word {
    struct op op;
    CUdeviceptr address;
    size_t size, count;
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
    bool differs =
        old->address != new->address || old->size != new->size || old->count != new->count || old->value != new->value;
    new->is_changed = old->is_changed || differs;
    new->has_run = is_update && !differs && old->has_run;
}

void sim_note_fill_runs(struct op *op)
{
    if (op && op->type == CU_GRAPH_NODE_TYPE_MEMSET)
        ((struct word *)op)->has_run = true;
}

static void run_fill(struct op *op)
{
    struct word *fill = (struct word *)op;
    if (fill->size == 2 && fill->is_changed && fill->has_run) /* as the driver gets it wrong */
        fill->value |= fill->value << 8;
    char *target = sim_open_bytes(op, fill->address, fill->size * fill->count, true);
    if (op->type == CU_GRAPH_NODE_TYPE_MEMSET)
        sim_touch_bytes(op, fill->address, fill->size * fill->count, TOUCH_WRITE);
    if (target)
        sim_define(fill->address, fill->size * fill->count);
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

static CUresult make_words(enum action action, CUcontext context, CUdeviceptr address, size_t size, size_t count,
                           uint64_t value, unsigned flags, struct op **out)
{
    const struct region *region = sim_region_at(address);
    VALID(region && address % size == 0 && sim_is_usable(address, size * count, context, action != WAIT));
    VALID((action == FILL || (region->kind != REGION_MANAGED && !region->pool)) &&
          flags <= (action == WAIT ? CU_STREAM_WAIT_VALUE_NOR : 0));
    struct pieces pieces = sim_count_pieces(address, size * count);
    if (pieces.is_mixed)
        return sim_misuse(CUDA_ERROR_INVALID_VALUE,
                          "a fill reaches from a piece on the host into one on the device, or the other way");
    VALID(pieces.on_host <= 1);
    struct word *word = sim_op(sizeof *word, action == WAIT ? NULL : run_fill);
    word->op.ready = action == WAIT ? has_value : NULL;
    word->op.is_visible = action == WRITE && (region->device == ON_HOST || region->physical);
    word->op.type = action == FILL ? CU_GRAPH_NODE_TYPE_MEMSET : CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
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
    return make_words(FILL, sim_real_context(context), fill->dst, fill->elementSize, fill->width, fill->value, 0, op);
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

API(cuGraphMemsetNodeGetParams, 10000, CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *out)
{
    ENTER(0);
    TRY(sim_use(node));
    VALID(node->op && node->op->type == CU_GRAPH_NODE_TYPE_MEMSET);
    const struct word *fill = (struct word *)node->op;
    *out = (CUDA_MEMSET_NODE_PARAMS){fill->address, 0, fill->value, fill->size, fill->count, 1};
    return CUDA_SUCCESS;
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
