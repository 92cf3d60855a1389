/* `feedline inspect` */

#include "cli/dataset/open.h"
#include "cli/inspect/report.h"

enum {
    RECORDS_SHOWN = 2
};

static void list_classes(inspection *found, const fl_value *names, const int64_t *counts, int64_t count)
{
    const fl_value *next = names->first;
    for (int64_t label = 0; label < count || next; label++, next = next ? next->next : NULL) {
        class_size one = { label, label < count ? counts[label] : 0, next ? next->text : NULL };
        if (one.name || one.rows > 0)
            APPEND(found->classes, found->class_count, one);
    }
}

/* The classes of a detection dataset are those of its objects, of which a row has any number. */
static fl_status list_object_classes(inspection *found, const fl_value *names, fl_error *err)
{
    if (!find_feature(found->all, "labels"))
        return FL_OK;
    int64_t *counts = checked(calloc(MOST_LABELS, sizeof *counts));
    fl_status status = count_objects(found->data, counts, MOST_LABELS, err);
    list_classes(found, names, counts, MOST_LABELS);
    free(counts);
    return status;
}

/* Of the shards; or of the files, if each row has its own; or else of all values. */
static int64_t total_bytes(const summary *all)
{
    int64_t in_shards = int_field(all->data->detected, "bytes"), in_files = 0, in_all = 0;
    EACH_FEATURE (one, all) {
        in_all += one->bytes;
        in_files += strcmp(one->type, "bytes") == 0 ? one->bytes : 0;
    }
    return in_shards >= 0 ? in_shards : in_files > 0 ? in_files : in_all;
}

static bool has_pictures(const summary *all)
{
    EACH_FEATURE (one, all)
        if (one->images && one->images->good > 0)
            return true;
    return false;
}

static fl_status print_report(const inspection *found, fl_error *err)
{
    const dataset *data = found->data;
    fl_value *report = has_flag(data->given, "json") ? inspection_to_value(found) : NULL;
    const examination head = { .values = true,
                               .limit =
                                   flag_number(data->given, "head", has_records(data) ? RECORDS_SHOWN : 0),
                               .on_row = report ? add_head_row : print_head_row,
                               .user = add_list(report, "head") };
    if (!report)
        print_inspection(found);
    fl_status status = head.limit > 0 ? examine_dataset(data, &head, err) : FL_OK;
    if (report && status == FL_OK)
        puts(to_json(report));
    return status;
}

static fl_status inspect_dataset(const dataset *data, fl_error *err)
{
    inspection found = { data, .has_stats = has_flag(data->given, "stats") };
    /* Counting the rows of shards takes a pass of its own, unless reading them has left an index. */
    bool has_shards = int_field(data->detected, "files") > 0;
    fl_value *plan = NULL;
    fl_status status = has_shards ? FL_OK : describe_dataset(data, &plan, err);
    const examination how = { .moments = found.has_stats,
                              .doing = "reading",
                              .rows = FL_MAX(int_field(field(plan, "source"), "rows"), 0) };
    if (status == FL_OK)
        status = summarize(data, how, &found.all, err);
    if (status == FL_OK)
        status = require_rows(found.all, err);
    if (status == FL_OK && has_shards && data->label_column)
        status = describe_dataset(data, &plan, err);
    if (status != FL_OK)
        return status;
    if (found.has_stats && !has_pictures(found.all))
        print_warning("--stats has found no image to measure", NULL);
    found.bytes = total_bytes(found.all);
    const fl_value *names = field(field(plan, "source"), "classes");
    if (has_scenes(data))
        status = list_object_classes(&found, names, err);
    else
        list_classes(&found, names, found.all->label_counts, found.all->label_count);
    return status == FL_OK ? print_report(&found, err) : status;
}

static int inspect(const options *given)
{
    fl_error err;
    dataset data;
    fl_status status = dataset_open(given, FL_SPLITS_ALL, &data, &err);
    return report_status(status == FL_OK ? inspect_dataset(&data, &err) : status, &err);
}

static const flag flags[] = {
    { "head", "N", "Show the first N rows (default: 2 for files of records, otherwise 0)", 0, 100000 },
    { "stats", NULL, "Decode every image, and give each channel's mean and standard deviation" },
    { WORKERS_FLAG },
    { JSON_FLAG },
    { 0 },
};

const command inspect_command = {
    .name = "inspect",
    .operands = { { PATH_OPERAND } },
    .summary = "Show what a dataset holds: rows, classes, images and features",
    .details = PATH_OR_JOB_DETAILS,
    .example = "data/train --stats",
    .flags = flags,
    .run = inspect,
};
