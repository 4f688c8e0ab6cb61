#include "graph/node_add.h"

static void finalize_node(void *object)
{
    struct gp_node *node = object;
    gp_release(node->refs);
    free(node->leads);
    free(node->bodies);
}

static const struct gp_class node_class = {GP_NODE, sizeof(struct gp_node), finalize_node};

gpuc_status gp_node_new(struct gp_graph *graph, gpuc_node_kind kind, struct gp_node **out)
{
    struct gp_graph *root = graph->root;
    RESERVE(root->nodes, root->node_room, root->node_count + 1);
    TRY(gp_object_create(&node_class, NULL, out));
    struct gp_node *node = *out;
    node->root = root;
    node->graph = graph->native;
    node->kind = kind;
    node->index = root->node_count;
    return gp_graph_refs_create(root->serial, &node->refs);
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

static gpuc_status find_place(struct gp_node_place *place, const gpuc_node *after, size_t count)
{
    CHECK(count <= GPUC_MAX_DEPENDENCIES, GPUC_ERROR_LIMIT, "a node comes after %zu others, and the limit is %d", count,
          GPUC_MAX_DEPENDENCIES);
    REQUIRE(after || !count, "`after` is a null pointer");
    if (!count)
        return GPUC_OK;
    CUgraphNode *natives; /* in order, and then sorted: an update pairs nodes by the order of their edges */
    ALLOCATE(natives, 2 * count);
    place->after = natives;
    place->after_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct gp_slot *slot = gp_handle_find(after[i].id, GP_NODE);
        CHECK(slot, GPUC_ERROR_INVALID_HANDLE, "the node in after[%zu] %s", i, gp_handle_problem(after[i].id, GP_NODE));
        const struct gp_node *node = slot->object;
        REQUIRE(node->graph == place->graph, "the node in after[%zu] belongs to another graph, or another body", i);
        natives[i] = natives[count + i] = node->native;
    }
    qsort(natives + count, count, sizeof(CUgraphNode), by_address);
    for (size_t i = count + 1; i < 2 * count; i++)
        REQUIRE(natives[i] != natives[i - 1], "`after` has the same node twice");
    return GPUC_OK;
}

/* Two graphs are locked in the order of their addresses. */
static gpuc_status enter(struct gp_node_add *it, gpuc_graph handle)
{
    struct gp_graph *graph, *child = it->child;
    it->is_mentioned = gp_labels_exist && gp_mention(handle.id);
    TRY(gp_handle_resolve(handle.id, GP_GRAPH, "graph", &graph));
    if (child) {
        REQUIRE(child->root == child, "cannot embed the body of a branch by itself");
        REQUIRE(child != graph->root, "a graph cannot be its own child");
    }
    bool is_child_first = child && (uintptr_t)child < (uintptr_t)graph->root;
    if (is_child_first)
        gp_graph_lock(child);
    it->graph = gp_graph_lock(graph);
    if (child && !is_child_first)
        gp_graph_lock(child);
    TRY(gp_scope_enter(&it->scope, graph->context));
    return gp_partition_enter(graph->partition, &it->entered);
}

gpuc_status gp_node_add_begin(struct gp_node_add *it, gpuc_graph handle, const gpuc_node *after, size_t after_count,
                              gpuc_node_kind kind, gpuc_node *out)
{
    OUTPUT(out);
    TRY(enter(it, handle));
    struct gp_graph *graph = it->graph, *root = graph->root;
    REQUIRE(graph == root || kind < GPUC_NODE_CALL, "%s cannot be in the body of a branch", gp_node_kind_name(kind));
    it->place.graph = graph->native;
    TRY(find_place(&it->place, after, after_count));
    OWNED(struct gp_node) created = NULL;
    TRY(gp_node_new(graph, kind, &created));
    struct gp_node *node = created;
    TRY(gp_handle_publish(&created, &node->id));
    it->node = node;
    it->work = (struct gp_submission){.context = graph->context, .partition = graph->partition, .refs = node->refs};
    return GPUC_OK;
}

gpuc_status gp_node_add_finish(struct gp_node_add *it, gpuc_node *out)
{
    struct gp_graph *root = it->graph->root;
    root->nodes[root->node_count++] = it->node;
    out->id = it->node->id;
    it->node = NULL;
    return GPUC_OK;
}

static void take_back(struct gp_node *node)
{
    for (size_t i = node->lead_count + 1; i-- > 0;)
        if (gp_node_native(node, i) && RAW(cuGraphDestroyNode, gp_node_native(node, i)) != CUDA_SUCCESS)
            node->root->spoilt = true;
}

void gp_node_add_leave(struct gp_node_add *it)
{
    free((void *)it->place.after);
    if (it->node)
        take_back(it->node);
    gp_partition_leave(&it->entered);
    gp_scope_leave(&it->scope);
    if (it->graph)
        gp_graph_unlock(&it->child);
    gp_graph_unlock(&it->graph);
    if (it->node)
        gp_handle_destroy(it->node->id, GP_NODE);
    gp_cleanup_mention(&it->is_mentioned);
}
