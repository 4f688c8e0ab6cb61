/* Waiting, through markers, for the work on the streams that we know. The context is current, and the mode relaxed. */
#pragma once

#include "base/deadline.h"
#include "core/context.h"

/* Until the streams are past their outstanding waits. False if one is left at the deadline, or on failure. */
bool gp_await_known_waits(struct gp_shared_context *shared, struct gp_deadline deadline);

/* Until the work that they have now is done, or the deadline. What can get no marker is left to the driver's own wait.
 */
void gp_await_known_work(struct gp_shared_context *shared, struct gp_deadline deadline);

/* Syncs with each stream that is done by the deadline, as a pool needs to see its frees done. False if one is not. */
bool gp_sync_known_streams(struct gp_shared_context *shared, struct gp_deadline deadline);
