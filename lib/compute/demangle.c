#include "compute/demangle.h"

#include "base/library.h"
#include "base/object.h"
#include "compute/notes.h"

/* As in "__nv_static_25__07a0361f_4_s_cu_831efe6b_name", where 25 is the length of the file's id. */
const char *gp_symbol_bare(const char *symbol)
{
    const char *number = gp_after(symbol, "__nv_static_");
    char *id;
    size_t length = number ? strtoul(number, &id, 10) : 0;
    return length && length < strlen(id) && *id == '_' && id[length + 1] == '_' ? id + length + 2 : symbol;
}

typedef char *(*demangler)(const char *symbol, char *buffer, size_t *size, int *status);

static demangler find_demangler(void)
{
    static _Atomic(demangler) found;
    demangler it = found;
    char problem[GP_PROBLEM_SIZE] = "";
    if (!it && gp_library_try("libstdc++.so.6", &(struct gp_symbol){"__cxa_demangle", &it}, 1, problem))
        found = it;
    static atomic_bool has_warned;
    if (!it && !atomic_exchange(&has_warned, true))
        gp_warn("%s; without it, C++ symbols give neither their source names nor their parameters' types", problem);
    return it;
}

/* Names are read from their end, since a return type may hold any expression. */
struct nesting {
    int parentheses, angles;
};

/* Within parentheses, < and > may be operators. */
static void step_back(struct nesting *it, char over)
{
    it->parentheses += (over == ')') - (over == '(');
    it->angles += it->parentheses ? 0 : (over == '>') - (over == '<');
}

static const char *skip_return_type(const char *name)
{
    struct nesting nesting = {0};
    const char *at = name + strlen(name);
    while (at > name && (at[-1] != ' ' || nesting.parentheses || nesting.angles))
        step_back(&nesting, *--at);
    return at;
}

gpuc_status gp_demangle(const char *symbol, char **name)
{
    enum { NO_MEMORY = -1 };
    const char *bare = gp_symbol_bare(symbol);
    demangler demangle = gp_after(bare, "_Z") ? find_demangler() : NULL;
    int status = 0;
    AUTO_FREE char *whole = demangle ? demangle(bare, NULL, NULL, &status) : NULL;
    CHECK(status != NO_MEMORY, GPUC_ERROR_OUT_OF_MEMORY, "out of host memory");
    const char *start = whole ? skip_return_type(whole) : bare;
    /* nvcc's own namespace for the static variables of a file. */
    const char *inner = gp_after(start, "_INTERNAL_") ? strstr(start, "::") : NULL;
    return gp_copy_text(inner ? inner + 2 : start, name);
}

static bool cut_ending(struct gp_bytes *text, const char *ending)
{
    size_t length = strlen(ending);
    bool has_it = text->size >= length && memcmp(text->data + text->size - length, ending, length) == 0;
    text->size -= has_it ? length : 0;
    return has_it;
}

/* Any other name may be of an enum as well as of a struct. */
static gpuc_param_kind kind_of(struct gp_bytes type)
{
    static const char *const integers[] = {"bool", "char", "short", "int", "long", "long long", "wchar_t"};
    while (cut_ending(&type, " const") || cut_ending(&type, " volatile") || cut_ending(&type, " restrict"))
        continue;
    if (cut_ending(&type, "::*"))
        return GPUC_PARAM_UNKNOWN;
    if (cut_ending(&type, "*") || cut_ending(&type, "&"))
        return GPUC_PARAM_POINTER;
    if (gp_bytes_equal(type, "float") || gp_bytes_equal(type, "double") || gp_bytes_equal(type, "__half") ||
        gp_bytes_equal(type, "_Float16"))
        return GPUC_PARAM_FLOAT;
    if (gp_bytes_equal(type, "__nv_bfloat16"))
        return GPUC_PARAM_BFLOAT16;
    if (GP_STARTS_WITH(type, "unsigned ") || GP_STARTS_WITH(type, "signed "))
        type = gp_bytes_from(type, strcspn(type.data, " ") + 1);
    for (size_t i = 0; i < GP_COUNT(integers); i++)
        if (gp_bytes_equal(type, integers[i]))
            return GPUC_PARAM_INTEGER;
    return GPUC_PARAM_UNKNOWN;
}

static bool read_params(const char *name, size_t count, char *signature)
{
    size_t end = strlen(name);
    if (!end || name[--end] != ')')
        return false;
    struct nesting nesting = {0};
    for (size_t at = end; at-- && count;) {
        char c = name[at];
        if (!nesting.parentheses && !nesting.angles && (c == ',' || c == '(')) {
            size_t start = at + 1 + (c == ',');
            signature[--count] = GP_LETTER_OF(kind_of((struct gp_bytes){name + start, start < end ? end - start : 0}));
            if (c == '(')
                return !count;
            end = at;
        }
        step_back(&nesting, c);
    }
    return false;
}

gpuc_status gp_symbol_read_signature(const char *symbol, size_t count, char *signature)
{
    AUTO_FREE char *name = NULL;
    if (count)
        TRY(gp_demangle(symbol, &name));
    if (!name || !read_params(name, count, signature))
        memset(signature, GP_LETTER_OF(GPUC_PARAM_UNKNOWN), count);
    signature[count] = '\0';
    return GPUC_OK;
}
