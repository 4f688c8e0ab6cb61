#include "support/harness.h"
#include "support/load.h"

TEST(eight_threads_create_use_and_destroy_objects)
{
    struct load *load = load_start();
    load_run(load, &(struct load_plan){.threads = 8, .rounds = 40});
    load_run(load, &(struct load_plan){.threads = 8, .rounds = 40, .traces = true});
    load_stop(load);
    assert_int_equal(gpuc_live_handles(), 2);
}
