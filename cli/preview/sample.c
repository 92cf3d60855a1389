#include "cli/preview/sample.h"

#include <math.h>
#include <stdarg.h>

enum {
    MOST_CHANNELS = 4,
    BOX_VALUES = 4,
    CLASSES_IN_A_MIX = 2,
    VALUES_IN_A_CAPTION = 4
};

double picture_at(const picture *image, int64_t y, int64_t x, int64_t channel)
{
    int64_t pixel = y * image->width + x;
    return array_at(&image->values, image->is_planar ? channel * image->height * image->width + pixel
                                                     : pixel * image->channels + channel);
}

static bool read_picture(array values, picture *out)
{
    const int64_t *shape = values.shape;
    if (values.is_text || values.rank < 2 || values.rank > 3 || array_size(&values) == 0)
        return false;
    if (values.rank == 2)
        *out = (picture){ values, shape[0], shape[1], 1 };
    else if (shape[2] <= MOST_CHANNELS && (shape[2] <= shape[0] || shape[2] == 3))
        *out = (picture){ values, shape[0], shape[1], shape[2] };
    else
        *out = (picture){ values, shape[1], shape[2], shape[0], true };
    return true;
}

static const fl_value *fact_of(const fl_value *plan, const char *name, const char *key)
{
    FL_EACH (column, field(plan, "columns"))
        if (strcmp(text_field(column, "name"), name) == 0)
            return fl_value_get(column, key);
    return NULL;
}

static const fl_value *undoing_of(const fl_value *plan, const char *name)
{
    return fact_of(plan, name, "undo");
}

static bool is_annotated_as(const fl_value *plan, const array *values, const char *kind)
{
    const fl_value *annotation = fact_of(plan, values->name, "annotation");
    return annotation && strcmp(annotation->text, kind) == 0;
}

static double factor(const fl_value *undo, const char *key, int channel, double otherwise)
{
    const char *text = item(field(undo, key), channel)->text;
    return text ? strtod(text, NULL) : otherwise;
}

/* Undo the job's scaling. Values that even then are not levels from 0 to 255 are stretched to fit. */
static void choose_levels(picture *image, const fl_value *undo)
{
    double least = INFINITY, most = -INFINITY;
    bool are_whole = true;
    for (int channel = 0; channel < 3 && channel < image->channels; channel++) {
        image->scale[channel] = factor(undo, "scale", channel, 1);
        image->shift[channel] = factor(undo, "shift", channel, 0);
        for (int64_t i = 0; i < image->height * image->width; i++) {
            double level = picture_at(image, 0, i, channel) * image->scale[channel] + image->shift[channel];
            least = isfinite(level) ? fmin(least, level) : least;
            most = isfinite(level) ? fmax(most, level) : most;
            are_whole &= fabs(level - round(level)) < 0.1;
        }
    }
    /* Noise that is erased in after normalizing overshoots, by a few deviations. */
    double slack = undo ? 1000 : 0.5;
    bool is_fraction =
        !array_is_whole(&image->values) && least > -0.01 && most < 1.01 && !(undo && are_whole);
    if (!is_fraction && !(most > least && (least < -slack || most > 255 + slack)))
        return;
    double stretch = is_fraction ? 255 : 255 / (most - least);
    for (int channel = 0; channel < 3; channel++) {
        image->scale[channel] *= stretch;
        image->shift[channel] = (image->shift[channel] - (is_fraction ? 0 : least)) * stretch;
    }
}

static bool are_boxes(const array *values)
{
    return !values->is_text && values->rank == 2 && values->shape[1] == BOX_VALUES &&
           (is_like(values->name, "*box*") || (!array_is_whole(values) && !is_like(values->name, "*image*")));
}

static bool is_mask_of(const picture *mask, const picture *image)
{
    const array *values = &mask->values;
    bool is_named_so = is_like(values->name, "*@(mask|seg|label|target)*");
    return mask->height == image->height && mask->width == image->width && mask->channels == 1 &&
           (is_named_so || (array_is_whole(values) && image->channels > 1));
}

