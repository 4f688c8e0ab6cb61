#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

/* The fds that this process has open. */
static inline int count_fds(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) {
        perror("cannot count fds");
        abort();
    }
    int count = -3; /* ".", ".." and the folder itself */
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
