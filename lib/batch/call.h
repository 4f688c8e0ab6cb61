/* The forms of a recorded call, and what the driver is told for each. */
#pragma once

#include "batch/part.h"
#include "graph/node_params.h"

enum gp_recorded_kind { GP_RECORDED_LAUNCH, GP_RECORDED_TRANSFER, GP_RECORDED_BOX };

enum { GP_WORD = sizeof(uint64_t) };

/* Followed by the attributes, and then by each argument: its size in a word, and its bytes, padded to whole words. */
struct gp_recorded_launch {
    struct gp_recorded_call head;
    CUfunction function;
    /* Of the key that it was captured for, or 0. Then one argument holds them all. Under another key, an equal
     * `function` may be another kernel. */
    uint64_t key_serial;
    uint32_t grid[3], block[3], shared_size;
    uint16_t arg_count;
    uint8_t attribute_count;
    bool is_programmatic;
    uint64_t rest[];
};

struct gp_recorded_transfer {
    struct gp_recorded_call head;
    struct gp_transfer transfer;
};

/* A foreign copy of more than one row, or of an array. No patch can change one, so its shape covers all of it. */
struct gp_recorded_box {
    struct gp_recorded_call head;
    CUDA_MEMCPY3D copy;
};

static inline size_t gp_words_for(size_t size)
{
    return (size + GP_WORD - 1) / GP_WORD;
}

/* Null unless it is one. */
static inline const struct gp_recorded_launch *gp_as_launch(const struct gp_recorded_call *call)
{
    return call->kind == GP_RECORDED_LAUNCH ? (const struct gp_recorded_launch *)call : NULL;
}

/* False if no batch can take it. */
bool gp_call_from_transfer(const struct gp_transfer *transfer, struct gp_recorded_transfer *call);

/* "launch of rope". */
void gp_call_name(const struct gp_recorded_call *call, char *name, size_t size);

/* With no graph. The context is current. */
gpuc_status gp_call_queue(const struct gp_recorded_call *call, const struct gp_context *context, CUstream stream);

/* These are as in node_params.h. A kernel gets the window unless it has its own. */
CUresult gp_call_add_node(const struct gp_recorded_call *call, struct gp_node_place place, CUcontext context,
                          const CUstreamAttrValue *window, CUgraphNode *node);
CUresult gp_call_patch_node(const struct gp_recorded_call *call, CUgraphExec exec, CUgraphNode node, CUcontext context);
