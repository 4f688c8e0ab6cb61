/* Gives each symbol its definition, and each variable its place. */
#include "ptx/forms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Variables lie apart, so that an overrun of one does not land in the next. */
enum { GAP = 256, PAGE = 65536 };

/* The two scopes of the table of exported names. */
enum { PUBLIC, PRIVATE };

static bool fail(struct ptx_program *program, const struct unit *unit, uint32_t line, const struct symbol *symbol,
                 const char *what)
{
    snprintf(program->log, PTX_LOG_SIZE, "%.200s, line %u: %.1000s %s", unit->name, line, symbol->name, what);
    return false;
}

bool ptx_signatures_match(const struct signature *one, const struct signature *other)
{
    if (one->count != other->count || one->result_count != other->result_count)
        return false;
    for (uint32_t i = 0; i < one->count; i++) {
        const struct passed *a = &one->items[i], *b = &other->items[i];
        bool takes_constant = !a->variable && !a->size && b->size <= 8;
        if (a->size != b->size && !takes_constant)
            return false;
    }
    return true;
}

static bool export(struct ptx_program *program, struct symbol *symbol)
{
    if (!symbol->definition->is_defined || (symbol->definition != symbol && symbol->linkage <= LINK_EXTERN))
        return true;
    uint32_t scope = symbol->linkage == LINK_STATIC ? PRIVATE : PUBLIC;
    const struct symbol *old = ptx_table_find(&program->exported, scope, ptx_text_of(symbol->name));
    if (old && old->definition != symbol->definition && old->linkage == LINK_VISIBLE && symbol->linkage == LINK_VISIBLE)
        return fail(program, symbol->unit, symbol->line, symbol, "is defined in two inputs");
    if (!old || symbol->linkage > old->linkage)
        ptx_table_set(&program->exported, scope, ptx_text_of(symbol->name), symbol->definition);
    return true;
}

static bool is_same_thing(const struct symbol *one, const struct symbol *other)
{
    if (one->kind != other->kind)
        return false;
    if (one->kind == SYMBOL_VARIABLE)
        return one->variable.space == other->variable.space;
    return one->function.is_kernel == other->function.is_kernel &&
           ptx_signatures_match(&one->function.signature, &other->function.signature);
}

static bool resolve(struct ptx_program *program, struct symbol *symbol)
{
    struct symbol *definition = symbol->definition->definition;
    bool is_dynamic = symbol->kind == SYMBOL_VARIABLE && symbol->variable.is_dynamic;
    if (!is_dynamic && (!definition->is_defined || definition->linkage == LINK_WEAK)) {
        struct symbol *chosen = ptx_table_find(&program->exported, PUBLIC, ptx_text_of(definition->name));
        definition = chosen ? chosen : definition;
    }
    if (!is_same_thing(symbol, definition))
        return fail(program, symbol->unit, symbol->line, symbol, "is defined differently from this declaration");
    symbol->definition = definition;
    if (symbol->kind == SYMBOL_FUNCTION) {
        definition->function.is_address_taken |= symbol->function.is_address_taken;
        if (!definition->is_defined)
            definition->function.builtin = ptx_find_builtin(definition);
    }
    return true;
}

static bool is_missing(const struct symbol *symbol)
{
    symbol = symbol->definition;
    return !symbol->is_defined &&
           (symbol->kind == SYMBOL_FUNCTION ? !symbol->function.builtin : !symbol->variable.is_dynamic);
}

static bool is_of_device_runtime(const struct symbol *symbol)
{
    return symbol->kind == SYMBOL_FUNCTION &&
           (strncmp(symbol->name, "cuda", 4) == 0 || strncmp(symbol->name, "__cuda", 6) == 0);
}

static const char undefined[] = "is not defined; link the input that defines it";

static bool check_uses(struct ptx_program *program, struct symbol *user)
{
    for (const struct use *use = user->function.uses; use; use = use->next) {
        if (!use->symbol || !is_missing(use->symbol))
            continue;
        if (!is_of_device_runtime(use->symbol))
            return fail(program, user->unit, use->line, use->symbol, undefined);
        user->function.refusal = use->symbol->name;
        user->function.refusal_line = use->line;
    }
    return true;
}

static bool is_data(const struct symbol *symbol)
{
    return symbol->is_defined && symbol->definition == symbol && symbol->variable.space != SPACE_SHARED;
}

