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
            self->cursors[i] = (fl_parquet_cursor){ &self->reader, &self->pins[i % FL_PARQUET_HELD_LEAVES] };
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
