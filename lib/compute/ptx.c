/*
 * Just enough of PTX to tell it from other text, to see that it is whole, and to read what kernels state about their
 * launches. The driver does the real parsing.
 */
#include "compute/image.h"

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
    image->readable = all;
    image->bytes = (struct gp_bytes){text, all.size + 1};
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

static char class_of(struct gp_bytes token)
{
    bool is_type = token.size > 2 && *token.data == '.' && token.data[2] >= '0' && token.data[2] <= '9';
    char letter = is_type ? token.data[1] : 'b';
    return (char)(letter == 'f' ? GP_FLOAT_PARAM : letter == 'u' || letter == 's' ? GP_INTEGER_PARAM : GP_ANY_PARAM);
}

/* From what follows a kernel's name. False if it has too many parameters. */
static bool read_signature(struct gp_bytes rest, char signature[GPUC_MAX_ARGS + 1])
{
    size_t count = 0;
    struct gp_bytes token = take(&rest);
    for (bool is_list = gp_bytes_equal(token, "("); is_list && (token = take(&rest)).size && !nesting_of(token);) {
        if (gp_bytes_equal(token, ".param") && count == GPUC_MAX_ARGS)
            return false;
        if (gp_bytes_equal(token, ".param"))
            signature[count++] = GP_ANY_PARAM;
        else if (count && (*token.data == '[' || class_of(token) != GP_ANY_PARAM))
            signature[count - 1] = class_of(token);
    }
    signature[count] = '\0';
    return true;
}

/* The directives stand between a kernel's parameters and its body. A prototype has no body, and does not count. */
gpuc_status gp_ptx_read_kernels(struct gp_bytes text, struct gp_name_map *shapes, struct gp_name_map *signatures)
{
    long depth = 0;
    struct gp_bytes kernel = {0};
    struct gp_shape shape = {0};
    text.size = strnlen(text.data, text.size);
    for (struct gp_bytes token; (token = take(&text)).size; depth += nesting_of(token)) {
        if (depth)
            continue;
        if (starts_definition(token)) {
            kernel = gp_bytes_equal(token, ".entry") ? take(&text) : (struct gp_bytes){0};
            shape = (struct gp_shape){0};
        } else if (gp_bytes_equal(token, ".reqntid")) {
            take_extent(&text, shape.block);
        } else if (gp_bytes_equal(token, ".maxclusterrank")) {
            shape.max_cluster = read_number(take(&text));
        } else if (gp_bytes_equal(token, ".blocksareclusters")) {
            shape.grid_of_clusters = true;
        } else if (*token.data == '{' && kernel.size) {
            char signature[GPUC_MAX_ARGS + 1];
            const char *parameters = kernel.data + kernel.size;
            if (read_signature((struct gp_bytes){parameters, token.data - parameters}, signature))
                TRY(gp_name_map_add(signatures, kernel, signature, strlen(signature) + 1));
            if (shapes)
                TRY(gp_shape_add(shapes, kernel, &shape));
            kernel.size = 0;
        }
    }
    return GPUC_OK;
}
