/* Beside the CUDA runtime and cuBLAS: NVIDIA's on a GPU, and otherwise the simulator's. */
#include "support/gpu.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

enum { N = 1024, SIZE = N * sizeof(float) };

cudaFunction_t built_in_step(void);

/* It never skips. Both libraries keep their modules for good, so they load them before any test counts objects. */
const char *reason_to_skip(void)
{
    cublasHandle_t blas;
    CUcontext native;
    if (raw_load() && built_in_step() && !cublasCreate(&blas) && !cublasDestroy(blas))
        raw.cuCtxPopCurrent(&native);
    return NULL;
}

static CUcontext current(void)
{
    CUcontext native;
    RAW(SUCCESS, cuCtxGetCurrent(&native));
    return native;
}

static float *floats_of(gpuc_buffer buffer)
{
    float *pointer;
    memcpy(&pointer, &(gpuc_address){address_of(buffer)}, sizeof pointer);
    return pointer;
}

static void add(gpuc_stream on, gpuc_kernel kernel, gpuc_buffer a, gpuc_buffer b, gpuc_buffer sum)
{
    OK(gpuc_launch(on, kernel, SHAPE(.grid = {N / 256}, .block = {256}),
                   GPUC_ARGS(gpuc_arg_buffer(a), gpuc_arg_buffer(b), gpuc_arg_buffer(sum), gpuc_arg_i32(N))));
}

TEST(cublas_works_on_our_buffers_and_stream_and_in_our_graphs)
{
    gpuc_kernel kernel = kernel_named("vector_add", "vector_add");
    NEW(buffer, x, context, SIZE, NULL);
    NEW(buffer, y, context, SIZE, GPUC_DESC(gpuc_buffer_desc, .capacity = 64 * MIB));
    float *values = scratch(SIZE);
    for (int i = 0; i < N; i++)
        values[i] = (float)i;
    OK(gpuc_buffer_write(stream, x, 0, values, SIZE));

    cublasHandle_t blas;
    OK(gpuc_context_push(context));
    MUST(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS &&
         cublasSetStream(blas, native_of(stream)) == CUBLAS_STATUS_SUCCESS);
    add(stream, kernel, x, x, y);
    MUST(cublasSaxpy(blas, N, &(float){3}, floats_of(x), 1, floats_of(y), 1) == CUBLAS_STATUS_SUCCESS);
    OK(gpuc_capture_begin(stream));
    MUST(cublasSscal(blas, N, &(float){2}, floats_of(y), 1) == CUBLAS_STATUS_SUCCESS);
    add(stream, kernel, x, y, y);
    GET(graph, graph, gpuc_capture_end, stream);
    NEW(exec, exec, graph, NULL);
    run_exec(exec);
    run_exec(exec);
    MUST(cudaMemcpy(values, floats_of(y), SIZE, cudaMemcpyDeviceToHost) == cudaSuccess);
    for (int i = 0; i < N; i++)
        MUST(values[i] == 23.0F * (float)i);
    MUST(cublasDestroy(blas) == CUBLAS_STATUS_SUCCESS);
    OK(gpuc_context_pop());
}

struct axpy {
    cublasHandle_t blas;
    float *x, *y, factor;
    int count;
};

static int axpy_calls;

static int queue_axpy(cudaStream_t native, void *data)
{
    const struct axpy *it = data;
    axpy_calls++;
    return cublasSetStream(it->blas, native) || cublasSaxpy(it->blas, it->count, &it->factor, it->x, 1, it->y, 1);
}