static __attribute__((format(printf, 2, 3))) void append(char *line, const char *format, ...)
{
    size_t used = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, CAPTION_BYTES - used, format, arguments);
    va_end(arguments);
}

static void append_class(char *line, const fl_value *plan, double label)
{
    const fl_value *classes = field(field(plan, "source"), "classes");
    const char *name = label >= 0 && label < classes->count ? item(classes, (int64_t)label)->text : NULL;
    if (name)
        append(line, "%s", name);
    else
        append(line, "class %.15g", label);
}

static bool is_distribution(const array *values)
{
    double total = 0;
    for (int64_t i = 0; i < array_size(values); i++)
        total += array_at(values, i) >= 0 ? array_at(values, i) : NAN;
    return fabs(total - 1) < 0.02;
}

/* A one-hot label gives its class, and a mixed one a line for each. Label smoothing is no mix. */
static int describe_shares(sample *out, const fl_value *plan, const array *shares)
{
    int64_t top[CLASSES_IN_A_MIX] = { 0, -1 };
    double least = array_at(shares, 0);
    for (int64_t i = 1; i < array_size(shares); i++) {
        double share = array_at(shares, i);
        least = fmin(least, share);
        if (share > array_at(shares, top[0]))
            memcpy(top, (int64_t[]){ i, top[0] }, sizeof top);
        else if (top[1] < 0 || share > array_at(shares, top[1]))
            top[1] = i;
    }
    bool is_mixed = array_at(shares, top[1]) - (array_size(shares) > CLASSES_IN_A_MIX ? least : 0) >= 0.005;
    for (int line = 0; line <= is_mixed; line++) {
        if (is_mixed)
            append(out->caption[line], "%.0f%% ", 100 * array_at(shares, top[line]));
        append_class(out->caption[line], plan, (double)top[line]);
    }
    return 1 + is_mixed;
}

/* Returns the number of lines that it took. */
static int describe_label(sample *out, const fl_value *plan, const array *values)
{
    if (array_size(values) == 1 && array_is_whole(values)) {
        append_class(out->caption[0], plan, array_at(values, 0));
        return 1;
    }
    return values->rank == 1 && array_size(values) > 1 && is_distribution(values)
               ? describe_shares(out, plan, values)
               : 0;
}

static bool looks_like_text(const array *values)
{
    if (values->is_text || values->type.code != kDLUInt || values->type.bits != 8 || values->rank != 1)
        return values->is_text;
    size_t length = strnlen(values->data, (size_t)values->shape[0]);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)values->data[i] < ' ' || (unsigned char)values->data[i] > 0xf4)
            return false;
    return length > 0;
}

static void describe_other(char *line, const array *values)
{
    append(line, "%s", *line ? "  " : "");
    if (looks_like_text(values) && array_size(values) > 0) {
        int length = (int)strnlen(values->data, (size_t)values->shape[values->rank - 1]);
        const char *slash =
            is_like(values->name, "*path*") ? memrchr(values->data, '/', (size_t)length) : NULL;
        const char *start = slash ? slash + 1 : values->data;
        append(line, "%.*s", length - (int)(start - values->data), start);
        return;
    }
    append(line, "%s", basename(values->name));
    for (int64_t i = 0; i < array_size(values) && i < VALUES_IN_A_CAPTION; i++)
        append(line, array_is_whole(values) ? " %.15g" : " %.3g", array_at(values, i));
    append(line, "%s", array_size(values) > VALUES_IN_A_CAPTION ? " ..." : "");
}

static bool are_keypoints(const array *values)
{
    return (values->rank == 2 || values->rank == 3) &&
           (values->shape[values->rank - 1] == 2 || values->shape[values->rank - 1] == 3);
}

/* What the job has said of a column comes before any guess. Later ops may have left it in no shape to draw.
 */
