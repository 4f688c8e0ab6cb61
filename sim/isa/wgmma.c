/*
 * wgmma. The four warps of a warpgroup meet, and the product is then computed at once: compilers move the results from
 * register to register before the wait, and count on the assembler to undo that. Until the wait, any other use of the
 * results is reported, and so is a write to the shared memory that the product reads. Unchecked, such a use finds no
 * result there.
 */
#include "isa/async.h"
#include "isa/matrix.h"

enum { SCALES_D = 3, SCALE_A, SCALE_B, TRANSPOSES }; /* operands */
enum { K_REGISTERS = 2, STRIPS_IN_WARP = 2, NOT_THERE = 0x7fff7fff /* a NaN of each type */ };

/* A or B in shared memory. */
struct descriptor {
    uint32_t start, leading, stride;
    uint32_t width, first_row; /* of the swizzle; 16 if there is none */
    bool is_transposed;
};

static struct descriptor read_descriptor(const struct warp *warp, const struct instruction *in, enum role role)
{
    uint64_t bits = read_operand(warp, in, role, 0);
    bool has_both = in->operands[ROLE_A].count == 1;
    return (struct descriptor){.start = (bits & 0x3fff) * 16,
                               .leading = (bits >> 16 & 0x3fff) * 16,
                               .stride = (bits >> 32 & 0x3fff) * 16,
                               .width = bits >> 62 ? 256 >> (bits >> 62) : PIECE_SIZE,
                               .first_row = bits >> 49 & 7,
                               .is_transposed =
                                   in->operand_count > TRANSPOSES &&
                                   read_operand(warp, in, TRANSPOSES + (role == ROLE_B && has_both), 0) & 1};
}

/* Of the 16 bytes in a row of the 8 by 8 matrix that is a strip's nth along k. */
static uint32_t address_of(const struct descriptor *it, unsigned strip, unsigned n, unsigned row)
{
    unsigned pieces = it->width / PIECE_SIZE;
    uint32_t offset = pieces == 1         ? strip * it->stride + n * it->leading
                      : it->is_transposed ? strip / pieces * it->leading + strip % pieces * PIECE_SIZE + n * it->stride
                                          : strip * it->stride + n * PIECE_SIZE;
    return swizzled(it->start + offset + row * it->width, it->width, it->first_row);
}

static void fetch_strip(struct transfer *reads, const struct descriptor *from, unsigned strip,
                        const struct ptx_type *type, struct strip *values)
{
    for (unsigned n = 0; n < K_REGISTERS; n++) {
        uint32_t words[WARP_SIZE];
        for (unsigned row = 0; row < TILE_SIDE; row++)
            memcpy(words + 4 * row,
                   ptx_add_read(reads, 0, in_rank(address_of(from, strip, n, row), reads->block->rank), 0), PIECE_SIZE);
        if (from->is_transposed)
            ptx_transpose_halves(words);
        ptx_vector_unit->decode(words, type, &values->values[n * elements_in_register(type)]);
    }
}

static struct transfer *begin_reads(struct warp *warp, unsigned strips)
{
    return ptx_begin_transfer(warp, TRANSFER_PRODUCT, 1, warp->block, strips * K_REGISTERS * TILE_SIDE);
}

static bool is_negative(const struct warp *warp, const struct instruction *in, unsigned operand)
{
    return in->operand_count > operand && (int32_t)read_operand(warp, in, operand, 0) < 0;
}

static void read_a(struct warp *warp, struct strip strips[STRIPS_IN_WARP])
{
    const struct instruction *in = warp->instruction;
    const struct operand *a = &in->operands[ROLE_A];
    const struct ptx_type *type = in->op->types[ROLE_A];
    unsigned each = elements_in_register(type);
    if (a->count == 1) {
        struct descriptor from = read_descriptor(warp, in, ROLE_A);
        struct transfer *reads = begin_reads(warp, STRIPS_IN_WARP);
        for (unsigned i = 0; i < STRIPS_IN_WARP; i++)
            fetch_strip(reads, &from, warp->index % WARPGROUP_SIZE * STRIPS_IN_WARP + i, type, &strips[i]);
    } else {
        for (unsigned i = 0; i < a->count; i++)
            ptx_vector_unit->decode(row_of(warp, a->rows[i]), type, &strips[i % 2].values[i / 2 * each]);
    }
    if (is_negative(warp, in, SCALE_A) == is_negative(warp, in, SCALE_B))
        return;
    for (unsigned i = 0; i < STRIPS_IN_WARP * K_REGISTERS * each; i++)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            strips[i % 2].values[i / 2][lane] *= -1;
}

