/* Copies of a tensor's tiles, and the instructions that edit a tensor map. */
#include "engine/tensor_map.h"
#include "isa/async.h"
#include "isa/floats.h"

enum { TILE_ALIGNMENT = 128, MAX_BOX = 256, MAX_STEP = 8, MAX_TILE_SIZE = 256 << 10 };

/* One lane's copy. A row runs along the first dimension. */
struct tile_copy {
    struct warp *warp;
    unsigned lane;
    struct tensor_map map;
    int32_t corner[MAX_TENSOR_RANK];
    uint32_t counts[MAX_TENSOR_RANK]; /* of elements */
    uint32_t element_size, row_size, row_count;
    uint32_t start; /* in shared memory */
};

static void read_map(struct tile_copy *it, uint64_t address)
{
    char bytes[TENSOR_MAP_SIZE];
    if (is_shared_address(SPACE_GENERIC, address))
        ptx_fault(it->warp, it->lane, PTX_BAD_SPACE, "a tensor map in shared memory is used for a copy");
    for (unsigned at = 0; at < TENSOR_MAP_SIZE; at += TENSOR_MAP_ALIGNMENT)
        ptx_read(it->warp, it->lane, SPACE_GENERIC, address + at, TENSOR_MAP_ALIGNMENT, ACCESS_READ, bytes + at, NULL);
    memcpy(&it->map, bytes, sizeof it->map);
}

static uint32_t swizzle_width(const struct tensor_map *map)
{
    return PIECE_SIZE << map->swizzle;
}

static void measure(struct tile_copy *it)
{
    const struct tensor_map *map = &it->map;
    bool is_valid = map->type < TENSOR_TYPES && map->swizzle <= 3 && map->address % PIECE_SIZE == 0;
    uint64_t rows = 1;
    for (unsigned axis = 0; is_valid && axis <= map->last_dimension; axis++) {
        unsigned step = axis ? map->steps[axis] : 1;
        is_valid = map->box[axis] && map->box[axis] <= MAX_BOX && step && step <= MAX_STEP &&
                   (!axis || map->strides[axis - 1] % PIECE_SIZE == 0);
        it->counts[axis] = is_valid ? (map->box[axis] + step - 1) / step : 0;
        rows *= axis ? it->counts[axis] : 1;
    }
    it->element_size = tensor_element_size(map->type);
    it->row_size = it->counts[0] * it->element_size;
    it->row_count = rows;
    if (!is_valid || it->row_size % PIECE_SIZE || rows * it->row_size > MAX_TILE_SIZE ||
        (map->swizzle && it->row_size > swizzle_width(map)))
        ptx_fault(it->warp, it->lane, PTX_BAD_INSTRUCTION, "the bytes that should be a tensor map are no valid one");
}

/* `tensor` is the operand of the map, which that of the coordinates follows. */
static struct tile_copy describe(struct warp *warp, const struct instruction *in, unsigned lane, unsigned tensor,
                                 unsigned shared)
{
    struct tile_copy it = {warp, lane, .start = address_in(warp, &in->operands[shared], lane)};
    const struct operand *corner = &in->operands[tensor + 1];
    read_map(&it, address_in(warp, &in->operands[tensor], lane));
    if (it.map.interleave)
        ptx_fault(warp, lane, PTX_BAD_INSTRUCTION, "the simulator does not support tensor maps with an interleave");
    if (it.map.last_dimension + 1 != corner->count)
        ptx_fault(warp, lane, PTX_BAD_INSTRUCTION, "a copy of %u dimensions, through a tensor map of %u", corner->count,
                  it.map.last_dimension + 1);
    measure(&it);
    for (unsigned axis = 0; axis < corner->count; axis++)
        it.corner[axis] = (int32_t)read_element(warp, corner, axis, lane);
    if (it.start % TILE_ALIGNMENT)
        ptx_fault(warp, lane, PTX_MISALIGNED, "a tile at shared address 0x%x, which is not a multiple of %d", it.start,
                  TILE_ALIGNMENT);
    if (it.corner[0] * (int64_t)it.element_size % PIECE_SIZE)
        ptx_fault(warp, lane, PTX_BAD_INSTRUCTION,
                  "a tile starts at element %d of its rows, which is not at a multiple of %d bytes", it.corner[0],
                  PIECE_SIZE);
    return it;
}

/* Gives how many bytes of a row's piece are inside the tensor, and their address. */
static unsigned find_in_tensor(const struct tile_copy *it, uint32_t row, uint32_t at, uint64_t *address)
{
    const struct tensor_map *map = &it->map;
    int64_t start = it->corner[0] * (int64_t)it->element_size + at;
    int64_t left = (map->last_indices[0] + 1LL) * it->element_size - start;
    *address = map->address + start;
    for (unsigned axis = 1; axis <= map->last_dimension; row /= it->counts[axis++]) {
        int64_t index = it->corner[axis] + (int64_t)(row % it->counts[axis]) * map->steps[axis];
        if (index < 0 || index > map->last_indices[axis])
            return 0;
        *address += index * map->strides[axis - 1];
    }
    return start < 0 || left < 0 ? 0 : left < PIECE_SIZE ? left : PIECE_SIZE;
}

