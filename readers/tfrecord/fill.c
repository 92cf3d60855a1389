#include "readers/tfrecord/fill.h"

#include "formats/companions.h"
#include "readers/tfrecord/feature_lists.h"
#include "readers/tfrecord/survey.h"

static fl_status malformed(fl_context *context)
{
    return fl_fail(&context->error, FL_ERR_DATA, "%s", fl_not_an_example);
}

/* The column's type for a list of `count` values. */
static fl_status fit_shape(const fl_column *column, size_t count, fl_type *type, fl_error *err)
{
    if (type->rank == FL_ANY_RANK) {
        type->rank = count != 1;
        type->shape[0] = type->rank ? (int64_t)count : 0;
        return FL_OK;
    }
    size_t known = 1;
    int64_t *unknown = NULL;
    for (int i = 0; i < type->rank; i++) {
        if (type->shape[i] == FL_ANY_SIZE)
            unknown = &type->shape[i];
        else
            known *= (size_t)type->shape[i];
    }
    if (unknown)
        *unknown = (int64_t)(known > 1 ? count / known : count);
    if ((unknown ? (size_t)*unknown * known : known) == count)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "feature '%s' has %zu value%s, but the schema says %s; correct its shape", column->name,
                   count, count == 1 ? "" : "s", fl_type_text(&column->type).text);
}

/* Whether the batch's slot is the right place for `count` values, as it is for nearly every row. */
static inline bool slot_fits(const fl_column *column, const fl_tensor *slot, size_t count)
{
    const fl_type *type = &column->type;
    return slot->data && slot->type.dtype == type->dtype && type->rank == 1 && slot->type.rank == 1 &&
           slot->type.shape[0] == (int64_t)count &&
           (type->shape[0] == FL_ANY_SIZE || type->shape[0] == (int64_t)count);
}

static fl_status place_anywhere(const fl_column *column, fl_list_kind kind, size_t count, fl_context *context,
                                fl_tensor *out)
{
    fl_type type = column->type;
    if (type.dtype == FL_ANY_DTYPE)
        type.dtype = kind == FL_LIST_UNSET ? FL_F32 : fl_list_dtype(kind);
    fl_status status = fit_shape(column, count, &type, &context->error);
    return status == FL_OK ? fl_output(context, out, &type) : status;
}

static inline fl_status fill_numbers(const fl_filler *filler, const fl_column *column, const fl_list *list,
                                     fl_context *context, fl_tensor *out)
{
    size_t size = fl_span_size(list->values);
    bool is_float = list->kind == FL_LIST_FLOAT;
    /* A label is one byte, and needs no kernel. */
    bool is_one_byte = size == 1 && *list->values.next < 0x80;
    size_t count = is_float                   ? size / sizeof(float)
                   : size == 0 || is_one_byte ? size
                                              : filler->varints->count(list->values);
    fl_status status =
        slot_fits(column, out, count) ? FL_OK : place_anywhere(column, list->kind, count, context, out);
    if (status != FL_OK || size == 0)
        return status;
    fl_dtype stored = is_float ? FL_F32 : FL_I64;
    bool is_cast = out->type.dtype != stored;
    void *values = is_cast ? fl_arena_alloc(&context->scratch, count * fl_dtype_size(stored)) : out->data;
    if (!values)
        return fl_fail_memory(&context->error);
    if (is_float)
        memcpy(values, list->values.next, size);
    else if (is_one_byte)
        *(int64_t *)values = *list->values.next;
    else if (!filler->varints->decode(list->values, values))
        return malformed(context);
    if (is_cast)
        fl_cast(out->data, out->type.dtype, values, stored, count);
    return FL_OK;
}

