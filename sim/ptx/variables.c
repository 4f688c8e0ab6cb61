/* Declarations of registers, variables and parameters, and their initialisers. */
#include "ptx/parser.h"

#include <string.h>

#define MAX_VARIABLE_SIZE ((uint64_t)1 << 40)
enum { MAX_ALIGNMENT = 4096 };

/* What comes before the names. */
struct declaration {
    bool is_register, is_opaque, is_managed;
    enum space space;
    const struct ptx_type *type;
    unsigned vector;
    uint64_t alignment;
};

/* A vector's elements count as the last dimension. */
struct shape {
    const struct ptx_type *type;
    unsigned rank;
    uint64_t extents[PTX_MAX_NESTING + 1]; /* only the first may be 0, for `[]` */
    uint64_t strides[PTX_MAX_NESTING + 1];
};

bool ptx_is_at_declaration(const struct parser *parser)
{
    return ptx_is_at(parser, ".reg") || (parser->token.kind == TOKEN_DOTTED && ptx_find_space(parser->token.text));
}

static uint64_t read_alignment(struct parser *parser)
{
    uint64_t alignment = ptx_read_count(parser, MAX_ALIGNMENT, "an alignment");
    if (!alignment || alignment & (alignment - 1))
        ptx_malformed(parser, "an alignment must be a power of two");
    return alignment;
}

/* It describes what a parameter points to, not the parameter. */
static void skip_pointer_attribute(struct parser *parser)
{
    if (parser->token.kind == TOKEN_DOTTED && ptx_find_space(parser->token.text))
        ptx_advance(parser);
    if (ptx_accept(parser, ".align"))
        ptx_read_integer(parser);
}

static struct declaration read_head(struct parser *parser)
{
    if (!ptx_is_at_declaration(parser))
        ptx_expected(parser, "a state space");
    struct declaration head = {.space = ptx_find_space(ptx_advance(parser).text), .vector = 1};
    head.is_register = head.space == SPACE_GENERIC;
    while (parser->token.kind == TOKEN_DOTTED) {
        if (ptx_accept(parser, ".align")) {
            head.alignment = read_alignment(parser);
        } else if (ptx_accept(parser, ".ptr")) {
            skip_pointer_attribute(parser);
        } else if (ptx_accept(parser, ".attribute")) {
            ptx_expect(parser, "(");
            ptx_expect(parser, ".managed");
            ptx_expect(parser, ")");
            head.is_managed = true;
        } else if (ptx_is_at(parser, ".v2") || ptx_is_at(parser, ".v4")) {
            head.vector = ptx_advance(parser).text.start[1] - '0';
        } else if (ptx_accept(parser, ".texref") || ptx_accept(parser, ".surfref") ||
                   ptx_accept(parser, ".samplerref")) {
            head.is_opaque = true;
            head.type = &ptx_u64;
        } else if (!head.type && (head.type = ptx_find_type(parser->token.text))) {
            ptx_advance(parser);
        } else {
            ptx_expected(parser, head.type ? "a name" : "a type");
        }
    }
    if (!head.type)
        ptx_expected(parser, "a type");
    bool is_predicate = head.type->kind == KIND_PREDICATE;
    if ((head.type->bits < 8 && !(is_predicate && head.is_register)) || head.space == SPACE_CLUSTER ||
        (head.vector > 1 && (is_predicate || head.type->bits == 128)))
        ptx_malformed(parser, "nothing of type .%s can be declared in this way", head.type->name);
    return head;
}

static void set_strides(struct parser *parser, struct shape *shape, uint64_t *size)
{
    *size = shape->type->bits / 8;
    for (unsigned i = shape->rank; i-- > 0;) {
        shape->strides[i] = *size;
        if (__builtin_mul_overflow(*size, shape->extents[i], size) || *size > MAX_VARIABLE_SIZE)
            ptx_malformed(parser, "a variable is larger than 1 TiB");
    }
}

static void read_shape(struct parser *parser, const struct declaration *head, struct shape *shape)
{
    shape->type = head->type;
    for (shape->rank = 0; ptx_accept(parser, "["); ptx_expect(parser, "]")) {
        if (shape->rank == PTX_MAX_NESTING)
            ptx_malformed(parser, "an array has more than %d dimensions", PTX_MAX_NESTING);
        uint64_t extent = ptx_is_at(parser, "]") ? 0 : ptx_read_integer(parser);
        if (!extent && shape->rank)
            ptx_malformed(parser, "only an array's first dimension may be left open");
        shape->extents[shape->rank++] = extent;
    }
    if (head->vector > 1)
        shape->extents[shape->rank++] = head->vector;
}

