/* The one seam: a trace replaces the functions in the driver's table with its own. */
#pragma once

#include "driver/driver.h"

/* The driver's own functions, for calls that are to stay out of the trace. */
extern struct gp_driver gp_untraced;

void gp_trace_intercept(bool on);

/* For a poll, which would flood a trace. */
CUresult gp_query_event_untraced(CUevent event);
