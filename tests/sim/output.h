/* Keeps what the simulator writes to standard output or standard error. */
#pragma once

#include "support/harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

struct diversion {
    FILE *file;
    int saved, memory;
};

static inline struct diversion divert(FILE *file)
{
    struct diversion it = {file, dup(fileno(file)), memfd_create("output", 0)};
    fflush(file);
    MUST(dup2(it.memory, fileno(file)) >= 0);
    return it;
}

static inline void end_diversion(struct diversion it, char *text, size_t size)
{
    fflush(it.file);
    MUST(dup2(it.saved, fileno(it.file)) >= 0 && pread(it.memory, memset(text, 0, size), size - 1, 0) >= 0);
    close(it.memory);
    close(it.saved);
}
