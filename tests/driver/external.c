/* Who closes the fd of an import. */
#include "support/gpu.h"

#include <fcntl.h>

static bool was_closed(int fd)
{
    return fcntl(fd, F_GETFD) < 0 || close(fd) != 0;
}

TEST(a_failed_import_closes_the_fd_only_sometimes)
{
    OK(gpuc_context_push(context));
    CUexternalMemory memory;
    CUexternalSemaphore semaphore;
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC of_memory = {.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD};
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC of_semaphore = {.type =
                                                            CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD};
    of_memory.handle.fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    RAW(ERROR_INVALID_VALUE, cuImportExternalMemory(&memory, &of_memory));
    assert_false(was_closed(of_memory.handle.fd));
    of_memory.handle.fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    of_memory.size = 4096;
    RAW(ERROR_UNKNOWN, cuImportExternalMemory(&memory, &of_memory));
    assert_true(was_closed(of_memory.handle.fd));
    of_semaphore.handle.fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    RAW(ERROR_UNKNOWN, cuImportExternalSemaphore(&semaphore, &of_semaphore));
    assert_false(was_closed(of_semaphore.handle.fd));
    OK(gpuc_context_pop());
}
