#include "isa/isa.h"

const struct form *const ptx_forms[] = {
    ptx_move_forms,         ptx_integer_forms,
    ptx_memory_forms,       ptx_bit_forms,
    ptx_float_forms,        ptx_compare_forms,
    ptx_convert_forms,      ptx_control_forms,
    ptx_atomic_forms,       ptx_barrier_forms,
    ptx_video_forms,        ptx_mbarrier_forms,
    ptx_collective_forms,   ptx_texture_forms,
    ptx_wide_memory_forms,  ptx_async_copy_forms,
    ptx_tensor_copy_forms,  ptx_matrix_forms,
    ptx_wmma_forms,         ptx_wgmma_forms,
    ptx_late_convert_forms, NULL,
};

void ptx_map_lanes(struct warp *warp, const struct instruction *in, ptx_lane_function *compute, unsigned source_count)
{
    const uint32_t *low[4], *high[4];
    for (unsigned i = 0; i < 4; i++) {
        uint32_t row = i < source_count ? in->operands[i + 1].row : ROW_ZERO;
        low[i] = row_of(warp, row);
        high[i] = upper_row_of(warp, row);
    }
    const struct opcode *op = in->op;
    FOR_EACH_LANE (lane, warp->active) {
        struct lane_args x = {op,
                              op->types[0],
                              joined(low[0][lane], high[0][lane]),
                              joined(low[1][lane], high[1][lane]),
                              joined(low[2][lane], high[2][lane]),
                              joined(low[3][lane], high[3][lane])};
        write_operand(warp, in, 0, lane, compute(&x));
    }
}

void ptx_each_lane(struct warp *warp, const struct instruction *in)
{
    ptx_map_lanes(warp, in, in->op->compute, in->operand_count - 1);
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
    ptx_map_lanes(warp, in, in->op->types[0]->element ? compute_halves : in->op->compute, in->operand_count - 1);
}

void ptx_do_nothing(struct warp *warp, const struct instruction *in)
{
    (void)warp, (void)in;
}
