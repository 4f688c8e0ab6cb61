/* A library whose struct has grown, and a program built before that. */
#include "base/desc.h"

#include "support/check.h"

struct grown {
    uint32_t struct_size, flags;
    uint64_t first, added;
};

enum { FIRST_SIZE = offsetof(struct grown, added) };

static void an_older_desc_gets_defaults_for_what_it_lacks(void **state)
{
    (void)state;
    struct grown given = {FIRST_SIZE, 1, 2, 99}, desc = {7, 7, 7, 7};
    assert_int_equal(gp_desc_read(&desc, sizeof desc, FIRST_SIZE, &given, 1, "grown"), GPUC_OK);
    assert_memory_equal(&desc, (&(struct grown){FIRST_SIZE, 1, 2, 0}), sizeof desc);
}

static void an_older_info_is_not_written_past_its_end(void **state)
{
    (void)state;
    struct grown given = {FIRST_SIZE, 7, 7, 99}, info = {0, 1, 2, 3};
    assert_int_equal(gp_info_clear(&given, FIRST_SIZE, "grown"), GPUC_OK);
    WRITE_INFO(&given, info);
    assert_memory_equal(&given, (&(struct grown){FIRST_SIZE, 1, 2, 99}), sizeof given);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_older_desc_gets_defaults_for_what_it_lacks),
        cmocka_unit_test(an_older_info_is_not_written_past_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
