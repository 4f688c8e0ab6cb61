/* Knowledge is a binary trie without chains. A union stops wherever the two sides are the same node. */
#include "engine/knowledge.h"

#include <stdatomic.h>
#include <stdlib.h>

struct knowledge {
    _Atomic uint32_t references;
    uint32_t time;   /* of a leaf */
    uint64_t prefix; /* the bits above `bit` that all its keys have; a leaf's key */
    uint64_t bit;    /* by which its sides differ; 0 in a leaf */
    struct knowledge *sides[2];
};

static struct knowledge *kept(struct knowledge *it)
{
    if (it)
        atomic_fetch_add_explicit(&it->references, 1, memory_order_relaxed);
    return it;
}

void ptx_forget(struct knowledge **own)
{
    struct knowledge *it = *own;
    *own = NULL;
    if (!it || atomic_fetch_sub_explicit(&it->references, 1, memory_order_acq_rel) != 1)
        return;
    ptx_forget(&it->sides[0]);
    ptx_forget(&it->sides[1]);
    free(it);
}

static uint64_t above(uint64_t key, uint64_t bit)
{
    return key & -bit & ~bit;
}

/* Takes over the references to the sides. */
static struct knowledge *new_node(uint64_t prefix, uint64_t bit, struct knowledge *const sides[2], uint32_t time)
{
    struct knowledge *it = ptx_resize(NULL, sizeof *it);
    *it = (struct knowledge){1, time, prefix, bit, {sides[0], sides[1]}};
    return it;
}

static bool has_sides(const struct knowledge *it, struct knowledge *const sides[2])
{
    return it->sides[0] == sides[0] && it->sides[1] == sides[1];
}

/* Gives a new reference: to one of the two, if that has all of the other. */
static struct knowledge *united(struct knowledge *one, struct knowledge *other)
{
    if (!one || !other || one == other)
        return kept(one ? one : other);
    struct knowledge *wide = one->bit > other->bit ? one : other, *narrow = wide == one ? other : one, *sides[2];
    if ((wide->bit ? above(narrow->prefix, wide->bit) : narrow->prefix) != wide->prefix) {
        uint64_t bit = 1ULL << (63 - __builtin_clzll(one->prefix ^ other->prefix));
        sides[(one->prefix & bit) != 0] = kept(one);
        sides[(one->prefix & bit) == 0] = kept(other);
        return new_node(above(one->prefix, bit), bit, sides, 0);
    }
    if (!wide->bit)
        return kept(one->time > other->time ? one : other);
    for (int i = 0; i < 2; i++)
        sides[i] = wide->bit == narrow->bit
                       ? united(one->sides[i], other->sides[i])
                       : united(wide->sides[i], ((narrow->prefix & wide->bit) != 0) == i ? narrow : NULL);
    struct knowledge *whole = has_sides(other, sides) ? other : has_sides(one, sides) ? one : NULL;
    if (!whole)
        return new_node(wide->prefix, wide->bit, sides, 0);
    for (int i = 0; i < 2; i++) /* `whole` keeps them alive */
        atomic_fetch_sub_explicit(&sides[i]->references, 1, memory_order_relaxed);
    return kept(whole);
}

void ptx_learn(struct knowledge **own, struct knowledge *other)
{
    if (!other || other == *own)
        return;
    struct knowledge *both = united(*own, other);
    ptx_forget(own);
    *own = both;
}

void ptx_learn_time(struct knowledge **own, uint64_t key, uint32_t time)
{
    if (ptx_known_time(*own, key) >= time)
        return;
    struct knowledge *leaf = new_node(key, 0, (struct knowledge *[2]){0}, time);
    ptx_learn(own, leaf);
    ptx_forget(&leaf);
}

uint32_t ptx_known_time(const struct knowledge *it, uint64_t key)
{
    while (it && it->bit)
        it = it->sides[(key & it->bit) != 0];
    return it && it->prefix == key ? it->time : 0;
}

struct release {
    uint64_t address;
    struct knowledge *knowledge;
    struct release *next;
};

static struct ptx_text key_of(const uint64_t *address)
{
    return (struct ptx_text){(const char *)address, sizeof *address};
}

void ptx_add_release(struct releases *it, uint64_t address, struct knowledge *knowledge)
{
    if (!knowledge)
        return;
    struct release *release = ptx_table_find(&it->at, 0, key_of(&address));
    if (!release) {
        release = ptx_resize(NULL, sizeof *release);
        *release = (struct release){address, NULL, it->list};
        ptx_table_set(&it->at, 0, key_of(&release->address), it->list = release);
    }
    ptx_learn(&release->knowledge, knowledge);
}

struct knowledge *ptx_released_at(const struct releases *it, uint64_t address)
{
    const struct release *release = ptx_table_find(&it->at, 0, key_of(&address));
    return release ? release->knowledge : NULL;
}

void ptx_clear_releases(struct releases *it)
{
    for (struct release *release; (release = it->list); free(release)) {
        it->list = release->next;
        ptx_forget(&release->knowledge);
    }
    ptx_table_free(&it->at);
}
