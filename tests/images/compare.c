/*
 * images-compare [--run] CASE...: gives each case to libgpuc and to the raw driver, and prints whether they agree on
 * loading and on its kernels. A case is a file to load, or "link:A,B,...". One that begins with "lto:" is linked by
 * libgpuc alone. With --run, they must also agree on launches of each kernel whose name is not mangled, in many shapes.
 *
 * Each line is: agree or DIFFER, the case, loaded or refused, kernels, launches that ran, and a hash of their results.
 */
#include "base/hash.h"
#include "support/raw.h"

#include <gpuc/gpuc.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_INPUTS = 8, MAX_ARGS = 8, ARG_SIZE = 1 << 15, MEMORY_SIZE = MAX_ARGS * ARG_SIZE, SHARED_SIZE = 40 << 10 };

static gpuc_context context;
static gpuc_stream stream;
static gpuc_buffer memory;
static gpuc_address address;
static CUstream native_stream;
static bool runs;

static struct {
    bool differs;
    unsigned kernels, launches;
    uint64_t hash;
} tally;

#define MUST(condition)                                                                               \
    do {                                                                                              \
        if (!(condition)) {                                                                           \
            fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #condition, gpuc_error_message()); \
            exit(2);                                                                                  \
        }                                                                                             \
    } while (0)

static bool agree(bool same, const char *subject, const char *what)
{
    if (!same)
        fprintf(stderr, "%s: they differ on %s. The last error: %s\n", subject, what, gpuc_error_message());
    tally.differs |= !same;
    return same;
}

/* With a NUL after it. */
static char *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    MUST(file && fseek(file, 0, SEEK_END) == 0);
    *size = ftell(file);
    rewind(file);
    char *data = calloc(*size + 1, 1);
    MUST(data && fread(data, 1, *size, file) == *size && fclose(file) == 0);
    return data;
}

static CUmodule load_raw(const char *path)
{
    CUmodule module = NULL;
    char *data = read_file(path, &(size_t){0});
    CUresult result = raw.cuModuleLoadDataEx(&module, data, 0, NULL, NULL);
    free(data);
    return result ? NULL : module;
}

static CUjitInputType type_of(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return strcmp(suffix, ".ptx") == 0     ? CU_JIT_INPUT_PTX
           : strcmp(suffix, ".cubin") == 0 ? CU_JIT_INPUT_CUBIN
           : strcmp(suffix, ".o") == 0     ? CU_JIT_INPUT_OBJECT
           : strcmp(suffix, ".a") == 0     ? CU_JIT_INPUT_LIBRARY
                                           : CU_JIT_INPUT_FATBINARY;
}

static CUmodule link_raw(const gpuc_source *inputs, size_t count)
{
    CUlinkState linker;
    CUresult result = CUDA_SUCCESS;
    CUmodule module = NULL;
    char *files[MAX_INPUTS] = {0};
    MUST(!raw.cuLinkCreate(0, NULL, NULL, &linker));
    for (size_t i = 0, size; i < count && !result; i++) {
        CUjitInputType type = type_of(inputs[i].name);
        files[i] = read_file(inputs[i].name, &size);
        result =
            raw.cuLinkAddData(linker, type, files[i], size + (type == CU_JIT_INPUT_PTX), inputs[i].name, 0, NULL, NULL);
    }
    void *cubin;
    if (result || raw.cuLinkComplete(linker, &cubin, &(size_t){0}) ||
        raw.cuModuleLoadDataEx(&module, cubin, 0, NULL, NULL))
        module = NULL;
    raw.cuLinkDestroy(linker);
    for (size_t i = 0; i < count; i++)
        free(files[i]);
    return module;
}

/* Hashes the memory, and fills it again with small floats. */
static uint64_t take_results(void)
{
    static float start[MEMORY_SIZE / sizeof(float)], end[MEMORY_SIZE / sizeof(float)];
    for (size_t i = 0; i < MEMORY_SIZE / sizeof(float); i++)
        start[i] = (float)(i % 13);
    MUST(!gpuc_buffer_read(stream, memory, 0, end, sizeof end) &&
         !gpuc_buffer_write(stream, memory, 0, start, sizeof start) && !gpuc_stream_sync(stream));
    return gp_hash_bytes(0, end, sizeof end);
}

/* Each argument of 8 bytes points to memory of its own, and any other is 100. */
static void compare_launch(gpuc_kernel kernel, CUfunction function, const gpuc_kernel_info *info,
                           const gpuc_launch_desc *desc)
{
    uint64_t words[MAX_ARGS];
    void *values[MAX_ARGS];
    gpuc_arg args[MAX_ARGS];
    MUST(info->arg_count <= MAX_ARGS);
    for (int i = 0; i < info->arg_count; i++) {
        size_t size;
        MUST(!raw.cuFuncGetParamInfo(function, i, &(size_t){0}, &size) && size <= 8);
        words[i] = size == 8 ? address + (size_t)i * ARG_SIZE : 100;
        args[i] = gpuc_arg_bytes(values[i] = &words[i], size);
    }
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {*desc->cluster, 1, 1}};
    CUlaunchConfig config = {
        *desc->grid,        1, 1, desc->block[0], desc->block[1], 1, SHARED_SIZE, native_stream, &cluster,
        *desc->cluster != 0};
    bool ran = !raw.cuLaunchKernelEx(&config, function, values, NULL);
    uint64_t results = take_results();
    gpuc_status status = gpuc_launch(stream, kernel, desc, args, info->arg_count);
    agree(ran == !status, info->name, "a launch");
    /* A refusal by the driver would have ended a capture. */
    agree(!status || !*gpuc_error_driver_call() || info->flags & GPUC_KERNEL_SHAPE_UNKNOWN, info->name, "who refuses");
    agree(results == take_results(), info->name, "results");
    tally.launches += ran;
    tally.hash += results;
}

