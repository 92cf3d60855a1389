
#include "cli/inspect/report.h"

enum {
    CLASSES_SHOWN = 20,
    BAR_WIDTH = 30,
    WIDEST_NAME = 48
};

#define INDENT "          "

/* In characters, once it is escaped. */
static int width_of(const char *text)
{
    int width = 0;
    for (text = escaped(text); *text; text += fl_utf8_length(text, SIZE_MAX))
        width++;
    return width;
}

static void print_padded(const char *before, const char *text, int width)
{
    printf("%s%s%*s", before, escaped(text), FL_MAX(width - width_of(text), 0), "");
}

static int wider(int width, const char *name)
{
    int needed = name ? width_of(name) : 0;
    return needed > width && needed <= WIDEST_NAME ? needed : width;
}

/* "3", "1 to 5"; with a `noun`, "1 to 5 rows". */
static fl_phrase span_text(span range, const char *noun)
{
    fl_phrase most = noun ? counted(range.most, noun) : fl_phrase_of("%" PRId64, range.most);
    return range.least == range.most ? most : fl_phrase_of("%" PRId64 " to %s", range.least, most.text);
}

static void print_source(const inspection *found)
{
    const dataset *data = found->data;
    int64_t files = int_field(data->detected, "files");
    printf("Source    %s", data->kind);
    if (files > 0)
        printf(": %s", counted(files, "file").text);
    if (files > 0 && dataset_is(data, "tfrecord"))
        printf(" of %s records", data->has_examples ? "Example" : "raw");
    if (field(data->detected, "compression")->text)
        printf(", compression %s", text_field(data->detected, "compression"));
    printf("\nRows      %" PRId64 "\nSize      %s\n", found->all->rows + found->all->unreadable,
           fl_size_text((uint64_t)found->bytes).text);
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
    printf("Classes   %zu, of %s each", count,
           span_text((span){ least, most }, has_scenes(found->data) ? "object" : "row").text);
    if (least > 0 && most > least)
        printf("; the largest is %.3g times the smallest", (double)most / (double)least);
    if (found->all->unlabelled > 0 && !has_scenes(found->data))
        printf("; no class for %s", counted(found->all->unlabelled, "row").text);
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
        print_padded("", shown[i].name ? shown[i].name : "", width);
        int bar = most ? (int)((shown[i].rows * BAR_WIDTH + most - 1) / most) : 0;
        printf(" %7" PRId64 "%s%.*s\n", shown[i].rows, bar ? "  " : "", bar,
               "##############################");
    }
}

static void print_side(const char *name, const side *sizes, int64_t count)
{
    printf(INDENT "%s %s", name, span_text(sizes->range, NULL).text);
    if (sizes->range.least < sizes->range.most)
        printf(", median %" PRId64, side_median(sizes, count));
    putchar('\n');
}

