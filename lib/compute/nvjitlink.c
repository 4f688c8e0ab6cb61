/* Linking with nvJitLink, which needs no driver, and is the only linker of LTO code. Not every toolkit has its header.
 */
#include "base/object.h"
#include "compute/demangle.h"
#include "compute/linker.h"
#include "compute/toolkit.h"

#include <stdio.h>
#include <time.h>

typedef struct gp_nvjitlink *gp_nvjitlink;

#define ENTRIES(X)                                                    \
    X(Create, gp_nvjitlink *, uint32_t, const char *const *)          \
    X(Destroy, gp_nvjitlink *)                                        \
    X(AddData, gp_nvjitlink, int, const void *, size_t, const char *) \
    X(Complete, gp_nvjitlink)                                         \
    X(GetLinkedCubinSize, gp_nvjitlink, size_t *)                     \
    X(GetLinkedCubin, gp_nvjitlink, char *)                           \
    X(GetLinkedPtxSize, gp_nvjitlink, size_t *)                       \
    X(GetLinkedPtx, gp_nvjitlink, char *)                             \
    X(GetErrorLogSize, gp_nvjitlink, size_t *)                        \
    X(GetErrorLog, gp_nvjitlink, char *)                              \
    X(GetInfoLogSize, gp_nvjitlink, size_t *)                         \
    X(GetInfoLog, gp_nvjitlink, char *)

struct linker {
#define X(name, ...) int (*name)(__VA_ARGS__);
    ENTRIES(X)
#undef X
    gp_nvjitlink native;
};

struct options {
    uint32_t count;
    const char *list[GPUC_MAX_JIT_OPTIONS + GP_OWN_JIT_OPTIONS + 2];
    char texts[GPUC_MAX_JIT_OPTIONS + GP_OWN_JIT_OPTIONS + 2][40];
};

/* Every release of a major version has the names of its first. The plain ones came later. */
static bool try_version(int major, struct linker *linker, char problem[GP_PROBLEM_SIZE])
{
    struct gp_symbol symbols[] = {
#define X(name, ...) {#name, &linker->name},
        ENTRIES(X)
#undef X
    };
    char names[GP_COUNT(symbols)][64], file[32];
    for (size_t i = 0; i < GP_COUNT(symbols); i++) {
        snprintf(names[i], sizeof names[i], "__nvJitLink%s_%d_0", symbols[i].name, major);
        symbols[i].name = names[i];
    }
    snprintf(file, sizeof file, "libnvJitLink.so.%d", major);
    return gp_library_try(file, symbols, GP_COUNT(symbols), problem);
}

static void add_option(struct options *options, const char *name, const char *value)
{
    char *text = options->texts[options->count];
    snprintf(text, sizeof *options->texts, "%s%s", name, value);
    options->list[options->count++] = text;
}

static gpuc_status translate(struct options *options, CUjit_option option, unsigned value)
{
    enum { SPLIT_COMPILE = 34 }; /* which CUDA 12's header lacks */
    static const struct {
        int option;
        bool has_value;
        const char *name;
    } known[] = {
        {CU_JIT_MAX_REGISTERS, true, "-maxrregcount="},
        {CU_JIT_GENERATE_DEBUG_INFO, false, "-g"},
        {CU_JIT_GENERATE_LINE_INFO, false, "-lineinfo"},
        {CU_JIT_LOG_VERBOSE, false, "-verbose"},
        {CU_JIT_FTZ, true, "-ftz="},
        {CU_JIT_PREC_DIV, true, "-prec-div="},
        {CU_JIT_PREC_SQRT, true, "-prec-sqrt="},
        {CU_JIT_FMA, true, "-fma="},
        {SPLIT_COMPILE, true, "-split-compile="},
    };
    if (option >= CU_JIT_WALL_TIME && option <= CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) /* outputs */
        return GPUC_OK;
    if (option == CU_JIT_OPTIMIZATION_LEVEL) {
        add_option(options, "-O", value ? "3" : "0"); /* it has no others */
        return GPUC_OK;
    }
    for (size_t i = 0; i < GP_COUNT(known); i++) {
        if (known[i].option != (int)option)
            continue;
        char number[16];
        snprintf(number, sizeof number, "%u", value);
        if (known[i].has_value || value)
            add_option(options, known[i].name, known[i].has_value ? number : "");
        return GPUC_OK;
    }
    return FAIL(GPUC_ERROR_NOT_SUPPORTED, "JIT option %d is the driver's alone, and this link is nvJitLink's", option);
}

