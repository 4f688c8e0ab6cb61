/* The caller's functions, run on a thread of the driver. */
#pragma once

#include "core/stream.h"

struct gp_host_call {
    gpuc_host_fn function;
    void *data;
    gpuc_host_fn release;
};

/* The CUhostFn for a record. */
void gp_host_call_run(void *call);

/*
 * A record that lives as long as the graph, its copies and their runs. Set `release` once the node is added, since a
 * call that fails must leave the data alone.
 */
gpuc_status gp_host_call_attach(CUgraph graph, gpuc_host_fn function, void *data, struct gp_host_call **out);
