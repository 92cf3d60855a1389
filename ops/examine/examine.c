/* The op behind `feedline inspect`, `verify` and `init`: a row becomes a table of facts about its values. */
#include <limits.h>
#include <string.h>

#include "formats/codecs.h"
#include "formats/image.h"
#include "model/op.h"
#include "model/source.h"
#include "ops/examine/facts.h"

enum {
    ONE = 0,        /* As a field's width: one value, with no dimension for it. */
    AS_VALUES = -1, /* As many as the parameter `values` says. */
};

typedef struct field {
    const char *name;
    size_t offset;
    fl_dtype dtype;
    int width;
} field;

#define FIELD(name, dtype, width)                                                                            \
    {                                                                                                        \
#name, offsetof(fl_facts, name), dtype, width                                                        \
    }

static const field fields[] = {
    FIELD(name, FL_STRING, ONE),
    FIELD(type, FL_STRING, ONE),
    FIELD(part, FL_I64, ONE),
    FIELD(length, FL_I64, ONE),
    FIELD(steps, FL_I64, ONE),
    FIELD(bytes, FL_I64, ONE),
    FIELD(range, FL_F64, 2),
    FIELD(values, FL_STRING, AS_VALUES),
    FIELD(hash, FL_U64, 2),
    FIELD(format, FL_STRING, ONE),
    FIELD(shape, FL_I64, 3),
    FIELD(mean, FL_F64, FL_EXAMINED_CHANNELS),
    FIELD(variance, FL_F64, FL_EXAMINED_CHANNELS),
    FIELD(problem, FL_STRING, ONE),
    FIELD(remark, FL_STRING, ONE),
    FIELD(depth, FL_STRING, ONE),
    FIELD(transparent, FL_I64, ONE),
    FIELD(orientation, FL_I64, ONE),
};

static fl_type type_of(const field *one, const fl_examine_params *params, int64_t entries)
{
    fl_type type = { one->dtype, one->width == ONE ? 1 : 2, { entries } };
    type.shape[1] = one->width == AS_VALUES ? params->values : one->width;
    return type;
}

static fl_status examine_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const fl_examine_params *p = params;
    fl_arena *arena = &binding->environment->arena;
    const fl_type *first = &binding->in.columns[0].type;
    if (p->example && (first->dtype != FL_U8 || first->rank != 1))
        return fl_fail(
            err, FL_ERR_JOB,
            "`example` needs a record's bytes in the first column, not %s; give the source `raw: true`",
            fl_type_text(first).text);
    binding->state = binding;
    binding->out = (fl_schema){ 0 };
    fl_status status = fl_schema_add(&binding->out, arena, "origin", &(fl_type){ FL_STRING }, err);
    for (size_t i = 0; i < FL_COUNT_OF(fields) && status == FL_OK; i++) {
        fl_type type = type_of(&fields[i], p, FL_ANY_SIZE);
        status = fl_schema_add(&binding->out, arena, fields[i].name, &type, err);
    }
    return status;
}

static const char *text_at(const fl_facts *entry, const field *one, size_t index)
{
    const char *text = one->width == AS_VALUES ? entry->values[index]
                                               : *(const char *const *)((const char *)entry + one->offset);
    return text ? text : "";
}

static fl_status write_field(const fl_facts_table *entries, const field *one, fl_tensor *out)
{
    fl_type type = type_of(one, entries->params, (int64_t)entries->count);
    size_t width = type.rank == 1 ? 1 : (size_t)type.shape[1];
    bool is_text = one->dtype == FL_STRING;
    type.item_size = is_text;
    for (size_t i = 0; is_text && i < entries->count; i++)
        for (size_t j = 0; j < width; j++)
            type.item_size = FL_MAX(type.item_size, strlen(text_at(&entries->items[i], one, j)));
    fl_status status = fl_output(entries->context, out, &type);
    char *next = out->data;
    size_t item_size = fl_type_item_size(&type);
    for (size_t i = 0; status == FL_OK && i < entries->count; i++) {
        if (!is_text)
            next = mempcpy(next, (const char *)&entries->items[i] + one->offset, width * item_size);
        for (size_t j = 0; is_text && j < width; j++, next += item_size)
            strncpy(next, text_at(&entries->items[i], one, j), item_size);
    }
    return status;
}

static fl_status write_origin(fl_context *context, fl_tensor *out)
{
    char origin[2 * PATH_MAX] = "";
    if (context->row->origin)
        fl_row_describe(context->row, origin, sizeof origin);
    fl_status status =
        fl_output(context, out, &(fl_type){ FL_STRING, .item_size = FL_MAX(strlen(origin), 1) });
    if (status == FL_OK)
        memcpy(out->data, origin, out->size);
    return status;
}

static fl_status examine_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_binding *binding = state;
    fl_facts_table entries = { binding->node->params, context };
    fl_status status = FL_OK;
    for (int i = 0; i < binding->in.count && status == FL_OK; i++) {
        const char *name = binding->in.columns[i].name;
        status = i == 0 && entries.params->example
                     ? fl_examine_example(&entries, name, in)
                     : fl_examine_column(&entries, &binding->in.columns[i], &in[i]);
    }
    if (status != FL_OK || context->scratch.failed)
        return fl_fail_memory(&context->error);
    status = write_origin(context, out);
    for (size_t i = 0; i < FL_COUNT_OF(fields) && status == FL_OK; i++)
        status = write_field(&entries, &fields[i], &out[1 + i]);
    return status;
}

const fl_def fl_op_examine = {
    .name = "examine",
    .summary =
        "Replace the row by a table of facts, with an entry for each column: its type, length and range, "
        "and an image's format, size, depth, transparency, orientation and faults. `feedline inspect` and "
        "`verify` are built on it.",
    .matches = "Pillow's formats and sizes, exactly; NumPy's mean and variance, to within rounding",
    .version = 2,
    .params =
        (const fl_param[]){
            FL_PARAM(BOOL, fl_examine_params, example, .preset = "false",
                     .help = "The first column is a raw record: give an entry for each of its features."),
            FL_PARAM(TEXTS, fl_examine_params, images,
                     .help = "Columns or features that must hold image files. Others count as images where "
                             "their first bytes say so."),
            FL_PARAM(BOOL, fl_examine_params, check, .preset = "false",
                     .help = "Decode each image to its end, looking for damage, and hash each entry."),
            FL_PARAM(BOOL, fl_examine_params, moments, .preset = "false",
                     .help = "Give each channel's mean and variance: as RGB, for an image file."),
            FL_PARAM(INT, fl_examine_params, values, .preset = "0", .min = 0, .max = 1000,
                     .help = "How many of each entry's first values to give as text."),
            { 0 },
        },
    .bind = examine_bind,
    .apply = examine_apply,
    .inputs = FL_OWN_COLUMNS,
    .library_versions = fl_image_codec_versions,
};
