/*
 * mma, and the moves of its fragments. Sums are taken in doubles and rounded once, so they are right to the last bit
 * where a device's are exact, and otherwise closer than a device's.
 */
#include "isa/matrix.h"

#include "isa/floats.h"

#include <fenv.h>

const struct ptx_type *ptx_type_of(const struct opcode *op, enum role role)
{
    if (!op->types[1]) /* a load or a store */
        return op->types[0];
    if (!op->types[2]) /* wmma names only D and C, if A and B are .f16 */
        return role == ROLE_A || role == ROLE_B ? &ptx_f16 : op->types[role == ROLE_C];
    return op->types[role] ? op->types[role] : op->types[0];
}

static bool is_in_quads(const struct opcode *op)
{
    return op->shape[2] == 4 && ptx_type_of(op, ROLE_A) == &ptx_f16;
}

/* wmma gives .f16 eight registers in each shape, and repeats those that it needs. */
static unsigned registers_of(const struct opcode *op, enum role role)
{
    const struct ptx_type *type = ptx_type_of(op, role);
    bool is_factor = role == ROLE_A || role == ROLE_B;
    if (is_factor && type == &ptx_f16 && has(op, MOD_wmma))
        return 8;
    unsigned elements = op->shape[role == ROLE_B ? 2 : 0] * op->shape[role == ROLE_A ? 2 : 1];
    unsigned lanes = has(op, MOD_wgmma) ? WARPGROUP_SIZE * WARP_SIZE : is_in_quads(op) ? 8 : WARP_SIZE;
    return elements / lanes / elements_in_register(type);
}

bool ptx_list_fits(const struct opcode *op, unsigned index, const struct operand *list)
{
    if (has(op, MOD_tensor))
        return has(op, (enum modifier[]){MOD_1d, MOD_2d, MOD_3d, MOD_4d, MOD_5d}[(list->count - 1) % 5]) &&
               list->count <= 5;
    if (has(op, MOD_ldmatrix) || has(op, MOD_stmatrix))
        return list->count == (has(op, MOD_x4) ? 4 : has(op, MOD_x2) ? 2 : 1);
    if (!op->shape[2])
        return list->count <= PTX_MAX_VECTOR;
    if (has(op, MOD_wgmma) && index == ROLE_A && list->count == 1)
        return list->row & ROW_WIDE;
    bool is_product = op->types[1];
    return list->count == registers_of(op, is_product       ? index
                                           : has(op, MOD_a) ? ROLE_A
                                           : has(op, MOD_b) ? ROLE_B
                                                            : ROLE_C);
}

void ptx_read_tile(const struct warp *warp, const struct operand *fragment, unsigned n, const struct ptx_type *type,
                   struct tile *tile)
{
    unsigned count = type->bits == 16 ? 1 : 2;
    for (unsigned i = 0; i < count; i++)
        ptx_vector_unit->decode(row_of(warp, ptx_row_at(fragment, n * count + i)), type, &tile->values[i]);
}

void ptx_write_tile(struct warp *warp, const struct operand *fragment, unsigned n, const struct opcode *op,
                    const struct tile *tile)
{
    const struct ptx_type *type = op->types[0];
    unsigned count = type->bits == 16 ? 1 : 2;
    for (unsigned i = 0; i < count; i++)
        ptx_vector_unit->encode(&tile->values[i], type, has(op, MOD_satfinite),
                                row_of(warp, ptx_row_at(fragment, n * count + i)));
}

/* All is read before anything is written, since the result may be in any of the sources' registers. */
static void multiply(struct warp *warp, const struct instruction *in)
{
    enum { MOST_TILES = 4 };
    const struct opcode *op = in->op;
    struct strips strips = strips_of(op);
    enum role long_role = strips.is_transposed ? ROLE_B : ROLE_A, short_role = strips.is_transposed ? ROLE_A : ROLE_B;
    const struct ptx_type *long_type = ptx_type_of(op, long_role), *short_type = ptx_type_of(op, short_role);
    unsigned count = registers_along_k(op, long_type), each = elements_in_register(long_type);
    struct strip strip;
    struct columns columns[2];
    struct tile tiles[MOST_TILES];
    for (unsigned j = 0; j < strips.short_count; j++) {
        for (unsigned n = 0; n < count; n++)
            ptx_vector_unit->decode(row_of(warp, ptx_row_at(&in->operands[short_role], j * count + n)), short_type,
                                    &strip.values[n * each]);
        ptx_vector_unit->arrange(&strip, count * each, &columns[j]);
    }
    for (unsigned i = 0; i < strips.long_count; i++) {
        for (unsigned n = 0; n < count; n++)
            ptx_vector_unit->decode(
                row_of(warp, ptx_row_at(&in->operands[long_role], place_in_pairs(strips, i, n, count))), long_type,
                &strip.values[n * each]);
        for (unsigned j = 0; j < strips.short_count; j++) {
            unsigned n = place_in_pairs(strips, i, j, strips.short_count);
            ptx_read_tile(warp, &in->operands[ROLE_C], n, ptx_type_of(op, ROLE_C), &tiles[n]);
            ptx_vector_unit->multiply(&strip, &columns[j], count * each, long_type == &ptx_f64, &tiles[n]);
        }
    }
    for (unsigned n = 0; n < strips.long_count * strips.short_count; n++)
        ptx_write_tile(warp, &in->operands[ROLE_D], n, op, &tiles[n]);
}

