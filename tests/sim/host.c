/* What the engine tells its host: findings after which a kernel goes on, and the bytes that a launch has touched. */
#include "engine/engine.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum { START = 1 << 20, WORDS = 1 << 16, THREADS = 64 };

/* The words from `first_read_only` on are a span of their own, and those from `end` on are in none. */
static struct {
    uint32_t words[WORDS];
    uint64_t first_read_only, end;
    unsigned counts[PTX_FINDING_KINDS];
    char text[PTX_REPORT_SIZE];
    bool stops;
    const char *target;
    struct ptx_program *program;
    struct ptx_footprint *footprint;
} host;

static bool find_memory(void *data, uint64_t address, bool writes, struct ptx_span *span, char *why, size_t why_size)
{
    (void)data;
    uint64_t word = (address - START) / 4;
    bool is_writable = word < host.first_read_only;
    uint64_t first = is_writable ? 0 : host.first_read_only, end = is_writable ? host.first_read_only : host.end;
    *span = (struct ptx_span){START + 4 * first, 4 * (end - first),         (char *)&host.words[first], START,
                              sizeof host.words, .is_writable = is_writable};
    snprintf(why, why_size, word < host.end ? "is only lent" : "is not lent");
    return word < host.end && (is_writable || !writes);
}

static struct phrase name_memory(void *data, uint64_t address)
{
    (void)data, (void)address;
    return (struct phrase){"the words"};
}

static bool report(void *data, const struct ptx_finding *finding)
{
    (void)data;
    host.counts[finding->kind]++;
    snprintf(host.text, sizeof host.text, "%s", finding->text);
    return !host.stops;
}

static int begin(void **state)
{
    (void)state;
    memset(&host, 0, sizeof host);
    host.first_read_only = host.end = WORDS;
    return 0;
}

static int end(void **state)
{
    (void)state;
    ptx_footprint_free(host.footprint);
    ptx_program_free(host.program);
    return 0;
}

/* In the body, which is line 3, %i is the thread's number in the grid and %a the address of word `step` * %i. */
static enum ptx_state run(unsigned blocks, unsigned step, const char *body)
{
    static const struct ptx_host calls = {.find_memory = find_memory, .name_memory = name_memory, .report = report};
    static _Atomic bool never;
    char text[1024];
    snprintf(
        text, sizeof text,
        ".version 8.0 .target %s .address_size 64 .entry _Z4workIiEvv() { .reg .b32 %%i, %%v; .reg .b64 %%a;\n"
        "mov.u32 %%i, %%tid.x; mov.u32 %%v, %%ctaid.x; mad.lo.u32 %%i, %%v, %d, %%i; mad.wide.u32 %%a, %%i, %u, %d;\n"
        "%s }",
        host.target ? host.target : "sm_90", THREADS, 4 * step, START, body);
    end(NULL);
    host.program = ptx_program_new();
    assert_true(ptx_parse(host.program, text, "PTX") && ptx_link(host.program));
    struct ptx_kernel *kernel = ptx_kernel_new(host.program, ptx_find_symbol(host.program, "_Z4workIiEvv"));
    struct grid *grid = ptx_grid_new(&(struct ptx_launch){kernel,
                                                          {blocks, 1, 1},
                                                          {THREADS, 1, 1},
                                                          {1, 1, 1},
                                                          .resident_blocks = 4,
                                                          .threads = 2,
                                                          .params = "",
                                                          .interrupt = &never,
                                                          .host = &calls});
    enum ptx_state state = ptx_grid_run(grid, PTX_NO_STOP);
    host.footprint = ptx_grid_take_footprint(grid);
    ptx_grid_free(grid);
    ptx_kernel_free(kernel);
    return state;
}

static const struct ptx_footprint *footprint_of(enum ptx_touch touch)
{
    const struct ptx_footprint *it = host.footprint;
    while (it && it->touch != touch)
        it = it->next;
    assert_non_null(it);
    return it;
}