/* A row that is shorter than the swizzle still takes up its width. */
static uint32_t find_in_tile(const struct tile_copy *it, uint32_t row, uint32_t at)
{
    uint32_t width = swizzle_width(&it->map);
    return swizzled(it->start + row * (it->map.swizzle ? width : it->row_size) + at, width, 0);
}

static void round_to_tf32(char *bytes, unsigned size)
{
    for (unsigned at = 0; at < size; at += 4) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        word = ptx_round(as_f32(word), &ptx_tf32, ROUND_EVEN, false) & -0x2000;
        memcpy(bytes + at, &word, sizeof word);
    }
}

static void fetch_piece(const struct tile_copy *it, uint32_t row, uint32_t at, char bytes[PIECE_SIZE],
                        struct undefined *undefined)
{
    uint64_t address;
    unsigned size = find_in_tensor(it, row, at, &address);
    for (unsigned i = size; i < PIECE_SIZE; i++)
        bytes[i] = (char)(!it->map.fills_nan ? 0 : i % 2 ? 0x7f : 0xf7);
    if (size)
        ptx_read(it->warp, it->lane, SPACE_GLOBAL, address, size, ACCESS_UNALIGNED, bytes, undefined);
    if (it->map.type >= TENSOR_TF32)
        round_to_tf32(bytes, size);
}

static void load_tile(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        struct tile_copy it = describe(warp, in, lane, 1, 0);
        uint32_t barrier = address_in(warp, &in->operands[3], lane), size = it.row_count * it.row_size;
        FOR_EACH_LANE (rank, ptx_target_ranks(warp, in, lane, barrier, 4)) {
            struct transfer *transfer = ptx_begin_load(warp, lane, in_rank(barrier, rank), size, size / PIECE_SIZE);
            it.start = has(in->op, MOD_multicast) ? in_rank(it.start, rank) : it.start;
            for (uint32_t row = 0; row < it.row_count; row++)
                for (uint32_t at = 0; at < it.row_size; at += PIECE_SIZE) {
                    char bytes[PIECE_SIZE];
                    struct undefined undefined = {0};
                    fetch_piece(&it, row, at, bytes, &undefined);
                    ptx_add_write(transfer, lane, find_in_tile(&it, row, at), bytes, PIECE_SIZE, &undefined);
                }
        }
    }
}

/* Null if the tensor's elements cannot be combined in the opcode's way. */
static const struct ptx_type *type_to_reduce(const struct opcode *op, enum tensor_type type)
{
    static const struct {
        const char *name, *operations;
    } types[TENSOR_TYPES] = {
        [TENSOR_U32] = {"u32", "add|min|max|inc|dec|and|or|xor"},
        [TENSOR_S32] = {"s32", "add|min|max|and|or|xor"},
        [TENSOR_U64] = {"u64", "add|min|max|and|or|xor"},
        [TENSOR_S64] = {"s64", "min|max"},
        [TENSOR_F16] = {"f16", "add|min|max"},
        [TENSOR_BF16] = {"bf16", "add|min|max"},
        [TENSOR_F32] = {"f32", "add"},
        [TENSOR_F32_FTZ] = {"f32", "add"},
        [TENSOR_F64] = {"f64", "add"},
    };
    struct ptx_text operations = ptx_text_of(types[type].name ? types[type].operations : ""), operation;
    while (ptx_split(&operations, '|', &operation))
        if (has(op, ptx_find_modifier(operation)))
            return ptx_find_type(ptx_text_of(types[type].name));
    return NULL;
}

/* As on a device, a row that ends within a piece is written up to the end of that. */
static void store_tile(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        struct tile_copy it = describe(warp, in, lane, 0, 2);
        for (unsigned axis = 0; axis <= it.map.last_dimension; axis++)
            if (it.corner[axis] < 0)
                ptx_fault(warp, lane, PTX_BAD_INSTRUCTION,
                          "a tile is stored at %d in dimension %u; only loads may start before the tensor",
                          it.corner[axis], axis);
        struct transfer *transfer =
            ptx_begin_transfer(warp, TRANSFER_STORE, 1U << lane, warp->block, it.row_count * it.row_size / PIECE_SIZE);
        transfer->flushes = it.map.type == TENSOR_F32_FTZ;
        if (has(in->op, MOD_reduce) && !(transfer->type = type_to_reduce(in->op, it.map.type)))
            ptx_fault(warp, lane, PTX_BAD_INSTRUCTION, "%s does not take elements of the tensor map's type",
                      in->op->text);
        for (uint32_t row = 0; row < it.row_count; row++)
            for (uint32_t at = 0; at < it.row_size; at += PIECE_SIZE) {
                uint64_t address;
                if (find_in_tensor(&it, row, at, &address))
                    ptx_add_read(transfer, lane, find_in_tile(&it, row, at), address);
            }
    }
}

