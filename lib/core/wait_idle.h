/*
 * Waiting for all the work in a context, without holding up other threads or spoiling a capture.
 *
 * Some driver calls wait for the context themselves, and stop every other thread's launches meanwhile: cuMemFree and
 * its kin, cuArrayDestroy, cuModuleLoad, cuCtxSetLimit (tests/driver/blocking.c). So the streams that we know are
 * waited for first, through events, and such a call finds little or nothing left.
 */
#pragma once

#include "core/batch_hook.h"

/* While this lasts, the known streams have no outstanding wait and get none, so a stop cannot become a deadlock. */
struct gp_idle {
    struct gp_context *context;
    bool has_lock;
    bool has_seen_all; /* the work of streams that we do not know has been waited for too */
};

/* The context must be current, and the thread's capture mode relaxed. */
struct gp_idle gp_idle_begin(struct gp_context *context);
void gp_idle_end(struct gp_idle *idle);

#define WHILE_IDLE(name, context) \
    GP_CLEANUP(gp_idle_end) __attribute__((unused)) struct gp_idle name = gp_idle_begin(context)

/* Waits for the streams that we do not know too, before a call that is not promised to. */
gpuc_status gp_idle_wait_for_rest(struct gp_idle *idle);

gpuc_status gp_context_wait_idle(struct gp_context *context);

/*
 * Waits for every context that libgpuc knows on the devices in the mask: memory that belongs to a device may be in use
 * by any of them. Contexts that are lost or have faulted run nothing, and count as idle.
 */
gpuc_status gp_devices_wait_idle(uint64_t devices);

/* Runs the function as under WHILE_IDLE for every context. False, with no call, if one has work at the deadline. */
bool gp_run_while_all_idle(struct gp_deadline deadline, void (*function)(void));

/* After a handle has gone: deferred objects hold the context, so with no handle of it left they cannot stay. */
void gp_context_finish_deferred(struct gp_context *context);

/* Call this before the driver loads a module, with the context current. */
gpuc_status gp_prepare_to_load_module(struct gp_context *context);

/* For a new context, which is current; and for its finalizer, which waits one last time. */
void gp_wait_idle_start(struct gp_context *context);
void gp_wait_idle_stop(struct gp_context *context);
