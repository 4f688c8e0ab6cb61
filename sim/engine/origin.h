/*
 * Where undefined values and blocks of the heap come from, in words. Both outlive launches and modules, so the process
 * keeps each text for good, and once.
 */
#pragma once

#include "engine/engine.h"

typedef uint16_t origin_id;
enum { NEVER_WRITTEN = 1, SWAPPED /* see isa/atomic.c */ };

/* Of the words, followed by the warp's kernel and instruction. */
origin_id ptx_origin_at(const struct warp *warp, const char *words);
const char *ptx_origin_text(origin_id origin);

/*
 * Where the worker keeps the origin that the warp's instruction gives to `subject`, to spare it the words. It holds 0
 * until it is set.
 */
origin_id *ptx_known_origin(struct warp *warp, const void *subject);
