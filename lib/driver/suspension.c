/*
 * While a process is checkpointed, most calls wait for its restore. Those that look whether work is done crash instead
 * (tests/api/checkpoint.c), so they are made to wait here.
 *
 * Such a call counts itself, and then reads `suspension`. Whoever suspends the process sets that, and then waits until
 * the count is 0. So one of the two sees the other.
 */
#include "base/process.h"
#include "driver/driver.h"

#include <unistd.h>

static struct gp_driver real;

/* A tool that knows nothing of libgpuc may resume the process, so the driver is asked too. */
bool gp_driver_is_suspended(void)
{
    uint64_t seen = gp_process->suspension;
    CUprocessState state;
    if (seen && real.cuCheckpointProcessGetState(getpid(), &state) == CUDA_SUCCESS && state == CU_PROCESS_STATE_RUNNING)
        atomic_compare_exchange_strong(&gp_process->suspension, &seen, 0);
    return seen && gp_process->suspension;
}

static COLD void await_resume(void)
{
    enum { ASK_EVERY_US = 10000 };
    for (; gp_process->suspension; gp_process->fragile_calls++) {
        gp_process->fragile_calls--;
        while (gp_driver_is_suspended())
            usleep(ASK_EVERY_US);
    }
}

#define FRAGILE(X)                                                                                       \
    X(cuStreamQuery, (CUstream stream), (stream))                                                        \
    X(cuStreamSynchronize, (CUstream stream), (stream))                                                  \
    X(cuEventQuery, (CUevent event), (event))                                                            \
    X(cuEventSynchronize, (CUevent event), (event))                                                      \
    X(cuMemAllocFromPoolAsync, (CUdeviceptr * address, size_t size, CUmemoryPool pool, CUstream stream), \
      (address, size, pool, stream))                                                                     \
    X(cuMemPoolTrimTo, (CUmemoryPool pool, size_t size), (pool, size))                                   \
    X(cuCtxSynchronize, (void), ())                                                                      \
    X(cuEventElapsedTime, (float *ms, CUevent start, CUevent end), (ms, start, end))

#define X(name, parameters, arguments)           \
    static CUresult guarded_##name parameters    \
    {                                            \
        gp_process->fragile_calls++;             \
        if (GP_UNLIKELY(gp_process->suspension)) \
            await_resume();                      \
        CUresult result = real.name arguments;   \
        gp_process->fragile_calls--;             \
        return result;                           \
    }
FRAGILE(X)
#undef X

void gp_driver_guard_fragile_calls(void)
{
    real = cu;
    if (!HAS(cuCheckpointProcessGetState))
        return;
#define X(name, ...) cu.name = guarded_##name;
    FRAGILE(X)
}
