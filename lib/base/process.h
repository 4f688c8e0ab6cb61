/* What a process and whoever suspends it must know of each other. Others find it among the fds in /proc. */
#pragma once

#include "base/error.h"

#include <gpuc/device.h>
#include <stdatomic.h>

struct gp_process {
    _Atomic uint64_t suspension;       /* not 0 while it is suspended, and another number each time */
    _Atomic uint64_t fragile_calls;    /* that are under way: see driver/suspension.c */
    _Atomic uint64_t obstacles;        /* objects that rule out a checkpoint */
    uint64_t needed[GPUC_MAX_DEVICES]; /* the free MiB that a restore needs, in nvidia-smi's order of devices */
};

/* This one's. Others can find it once the driver is loaded. */
extern struct gp_process *gp_process;

/* Where the process may have no such file, as under a limit of 0 on their size, only it knows its page. */
void gp_process_publish(void);

/* Another process that has no libgpuc gets one that only this process knows. */
gpuc_status gp_process_open(int pid, struct gp_process **process);
void gp_process_close(struct gp_process **process);