void ptx_multiply_matrices(struct warp *warp, const struct instruction *in)
{
    static const int modes[] = {[ROUND_ZERO] = FE_TOWARDZERO, [ROUND_DOWN] = FE_DOWNWARD, [ROUND_UP] = FE_UPWARD};
    if (!ptx_gather_warp(warp, in))
        return;
    if (in->op->rounding != ROUND_EVEN)
        fesetround(modes[in->op->rounding]);
    multiply(warp, in);
    if (in->op->rounding != ROUND_EVEN)
        fesetround(FE_TONEAREST);
}

static double element_of(const struct warp *warp, const struct instruction *in, enum role role, unsigned lane,
                         unsigned n)
{
    const struct ptx_type *type = ptx_type_of(in->op, role);
    unsigned each = elements_in_register(type);
    return ptx_float_value(read_element(warp, &in->operands[role], n / each, lane) >> n % each * type->bits, type);
}

/* A lane has 4 elements along k, or else 4 across. `outer` is the row of A or the column of B. */
static double factor_in_quads(const struct warp *warp, const struct instruction *in, enum role role, unsigned quad,
                              unsigned outer, unsigned k)
{
    bool is_along_k = in->op->is_column_major[role == ROLE_B] == (role == ROLE_B);
    return element_of(warp, in, role, 4 * quad + outer / 4 * 16 + (is_along_k ? outer % 4 : k),
                      is_along_k ? k : outer % 4);
}

/* Gives the lane that holds the result, and in `n` its place there. */
static unsigned find_in_quads(const struct ptx_type *type, unsigned quad, unsigned row, unsigned column, unsigned *n)
{
    *n = type == &ptx_f16 ? column : (column & 5) | (row & 2);
    return 4 * quad + row / 4 * 16 + (type == &ptx_f16 ? row % 4 : (row & 1) | (column & 2));
}

/* m8n8k4 with .f16 is four products, each in a quad of the lower lanes and one of the upper. */
static void multiply_in_quads(struct warp *warp, const struct instruction *in)
{
    if (!ptx_gather_warp(warp, in))
        return;
    const struct ptx_type *type = in->op->types[0];
    unsigned each = elements_in_register(type), n;
    uint32_t results[8][WARP_SIZE] = {0};
    for (unsigned at = 0; at < 4 * TILE_SIDE * TILE_SIDE; at++) {
        unsigned quad = at / 64, row = at / 8 % 8, column = at % 8;
        unsigned lane = find_in_quads(ptx_type_of(in->op, ROLE_C), quad, row, column, &n);
        double sum = element_of(warp, in, ROLE_C, lane, n);
        for (unsigned k = 0; k < 4; k++)
            sum += factor_in_quads(warp, in, ROLE_A, quad, row, k) * factor_in_quads(warp, in, ROLE_B, quad, column, k);
        lane = find_in_quads(type, quad, row, column, &n);
        results[n / each][lane] |= ptx_round(type == &ptx_f32 && sum == 0 ? 0 : sum, type, ROUND_EVEN, false)
                                   << n % each * type->bits;
    }
    for (unsigned i = 0; i < in->operands[0].count; i++)
        ptx_vector_unit->copy(row_of(warp, ptx_row_at(&in->operands[0], i)), UINT32_MAX, results[i]);
}

void ptx_transpose_halves(uint32_t words[WARP_SIZE])
{
    uint16_t from[TILE_SIDE][TILE_SIDE], to[TILE_SIDE][TILE_SIDE];
    memcpy(from, words, sizeof from);
    for (unsigned row = 0; row < TILE_SIDE; row++)
        for (unsigned column = 0; column < TILE_SIDE; column++)
            to[row][column] = from[column][row];
    memcpy(words, to, sizeof to);
}

/* Lane 8m + r names row r of matrix m. This takes a matrix from a register to its rows, or back. */
static uint32_t *as_rows(const struct instruction *in, uint32_t words[WARP_SIZE])
{
    if (has(in->op, MOD_trans))
        ptx_transpose_halves(words);
    return words;
}

