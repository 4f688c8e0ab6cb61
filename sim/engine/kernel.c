/* Walks what a kernel can call, for its registers, its shared variables and what in it is not modelled. */
#include "engine/machine.h"

#include <stdio.h>
#include <stdlib.h>

/* Shared variables lie apart, so that an overrun of one does not land in the next. */
enum { GAP = SHARED_GRANULE, DYNAMIC_ALIGNMENT = 1024 };

struct walk {
    struct ptx_kernel *kernel;
    struct ptx_table seen;
    const struct symbol **functions;
    size_t count;
    bool calls_indirectly;
};

static const struct ptx_text no_name = {"", 0};

static void visit(struct walk *walk, const struct symbol *symbol)
{
    struct ptx_kernel *kernel = walk->kernel;
    if (symbol->kind == SYMBOL_FUNCTION) {
        if (ptx_table_find(&walk->seen, symbol->function.index, no_name))
            return;
        ptx_table_set(&walk->seen, symbol->function.index, no_name, walk);
        PTX_APPEND(walk->functions, walk->count, symbol);
    } else if (symbol->variable.space == SPACE_SHARED && !symbol->variable.is_dynamic &&
               !kernel->shared_offsets[symbol->variable.index]) {
        kernel->shared_offsets[symbol->variable.index] = 1; /* until it is placed */
        PTX_APPEND(kernel->places, kernel->place_count, (struct shared_place){symbol, 0});
    }
}

static void visit_uses(struct walk *walk, const struct function *function)
{
    if (function->rows_size > walk->kernel->rows_size)
        walk->kernel->rows_size = function->rows_size;
    for (const struct use *use = function->uses; use; use = use->next)
        if (use->symbol)
            visit(walk, use->symbol->definition);
        else
            walk->calls_indirectly = true;
}

static void find_refusal(struct walk *walk)
{
    struct ptx_kernel *kernel = walk->kernel;
    for (size_t i = 0; i < walk->count && !kernel->refusal; i++) {
        const struct symbol *symbol = walk->functions[i];
        if (symbol->function.refusal) {
            kernel->refusal = ptx_zeroed(PTX_LOG_SIZE, 1);
            snprintf(kernel->refusal, PTX_LOG_SIZE, "%.200s, line %u: the simulator does not support %.1000s",
                     symbol->unit->name, symbol->function.refusal_line, symbol->function.refusal);
        }
    }
}

static int by_declaration(const void *one, const void *other)
{
    uint32_t a = ((const struct shared_place *)one)->symbol->variable.index;
    uint32_t b = ((const struct shared_place *)other)->symbol->variable.index;
    return (a > b) - (a < b);
}

/* Offsets mean nothing if the variables are too large for a device, but such a kernel is never launched. */
static void place_shared(struct ptx_kernel *kernel)
{
    uint64_t end = 0;
    if (kernel->place_count)
        qsort(kernel->places, kernel->place_count, sizeof *kernel->places, by_declaration);
    for (size_t i = 0; i < kernel->place_count; i++) {
        struct shared_place *it = &kernel->places[i];
        const struct variable *variable = &it->symbol->variable;
        it->offset =
            ptx_align_up(end + SHARED_START, variable->alignment > GAP ? variable->alignment : GAP) - SHARED_START;
        end = it->offset + variable->size + GAP;
        if (it->symbol != kernel->program->reserved_shared)
            kernel->static_shared_size = ptx_align_up(kernel->static_shared_size, variable->alignment) + variable->size;
    }
    kernel->dynamic_offset = ptx_align_up(end, DYNAMIC_ALIGNMENT);
    for (uint32_t i = 0; i < kernel->program->shared_count; i++)
        kernel->shared_offsets[i] = kernel->dynamic_offset;
    for (size_t i = 0; i < kernel->place_count; i++)
        kernel->shared_offsets[kernel->places[i].symbol->variable.index] = kernel->places[i].offset;
}

struct ptx_kernel *ptx_kernel_new(const struct ptx_program *program, const struct symbol *symbol)
{
    struct ptx_kernel *kernel = ptx_zeroed(1, sizeof *kernel);
    *kernel = (struct ptx_kernel){.program = program, .symbol = symbol};
    kernel->shared_offsets = ptx_zeroed(program->shared_count, sizeof *kernel->shared_offsets);
    struct walk walk = {.kernel = kernel};
    size_t done = 0;
    for (visit(&walk, symbol); done < walk.count; done++)
        visit_uses(&walk, &walk.functions[done]->function);
    find_refusal(&walk); /* what only a pointer leads to is refused if it is reached */
    for (size_t i = 0; walk.calls_indirectly && i < program->function_count; i++)
        if (program->functions[i]->function.is_address_taken && !program->functions[i]->function.is_kernel)
            visit(&walk, program->functions[i]->definition);
    for (; done < walk.count; done++)
        visit_uses(&walk, &walk.functions[done]->function);
    place_shared(kernel);
    ptx_table_free(&walk.seen);
    free(walk.functions);
    return kernel;
}

void ptx_kernel_free(struct ptx_kernel *kernel)
{
    if (!kernel)
        return;
    free(kernel->shared_offsets);
    free(kernel->places);
    free(kernel->refusal);
    free(kernel);
}
