/* Versions of entry points, default streams per thread, and what devices, contexts and streams say of themselves. */
#include "driver/plain.h"

#include <dlfcn.h>
#include <pthread.h>

enum { PER_THREAD = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM };

static void *exported(const char *symbol)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *function = dlsym(driver, symbol);
    dlclose(driver);
    MUST(function);
    return function;
}

static void *find_own_id(void *id)
{
    if (plain.cuCtxSetCurrent(own_context) == CUDA_SUCCESS)
        ((PFN_cuStreamGetId_v12000)exported("cuStreamGetId_ptsz"))(NULL, id);
    return NULL;
}

PLAIN_TEST(the_null_stream_of_a_call_per_thread_is_its_threads)
{
    unsigned long long legacy, own, seen, other = 0;
    DO(cuStreamGetId(CU_STREAM_LEGACY, &legacy));
    DO(cuStreamGetId(CU_STREAM_PER_THREAD, &own));
    MUST(ENTRY(cuStreamGetId, 12000, PER_THREAD)(NULL, &seen) == CUDA_SUCCESS && seen == own && own != legacy);
    MUST(ENTRY(cuStreamGetId, 12000, PER_THREAD)(CU_STREAM_LEGACY, &seen) == CUDA_SUCCESS && seen == legacy);
    DO(cuStreamGetId(NULL, &seen));
    MUST(seen == legacy);
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, find_own_id, &other) == 0 && pthread_join(thread, NULL) == 0);
    MUST(other && other != own && other != legacy);
    MUST(ENTRY(cuMemAlloc, 3020, PER_THREAD) == plain.cuMemAlloc);
}

PLAIN_TEST(the_default_stream_of_a_thread_is_captured_and_copied_on)
{
    CUdeviceptr word = new_bytes(4);
    CUfunction step = native_kernel("chain", "chain_step");
    CUgraph graph;
    CUgraphExec exec;
    uint32_t seen;
    PFN_cuLaunchKernel_v4000 launch = find_entry("cuLaunchKernel", 12000, PER_THREAD);
    MUST(ENTRY(cuStreamBeginCapture, 10010, PER_THREAD)(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL) == CUDA_SUCCESS);
    MUST(launch(step, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&word, &(int){7}}, NULL) == CUDA_SUCCESS);
    DO(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    DO(cuGraphInstantiateWithFlags(&exec, graph, 0));
    MUST(ENTRY(cuGraphLaunch, 10000, PER_THREAD)(exec, NULL) == CUDA_SUCCESS);
    MUST(((PFN_cuMemcpyDtoH_v3020)exported("cuMemcpyDtoH_v2_ptds"))(&seen, word, 4) == CUDA_SUCCESS && seen == 7);
    DO(cuGraphExecDestroy(exec));
    DO(cuGraphDestroy(graph));
}

