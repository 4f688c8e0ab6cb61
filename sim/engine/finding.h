/* What a program can do wrong and still go on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ptx_finding_kind {
    PTX_FOUND_BOUNDS,    /* if it goes on, a write is dropped and a read gives 0 */
    PTX_FOUND_ALIGNMENT, /* the same */
    PTX_FOUND_RACE,
    PTX_FOUND_BARRIER,
    PTX_FOUND_WAIT,           /* asynchronous work is not waited for */
    PTX_FOUND_UNDEFINED,      /* an undefined value decides something */
    PTX_FOUND_UNDEFINED_COPY, /* one reaches the host, as it may in a correct program */
    PTX_FOUND_STREAM_RACE,    /* the host finds this and the next */
    PTX_FOUND_LEAK,
    PTX_FINDING_KINDS
};

static inline const char *ptx_finding_name(enum ptx_finding_kind kind)
{
    static const char *const names[PTX_FINDING_KINDS] = {
        "bounds", "alignment", "race", "barrier", "wait", "undefined", "undefined-copy", "stream-race", "leak"};
    return names[kind];
}

struct ptx_finding {
    enum ptx_finding_kind kind;
    const char *kernel; /* its symbol */
    uint64_t place;     /* a hash of the kind, the kernel and the lines: the source's, or else those of the PTX */
    const char *text;
};
