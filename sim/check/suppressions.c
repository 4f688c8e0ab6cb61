#include "check/suppressions.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LONGEST_LINE = 4096 };

/* Gives what is wrong with it, or null. */
static const char *add_line(char *line, struct suppression **list)
{
    line += strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? strlen(BYTE_ORDER_MARK) : 0;
    size_t length = strcspn(line, "#");
    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = 0;
    const char *word = strtok_r(line, BLANKS, &line);
    if (!word)
        return NULL;
    enum ptx_finding_kind kind = 0;
    while (kind < PTX_FINDING_KINDS && strcmp(word, ptx_finding_name(kind)) != 0)
        kind++;
    if (kind == PTX_FINDING_KINDS && strcmp(word, "*") != 0)
        return "does not begin with a kind of report: bounds, alignment, race, barrier, wait, undefined, "
               "undefined-copy, stream-race, leak or *";
    line += strspn(line, BLANKS);
    if (!*line)
        return "has no kernel after its kind; * stands for any";
    struct suppression *it = malloc(sizeof *it + strlen(line) + 1);
    if (!it)
        return "does not fit in memory";
    *it = (struct suppression){kind, *list};
    memcpy(it->pattern, line, strlen(line) + 1);
    *list = it;
    return NULL;
}

/* Any of the three line endings ends a line. */
static const char *read_line(FILE *file, char line[LONGEST_LINE])
{
    size_t length = 0;
    int byte;
    for (; (byte = getc(file)) != EOF && byte != '\n' && byte != '\r'; line[length++] = (char)byte) {
        if (!byte || byte >= 0xfe)
            return "is not text in UTF-8";
        if (length == LONGEST_LINE - 1)
            return "is longer than 4,095 bytes";
    }
    if (byte == '\r' && (byte = getc(file)) != '\n')
        ungetc(byte, file);
    line[length] = 0;
    return ferror(file) ? strerror(errno) : NULL;
}

bool sim_read_suppressions(const char *path, struct suppression **list, char *why, size_t why_size)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        snprintf(why, why_size, "cannot read %s: %s", path, strerror(errno));
        return false;
    }
    char line[LONGEST_LINE];
    const char *problem = NULL;
    size_t number = 0;
    for (; !problem && !feof(file); number++)
        if (!(problem = read_line(file, line)))
            problem = add_line(line, list);
    if (ferror(file))
        snprintf(why, why_size, "cannot read %s: %s", path, problem);
    else if (problem)
        snprintf(why, why_size, "line %zu of %s %s", number, path, problem);
    fclose(file);
    return !problem;
}
