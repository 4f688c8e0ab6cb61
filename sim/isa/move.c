/* Moves, addresses and special registers. */
#include "isa/isa.h"

#include <time.h>

static uint64_t copy(const struct lane_args *x)
{
    return x->a;
}

/* Copies a vector, packs one or unpacks one. All is read first, since the two sides may overlap. */
static void move_vector(struct warp *warp, const struct instruction *in)
{
    const struct operand *to = &in->operands[0], *from = &in->operands[1];
    unsigned bits = in->op->types[0]->bits * in->op->vector, to_bits = bits / to->count, from_bits = bits / from->count;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t words[4] = {0};
        for (unsigned i = 0; i < from->count; i++)
            words[i * from_bits / 64] |= low_bits(read_element(warp, from, i, lane), from_bits) << i * from_bits % 64;
        for (unsigned i = 0; i < to->count; i++)
            write_element(warp, to, i, lane, words[i * to_bits / 64] >> i * to_bits % 64);
    }
}

static void move(struct warp *warp, const struct instruction *in)
{
    if (in->operands[0].count == 1 && in->operands[1].count == 1)
        ptx_map_lanes(warp, in, copy, 1);
    else
        move_vector(warp, in);
}

static uint64_t add_constant(const struct lane_args *x)
{
    return x->a + x->b;
}

/* What turns an address of that space into a generic one. */
static uint64_t window_of(const struct warp *warp, enum space space)
{
    return space == SPACE_GLOBAL  ? 0
           : space == SPACE_CONST ? grid_of(warp)->program->data_address
           : space >= SPACE_LOCAL ? LOCAL_WINDOW
                                  : SHARED_WINDOW;
}

static bool is_in_frame(const struct symbol *symbol)
{
    return symbol->kind != SYMBOL_FUNCTION && symbol->variable.space >= SPACE_LOCAL &&
           !symbol->variable.is_kernel_param;
}

/* Of a variable in a frame, it is the address in a frame that starts at 0. */
static uint64_t address_of(const struct warp *warp, const struct instruction *in)
{
    const struct grid *grid = grid_of(warp);
    const struct symbol *symbol = in->symbol->definition;
    const struct variable *variable = &symbol->variable;
    enum space space = symbol->kind == SYMBOL_FUNCTION ? SPACE_GLOBAL : variable->space;
    uint64_t address =
        read_operand(warp, in, 2, 0) + (in->op == &ptx_take_generic_address ? window_of(warp, space) : 0);
    if (space == SPACE_SHARED)
        address += (warp->block->rank << RANK_SHIFT) + SHARED_START + ptx_shared_offset(grid->launch.kernel, symbol);
    else if (space < SPACE_SHARED)
        address += ptx_generic_address(grid->program, symbol) - window_of(warp, space);
    else if (is_in_frame(symbol))
        address += LOCAL_START + variable->offset + (space == SPACE_LOCAL ? in->function->function.locals_offset : 0);
    else
        address += PARAM_START + variable->offset;
    return address;
}

static void take_address(struct warp *warp, const struct instruction *in)
{
    uint64_t address = address_of(warp, in);
    fill_row(warp, in->rows[0], warp->active, address);
    if (!is_in_frame(in->symbol->definition))
        return;
    uint32_t in_frames[WARP_SIZE];
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        in_frames[lane] = (uint32_t)address + warp->frames[lane];
    ptx_vector_unit->copy(row_of(warp, in->rows[0]), warp->active, in_frames);
}

static void convert_address(struct warp *warp, const struct instruction *in)
{
    uint64_t window = window_of(warp, in->op->space);
    bool is_short = in->op->space >= SPACE_SHARED;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t at = low_bits(read_operand(warp, in, 1, lane), is_short ? 32 : 64);
        write_operand(warp, in, 0, lane, !has(in->op, MOD_to) ? at + window : is_short ? at : at - window);
    }
}

static bool is_constant(const struct ptx_program *program, uint64_t address)
{
    return address - program->data_address < program->const_size;
}

