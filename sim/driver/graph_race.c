#include "graph_race.h"

#include "module.h"

#include <stdatomic.h>
#include <stdio.h>

enum { MOST_NODES = 8192 };

/* For each way to touch it, the number of a node, from 1. Of several that may run at once, it is the first. */
struct byte_users {
    _Atomic uint16_t nodes[TOUCHES];
};

struct node_watch {
    struct graph_watch *run;
    uint16_t number;
    uint64_t *ancestors; /* a bit for each number; its own and 0 are set */
};

struct graph_watch {
    CUgraph graph;
    struct node_watch *nodes;
    uint64_t *bits;
    uint64_t *unordered; /* a bit for each number: another node comes neither before nor after it */
    struct shadow {
        const void *memory;
        struct byte_users *users;
    } * shadows;
    size_t shadow_count;
};

static bool has_bit(const uint64_t *bits, size_t number)
{
    return bits[number / 64] >> number % 64 & 1;
}

static void note_unordered(const struct node_watch *node)
{
    size_t last = node->number / 64;
    uint64_t own = 1ULL << node->number % 64, any = 0;
    for (size_t word = 0; word <= last; word++) {
        uint64_t beside = ~node->ancestors[word] & (word < last ? UINT64_MAX : own - 1);
        node->run->unordered[word] |= beside;
        any |= beside;
    }
    node->run->unordered[last] |= any ? own : 0;
}

static bool is_chain(CUgraph graph)
{
    for (size_t i = 1; i < graph->count; i++)
        if (graph->nodes[i]->after_count != 1 || graph->nodes[i]->after[0] != i - 1)
            return false;
    return true;
}

struct graph_watch *sim_watch_graph(CUgraph graph)
{
    if (sim_settings[SETTING_ALLOW] & ALLOW_RACES || graph->count > MOST_NODES || is_chain(graph))
        return NULL;
    size_t words = graph->count / 64 + 1;
    struct graph_watch *watch = ptx_zeroed(1, sizeof *watch);
    watch->graph = graph;
    watch->nodes = ptx_zeroed(graph->count, sizeof *watch->nodes);
    watch->bits = ptx_zeroed(graph->count * words, sizeof *watch->bits);
    watch->unordered = ptx_zeroed(words, sizeof *watch->unordered);
    for (size_t i = 0; i < graph->count; i++) {
        struct node_watch *node = &watch->nodes[i];
        *node = (struct node_watch){watch, i + 1, watch->bits + i * words};
        node->ancestors[0] = 1;
        node->ancestors[node->number / 64] |= 1ULL << node->number % 64;
        for (size_t j = 0; j < graph->nodes[i]->after_count; j++)
            for (size_t word = 0; word < words; word++)
                node->ancestors[word] |= watch->nodes[graph->nodes[i]->after[j]].ancestors[word];
        note_unordered(node);
    }
    return watch;
}

void sim_free_watch(struct graph_watch *watch)
{
    if (!watch)
        return;
    while (watch->shadow_count)
        free(watch->shadows[--watch->shadow_count].users);
    free(watch->shadows);
    free(watch->nodes);
    free(watch->bits);
    free(watch->unordered);
    free(watch);
}

struct node_watch *sim_watch_node(struct graph_watch *watch, size_t index)
{
    return has_bit(watch->unordered, index + 1) ? &watch->nodes[index] : NULL;
}

struct byte_users *sim_users_of(const struct node_watch *node, const struct region *region)
{
    struct graph_watch *watch = node->run;
    const void *memory = region->physical ? (const void *)region->physical : region;
    for (size_t i = 0; i < watch->shadow_count; i++)
        if (watch->shadows[i].memory == memory)
            return watch->shadows[i].users;
    struct shadow shadow = {memory, ptx_zeroed(region->size, sizeof(struct byte_users))};
    PTX_APPEND(watch->shadows, watch->shadow_count, shadow);
    return shadow.users;
}

static const char *name_of(CUgraphNode node)
{
    if (!node->op)
        return "a child graph";
    if (node->op->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return ((const struct launch *)node->op)->kernel->symbol->name;
    return node->op->type == CU_GRAPH_NODE_TYPE_MEMCPY ? "a copy" : "a fill";
}

bool sim_touch(const struct node_watch *node, struct byte_users *users, size_t offset, size_t size, enum touch touch,
               char *why, size_t why_size)
{
    for (struct byte_users *byte = users + offset; byte < users + offset + size; byte++)
        for (enum touch earlier = 0; earlier < TOUCHES; earlier++) {
            unsigned other = atomic_load_explicit(&byte->nodes[earlier], memory_order_relaxed);
            if (has_bit(node->ancestors, other)) {
                if (earlier == touch && other != node->number)
                    atomic_store_explicit(&byte->nodes[touch], node->number, memory_order_relaxed);
            } else if (earlier != touch || touch == TOUCH_WRITE) {
                snprintf(why, why_size,
                         "node %u of the graph (%.150s) %s, with no edge between that and node %u;\n"
                         "  in a batch, a mark of one of them leaves out those bytes, or calls a write a read",
                         other, name_of(node->run->graph->nodes[other - 1]), earlier == TOUCH_READ ? "reads" : "writes",
                         node->number);
                return false;
            }
        }
    return true;
}

void sim_touch_bytes(const struct op *op, CUdeviceptr address, size_t size, enum touch touch)
{
    char why[400];
    CUcontext context = op->stream->object.context;
    for (const struct region *region; op->watch && size && !context->fault && (region = sim_region_at(address));) {
        size_t offset = address - region->address, part = size < region->size - offset ? size : region->size - offset;
        if (!sim_touch(op->watch, sim_users_of(op->watch, region), offset, part, touch, why, sizeof why)) {
            sim_report("racing %s of %zu bytes at global address 0x%llx\n  which %s\n  in %s",
                       touch == TOUCH_READ ? "read" : "write", part, address, why,
                       name_of(op->watch->run->graph->nodes[op->watch->number - 1]));
            context->fault = CUDA_ERROR_LAUNCH_FAILED;
        }
        address += part;
        size -= part;
    }
}
