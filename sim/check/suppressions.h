/* A file of reports to leave out. Each line has a kind of report and a pattern for a kernel's name. */
#pragma once

#include "engine/finding.h"

#include <stddef.h>

struct suppression {
    enum ptx_finding_kind kind; /* PTX_FINDING_KINDS for any */
    struct suppression *next;
    char pattern[];
};

/* Adds to the list, which lasts for good. False, with why, if the file is not right. */
bool sim_read_suppressions(const char *path, struct suppression **list, char *why, size_t why_size);
