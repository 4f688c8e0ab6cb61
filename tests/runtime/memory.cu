/* Linear memory, symbols, and memory that processes share. */
#include "cases.h"

#include <sys/wait.h>
#include <unistd.h>

static cudaPointerAttributes about(const void *pointer)
{
    cudaPointerAttributes attributes = {};
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes;
}

TEST(each_kind_of_memory_is_reached_and_known)
{
    alignas(4096) static int registered[1024];
    int *device = on_device<int>(1), *pinned, *managed, *pooled, *mapped, plain;
    unsigned flags;
    OK(cudaHostAlloc(&pinned, 4, cudaHostAllocPortable | cudaHostAllocMapped));
    OK(cudaMallocManaged(&managed, 4));
    OK(cudaMallocAsync(&pooled, 4, nullptr));
    OK(cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&mapped, registered, 0));
    OK(cudaHostGetFlags(&flags, pinned));
    EQUAL(flags, cudaHostAllocPortable | cudaHostAllocMapped);
    for (int *word : {device, pinned, managed, pooled, mapped}) {
        OK(cudaMemset(word, 0, 4));
        append<<<1, 1>>>(word, 5);
        OK(cudaMemcpy(&plain, word, 4, cudaMemcpyDefault));
        EQUAL(plain, 5);
    }
    MUST(about(device).type == cudaMemoryTypeDevice && about(device).devicePointer == device);
    EQUAL(about(device).hostPointer, 0);
    EQUAL(about(pooled).type, cudaMemoryTypeDevice);
    MUST(about(pinned).type == cudaMemoryTypeHost && about(pinned).hostPointer == pinned);
    MUST(about(managed).type == cudaMemoryTypeManaged && about(managed).hostPointer == managed);
    MUST(about(registered).type == cudaMemoryTypeHost && about(registered).devicePointer == mapped);
    MUST(about(&plain).type == cudaMemoryTypeUnregistered && about(&plain).device == cudaInvalidDeviceId);
    EQUAL(about(&plain).devicePointer, 0);
    EQUAL(about(&plain).hostPointer == &plain, true);
    EQUAL(about(nullptr).type, cudaMemoryTypeUnregistered);
    FAILS(HostMemoryAlreadyRegistered, cudaHostRegister(registered, sizeof registered, 0));
    OK(cudaHostUnregister(registered));
    FAILS(HostMemoryNotRegistered, cudaHostUnregister(registered));
    FAILS(InvalidValue, cudaHostGetDevicePointer(&mapped, registered, 0));
    FAILS(InvalidValue, cudaHostGetDevicePointer(&mapped, device, 0));
    FAILS(InvalidValue, cudaFreeHost(device));
    FAILS(InvalidValue, cudaFree(pinned));
    FAILS(InvalidValue, cudaFree(device + 1));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
    OK(cudaFreeAsync(pooled, nullptr));
    OK(cudaFree(device));
    FAILS(InvalidValue, cudaFree(device));
}

TEST(empty_and_huge_allocations)
{
    void *pointer;
    size_t pitch, available, total;
    auto gives_null = [&](cudaError_t status) { return status == cudaSuccess && !pointer && (pointer = &pointer); };
    pointer = &pointer;
    MUST(gives_null(cudaMalloc(&pointer, 0)));
    MUST(gives_null(cudaMallocHost(&pointer, 0)));
    MUST(gives_null(cudaMallocManaged(&pointer, 0)));
    MUST(gives_null(cudaMallocPitch(&pointer, &pitch, 0, 4)));
    MUST(gives_null(cudaMallocAsync(&pointer, 0, nullptr)));
    OK(cudaFree(nullptr));
    OK(cudaFreeHost(nullptr));
    OK(cudaFreeAsync(nullptr, nullptr));
    OK(cudaFreeArray(nullptr));
    OK(cudaMemGetInfo(&available, &total));
    MUST(available <= total);
    FAILS(MemoryAllocation, cudaMalloc(&pointer, 2 * total));
    FAILS(MemoryAllocation, cudaMallocAsync(&pointer, 4 * total, nullptr));
    FAILS(InvalidValue, cudaMallocHost((void **)nullptr, 4));
    FAILS(InvalidValue, cudaMallocPitch(&pointer, nullptr, 4, 4));
    FAILS(InvalidValue, cudaMallocManaged(&pointer, 4, 0));
    FAILS(InvalidValue, cudaHostAlloc(&pointer, 4, 0x100));
    FAILS(InvalidValue, cudaHostRegister(nullptr, 4096, 0));
}

