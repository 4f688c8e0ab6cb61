/* What graphs own: user objects, and allocations. */
#include "graph.h"
#include "memory.h"

struct CUuserObject_st {
    struct object object;
    unsigned references;
    CUhostFn destroy;
    void *data;
    struct region *region; /* if it stands for a graph's allocation */
    bool is_unfreed;       /* which counts as a reference */
};

struct free_op {
    struct op op;
    CUuserObject allocation;
};

/* The bytes of the allocations of graphs, by device; the most since the program reset that. */
static cuuint64_t used[SIM_MAX_DEVICES], peak_used[SIM_MAX_DEVICES], peak_reserved[SIM_MAX_DEVICES];

void sim_release_user_object(CUuserObject object, unsigned count)
{
    if ((object->references -= count))
        return;
    object->object.alive = false;
    if (object->region)
        used[object->region->device] -= object->region->size;
    if (object->region && sim_is_alive(object->region))
        sim_remove_region(object->region);
    if (object->destroy)
        sim_call_later(object->destroy, object->data);
}

API(cuUserObjectCreate, 11030, CUuserObject *out, void *data, CUhostFn destroy, unsigned references, unsigned flags)
{
    ENTER(0);
    VALID(out);
    VALID(destroy && references && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    *out = sim_new(sizeof **out, NULL);
    (*out)->references = references;
    (*out)->destroy = destroy;
    (*out)->data = data;
    return CUDA_SUCCESS;
}

API(cuUserObjectRelease, 11030, CUuserObject object, unsigned count)
{
    ENTER(GIVES_BACK);
    TRY(sim_use(object));
    VALID(count && count <= object->references);
    sim_release_user_object(object, count);
    return CUDA_SUCCESS;
}

API(cuUserObjectRetain, 11030, CUuserObject object, unsigned count)
{
    ENTER(0);
    TRY(sim_use(object));
    VALID(count && count <= INT32_MAX - object->references);
    object->references += count;
    return CUDA_SUCCESS;
}

/* The graph lists the object once for each reference. */
API(cuGraphRetainUserObject, 11030, CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    enum { MOST = 1 << 20 };
    ENTER(0);
    TRY(sim_use_part(graph));
    TRY(sim_use(object));
    VALID(count && flags <= CU_GRAPH_USER_OBJECT_MOVE);
    CHECK(count <= MOST, sim_unmodelled("millions of references to a user object"));
    while (count--)
        PTX_APPEND(graph->owned, graph->owned_count, flags ? object : sim_retain_user_object(object));
    return CUDA_SUCCESS;
}

API(cuGraphReleaseUserObject, 11030, CUgraph graph, CUuserObject object, unsigned count)
{
    ENTER(GIVES_BACK);
    TRY(sim_use_part(graph));
    TRY(sim_use(object));
    unsigned held = 0;
    for (size_t i = 0; i < graph->owned_count; i++)
        held += graph->owned[i] == object;
    VALID(count && count <= held);
    for (size_t i = graph->owned_count, left = count; left; i--)
        if (graph->owned[i - 1] == object) {
            graph->owned[i - 1] = graph->owned[--graph->owned_count];
            left--;
        }
    sim_release_user_object(object, count);
    return CUDA_SUCCESS;
}

CUuserObject sim_retain_user_object(CUuserObject object)
{
    object->references++;
    return object;
}

CUresult sim_allocate_in_graph(CUgraphNode node, size_t size, CUdeviceptr *address)
{
    CUgraph graph = node->graph;
    struct region *region;
    TRY(sim_charge_memory(REGION_DEVICE, size, graph->object.context->device, graph->object.context, &region));
    int device = region->device;
    used[device] += size;
    peak_used[device] = used[device] > peak_used[device] ? used[device] : peak_used[device];
    peak_reserved[device] = used[device] > peak_reserved[device] ? used[device] : peak_reserved[device];
    CUuserObject owner = sim_new(sizeof *owner, NULL);
    owner->references = 1;
    owner->region = region;
    owner->object.implicit = owner->region->object.implicit = true;
    node->allocation = owner->region->in_graph = owner;
    PTX_APPEND(graph->owned, graph->owned_count, owner);
    graph->is_singular = true;
    *address = owner->region->address;
    return CUDA_SUCCESS;
}

CUuserObject sim_find_allocation(CUdeviceptr address)
{
    const struct region *region = sim_region_at(address);
    return region && region->address == address ? region->in_graph : NULL;
}

void sim_free_in_graph(CUgraphNode node, CUuserObject allocation)
{
    node->allocation = allocation;
    node->frees = node->graph->is_singular = true;
    PTX_APPEND(node->graph->owned, node->graph->owned_count, sim_retain_user_object(allocation));
}

static void end_free(struct op *op)
{
    sim_release_user_object(((struct free_op *)op)->allocation, 1);
}

CUresult sim_free_allocation(CUuserObject allocation, CUstream stream)
{
    VALID(allocation->is_unfreed);
    allocation->is_unfreed = false;
    if (!stream) {
        sim_release_user_object(allocation, 1);
        return CUDA_SUCCESS;
    }
    struct free_op *op = sim_op(sizeof *op, NULL);
    op->op.end = end_free;
    op->allocation = allocation;
    return sim_enqueue(stream, op);
}

CUresult sim_note_allocations(CUgraph graph, bool frees_first)
{
    for (size_t i = 0; i < graph->count; i++) {
        CUuserObject allocation = graph->nodes[i]->allocation;
        if (allocation && graph->nodes[i]->frees) {
            TRY(sim_free_allocation(allocation, NULL)); /* the run holds it */
        } else if (allocation) {
            VALID(!allocation->is_unfreed || frees_first);
            allocation->references += !allocation->is_unfreed;
            allocation->is_unfreed = true;
        }
    }
    return CUDA_SUCCESS;
}

API(cuGraphAddMemAllocNode, 11040, PLACE, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(sim_use_part(graph));
    VALID(params && params->bytesize && params->poolProps.location.id == graph->object.context->device);
    TRY(sim_add_node(node, graph, after, count, NULL));
    return sim_allocate_in_graph(*node, params->bytesize, &params->dptr);
}

API(cuGraphAddMemFreeNode, 11040, PLACE, CUdeviceptr address)
{
    ENTER(0);
    VALID(sim_find_allocation(address));
    TRY(sim_add_node(node, graph, after, count, NULL));
    sim_free_in_graph(*node, sim_find_allocation(address));
    return CUDA_SUCCESS;
}

API(cuDeviceGraphMemTrim, 11040, CUdevice device)
{
    ENTER(GIVES_BACK); /* nothing is kept for later graphs, so there is nothing to trim */
    DEVICE(device);
    return CUDA_SUCCESS;
}

API(cuGraphMemAllocNodeGetParams, 11040, CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    ENTER(0);
    TRY(sim_use_part(node));
    VALID(params && sim_type_of(node) == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    const struct region *region = node->allocation->region;
    *params = (CUDA_MEM_ALLOC_NODE_PARAMS){
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = region->device}},
        .bytesize = region->size,
        .dptr = region->address};
    return CUDA_SUCCESS;
}

API(cuGraphMemFreeNodeGetParams, 11040, CUgraphNode node, CUdeviceptr *address)
{
    ENTER(0);
    TRY(sim_use_part(node));
    VALID(address && sim_type_of(node) == CU_GRAPH_NODE_TYPE_MEM_FREE);
    *address = node->allocation->region->address;
    return CUDA_SUCCESS;
}

API(cuDeviceGetGraphMemAttribute, 11040, CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER(0);
    DEVICE(device);
    VALID(value && attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    *(cuuint64_t *)value = attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH       ? peak_used[device]
                           : attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH ? peak_reserved[device]
                                                                              : used[device];
    return CUDA_SUCCESS;
}

API(cuDeviceSetGraphMemAttribute, 11040, CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER(0);
    DEVICE(device);
    VALID(value && !*(cuuint64_t *)value &&
          (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH));
    (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ? peak_used : peak_reserved)[device] = used[device];
    return CUDA_SUCCESS;
}
