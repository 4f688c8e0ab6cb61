/*
 * But for images, an input is XORed over a sound message. So the empty input is a sound one, no corpus has to be
 * stored, and every change of a byte is near the valid ones.
 */
#pragma once

#include <gpuc/gpuc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MUST(condition)                                                                               \
    do {                                                                                              \
        if (!(condition)) {                                                                           \
            fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #condition, gpuc_error_message()); \
            abort();                                                                                  \
        }                                                                                             \
    } while (0)

struct input {
    const uint8_t *data;
    size_t size;
};

/* Uses up as many bytes of the input. */
static inline void distort(struct input *input, void *bytes, size_t size)
{
    for (size_t i = 0; i < size && input->size; i++, input->size--)
        ((uint8_t *)bytes)[i] ^= *input->data++;
}

static inline uint8_t next_byte(struct input *input, uint8_t sound)
{
    distort(input, &sound, 1);
    return sound;
}

/* A shareable buffer of two pieces, on the simulator. */
struct fixture {
    gpuc_context context;
    gpuc_stream stream;
    gpuc_descriptor descriptor;
};

const struct fixture *fixture(void);

/* As many handles and fds are open as at the last call of fixture(). */
void expect_no_leak(void);
