/* Which NVRTC and nvJitLink are taken when several are installed, or none. */
#include "images/images.h"

#include <stdio.h>

#define SOURCE TEXT_SOURCE("a.cu", "")

/* Runs the role with these two files at the head of the library path, as version 12 and 13 of the library. */
static void run_with(const char *role, const char *library, const char *older, const char *newer)
{
    char folder[] = "/tmp/gpuc-XXXXXX", paths[2][128], *setting;
    MUST(mkdtemp(folder) && asprintf(&setting, "LD_LIBRARY_PATH=%s:%s", folder, getenv("LD_LIBRARY_PATH")) > 0);
    for (int i = 0; i < 2; i++) {
        snprintf(paths[i], sizeof paths[i], "%s/%s.so.%d", folder, library, 12 + i);
        MUST(symlink(i ? newer : older, paths[i]) == 0);
    }
    join(spawn(role, setting));
    MUST(unlink(paths[0]) == 0 && unlink(paths[1]) == 0 && rmdir(folder) == 0);
    free(setting);
}

ROLE(has_both_versions_of_nvrtc)
{
    gpuc_module module;
    FAILS(BAD_IMAGE, "NVRTC 12 got -arch=sm_90", gpuc_module_compile(context, SOURCE, NULL, &module));
    FAILS(BAD_IMAGE, "NVRTC 12 got -arch=compute_70",
          gpuc_module_compile(context, SOURCE, WITH_OPTIONS("-arch=compute_70"), &module));
    FAILS(BAD_IMAGE, "NVRTC 12 got sm_70",
          gpuc_module_compile(context, SOURCE, WITH_OPTIONS("--gpu-architecture", "sm_70"), &module));
    FAILS(BAD_IMAGE, "NVRTC 13 got -arch=sm_100",
          gpuc_module_compile(context, SOURCE, WITH_OPTIONS("-arch=sm_100"), &module));
    FAILS(BAD_IMAGE, "NVRTC 12 got -arch=sm_90a", gpuc_module_compile_for("sm_90a", SOURCE, NULL, &module));
    FAILS(BAD_IMAGE, "NVRTC 13 got -arch=sm_120", gpuc_module_compile_for("sm_120", SOURCE, NULL, &module));
    FAILS(NOT_SUPPORTED, "compiles for sm_80", gpuc_module_compile_for("sm_80", SOURCE, NULL, &module));
}

ROLE(has_only_the_newer_nvrtc)
{
    gpuc_module module;
    FAILS(NOT_SUPPORTED, "NVRTC 13 no longer compiles for sm_90", gpuc_module_compile(context, SOURCE, NULL, &module));
}

BARE_TEST(the_newest_nvrtc_that_knows_the_architecture_is_taken)
{
    run_with("has_both_versions_of_nvrtc", "libnvrtc", TEST_DIR "libnvrtc_12.so", TEST_DIR "libnvrtc_13.so");
    run_with("has_only_the_newer_nvrtc", "libnvrtc", STATED_PTX, TEST_DIR "libnvrtc_13.so");
}

ROLE(has_no_nvjitlink)
{
    gpuc_module module;
    FAILS(NOT_SUPPORTED, "to link LTO code, install nvJitLink for CUDA 13",
          gpuc_module_link(context, &(gpuc_source){.name = PTX_DIR "link_part.lto.o"}, 1, NULL, &module));
    FAILS(NOT_SUPPORTED, "to link with no driver, install nvJitLink",
          gpuc_module_link_for("sm_90", FILES(PTX_DIR "link_part.ptx"), NULL, &module));
    GET(module, linked, gpuc_module_link, context, FILES(PTX_DIR "link_main.ptx", PTX_DIR "link_part.ptx"), NULL);
}

/* What is no library hides the real one. */
BARE_TEST(only_lto_and_links_with_no_driver_need_nvjitlink)
{
    run_with("has_no_nvjitlink", "libnvJitLink", STATED_PTX, STATED_PTX);
}