static void write_initial(struct parser *parser, struct variable *variable, uint64_t offset, uint64_t value,
                          unsigned size)
{
    if (offset + size > variable->initial_size) {
        size_t old_size = variable->initial_size,
               new_size = offset + size > 2 * old_size ? offset + size : 2 * old_size;
        if (variable->size && new_size > variable->size)
            new_size = variable->size;
        if ((parser->program->initialised_size += new_size - old_size) > PTX_MAX_INITIALISED)
            ptx_malformed(parser, "the initialisers take more than %d MiB", PTX_MAX_INITIALISED >> 20);
        variable->initial = ptx_resize(variable->initial, new_size);
        memset(variable->initial + old_size, 0, new_size - old_size);
        variable->initial_size = new_size;
    }
    memcpy(variable->initial + offset, &value, size < 8 ? size : 8);
}

static bool is_at_address(const struct parser *parser)
{
    return parser->token.kind == TOKEN_NAME && !ptx_is_at(parser, "WARP_SZ");
}

/* `name`, or `generic(name)`, with an offset or without. */
static void read_address(struct parser *parser, struct variable *variable, uint64_t offset, unsigned size,
                         unsigned shift)
{
    bool is_generic = ptx_accept(parser, "generic");
    if (is_generic)
        ptx_expect(parser, "(");
    struct symbol *symbol = ptx_expect_symbol(parser);
    if (is_generic)
        ptx_expect(parser, ")");
    if (symbol->kind == SYMBOL_FUNCTION)
        symbol->function.is_address_taken = true;
    else if (symbol->kind != SYMBOL_VARIABLE || symbol->variable.space > SPACE_CONST)
        ptx_malformed(parser, "an initialiser cannot hold the address of %.200s", symbol->name);
    uint64_t addend = ptx_is_at(parser, "+") || ptx_is_at(parser, "-") ? ptx_read_integer(parser) : 0;
    struct relocation *relocation = ptx_arena_take(&parser->program->arena, sizeof *relocation);
    *relocation =
        (struct relocation){offset, addend, symbol, size < 8 ? size : 8, shift, is_generic, variable->relocations};
    variable->relocations = relocation;
}

static void read_element(struct parser *parser, struct variable *variable, const struct ptx_type *type, uint64_t offset)
{
    if (is_at_address(parser)) {
        read_address(parser, variable, offset, type->bits / 8, 0);
        return;
    }
    struct number number = ptx_read_expression(parser);
    if (ptx_accept(parser, "(")) { /* 0xff00(x) is the second byte of x */
        unsigned shift = __builtin_ctzll(number.bits | 1ULL << 63);
        if (shift % 8 || number.bits >> shift != 0xff)
            ptx_malformed(parser, "a mask must select one byte");
        number.bits = 0;
        if (is_at_address(parser))
            read_address(parser, variable, offset, 1, shift);
        else
            number.bits = ptx_read_integer(parser) >> shift & 0xff;
        ptx_expect(parser, ")");
    }
    write_initial(parser, variable, offset, ptx_number_as(parser, number, type), type->bits / 8);
}

/* Gives the number of items in the braces. */
static uint64_t read_initialiser(struct parser *parser, struct variable *variable, const struct shape *shape,
                                 unsigned dimension, uint64_t offset)
{
    if (dimension == shape->rank) {
        read_element(parser, variable, shape->type, offset);
        return 1;
    }
    uint64_t count = 0, extent = shape->extents[dimension];
    ptx_expect(parser, "{");
    for (; !ptx_accept(parser, "}"); count++) {
        if (count)
            ptx_expect(parser, ",");
        if (extent ? count == extent : count * shape->strides[dimension] > MAX_VARIABLE_SIZE)
            ptx_malformed(parser, "there are more initial values than elements");
        read_initialiser(parser, variable, shape, dimension + 1, offset + count * shape->strides[dimension]);
    }
    return count;
}

static void place_in_frame(struct parser *parser, struct variable *variable)
{
    struct function *function = &parser->function->function;
    uint32_t *end = variable->is_kernel_param        ? &function->params_size
                    : variable->space == SPACE_LOCAL ? &parser->locals_end
                                                     : &parser->params_end;
    variable->offset = ptx_align_up(*end, variable->alignment);
    if (variable->is_kernel_param && variable->offset + variable->size > PTX_MAX_PARAMS)
        ptx_malformed(parser, "a kernel's parameters take more than %d bytes", PTX_MAX_PARAMS);
    if (variable->offset + variable->size > PTX_MAX_STACK)
        ptx_malformed(parser, "a function's local memory takes more than %d KiB", PTX_MAX_STACK >> 10);
    *end = variable->offset + variable->size;
    if (parser->params_end > function->locals_offset)
        function->locals_offset = parser->params_end;
    if (variable->alignment > function->frame_alignment)
        function->frame_alignment = variable->alignment;
}

