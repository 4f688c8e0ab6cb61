/* The cache that graphs and keys share. */
#include "batch/cache.h"

#include "support/check.h"

enum { VALUE_SIZE = 1 << 12, CAPACITY = 70, BOUND = VALUE_SIZE * CAPACITY / 7 * 8 };

static struct gp_cache cache;
static size_t made, dropped;

static void drop(struct gp_cache *unused, void *value)
{
    (void)unused, (void)value;
    dropped++;
}

static void start(void)
{
    cache = (struct gp_cache){BOUND, sizeof(struct gp_cache_entry), .drop = drop};
    made = dropped = 0;
}

static void finish(void)
{
    gp_cache_clear(&cache);
    assert_int_equal(made, dropped);
    assert_int_equal(cache.size + cache.table.count, 0);
}

/* True for a hit. */
static bool use(uint64_t hash, size_t size)
{
    struct gp_cache_entry *entry = gp_cache_visit(&cache, hash);
    assert_non_null(entry);
    if (entry->value)
        return true;
    if (entry->uses > 1 && gp_cache_admits(&cache, entry, size)) {
        gp_cache_set(&cache, entry, &cache, size);
        made++;
    }
    assert_true(cache.size + (cache.empty.count - 1) * cache.entry_size <= BOUND || !cache.empty.count);
    return false;
}

static size_t hits_of_cycle(uint64_t first, uint64_t length)
{
    size_t hits = 0;
    for (uint64_t i = 0; i < length; i++)
        hits += use(first + i, VALUE_SIZE);
    return hits;
}

static void a_cycle_that_is_too_long_keeps_the_hits_of_what_fits(void **state)
{
    (void)state;
    for (uint64_t length = CAPACITY - 1; length < 6 * CAPACITY; length += length / 8) {
        start();
        size_t fitting = length < CAPACITY ? length : CAPACITY;
        for (int round = 0; round < 6; round++)
            assert_int_equal(hits_of_cycle(0, length), round < 2 ? 0 : fitting);
        assert_int_equal(made, fitting);
        finish();
    }
}

static void a_new_cycle_takes_the_place_of_an_idle_one(void **state)
{
    (void)state;
    start();
    for (uint64_t first = 0; first < 3000; first += 1000)
        for (int round = 0; round < 3; round++)
            assert_int_equal(hits_of_cycle(first, CAPACITY), round < 2 ? 0 : CAPACITY);
    finish();
}

static void hashes_that_never_return_push_out_no_value(void **state)
{
    (void)state;
    start();
    hits_of_cycle(0, CAPACITY);
    hits_of_cycle(0, CAPACITY);
    assert_int_equal(hits_of_cycle(1000, 100000), 0);
    assert_int_equal(hits_of_cycle(0, CAPACITY), CAPACITY);
    finish();
}

static void a_value_that_is_too_large_evicts_nothing_and_a_lower_bound_does(void **state)
{
    (void)state;
    start();
    hits_of_cycle(0, 10);
    hits_of_cycle(0, 10);
    for (int i = 0; i < 3; i++)
        assert_false(use(99, BOUND));
    assert_int_equal(cache.filled.count, 10);
    cache.bound = 4 * VALUE_SIZE;
    gp_cache_trim(&cache);
    assert_int_equal(hits_of_cycle(7, 3), 3);
    assert_int_equal(cache.filled.count, 3);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cycle_that_is_too_long_keeps_the_hits_of_what_fits),
        cmocka_unit_test(a_new_cycle_takes_the_place_of_an_idle_one),
        cmocka_unit_test(hashes_that_never_return_push_out_no_value),
        cmocka_unit_test(a_value_that_is_too_large_evicts_nothing_and_a_lower_bound_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
