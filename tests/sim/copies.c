/* Each form of the asynchronous copies, and tiles of tensors of all kinds. */
#include "differential.h"

#include "isa/isa.h"

#include <stdlib.h>

enum { THREADS = 128, BLOCKS = ROWS / THREADS, PART = 2048, TILE_ROOM = 16 << 10, TENSOR_SIZE = 32 << 10 };

/* Waits for the barrier's first phase, but not for ever. */
#define WAIT                                                                                            \
    "mov.u32 n, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [barrier], 0, 1000;\n" \
    "add.u32 n, n, 1; setp.lt.and.u32 p, n, 20000, !p; @p bra again;\n"
#define MEET "fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;\n"
#define START(directive)                                                                                              \
    ".entry run(.param .u64 inputs, .param .u64 outputs) " directive " {\n"                                           \
    ".reg .b16 mask; .reg .b32 thread, block, n, to, from, signal, w<4>; .reg .b64 in, out, at, own, policy, v<2>;\n" \
    ".reg .pred p, is_first; .shared .align 8 .b64 barrier;\n"                                                        \
    "mov.u32 thread, %%tid.x; mov.u32 block, %%ctaid.x; setp.eq.u32 is_first, thread, 0;\n"                           \
    "ld.param.u64 in, [inputs]; ld.param.u64 out, [outputs]; createpolicy.fractional.L2::evict_last.b64 policy;\n"    \
    "@is_first mbarrier.init.shared.b64 [barrier], 1;\n"

/* Values of a type, with all pairs of its edges where `second` differs. */
static void fill_values(uint8_t *bytes, size_t size, const struct ptx_type *type, bool second)
{
    static uint64_t columns[COLUMNS][COLUMN_SIZE];
    make_values(type, columns);
    for (size_t i = 0, step = type->bits / 8; i < size / step; i++)
        memcpy(bytes + i * step, &columns[second][i % ROWS], step);
}

static void write_copy(FILE *out, const struct opcode *op, unsigned variant)
{
    const char *policy = strstr(op->text, "cache_hint") ? ", policy" : "";
    unsigned size = op->types[0] ? op->types[0]->bits / 8 * op->vector : 0;
    if (strstr(op->text, "bulk_group")) {
        fprintf(
            out,
            "@is_first %s [out+16], [source+32], %d%s; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ret;\n",
            op->text, PART - 48, policy);
    } else if (!strstr(op->text, "mbarrier")) {
        size = strstr(op->text, ".cg") ? 16 : 4 << variant % 3;
        fprintf(out,
                "mad.lo.u32 to, thread, 16, to; mad.wide.u32 at, thread, 16, in; rem.u32 n, thread, %u; setp.eq.u32 p, "
                "n, 0;\n"
                "%s [to], [at], %u%s%s; cp.async.wait_all;\n",
                size + 1, op->text, size, (const char *[]){"", ", n", ", p"}[variant / 3], policy);
    } else if (!has(op, MOD_bulk)) {
        const char *const values[2][3] = {{"w0", "{w0, w1}", "{w0, w1, w2, w3}"}, {"v0", "{v0, v1}"}};
        fprintf(out,
                "mad.lo.u32 to, thread, 16, to; mov.b64 v0, {w0, w1}; mov.b64 v1, {w2, w3};\n"
                "@is_first mbarrier.arrive.expect_tx.shared.b64 _, [barrier], %u; %s [to], %s, [signal];\n" WAIT,
                size * THREADS, op->text, values[size / op->vector / 8][op->vector / 2]);
    } else {
        fprintf(out, "@is_first mbarrier.arrive.expect_tx.shared.b64 _, [barrier], %d;\n", PART - 48);
        if (has(op, MOD_multicast))
            fputs("and.b32 n, block, 1; setp.eq.and.u32 is_first, n, 1, is_first; mov.b16 mask, 3;\n", out);
        fprintf(out, "@is_first %s [to+16], [%s+32], %d, [signal]%s%s;\n" WAIT, op->text,
                has(op, MOD_global) ? "in" : "source", PART - 48, has(op, MOD_multicast) ? ", mask" : "", policy);
    }
}

