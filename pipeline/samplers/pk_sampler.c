#include <stdlib.h>
#include <string.h>

#include "pipeline/samplers/sampler.h"
#include "pipeline/stages/ordered.h"

typedef struct pk_params {
    int64_t num_val, num_samples;
    bool shuffle;
    const char *class_column;
} pk_params;

typedef struct member {
    union {
        int64_t label;
        const char *name; /* Until such classes have been numbered. */
    };
    int64_t row;
} member;

typedef struct pk {
    fl_sampler sampler;
    member *members; /* By label, and then by row. */
    int64_t *starts; /* Of each class in `members`, and their end. */
    int64_t classes;
} pk;

/* `names` is NULL unless the column is text. */
static fl_status read_label(fl_source *reader, const fl_request *request, int slot, fl_context *context,
                            fl_arena *names, member *out)
{
    fl_row row;
    fl_arena_reset(&context->scratch);
    fl_status status = fl_source_get(reader, request, context, &row);
    if (status != FL_OK)
        return status;
    const fl_type *type = &row.columns[slot].type;
    if (names && fl_type_elements(type) == 1) {
        out->name = fl_arena_text(names, row.columns[slot].data, row.columns[slot].size);
        return out->name ? FL_OK : fl_fail_memory(&context->error);
    }
    if (fl_dtype_is_integer(type->dtype) && fl_type_elements(type) == 1) {
        fl_cast(&out->label, FL_I64, row.columns[slot].data, type->dtype, 1);
        return FL_OK;
    }
    fl_error_set(&context->error,
                 "expected one whole number or text as the class, got %s; check class_column",
                 fl_type_text(type).text);
    fl_row_blame(&row, &context->error);
    return FL_ERR_DATA;
}

static int by_name(const void *first, const void *second)
{
    return strcmp(((const member *)first)->name, ((const member *)second)->name);
}

static void number_names(member *members, int64_t count)
{
    qsort(members, (size_t)count, sizeof *members, by_name);
    const char *last = "";
    for (int64_t i = 0, label = 0; i < count; i++) {
        label += strcmp(members[i].name, last) != 0;
        last = members[i].name;
        members[i].label = label;
    }
}

/* Labels come from the reader, so that no image is decoded for them and a cache makes no difference. */
static fl_status read_labels(pk *self, fl_source *inner, const char *column, fl_error *err)
{
    fl_source *reader = inner;
    while (reader->inner)
        reader = reader->inner;
    int slot;
    fl_status status = fl_schema_find(&reader->schema, column, &slot, err);
    if (status != FL_OK)
        return status;
    bool wanted[FL_MAX_COLUMNS] = { false };
    wanted[slot] = true;
    fl_context context = { 0 };
    fl_arena texts = { 0 }, *names = reader->schema.columns[slot].type.dtype == FL_STRING ? &texts : NULL;
    for (int64_t row = 0; row < self->sampler.rows && status == FL_OK; row++) {
        self->members[row].row = row;
        fl_request request = { fl_ordered_descend(inner, reader, (fl_place){ 0, row }), .wanted = wanted };
        status = read_label(reader, &request, slot, &context, names, &self->members[row]);
    }
    if (status != FL_OK)
        fl_fail_with(err, status, &context.error);
    else if (names)
        number_names(self->members, self->sampler.rows);
    fl_arena_free(&texts);
    fl_context_free(&context);
    return status;
}

static int by_label(const void *first, const void *second)
{
    const member *a = first, *b = second;
    return a->label != b->label ? (a->label > b->label) - (a->label < b->label)
                                : (a->row > b->row) - (a->row < b->row);
}

static fl_status pk_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    const pk_params *p = *state;
    if (inner->varies || inner->schema.batch_rank > 0)
        return fl_fail(err, FL_ERR_JOB,
                       "it needs rows that are the same in every epoch; move it to the start of the stages");
    fl_status status;
    pk *self = fl_sampler_begin(state, sizeof *self, inner, environment, &status, err);
    if (!self)
        return status;
    int64_t rows = self->sampler.rows;
    self->members = fl_arena_new(&environment->arena, (size_t)rows, sizeof *self->members);
    self->starts = fl_arena_new(&environment->arena, (size_t)rows + 1, sizeof *self->starts);
    status =
        self->members && self->starts ? read_labels(self, inner, p->class_column, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    qsort(self->members, (size_t)rows, sizeof *self->members, by_label);
    for (int64_t i = 1; i <= rows; i++)
        if (i == rows || self->members[i].label != self->members[i - 1].label)
            self->starts[++self->classes] = i;
    fl_sampler_limit(&self->sampler, fl_count_multiply(self->classes, p->num_val), p->num_samples);
    return FL_OK;
}

static fl_place pk_locate(const void *state, int64_t rows, fl_place position)
{
    const pk *self = state;
    const pk_params *p = self->sampler.params;
    uint64_t key = fl_sampler_epoch_key(&self->sampler, position);
    int64_t group = position.index / p->num_val;
    if (p->shuffle)
        group = fl_permute(key, self->classes, group);
    int64_t start = self->starts[group], size = self->starts[group + 1] - start;
    position.index = self->members[start + fl_permute(fl_key(key, (uint64_t)group), size,
                                                      position.index % p->num_val % size)]
                         .row;
    return position;
}

const fl_def fl_stage_pk_sampler = {
    .role = FL_ROLE_ORDER,
    .name = "pk_sampler",
    .summary = "Draw the same number of rows from each class, one class after another. A small class repeats "
               "its rows.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, pk_params, num_val, .required = true, .min = 1, .max = INT32_MAX,
                     .help = "Rows from each class."),
            FL_PARAM(BOOL, pk_params, shuffle, .preset = "false",
                     .help = "Take the classes in a new order in each epoch."),
            FL_PARAM(TEXT, pk_params, class_column, .preset = "label",
                     .help = "The source's column that holds the class, as a number or text."),
            FL_PARAM_NUM_SAMPLES(pk_params),
            { 0 },
        },
    .order = &(const fl_order){ FL_SAMPLER_ORDER, .bind = pk_bind, .locate = pk_locate, .varies = true,
                                .scatters = true, .repeats_rows = true },
};
