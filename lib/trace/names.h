/* The subject under which a piece of the device's work is logged. */
#pragma once

#include "driver/driver.h"

uint32_t gp_subject_of_kernel(CUfunction function);
uint32_t gp_subject_of_exec(CUgraphExec exec);
uint32_t gp_subject_of_copy(CUdeviceptr to, CUdeviceptr from);
uint32_t gp_subject_of_box(const CUDA_MEMCPY3D *box);

/* For a new trace, or a new label. */
void gp_names_forget(void);
