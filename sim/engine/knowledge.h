/*
 * What a thread knows to have happened: for some groups of threads, each named by a key, a time before which all their
 * accesses came. It is a vector clock that leaves out the zeros. It never changes, so threads of the host share it, and
 * two that grew from one share what they have in common. Null is the empty one.
 */
#pragma once

#include "ptx/storage.h"

struct knowledge;

/* Each of these replaces a reference by one to the union. */
void ptx_learn(struct knowledge **own, struct knowledge *other);
void ptx_learn_time(struct knowledge **own, uint64_t key, uint32_t time);

/* Gives up the reference, and leaves null. */
void ptx_forget(struct knowledge **own);

/* 0 if the key is not there. */
uint32_t ptx_known_time(const struct knowledge *it, uint64_t key);

/* What has been released at each address. A zeroed one is empty. */
struct releases {
    struct release *list;
    struct ptx_table at;
};

void ptx_add_release(struct releases *it, uint64_t address, struct knowledge *knowledge);
struct knowledge *ptx_released_at(const struct releases *it, uint64_t address);
void ptx_clear_releases(struct releases *it);
