#include "engine/definedness.h"

#include <string.h>

static size_t words_size(const struct ptx_definedness *it)
{
    return (it->size / 4 + 1) * sizeof(struct stored_word);
}

struct ptx_definedness *ptx_definedness_new(uint64_t size)
{
    struct ptx_definedness *it = ptx_try_sparse(sizeof *it + bitmap_size(size));
    if (it)
        it->size = size;
    return it;
}

void ptx_definedness_free(struct ptx_definedness *it)
{
    if (!it)
        return;
    ptx_free_sparse(it->words, words_size(it));
    ptx_free_sparse(it, sizeof *it + bitmap_size(it->size));
}

void ptx_reset_definedness(struct ptx_definedness *it)
{
    if (!it)
        return;
    memset(it->bits, 0, bitmap_size(it->size));
    if (it->words)
        memset(it->words, 0, words_size(it));
}

/*
 * A kernel may store an undefined value meanwhile. That sets `words` and then clears `is_whole`, and this sets
 * `is_whole` and then looks at `words`, so it is never left set.
 */
void ptx_settle(struct ptx_definedness *it)
{
    if (is_all_defined(it) || it->words || (it->settled = find_bit(it->bits, it->settled, it->size, false)) < it->size)
        return;
    it->is_whole = true;
    if (it->words)
        it->is_whole = false;
}

void ptx_define(struct ptx_definedness *it, uint64_t at, uint64_t size)
{
    if (!is_all_defined(it))
        set_bits(it->bits, at, at + size, false);
}

/* Threads of the host may race on these as their kernel does on the bytes. */
static void note_byte(struct stored_word *words, uint64_t at, uint8_t defined, origin_id origin)
{
    struct stored_word *word = &words[at / 4];
    if (__atomic_load_n(&word->defined[at % 4], __ATOMIC_RELAXED) != defined)
        __atomic_store_n(&word->defined[at % 4], defined, __ATOMIC_RELAXED);
    if (__atomic_load_n(&word->origin, __ATOMIC_RELAXED) != origin)
        __atomic_store_n(&word->origin, origin, __ATOMIC_RELAXED);
}

void ptx_undefine(struct ptx_definedness *it, uint64_t at, uint64_t size)
{
    if (!it)
        return;
    if (at < it->settled) {
        it->settled = at;
        it->is_whole = false;
    }
    clear_bits(it->bits, at, at + size);
    struct stored_word *words = it->words;
    for (uint64_t end = at + size; words && at < end; at++)
        note_byte(words, at, 0, 0);
}

void ptx_get_undefined(const struct ptx_definedness *it, uint64_t at, unsigned size, struct undefined *value)
{
    value->origin = 0;
    if (is_defined(it, at, size))
        return;
    const struct stored_word *words = it->words;
    for (unsigned i = 0; i < size; i++, at++) {
        bool is_whole = bitmap_word(it->bits, at) >> at % WORD_BITS & 1;
        value->masks[i] =
            is_whole ? 0 : ~(words ? __atomic_load_n(&words[at / 4].defined[at % 4], __ATOMIC_RELAXED) : 0);
        if (!is_whole && words && !value->origin)
            value->origin = __atomic_load_n(&words[at / 4].origin, __ATOMIC_RELAXED);
    }
    value->origin = value->origin ? value->origin : NEVER_WRITTEN;
}

static struct stored_word *begin_words(struct ptx_definedness *it)
{
    struct stored_word *words = ptx_try_sparse(words_size(it)), *others = NULL;
    if (!words)
        return NULL;
    if (!atomic_compare_exchange_strong(&it->words, &others, words))
        ptx_free_sparse(words, words_size(it));
    it->is_whole = false;
    return it->words;
}

/* If the host has no room to note it, the value counts as defined. */
void ptx_put_undefined(struct ptx_definedness *it, uint64_t at, unsigned size, const struct undefined *value)
{
    struct stored_word *words = !it || !value || !value->origin ? NULL : it->words ? it->words : begin_words(it);
    if (!words) {
        ptx_define(it, at, size);
        return;
    }
    for (uint64_t start = at, end = at + size; at < end;) {
        uint32_t all = bits_up_to(at, end), undefined = 0;
        for (uint64_t stop = next_word(at) < end ? next_word(at) : end; at < stop; at++)
            if (value->masks[at - start]) {
                undefined |= 1U << at % WORD_BITS;
                note_byte(words, at, ~value->masks[at - start], value->origin == NEVER_WRITTEN ? 0 : value->origin);
            }
        set_in_word(it->bits, at - 1, all & ~undefined, false);
        clear_in_word(it->bits, at - 1, undefined);
    }
}

uint64_t ptx_find_undefined(const struct ptx_definedness *it, uint64_t at, uint64_t size, const char **origin)
{
    uint64_t first = is_all_defined(it) ? at + size : find_bit(it->bits, at, at + size, false);
    struct undefined value = {0};
    if (first < at + size)
        ptx_get_undefined(it, first, 1, &value);
    *origin = value.origin > NEVER_WRITTEN ? ptx_origin_text(value.origin) : NULL;
    return first - at;
}

void ptx_copy_definedness(struct ptx_definedness *to, uint64_t to_at, const struct ptx_definedness *from,
                          uint64_t from_at, uint64_t size)
{
    uint64_t end = from_at + size;
    for (uint64_t at = from_at, next; to && at < end; at = next) {
        next = is_all_defined(from) ? end : find_bit(from->bits, at, end, false);
        ptx_define(to, to_at + (at - from_at), next - at);
        if ((at = next) == end)
            break;
        next = find_bit(from->bits, at + 1, end, true);
        if (!from->words)
            ptx_undefine(to, to_at + (at - from_at), next - at);
        for (unsigned part; from->words && at < next; at += part) {
            struct undefined value;
            part = 4 - at % 4 < next - at ? 4 - at % 4 : next - at;
            ptx_get_undefined(from, at, part, &value);
            ptx_put_undefined(to, to_at + (at - from_at), part, &value);
        }
    }
}
