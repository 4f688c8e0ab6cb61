/*
 * Spells out the simulator's own table of forms, so that no form that it accepts goes untested. Each case loads its
 * sources, runs one instruction, and stores 16 bytes of results, then 16 of a second predicate, the carry or memory.
 */
#include "differential.h"

#include "isa/isa.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH = 64, MAX_TYPES = 40, MAX_GROUPS = 16, MAX_CHOICES = 16, ROW_SIZE = 32 };

static struct {
    const struct ptx_type *types[MAX_TYPES];
    uint64_t values[MAX_TYPES][COLUMNS][COLUMN_SIZE];
} pool;

static struct {
    struct test_case cases[BATCH];
    struct opcode ops[BATCH];
    char opcodes[BATCH][NAME_SIZE];
    int count;
    FILE *out;
    char *text;
    size_t size;
    case_visitor *visit;
} batch;

static bool has_any(const char *text, const char *words)
{
    struct ptx_text list = ptx_text_of(words), word;
    while (ptx_split(&list, ' ', &word))
        if (memmem(text, strlen(text), word.start, word.length))
            return true;
    return false;
}

static const uint64_t *column_of(const struct ptx_type *type, int column)
{
    int index = 0;
    while (pool.types[index] && pool.types[index] != type)
        index++;
    if (!pool.types[index])
        make_values(pool.types[index] = type, pool.values[index]);
    return pool.values[index][column];
}

static void run_batch(void)
{
    static uint64_t results[BATCH][ROWS][ROW_SIZE / 8];
    if (!batch.count)
        return;
    fputs("}\n", batch.out);
    fclose(batch.out);
    CUdeviceptr in = upload(pool.values, sizeof pool.values),
                out = upload(memset(results, 0, sizeof results), sizeof results);
    run_kernel(batch.text, in, out);
    DRIVER(cuMemcpy((uintptr_t)results, out, sizeof results));
    DRIVER(cuMemFree(in));
    DRIVER(cuMemFree(out));
    free(batch.text);
    for (int i = 0; i < batch.count; i++) {
        for (int row = 0; row < ROWS; row++)
            for (size_t half = 0; half < 2; half++)
                batch.cases[i].outcome.words[row][half] =
                    results[i][row][2 * half] ^ results[i][row][2 * half + 1] * 0x9e3779b97f4a7c15;
        batch.visit(&batch.cases[i]);
    }
    batch.count = 0;
}

static void begin_batch(void)
{
    batch.out = open_memstream(&batch.text, &batch.size);
    fprintf(batch.out,
            PTX_HEADER
            ".entry run(.param .u64 inputs, .param .u64 outputs) {\n"
            ".reg .b32 row, word; .reg .b64 in, out, in_shared, in_local, at, policy, low, high;\n"
            ".shared .align 16 .b8 slots[%d]; .local .align 16 .b8 slot[16];\n"
            "mov.u32 row, %%ctaid.x; mov.u32 word, %%tid.x; mov.u64 in_shared, slots; mov.u64 in_local, slot;\n"
            "mad.wide.u32 in_shared, word, 16, in_shared; mad.lo.u32 row, row, 128, word;\n"
            "ld.param.u64 in, [inputs]; mad.wide.u32 in, row, 8, in;\n"
            "ld.param.u64 out, [outputs]; mad.wide.u32 out, row, %d, out;\n"
            "createpolicy.fractional.L2::evict_last.b64 policy;\n",
            128 * 16, ROW_SIZE);
}

/* One case that is being written. */
struct writer {
    struct test_case *it;
    const struct opcode *op;
    uint64_t seed;
    FILE *operands, *after;
    long out; /* its offset in the output */
    int source_count, column;
    int negated; /* which operand of a vmad */
};

static bool choose(struct writer *writer)
{
    return next_random(&writer->seed) % 2;
}

static void declare(const char *name, unsigned bits)
{
    if (bits == 1)
        fprintf(batch.out, ".reg .pred %s;\n", name);
    else
        fprintf(batch.out, ".reg .b%u %s;\n", bits, name);
}

