#include "compute/source_name.h"

#include "base/object.h"
#include "compute/bytes.h"
#include "compute/demangle.h"
#include "compute/spelling.h"

#include <stdio.h>

static int by_key(const void *left, const void *right)
{
    return strcmp(((const struct gp_source_name *)left)->key, ((const struct gp_source_name *)right)->key);
}

gpuc_status gp_source_names_read(struct gp_source_names *names, const char *const *symbols, size_t count)
{
    gp_source_names_clear(names);
    ALLOCATE(names->items, count + 1);
    for (size_t i = 0; i < count; i++) {
        struct gp_source_name *it = &names->items[names->count++];
        it->symbol = symbols[i];
        TRY(gp_demangle(it->symbol, &it->full));
        TRY(gp_spelling_key(it->full, &it->key));
    }
    qsort(names->items, names->count, sizeof *names->items, by_key);
    names->is_read = true;
    return GPUC_OK;
}

/* The names that fit best so far. */
struct fits {
    enum fit { NO_FIT, ABBREVIATED, BY_KEY, TO_THE_LETTER } best;
    size_t count, used;
    const struct gp_source_name *last;
    char list[GP_MESSAGE_SIZE];
};

static void consider(struct fits *fits, const struct gp_source_name *it, enum fit fit)
{
    if (fit > fits->best) {
        fits->best = fit;
        fits->count = fits->used = 0;
    }
    if (fit < fits->best)
        return;
    /* Only their symbols tell apart the static kernels of two files. */
    bool is_static = gp_symbol_bare(it->symbol) != it->symbol;
    if (fits->used < sizeof fits->list)
        fits->used +=
            snprintf(fits->list + fits->used, sizeof fits->list - fits->used, "%s%s%s%s", fits->count ? "; " : "",
                     it->full, is_static ? ", as " : "", is_static ? it->symbol : "");
    fits->last = it;
    fits->count++;
}

static const struct gp_source_name *first_from(const struct gp_source_names *names, const char *key)
{
    size_t low = 0;
    for (size_t high = names->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(names->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return names->items + low;
}

/* The name may stop before the parameters, or before the template's arguments too. */
gpuc_status gp_source_names_find(const struct gp_source_names *names, const char *name, const char *plural,
                                 const char **symbol)
{
    AUTO_FREE char *key = NULL;
    TRY(gp_spelling_key(name, &key));
    struct fits fits = {.best = NO_FIT};
    const struct gp_source_name *end = names->items + names->count;
    for (const struct gp_source_name *it = first_from(names, key); it < end && gp_after(it->key, key); it++) {
        const char *rest = gp_after(it->full, name);
        if (strchr("(<", it->key[strlen(key)]))
            consider(&fits, it, rest && strchr("(<", *rest) ? TO_THE_LETTER : BY_KEY);
    }
    for (const struct gp_source_name *it = names->items; it < end && fits.best <= ABBREVIATED; it++)
        if (gp_spelling_abbreviates(key, it->key) || strcmp(gp_symbol_bare(it->symbol), name) == 0)
            consider(&fits, it, ABBREVIATED);
    REQUIRE(fits.count < 2, "\"%s\" fits %zu %s; name one in full: %s", name, fits.count, plural, fits.list);
    *symbol = fits.count ? fits.last->symbol : NULL;
    return GPUC_OK;
}

void gp_source_names_list(const struct gp_source_names *names, const char *name, char list[GP_MESSAGE_SIZE])
{
    size_t end = strcspn(name, "<("), start = end;
    while (start && !strchr(": &", name[start - 1]))
        start--;
    size_t used = snprintf(list, GP_MESSAGE_SIZE, ". It has %zu", names->count), listed = 0;
    for (int is_alike = 1; is_alike >= 0; is_alike--)
        for (size_t i = 0; i < names->count && used < GP_MESSAGE_SIZE; i++) {
            const char *full = names->items[i].full;
            if ((memmem(full, strlen(full), name + start, end - start) != NULL) == is_alike)
                used += snprintf(list + used, GP_MESSAGE_SIZE - used, "%s%s", listed++ ? ", " : ": ", full);
        }
}

void gp_source_names_clear(struct gp_source_names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        free(names->items[i].full);
        free(names->items[i].key);
    }
    free(names->items);
    *names = (struct gp_source_names){0};
}
