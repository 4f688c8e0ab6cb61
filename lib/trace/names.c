#include "trace/names.h"

#include "base/hash.h"
#include "compute/module.h"
#include "graph/exec.h"
#include "trace/calls.h"
#include "trace/log.h"

#include <stdio.h>
#include <string.h>

/* Finding the handle of a native object takes a search of all. An answer holds while that handle lives. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct answer {
    const void *native;
    uint64_t id;
    uint32_t subject;
} answers[1024];

struct search {
    const void *native;
    char name[GP_MAX_NAME + 1];
};

static bool is_sought(uint64_t id, const void *object, void *data)
{
    struct search *search = data;
    const struct gp_kernel *kernel = object;
    if (id >> GP_KIND_SHIFT == GP_EXEC)
        return ((const struct gp_exec *)object)->native == search->native;
    if (id >> GP_KIND_SHIFT != GP_KERNEL || kernel->native != search->native)
        return false;
    snprintf(search->name, sizeof search->name, "%s", kernel->name);
    return true;
}

static uint32_t subject_of(enum gp_category category, const void *native, const char *nameless)
{
    LOCK(&lock);
    struct answer *answer = &answers[gp_hash(0, (uintptr_t)native) % GP_COUNT(answers)];
    if (answer->native == native && (!answer->id || gp_handle_find(answer->id, answer->id >> GP_KIND_SHIFT)))
        return answer->subject;
    struct search search = {native, ""};
    uint64_t id = gp_handle_search(is_sought, &search);
    gp_label label;
    const char *name = gp_label_get(id, label) ? label : *search.name ? search.name : nameless;
    *answer = (struct answer){native, id, gp_log_subject(category, name)};
    return answer->subject;
}

void gp_names_forget(void)
{
    LOCK(&lock);
    memset(answers, 0, sizeof answers);
}

uint32_t gp_subject_of_kernel(CUfunction function)
{
    return subject_of(GP_OF_KERNELS, function, "kernel");
}

uint32_t gp_subject_of_exec(CUgraphExec exec)
{
    return subject_of(GP_OF_GRAPHS, exec, "graph");
}

static const char *place_of(CUmemorytype type, CUdeviceptr address)
{
    if (type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_ARRAY)
        return type == CU_MEMORYTYPE_HOST ? "host" : "array";
    unsigned found = 0, is_managed = 0;
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    gp_untraced.cuPointerGetAttributes(2, questions, (void *[]){&found, &is_managed}, address);
    return is_managed ? "managed" : found == CU_MEMORYTYPE_DEVICE ? "device" : "host";
}

uint32_t gp_subject_of_box(const CUDA_MEMCPY3D *box)
{
    char name[32];
    snprintf(name, sizeof name, "%s to %s", place_of(box->srcMemoryType, box->srcDevice),
             place_of(box->dstMemoryType, box->dstDevice));
    return gp_log_subject(GP_OF_COPIES, name);
}

uint32_t gp_subject_of_copy(CUdeviceptr to, CUdeviceptr from)
{
    return gp_subject_of_box(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                              .srcDevice = from,
                                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                              .dstDevice = to});
}
