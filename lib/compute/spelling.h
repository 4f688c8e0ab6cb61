/* Comparing the ways to spell one C++ name. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/*
 * Stores a key, which the caller frees. It is the same for "f<uint8_t, 0x10>(const float *x)" as for the demangler's
 * "f<unsigned char, 16u>(float const*)".
 */
gpuc_status gp_spelling_key(const char *name, char **key);

/*
 * The `given` key is the `whole` one, but for what a source may leave out: inline namespaces, the last arguments of a
 * template, and the parameters.
 */
bool gp_spelling_abbreviates(const char *given, const char *whole);
