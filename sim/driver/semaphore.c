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
    bool is_timeline = desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
    VALID(is_timeline || desc->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD);
    struct stat file;
    CHECK(fstat(desc->handle.fd, &file) == 0 && file.st_size == sizeof(uint64_t), CUDA_ERROR_UNKNOWN);
    *out = sim_new(sizeof **out, sim_current());
    (*out)->word = sim_map(NULL, sizeof(uint64_t), desc->handle.fd, PROT_READ | PROT_WRITE);
    (*out)->is_timeline = is_timeline;
    close(desc->handle.fd);
    return CUDA_SUCCESS;
}

API(cuDestroyExternalSemaphore, 10000, CUexternalSemaphore semaphore)
{
    ENTER(GIVES_BACK | UNSAFE);
    sim_use(semaphore);
    semaphore->object.alive = false;
    munmap((void *)semaphore->word, sizeof(uint64_t));
    return CUDA_SUCCESS;
}

static const struct semaphore_op *checked(const struct op *op)
{
    sim_use(((const struct semaphore_op *)op)->semaphore);
    return (const struct semaphore_op *)op;
}

static void run_signal(struct op *op)
{
    *checked(op)->semaphore->word = checked(op)->value;
}

static bool is_signalled(const struct op *op)
{
    return *checked(op)->semaphore->word >= checked(op)->value;
}

static void run_wait(struct op *op)
{
    if (!checked(op)->semaphore->is_timeline)
        *checked(op)->semaphore->word = 0;
}

static CUresult check_count(unsigned count)
{
    return count == 1 ? CUDA_SUCCESS : sim_unmodelled("several semaphores in one call");
}

static struct op *make(const CUexternalSemaphore *semaphores, bool signals, uint64_t value)
{
    sim_use(*semaphores);
    struct semaphore_op *op = sim_op(sizeof *op, signals ? run_signal : run_wait);
    op->op.ready = signals ? NULL : is_signalled;
    op->op.is_visible = signals;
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
    TRY(check_count(count));
    return sim_enqueue(stream, make(semaphores, true, params->params.fence.value));
}

API(cuWaitExternalSemaphoresAsync, 10000, const CUexternalSemaphore *semaphores,
    const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params, unsigned count, CUstream stream)
{
    ENTER(NEEDS_CONTEXT);
    TRY(sim_resolve(&stream));
    TRY(check_count(count));
    return sim_enqueue(stream, make(semaphores, false, params->params.fence.value));
}

API(cuGraphAddExternalSemaphoresSignalNode, 11020, CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
    size_t count, const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_count(params->numExtSems));
    return sim_add_node(node, graph, after, count, FOR_NODE(params, true));
}

API(cuGraphAddExternalSemaphoresWaitNode, 11020, CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
    size_t count, const CUDA_EXT_SEM_WAIT_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_count(params->numExtSems));
    return sim_add_node(node, graph, after, count, FOR_NODE(params, false));
}

API(cuGraphExecExternalSemaphoresSignalNodeSetParams, 11020, CUgraphExec exec, CUgraphNode node,
    const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_count(params->numExtSems));
    return sim_set_node(exec, node, FOR_NODE(params, true));
}

API(cuGraphExecExternalSemaphoresWaitNodeSetParams, 11020, CUgraphExec exec, CUgraphNode node,
    const CUDA_EXT_SEM_WAIT_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(check_count(params->numExtSems));
    return sim_set_node(exec, node, FOR_NODE(params, false));
}
