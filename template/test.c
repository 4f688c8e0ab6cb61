#include "saxpy.h"

#include <stdio.h>

enum { COUNT = 1000 }; /* not whole blocks, so gpuc-sim catches a kernel that runs past the end */

int main(void)
{
    static float x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = (float)i;
        y[i] = 1;
    }
    if (saxpy(y, x, 3, COUNT))
        return fprintf(stderr, "%s\n", gpuc_error_message()), 1;
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += y[i] != (float)(1 + 3 * i);
    printf("%d wrong, %zu handles leaked\n", wrong, gpuc_live_handles());
    return wrong || gpuc_live_handles();
}
