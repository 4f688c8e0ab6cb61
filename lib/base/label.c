#include "base/label.h"

#include "base/array.h"
#include "base/kinds.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

atomic_bool gp_labels_exist;

static struct {
    pthread_mutex_t lock;
    struct entry {
        uint64_t id;
        char *text;
    } * by_slot;
    size_t room;
} labels = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
    uint64_t ids[16];
    size_t count;
} mentions;

bool gp_label_set(uint64_t id, const char *label)
{
    size_t slot = id % GP_MAX_HANDLES, size = strlen(label) + 1;
    LOCK(&labels.lock);
    char *copy = gp_grow(slot + 1, sizeof *labels.by_slot, &labels.room, &labels.by_slot) ? calloc(size, 1) : NULL;
    if (!copy)
        return false;
    free(labels.by_slot[slot].text);
    labels.by_slot[slot] = (struct entry){id, memcpy(copy, label, size)};
    gp_labels_exist = true;
    return true;
}

bool gp_label_get(uint64_t id, gp_label label)
{
    LOCK(&labels.lock);
    const struct entry *entry = id % GP_MAX_HANDLES < labels.room ? &labels.by_slot[id % GP_MAX_HANDLES] : NULL;
    snprintf(label, sizeof(gp_label), "%s", entry && entry->id == id && entry->text ? entry->text : "");
    return *label;
}

bool gp_mention(uint64_t id)
{
    if (mentions.count == GP_COUNT(mentions.ids))
        return false;
    mentions.ids[mentions.count++] = id;
    return true;
}

void gp_unmention(void)
{
    mentions.count--;
}

void gp_append_mentions(char *message, size_t size)
{
    for (size_t i = 0; i < mentions.count; i++) {
        gp_label label;
        char quoted[GP_QUOTED_SIZE(GPUC_MAX_LABEL)], mention[sizeof quoted + 32];
        if (!gp_label_get(mentions.ids[i], label))
            continue;
        size_t length = snprintf(mention, sizeof mention, " [%s %s]", gp_handle_name(mentions.ids[i] >> GP_KIND_SHIFT),
                                 gp_quote(label, quoted, sizeof quoted));
        if (!strstr(message, mention) && strlen(message) + length < size)
            memcpy(message + strlen(message), mention, length + 1);
    }
}
