/* Finding C++ kernels and variables by the names that their source gives them. */
#pragma once

#include "base/error.h"

/* Zeroed, it is empty. */
struct gp_source_names {
    struct gp_source_name {
        const char *symbol;
        char *full; /* "ns::scale<float>(float*, int)" */
        char *key;  /* that, as it is compared */
    } * items;      /* sorted by key */
    size_t count;
    bool is_read;
};

/* Keeps the pointers. */
gpuc_status gp_source_names_read(struct gp_source_names *names, const char *const *symbols, size_t count);

/* Gives a null symbol if none fits, and an error that lists them if several do. `plural` reads as "kernels". */
gpuc_status gp_source_names_find(const struct gp_source_names *names, const char *name, const char *plural,
                                 const char **symbol);

/* For a name that was not found: ". It has 2: a, b". Names like it come first, so that they survive a long list. */
void gp_source_names_list(const struct gp_source_names *names, const char *name, char list[GP_MESSAGE_SIZE]);

void gp_source_names_clear(struct gp_source_names *names);
