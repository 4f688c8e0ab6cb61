/* Statuses and versions. cuBLASLt has only these, under its own names. */
#include "blas.h"
#include "runtime/missing.h"

#ifdef FOR_LT
#include <cublasLt.h>
#define NAMED(name) cublasLt##name
#else
#define NAMED(name) cublas##name
#endif

#if CUBLAS_VER_MAJOR == RUNTIME_MAJOR
enum { VERSION = CUBLAS_VERSION };
#else
enum { VERSION = BY_MAJOR(120800, 130000) };
#endif

int missing_status(void)
{
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

const char *NAMED(GetStatusName)(cublasStatus_t status)
{
    const char *name = name_of_status(status);
    return name ? name : "unknown status";
}

const char *NAMED(GetStatusString)(cublasStatus_t status)
{
    static const char *const texts[] = {
        [CUBLAS_STATUS_SUCCESS] = "success",
        [CUBLAS_STATUS_NOT_INITIALIZED] = "there is no handle, or cuBLAS could not start",
        [CUBLAS_STATUS_ALLOC_FAILED] = "out of memory",
        [CUBLAS_STATUS_INVALID_VALUE] = "invalid argument",
        [CUBLAS_STATUS_MAPPING_ERROR] = "a copy to or from the device failed",
        [CUBLAS_STATUS_EXECUTION_FAILED] = "a kernel could not be launched",
        [CUBLAS_STATUS_NOT_SUPPORTED] = "not supported",
    };
    return (unsigned)status < sizeof texts / sizeof *texts && texts[status] ? texts[status]
                                                                            : NAMED(GetStatusName)(status);
}

cublasStatus_t NAMED(GetProperty)(libraryPropertyType type, int *value)
{
    if (!value || (unsigned)type > PATCH_LEVEL)
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = type == MAJOR_VERSION ? VERSION / 10000 : type == MINOR_VERSION ? VERSION / 100 % 100 : VERSION % 100;
    return CUBLAS_STATUS_SUCCESS;
}

size_t NAMED(GetCudartVersion)(void)
{
    return RUNTIME_VERSION;
}

#ifdef FOR_LT
size_t cublasLtGetVersion(void)
{
    return VERSION;
}
#else
cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
    (void)handle;
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    *version = VERSION;
    return CUBLAS_STATUS_SUCCESS;
}
#endif
