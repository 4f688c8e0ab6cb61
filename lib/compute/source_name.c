#include "compute/source_name.h"

#include "base/library.h"
#include "base/object.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)::"

/* Leaves out what a user would not write, or might write otherwise: spaces, that namespace, and the u of 4u. */
static gpuc_status make_key(const char *name, char **key)
{
    TRY(gp_copy_text(name, key));
    char *to = *key;
    for (const char *at = name + (strncmp(name, "::", 2) == 0 ? 2 : 0); *at;) {
        bool starts_number = isdigit((unsigned char)*at) && to > *key && strchr("<,-", to[-1]);
        size_t length = starts_number ? strspn(at, "0123456789") : 1;
        if (strncmp(at, ANONYMOUS, strlen(ANONYMOUS)) == 0)
            length = strlen(ANONYMOUS);
        else if (*at != ' ')
            to = mempcpy(to, at, length);
        at += length + (starts_number ? strspn(at + length, "ulUL") : 0);
    }
    *to = '\0';
    return GPUC_OK;
}

static int by_key(const void *left, const void *right)
{
    return strcmp(((const struct gp_source_name *)left)->key, ((const struct gp_source_name *)right)->key);
}

static gpuc_status add(struct gp_source_names *names, const char *symbol, const char *demangled)
{
    struct gp_source_name *it = &names->items[names->count++];
    it->symbol = symbol;
    TRY(gp_copy_text(demangled + (strncmp(demangled, "void ", 5) == 0 ? 5 : 0), &it->full));
    return make_key(it->full, &it->key);
}

gpuc_status gp_source_names_read(struct gp_source_names *names, const char *const *symbols, size_t count)
{
    char *(*demangle)(const char *symbol, char *buffer, size_t *size, int *status) = NULL;
    gp_source_names_clear(names);
    ALLOCATE(names->items, count + 1);
    for (size_t i = 0; i < count; i++) {
        if (strncmp(symbols[i], "_Z", 2) != 0)
            continue;
        if (!demangle && !gp_library_try("libstdc++.so.6", &(struct gp_symbol){"__cxa_demangle", &demangle}, 1,
                                         (char[GP_PROBLEM_SIZE]){""}))
            break;
        AUTO_FREE char *demangled = demangle(symbols[i], NULL, NULL, &(int){0});
        if (demangled)
            TRY(add(names, symbols[i], demangled));
    }
    qsort(names->items, names->count, sizeof *names->items, by_key);
    names->is_read = true;
    return GPUC_OK;
}

/* The name may stop before the parameters, or before the template's arguments too. */
gpuc_status gp_source_names_find(const struct gp_source_names *names, const char *name, const char **symbol)
{
    AUTO_FREE char *key = NULL;
    TRY(make_key(name, &key));
    size_t low = 0, length = strlen(key), fitting = 0, used = 0;
    for (size_t high = names->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(names->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    char list[GP_MESSAGE_SIZE] = "";
    *symbol = NULL;
    for (const struct gp_source_name *it = names->items + low;
         it < names->items + names->count && strncmp(it->key, key, length) == 0; it++) {
        if (!strchr("(<", it->key[length]))
            continue;
        *symbol = it->symbol;
        if (used < sizeof list)
            used += snprintf(list + used, sizeof list - used, "%s%s", fitting ? "; " : "", it->full);
        fitting++;
    }
    REQUIRE(fitting < 2, "\"%s\" fits %zu kernels; name one in full: %s", name, fitting, list);
    return GPUC_OK;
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
