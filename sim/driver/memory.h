/*
 * Memory is a memfd, so aliasing and sharing between processes are real. Device addresses fault on the host:
 * - An allocation's address is that of its host mapping with high bits set. A guard follows it, and its addresses are
 *   not used again soon after it is freed, so that a kernel's stray access finds nothing there.
 * - A VMM range may hold host memory too, so it has plain addresses. Its mappings are protected, and are opened only
 *   while an operation that names them runs.
 */
#pragma once

#include "sim.h"

#define DEVICE_TAG ((CUdeviceptr)0x70 << 48)
#define HOST_OF(address) ((char *)sim_pointer((address) & ~DEVICE_TAG))

enum region_kind {
    REGION_DEVICE,
    REGION_PINNED,
    REGION_REGISTERED,
    REGION_MANAGED,
    REGION_VMM,
    REGION_POOL,
    REGION_OPENED
};
enum { ON_HOST = -1, SIM_GUARD_SIZE = 1 << 16 };

/* An allocation, a registration or a mapping. */
struct region {
    struct object object;
    enum region_kind kind;
    CUdeviceptr address;
    size_t size;
    int device;           /* or ON_HOST */
    int fd;               /* owned, or -1 */
    const char *variable; /* its name, if it is one of a module, which then owns the memory */
    bool is_constant;     /* kernels cannot write it */
    bool is_opened;       /* for the kernel that is running */
    bool has_fd_handle, is_exported;
    bool is_leaving;           /* its stream-ordered free is queued */
    CUmemAccess_flags *access; /* of VMM and pool memory: one for each device */
    CUmemAccess_flags own_access[SIM_MAX_DEVICES];
    CUmemAccess_flags host_access; /* of a mapping */
    struct physical *physical;
    CUmemoryPool pool;
    CUuserObject in_graph; /* if it is a graph's allocation */
    CUdevice last_prefetch, preferred;
};

/* region.c */

struct region *sim_add_region(enum region_kind kind, CUdeviceptr address, size_t size, int device, CUcontext context);
void sim_remove_region(struct region *region);
void sim_free_regions_of(CUcontext context);

/* The region that holds the address; the first that overlaps the bytes. Null if there is none. */
struct region *sim_region_at(CUdeviceptr address);
struct region *sim_region_in(CUdeviceptr address, size_t size);

/* Of an address that no region holds: words that follow "which", such as "is in an allocation that was freed". */
void sim_explain_address(CUdeviceptr address, char *why, size_t size);

/* Maps the fd, which it takes over, as a new region. */
struct region *sim_map_region(enum region_kind kind, int fd, size_t size, int device, CUcontext context);

bool sim_can_access(const struct region *region, CUcontext context, bool write, bool by_kernel);

/* Sets what the CPU may do with a mapping. */
void sim_expose(const struct region *region, CUmemAccess_flags access);

/* Opens the mappings among these bytes: to a kernel's device, or with a null context to all. Then closes them again. */
void sim_open_mappings(CUdeviceptr address, size_t size, CUcontext context);
void sim_close_mappings(CUdeviceptr address, size_t size);

struct pieces {
    int on_host;
    bool is_mixed; /* some are on the host, and some on a device */
};

/* Of the VMM mappings among these bytes. */
struct pieces sim_count_pieces(CUdeviceptr address, size_t size);

/* For a copy or fill. */
bool sim_is_usable(CUdeviceptr address, size_t size, CUcontext context, bool write);

/* The host's pointer to the bytes, or null after faulting the context. Pair it with sim_close_mappings(). */
char *sim_open_bytes(const struct op *op, CUdeviceptr address, size_t size, bool write);

/* Counts bytes against a device's memory, or gives them back. The host's is not limited. */
CUresult sim_charge(int device, size_t size);
void sim_refund(int device, size_t size);

/* file.c: memfds whose names say what they are, in any process. */

enum file_kind { FILE_PLAIN = 'm', FILE_VMM = 'v', FILE_POOL = 'p', FILE_POOL_BLOCK = 'b', FILE_EVENT = 'e' };

struct shared_file {
    int fd, device;
    size_t size;
};

/* Memory starts dirty, as recycled memory is. */
CUresult sim_create_file(enum file_kind kind, int device, size_t size, int *fd);
CUresult sim_identify_file(int fd, enum file_kind kind, struct shared_file *file);
void *sim_map(void *at, size_t size, int fd, int protection);

/* The 64 bytes of a legacy handle: another process finds the file through /proc, as long as this one holds it. */
void sim_name_file(void *handle, int fd, size_t size);
CUresult sim_open_named_file(const void *handle, enum file_kind kind, struct shared_file *file);

/* allocate.c */

/* A file that is charged to the device. */
CUresult sim_create_memory(enum file_kind kind, int device, size_t size, int *fd);

/* In the current context. */
CUresult sim_allocate(enum region_kind kind, size_t size, CUdeviceptr *address);

/* vmm.c */

bool sim_find_reservation(CUdeviceptr address, CUdeviceptr *base, size_t *size);

/* Checks where VMM or pool memory is to live, and gives the device or ON_HOST. */
CUresult sim_locate(CUmemLocation location, int *device);

/* pool.c */

void sim_free_pool_region(struct region *region);
