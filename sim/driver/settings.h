/* What a user can choose. Each setting is an option of gpuc-sim, which hands it to the driver in the environment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SIM_MAX_DEVICES = 8 };

enum setting_id {
    SETTING_DEVICES,
    SETTING_MEMORY,
    SETTING_VERSION,
    SETTING_CAPABILITY,
    SETTING_FAIL,
    SETTING_THREADS,
    SETTING_PATIENCE,
    SETTING_ALLOW,
    SETTING_FAST,
    SETTING_KEEP_GOING,
    SETTING_EXIT_STATUS,
    SETTING_STRICT,
    SETTING_SUPPRESS,
    SETTING_COUNT
};

/* The bits of SETTING_ALLOW. */
enum { ALLOW_RACES = 1, ALLOW_BARRIERS = 2, ALLOW_UNDEFINED = 4 };

extern const struct setting {
    const char *option, *variable, *argument, *help; /* an option with no argument sets its variable to 1 */
    const char *expected;                            /* for an error message */
    bool (*parse)(const char *text, uint64_t *value);
    uint64_t least, most, initial;
} sim_setting_list[SETTING_COUNT];

/* False if the text is not a valid value. */
bool sim_parse_setting(const struct setting *setting, const char *text, uint64_t *value);
