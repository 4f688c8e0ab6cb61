/* Launches from the device. It is linked with linked.cu. */
#include "cases.h"

static __global__ void nest(int *number, int depth)
{
    if (depth) {
        append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, depth + 5);
        append<<<1, 1>>>(number, depth);
        nest<<<1, 1>>>(number, depth - 1);
    }
}

TEST(a_family_is_one_piece_of_work_in_a_stream_and_in_a_graph)
{
    int *numbers = on_device<int>(2);
    cudaStream_t stream, other;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamCreate(&other));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    nest<<<1, 1, 0, stream>>>(numbers, 1);
    append<<<1, 1, 0, stream>>>(numbers, 9);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    nest<<<1, 1, 0, other>>>(numbers + 1, 3);
    append<<<1, 1, 0, other>>>(numbers + 1, 9);
    for (int round = 0; round < 2; round++)
        OK(cudaGraphLaunch(exec, stream));
    EQUAL(fetch(numbers), 169169);
    EQUAL(fetch(numbers + 1), 3216789);
}

static __global__ void count_down(int *count, int left)
{
    ++*count;
    if (left > 1)
        count_down<<<1, 1, 0, cudaStreamTailLaunch>>>(count, left - 1);
}

TEST(tail_launches_make_a_long_loop)
{
    int *count = on_device<int>(1);
    count_down<<<1, 1>>>(count, 1000);
    EQUAL(fetch(count), 1000);
}

static __global__ void release(int *memory)
{
    cudaFree(memory);
}

/* Each thread has its own streams, memory and last error. */
static __global__ void use_the_runtime(int *results)
{
    int *result = results + 2 * (blockIdx.x * blockDim.x + threadIdx.x), *number;
    cudaStream_t one, other;
    cudaEvent_t event;
    cudaMalloc(&number, sizeof *number);
    *number = threadIdx.x;
    cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    append<<<1, 1, 0, one>>>(number, 5);
    cudaEventRecord(event, one);
    cudaStreamWaitEvent(other, event);
    cudaMemcpyAsync(result, number, sizeof *number, cudaMemcpyDeviceToDevice, other);
    release<<<1, 1, 0, other>>>(number);
    cudaEventDestroy(event);
    cudaStreamDestroy(one);
    cudaStreamDestroy(other);
    if (threadIdx.x == 1)
        append<<<1, 2000>>>(result, 1);
    cudaError_t seen = cudaPeekAtLastError();
    result[1] =
        cudaGetLastError() == seen && !cudaGetLastError() && *cudaGetErrorString(cudaSuccess) == 'n' ? seen : -1;
}

TEST(a_kernel_has_streams_events_memory_and_errors)
{
    int *results = on_device<int>(12);
    use_the_runtime<<<2, 3>>>(results);
    for (int i = 0; i < 6; i++) {
        EQUAL(fetch(results + 2 * i), i % 3 * 10 + 5);
        EQUAL(fetch(results + 2 * i + 1), i % 3 == 1 ? cudaErrorInvalidConfiguration : cudaSuccess);
    }
}

TEST(a_childs_fault_ends_its_family)
{
    nest<<<1, 1>>>((int *)256, 3);
    FAILS(IllegalAddress, cudaDeviceSynchronize());
}
