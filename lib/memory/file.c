#include "memory/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * O_DIRECT cannot write part of a block. A second fd could, but closing it would drop the process's fcntl() locks on
 * the file. So the flag is turned off for such a write, with the file's lock held for writing. Whoever reads the flag
 * or writes whole blocks holds that for reading, since the page cache must not change beside a direct write either.
 */
static pthread_rwlock_t *lock_of(int fd)
{
    static pthread_rwlock_t locks[] = {[0 ... 63] = PTHREAD_RWLOCK_INITIALIZER};
    struct stat status = {0};
    fstat(fd, &status);
    return &locks[status.st_ino % GP_COUNT(locks)];
}

gpuc_status gp_file_open(struct gp_file *file, int fd, bool writes)
{
    file->lock = lock_of(fd);
    pthread_rwlock_rdlock(file->lock);
    int flags = fcntl(fd, F_GETFL);
    pthread_rwlock_unlock(file->lock);
    REQUIRE(flags >= 0, "fd %d is not open", fd);
    REQUIRE((flags & O_ACCMODE) != (writes ? O_RDONLY : O_WRONLY) && !(flags & O_PATH), "fd %d is not open for %s", fd,
            writes ? "writing" : "reading");
    REQUIRE(!writes || !(flags & O_APPEND), "fd %d has O_APPEND, with which every write goes to the file's end", fd);
    file->fd = fd;
    file->is_direct = flags & O_DIRECT && lseek(fd, 0, SEEK_CUR) >= 0; /* a pipe has it for another purpose */
    return GPUC_OK;
}

int gp_file_read(struct gp_file *file, char *data, uint64_t offset, size_t *size)
{
    size_t block = file->is_direct ? GP_FILE_BLOCK : 1, before = offset % block;
    size_t needed = before + *size, whole = (needed + block - 1) / block * block, done = 0;
    int error = 0;
    while (done < needed && !error) {
        size_t from = done - done % block;
        ssize_t count = pread(file->fd, data - before + from, whole - from, (off_t)(offset - before + from));
        if (count < 0)
            error = errno == EINTR ? 0 : errno;
        else if (from + count <= done)
            error = GP_END_OF_FILE;
        else
            done = from + count;
    }
    if (error)
        *size = done > before ? done - before : 0;
    return error;
}

/* Writes from `done` up to `end`. */
static int write_up_to(int fd, const char *data, uint64_t offset, size_t *done, size_t end)
{
    while (*done < end) {
        ssize_t count = pwrite(fd, data + *done, end - *done, (off_t)(offset + *done));
        if (count <= 0 && (!count || errno != EINTR))
            return count ? errno : ENOSPC;
        *done += count > 0 ? count : 0;
    }
    return 0;
}

static int write_through_cache(int fd, const char *data, uint64_t offset, size_t *done, size_t end)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fcntl(fd, F_SETFL, flags & ~O_DIRECT) != 0)
        return errno;
    int error = write_up_to(fd, data, offset, done, end);
    return fcntl(fd, F_SETFL, flags) != 0 && !error ? errno : error;
}

int gp_file_write(struct gp_file *file, char *data, uint64_t offset, size_t *size)
{
    size_t total = *size, head = -offset % GP_FILE_BLOCK;
    *size = 0;
    if (!file->is_direct)
        return write_up_to(file->fd, data, offset, size, total);
    head = head < total ? head : total;
    size_t ends[] = {head, total - (total - head) % GP_FILE_BLOCK, total};
    int error = 0;
    for (int part = 0; part < 3 && !error; part++) {
        bool is_whole = part == 1;
        if (*size == ends[part])
            continue;
        (is_whole ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(file->lock);
        error = (is_whole ? write_up_to : write_through_cache)(file->fd, data, offset, size, ends[part]);
        pthread_rwlock_unlock(file->lock);
    }
    return error;
}

gpuc_status gp_file_report(int error, bool reads, size_t run, unsigned long long offset, unsigned long long arrived,
                           unsigned long long total)
{
    char what[160];
    snprintf(what, sizeof what, "run %zu: the first %llu of the list's %llu bytes have arrived, and offset %llu", run,
             arrived, total, offset);
    CHECK(error != GP_END_OF_FILE, GPUC_ERROR_OUT_OF_BOUNDS, "%s is past the end of the file", what);
    REQUIRE(error != ESPIPE, "%s cannot be reached, as the fd is a pipe, socket or terminal and not a file", what);
    errno = error;
    return gp_report_errno("%s of the file cannot be %s", what, reads ? "read" : "written");
}
