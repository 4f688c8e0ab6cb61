#include "compute/module.h"

#include "base/desc.h"
#include "compute/image.h"
#include "core/scope.h"
#include "memory/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <gpuc/native.h>
#include <string.h>
#include <sys/stat.h>

enum { LOG_SIZE = 16384 };

struct jit {
    unsigned count;
    CUjit_option options[GPUC_MAX_JIT_OPTIONS + 9];
    void *values[GPUC_MAX_JIT_OPTIONS + 9];
    char info_log[LOG_SIZE], error_log[LOG_SIZE];
};

static void add_option(struct jit *jit, CUjit_option option, uint64_t value)
{
    jit->options[jit->count] = option;
    jit->values[jit->count++] = gp_as_pointer(value);
}

static gpuc_status set_options(struct jit *jit, const gpuc_module_desc *given)
{
    READ_DESC(gpuc_module_desc, desc, given,
              GPUC_MODULE_DEBUG_INFO | GPUC_MODULE_LINE_INFO | GPUC_MODULE_VERBOSE | GPUC_MODULE_NO_OPTIMIZE);
    CHECK(desc.option_count <= GPUC_MAX_JIT_OPTIONS, GPUC_ERROR_LIMIT, "there are %u JIT options, and the limit is %d",
          desc.option_count, GPUC_MAX_JIT_OPTIONS);
    REQUIRE(desc.options || !desc.option_count, "`options` is a null pointer");
    add_option(jit, CU_JIT_INFO_LOG_BUFFER, (uintptr_t)jit->info_log);
    add_option(jit, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, LOG_SIZE - 1);
    add_option(jit, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)jit->error_log);
    add_option(jit, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, LOG_SIZE - 1);
    if (desc.flags & GPUC_MODULE_DEBUG_INFO)
        add_option(jit, CU_JIT_GENERATE_DEBUG_INFO, 1);
    if (desc.flags & GPUC_MODULE_LINE_INFO)
        add_option(jit, CU_JIT_GENERATE_LINE_INFO, 1);
    if (desc.flags & GPUC_MODULE_VERBOSE)
        add_option(jit, CU_JIT_LOG_VERBOSE, 1);
    if (desc.flags & GPUC_MODULE_NO_OPTIMIZE)
        add_option(jit, CU_JIT_OPTIMIZATION_LEVEL, 0);
    if (desc.max_registers)
        add_option(jit, CU_JIT_MAX_REGISTERS, desc.max_registers);
    for (uint32_t i = 0; i < desc.option_count; i++) {
        uint64_t option = desc.options[i].option;
        REQUIRE(option < CU_JIT_INFO_LOG_BUFFER || (option > CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES && option <= INT32_MAX),
                "JIT option %llu cannot be set; the logs come from gpuc_module_get_log() and the error message",
                (unsigned long long)option);
        add_option(jit, option, desc.options[i].value);
    }
    return GPUC_OK;
}

static gpuc_status explain(CUresult result, const struct gp_context *context, const struct gp_image *image,
                           const char *name, const char *log)
{
    const char *call = "cuModuleLoadDataEx";
    if (gp_status_of(result) != GPUC_ERROR_BAD_IMAGE)
        return gp_driver_check(result, call);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        gp_report_driver(
            GPUC_ERROR_BAD_IMAGE, call, result,
            "%s holds PTX that is newer than this driver (CUDA %d.%d); update the driver, or build with an "
            "older nvcc, or load a cubin for sm_%d\n%s",
            name, GP_VERSION_PARTS(cu.version), context->architecture, log);
    else if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || image->ptx_target > context->architecture)
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result,
                         "%s was built for %s, and device %d is sm_%d; build it with -arch=sm_%d", name, image->targets,
                         context->device, context->architecture, context->architecture);
    else if (*log)
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result, "%s does not compile:\n%s", name, log);
    else
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result,
                         "the driver (CUDA %d.%d) refused %s without a reason: it is damaged, or from a newer toolkit",
                         GP_VERSION_PARTS(cu.version), name);
    return GPUC_ERROR_BAD_IMAGE;
}

static void finalize_module(void *object)
{
    struct gp_module *module = object;
    free(module->log);
    pthread_mutex_destroy(&module->lock);
    if (!module->native)
        return;
    IN_CONTEXT_TO_FREE(module->context);
    CU(cuModuleUnload, module->native);
}

static const struct gp_class module_class = {GP_MODULE, sizeof(struct gp_module), finalize_module};

