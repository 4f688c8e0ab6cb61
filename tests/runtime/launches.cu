/* Launches, streams and events. It is also built for a default stream per thread. */
#include "cases.h"

#include <cooperative_groups.h>

#include <thread>
#include <vector>

static int launch_and_give(int *word, int digit)
{
    append<<<1, 1>>>(word, digit);
    return digit + 1;
}

TEST(every_form_of_launch_runs)
{
    int *word = on_device<int>(1), digit = 3;
    void *args[] = {&word, &digit};
    cudaKernel_t kernel;
    cudaLaunchConfig_t config = {};
    config.gridDim = config.blockDim = 1;
    append<<<1, 1>>>(word, launch_and_give(word, 1));
    OK(cudaLaunchKernel(append, 1, 1, args));
    OK(cudaLaunchKernelEx(&config, append, word, 4));
    OK(cudaGetKernel(&kernel, append));
    OK(cudaLaunchKernel((const void *)kernel, 1, 1, args, 0, nullptr));
    EQUAL(fetch(word), 12343);
    FAILS(InvalidResourceHandle, cudaLaunchKernel((const void *)launch_and_give, 1, 1, args, 0, nullptr));
    FAILS(InvalidDeviceFunction, cudaLaunchKernel((const void *)nullptr, 1, 1, args, 0, nullptr));
}

static __global__ void __launch_bounds__(64) reverse(int *words)
{
    extern __shared__ int shared[];
    __shared__ int last;
    shared[threadIdx.x] = threadIdx.x;
    last = blockDim.x - 1;
    __syncthreads();
    words[threadIdx.x] = shared[last - threadIdx.x];
}

TEST(kernels_have_attributes_and_occupancy)
{
    int *words = on_device<int>(64), blocks, threads;
    cudaFuncAttributes attributes;
    const char *name;
    size_t offset, size;
    reverse<<<1, 64, 60000>>>(words);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
    reverse<<<1, 65, 260>>>(words);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
    OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    OK(cudaFuncSetCacheConfig(reverse, cudaFuncCachePreferShared));
    reverse<<<1, 64, 60000>>>(words);
    EQUAL(fetch(words), 63);
    OK(cudaFuncGetAttributes(&attributes, reverse));
    MUST(attributes.maxThreadsPerBlock == 64 && attributes.maxDynamicSharedSizeBytes == 60000);
    MUST(attributes.sharedSizeBytes >= 4 && attributes.sharedSizeBytes <= 16 && attributes.numRegs > 0);
    FAILS(InvalidValue, cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    FAILS(InvalidValue, cudaFuncSetAttribute(reverse, (cudaFuncAttribute)0, 32));
    FAILS(InvalidResourceHandle, cudaFuncGetAttributes(&attributes, (const void *)launch_and_give));
    FAILS(InvalidDeviceFunction, cudaFuncGetAttributes(&attributes, (const void *)nullptr));
    OK(cudaFuncGetName(&name, (const void *)reverse));
    MUST(strstr(name, "reverse"));
    OK(cudaFuncGetParamInfo((const void *)append, 1, &offset, &size));
    MUST(offset == 8 && size == 4);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 64, 256));
    MUST(blocks > 0);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 2000, 256));
    EQUAL(blocks, 0);
    OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, reverse));
    EQUAL(threads, 64);
    OK(cudaOccupancyAvailableDynamicSMemPerBlock(&size, reverse, 1, 64));
    MUST(size > 0);
}

static __global__ void rotate(int *words)
{
    words[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    words[gridDim.x + blockIdx.x] = words[(blockIdx.x + 1) % gridDim.x];
}

TEST(a_cooperative_grid_syncs)
{
    int *words = on_device<int>(8);
    void *args[] = {&words};
    OK(cudaLaunchCooperativeKernel(rotate, 4, 1, args));
    EQUAL(fetch(words + 6), 3);
    FAILS(CooperativeLaunchTooLarge, cudaLaunchCooperativeKernel(rotate, 100000, 1, args));
}

TEST(streams_have_settings)
{
    cudaStream_t stream, other;
    cudaStreamAttrValue value = {};
    unsigned flags;
    int number;
    unsigned long long ids[2];
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
    OK(cudaStreamCreate(&other));
    OK(cudaStreamGetFlags(stream, &flags));
    OK(cudaStreamGetPriority(stream, &number));
    MUST(flags == cudaStreamNonBlocking && number == -1);
    OK(cudaStreamGetDevice(stream, &number));
    EQUAL(number, 0);
    value.syncPolicy = cudaSyncPolicyYield;
    OK(cudaStreamSetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value));
    OK(cudaStreamCopyAttributes(other, stream));
    value = {};
    OK(cudaStreamGetAttribute(other, cudaStreamAttributeSynchronizationPolicy, &value));
    EQUAL(value.syncPolicy, cudaSyncPolicyYield);
    OK(cudaStreamGetId(nullptr, &ids[0]));
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    OK(cudaStreamGetId(cudaStreamPerThread, &ids[1]));
#else
    OK(cudaStreamGetId(cudaStreamLegacy, &ids[1]));
#endif
    EQUAL(ids[0], ids[1]);
    OK(cudaStreamDestroy(stream));
    FAILS(InvalidResourceHandle, cudaStreamDestroy(nullptr));
    FAILS(InvalidValue, cudaStreamCreateWithFlags(&stream, 99));
    FAILS(InvalidValue, cudaStreamCreate(nullptr));
}