static bool is_in_space(const struct warp *warp, enum space space, uint64_t address)
{
    bool is_shared = is_in_window(address, SHARED_WINDOW), is_local = is_in_window(address, LOCAL_WINDOW);
    bool is_param = is_local && (uint32_t)address >= PARAM_START;
    switch (space) {
    case SPACE_SHARED:
        return is_shared && (uint32_t)address >> RANK_SHIFT == warp->block->rank;
    case SPACE_CLUSTER:
        return is_shared;
    case SPACE_LOCAL:
        return is_local && !is_param;
    case SPACE_PARAM:
        return is_param;
    case SPACE_CONST:
        return is_constant(grid_of(warp)->program, address);
    default: /* constants and parameters lie within the global window */
        return !is_shared && (!is_local || is_param);
    }
}

static void test_space(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active)
        write_operand(warp, in, 0, lane, is_in_space(warp, in->op->space, read_operand(warp, in, 1, lane)));
}

static uint64_t map_to_rank(const struct lane_args *x)
{
    return (x->a & ~(0xffULL << RANK_SHIFT)) | (x->b & 0xff) << RANK_SHIFT;
}

static uint64_t rank_of(const struct lane_args *x)
{
    return (uint32_t)x->a >> RANK_SHIFT;
}

/* clang-format off */
#define SPECIALS(X) \
    X(tid) X(ntid) X(ctaid) X(nctaid) X(clusterid) X(nclusterid) X(cluster_ctaid) X(cluster_nctaid) \
    X(laneid) X(warpid) X(nwarpid) X(smid) X(nsmid) X(gridid) X(cluster_ctarank) X(cluster_nctarank) \
    X(is_explicit_cluster) X(lanemask_eq) X(lanemask_le) X(lanemask_lt) X(lanemask_ge) X(lanemask_gt) \
    X(clock) X(clock_hi) X(clock64) X(globaltimer) X(globaltimer_lo) X(globaltimer_hi) \
    X(dynamic_smem_size) X(total_smem_size) X(envreg0) X(envreg1) X(envreg2)
/* clang-format on */

enum special {
#define X(name) SPECIAL_##name,
    SPECIALS(X)
#undef X
};

int ptx_find_special(struct ptx_text name, unsigned component)
{
#define X(name) "%" #name,
    static const char *const names[] = {SPECIALS(X)};
#undef X
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        if (ptx_text_is(name, names[i]))
            return (int)(4 * i + component);
    return -1;
}

/* Time is not modelled. The steps grow, so that a loop that waits for many cycles ends soon. */
static uint64_t next_clock(struct warp *warp)
{
    enum { LEAST = 64, MOST = 1 << 24 };
    warp->block->cluster->has_progressed = true;
    return warp->clock += LEAST + (warp->clock / 4 < MOST ? warp->clock / 4 : MOST);
}