/* All are in bytes. */
static void expect_runs(enum ptx_touch touch, unsigned first, unsigned size, unsigned step, unsigned count,
                        const char *opcode)
{
    struct ptx_run run = {0};
    for (unsigned i = 0; i < count; i++) {
        assert_true(ptx_next_run(footprint_of(touch), run.address + run.size, UINT64_MAX, &run));
        assert_int_equal(run.address, START + first + i * step);
        assert_int_equal(run.size, size);
        assert_non_null(strstr(ptx_name_place(run.by).text, opcode));
    }
    assert_false(ptx_next_run(footprint_of(touch), run.address + run.size, UINT64_MAX, &run));
}

static void a_footprint_has_the_exact_bytes_of_each_kind_of_access(void **state)
{
    (void)state;
    assert_int_equal(run(256, 4,
                         "ld.global.u32 %v, [%a]; st.global.u8 [%a+5], 1; red.global.add.u32 [%a+8], 1;"
                         "st.global.u16 [%a+12], %v; ld.volatile.global.u8 %v, [%a+15];"),
                     PTX_DONE);
    expect_runs(PTX_READ, 0, 4, 16, 256 * THREADS, "ld.global");
    expect_runs(PTX_WRITE, 5, 1, 16, 256 * THREADS, "st.global.u8");
    expect_runs(PTX_STRONG_WRITE, 8, 4, 16, 256 * THREADS, "red.global");
    expect_runs(PTX_REWRITE, 12, 2, 16, 256 * THREADS, "st.global.u16");
    expect_runs(PTX_STRONG_READ, 15, 1, 16, 256 * THREADS, "ld.volatile");
    assert_false(ptx_first_overlap(footprint_of(PTX_READ), footprint_of(PTX_WRITE), (struct ptx_run[2]){0}));
}

static void bytes_that_follow_each_other_are_one_run(void **state)
{
    (void)state;
    struct ptx_run runs[2];
    assert_int_equal(run(1000, 1, "ld.global.u32 %v, [%a+4]; st.global.u32 [%a+4], 1;"), PTX_DONE);
    expect_runs(PTX_READ, 4, 4 * 1000 * THREADS, 0, 1, "ld.global");
    assert_true(ptx_first_overlap(footprint_of(PTX_READ), footprint_of(PTX_WRITE), runs));
    assert_int_equal(runs[0].address, START + 4);
    assert_int_equal(run(2, 1, ".shared .b32 s; cp.async.ca.shared.global [s], [%a], 4, 3;"), PTX_DONE);
    expect_runs(PTX_READ, 0, 3, 4, 2 * THREADS, "cp.async");
}

/* Far more reads than are logged whole, of three words in every four. */
static void lanes_that_walk_along_rows_leave_their_exact_bytes(void **state)
{
    (void)state;
    const char *reads = "ld.global.u32 %v, [%a]; ld.global.u32 %v, [%a+4]; ld.global.u32 %v, [%a+8];";
    char body[300];
    assert_int_equal(run(256, 4, reads), PTX_DONE);
    expect_runs(PTX_READ, 0, 12, 16, 256 * THREADS, "ld.global");
    for (unsigned is_right = 0; is_right < 2; is_right++) {
        snprintf(body, sizeof body, "%s .reg .pred %%p; setp.eq.u32 %%p, %%i, 16383; @%%p st.global.u32 [%%a-%u], 1;",
                 reads, is_right ? 20 : 24);
        assert_int_equal(run(256, 4, body), PTX_DONE);
        assert_int_equal(host.counts[PTX_FOUND_RACE], 1);
    }
}

static void a_kernel_goes_on_after_one_finding_for_each_place(void **state)
{
    (void)state;
    const char *body = "st.global.u32 [1048576], %i; ld.global.u32 %v, [%a+1]; st.global.u32 [%a+4], 7;";
    assert_int_equal(run(8, 1, body), PTX_DONE);
    assert_int_equal(host.counts[PTX_FOUND_RACE], 1);
    assert_int_equal(host.counts[PTX_FOUND_ALIGNMENT], 1);
    assert_int_equal(host.words[8 * THREADS], 7);
    assert_non_null(strstr(host.text, "in kernel work<int>(), block"));
    assert_string_equal(ptx_name_symbol("__nv_static_8__ab_c_cu__Z3addPi").text, "add(int*)");
    host.stops = true;
    assert_int_equal(run(8, 1, body), PTX_RACE);
    assert_non_null(strstr(host.text, "offset 0 of the words"));
}

