#include "check/check.h"
#include "driver/graph.h"

struct node_order {
    struct graph_order *run;
    unsigned number;     /* from 1 */
    uint64_t *ancestors; /* a bit for each number; its own and 0 are set */
};

struct graph_order {
    uint64_t id;
    struct node_order *nodes;
    uint64_t *bits;
    uint64_t *unordered; /* a bit for each number: another node comes neither before nor after it */
};

static bool has_bit(const uint64_t *bits, size_t number)
{
    return bits[number / 64] >> number % 64 & 1;
}

static void note_unordered(const struct node_order *node)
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

struct graph_order *sim_order_graph(CUgraph graph)
{
    if (sim_settings[SETTING_ALLOW] & ALLOW_RACES || graph->count > MOST_NODES || is_chain(graph))
        return NULL;
    size_t words = graph->count / 64 + 1;
    struct graph_order *order = ptx_zeroed(1, sizeof *order);
    static uint64_t last_id;
    order->id = ++last_id;
    order->nodes = ptx_zeroed(graph->count, sizeof *order->nodes);
    order->bits = ptx_zeroed(graph->count * words, sizeof *order->bits);
    order->unordered = ptx_zeroed(words, sizeof *order->unordered);
    for (size_t i = 0; i < graph->count; i++) {
        struct node_order *node = &order->nodes[i];
        *node = (struct node_order){order, i + 1, order->bits + i * words};
        node->ancestors[0] = 1;
        node->ancestors[node->number / 64] |= 1ULL << node->number % 64;
        for (size_t j = 0; j < graph->nodes[i]->after_count; j++)
            for (size_t word = 0; word < words; word++)
                node->ancestors[word] |= order->nodes[graph->nodes[i]->after[j]].ancestors[word];
        note_unordered(node);
    }
    return order;
}

void sim_free_graph_order(struct graph_order *order)
{
    if (!order)
        return;
    free(order->nodes);
    free(order->bits);
    free(order->unordered);
    free(order);
}

const struct node_order *sim_order_of_node(const struct graph_order *order, size_t index)
{
    return has_bit(order->unordered, index + 1) ? &order->nodes[index] : NULL;
}

struct node_name sim_name_node(const struct node_order *node)
{
    return node ? (struct node_name){node->run->id, node->number} : (struct node_name){0};
}

bool sim_runs_beside(const struct node_order *node, struct node_name other)
{
    return node && node->run->id == other.run && !has_bit(node->ancestors, other.number) &&
           !has_bit(node->run->nodes[other.number - 1].ancestors, node->number);
}