/* A field's name is the opcode's fourth word. Those with a dimension take that before the value. */
static void replace_field(struct warp *warp, const struct instruction *in)
{
#define FIELD(name, member, count, less)                                                                           \
    {                                                                                                              \
        name, offsetof(struct tensor_map, member), sizeof(((struct tensor_map *)0)->member) / (count), count, less \
    }
    static const struct field {
        const char *name;
        unsigned offset, size, count, less;
    } fields[] = {
        FIELD(".global_address", address, 1, 0),
        FIELD(".global_stride", strides, MAX_TENSOR_RANK - 1, 0),
        FIELD(".global_dim", last_indices, MAX_TENSOR_RANK, 1),
        FIELD(".box_dim", box, MAX_TENSOR_RANK, 0),
        FIELD(".element_stride", steps, MAX_TENSOR_RANK, 0),
        FIELD(".rank", last_dimension, 1, 0),
        FIELD(".elemtype", type, 1, 0),
        FIELD(".interleave_layout", interleave, 1, 0),
        FIELD(".swizzle_mode", swizzle, 1, 0),
        FIELD(".fill_mode", fills_nan, 1, 0),
    };
#undef FIELD
    const struct field *field = fields;
    while (!strstr(in->op->text, field->name))
        field++;
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t index = field->count > 1 ? read_operand(warp, in, 1, lane) : 0;
        uint64_t value = read_operand(warp, in, in->operand_count - 1, lane) - field->less;
        if (index >= field->count)
            ptx_fault(warp, lane, PTX_BAD_INSTRUCTION, "a tensor map has no %s %u", field->name + 1, index);
        uint64_t address = address_in(warp, &in->operands[0], lane) + field->offset + index * field->size;
        ptx_write(warp, lane, in->op->space, address, field->size, &value, NULL);
    }
}

static void copy_map(struct warp *warp, const struct instruction *in)
{
    if (!ptx_gather_warp(warp, in))
        return;
    for (unsigned lane = 0; lane < TENSOR_MAP_SIZE / 4; lane++) {
        uint32_t word;
        ptx_read(warp, lane, SPACE_SHARED, address_in(warp, &in->operands[1], lane) + 4 * lane, 4, ACCESS_READ, &word,
                 NULL);
        ptx_write(warp, lane, SPACE_GLOBAL, address_in(warp, &in->operands[0], lane) + 4 * lane, 4, &word, NULL);
    }
    ptx_order_lanes(warp, UINT32_MAX);
    ptx_unlock_line(warp->worker);
    ptx_order_host_accesses();
    ptx_fence(warp, in->op);
}

#define RANKS " 1d|2d|3d|4d|5d "
#define REPLACE "tensormap replace tile global|shared::cta? b1024 "

const struct form ptx_tensor_copy_forms[] = {
    {"cp async bulk tensor" RANKS "shared::cluster|shared::cta global tile?" SIGNALS CACHE_HINT, "[] [t #s32] [] b64?",
     load_tile, NULL},
    {"cp async bulk tensor" RANKS "shared::cluster global tile?" SIGNALS "multicast::cluster" CACHE_HINT,
     "[] [t #s32] [] b16 b64?", load_tile, NULL},
    {"cp async bulk tensor" RANKS "global shared::cta tile? bulk_group" CACHE_HINT, "[t #s32] [] b64?", store_tile,
     NULL},
    {"cp reduce async bulk tensor" RANKS
     "global shared::cta add|min|max|inc|dec|and|or|xor tile? bulk_group" CACHE_HINT,
     "[t #s32] [] b64?", store_tile, NULL},
    {"cp async bulk prefetch tensor" RANKS "L2 global tile?" CACHE_HINT, "[t #s32] b64?", ptx_do_nothing, NULL},
    {"prefetch const|param? tensormap", "[]", ptx_do_nothing, NULL},

    {REPLACE "global_address b64", "[] 0", replace_field, NULL},
    {REPLACE "global_stride b64", "[] u32 0", replace_field, NULL},
    {REPLACE "global_dim|box_dim|element_stride b32", "[] u32 0", replace_field, NULL},
    {REPLACE "rank|elemtype|interleave_layout|swizzle_mode|fill_mode b32", "[] 0", replace_field, NULL},
    {"tensormap cp_fenceproxy global shared::cta tensormap::generic release " SCOPES " sync aligned", "[] [] u32",
     copy_map, NULL},
    {"fence proxy tensormap::generic release " SCOPES, "", ptx_do_nothing, NULL},
    {"fence proxy tensormap::generic acquire " SCOPES, "[] u32", ptx_do_nothing, NULL},
    {0},
};
