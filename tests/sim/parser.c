/* What the parser says of bad PTX. */
#include "engine/engine.h"
#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"
#define KERNEL(body) HEADER ".entry k() {\n.reg .b32 r<2>; .reg .b64 d; .reg .pred p;\n" body "\n}\n"

static void expect_log(const char *text, const char *words)
{
    struct ptx_program *program = ptx_program_new();
    assert_false(ptx_parse(program, text, "a.ptx") && ptx_link(program));
    if (!strstr(program->log, words))
        fail_msg("expected \"%s\" in: %s", words, program->log);
    ptx_program_free(program);
}

static void mistakes_are_named_with_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "line 1: expected '.version', but the text ends"},
        {KERNEL("add.u32 r0, r1, r2;"), "a.ptx, line 6: r2 is not declared"},
        {KERNEL("add.u32 r0, r1;"), "line 6: add.u32 needs more than 2 operands"},
        {KERNEL("add.u32 r0, r1, d;"), "line 6: add.u32 needs 32 bits where it has a register of 64"},
        {KERNEL("add.f32 r0, r1, 1;"), "line 6: an integer constant does not fit the type .f32"},
        {KERNEL("ld.v2.u32 r0, [d];"), "line 6: ld.v2.u32 cannot take an operand of 1 elements"},
        {KERNEL("mov.u32 r0, 1\nret;"), "line 7: expected ';', not 'ret'"},
        {KERNEL("mov.u32 r0, 1 / 0;"), "line 6: a constant is divided by zero"},
        {KERNEL("mov.u64 d, 0x10000000000000000;"), "line 6: '0x10000000000000000' is no number"},
        {KERNEL("@r0 ret;"), "line 6: r0 is not a predicate"},
        {KERNEL("{ inner: }\nbra inner;"), "line 7: there is no label inner"},
        {KERNEL(".reg .b32 d;"), "line 6: d was declared already, on line 5"},
        {KERNEL("/* open"), "line 6: this comment never ends"},
        {KERNEL("{"), "line 8: expected an instruction, a declaration or '}', but the text ends"},
        {HEADER "#define N 4\n", "line 4: '#' is for the C preprocessor"},
        {HEADER ".global .u8 a[2] = {1, 2, 3};", "line 4: there are more initial values than elements"},
        {HEADER ".extern .func f();\n.entry k() { call f; }", "line 5: f is not defined"},
        {HEADER ".func f(.reg .b32 x) {}\n.entry k() { call f; }", "line 5: this call does not fit"},
        {".version 8.0\r.target sm_75\r\n.address_size 32\n", "line 4: addresses must have 64 bits"},
        {KERNEL(".local .b8 big[524289];"), "local memory takes more than 512 KiB"},
        {HEADER ".entry k(.param .b8 big[32765]) {}", "parameters take more than 32764 bytes"},
        {HEADER ".global .b8 a[1 << 30][1 << 30];", "larger than 1 TiB"},
        {HEADER ".global .b8 a[][1 << 29] = {{1}, {2}};", "initialisers take more than 256 MiB"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_log(cases[i][0], cases[i][1]);
}

/* The start, and then one piece of text over and over. */
static void expect_refusal_of_many(const char *start, const char *before, bool is_numbered, const char *after,
                                   const char *words)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs(start, out);
    for (int i = 0; i <= PTX_MAX_REGISTERS; i++)
        is_numbered ? fprintf(out, "%s%d%s", before, i, after) : fputs(before, out);
    fclose(out);
    expect_log(text, words);
    free(text);
}

static void nesting_and_registers_have_limits(void **state)
{
    (void)state;
    expect_refusal_of_many(HEADER ".entry k() ", "{", false, "", "blocks are nested more than 128 deep");
    expect_refusal_of_many(HEADER ".global .u32 a = ", "(", false, "", "nested more than 128 deep");
    expect_refusal_of_many(HEADER ".global .u32 a = ", "1 ? 1 :", false, "", "nested more than 128 deep");
    expect_refusal_of_many(HEADER ".global .u32 a", "[1]", false, "", "more than 128 dimensions");
    expect_refusal_of_many(HEADER ".entry k() { .reg .b32 r<2000000000>;", "mov.b32 r", true, ", 0;",
                           "k uses more than 262144 registers");
}

static void what_is_not_modelled_stops_only_the_kernels_that_reach_it(void **state)
{
    (void)state;
    struct ptx_program *program = ptx_program_new();
    assert_true(ptx_parse(program,
                          HEADER ".func f() { tcgen05.fence::before_thread_sync; }\n"
                                 ".entry through_a_call() { call f; }\n"
                                 ".entry unknown() { .reg .b32 r; frobnicate.b32 {r, r}, [r]; }\n"
                                 ".extern .func cudaLaunchDeviceV2();\n.entry parent() { call cudaLaunchDeviceV2; }\n"
                                 ".entry fine() { ret; }\n",
                          "a.ptx") &&
                ptx_link(program));
    const char *const cases[][2] = {
        {"through_a_call", "a.ptx, line 4: the simulator does not support tcgen05.fence::before_thread_sync"},
        {"unknown", "a.ptx, line 6: the simulator does not support frobnicate.b32"},
        {"parent", "a.ptx, line 8: the simulator does not support cudaLaunchDeviceV2"},
        {"fine", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ptx_kernel *kernel = ptx_kernel_new(program, ptx_find_symbol(program, cases[i][0]));
        assert_string_equal(kernel->refusal ? kernel->refusal : "", cases[i][1]);
        ptx_kernel_free(kernel);
    }
    ptx_program_free(program);
}

static void the_linker_prefers_a_strong_definition_and_refuses_two(void **state)
{
    (void)state;
    const char *const texts[] = {HEADER ".weak .global .u32 x = 1;", HEADER ".visible .global .u32 x = 2;",
                                 HEADER ".global .u32 x = 3;", HEADER ".visible .global .u32 x = 4;"};
    for (size_t count = 3; count <= 4; count++) {
        struct ptx_program *program = ptx_program_new();
        for (size_t i = 0; i < count; i++)
            assert_true(ptx_parse(program, texts[i], "a.ptx"));
        assert_int_equal(ptx_link(program), count == 3);
        assert_true(count == 3 ? ptx_find_symbol(program, "x")->variable.initial[0] == 2
                               : !!strstr(program->log, "x is defined in two inputs"));
        ptx_program_free(program);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(nesting_and_registers_have_limits),
        cmocka_unit_test(what_is_not_modelled_stops_only_the_kernels_that_reach_it),
        cmocka_unit_test(the_linker_prefers_a_strong_definition_and_refuses_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
