/* The toolkit's compiler and linker. Several major versions of each may be installed, for different architectures. */
#pragma once

#include "base/library.h"
#include "driver/driver.h"

/* To try, for code that no driver has to load, from the first on. With a driver, its own version is the newest. */
enum {
    GP_NEWEST_TOOLKIT = CUDA_VERSION / 1000 > 13 ? CUDA_VERSION / 1000 : 13,
    GP_OLDEST_TOOLKIT = GP_OLDEST_DRIVER / 1000,
};
