/* Where in the host's code some memory was allocated. */
#include "check/check.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_FRAMES = 14, SHOWN_FRAMES = 3 };

struct origin {
    int count;
    void *frames[MOST_FRAMES];
};

/* Its first call loads the unwinder, which must not happen under the driver's lock. */
__attribute__((constructor)) static void load_unwinder(void)
{
    backtrace(&(void *){0}, 1);
}

const struct origin *sim_origin(void)
{
    static struct ptx_table origins;
    if (sim_settings[SETTING_FAST])
        return NULL;
    struct origin here;
    here.count = backtrace(here.frames, MOST_FRAMES);
    size_t size = here.count * sizeof *here.frames;
    struct origin *origin = ptx_table_find(&origins, 0, (struct ptx_text){(const char *)here.frames, size});
    if (!origin) {
        origin = memcpy(ptx_resize(NULL, sizeof here), &here, sizeof here);
        ptx_table_set(&origins, 0, (struct ptx_text){(const char *)origin->frames, size}, origin);
    }
    return origin;
}

/* What addr2line prints: "main at /src/program.c:12". Empty where binutils are not installed. */
static struct phrase look_up(const char *file, uintptr_t offset)
{
    struct phrase line = {""};
    char address[32];
    int ends[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return line;
    snprintf(address, sizeof address, "%#jx", (uintmax_t)offset);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    bool has_child = !posix_spawnp(&child, "addr2line", &actions, NULL,
                                   (char *[]){"addr2line", "-Cfpe", (char *)file, address, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (has_child && waitpid(child, NULL, 0) == child && read(ends[0], line.text, sizeof line.text - 1) > 0)
        line.text[strcspn(line.text, "\n")] = 0;
    char *extra = strstr(line.text, " (discriminator");
    if (extra)
        *extra = 0;
    close(ends[0]);
    return line;
}

static bool is_one_of(const char *path, const char *const *libraries)
{
    for (; *libraries; libraries++)
        if (strncmp(basename(path), *libraries, strlen(*libraries)) == 0)
            return true;
    return false;
}

bool sim_describe_origin(const struct origin *origin, enum ptx_finding_kind kind, char *text, size_t size)
{
    static const char *const layers[] = {"libcuda.so", "libcudart.so", "libgpuc.so", NULL};
    char program[32];
    snprintf(program, sizeof program, "/proc/%d/exe", getpid());
    *text = 0;
    for (int i = 0, shown = 0; i < origin->count && shown < SHOWN_FRAMES; i++) {
        Dl_info info;
        struct link_map *object;
        if (!dladdr1(origin->frames[i], &info, (void **)&object, RTLD_DL_LINKMAP) || is_one_of(info.dli_fname, layers))
            continue;
        if (is_one_of(info.dli_fname, (const char *[]){"libc.so", NULL})) /* which starts programs and threads */
            break;
        uintptr_t offset = (uintptr_t)origin->frames[i] - 1 - object->l_addr;
        struct phrase function = look_up(*object->l_name ? object->l_name : program, offset);
        char *source = strstr(function.text, " at ");
        if (source)
            *source = 0;
        if (sim_is_suppressed(kind, basename(info.dli_fname)) || (source && sim_is_suppressed(kind, function.text)))
            return false;
        size_t length = strlen(text);
        const char *lead = shown++ ? "called from" : "allocated in";
        if (source && !strchr(source + 1, '?'))
            snprintf(text + length, size - length, "\n  %s %s, %s", lead, function.text, source + strlen(" at "));
        else
            snprintf(text + length, size - length, "\n  %s %s%s%s+%#jx", lead, source ? function.text : "",
                     source ? ", " : "", info.dli_fname, (uintmax_t)offset);
    }
    return true;
}