static fl_status fill_bytes(const fl_column *column, fl_span strings, bool can_stay, bool is_list,
                            fl_context *context, fl_tensor *out)
{
    fl_string_sizes sizes = fl_list_string_sizes(strings);
    bool is_padded = column->type.dtype == FL_STRING;
    /* Joined, they would decode as the first alone. */
    if (sizes.count > 1 && !is_padded && !is_list && column->type.rank <= 1 &&
        fl_list_holds_images(strings, 2))
        return fl_fail(&context->error, FL_ERR_DATA, "feature '%s' holds several images; name it in `lists`",
                       column->name);
    fl_type type = column->type;
    type.dtype = is_padded ? FL_STRING : FL_U8;
    type.item_size = is_padded ? FL_MAX(sizes.longest, 1) : 0;
    fl_status status = fit_shape(column, is_padded ? sizes.count : sizes.total, &type, &context->error);
    if (status != FL_OK)
        return status;
    if (fl_type_bytes(&type) > FL_MAX_RECORD_BYTES)
        return fl_fail(&context->error, FL_ERR_DATA,
                       "feature '%s' would take more than %s once its strings are padded; name it in `lists`",
                       column->name, fl_size_text(FL_MAX_RECORD_BYTES).text);
    bool has_slot = out->data && fl_type_equal(&out->type, &type);
    if (can_stay && !has_slot && sizes.count == 1 && sizes.total > 0) {
        *out = (fl_tensor){ type, (void *)(strings.end - sizes.total), sizes.total };
        return FL_OK;
    }
    status = fl_output(context, out, &type);
    uint8_t *next = out->data;
    for (fl_span string; status == FL_OK && fl_take_sized(&strings, &string);) {
        size_t size = fl_span_size(string), padding = is_padded ? type.item_size - size : 0;
        next = (uint8_t *)memset(mempcpy(next, string.next, size), 0, padding) + padding;
    }
    return status;
}

static fl_status missing(const fl_column *column, const fl_record *record, fl_context *context)
{
    fl_suggestion suggestion = { .typed = column->name };
    fl_example example = { .record = record->payload };
    fl_list list;
    for (fl_feature feature; fl_example_next(&example, &feature);) {
        if (fl_feature_list(feature.fields, &context->scratch, &list) != FL_OK || list.kind == FL_LIST_UNSET)
            continue;
        const char *name =
            fl_arena_text(&context->scratch, (const char *)feature.name.next, fl_span_size(feature.name));
        if (name)
            fl_suggestion_offer(&suggestion, name);
    }
    if (!suggestion.best)
        return fl_fail(&context->error, FL_ERR_DATA,
                       "feature '%s' is missing; the record is empty or is not a tf.train.Example",
                       column->name);
    return fl_fail(&context->error, FL_ERR_DATA,
                   "feature '%s' is missing, and the schema requires it; %s (`defaults` or `nullable` can "
                   "stand in for it)",
                   column->name, fl_suggestion_text(&suggestion).text);
}

static bool can_hold(const fl_record_columns *columns, fl_dtype dtype, fl_list_kind kind)
{
    if (dtype == FL_ANY_DTYPE || (dtype == FL_STRING && kind == FL_LIST_BYTES))
        return true;
    return columns->is_declared && (kind == FL_LIST_BYTES) == (dtype == FL_STRING);
}

static fl_status wrong_kind(const fl_record_columns *columns, const fl_column *column, fl_list_kind kind,
                            fl_error *err)
{
    const char *dtype = fl_dtype_name(column->type.dtype), *held = fl_list_kind_name(kind);
    if (!columns->is_declared)
        return fl_fail(err, FL_ERR_DATA,
                       "feature '%s' holds %s values here, but was %s in the first records; leave it out of "
                       "'columns', or have a schema cast it",
                       column->name, held, dtype);
    return fl_fail(err, FL_ERR_DATA, "feature '%s' holds %s values, but the schema says %s; make it %s",
                   column->name, held, dtype, kind == FL_LIST_BYTES ? "uint8 or string" : "a number type");
}

/* Copying the list, whose fields were just stored one by one, would stall the CPU for each feature. */
static inline __attribute__((always_inline)) fl_status fill_list(const fl_filler *filler,
                                                                 const fl_column *column, const fl_list *list,
                                                                 bool can_stay, bool is_list,
                                                                 fl_context *context, fl_tensor *out)
{
    fl_dtype dtype = column->type.dtype;
    if (dtype != fl_list_dtype(list->kind) && list->values.next != list->values.end &&
        !can_hold(filler->columns, dtype, list->kind))
        return wrong_kind(filler->columns, column, list->kind, &context->error);
    if (dtype == FL_STRING || (list->kind == FL_LIST_BYTES && list->values.next != list->values.end))
        return fill_bytes(column, list->values, can_stay, is_list, context, out);
    return fill_numbers(filler, column, list, context, out);
}

