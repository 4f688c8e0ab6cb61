/* The whole sweep on drivers that are older or newer, or lack one optional symbol. Each is met by a new process. */
#include "support/gpu.h"
#include "sweep/visit.h"

#include <stdio.h>

static const char *hidden;

static gpuc_status with_what_there_is(const struct function *function, uint64_t *words)
{
    gpuc_status status = attempt(function, words);
    if (status != GPUC_ERROR_DRIVER_TOO_OLD && status != GPUC_ERROR_NOT_SUPPORTED)
        return expect_success(function, status);
    int version;
    char message[2048];
    snprintf(message, sizeof message, "%s", gpuc_error_message());
    OK(gpuc_driver_get_version(&version));
    if (hidden ? !strstr(message, hidden) : version >= 13000 || !strstr(message, "CUDA 12"))
        complain(function, status, "should work, or name what the driver lacks");
    abandon();
}

ROLE(runs_the_sweep)
{
    hidden = getenv("GPUC_SIM_HIDE");
    int abandoned = 0;
    for (const struct scenario *it = start_sweep(); it; it = it->next)
        abandoned += !run_scenario(it, with_what_there_is);
    MUST(abandoned <= (hidden ? 4 : 6)); /* a feature's own, and no others */
    warnings = 0;
}

BARE_TEST(other_drivers_lack_only_their_own_features)
{
#define OPTIONAL(name, version) join(spawn("runs_the_sweep", "GPUC_SIM_HIDE=" #name));
#define IF_NEWER(name, version)       \
    if ((version) > GP_OLDEST_DRIVER) \
    OPTIONAL(name, version)
    GP_DRIVER_ENTRIES(IF_NEWER)
    GP_GRAPHICS_ENTRIES(OPTIONAL)
    for (int *version = (int[]){12000, 12040, 12080, 13000, 14000, 0}; *version; version++) {
        char setting[32];
        snprintf(setting, sizeof setting, "GPUC_SIM_VERSION=%d", *version);
        join(spawn("runs_the_sweep", setting));
    }
}
