/*
 * The kernels and variables that nvcc's output registers at start-up, by their addresses on the host. Each fatbin
 * becomes a library of the driver at its first use, and the driver loads that into each context.
 */
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <search.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **handle);
void __cudaUnregisterFatBinary(void **handle);
void __cudaRegisterFunction(void **handle, const char *stub, char *device_name, const char *name, int thread_limit,
                            uint3 *thread, uint3 *block, dim3 *block_size, dim3 *grid_size, int *warp_size);
void __cudaRegisterVar(void **handle, char *shadow, char *device_name, const char *name, int is_extern, size_t size,
                       int is_constant, int is_global);
void __cudaRegisterManagedVar(void **handle, void **pointer, char *device_name, const char *name, int is_extern,
                              size_t size, int is_constant, int is_global);
char __cudaInitModule(void **handle);
/* NOLINTEND(bugprone-reserved-identifier) */

struct symbol {
    const void *address; /* the key. A managed variable has none until its binary is loaded. */
    enum symbol_kind { KERNEL, VARIABLE, MANAGED } kind;
    const char *name;
    void **managed; /* through which the host reaches the variable */
    _Atomic(CUkernel) kernel;
    struct binary *binary;
    struct symbol *next;
};

struct binary {
    void *wrapper;
    struct symbol *symbols;
    pthread_mutex_t loading;
    CUlibrary library;
    CUresult refusal; /* which is for good, so that its cause is printed once */
    struct binary *next, **link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for these two, and the lists of symbols */
static void *by_address;
static struct binary *binaries;

static int compare(const void *one, const void *other)
{
    uintptr_t a = (uintptr_t)((const struct symbol *)one)->address;
    uintptr_t b = (uintptr_t)((const struct symbol *)other)->address;
    return (a > b) - (a < b);
}

/* nvcc's output has no way to take an error. */
static void *needed(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}

/* Several binaries may have one instance of a template. The first then serves. */
static void index_symbol(struct symbol *symbol, const void *address)
{
    pthread_mutex_lock(&lock);
    symbol->address = address;
    needed(tsearch(symbol, &by_address, compare));
    pthread_mutex_unlock(&lock);
}

static struct symbol *find(const void *address)
{
    pthread_mutex_lock(&lock);
    struct symbol **found = tfind(&(struct symbol){.address = address}, &by_address, compare);
    struct symbol *symbol = found ? *found : NULL;
    pthread_mutex_unlock(&lock);
    return symbol;
}

static struct symbol *add(void **handle, enum symbol_kind kind, const char *name)
{
    struct binary *binary = (struct binary *)handle;
    struct symbol *symbol = needed(malloc(sizeof *symbol));
    pthread_mutex_lock(&lock);
    *symbol = (struct symbol){.kind = kind, .name = name, .binary = binary, .next = binary->symbols};
    binary->symbols = symbol;
    pthread_mutex_unlock(&lock);
    return symbol;
}

void **__cudaRegisterFatBinary(void *wrapper)
{
    struct binary *binary = needed(malloc(sizeof *binary));
    pthread_mutex_lock(&lock);
    *binary = (struct binary){wrapper, .loading = PTHREAD_MUTEX_INITIALIZER, .next = binaries, .link = &binaries};
    if (binaries)
        binaries->link = &binary->next;
    binaries = binary;
    pthread_mutex_unlock(&lock);
    return (void **)binary;
}

/* There is nothing to finish, as loading waits for the first use. */
void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

void __cudaUnregisterFatBinary(void **handle)
{
    struct binary *binary = (struct binary *)handle;
    pthread_mutex_lock(&lock);
    *binary->link = binary->next;
    if (binary->next)
        binary->next->link = binary->link;
    for (struct symbol *symbol = binary->symbols, *next; symbol; symbol = next) {
        struct symbol **found = tfind(symbol, &by_address, compare);
        if (found && *found == symbol)
            tdelete(symbol, &by_address, compare);
        next = symbol->next;
        free(symbol);
    }
    pthread_mutex_unlock(&lock);
    if (binary->library)
        cuLibraryUnload(binary->library);
    free(binary);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

void __cudaRegisterFunction(void **handle, const char *stub, char *device_name, const char *name, int thread_limit,
                            uint3 *thread, uint3 *block, dim3 *block_size, dim3 *grid_size, int *warp_size)
{
    index_symbol(add(handle, KERNEL, name), stub);
}

void __cudaRegisterVar(void **handle, char *shadow, char *device_name, const char *name, int is_extern, size_t size,
                       int is_constant, int is_global)
{
    index_symbol(add(handle, VARIABLE, name), shadow);
}

void __cudaRegisterManagedVar(void **handle, void **pointer, char *device_name, const char *name, int is_extern,
                              size_t size, int is_constant, int is_global)
{
    add(handle, MANAGED, name)->managed = pointer;
}

#pragma GCC diagnostic pop

static cudaError_t load_locked(struct binary *binary)
{
    TRY(binary->refusal);
    if (!binary->library) {
        CUlibrary library;
        CUresult result = cuLibraryLoadData(&library, binary->wrapper, NULL, NULL, 0, NULL, NULL, 0);
        if (result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
            result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
            binary->refusal = result;
        TRY(result);
        binary->library = library;
    }
    return cudaSuccess;
}

static cudaError_t load(struct binary *binary)
{
    pthread_mutex_lock(&binary->loading);
    cudaError_t status = load_locked(binary);
    pthread_mutex_unlock(&binary->loading);
    return status;
}

static cudaError_t place_managed_locked(struct binary *binary)
{
    TRY(load_locked(binary));
    for (struct symbol *symbol = binary->symbols; symbol; symbol = symbol->next)
        if (symbol->kind == MANAGED && !symbol->address) {
            CUdeviceptr address;
            TRY(cuLibraryGetManaged(&address, &(size_t){0}, binary->library, symbol->name));
            *symbol->managed = rt_pointer(address);
            index_symbol(symbol, *symbol->managed);
        }
    return cudaSuccess;
}

/* Host code calls this before it first touches a managed variable. */
char __cudaInitModule(void **handle)
{
    struct binary *binary = (struct binary *)handle;
    if (rt_enter())
        return false;
    pthread_mutex_lock(&binary->loading);
    cudaError_t status = place_managed_locked(binary);
    pthread_mutex_unlock(&binary->loading);
    return status == cudaSuccess;
}

static cudaError_t kernel_of(struct symbol *symbol, CUkernel *kernel)
{
    *kernel = symbol->kernel;
    if (!*kernel) {
        TRY(load(symbol->binary));
        CUresult result = cuLibraryGetKernel(kernel, symbol->binary->library, symbol->name);
        TRY(result == CUDA_ERROR_NOT_FOUND ? cudaErrorInvalidDeviceFunction : (int)result);
        symbol->kernel = *kernel;
    }
    return cudaSuccess;
}

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *entry)
{
    TRY(rt_enter());
    VALID(kernel);
    struct symbol *symbol = find(entry);
    CHECK(symbol && symbol->kind == KERNEL, cudaErrorInvalidDeviceFunction);
    return kernel_of(symbol, kernel);
}

cudaError_t rt_launchable(const void *entry, CUfunction *function)
{
    TRY(rt_enter());
    CHECK(entry, cudaErrorInvalidDeviceFunction);
    struct symbol *symbol = find(entry);
    if (symbol && symbol->kind == KERNEL) {
        CUkernel kernel;
        TRY(kernel_of(symbol, &kernel));
        return rt_status(cuKernelGetFunction(function, kernel));
    }
    /* A handle lies on the heap, and what lies in the program is a function or a variable of the host. */
    CHECK(!dladdr(entry, &(Dl_info){0}), cudaErrorInvalidResourceHandle);
    *function = (CUfunction)entry;
    return cudaSuccess;
}

cudaError_t rt_function(const void *entry, CUfunction *function)
{
    TRY(rt_launchable(entry, function));
    return rt_status(*function == entry ? cuKernelGetFunction(function, (CUkernel)entry) : CUDA_SUCCESS);
}

static bool is_stub_of(struct symbol *symbol, const char *name, CUfunction function)
{
    CUfunction its;
    return symbol->kernel && strcmp(symbol->name, name) == 0 &&
           cuKernelGetFunction(&its, symbol->kernel) == CUDA_SUCCESS && its == function;
}

cudaError_t rt_entry_of(CUfunction function, void **entry)
{
    const char *name;
    TRY(rt_enter());
    TRY(cuFuncGetName(&name, function));
    *entry = NULL;
    pthread_mutex_lock(&lock);
    for (struct binary *binary = binaries; binary && !*entry; binary = binary->next)
        for (struct symbol *symbol = binary->symbols; symbol && !*entry; symbol = symbol->next)
            if (is_stub_of(symbol, name, function))
                *entry = (void *)symbol->address;
    pthread_mutex_unlock(&lock);
    CHECK(*entry, cudaErrorInvalidDeviceFunction);
    return cudaSuccess;
}

static cudaError_t locate(const void *shadow, CUdeviceptr *address, size_t *size)
{
    TRY(rt_enter());
    struct symbol *symbol = find(shadow);
    CHECK(symbol && symbol->kind != KERNEL, cudaErrorInvalidSymbol);
    TRY(load(symbol->binary));
    CUresult result = (symbol->kind == MANAGED ? cuLibraryGetManaged : cuLibraryGetGlobal)(
        address, size, symbol->binary->library, symbol->name);
    return rt_status(result == CUDA_ERROR_NOT_FOUND ? cudaErrorInvalidSymbol : (int)result);
}

cudaError_t rt_variable_range(const void *symbol, size_t offset, size_t size, void **pointer)
{
    CUdeviceptr address;
    size_t whole;
    TRY(locate(symbol, &address, &whole));
    VALID(pointer && offset <= whole && size <= whole - offset);
    *pointer = rt_pointer(address + offset);
    return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol)
{
    return rt_variable_range(symbol, 0, 0, pointer);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    VALID(size);
    return locate(symbol, &(CUdeviceptr){0}, size);
}
