/* Saying why a batch missed the cache. Call these with the queue's lock held. */
#pragma once

#include "core/batch_queue.h"

/* What the batch before had at each place. */
struct gp_earlier_calls {
    struct gp_earlier_call {
        struct gp_recorded_call head;
        CUfunction function; /* only to compare: it may be gone */
    } * items;
    size_t count, room;
};

/* For each part, once it has been submitted. */
void gp_earlier_calls_keep(struct gp_earlier_calls *earlier, const struct gp_batch_queue *queue);

/* Of the part that is being submitted. Only a batch's first miss is kept. `why` follows "calls 1 to 32". */
void gp_note_miss(struct gp_batch_queue *queue, const char *why);

/* Names the first call that differs from the batch before. If none does, it notes `otherwise`. */
void gp_note_new_shape(struct gp_batch_queue *queue, const struct gp_earlier_calls *earlier, const char *otherwise);

/* `number` counts the part's calls from 1. */
void gp_note_new_conflict(struct gp_batch_queue *queue, size_t number);

void gp_batch_notes_print(const struct gp_batch_notes *notes, char *text, size_t size);
