#include "ptx/storage.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Nobody touches the reserve, so it takes only addresses. */
enum { RESERVE_SIZE = 32 << 20, LEAST_MAPPED = 64 << 10 };

static _Atomic(void *) reserve;
static _Thread_local jmp_buf *rescue;
static _Thread_local unsigned locks_held;

void ptx_set_rescue(jmp_buf *target)
{
    rescue = target;
}

void ptx_jump_for_memory(void)
{
    longjmp(*rescue, PTX_JUMP_FOR_MEMORY);
}

bool ptx_has_reserve(void)
{
    void *pages = reserve ? NULL : ptx_try_sparse(RESERVE_SIZE);
    if (pages)
        ptx_free_sparse(atomic_exchange(&reserve, pages), RESERVE_SIZE);
    return reserve;
}

void ptx_lock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    locks_held++;
}

void ptx_unlock(pthread_mutex_t *lock)
{
    locks_held--;
    pthread_mutex_unlock(lock);
}

/* After a failure. It returns if another try makes sense. */
static void make_room(unsigned *failures)
{
    if (rescue && !locks_held)
        ptx_jump_for_memory();
    if (++*failures > 2) {
        fputs("gpuc-sim: the host is out of memory\n", stderr);
        abort();
    }
    ptx_free_sparse(atomic_exchange(&reserve, NULL), RESERVE_SIZE);
}

void *ptx_zeroed(size_t count, size_t size)
{
    void *memory;
    for (unsigned failures = 0; !(memory = calloc(count ? count : 1, size));)
        make_room(&failures);
    return memory;
}

void *ptx_zeroed_lines(size_t size)
{
    enum { LINE = 128 };
    void *memory;
    size = ptx_align_up(size + !size, LINE);
    for (unsigned failures = 0; !(memory = aligned_alloc(LINE, size));)
        make_room(&failures);
    return memset(memory, 0, size);
}

void *ptx_resize(void *old, size_t size)
{
    void *memory;
    for (unsigned failures = 0; !(memory = realloc(old, size ? size : 1));)
        make_room(&failures);
    return memory;
}

void *ptx_try_sparse(size_t size)
{
    if (size < LEAST_MAPPED)
        return calloc(size + !size, 1);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *ptx_zeroed_sparse(size_t size)
{
    void *memory;
    for (unsigned failures = 0; !(memory = ptx_try_sparse(size));)
        make_room(&failures);
    return memory;
}

void ptx_free_sparse(void *memory, size_t size)
{
    if (size < LEAST_MAPPED)
        free(memory);
    else if (memory)
        munmap(memory, size);
}

void *ptx_grow(void *array, size_t count, size_t element_size)
{
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? ptx_resize(array, (count ? 2 * count : 1) * element_size) : array;
}

struct ptx_chunk {
    struct ptx_chunk *older;
    uint64_t words[];
};

void *ptx_arena_take(struct ptx_arena *arena, size_t size)
{
    enum { CHUNK_SIZE = 16384 };
    size = ptx_align_up(size, sizeof(uint64_t));
    if (!arena->newest || size > arena->size - arena->used) {
        size_t room = size > CHUNK_SIZE ? size : CHUNK_SIZE;
        struct ptx_chunk *chunk = ptx_zeroed(1, sizeof *chunk + room);
        chunk->older = arena->newest;
        *arena = (struct ptx_arena){chunk, 0, room};
    }
    arena->used += size;
    return (char *)arena->newest->words + arena->used - size;
}

char *ptx_arena_text(struct ptx_arena *arena, const char *text, size_t length)
{
    return memcpy(ptx_arena_take(arena, length + 1), text, length);
}

void ptx_arena_free(struct ptx_arena *arena)
{
    for (struct ptx_chunk *chunk; (chunk = arena->newest); free(chunk))
        arena->newest = chunk->older;
}

struct ptx_text ptx_text_of(const char *text)
{
    return (struct ptx_text){text, strlen(text)};
}

bool ptx_text_is(struct ptx_text text, const char *word)
{
    return strncmp(text.start, word, text.length) == 0 && !word[text.length];
}

struct ptx_entry {
    struct ptx_text name;
    uint32_t scope;
    void *value; /* null in a free entry */
};

uint64_t ptx_hash(uint64_t seed, struct ptx_text text)
{
    uint64_t hash = (seed + 1) * 0x9e3779b97f4a7c15;
    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (unsigned char)text.start[i]) * 0x100000001b3;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
}

static struct ptx_entry *entry_for(const struct ptx_table *table, uint32_t scope, struct ptx_text name)
{
    for (uint64_t hash = ptx_hash(scope, name) >> 32;; hash++) {
        struct ptx_entry *entry = &table->entries[hash & (table->size - 1)];
        if (!entry->value || (entry->scope == scope && entry->name.length == name.length &&
                              memcmp(entry->name.start, name.start, name.length) == 0))
            return entry;
    }
}

void *ptx_table_find(const struct ptx_table *table, uint32_t scope, struct ptx_text name)
{
    return table->size ? entry_for(table, scope, name)->value : NULL;
}

void ptx_table_set(struct ptx_table *table, uint32_t scope, struct ptx_text name, void *value)
{
    if (2 * table->count >= table->size) {
        struct ptx_table old = *table;
        size_t size = old.size ? 2 * old.size : 16;
        table->entries = ptx_zeroed(size, sizeof *table->entries);
        table->size = size;
        for (size_t i = 0; i < old.size; i++)
            if (old.entries[i].value)
                *entry_for(table, old.entries[i].scope, old.entries[i].name) = old.entries[i];
        free(old.entries);
    }
    struct ptx_entry *entry = entry_for(table, scope, name);
    table->count += !entry->value;
    *entry = (struct ptx_entry){name, scope, value};
}

void ptx_table_free(struct ptx_table *table)
{
    free(table->entries);
    *table = (struct ptx_table){0};
}