/* In clusters of two. Each block's part of the output starts as its target in shared memory does, and ends as that. */
static void run_copy_case(const char *opcode, unsigned variant)
{
    static uint8_t inputs[BLOCKS * PART], outputs[BLOCKS * PART];
    char *text, name[NAME_SIZE];
    size_t text_size;
    struct opcode op;
    must(!ptx_decode_opcode(opcode, &op), opcode);
    fill_values(inputs, sizeof inputs, op.types[0] ? op.types[0] : &ptx_u32, true);
    fill_values(outputs, sizeof outputs, op.types[0] ? op.types[0] : &ptx_u32, false);
    FILE *out = open_memstream(&text, &text_size);
    fprintf(out,
            PTX_HEADER_90A START(
                ".reqnctapercluster 2") ".shared .align 128 .b8 source[%d], target[%d];\n"
                                        "mad.wide.u32 in, block, %d, in; mad.wide.u32 out, block, %d, out;\n"
                                        "mad.wide.u32 own, thread, 16, out; ld.global.v4.b32 {w0, w1, w2, w3}, [own];\n"
                                        "mov.u32 to, target; mad.lo.u32 n, thread, 16, to; st.shared.v4.b32 [n], {w0, "
                                        "w1, w2, w3};\n"
                                        "mad.wide.u32 at, thread, 16, in; ld.global.v4.b32 {w0, w1, w2, w3}, [at];\n"
                                        "mov.u32 from, source; mad.lo.u32 n, thread, 16, from; st.shared.v4.b32 [n], "
                                        "{w0, w1, w2, w3};\n"
                                        "mov.u32 signal, barrier;\n" MEET,
            PART, PART, PART, PART);
    if (strstr(opcode, "mbarrier") && !strstr(opcode, "cta.global") && !has(&op, MOD_multicast))
        fputs("not.b32 n, block; and.b32 n, n, 1; mapa.shared::cluster.u32 to, to, n;\n"
              "mapa.shared::cluster.u32 signal, signal, n;\n",
              out);
    write_copy(out, &op, variant);
    fputs(MEET "mov.u32 to, target; mad.lo.u32 n, thread, 16, to; ld.shared.v4.b32 {w0, w1, w2, w3}, [n];\n"
               "st.global.v4.b32 [own], {w0, w1, w2, w3};\n}\n",
          out);
    fclose(out);
    CUdeviceptr in = upload(inputs, sizeof inputs), results = upload(outputs, sizeof outputs);
    run_kernel(text, in, results);
    snprintf(name, sizeof name, "%.140s #%u", opcode, variant);
    visit_bytes(name, results, sizeof outputs, NULL, 0);
    DRIVER(cuMemFree(in));
    DRIVER(cuMemFree(results));
    free(text);
}

/* In the order of CUtensorMapDataType. `code` is what tensormap.replace takes. */
static const struct element {
    const char *type, *reductions;
    unsigned code;
} elements[] = {
    {"u8", "", 0},
    {"u16", "", 1},
    {"u32", ".add.min.max.inc.dec.and.or.xor", 2},
    {"s32", ".add.min.max.and.or.xor", 3},
    {"u64", ".add.min.max.and.or.xor", 4},
    {"s64", ".min.max", 5},
    {"f16", ".add.min.max", 6},
    {"f32", ".add", 7},
    {"f64", ".add", 9},
    {"bf16", ".add.min.max", 10},
    {"f32", ".add", 8},
    {"f32", "", 11},
    {"f32", "", 12},
};

struct tensor {
    unsigned rank, element, swizzle, fills_nan, tile_size;
    cuuint64_t extents[5], strides[5];
    cuuint32_t box[5], steps[5];
    int corner[5];
};

static bool can_reduce(const struct opcode *op, unsigned element)
{
    struct ptx_text rest = ptx_text_of(elements[element].reductions), word;
    while (ptx_split(&rest, '.', &word))
        if (word.length && has(op, ptx_find_modifier(word)))
            return true;
    return !has(op, MOD_reduce);
}

