#include "compute/target.h"

#include <stdio.h>

static const char *const prefixes[] = {[GP_MACHINE_CODE] = "sm_", [GP_PTX_CODE] = "compute_", [GP_LTO_CODE] = "lto_"};

bool gp_target_parse(struct gp_bytes text, struct gp_target *target)
{
    enum { MAX_DIGITS = 4 };
    *target = (struct gp_target){0};
    for (size_t code = 0; code < GP_COUNT(prefixes); code++) {
        size_t start = strlen(prefixes[code]), at = start;
        if (text.size <= start || memcmp(text.data, prefixes[code], start) != 0)
            continue;
        struct gp_target found = {.code = code};
        for (; at < text.size && at < start + MAX_DIGITS && text.data[at] >= '0' && text.data[at] <= '9'; at++)
            found.architecture = 10 * found.architecture + text.data[at] - '0';
        if (at < text.size && (text.data[at] == 'a' || text.data[at] == 'f'))
            found.suffix = text.data[at++];
        if (found.architecture && at == text.size)
            *target = found;
    }
    return target->architecture;
}

gpuc_status gp_target_read(const char *architecture, struct gp_target *target)
{
    REQUIRE_POINTER(architecture);
    REQUIRE(gp_target_parse((struct gp_bytes){architecture, strlen(architecture)}, target),
            "\"%s\" is not an architecture, such as sm_90, sm_90a or compute_75", architecture);
    return GPUC_OK;
}

struct gp_target_name gp_target_name(struct gp_target target)
{
    struct gp_target_name name;
    snprintf(name.text, sizeof name.text, "%s%d%.1s", prefixes[target.code], target.architecture, &target.suffix);
    return name;
}

bool gp_target_fits(struct gp_target target, int architecture)
{
    if (target.suffix == 'a')
        return target.architecture == architecture;
    bool crosses_families = target.code != GP_MACHINE_CODE && !target.suffix;
    return target.architecture <= architecture && (crosses_families || target.architecture / 10 == architecture / 10);
}
