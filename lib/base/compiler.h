/* Attributes and small helpers that every layer uses. */
#pragma once

#define GP_PRINTF(format_index) __attribute__((cold, format(printf, format_index, (format_index) + 1)))
#define GP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define GP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Inlines all that a function calls. It finds the caches full of the driver's code, and pays for each line it needs. */
#define HOT __attribute__((flatten))
#define COLD __attribute__((cold, noinline))
#define GP_COUNT(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define GP_CLEANUP(function) __attribute__((cleanup(function)))

#define GP_SWAP(a, b)               \
    do {                            \
        __typeof__(a) first_ = (a); \
        (a) = (b);                  \
        (b) = first_;               \
    } while (0)
