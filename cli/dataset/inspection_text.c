#include <inttypes.h>
#include <stdlib.h>

#include "cli/dataset/inspection.h"
#include "cli/memory.h"
#include "cli/text.h"

enum {
    CLASSES_SHOWN = 20,
    BAR_WIDTH = 30,
    WIDEST_NAME = 48
};

#define INDENT "          "

static void put_padded(FILE *out, const char *text, int width)
{
    int used = put_escaped(out, text);
    fprintf(out, "%*s", used < width ? width - used : 0, "");
}

static int wider(int width, const char *name)
{
    int needed = name ? escaped_width(name) : 0;
    return needed > width && needed <= WIDEST_NAME ? needed : width;
}

static int print_span(span range)
{
    return printf(range.least == range.most ? "%" PRId64 : "%" PRId64 " to %" PRId64, range.least,
                  range.most);
}

static void print_summary(const inspection *found)
{
    const dataset *data = found->data;
    const record_files *files = &data->records;
    printf("Source    %s", data->kind);
    if (files->count > 0)
        printf(": %zu file%s of %s records, compression %s", files->count, plural((int64_t)files->count),
               data->has_examples ? "Example" : "raw", files->compression);
    printf("\nRows      %" PRId64 "\nSize      ", found->all.rows + found->all.unreadable);
    put_size(stdout, found->bytes);
    putchar('\n');
}

static int by_rows(const void *left, const void *right)
{
    const class_size *a = left, *b = right;
    return a->rows != b->rows ? (a->rows < b->rows ? 1 : -1) : (int)(a->label - b->label);
}

static void print_classes(const inspection *found)
{
    size_t count = found->class_count;
    class_size *ranked = memcpy(allocate(count, sizeof *ranked), found->classes, count * sizeof *ranked);
    qsort(ranked, count, sizeof *ranked, by_rows);
    int64_t most = ranked[0].rows, least = ranked[count - 1].rows;
    printf("Classes   %zu, of ", count);
    print_span((span){ least, most });
    printf(" row%s each", plural(most));
    if (least > 0 && most > least)
        printf("; the largest is %.3g times the smallest", (double)most / (double)least);
    if (found->all.unlabelled > 0)
        printf("; no class for %" PRId64 " row%s", found->all.unlabelled, plural(found->all.unlabelled));
    putchar('\n');
    const class_size *shown = count > CLASSES_SHOWN ? ranked : found->classes;
    int width = 0, label_width = snprintf(NULL, 0, "%" PRId64, found->classes[count - 1].label);
    for (size_t i = 0; i < count; i++)
        width = wider(width, shown[i].name);
    for (size_t i = 0; i < count; i++) {
        if (count > CLASSES_SHOWN && i == CLASSES_SHOWN / 2) {
            printf(INDENT "... and %zu between these in size (--json lists all)\n", count - CLASSES_SHOWN);
            i = count - CLASSES_SHOWN / 2;
        }
        printf(INDENT "%*" PRId64 "  ", label_width, shown[i].label);
        put_padded(stdout, shown[i].name ? shown[i].name : "", width);
        int bar = most ? (int)((shown[i].rows * BAR_WIDTH + most - 1) / most) : 0;
        printf(" %7" PRId64 "%s%.*s\n", shown[i].rows, bar ? "  " : "", bar,
               "##############################");
    }
    free(ranked);
}

static void print_side(const char *name, const side *sizes, int64_t count)
{
    printf(INDENT "%s ", name);
    print_span(sizes->range);
    if (sizes->range.least < sizes->range.most)
        printf(", median %" PRId64, side_median(sizes, count));
    putchar('\n');
}

static void print_moments(const char *heading, const feature *one, bool is_deviation)
{
    const image_census *images = one->images;
    bool is_of_bytes = !holds_pixels(one) || strcmp(one->type, "uint8") == 0;
    printf("%-10s", heading);
    for (int pass = 0; pass <= is_of_bytes; pass++) {
        for (int i = 0; i < images->channels; i++) {
            double value = is_deviation ? channel_deviation(images, i) : images->mean[i];
            printf("%s%#.*g",
                   i      ? ", "
                   : pass ? "    over 255: ["
                          : "[",
                   pass ? 5 : 7, pass ? value / 255 : value);
        }
        putchar(']');
    }
    putchar('\n');
}

