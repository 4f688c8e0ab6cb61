/* Scopes, and what the names in them stand for. */
#include "ptx/parser.h"

#include <stdlib.h>
#include <string.h>

/* `%r<8>` is filed under "%r", apart from a plain name "%r". */
static uint32_t key_of(const struct scope *scope, bool is_range)
{
    return 2 * scope->id + is_range;
}

struct symbol *ptx_new_symbol(struct parser *parser, struct ptx_text name, enum symbol_kind kind)
{
    struct symbol *symbol = ptx_arena_take(&parser->program->arena, sizeof *symbol);
    symbol->name = ptx_arena_text(&parser->program->arena, name.start, name.length);
    symbol->kind = kind;
    symbol->line = parser->token.line;
    symbol->unit = parser->unit;
    return symbol->definition = symbol;
}

void ptx_declare(struct parser *parser, struct symbol *symbol)
{
    uint32_t key = key_of(&parser->scopes[parser->depth], symbol->kind == SYMBOL_REGISTER && symbol->reg.range);
    struct symbol *old = ptx_table_find(&parser->names, key, ptx_text_of(symbol->name));
    bool completes = old && !parser->depth && old->kind == symbol->kind && !(old->is_defined && symbol->is_defined);
    if (old && !completes && strcmp(symbol->name, "_") != 0)
        ptx_malformed(parser, "%.200s was declared already, on line %u", symbol->name, old->line);
    if (completes && !symbol->is_defined) {
        symbol->definition = old;
        return;
    }
    if (completes)
        old->definition = symbol;
    ptx_table_set(&parser->names, key, ptx_text_of(symbol->name), symbol);
}

/* A register of a range comes to be when it is first named, so a long range costs nothing. */
static struct symbol *find_in_range(struct parser *parser, const struct scope *scope, struct ptx_text name)
{
    uint64_t number = 0, unit = 1;
    for (size_t length = name.length - 1; length && name.length - length < 10; length--, unit *= 10) {
        char digit = name.start[length];
        if (digit < '0' || digit > '9')
            break;
        number += unit * (digit - '0');
        const struct symbol *range =
            ptx_table_find(&parser->names, key_of(scope, true), (struct ptx_text){name.start, length});
        if (range && number < range->reg.range && (digit != '0' || unit == 1)) {
            struct symbol *symbol = ptx_new_symbol(parser, name, SYMBOL_REGISTER);
            symbol->reg.type = range->reg.type;
            symbol->reg.vector = range->reg.vector;
            ptx_table_set(&parser->names, key_of(scope, false), ptx_text_of(symbol->name), symbol);
            return symbol;
        }
    }
    return NULL;
}

static unsigned row_count_of(const struct symbol *symbol)
{
    return symbol->reg.type->bits == 128 ? 2 : symbol->reg.vector;
}

/* Each register has rows of its own, until ptx_share_rows() has seen the whole function. */
static void give_rows(struct parser *parser, struct symbol *symbol)
{
    struct function *function = &parser->function->function;
    if (parser->register_count++ >= PTX_MAX_REGISTERS)
        ptx_malformed(parser, "%.200s uses more than %d registers", parser->function->name, PTX_MAX_REGISTERS);
    symbol->reg.row = function->rows_size | (symbol->reg.type->bits > 32 ? ROW_WIDE : 0);
    function->rows_size += row_count_of(symbol) * ptx_row_size(symbol->reg.row);
}

struct symbol *ptx_look_up(struct parser *parser, struct ptx_text name)
{
    struct symbol *symbol = NULL;
    for (unsigned depth = parser->depth + 1; !symbol && depth-- > 0;)
        if (!(symbol = ptx_table_find(&parser->names, key_of(&parser->scopes[depth], false), name)))
            symbol = find_in_range(parser, &parser->scopes[depth], name);
    if (symbol && symbol->kind == SYMBOL_REGISTER && !symbol->reg.row)
        give_rows(parser, symbol);
    return symbol;
}

struct symbol *ptx_expect_symbol(struct parser *parser)
{
    if (parser->token.kind != TOKEN_NAME)
        ptx_expected(parser, "a name");
    struct symbol *symbol = ptx_look_up(parser, parser->token.text);
    if (!symbol)
        ptx_malformed(parser, "%.*s is not declared", TEXT_ARGS(parser->token.text));
    ptx_advance(parser);
    return symbol;
}

struct operand ptx_register_operand(struct parser *parser, const struct symbol *symbol)
{
    struct operand operand = {
        .row = symbol->reg.row, .count = row_count_of(symbol), .bits = symbol->reg.type->bits, .is_read = true};
    if (operand.count > 1) {
        uint32_t *rows = ptx_arena_take(&parser->program->arena, operand.count * sizeof *rows);
        for (unsigned i = 0; i < operand.count; i++)
            rows[i] = operand.row + i * ptx_row_size(operand.row);
        operand.rows = rows;
        operand.bits = operand.bits == 128 ? 64 : operand.bits;
    }
    return operand;
}

void ptx_open_scope(struct parser *parser)
{
    if (parser->depth == PTX_MAX_NESTING)
        ptx_malformed(parser, "blocks are nested more than %d deep", PTX_MAX_NESTING);
    parser->scopes[++parser->depth] =
        (struct scope){++parser->scope_count, parser->params_end, parser->label_use_count};
}

void ptx_close_scope(struct parser *parser)
{
    const struct scope *scope = &parser->scopes[parser->depth--];
    size_t left = scope->first_label_use;
    for (size_t i = left; i < parser->label_use_count; i++) {
        struct label_use use = parser->label_uses[i];
        const struct symbol *label = ptx_table_find(&parser->names, key_of(scope, false), use.name);
        if (label && label->kind == SYMBOL_LABEL) {
            *use.index = label->label;
        } else if (parser->depth) {
            parser->label_uses[left++] = use;
        } else {
            parser->token.line = use.line;
            ptx_malformed(parser, "there is no label %.*s", TEXT_ARGS(use.name));
        }
    }
    parser->label_use_count = left;
    parser->params_end = scope->params_end;
}

void ptx_use_label(struct parser *parser, struct ptx_text name, uint32_t *index)
{
    PTX_APPEND(parser->label_uses, parser->label_use_count, (struct label_use){name, index, parser->token.line});
}

void ptx_use_symbol(struct parser *parser, const struct symbol *symbol)
{
    struct use *use = ptx_arena_take(&parser->program->arena, sizeof *use);
    *use = (struct use){symbol, parser->token.line, parser->function->function.uses};
    parser->function->function.uses = use;
}