TEST(copies_check_their_kind_and_range)
{
    int *device = on_device<int>(2), host[2] = {1, 2}, other[2];
    OK(cudaMemcpy(other, host, 8, cudaMemcpyHostToHost));
    OK(cudaMemcpy(device, other, 4, cudaMemcpyHostToDevice));
    OK(cudaMemcpyAsync(device + 1, device, 4, cudaMemcpyDeviceToDevice));
    EQUAL(fetch(device + 1), 1);
    OK(cudaMemset(device, 0x1234, 3));
    EQUAL(fetch(device), 0x343434);
    OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    OK(cudaMemset(nullptr, 0, 0));
    FAILS(InvalidMemcpyDirection, cudaMemcpy(device, host, 4, (cudaMemcpyKind)7));
    FAILS(InvalidValue, cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    FAILS(InvalidValue, cudaMemcpy(device, nullptr, 4, cudaMemcpyHostToDevice));
    FAILS(InvalidValue, cudaMemcpy(nullptr, device, 4, cudaMemcpyDeviceToHost));
    FAILS(InvalidValue, cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice));
    FAILS(InvalidValue, cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
    FAILS(InvalidValue, cudaMemcpy(device, host, 4, cudaMemcpyDeviceToDevice));
    FAILS(InvalidValue, cudaMemcpy(device + 1, host, 8, cudaMemcpyHostToDevice));
    FAILS(InvalidValue, cudaMemset(device, 0, 9));
    FAILS(InvalidValue, cudaMemset(host, 0, 4));
}

/* Programs get these wrong, and work. */
TEST(a_kind_that_names_the_host_takes_device_memory_too)
{
    int *device = on_device<int>(4), value = 3;
    OK(cudaMemcpy(device, &value, 4, cudaMemcpyHostToHost));
    OK(cudaMemcpy(device + 1, device, 4, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(device + 2, device + 1, 4, cudaMemcpyDeviceToHost));
    EQUAL(fetch(device + 2), 3);
}

TEST(pitched_memory_is_copied_and_filled_by_boxes)
{
    char host[3][4][5], back[3][4][5];
    for (size_t i = 0; i < sizeof host; i++)
        ((char *)host)[i] = (char)i;
    cudaPitchedPtr device;
    OK(cudaMalloc3D(&device, {5, 4, 3}));
    free_later(device.ptr);
    MUST(device.pitch >= 5 && device.xsize == 5 && device.ysize == 4);
    OK(cudaMemset3D(device, -1, {5, 4, 3}));
    OK(cudaMemset3DAsync(device, -2, {1, 2, 2}));
    OK(cudaMemset2D((char *)device.ptr + 4, device.pitch, -3, 1, 2));
    cudaMemcpy3DParms box = {};
    box.srcPtr = {host, 5, 5, 4};
    box.srcPos = {1, 1, 0};
    box.dstPtr = device;
    box.dstPos = {2, 2, 1};
    box.extent = {3, 2, 2};
    box.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&box));
    OK(cudaMemcpy2DAsync(back, 5, device.ptr, device.pitch, 5, 12, cudaMemcpyDeviceToHost));
    OK(cudaStreamSynchronize(nullptr));
    for (int z = 0; z < 3; z++)
        for (int y = 0; y < 4; y++)
            for (int x = 0; x < 5; x++)
                EQUAL(back[z][y][x], x >= 2 && y >= 2 && z >= 1 ? host[z - 1][y - 1][x - 1]
                                     : !x && y < 2 && z < 2     ? (char)-2
                                     : x == 4 && y < 2 && !z    ? (char)-3
                                                                : (char)-1);
    FAILS(InvalidPitchValue, cudaMemcpy2D(back, 4, device.ptr, device.pitch, 5, 2, cudaMemcpyDeviceToHost));
    FAILS(InvalidValue, cudaMemcpy2D(back, 4, device.ptr, device.pitch, 5, 1, cudaMemcpyDeviceToHost));
    OK(cudaMemcpy2D(back, 0, device.ptr, 0, 5, 1, cudaMemcpyDeviceToHost));
    OK(cudaMemcpy2D(back, 5, device.ptr, device.pitch, 0, 2, cudaMemcpyDeviceToHost));
    FAILS(InvalidMemcpyDirection, cudaMemcpy2D(back, 5, device.ptr, device.pitch, 5, 2, (cudaMemcpyKind)7));
    FAILS(InvalidValue, cudaMemcpy2D(back, 1, device.ptr, device.pitch, 1, 13, cudaMemcpyDeviceToHost));
    FAILS(InvalidValue, cudaMemset2D(device.ptr, 4, 0, 5, 2));
    FAILS(InvalidValue, cudaMemset3D(device, 0, {5, 5, 2}));
    FAILS(InvalidValue, cudaMemcpy3D(nullptr));
    box.extent = {6, 2, 2};
    FAILS(InvalidPitchValue, cudaMemcpy3D(&box));
    box.extent = {3, 5, 2};
    FAILS(InvalidPitchValue, cudaMemcpy3D(&box));
    box.extent = {3, 2, 2};
    box.srcPtr.ptr = nullptr;
    FAILS(InvalidValue, cudaMemcpy3D(&box));
}

