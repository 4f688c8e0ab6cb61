/*
 * Each form of the matrix instructions. Where all sums are exact, the results must have a device's bits. Where they are
 * not, they must keep within the error of a sum in the results' type.
 */
#include "differential.h"

#include "isa/floats.h"
#include "isa/matrix.h"

#include <math.h>
#include <stdlib.h>

enum { REGION = 64 << 10, SHARED_SIZE = 48 << 10, SHARED_B = 16 << 10, THREADS = 128 };
enum data { EXACT, SPECIAL, INEXACT, KINDS_OF_DATA };

/* The operands' values: A, B and C. */
static uint8_t inputs[3][REGION];

struct writer {
    FILE *out;
    struct opcode op;
    uint64_t seed;
    char detail[64];
};

static unsigned draw(struct writer *writer, unsigned count)
{
    return next_random(&writer->seed) % count;
}

/* A is zeros with a few extremes, and B has only ones, so that no sum depends on its order. */
static uint64_t special_value(struct writer *writer, const struct ptx_type *type, enum role role)
{
    uint64_t sign = draw(writer, 2) * sign_bit(type), unit = type == &ptx_tf32 ? 1 << 13 : 1;
    if (role == ROLE_B)
        return sign | ptx_round(1, type, ROUND_EVEN, false);
    if (role == ROLE_C || draw(writer, 64))
        return sign;
    return sign | (uint64_t[]){unit, 3 * unit, ptx_round(INFINITY, type, ROUND_EVEN, false),
                               canonical_nan(type)}[draw(writer, type == &ptx_f64 ? 3 : 4)];
}

static uint64_t value_of(struct writer *writer, const struct ptx_type *type, enum role role, enum data data)
{
    if (type->kind != KIND_FLOAT)
        return role == ROLE_C && data == SPECIAL ? INT32_MAX + (uint64_t)draw(writer, 4096) - 2048
                                                 : next_random(&writer->seed);
    if (data == SPECIAL)
        return special_value(writer, type, role);
    double value =
        data == EXACT ? ((double)draw(writer, 9) - 4) / 2 : ldexp((double)(int64_t)next_random(&writer->seed), -63);
    return ptx_round(value, type, ROUND_EVEN, false) | (type == &ptx_tf32 ? draw(writer, 1 << 13) : 0);
}

static void make_inputs(struct writer *writer, enum data data)
{
    for (enum role role = ROLE_A; role <= ROLE_C; role++) {
        const struct ptx_type *type = writer->op.types[1] ? ptx_type_of(&writer->op, role) : &ptx_u64;
        for (unsigned at = 0, size = (type->bits + 7) / 8; at < REGION; at += size)
            memcpy(&inputs[role - ROLE_A][at], &(uint64_t){value_of(writer, type, role, data)}, size);
    }
}

/* The shared memory has A's values, and then B's. */
static void begin_kernel(struct writer *writer)
{
    fprintf(writer->out,
            PTX_HEADER_90A
            ".entry run(.param .u64 inputs, .param .u64 outputs) {\n"
            ".reg .b32 thread, warp, n, word, near; .reg .b64 in, out, at, own, a, b; .reg .pred p;\n"
            ".shared .align 1024 .b8 tiles[%d];\n"
            "mov.u32 n, %%ctaid.x; setp.ne.u32 p, n, 0; @p ret;\n"
            "mov.u32 thread, %%tid.x; shr.u32 warp, thread, 5;\n"
            "ld.param.u64 in, [inputs]; ld.param.u64 out, [outputs]; shl.b32 n, thread, 2;\n"
            "fill: setp.ge.u32 p, n, %d; selp.u32 word, %d, 0, p; add.u32 word, word, n; cvt.u64.u32 at, word;\n"
            "add.u64 at, at, in; ld.global.b32 word, [at]; mov.u32 near, tiles; add.u32 near, near, n;\n"
            "st.shared.b32 [near], word; add.u32 n, n, %d; setp.lt.u32 p, n, %d; @p bra fill;\n"
            "fence.proxy.async; bar.sync 0;\n",
            SHARED_SIZE, SHARED_B, REGION, 4 * THREADS, SHARED_SIZE);
}

static unsigned register_size(const struct writer *writer)
{
    return writer->op.types[0] == &ptx_f64 ? 8 : 4;
}

/* The shortest list that the opcode takes as that operand. */
static unsigned length_of(const struct opcode *op, unsigned operand)
{
    unsigned count = 1;
    while (!ptx_list_fits(op, operand, &(struct operand){.count = count}))
        count++;
    return count;
}

