#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Folds a value into a hash. Not proof against values that were chosen to collide. */
static inline uint64_t gp_hash(uint64_t hash, uint64_t value)
{
    hash = (hash + 1) * 0x9e3779b97f4a7c15U + value;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
    return hash ^ hash >> 32;
}

/* `size` is a multiple of 8. Zeros, which fill most of a launch attribute, count only by moving the other words. */
static inline uint64_t gp_hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const uint64_t spread = 0xc2b2ae3d27d4eb4fU;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        if (word)
            hash = gp_hash(hash + at * spread, word);
    }
    return hash + size * spread;
}

static inline uint64_t gp_hash_text(const char *text, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = gp_hash(hash, (unsigned char)text[i]);
    return hash;
}
