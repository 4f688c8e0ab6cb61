/* Graphs as a whole: made empty or by a capture, looked at, and destroyed. */
#include "graph/graph.h"

#include "base/desc.h"
#include "base/output.h"

#include <fcntl.h>
#include <gpuc/native.h>

static void destroy_native(const struct gp_graph *graph)
{
    IN_CONTEXT_TO_FREE(graph->context);
    CU(cuGraphDestroy, graph->native);
}

static void finalize_graph(void *object)
{
    struct gp_graph *graph = object;
    if (graph->native && !graph->is_wrapped)
        destroy_native(graph);
    while (graph->node_count)
        gp_handle_destroy(graph->nodes[--graph->node_count]->id, GP_NODE);
    pthread_rwlock_destroy(&graph->lock);
    free(graph->nodes);
    free(graph->conditions);
    gp_release(graph->captured);
}

static const struct gp_class graph_class = {GP_GRAPH, sizeof(struct gp_graph), finalize_graph};
static const struct gp_class body_class = {GP_GRAPH, sizeof(struct gp_graph), NULL};

gpuc_status gp_graph_new(struct gp_context *context, struct gp_partition *partition, uint64_t serial,
                         struct gp_graph **out)
{
    TRY(gp_object_create(&graph_class, partition ? &partition->object : &context->object, out));
    struct gp_graph *graph = *out;
    graph->context = context;
    graph->partition = partition;
    graph->root = graph;
    pthread_rwlock_init(&graph->lock, NULL);
    graph->serial = serial;
    return GPUC_OK;
}

gpuc_status gp_graph_new_body(struct gp_graph *graph, struct gp_graph **out)
{
    TRY(gp_object_create(&body_class, graph->root, out));
    struct gp_graph *body = *out;
    body->context = graph->context;
    body->partition = graph->partition;
    body->root = graph->root;
    return GPUC_OK;
}

gpuc_status gpuc_graph_create(gpuc_context handle, const gpuc_graph_desc *given, gpuc_graph *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_graph_desc, desc, given, 0);
    struct gp_partition *partition;
    TRY(gp_partition_resolve(desc.partition, context, &partition));
    IN_CONTEXT(context);
    OWNED(struct gp_graph) graph = NULL;
    TRY(gp_graph_new(context, partition, gp_graph_serial(), &graph));
    TRY(CU(cuGraphCreate, &graph->native, 0));
    return gp_handle_publish(&graph, &out->id);
}

gpuc_status gpuc_graph_wrap(gpuc_context handle, CUgraph native, gpuc_graph *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(native);
    OWNED(struct gp_graph) graph = NULL;
    TRY(gp_graph_new(context, NULL, gp_graph_serial(), &graph));
    TRY(gp_graph_refs_create(graph->serial, &graph->captured));
    graph->captured->has_wait = true; /* for all we know */
    graph->native = native;
    graph->is_wrapped = true;
    return gp_handle_publish(&graph, &out->id);
}

/* Moves out one of the root's lists of refs, counting from 0; false if there is no such number. */
static bool take_refs(struct gp_graph *graph, size_t number, struct gp_graph_refs **refs)
{
    LOCK_GRAPH(graph);
    if (number > graph->node_count)
        return false;
    struct gp_graph_refs **place = number ? &graph->nodes[number - 1]->refs : &graph->captured;
    *refs = *place && (*place)->has_comm ? NULL : *place;
    if (*refs)
        *place = NULL;
    return true;
}

/* Execs hold the graph for its nodes. They have their own hold on what it used, which they may since have let go. */
gpuc_status gpuc_graph_destroy(gpuc_graph handle)
{
    OWNED(struct gp_graph) graph = NULL;
    TRY(gp_handle_take(handle.id, GP_GRAPH, &graph));
    struct gp_graph_refs *refs;
    if (graph)
        graph->is_destroyed = true;
    for (size_t number = 0; graph && take_refs(graph, number, &refs); number++)
        gp_release(refs);
    return GPUC_OK;
}

gpuc_status gpuc_graph_get_native(gpuc_graph handle, CUgraph *native)
{
    OUTPUT(native);
    RESOLVE(graph, graph, handle);
    *native = graph->native;
    return GPUC_OK;
}

gpuc_status gpuc_graph_write_dot(gpuc_graph handle, const char *path)
{
    RESOLVE(graph, graph, handle);
    REQUIRE_POINTER(path);
    /* The driver would not say why it cannot write there. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (fd < 0)
        return gp_report_errno("cannot write %s", path);
    LOCK_GRAPH(graph);
    IN_CONTEXT(graph->context);
    WITHOUT_WRITE_SIGNALS(signals);
    return CU(cuGraphDebugDotPrint, graph->native, path, 0);
}

gpuc_status gp_graph_check_whole(const struct gp_graph *graph, const char *action)
{
    REQUIRE(graph->root == graph, "cannot %s the body of a branch by itself", action);
    CHECK(!graph->spoilt, GPUC_ERROR_INVALID_STATE, "cannot %s a graph in which adding a node failed halfway", action);
    for (size_t i = 0; i < graph->condition_count; i++)
        CHECK(graph->conditions[i].has_branch, GPUC_ERROR_INVALID_STATE,
              "cannot %s a graph with a condition that no branch uses", action);
    return GPUC_OK;
}

gpuc_status gp_graph_require_frees(const struct gp_graph *graph, const char *action)
{
    long unfreed = graph->captured ? graph->captured->allocations - graph->captured->frees : 0;
    for (size_t i = 0; i < graph->node_count; i++)
        unfreed += graph->nodes[i]->refs->allocations - graph->nodes[i]->refs->frees;
    CHECK(!unfreed, GPUC_ERROR_INVALID_STATE,
          "cannot %s a graph that does not free %ld of its allocations; only a new exec with "
          "GPUC_EXEC_KEEP_ALLOCATIONS takes one",
          action, unfreed);
    return GPUC_OK;
}

gpuc_status gp_graph_embed(const struct gp_graph *child, const struct gp_submission *work)
{
    REQUIRE(child->context->id == work->context->id, "the child and the graph belong to different contexts");
    TRY(gp_graph_check_whole(child, "embed"));
    TRY(gp_graph_require_frees(child, "embed"));
    for (size_t i = 0; i <= child->node_count; i++) {
        const struct gp_graph_refs *refs = i < child->node_count ? child->nodes[i]->refs : child->captured;
        REQUIRE(!child->condition_count && !(refs && (refs->allocations || refs->frees_others)),
                "a child cannot have allocations or branches");
        if (work->refs)
            TRY(gp_graph_refs_merge(work->refs, refs));
    }
    return child->partition ? gp_submission_hold(work, child->partition) : GPUC_OK;
}