/* Tiles reach over the tensor's ends, and those of loads over its starts too. */
static struct tensor draw_tensor(const struct opcode *op, bool stores, uint64_t *seed)
{
    struct tensor it = {strstr(op->text, ".tensor.")[strlen(".tensor.")] - '0', .swizzle = next_random(seed) % 4};
    do
        it.element = next_random(seed) % COUNT_OF(elements);
    while (!can_reduce(op, it.element));
    unsigned size = ptx_find_type(ptx_text_of(elements[it.element].type))->bits / 8, each = 16 / size;
    unsigned most = (unsigned[]){0, 40, 12, 5, 3}[it.rank - 1], widest = it.swizzle ? 1 << it.swizzle : 6;
    it.fills_nan = it.element >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16 && next_random(seed) % 2;
    it.box[0] = each * (next_random(seed) % 2 ? widest : 1 + next_random(seed) % widest);
    it.extents[0] = 2 * each + next_random(seed) % (8 * each);
    it.corner[0] = (int)each * ((int)(next_random(seed) % 4) - !stores);
    it.steps[0] = 1;
    it.strides[0] = ptx_align_up(it.extents[0] * size, 16) + next_random(seed) % 2 * 16;
    it.tile_size = it.box[0] * size;
    for (unsigned axis = 1; axis < it.rank; axis++) {
        it.extents[axis] = 2 + next_random(seed) % (most - 1);
        it.strides[axis] = it.strides[axis - 1] * it.extents[axis];
        it.box[axis] = 1 + next_random(seed) % (most - (it.rank == 3));
        it.steps[axis] = next_random(seed) % 4 ? 1 : 2 + next_random(seed) % 2;
        it.corner[axis] = (int)(next_random(seed) % 2) - (!stores && !(next_random(seed) % 4));
        it.tile_size *= (it.box[axis] + it.steps[axis] - 1) / it.steps[axis];
    }
    return it;
}

/* Builds the map in shared memory, and puts it where the driver's would be. */
static void write_map(FILE *out, const struct tensor *it)
{
    const char *start = "@is_first tensormap.replace.tile";
    fputs("mov.u32 to, edited; mad.lo.u32 n, thread, 4, to; setp.lt.u32 p, thread, 32; @p st.shared.b32 [n], 0; "
          "bar.sync 0;\n",
          out);
    fprintf(out, "%s.global_address.shared::cta.b1024.b64 [to], out;\n", start);
    const char *const fields[] = {"rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode"};
    const unsigned values[] = {it->rank - 1, elements[it->element].code, 0, it->swizzle, it->fills_nan};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fprintf(out, "%s.%s.shared::cta.b1024.b32 [to], %u;\n", start, fields[i], values[i]);
    for (unsigned axis = 0; axis < it->rank; axis++) {
        fprintf(out, "%s.box_dim.shared::cta.b1024.b32 [to], %u, %u;\n", start, axis, it->box[axis]);
        fprintf(out, "%s.global_dim.shared::cta.b1024.b32 [to], %u, %u;\n", start, axis, (unsigned)it->extents[axis]);
        fprintf(out, "%s.element_stride.shared::cta.b1024.b32 [to], %u, %u;\n", start, axis, it->steps[axis]);
        if (axis)
            fprintf(out, "%s.global_stride.shared::cta.b1024.b64 [to], %u, %u;\n", start, axis - 1,
                    (unsigned)it->strides[axis - 1]);
    }
    fputs("mad.wide.u32 in, block, 128, in; bar.sync 0;\n"
          "@p tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [in], [to], 128;\n"
          "bar.sync 0; fence.proxy.tensormap::generic.acquire.gpu [in], 128;\n",
          out);
}