static gpuc_status make_options(const struct gp_link_job *link, struct options *options)
{
    add_option(options, "-arch=", gp_target_name(link->target).text);
    if (link->uses_lto)
        add_option(options, "-lto", "");
    for (unsigned i = 0; i < link->jit->count; i++)
        TRY(translate(options, link->jit->options[i], (uintptr_t)link->jit->values[i]));
    return GPUC_OK;
}

/* A log that cannot be had stays empty. */
static gpuc_status fetch_log(gp_nvjitlink native, int (*get_size)(gp_nvjitlink, size_t *),
                             int (*get)(gp_nvjitlink, char *), char log[GP_LOG_SIZE])
{
    size_t size = 0;
    if (!native || get_size(native, &size) || !size)
        return GPUC_OK;
    AUTO_FREE char *whole = NULL;
    ALLOCATE(whole, size + 1);
    if (!get(native, whole))
        snprintf(log, GP_LOG_SIZE, "%s", whole);
    return GPUC_OK;
}

static gpuc_status fetch_errors(const struct linker *linker, struct gp_jit *jit, int result)
{
    snprintf(jit->error_log, GP_LOG_SIZE, "nvJitLink gave error %d", result);
    return fetch_log(linker->native, linker->GetErrorLogSize, linker->GetErrorLog, jit->error_log);
}

static void close_linker(struct linker *linker)
{
    if (linker->native)
        linker->Destroy(&linker->native);
    linker->native = NULL;
}

/* Each major version drops some architectures. */
static gpuc_status open_linker(struct gp_link_job *link, int newest, struct linker *linker)
{
    char problem[GP_PROBLEM_SIZE] = "";
    struct options options = {0};
    TRY(make_options(link, &options));
    int refusing = 0;
    for (int major = newest; major >= GP_OLDEST_TOOLKIT; major--) {
        if (!try_version(major, linker, problem))
            continue;
        int result = linker->Create(&linker->native, options.count, options.list);
        if (!result)
            return GPUC_OK;
        if (!refusing)
            TRY(fetch_errors(linker, link->jit, result));
        refusing = refusing ? refusing : major;
        close_linker(linker);
    }
    CHECK(refusing, GPUC_ERROR_NOT_SUPPORTED,
          "%s; to link %s, install nvJitLink for CUDA %d (the package libnvjitlink), and put libnvJitLink.so.%d on the "
          "library path",
          problem, link->uses_lto ? "LTO code" : "with no driver", newest, newest);
    return FAIL(GPUC_ERROR_NOT_SUPPORTED, "nvJitLink %d does not link for %s with these options:\n%s", refusing,
                gp_target_name(link->target).text, link->jit->error_log);
}

static const int input_types[] = {
    [GP_CUBIN] = 1, [GP_PTX] = 2, [GP_LTO_IR] = 3, [GP_FATBIN] = 4, [GP_OBJECT] = 5, [GP_ARCHIVE] = 6};

