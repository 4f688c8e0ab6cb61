/* The interpreter's inner loop. */
#include "vector/vector.h"

static void run_group(struct warp *warp, uint32_t stop)
{
    const struct instruction *code = warp->code;
    uint32_t group = warp->group;
    do {
        const struct instruction *in = warp->instruction = &code[warp->pc++];
        uint32_t active = group;
        if (in->guard)
            active &= true_lanes(warp, in->guard) ^ -(uint32_t)in->guard_is_negated;
        if ((warp->active = active))
            in->run(warp, in);
    } while (!warp->left && warp->pc != stop);
}

static void fill(uint32_t *words, uint32_t lanes, uint32_t value)
{
    struct row row = row_of_value(value);
    write_lanes(words, lanes, lanes == UINT32_MAX, chunks_in(&row));
}

static void copy(uint32_t *words, uint32_t lanes, const uint32_t *from)
{
    write_lanes(words, lanes, lanes == UINT32_MAX, (const chunk *)from);
}

static const struct shortcut *const shortcuts[] = {
    OWN(integer_shortcuts),
    OWN(float_shortcuts),
    OWN(compare_shortcuts),
    OWN(convert_shortcuts),
    OWN(memory_shortcuts),
    OWN(collective_shortcuts),
    NULL,
};

const struct vector_unit OWN(vector_unit) = {shortcuts, run_group, fill, copy};
