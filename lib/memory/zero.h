#pragma once

#include "memory/mapping.h"

/* Clears the whole of a new mapping, which the context's device may write, without waiting for any kernel. */
gpuc_status gp_mapping_zero(struct gp_context *context, const struct gp_mapping *mapping);
