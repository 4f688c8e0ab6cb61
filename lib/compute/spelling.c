#include "compute/spelling.h"

#include "base/object.h"
#include "compute/bytes.h"

#include <ctype.h>
#include <stdio.h>

/* A built-in type is the sum of its words, in any order. */
enum { LONG = 1, SHORT = 4, CHAR = 8, SIGNED = 16, UNSIGNED = 32, INT = 64 };

static const struct {
    const char *word;
    unsigned sum;
} type_words[] = {
    {"long", LONG},
    {"short", SHORT},
    {"char", CHAR},
    {"signed", SIGNED},
    {"unsigned", UNSIGNED},
    {"int", INT},
    {"int8_t", SIGNED + CHAR},
    {"uint8_t", UNSIGNED + CHAR},
    {"int16_t", SHORT},
    {"uint16_t", UNSIGNED + SHORT},
    {"int32_t", INT},
    {"uint32_t", UNSIGNED},
    {"int64_t", LONG},
    {"uint64_t", UNSIGNED + LONG},
    {"ssize_t", LONG},
    {"size_t", UNSIGNED + LONG},
    {"ptrdiff_t", LONG},
    {"intptr_t", LONG},
    {"uintptr_t", UNSIGNED + LONG},
    {"uchar", UNSIGNED + CHAR},
    {"ushort", UNSIGNED + SHORT},
    {"uint", UNSIGNED},
    {"ulong", UNSIGNED + LONG},
    {"CUdeviceptr", UNSIGNED + 2 * LONG},
    {"cudaTextureObject_t", UNSIGNED + 2 * LONG},
    {"cudaSurfaceObject_t", UNSIGNED + 2 * LONG},
};

enum { MAX_DEPTH = 64 };

#define ANONYMOUS "(anonymous namespace)::"

/* One type, value or name: what stands between the commas of a list. */
struct item {
    char *start;   /* in the key */
    char opener;   /* of its list: '<' or '(', or 0 for the name itself */
    bool is_named; /* its type has been given, so another name is a parameter's */
    bool is_const; /* and that is not yet written, since it goes behind the type */
    unsigned sum;  /* of the words that are not yet written */
};

struct speller {
    char *end;
    struct item items[MAX_DEPTH], *item;
};

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '$')
        length++;
    return length;
}

static void write_qualified(struct speller *it, bool keeps_const)
{
    unsigned sum = it->item->sum;
    if (sum)
        it->end += sprintf(it->end, "~%u", sum & (sum & CHAR ? INT - 1 : INT - 1 - SIGNED));
    if (it->item->is_const && keeps_const)
        *it->end++ = '!';
    it->item->sum = 0;
    it->item->is_const = false;
}

static bool has_written(const struct speller *it, const char *text)
{
    return gp_bytes_equal((struct gp_bytes){it->item->start, it->end - it->item->start}, text);
}

static bool add_type_word(struct speller *it, struct gp_bytes word)
{
    if (!it->item->opener || !(has_written(it, "") || has_written(it, "std::") || has_written(it, "cuda::std::")))
        return false;
    for (size_t i = 0; i < GP_COUNT(type_words); i++)
        if (gp_bytes_equal(word, type_words[i].word)) {
            it->end = it->item->start;
            it->item->sum += type_words[i].sum;
            return it->item->is_named = true;
        }
    return false;
}

static void add_word(struct speller *it, struct gp_bytes word)
{
    static const char *const ignored[] = {"struct",   "class",      "enum",         "typename",
                                          "restrict", "__restrict", "__restrict__", "__grid_constant__",
                                          "volatile"};
    struct item *item = it->item;
    for (size_t i = 0; i < GP_COUNT(ignored); i++)
        if (gp_bytes_equal(word, ignored[i]))
            return;
    if (gp_bytes_equal(word, "const")) {
        item->is_const = true;
        return;
    }
    bool declares = !item->opener && (gp_bytes_equal(word, "void") || gp_bytes_equal(word, "__global__"));
    if (declares || add_type_word(it, word) || (item->is_named && item->opener == '('))
        return;
    if (item->is_named)
        *it->end++ = ' ';
    if (item->opener && (GP_STARTS_WITH(word, "__half") || GP_STARTS_WITH(word, "__nv_bfloat")))
        word = gp_bytes_from(word, 2);
    if (gp_bytes_equal(word, "true") || gp_bytes_equal(word, "false"))
        word = (struct gp_bytes){*word.data == 't' ? "1" : "0", 1};
    it->end = mempcpy(it->end, word.data, word.size);
    item->is_named = true;
}

