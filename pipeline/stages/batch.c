#include "pipeline/stages/batch.h"

#include <string.h>

#include "pipeline/stages/given.h"

static int64_t batch_needs(const void *state, int64_t wanted)
{
    return fl_count_multiply(wanted, ((const fl_batch_params *)state)->batch_size);
}

static int64_t batch_length(const void *state, int64_t rows)
{
    const fl_batch_params *params = state;
    return params->drop_remainder ? rows / params->batch_size : fl_divide_up(rows, params->batch_size);
}

int64_t fl_batcher_span(const fl_batcher *batcher, fl_place place, fl_place *first)
{
    int64_t size = batcher->params->batch_size, rows = batcher->ordered.inner_rows;
    *first = (fl_place){ place.epoch, place.index * size };
    return FL_MIN(size, rows - first->index);
}

fl_type fl_stacked_type(const fl_type *row, int64_t count)
{
    fl_type stacked = *row;
    if (row->rank != FL_ANY_RANK) {
        stacked.shape[0] = count;
        memcpy(stacked.shape + 1, row->shape, sizeof row->shape - sizeof *row->shape);
        stacked.rank++;
    }
    return stacked;
}

static fl_status refuse_mismatch(const fl_batcher *batcher, const fl_row *first, const fl_row *other,
                                 int slot, fl_error *err)
{
    char first_name[sizeof err->message / 3], other_name[sizeof first_name];
    fl_source_describe(first->origin, first->index, first_name, sizeof first_name);
    fl_source_describe(other->origin, other->index, other_name, sizeof other_name);
    const fl_type *type = &first->columns[slot].type;
    const char *fix = "give every row the same shape first";
    if (type->rank == 1 && type->dtype == FL_U8)
        fix = "if these are encoded images, add decode and a resize to [height, width] before batch";
    else if (type->rank == 3)
        fix = "add a resize to [height, width], or a crop, before batch";
    fl_error_set(err, "column '%s' is %s in %s but %s in %s; %s",
                 batcher->ordered.source.schema.columns[slot].name, fl_type_text(type).text, first_name,
                 fl_type_text(&other->columns[slot].type).text, other_name, fix);
    fl_node_blame(batcher->node, err);
    return FL_ERR_DATA;
}

static fl_status refuse_rank(const char *column, fl_status status, fl_error *err)
{
    return fl_fail(err, status, "batching column '%s' would pass the limit of %d dimensions", column,
                   FL_MAX_RANK);
}

fl_status fl_batcher_measure(const fl_batcher *batcher, const fl_row *rows, int64_t count, fl_tensor *columns,
                             fl_error *err)
{
    for (int slot = 0; slot < rows->count; slot++) {
        fl_type common = rows->columns[slot].type;
        if (common.rank == FL_MAX_RANK)
            return refuse_rank(batcher->ordered.source.schema.columns[slot].name, FL_ERR_DATA, err);
        for (int64_t i = 1; i < count; i++) {
            const fl_type *type = &rows[i].columns[slot].type;
            if (type->dtype != common.dtype || !fl_type_same_shape(type, &common))
                return refuse_mismatch(batcher, rows, &rows[i], slot, err);
            common.item_size = FL_MAX(common.item_size, type->item_size);
        }
        columns[slot] = (fl_tensor){ .type = fl_stacked_type(&common, count) };
    }
    return FL_OK;
}

static void copy_widened(char *out, size_t width, const fl_tensor *strings)
{
    size_t count = fl_type_elements(&strings->type), own_width = strings->type.item_size;
    memset(out, 0, count * width);
    for (size_t i = 0; own_width > 0 && i < count; i++)
        memcpy(out + i * width, (const char *)strings->data + i * own_width, own_width);
}

