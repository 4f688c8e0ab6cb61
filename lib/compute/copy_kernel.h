/*
 * The kernel behind copy lists. Its runs travel in its argument, so they need no storage of their own: a stream, a
 * batch and a graph each keep a copy for as long as they need one.
 */
#pragma once

#include <stdint.h>

/* A warp copies one tile at a time. Tiles begin at multiples of GP_TILE_ALIGNMENT of the destination. */
enum { GP_TILE_SIZE = 2048, GP_TILE_ALIGNMENT = 128, GP_COPY_WARPS = 8 };

struct gp_copy_entry {
    uint64_t to, from;
    uint32_t size;
    uint32_t first_tile;
};

/* What fits in the 4 KB of arguments that every driver takes. A kernel for 10 runs launches faster. */
enum { GP_MOST_COPY_ENTRIES = 170 };

struct gp_copy_argument {
    uint32_t count, tiles;
    struct gp_copy_entry entries[GP_MOST_COPY_ENTRIES];
};

/* Defines gpuc_copy_10 and gpuc_copy_170. */
extern const char gp_copy_ptx[];
