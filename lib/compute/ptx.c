/*
 * Just enough of PTX to tell it from other text, to see that it is whole, and to read what kernels state about their
 * parameters and launches. The driver does the real parsing.
 */
#include "compute/notes.h"

#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_of_word(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$';
}

/* The length up to and with `end`, which is looked for from `start` on; or all, if it does not come. */
static size_t length_until(struct gp_bytes text, size_t start, const char *end)
{
    const char *found = memmem(text.data + start, text.size - start, end, strlen(end));
    return found ? found - text.data + strlen(end) : text.size;
}

static bool is_comment(struct gp_bytes text)
{
    return GP_STARTS_WITH(text, "//") || GP_STARTS_WITH(text, "/*");
}

/* Takes a comment, a string, a word or one character; empty at the end. A string has no escapes, and may span lines. */
static struct gp_bytes take_any(struct gp_bytes *rest)
{
    while (rest->size && is_space(*rest->data))
        *rest = gp_bytes_from(*rest, 1);
    struct gp_bytes token = {rest->data, rest->size != 0};
    if (is_comment(*rest))
        token.size = length_until(*rest, 2, rest->data[1] == '/' ? "\n" : "*/");
    else if (GP_STARTS_WITH(*rest, "\""))
        token.size = length_until(*rest, 1, "\"");
    else if (token.size && (is_of_word(*token.data) || *token.data == '.' || *token.data == '%'))
        while (token.size < rest->size && is_of_word(token.data[token.size]))
            token.size++;
    *rest = gp_bytes_from(*rest, token.size);
    return token;
}

static struct gp_bytes take(struct gp_bytes *rest)
{
    struct gp_bytes token;
    do
        token = take_any(rest);
    while (is_comment(token));
    return token;
}

/* The compiler refuses bytes outside ASCII even in comments, so they become spaces. Line numbers stay as they are. */
static void blank_comments(char *text, size_t size)
{
    struct gp_bytes rest = {text, size};
    for (struct gp_bytes token; (token = take_any(&rest)).size;)
        if (is_comment(token))
            for (char *at = text + (token.data - text); at < rest.data; at++)
                *at = *at == '\n' ? '\n' : ' ';
}

/* To the compiler, a file whose lines end in CR alone is one line, and so mostly one comment. */
static void mend_line_ends(char *text, size_t size)
{
    if (size && !memchr(text, '\n', size - 1))
        for (char *at = text; (at = memchr(at, '\r', text + size - at));)
            *at = '\n';
}

static int nesting_of(struct gp_bytes token)
{
    return (*token.data == '{' || *token.data == '(') - (*token.data == '}' || *token.data == ')');
}

static bool starts_definition(struct gp_bytes token)
{
    static const char *const words[] = {".entry",   ".func", ".global", ".const", ".shared",
                                        ".visible", ".weak", ".extern", ".common"};
    for (size_t i = 0; i < GP_COUNT(words); i++)
        if (gp_bytes_equal(token, words[i]))
            return true;
    return false;
}

/* A module may define nothing, and a function's prototype needs no semicolon. */
static bool is_whole(struct gp_bytes rest)
{
    long depth = 0;
    bool is_open = false;
    for (struct gp_bytes token; (token = take(&rest)).size;) {
        depth += nesting_of(token);
        if (depth == 0 && starts_definition(token))
            is_open = !gp_bytes_equal(token, ".func");
        else if (depth == 0 && (*token.data == ';' || *token.data == '}'))
            is_open = false;
    }
    return !is_open && depth <= 0;
}

/* A directive such as ".target texmode_independent, sm_90a". */
static gpuc_status read_target(struct gp_bytes rest, struct gp_image *image)
{
    struct gp_bytes token;
    do
        token = take(&rest);
    while (token.size && !gp_bytes_equal(token, ".target"));
    BAD_IMAGE_UNLESS(token.size, "%s is cut short or damaged: the PTX has no .target directive", image->name);
    struct gp_target target;
    while (!gp_target_parse(take(&rest), &target) && gp_bytes_equal(take(&rest), ","))
        continue;
    target.code = GP_PTX_CODE;
    gp_image_add_target(image, target);
    return GPUC_OK;
}

