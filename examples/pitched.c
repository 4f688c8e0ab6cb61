/* A kernel draws into an image with padded rows, and a rectangle of it is copied out, tightly packed. */
#include "example.h"

enum { WIDTH = 200, HEIGHT = 100, CROP_WIDTH = 49, CROP_HEIGHT = 13 };

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    gpuc_kernel disc = load_kernel(context, PTX_DIR "disc.fatbin", "disc");

    gpuc_buffer image;
    gpuc_buffer_info info = {.struct_size = sizeof info};
    check(gpuc_buffer_create_pitched(context, WIDTH, HEIGHT, 1, NULL, &image));
    check(gpuc_buffer_get_info(image, &info));
    check(GPUC_LAUNCH(stream, disc,
                      GPUC_DESC(gpuc_launch_desc, .grid = {WIDTH / 32 + 1, HEIGHT / 8 + 1}, .block = {32, 8}), image,
                      info.pitch, WIDTH, HEIGHT));

    char crop[CROP_HEIGHT][CROP_WIDTH];
    gpuc_box_side centre = {.x = WIDTH / 2 - CROP_WIDTH / 2, .y = HEIGHT / 2 - CROP_HEIGHT / 2};
    check(gpuc_buffer_read_box(stream, image, crop, sizeof crop,
                               GPUC_DESC(gpuc_box_desc, .width = CROP_WIDTH, .height = CROP_HEIGHT, .from = centre)));
    check(gpuc_stream_sync(stream));
    check(gpuc_buffer_destroy(image));

    printf("the centre of a %d x %d image, whose rows are %zu bytes apart:\n", WIDTH, HEIGHT, info.pitch);
    int wrong = crop[CROP_HEIGHT / 2][CROP_WIDTH / 2 + 8] != '.';
    for (int y = 0; y < CROP_HEIGHT; y++) {
        printf("%.*s\n", CROP_WIDTH, crop[y]);
        for (int x = 0; x < CROP_WIDTH; x++) /* rings look the same upside down */
            wrong += crop[y][x] != crop[CROP_HEIGHT - 1 - y][CROP_WIDTH - 1 - x];
    }
    return wrong != 0;
}
