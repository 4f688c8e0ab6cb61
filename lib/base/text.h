#pragma once

#include <stddef.h>

/* The room that gp_quote() needs for that many bytes. */
#define GP_QUOTED_SIZE(length) (6 * (length) + 3)

/*
 * Writes a JSON string, which is also how text is quoted for people: it stays on one line. Bytes that are not UTF-8
 * become U+FFFD. Text that does not fit is cut. Returns `quoted`.
 */
char *gp_quote(const char *text, char *quoted, size_t size);
