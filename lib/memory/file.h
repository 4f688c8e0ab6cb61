/* Reading and writing a caller's file at any offset, from several threads. Nothing maps it, so it may shrink meanwhile.
 */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>

enum {
    GP_FILE_BLOCK = 4096, /* to which direct I/O is aligned */
    GP_END_OF_FILE = -1,  /* in place of an errno */
};

struct gp_file {
    int fd;
    bool is_direct;
    pthread_rwlock_t *lock; /* of a direct one: see file.c */
};

/* It needs no closing. */
gpuc_status gp_file_open(struct gp_file *file, int fd, bool writes);

/*
 * These give 0, or an errno with `size` cut to the bytes that were moved before it. For direct I/O, `data` lies in its
 * block as `offset` does, and a read may overwrite the rest of its first and last block.
 */
int gp_file_read(struct gp_file *file, char *data, uint64_t offset, size_t *size);
int gp_file_write(struct gp_file *file, char *data, uint64_t offset, size_t *size);

gpuc_status gp_file_report(int error, bool reads, size_t run, unsigned long long offset, unsigned long long arrived,
                           unsigned long long total);
