/* `feedline preview` */
#include <errno.h>

#include "cli/cli.h"
#include "cli/output_file.h"
#include "cli/preview/grid.h"

enum {
    USUAL_COUNT = 24,
    COUNT_WITH_VIEWS = 6,
    MOST_PIXELS = 1 << 28
};

/* Looking must write nothing and start no server, and an image that is encoded again cannot be drawn. */
static bool is_left_out(const fl_value *stage)
{
    return stage->first && is_like(stage->first->key, "@(cache|dump|encode_jpeg|encode_png)");
}

/* Copies all but the stages that are left out, at any depth. */
static void copy_harmless(fl_value *parent, const fl_value *value)
{
    fl_value *copy = checked(fl_value_add(&memory, parent, value->key, value->kind));
    bool are_stages = value->kind == FL_VALUE_LIST && value->key && strcmp(value->key, "stages") == 0;
    copy->text = value->text;
    FL_EACH (entry, value)
        if (are_stages ? !is_left_out(entry) : !(field(value, "source") && entry == field(value, "cache")))
            copy_harmless(copy, entry);
}

/* Only what changes is set again, so that errors in the rest still give the file's lines. */
static fl_status drop_side_effects(fl_job *job, fl_error *err)
{
    fl_value *root, *copies = add_map(NULL, NULL);
    fl_status status = describe_job(fl_job_to_json, job, &root, err);
    for (const fl_value *entry = root ? root->first : NULL; entry && status == FL_OK; entry = entry->next) {
        copy_harmless(copies, entry);
        const char *text = is_like(entry->key, "@(output|cache)") ? "false" : to_json(copies->last);
        if (strcmp(text, to_json(entry)) != 0)
            status = fl_job_set(job, entry->key, text, err);
    }
    return status;
}

/* FL_END when the grid is full. */
static fl_status add_sample(const options *given, grid *page, sample *one, fl_error *err)
{
    if (one->view_count == 0)
        return fl_fail(
            err, FL_ERR_JOB,
            "the job gives no image to draw; add `decode`, or see its columns with `feedline explain`");
    int64_t wanted = flag_number(given, "count", one->view_count > 2 ? COUNT_WITH_VIEWS : USUAL_COUNT);
    if (wanted * one->view_count * page->tile * page->tile > MOST_PIXELS)
        return fl_fail(err, FL_ERR_JOB, "the sheet would be too large; lower --count or --size");
    grid_add(page, one);
    return (int64_t)page->count >= wanted ? FL_END : FL_OK;
}

static fl_status fill_grid(const options *given, const fl_job *job, const fl_value *plan, grid *page,
                           fl_error *err)
{
    sample *one = allocate(1, sizeof *one);
    fl_iterator *iterator;
    fl_status status = fl_iterator_create(job, &iterator, err);
    while (status == FL_OK) {
        fl_batch *batch;
        status = fl_iterator_next(iterator, &batch, err);
        int64_t count = status == FL_OK ? samples_in(batch, fl_batch_column_name(batch, 0),
                                                     (int)int_field(plan, "batch_rank"))
                                        : 0;
        for (int64_t i = 0; i < count && status == FL_OK; i++) {
            sample_read(one, plan, batch, i);
            status = add_sample(given, page, one, err);
        }
        fl_batch_release(batch);
    }
    fl_iterator_free(iterator);
    if (status == FL_END && page->count == 0)
        return fl_fail(err, FL_ERR_DATA, "the job gives no rows; see `feedline explain`");
    return status == FL_END ? FL_OK : status;
}

static fl_status save_grid(const options *given, const grid *page, fl_error *err)
{
    const char *path = flag_text(given, "output");
    canvas whole = grid_draw(page, (int)flag_number(given, "columns", 0));
    FILE *file = open_output_file(path, "wb");
    bool is_written = file && canvas_write_png(whole, file);
    if (!file || fclose(file) != 0 || !is_written)
        return fl_fail(err, FL_ERR_IO, "cannot write '%s': %s", path, strerror(errno));
    printf("Drew %s in %s\n", counted((int64_t)page->count, "sample").text, escaped(path));
    return FL_OK;
}

/* The iterator gives the same warnings again. */
static fl_status describe_quietly(fl_job *job, fl_value **plan, fl_error *err)
{
    fl_job_on_warning(job, NULL, NULL);
    fl_status status = describe_job(fl_job_describe, job, plan, err);
    fl_job_on_warning(job, print_warning, NULL);
    return status;
}

static int preview(const options *given)
{
    const char *path = flag_text(given, "output"), *extension = strrchr(path, '.');
    if (!extension || strcasecmp(extension, ".png") != 0)
        return report_bad_usage("the sheet is a PNG, so its name must end in .png, unlike", path);
    grid page = { (int)flag_number(given, "size", 0) };
    fl_error err;
    fl_job *job;
    fl_value *plan = NULL;
    fl_status status = open_job(given, &job, &err);
    if (status == FL_OK)
        status = fl_job_add_output(job, path, &err);
    if (status == FL_OK)
        status = drop_side_effects(job, &err);
    if (status == FL_OK)
        status = describe_quietly(job, &plan, &err);
    if (status == FL_OK)
        status = fill_grid(given, job, plan, &page, &err);
    fl_job_free(job);
    return report_status(status == FL_OK ? save_grid(given, &page, &err) : status, &err);
}

static const flag flags[] = {
    { "output", "FILE.png", "Where to save the sheet", .letter = 'o', .required = true },
    { "count", "N", "Samples to draw (default: 24, or 6 if each has many views)", 1, 1024 },
    { "columns", "N", "Samples in a row (default: as many as suit a screen)", 1, 1024 },
    { "size", "PIXELS", "The longest side of each image (default: its own, from 96 to 256)", 8, 4096 },
    { SET_FLAG },
    { WORKERS_FLAG },
    { 0 },
};

const command preview_command = {
    .name = "preview",
    .operands = { { JOB_OPERAND } },
    .summary = "Draw a contact sheet of what the model will see",
    .details = "Normalization is undone, masks, boxes and keypoints are drawn, and labels become captions.",
    .example = "train.yaml -o sheet.png --set seed=1",
    .flags = flags,
    .run = preview,
};