static void load_row_by_row(struct warp *warp, const struct instruction *in)
{
    const struct operand *result = &in->operands[0];
    uint32_t words[4][WARP_SIZE], masks[4][WARP_SIZE] = {0};
    origin_id origin = 0;
    for (unsigned lane = 0; lane < TILE_SIDE * result->count; lane++) {
        struct undefined undefined;
        unsigned matrix = lane / TILE_SIDE, first = lane % TILE_SIDE * 4;
        ptx_read(warp, lane, in->op->space, address_in(warp, &in->operands[1], lane), MATRIX_ROW_SIZE, ACCESS_READ,
                 &words[matrix][first], &undefined);
        if (undefined.origin)
            memcpy(&masks[matrix][first], undefined.masks, MATRIX_ROW_SIZE);
        origin = origin ? origin : undefined.origin;
    }
    for (unsigned matrix = 0; matrix < result->count; matrix++) {
        memcpy(row_of(warp, ptx_row_at(result, matrix)), as_rows(in, words[matrix]), ROW_BYTES);
        ptx_mark_row(warp, ptx_row_at(result, matrix), UINT32_MAX, as_rows(in, masks[matrix]), origin);
    }
}

static void load_matrices(struct warp *warp, const struct instruction *in)
{
    const struct operand *result = &in->operands[0];
    const char *rows[WARP_SIZE];
    if (!ptx_gather_warp(warp, in))
        return;
    bool is_plain = ptx_vector_unit->find_matrix_rows(warp, in, low_bits(UINT32_MAX, TILE_SIDE * result->count), rows);
    if (!is_plain)
        load_row_by_row(warp, in);
    for (unsigned matrix = 0; is_plain && matrix < result->count; matrix++) {
        uint32_t *words = row_of(warp, ptx_row_at(result, matrix));
        for (size_t row = 0; row < TILE_SIDE; row++)
            memcpy(words + 4 * row, rows[TILE_SIDE * matrix + row], MATRIX_ROW_SIZE);
        as_rows(in, words);
    }
    ptx_order_lanes(warp, UINT32_MAX);
}

static void store_matrices(struct warp *warp, const struct instruction *in)
{
    if (!ptx_gather_warp(warp, in))
        return;
    for (unsigned matrix = 0; matrix < in->operands[1].count; matrix++) {
        const struct undefined_row *marked = undefined_in(warp, ptx_row_at(&in->operands[1], matrix), UINT32_MAX);
        uint32_t words[WARP_SIZE], masks[WARP_SIZE] = {0};
        as_rows(in, memcpy(words, row_of(warp, ptx_row_at(&in->operands[1], matrix)), sizeof words));
        if (marked)
            as_rows(in, memcpy(masks, marked->masks, sizeof masks));
        for (unsigned first = 0, lane = TILE_SIDE * matrix; first < WARP_SIZE; first += 4, lane++) {
            struct undefined undefined = undefined_of(masks + first, MATRIX_ROW_SIZE, marked ? marked->origin : 0);
            ptx_write(warp, lane, in->op->space, address_in(warp, &in->operands[0], lane), MATRIX_ROW_SIZE,
                      words + first, &undefined);
        }
    }
    ptx_order_lanes(warp, UINT32_MAX);
}

static void transpose(struct warp *warp, const struct instruction *in)
{
    if (ptx_gather_warp(warp, in))
        ptx_transpose_halves(memmove(row_of(warp, in->rows[0]), row_of(warp, in->rows[1]), ROW_BYTES));
}

#define MATRICES "sync aligned m8n8 x1|x2|x4 trans? " OWN_SHARED "? b16"
#define MMA(shapes) "mma sync aligned " shapes " row col "
#define WORDS "=#b32 #b32 #b32 #b32"

const struct form ptx_matrix_forms[] = {
    {MMA("m16n8k8|m16n8k16") "f16 f16 f16 f16", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m16n8k8|m16n8k16") "f32 f16 f16 f32", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m16n8k8|m16n8k16") "f32 bf16 bf16 f32", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m16n8k4|m16n8k8") "f32 tf32 tf32 f32", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m16n8k16|m16n8k32") "f32 e4m3|e5m2 e4m3|e5m2 f32", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m16n8k16|m16n8k32") "f16 e4m3|e5m2 e4m3|e5m2 f16", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m8n8k16|m16n8k16|m16n8k32") "satfinite? s32 u8|s8 u8|s8 s32", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m8n8k32|m16n8k32|m16n8k64") "satfinite? s32 u4|s4 u4|s4 s32", WORDS, ptx_multiply_matrices, NULL},
    {MMA("m8n8k4|m16n8k4|m16n8k8|m16n8k16") ROUNDINGS "? f64 f64 f64 f64", "=#f64 #f64 #f64 #f64",
     ptx_multiply_matrices, NULL},
    {"mma sync aligned m8n8k4 row|col row|col f16|f32 f16 f16 f16", WORDS, multiply_in_quads, NULL},
    {"mma sync aligned m8n8k4 row|col row|col f32 f16 f16 f32", WORDS, multiply_in_quads, NULL},

    {"ldmatrix " MATRICES, "=#b32 []", load_matrices, NULL},
    {"stmatrix " MATRICES, "[] #b32", store_matrices, NULL},
    {"movmatrix sync aligned m8n8 trans b16", "=b32 b32", transpose, NULL},
    {0},
};