static void compare_kernel(gpuc_module module, CUmodule native, const char *name)
{
    static const uint32_t blocks[][2] = {{1, 1}, {32, 1}, {64, 1}, {128, 1}, {32, 4}, {256, 1}};
    static const uint32_t clusters[] = {0, 1, 2, 4};
    gpuc_kernel kernel;
    CUfunction function;
    bool found = !raw.cuModuleGetFunction(&function, native, name);
    if (!agree(found == !gpuc_module_get_kernel(module, name, &kernel), name, "the look-up") || !found)
        return;
    tally.kernels++;
    gpuc_kernel_info info = {.struct_size = sizeof info};
    int registers, count = 0;
    MUST(!gpuc_kernel_get_info(kernel, &info) &&
         !raw.cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    while (!raw.cuFuncGetParamInfo(function, count, &(size_t){0}, &(size_t){0}))
        count++;
    agree(info.arg_count == count && (int)info.registers == registers, name, "the kernel's info");
    for (size_t i = 0; runs && *name != '_' && i < 2 * 6 * 4; i++)
        compare_launch(kernel, function, &info,
                       GPUC_DESC(gpuc_launch_desc, .grid = {3 + i % 2}, .block = {blocks[i / 8][0], blocks[i / 8][1]},
                                 .cluster = {clusters[i / 2 % 4]}, .shared_size = SHARED_SIZE));
}

static void compare_kernels(gpuc_module module, CUmodule native, const char *subject)
{
    unsigned count;
    size_t listed;
    MUST(!raw.cuModuleGetFunctionCount(&count, native) && !gpuc_module_list_kernels(module, NULL, 0, &listed));
    agree(listed == count, subject, "the number of kernels");
    CUfunction *functions = calloc(count + 1, sizeof(CUfunction));
    MUST(functions && (!count || !raw.cuModuleEnumerateFunctions(functions, count, native)));
    for (unsigned i = 0; i < count; i++) {
        const char *name;
        MUST(!raw.cuFuncGetName(&name, functions[i]));
        compare_kernel(module, native, name);
    }
    free(functions);
}

static CUmodule link_both(char *list, bool is_lto, gpuc_module *module)
{
    gpuc_source inputs[MAX_INPUTS] = {0};
    size_t count = 0;
    while (list && count < MAX_INPUTS)
        inputs[count++].name = strsep(&list, ",");
    gpuc_module_link(context, inputs, count, GPUC_DESC(gpuc_module_desc, .flags = is_lto ? GPUC_MODULE_LTO : 0),
                     module);
    if (!is_lto)
        return link_raw(inputs, count);
    const void *cubin;
    CUmodule native;
    MUST(!gpuc_module_get_image(*module, &cubin, &(size_t){0}) &&
         !raw.cuModuleLoadDataEx(&native, cubin, 0, NULL, NULL));
    return native;
}

static void compare_case(const char *subject)
{
    gpuc_module module;
    CUmodule native;
    bool is_lto = strncmp(subject, "lto:", 4) == 0;
    if (is_lto || strncmp(subject, "link:", 5) == 0) {
        char *list = strdup(strchr(subject, ':') + 1);
        native = link_both(list, is_lto, &module);
        free(list);
    } else {
        gpuc_module_load_file(context, subject, NULL, &module);
        native = load_raw(subject);
    }
    if (agree(!native == !module.id, subject, "loading") && native)
        compare_kernels(module, native, subject);
    printf("%s %s %s %u %u %016llx\n", tally.differs ? "DIFFER" : "agree", subject, native ? "loaded" : "refused",
           tally.kernels, tally.launches, (unsigned long long)tally.hash);
    MUST(!gpuc_module_destroy(module) && (!native || !raw.cuModuleUnload(native)));
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    runs = argc > 1 && strcmp(argv[1], "--run") == 0;
    MUST(raw_load() && !gpuc_context_create(NULL, &context) && !gpuc_context_push(context));
    MUST(!gpuc_stream_create(context, NULL, &stream) && !gpuc_stream_get_native(stream, &native_stream));
    MUST(!gpuc_buffer_create(context, MEMORY_SIZE, NULL, &memory) && !gpuc_buffer_get_address(memory, &address));
    take_results();
    bool differs = false;
    for (int i = 1 + runs; i < argc; i++) {
        memset(&tally, 0, sizeof tally);
        compare_case(argv[i]);
        differs |= tally.differs;
    }
    return differs;
}
