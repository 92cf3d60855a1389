#include "readers/arrays/array_source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BLOCK_BYTES (INT64_C(1) << 20)

/* `index` becomes the row's number within the part. */
static const fl_array_part *find_part(const fl_source *source, int64_t *index)
{
    const fl_array_part *part = ((const fl_array_source *)source)->first;
    for (; *index >= part->rows; part = part->next)
        *index -= part->rows;
    return part;
}

static fl_status read_field(const fl_array_field *field, int64_t index, fl_tensor *out, fl_context *context,
                            fl_row *row)
{
    const fl_data_file *file = field->file;
    uint64_t offset = field->offset + (uint64_t)index * field->stride;
    if (!field->convert)
        return fl_data_file_read(file, offset, out->size, out->data, context, row);
    /* Not copied, since a row in Fortran order spans the whole array. */
    if (file->bytes && offset <= file->size && field->stored_size <= file->size - offset) {
        field->convert(field->how, file->bytes + offset, out);
        return FL_OK;
    }
    void *room = fl_arena_alloc(&context->scratch, field->stored_size);
    fl_status status = room ? fl_data_file_read(file, offset, field->stored_size, room, context, row)
                            : fl_fail_memory(&context->error);
    if (status == FL_OK)
        field->convert(field->how, room, out);
    return status;
}

static fl_status array_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    int64_t index = request->place.index;
    const fl_array_part *part = find_part(source, &index);
    fl_status status = fl_row_begin(source, request, context, row);
    for (int slot = 0; slot < source->schema.count && status == FL_OK; slot++) {
        if (!fl_request_wants(request, slot))
            continue;
        status = fl_output(context, &row->columns[slot], &source->schema.columns[slot].type);
        if (status == FL_OK)
            status = read_field(&part->fields[slot], index, &row->columns[slot], context, row);
    }
    return status;
}

/* Fields that share a file share one hint, since they lie together. */
static void array_hint(fl_source *source, fl_place place, fl_context *context)
{
    const fl_array_part *part = find_part(source, &place.index);
    for (int slot = 0; slot < source->schema.count;) {
        const fl_array_field *first = &part->fields[slot];
        uint64_t offset = first->offset;
        for (; slot < source->schema.count && part->fields[slot].file == first->file; slot++)
            offset = FL_MIN(offset, part->fields[slot].offset);
        fl_data_file_hint(first->file, offset + (uint64_t)place.index * first->stride, first->stride);
    }
}

static fl_row_block array_block_at(fl_source *source, int64_t row)
{
    int64_t index = row, bytes = 0;
    const fl_array_part *part = find_part(source, &index);
    for (const fl_array_field *field = part->fields; field < part->fields + source->schema.count; field++)
        if (!field->file->bytes && (field == part->fields || field[-1].file != field->file))
            bytes += (int64_t)field->stride;
    int64_t rows = bytes > 0 ? fl_divide_up(BLOCK_BYTES, bytes) : part->rows;
    int64_t first = index - index % rows, end = FL_MIN(first + rows, part->rows);
    return (fl_row_block){ row - index + end, (end - first) * bytes };
}

static fl_status array_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const fl_array_source *)source)->rows);
    return FL_OK;
}

static void array_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    for (const fl_array_part *part = ((const fl_array_source *)source)->first; part; part = part->next) {
        fl_hash_number(hash, part->rows);
        for (int slot = 0; slot < source->schema.count; slot++)
            fl_data_file_hash(part->fields[slot].file, kind, hash);
    }
}

static void array_stamp_row(const fl_source *source, int64_t index, const bool *wanted, fl_hash *hash)
{
    const fl_array_part *part = find_part(source, &index);
    for (const fl_array_field *field = part->fields; field < part->fields + source->schema.count; field++) {
        fl_object_hash(&field->file->object, false, FL_IDENTITY_CONTENT, hash);
        fl_hash_number(hash, (int64_t)(field->offset + (uint64_t)index * field->stride));
    }
}

static bool array_is_proven(fl_source *source, int64_t index)
{
    const fl_array_part *part = find_part(source, &index);
    bool is_proven = true;
    for (int slot = 0; is_proven && slot < source->schema.count; slot++)
        is_proven = fl_data_file_is_proven(part->fields[slot].file);
    return is_proven;
}

static fl_status array_check_files(const fl_source *source, fl_enclosure *enclosure, fl_error *err)
{
    const fl_array_source *self = (const fl_array_source *)source;
    fl_status status =
        self->classes_path ? fl_enclosure_check_path(enclosure, self->classes_path, err) : FL_OK;
    for (const fl_array_part *part = self->first; part; part = part->next)
        for (int slot = 0; slot < source->schema.count && status == FL_OK; slot++)
            status = fl_enclosure_check_path(enclosure, part->fields[slot].file->object.real_path, err);
    return status;
}

static void array_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    if (index < 0) {
        snprintf(text, capacity, "%s",
                 ((const fl_array_source *)source)->first->fields[0].file->object.real_path);
        return;
    }
    const fl_array_part *part = find_part(source, &index);
    snprintf(text, capacity, "%s, row %" PRId64, part->fields[0].file->object.path, index);
}

fl_array_source fl_array_source_empty(void)
{
    static const fl_source_methods methods = { .get = array_get,
                                               .reach = array_reach,
                                               .hint = array_hint,
                                               .block_at = array_block_at,
                                               .identity = array_identity };
    static const fl_reader reader = { .check_files = array_check_files,
                                      .describe = array_describe,
                                      .stamp_row = array_stamp_row,
                                      .is_proven = array_is_proven };
    return (fl_array_source){ { &methods, &reader, .counted = true } };
}

fl_status fl_array_source_add(fl_array_source *self, int64_t rows, const fl_array_field *fields,
                              fl_arena *arena, fl_error *err)
{
    if (rows == 0)
        return fl_fail(err, FL_ERR_DATA, "%s: it holds no rows", fields[0].file->object.path);
    size_t size = (size_t)self->source.schema.count * sizeof *fields;
    fl_array_part *part = fl_arena_new(arena, 1, sizeof *part + size);
    if (!part)
        return fl_fail_memory(err);
    part->rows = rows;
    for (int slot = 0; slot < self->source.schema.count; slot++) {
        self->source.wants_hints |= !fields[slot].file->bytes;
        self->source.has_blocks |= !fields[slot].file->bytes && fields[slot].file->is_remote;
    }
    memcpy(part->fields, fields, size);
    *(self->last ? &self->last->next : &self->first) = part;
    self->last = part;
    self->rows += rows;
    return FL_OK;
}

static void widen_byte(const void *how, const void *stored, fl_tensor *out)
{
    fl_cast(out->data, out->type.dtype, stored, FL_U8, 1);
}

fl_array_field fl_array_label_field(const fl_data_file *file, uint64_t offset, uint64_t stride)
{
    return (fl_array_field){ file, offset, stride, widen_byte, 1 };
}
