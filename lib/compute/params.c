/* A kernel's parameters: their sizes, and which arguments each takes. */
#include "base/desc.h"
#include "compute/arg_kind.h"
#include "compute/demangle.h"
#include "compute/module.h"

/* With no count from the image, it asks for one parameter too many, which compute-sanitizer reports. */
static gpuc_status ask_for_sizes(const struct gp_kernel *kernel, const struct gp_param_sizes *stated,
                                 struct gp_param_sizes *sizes)
{
    for (sizes->count = 0; !stated || sizes->count < stated->count; sizes->count++) {
        size_t offset, size;
        CUresult result = RAW(cuFuncGetParamInfo, kernel->native, sizes->count, &offset, &size);
        if (result == CUDA_ERROR_INVALID_VALUE) /* past the last one */
            break;
        TRY(gp_driver_check(result, "cuFuncGetParamInfo"));
        CHECK(sizes->count < GPUC_MAX_ARGS, GPUC_ERROR_LIMIT, "%s takes more than %d arguments", kernel->name,
              GPUC_MAX_ARGS);
        sizes->of[sizes->count] = size;
    }
    return GPUC_OK;
}

static bool tells_all(const struct gp_param_sizes *sizes)
{
    for (uint32_t i = 0; sizes && i < sizes->count; i++)
        if (!sizes->of[i])
            return false;
    return sizes;
}

/* The name tells more than PTX does, so PTX is read only for what the name leaves open. */
static gpuc_status read_signature(const struct gp_kernel *kernel, struct gp_notes *notes, size_t count, char *signature)
{
    TRY(gp_symbol_read_signature(kernel->name, count, signature));
    if (!notes || !strchr(signature, GP_LETTER_OF(GPUC_PARAM_UNKNOWN)))
        return GPUC_OK;
    TRY(gp_notes_read_ptx(notes, GP_MODULE_IMAGE));
    const char *of_ptx = gp_name_map_find(&notes->signatures, kernel->name);
    if (!of_ptx || strlen(of_ptx) != count)
        return GPUC_OK;
    for (size_t i = 0; i < count; i++)
        if (signature[i] == GP_LETTER_OF(GPUC_PARAM_UNKNOWN))
            signature[i] = of_ptx[i];
    return GPUC_OK;
}

/* Kernels hold addresses in integers, and programs do too. A struct may wrap any one value. */
static uint16_t types_for(gpuc_param_kind kind, uint32_t size)
{
    enum { INTEGERS = GP_I8 | GP_I16 | GP_U16 | GP_I32 | GP_I64 | GP_POINTER | GP_OBJECT_ID };
    static const uint16_t of_kind[] = {
        [GPUC_PARAM_UNKNOWN] = UINT16_MAX,
        [GPUC_PARAM_INTEGER] = INTEGERS,
        [GPUC_PARAM_POINTER] = GP_I64 | GP_POINTER,
        [GPUC_PARAM_INTEGER_OR_POINTER] = INTEGERS,
        [GPUC_PARAM_FLOAT] = GP_F16 | GP_U16 | GP_F32 | GP_F64,
        [GPUC_PARAM_BFLOAT16] = GP_BF16 | GP_U16,
        [GPUC_PARAM_STRUCT] = UINT16_MAX,
    };
    static const uint16_t of_size[] = {
        [1] = GP_I8,
        [2] = GP_I16 | GP_U16 | GP_F16 | GP_BF16,
        [4] = GP_I32 | GP_F32,
        [8] = GP_I64 | GP_F64 | GP_POINTER | GP_OBJECT_ID,
    };
    return size < GP_COUNT(of_size) ? of_kind[kind] & of_size[size] : 0;
}

gpuc_status gp_kernel_read_params(struct gp_kernel *kernel, struct gp_notes *notes)
{
    const struct gp_param_sizes *sizes = notes ? gp_name_map_find(&notes->sizes, kernel->name) : NULL;
    struct gp_param_sizes asked;
    if (HAS(cuFuncGetParamInfo)) {
        TRY(ask_for_sizes(kernel, sizes, &asked));
        sizes = &asked;
    } else if (!tells_all(sizes)) {
        gp_warn("%s: its arguments will not be checked, which needs its image or a driver for CUDA 12.4", kernel->name);
        kernel->arg_count = -1;
        return GPUC_OK;
    }
    char signature[GPUC_MAX_ARGS + 1];
    TRY(read_signature(kernel, notes, sizes->count, signature));
    ALLOCATE(kernel->params, sizes->count + 1);
    kernel->arg_count = (int)sizes->count;
    for (uint32_t i = 0; i < sizes->count; i++) {
        gpuc_param_kind kind = gp_kind_of_letter(signature[i]);
        kernel->params[i] = (struct gp_param){sizes->of[i], types_for(kind, sizes->of[i]), kind};
        if (i < GP_FEW_ARGS)
            kernel->first_types[i] = kernel->params[i].types;
    }
    return GPUC_OK;
}

gpuc_status gpuc_kernel_get_param_info(gpuc_kernel handle, uint32_t index, gpuc_param_info *out)
{
    OUTPUT_INFO(gpuc_param_info, out);
    RESOLVE(kernel, kernel, handle);
    CHECK(kernel->params, GPUC_ERROR_DRIVER_TOO_OLD,
          "%s: with no image to read, its parameters are known only to a driver for CUDA 12.4", kernel->name);
    REQUIRE(index < (uint32_t)kernel->arg_count, "%s: `index` is %u, and the kernel takes %d arguments", kernel->name,
            index, kernel->arg_count);
    gpuc_param_info info = {.kind = kernel->params[index].kind, .size = kernel->params[index].size};
    WRITE_INFO(out, info);
    return GPUC_OK;
}
