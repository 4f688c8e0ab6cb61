#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes the array in the pointer variable at `pointer`, which has `*room` elements, hold at least `count`. */
bool gp_grow(size_t count, size_t size, size_t *room, void *pointer);
