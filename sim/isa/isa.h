/* What the files of instructions share. Each has a list of forms, in the notation of ptx/forms.h. */
#pragma once

#include "engine/machine.h"
#include "ptx/forms.h"

/* The sources of an instruction in one lane. Of a packed type, they are one half, and `type` is that of the half. */
struct lane_args {
    const struct opcode *op;
    const struct ptx_type *type;
    uint64_t a, b, c, d;
};

/* Sets operand 0 to a function of the others, in each active lane. */
__attribute__((always_inline)) static inline void map_lanes(struct warp *warp, const struct instruction *in,
                                                            ptx_lane_function *compute, unsigned source_count)
{
    const uint64_t *sources[4];
    for (unsigned i = 0; i < 4; i++)
        sources[i] = operand_of(warp, in, i < source_count ? i + 1 : 0);
    uint64_t *result = operand_of(warp, in, 0);
    const struct opcode *op = in->op;
    const struct ptx_type *type = op->types[0];
    FOR_EACH_LANE (lane, warp->active)
        result[lane] = compute(
            &(struct lane_args){op, type, sources[0][lane], sources[1][lane], sources[2][lane], sources[3][lane]});
}

/* Handlers that call the form's function: as it is; for each half of a packed type, if the type is one. */
ptx_handler ptx_each_lane, ptx_each_element;

/* Defines NAME_inline, a handler with the function compiled into it, for the instructions that run most often. */
#define INLINE_HANDLER(name, source_count)                                      \
    static void name##_inline(struct warp * warp, const struct instruction *in) \
    {                                                                           \
        map_lanes(warp, in, name, source_count);                                \
    }

ptx_handler ptx_do_nothing;

/* Clamps to the range of an integer type of up to 32 bits. */
static inline int64_t saturated(int64_t value, unsigned bits, bool is_signed)
{
    int64_t most = (1LL << (bits - is_signed)) - 1, least = is_signed ? -most - 1 : 0;
    return value < least ? least : value > most ? most : value;
}

/* By the opcode's .eq, .lt and so on. */
bool ptx_compare(const struct opcode *op, int64_t a, int64_t b);

/* An argument or a result of a call, in the lane's current frame. */
void ptx_read_passed(const struct warp *warp, unsigned lane, const struct passed *item, void *bytes, uint32_t size);
void ptx_write_passed(struct warp *warp, unsigned lane, const struct passed *item, const void *bytes);

/* add and sub; min and max; the operation of an atom or a redux. */
ptx_lane_function ptx_float_add, ptx_float_extreme, ptx_combine_integers;

/* A fence between threads of the host. */
void ptx_order_host_accesses(void);

/* Makes an access of 16 bytes indivisible for all others of that size. */
atomic_flag *ptx_lock_wide(const char *bytes);
void ptx_unlock_wide(atomic_flag *lock);

/* The words that many patterns have. */
#define INTEGERS "u16|u32|u64|s16|s32|s64"
#define BITS "b16|b32|b64"
#define ROUNDINGS "rn|rz|rm|rp"
#define HALVES "f16|f16x2"
#define BRAIN_HALVES "bf16|bf16x2"
#define SCOPES "cta|cluster|gpu|sys"
#define OWN_SHARED "shared|shared::cta"
#define ANY_SHARED OWN_SHARED "|shared::cluster"

extern const struct form ptx_integer_forms[], ptx_bit_forms[], ptx_float_forms[], ptx_compare_forms[],
    ptx_convert_forms[], ptx_video_forms[], ptx_move_forms[], ptx_memory_forms[], ptx_atomic_forms[],
    ptx_control_forms[], ptx_barrier_forms[], ptx_mbarrier_forms[], ptx_collective_forms[], ptx_texture_forms[];