/* Declares a list of registers, fills it from a role's values, and gives it in braces. */
static char *make_list(struct writer *writer, enum role role, unsigned count)
{
    static char lists[4][8 * PTX_MAX_LIST];
    char name = "dxyc"[role], *end = lists[role];
    unsigned size = register_size(writer);
    fprintf(writer->out, ".reg .b%u %c<%u>; mad.wide.u32 own, thread, %u, in;\n", 8 * size, name, count, size);
    for (unsigned i = 0; i < count; i++) {
        fprintf(writer->out, "ld.global.b%u %c%u, [own+%u];\n", 8 * size, name, i,
                (role ? role - ROLE_A : 2) * REGION + i * size * THREADS);
        end += sprintf(end, "%c%c%u", i ? ',' : '{', name, i);
    }
    memcpy(end, "}", 2);
    return lists[role];
}

/* Gives their size. */
static size_t store_results(struct writer *writer, unsigned count)
{
    unsigned size = register_size(writer);
    fprintf(writer->out, "mad.wide.u32 own, thread, %u, out;\n", size);
    for (unsigned i = 0; i < count; i++)
        fprintf(writer->out, "st.global.b%u [own+%u], d%u;\n", 8 * size, i * size * THREADS, i);
    return (size_t)count * size * THREADS;
}

/* wmma may hold an element twice, so its factors come from its own loads. */
static size_t write_product(struct writer *writer)
{
    const struct opcode *op = &writer->op;
    const char *lists[4];
    for (enum role role = 0; role <= ROLE_C; role++)
        lists[role] = make_list(writer, role, length_of(op, role));
    for (enum role role = ROLE_A; role <= ROLE_B && has(op, MOD_wmma); role++)
        fprintf(writer->out,
                "mad.wide.u32 at, warp, 4096, in; wmma.load.%c.sync.aligned.%s.m%un%uk%u.%s %s, [at+%d];\n",
                "dab"[role], op -> is_column_major[role == ROLE_B] ? "col" : "row", op->shape[0], op->shape[1],
                op->shape[2], ptx_type_of(op, role)->name, lists[role], role == ROLE_B ? REGION : 0);
    fprintf(writer->out, "%s %s, %s, %s, %s;\n", op->text, lists[0], lists[1], lists[2], lists[3]);
    return store_results(writer, length_of(op, ROLE_D));
}

/* Each warp has 4 KiB. For ldmatrix and stmatrix, the lanes name its rows out of order. */
static size_t write_move(struct writer *writer)
{
    const struct opcode *op = &writer->op;
    bool stores = op->signature[0] == '[', is_global = op->space == SPACE_GLOBAL || (!op->space && has(op, MOD_wmma));
    unsigned count = length_of(op, stores);
    const char *list = make_list(writer, ROLE_D, count);
    fprintf(writer->out, "mov.u64 at, %s; mad.wide.u32 at, warp, 4096, at;\n",
            !is_global ? "tiles"
            : stores   ? "out"
                       : "in");
    if (!has(op, MOD_wmma))
        fputs("mul.lo.u32 n, thread, 37; and.b32 n, n, 127; mad.wide.u32 at, n, 16, at;\n", writer->out);
    if (!is_global && !op->space)
        fputs("cvta.shared.u64 at, at;\n", writer->out);
    bool has_stride = has(op, MOD_wmma) && draw(writer, 2);
    fprintf(writer->out, "%s %s, %s%s;\n", op->text, stores ? "[at]" : list, stores ? list : "[at]",
            !has_stride               ? ""
            : op->types[0]->bits < 16 ? ", 64"
            : op->types[0]->bits < 32 ? ", 48"
                                      : ", 32");
    if (!stores)
        return store_results(writer, count);
    fputs("bar.sync 0; mov.u64 at, tiles; mad.wide.u32 at, thread, 4, at; mad.wide.u32 own, thread, 4, out;\n",
          writer->out);
    for (unsigned at = 0; at < 4 * 4096 && !is_global; at += 4 * THREADS)
        fprintf(writer->out, "ld.shared.b32 word, [at+%u]; st.global.b32 [own+%u], word;\n", at, at);
    return 4 * 4096;
}

/* `room` is how many bytes the matrix may take. */
static void write_descriptor(struct writer *writer, const char *name, unsigned start, unsigned room, unsigned strips,
                             bool is_transposed)
{
    uint64_t mode = draw(writer, 4), width = mode ? 256 >> mode : 16, group = 8 * width;
    uint64_t spread = 2 * strips * group + 2048 <= room ? 1 + draw(writer, 2) : 1, first_row = 0;
    uint64_t leading = !mode ? 128 : is_transposed ? 2 * group * spread : 16;
    uint64_t stride = !mode ? 256 * spread : is_transposed ? group : group * spread;
    if (mode && !is_transposed)
        start += 32 * draw(writer, width / 32);
    if (mode && strips < 32 && !draw(writer, 3)) {
        unsigned rows = draw(writer, 8);
        start += 128 * rows;
        first_row = draw(writer, 2) * rows;
    }
    fprintf(
        writer->out,
        "mov.u64 %s, tiles; add.u64 %s, %s, %u; and.b64 %s, %s, 0x3ffff; shr.u64 %s, %s, 4; or.b64 %s, %s, 0x%llx;\n",
        name, name, name, start, name, name, name, name, name, name,
        (unsigned long long)(leading / 16 << 16 | stride / 16 << 32 | first_row << 49 | mode << 62));
    size_t length = strlen(writer->detail);
    snprintf(writer->detail + length, sizeof writer->detail - length, " %s%s:%u+%u/%u", name, is_transposed ? "'" : "",
             (unsigned)width, start % 1024, (unsigned)first_row);
}

