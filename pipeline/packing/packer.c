#include "pipeline/packing/packer.h"

#include <inttypes.h>
#include <string.h>

#include "model/group.h"
#include "model/source.h"

/* The label that PyTorch's and Transformers' losses ignore. */
#define IGNORED_LABEL (-100)
#define NO_LIST "no column is a list of numbers; tokenize the text first"

static const char *const added_names[] = { "segment_ids", "positions" };

static fl_type packed_type(fl_type type, int64_t length)
{
    type.rank += type.rank == 0;
    type.shape[0] = type.rank == FL_ANY_RANK ? 0 : length;
    return type;
}

static bool holds_numbers(const fl_column *column)
{
    return !fl_dtype_is_padded(column->type.dtype) && column->role == FL_COLUMN_VALUES;
}

static fl_status add_column(fl_packer *self, int slot, fl_arena *arena, fl_error *err)
{
    const fl_column *column = &self->in.columns[slot];
    if (!holds_numbers(column) || fl_schema_group(&self->in, slot).depth > 0)
        return fl_fail(err, FL_ERR_JOB,
                       "column '%s' is %s, and not a list of numbers; name the others in `columns`",
                       column->name, fl_dtype_is_padded(column->type.dtype) ? "text" : "nested");
    self->columns[self->count++] =
        (fl_packed_column){ slot, strcmp(column->name, "labels") == 0 ? IGNORED_LABEL : 0 };
    const fl_type type = packed_type(column->type, self->params->length);
    return fl_schema_add(&self->out, arena, column->name, &type, err);
}

static fl_status choose_columns(fl_packer *self, fl_arena *arena, fl_error *err)
{
    fl_texts named = self->params->columns;
    fl_status status = FL_OK;
    for (int i = 0, slot; i < named.count && status == FL_OK; i++)
        if ((status = fl_schema_find(&self->in, named.values[i], &slot, err)) == FL_OK)
            status = add_column(self, slot, arena, err);
    for (int slot = 0; named.count == 0 && slot < self->in.count && status == FL_OK; slot++)
        if (holds_numbers(&self->in.columns[slot]))
            status = add_column(self, slot, arena, err);
    bool has_list = false;
    for (int i = 0; i < self->count; i++)
        has_list |= self->in.columns[self->columns[i].slot].type.rank != 0;
    return status == FL_OK && !has_list ? fl_fail(err, FL_ERR_JOB, NO_LIST) : status;
}

static fl_status check_pad(const fl_packer *self, int slot, fl_dtype dtype, fl_error *err)
{
    const fl_packed_column *column = &self->columns[slot];
    if (fl_dtype_holds(dtype, column->pad))
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB, "column '%s' is %s, which cannot hold %s for its padding; %s",
                   self->out.columns[slot].name, fl_dtype_name(dtype), fl_number_text(column->pad, 17).text,
                   column->is_pad_stated ? "change that in `pad`, or add a type_cast"
                                         : "cast it to int32 first, or give another value in `pad`");
}

static fl_status set_padding(fl_packer *self, fl_error *err)
{
    fl_nodes entries = self->params->pad;
    fl_status status = FL_OK;
    for (int i = 0, slot; i < entries.count; i++) {
        if (fl_schema_find(&self->out, entries.nodes[i].key, &slot, err) != FL_OK) {
            fl_error_prefix(err, "pad");
            return FL_ERR_JOB;
        }
        self->columns[slot].pad = ((const fl_pad_params *)entries.nodes[i].params)->value;
        self->columns[slot].is_pad_stated = true;
    }
    for (int slot = 0; slot < self->count && status == FL_OK; slot++)
        status = check_pad(self, slot, self->out.columns[slot].type.dtype, err);
    return status;
}

fl_status fl_packer_init(fl_packer *self, const fl_pack_params *params, const fl_schema *in, fl_arena *arena,
                         fl_error *err)
{
    size_t most = (size_t)FL_MAX(in->count, params->columns.count);
    *self = (fl_packer){ params, *in, .columns = fl_arena_new(arena, most, sizeof *self->columns) };
    if (!self->columns)
        return fl_fail_memory(err);
    if (in->batch_rank > 0)
        return fl_fail(err, FL_ERR_JOB,
                       "it takes documents, and these are batches; move it before the batch");
    if (params->drop_remainder && params->method != FL_PACK_CONCAT)
        return fl_fail(err, FL_ERR_JOB,
                       "drop_remainder is for `method: concat`, where only the last row has padding");
    fl_status status = choose_columns(self, arena, err);
    if (status == FL_OK)
        status = set_padding(self, err);
    for (size_t i = 0; i < FL_COUNT_OF(added_names) && status == FL_OK; i++)
        status = fl_schema_slot(&self->out, added_names[i]) >= 0
                     ? fl_fail(err, FL_ERR_JOB,
                               "the rows have a column '%s' already; rename it, or leave it out of `columns`",
                               added_names[i])
                     : fl_schema_add(&self->out, arena, added_names[i],
                                     &(fl_type){ FL_I32, 1, { params->length } }, err);
    return status;
}

