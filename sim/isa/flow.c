/* What each opcode does with undefined values. */
#include "isa/isa.h"

enum { FIRST = 1, SECOND = 2, THIRD = 4, FOURTH = 8 };

static const char decides_address[] = "decides an address";

/* The first that fits is taken. */
static const struct rule {
    const char *pattern;
    enum flow flow;
    uint8_t data_operands;
    const char *use; /* of the other operands */
} rules[] = {
    {"mov|selp|and|or|xor|not|lop3|shl|shr|shf|bfe|bfi|prmt|brev|szext|movmatrix ...", FLOW_MOVES, 0, NULL},
    {"setp|set|testp|slct|cnot|isspacep ...", FLOW_COMPARES, 0, NULL},
    {"ld|ldu|ldmatrix|tex|tld4|suld ...", FLOW_ACTS, 0, decides_address},
    {"wmma load ...", FLOW_ACTS, 0, decides_address},
    {"st|red|stmatrix ...", FLOW_ACTS, SECOND, decides_address},
    {"wmma store ...", FLOW_ACTS, SECOND, decides_address},
    {"sust ...", FLOW_ACTS, THIRD, decides_address},
    {"cp ...", FLOW_ACTS, 0, "decides an address or a size"},
    {"atom ...", FLOW_EXCHANGES, THIRD | FOURTH, decides_address},
    {"shfl ...", FLOW_EXCHANGES, SECOND | THIRD, "decides which lanes take part"},
    {"vote|match|redux ...", FLOW_EXCHANGES, SECOND, "decides which lanes take part"},
    {"wgmma ...", FLOW_ACTS, FIRST | SECOND, decides_address},
    {"brx ...", FLOW_ACTS, 0, "decides a branch"},
    {"bar|barrier|mbarrier|elect ...", FLOW_ACTS, 0, "is given to a barrier"},
    {"alloca ...", FLOW_ACTS, 0, "decides a size"},
    {"nanosleep ...", FLOW_ACTS, FIRST, NULL},
};

void ptx_find_flow(struct opcode *op)
{
    struct rule rule = {NULL, *op->signature == '=' && !strchr(op->signature, '[') ? FLOW_COMPUTES : FLOW_ACTS, 0,
                        decides_address};
    for (size_t i = 0; i < COUNT_OF(rules) && !rule.pattern; i++)
        rule = ptx_opcode_fits(op, rules[i].pattern) ? rules[i] : rule;
    bool only_resizes = ptx_opcode_fits(op, "cvt u8|s8|" INTEGERS " u8|s8|" INTEGERS);
    op->flow = op->run == ptx_do_nothing ? FLOW_ACTS : only_resizes ? FLOW_MOVES : rule.flow;
    op->data_operands = op->run == ptx_do_nothing ? UINT8_MAX : rule.data_operands;
    op->undefined_use = rule.use;
}