static uint64_t nanoseconds(struct warp *warp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    warp->block->cluster->has_progressed = true;
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Of those that all lanes share. */
static uint64_t warp_special(struct warp *warp, enum special special, unsigned axis)
{
    const struct block *block = warp->block;
    const struct grid *grid = grid_of(warp);
    const struct ptx_launch *launch = &grid->launch;
    uint64_t workspace = launch->is_cooperative ? WORKSPACE_ADDRESS : 0;
    switch (special) {
    case SPECIAL_ntid:
        return launch->block[axis];
    case SPECIAL_ctaid:
        return block->id[axis];
    case SPECIAL_nctaid:
        return launch->grid[axis];
    case SPECIAL_clusterid:
        return block->id[axis] / launch->cluster[axis];
    case SPECIAL_nclusterid:
        return grid->clusters[axis];
    case SPECIAL_cluster_ctaid:
        return block->id[axis] % launch->cluster[axis];
    case SPECIAL_cluster_nctaid:
        return launch->cluster[axis];
    case SPECIAL_warpid:
        return warp->index;
    case SPECIAL_nwarpid:
        return 64;
    case SPECIAL_smid:
        return launch->first_multiprocessor +
               (block->cluster->number * grid->cluster_blocks + block->rank) % launch->multiprocessors;
    case SPECIAL_nsmid:
        return launch->device_multiprocessors;
    case SPECIAL_gridid:
        return launch->id;
    case SPECIAL_cluster_ctarank:
        return block->rank;
    case SPECIAL_cluster_nctarank:
        return grid->cluster_blocks;
    case SPECIAL_is_explicit_cluster:
        return launch->has_clusters;
    case SPECIAL_clock:
    case SPECIAL_clock64:
        return next_clock(warp);
    case SPECIAL_clock_hi:
        return next_clock(warp) >> 32;
    case SPECIAL_globaltimer:
    case SPECIAL_globaltimer_lo:
        return nanoseconds(warp);
    case SPECIAL_globaltimer_hi:
        return nanoseconds(warp) >> 32;
    case SPECIAL_dynamic_smem_size:
        return launch->dynamic_shared_size;
    case SPECIAL_total_smem_size:
        return ptx_align_up(launch->kernel->static_shared_size + launch->dynamic_shared_size, 128);
    case SPECIAL_envreg1: /* cooperative groups find the grid's barrier here */
        return workspace >> 32;
    case SPECIAL_envreg2:
        return (uint32_t)workspace;
    default:
        return 0;
    }
}

static uint32_t lane_special(enum special special, unsigned lane)
{
    uint32_t own = 1U << lane;
    switch (special) {
    case SPECIAL_lanemask_eq:
        return own;
    case SPECIAL_lanemask_le:
        return own | (own - 1);
    case SPECIAL_lanemask_lt:
        return own - 1;
    case SPECIAL_lanemask_ge:
        return ~(own - 1);
    case SPECIAL_lanemask_gt:
        return ~(own | (own - 1));
    default:
        return lane;
    }
}

/* A .w is always 0. */
static void read_special(struct warp *warp, const struct instruction *in)
{
    unsigned code = read_operand(warp, in, 2, 0), axis = code % 4;
    enum special special = code / 4;
    if (axis < 3 && special == SPECIAL_tid) {
        ptx_vector_unit->copy(row_of(warp, in->rows[0]), warp->active, warp->thread_ids[axis]);
        if (in->rows[0] & ROW_WIDE)
            fill_lanes(row_of(warp, in->rows[0] + ROW_BYTES), warp->active, 0);
    } else if (axis < 3 &&
               (special == SPECIAL_laneid || (special >= SPECIAL_lanemask_eq && special <= SPECIAL_lanemask_gt))) {
        FOR_EACH_LANE (lane, warp->active)
            write_operand(warp, in, 0, lane, lane_special(special, lane));
    } else {
        fill_row(warp, in->rows[0], warp->active, axis < 3 ? warp_special(warp, special, axis) : 0);
    }
}

const struct opcode ptx_take_address = {.run = take_address, .text = "an address"};
const struct opcode ptx_take_generic_address = {.run = take_address, .text = "an address"};
const struct opcode ptx_read_special = {.run = read_special, .text = "a special register"};
const struct opcode ptx_add_constant = {
    .run = ptx_each_lane, .compute = add_constant, .flow = FLOW_COMPUTES, .text = "an offset"};

#define SPACES "global|const|local|param|param::entry|" ANY_SHARED

const struct form ptx_move_forms[] = {
    {"mov pred|f32|f64|" INTEGERS, "=0 0&", move, NULL},
    {"mov b128|" BITS, "=*0 *0&", move, NULL},
    {"mov v2|v4 f32|f64|" BITS "|" INTEGERS, "=v0 v0&", move, NULL},
    {"cvta to? " SPACES " u64", "=0 0&", convert_address, NULL},
    {"isspacep " SPACES, "=pred u64&", test_space, NULL},
    {"mapa shared::cluster? u32|u64", "=0 0& u32", ptx_each_lane, map_to_rank},
    {"getctarank shared::cluster? u32|u64", "=u32 0&", ptx_each_lane, rank_of},
    {0},
};