static void take_annotated(sample *out, const fl_value *plan, array *columns, int count)
{
    for (array *values = columns; values < columns + count; values++) {
        if (!values->name || values->is_text)
            continue;
        array *place = NULL;
        picture mask;
        if (is_annotated_as(plan, values, "boxes") && values->rank == 2 && values->shape[1] == BOX_VALUES)
            place = &out->boxes;
        else if (is_annotated_as(plan, values, "instance_masks") && values->rank == 3)
            place = &out->instance_masks;
        else if (is_annotated_as(plan, values, "keypoints") && are_keypoints(values))
            place = &out->keypoints;
        else if (is_annotated_as(plan, values, "mask") && out->mask_count < MOST_MASKS &&
                 read_picture(*values, &mask) && mask.channels == 1)
            out->masks[out->mask_count++] = mask;
        else
            continue;
        if (place && !place->name)
            *place = *values;
        values->name = NULL;
    }
}

/* Takes the images, masks and boxes out of `columns`, by clearing their names. */
static void take_drawn(sample *out, const fl_value *plan, array *columns, int count)
{
    picture found;
    /* Masks are taken last, when the image that they must fit is known. */
    for (int pass = 0; pass < 2; pass++) {
        for (array *values = columns; values < columns + count; values++) {
            if (!values->name || is_annotated_as(plan, values, "box_labels") ||
                (pass == 0 && is_like(values->name, "*@(mask|seg)*")))
                continue;
            if (are_boxes(values)) {
                out->boxes = out->boxes.name ? out->boxes : *values;
            } else if (!read_picture(*values, &found)) {
                continue;
            } else if (out->view_count > 0 && !undoing_of(plan, values->name) &&
                       is_mask_of(&found, out->views)) {
                if (out->mask_count < MOST_MASKS)
                    out->masks[out->mask_count++] = found;
            } else if (out->view_count < MOST_VIEWS) {
                choose_levels(&found, undoing_of(plan, values->name));
                out->views[out->view_count++] = found;
            }
            values->name = NULL;
        }
    }
}

static void write_caption(sample *out, const fl_value *plan, array *columns, int count)
{
    int lines = 0;
    for (array *values = columns; values < columns + count; values++) {
        if (!values->name || values->is_text || !is_like(values->name, "@(*@(label|class)*|cls)"))
            continue;
        bool fits_boxes = out->boxes.name && values->rank > 0 && values->shape[0] == out->boxes.shape[0] &&
                          array_size(values) == values->shape[0];
        if (fits_boxes && !out->box_labels.name && array_is_whole(values))
            out->box_labels = *values;
        else if (lines > 0 || (lines = describe_label(out, plan, values)) == 0)
            continue;
        values->name = NULL;
    }
    if (out->boxes.name && lines < CAPTION_LINES) {
        int64_t shown = 0;
        for (int64_t i = 0; i < out->boxes.shape[0]; i++)
            shown += array_at(&out->boxes, BOX_VALUES * i + 2) > array_at(&out->boxes, BOX_VALUES * i);
        append(out->caption[lines++], "%" PRId64 " box%s", shown, shown == 1 ? "" : "es");
    }
    for (array *values = columns; values < columns + count; values++)
        if (values->name)
            describe_other(out->caption[lines < CAPTION_LINES ? lines : CAPTION_LINES - 1], values);
}

void sample_read(sample *out, const fl_value *plan, const fl_batch *batch, int64_t index)
{
    *out = (sample){ 0 };
    int count = fl_batch_column_count(batch), batch_rank = (int)int_field(plan, "batch_rank");
    array *columns = allocate((size_t)count, sizeof *columns);
    for (int i = 0; i < count; i++) {
        const char *name = fl_batch_column_name(batch, i);
        if (!fl_batch_column_parent(batch, name))
            columns[i] = array_of_sample(batch, name, batch_rank, index);
    }
    take_annotated(out, plan, columns, count);
    take_drawn(out, plan, columns, count);
    write_caption(out, plan, columns, count);
}