static size_t write_warpgroup_product(struct writer *writer)
{
    const struct opcode *op = &writer->op;
    bool has_shared_a = draw(writer, 2), can_transpose = op->types[ROLE_A]->bits == 16;
    bool transposes[] = {can_transpose && draw(writer, 2), can_transpose && draw(writer, 2)};
    unsigned count = length_of(op, ROLE_D);
    const char *d = make_list(writer, ROLE_D, count), *a = has_shared_a ? "a" : make_list(writer, ROLE_A, 4);
    if (has_shared_a)
        write_descriptor(writer, "a", 0, SHARED_B, 8, transposes[0]);
    write_descriptor(writer, "b", SHARED_B, SHARED_SIZE - SHARED_B, op->shape[1] / 8, transposes[1]);
    fprintf(writer->out, "setp.ne.u32 p, %u, 0; wgmma.fence.sync.aligned;\n%s %s, %s, b, p", draw(writer, 4), op->text,
            d, a);
    for (int i = 0; i < 2 && op->types[0]->kind == KIND_FLOAT; i++)
        fputs(draw(writer, 2) ? ", 1" : ", -1", writer->out);
    for (int i = !has_shared_a; i < 2 && can_transpose; i++)
        fprintf(writer->out, ", %d", transposes[i]);
    fputs(";\nwgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n", writer->out);
    return store_results(writer, count);
}

/* No term is above 1. With 8-bit floats, the manual promises less than .f32's precision. */
static double tolerance_of(const struct opcode *op)
{
    unsigned bits = op->types[0] == &ptx_f16 || ptx_type_of(op, ROLE_A)->bits == 8 ? 11 : 24;
    return op->types[0]->kind != KIND_FLOAT || op->types[0] == &ptx_f64 ? 0 : ldexp(op->shape[2] + 1, 2 - (int)bits);
}

static void run_case(const char *opcode, unsigned variant)
{
    char *text, name[NAME_SIZE];
    size_t text_size;
    struct writer writer = {open_memstream(&text, &text_size), .seed = seed_of(opcode, variant)};
    must(!ptx_decode_opcode(opcode, &writer.op), opcode);
    const struct opcode *op = &writer.op;
    enum data data = variant < KINDS_OF_DATA ? variant : EXACT;
    make_inputs(&writer, data);
    begin_kernel(&writer);
    size_t size = has(op, MOD_wgmma) ? write_warpgroup_product(&writer)
                  : op->types[1]     ? write_product(&writer)
                                     : write_move(&writer);
    fputs("}\n", writer.out);
    fclose(writer.out);
    snprintf(name, sizeof name, "%.90s%s #%u", opcode, writer.detail, variant);
    CUdeviceptr in = upload(inputs, sizeof inputs), out = upload(NULL, size);
    run_kernel(text, in, out);
    visit_bytes(name, out, size, op->types[0], data == INEXACT && op->types[1] ? tolerance_of(op) : 0);
    DRIVER(cuMemFree(in));
    DRIVER(cuMemFree(out));
    free(text);
}

static void run_with_width(const char *opcode, unsigned variant)
{
    static const unsigned widths[] = {8, 16, 24, 32, 48, 64, 112, 256};
    const char *sign = strchr(opcode, '#');
    char spelled[NAME_SIZE];
    snprintf(spelled, sizeof spelled, "%.*s%u%s", (int)(sign - opcode), opcode,
             widths[next_random(&(uint64_t){seed_of(opcode, variant)}) % COUNT_OF(widths)], sign + 1);
    run_case(spelled, variant);
}

void run_matrix_cases(void)
{
    const struct form *lists[] = {ptx_matrix_forms, ptx_wmma_forms, ptx_wgmma_forms};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct form *form = lists[i]; form->pattern; form++)
            if (strchr(form->pattern, '#'))
                spell_form(form, strstr(form->pattern, "k16") ? 24 : 6, run_with_width);
            else if (strchr(form->signature, '#'))
                spell_form(form, strchr(form->signature, '[') ? 1 : KINDS_OF_DATA, run_case);
}
