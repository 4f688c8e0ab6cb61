/* The assertions of the release_N.c files. */
#pragma once

#include <stddef.h>

#define SAME_TYPE(type, frozen) _Static_assert(__builtin_types_compatible_p(type, frozen), #type)
#define CONSTANT(name, value) _Static_assert((long long)(name) == (value), #name)
#define SIZE(type, size) _Static_assert(sizeof(type) == (size), #type)
#define GROWING_SIZE(type, size) _Static_assert(sizeof(type) >= (size), #type)

#define FIELD(type, name, offset, frozen)                              \
    _Static_assert(offsetof(type, name) == (offset), #type "." #name); \
    SAME_TYPE(__typeof__(((type *)0)->name), frozen)

/* The pointer makes the linker find it too. */
#define FUNCTION(name, frozen)           \
    SAME_TYPE(__typeof__(name), frozen); \
    __attribute__((used)) static __typeof__(name) *const frozen_##name = name
