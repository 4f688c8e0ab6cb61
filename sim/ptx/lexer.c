#include "ptx/parser.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ptx_malformed(struct parser *parser, const char *format, ...)
{
    char *log = parser->program->log;
    int length = snprintf(log, PTX_LOG_SIZE, "%.200s, line %u: ", parser->unit->name, parser->token.line);
    va_list args;
    va_start(args, format);
    vsnprintf(log + length, PTX_LOG_SIZE - length, format, args);
    va_end(args);
    longjmp(parser->on_error, 1);
}

void ptx_expected(struct parser *parser, const char *what)
{
    if (parser->token.kind == TOKEN_END)
        ptx_malformed(parser, "expected %s, but the text ends", what);
    ptx_malformed(parser, "expected %s, not '%s%.*s'", what, parser->token.kind == TOKEN_DOTTED ? "." : "",
                  TEXT_ARGS(parser->token.text));
}

/* Not those of <ctype.h>, which follow the program's locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_name(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$';
}

static const char *end_of_name(const char *at)
{
    while (is_in_name(*at))
        at++;
    return at;
}

static void step(struct parser *parser)
{
    parser->line += parser->next[0] == '\n' || (parser->next[0] == '\r' && parser->next[1] != '\n');
    parser->next++;
}

static void skip_blanks(struct parser *parser)
{
    for (;;) {
        const char *at = parser->next;
        parser->token.line = parser->line;
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            step(parser);
        } else if (strncmp(at, "//", 2) == 0 || strncmp(at, "@@DWARF", 7) == 0) {
            parser->next += strcspn(at, "\r\n");
        } else if (strncmp(at, "/*", 2) == 0) {
            for (parser->next += 2; strncmp(parser->next, "*/", 2) != 0; step(parser))
                if (!*parser->next)
                    ptx_malformed(parser, "this comment never ends");
            parser->next += 2;
        } else {
            return;
        }
    }
}

/* False unless all up to `end` are digits of that base, and fit. */
static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *value)
{
    *value = 0;
    if (at == end)
        return false;
    for (; at < end; at++) {
        unsigned digit = is_digit(*at) ? (unsigned)(*at - '0') : (unsigned)((*at | 0x20) - 'a') + 10;
        if (digit >= base || (!is_digit(*at) && digit < 10) || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return true;
}

static const char *read_decimal_float(const char *at, struct number *number)
{
    char *end;
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
    double value = strtod_l(at, &end, plain);
    freelocale(plain);
    number->kind = NUMBER_F64;
    memcpy(&number->bits, &value, sizeof value);
    return end;
}

static const char *read_number(struct parser *parser, const char *at, struct number *number)
{
    const char *end = end_of_name(at), *after_digits = at + strspn(at, "0123456789");
    int prefix = at[0] == '0' ? at[1] | 0x20 : 0;
    bool is_valid;
    if (*after_digits == '.' || (*after_digits | 0x20) == 'e') {
        end = read_decimal_float(at, number);
        is_valid = !is_in_name(*end);
    } else if (prefix == 'f' || prefix == 'd') {
        number->kind = prefix == 'f' ? NUMBER_F32 : NUMBER_F64;
        is_valid = end - at == (prefix == 'f' ? 10 : 18) && read_digits(at + 2, end, 16, &number->bits);
    } else {
        bool is_unsigned = end[-1] == 'U';
        unsigned base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : at[0] == '0' ? 8 : 10;
        is_valid = read_digits(base == 16 || base == 2 ? at + 2 : at, end - is_unsigned, base, &number->bits);
        number->kind = is_unsigned || number->bits > INT64_MAX ? NUMBER_UNSIGNED : NUMBER_SIGNED;
    }
    if (!is_valid)
        ptx_malformed(parser, "'%.*s' is no number, or needs more than 64 bits",
                      TEXT_ARGS(((struct ptx_text){at, end_of_name(end) - at})));
    return end;
}

static const char *end_of_string(struct parser *parser, const char *at)
{
    for (; *at != '"'; at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\') ? 2 : 1)
        if (!*at || *at == '\n')
            ptx_malformed(parser, "this string never ends");
    return at;
}

static size_t sign_length(struct parser *parser, const char *at)
{
    static const char pairs[][2] = {{'<', '<'}, {'>', '>'}, {'<', '='}, {'>', '='},
                                    {'=', '='}, {'!', '='}, {'&', '&'}, {'|', '|'}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (at[0] == pairs[i][0] && at[1] == pairs[i][1])
            return 2;
    if (*at == '#')
        ptx_malformed(parser, "'#' is for the C preprocessor, which must run before PTX is loaded");
    if (!strchr("{}[]()<>,;:@!=+-*/%~&|^?", *at))
        ptx_malformed(parser, "the byte 0x%02x has no meaning here", (unsigned char)*at);
    return 1;
}

/* ".5" is a number, and ".2d" a modifier. */
static bool starts_fraction(const char *at)
{
    const char *end = at + 1 + strspn(at + 1, "0123456789");
    return at[0] == '.' && end > at + 1 && (!is_in_name(*end) || (*end | 0x20) == 'e');
}

struct token ptx_advance(struct parser *parser)
{
    struct token old = parser->token, *token = &parser->token;
    skip_blanks(parser);
    const char *start = parser->next, *end = start;
    if (!*start) {
        token->kind = TOKEN_END;
    } else if (is_digit(*start) || (*start == '.' && starts_fraction(start))) {
        token->kind = TOKEN_NUMBER;
        end = read_number(parser, start, &token->number);
    } else if (is_in_name(*start) || (*start == '%' && is_in_name(start[1]))) {
        token->kind = TOKEN_NAME;
        end = end_of_name(start + 1);
    } else if (*start == '.' && is_in_name(start[1])) {
        token->kind = TOKEN_DOTTED;
        for (end = end_of_name(++start); end[0] == ':' && end[1] == ':';)
            end = end_of_name(end + 2);
    } else if (*start == '"') {
        token->kind = TOKEN_STRING;
        end = end_of_string(parser, ++start);
    } else {
        token->kind = TOKEN_SIGN;
        end += sign_length(parser, start);
    }
    token->text = (struct ptx_text){start, end - start};
    parser->next = end + (token->kind == TOKEN_STRING);
    return old;
}

bool ptx_is_at(const struct parser *parser, const char *text)
{
    enum token_kind kind = parser->token.kind;
    return (*text == '.' ? kind == TOKEN_DOTTED : kind == TOKEN_NAME || kind == TOKEN_SIGN) &&
           ptx_text_is(parser->token.text, text + (*text == '.'));
}

bool ptx_accept(struct parser *parser, const char *text)
{
    bool is_there = ptx_is_at(parser, text);
    if (is_there)
        ptx_advance(parser);
    return is_there;
}

void ptx_expect(struct parser *parser, const char *text)
{
    if (!ptx_accept(parser, text)) {
        char quoted[32];
        snprintf(quoted, sizeof quoted, "'%s'", text);
        ptx_expected(parser, quoted);
    }
}

struct ptx_text ptx_expect_name(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NAME)
        ptx_expected(parser, "a name");
    return ptx_advance(parser).text;
}
