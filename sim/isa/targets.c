/* The architectures on which the assembler takes each instruction. */
#include "isa/isa.h"

#include <stdio.h>

/* An opcode needs the newest architecture of all the rules that it fits. */
static const struct {
    const char *pattern;
    unsigned least;
} rules[] = {
    {"tanh|ldmatrix|movmatrix ...", 75},
    {"ex2 f16|f16x2 ...", 75},
    {"mma m16n8k8|m8n8k16|m8n8k32 ...", 75},
    {"wmma s8|u8|s32 ...", 72},
    {"wmma m8n8k32 ...", 75},
    {"cvt pack ...", 72},
    {"cvt pack u4|s4|u2|s2 ...", 75},

    {"cp|mbarrier|redux|createpolicy|applypriority|discard ...", 80},
    {"mma m16n8k4|m16n8k16|m16n8k32|m16n8k64 ...", 80},
    {"wmma m16n16k8|m8n8k4 ...", 80},
    {"mma f64 ...", 80},
    {"min|max NaN ...", 80},
    {"min|max f16|f16x2 ...", 80},
    {"fma|cvt relu ...", 80},
    {"cvt f16x2 ...", 80},
    {"prefetch L2::evict_last|L2::evict_normal ...", 80},
    {"min|max xorsign ...", 86},

    {"elect|stmatrix|griddepcontrol|setmaxnreg|mapa|getctarank|tensormap|wgmma ...", 90},
    {"cp bulk ...", 90},
    {"st|red async ...", 90},
    {"mbarrier try_wait|expect_tx|complete_tx|relaxed ...", 90},
    {"fence mbarrier_init|async|tensormap::generic|acquire|release ...", 90},
    {"prefetch tensormap ...", 90},
    {"mma m16n8k4|m16n8k8|m16n8k16 f64 ...", 90},
    {"add|sub|mul|ex2|tanh|set|setp|atom|red bf16|bf16x2 ...", 90},
    {"set u16|s16|u32|s32 bf16|bf16x2 ...", 90},
    {"add|min|max u16x2|s16x2 ...", 90},
    {"min|max relu ...", 90},
    {"atom|red v2|v4|v8 ...", 90},
    {"atom b128 ...", 90},
    {"cvt rn|rz tf32 ...", 90},

    {"ld|st v8 ...", 100},
    {"ld|st v4 b64|u64|s64|f64 ...", 100},
};

/* The same for words that any opcode may have. */
static const struct {
    const char *word;
    unsigned least;
} words[] = {
    {".L2::64B", 75}, {".L2::128B", 75}, {".L2::256B", 80}, {".L2::cache_hint", 80}, {".bf16", 80},
    {".tf32", 80},    {".e4m3", 89},     {".e5m2", 89},     {".cluster", 90},        {"::cluster", 90},
};

/* Before 9.0, .bf16 is converted only from and to .f32. */
static bool is_newer_conversion(const struct opcode *op)
{
    if (strncmp(op->text, "cvt.", 4) != 0 || !strstr(op->text, ".bf16"))
        return false;
    if (op->types[0] == &ptx_f32)
        return has(op, MOD_ftz);
    return op->types[1] != &ptx_f32;
}

static unsigned least_target(const struct opcode *op)
{
    unsigned least = is_newer_conversion(op) ? 90 : 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].least > least && ptx_opcode_fits(op, rules[i].pattern))
            least = rules[i].least;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i].least > least && strstr(op->text, words[i].word))
            least = words[i].least;
    return least;
}

bool ptx_check_target(const struct opcode *op, struct target target, char *why, size_t why_size)
{
    unsigned least = least_target(op);
    if (has(op, MOD_wgmma) && (target.number != 90 || target.suffix != 'a'))
        snprintf(why, why_size, "needs .target sm_90a");
    else if (ptx_opcode_fits(op, "setmaxnreg|tensormap inc|dec|replace ...") && (target.number < 90 || !target.suffix))
        snprintf(why, why_size, "needs .target sm_90a, or a newer one with a suffix");
    else if (target.number < least)
        snprintf(why, why_size, "needs .target sm_%u or newer", least);
    else if (target.number >= 70 && ptx_opcode_fits(op, "shfl|vote ...") && !has(op, MOD_sync))
        snprintf(why, why_size, "needs .sync from .target sm_70 on");
    else if (ptx_opcode_fits(op, "mma ...") && op->shape[0] * op->shape[2] > 32 && op->is_column_major[0])
        snprintf(why, why_size, "takes only .row.col, on any target");
    else
        return true;
    return false;
}
