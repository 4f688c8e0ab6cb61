#pragma once

#include "vector/vector.h"

/* Runs an instruction that may name a row with undefined bits. It may have no active lanes. */
void OWN(follow)(struct warp *warp, const struct instruction *in);
