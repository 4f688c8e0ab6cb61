/* A program as people write them on the driver API, linked with -lcuda. It takes the path of vector_add.ptx. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CUresult result, const char *call)
{
    const char *name;
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    printf("%s: %s\n", call, name);
    exit(1);
}

#define CHECK(call) check(call, #call)

int main(int argc, char **argv)
{
    int count, major, minor, version, n = 4;
    size_t size;
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(argc != 2));
    CHECK(cuDeviceGetCount(&count));
    CHECK(cuDeviceGet(&device, count - 1));
    CHECK(cuDeviceTotalMem(&size, device));
    CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    CHECK(cuDriverGetVersion(&version));
    printf("%d devices of %zu MiB, sm_%d%d, driver %d\n", count, size >> 20, major, minor, version);
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&context, NULL, 0, device));
#else
    CHECK(cuCtxCreate(&context, 0, device));
#endif

    float x[] = {1, 2, 3, 4};
    CUmodule module;
    CUfunction add;
    CUdeviceptr buffer;
    CHECK(cuModuleLoad(&module, argv[1]));
    CHECK(cuModuleGetFunction(&add, module, "vector_add"));
    CHECK(cuMemAlloc(&buffer, sizeof x));
    CHECK(cuMemcpyHtoD(buffer, x, sizeof x));
    CHECK(cuLaunchKernel(add, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&buffer, &buffer, &buffer, &n}, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(x, buffer, sizeof x));
    printf("%g %g %g %g\n", x[0], x[1], x[2], x[3]);
    CHECK(cuMemFree(buffer));
    CHECK(cuCtxDestroy(context));
    return cuMemMapArrayAsync(NULL, 0, NULL) != CUDA_ERROR_NOT_SUPPORTED;
}
