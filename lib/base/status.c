#include "base/error.h"

#define NAME(status) \
    case status:     \
        return #status

const char *gpuc_status_name(gpuc_status status)
{
    switch (status) {
        NAME(GPUC_OK);
        NAME(GPUC_ERROR_INVALID_ARGUMENT);
        NAME(GPUC_ERROR_INVALID_HANDLE);
        NAME(GPUC_ERROR_OUT_OF_BOUNDS);
        NAME(GPUC_ERROR_INVALID_STATE);
        NAME(GPUC_ERROR_NOT_FOUND);
        NAME(GPUC_ERROR_BAD_IMAGE);
        NAME(GPUC_ERROR_CAPTURE);
        NAME(GPUC_ERROR_OUT_OF_MEMORY);
        NAME(GPUC_ERROR_OUT_OF_ADDRESS_SPACE);
        NAME(GPUC_ERROR_LIMIT);
        NAME(GPUC_ERROR_TIMEOUT);
        NAME(GPUC_ERROR_NOT_SUPPORTED);
        NAME(GPUC_ERROR_NOT_PERMITTED);
        NAME(GPUC_ERROR_NO_DRIVER);
        NAME(GPUC_ERROR_STUB_DRIVER);
        NAME(GPUC_ERROR_DRIVER_TOO_OLD);
        NAME(GPUC_ERROR_NO_DEVICE);
        NAME(GPUC_ERROR_PEER_GONE);
        NAME(GPUC_ERROR_PROTOCOL);
        NAME(GPUC_ERROR_CONTEXT_LOST);
        NAME(GPUC_ERROR_FORKED);
        NAME(GPUC_ERROR_FATAL);
        NAME(GPUC_ERROR_SYSTEM);
        NAME(GPUC_END_OF_CHANNEL);
        NAME(GPUC_ERROR_CALLBACK);
        NAME(GPUC_ERROR_CANCELLED);
    case GPUC_STATUS_ROOM:
        break;
    }
    return "(not a gpuc_status)";
}

int gpuc_version(void)
{
    return GPUC_VERSION;
}
