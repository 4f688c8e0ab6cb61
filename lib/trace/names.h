/* The subject under which a piece of the device's work is logged. */
#pragma once

#include "driver/driver.h"

uint32_t gp_subject_of_kernel(CUfunction function);
uint32_t gp_subject_of_exec(CUgraphExec exec);
uint32_t gp_subject_of_copy(CUdeviceptr to, CUdeviceptr from);
uint32_t gp_subject_of_box(const CUDA_MEMCPY3D *box);

/*
 * The stream's handle, or 0. `context` is the driver's answer for the stream, and becomes that of the handle: of a
 * partition's stream, the driver names a context that ends with the partition.
 */
uint64_t gp_handle_of_stream(CUstream native, CUcontext *context);

/* Handles are known only while this is on. */
void gp_names_follow(bool on);

/* For a new label. */
void gp_names_forget(void);
