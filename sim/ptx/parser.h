/* What the parts of the parser share. An error leaves through ptx_malformed(), so all that they own is in here. */
#pragma once

#include "ptx/program.h"

#include <setjmp.h>

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_DOTTED, /* its text leaves out the dot */
    TOKEN_NUMBER,
    TOKEN_STRING, /* its text leaves out the quotes */
    TOKEN_SIGN,
};

enum number_kind { NUMBER_SIGNED, NUMBER_UNSIGNED, NUMBER_F32, NUMBER_F64 };

struct number {
    enum number_kind kind;
    uint64_t bits;
};

struct token {
    enum token_kind kind;
    struct ptx_text text;
    struct number number;
    uint32_t line;
};

/* A label may be named before it is placed, so it is looked up when its block ends. */
struct label_use {
    struct ptx_text name;
    uint32_t *index, line;
};

struct scope {
    uint32_t id, params_end;
    size_t first_label_use;
};

struct parser {
    struct ptx_program *program;
    struct unit *unit;
    const char *next; /* after the token */
    uint32_t line;
    struct token token;
    jmp_buf on_error;

    struct ptx_table names;
    struct scope scopes[PTX_MAX_NESTING + 1]; /* the first is the text's */
    unsigned depth, expression_depth;
    uint32_t scope_count;

    struct symbol *function; /* that is being read */
    uint32_t params_end, locals_end, scratch, register_count;
    struct source_place source, inlined_into;
    struct label_use *label_uses;
    size_t label_use_count;
    struct passed *passed;
    uint32_t passed_count;
};

/* lexer.c */

_Noreturn void ptx_malformed(struct parser *parser, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void ptx_expected(struct parser *parser, const char *what);

/* Gives the current token, and moves on to the next. */
struct token ptx_advance(struct parser *parser);

/* `text` is a sign such as "<<", a name, or a word with its dot. */
bool ptx_is_at(const struct parser *parser, const char *text);
bool ptx_accept(struct parser *parser, const char *text);
void ptx_expect(struct parser *parser, const char *text);
struct ptx_text ptx_expect_name(struct parser *parser);

/* For messages, with "%.*s". */
#define TEXT_ARGS(text) (int)((text).length < 200 ? (text).length : 200), (text).start

/* expression.c */

struct number ptx_read_expression(struct parser *parser);
uint64_t ptx_read_integer(struct parser *parser);

/* A number alone, up to `limit`. */
uint64_t ptx_read_count(struct parser *parser, uint64_t limit, const char *what);

/* The bits of a constant as that type. */
uint64_t ptx_number_as(struct parser *parser, struct number number, const struct ptx_type *type);

/* names.c */

struct symbol *ptx_new_symbol(struct parser *parser, struct ptx_text name, enum symbol_kind kind);
void ptx_declare(struct parser *parser, struct symbol *symbol);

/* Null if the name is not declared. A register that is found has its rows. */
struct symbol *ptx_look_up(struct parser *parser, struct ptx_text name);
struct symbol *ptx_expect_symbol(struct parser *parser);

/* All rows of a register. */
struct operand ptx_register_operand(struct parser *parser, const struct symbol *symbol);

void ptx_open_scope(struct parser *parser);
void ptx_close_scope(struct parser *parser);
void ptx_use_label(struct parser *parser, struct ptx_text name, uint32_t *index);
void ptx_use_symbol(struct parser *parser, const struct symbol *symbol);

/* variables.c */

bool ptx_is_at_declaration(const struct parser *parser);
void ptx_read_declaration(struct parser *parser, enum linkage linkage);
struct passed ptx_read_parameter(struct parser *parser);

/* The shared memory that a driver sets aside in each block, for cooperative groups. */
const struct symbol *ptx_reserved_shared(struct parser *parser);

/* instruction.c */

/* Up to the semicolon: from after the opcode's first word, or from after the '@'. */
void ptx_read_instruction(struct parser *parser, const struct token *name);
void ptx_read_guarded_instruction(struct parser *parser);

void ptx_emit(struct parser *parser, const struct instruction *in);

/* The return that a function ends with. */
void ptx_emit_return(struct parser *parser);

/* operands.c */

/* Reads operands as the opcode's signature says. Gives null, or what is valid PTX and yet not modelled. */
const char *ptx_read_operands(struct parser *parser, struct instruction *in);
void ptx_read_call(struct parser *parser, struct instruction *in);

/* Moves the parser's list into the signature. */
void ptx_keep_passed(struct parser *parser, struct signature *signature);

uint32_t ptx_constant_row(struct ptx_program *program, uint64_t value);

/* registers.c */

/* Lets registers that are never live together use the same rows. The function's code ends the program's. */
void ptx_share_rows(struct ptx_program *program, struct function *function);
