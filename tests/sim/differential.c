/*
 * The differential test: the same seeded cases on a GPU and on the simulator.
 *
 *     differential record FILE     writes all results; run it on the GPU
 *     differential compare FILE    compares with them; run it under gpuc-sim
 *     differential digest          prints a checksum of the exact results of each instruction
 *     differential print           prints the cases' PTX, and runs none
 *
 * A last argument chooses one group of cases: instructions, textures, matrices or copies.
 *
 * hopper.txt holds an H100's checksums, so that the simulator is held to them where there is no GPU.
 */
#include "differential.h"

#include "isa/floats.h"

#include <math.h>
#include <stdlib.h>

static case_visitor *visit;
static bool only_prints;

void must(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "%s gave error %d\n", call, result);
        exit(1);
    }
}

CUdeviceptr upload(const void *data, size_t size)
{
    CUdeviceptr address;
    DRIVER(cuMemAlloc(&address, size));
    if (data)
        DRIVER(cuMemcpy(address, (uintptr_t)data, size));
    else
        DRIVER(cuMemsetD8Async(address, 0, size, NULL));
    return address;
}

void run_kernel(const char *text, uint64_t first, uint64_t second)
{
    static char log[4096];
    if (only_prints) {
        fputs(text, stdout);
        return;
    }
    CUmodule module;
    CUfunction kernel;
    CUresult result = raw.cuModuleLoadDataEx(
        &module, text, 2, (CUjit_option[]){CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
        (void *[]){log, (void *)sizeof log}); /* NOLINT(performance-no-int-to-ptr) */
    must(result, log);
    DRIVER(cuModuleGetFunction(&kernel, module, "run"));
    DRIVER(cuLaunchKernel(kernel, ROWS / 128, 1, 1, 128, 1, 1, 0, NULL, (void *[]){&first, &second}, NULL));
    DRIVER(cuStreamSynchronize(NULL));
    DRIVER(cuModuleUnload(module));
}

void visit_bytes(const char *name, CUdeviceptr results, size_t size, const struct ptx_type *type, double tolerance)
{
    static struct test_case it;
    for (size_t at = 0, room = sizeof it.outcome.words; at < size; at += room) {
        it = (struct test_case){.tolerance = tolerance, .type = type};
        snprintf(it.outcome.name, NAME_SIZE, "%s", name);
        DRIVER(cuMemcpy((uintptr_t)it.outcome.words, results + at, size - at < room ? size - at : room));
        visit(&it);
    }
}

static bool is_approximate(const struct test_case *it)
{
    return it->op ? has(it->op, MOD_approx) || has(it->op, MOD_full) : it->tolerance > 0;
}

static bool is_named(const struct opcode *op, const char *name)
{
    return strncmp(op->text, name, strlen(name)) == 0;
}

/* The error that the PTX manual allows. It states none for the sine of a large angle. */
static double allowed_error(const struct opcode *op, const struct ptx_type *type, double input, double value)
{
    double least = ldexp(1, 2 - (1 << (type->exponent_bits - 1)) - (has(op, MOD_ftz) ? 0 : (int)type->fraction_bits));
    if (is_named(op, "sin") || is_named(op, "cos"))
        return fabs(input) <= 2 * M_PI ? exp2(-20.5) : fabs(input) <= 100 * M_PI ? exp2(-14.7) : INFINITY;
    if (is_named(op, "lg2"))
        return exp2(-22) * fmax(1, fabs(value));
    if (type->bits == 16)
        return is_named(op, "tanh") ? exp2(-(int)type->fraction_bits - 1)
                                    : least + fabs(value) * exp2(0.1 - type->fraction_bits);
    double relative = is_named(op, "tanh") ? exp2(-11)
                      : type == &ptx_f32   ? exp2(-22)
                      : has(op, MOD_ftz)   ? exp2(-19)
                                           : exp2(-51);
    return 2 * least + fabs(value) * relative;
}

static bool is_close(const struct test_case *it, int row, const uint64_t *one, const uint64_t *other)
{
    const struct ptx_type *whole = it->op     ? it->op->types[0]
                                   : it->type ? it->type
                                              : &ptx_f32,
                          *type = whole->element ? whole->element : whole;
    for (unsigned bit = 0; bit < (it->op ? whole->bits : 128); bit += type->bits) {
        double a = ptx_float_value(one[bit / 64] >> bit % 64, type),
               b = ptx_float_value(other[bit / 64] >> bit % 64, type);
        double allowed =
            it->op ? allowed_error(it->op, type, ptx_float_value(it->inputs[0][row] >> bit, type), b) : it->tolerance;
        if (a != b && !(isnan(a) && isnan(b)) && !(isfinite(a) && isfinite(b) && fabs(a - b) <= allowed))
            return false;
    }
    return true;
}

/* Which of several .f64 NaNs comes through depends on the order that the assembler gives the operands. */
static void forget_unspecified(struct test_case *it)
{
    for (int row = 0; it->op && it->op->types[0] == &ptx_f64 && row < ROWS; row++) {
        int nans = 0;
        for (int i = 0; i < 3; i++)
            nans += it->inputs[i] && isnan(as_f64(it->inputs[i][row]));
        for (int half = 0; half < 2 && nans > 1 && it->op->signature[strlen(it->op->signature) - 1] != 'd'; half++)
            if (isnan(as_f64(it->outcome.words[row][half])))
                it->outcome.words[row][half] = F64_NAN;
    }
}

static FILE *file;
static unsigned case_count, approximate_count, wrong_count;

static void record(struct test_case *it)
{
    forget_unspecified(it);
    must(fwrite(&it->outcome, sizeof it->outcome, 1, file) != 1, "writing the results");
    case_count++;
}

static void compare(struct test_case *it)
{
    static struct outcome expected;
    must(fread(&expected, sizeof expected, 1, file) != 1 || strcmp(expected.name, it->outcome.name) != 0,
         "reading the results of the same case");
    forget_unspecified(it);
    int wrong = 0, shown = 0;
    for (int row = 0; row < ROWS; row++) {
        const uint64_t *got = it->outcome.words[row];
        if (is_approximate(it) ? !is_close(it, row, expected.words[row], got)
                               : memcmp(got, expected.words[row], 16) != 0)
            shown = wrong++ % 2 ? shown : row;
    }
    case_count++;
    approximate_count += is_approximate(it);
    if (!wrong)
        return;
    wrong_count++;
    printf("%s: %d rows differ. From", expected.name, wrong);
    for (int i = 0; i < 4 && it->inputs[i]; i++)
        printf(" %llx", (unsigned long long)it->inputs[i][shown]);
    printf(" comes %llx %llx, not %llx %llx\n", (unsigned long long)it->outcome.words[shown][0],
           (unsigned long long)it->outcome.words[shown][1], (unsigned long long)expected.words[shown][0],
           (unsigned long long)expected.words[shown][1]);
}

static struct digest {
    char name[16];
    unsigned count;
    uint64_t sum;
} digests[256];

static void add_to_digest(struct test_case *it)
{
    if (is_approximate(it))
        return;
    forget_unspecified(it);
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(it->outcome.name, ". "), it->outcome.name);
    if (!it->op && strstr(it->outcome.name, "async."))
        snprintf(name, sizeof name, "%s",
                 strstr(it->outcome.name, ".tensor.") ? "tensor"
                 : *name == 'w'                       ? "wgmma"
                                                      : "async");
    struct digest *digest = digests;
    while (digest->count && strcmp(digest->name, name) != 0)
        digest++;
    memcpy(digest->name, name, sizeof name);
    digest->count++;
    for (int i = 0; i < 2 * ROWS; i++)
        digest->sum = next_random(&(uint64_t){digest->sum ^ it->outcome.words[i / 2][i % 2]});
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    bool records = strcmp(mode, "record") == 0, compares = strcmp(mode, "compare") == 0;
    int needed = records || compares ? 3 : 2;
    only_prints = strcmp(mode, "print") == 0;
    if (argc < needed || argc > needed + 1 || (needed == 2 && !only_prints && strcmp(mode, "digest") != 0))
        return fputs("usage: differential (record FILE | compare FILE | digest | print) [GROUP]\n", stderr), 2;
    if (needed == 3 && !(file = fopen(argv[2], records ? "wb" : "rb")))
        return perror(argv[2]), 1;
    CUcontext context;
    must(!raw_load(), "loading the driver");
    DRIVER(cuInit(0));
    DRIVER(cuDevicePrimaryCtxRetain(&context, 0));
    DRIVER(cuCtxPushCurrent(context));
    visit = records ? record : compares ? compare : add_to_digest;
    const char *group = argv[needed];
    if (!group || strcmp(group, "instructions") == 0)
        run_instruction_cases(visit);
    if (!group || strcmp(group, "textures") == 0)
        run_texture_cases(visit);
    if (!group || strcmp(group, "matrices") == 0)
        run_matrix_cases();
    if (!group || strcmp(group, "copies") == 0)
        run_copy_cases();
    for (const struct digest *it = digests; it->count && !only_prints; it++)
        printf("%s %u %016llx\n", it->name, it->count, (unsigned long long)it->sum);
    if (compares)
        printf("%u cases of %d rows, %u of them approximate: %u differ\n", case_count, ROWS, approximate_count,
               wrong_count);
    return (file && fclose(file) != 0) || wrong_count;
}
