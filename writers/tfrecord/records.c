#include "writers/tfrecord/records.h"

#include <math.h>

#include "formats/companions.h"
#include "formats/example_encode.h"
#include "formats/sequence_example.h"
#include "formats/tfrecord.h"

enum {
    MOST_FEATURES_PER_COLUMN = 3
};

static int open_sizes(const fl_type *type)
{
    int count = 0;
    for (int i = 0; i < type->rank; i++)
        count += type->shape[i] == FL_ANY_SIZE;
    return count;
}

/* The last bit stands for all later columns. */
static uint64_t note_of(int slot)
{
    return UINT64_C(1) << FL_MIN(slot, 63);
}

/* Fill in what a schema cannot leave open. */
static fl_type settled(fl_type type, const fl_type *sample)
{
    if (type.dtype == FL_ANY_DTYPE)
        type.dtype = sample->dtype;
    if (type.rank == FL_ANY_RANK) {
        type.rank = sample->rank;
        for (int i = 0; i < type.rank; i++)
            type.shape[i] = FL_ANY_SIZE;
    }
    for (int i = type.rank - 1; open_sizes(&type) > 1; i--)
        if (type.shape[i] == FL_ANY_SIZE)
            type.shape[i] = FL_MAX(sample->shape[i], 1);
    return type;
}

fl_status fl_record_maker_init(fl_record_maker *maker, const fl_rows *rows, bool *needs_sample, fl_error *err)
{
    fl_arena *arena = &rows->environment->arena;
    *maker = (fl_record_maker){ rows, fl_arena_new(arena, (size_t)rows->schema.count, sizeof *maker->groups),
                                fl_arena_new(arena, (size_t)rows->schema.count, sizeof *maker->usual) };
    if (!maker->groups || !maker->usual)
        return fl_fail_memory(err);
    for (int i = 0; i < rows->schema.count; i++) {
        maker->groups[i] = fl_schema_group(&rows->schema, i);
        const fl_type *type = &rows->schema.columns[i].type;
        *needs_sample |= type->dtype == FL_ANY_DTYPE || type->rank == FL_ANY_RANK || open_sizes(type) > 1;
        /* For a job that turns out to have no rows. */
        maker->usual[i] = settled(*type, &(fl_type){ FL_U8, 1 });
    }
    return FL_OK;
}

void fl_record_maker_sample(fl_record_maker *maker, const fl_row *row)
{
    for (int i = 0; i < row->count; i++)
        maker->usual[i] = settled(maker->rows->schema.columns[i].type, &row->columns[i].type);
}

/* Whether a reader that counts the values would arrive at this shape. */
static bool has_usual_shape(const fl_type *usual, const fl_type *type)
{
    bool fits = usual->rank == type->rank;
    for (int i = 0; fits && i < type->rank; i++)
        fits = usual->shape[i] == FL_ANY_SIZE ? type->shape[i] == 0 || fl_type_elements(type) > 0
                                              : usual->shape[i] == type->shape[i];
    return fits;
}

static bool needs_float64(const fl_tensor *tensor)
{
    const double *values = tensor->data;
    for (size_t i = 0; tensor->type.dtype == FL_F64 && i < tensor->size / sizeof *values; i++)
        if (islessgreater((double)(float)values[i], values[i]))
            return true;
    return false;
}

/* The float_list stays, for other readers. False when memory runs out. */
static bool make_exact_feature(fl_record_maker *maker, const char *name, const fl_tensor *tensor,
                               fl_new_feature *out)
{
    const char *exact = fl_arena_printf(&maker->scratch, "%s" FL_FLOAT64_FEATURE_SUFFIX, name);
    *out = (fl_new_feature){ exact, FL_LIST_BYTES, tensor->data, 1, tensor->size };
    if (exact && !maker->has_warned)
        fl_warn(maker->rows->environment,
                "for other programs, the column '%s' is rounded to float32, the widest float of a TFRecord; "
                "feedline reads its exact values from the feature '%s'",
                name, exact);
    maker->has_warned = true;
    return exact != NULL;
}

