/*
 * Two releases of NVRTC as the simulator's sm_90 will meet them one day: 13 has dropped it, and 12 has not. Nothing
 * compiles, and the log says which was asked, and for what.
 */
#include <stdio.h>
#include <string.h>

enum { COMPILATION_FAILED = 6 };

static const int architectures[] = {MAJOR == 12 ? 70 : 100, MAJOR == 12 ? 90 : 120};
static char said[128];

#define ENTRY(name, ...)   \
    int name(__VA_ARGS__); \
    int name(__VA_ARGS__)

/* Those that are never reached, or have nothing to do. */
#define IDLE(name)    \
    ENTRY(name, void) \
    {                 \
        return 0;     \
    }
IDLE(nvrtcGetErrorString)
IDLE(nvrtcCreateProgram)
IDLE(nvrtcDestroyProgram)
IDLE(nvrtcAddNameExpression)
IDLE(nvrtcGetLoweredName)
IDLE(nvrtcGetCUBINSize)
IDLE(nvrtcGetCUBIN)
IDLE(nvrtcGetPTXSize)
IDLE(nvrtcGetPTX)
IDLE(nvrtcGetLTOIRSize)
IDLE(nvrtcGetLTOIR)

ENTRY(nvrtcGetNumSupportedArchs, int *count)
{
    *count = sizeof architectures / sizeof *architectures;
    return 0;
}

ENTRY(nvrtcGetSupportedArchs, int *list)
{
    memcpy(list, architectures, sizeof architectures);
    return 0;
}

ENTRY(nvrtcCompileProgram, __attribute__((unused)) void *program, int count, const char *const *options)
{
    snprintf(said, sizeof said, "NVRTC %d got %s", MAJOR, options[count - 1]);
    return COMPILATION_FAILED;
}

ENTRY(nvrtcGetProgramLogSize, __attribute__((unused)) void *program, size_t *size)
{
    *size = strlen(said) + 1;
    return 0;
}

ENTRY(nvrtcGetProgramLog, __attribute__((unused)) void *program, char *log)
{
    memcpy(log, said, strlen(said) + 1);
    return 0;
}