TEST(cublas_goes_along_in_a_batch_and_is_not_overtaken_by_one)
{
    enum { ROUNDS = 12 };
    gpuc_kernel kernel = kernel_named("vector_add", "vector_add");
    NEW(buffer, x, context, SIZE, NULL);
    NEW(buffer, y, context, SIZE, NULL);
    struct axpy call = {NULL, floats_of(x), floats_of(y), 0, N};
    OK(gpuc_context_push(context));
    MUST(cublasCreate(&call.blas) == CUBLAS_STATUS_SUCCESS);
    CUstream native = native_of(stream);
    for (int is_marked = 0; is_marked < 2; is_marked++) {
        float expected = 0, seen;
        axpy_calls = 0;
        OK(gpuc_buffer_fill(stream, x, 0, SIZE, &(float){1}, 4));
        OK(gpuc_buffer_fill(stream, y, 0, SIZE, &expected, 4));
        for (int round = 0; round < ROUNDS; round++) {
            call.factor = round < ROUNDS / 2 ? 3 : 5;
            OK(gpuc_batch_begin_with(stream, is_marked ? MARKED : NULL));
            add(stream, kernel, y, y, y);
            if (is_marked)
                OK(gpuc_launch_foreign(stream, queue_axpy, &call,
                                       GPUC_DESC(gpuc_foreign_desc, .key = &call, .key_size = sizeof call)));
            else
                MUST(!queue_axpy(native, &call));
            add(stream, kernel, x, y, y);
            OK(gpuc_batch_end(stream));
            expected = 2 * expected + call.factor + 1;
        }
        OK(gpuc_buffer_read(stream, y, SIZE - 4, &seen, 4));
        OK(gpuc_stream_sync(stream));
        MUST(seen == expected && axpy_calls == (is_marked ? 6 : ROUNDS));
    }
    warnings--; /* the note that the first batches went plain */
    MUST(cublasDestroy(call.blas) == CUBLAS_STATUS_SUCCESS);
    OK(gpuc_context_pop());
}

TEST(our_kernels_work_on_the_runtimes_memory_and_stream)
{
    cudaStream_t native;
    cudaEvent_t done;
    void *plain, *pooled;
    MUST(cudaSetDevice(0) == cudaSuccess && cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking) == cudaSuccess);
    MUST(cudaMalloc(&plain, SIZE) == cudaSuccess && cudaMallocAsync(&pooled, SIZE, native) == cudaSuccess);
    MUST(cudaEventCreate(&done) == cudaSuccess && cudaMemsetAsync(plain, 0x40, SIZE, native) == cudaSuccess);
    CUcontext before = current();

    GET(context, host, gpuc_context_wrap, NULL);
    GET(stream, theirs, gpuc_stream_wrap, host, native);
    GET(event, event, gpuc_event_wrap, host, done);
    GET(buffer, x, gpuc_buffer_wrap, host, (uintptr_t)plain, SIZE);
    GET(buffer, y, gpuc_buffer_wrap, host, (uintptr_t)pooled, SIZE);
    add(theirs, kernel_in(host, "vector_add", "vector_add"), x, x, y);
    OK(gpuc_event_record(theirs, event));
    NEW(context, private, GPUC_DESC(gpuc_context_desc, .flags = GPUC_CONTEXT_PRIVATE));
    NEW(buffer, elsewhere, private, SIZE, NULL);
    OK(gpuc_buffer_destroy(elsewhere));
    OK(gpuc_context_destroy(private));
    MUST(before && current() == before && floats_of(y) == pooled);

    /* The wrappers go, and what they wrapped stays. */
    OK(gpuc_buffer_destroy(x));
    OK(gpuc_buffer_destroy(y));
    OK(gpuc_event_destroy(event));
    OK(gpuc_stream_destroy(theirs));
    uint32_t last;
    MUST(cudaEventSynchronize(done) == cudaSuccess);
    MUST(cudaMemcpy(&last, (float *)pooled + N - 1, sizeof last, cudaMemcpyDeviceToHost) == cudaSuccess);
    assert_int_equal(last, 0x40c04040); /* twice 0x40404040 */
    MUST(cudaFreeAsync(pooled, native) == cudaSuccess && cudaFree(plain) == cudaSuccess);
    MUST(cudaEventDestroy(done) == cudaSuccess && cudaStreamDestroy(native) == cudaSuccess);
    RAW(SUCCESS, cuCtxPopCurrent(&before)); /* cudaSetDevice() left it current */
}

TEST(a_kernel_that_nvcc_built_in_launches_with_checks_and_in_batches)
{
    OK(gpuc_context_push(context));
    GET(kernel, step, gpuc_kernel_wrap, context, built_in_step());
    OK(gpuc_context_pop());
    gpuc_buffer word = new_zero();
    FAILS(INVALID_ARGUMENT, "argument 2 is 8 bytes", GPUC_LAUNCH(stream, step, ONE_THREAD, word, 1L));
    uint32_t expected = 0;
    for (uint32_t round = 0; round < 6; round++) {
        OK(gpuc_batch_begin(stream));
        for (uint32_t i = 0; i < 8; expected = STEPPED(expected, round + i++))
            OK(GPUC_LAUNCH(stream, step, ONE_THREAD, word, round + i));
        OK(gpuc_batch_end(stream));
    }
    INFO(batch, info, stream);
    MUST(get_word(word, 0) == expected && info.hits);
}
