/*
 * What stands in for libcudadevrt, whose members have no PTX: the two functions through which Numba syncs a grid. A
 * grid's handle is the address of its workspace. The barrier is the word that cooperative_groups.h uses there, in the
 * same way, so a kernel may mix the two: each round adds 2^31 to it in all, and a block goes on when the top bit turns.
 */
#include "module.h"

static char name[] = "the device runtime";

static char text[] = ".version 7.0\n"
                     ".target sm_70\n"
                     ".address_size 64\n"
                     ".weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope)\n"
                     "{\n"
                     "  .reg .b32 %high, %low;\n"
                     "  .reg .b64 %workspace;\n"
                     "  mov.u32 %high, %envreg1;\n"
                     "  mov.u32 %low, %envreg2;\n"
                     "  mov.b64 %workspace, {%low, %high};\n"
                     "  st.param.b64 [handle], %workspace;\n"
                     "  ret;\n"
                     "}\n"
                     ".weak .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags)\n"
                     "{\n"
                     "  .reg .b32 %x, %y, %z, %share, %old;\n"
                     "  .reg .b64 %workspace;\n"
                     "  .reg .pred %p;\n"
                     "  barrier.sync 0;\n"
                     "  mov.u32 %x, %tid.x; mov.u32 %y, %tid.y; mov.u32 %z, %tid.z;\n"
                     "  lop3.b32 %x, %x, %y, %z, 0xfe;\n"
                     "  setp.ne.u32 %p, %x, 0;\n"
                     "  @%p bra arrived;\n"
                     "  mov.u32 %x, %nctaid.x; mov.u32 %y, %nctaid.y; mov.u32 %z, %nctaid.z;\n"
                     "  mul.lo.u32 %share, %x, %y; mul.lo.u32 %share, %share, %z;\n"
                     "  sub.u32 %share, 0x80000001, %share;\n"
                     "  mov.u32 %x, %ctaid.x; mov.u32 %y, %ctaid.y; mov.u32 %z, %ctaid.z;\n"
                     "  lop3.b32 %x, %x, %y, %z, 0xfe;\n"
                     "  setp.eq.u32 %p, %x, 0;\n"
                     "  selp.b32 %share, %share, 1, %p;\n"
                     "  ld.param.b64 %workspace, [handle];\n"
                     "  atom.add.release.gpu.u32 %old, [%workspace + 4], %share;\n"
                     "poll:\n"
                     "  ld.acquire.gpu.u32 %x, [%workspace + 4];\n"
                     "  xor.b32 %x, %x, %old;\n"
                     "  setp.ge.s32 %p, %x, 0;\n"
                     "  @%p bra poll;\n"
                     "arrived:\n"
                     "  barrier.sync 0;\n"
                     "  st.param.b32 [status], 0;\n"
                     "  ret;\n"
                     "}\n";

const struct source *sim_device_runtime_for(const struct ptx_program *program)
{
    static const struct source runtime = {name, text, true};
    for (size_t i = 0; i < program->function_count; i++)
        if (strncmp(program->functions[i]->name, "cudaCG", strlen("cudaCG")) == 0)
            return &runtime;
    return NULL;
}
