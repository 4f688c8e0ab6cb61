/* What differs between compute capabilities, from the tables of the CUDA programming guide. */
#include "capability.h"

#include <stddef.h>

enum { KIB = 1024 };

const struct capability *sim_find_capability(unsigned number)
{
    static const struct capability known[] = {
        {70, 96 * KIB, 0, 2048, 32},     {72, 96 * KIB, 0, 2048, 32},     {75, 64 * KIB, 0, 1024, 16},
        {80, 163 * KIB, KIB, 2048, 32},  {86, 99 * KIB, KIB, 1536, 16},   {87, 163 * KIB, KIB, 1536, 16},
        {89, 99 * KIB, KIB, 1536, 24},   {90, 227 * KIB, KIB, 2048, 32},  {100, 227 * KIB, KIB, 2048, 32},
        {103, 227 * KIB, KIB, 2048, 32}, {110, 227 * KIB, KIB, 1536, 24}, {120, 99 * KIB, KIB, 1536, 24},
        {121, 99 * KIB, KIB, 1536, 24},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].number == number)
            return &known[i];
    return NULL;
}