static gpuc_status add_input(struct gp_link_job *link, void *data, const struct gp_image *image, enum gp_format format,
                             struct gp_bytes bytes)
{
    const struct linker *linker = data;
    bool gives_lto = image->has_lto && link->uses_lto;
    /* It would leave that out, and say nothing. */
    BAD_IMAGE_UNLESS(!image->is_final || gives_lto, GP_NOT_RELOCATABLE, image->name);
    /* The driver's linker passes over these too. */
    if (!image->has_code && !gives_lto && (format == GP_OBJECT || format == GP_ARCHIVE))
        return GPUC_OK;
    BAD_IMAGE_UNLESS(image->has_code || gives_lto, "%s", gp_remark_on_targets(image).text);
    int result = linker->AddData(linker->native, input_types[format], bytes.data, bytes.size, image->name);
    if (!result)
        return GPUC_OK;
    TRY(fetch_errors(linker, link->jit, result));
    return FAIL(GPUC_ERROR_BAD_IMAGE, "nvJitLink refuses %s:\n%s", image->name, link->jit->error_log);
}

static void set_wall_time(struct gp_jit *jit, struct timespec start)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    float ms = (float)(end.tv_sec - start.tv_sec) * 1e3F + (float)(end.tv_nsec - start.tv_nsec) / 1e6F;
    for (unsigned i = jit->first_given; i < jit->count; i++)
        if (jit->options[i] == CU_JIT_WALL_TIME)
            memcpy(&jit->values[i], &ms, sizeof ms);
}

/* For the types in LTO code, which nvJitLink gives only as PTX, and only where a link has no other kind of input. */
struct lto_reader {
    struct gp_link_job *link;
    struct linker *linker;
    struct gp_notes of_cubin;
    const char **kernels; /* of the cubin. The first `count` may still lack a signature */
    size_t count;
};

static void end_reader(struct lto_reader *reader)
{
    gp_notes_clear(&reader->of_cubin);
    free(reader->kernels);
}

/* Compiling again takes long, so it is not done for a kernel whose name tells all its types. */
static gpuc_status skip_known_kernels(struct lto_reader *reader)
{
    for (; reader->count; reader->count--) {
        const char *kernel = reader->kernels[reader->count - 1];
        const uint32_t *param_count = gp_name_map_find(&reader->of_cubin.sizes, kernel);
        char signature[GPUC_MAX_ARGS + 1];
        if (gp_name_map_find(&reader->link->notes.signatures, kernel))
            continue;
        TRY(gp_symbol_read_signature(kernel, *param_count, signature));
        if (strchr(signature, GP_LETTER_OF(GPUC_PARAM_UNKNOWN)))
            break;
    }
    return GPUC_OK;
}

static gpuc_status read_lto_part(const struct gp_image *part, void *data)
{
    struct lto_reader *reader = data;
    struct linker *linker = reader->linker;
    TRY(skip_known_kernels(reader));
    if (!part->has_lto || !reader->count)
        return GPUC_OK;
    struct options options = {0};
    add_option(&options, "-arch=", gp_target_name(reader->link->target).text);
    add_option(&options, "-lto", "");
    add_option(&options, "-ptx", "");
    close_linker(linker);
    size_t size = 0;
    AUTO_FREE char *ptx = NULL;
    int result =
        linker->Create(&linker->native, options.count, options.list)
            ?: linker->AddData(linker->native, input_types[part->format], part->bytes.data, part->bytes.size, part->name)
            ?: linker->Complete(linker->native) ?: linker->GetLinkedPtxSize(linker->native, &size);
    ALLOCATE(ptx, size + 1);
    result = result ?: linker->GetLinkedPtx(linker->native, ptx);
    if (result)
        gp_warn("nvJitLink gave error %d for the PTX of %s, which has the types of its kernels", result, part->name);
    return result ? GPUC_OK : gp_ptx_read(ptx, false, &reader->link->notes);
}

static gpuc_status read_lto_signatures(struct gp_link_job *link, struct linker *linker)
{
    GP_CLEANUP(end_reader) struct lto_reader reader = {.link = link, .linker = linker};
    struct gp_image cubin = {.name = "the linked cubin", .bytes = {link->cubin, link->cubin_size}};
    TRY(gp_cubin_read(cubin.bytes, &cubin, &reader.of_cubin, NULL));
    TRY(gp_name_map_list(&reader.of_cubin.sizes, &reader.kernels, &reader.count));
    for (size_t i = 0; i < link->input_count; i++)
        TRY(gp_image_visit_parts(&link->inputs[i].image, read_lto_part, &reader));
    return GPUC_OK;
}

