/* What code was built for, such as sm_90a or compute_75. */
#pragma once

#include "base/error.h"
#include "compute/bytes.h"

enum gp_code { GP_MACHINE_CODE, GP_PTX_CODE, GP_LTO_CODE };

struct gp_target {
    enum gp_code code;
    int architecture; /* 90 for compute capability 9.0 */
    char suffix;      /* 'a' for that architecture alone, 'f' for its family, or 0 */
};

/* False, with a zeroed target, unless the whole text names one. */
bool gp_target_parse(struct gp_bytes text, struct gp_target *target);

/* The same for a caller's argument. */
gpuc_status gp_target_read(const char *architecture, struct gp_target *target);

struct gp_target_name {
    char text[24];
} gp_target_name(struct gp_target target);

/* A device of that architecture can run the code, or have it compiled. */
bool gp_target_fits(struct gp_target target, int architecture);

/* Of two suffixes, the one that leaves code fewer devices to run on. */
static inline char gp_narrower_suffix(char one, char other)
{
    return (char)(one == 'a' || !other ? one : other);
}
