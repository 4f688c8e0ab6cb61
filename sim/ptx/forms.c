/* Finds the form of an opcode. */
#include "ptx/forms.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 16 };

struct words {
    struct ptx_text text[MAX_WORDS];
    const struct ptx_type *type[MAX_WORDS];
    unsigned count;
};

bool ptx_split(struct ptx_text *list, char separator, struct ptx_text *part)
{
    if (!list->length)
        return false;
    const char *end = memchr(list->start, separator, list->length);
    *part = (struct ptx_text){list->start, end ? (size_t)(end - list->start) : list->length};
    list->start += part->length + (end != NULL);
    list->length -= part->length + (end != NULL);
    return true;
}

static bool take_suffix(struct ptx_text *word, char mark)
{
    bool has_mark = word->length && word->start[word->length - 1] == mark;
    word->length -= has_mark;
    return has_mark;
}

static bool take_prefix(struct ptx_text *word, char mark)
{
    bool has_mark = word->length && word->start[0] == mark;
    word->start += has_mark;
    word->length -= has_mark;
    return has_mark;
}

/* False unless the word is one such as m16n8k4. */
static bool read_shape(struct ptx_text word, unsigned shape[3])
{
    for (int i = 0; i < 3; i++) {
        if (!take_prefix(&word, "mnk"[i]))
            return false;
        for (shape[i] = 0; word.length && isdigit(*word.start) && shape[i] < 1000; word.start++, word.length--)
            shape[i] = 10 * shape[i] + (*word.start - '0');
    }
    return !word.length;
}

static bool is_choice(struct ptx_text word, struct ptx_text choice)
{
    unsigned shape[3];
    if (choice.length > 5 && choice.start[4] == '#')
        return read_shape(word, shape) && shape[0] == 64 && shape[1] && shape[1] <= 256 && shape[1] % 8 == 0 &&
               shape[2] == strtoul(choice.start + 6, NULL, 10);
    return choice.length == word.length && memcmp(choice.start, word.start, word.length) == 0;
}

static bool is_among(struct ptx_text word, struct ptx_text choices)
{
    for (struct ptx_text choice; ptx_split(&choices, '|', &choice);)
        if (is_choice(word, choice))
            return true;
    return false;
}

static bool fits(const struct words *words, struct ptx_text pattern)
{
    struct ptx_text choices;
    if (!ptx_split(&pattern, ' ', &choices) || !is_among(words->text[0], choices))
        return false;
    unsigned left = (1U << words->count) - 2;
    while (ptx_split(&pattern, ' ', &choices)) {
        if (!choices.length)
            continue;
        if (ptx_text_is(choices, "..."))
            return true;
        bool is_optional = take_suffix(&choices, '?'), is_found = false, has_passed_type = false;
        for (unsigned i = 1; i < words->count && !is_found; i++) {
            if (!(left >> i & 1))
                continue;
            is_found = !(words->type[i] && has_passed_type) && is_among(words->text[i], choices);
            has_passed_type |= words->type[i] != NULL;
            left &= ~((unsigned)is_found << i);
        }
        if (!is_found && !is_optional)
            return false;
    }
    return !left;
}

static void describe(const struct words *words, struct opcode *op)
{
    unsigned type_count = 0, layout_count = 0, shape[3];
    for (unsigned i = 0; i < words->count; i++) {
        struct ptx_text word = words->text[i];
        enum modifier modifier = ptx_text_is(word, "multicast::cluster") ? MOD_multicast : ptx_find_modifier(word);
        if (ptx_find_space(word))
            op->space = ptx_find_space(word);
        if (words->type[i])
            op->types[type_count++] = words->type[i];
        else if (modifier != MODIFIER_COUNT)
            op->modifiers[modifier / 64] |= 1ULL << modifier % 64;
        else if (is_among(word, ptx_text_of("v2|v4|v8")))
            op->vector = word.start[1] - '0';
        else if (is_among(word, ptx_text_of("row|col")))
            op->is_column_major[layout_count++] = word.start[0] == 'c';
        else if (read_shape(word, shape))
            memcpy(op->shape, shape, sizeof shape);
    }
    op->rounding = has(op, MOD_rz) || has(op, MOD_rzi)   ? ROUND_ZERO
                   : has(op, MOD_rm) || has(op, MOD_rmi) ? ROUND_DOWN
                   : has(op, MOD_rp) || has(op, MOD_rpi) ? ROUND_UP
                   : has(op, MOD_rna)                    ? ROUND_AWAY
                                                         : ROUND_EVEN;
}

/* None if there are too many. */
static struct words words_of(const char *text)
{
    struct words words = {0};
    for (struct ptx_text rest = ptx_text_of(text), word; ptx_split(&rest, '.', &word); words.count++) {
        if (words.count == MAX_WORDS)
            return (struct words){0};
        words.text[words.count] = word;
        words.type[words.count] = ptx_find_type(word);
    }
    return words;
}

bool ptx_opcode_fits(const struct opcode *op, const char *pattern)
{
    struct ptx_text rest = ptx_text_of(pattern), names;
    if (!ptx_split(&rest, ' ', &names) || !is_among((struct ptx_text){op->text, strcspn(op->text, ".")}, names))
        return false;
    struct words words = words_of(op->text);
    return fits(&words, ptx_text_of(pattern));
}

bool ptx_decode_opcode(const char *text, struct opcode *op)
{
    struct words words = words_of(text);
    for (const struct form *const *list = ptx_forms; *list && words.count; list++)
        for (const struct form *form = *list; form->pattern; form++)
            if (fits(&words, ptx_text_of(form->pattern))) {
                *op = (struct opcode){.run = form->run,
                                      .compute = form->compute,
                                      .vector = 1,
                                      .text = text,
                                      .signature = form->signature};
                describe(&words, op);
                return true;
            }
    return false;
}

struct operand_rule ptx_operand_rule(const struct opcode *op, struct ptx_text word)
{
    struct operand_rule rule = {.is_updated = take_prefix(&word, '~')};
    rule.is_destination = rule.is_updated || take_prefix(&word, '=');
    for (const char *shape = "v#*"; *shape; shape++)
        if (take_prefix(&word, *shape))
            rule.shape = *shape;
    rule.is_optional = take_suffix(&word, '?');
    rule.has_second = take_suffix(&word, '|');
    rule.may_be_symbol = take_suffix(&word, '&');
    rule.may_be_wider = take_suffix(&word, '+');
    rule.has_selector = take_suffix(&word, '.');
    rule.ends_bracket = word.start[0] != '[' && take_suffix(&word, ']');
    rule.word = word;
    if (ptx_text_is(word, "w")) {
        char name[16];
        snprintf(name, sizeof name, "%c%u", op->types[0]->name[0], 2 * op->types[0]->bits);
        rule.type = ptx_find_type(ptx_text_of(name));
    } else {
        rule.type = word.length == 1 ? op->types[word.start[0] - '0'] : ptx_find_type(word);
    }
    return rule;
}
