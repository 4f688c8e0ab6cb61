#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool gp_grow(size_t count, size_t size, size_t *room, void *pointer)
{
    if (count <= *room)
        return true;
    size_t grown = count + *room + 3;
    void *old = *(void **)pointer, *memory = calloc(grown, size);
    if (!memory)
        return false;
    *(void **)pointer = old ? memcpy(memory, old, *room * size) : memory;
    free(old);
    *room = grown;
    return true;
}