static fl_status find_length(const fl_packer *self, const fl_row *document, int64_t *length, fl_error *err)
{
    const char *first = NULL;
    for (int i = 0; i < self->count; i++) {
        const fl_type *type = &document->columns[self->columns[i].slot].type;
        const char *name = self->out.columns[i].name;
        if (fl_dtype_is_padded(type->dtype))
            return fl_fail(err, FL_ERR_JOB, "column '%s' holds no numbers; name those to pack in `columns`",
                           name);
        if (type->rank > 0 && first && type->shape[0] != *length)
            return fl_fail(
                err, FL_ERR_DATA,
                "'%s' has %" PRId64 " values and '%s' has %" PRId64
                "; lists that are packed together must be equally long, so choose them with `columns`",
                first, *length, name, type->shape[0]);
        if (type->rank > 0 && !first) {
            first = name;
            *length = type->shape[0];
        }
    }
    return first ? FL_OK : fl_fail(err, FL_ERR_JOB, NO_LIST);
}

fl_status fl_packer_length(const fl_packer *self, const fl_row *document, int64_t *length, fl_error *err)
{
    *length = 0;
    fl_status status = find_length(self, document, length, err);
    if (status != FL_OK)
        fl_row_blame(document, err);
    return status;
}

fl_status fl_packer_check_length(const fl_packer *self, const fl_row *document, int64_t length, fl_error *err)
{
    if (!self->params->too_long || length <= self->params->length)
        return FL_OK;
    fl_error_set(err,
                 "its %" PRId64 " tokens do not fit in a row of %" PRId64
                 "; raise `length`, or say `too_long: split`",
                 length, self->params->length);
    fl_row_blame(document, err);
    return FL_ERR_DATA;
}

static bool differ_only_in_length(const fl_type *a, const fl_type *b)
{
    bool agree = a->dtype == b->dtype && a->rank == b->rank;
    for (int axis = 1; agree && axis < a->rank; axis++)
        agree = a->shape[axis] == b->shape[axis];
    return agree;
}

fl_status fl_packer_measure(const void *state, const fl_bundle *bundle, fl_tensor *out, fl_error *err)
{
    const fl_packer *self = state;
    for (int i = 0; i < self->count; i++) {
        int slot = self->columns[i].slot;
        const fl_type *first = &bundle->rows->columns[slot].type;
        out[i].type = packed_type(*first, self->params->length);
        if (self->out.columns[i].type.dtype == FL_ANY_DTYPE && check_pad(self, i, first->dtype, err) != FL_OK)
            return FL_ERR_JOB;
        for (const fl_row *row = bundle->rows + 1; row < bundle->rows + bundle->count; row++) {
            const fl_type *own = &row->columns[slot].type;
            if (differ_only_in_length(own, first))
                continue;
            fl_error_set(err, "column '%s' is %s here and %s in an earlier document; give all one type",
                         self->out.columns[i].name, fl_type_text(own).text, fl_type_text(first).text);
            fl_row_blame(row, err);
            return FL_ERR_DATA;
        }
    }
    for (int slot = self->count; slot < self->out.count; slot++)
        out[slot].type = self->out.columns[slot].type;
    return FL_OK;
}

/* The copied part doubles each time. */
static void fill(char *to, size_t size, const void *value, size_t width)
{
    if (size > 0)
        memcpy(to, value, width);
    for (size_t done = width; done < size; done *= 2)
        memcpy(to + done, to, FL_MIN(done, size - done));
}

fl_status fl_packer_assemble(const void *state, const fl_bundle *bundle, fl_tensor *out, fl_context *context)
{
    const fl_packer *self = state;
    for (int i = 0; i < self->count; i++) {
        size_t width = out[i].size / (size_t)self->params->length;
        char *to = out[i].data;
        for (int64_t piece = 0; piece < bundle->count && width > 0; piece++) {
            const fl_tensor *from = &bundle->rows[piece].columns[self->columns[i].slot];
            fl_row_span span = bundle->spans[piece];
            size_t size = (size_t)(span.end - span.start) * width;
            if (from->type.rank == 0)
                fill(to, size, from->data, width);
            else
                memcpy(to, (const char *)from->data + (size_t)span.start * width, size);
            to += size;
        }
    }
    fl_packer_finish(self, bundle->spans, bundle->count, out);
    return FL_OK;
}

void fl_packer_finish(const fl_packer *self, const fl_row_span *pieces, int64_t count, fl_tensor *out)
{
    size_t length = (size_t)self->params->length, filled = 0;
    for (int64_t piece = 0; piece < count; piece++) {
        int32_t size = (int32_t)(pieces[piece].end - pieces[piece].start);
        int32_t *restrict segments = (int32_t *)out[self->count].data + filled;
        int32_t *restrict positions = (int32_t *)out[self->count + 1].data + filled;
        for (int32_t i = 0; i < size; i++) {
            segments[i] = (int32_t)piece + 1;
            positions[i] = i;
        }
        filled += (size_t)size;
    }
    for (int i = 0; i < self->out.count && filled < length; i++) {
        _Alignas(uint64_t) char value[sizeof(uint64_t)] = { 0 };
        if (i < self->count)
            fl_cast(value, out[i].type.dtype, &self->columns[i].pad, FL_F64, 1);
        size_t used = out[i].size / length * filled;
        fill((char *)out[i].data + used, out[i].size - used, value, fl_dtype_size(out[i].type.dtype));
    }
}
