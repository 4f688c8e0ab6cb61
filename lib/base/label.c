#include "base/label.h"

#include "base/handle.h"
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

gpuc_status gp_label_set(uint64_t id, const char *label)
{
    AUTO_FREE char *copy = NULL;
    if (*label)
        TRY(gp_copy_text(label, &copy));
    pthread_mutex_lock(&labels.lock); /* an error asks for labels, so none is reported under it */
    size_t slot = id % GP_MAX_HANDLES;
    bool has_room = gp_grow(slot + 1, sizeof *labels.by_slot, &labels.room, &labels.by_slot);
    if (has_room) {
        free(labels.by_slot[slot].text);
        labels.by_slot[slot] = (struct entry){id, copy};
        copy = NULL;
        gp_labels_exist = true;
    }
    pthread_mutex_unlock(&labels.lock);
    CHECK(has_room, GPUC_ERROR_OUT_OF_MEMORY, "out of host memory");
    return GPUC_OK;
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
