#include "memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "/memfd:gpuc-sim "
enum { DIRTY_BYTES = 4096 };

struct name {
    int32_t pid, fd;
    uint64_t inode, size, offset;
    char padding[32];
};

CUresult sim_extend_file(enum file_kind kind, int fd, size_t offset, size_t size)
{
    char dirt[DIRTY_BYTES];
    size_t dirty = kind != FILE_VMM ? 0 : size < sizeof dirt ? size : sizeof dirt;
    memset(dirt, 0xa5, dirty);
    if (ftruncate(fd, (off_t)(offset + size)) == 0 && pwrite(fd, dirt, dirty, (off_t)offset) >= 0 &&
        pwrite(fd, dirt, dirty, (off_t)(offset + size - dirty)) >= 0)
        return CUDA_SUCCESS;
    sim_report("the host has no room for %zu bytes of the device's memory: %s", size, strerror(errno));
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_create_file(enum file_kind kind, int device, size_t size, int *fd)
{
    char name[32];
    snprintf(name, sizeof name, "gpuc-sim %c%c", kind, device == ON_HOST ? 'h' : '0' + sim_card_of(device));
    *fd = memfd_create(name, MFD_CLOEXEC);
    if (*fd < 0) {
        sim_report("cannot open a file for the device's memory: %s", strerror(errno));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUresult result = sim_extend_file(kind, *fd, 0, size);
    if (result != CUDA_SUCCESS)
        close(*fd);
    return result;
}

CUresult sim_identify_file(int fd, enum file_kind kind, struct shared_file *file)
{
    char path[32], name[64] = "";
    struct stat status;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    CHECK(readlink(path, name, sizeof name - 1) > 0 && fstat(fd, &status) == 0, CUDA_ERROR_UNKNOWN);
    const char *tag = name + strlen(PREFIX);
    CHECK(strncmp(name, PREFIX, strlen(PREFIX)) == 0 && tag[0] == (char)kind, CUDA_ERROR_UNKNOWN);
    *file = (struct shared_file){fd, tag[1] == 'h' ? ON_HOST : sim_device_of(tag[1] - '0'), status.st_size, 0};
    CHECK(tag[1] == 'h' || file->device >= 0, CUDA_ERROR_INVALID_DEVICE);
    return CUDA_SUCCESS;
}

void *sim_map(void *at, size_t size, int fd, off_t offset, int protection)
{
    int flags = (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED) | (at ? MAP_FIXED : 0);
    void *mapped = mmap(at, size, protection, flags, fd, offset);
    if (mapped == MAP_FAILED)
        sim_report("the host cannot map %zu bytes; see vm.max_map_count and ulimit -v: %s", size, strerror(errno));
    return mapped == MAP_FAILED ? NULL : mapped;
}

void sim_name_file(void *handle, int fd, size_t offset, size_t size)
{
    struct stat status;
    fstat(fd, &status);
    struct name name = {.pid = getpid(), .fd = fd, .inode = status.st_ino, .size = size, .offset = offset};
    memcpy(handle, &name, sizeof name);
}

CUresult sim_open_named_file(const void *handle, enum file_kind kind, struct shared_file *file)
{
    struct name name;
    char path[64];
    struct stat status;
    memcpy(&name, handle, sizeof name);
    CHECK(name.pid != getpid() || kind == FILE_POOL_BLOCK, CUDA_ERROR_INVALID_CONTEXT);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name.pid, name.fd);
    VALID(stat(path, &status) == 0 && status.st_ino == name.inode && name.offset <= (uint64_t)status.st_size &&
          name.size <= status.st_size - name.offset);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    VALID(fd >= 0);
    uint64_t sign_of_life = 0;
    if (name.offset && pread(fd, &sign_of_life, sizeof sign_of_life, (off_t)(name.offset - sizeof sign_of_life)) < 0)
        sign_of_life = 0;
    if (sign_of_life == name.offset && sim_identify_file(fd, kind, file) == CUDA_SUCCESS) {
        file->offset = name.offset;
        file->size = name.size;
        return CUDA_SUCCESS;
    }
    close(fd);
    return CUDA_ERROR_INVALID_VALUE;
}
