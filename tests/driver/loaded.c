/*
 * A program for the test of what gpuc-sim does to the dynamic linker. It has an rpath to a folder `wheel` beside it.
 *
 *     loaded open PATH SYMBOL   prints the file that has the symbol
 *     loaded lack               makes a call that is not modelled, twice
 *     loaded compile [PATH]     runs cubins from NVRTC, as linked or from that file, and from nvJitLink
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                          \
    do {                                                     \
        int status = (call);                                 \
        if (status)                                          \
            return printf("%s gave %d\n", #call, status), 1; \
    } while (0)

int use_storage(void);

#ifdef HAS_COMPILERS
#include <nvJitLink.h>
#include <nvrtc.h>

static int run(const void *cubin)
{
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr word;
    int seen;
    CHECK(cuModuleLoadData(&module, cubin));
    CHECK(cuModuleGetFunction(&kernel, module, "answer"));
    CHECK(cuMemAlloc(&word, sizeof seen));
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&word}, NULL));
    CHECK(cuMemcpyDtoH(&seen, word, sizeof seen));
    printf("%d ", seen);
    CHECK(cuMemFree(word));
    return cuModuleUnload(module);
}

/* The inputs of a link with -g share one section of its cubin. */
static int link_and_run(const char *option)
{
    static const char start[] = ".version 8.0\n.target sm_90\n.address_size 64\n";
    static const char *const parts[] = {
        ".visible .func put(.param .u64 at) { .reg .b64 %at; ld.param.u64 %at, [at]; st.u32 [%at], 43; }\n",
        ".extern .func put(.param .u64 at);\n.visible .entry answer(.param .u64 out) { .reg .b64 %out; .param .u64 "
        "at;\n"
        "ld.param.u64 %out, [out]; st.param.u64 [at], %out; call put, (at); }\n"};
    static char text[512], cubin[1 << 16];
    nvJitLinkHandle linker;
    size_t size;
    CHECK(nvJitLinkCreate(&linker, 2, (const char *[]){"-arch=sm_90", option}));
    for (int i = 0; i < 2; i++)
        CHECK(nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, text, sprintf(text, "%s%s", start, parts[i]) + 1, "part"));
    CHECK(nvJitLinkComplete(linker));
    CHECK(nvJitLinkGetLinkedCubinSize(linker, &size) || size > sizeof cubin || nvJitLinkGetLinkedCubin(linker, cubin));
    CHECK(nvJitLinkDestroy(&linker));
    return run(cubin);
}

static int compile(const char *path)
{
    static char cubin[1 << 16];
    __typeof__(&nvrtcCompileProgram) compile_program =
        path ? (__typeof__(&nvrtcCompileProgram))dlsym(dlopen(path, RTLD_NOW), "nvrtcCompileProgram")
             : nvrtcCompileProgram;
    nvrtcProgram program;
    CUcontext context;
    size_t size;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    CHECK(nvrtcCreateProgram(&program, "extern \"C\" __global__ void answer(int *out) { *out = 42; }", NULL, 0, NULL,
                             NULL));
    CHECK(compile_program(program, 1, (const char *[]){"-arch=sm_90"}));
    CHECK(nvrtcGetCUBINSize(program, &size) || size > sizeof cubin || nvrtcGetCUBIN(program, cubin));
    CHECK(nvrtcDestroyProgram(&program));
    return run(cubin) || (!path && (link_and_run("-O3") || link_and_run("-g"))) || cuDevicePrimaryCtxRelease(0);
}
#else
static int compile(const char *path)
{
    return printf("no compilers to open %s with\n", path ? path : "a cubin") < 0;
}
#endif

int main(int argc, char **argv)
{
    int version;
    Dl_info found;
    CHECK(cuDriverGetVersion(&version) || use_storage() != 1);
    if (argc == 4 && strcmp(argv[1], "open") == 0) {
        void *library = dlopen(argv[2], RTLD_NOW);
        CHECK(!library || !dladdr(dlsym(library, argv[3]), &found));
        return puts(found.dli_fname) < 0;
    }
    if (argc == 2 && strcmp(argv[1], "lack") == 0)
        return cuMemMapArrayAsync(NULL, 0, NULL) != CUDA_ERROR_NOT_SUPPORTED ||
               cuMemMapArrayAsync(NULL, 1, NULL) != CUDA_ERROR_NOT_SUPPORTED;
    return compile(argc > 2 ? argv[2] : NULL);
}
