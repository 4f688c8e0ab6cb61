#include "base/handle.h"

#include "support/check.h"

struct thing {
    struct gp_object object;
    int number;
};

static int finalized[4], finalized_count;

static void finalize_thing(void *object)
{
    if (finalized_count < 4)
        finalized[finalized_count++] = ((struct thing *)object)->number;
    gp_report(GPUC_ERROR_SYSTEM, "clean-up failed");
}

static const struct gp_class thing_class = {GP_STREAM, sizeof(struct thing), finalize_thing};

static uint64_t publish(void *parent, int number, struct thing **out)
{
    OWNED(struct thing) thing = NULL;
    uint64_t id = 0;
    assert_int_equal(gp_object_create(&thing_class, parent, &thing), GPUC_OK);
    thing->number = number;
    *out = thing;
    assert_int_equal(gp_handle_publish(&thing, &id), GPUC_OK);
    return id;
}

static void a_reused_slot_does_not_revive_an_old_id(void **state)
{
    (void)state;
    struct thing *thing;
    uint64_t old = publish(NULL, 1, &thing);
    assert_int_equal(gp_handle_destroy(old, GP_STREAM), GPUC_OK);
    uint64_t fresh = publish(NULL, 2, &thing);
    assert_int_equal(old % GP_MAX_HANDLES, fresh % GP_MAX_HANDLES);
    assert_null(gp_handle_find(old, GP_STREAM));
    assert_ptr_equal(gp_handle_find(fresh, GP_STREAM)->object, thing);
    assert_string_equal(gp_handle_problem(old, GP_STREAM), "was destroyed");
    assert_string_equal(gp_handle_problem(fresh, GP_EVENT), "is the handle of a stream");
    assert_non_null(strstr(gp_handle_problem(fresh + GP_MAX_HANDLES, GP_STREAM), "not a handle"));
    assert_int_equal(gp_handle_destroy(fresh, GP_STREAM), GPUC_OK);
}

static void a_slot_out_of_generations_is_never_reused(void **state)
{
    (void)state;
    struct thing *thing;
    uint64_t id = publish(NULL, 1, &thing), last = id | (uint64_t)UINT32_MAX << GP_SLOT_BITS;
    gp_handle_find(id, GP_STREAM)->id = last;
    assert_int_equal(gp_handle_destroy(last, GP_STREAM), GPUC_OK);
    id = publish(NULL, 2, &thing);
    assert_int_not_equal(id % GP_MAX_HANDLES, last % GP_MAX_HANDLES);
    assert_int_equal(gp_handle_destroy(id, GP_STREAM), GPUC_OK);
}

static void slots_stay_put_as_the_table_grows(void **state)
{
    (void)state;
    static uint64_t ids[3 * GP_CHUNK_SLOTS];
    struct thing *thing;
    ids[0] = publish(NULL, 0, &thing);
    const struct gp_slot *first = gp_handle_find(ids[0], GP_STREAM);
    for (int i = 1; i < 3 * GP_CHUNK_SLOTS; i++)
        ids[i] = publish(NULL, i, &thing);
    assert_ptr_equal(gp_handle_find(ids[0], GP_STREAM), first);
    assert_int_equal(gpuc_live_handles(), 3 * GP_CHUNK_SLOTS);
    for (int i = 0; i < 3 * GP_CHUNK_SLOTS; i++) {
        assert_int_equal(((struct thing *)gp_handle_find(ids[i], GP_STREAM)->object)->number, i);
        assert_int_equal(gp_handle_destroy(ids[i], GP_STREAM), GPUC_OK);
    }
    assert_int_equal(gpuc_live_handles(), 0);
}

static void a_child_keeps_its_parent_and_clean_up_keeps_the_error(void **state)
{
    (void)state;
    struct thing *parent, *child;
    uint64_t parent_id = publish(NULL, 1, &parent), child_id = publish(parent, 2, &child);
    finalized_count = 0;
    gp_report(GPUC_ERROR_LIMIT, "the first failure");
    assert_int_equal(gp_handle_destroy(parent_id, GP_STREAM), GPUC_OK);
    assert_int_equal(finalized_count, 0);
    assert_int_equal(gp_handle_destroy(child_id, GP_STREAM), GPUC_OK);
    assert_memory_equal(finalized, ((int[]){2, 1}), 2 * sizeof(int));
    assert_string_equal(gpuc_error_message(), "the first failure");
}

static void a_full_table_refuses_and_recovers(void **state)
{
    (void)state;
    struct thing *thing;
    uint64_t first = publish(NULL, 1, &thing), id;
    void *another;
    gpuc_status status;
    do
        another = gp_retain(thing);
    while ((status = gp_handle_publish(&another, &id)) == GPUC_OK);
    assert_int_equal(status, GPUC_ERROR_LIMIT);
    assert_true(!id && gpuc_live_handles() >= GP_MAX_HANDLES - 1); /* another test has worn one slot out */
    assert_int_equal(gp_handle_destroy(first, GP_STREAM), GPUC_OK);
    assert_int_equal(gp_handle_publish(&another, &id), GPUC_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_slot_does_not_revive_an_old_id),
        cmocka_unit_test(a_slot_out_of_generations_is_never_reused),
        cmocka_unit_test(slots_stay_put_as_the_table_grows),
        cmocka_unit_test(a_child_keeps_its_parent_and_clean_up_keeps_the_error),
        cmocka_unit_test(a_full_table_refuses_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
