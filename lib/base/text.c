#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* The length of a well-formed UTF-8 sequence of several bytes, or else 0. */
static size_t sequence_length(const unsigned char *at)
{
    size_t length = *at < 0xc2 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : *at < 0xf5 ? 4 : 0;
    unsigned low = *at == 0xe0   ? 0xa0
                   : *at == 0xf0 ? 0x90
                                 : 0x80,
             high = *at == 0xed   ? 0x9f
                    : *at == 0xf4 ? 0x8f
                                  : 0xbf;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if (at[i] < low || at[i] > high)
            return 0;
    return length;
}

char *gp_quote(const char *text, char *quoted, size_t size)
{
    char *to = quoted;
    *to++ = '"';
    for (const unsigned char *at = (const unsigned char *)text; *at && to + 8 <= quoted + size;) {
        size_t length = sequence_length(at);
        if (length)
            to = mempcpy(to, at, length);
        else if (*at == '"' || *at == '\\' || *at == '\n')
            to += sprintf(to, "\\%c", *at == '\n' ? 'n' : *at);
        else if (*at < ' ' || *at >= 0x7f)
            to += sprintf(to, "\\u%04x", *at > 0x7f ? 0xfffd : *at);
        else
            *to++ = (char)*at;
        at += length ? length : 1;
    }
    memcpy(to, "\"", 2);
    return quoted;
}