static int64_t *begin_offsets(size_t lists, fl_context *context, fl_tensor *out)
{
    return fl_output(context, out, &(fl_type){ FL_I64, 1, { (int64_t)lists + 1 } }) == FL_OK ? out->data
                                                                                             : NULL;
}

/* One level for any strings, and one for the steps. A feature with no steps counts as one step. */
static fl_status fill_offsets(const fl_group *group, const fl_column *column, const fl_list *list,
                              const fl_steps *steps, fl_context *context, fl_tensor *row)
{
    size_t count = fl_list_count(list);
    bool has_strings = group->depth == 2 || (list->kind == FL_LIST_BYTES && count > 0);
    if (has_strings && count > 0 && (list->kind != FL_LIST_BYTES || (steps->offsets && group->depth == 1)))
        return fl_fail(&context->error, FL_ERR_DATA,
                       "feature '%s' is not nested as it was in the first records; leave it out of `columns`",
                       column->name);
    if (has_strings) {
        int64_t *next = begin_offsets(count, context, &row[group->offsets[0]]);
        if (!next)
            return FL_ERR_NO_MEMORY;
        *next = 0;
        for (fl_span strings = list->values, string; fl_take_sized(&strings, &string); next++)
            next[1] = next[0] + (int64_t)fl_span_size(string);
    }
    if (group->depth > has_strings) {
        fl_tensor *out = &row[fl_group_top(group)];
        if (!begin_offsets(steps->offsets ? steps->count : count > 0, context, out))
            return FL_ERR_NO_MEMORY;
        memcpy(out->data, steps->offsets ? steps->offsets : (int64_t[]){ 0, (int64_t)count }, out->size);
    }
    /* So far they count single values, and a schema's shape may put several in each item. */
    const fl_tensor *offsets = &row[group->offsets[0]];
    const fl_type item = fl_type_of_item(column->type);
    int64_t per_item = (int64_t)fl_type_elements(&item), *starts = offsets->data;
    for (int64_t i = 0; per_item > 1 && i < offsets->type.shape[0]; starts[i++] /= per_item)
        if (starts[i] % per_item != 0)
            return fl_fail(&context->error, FL_ERR_DATA,
                           "a list of feature '%s' does not fit the schema's %s; correct its shape",
                           column->name, fl_type_text(&column->type).text);
    return FL_OK;
}

static bool has_fixed_shape(fl_type type)
{
    type.item_size = 1; /* A string's width is no part of it. */
    return fl_type_is_known(&type);
}

/* For a null with no default. */
static fl_status fill_zeros(fl_type type, fl_context *context, fl_tensor *out)
{
    type.item_size = type.dtype == FL_STRING;
    fl_status status = fl_output(context, out, &type);
    if (status == FL_OK)
        memset(out->data, 0, out->size);
    return status;
}

