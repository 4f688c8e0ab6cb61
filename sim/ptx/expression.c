/* Constant expressions: C's operators, on 64-bit integers and on doubles. */
#include "ptx/parser.h"

#include "isa/floats.h"

static bool is_float(struct number number)
{
    return number.kind >= NUMBER_F32;
}

static double real_of(struct number number)
{
    return number.kind == NUMBER_F32 ? as_f32(number.bits) : as_f64(number.bits);
}

static struct number truth(bool value)
{
    return (struct number){NUMBER_SIGNED, value};
}

static uint64_t whole(struct parser *parser, struct number number)
{
    if (is_float(number))
        ptx_malformed(parser, "an integer is needed here, not a floating-point number");
    return number.bits;
}

static void nest(struct parser *parser)
{
    if (++parser->expression_depth > PTX_MAX_NESTING)
        ptx_malformed(parser, "an expression is nested more than %d deep", PTX_MAX_NESTING);
}

static struct number read_unary(struct parser *parser);

static struct number read_in_parentheses(struct parser *parser)
{
    bool to_signed = ptx_accept(parser, ".s64");
    if (to_signed || ptx_accept(parser, ".u64")) {
        ptx_expect(parser, ")");
        return (struct number){to_signed ? NUMBER_SIGNED : NUMBER_UNSIGNED, whole(parser, read_unary(parser))};
    }
    struct number value = ptx_read_expression(parser);
    ptx_expect(parser, ")");
    return value;
}

static struct number read_unary(struct parser *parser)
{
    if (parser->token.kind == TOKEN_NUMBER)
        return ptx_advance(parser).number;
    if (ptx_accept(parser, "WARP_SZ"))
        return (struct number){NUMBER_SIGNED, WARP_SIZE};
    struct number value;
    nest(parser);
    if (ptx_accept(parser, "(")) {
        value = read_in_parentheses(parser);
    } else if (ptx_accept(parser, "+")) {
        value = read_unary(parser);
    } else if (ptx_accept(parser, "-")) {
        value = read_unary(parser);
        value.bits = is_float(value) ? value.bits ^ 1ULL << (value.kind == NUMBER_F32 ? 31 : 63) : -value.bits;
    } else if (ptx_accept(parser, "!")) {
        value = truth(!whole(parser, read_unary(parser)));
    } else if (ptx_accept(parser, "~")) {
        value = (struct number){NUMBER_UNSIGNED, ~whole(parser, read_unary(parser))};
    } else {
        ptx_expected(parser, "a value");
    }
    parser->expression_depth--;
    return value;
}

enum binary { OR_ELSE, AND_ALSO, OR, XOR, AND, EQ, NE, LT, GT, LE, GE, SHL, SHR, ADD, SUB, MUL, DIV, REM, NO_BINARY };

static const struct {
    const char *sign;
    int precedence;
} binaries[] = {{"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5}, {"==", 6}, {"!=", 6}, {"<", 7},  {">", 7},
                {"<=", 7}, {">=", 7}, {"<<", 8}, {">>", 8}, {"+", 9}, {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};

static struct number compared(enum binary binary, bool is_less, bool is_equal, bool is_greater)
{
    bool results[] = {is_equal, !is_equal, is_less, is_greater, is_less || is_equal, is_greater || is_equal};
    return truth(results[binary - EQ]);
}

static struct number apply_to_floats(struct parser *parser, enum binary binary, double a, double b)
{
    if (binary >= EQ && binary <= GE)
        return compared(binary, a < b, a == b, b < a);
    if (binary < ADD || binary == REM)
        ptx_malformed(parser, "'%s' is for integers", binaries[binary].sign);
    return (struct number){NUMBER_F64, f64_bits(binary == ADD   ? a + b
                                                : binary == SUB ? a - b
                                                : binary == MUL ? a * b
                                                                : a / b)};
}

static struct number apply(struct parser *parser, enum binary binary, struct number left, struct number right)
{
    if (is_float(left) && is_float(right))
        return apply_to_floats(parser, binary, real_of(left), real_of(right));
    uint64_t a = whole(parser, left), b = whole(parser, right);
    bool is_signed = left.kind == NUMBER_SIGNED && right.kind == NUMBER_SIGNED;
    enum number_kind kind = is_signed ? NUMBER_SIGNED : NUMBER_UNSIGNED;
    bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (binary) {
    case OR_ELSE:
        return truth(a || b);
    case AND_ALSO:
        return truth(a && b);
    case OR:
        return (struct number){kind, a | b};
    case XOR:
        return (struct number){kind, a ^ b};
    case AND:
        return (struct number){kind, a & b};
    case SHL:
        return (struct number){left.kind, a << b % 64};
    case SHR:
        return (struct number){left.kind, left.kind == NUMBER_SIGNED ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64};
    case ADD:
        return (struct number){kind, a + b};
    case SUB:
        return (struct number){kind, a - b};
    case MUL:
        return (struct number){kind, a * b};
    case DIV:
    case REM:
        if (!b)
            ptx_malformed(parser, "a constant is divided by zero");
        if (binary == REM)
            return (struct number){NUMBER_UNSIGNED, a % b};
        return (struct number){kind, !is_signed ? a / b : b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b)};
    default:
        return compared(binary, is_less, a == b, !is_less && a != b);
    }
}

static struct number read_binary(struct parser *parser, int least_precedence)
{
    struct number value = read_unary(parser);
    for (;;) {
        enum binary binary = 0;
        while (binary < NO_BINARY && !ptx_is_at(parser, binaries[binary].sign))
            binary++;
        if (binary == NO_BINARY || binaries[binary].precedence < least_precedence)
            return value;
        ptx_advance(parser);
        value = apply(parser, binary, value, read_binary(parser, binaries[binary].precedence + 1));
    }
}

struct number ptx_read_expression(struct parser *parser)
{
    struct number value = read_binary(parser, 1);
    if (!ptx_accept(parser, "?"))
        return value;
    nest(parser);
    struct number if_true = ptx_read_expression(parser);
    ptx_expect(parser, ":");
    struct number if_false = ptx_read_expression(parser);
    parser->expression_depth--;
    return whole(parser, value) ? if_true : if_false;
}

uint64_t ptx_read_integer(struct parser *parser)
{
    return whole(parser, ptx_read_expression(parser));
}

uint64_t ptx_read_count(struct parser *parser, uint64_t limit, const char *what)
{
    if (parser->token.kind != TOKEN_NUMBER)
        ptx_expected(parser, what);
    uint64_t count = whole(parser, parser->token.number);
    if (count > limit)
        ptx_malformed(parser, "%s is %llu, and the limit is %llu", what, (unsigned long long)count,
                      (unsigned long long)limit);
    ptx_advance(parser);
    return count;
}

uint64_t ptx_number_as(struct parser *parser, struct number number, const struct ptx_type *type)
{
    unsigned bits = number.kind == NUMBER_F32 ? 32 : 64;
    if (!is_float(number) && type->kind != KIND_FLOAT)
        return type->kind == KIND_PREDICATE ? number.bits != 0 : number.bits;
    /* The assembler does not widen a 0f constant for an .f64, but takes its bits. */
    if (is_float(number) && (type == &ptx_f64 || (type->bits == bits && (type->kind == KIND_BITS || type == &ptx_f32))))
        return number.bits;
    if (!is_float(number) || type != &ptx_f32)
        ptx_malformed(parser, "%s constant does not fit the type .%s",
                      is_float(number) ? "a floating-point" : "an integer", type->name);
    return f32_bits((float)real_of(number));
}
