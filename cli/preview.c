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

typedef struct previewer {
    const options *given;
    fl_job *job;
    sheet sheet;
    fl_status status;
    fl_error err;
} previewer;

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
static int drop_side_effects(json *job, const void *argument)
{
    previewer *self = (previewer *)argument;
    if (json_get(job, "output"))
        self->status = fl_job_set(self->job, "output", "false", &self->err);
    static const char *const keys[] = { "source", "stages" };
    for (size_t i = 0; i < sizeof keys / sizeof *keys && self->status == FL_OK; i++) {
        if (!remove_stages(json_get(job, keys[i]), i == 1))
            continue;
        char *text = json_to_text(json_get(job, keys[i]));
        text[strcspn(text, "\n")] = '\0';
        self->status = fl_job_set(self->job, keys[i], text, &self->err);
        free(text);
    }
    return EXIT_SUCCESS;
}

static fl_status refuse(previewer *self, fl_status status, const char *message)
{
    snprintf(self->err.message, sizeof self->err.message, "%s", message);
    return status;
}

static fl_status add_batch(previewer *self, json *plan, const fl_batch *batch)
{
    sample *one = allocate(1, sizeof *one);
    fl_status status = FL_OK;
    int64_t count = samples_in(batch, (int)json_count(plan, "batch_rank"));
    for (int64_t i = 0; i < count && status == FL_OK; i++) {
        sample_read(one, plan, batch, i);
        if (one->view_count == 0) {
            status = refuse(
                self, FL_ERR_JOB,
                "the job gives no image to draw; add `decode`, or see its columns with `feedline explain`");
            break;
        }
        int64_t wanted =
            flag_number(self->given, "count", one->view_count > 2 ? COUNT_WITH_VIEWS : USUAL_COUNT);
        if (wanted * one->view_count * self->sheet.tile * self->sheet.tile > MOST_PIXELS) {
            status = refuse(self, FL_ERR_JOB, "the sheet would be too large; lower --count or --size");
            break;
        }
        sheet_add(&self->sheet, one);
        status = (int64_t)self->sheet.count >= wanted ? FL_END : FL_OK;
    }
    free(one);
    return status;
}

static int fill_sheet(json *plan, const void *argument)
{
    previewer *self = (previewer *)argument;
    fl_iterator *iterator;
    fl_status status = fl_iterator_create(self->job, &iterator, &self->err);
    while (status == FL_OK) {
        fl_batch *batch;
        status = fl_iterator_next(iterator, &batch, &self->err);
        if (status == FL_OK)
            status = add_batch(self, plan, batch);
        fl_batch_release(batch);
    }
    fl_iterator_free(iterator);
    if (status == FL_END && self->sheet.count == 0)
        status = refuse(self, FL_ERR_DATA, "the job gives no rows; see `feedline explain`");
    self->status = status == FL_END ? FL_OK : status;
    return EXIT_SUCCESS;
}

static int save_sheet(const previewer *self)
{
    const char *path = flag_text(self->given, "output");
    canvas whole = sheet_draw(&self->sheet, (int)flag_number(self->given, "columns", 0));
    FILE *file = fopen(path, "wb");
    bool is_written = file && canvas_write_png(whole, file);
    if (file)
        is_written &= fclose(file) == 0;
    int status = is_written ? EXIT_SUCCESS : report_unwritable(path, strerror(errno));
    free(whole.pixels);
    if (is_written) {
        printf("Drew %zu sample%s in ", self->sheet.count, plural((int64_t)self->sheet.count));
        put_escaped(stdout, path);
        putchar('\n');
    }
    return status;
}

static void with_json(previewer *self, fl_status (*describe)(const fl_job *, char **, fl_error *),
                      int (*use)(json *, const void *))
{
    char *text;
    if (self->status == FL_OK)
        self->status = describe(self->job, &text, &self->err);
    if (self->status == FL_OK && json_print_with(text, use, self) != EXIT_SUCCESS)
        checked(NULL);
}

/* The iterator gives the same warnings again. */
static fl_status describe_quietly(const fl_job *job, char **text, fl_error *err)
{
    fl_job_on_warning((fl_job *)job, NULL, NULL);
    fl_status status = fl_job_describe(job, text, err);
    fl_job_on_warning((fl_job *)job, print_warning, NULL);
    return status;
}

static int preview(const options *given)
{
    const char *path = flag_text(given, "output"), *extension = strrchr(path, '.');
    /* It also keeps a slip from overwriting the job. */
    if (!extension || strcasecmp(extension, ".png") != 0)
        return report_bad_usage("the sheet is a PNG, so its name must end in .png, unlike", path);
    previewer self = { given, .sheet = { (int)flag_number(given, "size", 0) } };
    self.status = open_job(given, &self.job, &self.err);
    with_json(&self, fl_job_to_json, drop_side_effects);
    with_json(&self, describe_quietly, fill_sheet);
    int status = self.status == FL_OK ? save_sheet(&self) : report_failure(self.status, &self.err);
    sheet_free(&self.sheet);
    fl_job_free(self.job);
    return status;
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
