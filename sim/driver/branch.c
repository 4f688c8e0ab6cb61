#include "graph.h"

static struct condition *newest;

static struct condition *find_condition(uint64_t handle)
{
    struct condition *condition = newest;
    while (condition && (uintptr_t)&condition->value != handle)
        condition = condition->older;
    return condition;
}

bool sim_set_condition(uint64_t handle, unsigned value)
{
    struct condition *condition = find_condition(handle);
    if (condition)
        condition->value = value;
    return condition;
}

API(cuGraphConditionalHandleCreate, 12030, CUgraphConditionalHandle *out, CUgraph graph, CUcontext context,
    unsigned initial, unsigned flags)
{
    ENTER(0);
    TRY(sim_use_part(graph));
    VALID(out && context && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
    struct condition *condition = sim_new(sizeof *condition, NULL);
    condition->object.implicit = true;
    condition->initial = initial;
    condition->is_reset = flags;
    condition->graph = graph;
    condition->next = graph->conditions;
    condition->older = newest;
    newest = graph->conditions = condition;
    *out = (uintptr_t)&condition->value;
    return CUDA_SUCCESS;
}

CUresult sim_add_branch(PLACE, CUDA_CONDITIONAL_NODE_PARAMS *branch)
{
    struct condition *condition = find_condition(branch->handle);
    VALID(condition && (condition->graph == graph || graph->object.implicit) && branch->size &&
          (sim_version >= 12080 || (branch->size == 1 && branch->type <= 1)));
    TRY(sim_add_node(node, graph, after, count, NULL));
    (*node)->condition = condition;
    (*node)->branch = branch->type;
    while ((*node)->body_count < branch->size) {
        CUgraph body = sim_new_graph(graph->object.context);
        body->object.implicit = true;
        PTX_APPEND((*node)->bodies, (*node)->body_count, body);
    }
    branch->phGraph_out = (*node)->bodies;
    graph->is_singular = true;
    return CUDA_SUCCESS;
}
