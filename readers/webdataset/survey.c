#include "readers/webdataset/survey.h"

#include <stdlib.h>

#include "formats/codecs.h"
#include "formats/extensions.h"
#include "readers/records/reader.h"

enum {
    MOST_SAMPLES = 1000,
    MOST_BYTES = 8 << 20
};

/* Up to FL_MAX_COLUMNS and one more, which shows that there are too many. False when memory runs out. */
static bool add_once(const char ***names, int *count, const char *name, fl_arena *arena)
{
    for (int i = 0; name && i < *count; i++)
        if (*count > FL_MAX_COLUMNS || strcmp((*names)[i], name) == 0)
            return true;
    const char **grown = name ? fl_arena_grow(arena, *names, (size_t)*count, sizeof *grown) : NULL;
    if (grown)
        (*names = grown)[(*count)++] = name;
    return grown;
}

static fl_status keep(fl_sample_survey *survey, const fl_record *record, fl_error *err)
{
    fl_arena *arena = &survey->arena;
    size_t size = fl_span_size(record->payload);
    const uint8_t *bytes = record->is_in_scratch
                               ? record->payload.next
                               : (uint8_t *)fl_arena_text(arena, (const char *)record->payload.next, size);
    fl_sample sample;
    fl_status status =
        bytes ? fl_sample_split((fl_span){ bytes, bytes + size }, arena, &sample, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    fl_surveyed_sample *samples = fl_arena_grow(arena, survey->samples, survey->count, sizeof *samples);
    if (!samples)
        return fl_fail_memory(err);
    (survey->samples = samples)[survey->count++] = (fl_surveyed_sample){ { sample }, record->chunk->file };
    for (int i = 0; i < sample.count; i++)
        if (!add_once(&survey->fields, &survey->field_count, sample.fields[i].name, arena))
            return fl_fail_memory(err);
    return FL_OK;
}

static fl_status read_samples(fl_record_reader *reader, fl_sample_survey *survey, fl_error *first_fault,
                              fl_error *err)
{
    size_t bytes = 0;
    for (int64_t row = 0, count; row < MOST_SAMPLES && bytes < MOST_BYTES; row++) {
        fl_status status = fl_record_index_reach(reader->index, row + 1, &count, err);
        if (status != FL_OK || count <= row)
            return status;
        if (row == 0)
            fl_record_index_expect(reader->index, MOST_SAMPLES, MOST_BYTES);
        fl_record record;
        fl_error fault;
        status = fl_record_read(reader, row, &survey->arena, &record, &fault);
        bytes += fl_span_size(record.payload);
        if (status == FL_OK)
            status = keep(survey, &record, &fault);
        if (status == FL_OK)
            continue;
        char place[sizeof fault.message];
        fl_record_index_describe(reader->index, row, place, sizeof place);
        fl_error_prefix(&fault, "%s", place);
        if (status != FL_ERR_DATA)
            return fl_fail_with(err, status, &fault);
        if (!first_fault->message[0])
            *first_fault = fault;
    }
    return FL_OK;
}

/* So that an op with no `column` gets the image. */
static int images_first(const void *first, const void *second)
{
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    int order = fl_field_is_the_image(b) + !!fl_image_format_for_name(b) - fl_field_is_the_image(a) -
                !!fl_image_format_for_name(a);
    return order != 0 ? order : strcmp(a, b);
}

fl_status fl_sample_survey_take(fl_record_index *index, fl_sample_survey *out, fl_error *err)
{
    *out = (fl_sample_survey){ 0 };
    fl_record_reader reader = { index };
    fl_error first_fault = { "" };
    fl_status status = read_samples(&reader, out, &first_fault, err);
    fl_record_reader_free(&reader);
    if (status == FL_OK && out->count == 0)
        return first_fault.message[0] ? fl_fail_with(err, FL_ERR_DATA, &first_fault)
                                      : fl_fail(err, FL_ERR_DATA,
                                                "%s: there are no samples, which are plain files named "
                                                "KEY.FIELD, and not links; check `files`",
                                                index->listing.patterns);
    if (status == FL_OK)
        qsort(out->fields, (size_t)out->field_count, sizeof *out->fields, images_first);
    return status;
}

static bool add_keys(const fl_json *object, const char *prefix, const char ***keys, int *count,
                     fl_arena *arena)
{
    bool has_memory = true;
    for (const fl_json *value = object->first; value && has_memory && *count <= FL_MAX_COLUMNS;
         value = value->next) {
        bool is_object = value->kind == FL_JSON_OBJECT;
        const char *path =
            fl_arena_printf(arena, "%s%.*s%s", prefix, (int)FL_MIN(fl_span_size(value->key), 1024),
                            (const char *)value->key.next, is_object ? "." : "");
        if (is_object)
            has_memory = path && add_keys(value, path, keys, count, arena);
        else if (value->kind != FL_JSON_NULL)
            has_memory = add_once(keys, count, path, arena);
    }
    return has_memory;
}

fl_status fl_sample_survey_keys(fl_sample_survey *survey, const char *field, fl_texts *out, fl_error *err)
{
    /* Asking for any key parses the field. */
    fl_field_choice choice = { field, "", fl_field_form_of(field) };
    const fl_sample_column column = { .count = 1, &choice, .type = { FL_ANY_DTYPE } };
    const char **keys = NULL;
    int count = 0;
    for (size_t i = 0; i < survey->count; i++) {
        fl_open_sample sample = { survey->samples[i].open.sample };
        fl_found_value found;
        if (fl_sample_value(&sample, &column, &survey->arena, &found, NULL) == FL_ERR_NO_MEMORY ||
            (sample.parsed && sample.root->kind == FL_JSON_OBJECT &&
             !add_keys(sample.root, "", &keys, &count, &survey->arena)))
            return fl_fail_memory(err);
    }
    *out = (fl_texts){ count, keys };
    return FL_OK;
}

static void note(const fl_found_value *found, const fl_sample_column *column, fl_column_findings *out)
{
    if (column->reading == FL_READ_BYTES) {
        out->has_images |= fl_image_is_evident(found->bytes.next, fl_span_size(found->bytes));
    } else if (column->reading == FL_READ_VALUE) {
        out->has_integers |= found->value.kind == FL_JSON_INTEGER;
        fl_json_survey_add(&out->values, &found->value);
    } else if (out->array.dtype == FL_ANY_DTYPE) {
        out->array = (fl_type){ found->array.type.dtype, found->array.type.rank };
    } else if (out->array.rank != found->array.type.rank) {
        out->array.rank = FL_ANY_RANK;
    }
}

fl_status fl_sample_survey_column(fl_sample_survey *survey, const fl_sample_column *column,
                                  fl_column_findings *out, fl_error *err)
{
    *out = (fl_column_findings){ .array = { FL_ANY_DTYPE, FL_ANY_RANK } };
    fl_arena scratch = { 0 };
    fl_status status = FL_OK;
    for (size_t i = 0; i < survey->count && status != FL_ERR_NO_MEMORY; i++) {
        fl_surveyed_sample *each = &survey->samples[i];
        /* Parsed JSON is kept for the next column, unless it was inflated and so may be of any size. */
        bool is_kept = true;
        for (int j = 0; j < column->count; j++)
            is_kept &= !column->choices[j].form.is_gzip;
        fl_open_sample copy = each->open;
        fl_found_value found;
        fl_arena_reset(&scratch);
        status = fl_sample_value(is_kept ? &each->open : &copy, column, is_kept ? &survey->arena : &scratch,
                                 &found, NULL);
        bool is_absent = status == FL_OK && !found.choice;
        out->present += !is_absent;
        out->first_gap = is_absent && !out->first_gap ? each->file : out->first_gap;
        if (status == FL_OK && found.choice)
            note(&found, column, out);
    }
    fl_arena_free(&scratch);
    for (int i = 0; i < out->array.rank; i++)
        out->array.shape[i] = FL_ANY_SIZE;
    return status == FL_ERR_NO_MEMORY ? fl_fail_memory(err) : FL_OK;
}
