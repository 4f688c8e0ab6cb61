/* Reads opcodes, one on each line. Prints those that the simulator refuses for the target, such as 86 or 90a. */
#include "ptx/forms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: targets TARGET < OPCODES\n", stderr), 2;
    char *suffix, text[256], why[1];
    struct target target = {strtoul(argv[1], &suffix, 10), 0};
    target.suffix = *suffix;
    while (fgets(text, sizeof text, stdin)) {
        struct opcode op;
        text[strcspn(text, "\n")] = 0;
        if (!ptx_decode_opcode(text, &op) || !ptx_check_target(&op, target, why, sizeof why))
            puts(text);
    }
    return 0;
}
