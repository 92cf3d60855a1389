#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cli/dataset/inspection.h"
#include "cli/text.h"

static void put_name(FILE *out, const char *key, const char *name)
{
    fprintf(out, "\"%s\": ", key);
    if (name && *name)
        put_quoted(out, name);
    else
        fputs("null", out);
}

static void print_number(const char *before, double number)
{
    printf(isfinite(number) ? "%s%.15g" : "%snull", before, number);
}

static void print_span(const char *key, span range)
{
    printf(", \"%s\": {\"min\": %" PRId64 ", \"max\": %" PRId64 "}", key, range.least, range.most);
}

static void print_side(const char *key, const side *sizes, int64_t count)
{
    printf(", \"%s\": {\"min\": %" PRId64 ", \"median\": %" PRId64 ", \"max\": %" PRId64 "}", key,
           sizes->range.least, side_median(sizes, count), sizes->range.most);
}

static void print_images(const feature *one, bool has_stats)
{
    const image_census *images = one->images;
    fputs("{\"name\": ", stdout);
    put_quoted(stdout, one->name);
    printf(", \"count\": %" PRId64 ", \"formats\": {", images->count);
    for (int i = 0; i < MOST_FORMATS && images->formats[i].count; i++)
        printf("%s\"%s\": %" PRId64, i ? ", " : "", images->formats[i].name, images->formats[i].count);
    fputs("}, \"channels\": {", stdout);
    for (int channels = 1, printed = 0; channels <= MOST_CHANNELS; channels++)
        if (images->by_channels[channels] > 0)
            printf("%s\"%d\": %" PRId64, printed++ ? ", " : "", channels, images->by_channels[channels]);
    putchar('}');
    if (images->good > 0) {
        print_side("height", &images->height, images->good);
        print_side("width", &images->width, images->good);
    }
    if (images->good > 0 && has_stats) {
        for (int i = 0; i < images->channels; i++)
            print_number(i ? ", " : ", \"mean\": [", images->mean[i]);
        for (int i = 0; i < images->channels; i++)
            print_number(i ? ", " : "], \"std\": [", channel_deviation(images, i));
        putchar(']');
    }
    putchar('}');
}

static void print_feature(const feature *one)
{
    fputs("{\"name\": ", stdout);
    put_quoted(stdout, one->name);
    fputs(", ", stdout);
    put_name(stdout, "type", one->type);
    printf(", \"present\": %" PRId64 ", \"other_type\": %" PRId64, one->present, one->other_type);
    print_span("length", one->length);
    if (one->has_steps)
        print_span("steps", one->steps);
    if (holds_strings(one->type))
        print_span("bytes", one->size);
    if (one->least <= one->most) {
        print_number(", \"values\": {\"min\": ", one->least);
        print_number(", \"max\": ", one->most);
        putchar('}');
    }
    putchar('}');
}

void print_inspection_json(const inspection *found)
{
    const census *all = &found->all;
    const record_files *files = &found->data->records;
    printf("{\"source\": \"%s\", \"rows\": %" PRId64 ", \"bytes\": %" PRId64 ", \"bad\": %" PRId64,
           found->data->kind, all->rows + all->unreadable, found->bytes,
           all->unreadable + all->malformed + all->bad_images);
    if (files->count > 0)
        printf(", \"files\": %zu, \"compression\": \"%s\"", files->count, files->compression);
    fputs(", \"classes\": [", stdout);
    for (size_t i = 0; i < found->class_count; i++) {
        printf("%s{\"label\": %" PRId64 ", ", i ? ", " : "", found->classes[i].label);
        put_name(stdout, "name", found->classes[i].name);
        printf(", \"rows\": %" PRId64 "}", found->classes[i].rows);
    }
    fputs("], \"images\": [", stdout);
    for (size_t i = 0, printed = 0; i < all->feature_count; i++) {
        if (all->features[i]->images) {
            fputs(printed++ ? ", " : "", stdout);
            print_images(all->features[i], found->has_stats);
        }
    }
    fputs("], \"features\": [", stdout);
    for (size_t i = 0; i < all->feature_count; i++) {
        fputs(i ? ", " : "", stdout);
        print_feature(all->features[i]);
    }
    printf("], \"head\": [%s]}\n", found->head);
}

static void put_values(FILE *out, const facts *one)
{
    fputs(", \"values\": [", out);
    for (int i = 0; i < values_shown(one); i++) {
        fputs(i ? ", " : "", out);
        if (holds_strings(one->type) || !isfinite(strtod(one->values[i], NULL)))
            put_quoted(out, one->values[i]);
        else
            fputs(one->values[i], out);
    }
    fputc(']', out);
}

void print_head_row_json(const scanned_row *row, void *file)
{
    fputs(ftell(file) > 0 ? ", {" : "{", file);
    put_name(file, "origin", row->origin);
    fputs(", \"features\": {", file);
    for (const facts *one = row->entries; one < row->entries + row->count; one++) {
        if (one->part > 0)
            continue;
        fputs(one > row->entries ? ", " : "", file);
        put_quoted(file, one->name);
        fprintf(file, ": {\"length\": %" PRId64, one->length);
        if (is_picture(one))
            fprintf(file, ", \"format\": \"%s\", \"height\": %" PRId64 ", \"width\": %" PRId64, one->format,
                    one->shape[0], one->shape[1]);
        else
            put_values(file, one);
        fputc('}', file);
    }
    fputs("}}", file);
}