static void print_moments(const char *heading, const feature *one, bool is_deviation)
{
    const image_summary *images = one->images;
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

static void print_traits(const image_summary *images)
{
    bool has_deep = false;
    for (int i = 0; i < MOST_FORMATS && images->depths[i].count; i++) {
        const tally *depth = &images->depths[i];
        printf(depth->count == images->good ? "%s%s" : "%s%s in %" PRId64, i ? ", " : INDENT "depth    ",
               depth->name, depth->count);
        has_deep |= is_deep(depth->name);
    }
    puts(has_deep ? "; only decode's `mode: unchanged` keeps more than 8 bits" : "");
    if (images->transparent > 0)
        printf(INDENT "transparency in %" PRId64 "; decode drops it unless it has a `background`\n",
               images->transparent);
    if (images->turned > 0)
        printf(INDENT "EXIF orientation in %" PRId64 "; decode ignores it unless it has `apply_exif: true`\n",
               images->turned);
}

static void print_images(const feature *one, bool has_stats)
{
    const image_summary *images = one->images;
    printf("Images    %s", escaped(one->name));
    for (int i = 0; i < MOST_FORMATS && images->formats[i].count; i++)
        printf("%s %" PRId64 " %s", i ? "," : ":", images->formats[i].count,
               holds_pixels(one) ? "arrays" : images->formats[i].name);
    putchar('\n');
    if (images->good == 0)
        return;
    print_side("height  ", &images->height, images->good);
    print_side("width   ", &images->width, images->good);
    const char *before = INDENT "channels ";
    for (int channels = MOST_FILE_CHANNELS; channels > 0; channels--) {
        int64_t count = images->by_channels[channels];
        if (count > 0)
            printf(count == images->good ? "%s%d" : "%s%d in %" PRId64, before, channels, count);
        before = count > 0 ? ", " : before;
    }
    putchar('\n');
    if (!holds_pixels(one))
        print_traits(images);
    if (has_stats && images->channels > 0) {
        print_moments("Mean", one, false);
        print_moments("Std", one, true);
    }
}

static void print_feature(const feature *one, int64_t rows, int width)
{
    print_padded(INDENT, one->name, width);
    /* Rounded down, so that 100% means every row. */
    int64_t tenths = 1000 * one->present / rows;
    printf(one->with_values > 0 ? "  %-7s  %5.1f%%   %-12s  " : "  %-7s  %5.1f%%   %s",
           *one->type ? one->type : "-", (double)tenths / 10, span_text(one->length, NULL).text);
    int digits = strstr(one->type, "float") ? 6 : 15;
    if (one->least <= one->most)
        printf("%.*g", digits, one->least);
    if (one->least < one->most)
        printf(" to %.*g", digits, one->most);
    if (one->with_values > 0 && holds_strings(one->type))
        fputs(span_text(one->size, "byte").text, stdout);
    if (one->has_steps)
        printf("; a list of %s", span_text(one->steps, "step").text);
    if (one->other_type > 0)
        printf("; of another type in %s", counted(one->other_type, "row").text);
    putchar('\n');
}

static void print_features(const inspection *found)
{
    const summary *all = found->all;
    int width = (int)strlen("name");
    EACH_FEATURE (one, all)
        width = wider(width, one->name);
    printf("%-10s%-*s  type     present  length        values\n",
           found->data->has_examples ? "Features" : "Columns", width, "name");
    EACH_FEATURE (one, all)
        print_feature(one, all->rows, width);
    if (all->has_more_features)
        printf(INDENT "... and more; only the first %d are counted\n", MOST_FEATURES);
}

void print_inspection(const inspection *found)
{
    const summary *all = found->all;
    print_source(found);
    if (found->class_count > 0)
        print_classes(found);
    EACH_FEATURE (one, all)
        if (one->images)
            print_images(one, found->has_stats);
    if (all->feature_count > 0 && !dataset_is(found->data, "image_folder"))
        print_features(found);
    if (all->first_fault)
        printf("Bad       at least %" PRId64 "; `feedline verify` lists all, such as\n" INDENT "%s\n",
               all->unreadable + all->malformed + all->bad_images, escaped(all->first_fault));
}

static void print_values(const facts *one)
{
    if (*one->problem) {
        printf("  %s", escaped(one->problem));
    } else if (is_picture(one)) {
        printf("  %s, height %" PRId64 ", width %" PRId64 ", %s", one->format, one->shape[0], one->shape[1],
               fl_size_text((uint64_t)one->bytes).text);
    } else {
        const char *quote = holds_strings(one->type) ? "\"" : "";
        fputs(one->length == 1 ? "  " : "  [", stdout);
        for (int i = 0; i < values_shown(one); i++)
            printf("%s%s%s%s", i ? ", " : "", quote, one->values[i], quote);
        if (one->length > VALUES_SHOWN)
            printf(", and %" PRId64 " more", one->length - VALUES_SHOWN);
        fputs(one->length == 1 ? "" : "]", stdout);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const facts *)a)->name, ((const facts *)b)->name);
}

void print_head_row(const examined_row *row, void *unused)
{
    int width = 0;
    for (size_t i = 0; i < row->count; i++)
        width = wider(width, row->entries[i].name);
    qsort(row->entries, row->count, sizeof *row->entries, by_name);
    printf("\n%s", escaped(row->origin));
    for (const facts *one = row->entries; one < row->entries + row->count; one++) {
        if (one->part > 0)
            continue;
        print_padded("\n  ", one->name, width);
        print_values(one);
    }
    putchar('\n');
}
