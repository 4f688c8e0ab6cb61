#include "base/process.h"

#include "base/output.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define NAME "gpuc-process-1" /* the number changes with the struct */

static struct gp_process unpublished;
struct gp_process *gp_process = &unpublished;

static struct stranger {
    struct gp_process process;
    int pid;
    struct stranger *next;
} * strangers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool map(int fd, struct gp_process **process)
{
    void *page = mmap(NULL, sizeof **process, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED)
        *process = page;
    return page != MAP_FAILED;
}

void gp_process_publish(void)
{
    if (gp_process != &unpublished)
        return;
    WITHOUT_WRITE_SIGNALS(signals);
    AUTO_CLOSE int fd = memfd_create(NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, sizeof *gp_process) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
        map(fd, &gp_process))
        gp_take_fd(&fd);
}

/* Gives -1 if it has none. A child of fork() has its parent's too, but can have no CUDA then. */
static gpuc_status find_page(int pid, int *fd)
{
    char pattern[64], target[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", pid);
    GP_CLEANUP(globfree) glob_t fds = {0};
    if (glob(pattern, GLOB_ERR | GLOB_NOSORT, NULL, &fds) != 0)
        return gp_report_errno("cannot look at process %d", pid);
    for (size_t i = 0; i < fds.gl_pathc && *fd < 0; i++) {
        ssize_t length = readlink(fds.gl_pathv[i], target, sizeof target);
        if (length > 0 && memmem(target, length, "/memfd:" NAME " ", strlen("/memfd:" NAME " ")) &&
            (*fd = open(fds.gl_pathv[i], O_RDWR | O_CLOEXEC)) < 0)
            return gp_report_errno("cannot open %s", fds.gl_pathv[i]);
    }
    return GPUC_OK;
}

gpuc_status gp_process_open(int pid, struct gp_process **process)
{
    if (pid == getpid()) {
        *process = gp_process;
        return GPUC_OK;
    }
    AUTO_CLOSE int fd = -1;
    TRY(find_page(pid, &fd));
    if (fd >= 0)
        return map(fd, process) ? GPUC_OK : gp_report_errno("cannot map the page of process %d", pid);
    LOCK(&lock);
    struct stranger **it = &strangers;
    while (*it && (*it)->pid != pid)
        it = &(*it)->next;
    CHECK(*it || (*it = calloc(1, sizeof **it)), GPUC_ERROR_OUT_OF_MEMORY, "out of host memory");
    (*it)->pid = pid;
    *process = &(*it)->process;
    return GPUC_OK;
}

void gp_process_close(struct gp_process **process)
{
    LOCK(&lock);
    for (const struct stranger *it = strangers; it; it = it->next)
        if (*process == &it->process)
            return;
    if (*process && *process != gp_process)
        munmap(*process, sizeof **process);
}