static void load(const char *name, unsigned bits, const uint64_t *value)
{
    long offset = (const char *)value - (const char *)pool.values;
    if (bits == 1)
        fprintf(batch.out, "ld.global.u32 word, [in+%ld]; setp.ne.u32 %s, word, 0;\n", offset, name);
    else if (bits == 128)
        fprintf(batch.out, "ld.global.b64 low, [in+%ld]; mov.b128 %s, {low, low};\n", offset, name);
    else
        fprintf(batch.out, "ld.global.b%u %s, [in+%ld];\n", bits, name, offset);
}

static void store(FILE *out, const char *name, unsigned bits, long offset)
{
    if (bits == 1)
        fprintf(out, "selp.u32 word, 1, 0, %s; st.global.u32 [out+%ld], word;\n", name, offset);
    else
        fprintf(out, "st.global.b%u [out+%ld], %s;\n", bits, offset, name);
}

static const uint64_t *next_column(struct writer *writer, const struct ptx_type *type)
{
    int index = writer->column++ % 4;
    return writer->it->inputs[index] = column_of(type, writer->source_count == 1 ? SOLO : index);
}

static void write_selector(struct writer *writer, bool is_destination)
{
    static const char *const scalar[] = {".b0", ".b1", ".b2", ".b3", ".h0", ".h1"};
    static const char *const masks[2][3] = {{".h0", ".h1", ".h10"}, {".b20", ".b3", ".b310"}};
    const char *text = writer->op->text;
    char last = text[strcspn(text, ".") - 1];
    uint64_t number = next_random(&writer->seed);
    if (last != '2' && last != '4') {
        fputs(choose(writer) && !is_destination ? scalar[number % 6] : "", writer->operands);
    } else if (choose(writer) && is_destination) {
        fputs(masks[last == '4'][number % 3], writer->operands);
    } else if (choose(writer) && !is_destination) {
        fputs(last == '2' ? ".h" : ".b", writer->operands);
        for (int i = 0; i < last - '0'; i++, number /= 8)
            fputc('0' + (int)(number % (last == '2' ? 4 : 8)), writer->operands);
    }
}

static void write_value(struct writer *writer, const struct operand_rule *rule, int index)
{
    const struct opcode *op = writer->op;
    unsigned count = rule->shape == 'v' ? op->vector : 1, bits = rule->type->bits;
    bool is_widened = rule->may_be_wider && rule->type->kind != KIND_FLOAT && count == 1 && bits < 32 &&
                      choose(writer) && !strstr(op->text, "bf16");
    bits = is_widened ? 32 : bits == 8 ? 16 : bits;
    const uint64_t *values = rule->is_destination ? NULL : next_column(writer, rule->type);
    bool is_product = strncmp(op->text, "vmad", 4) == 0;
    if (is_product && index && !has(op, MOD_po) && index == writer->negated)
        fputc('-', writer->operands);
    fputs(count > 1 ? "{" : bits == 1 && values && choose(writer) ? "!" : "", writer->operands);
    for (unsigned i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "x%d_%u", index, i);
        declare(name, bits);
        if (values)
            load(name, bits, values + i);
        else
            store(writer->after, name, bits, writer->out + i * bits / 8);
        fprintf(writer->operands, "%s%s", i ? ", " : "", name);
    }
    fputs(count > 1 ? "}" : "", writer->operands);
    if (rule->has_selector && !(is_product && index == 3))
        write_selector(writer, rule->is_destination);
    if (rule->has_second) {
        declare("second", 1);
        fputs("|second", writer->operands);
        store(writer->after, "second", 1, writer->out + 16);
    }
}

