/* Stands in for Nsight: NVTX loads it by NVTX_INJECTION64_PATH, and it notes what it is told in `nvtx_heard`. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtCuda.h>
#include <stdio.h>
#include <string.h>

char nvtx_heard[1024];

static int hear(const char *what, const char *text)
{
    size_t used = strlen(nvtx_heard);
    snprintf(nvtx_heard + used, sizeof nvtx_heard - used, "%s %s;", what, text);
    return 0;
}

static int push(const char *name)
{
    return hear("push", name);
}

static int pop(void)
{
    return hear("pop", "");
}

static void name_stream(CUstream stream, const char *name)
{
    hear(stream ? "stream" : "no stream", name);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable core, cuda;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &core, &size) ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CUDA, &cuda, &size))
        return 0;
    *core[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *core[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    *cuda[NVTX_CBID_CUDA_NameCuStreamA] = (NvtxFunctionPointer)name_stream;
    return 1;
}