static void accumulate(struct warp *warp, const struct strip *a, const struct columns *b, unsigned steps, unsigned n)
{
    const struct instruction *in = warp->instruction;
    struct tile tile;
    if (read_operand(warp, in, SCALES_D, 0) & 1)
        ptx_read_tile(warp, &in->operands[ROLE_D], n, in->op->types[0], &tile);
    else
        memset(&tile, 0, sizeof tile);
    ptx_vector_unit->multiply(a, b, steps, false, &tile);
    ptx_write_tile(warp, &in->operands[ROLE_D], n, in->op, &tile);
}

static void mark_results(struct warp *warp)
{
    const struct operand *results = &warp->instruction->operands[ROLE_D];
    if (!warp->awaited)
        warp->awaited = ptx_zeroed(grid_of(warp)->launch.kernel->rows_size / ROW_BYTES, sizeof *warp->awaited);
    warp->newest_product = warp->committed[TRANSFER_PRODUCT][0] + 1;
    for (unsigned i = 0; i < results->count; i++)
        warp->awaited[ptx_row_at(results, i) / ROW_BYTES] =
            (struct awaited){warp->newest_product, warp->instruction - warp->code};
}

/* `last` is the warp that is running. The others' `instruction` is still the one that they wait at. */
static void multiply(struct warp *last, struct warp *warps)
{
    const struct instruction *in = last->instruction;
    const struct ptx_type *type = in->op->types[ROLE_B];
    unsigned steps = K_REGISTERS * elements_in_register(type), strip_count = in->op->shape[1] / TILE_SIDE;
    struct strip a[WARPGROUP_SIZE][STRIPS_IN_WARP], b;
    struct columns columns;
    for (unsigned i = 0; i < WARPGROUP_SIZE; i++) {
        warps[i].worker = last->worker;
        if (warps[i].instruction->op != in->op ||
            read_operand(&warps[i], warps[i].instruction, ROLE_B, 0) != read_operand(last, in, ROLE_B, 0))
            ptx_fault(last, 0, PTX_BAD_BARRIER,
                      "the warps of a warpgroup differ in their wgmma, or in its B\n  warp %u is at %s", warps[i].index,
                      ptx_name_place(warps[i].instruction).text);
        read_a(&warps[i], a[i]);
    }
    struct descriptor from = read_descriptor(last, in, ROLE_B);
    struct transfer *reads = begin_reads(last, strip_count);
    for (unsigned j = 0; j < strip_count; j++) {
        fetch_strip(reads, &from, j, type, &b);
        ptx_vector_unit->arrange(&b, steps, &columns);
        for (unsigned i = 0; i < WARPGROUP_SIZE * STRIPS_IN_WARP; i++)
            accumulate(&warps[i / 2], &a[i / 2][i % 2], &columns, steps, 2 * j + i % 2);
    }
    for (unsigned i = 0; i < WARPGROUP_SIZE; i++)
        mark_results(&warps[i]);
}

/* Null while some of its lanes are missing. */
static struct warp *warpgroup_of(struct warp *warp, const struct instruction *in)
{
    uint32_t first = warp->index & -WARPGROUP_SIZE;
    if (first + WARPGROUP_SIZE > grid_of(warp)->block_warps)
        ptx_fault(warp, __builtin_ctz(warp->active), PTX_BAD_BARRIER, "%s needs a warpgroup of 128 threads",
                  in->op->text);
    return ptx_gather_warp(warp, in) ? &warp->block->warps[first] : NULL;
}

