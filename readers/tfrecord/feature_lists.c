#include "readers/tfrecord/feature_lists.h"

#include <string.h>

#include "formats/tfrecord.h"

static fl_status find_fields(fl_span payload, const char *name, fl_span *fields)
{
    const char *bare = fl_feature_list_name(name);
    fl_example example = { .record = payload };
    for (fl_feature feature; fl_feature_lists_next(&example, &feature);)
        if (fl_span_is(feature.name, name) || fl_span_is(feature.name, bare))
            *fields = feature.fields;
    return example.is_malformed ? FL_ERR_DATA : FL_OK;
}

static fl_status even_out(const fl_default *fallback, const char *name, fl_arena *scratch, fl_steps *steps,
                          fl_error *err)
{
    size_t filling = fl_span_size(fallback->first[steps->joined.kind]);
    if (filling == 0)
        return fl_fail(
            err, FL_ERR_DATA,
            "the steps of feature list '%s' have from %zu to %zu values; name it in `lists`, or give it "
            "one %s value in `defaults` to pad them with",
            name, steps->fewest, steps->most, fl_list_kind_name(steps->joined.kind));
    if (steps->count * steps->most > FL_MAX_RECORD_BYTES / (filling + sizeof(int64_t)))
        return fl_fail(
            err, FL_ERR_DATA,
            "feature list '%s' would take more than %s once its steps are padded; name it in `lists`", name,
            fl_size_text(FL_MAX_RECORD_BYTES).text);
    return fl_steps_pad(fallback->first[steps->joined.kind], scratch, steps) == FL_OK ? FL_OK
                                                                                      : fl_fail_memory(err);
}

/* A schema's later dimensions are one step's, and its first is the steps. */
static fl_status shape_steps(const fl_steps *steps, fl_column *column, fl_error *err)
{
    fl_type *type = &column->type;
    if (type->rank == 2 && type->shape[0] == FL_ANY_SIZE && type->shape[1] == FL_ANY_SIZE) {
        type->shape[0] = (int64_t)steps->count;
        type->shape[1] = (int64_t)steps->most;
        if (type->dtype == FL_ANY_DTYPE && steps->joined.kind == FL_LIST_BYTES)
            type->dtype = FL_STRING;
        return FL_OK;
    }
    if (type->shape[0] != FL_ANY_SIZE && type->shape[0] != (int64_t)steps->count)
        return fl_fail(err, FL_ERR_DATA,
                       "feature list '%s' has %zu steps, but the schema says %s; correct its shape",
                       column->name, steps->count, fl_type_text(type).text);
    type->shape[0] = (int64_t)steps->count;
    return FL_OK;
}

/* The first records chose text or a fixed width. A later string must not lose bytes by that. */
static fl_status check_strings(fl_span strings, size_t fixed_size, const char *name, fl_error *err)
{
    for (fl_span string; fl_take_sized(&strings, &string);)
        if (fixed_size > 0 ? fl_span_size(string) != fixed_size
                           : string.next < string.end && string.end[-1] == 0)
            return fl_fail(err, FL_ERR_DATA,
                           "feature list '%s' has a binary string unlike those of the first records, whose "
                           "length padding would hide; name it in `lists`",
                           name);
    return FL_OK;
}

fl_status fl_feature_list_shape(fl_steps *steps, const fl_feature_column *feature, fl_arena *scratch,
                                fl_column *column, fl_error *err)
{
    fl_status status = FL_OK;
    if (feature->has_steps && steps->joined.kind == FL_LIST_BYTES)
        status = check_strings(steps->joined.values, feature->string_size, column->name, err);
    if (status == FL_OK && steps->fewest != steps->most)
        status = even_out(&feature->fallback, column->name, scratch, steps, err);
    return status == FL_OK ? shape_steps(steps, column, err) : status;
}

fl_status fl_feature_list_find(fl_span payload, const char *name, fl_arena *scratch, fl_steps *steps,
                               fl_error *err)
{
    fl_span fields = { 0 };
    fl_status status = find_fields(payload, name, &fields);
    if (status == FL_OK && fields.next)
        status = fl_steps_read(fields, scratch, steps);
    if (status == FL_ERR_DATA)
        return fl_fail(err, status,
                       "feature list '%s' is malformed, or its steps hold values of different kinds", name);
    return status == FL_OK ? FL_OK : fl_fail_memory(err);
}
