#include "ptx/types.h"

const struct ptx_type ptx_f16 = {"f16", KIND_FLOAT, 16, 5, 10, NULL};
const struct ptx_type ptx_f32 = {"f32", KIND_FLOAT, 32, 8, 23, NULL};
const struct ptx_type ptx_f64 = {"f64", KIND_FLOAT, 64, 11, 52, NULL};
const struct ptx_type ptx_tf32 = {"tf32", KIND_FLOAT, 32, 8, 10, NULL};
const struct ptx_type ptx_e4m3 = {"e4m3", KIND_FLOAT, 8, 4, 3, NULL};
const struct ptx_type ptx_u32 = {"u32", KIND_UNSIGNED, 32, 0, 0, NULL};
const struct ptx_type ptx_u64 = {"u64", KIND_UNSIGNED, 64, 0, 0, NULL};

static const struct ptx_type bf16 = {"bf16", KIND_FLOAT, 16, 8, 7, NULL};
static const struct ptx_type e5m2 = {"e5m2", KIND_FLOAT, 8, 5, 2, NULL};
static const struct ptx_type u16 = {"u16", KIND_UNSIGNED, 16, 0, 0, NULL};
static const struct ptx_type s16 = {"s16", KIND_SIGNED, 16, 0, 0, NULL};

#define PLAIN(name, kind, bits)             \
    &(const struct ptx_type)                \
    {                                       \
        name, KIND_##kind, bits, 0, 0, NULL \
    }
#define PACKED(name, kind, bits, element)      \
    &(const struct ptx_type)                   \
    {                                          \
        name, KIND_##kind, bits, 0, 0, element \
    }

static const struct ptx_type *const types[] = {
    &ptx_u32,
    &ptx_u64,
    &ptx_f32,
    &ptx_f64,
    &ptx_f16,
    &bf16,
    &u16,
    &s16,
    PLAIN("pred", PREDICATE, 1),
    PLAIN("b8", BITS, 8),
    PLAIN("b16", BITS, 16),
    PLAIN("b32", BITS, 32),
    PLAIN("b64", BITS, 64),
    PLAIN("b128", BITS, 128),
    PLAIN("u2", UNSIGNED, 2),
    PLAIN("u4", UNSIGNED, 4),
    PLAIN("u8", UNSIGNED, 8),
    PLAIN("s2", SIGNED, 2),
    PLAIN("s4", SIGNED, 4),
    PLAIN("s8", SIGNED, 8),
    PLAIN("s32", SIGNED, 32),
    PLAIN("s64", SIGNED, 64),
    &ptx_tf32,
    &ptx_e4m3,
    &e5m2,
    PACKED("u16x2", UNSIGNED, 32, &u16),
    PACKED("s16x2", SIGNED, 32, &s16),
    PACKED("f16x2", FLOAT, 32, &ptx_f16),
    PACKED("bf16x2", FLOAT, 32, &bf16),
    PACKED("e4m3x2", FLOAT, 16, &ptx_e4m3),
    PACKED("e5m2x2", FLOAT, 16, &e5m2),
};

const struct ptx_type *ptx_find_type(struct ptx_text name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (ptx_text_is(name, types[i]->name))
            return types[i];
    return NULL;
}

enum modifier ptx_find_modifier(struct ptx_text word)
{
#define X(word) #word,
    static const char *const words[] = {PTX_MODIFIERS(X)};
#undef X
    enum modifier modifier = 0;
    while (modifier < MODIFIER_COUNT && !ptx_text_is(word, words[modifier]))
        modifier++;
    return modifier;
}

enum space ptx_find_space(struct ptx_text word)
{
    static const struct {
        const char *word;
        enum space space;
    } spaces[] = {
        {"global", SPACE_GLOBAL},      {"const", SPACE_CONST},       {"shared", SPACE_SHARED},
        {"shared::cta", SPACE_SHARED}, {"local", SPACE_LOCAL},       {"shared::cluster", SPACE_CLUSTER},
        {"param", SPACE_PARAM},        {"param::func", SPACE_PARAM}, {"param::entry", SPACE_PARAM},
    };
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (ptx_text_is(word, spaces[i].word))
            return spaces[i].space;
    return SPACE_GENERIC;
}
