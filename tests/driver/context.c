/* Entry points, contexts and images, through the raw driver. */
#include "support/gpu.h"

TEST(a_missing_symbol_is_success_and_null)
{
    void *address = &address;
    RAW(SUCCESS, cuGetProcAddress("cuNothing", &address, 12000, 0, NULL));
    assert_null(address);
    RAW(SUCCESS, cuGetProcAddress("cuFuncGetParamInfo", &address, 12000, 0, NULL));
    assert_null(address);
    RAW(ERROR_INVALID_VALUE, cuGetProcAddress("cuMemAlloc", &address, 99000, 0, NULL));
}

TEST(an_explicit_stream_needs_no_context_and_a_default_stream_does)
{
    int version;
    OK(gpuc_driver_get_version(&version));
    NEW(buffer, buffer, context, 4, NULL);
    if (version >= 13000) {
        RAW(SUCCESS, cuMemsetD32Async(address_of(buffer), 7, 1, native_of(stream)));
        assert_int_equal(get_word(buffer, 0), 7);
    }
    RAW(ERROR_INVALID_CONTEXT, cuStreamSynchronize(CU_STREAM_LEGACY));
    RAW(ERROR_INVALID_CONTEXT, cuMemAlloc(&(CUdeviceptr){0}, 1));
}

TEST(a_new_context_is_current_and_its_objects_are_its_own)
{
    CUcontext created, current;
    CUevent event;
    RAW(SUCCESS, cuCtxCreate(&created, 0, 0));
    RAW(SUCCESS, cuCtxGetCurrent(&current));
    assert_ptr_equal(current, created);
    RAW(SUCCESS, cuEventCreate(&event, 0));
    RAW(ERROR_INVALID_HANDLE, cuEventRecord(event, native_of(stream)));
    RAW(SUCCESS, cuCtxDestroy(created));
    RAW(ERROR_CONTEXT_IS_DESTROYED, cuCtxGetId(created, &(unsigned long long){0}));
}

TEST(ptx_must_be_plain_ascii_and_a_cubin_must_fit)
{
    size_t size;
    char *marked = scratch(MIB), *text = read_image("vector_add.ptx", &size);
    CUmodule module;
    OK(gpuc_context_push(context));
    stpcpy(stpcpy(marked, "\xef\xbb\xbf"), text);
    RAW(ERROR_INVALID_IMAGE, cuModuleLoadDataEx(&module, marked, 0, NULL, NULL));
    stpcpy(stpcpy(marked, "// \xc3\xa9\n"), text);
    RAW(ERROR_INVALID_PTX, cuModuleLoadDataEx(&module, marked, 0, NULL, NULL));
    RAW(ERROR_NO_BINARY_FOR_GPU, cuModuleLoadDataEx(&module, read_image("foreign.cubin", &size), 0, NULL, NULL));
    OK(gpuc_context_pop());
}
