#include "compute/jit.h"

#include "base/desc.h"
#include "memory/buffer.h"

static void add_option(struct gp_jit *jit, CUjit_option option, uint64_t value)
{
    jit->options[jit->count] = option;
    jit->values[jit->count++] = gp_as_pointer(value);
}

gpuc_status gp_jit_create(const gpuc_module_desc *given, struct gp_jit **out)
{
    ALLOCATE(*out, 1);
    struct gp_jit *jit = *out;
    READ_DESC(gpuc_module_desc, desc, given,
              GPUC_MODULE_DEBUG_INFO | GPUC_MODULE_LINE_INFO | GPUC_MODULE_VERBOSE | GPUC_MODULE_NO_OPTIMIZE);
    CHECK(desc.option_count <= GPUC_MAX_JIT_OPTIONS, GPUC_ERROR_LIMIT, "there are %u JIT options, and the limit is %d",
          desc.option_count, GPUC_MAX_JIT_OPTIONS);
    REQUIRE(desc.options || !desc.option_count, "`options` is a null pointer");
    add_option(jit, CU_JIT_INFO_LOG_BUFFER, (uintptr_t)jit->info_log);
    add_option(jit, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, GP_LOG_SIZE - 1);
    add_option(jit, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)jit->error_log);
    add_option(jit, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, GP_LOG_SIZE - 1);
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

gpuc_status gp_jit_explain(CUresult result, const char *call, const struct gp_context *context,
                           const struct gp_image *image, const char *name, const char *log)
{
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
