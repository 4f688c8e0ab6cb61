/* Stands in for the toolkit's header. */
#pragma once

#include "builtins.h"

namespace cooperative_groups
{
struct grid_group {
    static void sync()
    {
        sim_sync_grid();
    }
};

inline grid_group this_grid()
{
    return {};
}
} // namespace cooperative_groups
