/* Checking a list of copies, and giving some of its runs to the driver. */
#pragma once

#include "memory/buffer.h"

#include <gpuc/copier.h>

struct gp_checked_run {
    CUdeviceptr to, from;
    size_t size;
    bool is_in_reach; /* of a kernel in the stream's context */
    bool has_host_side, is_on_host;
    bool is_of_device;  /* some side is VMM or pool memory, which belongs to no context */
    bool has_cuts;      /* as in gp_transfer */
    bool is_for_kernel; /* the caller's choice */
};

/* Checks all the runs for the work, and against each other. */
gpuc_status gp_copy_list_check(const struct gp_submission *work, const gpuc_copy_run *runs, size_t count,
                               struct gp_checked_run *checked);

struct gp_copy_counts {
    size_t batched, single;
};

/* Whether the driver would take a batched copy on the stream now. */
gpuc_status gp_copy_list_can_batch(struct gp_submission *work, bool *can_batch);

/* Submits those that are neither empty nor for the kernel: `batched` at most, if that is not 0, as batched copies. */
gpuc_status gp_copy_list_submit(struct gp_submission *work, const gpuc_copy_run *runs,
                                const struct gp_checked_run *checked, size_t count, size_t batched,
                                struct gp_copy_counts *counts);