static void print_images(const feature *one, bool has_stats)
{
    const image_census *images = one->images;
    fputs("Images    ", stdout);
    put_escaped(stdout, one->name);
    for (int i = 0; i < MOST_FORMATS && images->formats[i].count; i++)
        printf("%s %" PRId64 " %s", i ? "," : ":", images->formats[i].count,
               holds_pixels(one) ? "arrays" : images->formats[i].name);
    putchar('\n');
    if (images->good == 0)
        return;
    print_side("height  ", &images->height, images->good);
    print_side("width   ", &images->width, images->good);
    const char *before = INDENT "channels ";
    for (int channels = MOST_CHANNELS; channels > 0; channels--) {
        int64_t count = images->by_channels[channels];
        if (count > 0)
            printf(count == images->good ? "%s%d" : "%s%d in %" PRId64, before, channels, count);
        before = count > 0 ? ", " : before;
    }
    putchar('\n');
    if (has_stats) {
        print_moments("Mean", one, false);
        print_moments("Std", one, true);
    }
}

static void print_feature(const feature *one, int64_t rows, int width)
{
    fputs(INDENT, stdout);
    put_padded(stdout, one->name, width);
    /* Rounded down, so that 100% means every row. */
    int64_t tenths = 1000 * one->present / rows;
    printf("  %-7s  %5.1f%%   ", *one->type ? one->type : "-", (double)tenths / 10);
    int used = print_span(one->length);
    if (one->with_values > 0)
        printf("%*s", used < 12 ? 14 - used : 2, "");
    int digits = strstr(one->type, "float") ? 6 : 15;
    if (one->least <= one->most)
        printf("%.*g", digits, one->least);
    if (one->least < one->most)
        printf(" to %.*g", digits, one->most);
    if (one->with_values > 0 && holds_strings(one->type)) {
        print_span(one->size);
        printf(" byte%s", plural(one->size.most));
    }
    if (one->has_steps) {
        fputs("; a list of ", stdout);
        print_span(one->steps);
        printf(" step%s", plural(one->steps.most));
    }
    if (one->other_type > 0)
        printf("; of another type in %" PRId64 " row%s", one->other_type, plural(one->other_type));
    putchar('\n');
}

static void print_features(const inspection *found)
{
    const census *all = &found->all;
    int width = (int)strlen("name");
    for (size_t i = 0; i < all->feature_count; i++)
        width = wider(width, all->features[i]->name);
    printf("%-10s%-*s  type     present  length        values\n",
           found->data->has_examples ? "Features" : "Columns", width, "name");
    for (size_t i = 0; i < all->feature_count; i++)
        print_feature(all->features[i], all->rows, width);
    if (all->has_more_features)
        printf(INDENT "... and more; only the first %d are counted\n", MOST_FEATURES);
}

void print_inspection(const inspection *found)
{
    const census *all = &found->all;
    print_summary(found);
    if (found->class_count > 0)
        print_classes(found);
    for (size_t i = 0; i < all->feature_count; i++)
        if (all->features[i]->images)
            print_images(all->features[i], found->has_stats);
    if (all->feature_count > 0 && !dataset_is(found->data, "image_folder"))
        print_features(found);
    if (all->first_fault) {
        printf("Bad       at least %" PRId64 "; `feedline verify` lists all, such as\n" INDENT,
               all->unreadable + all->malformed + all->bad_images);
        put_escaped(stdout, all->first_fault);
        putchar('\n');
    }
    fputs(found->head, stdout);
}

static void print_values(FILE *out, const facts *one)
{
    if (*one->problem) {
        put_escaped(out, one->problem);
    } else if (is_picture(one)) {
        fprintf(out, "%s, height %" PRId64 ", width %" PRId64 ", ", one->format, one->shape[0],
                one->shape[1]);
        put_size(out, one->bytes);
    } else {
        const char *quote = holds_strings(one->type) ? "\"" : "";
        fputs(one->length == 1 ? "" : "[", out);
        for (int i = 0; i < values_shown(one); i++)
            fprintf(out, "%s%s%s%s", i ? ", " : "", quote, one->values[i], quote);
        if (one->length > VALUES_SHOWN)
            fprintf(out, ", and %" PRId64 " more", one->length - VALUES_SHOWN);
        fputs(one->length == 1 ? "" : "]", out);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const facts *)a)->name, ((const facts *)b)->name);
}

void print_head_row(const scanned_row *row, void *file)
{
    facts *sorted = allocate(row->count, sizeof *sorted);
    size_t count = 0;
    int width = 0;
    for (size_t i = 0; i < row->count; i++) {
        width = wider(width, row->entries[i].name);
        if (row->entries[i].part == 0)
            sorted[count++] = row->entries[i];
    }
    qsort(sorted, count, sizeof *sorted, by_name);
    fputc('\n', file);
    put_escaped(file, row->origin);
    for (size_t i = 0; i < count; i++) {
        fputs("\n  ", file);
        put_padded(file, sorted[i].name, width);
        fputs("  ", file);
        print_values(file, &sorted[i]);
    }
    fputc('\n', file);
    free(sorted);
}
