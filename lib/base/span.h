#pragma once

#include <stdint.h>

/* Bytes that a call touches, at their home address (memory/alias.h). An empty span is all zeros. */
struct gp_span {
    uint64_t start, end;
    uint32_t call; /* its index in the part */
    uint32_t writes;
};

/* No buffer lies at the first addresses, so those can stand for memory that has no mark. */
enum { GP_FOREIGN_WORKSPACES = 1, GP_FOREIGN_CALLS = 2 };
