#include <math.h>

#include "cli/inspect/report.h"

enum {
    DIGITS = 15
};

/* `sizes`, if given, adds their median. */
static void add_span(fl_value *parent, const char *key, span range, const side *sizes, int64_t count)
{
    extend(add_map(parent, key), "{min: $, median: $, max: $}", of_int(range.least),
           sizes ? of_int(side_median(sizes, count)) : NULL, of_int(range.most));
}

static void add_images(fl_value *list, const feature *one, bool has_stats)
{
    const image_summary *images = one->images;
    fl_value *entry =
        extend(add_map(list, NULL), "{name: $, count: $}", of_text(one->name), of_int(images->count));
    fl_value *formats = add_map(entry, "formats"), *channels = add_map(entry, "channels");
    for (int i = 0; i < MOST_FORMATS && images->formats[i].count; i++)
        add_int(formats, images->formats[i].name, images->formats[i].count);
    for (int i = 1; i <= MOST_FILE_CHANNELS; i++)
        if (images->by_channels[i] > 0)
            add_int(channels, format_text("%d", i), images->by_channels[i]);
    fl_value *depths = add_map(entry, "depths");
    for (int i = 0; i < MOST_FORMATS && images->depths[i].count; i++)
        add_int(depths, images->depths[i].name, images->depths[i].count);
    extend(entry, "{transparent: $, turned: $}", of_int(images->transparent), of_int(images->turned));
    if (images->good == 0)
        return;
    add_span(entry, "height", images->height.range, &images->height, images->good);
    add_span(entry, "width", images->width.range, &images->width, images->good);
    if (!has_stats)
        return;
    fl_value *mean = add_list(entry, "mean"), *deviation = add_list(entry, "std");
    for (int i = 0; i < images->channels; i++) {
        add_float(mean, NULL, images->mean[i], DIGITS);
        add_float(deviation, NULL, channel_deviation(images, i), DIGITS);
    }
}

static void add_feature(fl_value *list, const feature *one)
{
    fl_value *entry =
        extend(add_map(list, NULL), "{name: $, type: $, present: $, other_type: $}", of_text(one->name),
               of_text(*one->type ? one->type : NULL), of_int(one->present), of_int(one->other_type));
    add_span(entry, "length", one->length, NULL, 0);
    if (one->has_steps)
        add_span(entry, "steps", one->steps, NULL, 0);
    if (holds_strings(one->type))
        add_span(entry, "bytes", one->size, NULL, 0);
    if (one->least <= one->most)
        extend(entry, "{values: {min: $, max: $}}", add_float(NULL, NULL, one->least, DIGITS),
               add_float(NULL, NULL, one->most, DIGITS));
}

fl_value *inspection_to_value(const inspection *found)
{
    const summary *all = found->all;
    fl_value *report = value_of(
        "{source: $, rows: $, bytes: $, bad: $, files: $, compression: $}", of_text(found->data->kind),
        of_int(all->rows + all->unreadable), of_int(found->bytes),
        of_int(all->unreadable + all->malformed + all->bad_images),
        fl_value_get(found->data->detected, "files"), fl_value_get(found->data->detected, "compression"));
    fl_value *classes = add_list(report, "classes"), *images = add_list(report, "images"),
             *features = add_list(report, "features");
    for (const class_size *one = found->classes; one && one < found->classes + found->class_count; one++) {
        fl_value *entry = add_map(classes, NULL);
        add_int(entry, "label", one->label);
        add_text(entry, "name", one->name && *one->name ? one->name : NULL);
        add_int(entry, has_scenes(found->data) ? "objects" : "rows", one->rows);
    }
    EACH_FEATURE (one, all) {
        if (one->images)
            add_images(images, one, found->has_stats);
        add_feature(features, one);
    }
    return report;
}

static void add_values(fl_value *list, const facts *one)
{
    for (int i = 0; i < values_shown(one); i++) {
        fl_value *value = add_text(list, NULL, one->values[i]);
        if (!holds_strings(one->type) && isfinite(strtod(value->text, NULL)))
            value->kind = FL_VALUE_PLAIN;
    }
}

void add_head_row(const examined_row *row, void *list)
{
    fl_value *entry = add_map(list, NULL);
    add_text(entry, "origin", *row->origin ? row->origin : NULL);
    fl_value *features = add_map(entry, "features");
    for (const facts *one = row->entries; one < row->entries + row->count; one++) {
        if (one->part > 0)
            continue;
        fl_value *own = add_map(features, format_text("%s", one->name));
        add_int(own, "length", one->length);
        if (is_picture(one)) {
            add_text(own, "format", one->format);
            add_int(own, "height", one->shape[0]);
            add_int(own, "width", one->shape[1]);
        } else {
            add_values(add_list(own, "values"), one);
        }
    }
}