/* The thread's own 16 bytes, which are filled before and kept afterwards. A generic address may be of any kind. */
static void write_address(struct writer *writer)
{
    const struct opcode *op = writer->op;
    const struct ptx_type *type = op->types[0];
    bool may_be_shared = op->vector == 1 && !has_any(op->text, "L1 L2 mmio");
    bool is_shared =
        op->space == SPACE_SHARED || op->space == SPACE_CLUSTER || (!op->space && may_be_shared && choose(writer));
    if (has_any(op->text,
                ".nc ldu")) { /* which may not read what the kernel has written; ldu's lanes share an address */
        fprintf(batch.out, "%s add.u64 at, at, %td; and.b64 at, at, -16;\n",
                has_any(op->text, "ldu") ? "ld.param.u64 at, [inputs];" : "mov.u64 at, in;",
                (const char *)(next_column(writer, type) + next_random(&writer->seed) % 4) - (char *)pool.values);
        fputs("[at]", writer->operands);
        return;
    }
    const char *space = is_shared ? "shared" : op->space == SPACE_LOCAL ? "local" : "global";
    if (*space == 'g')
        fprintf(batch.out, "add.u64 at, out, %ld;\n", writer->out + 16);
    else
        fprintf(batch.out, "mov.u64 at, in_%s;\n", space);
    const uint64_t *values = next_column(writer, type);
    unsigned bits = type->bits < 64 ? type->bits : 64;
    for (unsigned i = 0; i < 128 / bits; i++) {
        load("low", 64, values + (type->bits == 128 ? 0 : i % PTX_MAX_VECTOR));
        fprintf(batch.out, "st.%s.b%u [at+%u], %s;\n", space, bits, i * bits / 8,
                i < op->vector || type->bits == 128 ? "low" : "0");
    }
    if (*space != 'g')
        fprintf(writer->after, "ld.%s.v2.b64 {low, high}, [in_%s]; st.global.v2.b64 [out+%ld], {low, high};\n", space,
                space, writer->out + 16);
    if (!op->space)
        fprintf(batch.out, "cvta.%s.u64 at, at;\n", space);
    fputs("[at]", writer->operands);
}

static bool is_left_out(const struct writer *writer, const struct operand_rule *rule)
{
    const struct opcode *op = writer->op;
    if (!rule->is_optional)
        return false;
    if (rule->type->bits == 1)
        return !has(op, MOD_and) && !has(op, MOD_or) && !has(op, MOD_xor);
    return rule->type->bits == 64 ? !strstr(op->text, "cache_hint") : !has(op, MOD_add);
}

static void write_operands(struct writer *writer)
{
    const struct opcode *op = writer->op;
    struct ptx_text words = ptx_text_of(op->signature), word;
    for (struct ptx_text rest = words; ptx_split(&rest, ' ', &word);)
        writer->source_count += word.start[0] != '=' && word.start[word.length - 1] != '?';
    for (int index = 0; ptx_split(&words, ' ', &word); index++) {
        struct operand_rule rule = ptx_operand_rule(op, word);
        if (is_left_out(writer, &rule))
            continue;
        fputs(index ? ", " : " ", writer->operands);
        if (!rule.type)
            write_address(writer);
        else if (rule.is_optional && rule.type->bits == 64)
            fputs("policy", writer->operands);
        else if (ptx_text_is(rule.word, "u8"))
            fprintf(writer->operands, "%u", (unsigned)next_random(&writer->seed) % 256);
        else if (!words.length && has(op, MOD_sync) && !has(op, MOD_aligned))
            fputs("0xffffffff", writer->operands);
        else
            write_value(writer, &rule, index);
    }
}

uint64_t seed_of(const char *opcode, unsigned variant)
{
    uint64_t seed = variant;
    for (const char *at = opcode; *at; at++)
        seed = seed * 131 + *at;
    return seed;
}

static void add_case(const char *opcode, unsigned variant)
{
    if (!batch.count)
        begin_batch();
    struct test_case *it = memset(&batch.cases[batch.count], 0, sizeof *it);
    struct opcode *op = &batch.ops[batch.count];
    snprintf(batch.opcodes[batch.count], NAME_SIZE, "%s", opcode);
    ptx_decode_opcode(batch.opcodes[batch.count], op);
    char operands[512], after[2048] = "";
    struct writer writer = {it,
                            it->op = op,
                            seed_of(opcode, variant),
                            fmemopen(operands, sizeof operands, "w"),
                            fmemopen(after, sizeof after, "w"),
                            .out = (long)batch.count * ROWS * ROW_SIZE};
    writer.negated = (int)(next_random(&writer.seed) % 4);
    fputs("{\n", batch.out);
    write_operands(&writer);
    fclose(writer.operands);
    fclose(writer.after);
    bool has_carry = has(op, MOD_cc) || has(op, MOD_addc) || has(op, MOD_subc) || has(op, MOD_madc);
    if (has_carry) {
        load("word", 32, column_of(ptx_find_type(ptx_text_of("pred")), 3));
        fputs("add.cc.u32 word, word, -1;\n", batch.out);
    }
    fprintf(batch.out, "%s%s;\n%s", opcode, operands, after);
    if (has_carry) {
        fputs("addc.u32 word, 0, 0;\n", batch.out);
        store(batch.out, "word", 32, writer.out + 16);
    }
    fputs("}\n", batch.out);
    snprintf(it->outcome.name, NAME_SIZE, "%.90s%.60s #%u", opcode, operands, variant);
    if (++batch.count == BATCH)
        run_batch();
}

