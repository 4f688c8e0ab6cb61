/* There is no other API here: memory is what cuMemExportToShareableHandle gave. */
#include "array.h"

#include <fcntl.h>
#include <unistd.h>

struct CUextMemory_st {
    struct object object;
    struct shared_file file;
};

/* As in the driver, the fd is closed unless the desc itself is refused. */
API(cuImportExternalMemory, 10000, CUexternalMemory *out, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *desc)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(out && desc);
    VALID(desc->type == CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD && desc->size);
    struct shared_file file;
    CUresult result = sim_identify_file(desc->handle.fd, FILE_VMM, &file);
    if (result == CUDA_SUCCESS) {
        *out = sim_new(sizeof **out, sim_current());
        (*out)->file = file;
        (*out)->file.fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
    }
    close(desc->handle.fd);
    return result;
}

API(cuExternalMemoryGetMappedBuffer, 10000, CUdeviceptr *address, CUexternalMemory memory,
    const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *desc)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(address && desc);
    TRY(sim_use(memory));
    if (desc->offset)
        return sim_unmodelled("mapping external memory from an offset");
    VALID(desc->size <= memory->file.size);
    TRY(sim_charge(memory->file.device, desc->size));
    struct shared_file file = {fcntl(memory->file.fd, F_DUPFD_CLOEXEC, 0), memory->file.device, desc->size, 0};
    struct region *region;
    CUresult result =
        file.fd < 0 ? CUDA_ERROR_OUT_OF_MEMORY : sim_map_file(REGION_DEVICE, file, sim_current(), &region);
    if (result == CUDA_SUCCESS)
        *address = region->address;
    else
        sim_refund(file.device, file.size);
    return result;
}

API(cuExternalMemoryGetMappedMipmappedArray, 10000, CUmipmappedArray *out, CUexternalMemory memory,
    const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC *desc)
{
    ENTER(NEEDS_CONTEXT | UNSAFE);
    VALID(desc);
    TRY(sim_use(memory));
    return sim_new_mipmap(&desc->arrayDesc, desc->numLevels, memory->file.fd, desc->offset, memory->file.size, out);
}

API(cuDestroyExternalMemory, 10000, CUexternalMemory memory)
{
    ENTER(GIVES_BACK | UNSAFE);
    TRY(sim_check_alive(memory));
    memory->object.alive = false;
    close(memory->file.fd);
    return CUDA_SUCCESS;
}
