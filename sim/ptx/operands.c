/* Reads operands, checks them against the opcode's signature, and turns them into rows. */
#include "ptx/forms.h"
#include "ptx/parser.h"

#include <stdio.h>
#include <string.h>

/* One instruction that is being read. */
struct reader {
    struct parser *parser;
    struct instruction *in;
    const char *refusal;
    unsigned index; /* of the operand */
};

uint32_t ptx_constant_row(struct ptx_program *program, uint64_t value)
{
    struct constant {
        uint64_t value;
        uint32_t row;
    } *known = ptx_table_find(&program->constant_rows, 0, (struct ptx_text){(const char *)&value, sizeof value});
    if (known)
        return known->row;
    known = ptx_arena_take(&program->arena, sizeof *known);
    *known = (struct constant){value, ROW_ZERO | program->constant_count * sizeof *program->constants};
    ptx_table_set(&program->constant_rows, 0, (struct ptx_text){(const char *)&known->value, sizeof value}, known);
    program->constants = ptx_grow(program->constants, program->constant_count, sizeof *program->constants);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        program->constants[program->constant_count][0][lane] = value;
        program->constants[program->constant_count][1][lane] = value >> 32;
    }
    program->constant_count++;
    return known->row;
}

static struct operand scalar(uint32_t row, unsigned bits)
{
    return (struct operand){.row = row, .count = 1, .bits = bits, .is_read = true};
}

