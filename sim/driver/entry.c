/* The library's few exported symbols, and what happens on the way into every call. */
#include "sim.h"

#include <stdio.h>
#include <unistd.h>

pthread_mutex_t sim_lock = PTHREAD_MUTEX_INITIALIZER;
int sim_version = 13000;

static bool is_stub, is_started, is_forked;

static struct entry {
    const char *name;
    int version;
    void *function;
} entries[256];

static const struct {
    const char *name;
    int version;
} versions[] = {
#include "versions.inc"
};

__attribute__((constructor)) static void read_environment(void)
{
    const char *version = getenv("GPUC_SIM_VERSION");
    if (version)
        sim_version = (int)strtol(version, NULL, 10);
    is_stub = getenv("GPUC_SIM_STUB");
}

void sim_undefined(const char *what)
{
    fprintf(stderr, "simulator: %s\n", what);
    abort();
}

void sim_register(const char *name, int version, void *function)
{
    static size_t count;
    if (count == sizeof entries / sizeof *entries - 1)
        sim_undefined("too many entry points");
    entries[count++] = (struct entry){name, version, function};
}

CUresult sim_enter(int flags)
{
    if (is_forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (sim_in_callback())
        sim_undefined("a driver call was made from a host function");
    pthread_mutex_lock(&sim_lock);
    CHECK(!is_stub, CUDA_ERROR_STUB_LIBRARY);
    CHECK(!sim_is_shut_down, CUDA_ERROR_DEINITIALIZED);
    CHECK(is_started || flags & ANY_TIME, CUDA_ERROR_NOT_INITIALIZED);
    if (!(flags & GIVES_BACK))
        TRY(sim_count_call());
    if (flags & NEEDS_CONTEXT) {
        CHECK(sim_current(), CUDA_ERROR_INVALID_CONTEXT);
        CHECK(sim_is_alive(sim_current()), CUDA_ERROR_CONTEXT_IS_DESTROYED);
        TRY(sim_current()->fault);
    }
    return flags & UNSAFE ? sim_check_unsafe_call() : CUDA_SUCCESS;
}

void sim_leave(const CUresult *entered)
{
    (void)entered;
    if (!is_forked)
        pthread_mutex_unlock(&sim_lock);
}

static void mark_forked(void)
{
    is_forked = true;
}

EXPORT CUresult cuInit(unsigned flags)
{
    ENTER(ANY_TIME);
    VALID(flags == 0);
    if (!is_started) {
        TRY(sim_find_devices());
        pthread_atfork(NULL, NULL, mark_forked);
    }
    is_started = true;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDriverGetVersion(int *version)
{
    CHECK(!is_stub, CUDA_ERROR_STUB_LIBRARY);
    *version = sim_version;
    return CUDA_SUCCESS;
}

/* NVRTC asks for the driver's cache of compiled code, and crashes if this symbol is missing. */
EXPORT CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    (void)id;
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* As the driver does, this gives the newest version that is not above the one asked for. */
EXPORT CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                                 CUdriverProcAddressQueryResult *status)
{
    CHECK(!is_stub, CUDA_ERROR_STUB_LIBRARY);
    VALID(version <= sim_version);
    if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        sim_undefined("per-thread entry points are not modelled");
    int chosen = 0;
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
        if (strcmp(versions[i].name, name) == 0 && versions[i].version <= version && versions[i].version > chosen)
            chosen = versions[i].version;
    const char *hidden = getenv("GPUC_SIM_HIDE");
    *function = NULL;
    bool is_modelled = false;
    for (const struct entry *entry = entries; entry->name && chosen; entry++)
        if (strcmp(entry->name, name) == 0 && !(hidden && strcmp(hidden, name) == 0)) {
            is_modelled = true;
            *function = entry->version == chosen ? entry->function : *function;
        }
    if (is_modelled && !*function)
        sim_undefined("an entry point was asked for in a version with another signature");
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

static CUresult describe(CUresult result, const char **name, const char **text)
{
#define ERROR(suffix, words)                              \
    {                                                     \
        CUDA_ERROR_##suffix, "CUDA_ERROR_" #suffix, words \
    }
    static const struct {
        CUresult result;
        const char *name, *text;
    } known[] = {
        ERROR(INVALID_VALUE, "invalid argument"),
        ERROR(OUT_OF_MEMORY, "out of memory"),
        ERROR(DEINITIALIZED, "driver shutting down"),
        ERROR(ILLEGAL_ADDRESS, "illegal memory access"),
    };
    *name = *text = NULL;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].result == result) {
            *name = known[i].name;
            *text = known[i].text;
        }
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

API(cuGetErrorName, 6000, CUresult result, const char **name)
{
    const char *text;
    return describe(result, name, &text);
}

API(cuGetErrorString, 6000, CUresult result, const char **text)
{
    const char *name;
    return describe(result, &name, text);
}
