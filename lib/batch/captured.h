/* The work of a foreign call, read from its captured graph into recorded calls. */
#pragma once

#include "batch/call.h"

#define GP_FOREIGN_PLAIN(why) "a foreign call went plain, as " why

struct gp_captured {
    struct gp_captured *next; /* once it is retired */
    /* Emptied. It is kept since a library may have tied the life of what its kernels use to it, by user objects. */
    CUgraph graph;
    uint64_t serial;
    struct gp_calls calls; /* which lie in this allocation, after the identity */
    size_t identity_size;
    char identity[]; /* see keys.h */
};

/*
 * Appends the graph's work to `calls`, whose bytes the caller frees. `sort` goes into their shapes. Gives why the graph
 * cannot stand for the function, or null. The stream's context is current.
 */
const char *gp_captured_read(CUgraph graph, const struct gp_stream *stream, uint64_t sort, uint64_t serial,
                             struct gp_calls *calls);

/* Takes over the graph, unless it gives null for want of memory. The identity is left to fill in. */
struct gp_captured *gp_captured_create(CUgraph graph, uint64_t serial, const struct gp_calls *calls,
                                       size_t identity_size);

/* About what the host has spent on one. */
size_t gp_captured_size(size_t calls_size, size_t identity_size);

/* Frees it, and those after it. */
void gp_captured_free(struct gp_captured *captured, bool is_context_lost);

/* False if they are equal. Otherwise says how the first call that differs does. */
bool gp_calls_differ(const struct gp_calls *old, const struct gp_calls *now, char *text, size_t size);
