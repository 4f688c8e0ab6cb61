/* The simulator's semaphore is a file of one word, so here the test plays the other API, and is late on purpose. */
#include "support/gpu.h"

#include <sys/mman.h>

static gpuc_semaphore new_mock(const gpuc_semaphore_desc *desc, _Atomic uint64_t **word)
{
    int fd = memfd_create("semaphore", MFD_CLOEXEC);
    MUST(ftruncate(fd, sizeof **word) == 0);
    *word = mmap(NULL, sizeof **word, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    GET(semaphore, semaphore, gpuc_semaphore_import_external, context, fd, desc);
    MUST(*word != MAP_FAILED && close(fd) == 0);
    return semaphore;
}

TEST(semaphores_order_streams_batches_and_graphs)
{
    _Atomic uint64_t *count, *flag;
    gpuc_semaphore timeline = new_mock(TIMELINE, &count), binary = new_mock(NULL, &flag);
    gpuc_kernel step = kernel_named("chain", "chain_step");
    struct word word = new_word();
    FAILS(INVALID_ARGUMENT, "must be 0", gpuc_semaphore_signal(stream, binary, 1));
    OK(gpuc_batch_begin(stream));
    OK(gpuc_stream_wait_semaphore(stream, timeline, 5));
    OK(gpuc_launch(stream, step, STEP_ARGS(word.buffer, 1)));
    OK(gpuc_semaphore_signal(stream, binary, 0));
    usleep(2000);
    MUST(!*flag && !*word.value);
    *count = 6;
    while (!*flag)
        usleep(100);
    assert_int_equal(*word.value, 1);
    OK(gpuc_batch_end(stream));

    NEW(graph, graph, context, NULL);
    NODE(wait, wait_semaphore, graph, NULL, 0, binary, 0);
    NODE(signal, signal_semaphore, graph, GPUC_AFTER(wait), timeline, 7);
    NEW(exec, exec, graph, NULL);
    OK(gpuc_exec_set_semaphore(exec, signal, timeline, 8));
    OK(gpuc_exec_set_semaphore(exec, wait, binary, 0));
    OK(gpuc_semaphore_destroy(binary));
    run_exec(exec);
    MUST(*count == 8 && !*flag);
}
