#include "readers/parquet/worker.h"

#include "readers/parquet/rows.h"

fl_parquet_place fl_parquet_place_of(const fl_parquet_dataset *dataset, int64_t row)
{
    const fl_chunk *block = fl_record_index_find(dataset->index, row);
    if (block->fault)
        return (fl_parquet_place){ block };
    const fl_parquet_file *file = &dataset->files[block->file->number];
    return (fl_parquet_place){ block, fl_parquet_group(dataset, file, (int64_t)block->ranges->offset),
                               (uint32_t)((int64_t)block->ranges->size + row - block->first_row) };
}

static void free_worker(void *argument)
{
    fl_parquet_worker *self = argument;
    for (int i = 0; i < self->dataset->leaf_count; i++)
        fl_parquet_cursor_free(&self->cursors[i]);
    fl_parquet_reader_rest(&self->reader);
}

fl_parquet_worker *fl_parquet_worker_of(const fl_parquet_dataset *dataset, fl_context *context)
{
    fl_record_storage *storage = &dataset->index->storage;
    fl_parquet_worker *self = fl_context_local(
        context, dataset, sizeof *self + (size_t)dataset->leaf_count * sizeof *self->cursors, free_worker);
    if (self && !self->dataset) {
        *self = (fl_parquet_worker){ dataset, { storage, { storage->environment } } };
        for (int i = 0; i < dataset->leaf_count; i++)
            self->cursors[i].reader = &self->reader;
    }
    if (self)
        self->reader.probe = context->probe;
    return self;
}

static fl_status read_leaf(fl_parquet_worker *self, fl_parquet_place place, int leaf, fl_context *context,
                           fl_cell *cell)
{
    fl_status status = fl_parquet_read_cell(&self->cursors[leaf], &place.strips[leaf], place.row,
                                            &context->scratch, cell, &context->error);
    if (status != FL_OK)
        fl_error_prefix(&context->error, "cannot read column '%s'", self->dataset->leaves[leaf].leaf.name);
    return status;
}

static fl_status fill_column(fl_parquet_worker *self, fl_parquet_place place, const fl_table_column *column,
                             fl_context *context, fl_row *row)
{
    fl_cell cell, paths;
    int depth = column->leaf.depth;
    fl_status status = read_leaf(self, place, column->values, context, &cell);
    if (status == FL_OK && column->paths >= 0 && cell.present[depth] &&
        memchr(cell.present[depth], false, (size_t)cell.counts[depth]) &&
        (status = read_leaf(self, place, column->paths, context, &paths)) == FL_OK)
        status = fl_cell_read_files(column, &cell, &paths, place.block->file->object->real_path,
                                    self->reader.user.environment, context, row);
    return status == FL_OK ? fl_cell_fill(column, &cell, context, row) : status;
}

fl_status fl_parquet_fill_row(fl_parquet_worker *worker, const fl_request *request, fl_context *context,
                              fl_row *row)
{
    const fl_table *table = &worker->dataset->table;
    const fl_parquet_place place = fl_parquet_place_of(worker->dataset, row->index);
    if (!place.strips)
        return fl_fail(&context->error, FL_ERR_DATA, "%s", place.block->fault);
    fl_status status = FL_OK;
    for (const fl_table_column *column = table->columns;
         column < table->columns + table->count && status == FL_OK; column++)
        if (fl_table_column_is_wanted(column, request))
            status = fill_column(worker, place, column, context, row);
    row->changed |= place.strips->file->has_changed;
    return status;
}

/* Where the next row of one column goes. `valid` is NULL if it has no validity. */
typedef struct target {
    uint8_t *values;
    bool *valid;
    size_t width;
} target;

static inline void copy_value(uint8_t *to, const uint8_t *from, size_t width)
{
    if (width == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (width == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, width);
}

/* Consecutive rows of a page, up to a null that the column has no place for. */
static inline uint32_t copy_rows(const fl_table_column *column, const fl_parquet_page *page, uint32_t first,
                                 uint32_t count, target to)
{
    if (!page->first_values) {
        copy_value(to.values, page->bytes + first * to.width, count * to.width);
        if (to.valid)
            memset(to.valid, true, count);
        return count;
    }
    const uint32_t *value = page->first_values + first;
    for (uint32_t i = 0; i < count; i++, to.values += to.width) {
        bool is_there = value[i + 1] > value[i];
        if (is_there)
            copy_value(to.values, page->bytes + value[i] * to.width, to.width);
        else if (to.valid && !column->classes)
            memset(to.values, 0, to.width);
        else
            return i;
        if (to.valid)
            to.valid[i] = is_there;
    }
    return count;
}

static int64_t count_classes(const fl_table_column *column, const uint8_t *labels, size_t width,
                             int64_t count)
{
    int64_t wide[256];
    for (int64_t done = 0; done < count; done += FL_COUNT_OF(wide)) {
        int64_t some = FL_MIN(count - done, (int64_t)FL_COUNT_OF(wide));
        fl_cast(wide, FL_I64, labels + (size_t)done * width, column->leaf.dtype, (size_t)some);
        for (int64_t i = 0; i < some; i++)
            if (!fl_is_class(column, wide[i]))
                return done + i;
    }
    return count;
}

/* Consecutive rows of one group. */
typedef struct stretch {
    fl_parquet_strip *strips;
    uint32_t row, count;
} stretch;

static int64_t copy_column(fl_parquet_worker *self, const fl_table_column *column, const stretch *next,
                           int64_t count, const fl_tensor *slots)
{
    fl_parquet_cursor *cursor = &self->cursors[column->values];
    const fl_tensor *slot = &slots[column->group.values];
    bool *valid = column->group.validity < 0 ? NULL : slots[column->group.validity].data;
    int64_t done = 0;
    for (uint32_t taken = 0, copied = 1; done < count && copied > 0;) {
        uint32_t row = next->row + taken;
        if (fl_parquet_cursor_seek(cursor, &next->strips[column->values], row, NULL) != FL_OK)
            break;
        row -= cursor->first_row;
        uint32_t wanted =
            (uint32_t)FL_MIN(FL_MIN(next->count - taken, cursor->row_count - row), count - done);
        const target to = { (uint8_t *)slot->data + (size_t)done * slot->size, valid ? valid + done : NULL,
                            slot->size };
        done += copied = copy_rows(column, cursor->data.page, row, wanted, to);
        if ((taken += copied) == next->count) {
            next++;
            taken = 0;
        }
    }
    return column->classes ? count_classes(column, slot->data, slot->size, done) : done;
}

int64_t fl_parquet_fill_many(fl_parquet_worker *worker, const fl_many *rows)
{
    int64_t count = rows->count;
    stretch stretches[FL_MOST_AT_ONCE], *next = stretches;
    for (int64_t i = 0; i < count; i += next++->count) {
        int64_t row = rows->are_consecutive ? rows->places[0].index + i : rows->places[i].index;
        const fl_parquet_place place = fl_parquet_place_of(worker->dataset, row);
        if (!place.strips) {
            count = i;
            break;
        }
        int64_t most = FL_MIN(count - i, place.strips->rows - place.row),
                length = rows->are_consecutive ? most : 1;
        while (length < most && rows->places[i + length].index == row + length)
            length++;
        *next = (stretch){ place.strips, place.row, (uint32_t)length };
    }
    const fl_table *table = &worker->dataset->table;
    for (int i = 0; i < table->count; i++)
        count = copy_column(worker, &table->columns[i], stretches, count, rows->slots);
    return count;
}