static __constant__ int factors[4] = {1, 2, 3, 4};
static __device__ int product;
__managed__ int total = 100;

static __global__ void multiply()
{
    product = factors[0] * factors[3];
    total += product;
}

TEST(symbols_are_found_by_their_host_addresses)
{
    int value = 5, *address;
    size_t size;
    OK(cudaMemcpyToSymbol(factors, &value, 4));
    multiply<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, product, 4));
    MUST(value == 20 && total == 120);
    total = 1;
    OK(cudaGetSymbolAddress((void **)&address, product));
    OK(cudaMemcpyToSymbolAsync(factors, address, 4, 12, cudaMemcpyDeviceToDevice));
    multiply<<<1, 1>>>();
    OK(cudaMemcpyFromSymbolAsync(&value, total, 4));
    OK(cudaDeviceSynchronize());
    EQUAL(value, 101);
    OK(cudaGetSymbolSize(&size, factors));
    EQUAL(size, 16);
    FAILS(InvalidSymbol, cudaGetSymbolSize(&size, value));
    FAILS(InvalidSymbol, cudaMemcpyToSymbol("product", &value, 4));
    FAILS(InvalidSymbol, cudaGetSymbolAddress((void **)&address, (const void *)multiply));
    FAILS(InvalidSymbol, cudaGetSymbolAddress((void **)&address, (const void *)nullptr));
    FAILS(InvalidValue, cudaMemcpyToSymbol(factors, &value, 4, 13));
    FAILS(InvalidValue, cudaMemcpyFromSymbol(&value, factors, 4, SIZE_MAX - 1));
    FAILS(InvalidMemcpyDirection, cudaMemcpyToSymbol(factors, &value, 4, 0, cudaMemcpyDeviceToHost));
    FAILS(InvalidMemcpyDirection, cudaMemcpyFromSymbol(&value, factors, 4, 0, cudaMemcpyHostToDevice));
    OK(cudaMemcpyToSymbol(value, &value, 0));
}

TEST(a_managed_variable_is_there_before_any_call)
{
    EQUAL(total++, 100);
    multiply<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    EQUAL(total, 105);
    EQUAL(about(&total).type, cudaMemoryTypeManaged);
}

TEST(pools_serve_allocations)
{
    cudaMemPool_t pool, current;
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemAccessFlags access;
    uint64_t used;
    void *one, *other;
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaDeviceSetMemPool(0, pool));
    OK(cudaDeviceGetMemPool(&current, 0));
    MUST(current == pool);
    OK(cudaMallocAsync(&one, 1024, nullptr));
    OK(cudaMallocFromPoolAsync(&other, 2048, pool, nullptr));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    EQUAL(used, 3072);
    OK(cudaMemPoolGetAccess(&access, pool, &properties.location));
    EQUAL(access, cudaMemAccessFlagsProtReadWrite);
    OK(cudaFreeAsync(one, nullptr));
    OK(cudaFree(other));
    OK(cudaDeviceSynchronize());
    OK(cudaMemPoolTrimTo(pool, 0));
    OK(cudaMemPoolDestroy(pool));
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    FAILS(InvalidValue, cudaMemPoolDestroy(pool));
}

TEST(another_process_opens_memory_and_an_event)
{
    struct {
        cudaIpcMemHandle_t memory;
        cudaIpcEventHandle_t event;
    } handles;
    int ends[2], *word, status;
    cudaEvent_t event;
    MUST(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        bool works = read(ends[0], &handles, sizeof handles) == sizeof handles &&
                     !cudaIpcOpenMemHandle((void **)&word, handles.memory, cudaIpcMemLazyEnablePeerAccess) &&
                     !cudaIpcOpenEventHandle(&event, handles.event) && !cudaStreamWaitEvent(nullptr, event);
        append<<<1, 1>>>(word, 2);
        _exit(!works || cudaDeviceSynchronize() || cudaIpcCloseMemHandle(word));
    }
    word = on_device<int>(1);
    append<<<1, 1>>>(word, 1);
    OK(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
    OK(cudaEventRecord(event));
    OK(cudaIpcGetMemHandle(&handles.memory, word));
    OK(cudaIpcGetEventHandle(&handles.event, event));
    MUST(write(ends[1], &handles, sizeof handles) == sizeof handles);
    OK(cudaEventSynchronize(event));
    MUST(waitpid(child, &status, 0) == child && status == 0);
    EQUAL(fetch(word), 12);
    FAILS(DeviceUninitialized, cudaIpcOpenMemHandle((void **)&word, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    FAILS(InvalidValue, cudaIpcGetMemHandle(&handles.memory, &status));
}
