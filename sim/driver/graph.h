/*
 * A graph is a list of operations to be queued, with edges. An exec is a deep copy of one. In a copy, every edge
 * leads to a later node, unless the graph has a cycle.
 */
#pragma once

#include "sim.h"

struct CUgraphNode_st {
    struct object object;
    CUgraph graph;
    size_t index;
    size_t *after, after_count; /* indices */
    struct op *op;              /* or null */
    CUevent event;
    bool records; /* the event, instead of waiting for it */
    struct condition *condition;
    CUgraphConditionalNodeType branch;
    CUgraph *bodies; /* with no condition, the one child */
    size_t body_count;
    CUuserObject allocation; /* that it makes or frees */
    bool frees;
    void **lent_params;   /* that cuGraphKernelNodeGetParams has given out */
    CUgraphNode original; /* in a copy */
    bool is_programmatic; /* its edges from kernels are. It starts after them all the same, as it may */
    bool is_disabled;
    bool is_loose; /* it was captured, and is not yet known to lead to the end of the capture */
};

struct CUgraph_st {
    struct object object;
    CUgraphNode *nodes;
    size_t count;
    CUuserObject *owned;
    size_t owned_count;
    struct condition *conditions;
    bool is_singular; /* has allocations or branches, and so cannot be copied but for one exec */
    CUgraphExec exec; /* the latest */
};

struct condition {
    struct object object;
    unsigned value, initial;
    bool is_reset; /* to that, at the start of each run */
    CUgraph graph;
    struct condition *next, *older; /* in its graph; among all */
};

/* The first parameters of the calls that add a node. */
#define PLACE CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count

/* sim_use() of a graph, a node or an exec, of which a null one is an invalid value. */
static inline CUresult sim_use_part(const void *part)
{
    return part ? sim_use(part) : CUDA_ERROR_INVALID_VALUE;
}

/* graph.c */

CUgraph sim_new_graph(CUcontext context);
CUgraph sim_copy_graph(CUgraph graph);
void sim_destroy_graph(CUgraph graph);
struct op *sim_copy_op(const struct op *op);

/* Destroys and frees the copy of an exec or a run, of which the program has no handle. */
void sim_delete_graph(CUgraph graph);

/* Takes over the operation, which may be null. */
CUresult sim_add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, struct op *op);

/* graph_edges.c */

/* The place of each node in an order in which the edges lead forward, as far as there is one. The caller frees it. */
size_t *sim_sort_nodes(CUgraph graph);

/* Of a copy. */
bool sim_has_cycle(CUgraph graph);

CUresult sim_check_plain_edges(const CUgraphEdgeData *edges, size_t count);

/* graph_query.c */

CUgraphNodeType sim_type_of(CUgraphNode node);

/* In a copy of its graph, or in a body within that. Null if there is none. */
CUgraphNode sim_copy_of(CUgraph graph, CUgraphNode original);

/* launch.c: enters the driver itself. */
CUresult sim_add_kernel(PLACE, const CUgraphEdgeData *edges, const CUDA_KERNEL_NODE_PARAMS *params);

/* graph_memory.c */

CUuserObject sim_retain_user_object(CUuserObject object);
void sim_release_user_object(CUuserObject object, unsigned count);

/* Makes the node an allocation. The memory is there for as long as the graph or a copy is, or it is unfreed. */
CUresult sim_allocate_in_graph(CUgraphNode node, size_t size, CUdeviceptr *address);

/* Null unless a graph's allocation starts there. */
CUuserObject sim_find_allocation(CUdeviceptr address);
void sim_free_in_graph(CUgraphNode node, CUuserObject allocation);

/* For one that a run has left unfreed. With a null stream, at once. */
CUresult sim_free_allocation(CUuserObject allocation, CUstream stream);

/* Before a run: notes what it allocates and frees. */
CUresult sim_note_allocations(CUgraph graph, bool frees_first);

/* words.c. A fill with 2-byte elements that an exec has changed is right only in the first run after each patch. */

void sim_replace_fill(const struct op *old, struct op *new, bool is_update);
void sim_note_fill_runs(struct op *op);

/* branch.c */

CUresult sim_add_branch(PLACE, CUDA_CONDITIONAL_NODE_PARAMS *branch);

/* For a kernel. False if the handle is none. */
bool sim_set_condition(uint64_t handle, unsigned value);

/* exec.c */

/* Turns a node into the exec's copy of it. */
CUresult sim_find_in_exec(CUgraphExec exec, CUgraphNode *node);

/* Takes over the operation. */
CUresult sim_set_node(CUgraphExec exec, CUgraphNode node, struct op *op);

/* Gives a copy the parameters of a graph of the same shape. */
CUresult sim_update_copy(CUgraph *copy, CUgraph graph, CUgraphExecUpdateResultInfo *info);
