#include "compute/jit.h"

#include "base/desc.h"
#include "memory/buffer.h"

#include <stdio.h>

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
              GPUC_MODULE_DEBUG_INFO | GPUC_MODULE_LINE_INFO | GPUC_MODULE_VERBOSE | GPUC_MODULE_NO_OPTIMIZE |
                  GPUC_MODULE_LTO);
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
    jit->prefers_lto = desc.flags & GPUC_MODULE_LTO;
    jit->first_given = jit->count;
    for (uint32_t i = 0; i < desc.option_count; i++) {
        uint64_t option = desc.options[i].option;
        REQUIRE(option < CU_JIT_INFO_LOG_BUFFER || (option > CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES && option <= INT32_MAX),
                "JIT option %llu cannot be set; the logs come from gpuc_module_get_log() and the error message",
                (unsigned long long)option);
        add_option(jit, option, desc.options[i].value);
    }
    return GPUC_OK;
}

/* The driver writes a float or an unsigned int over the start of the value. */
double gp_jit_value(const struct gp_jit *jit, unsigned index)
{
    float ms;
    memcpy(&ms, &jit->values[index], sizeof ms);
    uintptr_t bits = (uintptr_t)jit->values[index];
    return jit->options[index] == CU_JIT_WALL_TIME           ? ms
           : jit->options[index] == CU_JIT_THREADS_PER_BLOCK ? (double)(unsigned)bits
                                                             : (double)bits;
}

struct gp_remark gp_remark_on_targets(const struct gp_image *image)
{
    struct gp_remark remark;
    snprintf(remark.text, sizeof remark.text,
             "%.*s was built for %s, and the device is sm_%d%s; build it with -arch=sm_%d", GP_NAMES_SIZE, image->name,
             image->targets, image->architecture,
             image->has_suffix ? " (the suffix a binds code to one architecture, and f to one family)" : "",
             image->architecture);
    return remark;
}

struct gp_remark gp_remark_on_fatbins(const struct gp_image *image)
{
    struct gp_remark remark = {""};
    if (image->format == GP_FATBIN && image->fatbin_count > 1)
        snprintf(remark.text, sizeof remark.text,
                 "; %.*s holds %zu fatbins, as a program's .nv_fatbin section does, and the driver loads only the "
                 "first, so split it or use cuobjdump -xelf all",
                 GP_NAMES_SIZE, image->name, image->fatbin_count);
    return remark;
}

const char *gp_remark_on_runtime(const char *undefined)
{
    return strstr(undefined, "__cudaCDP") ? "; a kernel that launches another needs libcudadevrt.a among the inputs"
                                          : "";
}

static gpuc_status explain_tile_ir(CUresult result, const char *call, const struct gp_image *image, const char *log)
{
    enum { FIRST_DRIVER = 13010 };
    if (cu.version < FIRST_DRIVER) {
        gp_report_driver(GPUC_ERROR_DRIVER_TOO_OLD, call, result,
                         "%s is Tile IR, which needs a driver for CUDA 13.1, and this one is for %d.%d", image->name,
                         GP_VERSION_PARTS(cu.version));
        return GPUC_ERROR_DRIVER_TOO_OLD;
    }
    gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result, "the driver refused %s, which is Tile IR\n%s", image->name,
                     log);
    return GPUC_ERROR_BAD_IMAGE;
}

gpuc_status gp_jit_explain(CUresult result, const char *call, const struct gp_image *image, const char *log)
{
    if (gp_status_of(result) != GPUC_ERROR_BAD_IMAGE)
        return gp_driver_check(result, call);
    if (image->format == GP_TILE_IR)
        return explain_tile_ir(result, call, image, log);
    const char *name = image->name;
    struct gp_remark more = gp_remark_on_fatbins(image);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        gp_report_driver(
            GPUC_ERROR_BAD_IMAGE, call, result,
            "%s holds PTX that is newer than this driver (CUDA %d.%d); update the driver, or build with an "
            "older nvcc, or load a cubin for sm_%d\n%s",
            name, GP_VERSION_PARTS(cu.version), image->architecture, log);
    else if (image->needs_lto)
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result,
                         "%s has only LTO code for this device (it holds %s), and needs linking; give it to "
                         "gpuc_module_link()",
                         name, image->targets);
    else if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || !image->has_code)
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result, "%s%s", gp_remark_on_targets(image).text, more.text);
    else if (strstr(log, "Unresolved extern") || result == CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND)
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result, "%s needs linking, with gpuc_module_link()%s:\n%s", name,
                         gp_remark_on_runtime(log), log);
    else if (*log)
        gp_report_driver(GPUC_ERROR_BAD_IMAGE, call, result, "%s does not compile%s:\n%s", name, more.text, log);
    else
        gp_report_driver(
            GPUC_ERROR_BAD_IMAGE, call, result,
            "the driver (CUDA %d.%d) refused %s without a reason: it is damaged, or from a newer toolkit%s",
            GP_VERSION_PARTS(cu.version), name, more.text);
    return GPUC_ERROR_BAD_IMAGE;
}
