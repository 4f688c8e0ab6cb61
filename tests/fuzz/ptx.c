/* Any text, through the simulator's parser and linker, and as far as a launch's checks. */
#include "engine/engine.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(ptx_zeroed(size + 1, 1), data, size);
    struct ptx_program *program = ptx_program_new();
    bool is_valid = ptx_parse(program, text, "input");
    free(text);
    is_valid = is_valid && ptx_link(program);
    if (!is_valid && !strstr(program->log, "input, line "))
        abort();
    if (is_valid && program->data_size < 1 << 20) {
        char *variables = ptx_zeroed(program->data_size, 1);
        ptx_initialise(program, variables);
        free(variables);
    }
    for (size_t i = 0; is_valid && i < program->function_count; i++)
        if (program->functions[i]->function.is_kernel)
            ptx_kernel_free(ptx_kernel_new(program, program->functions[i]));
    ptx_program_free(program);
    return 0;
}
