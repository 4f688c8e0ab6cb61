/*
 * A scenario makes plain calls, which the mode sees to, and checks its results. Those of support/gpu.h go past it.
 * Keep each short: it runs once for every driver call in it.
 */
#pragma once

#include "tried.h" /* first, so that the macros of the harness use the stand-ins */

#include "support/gpu.h"
#include "sweep/visit.h"

#define SCENARIO(name)                                        \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        static struct scenario it = {#name, name, NULL};      \
        it.next = scenarios;                                  \
        scenarios = &it;                                      \
    }                                                         \
    static void name(void)

/* Before a call whose header says that it uses something up even if it fails. */
#define FINAL remarks.is_final = true
