/* Drawing one view of a sample, with its annotations. */
#include "cli/preview/grid.h"

#include <math.h>

enum {
    IGNORED_CLASS = 255,
    BOX_LINE = 2,
    POINT_RADIUS = 2,
    HATCH_PERIOD = 6
};

static const colour white = { { 255, 255, 255 } }, black = { { 0, 0, 0 } },
                    not_a_number = { { 255, 0, 255 } };

/* The mean of the source pixels that this one covers, of which there is at least one. */
static colour average(const picture *image, canvas target, int x, int y)
{
    int64_t top = y * image->height / target.height, bottom = (y + 1) * image->height / target.height;
    int64_t left = x * image->width / target.width, right = (x + 1) * image->width / target.width;
    bottom += bottom == top;
    right += right == left;
    colour mean;
    for (int i = 0; i < 3; i++) {
        int channel = image->channels < 3 ? 0 : i;
        double total = 0;
        for (int64_t row = top; row < bottom; row++)
            for (int64_t column = left; column < right; column++)
                total += picture_at(image, row, column, channel);
        double level =
            total / (double)((bottom - top) * (right - left)) * image->scale[channel] + image->shift[channel];
        if (!isfinite(level))
            return not_a_number;
        mean.rgb[i] = (uint8_t)lround(fmax(0, fmin(255, level)));
    }
    return mean;
}

static int64_t as_class(double value)
{
    return fabs(value) < 1e15 ? llround(value) : -1;
}

static int64_t class_at(const picture *mask, canvas target, int x, int y)
{
    x = x < 0 ? 0 : x < target.width ? x : target.width - 1;
    y = y < 0 ? 0 : y < target.height ? y : target.height - 1;
    return as_class(picture_at(mask, (2 * y + 1) * mask->height / (2 * target.height),
                               (2 * x + 1) * mask->width / (2 * target.width), 0));
}

/* Class 0 is left clear, the ignored class is hatched, and the others are tinted and outlined. */
static void draw_mask(canvas target, const picture *mask, const colour *instance)
{
    for (int y = 0; y < target.height; y++) {
        for (int x = 0; x < target.width; x++) {
            int64_t label = class_at(mask, target, x, y);
            if (label == 0)
                continue;
            bool is_edge =
                class_at(mask, target, x - 1, y) != label || class_at(mask, target, x + 1, y) != label ||
                class_at(mask, target, x, y - 1) != label || class_at(mask, target, x, y + 1) != label;
            if (!instance && (label == IGNORED_CLASS || label < 0))
                canvas_blend(target, x, y, white, (x + y) % HATCH_PERIOD == 0 ? 0.5 : 0);
            else
                canvas_blend(target, x, y, instance ? *instance : colour_of_class(label), is_edge ? 1 : 0.45);
        }
    }
}

/* Each in the colour of its box. */
static void draw_instances(canvas target, const sample *one)
{
    const array *masks = &one->instance_masks;
    bool has_labels = one->box_labels.name && one->box_labels.shape[0] == masks->shape[0];
    for (int64_t i = 0; array_size(masks) > 0 && i < masks->shape[0]; i++) {
        picture mask = { *masks, masks->shape[1], masks->shape[2], 1 };
        mask.values.data += i * mask.height * mask.width * (masks->type.bits / 8);
        colour paint = colour_of_class(has_labels ? as_class(array_at(&one->box_labels, i)) : i + 1);
        draw_mask(target, &mask, &paint);
    }
}

static int scaled(double value, int64_t from, int to)
{
    return (int)lround(fmax(0, fmin(to, value * to / (double)from)));
}

static void draw_box(canvas target, const sample *one, int64_t index)
{
    const picture *image = one->views;
    double corners[4];
    for (int i = 0; i < 4; i++)
        corners[i] = array_at(&one->boxes, 4 * index + i);
    /* Padding. */
    if (!(corners[2] > corners[0] || corners[3] > corners[1]))
        return;
    int left = scaled(corners[0], image->width, target.width),
        right = scaled(corners[2], image->width, target.width);
    int top = scaled(corners[1], image->height, target.height),
        bottom = scaled(corners[3], image->height, target.height);
    int64_t label = one->box_labels.name ? as_class(array_at(&one->box_labels, index)) : 1;
    colour paint = colour_of_class(label);
    canvas_fill(target, (rectangle){ left, top, right - left, BOX_LINE }, paint);
    canvas_fill(target, (rectangle){ left, bottom - BOX_LINE, right - left, BOX_LINE }, paint);
    canvas_fill(target, (rectangle){ left, top, BOX_LINE, bottom - top }, paint);
    canvas_fill(target, (rectangle){ right - BOX_LINE, top, BOX_LINE, bottom - top }, paint);
    if (!one->box_labels.name)
        return;
    char text[24];
    int width = snprintf(text, sizeof text, "%lld", (long long)label) * LETTER_WIDTH + 3,
        height = LINE_HEIGHT - 2;
    left = left + width <= target.width ? left : target.width - width;
    top = top >= height ? top - height : top;
    canvas_fill(target, (rectangle){ left, top, width, height }, paint);
    draw_text(target, left + 2, top, text, black);
}

/* A keypoint's colour goes by its number, so that left and right can be told apart. */
static void draw_keypoints(canvas target, const sample *one)
{
    const array *points = &one->keypoints;
    int64_t width = points->shape[points->rank - 1], each = points->shape[points->rank - 2];
    for (int64_t at = 0; at < array_size(points); at += width) {
        double x = array_at(points, at), y = array_at(points, at + 1);
        bool is_inside =
            x >= 0 && x <= (double)one->views->width && y >= 0 && y <= (double)one->views->height;
        if (!is_inside || (width > 2 && array_at(points, at + 2) <= 0))
            continue;
        int left = scaled(x, one->views->width, target.width),
            top = scaled(y, one->views->height, target.height);
        for (int radius = POINT_RADIUS + 1; radius >= POINT_RADIUS; radius--)
            canvas_fill(target, (rectangle){ left - radius, top - radius, 2 * radius, 2 * radius },
                        radius > POINT_RADIUS ? black : colour_of_class(at / width % each));
    }
}

void draw_tile(canvas target, const sample *one, int view)
{
    for (int y = 0; y < target.height; y++)
        for (int x = 0; x < target.width; x++)
            canvas_blend(target, x, y, average(&one->views[view], target, x, y), 1);
    if (view > 0)
        return;
    for (int i = 0; i < one->mask_count; i++)
        draw_mask(target, &one->masks[i], NULL);
    if (one->instance_masks.name)
        draw_instances(target, one);
    for (int64_t i = 0; one->boxes.name && i < one->boxes.shape[0]; i++)
        draw_box(target, one, i);
    if (one->keypoints.name)
        draw_keypoints(target, one);
}
