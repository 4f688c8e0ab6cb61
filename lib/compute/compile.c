/* From CUDA source to a module. */
#include "base/desc.h"
#include "base/text.h"
#include "compute/module.h"
#include "compute/nvrtc.h"

#include <gpuc/compile.h>
#include <stdio.h>
#include <string.h>

struct job {
    gp_program program;
    const char *name;
    char *source, *log;
    char **headers;
    size_t header_count;
};

static void end_job(struct job *job)
{
    if (job->program)
        gp_nvrtc.nvrtcDestroyProgram(&job->program);
    while (job->header_count)
        free(job->headers[--job->header_count]);
    free(job->headers);
    free(job->source);
    free(job->log);
}

static gpuc_status check_list(const void *list, size_t count, const char *field)
{
    CHECK(count <= GPUC_MAX_COMPILE_ITEMS, GPUC_ERROR_LIMIT, "there are %zu %s, and the limit is %d", count, field,
          GPUC_MAX_COMPILE_ITEMS);
    REQUIRE(list || !count, "`%s` is a null pointer", field);
    return GPUC_OK;
}

static gpuc_status check_strings(const char *const *list, size_t count, const char *field)
{
    TRY(check_list(list, count, field));
    for (size_t i = 0; i < count; i++)
        REQUIRE(list[i] && *list[i], "%s[%zu] is null or empty", field, i);
    return GPUC_OK;
}

static gpuc_status read_text(const gpuc_source *source, const char *name, char **text)
{
    size_t size;
    char *start;
    TRY(gp_source_read(source, name, text, &size));
    TRY(gp_text_check(*text, size, name, "CUDA source", &start));
    memmove(*text, start, strlen(start) + 1);
    for (char *at = *text; (at = strchr(at, '\r')); at++) /* NVRTC would take a file of such line ends for one line */
        *at = at[1] == '\n' ? '\r' : '\n';
    return GPUC_OK;
}

static gpuc_status create_program(struct job *job, const gpuc_source *source, const gpuc_compile_desc *desc)
{
    TRY(read_text(source, job->name, &job->source));
    AUTO_FREE const char **names = NULL;
    ALLOCATE(names, desc->header_count + 1);
    ALLOCATE(job->headers, desc->header_count + 1);
    for (size_t i = 0; i < desc->header_count; i++) {
        names[i] = desc->headers[i].name;
        REQUIRE(names[i] && *names[i], "headers[%zu] has no name to be included by", i);
        TRY(read_text(&desc->headers[i], names[i], &job->headers[job->header_count++]));
    }
    TRY(gp_nvrtc_load());
    TRY(NVRTC(nvrtcCreateProgram, &job->program, job->source, job->name, desc->header_count,
              (const char *const *)job->headers, names));
    for (size_t i = 0; i < desc->expression_count; i++)
        TRY(NVRTC(nvrtcAddNameExpression, job->program, desc->expressions[i]));
    return GPUC_OK;
}

/* For a device that is newer than NVRTC, the driver finishes the job from PTX. */
static gpuc_status choose_target(const struct gp_context *context, char *option, size_t size)
{
    int count, best = 0;
    AUTO_FREE int *known = NULL;
    TRY(NVRTC(nvrtcGetNumSupportedArchs, &count));
    ALLOCATE(known, count);
    TRY(NVRTC(nvrtcGetSupportedArchs, known));
    for (int i = 0; i < count; i++)
        best = known[i] <= context->architecture && known[i] > best ? known[i] : best;
    CHECK(best, GPUC_ERROR_NOT_SUPPORTED, "this NVRTC no longer compiles for sm_%d, which device %d is; use CUDA 12's",
          context->architecture, context->device);
    snprintf(option, size, "-arch=%s_%d", best == context->architecture ? "sm" : "compute", best);
    return GPUC_OK;
}