static gpuc_status load(struct gp_context *context, char *data, size_t size, const char *name,
                        const gpuc_module_desc *desc, gpuc_module *out)
{
    AUTO_FREE struct jit *jit = NULL;
    ALLOCATE(jit, 1);
    TRY(set_options(jit, desc));
    struct gp_image image;
    TRY(gp_image_check(data, size, name, &image));

    IN_CONTEXT(context);
    OWNED(struct gp_module) module = NULL;
    TRY(gp_object_create(&module_class, context, &module));
    pthread_mutex_init(&module->lock, NULL);
    module->context = context;
    CUmodule native = NULL;
    CUresult result = cu.cuModuleLoadDataEx(&native, image.start, jit->count, jit->options, jit->values);
    TRY(explain(result, context, &image, name, jit->error_log));
    module->native = native;
    CHECK(module->log = strdup(jit->info_log), GPUC_ERROR_OUT_OF_MEMORY, "out of host memory");
    return gp_handle_publish(&module, &out->id);
}

/* Room for an image and the NUL that PTX needs. */
static gpuc_status allocate_image(size_t size, const char *name, char **data)
{
    CHECK(size <= GPUC_MAX_IMAGE_SIZE, GPUC_ERROR_LIMIT, "%s has %zu bytes, and the limit is %zu", name, size,
          GPUC_MAX_IMAGE_SIZE);
    ALLOCATE(*data, size + 1);
    return GPUC_OK;
}

gpuc_status gpuc_module_load(gpuc_context handle, const void *data, size_t size, const gpuc_module_desc *desc,
                             gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(data);
    AUTO_FREE char *copy = NULL;
    TRY(allocate_image(size, "the image", &copy));
    memcpy(copy, data, size);
    return load(context, copy, size, "the image", desc, out);
}

static gpuc_status read_file(const char *path, char **data, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block the open */
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return gp_report_errno("cannot open %s", path);
    BAD_IMAGE_UNLESS(!S_ISDIR(file.st_mode), "%s is a folder, not a PTX, cubin or fatbin file", path);
    BAD_IMAGE_UNLESS(S_ISREG(file.st_mode), "%s is not a regular file; read it, and use gpuc_module_load()", path);
    TRY(allocate_image(file.st_size, path, data));
    for (*size = 0; *size < (size_t)file.st_size;) {
        ssize_t count = read(fd, *data + *size, file.st_size - *size);
        if (count == 0)
            break;
        if (count > 0)
            *size += count;
        else if (errno != EINTR)
            return gp_report_errno("cannot read %s", path);
    }
    return GPUC_OK;
}

gpuc_status gpuc_module_load_file(gpuc_context handle, const char *path, const gpuc_module_desc *desc, gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    REQUIRE_POINTER(path);
    AUTO_FREE char *data = NULL;
    size_t size = 0;
    TRY(read_file(path, &data, &size));
    return load(context, data, size, path, desc, out);
}

gpuc_status gpuc_module_destroy(gpuc_module handle)
{
    OWNED(struct gp_module) module = NULL;
    TRY(gp_handle_take(handle.id, GP_MODULE, &module));
    while (module && module->kernels) {
        uint64_t kernel = module->kernels->id;
        module->kernels = module->kernels->next;
        gp_handle_destroy(kernel, GP_KERNEL);
    }
    return GPUC_OK;
}

gpuc_status gpuc_module_get_native(gpuc_module handle, CUmodule *native)
{
    OUTPUT(native);
    RESOLVE(module, module, handle);
    *native = module->native;
    return GPUC_OK;
}

gpuc_status gpuc_module_get_log(gpuc_module handle, const char **log)
{
    OUTPUT(log);
    RESOLVE(module, module, handle);
    *log = module->log;
    return GPUC_OK;
}

gpuc_status gpuc_module_get_global(gpuc_module handle, const char *name, gpuc_buffer *out)
{
    OUTPUT(out);
    RESOLVE(module, module, handle);
    REQUIRE_POINTER(name);
    IN_CONTEXT(module->context);
    CUdeviceptr address;
    size_t size;
    TRY_CU_EXPLAINED(
        cuModuleGetGlobal, (&address, &size, module->native, name), CUDA_ERROR_NOT_FOUND, GPUC_ERROR_NOT_FOUND,
        "the module has no __device__ or __constant__ variable \"%s\"; one in a namespace has a mangled name", name);
    OWNED(struct gp_buffer) buffer = NULL;
    TRY(gp_buffer_view(module, module->context, GPUC_MEMORY_DEVICE, address, size, &buffer));
    return gp_handle_publish(&buffer, &out->id);
}
