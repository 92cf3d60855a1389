#include "cli/dataset/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/json.h"
#include "cli/memory.h"
#include "cli/progress.h"
#include "cli/text.h"

enum {
    BATCH_ROWS = 256,
    WAIT_MILLISECONDS = 100
};

static const char table_columns[] = "[name, type, part, length, steps, bytes, range, values, hash, format, "
                                    "shape, mean, variance, problem, remark]";

/* A text column with an end on each string. */
typedef struct strings {
    char *bytes;
    size_t stride;
} strings;

static strings strings_of(const fl_batch *batch, const char *name)
{
    const DLTensor *tensor = fl_batch_column(batch, name);
    size_t count = 1, width = (size_t)tensor->shape[tensor->ndim - 1];
    for (int axis = 0; axis < tensor->ndim - 1; axis++)
        count *= (size_t)tensor->shape[axis];
    strings out = { allocate(count, width + 1), width + 1 };
    for (size_t i = 0; i < count; i++)
        memcpy(out.bytes + i * out.stride, (const char *)tensor->data + i * width, width);
    return out;
}

static const char *string_at(strings column, size_t index)
{
    return column.bytes + index * column.stride;
}

static const void *numbers_of(const fl_batch *batch, const char *name)
{
    return fl_batch_column(batch, name)->data;
}

static void visit_batch(const fl_batch *batch, const scan *how)
{
    enum {
        ORIGIN,
        NAME,
        TYPE,
        FORMAT,
        PROBLEM,
        REMARK,
        VALUES,
        TEXTS
    };
    static const char *const names[] = { "origin", "name", "type", "format", "problem", "remark", "values" };
    strings texts[TEXTS];
    for (int i = 0; i < TEXTS; i++)
        texts[i] = strings_of(batch, names[i]);
    const int64_t *offsets = numbers_of(batch, "name_offsets"), *part = numbers_of(batch, "part"),
                  *length = numbers_of(batch, "length"), *steps = numbers_of(batch, "steps"),
                  *bytes = numbers_of(batch, "bytes"), *shape = numbers_of(batch, "shape");
    const double *range = numbers_of(batch, "range"), *mean = numbers_of(batch, "mean"),
                 *variance = numbers_of(batch, "variance");
    const uint64_t *hash = numbers_of(batch, "hash");
    size_t rows = (size_t)fl_batch_column(batch, "origin")->shape[0], count = (size_t)offsets[rows];
    facts *entries = allocate(count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        entries[i] = (facts){ .name = string_at(texts[NAME], i),
                              .type = string_at(texts[TYPE], i),
                              .format = string_at(texts[FORMAT], i),
                              .problem = string_at(texts[PROBLEM], i),
                              .remark = string_at(texts[REMARK], i),
                              .part = part[i],
                              .length = length[i],
                              .steps = steps[i],
                              .bytes = bytes[i],
                              .shape = shape + 3 * i,
                              .range = range + 2 * i,
                              .mean = mean + MOST_CHANNELS * i,
                              .variance = variance + MOST_CHANNELS * i,
                              .hash = hash + 2 * i };
        for (size_t j = 0; how->values && j < VALUES_SHOWN; j++)
            entries[i].values[j] = string_at(texts[VALUES], i * VALUES_SHOWN + j);
    }
    for (size_t i = 0; i < rows; i++)
        how->on_row(&(scanned_row){ string_at(texts[ORIGIN], i), entries + offsets[i],
                                    (size_t)(offsets[i + 1] - offsets[i]) },
                    how->user);
    free(entries);
    for (int i = 0; i < TEXTS; i++)
        free(texts[i].bytes);
}

