/* What the examples that make a picture share. */
#pragma once

#include "example.h"

struct pixel {
    uint8_t red, green, blue, alpha;
};

/* Both are multiples of 16. */
#define THREADS_FOR_PIXELS(width, height) \
    GPUC_DESC(gpuc_launch_desc, .grid = {(width) / 16, (height) / 16}, .block = {16, 16})

static inline void save_picture(const char *path, const struct pixel *pixels, int width, int height)
{
    FILE *file = fopen(path, "wbe");
    bool good = file && fprintf(file, "P6\n%d %d\n255\n", width, height) > 0;
    for (int i = 0; good && i < width * height; i++)
        good = fwrite(&pixels[i], 3, 1, file) == 1;
    if (!file || fclose(file) != 0 || !good) {
        perror(path);
        exit(1);
    }
    printf("wrote %s\n", path);
}

/* No channel differs by more than the tolerance. */
static inline bool is_near(struct pixel a, struct pixel b, int tolerance)
{
    return abs(a.red - b.red) <= tolerance && abs(a.green - b.green) <= tolerance &&
           abs(a.blue - b.blue) <= tolerance && abs(a.alpha - b.alpha) <= tolerance;
}

/* What the kernels `picture_to_surface` and `picture_to_buffer` draw. */
static inline struct pixel rings(int x, int y, int frame)
{
    int dx = x - 160, dy = y - 96, ring = (dx * dx + dy * dy) / 64 - 8 * frame;
    return (struct pixel){x / 2, y, ring & 64 ? 255 - 4 * ring : 4 * ring, 255};
}
