/* What the files of instructions share. Each has a list of forms, in the notation of ptx/forms.h. */
#pragma once

#include "engine/global_race.h"
#include "engine/race.h"
#include "engine/rows.h"
#include "engine/undefined.h"
#include "ptx/forms.h"

/* The sources of an instruction in one lane. Of a packed type, they are one half, and `type` is that of the half. */
struct lane_args {
    const struct opcode *op;
    const struct ptx_type *type;
    uint64_t a, b, c, d;
};

/* Sets operand 0 to a function of the next ones, in each active lane. */
void ptx_map_lanes(struct warp *warp, const struct instruction *in, ptx_lane_function *compute, unsigned source_count);

/* Handlers that call the form's function: as it is; for each half of a packed type, if the type is one. */
ptx_handler ptx_each_lane, ptx_each_element;

ptx_handler ptx_do_nothing;

/* Clamps to the range of an integer type of up to 32 bits. */
static inline int64_t saturated(int64_t value, unsigned bits, bool is_signed)
{
    int64_t most = (1LL << (bits - is_signed)) - 1, least = is_signed ? -most - 1 : 0;
    return value < least ? least : value > most ? most : value;
}

/* The outcomes of a comparison for which the opcode's .eq, .lt and so on are true. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
unsigned ptx_outcomes_of(const struct opcode *op);
bool ptx_compare(const struct opcode *op, int64_t a, int64_t b);

/* An argument or a result of a call, in the lane's current frame. */
void ptx_read_passed(struct warp *warp, unsigned lane, const struct passed *item, void *bytes, uint32_t size,
                     struct undefined *undefined);
void ptx_write_passed(struct warp *warp, unsigned lane, const struct passed *item, const void *bytes,
                      const struct undefined *undefined);

/* On the kernels' heap. */
uint64_t ptx_allocate_in_kernel(struct warp *warp, uint64_t size);
void ptx_free_in_kernel(struct warp *warp, unsigned lane, uint64_t address);

/* device_launch.c */
ptx_builtin ptx_get_parameter_buffer, ptx_launch_child, ptx_exchange_last_error;

/* add and sub; min and max; the operation of an atom or a redux. */
ptx_lane_function ptx_float_add, ptx_float_extreme, ptx_combine_integers;

/* Of a load or a store: ACCESS_STRONG or 0. */
int ptx_strength_of(const struct opcode *op);

uint32_t ptx_outcome_of_vote(const struct opcode *op, uint32_t lanes, uint32_t ballot);

/*
 * For an instruction that all 32 lanes run together. False if some are missing: the others then wait, and all run it
 * again once those have come.
 */
bool ptx_gather_warp(struct warp *warp, const struct instruction *in);

/* Before each instruction, while results of wgmma are in flight. */
void ptx_watch_results(struct warp *warp, const struct instruction *in);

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
    ptx_control_forms[], ptx_barrier_forms[], ptx_mbarrier_forms[], ptx_collective_forms[], ptx_texture_forms[],
    ptx_wide_memory_forms[], ptx_async_copy_forms[], ptx_tensor_copy_forms[], ptx_matrix_forms[], ptx_wmma_forms[],
    ptx_wgmma_forms[], ptx_late_convert_forms[];