fl_row fl_stack_rows(const fl_row *rows, int64_t count, fl_tensor *columns)
{
    fl_row batch = rows[0];
    batch.columns = columns;
    batch.samples = 0;
    for (int64_t i = 0; i < count; i++) {
        batch.samples += rows[i].samples;
        for (int slot = 0; slot < batch.count; slot++) {
            const fl_tensor *tensor = &rows[i].columns[slot];
            size_t stride = columns[slot].size / (size_t)count;
            char *out = (char *)columns[slot].data + (size_t)i * stride;
            if (tensor->size < stride)
                copy_widened(out, columns[slot].type.item_size, tensor);
            else if (stride > 0)
                memcpy(out, tensor->data, stride);
        }
    }
    return batch;
}

static fl_status batch_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    if (request->given)
        return fl_given_get(source, request, context, row);
    const fl_batcher *self = (const fl_batcher *)source;
    fl_request inner = { 0 };
    int64_t count = fl_batcher_span(self, request->place, &inner.place);
    fl_row *rows = fl_arena_new(&context->scratch, (size_t)count, sizeof *rows);
    fl_tensor *columns = fl_arena_new(&context->scratch, (size_t)source->schema.count, sizeof *columns);
    fl_status status = rows && columns ? FL_OK : fl_fail_memory(&context->error);
    for (int64_t i = 0; i < count && status == FL_OK; i++, inner.place.index++)
        status = fl_source_get(source->inner, &inner, context, &rows[i]);
    if (status == FL_OK)
        status = fl_batcher_measure(self, rows, count, columns, &context->error);
    for (int slot = 0; slot < source->schema.count && status == FL_OK; slot++) {
        fl_type type = columns[slot].type;
        status = fl_output(context, &columns[slot], &type);
    }
    if (status == FL_OK)
        *row = fl_stack_rows(rows, count, columns);
    return status;
}

static void batch_hint(fl_source *source, fl_place place, fl_context *context)
{
    fl_place row;
    for (int64_t count = fl_batcher_span((const fl_batcher *)source, place, &row); count > 0;
         count--, row.index++)
        fl_source_hint(source->inner, row, context);
}

static fl_blocks batch_blocks(const fl_source *source)
{
    fl_blocks blocks = fl_source_blocks(source->inner);
    blocks.rows = fl_divide_up(blocks.rows, ((const fl_batcher *)source)->params->batch_size);
    return blocks;
}

fl_status fl_batcher_open(const fl_node *node, fl_source *inner, fl_arena *arena, fl_batcher **out,
                          fl_error *err)
{
    static const fl_source_methods methods = {
        .get = batch_get, .reach = fl_ordered_reach, .hint = batch_hint, .blocks = batch_blocks
    };
    const fl_batch_params *params = node->params;
    fl_batcher *self = fl_arena_new(arena, 1, sizeof *self);
    fl_column *columns = fl_arena_new(arena, (size_t)inner->schema.count, sizeof *columns);
    if (!self || !columns)
        return fl_fail_memory(err);
    for (int slot = 0; slot < inner->schema.count; slot++) {
        const fl_column *column = &inner->schema.columns[slot];
        if (column->type.rank == FL_MAX_RANK)
            return refuse_rank(column->name, FL_ERR_JOB, err);
        columns[slot] = (fl_column){ column->name, fl_stacked_type(&column->type, params->drop_remainder
                                                                                      ? params->batch_size
                                                                                      : FL_ANY_SIZE) };
    }
    *self = (fl_batcher){ { fl_source_wrapping(inner, &methods), node->def->order, params, FL_ENDLESS },
                          node,
                          params };
    self->ordered.source.schema.columns = columns;
    self->ordered.source.schema.batch_rank++;
    *out = self;
    return FL_OK;
}

const fl_def fl_stage_batch = {
    .role = FL_ROLE_BATCH,
    .name = "batch",
    .summary = "Stack rows along a new first dimension. Their shapes must agree.",
    .version = 1,
    .params_size = sizeof(fl_batch_params),
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_batch_params, batch_size, .required = true, .min = 1, .max = INT32_MAX,
                     .help = "Rows in a batch."),
            FL_PARAM(BOOL, fl_batch_params, drop_remainder, .preset = "false",
                     .help = "Leave out an epoch's last batch if it is short."),
            { 0 },
        },
    .order = &(const fl_order){ .needs = batch_needs, .length = batch_length, .counts_rows = true },
};