static bool starts_with_version(struct gp_bytes text)
{
    if (GP_STARTS_WITH(text, BYTE_ORDER_MARK))
        text = gp_bytes_from(text, strlen(BYTE_ORDER_MARK));
    return gp_bytes_equal(take(&text), ".version");
}

gpuc_status gp_ptx_check(char *text, size_t size, struct gp_image *image)
{
    const char *name = image->name;
    size_t length = strlen(text);
    mend_line_ends(text, length);
    bool is_ptx = starts_with_version((struct gp_bytes){text, length});
    /* PTX ends at its NUL, and the rest of the caller's buffer may hold anything but kernels that would be lost. */
    BAD_IMAGE_UNLESS(!is_ptx || !memmem(text + length, size - length, ".entry", strlen(".entry")),
                     "%s has a NUL at offset %zu, which ends PTX, and more kernels after it", name, length);
    TRY(gp_text_check(text, is_ptx ? length : size, name, "PTX, a cubin or a fatbin", &text));
    struct gp_bytes all = {text, strlen(text)};
    blank_comments(text, all.size);
    if (!is_ptx) {
        BAD_IMAGE_UNLESS(take(&all).size, "%s is empty or cut short: it has only comments and white space", name);
        BAD_IMAGE_UNLESS(!strstr(text, "__global__") && !strstr(text, "__device__") && !strstr(text, "#include"),
                         "%s is CUDA source; compile it first, with nvcc -ptx, -cubin or -fatbin", name);
        BAD_IMAGE_UNLESS(!strstr(text, "target triple"), "%s is LLVM IR; compile it to PTX first, with libNVVM or llc",
                         name);
        return FAIL(GPUC_ERROR_BAD_IMAGE, "%s is not PTX, a cubin or a fatbin: PTX begins with a .version directive",
                    name);
    }
    BAD_IMAGE_UNLESS(is_whole(all), "%s is cut short: the PTX ends in the middle of a definition, after %zu bytes",
                     name, length);
    image->bytes = image->code.bytes = (struct gp_bytes){text, all.size + 1};
    return read_target(all, image);
}

/* A literal in any of PTX's bases; 0 if it is none, or too large. */
static uint32_t read_number(struct gp_bytes token)
{
    char text[40] = "", *end;
    if (gp_bytes_equal(token, "WARP_SZ"))
        return 32;
    if (token.size >= sizeof text)
        return 0;
    memcpy(text, token.data, token.size);
    bool is_binary = text[0] == '0' && (text[1] == 'b' || text[1] == 'B');
    unsigned long long number = is_binary ? strtoull(text + 2, &end, 2) : strtoull(text, &end, 0);
    return (!*end || strcmp(end, "U") == 0) && number <= UINT32_MAX ? number : 0;
}

/* One to three numbers, with ones for those that are left out. All zeros unless each is understood. */
static void take_extent(struct gp_bytes *rest, uint32_t extent[3])
{
    extent[0] = read_number(take(rest));
    extent[1] = extent[2] = 1;
    struct gp_bytes ahead = *rest;
    for (int i = 1; i < 3 && gp_bytes_equal(take(&ahead), ","); i++) {
        extent[i] = read_number(take(&ahead));
        *rest = ahead;
    }
    if (!extent[0] || !extent[1] || !extent[2])
        memset(extent, 0, 3 * sizeof *extent);
}

struct params {
    struct gp_param_sizes sizes;
    char signature[GPUC_MAX_ARGS + 1];
};