static void *keep(struct parser *parser, const void *data, size_t size)
{
    void *copy = ptx_arena_take(&parser->program->arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

/* Emits an instruction that computes an operand from a row and a constant, and gives the row of its result. */
static uint32_t compute_first(struct reader *reader, const struct opcode *op, uint32_t row, uint64_t constant,
                              const struct symbol *symbol)
{
    struct parser *parser = reader->parser;
    if (parser->scratch >= ROW_FIRST_REGISTER)
        ptx_malformed(parser, "too many operands are not plain registers");
    struct operand operands[] = {scalar(parser->scratch, 64), scalar(row, 64),
                                 scalar(ptx_constant_row(parser->program, constant), 64)};
    operands[0].is_read = false;
    operands[0].is_written = true;
    ptx_emit(parser, &(struct instruction){.op = op,
                                           .operands = keep(parser, operands, sizeof operands),
                                           .operand_count = 3,
                                           .line = reader->in->line,
                                           .symbol = symbol});
    parser->scratch += ptx_row_size(ROW_SCRATCH);
    return operands[0].row;
}

static uint64_t read_offset(struct parser *parser)
{
    return ptx_is_at(parser, "+") || ptx_is_at(parser, "-") ? ptx_read_integer(parser) : 0;
}

/* 0 to 3, for .x to .w or .r to .a. */
static unsigned read_component(struct parser *parser)
{
    static const char letters[] = "xyzwrgba";
    const char *letter = strchr(letters, parser->token.text.start[0]);
    if (parser->token.text.length != 1 || !letter)
        ptx_expected(parser, "one of .x, .y, .z and .w");
    ptx_advance(parser);
    return (letter - letters) % 4;
}

static struct operand refuse(struct reader *reader, const char *what, struct ptx_text name)
{
    char text[256];
    int length = snprintf(text, sizeof text, "%s %.*s", what, TEXT_ARGS(name));
    if (!reader->refusal)
        reader->refusal = ptx_arena_text(&reader->parser->program->arena, text, length);
    return scalar(ROW_ZERO, 0);
}

/* After the name. With `is_generic`, the address is one that needs no state space. */
static struct operand address_of(struct reader *reader, struct symbol *symbol, bool is_generic)
{
    struct parser *parser = reader->parser;
    uint64_t offset = read_offset(parser);
    if (symbol->kind == SYMBOL_OPAQUE)
        return refuse(reader, "the texture or surface reference", ptx_text_of(symbol->name));
    if (symbol->kind == SYMBOL_FUNCTION) {
        symbol->function.is_address_taken = true;
    } else if (symbol->kind != SYMBOL_VARIABLE) {
        ptx_malformed(parser, "%.200s has no address", symbol->name);
    } else if (ptx_accept(parser, "[")) {
        offset += symbol->variable.element_size * ptx_read_integer(parser);
        ptx_expect(parser, "]");
    }
    if (symbol->kind == SYMBOL_FUNCTION || symbol->variable.space < SPACE_LOCAL)
        ptx_use_symbol(parser, symbol);
    else if (symbol->variable.is_kernel_param && !is_generic)
        return scalar(ptx_constant_row(parser->program, PARAM_START + symbol->variable.offset + offset), 0);
    return scalar(
        compute_first(reader, is_generic ? &ptx_take_generic_address : &ptx_take_address, ROW_ZERO, offset, symbol), 0);
}

static struct operand read_special(struct reader *reader)
{
    struct parser *parser = reader->parser;
    struct ptx_text name = ptx_advance(parser).text;
    if (ptx_text_is(name, "%reserved_smem_offset_0") || ptx_text_is(name, "%reserved_smem_offset_1")) {
        const struct symbol *reserved = ptx_reserved_shared(parser);
        uint64_t offset = name.start[name.length - 1] == '1' ? reserved->variable.size / 2 : 0;
        ptx_use_symbol(parser, reserved);
        return scalar(compute_first(reader, &ptx_take_address, ROW_ZERO, offset, reserved), 0);
    }
    int special = ptx_find_special(name, parser->token.kind == TOKEN_DOTTED ? read_component(parser) : 0);
    if (special < 0)
        return refuse(reader, "the special register", name);
    if (memmem(name.start, name.length, "cluster", strlen("cluster")) && parser->unit->target.number < 90)
        ptx_malformed(parser, "%.*s needs .target sm_90 or newer", TEXT_ARGS(name));
    return scalar(compute_first(reader, &ptx_read_special, ROW_ZERO, special, NULL), 0);
}

static bool is_at_special(struct parser *parser)
{
    static const char *const unmodelled[] = {"%pm", "%envreg", "%reserved_smem_", "%aggr_smem_", "%current_graph_exec"};
    struct ptx_text name = parser->token.text;
    if (name.start[0] != '%' || ptx_look_up(parser, name))
        return false;
    for (size_t i = 0; i < COUNT_OF(unmodelled); i++)
        if (strncmp(name.start, unmodelled[i], strlen(unmodelled[i])) == 0)
            return true;
    return ptx_find_special(name, 0) >= 0;
}

/* .b0 to .b3, .h0 or .h1. The opcodes that end in 2 or 4 have a digit for each part; their masks may have fewer. */
static const char *read_selector(struct reader *reader, bool is_mask)
{
    struct parser *parser = reader->parser;
    struct ptx_text selector = parser->token.text;
    const char *opcode = reader->in->op->text;
    char last = opcode[strcspn(opcode, ".") - 1], letter = selector.start[0];
    size_t parts = letter == 'b' ? 4 : 2, digits = selector.length - 1;
    bool is_simd = last == '2' || last == '4';
    bool fits = (letter == 'b' || letter == 'h') && (!is_simd || last == (char)('0' + parts)) &&
                (!is_simd  ? digits == 1
                 : is_mask ? digits && digits <= parts
                           : digits == parts);
    for (size_t i = 1; fits && i <= digits; i++)
        fits = (size_t)(selector.start[i] - '0') < (is_simd && !is_mask ? 2 * parts : parts);
    if (!fits)
        ptx_expected(parser, "a selector of bytes or halves");
    if (is_mask && !is_simd)
        refuse(reader, "merging into the destination of", ptx_text_of(opcode));
    ptx_advance(parser);
    return ptx_arena_text(&parser->program->arena, selector.start, selector.length);
}

static struct operand read_register(struct reader *reader, const struct symbol *symbol, const struct operand_rule *rule)
{
    struct parser *parser = reader->parser;
    struct operand operand = ptx_register_operand(parser, symbol);
    if (symbol->reg.vector > 1 && parser->token.kind == TOKEN_DOTTED) {
        unsigned component = read_component(parser);
        if (component >= symbol->reg.vector)
            ptx_malformed(parser, "%.200s has only %u elements", symbol->name, symbol->reg.vector);
        operand = scalar(operand.row + component * ptx_row_size(operand.row), operand.bits);
    }
    if (operand.count > 1)
        return operand;
    if (rule->has_selector && parser->token.kind == TOKEN_DOTTED) {
        operand.selector = read_selector(reader, rule->is_destination);
    } else if (!rule->is_destination && ptx_is_at(parser, "+")) {
        if (symbol->reg.type->kind >= KIND_FLOAT || rule->type->kind >= KIND_FLOAT)
            ptx_malformed(parser, "only an integer register can have an offset");
        operand.row = compute_first(reader, &ptx_add_constant, operand.row, read_offset(parser), NULL);
    }
    return operand;
}

static bool is_before_name(const struct parser *parser)
{
    char next = parser->next[strspn(parser->next, " \t")];
    return next == '%' || next == '_' || next == '$' || ((next | 0x20) >= 'a' && (next | 0x20) <= 'z');
}

/* Anything but a list in braces. What is not a register has 0 bits. */
static struct operand read_single(struct reader *reader, const struct operand_rule *rule, const struct ptx_type *type)
{
    struct parser *parser = reader->parser;
    if (rule->is_destination && ptx_accept(parser, "_"))
        return scalar(ROW_SINK, 0);
    bool is_inverted =
        !rule->is_destination && type->kind == KIND_PREDICATE && is_before_name(parser) && ptx_accept(parser, "!");
    bool is_negated = rule->has_selector && is_before_name(parser) && ptx_accept(parser, "-");
    if (parser->token.kind != TOKEN_NAME || ptx_is_at(parser, "WARP_SZ")) {
        if (rule->is_destination)
            ptx_expected(parser, "a register");
        return scalar(ptx_constant_row(parser->program, ptx_number_as(parser, ptx_read_expression(parser), type)), 0);
    }
    if (rule->may_be_symbol && is_at_special(parser))
        return read_special(reader);
    struct symbol *symbol = ptx_expect_symbol(parser);
    if (symbol->kind != SYMBOL_REGISTER && !rule->may_be_symbol)
        ptx_malformed(parser, "%s needs a register where it has %.200s", reader->in->op->text, symbol->name);
    if (symbol->kind != SYMBOL_REGISTER)
        return address_of(reader, symbol, false);
    struct operand operand = read_register(reader, symbol, rule);
    if (is_inverted)
        operand.row = compute_first(reader, &ptx_invert, operand.row, 0, NULL);
    operand.is_negated = is_negated;
    return operand;
}

static void check_width(struct reader *reader, const struct operand *operand, unsigned bits, bool may_be_wider)
{
    if (operand->bits && (may_be_wider ? operand->bits < bits : operand->bits != bits))
        ptx_malformed(reader->parser, "%s needs %u bits where it has a register of %u", reader->in->op->text, bits,
                      operand->bits);
}

/* The type of the elements of a list in braces that makes up one value. */
static const struct ptx_type *piece_type(struct reader *reader, const struct ptx_type *whole)
{
    unsigned count = 1;
    for (const char *at = reader->parser->next; *at && *at != '}' && *at != ';' && count <= 4; at++)
        count += *at == ',';
    char name[16];
    snprintf(name, sizeof name, "b%u", whole->bits / count);
    const struct ptx_type *type = ptx_find_type(ptx_text_of(name));
    if (!type)
        ptx_malformed(reader->parser, "%s cannot take a vector of this length", reader->in->op->text);
    return type;
}

static struct operand read_list(struct reader *reader, const struct operand_rule *rule)
{
    struct parser *parser = reader->parser;
    const struct ptx_type *type = rule->shape == '*' ? piece_type(reader, rule->type) : rule->type;
    uint32_t rows[PTX_MAX_LIST];
    struct operand list = {0};
    ptx_expect(parser, "{");
    do {
        struct operand element = read_single(reader, rule, type);
        if (list.count == PTX_MAX_LIST || element.count > 1)
            ptx_malformed(parser, "a vector has up to %d scalars", PTX_MAX_LIST);
        check_width(reader, &element, type->bits, rule->may_be_wider);
        rows[list.count++] = element.row;
    } while (ptx_accept(parser, ","));
    ptx_expect(parser, "}");
    list.row = rows[0];
    if (list.count > 1)
        list.rows = keep(parser, rows, list.count * sizeof *rows);
    return list;
}

static struct operand read_value(struct reader *reader, const struct operand_rule *rule)
{
    const struct opcode *op = reader->in->op;
    struct operand operand =
        ptx_is_at(reader->parser, "{") ? read_list(reader, rule) : read_single(reader, rule, rule->type);
    unsigned bits = rule->type->bits, count = bits == 128 ? 2 : rule->shape == 'v' ? op->vector : 1;
    bool fits = rule->shape == '#' ? ptx_list_fits(op, reader->index, &operand) : operand.count == count;
    if (rule->shape == '*' && operand.count > 1)
        fits = operand.count != 3 && operand.count <= 4 && bits / operand.count >= 8;
    if (!fits && !reader->refusal)
        ptx_malformed(reader->parser, "%s cannot take an operand of %u elements here", op->text, operand.count);
    bool is_split = operand.count > 1 && (rule->shape == '*' || bits == 128);
    check_width(reader, &operand, is_split ? bits / operand.count : bits, rule->may_be_wider);
    operand.is_written = rule->is_destination;
    operand.is_read = !rule->is_destination || rule->is_updated;
    return operand;
}

/* Inside the brackets. The address of an object, such as a tensor map, is generic. */
static struct operand read_address(struct reader *reader, bool is_object)
{
    struct parser *parser = reader->parser;
    const struct opcode *op = reader->in->op;
    if (parser->token.kind != TOKEN_NAME)
        return (struct operand){.row = ROW_ZERO, .count = 1, .bits = 64, .offset = ptx_read_integer(parser)};
    struct symbol *symbol = ptx_expect_symbol(parser);
    if (symbol->kind != SYMBOL_REGISTER) {
        enum space space = op->space == SPACE_CLUSTER ? SPACE_SHARED : op->space;
        bool has_two_spaces = strncmp(op->text, "cp.", 3) == 0 || strstr(op->text, "cp_fenceproxy");
        if (symbol->kind == SYMBOL_VARIABLE && space && space != symbol->variable.space && !has_two_spaces)
            ptx_malformed(parser, "%.200s is not in the state space of %s", symbol->name, op->text);
        return scalar(address_of(reader, symbol, !space || is_object).row, 64);
    }
    struct operand address = ptx_register_operand(parser, symbol);
    if (address.count > 1 || address.bits < 16)
        ptx_malformed(parser, "%.200s cannot hold an address", symbol->name);
    address.offset = read_offset(parser);
    return address;
}

static struct operand read_bracketed(struct reader *reader, bool is_texture)
{
    struct parser *parser = reader->parser;
    if (parser->token.kind == TOKEN_NAME && !is_texture && parser->next[0] == '[') /* name[index] */
        return read_address(reader, false);
    ptx_expect(parser, "[");
    struct operand address = read_address(reader, is_texture);
    if (!is_texture)
        ptx_expect(parser, "]");
    return address;
}

static const struct symbol *read_targets(struct parser *parser)
{
    const struct symbol *symbol = ptx_expect_symbol(parser);
    if (symbol->kind != SYMBOL_TARGETS)
        ptx_malformed(parser, "%.200s is not a list of .branchtargets", symbol->name);
    return symbol;
}

static void read_operand(struct reader *reader, const struct operand_rule *rule, struct operand *operand)
{
    struct parser *parser = reader->parser;
    if (rule->type)
        *operand = read_value(reader, rule);
    else if (ptx_text_is(rule->word, "label"))
        ptx_use_label(parser, ptx_expect_name(parser), &operand->row);
    else if (ptx_text_is(rule->word, "targets"))
        reader->in->symbol = read_targets(parser);
    else
        *operand = read_bracketed(reader, ptx_text_is(rule->word, "[t"));

    if (rule->has_second && ptx_accept(parser, "|")) {
        struct operand_rule second = ptx_operand_rule(reader->in->op, ptx_text_of("=pred"));
        reader->in->second = read_value(reader, &second).row;
    }
    if (rule->ends_bracket && ptx_is_at(parser, ","))
        refuse(reader, "a separate sampler in", ptx_text_of(reader->in->op->text));
    else if (rule->ends_bracket)
        ptx_expect(parser, "]");
}

/* An optional number may be left out before a predicate, as in `bar.red d, a, p`, and a predicate before a number. */
static bool is_before_predicate(struct parser *parser)
{
    const char *next = parser->next + strspn(parser->next, " \t\r\n");
    struct ptx_text name = {next, strcspn(next, " \t\r\n,;")};
    const struct symbol *symbol = name.length ? ptx_look_up(parser, name) : NULL;
    return *name.start == '!' || (symbol && symbol->kind == SYMBOL_REGISTER && symbol->reg.type->bits == 1);
}

const char *ptx_read_operands(struct parser *parser, struct instruction *in)
{
    struct reader reader = {parser, in, NULL, 0};
    struct ptx_text words = ptx_text_of(in->op->signature), word;
    for (struct ptx_text rest = words; ptx_split(&rest, ' ', &word);)
        in->operand_count++;
    struct operand *operands = ptx_arena_take(&parser->program->arena, in->operand_count * sizeof *operands);
    in->operands = operands;
    for (unsigned i = 0; !reader.refusal && ptx_split(&words, ' ', &word); i++) {
        struct operand_rule rule = ptx_operand_rule(in->op, word);
        operands[i].row = ROW_ZERO;
        bool is_predicate = rule.type && rule.type->kind == KIND_PREDICATE;
        if (rule.is_optional &&
            (ptx_is_at(parser, ";") || (words.length && is_predicate != is_before_predicate(parser))))
            continue;
        if (i && ptx_is_at(parser, ";"))
            ptx_malformed(parser, "%s needs more than %u operands", in->op->text, i);
        if (i)
            ptx_expect(parser, ",");
        reader.index = i;
        read_operand(&reader, &rule, &operands[i]);
    }
    if (!reader.refusal && ptx_is_at(parser, ","))
        refuse(&reader, "this number of operands of", ptx_text_of(in->op->text));
    return reader.refusal;
}

void ptx_keep_passed(struct parser *parser, struct signature *signature)
{
    signature->count = parser->passed_count;
    signature->items = keep(parser, parser->passed, parser->passed_count * sizeof *parser->passed);
    parser->passed_count = 0;
}

/* A constant has size 0, and fits any scalar. Its type is the parameter's, if that is known. */
static struct passed read_passed(struct parser *parser, bool is_result, const struct passed *parameter)
{
    if (parser->token.kind != TOKEN_NAME && !is_result) {
        struct number number = ptx_read_expression(parser);
        if (number.kind == NUMBER_F64 && parameter && parameter->size == 4)
            number.bits = ptx_number_as(parser, number, &ptx_f32);
        return (struct passed){.value = scalar(ptx_constant_row(parser->program, number.bits), 64)};
    }
    const struct symbol *symbol = ptx_expect_symbol(parser);
    if (symbol->kind == SYMBOL_REGISTER) {
        struct operand value = ptx_register_operand(parser, symbol);
        return (struct passed){value, NULL, (value.bits + 7) / 8 * value.count};
    }
    if (symbol->kind != SYMBOL_VARIABLE || symbol->variable.space != SPACE_PARAM || symbol->variable.is_kernel_param)
        ptx_malformed(parser, "%.200s is neither a register nor a .param variable of a call", symbol->name);
    return (struct passed){.variable = symbol, .size = symbol->variable.size};
}

/* After the first parenthesis. */
static void read_passed_list(struct parser *parser, bool are_results, const struct symbol *callee)
{
    const struct signature *signature = callee ? &callee->function.signature : &(struct signature){0};
    for (bool is_first = true; !ptx_accept(parser, ")"); is_first = false) {
        if (!is_first)
            ptx_expect(parser, ",");
        uint32_t index = parser->passed_count;
        struct passed item =
            read_passed(parser, are_results, index < signature->count ? &signature->items[index] : NULL);
        PTX_APPEND(parser->passed, parser->passed_count, item);
    }
}

void ptx_read_call(struct parser *parser, struct instruction *in)
{
    struct call *call = ptx_arena_take(&parser->program->arena, sizeof *call);
    in->call = call;
    if (ptx_accept(parser, "(")) {
        read_passed_list(parser, true, NULL);
        ptx_expect(parser, ",");
    }
    call->passed.result_count = parser->passed_count;
    const struct symbol *target = ptx_expect_symbol(parser);
    if (target->kind == SYMBOL_FUNCTION && !target->function.is_kernel) {
        call->callee = target;
        ptx_use_symbol(parser, target);
    } else if (target->kind == SYMBOL_REGISTER && target->reg.type->bits == 64) {
        call->target = target->reg.row;
        ptx_use_symbol(parser, NULL);
    } else {
        ptx_malformed(parser, "%.200s cannot be called", target->name);
    }
    bool has_more = ptx_accept(parser, ",");
    if (has_more && ptx_accept(parser, "(")) {
        read_passed_list(parser, false, call->callee);
        has_more = ptx_accept(parser, ",");
    }
    if (has_more)
        ptx_expect_symbol(parser); /* the prototype, or the possible targets */
    ptx_keep_passed(parser, &call->passed);
    if (call->callee && !ptx_signatures_match(&call->passed, &target->function.signature))
        ptx_malformed(parser, "this call does not fit the declaration of %.200s, on line %u", target->name,
                      target->line);
}