static void meet_and_multiply(struct warp *warp, const struct instruction *in)
{
    struct warp *warps = warpgroup_of(warp, in);
    if (!warps)
        return;
    ptx_suspend(warp, &warp->at_warpgroup);
    for (unsigned i = 0; i < WARPGROUP_SIZE; i++)
        if (!warps[i].at_warpgroup)
            return;
    multiply(warp, warps);
    for (unsigned i = 0; i < WARPGROUP_SIZE; i++)
        warps[i].at_warpgroup = 0;
}

static void only_meet(struct warp *warp, const struct instruction *in)
{
    warpgroup_of(warp, in);
}

static void commit_group(struct warp *warp, const struct instruction *in)
{
    if (warpgroup_of(warp, in))
        ptx_commit_group(warp, TRANSFER_PRODUCT);
}

static void wait_for_groups(struct warp *warp, const struct instruction *in)
{
    if (!warpgroup_of(warp, in))
        return;
    uint32_t newest = read_operand(warp, in, 0, 0), committed = warp->committed[TRANSFER_PRODUCT][0];
    if (committed <= newest || committed - newest <= warp->finished_products)
        return;
    ptx_wait_for_groups(warp, TRANSFER_PRODUCT, newest);
    warp->finished_products = committed - newest;
    ptx_send(warp, warp->active, warp->pc, warp->depth); /* the next group may need no watching */
}

static struct awaited *awaited_in(const struct warp *warp, uint32_t row)
{
    return row & ROW_CONSTANT || row < ROW_FIRST_REGISTER ? NULL : &warp->awaited[row / ROW_BYTES];
}

void ptx_watch_results(struct warp *warp, const struct instruction *in)
{
    struct awaited moved = {0};
    if (!in->operand_count)
        return;
    for (const struct operand *operand = in->operands; operand < in->operands + in->operand_count; operand++)
        for (unsigned i = 0; operand->is_read && !operand->is_written && i < operand->count; i++) {
            const struct awaited *it = awaited_in(warp, ptx_row_at(operand, i));
            if (!it || it->group <= warp->finished_products)
                continue;
            moved = *it;
            if (!warp->checks_races && !has(in->op, MOD_mov))
                fill_row(warp, ptx_row_at(operand, i), warp->active, NOT_THERE);
        }
    if (moved.group && !has(in->op, MOD_mov)) {
        const struct instruction *product = &warp->code[moved.instruction];
        if (warp->checks_races && ptx_is_news(warp, PTX_FOUND_WAIT, product))
            ptx_report(warp, __builtin_ctz(warp->active), PTX_FOUND_WAIT, product,
                       "a result of wgmma is used with no wgmma.wait_group for it\n  from %s",
                       ptx_name_place(product).text);
        moved = (struct awaited){0};
    }
    for (const struct operand *operand = in->operands; operand < in->operands + in->operand_count; operand++)
        for (unsigned i = 0; operand->is_written && !operand->is_read && i < operand->count; i++) {
            struct awaited *it = awaited_in(warp, ptx_row_at(operand, i));
            if (it)
                *it = moved;
        }
    if (in->second)
        *awaited_in(warp, in->second) = moved;
}

#define WGMMA(k) "wgmma mma_async sync aligned m64n#" k " "
#define OPERANDS "~#b32 #b32+ b64 pred"

const struct form ptx_wgmma_forms[] = {
    {WGMMA("k16") "f16|f32 f16 f16", OPERANDS " s32 s32 s32 s32?", meet_and_multiply, NULL},
    {WGMMA("k16") "f32 bf16 bf16", OPERANDS " s32 s32 s32 s32?", meet_and_multiply, NULL},
    {WGMMA("k8") "f32 tf32 tf32", OPERANDS " s32 s32", meet_and_multiply, NULL},
    {WGMMA("k32") "f16|f32 e4m3|e5m2 e4m3|e5m2", OPERANDS " s32 s32", meet_and_multiply, NULL},
    {WGMMA("k32") "satfinite? s32 u8|s8 u8|s8", OPERANDS, meet_and_multiply, NULL},
    {"wgmma fence sync aligned", "", only_meet, NULL},
    {"wgmma commit_group sync aligned", "", commit_group, NULL},
    {"wgmma wait_group sync aligned", "u32", wait_for_groups, NULL},
    {0},
};
