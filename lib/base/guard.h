/* The two places from which no call may reach the driver: a forked child, and a host function. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* Zero unless this is a forked child or some thread is in a host function, so the usual check is one load. */
extern atomic_uint gp_guard_alerts;

gpuc_status gp_guard_explain(void);

static inline gpuc_status gp_guard(void)
{
    return GP_UNLIKELY(atomic_load_explicit(&gp_guard_alerts, memory_order_relaxed)) ? gp_guard_explain() : GPUC_OK;
}

/* The same test, with no report. */
bool gp_guard_allows(void);

bool gp_guard_is_forked(void);

/* From now on, children of fork() are refused. */
gpuc_status gp_guard_watch_fork(void);

/* Runs a caller's function on a thread of the driver, with libgpuc closed to it. */
void gp_guard_call(void (*function)(void *), void *data);
