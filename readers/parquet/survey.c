#include "readers/parquet/survey.h"

#include "base/threads.h"
#include "formats/codecs.h"
#include "readers/parquet/rows.h"

enum {
    /* Of inflated pages, for each column and for all. */
    MOST_BYTES = 16 << 20,
    MOST_BYTES_IN_ALL = 128 << 20
};

typedef struct survey {
    const fl_parquet_dataset *dataset;
    fl_table_column *column;
    fl_parquet_cursor cursor;
    int64_t bytes_left;
} survey;

/* A file's `bytes` may be null for its `path` to take their place, so there only a null struct counts. */
static unsigned nulls_at(const fl_table_column *column, const fl_parquet_leaf *leaf, uint64_t levels)
{
    unsigned nulls = 0;
    int end = column->paths >= 0 ? leaf->levels.parent : fl_parquet_top_level(leaf);
    for (int level = 0; level < end; level++)
        if (levels >> level & 1 && fl_parquet_null_depth(leaf, level) >= 0)
            nulls |= 1U << fl_parquet_null_depth(leaf, level);
    return nulls;
}

static fl_status look_at_pages(survey *self, fl_parquet_strip *strip, unsigned possible, fl_error *err)
{
    fl_parquet_cursor *cursor = &self->cursor;
    double inflation = (double)strip->chunk.inflated_size / (double)FL_MAX(strip->chunk.size, 1);
    for (bool is_first = true; self->bytes_left > 0 && possible & ~self->column->nulls &&
                               (is_first || fl_parquet_cursor_has_next(cursor));
         is_first = false) {
        fl_status status = is_first ? fl_parquet_cursor_seek(cursor, strip, 0, err)
                                    : fl_parquet_cursor_continue(cursor, err);
        if (status != FL_OK)
            return status;
        const fl_parquet_page *page = cursor->data.page;
        uint64_t levels = 0;
        for (uint32_t i = 0; page->definitions && i < page->level_count; i++)
            levels |= UINT64_C(1) << page->definitions[i];
        self->column->nulls |= nulls_at(self->column, strip->leaf, levels);
        self->bytes_left -=
            (int64_t)FL_MIN(cursor->data.entry->size * inflation + page->level_count, MOST_BYTES);
    }
    return FL_OK;
}

static fl_status find_nulls(survey *self, fl_parquet_strip *group, fl_error *err)
{
    fl_table_column *column = self->column;
    fl_parquet_strip *strip = &group[column->values];
    const fl_parquet_chunk *chunk = &strip->chunk;
    if (chunk->null_count == 0 || (column->paths >= 0 && group[column->paths].chunk.null_count == 0))
        return FL_OK;
    unsigned possible = nulls_at(column, strip->leaf, chunk->levels_used ? chunk->levels_used : UINT64_MAX);
    if (!chunk->levels_used && (chunk->null_count < 0 || column->leaf.depth > 0 || column->paths >= 0))
        return look_at_pages(self, strip, possible, err);
    column->nulls |= possible;
    return FL_OK;
}

static fl_status look_for_image(survey *self, fl_parquet_strip *strip, fl_error *err)
{
    fl_arena scratch = { 0 };
    fl_cell cell;
    fl_status status = fl_parquet_read_cell(&self->cursor, strip, 0, &scratch, &cell, err);
    self->column->holds_images =
        status == FL_OK &&
        fl_image_is_evident(cell.values, (size_t)cell.counts[self->column->leaf.depth + 1]);
    fl_arena_free(&scratch);
    return status;
}

/* Damage is left for the rows to report. */
static fl_status survey_column(void *argument, int64_t number, fl_error *err)
{
    const fl_parquet_dataset *dataset = argument;
    fl_record_storage *storage = &dataset->index->storage;
    fl_parquet_reader reader = { storage, { storage->environment } };
    fl_table_column *column = &dataset->table.columns[number];
    fl_parquet_pins pins = { 0 };
    survey self = {
        dataset, column, { &reader, &pins }, FL_MIN(MOST_BYTES, MOST_BYTES_IN_ALL / dataset->table.count)
    };
    bool may_hold_images = column->leaf.kind == FL_LEAF_BYTES && !column->holds_images;
    fl_status status = FL_OK;
    for (int i = 0; i < dataset->index->listing.count && status == FL_OK; i++) {
        const fl_parquet_file *file = &dataset->files[i];
        for (int64_t j = 0; j < file->group_count && status == FL_OK; j++, may_hold_images = false) {
            fl_parquet_strip *group = fl_parquet_group(dataset, file, j);
            status = find_nulls(&self, group, err);
            if (status == FL_OK && may_hold_images)
                status = look_for_image(&self, &group[column->values], err);
            status = status == FL_ERR_DATA && !reader.read_failed ? FL_OK : status;
        }
        status = fl_cannot("read", file->listed->object->path, status, err);
    }
    fl_parquet_cursor_free(&self.cursor);
    fl_parquet_reader_rest(&reader);
    return status;
}

fl_status fl_parquet_survey(fl_parquet_dataset *dataset, fl_error *err)
{
    return fl_parallel_try(dataset->index->storage.environment->workers, dataset->table.count, survey_column,
                           dataset, err);
}
