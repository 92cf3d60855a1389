/* make_samples FOLDER: draw an image folder of ImageNet-sized landscapes, for `make demo`. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <jpeglib.h>

enum {
    IMAGES_PER_CLASS = 150,
    LONG_SIDE = 500,
    SHORT_SIDE = 375,
    LAYERS = 5,
    GRAIN = 20
};

typedef enum terrain {
    DUNES,
    FOREST,
    MOUNTAINS,
    SEA,
    TERRAINS
} terrain;

static const char *const classes[TERRAINS] = { "dunes", "forest", "mountains", "sea" };

typedef struct colour {
    float rgb[3];
} colour;

/* The farthest layer's colour and the nearest's. */
static const colour grounds[TERRAINS][2] = {
    [DUNES] = { { { 250, 190, 120 } }, { { 150, 62, 38 } } },
    [FOREST] = { { { 110, 175, 135 } }, { { 12, 52, 50 } } },
    [MOUNTAINS] = { { { 160, 150, 205 } }, { { 34, 30, 78 } } },
    [SEA] = { { { 90, 200, 210 } }, { { 12, 62, 125 } } },
};

/* At the top and at the horizon. */
static const colour skies[][2] = {
    { { { 60, 135, 215 } }, { { 205, 235, 245 } } },  { { { 85, 60, 145 } }, { { 252, 165, 110 } } },
    { { { 230, 105, 115 } }, { { 252, 225, 150 } } }, { { { 22, 30, 80 } }, { { 125, 110, 180 } } },
    { { { 55, 160, 175 } }, { { 250, 230, 185 } } },
};

typedef struct scene {
    terrain kind;
    int width, height;
    const colour *sky;
    float sun_x, sun_y, sun_radius;
    float ridges[LAYERS][LONG_SIDE]; /* Where each layer begins, in each column. */
} scene;

/* From 0 to 1. */
static float next_random(unsigned *state)
{
    *state = *state * 1664525 + 1013904223;
    return (float)(*state >> 16) / 65536;
}

static float zigzag(float x)
{
    return fabsf(2 * (x - floorf(x)) - 1);
}

/* In pixels above the layer's base. */
static float rise(terrain kind, float x, float phase)
{
    switch (kind) {
    case DUNES:
        return 24 * sinf(x / 75 + phase + 0.6F * sinf(x / 75 + phase)) + 9 * sinf(x / 130 + 3 * phase);
    case FOREST:
        return 16 * sinf(x / 110 + phase) +
               zigzag(x / 20 + phase) * (36 + 12 * sinf(floorf(x / 20 + phase + 0.5F) * 12));
    case MOUNTAINS:
        return 85 * zigzag(x / 260 + phase) + 24 * zigzag(x / 83 + 3 * phase) + 6 * zigzag(x / 27 + phase) -
               30;
    default:
        return -11 * fabsf(sinf(x / 20 + phase)) + 4 * sinf(x / 70 + 2 * phase);
    }
}

static void compose(scene *out, terrain kind, unsigned *random)
{
    out->kind = kind;
    out->width = next_random(random) < 0.75F ? LONG_SIDE : SHORT_SIDE;
    out->height = LONG_SIDE + SHORT_SIDE - out->width;
    size_t sky_count = sizeof skies / sizeof *skies;
    out->sky = skies[(int)(next_random(random) * (float)sky_count)];
    out->sun_x = (0.2F + 0.6F * next_random(random)) * (float)out->width;
    out->sun_y = (0.18F + 0.2F * next_random(random)) * (float)out->height;
    out->sun_radius = 22 + 22 * next_random(random);
    for (int layer = 0; layer < LAYERS; layer++) {
        float phase = 20 * next_random(random), zoom = 0.6F + 0.2F * (float)layer;
        float base = (0.5F + 0.105F * (float)layer) * (float)out->height;
        for (int x = 0; x < out->width; x++)
            out->ridges[layer][x] =
                base - (kind == MOUNTAINS ? 1 : zoom) * rise(kind, (float)x / zoom, phase);
    }
}

static colour mix(colour from, colour to, float share)
{
    share = share < 0 ? 0 : share > 1 ? 1 : share;
    for (int i = 0; i < 3; i++)
        from.rgb[i] += (to.rgb[i] - from.rgb[i]) * share;
    return from;
}

static colour paint(const scene *view, int x, float y)
{
    static const colour sunlight = { { 255, 248, 222 } };
    float dx = (float)x - view->sun_x, dy = y - view->sun_y, distance = sqrtf(dx * dx + dy * dy);
    colour pixel = mix(view->sky[0], view->sky[1], y / (0.5F * (float)view->height));
    pixel = mix(pixel, sunlight, 0.45F * view->sun_radius * view->sun_radius / (distance * distance + 1));
    pixel = mix(pixel, sunlight, view->sun_radius - distance);
    for (int layer = 0; layer < LAYERS; layer++) {
        float depth = y - view->ridges[layer][x], nearness = (float)layer / (LAYERS - 1);
        if (depth <= 0)
            continue;
        colour ground = mix(grounds[view->kind][0], grounds[view->kind][1], nearness);
        /* Haze grows with distance, and lies in the valleys. */
        pixel = mix(pixel, mix(ground, view->sky[1], (1 - nearness) * (0.15F + depth / 400)), depth);
    }
    return pixel;
}

/* The grain makes a file about as costly to decode as a photograph. */
static void draw_line(JSAMPLE *line, const scene *view, int y, unsigned *random)
{
    for (int x = 0; x < view->width; x++) {
        colour pixel = paint(view, x, (float)y);
        float grain = GRAIN * next_random(random);
        for (int i = 0; i < 3; i++)
            *line++ = (JSAMPLE)(pixel.rgb[i] * (255 - GRAIN) / 255 + grain);
    }
}

static int write_image(const char *path, terrain kind, unsigned *random)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return -1;
    scene view;
    compose(&view, kind, random);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = { .err = jpeg_std_error(&errors) };
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = (JDIMENSION)view.width;
    jpeg.image_height = (JDIMENSION)view.height;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 96, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    while (jpeg.next_scanline < jpeg.image_height) {
        JSAMPLE line[3 * LONG_SIDE];
        draw_line(line, &view, (int)jpeg.next_scanline, random);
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
    for (terrain label = 0; label < TERRAINS && result == 0; label++) {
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
