#include "isa/isa.h"

const struct form *const ptx_forms[] = {
    ptx_move_forms,    ptx_integer_forms,  ptx_memory_forms,     ptx_bit_forms,     ptx_float_forms,
    ptx_compare_forms, ptx_convert_forms,  ptx_control_forms,    ptx_atomic_forms,  ptx_barrier_forms,
    ptx_video_forms,   ptx_mbarrier_forms, ptx_collective_forms, ptx_texture_forms, NULL,
};

void ptx_each_lane(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, in->op->compute, in->operand_count - 1);
}

static uint64_t compute_halves(const struct lane_args *x)
{
    const struct ptx_type *type = x->type->element;
    unsigned bits = type->bits;
    uint64_t low = x->op->compute(&(struct lane_args){x->op, type, x->a, x->b, x->c, x->d});
    uint64_t high = x->op->compute(&(struct lane_args){x->op, type, x->a >> bits, x->b >> bits, x->c >> bits, 0});
    return low_bits(low, bits) | high << bits;
}

void ptx_each_element(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, in->op->types[0]->element ? compute_halves : in->op->compute, in->operand_count - 1);
}

void ptx_do_nothing(struct warp *warp, const struct instruction *in)
{
    (void)warp, (void)in;
}
