/*
 * Launches from the device. A kernel cannot wait for its children, so they may all run after it has ended, and here
 * they do: one at a time, each with its own children before the next, and tail launches last. That order keeps to every
 * stream and event that a kernel can make, so those need no state. The family is one operation of the host's stream.
 */
#include "module.h"

static char name[] = "the device runtime's launches";

#define FUNCTION(name, parameters) ".weak .func (.param .b32 status) __cudaCDP2" name "(" parameters ")\n{\n"
#define RETURN(value) "st.param.b32 [status], " value "; ret;\n}\n"
#define P32(name) ".param .b32 " name
#define P64(name) ".param .b64 " name
#define NEW_HANDLE ".reg .b64 %out; ld.param.b64 %out, [out]; st.u64 [%out], 256;\n" RETURN("0")
#define EXCHANGE_ERROR(new, old)                                                                                  \
    "{ .param .b32 given; .param .b32 taken; st.param.b32 [given], " new ";\n"                                    \
                                                                         "call (taken), __simExchangeLastError, " \
                                                                         "(given); ld.param.b32 " old ", [taken]; }\n"

/* clang-format off */
static char text[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".extern .func (" P64("address") ") malloc(" P64("size") ");\n"
    ".extern .func free(" P64("address") ");\n"
    ".extern .func (" P32("before") ") __simExchangeLastError(" P32("error") ");\n"
    ".extern .func (" P64("buffer") ") __cudaCDP2GetParameterBufferV2(" P64("kernel") ",\n"
    "    .param .align 4 .b8 grid[12], .param .align 4 .b8 block[12], " P32("shared") ");\n"
    ".extern .func (" P32("status") ") __cudaCDP2LaunchDeviceV2(" P64("buffer") ", " P64("stream") ");\n"

    FUNCTION("StreamCreateWithFlags", P64("out") ", " P32("flags")) NEW_HANDLE
    FUNCTION("EventCreateWithFlags", P64("out") ", " P32("flags")) NEW_HANDLE
    FUNCTION("StreamDestroy", P64("stream")) RETURN("0")
    FUNCTION("EventDestroy", P64("event")) RETURN("0")
    FUNCTION("EventRecord", P64("event") ", " P64("stream")) RETURN("0")
    FUNCTION("StreamWaitEvent", P64("stream") ", " P64("event") ", " P32("flags")) RETURN("0")

    FUNCTION("GetLastError", "") ".reg .b32 %error;\n" EXCHANGE_ERROR("0", "%error") RETURN("%error")
    FUNCTION("PeekAtLastError", "") ".reg .b32 %error, %none;\n"
    EXCHANGE_ERROR("0", "%error") EXCHANGE_ERROR("%error", "%none") RETURN("%error")

    ".global .b8 no_error[] = {110, 111, 32, 101, 114, 114, 111, 114, 0};\n" /* and from its fourth byte, "error" */
    ".weak .func (" P64("text") ") __cudaCDP2GetErrorString(" P32("error") ")\n{\n"
    ".reg .b32 %error; .reg .b64 %text; .reg .pred %p;\n"
    "ld.param.b32 %error, [error]; setp.ne.u32 %p, %error, 0;\n"
    "cvta.global.u64 %text, no_error; @%p add.u64 %text, %text, 3;\n"
    "st.param.b64 [text], %text; ret;\n}\n"

    FUNCTION("Malloc", P64("out") ", " P64("size"))
    ".reg .b64 %out, %x; .reg .b32 %before; .reg .pred %p;\n"
    "ld.param.b64 %out, [out]; ld.param.b64 %x, [size];\n"
    "{ .param .b64 given; .param .b64 taken; st.param.b64 [given], %x;\n"
    "call (taken), malloc, (given); ld.param.b64 %x, [taken]; }\n"
    "st.u64 [%out], %x; setp.eq.u64 %p, %x, 0; @%p bra failed;\n"
    "st.param.b32 [status], 0; ret;\n"
    "failed:\n" EXCHANGE_ERROR("2", "%before") RETURN("2")

    FUNCTION("Free", P64("address"))
    ".reg .b64 %x; ld.param.b64 %x, [address];\n"
    "{ .param .b64 given; st.param.b64 [given], %x; call free, (given); }\n" RETURN("0")

    /* A copy is a child too. */
    ".entry device_memcpy(" P64("to") ", " P64("from") ", " P64("size") ")\n{\n"
    ".reg .b64 %to, %from, %size, %at; .reg .b32 %x; .reg .pred %p;\n"
    "ld.param.b64 %to, [to]; ld.param.b64 %from, [from]; ld.param.b64 %size, [size];\n"
    "mov.u32 %x, %tid.x; cvt.u64.u32 %at, %x; add.u64 %to, %to, %at; add.u64 %from, %from, %at;\n"
    "next: setp.ge.u64 %p, %at, %size; @%p ret;\n"
    "ld.u8 %x, [%from]; st.u8 [%to], %x;\n"
    "add.u64 %at, %at, 32; add.u64 %to, %to, 32; add.u64 %from, %from, 32; bra next;\n}\n"

    FUNCTION("MemcpyAsync", P64("to") ", " P64("from") ", " P64("size") ", " P32("kind") ", " P64("stream"))
    ".reg .b64 %x, %buffer; .reg .b32 %status; .reg .pred %p;\n"
    "{ .param .b64 kernel; .param .align 4 .b8 grid[12]; .param .align 4 .b8 block[12]; .param .b32 shared;\n"
    ".param .b64 taken; mov.u64 %x, device_memcpy; st.param.b64 [kernel], %x; st.param.b32 [shared], 0;\n"
    "st.param.b32 [grid], 1; st.param.b32 [grid + 4], 1; st.param.b32 [grid + 8], 1;\n"
    "st.param.b32 [block], 32; st.param.b32 [block + 4], 1; st.param.b32 [block + 8], 1;\n"
    "call (taken), __cudaCDP2GetParameterBufferV2, (kernel, grid, block, shared); ld.param.b64 %buffer, [taken]; }\n"
    "mov.u32 %status, 2; setp.eq.u64 %p, %buffer, 0; @%p bra done;\n"
    "ld.param.b64 %x, [to]; st.u64 [%buffer], %x;\n"
    "ld.param.b64 %x, [from]; st.u64 [%buffer + 8], %x;\n"
    "ld.param.b64 %x, [size]; st.u64 [%buffer + 16], %x;\n"
    "ld.param.b64 %x, [stream];\n"
    "{ .param .b64 buffer; .param .b64 on; .param .b32 taken; st.param.b64 [buffer], %buffer; st.param.b64 [on], %x;\n"
    "call (taken), __cudaCDP2LaunchDeviceV2, (buffer, on); ld.param.b32 %status, [taken]; }\n"
    "done:\n" RETURN("%status");
/* clang-format on */

const struct source *sim_launch_runtime_for(const struct ptx_program *program)
{
    static const struct source runtime = {name, text, true};
    for (size_t i = 0; i < program->function_count; i++)
        if (strncmp(program->functions[i]->name, "__cudaCDP2", strlen("__cudaCDP2")) == 0)
            return &runtime;
    return NULL;
}

bool sim_add_child(struct launch *parent, const struct ptx_child *it)
{
    CUfunction kernel = parent->kernel->module->kernels;
    while (kernel->symbol != it->kernel)
        kernel++;
    size_t size = it->kernel->function.params_size;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)it->params, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    struct launch *child;
    if (sim_make_launch(&(CUDA_KERNEL_NODE_PARAMS){kernel, it->grid[0], it->grid[1], it->grid[2], it->block[0],
                                                   it->block[1], it->block[2], it->shared_size, NULL, extra, NULL,
                                                   NULL},
                        parent->op.stream->green, NULL, 0, &child)) {
        if (sim_code_of(kernel)->refusal) /* which has been reported, and which no kernel can handle */
            kernel->module->object.context->fault = CUDA_ERROR_NOT_SUPPORTED;
        return false;
    }
    child->op = parent->op;
    child->op.next = NULL;
    struct launch **list = it->is_tail ? &parent->tails : &parent->children;
    child->sibling = *list;
    *list = child;
    return true;
}

/* Those lists have the newest first. */
static void put_before(struct launch **waiting, struct launch **list)
{
    while (*list) {
        struct launch *child = *list;
        *list = child->sibling;
        child->sibling = *waiting;
        *waiting = child;
    }
}

static void adopt(struct launch *root, struct launch *parent)
{
    put_before(&root->waiting, &parent->tails);
    put_before(&root->waiting, &parent->children);
}

bool sim_run_children(struct launch *root, bool (*run)(struct launch *child))
{
    adopt(root, root);
    for (struct launch *child; (child = root->waiting);) {
        if (run && !run(child))
            return false;
        root->waiting = child->sibling;
        adopt(root, child);
        child->op.end(&child->op);
        free(child);
    }
    return true;
}
