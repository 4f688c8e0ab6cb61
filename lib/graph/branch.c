/* Conditional nodes. */
#include "graph/node_add.h"

#include <string.h>

enum { MANY_BODIES_DRIVER = 12080 };

gpuc_status gpuc_graph_add_condition(gpuc_graph handle, uint32_t initial, uint64_t *out)
{
    OUTPUT(out);
    RESOLVE(graph, graph, handle);
    NEED(cuGraphConditionalHandleCreate, "a branch");
    NEED(cuGraphAddNode, "a branch");
    LOCK_GRAPH(graph);
    IN_PARTITION(graph->context, graph->partition);
    struct gp_graph *root = graph->root;
    RESERVE(root->conditions, root->condition_room, root->condition_count + 1);
    struct gp_condition condition = {.graph = graph->native};
    TRY(CU(cuGraphConditionalHandleCreate, &condition.native, graph->native,
           gp_native_context(graph->context, graph->partition), initial, CU_GRAPH_COND_ASSIGN_DEFAULT));
    root->conditions[root->condition_count++] = condition;
    *out = condition.native;
    return GPUC_OK;
}

static gpuc_status find_condition(const struct gp_graph *graph, uint64_t native, struct gp_condition **out)
{
    const struct gp_graph *root = graph->root;
    size_t i = 0;
    while (i < root->condition_count && root->conditions[i].native != native)
        i++;
    REQUIRE(i < root->condition_count && root->conditions[i].graph == graph->native,
            "the condition did not come from gpuc_graph_add_condition() on this graph");
    *out = &root->conditions[i];
    CHECK(!(*out)->has_branch, GPUC_ERROR_INVALID_STATE, "the condition has a branch already");
    return GPUC_OK;
}

static gpuc_status check_bodies(gpuc_branch branch, size_t count)
{
    static const size_t most[] = {
        [GPUC_BRANCH_IF] = 2, [GPUC_BRANCH_WHILE] = 1, [GPUC_BRANCH_SWITCH] = GPUC_MAX_BODIES};
    REQUIRE((size_t)branch < GP_COUNT(most), "%d is not a gpuc_branch", branch);
    REQUIRE(count && count <= most[branch], "body_count is %zu, and this kind of branch takes from 1 to %zu", count,
            most[branch]);
    CHECK((count == 1 && branch != GPUC_BRANCH_SWITCH) || cu.version >= MANY_BODIES_DRIVER, GPUC_ERROR_DRIVER_TOO_OLD,
          "a switch, or a second body, needs a driver for CUDA %d.%d; this one is for %d.%d",
          GP_VERSION_PARTS(MANY_BODIES_DRIVER), GP_VERSION_PARTS(cu.version));
    return GPUC_OK;
}

static gpuc_status add_branch(gpuc_graph handle, const gpuc_node *after, size_t after_count, gpuc_branch branch,
                              uint64_t native_condition, gpuc_graph *handles, size_t count, gpuc_node *out)
{
    static const CUgraphConditionalNodeType types[] = {
        [GPUC_BRANCH_IF] = CU_GRAPH_COND_TYPE_IF,
        [GPUC_BRANCH_WHILE] = CU_GRAPH_COND_TYPE_WHILE,
        [GPUC_BRANCH_SWITCH] = CU_GRAPH_COND_TYPE_SWITCH,
    };
    NODE_ADD(it);
    TRY(gp_node_add_begin(&it, handle, after, after_count, GPUC_NODE_BRANCH, out));
    struct gp_graph *graph = it.graph;
    TRY(check_bodies(branch, count));
    ALLOCATE(it.node->bodies, count);
    struct gp_condition *condition;
    TRY(find_condition(graph, native_condition, &condition));
    struct gp_graph *bodies[GPUC_MAX_BODIES];
    for (size_t i = 0; i < count; i++) {
        OWNED(struct gp_graph) body = NULL;
        TRY(gp_graph_new_body(graph, &body));
        bodies[i] = body;
        TRY(gp_handle_publish(&body, &handles[i].id));
    }
    CUgraphNodeParams params;
    memset(&params, 0, sizeof params);
    params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    params.conditional.handle = condition->native;
    params.conditional.type = types[branch];
    params.conditional.size = count;
    params.conditional.ctx = gp_native_context(graph->context, graph->partition);
    TRY(CU(cuGraphAddNode, &it.node->native, graph->native, it.place.after, NULL, after_count, &params));
    for (size_t i = 0; i < count; i++)
        it.node->bodies[it.node->body_count++] = bodies[i]->native = params.conditional.phGraph_out[i];
    condition->has_branch = true;
    return gp_node_add_finish(&it, out);
}

gpuc_status gpuc_graph_add_branch(gpuc_graph graph, const gpuc_node *after, size_t after_count, gpuc_branch branch,
                                  uint64_t condition, gpuc_graph *bodies, size_t body_count, gpuc_node *node)
{
    OUTPUT(node);
    REQUIRE_POINTER(bodies);
    CHECK(body_count <= GPUC_MAX_BODIES, GPUC_ERROR_LIMIT, "body_count is %zu, and the limit is %d", body_count,
          GPUC_MAX_BODIES);
    memset(bodies, 0, body_count * sizeof *bodies);
    gpuc_status status = add_branch(graph, after, after_count, branch, condition, bodies, body_count, node);
    for (size_t i = 0; i < body_count && status != GPUC_OK; i++) {
        gp_handle_destroy(bodies[i].id, GP_GRAPH);
        bodies[i].id = 0;
    }
    return status;
}
