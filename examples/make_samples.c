/* make_samples FOLDER: draw a small image folder of JPEG files the size of ImageNet's, for `make demo`. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <jpeglib.h>

enum {
    IMAGES_PER_CLASS = 200,
    LONG_SIDE = 500,
    SHORT_SIDE = 375
};

static const char *const classes[] = { "checks", "rings", "stripes" };

static unsigned next_random(unsigned *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 16;
}

/* The grain makes a file as costly to decode as a photograph. */
static void draw_line(JSAMPLE *line, int width, int y, size_t label, unsigned look, unsigned *grain)
{
    int period = 12 + (int)(look % 40), dy = y - SHORT_SIDE / 2;
    for (int x = 0; x < width; x++) {
        int dx = x - width / 2, noise = (int)(next_random(grain) % 40);
        int bands[] = { x / period + y / period, (dx * dx + dy * dy) / (60 * period), (x + 2 * y) / period };
        for (int channel = 0; channel < 3; channel++) {
            unsigned colour = (look >> (3 * channel + bands[label] % 2 * 7) & 7) * 30;
            *line++ = (JSAMPLE)(colour + noise);
        }
    }
}

static int write_image(const char *path, size_t label, unsigned *random)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return -1;
    unsigned look = next_random(random);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = { .err = jpeg_std_error(&errors) };
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = look % 4 ? LONG_SIDE : SHORT_SIDE;
    jpeg.image_height = LONG_SIDE + SHORT_SIDE - jpeg.image_width;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 90, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    while (jpeg.next_scanline < jpeg.image_height) {
        JSAMPLE line[3 * LONG_SIDE];
        draw_line(line, (int)jpeg.image_width, (int)jpeg.next_scanline, label, look, random);
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){ line }, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return fclose(file);
}

static int make_folder(const char *path)
{
    return mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : -1;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: make_samples FOLDER\n");
        return 2;
    }
    char path[PATH_MAX];
    unsigned random = 1;
    snprintf(path, sizeof path, "%s", argv[1]);
    int result = make_folder(path);
    for (size_t label = 0; label < sizeof classes / sizeof *classes && result == 0; label++) {
        snprintf(path, sizeof path, "%s/%s", argv[1], classes[label]);
        result = make_folder(path);
        for (int i = 0; i < IMAGES_PER_CLASS && result == 0; i++) {
            snprintf(path, sizeof path, "%s/%s/%03d.jpg", argv[1], classes[label], i);
            result = write_image(path, label, &random);
        }
    }
    if (result != 0)
        perror(path);
    return result == 0 ? 0 : 1;
}
