/* The order of a part's calls, against a comparison of every pair. */
#include "batch/data_order.h"

#include "support/check.h"

#include <string.h>

enum { MOST_CALLS = 200, SPANS_EACH = 3 };

static uint64_t seed = 1;
static struct gp_span spans[GP_LARGEST_PART * SPANS_EACH];
static struct {
    size_t count, span_count;
} calls;
static bool reaches[MOST_CALLS][MOST_CALLS]; /* by edges alone: from the second to the first */

/* A copy, since the order takes spans out of it. */
static struct gp_part *part(void)
{
    static struct gp_span copy[sizeof spans / sizeof *spans];
    static struct gp_part it;
    memcpy(copy, spans, calls.span_count * sizeof *spans);
    it = (struct gp_part){.calls.count = calls.count, .spans = copy, .span_count = calls.span_count};
    return &it;
}

static uint64_t below(uint64_t limit)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 33) % limit;
}

static void place(struct gp_span *span, uint64_t room)
{
    uint64_t start = 1 + below(room), size = below(8) ? below(6) : below(room);
    *span = (struct gp_span){size ? start : 0, size ? start + size : 0, span->call, below(3) == 0};
}

static void draw(size_t count, uint64_t room)
{
    calls.count = count;
    calls.span_count = 0;
    for (size_t call = 0; call < count; call++)
        for (uint64_t left = below(40) ? 1 + below(SPANS_EACH) : 0; left; left--) {
            spans[calls.span_count].call = call;
            place(&spans[calls.span_count++], room);
        }
}

static void follow_edges(const struct gp_data_order *order)
{
    memset(reaches, 0, sizeof reaches);
    for (size_t call = 0; call < calls.count; call++)
        for (int branch = 0; branch < GP_BRANCHES; branch++) {
            if (!(order->calls[call].edges >> branch & 1))
                continue;
            size_t before = order->calls[call].after.calls[branch] - 1;
            assert_true(before < call);
            reaches[call][before] = true;
            for (size_t i = 0; i < before; i++)
                reaches[call][i] |= reaches[before][i];
        }
}

static bool edges_cover_conflicts(void)
{
    bool is_marked[MOST_CALLS] = {0}, covers = true;
    for (const struct gp_span *a = spans; a < spans + calls.span_count; a++) {
        is_marked[a->call] = true;
        for (const struct gp_span *b = spans; b->call < a->call; b++)
            if (a->start < b->end && b->start < a->end && (a->writes || b->writes))
                covers &= reaches[a->call][b->call];
    }
    for (size_t a = 0; a < calls.count; a++)
        for (size_t b = 0; b < a; b++)
            covers &= (is_marked[a] && is_marked[b]) || reaches[a][b];
    return covers;
}

static void the_check_agrees_with_the_edges_as_spans_move(void **state)
{
    (void)state;
    int verdicts[2] = {0};
    for (int trial = 0; trial < 150; trial++) {
        uint64_t room = 20 << below(10);
        struct gp_data_order order, rebuilt;
        draw(3 + below(MOST_CALLS - 2), room);
        assert_true(gp_data_order_create(&order, part(), NULL, false));
        follow_edges(&order);
        assert_true(edges_cover_conflicts());
        for (int round = 0; round < 8; round++) {
            for (size_t i = 0; round == 5 && i < calls.span_count; i++) { /* all move, and keep their conflicts */
                spans[i].start += spans[i].end ? 7 : 0;
                spans[i].end += spans[i].end ? 7 : 0;
            }
            for (size_t i = 0; (round == 2 || round == 3) && i < calls.span_count; i++) /* many grow */
                spans[i].end += spans[i].end && !below(trial % 20 + 1);
            if (round == 7)
                draw(calls.count, room);
            for (uint64_t moves = below(3); moves && calls.span_count; moves--)
                place(&spans[below(calls.span_count)], room);
            bool covers = edges_cover_conflicts();
            assert_int_equal(gp_data_order_check(&order, part()) == 0, covers);
            verdicts[covers]++;
            if (covers)
                continue;
            assert_true(gp_data_order_create(&rebuilt, part(), &order, false));
            static bool reached[MOST_CALLS][MOST_CALLS];
            memcpy(reached, reaches, sizeof reached);
            gp_data_order_free(&order);
            order = rebuilt;
            follow_edges(&order);
            assert_true(edges_cover_conflicts());
            for (size_t i = 0; i < calls.count * calls.count; i++)
                assert_true(reaches[i / calls.count][i % calls.count] >= reached[i / calls.count][i % calls.count]);
        }
        gp_data_order_free(&order);
    }
    assert_true(verdicts[0] > 100 && verdicts[1] > 100);
}

/* Each round gives the buffers new places, at times the same or overlapping ones. */
static void the_check_agrees_with_the_edges_as_buffers_trade_places(void **state)
{
    (void)state;
    int verdicts[2] = {0};
    for (int trial = 0; trial < 100; trial++) {
        uint64_t buffers = 2 + below(80), owners[MOST_CALLS];
        struct gp_data_order order;
        calls.count = calls.span_count = MOST_CALLS / 2;
        for (uint32_t i = 0; i < calls.count; i++) {
            owners[i] = below(buffers);
            spans[i] = (struct gp_span){8 + 8 * owners[i], 16 + 8 * owners[i], i, below(2)};
        }
        assert_true(gp_data_order_create(&order, part(), NULL, false));
        follow_edges(&order);
        for (uint64_t round = 1; round < 8; round++) {
            uint64_t places = buffers - (round == 3), size = 8 + (round == 5);
            for (size_t i = 0; i < calls.count; i++) {
                spans[i].start = 8 + 8 * ((owners[i] + round) % places);
                spans[i].end = spans[i].start + size;
                spans[i].writes |= round == 7 && !below(20);
            }
            bool covers = edges_cover_conflicts();
            assert_int_equal(gp_data_order_check(&order, part()) == 0, covers);
            verdicts[covers]++;
        }
        gp_data_order_free(&order);
    }
    assert_true(verdicts[0] > 100 && verdicts[1] > 100);
}

/* Half of the calls write a byte each, and the others read them all: a million conflicts. */
static void edges_grow_with_the_calls_and_not_with_their_conflicts(void **state)
{
    (void)state;
    calls.count = calls.span_count = GP_LARGEST_PART;
    for (uint32_t i = 0; i < GP_LARGEST_PART; i++)
        spans[i] =
            i < GP_LARGEST_PART / 2 ? (struct gp_span){8 + i, 9 + i, i, true} : (struct gp_span){8, 9999, i, false};
    struct gp_data_order order;
    assert_true(gp_data_order_create(&order, part(), NULL, false));
    int edges = 0;
    for (size_t i = 0; i < GP_LARGEST_PART; i++)
        edges += __builtin_popcount(order.calls[i].edges);
    assert_int_equal(order.branches, GP_BRANCHES);
    assert_in_range(edges, GP_LARGEST_PART - GP_BRANCHES, GP_LARGEST_PART + GP_BRANCHES * GP_BRANCHES);
    gp_data_order_free(&order);
    assert_true(gp_data_order_create(&order, part(), NULL, true));
    assert_int_equal(order.branches, 1);
    gp_data_order_free(&order);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_check_agrees_with_the_edges_as_spans_move),
        cmocka_unit_test(the_check_agrees_with_the_edges_as_buffers_trade_places),
        cmocka_unit_test(edges_grow_with_the_calls_and_not_with_their_conflicts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
