#include "base/cleanup.h"
#include "base/guard.h"
#include "base/process.h"
#include "driver/driver.h"

#include <dlfcn.h>
#include <gpuc/device.h>
#include <gpuc/native.h>
#include <string.h>

struct gp_driver gp_driver;
struct gp_call_barrier gp_driver_barrier;
static PFN_cuGetProcAddress_v12000 get_address;

static const struct entry {
    const char *name;
    int version;
    bool is_graphics;
    void *pointer;
} entries[] = {
#define X(name, version) {#name, version, false, &gp_driver.name},
#define Y(name, version) {#name, version, true, &gp_driver.name},
    GP_DRIVER_ENTRIES(X) GP_GRAPHICS_ENTRIES(Y)
#undef X
#undef Y
        {"cuGraphNodeGetDependencies", 12030, false, &gp_driver.get_dependencies_with_data},
};

gpuc_status gp_driver_lacks(const char *name, const char *feature)
{
    const struct entry *entry = entries;
    while (strcmp(entry->name, name) != 0)
        entry++;
    return FAIL(GPUC_ERROR_DRIVER_TOO_OLD, "%s needs %s, which came with CUDA %d.%d; this driver (%d.%d) lacks it",
                feature, name, GP_VERSION_PARTS(entry->version), GP_VERSION_PARTS(cu.version));
}

gpuc_status gp_driver_require_graphics(bool egl)
{
    for (const struct entry *entry = entries; entry < entries + GP_COUNT(entries); entry++) {
        if (!entry->is_graphics)
            continue;
        bool of_egl = strcasestr(entry->name, "EGL"), of_gl = !of_egl && strstr(entry->name, "GL");
        CHECK(__atomic_load_n((void **)entry->pointer, __ATOMIC_RELAXED) || (egl ? of_gl : of_egl),
              GPUC_ERROR_NOT_SUPPORTED, "this driver cannot share with %s: it lacks %s", egl ? "EGL" : "OpenGL",
              entry->name);
    }
    return GPUC_OK;
}

static gpuc_status check_version(void *library)
{
    PFN_cuDriverGetVersion_v2020 get_version = dlsym(library, "cuDriverGetVersion");
    CHECK(get_version, GPUC_ERROR_NO_DRIVER, "libcuda.so.1 was found, but is not an NVIDIA driver");
    CUresult result = get_version(&cu.version);
    if (result == CUDA_ERROR_STUB_LIBRARY) {
        Dl_info info = {.dli_fname = "libcuda.so.1"};
        dladdr(get_version, &info);
        gp_report_driver(GPUC_ERROR_STUB_DRIVER, "cuDriverGetVersion", result,
                         "%s is the CUDA toolkit's stub, not a driver; take its folder off the library path",
                         info.dli_fname);
        return GPUC_ERROR_STUB_DRIVER;
    }
    TRY(gp_driver_check(result, "cuDriverGetVersion"));
    CHECK(cu.version >= GP_OLDEST_DRIVER, GPUC_ERROR_DRIVER_TOO_OLD,
          "the NVIDIA driver supports CUDA %d.%d, and libgpuc needs %d.%d or newer", GP_VERSION_PARTS(cu.version),
          GP_VERSION_PARTS(GP_OLDEST_DRIVER));
    return GPUC_OK;
}

static gpuc_status find_entries(void)
{
    for (const struct entry *entry = entries; entry < entries + GP_COUNT(entries); entry++) {
        /* A missing symbol is success and null; a version newer than the driver's is an error. */
        void *address = NULL;
        if (entry->version <= cu.version)
            TRY(gp_driver_check(
                get_address(entry->name, &address, entry->version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL),
                "cuGetProcAddress"));
        if (!address && !entry->is_graphics && entry->version <= GP_OLDEST_DRIVER)
            return gp_driver_lacks(entry->name, "libgpuc");
        memcpy(entry->pointer, &address, sizeof address);
    }
    return GPUC_OK;
}

