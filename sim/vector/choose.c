/* Chooses the build of this folder that suits the processor, and each instruction's handler. */
#include "ptx/forms.h"
#include "vector/unit.h"

#include <stdlib.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

const struct vector_unit *ptx_vector_unit = &ptx_vector_unit_portable;

#ifdef __x86_64__
/* The variable lets a test run the portable build on any machine. */
__attribute__((constructor)) static void choose_unit(void)
{
    unsigned unused, features = 0;
    __builtin_cpu_init();
    __get_cpuid(1, &unused, &unused, &features, &unused);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("bmi2") && features & bit_F16C && !getenv("GPUC_SIM_PORTABLE"))
        ptx_vector_unit = &ptx_vector_unit_avx2;
}
#endif

void ptx_find_shortcut(struct opcode *op)
{
    for (const struct shortcut *const *list = ptx_vector_unit->shortcuts; *list; list++)
        for (const struct shortcut *it = *list; it->pattern && !op->shortcut; it++)
            op->shortcut = ptx_opcode_fits(op, it->pattern) ? it : NULL;
}

/* cvt may put a narrow result into a wide register. */
static bool extends_result(const struct instruction *in)
{
    return in->rows[0] & ROW_WIDE && in->op->types[1] && in->op->types[0]->bits < 64;
}

bool ptx_has_only_scalars(const struct instruction *in)
{
    for (unsigned i = 0; i < in->operand_count; i++)
        if (in->operands[i].count > 1)
            return false;
    return !in->second && !extends_result(in);
}

static uint64_t filter_of(uint32_t row)
{
    return row & ROW_CONSTANT || !row ? 0 : filter_of_row(row) | filter_of_row(row + ptx_row_size(row) - ROW_BYTES);
}

static uint64_t filter_of_instruction(const struct instruction *in)
{
    uint64_t filter = filter_of(in->guard) | filter_of(in->second);
    for (unsigned n = 0; n < in->operand_count; n++)
        for (unsigned i = 0; i < in->operands[n].count; i++)
            filter |= filter_of(ptx_row_at(&in->operands[n], i));
    return filter | (takes_carry(in->op) || has(in->op, MOD_cc) ? filter_of(ROW_CARRY) : 0);
}

void ptx_choose_handler(struct instruction *in, const struct ptx_program *program)
{
    const struct shortcut *shortcut = in->op->shortcut;
    for (unsigned i = 0; i < COUNT_OF(in->rows); i++)
        in->rows[i] = i < in->operand_count ? in->operands[i].row : ROW_ZERO;
    in->filter = filter_of_instruction(in);
    in->detail = has(in->op, MOD_ftz) ? 0 : INT32_MAX;
    in->run = !shortcut                  ? NULL
              : shortcut->choose         ? shortcut->choose(in, program)
              : ptx_has_only_scalars(in) ? shortcut->run
                                         : NULL;
    in->run = in->run ? in->run : in->op->run;
}
