#include "base/kinds.h"

static const struct {
    const char *name, *mix_up;
} kinds[GP_KIND_END] = {
#define X(constant, type, article, name) [constant] = {name, "is the handle of " article " " name},
    GP_KINDS(X)
#undef X
};

const char *gp_handle_name(enum gp_kind kind)
{
    return kinds[kind].name;
}

const char *gp_handle_mix_up(enum gp_kind kind)
{
    return kinds[kind].mix_up;
}