static gpuc_status start(PFN_cuInit_v2000 init)
{
    CUresult result = init(0);
    if (result == CUDA_ERROR_NOT_INITIALIZED) {
        gp_report_driver(GPUC_ERROR_FORKED, "cuInit", result,
                         "the driver refuses to start, as it does in a child of fork() whose parent had used CUDA");
        return GPUC_ERROR_FORKED;
    }
    if (result != CUDA_ERROR_NO_DEVICE) {
        TRY(gp_driver_check(result, "cuInit"));
        TRY(CU(cuDeviceGetCount, &cu.device_count));
    }
    if (cu.device_count == 0) {
        const char *visible = getenv("CUDA_VISIBLE_DEVICES");
        gp_report_driver(GPUC_ERROR_NO_DEVICE, "cuInit", result, "the NVIDIA driver sees no device%s%s%s",
                         visible ? "; CUDA_VISIBLE_DEVICES is \"" : "", visible ? visible : "", visible ? "\"" : "");
        return GPUC_ERROR_NO_DEVICE;
    }
    if (cu.device_count > GPUC_MAX_DEVICES)
        cu.device_count = GPUC_MAX_DEVICES;
    return GPUC_OK;
}

/* The oldest headers that libgpuc builds with lack this call. */
static void listen_to_log(void)
{
    enum { VERSION = 12090 };
    static CUresult (*add_callback)(__typeof__(&gp_driver_hear), void *, void **);
    if (!add_callback && cu.version >= VERSION &&
        get_address("cuLogsRegisterCallback", (void **)&add_callback, VERSION, 0, NULL) == CUDA_SUCCESS && add_callback)
        add_callback(gp_driver_hear, NULL, NULL);
}

/* The library is never closed: the driver runs threads of its own. */
static gpuc_status load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    CHECK(library, GPUC_ERROR_NO_DRIVER, "no NVIDIA driver is installed, or it is not on the library path (%s)",
          dlerror());
    TRY(check_version(library));
    get_address = dlsym(library, "cuGetProcAddress_v2");
    PFN_cuInit_v2000 init = dlsym(library, "cuInit");
    CHECK(get_address && init, GPUC_ERROR_NO_DRIVER, "libcuda.so.1 lacks cuInit or cuGetProcAddress_v2");
    cu.tell_simulator = dlsym(library, GP_SIMULATOR_ENTRY);
    dlerror(); /* which the program may look at next */
    TRY(find_entries());
    listen_to_log();
    TRY(start(init));
    TRY(gp_guard_watch_fork());
    gp_process_publish();
    gp_driver_guard_fragile_calls();
    return gp_trace_from_environment();
}

/* A failure is not remembered, so a later call tries again. */
gpuc_status gp_driver_load(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool loaded;

    TRY(gp_guard());
    if (loaded)
        return GPUC_OK;
    LOCK(&lock);
    if (!loaded)
        TRY(load());
    loaded = true;
    return GPUC_OK;
}

gpuc_status gpuc_driver_get_version(int *version)
{
    OUTPUT(version);
    TRY(gp_driver_load());
    *version = cu.version;
    return GPUC_OK;
}

gpuc_status gpuc_driver_get_function(const char *name, int version, void **function)
{
    enum { FIRST_VERSION = 2000 };
    OUTPUT(function);
    REQUIRE_POINTER(name);
    REQUIRE(version >= FIRST_VERSION, "version is %d, and must be as in the name of the type, such as 12040", version);
    TRY(gp_driver_load());
    CHECK(version <= cu.version, GPUC_ERROR_DRIVER_TOO_OLD,
          "%s was asked for as of CUDA %d.%d; this driver is for %d.%d", name, GP_VERSION_PARTS(version),
          GP_VERSION_PARTS(cu.version));
    void *address = NULL;
    CUresult result = get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    TRY(gp_driver_check(result == CUDA_ERROR_NOT_FOUND ? CUDA_SUCCESS : result, "cuGetProcAddress"));
    CHECK(address, GPUC_ERROR_NOT_FOUND, "the driver has no \"%s\" as of CUDA %d.%d%s", name, GP_VERSION_PARTS(version),
          strchr(name, '_') ? "; leave out any suffix, such as _v2" : "");
    *function = address;
    return GPUC_OK;
}
