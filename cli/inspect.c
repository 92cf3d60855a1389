/* `feedline inspect` */
#include <stdlib.h>

#include "cli/dataset/inspection.h"
#include "cli/dataset/probe.h"
#include "cli/memory.h"

enum {
    RECORDS_SHOWN = 2
};

static void list_classes(inspection *found, const outline *known)
{
    const census *all = &found->all;
    for (int64_t label = 0; label < all->label_count || label < (int64_t)known->class_count; label++) {
        const char *name = label < (int64_t)known->class_count ? known->classes[label] : NULL;
        int64_t rows = label < all->label_count ? all->label_counts[label] : 0;
        if (!name && rows == 0)
            continue;
        found->classes = grow(found->classes, found->class_count, sizeof *found->classes);
        found->classes[found->class_count++] = (class_size){ label, rows, name };
    }
}

/* Of the files, if the rows come from files of their own; otherwise of all values. */
static int64_t total_bytes(const census *all)
{
    int64_t in_files = 0, in_all = 0;
    for (size_t i = 0; i < all->feature_count; i++) {
        in_all += all->features[i]->bytes;
        in_files += strcmp(all->features[i]->type, "bytes") == 0 ? all->features[i]->bytes : 0;
    }
    return all->data->records.count > 0 ? all->data->records.bytes : in_files > 0 ? in_files : in_all;
}

static fl_status read_head(const dataset *data, char **text, fl_error *err)
{
    scan how = { .values = true,
                 .limit = flag_number(data->given, "head", dataset_is(data, "tfrecord") ? RECORDS_SHOWN : 0),
                 .on_row = has_flag(data->given, "json") ? print_head_row_json : print_head_row,
                 .user = open_text(text) };
    fl_status status = how.limit > 0 ? scan_dataset(data, &how, err) : FL_OK;
    close_text(how.user);
    return status;
}

static bool has_pictures(const census *all)
{
    for (size_t i = 0; i < all->feature_count; i++)
        if (all->features[i]->images && all->features[i]->images->good > 0)
            return true;
    return false;
}

static fl_status inspect_dataset(const dataset *data, fl_error *err)
{
    inspection found = { data, .has_stats = has_flag(data->given, "stats") };
    outline known = { 0 };
    char *head = NULL;
    fl_status status = data->records.count > 0 ? FL_OK : outline_dataset(data, &known, err);
    if (status == FL_OK)
        status =
            census_take(data, (scan){ .moments = found.has_stats, .doing = "reading", .rows = known.rows },
                        &found.all, err);
    if (status == FL_OK)
        status = require_rows(&found.all, err);
    /* For the class names. The census has left the files indexed. */
    if (status == FL_OK && data->records.count > 0 && data->label_column)
        status = outline_dataset(data, &known, err);
    if (status == FL_OK)
        status = read_head(data, &head, err);
    if (status == FL_OK && found.has_stats && !has_pictures(&found.all))
        print_warning("--stats has found no image to measure", NULL);
    if (status == FL_OK) {
        found.head = head;
        found.bytes = total_bytes(&found.all);
        list_classes(&found, &known);
        (has_flag(data->given, "json") ? print_inspection_json : print_inspection)(&found);
    }
    free(head);
    free(found.classes);
    census_free(&found.all);
    outline_free(&known);
    return status;
}

static int inspect(const options *given)
{
    fl_error err;
    dataset data;
    census first;
    fl_status status = dataset_open(given, EVERY_PART, &data, &first, &err);
    census_free(&first);
    if (status == FL_OK)
        status = inspect_dataset(&data, &err);
    dataset_free(&data);
    return status == FL_OK ? EXIT_SUCCESS : report_failure(status, &err);
}

static const flag flags[] = {
    { "head", "N", "Show the first N rows (default: 2 for TFRecord, otherwise 0)", 0, 100000 },
    { "stats", NULL, "Decode every image, and give each channel's mean and standard deviation" },
    WORKERS_FLAG,
    { "json", NULL, "Print the report as one JSON object" },
    { 0 },
};

const command inspect_command = {
    .name = "inspect",
    .operands = { PATH_OPERAND },
    .summary = "Show what a dataset holds: rows, classes, images and features",
    .details = PATH_OR_JOB_DETAILS,
    .example = "data/train --stats",
    .flags = flags,
    .run = inspect,
};