enum { FIRST_WITH_SUFFIX = 90 };

/* 9.0 is alone in its family, so sm_90a runs wherever sm_90 does. The suffix f never narrows where a cubin runs. */
static bool may_be_specific(const struct gp_link_job *link)
{
    int architecture = link->target.architecture;
    return architecture == FIRST_WITH_SUFFIX || link->target.suffix == 'a' ||
           (architecture > FIRST_WITH_SUFFIX && !link->is_named);
}

/* A device gets the best code that the inputs have for it, and a named architecture no more than they need. */
static gpuc_status choose_suffix(struct gp_link_job *link)
{
    for (size_t i = 0; i < link->input_count; i++) {
        const struct gp_image *image = &link->inputs[i].image;
        const char *suffix = link->is_named ? &image->needed_suffix : &image->best_suffix;
        BAD_IMAGE_UNLESS(*suffix != 'a' || may_be_specific(link),
                         "%s was built for %s, so the cubin would not run on all that %s names; link for sm_%da",
                         image->name, image->targets, gp_target_name(link->target).text, link->target.architecture);
        link->target.suffix = gp_narrower_suffix(link->target.suffix, *suffix);
    }
    return GPUC_OK;
}

static bool lacks_symbols(const char *log)
{
    return strstr(log, "Undefined reference") || strstr(log, "Unresolved extern");
}

/* Leaves what nvJitLink said in `result`. */
static gpuc_status complete(struct gp_link_job *link, int newest, struct linker *linker, int *result)
{
    struct timespec start;
    close_linker(linker);
    TRY(open_linker(link, newest, linker));
    clock_gettime(CLOCK_MONOTONIC, &start);
    TRY(gp_link_add_inputs(link, linker, add_input));
    *result = linker->Complete(linker->native);
    if (*result)
        return fetch_errors(linker, link->jit, *result);
    set_wall_time(link->jit, start);
    return fetch_log(linker->native, linker->GetInfoLogSize, linker->GetInfoLog, link->jit->info_log);
}

gpuc_status gp_nvjitlink_run(struct gp_link_job *link, int newest, bool *is_incomplete)
{
    GP_CLEANUP(close_linker) struct linker linker = {0};
    int result;
    TRY(choose_suffix(link));
    TRY(complete(link, newest, &linker, &result));
    /* Bare LTO IR does not show its suffix: only the refusal of one of its instructions does. */
    const char *log = link->jit->error_log;
    if (result && link->uses_lto && link->target.suffix != 'a' && !lacks_symbols(log)) {
        if (may_be_specific(link)) {
            link->target.suffix = 'a';
            TRY(complete(link, newest, &linker, &result));
        } else if (link->target.architecture > FIRST_WITH_SUFFIX && strstr(log, ".target")) {
            snprintf(link->left_out.text, sizeof link->left_out.text,
                     "; if one was built with a suffix, link for sm_%da", link->target.architecture);
        }
    }
    if (result) {
        if (!is_incomplete || !lacks_symbols(log))
            return gp_link_failed(link, NULL, 0);
        *is_incomplete = true;
        return GPUC_OK;
    }
    result = linker.GetLinkedCubinSize(linker.native, &link->cubin_size);
    if (!result) {
        ALLOCATE(link->cubin, link->cubin_size + 1);
        result = linker.GetLinkedCubin(linker.native, link->cubin);
    }
    CHECK(!result, GPUC_ERROR_SYSTEM, "nvJitLink gave error %d for the linked cubin", result);
    if (link->uses_lto)
        TRY(read_lto_signatures(link, &linker));
    return gp_signatures_append(&link->cubin, &link->cubin_size, &link->notes);
}
