#pragma once

#include "driver/driver.h"

/* One of the driver's imports, which is to put the fd into the desc. */
typedef CUresult (*gp_fd_import)(int fd, void *desc, void *out);

/* Runs it on a copy of the fd, and sees to it that the copy is closed exactly once. `what` reads as "memory". */
gpuc_status gp_import_opaque_fd(int fd, gp_fd_import import, void *desc, void *out, const char *call, const char *what);
