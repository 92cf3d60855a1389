#include "cli/dataset/examine.h"

#include <unistd.h>

#include "base/clock.h"
#include "cli/progress.h"

enum {
    BATCH_ROWS = 256,
    WAIT_MILLISECONDS = 100
};

#define FIELD(name, is_text)                                                                                 \
    {                                                                                                        \
#name, offsetof(facts, name), sizeof((facts){ 0 }.name), is_text                                     \
    }

static const struct {
    const char *name;
    size_t offset, size;
    bool is_text;
} fields[] = {
    FIELD(name, true),         FIELD(type, true),         FIELD(format, true), FIELD(problem, true),
    FIELD(remark, true),       FIELD(values, true),       FIELD(part, false),  FIELD(length, false),
    FIELD(steps, false),       FIELD(bytes, false),       FIELD(shape, false), FIELD(range, false),
    FIELD(mean, false),        FIELD(variance, false),    FIELD(hash, false),  FIELD(depth, true),
    FIELD(transparent, false), FIELD(orientation, false),
};

/* Copies the strings at one index of a text column's first axis. */
static void read_texts(const DLTensor *column, size_t index, fl_arena *scratch, const char **out)
{
    size_t count = column->ndim > 2 ? (size_t)column->shape[1] : 1,
           width = (size_t)column->shape[column->ndim - 1];
    for (size_t i = 0; i < count; i++) {
        const char *text = (const char *)column->data + (index * count + i) * width;
        out[i] = width > 0 && *text ? checked(fl_arena_text(scratch, text, strnlen(text, width))) : "";
    }
}

static void visit_batch(const fl_batch *batch, const examination *how, fl_arena *scratch)
{
    const DLTensor *origins = fl_batch_column(batch, "origin");
    const int64_t *starts = fl_batch_column(batch, fl_batch_column_offsets(batch, "name"))->data;
    size_t rows = (size_t)origins->shape[0], count = (size_t)starts[rows];
    fl_arena_reset(scratch);
    facts *entries = checked(fl_arena_new(scratch, count, sizeof *entries));
    for (size_t f = 0; f < FL_COUNT_OF(fields); f++) {
        const DLTensor *column = fl_batch_column(batch, fields[f].name);
        for (size_t i = 0; i < count; i++) {
            void *target = (char *)&entries[i] + fields[f].offset;
            if (fields[f].is_text)
                read_texts(column, i, scratch, target);
            else
                memcpy(target, (const char *)column->data + i * fields[f].size, fields[f].size);
        }
    }
    for (size_t i = 0; i < rows; i++) {
        examined_row row = { NULL, entries + starts[i], (size_t)(starts[i + 1] - starts[i]) };
        read_texts(origins, i, scratch, &row.origin);
        how->on_row(&row, how->user);
    }
}

/* `root` is the job but for its source. */
static fl_status make_job(const dataset *data, fl_value *root, fl_job **job, fl_error *err)
{
    extend(add_source(root, data), "{raw: $}", data->is_raw ? of_bool(true) : NULL);
    fl_status status = fl_job_parse(to_json(root), job, err);
    if (status == FL_OK)
        fl_job_set_workers(*job, (int)flag_number(data->given, "workers", 0));
    return status;
}

static fl_status start(const dataset *data, const examination *how, fl_iterator **iterator, fl_error *err)
{
    fl_value *ragged = add_list(NULL, NULL), *stages = add_list(NULL, NULL);
    for (size_t f = 0; f < FL_COUNT_OF(fields); f++)
        add_text(ragged, NULL, fields[f].name);
    if (how->limit > 0)
        extend(stages, "[{take: $}]", of_int(how->limit));
    extend(stages, "[{examine: {example: $, check: $, moments: $, values: $, images: $}}]",
           of_bool(data->has_examples && data->is_raw), of_bool(how->check), of_bool(how->moments),
           of_int(how->values ? VALUES_SHOWN : 0), data->images && data->images->first ? data->images : NULL);
    extend(stages, "[{batch: {batch_size: $, ragged: $}}]", of_int(BATCH_ROWS), ragged);
    fl_job *job;
    fl_status status =
        make_job(data, value_of("{shuffle: $, on_error: skip, stages: $}", of_bool(how->is_shuffled), stages),
                 &job, err);
    if (status == FL_OK && how->output)
        status = fl_job_add_output(job, how->output, err);
    if (status == FL_OK) {
        fl_job_set_epochs(job, 1);
        fl_job_on_warning(job, how->doing ? print_warning : NULL, NULL);
        fl_job_on_bad_row(job, how->on_unreadable, how->user);
        status = fl_iterator_create(job, iterator, err);
    }
    fl_job_free(job);
    return status;
}

fl_status examine_dataset(const dataset *data, const examination *how, fl_error *err)
{
    progress bar = { isatty(STDERR_FILENO) ? how->doing : NULL, "rows", how->rows };
    progress_draw(&bar, 0, 0);
    fl_value *plan;
    /* Any failure comes again below. */
    if (bar.title && how->rows == 0 && describe_dataset(data, &plan, err) == FL_OK)
        bar.steps = int_field(field(plan, "source"), "rows");
    fl_iterator *iterator = NULL;
    fl_arena scratch = { 0 };
    fl_status status = start(data, how, &iterator, err);
    bar.started = fl_now();
    while (status == FL_OK || status == FL_TIMEOUT) {
        int64_t done = fl_iterator_statistic(iterator, FL_STAT_SAMPLES) +
                       fl_iterator_statistic(iterator, FL_STAT_ERRORS);
        progress_draw(&bar, done, done);
        fl_batch *batch;
        status = fl_iterator_next_within(iterator, WAIT_MILLISECONDS, &batch, err);
        if (batch)
            visit_batch(batch, how, &scratch);
        fl_batch_release(batch);
    }
    progress_erase();
    fl_iterator_free(iterator);
    fl_arena_free(&scratch);
    return status == FL_END ? FL_OK : status;
}

fl_status count_objects(const dataset *data, int64_t *counts, int64_t limit, fl_error *err)
{
    fl_job *job;
    fl_iterator *iterator = NULL;
    fl_status status = make_job(
        data,
        value_of("{on_error: skip, stages: [{project: labels}, {batch: {batch_size: $, ragged: labels}}]}",
                 of_int(BATCH_ROWS)),
        &job, err);
    if (status == FL_OK) {
        fl_job_set_epochs(job, 1);
        status = fl_iterator_create(job, &iterator, err);
    }
    fl_job_free(job);
    for (fl_batch *batch; status == FL_OK && (status = fl_iterator_next(iterator, &batch, err)) == FL_OK;) {
        const DLTensor *column = fl_batch_column(batch, "labels");
        const int64_t *labels = column->data;
        for (int64_t i = 0; i < column->shape[0]; i++)
            if (labels[i] >= 0 && labels[i] < limit)
                counts[labels[i]]++;
        fl_batch_release(batch);
    }
    fl_iterator_free(iterator);
    return status == FL_END ? FL_OK : status;
}

fl_status describe_dataset(const dataset *data, fl_value **plan, fl_error *err)
{
    fl_job *job;
    fl_status status = make_job(data, add_map(NULL, NULL), &job, err);
    if (status == FL_OK)
        status = describe_job(fl_job_describe, job, plan, err);
    fl_job_free(job);
    return status;
}
