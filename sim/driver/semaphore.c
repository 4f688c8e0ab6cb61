/* There is no other API here: a semaphore is a file of one word. */
#include "graph.h"
#include "memory.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct CUextSemaphore_st {
    struct object object;
    _Atomic uint64_t *word;
    bool is_timeline;
};

struct semaphore_op {
    struct op op;
    CUexternalSemaphore semaphore;
    uint64_t value;
};

/* As in the driver, the fd stays open after a failure. */
API(cuImportExternalSemaphore, 10000, CUexternalSemaphore *out, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *desc)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(out && desc);
    bool is_timeline = desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
    VALID(is_timeline || desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD);
    struct stat file;
    CHECK(fstat(desc->handle.fd, &file) == 0 && file.st_size == sizeof(uint64_t), CUDA_ERROR_UNKNOWN);
    void *word = sim_map(NULL, sizeof(uint64_t), desc->handle.fd, 0, PROT_READ | PROT_WRITE);
    CHECK(word, CUDA_ERROR_OUT_OF_MEMORY);
    *out = sim_new(sizeof **out, sim_current());
    (*out)->word = word;
    (*out)->is_timeline = is_timeline;
    close(desc->handle.fd);
    return CUDA_SUCCESS;
}

API(cuDestroyExternalSemaphore, 10000, CUexternalSemaphore semaphore)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_check_alive(semaphore));
    semaphore->object.alive = false;
    munmap((void *)semaphore->word, sizeof(uint64_t));
    return CUDA_SUCCESS;
}

/* Null, after faulting the context, if the semaphore has been destroyed. */
static const struct semaphore_op *checked(const struct op *op)
{
    const struct semaphore_op *it = (const struct semaphore_op *)op;
    if (!op->stream->object.context->fault && sim_check_alive(it->semaphore))
        op->stream->object.context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    return op->stream->object.context->fault ? NULL : it;
}

static void run_signal(struct op *op)
{
    const struct semaphore_op *it = checked(op);
    if (it)
        *it->semaphore->word = it->value;
}

static bool is_signalled(const struct op *op)
{
    const struct semaphore_op *it = checked(op);
    return !it || *it->semaphore->word >= it->value;
}

static void run_wait(struct op *op)
{
    const struct semaphore_op *it = checked(op);
    if (it && !it->semaphore->is_timeline)
        *it->semaphore->word = 0;
}

static CUresult check_one(const CUexternalSemaphore *semaphores, unsigned count)
{
    return count == 1 ? sim_check_alive(*semaphores) : sim_unmodelled("several semaphores in one call");
}

static struct op *make(const CUexternalSemaphore *semaphores, bool signals, uint64_t value)
{
    struct semaphore_op *op = sim_op(sizeof *op, signals ? run_signal : run_wait);
    op->op.ready = signals ? NULL : is_signalled;
    op->op.is_visible = signals;
    op->op.type = signals ? CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL : CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT;
    op->semaphore = *semaphores;
    op->value = op->semaphore->is_timeline ? value : 1;
    return &op->op;
}

#define FOR_NODE(it, signals) make((it)->extSemArray, signals, (it)->paramsArray->params.fence.value)

API(cuSignalExternalSemaphoresAsync, 10000, const CUexternalSemaphore *semaphores,
    const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *params, unsigned count, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_resolve(&stream));
    TRY(check_one(semaphores, count));
    return sim_enqueue(stream, make(semaphores, true, params->params.fence.value));
}

API(cuWaitExternalSemaphoresAsync, 10000, const CUexternalSemaphore *semaphores,
    const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params, unsigned count, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_resolve(&stream));
    TRY(check_one(semaphores, count));
    return sim_enqueue(stream, make(semaphores, false, params->params.fence.value));
}

API(cuGraphAddExternalSemaphoresSignalNode, 11020, CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
    size_t count, const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_one(params->extSemArray, params->numExtSems));
    return sim_add_node(node, graph, after, count, FOR_NODE(params, true));
}

API(cuGraphAddExternalSemaphoresWaitNode, 11020, CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
    size_t count, const CUDA_EXT_SEM_WAIT_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_one(params->extSemArray, params->numExtSems));
    return sim_add_node(node, graph, after, count, FOR_NODE(params, false));
}

API(cuGraphExecExternalSemaphoresSignalNodeSetParams, 11020, CUgraphExec exec, CUgraphNode node,
    const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_one(params->extSemArray, params->numExtSems));
    return sim_set_node(exec, node, FOR_NODE(params, true));
}

API(cuGraphExecExternalSemaphoresWaitNodeSetParams, 11020, CUgraphExec exec, CUgraphNode node,
    const CUDA_EXT_SEM_WAIT_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_one(params->extSemArray, params->numExtSems));
    return sim_set_node(exec, node, FOR_NODE(params, false));
}