static struct symbol *read_register(struct parser *parser, const struct declaration *head, struct ptx_text name)
{
    struct symbol *symbol = ptx_new_symbol(parser, name, SYMBOL_REGISTER);
    symbol->reg.type = head->type;
    symbol->reg.vector = head->vector;
    if (ptx_accept(parser, "<")) {
        symbol->reg.range = ptx_read_count(parser, INT32_MAX, "a number of registers");
        ptx_expect(parser, ">");
        if (!symbol->reg.range)
            return symbol;
    }
    ptx_declare(parser, symbol);
    return symbol;
}

static struct symbol *read_variable(struct parser *parser, const struct declaration *head, enum linkage linkage,
                                    bool is_parameter)
{
    struct ptx_program *program = parser->program;
    bool is_in_frame = head->is_register || head->space >= SPACE_LOCAL;
    if (is_in_frame && !parser->function)
        ptx_malformed(parser, "registers, .local and .param variables belong in a function");
    struct ptx_text name = ptx_expect_name(parser);
    if (head->is_register)
        return read_register(parser, head, name);

    struct symbol *symbol = ptx_new_symbol(parser, name, head->is_opaque ? SYMBOL_OPAQUE : SYMBOL_VARIABLE);
    struct variable *variable = &symbol->variable;
    struct shape shape;
    read_shape(parser, head, &shape);
    set_strides(parser, &shape, &variable->size);
    variable->space = head->space;
    variable->element_size = head->type->bits / 8 * head->vector;
    variable->alignment = head->alignment > variable->element_size ? head->alignment : variable->element_size;
    variable->is_managed = head->is_managed;
    variable->is_kernel_param = is_parameter && parser->function->function.is_kernel;
    variable->is_dynamic = head->space == SPACE_SHARED && linkage == LINK_EXTERN && !variable->size;
    symbol->linkage = linkage;
    symbol->is_defined = linkage != LINK_EXTERN;
    ptx_declare(parser, symbol);
    if (is_in_frame)
        place_in_frame(parser, variable);
    else if (!head->is_opaque)
        PTX_APPEND(program->variables, program->variable_count, symbol);
    if (head->space == SPACE_SHARED)
        variable->index = program->shared_count++;

    if (ptx_accept(parser, "=")) {
        if (head->space > SPACE_CONST || head->is_opaque || linkage == LINK_EXTERN)
            ptx_malformed(parser, "only the definition of a .global or .const variable can have an initialiser");
        uint64_t count = read_initialiser(parser, variable, &shape, 0, 0);
        if (!variable->size)
            variable->size = count * shape.strides[0];
    }
    return symbol;
}

void ptx_read_declaration(struct parser *parser, enum linkage linkage)
{
    struct declaration head = read_head(parser);
    do
        read_variable(parser, &head, linkage, false);
    while (ptx_accept(parser, ","));
    ptx_expect(parser, ";");
}

struct passed ptx_read_parameter(struct parser *parser)
{
    struct declaration head = read_head(parser);
    if (head.space != SPACE_PARAM && (!head.is_register || parser->function->function.is_kernel))
        ptx_malformed(parser, "a parameter must be in .param, or for a .func in .reg");
    struct symbol *symbol = read_variable(parser, &head, LINK_STATIC, true);
    if (!head.is_register)
        return (struct passed){.variable = symbol, .size = symbol->variable.size};
    if (ptx_look_up(parser, ptx_text_of(symbol->name)) != symbol)
        ptx_malformed(parser, "a parameter cannot be a range of registers");
    return (struct passed){ptx_register_operand(parser, symbol), NULL, (head.type->bits + 7) / 8 * head.vector};
}

const struct symbol *ptx_reserved_shared(struct parser *parser)
{
    struct ptx_program *program = parser->program;
    if (!program->reserved_shared) {
        struct symbol *symbol = ptx_new_symbol(parser, ptx_text_of("reserved shared memory"), SYMBOL_VARIABLE);
        symbol->is_defined = true;
        symbol->variable =
            (struct variable){.space = SPACE_SHARED, .size = 1024, .alignment = 16, .index = program->shared_count++};
        program->reserved_shared = symbol;
    }
    return program->reserved_shared;
}