/* The second block of the first cluster copies. A tile may start at any 128 bytes of a swizzle's pattern. */
static void write_tile_kernel(FILE *out, const struct opcode *op, const struct tensor *it, bool stores,
                              unsigned variant)
{
    char corner[64], *end = corner;
    for (unsigned axis = 0; axis < it->rank; axis++)
        end += sprintf(end, "%s%d", axis ? ", " : "", it->corner[axis]);
    const char *policy = strstr(op->text, "cache_hint") ? ", policy" : "";
    fprintf(out,
            PTX_HEADER_90A START(
                ".reqnctapercluster 2") ".shared .align 1024 .b8 tile[%d]; .shared .align 128 .b8 edited[128];\n"
                                        "setp.ge.u32 p, block, 2; @p ret; mad.wide.u32 own, thread, 16, out; mov.u32 "
                                        "from, tile; mad.lo.u32 from, thread, 16, from;\n",
            TILE_ROOM);
    for (int at = 0; at < TILE_ROOM; at += 16 * THREADS)
        fprintf(out, "ld.global.v2.b64 {v0, v1}, [own+%d]; st.shared.v2.b64 [from+%d], {v0, v1};\n", TENSOR_SIZE + at,
                at);
    if (variant % 2)
        write_map(out, it);
    fprintf(out, MEET "setp.eq.u32 p, block, %d; and.pred is_first, is_first, p; mov.b16 mask, 3;\n", 1);
    unsigned start = variant % 3 ? 0 : 384;
    if (stores) {
        fprintf(out,
                "@is_first %s [in, {%s}], [tile+%u]%s; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;\n}\n",
                op->text, corner, start, policy);
        return;
    }
    fprintf(out,
            "@is_first %s [tile+%u], [in, {%s}], [barrier]%s%s;\n"
            "setp.%s.u32 p, block, 1; @!p bra done; setp.eq.u32 p, thread, 0;\n"
            "@p mbarrier.arrive.expect_tx.shared.b64 _, [barrier], %u;\n" WAIT "done:\n" MEET
            "setp.ne.u32 p, block, %d; @p ret;\n",
            op->text, start, corner, has(op, MOD_multicast) ? ", mask" : "", policy,
            has(op, MOD_multicast) ? "le" : "eq", it->tile_size, !has(op, MOD_multicast));
    for (int at = 0; at < TILE_ROOM; at += 16 * THREADS)
        fprintf(out, "ld.shared.v2.b64 {v0, v1}, [from+%d]; st.global.v2.b64 [own+%d], {v0, v1};\n", at,
                TENSOR_SIZE + at);
    fputs("}\n", out);
}

/* The output has the tensor, and then the tile's room. Odd variants make their map in the kernel. */
static void run_tile_case(const char *opcode, unsigned variant)
{
    static uint8_t bytes[TENSOR_SIZE + TILE_ROOM];
    _Alignas(128) CUtensorMap maps[2] = {0};
    char *text, name[NAME_SIZE];
    size_t text_size;
    struct opcode op;
    must(!ptx_decode_opcode(opcode, &op), opcode);
    bool stores = strstr(opcode, "bulk_group");
    struct tensor it = draw_tensor(&op, stores, &(uint64_t){seed_of(opcode, variant)});
    const struct ptx_type *type = ptx_find_type(ptx_text_of(elements[it.element].type));
    fill_values(bytes, TENSOR_SIZE, type, true);
    fill_values(bytes + TENSOR_SIZE, TILE_ROOM, type, false);
    CUdeviceptr results = upload(bytes, sizeof bytes);
    if (variant % 2 == 0)
        DRIVER(cuTensorMapEncodeTiled(maps, it.element, it.rank,
                                      (void *)results, /* NOLINT(performance-no-int-to-ptr) */
                                      it.extents, it.strides, it.box, it.steps, 0, it.swizzle, 0, it.fills_nan));
    FILE *out = open_memstream(&text, &text_size);
    write_tile_kernel(out, &op, &it, stores, variant);
    fclose(out);
    CUdeviceptr in = upload(maps, sizeof maps);
    run_kernel(text, in, results);
    snprintf(name, sizeof name, "%.100s type %u, swizzle %u, %u of %u from %d #%u", opcode, it.element, it.swizzle,
             it.box[0], (unsigned)it.extents[0], it.corner[0], variant);
    visit_bytes(name, results + (stores ? 0 : TENSOR_SIZE), stores ? TENSOR_SIZE : TILE_ROOM, NULL, 0);
    DRIVER(cuMemFree(in));
    DRIVER(cuMemFree(results));
    free(text);
}

void run_copy_cases(void)
{
    for (const struct form *form = ptx_async_copy_forms; form->pattern; form++)
        if (strncmp(form->signature, "[] ", 3) == 0 && form->run != ptx_do_nothing)
            spell_form(form,
                       strstr(form->pattern, "ca|cg")    ? 9
                       : strstr(form->pattern, "reduce") ? 1
                                                         : 2,
                       run_copy_case);
    for (const struct form *form = ptx_tensor_copy_forms; form->pattern; form++)
        if (strstr(form->signature, "[t") && form->run != ptx_do_nothing)
            spell_form(form, strstr(form->pattern, "reduce") ? 2 : 10, run_tile_case);
}