/* Constants come first, so that their addresses fit in 32 bits. */
static void lay_out(struct ptx_program *program, enum space space, bool is_managed)
{
    for (size_t i = 0; i < program->variable_count; i++) {
        struct variable *variable = &program->variables[i]->variable;
        if (is_data(program->variables[i]) && variable->space == space && variable->is_managed == is_managed) {
            variable->offset =
                ptx_align_up(program->data_size + GAP, variable->alignment > GAP ? variable->alignment : GAP);
            program->data_size = variable->offset + variable->size + !variable->size;
        }
    }
}

static void prepare_code(struct ptx_program *program)
{
    size_t size = program->constant_count * sizeof *program->constants;
    void *aligned = ptx_zeroed_lines(size);
    if (size)
        memcpy(aligned, program->constants, size);
    free(program->constants);
    program->constants = aligned;
    uint16_t accesses = 0;
    for (size_t i = 0; i < program->code_count; i++) {
        struct instruction *in = &program->code[i];
        accesses += in->op->signature && strchr(in->op->signature, '[');
        in->access_number = accesses;
        ptx_choose_handler(in, program);
    }
}

static bool link_program(struct ptx_program *program)
{
    struct symbol **lists[] = {program->functions, program->variables};
    size_t counts[] = {program->function_count, program->variable_count};
    for (int pass = 0; pass < 2; pass++)
        for (int list = 0; list < 2; list++)
            for (size_t i = 0; i < counts[list]; i++)
                if (!(pass ? resolve : export)(program, lists[list][i]))
                    return false;
    for (size_t i = 0; i < program->function_count; i++)
        if (!check_uses(program, program->functions[i]))
            return false;
    for (size_t i = 0; i < program->variable_count; i++) {
        const struct symbol *symbol = program->variables[i];
        if (symbol->variable.is_managed && symbol->variable.space != SPACE_GLOBAL)
            return fail(program, symbol->unit, symbol->line, symbol, "is managed, and so must be .global");
        for (const struct relocation *it = symbol->variable.relocations; it; it = it->next)
            if (is_missing(it->symbol))
                return fail(program, symbol->unit, symbol->line, it->symbol, undefined);
    }
    lay_out(program, SPACE_CONST, false);
    program->const_size = program->data_size;
    lay_out(program, SPACE_GLOBAL, false);
    program->data_size = program->managed_offset = ptx_align_up(program->data_size, PAGE);
    lay_out(program, SPACE_GLOBAL, true);
    prepare_code(program);
    return true;
}

bool ptx_link(struct ptx_program *program)
{
    jmp_buf on_no_memory;
    if (setjmp(on_no_memory)) {
        ptx_set_rescue(NULL);
        return ptx_note_no_memory(program);
    }
    ptx_set_rescue(&on_no_memory);
    bool is_linked = link_program(program);
    ptx_set_rescue(NULL);
    return is_linked;
}

uint64_t ptx_generic_address(const struct ptx_program *program, const struct symbol *symbol)
{
    symbol = symbol->definition;
    if (symbol->kind == SYMBOL_FUNCTION)
        return PTX_FUNCTION_WINDOW + 16ULL * symbol->function.index;
    const struct variable *variable = &symbol->variable;
    return variable->is_managed ? program->managed_address + variable->offset - program->managed_offset
                                : program->data_address + variable->offset;
}

void ptx_initialise(const struct ptx_program *program, char *data)
{
    for (size_t i = 0; i < program->variable_count; i++) {
        const struct variable *variable = &program->variables[i]->variable;
        if (!is_data(program->variables[i]))
            continue;
        if (variable->initial)
            memcpy(data + variable->offset, variable->initial,
                   variable->initial_size < variable->size ? variable->initial_size : variable->size);
        for (const struct relocation *it = variable->relocations; it; it = it->next) {
            bool is_const = it->symbol->kind == SYMBOL_VARIABLE && it->symbol->variable.space == SPACE_CONST;
            uint64_t address = ptx_generic_address(program, it->symbol) + it->addend;
            address = (is_const && !it->is_generic ? address - program->data_address : address) >> it->shift;
            memcpy(data + variable->offset + it->offset, &address, it->size);
        }
    }
}

const struct symbol *ptx_find_symbol(const struct ptx_program *program, const char *name)
{
    const struct symbol *symbol = ptx_table_find(&program->exported, PUBLIC, ptx_text_of(name));
    return symbol ? symbol : ptx_table_find(&program->exported, PRIVATE, ptx_text_of(name));
}