/* Sizes count the NUL of a text. */
static gpuc_status fetch(gp_program program, int (*get_size)(gp_program, size_t *), int (*get)(gp_program, char *),
                         char **data, size_t *size)
{
    TRY(gp_nvrtc_check(get_size(program, size), "measuring NVRTC's output"));
    if (!*size)
        return GPUC_OK;
    ALLOCATE(*data, *size + 1);
    return gp_nvrtc_check(get(program, *data), "reading NVRTC's output");
}

#define FETCH(job, what, data, size) \
    fetch((job)->program, gp_nvrtc.nvrtcGet##what##Size, gp_nvrtc.nvrtcGet##what, data, size)

static gpuc_status compile(struct job *job, const struct gp_context *context, const gpuc_compile_desc *desc)
{
    AUTO_FREE const char **options = NULL;
    ALLOCATE(options, desc->option_count + 1);
    bool has_target = false;
    size_t count = 0;
    for (; count < desc->option_count; count++) {
        const char *option = options[count] = desc->options[count];
        has_target |= strstr(option, "-arch") == option || strstr(option, "--gpu-architecture") == option;
    }
    char target[32];
    if (!has_target) {
        TRY(choose_target(context, target, sizeof target));
        options[count++] = target;
    }
    int result = gp_nvrtc.nvrtcCompileProgram(job->program, count, options);
    TRY(FETCH(job, ProgramLog, &job->log, &(size_t){0}));
    const char *log = job->log ? job->log : "";
    REQUIRE(result != GP_NVRTC_INVALID_OPTION && result != GP_NVRTC_INVALID_INPUT, "NVRTC refuses the options:\n%s",
            log);
    /* Warnings must not push the first error out of the message. */
    const char *error = strstr(log, "error: ");
    while (error && error > log && error[-1] != '\n')
        error--;
    BAD_IMAGE_UNLESS(result != GP_NVRTC_COMPILATION, "%s does not compile:\n%s", job->name, error ? error : log);
    CHECK(!result || !*log, GPUC_ERROR_SYSTEM, "NVRTC failed (%s):\n%s", gp_nvrtc.nvrtcGetErrorString(result), log);
    return gp_nvrtc_check(result, "nvrtcCompileProgram");
}

static gpuc_status add_aliases(struct gp_module *module, gp_program program, const gpuc_compile_desc *desc)
{
    ALLOCATE(module->aliases, desc->expression_count + 1);
    for (size_t i = 0; i < desc->expression_count; i++) {
        const char *symbol;
        TRY(NVRTC(nvrtcGetLoweredName, program, desc->expressions[i], &symbol));
        struct gp_alias *alias = &module->aliases[module->alias_count++];
        TRY(gp_copy_text(desc->expressions[i], &alias->expression));
        TRY(gp_copy_text(symbol, &alias->symbol));
    }
    return GPUC_OK;
}

gpuc_status gpuc_module_compile(gpuc_context handle, const gpuc_source *source, const gpuc_compile_desc *given,
                                gpuc_module *out)
{
    OUTPUT(out);
    RESOLVE(context, context, handle);
    READ_DESC(gpuc_compile_desc, desc, given, 0);
    REQUIRE_POINTER(source);
    TRY(check_strings(desc.options, desc.option_count, "options"));
    TRY(check_list(desc.headers, desc.header_count, "headers"));
    TRY(check_strings(desc.expressions, desc.expression_count, "expressions"));

    GP_CLEANUP(end_job) struct job job = {.name = source->name ? source->name : "source.cu"};
    TRY(create_program(&job, source, &desc));
    TRY(compile(&job, context, &desc));
    AUTO_FREE char *data = NULL;
    size_t size;
    TRY(FETCH(&job, CUBIN, &data, &size));
    if (!size)
        TRY(FETCH(&job, PTX, &data, &size));
    REQUIRE(size > 1, "with these options NVRTC gives neither a cubin nor PTX");

    OWNED(struct gp_module) module = NULL;
    TRY(gp_module_create_built(context, data, size, job.name, job.log ? job.log : "", &module));
    TRY(add_aliases(module, job.program, &desc));
    return gp_handle_publish(&module, &out->id);
}
