/* Waiting for all the work in a context, or on some devices, without spoiling a capture. */
#pragma once

#include "core/context.h"

gpuc_status gp_context_wait_idle(struct gp_context *context);

/*
 * Drains every context that libgpuc knows on the devices in the mask: memory that belongs to a device may be in use
 * by any of them. Contexts that are lost or have faulted run nothing, and count as drained.
 * Even with an empty mask it submits what batches have recorded, so that a free that follows waits for that too.
 */
gpuc_status gp_devices_wait_idle(uint64_t devices);

/* Call these before the driver loads code, for which it may wait for the device. */
gpuc_status gp_prepare_to_load_module(struct gp_context *context);
gpuc_status gp_prepare_to_load_kernel(struct gp_context *context);

/* Also marks as lost the contexts whose native handle this one has inherited. */
gpuc_status gp_context_register(struct gp_context *context);

/* Drains the context one last time, since gp_devices_wait_idle() will no longer find it. */
void gp_context_unregister(struct gp_context *context);
