/* `feedline preview` */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/memory.h"
#include "cli/sheet/sheet.h"
#include "cli/text.h"

enum {
    USUAL_COUNT = 24,
    COUNT_WITH_VIEWS = 6,
    MOST_PIXELS = 1 << 28
};

/* Looking must write nothing and start no server, and an image that is encoded again cannot be drawn. */
static bool is_left_out(json *stage)
{
    return json_get(stage, "cache") || json_get(stage, "dump") || json_get(stage, "encode_jpeg") ||
           json_get(stage, "encode_png");
}

/* Returns whether it removed any, at any depth. */
static bool remove_stages(json *node, bool are_stages)
{
    bool changed = false;
    for (int i = fy_node_is_sequence(node) ? fy_node_sequence_item_count(node) - 1 : -1; i >= 0; i--) {
        json *item = fy_node_sequence_get_by_index(node, i);
        bool goes = are_stages && is_left_out(item);
        changed |= goes || remove_stages(item, false);
        if (goes)
            fy_node_free(fy_node_sequence_remove(node, item));
    }
    void *position = NULL;
    for (struct fy_node_pair *pair;
         fy_node_is_mapping(node) && (pair = fy_node_mapping_iterate(node, &position));)
        changed |= remove_stages(fy_node_pair_value(pair),
                                 strcmp(fy_node_get_scalar0(fy_node_pair_key(pair)), "stages") == 0);
    return changed;
}

/* Only what changes is set again, so that errors in the rest still give the file's lines. */
static fl_status drop_side_effects(fl_job *job, fl_error *err)
{
    json *root;
    fl_status status = json_of_job(fl_job_to_json, job, &root, err);
    if (status == FL_OK && json_get(root, "output"))
        status = fl_job_set(job, "output", "false", err);
    static const char *const keys[] = { "source", "stages" };
    for (size_t i = 0; i < sizeof keys / sizeof *keys && status == FL_OK; i++) {
        if (!remove_stages(json_get(root, keys[i]), i == 1))
            continue;
        char *text = json_to_text(json_get(root, keys[i]));
        text[strcspn(text, "\n")] = '\0';
        status = fl_job_set(job, keys[i], text, err);
        free(text);
    }
    json_free(root);
    return status;
}

/* FL_END when the sheet is full. */
static fl_status add_sample(const options *given, sheet *page, sample *one, fl_error *err)
{
    if (one->view_count == 0)
        return fail(
            err, FL_ERR_JOB,
            "the job gives no image to draw; add `decode`, or see its columns with `feedline explain`");
    int64_t wanted = flag_number(given, "count", one->view_count > 2 ? COUNT_WITH_VIEWS : USUAL_COUNT);
    if (wanted * one->view_count * page->tile * page->tile > MOST_PIXELS)
        return fail(err, FL_ERR_JOB, "the sheet would be too large; lower --count or --size");
    sheet_add(page, one);
    return (int64_t)page->count >= wanted ? FL_END : FL_OK;
}

static fl_status fill_sheet(const options *given, const fl_job *job, json *plan, sheet *page, fl_error *err)
{
    sample *one = allocate(1, sizeof *one);
    fl_iterator *iterator;
    fl_status status = fl_iterator_create(job, &iterator, err);
    while (status == FL_OK) {
        fl_batch *batch;
        status = fl_iterator_next(iterator, &batch, err);
        int64_t count = status == FL_OK ? samples_in(batch, (int)json_count(plan, "batch_rank")) : 0;
        for (int64_t i = 0; i < count && status == FL_OK; i++) {
            sample_read(one, plan, batch, i);
            status = add_sample(given, page, one, err);
        }
        fl_batch_release(batch);
    }
    fl_iterator_free(iterator);
    free(one);
    if (status == FL_END && page->count == 0)
        return fail(err, FL_ERR_DATA, "the job gives no rows; see `feedline explain`");
    return status == FL_END ? FL_OK : status;
}

static int save_sheet(const options *given, const sheet *page)
{
    const char *path = flag_text(given, "output");
    canvas whole = sheet_draw(page, (int)flag_number(given, "columns", 0));
    FILE *file = fopen(path, "wb");
    bool is_written = file && canvas_write_png(whole, file);
    if (file)
        is_written &= fclose(file) == 0;
    int status = is_written ? EXIT_SUCCESS : report_unwritable(path, strerror(errno));
    free(whole.pixels);
    if (is_written) {
        printf("Drew %zu sample%s in ", page->count, plural((int64_t)page->count));
        put_escaped(stdout, path);
        putchar('\n');
    }
    return status;
}

/* The iterator gives the same warnings again. */
static fl_status describe_quietly(fl_job *job, json **plan, fl_error *err)
{
    fl_job_on_warning(job, NULL, NULL);
    fl_status status = json_of_job(fl_job_describe, job, plan, err);
    fl_job_on_warning(job, print_warning, NULL);
    return status;
}

static int preview(const options *given)
{
    const char *path = flag_text(given, "output"), *extension = strrchr(path, '.');

    if (!extension || strcasecmp(extension, ".png") != 0)
        return report_bad_usage("the sheet is a PNG, so its name must end in .png, unlike", path);
    sheet page = { (int)flag_number(given, "size", 0) };
    fl_error err;
    fl_job *job;
    json *plan = NULL;
    fl_status status = open_job(given, &job, &err);
    if (status == FL_OK)
        status = fl_job_add_output(job, path, &err);
    if (status == FL_OK)
        status = drop_side_effects(job, &err);
    if (status == FL_OK)
        status = describe_quietly(job, &plan, &err);
    if (status == FL_OK)
        status = fill_sheet(given, job, plan, &page, &err);
    int exit_status = status == FL_OK ? save_sheet(given, &page) : report_failure(status, &err);
    sheet_free(&page);
    json_free(plan);
    fl_job_free(job);
    return exit_status;
}

static const flag flags[] = {
    { "output", "FILE.png", "Where to save the sheet", .letter = 'o', .required = true },
    { "count", "N", "Samples to draw (default: 24, or 6 if each has many views)", 1, 1024 },
    { "columns", "N", "Samples in a row (default: as many as suit a screen)", 1, 1024 },
    { "size", "PIXELS", "The longest side of each image (default: its own, from 96 to 256)", 8, 4096 },
    SET_FLAG,
    WORKERS_FLAG,
    { 0 },
};

const command preview_command = {
    .name = "preview",
    .operands = { JOB_OPERAND },
    .summary = "Draw a contact sheet of what the model will see",
    .details = "Normalization is undone, masks and boxes are drawn, and labels become captions.",
    .example = "train.yaml -o sheet.png --set seed=1",
    .flags = flags,
    .run = preview,
};