/* Untyped bits, such as .b32, may be a float or an integer: newer compilers write both so. */
static void read_type(struct gp_bytes token, uint32_t *size, char *letter)
{
    if (gp_bytes_equal(token, ".ptr"))
        *letter = GP_LETTER_OF(GPUC_PARAM_POINTER);
    if (token.size < 3 || *token.data != '.' || !strchr("bfsu", token.data[1]))
        return;
    uint32_t bits = read_number(gp_bytes_from(token, 2));
    if (!bits)
        return;
    *size = bits / 8;
    if (token.data[1] != 'b')
        *letter = GP_LETTER_OF(token.data[1] == 'f' ? GPUC_PARAM_FLOAT
                               : bits == 64         ? GPUC_PARAM_INTEGER_OR_POINTER
                                                    : GPUC_PARAM_INTEGER);
}

/* Takes the list that may follow a kernel's name. False if it has too many. */
static bool take_params(struct gp_bytes *rest, struct params *params)
{
    uint32_t count = 0;
    bool fits = true;
    struct gp_bytes ahead = *rest, token = take(&ahead);
    for (bool is_list = gp_bytes_equal(token, "("); is_list && (token = take(&ahead)).size; *rest = ahead) {
        is_list = *token.data != ')';
        if (gp_bytes_equal(token, ".param")) {
            fits &= count < GPUC_MAX_ARGS;
            count %= GPUC_MAX_ARGS;
            params->sizes.of[count] = 0;
            params->signature[count++] = GP_LETTER_OF(GPUC_PARAM_UNKNOWN);
        } else if (count && *token.data == '[') {
            uint32_t length = read_number(take(&ahead));
            params->sizes.of[count - 1] *= gp_bytes_equal(take(&ahead), "]") ? length : 0;
            params->signature[count - 1] = GP_LETTER_OF(GPUC_PARAM_STRUCT);
        } else if (count) {
            read_type(token, &params->sizes.of[count - 1], &params->signature[count - 1]);
        }
    }
    params->signature[count] = '\0';
    params->sizes.count = count;
    return fits;
}

/* From after an opening brace. Bodies are most of the text, so only what may nest, or hide a brace, is looked at. */
static void skip_body(struct gp_bytes *rest)
{
    for (long depth = 1; depth && rest->size;) {
        *rest = gp_bytes_from(*rest, strcspn(rest->data, "{}/\""));
        struct gp_bytes token = take_any(rest);
        depth += token.size ? nesting_of(token) : 0;
    }
}

/* After a state space: the name comes after the attributes, the alignment and the type. */
static struct gp_bytes take_variable(struct gp_bytes *rest)
{
    struct gp_bytes token;
    do
        token = take(rest);
    while (token.size && strchr(".(,)0123456789", *token.data));
    return token;
}

/* The directives stand between a kernel's parameters and its body. A prototype has no body, and does not count. */
gpuc_status gp_ptx_read(const char *text, bool is_code, struct gp_notes *notes)
{
    struct gp_bytes rest = {text, strlen(text)}, kernel = {0};
    struct gp_shape shape = {0};
    struct params params;
    bool has_params = false;
    for (struct gp_bytes token; (token = take(&rest)).size;) {
        if (gp_bytes_equal(token, ".entry")) {
            kernel = take(&rest);
            shape = (struct gp_shape){0};
            has_params = take_params(&rest, &params);
        } else if (*token.data == '{') {
            if (kernel.size && has_params)
                TRY(gp_notes_add_signature(notes, kernel, params.signature));
            if (kernel.size && is_code)
                TRY(gp_notes_add_kernel(notes, kernel, &shape, has_params ? &params.sizes : NULL));
            kernel.size = 0;
            skip_body(&rest);
        } else if (gp_bytes_equal(token, ".reqntid")) {
            take_extent(&rest, shape.block);
        } else if (gp_bytes_equal(token, ".maxclusterrank")) {
            shape.max_cluster = read_number(take(&rest));
        } else if (gp_bytes_equal(token, ".blocksareclusters")) {
            shape.grid_of_clusters = true;
        } else if (starts_definition(token)) {
            kernel.size = 0;
            if ((is_code || !notes->has_code) && (gp_bytes_equal(token, ".global") || gp_bytes_equal(token, ".const")))
                TRY(gp_notes_add_variable(notes, take_variable(&rest), gp_bytes_equal(token, ".const")));
        }
    }
    return GPUC_OK;
}