static void an_allocation_may_come_in_several_spans(void **state)
{
    (void)state;
    host.first_read_only = 41;
    host.end = 51;
    host.words[45] = 5;
    assert_int_equal(run(1, 1, "ld.global.u32 %v, [%a]; add.u32 %v, %v, 1; st.global.u32 [%a], %v;"), PTX_DONE);
    assert_int_equal(host.counts[PTX_FOUND_BOUNDS], 2);
    assert_non_null(strstr(host.text, "which is only lent"));
    assert_int_equal(host.words[40], 1);
    assert_int_equal(host.words[45], 5);
    expect_runs(PTX_READ, 0, 4 * 51, 0, 1, "ld.global");
    assert_int_equal(run(1, 0, "ld.global.u64 %a, [%a+160];"), PTX_DONE);
    assert_int_equal(host.counts[PTX_FOUND_BOUNDS], 2);
    assert_int_equal(run(1, 0, "ld.global.u64 %a, [%a+200];"), PTX_DONE);
    assert_non_null(strstr(host.text, "which is not lent"));
}

/* -200 and 2.5 as .bf16, and then -3. No GPU's checksum covers these forms. */
static void bytes_are_converted_from_and_to_brain_halves(void **state)
{
    (void)state;
    assert_int_equal(run(1, 4,
                         ".reg .b16 %h; mov.b16 %h, 0xc348; cvt.rzi.s8.bf16 %v, %h; st.global.u32 [%a], %v;"
                         "mov.b16 %h, 0x4020; cvt.rpi.u8.bf16 %v, %h; st.global.u32 [%a+4], %v;"
                         "mov.b16 %h, 0xfd; cvt.rn.bf16.s8 %h, %h; st.global.u16 [%a+8], %h;"),
                     PTX_DONE);
    assert_memory_equal(host.words, ((uint32_t[]){-128, 3, 0xc040}), 12);
}

static void the_first_targets_fuse_and_flush(void **state)
{
    (void)state;
    host.target = "sm_10, map_f64_to_f32";
    assert_int_equal(run(1, 2,
                         "mad.f32 %v, 2.0, 3.0, 1.0; st.global.u32 [%a], %v; add.f32 %v, 0f00000001, 0.0;"
                         "xor.b32 %v, %v, 8; st.global.u32 [%a+4], %v;"),
                     PTX_DONE);
    assert_memory_equal(host.words, ((uint32_t[]){0x40e00000, 8}), 8);
    assert_int_equal(run(1, 2, "add.f64 %a, %a, %a;"), PTX_BAD_INSTRUCTION);
}

/* The write comes after so many reads that only the first of each byte is still logged. */
static void a_late_write_races_with_a_logged_read(void **state)
{
    (void)state;
    for (unsigned is_right = 0; is_right < 2; is_right++) {
        char body[200];
        snprintf(body, sizeof body,
                 ".reg .pred %%p; ld.global.u32 %%v, [%%a]; setp.eq.u32 %%p, %%i, 63999; add.u32 %%v, %%v, 1;"
                 "@%%p st.global.u32 [%%a-%u], %%v;",
                 is_right ? 0 : 4 * 4000);
        assert_int_equal(run(1000, 1, body), PTX_DONE);
        assert_int_equal(host.counts[PTX_FOUND_RACE], 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_footprint_has_the_exact_bytes_of_each_kind_of_access, begin, end),
        cmocka_unit_test_setup_teardown(bytes_that_follow_each_other_are_one_run, begin, end),
        cmocka_unit_test_setup_teardown(lanes_that_walk_along_rows_leave_their_exact_bytes, begin, end),
        cmocka_unit_test_setup_teardown(a_kernel_goes_on_after_one_finding_for_each_place, begin, end),
        cmocka_unit_test_setup_teardown(an_allocation_may_come_in_several_spans, begin, end),
        cmocka_unit_test_setup_teardown(bytes_are_converted_from_and_to_brain_halves, begin, end),
        cmocka_unit_test_setup_teardown(the_first_targets_fuse_and_flush, begin, end),
        cmocka_unit_test_setup_teardown(a_late_write_races_with_a_logged_read, begin, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
