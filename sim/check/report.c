/* What becomes of a finding, and of the exit status. */
#include "check/check.h"
#include "check/suppressions.h"

#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

static struct suppression *suppressions;

/* Kernels report without the driver's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ptx_table places;
static _Atomic size_t bugs, warnings;

bool sim_load_suppressions(const char *path)
{
    char why[PTX_REPORT_SIZE];
    bool is_right = sim_read_suppressions(path, &suppressions, why, sizeof why);
    if (!is_right)
        sim_report("%s", why);
    return is_right;
}

/* The name alone, of `ns::sum<float>(float*)`: ns::sum. */
static struct phrase bare_name_of(struct phrase name)
{
    char *end = name.text + strcspn(name.text, "<(");
    while (strncmp(end, "(anonymous", strlen("(anonymous")) == 0)
        end += 1 + strcspn(end + 1, "<(");
    *end = 0;
    return name;
}

bool sim_is_suppressed(enum ptx_finding_kind kind, const char *symbol)
{
    if (!suppressions)
        return false;
    struct phrase name = ptx_name_symbol(symbol), bare = bare_name_of(name);
    for (const struct suppression *it = suppressions; it; it = it->next)
        if ((it->kind == kind || it->kind == PTX_FINDING_KINDS) &&
            (!fnmatch(it->pattern, symbol, 0) || !fnmatch(it->pattern, name.text, 0) ||
             !fnmatch(it->pattern, bare.text, 0)))
            return true;
    return false;
}

static bool is_first_at(uint64_t place)
{
    pthread_mutex_lock(&lock);
    bool is_first = !ptx_table_find(&places, 0, (struct ptx_text){(const char *)&place, sizeof place});
    if (is_first) {
        char *key = memcpy(ptx_resize(NULL, sizeof place), &place, sizeof place);
        ptx_table_set(&places, 0, (struct ptx_text){key, sizeof place}, key);
    }
    pthread_mutex_unlock(&lock);
    return is_first;
}

/* A fault always has its report, also in a later context. */
bool sim_found(const struct ptx_finding *finding)
{
    if (sim_is_suppressed(finding->kind, finding->kernel))
        return true;
    bool is_mild = finding->kind == PTX_FOUND_UNDEFINED_COPY || finding->kind == PTX_FOUND_LEAK;
    bool is_warning = is_mild && !sim_settings[SETTING_STRICT], goes_on = is_mild || sim_settings[SETTING_KEEP_GOING];
    if (!goes_on || is_first_at(finding->place)) {
        sim_report("%s%s", is_warning ? "warning: " : "", finding->text);
        ++*(is_warning ? &warnings : &bugs);
    }
    return goes_on;
}

void sim_found_in(const struct op *op, const struct ptx_finding *finding)
{
    CUcontext context = op->stream->object.context;
    if (!context->fault && !sim_found(finding))
        context->fault = finding->kind == PTX_FOUND_BOUNDS ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_LAUNCH_FAILED;
}

void sim_report_bug(const char *text)
{
    sim_report("%s", text);
    bugs++;
}

struct phrase sim_name_work(CUgraphNodeType type, CUfunction kernel)
{
    struct phrase name;
    snprintf(name.text, sizeof name.text, "%s%.600s",
             kernel                                ? "kernel "
             : type == CU_GRAPH_NODE_TYPE_KERNEL   ? "a kernel that has been unloaded"
             : type == CU_GRAPH_NODE_TYPE_MEMCPY   ? "a copy"
             : type == CU_GRAPH_NODE_TYPE_MEMSET   ? "a fill"
             : type == CU_GRAPH_NODE_TYPE_MEM_FREE ? "cuMemFreeAsync"
                                                   : "cuStreamWriteValue",
             kernel ? ptx_name_symbol(kernel->symbol->name).text : "");
    return name;
}

static void set_exit_status(int status, void *unused)
{
    (void)unused;
    fflush(NULL);
    _exit(sim_settings[SETTING_EXIT_STATUS] ? (int)sim_settings[SETTING_EXIT_STATUS] : status ? status : 1);
}

/*
 * It runs after the program's own clean-up. A handler that it adds runs after all libraries' destructors. A strict run
 * has no other way to fail for a leak, nor has one that goes on for any bug.
 */
__attribute__((destructor)) static void sum_up(void)
{
    if (sim_is_forked || !sim_calls_made)
        return;
    sim_report_leaks();
    if (sim_settings[SETTING_KEEP_GOING])
        sim_report("%zu bug%s and %zu warning%s", bugs, bugs == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
    if (bugs && (sim_settings[SETTING_EXIT_STATUS] || sim_settings[SETTING_STRICT] || sim_settings[SETTING_KEEP_GOING]))
        on_exit(set_exit_status, NULL);
}