/* For all but a plain feature with a list. Kept out of line, so that the usual path stays short. */
static __attribute__((noinline)) fl_status fill_otherwise(const fl_filler *filler, int slot, fl_list list,
                                                          const fl_record *record, fl_context *context,
                                                          fl_tensor *row)
{
    const fl_feature_column *feature = &filler->columns->features[slot];
    const fl_group *group = &feature->group;
    fl_column column = filler->columns->schema.columns[slot];
    bool is_sought = filler->columns->is_declared && !filler->features[slot].next;
    fl_steps steps = { 0 };
    fl_status status = FL_OK;
    if (feature->has_steps || is_sought)
        status =
            fl_feature_list_find(record->payload, column.name, &context->scratch, &steps, &context->error);
    bool has_steps = feature->has_steps || steps.offsets;
    bool is_null = has_steps ? !steps.offsets : list.kind == FL_LIST_UNSET;
    if (status == FL_OK && has_steps && group->depth == 0 && column.type.rank >= 2)
        status = fl_feature_list_shape(&steps, feature, &context->scratch, &column, &context->error);
    if (status == FL_OK && group->validity >= 0)
        status = fl_output(context, &row[group->validity], &(fl_type){ FL_BOOL });
    if (status != FL_OK)
        return status;
    list = has_steps ? steps.joined : is_null ? feature->fallback.list : list;
    bool is_blank = is_null && !has_steps && !feature->fallback.is_given;
    if (group->validity >= 0) {
        *(bool *)row[group->validity].data = !is_null;
        if (is_blank && has_fixed_shape(column.type))
            return fill_zeros(column.type, context, &row[slot]);
    } else if (is_blank && is_sought) {
        return missing(&column, record, context);
    }
    status = fill_list(filler, &column, &list, steps.offsets, group->depth > 0, context, &row[slot]);
    return status == FL_OK && group->depth > 0 ? fill_offsets(group, &column, &list, &steps, context, row)
                                               : status;
}

static inline fl_status fill_column(const fl_filler *filler, int slot, const fl_record *record,
                                    fl_context *context, fl_tensor *row)
{
    const fl_record_columns *columns = filler->columns;
    fl_list list = { FL_LIST_UNSET };
    if (filler->features[slot].next) {
        fl_status status = fl_feature_list(filler->features[slot], &context->scratch, &list);
        if (status != FL_OK)
            return status == FL_ERR_DATA ? malformed(context) : fl_fail_memory(&context->error);
    }
    if (list.kind == FL_LIST_UNSET || !columns->features[slot].is_plain)
        return fill_otherwise(filler, slot, list, record, context, row);
    return fill_list(filler, &columns->schema.columns[slot], &list, record->is_in_scratch, false, context,
                     &row[slot]);
}

static fl_status restore_float64(const fl_record_columns *columns, const fl_record *record,
                                 fl_context *context, fl_tensor *out)
{
    static const char suffix[] = FL_FLOAT64_FEATURE_SUFFIX;
    const size_t length = sizeof suffix - 1;
    fl_example example = { .record = record->payload };
    for (fl_feature feature; fl_example_next(&example, &feature);) {
        if (fl_span_size(feature.name) <= length || memcmp(feature.name.end - length, suffix, length) != 0)
            continue;
        int slot = fl_names_find(&columns->slots, (fl_span){ feature.name.next, feature.name.end - length });
        if (slot < 0 || out[slot].type.dtype != FL_F64)
            continue;
        fl_list list;
        fl_span bytes;
        fl_status status = fl_feature_list(feature.fields, &context->scratch, &list);
        if (status == FL_ERR_NO_MEMORY)
            return fl_fail_memory(&context->error);
        if (status != FL_OK || list.kind != FL_LIST_BYTES || !fl_take_sized(&list.values, &bytes) ||
            fl_span_size(bytes) != out[slot].size)
            return fl_fail(&context->error, FL_ERR_DATA,
                           "feature '%s%s' does not fit its values; write the files again",
                           columns->schema.columns[slot].name, suffix);
        memcpy(out[slot].data, bytes.next, out[slot].size);
    }
    return FL_OK;
}

fl_status fl_fill_row(fl_filler *filler, const fl_record *record, fl_context *context, fl_tensor *out)
{
    int count = filler->columns->count;
    memset(filler->features, 0, (size_t)count * sizeof *filler->features);
    filler->stray.next = NULL;
    fl_example example = { .record = record->payload };
    for (fl_feature feature; fl_example_next(&example, &feature);) {
        int slot = fl_names_find(&filler->columns->slots, feature.name);
        if (slot >= 0)
            filler->features[slot] = feature.fields;
        else
            filler->stray = feature.name;
    }
    if (example.is_malformed)
        return malformed(context);
    for (int slot = 0; slot < count; slot++) {
        fl_status status = fill_column(filler, slot, record, context, out);
        if (status != FL_OK)
            return status;
    }
    return filler->columns->has_float64 ? restore_float64(filler->columns, record, context, out) : FL_OK;
}