static __global__ void wait_for(volatile int *flag)
{
    while (!*flag) {
    }
}

TEST(events_and_host_functions_order_streams)
{
    int *word, *flag;
    float ms = -1;
    cudaStream_t one, other;
    cudaEvent_t start, end, untimed;
    OK(cudaMallocHost(&word, 8));
    free_later(word);
    flag = word + 1;
    *word = *flag = 0;
    OK(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    OK(cudaEventQuery(start));
    FAILS(InvalidResourceHandle, cudaEventElapsedTime(&ms, start, end));
    append<<<1, 1, 0, one>>>(word, 1);
    OK(cudaEventRecord(start, one));
    wait_for<<<1, 1, 0, one>>>(flag);
    OK(cudaEventRecord(end, one));
    FAILS(NotReady, cudaEventQuery(end));
    FAILS(NotReady, cudaEventElapsedTime(&ms, start, end));
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    OK(cudaStreamWaitEvent(other, end));
    OK(cudaLaunchHostFunc(
        other, [](void *it) { *(int *)it = *(int *)it * 10 + 2; }, word));
    append<<<1, 1, 0, other>>>(word, 3);
    OK(cudaStreamAddCallback(
        other, [](cudaStream_t, cudaError_t status, void *it) { *(int *)it = *(int *)it * 10 + 4 + status; }, word, 0));
    OK(cudaEventRecord(untimed, other));
    OK(cudaEventSynchronize(untimed));
    OK(cudaStreamQuery(one));
    EQUAL(*word, 1234);
    OK(cudaEventElapsedTime(&ms, start, end));
    MUST(ms >= 0);
    FAILS(InvalidResourceHandle, cudaEventElapsedTime(&ms, start, untimed));
    FAILS(InvalidValue, cudaEventElapsedTime(nullptr, start, end));
    FAILS(InvalidValue, cudaEventCreateWithFlags(&untimed, cudaEventInterprocess));
    FAILS(InvalidValue, cudaEventCreate(nullptr));
    FAILS(InvalidResourceHandle, cudaEventRecord(nullptr));
    FAILS(InvalidResourceHandle, cudaEventDestroy(nullptr));
    FAILS(InvalidResourceHandle, cudaStreamWaitEvent(one, nullptr));
    FAILS(InvalidValue, cudaLaunchHostFunc(one, nullptr, nullptr));
    OK(cudaEventDestroy(end));
}

TEST(managed_memory_is_attached_to_a_stream)
{
    int *word;
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cudaMallocManaged(&word, 4, cudaMemAttachHost));
    free_later(word);
    *word = 1;
    OK(cudaStreamAttachMemAsync(stream, word));
    append<<<1, 1, 0, stream>>>(word, 2);
    OK(cudaStreamSynchronize(stream));
    EQUAL(*word, 12);
}

TEST(threads_make_their_first_calls_at_once)
{
    std::vector<std::thread> threads;
    for (int digit = 1; digit <= 4; digit++)
        threads.emplace_back([=] {
            int *word = on_device<int>(1);
            for (int i = 0; i < 3; i++)
                append<<<1, 1>>>(word, digit);
            EQUAL(fetch(word), 111 * digit);
            OK(cudaFree(word));
        });
    for (std::thread &thread : threads)
        thread.join();
}

TEST(only_a_threads_own_default_stream_can_be_captured)
{
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    int *words = on_device<int>(2);
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    size_t count;
    OK(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeThreadLocal));
    OK(cudaMemsetAsync(words, 0, 4));
    append<<<1, 1>>>(words, 1);
    OK(cudaMemcpyAsync(words + 1, words, 4, cudaMemcpyDeviceToDevice));
    std::thread([=] {
        OK(cudaMemset(words, 1, 8));
        OK(cudaStreamSynchronize(nullptr));
    }).join();
    OK(cudaStreamEndCapture(nullptr, &graph));
    OK(cudaGraphGetNodes(graph, nullptr, &count));
    EQUAL(count, 3);
    OK(cudaGraphInstantiate(&exec, graph));
    OK(cudaGraphLaunch(exec, nullptr));
    EQUAL(fetch(words + 1), 1);
#else
    FAILS(StreamCaptureUnsupported, cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
#endif
}
