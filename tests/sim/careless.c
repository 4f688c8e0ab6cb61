/* careless STREAMS_PTX MISTAKE...: a program on the driver API that makes those mistakes, and ignores its errors. */
#include <cuda.h>
#include <stdio.h>
#include <string.h>

static CUmodule module;
static CUdeviceptr data;

static void launch(const char *name, CUstream stream, CUdeviceptr to, unsigned value)
{
    CUfunction kernel;
    if (cuModuleGetFunction(&kernel, module, name) == CUDA_SUCCESS)
        cuLaunchKernel(kernel, 1, 1, 1, 2, 1, 1, 0, stream, (void *[]){&to, &to, &value}, NULL);
}

static __attribute__((noinline)) void forget_memory(void)
{
    CUdeviceptr lost;
    for (volatile int i = 0; i < 3; i++)
        cuMemAlloc(&lost, 100);
}

static void make_mistake(const char *name)
{
    static unsigned value;
    CUdeviceptr more;
    CUmemGenericAllocationHandle physical;
    char bytes[8];
    if (strcmp(name, "race") == 0)
        launch("_ZN5other9all_writeIjEEvPT_S2_j", NULL, data, 0);
    if (strcmp(name, "overrun") == 0)
        launch("put", NULL, data + 60, 1);
    for (int i = 0; i < 2 && strcmp(name, "streams") == 0; i++) {
        CUstream stream;
        if (cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS)
            launch("put", stream, data, value += 10);
    }
    if (strcmp(name, "leak") == 0)
        forget_memory();
    if (strcmp(name, "heap") == 0 || strcmp(name, "heap-freed") == 0)
        launch("allocate", NULL, data, name[strlen("heap")]);
    if (strcmp(name, "pool") == 0)
        cuMemAllocAsync(&more, 200, NULL);
    if (strcmp(name, "physical") == 0)
        cuMemCreate(&physical, 2 << 20,
                    &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = CU_MEM_LOCATION_TYPE_DEVICE},
                    0);
    if (strcmp(name, "array") == 0)
        cuArrayCreate(&(CUarray){NULL}, &(CUDA_ARRAY_DESCRIPTOR){32, 32, CU_AD_FORMAT_FLOAT, 1});
    if (strcmp(name, "undefined") == 0)
        cuMemcpyDtoH(bytes, data + 32, sizeof bytes);
    if (strcmp(name, "free") == 0)
        cuMemFree(data + 4);
    if (strcmp(name, "reset") == 0)
        cuDevicePrimaryCtxReset(0);
}

int main(int argc, char **argv)
{
    CUcontext context;
    if (argc < 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuModuleLoad(&module, argv[1]) || cuMemAlloc(&data, 64))
        return 2;
    for (int i = 2; i < argc; i++) {
        make_mistake(argv[i]);
        printf("%s: %d\n", argv[i], cuCtxSynchronize());
    }
    if (strcmp(argv[argc - 1], "reset") != 0)
        cuMemFree(data);
    return 0;
}
