#include "saxpy.h"

#include <stdio.h>

int main(void)
{
    float x[] = {1, 2, 3, 4}, y[] = {0, 0, 0, 0};
    if (saxpy(y, x, 2, 4))
        return fprintf(stderr, "%s\n", gpuc_error_message()), 1;
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    return 0;
}