/* False when memory runs out. */
static bool make_feature(fl_record_maker *maker, const fl_column *column, const fl_tensor *tensor,
                         fl_new_feature *out)
{
    const char *name = column->name;
    fl_dtype dtype = tensor->type.dtype;
    size_t count = fl_type_elements(&tensor->type);
    if (dtype == FL_U8 || dtype == FL_STRING) {
        *out = dtype == FL_U8 ? (fl_new_feature){ name, FL_LIST_BYTES, tensor->data, 1, count }
                              : (fl_new_feature){ name,  FL_LIST_BYTES,          tensor->data,
                                                  count, tensor->type.item_size, !column->is_binary };
        return true;
    }
    *out = (fl_new_feature){ name, fl_dtype_is_float(dtype) ? FL_LIST_FLOAT : FL_LIST_INT64, tensor->data,
                             count };
    fl_dtype stored = out->kind == FL_LIST_FLOAT ? FL_F32 : FL_I64;
    if (dtype == stored || count == 0)
        return true;
    void *values = fl_arena_alloc(&maker->scratch, count * fl_dtype_size(stored));
    if (values)
        fl_cast(values, stored, tensor->data, dtype, count);
    out->values = values;
    return values != NULL;
}

/* Lists of bytes become its strings, and a level above strings or numbers the steps of a feature list. */
static bool nest_feature(fl_record_maker *maker, const fl_group *group, const fl_tensor *row,
                         fl_new_feature *feature)
{
    const fl_type item = fl_type_of_item(row[group->values].type);
    size_t per_item = fl_type_elements(&item);
    bool has_strings = feature->kind == FL_LIST_BYTES;
    if (has_strings)
        *feature = (fl_new_feature){ feature->name,   FL_LIST_BYTES,
                                     feature->values, (size_t)fl_group_count(group, row, 1),
                                     per_item,        .offsets = row[group->offsets[0]].data };
    if (group->depth == has_strings)
        return true;
    const int64_t *starts = row[fl_group_top(group)].data;
    size_t count = (size_t)fl_group_count(group, row, group->depth);
    size_t stride = per_item * (feature->kind == FL_LIST_FLOAT ? sizeof(float) : sizeof(int64_t));
    fl_new_feature *steps = fl_arena_alloc(&maker->scratch, count * sizeof *steps);
    for (size_t i = 0; steps && i < count; i++) {
        steps[i] = *feature;
        steps[i].count = (size_t)(starts[i + 1] - starts[i]) * (has_strings ? 1 : per_item);
        if (has_strings)
            steps[i].offsets += starts[i];
        else
            steps[i].values = (const char *)feature->values + (size_t)starts[i] * stride;
    }
    *feature = (fl_new_feature){ fl_feature_list_name(feature->name), .count = count, .steps = steps };
    return steps != NULL;
}

static bool has_feature(const fl_record_maker *maker, const fl_row *row, int slot)
{
    return !maker->rows->schema.columns[slot].role && !fl_group_is_null(&maker->groups[slot], row->columns);
}

static fl_status make_features(fl_record_maker *maker, const fl_row *row, fl_new_feature *features,
                               int *count, fl_error *err)
{
    /* The columns' own features come first. A null has none, and offsets are part of their column's. */
    *count = 0;
    for (int i = 0; i < row->count; i++)
        *count += has_feature(maker, row, i);
    for (int i = 0, next = 0; i < row->count; i++) {
        if (!has_feature(maker, row, i))
            continue;
        const fl_group *group = &maker->groups[i];
        const char *name = maker->rows->schema.columns[i].name;
        const fl_type *type = &row->columns[i].type, *usual = &maker->usual[i];
        if (type->dtype != usual->dtype)
            return fl_refuse_row(row, err,
                                 "the column '%s' is %s here and %s in the first row; add type_cast", name,
                                 fl_dtype_name(type->dtype), fl_dtype_name(usual->dtype));
        int most_levels = type->dtype == FL_U8 ? 2 : type->dtype != FL_STRING;
        if (group->depth > most_levels || (group->depth > 0 && !has_usual_shape(usual, type)))
            return fl_refuse_row(row, err,
                                 "the lists of column '%s', which is %s, fit no feature list; add pad_lists",
                                 name, fl_type_text(type).text);
        fl_new_feature *feature = &features[next++];
        if (!make_feature(maker, &maker->rows->schema.columns[i], &row->columns[i], feature) ||
            (group->depth > 0 && !nest_feature(maker, group, row->columns, feature)))
            return fl_fail_memory(err);
        if (needs_float64(&row->columns[i]) &&
            !make_exact_feature(maker, name, &row->columns[i], &features[(*count)++]))
            return fl_fail_memory(err);
        if (has_usual_shape(usual, type))
            continue;
        maker->notes |= note_of(i);
        name = fl_arena_printf(&maker->scratch, "%s" FL_SHAPE_FEATURE_SUFFIX, name);
        if (!name)
            return fl_fail_memory(err);
        features[(*count)++] = (fl_new_feature){ name, FL_LIST_INT64, type->shape, (size_t)type->rank };
    }
    return FL_OK;
}

