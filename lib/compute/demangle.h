/* What a symbol tells of its kernel or variable. */
#pragma once

#include "base/error.h"

/* Without the prefix that -rdc=true gives to a static name. */
const char *gp_symbol_bare(const char *symbol);

/*
 * Stores the name as C++ spells it, "ns::scale<float>(float*, int)", which the caller frees. That is the bare symbol if
 * it is not mangled, or there is no libstdc++ to ask.
 */
gpuc_status gp_demangle(const char *symbol, char **name);

/* Writes a signature (notes.h) of `count` letters. They are all unknown unless the symbol has that many parameters. */
gpuc_status gp_symbol_read_signature(const char *symbol, size_t count, char *signature);