/* The patterns of loads, stores and atomics take some qualifiers together that the assembler does not. */
static bool is_testable(const char *opcode)
{
    bool is_near = has_any(opcode, ".shared .local") && strncmp(opcode, "cp.", 3) != 0;
    return !has_any(opcode, ".param .const") && !(is_near && has_any(opcode, ".L1:: .L2::")) &&
           !(has_any(opcode, ".local") && has_any(opcode, ".volatile"));
}

struct group {
    struct ptx_text choices[MAX_CHOICES];
    unsigned count;
    bool is_crossed; /* with all others; or else it does not change the arithmetic, and one choice is drawn */
};

static unsigned read_groups(const char *pattern, struct group *groups)
{
    unsigned count = 0;
    for (struct ptx_text rest = ptx_text_of(pattern), text; ptx_split(&rest, ' ', &text);) {
        if (!text.length)
            continue;
        struct group *group = memset(&groups[count++], 0, sizeof *group);
        char copy[256];
        snprintf(copy, sizeof copy, "%.*s", (int)text.length, text.start);
        group->is_crossed = !has_any(copy, "relaxed| gpu| :: weak xor? tile?");
        if (text.start[text.length - 1] == '?') {
            text.length--;
            group->choices[group->count++] = ptx_text_of("");
        }
        while (ptx_split(&text, '|', &group->choices[group->count]))
            group->count++;
    }
    return count;
}

void spell_form(const struct form *form, unsigned variants, void (*add)(const char *opcode, unsigned variant))
{
    struct group groups[MAX_GROUPS];
    unsigned count = read_groups(form->pattern, groups), total = 1;
    for (unsigned i = 0; i < count; i++)
        total *= groups[i].is_crossed ? groups[i].count : 1;
    for (uint64_t number = 0, seed = total; number < (uint64_t)total * variants;) {
        char opcode[NAME_SIZE], *end = opcode;
        for (unsigned i = 0, rest = number / variants; i < count; i++) {
            struct ptx_text word =
                groups[i].choices[(groups[i].is_crossed ? rest : next_random(&seed)) % groups[i].count];
            rest /= groups[i].is_crossed ? groups[i].count : 1;
            end += sprintf(end, "%s%.*s", i && word.length ? "." : "", (int)word.length, word.start);
        }
        if (is_testable(opcode))
            add(opcode, number++ % variants);
    }
}

/* The others have no value to compare, or need a whole kernel around them; correct.cu has those. */
static bool computes_value(const struct form *form)
{
    bool is_legacy = strncmp(form->pattern, "shfl", 4) == 0 || strncmp(form->pattern, "vote", 4) == 0;
    return has_any(form->signature, "= v0 0+") && !has_any(form->pattern, "createpolicy") &&
           !(is_legacy && !strstr(form->pattern, "sync"));
}

void run_instruction_cases(case_visitor *visit)
{
    const struct form *lists[] = {ptx_integer_forms, ptx_bit_forms,     ptx_float_forms,
                                  ptx_compare_forms, ptx_convert_forms, ptx_video_forms,
                                  ptx_memory_forms,  ptx_atomic_forms,  ptx_collective_forms};
    batch.visit = visit;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct form *form = lists[i]; form->pattern; form++)
            if (computes_value(form))
                spell_form(form,
                           has_any(form->pattern, "lop3 atom") ? 8
                           : has_any(form->signature, ". []")  ? 2
                                                               : 1,
                           add_case);
    add_case("movmatrix.sync.aligned.m8n8.trans.b16", 0);
    run_batch();
}