fl_status fl_record_make(fl_record_maker *maker, const fl_row *row, fl_buffer *out, fl_error *err)
{
    fl_arena_reset(&maker->scratch);
    fl_new_feature *features =
        fl_arena_alloc(&maker->scratch, MOST_FEATURES_PER_COLUMN * (size_t)row->count * sizeof *features);
    int count;
    fl_status status = features ? make_features(maker, row, features, &count, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    size_t size = fl_example_measure(features, count);
    if (size > FL_MAX_RECORD_BYTES)
        return fl_refuse_row(row, err, "the record would take %s, and the limit is %s; make the row smaller",
                             fl_size_text(size).text, fl_size_text(FL_MAX_RECORD_BYTES).text);
    uint8_t *frame = fl_buffer_extend(out, size + FL_FRAME_OVERHEAD);
    if (!frame)
        return fl_fail_memory(err);
    fl_example_encode(features, count, frame + FL_FRAME_HEADER);
    fl_frame_seal(frame, size);
    return FL_OK;
}

static void add_shape(fl_arena *arena, fl_value *parent, const char *key, const fl_type *type)
{
    fl_value *shape =
        fl_value_add(arena, parent, key, type->rank == FL_ANY_RANK ? FL_VALUE_NULL : FL_VALUE_LIST);
    for (int i = 0; i < type->rank; i++)
        fl_value_add_int(arena, shape, NULL, type->shape[i]);
}

/* The list form, unlike the mapping, keeps the columns' order. */
static void add_column(fl_arena *arena, fl_value *columns, const char *name, const fl_type *type)
{
    fl_value *column = fl_value_add(arena, columns, NULL, FL_VALUE_MAP);
    fl_value_add_text(arena, column, "name", name);
    fl_value_add_text(arena, column, "type", fl_dtype_name(type->dtype));
    fl_value_add_int(arena, column, "rank", type->rank);
    /* Without its empty shape, a byte would be read as a string of them. */
    if (type->rank > 0 || type->dtype == FL_U8)
        add_shape(arena, column, "shape", type);
}

static void add_nesting(fl_arena *arena, fl_value *root, const fl_column *column, const fl_group *group)
{
    bool is_binary = column->is_binary && column->type.dtype == FL_STRING;
    if (group->depth == 0 && group->validity < 0 && !is_binary)
        return;
    fl_value *nested = fl_value_get(root, FL_NESTED_KEY);
    fl_value *entry =
        fl_value_add(arena, nested ? nested : fl_value_add(arena, root, FL_NESTED_KEY, FL_VALUE_MAP),
                     column->name, FL_VALUE_MAP);
    fl_value_add_int(arena, entry, "depth", group->depth);
    fl_value_add_bool(arena, entry, "nullable", group->validity >= 0);
    fl_value_add_bool(arena, entry, "binary", is_binary);
}

fl_status fl_record_maker_describe(const fl_record_maker *maker, uint64_t notes, char **schema, char **shapes,
                                   fl_error *err)
{
    fl_arena arena = { 0 };
    fl_value *schema_root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_text(&arena, schema_root, "datasetType", "TF");
    fl_value *columns = fl_value_add(&arena, schema_root, "columns", FL_VALUE_LIST);
    fl_value *shapes_root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_int(&arena, shapes_root, "version", FL_COMPANION_VERSION);
    fl_value *varying = fl_value_add(&arena, shapes_root, "columns", FL_VALUE_MAP);
    for (int i = 0; i < maker->rows->schema.count; i++) {
        const fl_column *column = &maker->rows->schema.columns[i];
        const fl_type *usual = &maker->usual[i];
        if (column->role)
            continue;
        add_nesting(&arena, shapes_root, column, &maker->groups[i]);
        bool varies = notes & note_of(i) && maker->groups[i].depth == 0 && !fl_type_is_known(&column->type);
        add_column(&arena, columns, column->name,
                   varies ? &(fl_type){ usual->dtype, 1, { FL_ANY_SIZE } } : usual);
        if (!varies)
            continue;
        fl_value *entry = fl_value_add(&arena, varying, column->name, FL_VALUE_MAP);
        add_shape(&arena, entry, "shape", &column->type);
        add_shape(&arena, entry, "usual", usual);
    }
    *shapes = NULL;
    fl_status status = fl_value_to_exact_json(&arena, schema_root, schema, err);
    if (status == FL_OK && (notes != 0 || fl_value_get(shapes_root, FL_NESTED_KEY)))
        status = fl_value_to_exact_json(&arena, shapes_root, shapes, err);
    fl_arena_free(&arena);
    return status;
}
