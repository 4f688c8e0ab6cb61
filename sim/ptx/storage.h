/*
 * Allocations, arenas, and a hash table. No allocation gives null. If the host has no memory, it jumps to its thread's
 * rescue. With none, or under a lock, it gives up a reserve and tries again, and the driver refuses calls until the
 * reserve is back.
 */
#pragma once

#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))

static inline uint64_t ptx_align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* What setjmp() gives after such a jump. */
enum { PTX_JUMP_FOR_MEMORY = 2 };

/* Null for none. */
void ptx_set_rescue(jmp_buf *target);

/* For a thread that has a rescue and holds no lock. */
_Noreturn void ptx_jump_for_memory(void);

/* Takes the reserve, if it is not there. False if the host has no room for it. */
bool ptx_has_reserve(void);

/* For a thread that may have a rescue. */
void ptx_lock(pthread_mutex_t *lock);
void ptx_unlock(pthread_mutex_t *lock);

void *ptx_zeroed(size_t count, size_t size);
void *ptx_zeroed_lines(size_t size); /* whole lines of the cache, which it shares with nothing else */
void *ptx_resize(void *memory, size_t size);

/* The host gives pages only to the parts of it that are written. The second gives null if it fails. */
void *ptx_zeroed_sparse(size_t size);
void *ptx_try_sparse(size_t size);
void ptx_free_sparse(void *memory, size_t size);

/* Makes room for one more element in an array of `count` that grows only through this. */
void *ptx_grow(void *array, size_t count, size_t element_size);

#define PTX_APPEND(array, count, ...) \
    ((array) = ptx_grow(array, count, sizeof(__typeof__(*(array)))), (array)[(count)++] = (__VA_ARGS__))

struct ptx_arena {
    struct ptx_chunk *newest;
    size_t used, size;
};

/* Zeroed. */
void *ptx_arena_take(struct ptx_arena *arena, size_t size);
char *ptx_arena_text(struct ptx_arena *arena, const char *text, size_t length);
void ptx_arena_free(struct ptx_arena *arena);

/* A part of a text. */
struct ptx_text {
    const char *start;
    size_t length;
};

struct ptx_text ptx_text_of(const char *text);
bool ptx_text_is(struct ptx_text text, const char *word);
uint64_t ptx_hash(uint64_t seed, struct ptx_text text);

/* From a scope's number and a name to a pointer. The names are not copied. */
struct ptx_table {
    struct ptx_entry *entries;
    size_t count, size;
};

void *ptx_table_find(const struct ptx_table *table, uint32_t scope, struct ptx_text name);
void ptx_table_set(struct ptx_table *table, uint32_t scope, struct ptx_text name, void *value);
void ptx_table_free(struct ptx_table *table);