/* The demangler casts a value to its type, as in "(char)97", and a source need not. */
static void add_number(struct speller *it, bool is_negative, unsigned long long number)
{
    if (it->end > it->item->start && it->end[-1] == ')')
        it->end = it->item->start;
    it->end += sprintf(it->end, "%s%llu", is_negative ? "-" : "", number);
}

static void add_sign(struct speller *it, char sign)
{
    bool ends_item = sign == ',' || sign == ')' || sign == '>';
    if (sign != '<') /* a parameter's own const is no part of the name */
        write_qualified(it, !ends_item || it->item->opener != '(');
    if (sign == ')' && has_written(it, "void"))
        it->end = it->item->start;
    *it->end++ = sign;
    if (sign == ',') {
        *it->item = (struct item){.start = it->end, .opener = it->item->opener};
    } else if ((sign == '<' || sign == '(') && it->item + 1 < it->items + MAX_DEPTH) {
        *++it->item = (struct item){.start = it->end, .opener = sign};
    } else {
        it->item -= ends_item && it->item > it->items;
        it->item->is_named = true;
    }
}

/* Gives the length of what it took. */
static size_t add_token(struct speller *it, const char *at)
{
    bool is_negative = *at == '-' && isdigit((unsigned char)at[1]);
    size_t length = word_length(at + is_negative);
    if (gp_after(at, ANONYMOUS))
        return strlen(ANONYMOUS);
    if (gp_after(at, "::")) {
        if (it->item->is_named && !it->item->sum)
            it->end = stpcpy(it->end, "::");
        it->item->is_named = false;
        return 2;
    }
    if (*at == '\'' && at[1] && at[2] == '\'') {
        add_number(it, false, (unsigned char)at[1]);
        return 3;
    }
    if (it->item->opener && isdigit((unsigned char)at[is_negative]))
        add_number(it, is_negative, strtoull(at + is_negative, NULL, 0));
    else if (length && !is_negative)
        add_word(it, (struct gp_bytes){at, length});
    else if (!isspace((unsigned char)*at) && (*at != '&' || it->item->opener))
        add_sign(it, *at);
    return length ? is_negative + length : 1;
}

gpuc_status gp_spelling_key(const char *name, char **key)
{
    ALLOCATE(*key, 2 * strlen(name) + 8); /* no token grows beyond twice its length */
    struct speller it;
    it.item = it.items;
    *it.item = (struct item){.start = it.end = *key};
    while (*name)
        name += add_token(&it, name);
    *it.end = '\0';
    return GPUC_OK;
}

/* The '>' that ends the list in which `at` stands, or the end of the key. */
static const char *end_of_list(const char *at)
{
    for (int depth = 0; *at && (depth || *at != '>'); at++)
        depth += (*at == '<') - (*at == '>');
    return at;
}

/* No symbol says which namespaces are inline: any inner one may be, and an outer one that is named like a version. */
static bool may_be_inline(const char *whole, const char *at)
{
    const char *version = at + strspn(at, "_vV");
    return (at > whole && at[-1] == ':') || (version > at && isdigit((unsigned char)*version));
}

bool gp_spelling_abbreviates(const char *given, const char *whole)
{
    const char *at = whole;
    while (*given) {
        size_t length = word_length(at);
        if (length && at[length] == ':' && strncmp(given, at, length + 1) != 0 && may_be_inline(whole, at)) {
            at += length + strspn(at + length, ":");
        } else if (*given == '>' && *at != '>' && (*at == ',' || (at > whole && at[-1] == '<'))) {
            at = end_of_list(at);
        } else if (*given == '(' && *at == '<') {
            at = end_of_list(at + 1);
            at += *at == '>';
        } else if (word_length(given) == length && strncmp(given, at, length + !length) == 0) {
            given += length + !length;
            at += length + !length;
        } else {
            return false;
        }
    }
    return at > whole && strchr("(<", *at);
}