static void put_source(FILE *out, const dataset *data)
{
    fprintf(out, "{source: {%s: {%s%s}}", data->kind, data->parameters,
            data->records.count && !data->uses_schema ? ", raw: true" : "");
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static fl_status make_job(const dataset *data, const scan *how, fl_job **job, fl_error *err)
{
    char *text;
    FILE *out = open_text(&text);
    put_source(out, data);
    fprintf(out, ", shuffle: %s, on_error: skip, stages: [", truth(how->is_shuffled));
    if (how->limit > 0)
        fprintf(out, "{take: %" PRId64 "}, ", how->limit);
    fprintf(out, "{examine: {example: %s, check: %s, moments: %s, values: %d%s%s}}, ",
            truth(data->has_examples && !data->uses_schema), truth(how->check), truth(how->moments),
            how->values ? VALUES_SHOWN : 0, data->images ? ", images: " : "",
            data->images ? data->images : "");
    fprintf(out, "{batch: {batch_size: %d, ragged: %s}}]}", BATCH_ROWS, table_columns);
    close_text(out);
    fl_status status = fl_job_parse(text, job, err);
    free(text);
    if (status == FL_OK)
        status = adjust_job(data->given, *job, err);
    if (status == FL_OK && how->output)
        status = fl_job_add_output(*job, how->output, err);
    if (status == FL_OK && !how->doing)
        fl_job_on_warning(*job, NULL, NULL);
    if (status == FL_OK)
        fl_job_on_bad_row(*job, how->on_unreadable, how->user);
    return status;
}

fl_status scan_dataset(const dataset *data, const scan *how, fl_error *err)
{
    task_progress bar = { how->doing, .expected_rows = how->rows };
    bool shows_progress = how->doing && isatty(STDERR_FILENO);
    if (shows_progress && how->rows == 0) {
        outline known;
        progress_draw_task(&bar, 0);
        /* Any failure comes again below. */
        bar.expected_rows = outline_dataset(data, &known, err) == FL_OK ? known.rows : 0;
        outline_free(&known);
        bar.started = 0;
    }
    fl_job *job;
    fl_iterator *iterator = NULL;
    fl_status status = make_job(data, how, &job, err);
    if (status == FL_OK)
        status = fl_iterator_create(job, &iterator, err);
    while (status == FL_OK || status == FL_TIMEOUT) {
        if (shows_progress)
            progress_draw_task(&bar, fl_iterator_statistic(iterator, FL_STAT_SAMPLES) +
                                         fl_iterator_statistic(iterator, FL_STAT_ERRORS));
        fl_batch *batch;
        status = fl_iterator_next_within(iterator, WAIT_MILLISECONDS, &batch, err);
        if (batch)
            visit_batch(batch, how);
        fl_batch_release(batch);
    }
    progress_erase();
    fl_iterator_free(iterator);
    fl_job_free(job);
    return status == FL_END ? FL_OK : status;
}

static void read_outline(json *plan, outline *out)
{
    json *source = json_get(plan, "source");
    JSON_EACH (column, json_get(plan, "columns")) {
        out->columns = grow(out->columns, out->column_count, sizeof *out->columns);
        out->columns[out->column_count++] = copy_text(json_text(column, "name"));
    }
    out->rows = json_count(source, "rows");
    JSON_EACH (name, json_get(source, "classes")) {
        out->classes = grow(out->classes, out->class_count, sizeof *out->classes);
        out->classes[out->class_count++] =
            fy_node_get_style(name) == FYNS_PLAIN ? NULL : copy_text(fy_node_get_scalar0(name));
    }
}

fl_status outline_dataset(const dataset *data, outline *out, fl_error *err)
{
    *out = (outline){ 0 };
    char *text;
    FILE *stream = open_text(&text);
    put_source(stream, data);
    fputc('}', stream);
    close_text(stream);
    fl_job *job;
    json *plan = NULL;
    fl_status status = fl_job_parse(text, &job, err);
    free(text);
    if (status == FL_OK) {
        fl_job_set_workers(job, (int)flag_number(data->given, "workers", 0));
        status = json_of_job(fl_job_describe, job, &plan, err);
    }
    fl_job_free(job);
    if (status == FL_OK)
        read_outline(plan, out);
    json_free(plan);
    return status;
}

void outline_free(outline *known)
{
    for (size_t i = 0; i < known->class_count; i++)
        free(known->classes[i]);
    free(known->classes);
    for (size_t i = 0; i < known->column_count; i++)
        free(known->columns[i]);
    free(known->columns);
}
