/* Just enough of PTX to tell it from other text, and to see that it is whole. The driver does the real parsing. */
#include "compute/image.h"

#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n\f\v"

static bool is_word(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0 && strchr(SPACE, text[strlen(word)]);
}

/* Past the string literal that starts at `text`, or to the end of its line if it is not closed. */
static char *skip_string(char *text)
{
    for (text++; *text && *text != '"' && *text != '\n'; text++)
        if (text[0] == '\\' && text[1])
            text++;
    return *text ? text + 1 : text;
}

/* The compiler refuses bytes outside ASCII even in comments, so they become spaces. Line numbers stay as they are. */
static void blank_comments(char *text)
{
    while (*(text += strcspn(text, "/\""))) {
        if (*text == '"') {
            text = skip_string(text);
            continue;
        }
        char *end = text + 1;
        if (*end == '/' || *end == '*') {
            char *close = *end == '*' ? strstr(text + 2, "*/") : NULL;
            end = close ? close + 2 : text + strcspn(text, *end == '/' ? "\r\n" : "");
            for (; text < end; text++)
                *text = *text == '\n' ? '\n' : ' ';
        }
        text = end;
    }
}

static bool starts_definition(const char *text)
{
    static const char *const words[] = {".entry",  ".func",    ".global", ".const",
                                        ".shared", ".visible", ".weak",   ".extern"};
    for (size_t i = 0; i < GP_COUNT(words); i++)
        if (is_word(text, words[i]))
            return true;
    return false;
}

static gpuc_status check_whole(char *text, const char *name)
{
    long depth = 0;
    bool open = false, any = false;
    while (*(text += strcspn(text, ".{};\""))) {
        if (*text == '"') {
            text = skip_string(text);
            continue;
        }
        if (*text == '.' && depth == 0 && starts_definition(text))
            open = any = true;
        depth += (*text == '{') - (*text == '}');
        if ((*text == ';' || *text == '}') && depth == 0)
            open = false;
        text++;
    }
    BAD_IMAGE_UNLESS(!open && depth <= 0, "%s is cut short: the PTX ends in the middle of a definition", name);
    BAD_IMAGE_UNLESS(any, "%s is cut short, or was built from a source with no kernel: the PTX defines nothing", name);
    return GPUC_OK;
}

static int read_number(const char *text, char **end)
{
    long number = strtol(text, end, 10);
    return number > 0 && number < 10000 ? (int)number : 0;
}

gpuc_status gp_ptx_check(char *text, size_t size, const char *name, struct gp_image *image)
{
    TRY(gp_text_check(text, size, name, "PTX, a cubin or a fatbin", &text));
    image->start = text;
    blank_comments(text);

    text += strspn(text, SPACE);
    BAD_IMAGE_UNLESS(*text, "%s is empty or cut short: it has only comments and white space", name);
    if (!is_word(text, ".version")) {
        BAD_IMAGE_UNLESS(!strstr(text, "__global__") && !strstr(text, "__device__") && !strstr(text, "#include"),
                         "%s is CUDA source; compile it first, with nvcc -ptx, -cubin or -fatbin", name);
        return FAIL(GPUC_ERROR_BAD_IMAGE, "%s is not PTX, a cubin or a fatbin: PTX begins with a .version directive",
                    name);
    }
    char *rest;
    image->ptx_major = read_number(text + strlen(".version"), &rest);
    image->ptx_minor = *rest == '.' ? read_number(rest + 1, &rest) : 0;
    const char *target = strstr(rest, "sm_");
    image->ptx_target = target ? read_number(target + strlen("sm_"), NULL) : 0;
    return check_whole(text, name);
}
