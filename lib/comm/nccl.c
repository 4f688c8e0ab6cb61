#include "comm/nccl.h"

#include "base/cleanup.h"
#include "base/library.h"

#define ADVICE "install NCCL 2.18 or newer (the package libnccl2), and put libnccl.so.2 on the library path"

struct gp_nccl gp_nccl;

gpuc_status gp_nccl_load(void)
{
    static const struct gp_symbol symbols[] = {
#define X(type, name, ...) {#name, &gp_nccl.name},
        GP_NCCL_ENTRIES(X)
#undef X
    };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    LOCK(&lock);
    if (!gp_nccl.version) {
        TRY(gp_library_load("libnccl.so.2", symbols, GP_COUNT(symbols), ADVICE));
        gp_nccl.ncclGetVersion(&gp_nccl.version);
    }
    CHECK(gp_nccl.version >= GP_OLDEST_NCCL, GPUC_ERROR_NOT_SUPPORTED, "NCCL has version %d; " ADVICE, gp_nccl.version);
    return GPUC_OK;
}

gpuc_status gp_nccl_check(int result, const char *action)
{
    gpuc_status status = result == GP_NCCL_REMOTE_ERROR ? GPUC_ERROR_PEER_GONE
                         : result == GP_NCCL_INVALID_ARGUMENT || result == GP_NCCL_INVALID_USAGE
                             ? GPUC_ERROR_INVALID_ARGUMENT
                             : GPUC_ERROR_SYSTEM;
    CHECK(result == GP_NCCL_SUCCESS, status, "NCCL cannot %s: %s. Its last warning: %s", action,
          gp_nccl.ncclGetErrorString(result), gp_nccl.ncclGetLastError(NULL));
    return GPUC_OK;
}