PLAIN_TEST(older_versions_work)
{
    CUcontext popped, created;
    CUstream made;
    CUuuid old, new;
    void *function;
    CUdriverProcAddressQueryResult status;
    MUST(((PFN_cuDeviceGetUuid_v9020)exported("cuDeviceGetUuid"))(&old, 0) == CUDA_SUCCESS);
    MUST(ENTRY(cuDeviceGetUuid, 11040, 0)(&new, 0) == CUDA_SUCCESS && memcmp(&old, &new, sizeof old) == 0);
    DO(cuStreamCreate(&made, 0));
    MUST(((PFN_cuStreamDestroy_v4000)exported("cuStreamDestroy"))(made) == CUDA_SUCCESS);
    MUST(ENTRY(cuCtxCreate, 11040, 0)(&created, NULL, 0, 0, 0) == CUDA_SUCCESS);
    MUST(((PFN_cuCtxPopCurrent_v4000)exported("cuCtxPopCurrent"))(&popped) == CUDA_SUCCESS && popped == created);
    DO(cuCtxDestroy(created));
    MUST(ENTRY(cuGetProcAddress, 11030, 0)("cuMemAlloc", &function, 11030, 0) == CUDA_SUCCESS);
    assert_ptr_equal(function, plain.cuMemAlloc);
    assert_int_equal(ENTRY(cuGetProcAddress, 11030, 0)("cuNothing", &function, 11030, 0), CUDA_ERROR_NOT_FOUND);
    RAW(SUCCESS, cuGetProcAddress("cuFuncGetParamInfo", &function, 12000, 0, &status));
    assert_int_equal(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    RAW(SUCCESS, cuGetProcAddress("cuNothing", &function, 12000, 0, &status));
    assert_int_equal(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

PLAIN_TEST(a_null_output_is_an_invalid_value)
{
    GIVES(INVALID_VALUE, cuDeviceGetAttribute(NULL, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
    GIVES(INVALID_VALUE, cuCtxGetFlags(NULL));
    GIVES(INVALID_VALUE, cuStreamCreate(NULL, 0));
    GIVES(INVALID_VALUE, cuStreamGetId(own_stream, NULL));
    GIVES(INVALID_VALUE, cuEventCreate(NULL, 0));
    GIVES(INVALID_VALUE, cuGraphCreate(NULL, 0));
    GIVES(INVALID_VALUE, cuMemAlloc(NULL, 4));
}

PLAIN_TEST(a_device_has_every_attribute)
{
    int value, version;
    OK(gpuc_driver_get_version(&version));
    for (int attribute = 1; attribute <= (version >= 13000 ? 147 : 129); attribute++)
        DO(cuDeviceGetAttribute(&value, attribute, 0));
    GIVES(INVALID_VALUE, cuDeviceGetAttribute(&value, 0, 0));
    GIVES(INVALID_VALUE, cuDeviceGetAttribute(&value, 1000, 0));
    DO(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH, 0));
    assert_int_equal(value, 131072);
}

PLAIN_TEST(a_context_remembers_its_settings)
{
    CUcontext created;
    CUfunc_cache cache;
    CUsharedconfig banks;
    CUdevResource resource;
    unsigned value;
    unsigned long long id, current_id;
    int count;
    DO(cuCtxCreate(&created, 0, 0));
    DO(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    DO(cuCtxGetCacheConfig(&cache));
    assert_int_equal(cache, CU_FUNC_CACHE_PREFER_L1);
    DO(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    DO(cuCtxGetSharedMemConfig(&banks));
    assert_int_equal(banks, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
    DO(cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC));
    DO(cuCtxGetFlags(&value));
    assert_int_equal(value, CU_CTX_SCHED_BLOCKING_SYNC);
    DO(cuCtxGetApiVersion(NULL, &value));
    assert_int_equal(value, 3020);
    DO(cuCtxGetId(created, &id));
    DO(cuCtxGetId(NULL, &current_id));
    MUST(id == current_id);
    DO(cuCtxGetDevResource(created, &resource, CU_DEV_RESOURCE_TYPE_SM));
    DO(cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    assert_int_equal(resource.sm.smCount, count);
    DO(cuCtxGetStreamPriorityRange(NULL, &count));
    MUST(count < 0);
    assert_int_equal(((CUresult(*)(void))find_entry("cuProfilerStart", 4000, 0))(), CUDA_SUCCESS);
    assert_int_equal(((CUresult(*)(void))find_entry("cuProfilerStop", 4000, 0))(), CUDA_SUCCESS);
    DO(cuCtxDestroy(created));
}

PLAIN_TEST(a_green_context_may_be_destroyed_while_it_is_current)
{
    CUdevResource whole;
    CUdevResourceDesc desc;
    CUgreenCtx green;
    CUcontext as_context;
    DO(cuCtxGetDevResource(own_context, &whole, CU_DEV_RESOURCE_TYPE_SM));
    unsigned groups = 0;
    DO(cuDevSmResourceSplitByCount(NULL, &groups, &whole, NULL, 0, 8));
    MUST(groups && groups <= whole.sm.smCount / 8);
    DO(cuDevResourceGenerateDesc(&desc, &whole, 1));
    DO(cuGreenCtxCreate(&green, desc, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    DO(cuCtxFromGreenCtx(&as_context, green));
    DO(cuCtxSetCurrent(as_context));
    DO(cuGreenCtxDestroy(green));
    DO(cuCtxSetCurrent(own_context));
}

static void note_stream(CUstream given, CUresult status, void *seen)
{
    *(CUstream *)seen = status == CUDA_SUCCESS ? given : CU_STREAM_PER_THREAD;
}

PLAIN_TEST(a_stream_describes_itself)
{
    CUstream one, other, seen = own_stream;
    CUstreamAttrValue value = {.syncPolicy = CU_SYNC_POLICY_YIELD};
    CUcontext owner;
    CUgreenCtx green;
    CUdevice device = -1;
    DO(cuStreamCreate(&one, 0));
    DO(cuStreamCreate(&other, 0));
    DO(cuStreamSetAttribute(one, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    DO(cuStreamSetAttribute(one, CU_STREAM_ATTRIBUTE_PRIORITY, &(CUstreamAttrValue){.priority = -1}));
    GIVES(INVALID_VALUE, cuStreamGetAttribute(one, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    DO(cuStreamGetAttribute(other, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    MUST(value.syncPolicy != CU_SYNC_POLICY_YIELD);
    DO(cuStreamCopyAttributes(other, one));
    DO(cuStreamGetAttribute(other, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    assert_int_equal(value.syncPolicy, CU_SYNC_POLICY_YIELD);
    DO(cuStreamGetAttribute(other, CU_STREAM_ATTRIBUTE_PRIORITY, &value));
    assert_int_equal(value.priority, -1);
    DO(cuStreamGetCtx(one, &owner, &green));
    DO(cuStreamGetDevice(one, &device));
    MUST(owner == own_context && !green && device == 0);
    DO(cuStreamDestroy(one));
    DO(cuStreamDestroy(other));
    DO(cuStreamAddCallback(NULL, note_stream, &seen, 0));
    DO(cuCtxSynchronize());
    assert_null(seen);
}
