/* The source: rows of a table that the program holds in Arrow's layout. */
#include <inttypes.h>
#include <stdio.h>

#include "formats/codecs.h"
#include "readers/arrow/cells.h"
#include "readers/arrow/digest.h"

#define NULLS_ARE_KNOWN (1U << 31)

typedef struct arrow_params {
    fl_texts columns, nullable;
} arrow_params;

typedef struct arrow_source {
    fl_source source;
    fl_source_methods methods;
    fl_environment *environment;
    const fl_arrow_batches *all;
    fl_table table;
    fl_hash *content; /* Zero until it is asked for. */
} arrow_source;

typedef struct located {
    const struct ArrowArray *batch;
    int64_t row;
} located;

static located locate(const arrow_source *self, int64_t row)
{
    const struct ArrowArray *batch = fl_arrow_locate(self->all, &row);
    return (located){ batch, row };
}

static fl_status read_leaf(const arrow_source *self, located at, int leaf, bool wants_values,
                           fl_context *context, fl_cell *cell)
{
    fl_status status = fl_arrow_read_cell(self->all->leaves.routes[leaf], at.batch, at.row, wants_values,
                                          &context->scratch, cell, &context->error);
    if (status != FL_OK)
        fl_error_prefix(&context->error, "cannot read column '%s'", self->all->leaves.leaves[leaf].name);
    return status;
}

static fl_status fill_column(const arrow_source *self, located at, const fl_table_column *column,
                             fl_context *context, fl_row *row)
{
    fl_cell cell, paths;
    fl_status status = read_leaf(self, at, column->values, true, context, &cell);
    bool names_files = status == FL_OK && column->paths >= 0 && cell.present[column->leaf.depth];
    if (names_files)
        status = read_leaf(self, at, column->paths, true, context, &paths);
    if (names_files && status == FL_OK)
        status = fl_cell_read_files(column, &cell, &paths, NULL, self->environment, context, row);
    return status == FL_OK ? fl_cell_fill(column, &cell, context, row) : status;
}

static fl_status arrow_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const arrow_source *self = (const arrow_source *)source;
    fl_status status = fl_row_begin(source, request, context, row);
    if (status != FL_OK)
        return status;
    const located at = locate(self, row->index);
    for (int i = 0; i < self->table.count && status == FL_OK; i++)
        if (fl_table_column_is_wanted(&self->table.columns[i], request))
            status = fill_column(self, at, &self->table.columns[i], context, row);
    if (status != FL_OK && status != FL_ERR_NO_MEMORY && status != FL_ERR_CANCELLED)
        fl_row_blame(row, &context->error);
    return status;
}

/* Of a column that lies right in its batch. Returns how many of the rows are sound. */
static int64_t copy_numbers(const arrow_source *self, const fl_table_column *column, const located *rows,
                            int64_t count, char *to)
{
    const fl_arrow_step *field = self->all->leaves.routes[column->values].steps;
    size_t width = fl_leaf_width(&column->leaf);
    for (int64_t i = 0; i < count; i++, to += width) {
        const struct ArrowArray *values = rows[i].batch->children[field->number];
        int64_t item = rows[i].batch->offset + rows[i].row, label = 0;
        if (item >= values->length)
            return i;
        const char *from = (const char *)values->buffers[1] + (size_t)(values->offset + item) * width;
        if (width == sizeof(int64_t))
            memcpy(to, from, sizeof(int64_t));
        else if (width == sizeof(int32_t))
            memcpy(to, from, sizeof(int32_t));
        else
            memcpy(to, from, width);
        if (column->classes)
            fl_cast(&label, FL_I64, to, column->leaf.dtype, 1);
        if (column->classes && !fl_is_class(column, label))
            return i;
    }
    return count;
}

static int64_t arrow_get_many(fl_source *source, fl_many *many, fl_context *context)
{
    const arrow_source *self = (const arrow_source *)source;
    located rows[FL_MOST_AT_ONCE];
    int64_t count = many->count;
    for (int64_t i = 0; i < count; i++)
        rows[i] = locate(self, many->are_consecutive ? many->places[0].index + i : many->places[i].index);
    for (int i = 0; i < self->table.count; i++)
        count = copy_numbers(self, &self->table.columns[i], rows, count, many->slots[i].data);
    return count;
}

static fl_status arrow_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const arrow_source *)source)->all->rows);
    return FL_OK;
}

/* Each plan takes it anew, since a table may lie on arrays that their owner can write to. */
static void find_content(const arrow_source *self)
{
    fl_arena arena = { 0 };
    const fl_mappings mappings = fl_mappings_find(&arena);
    for (const fl_table_column *column = self->table.columns;
         column < self->table.columns + self->table.count; column++) {
        fl_arrow_hash_leaf(self->all, column->values, &mappings, self->content);
        if (column->paths >= 0)
            fl_arrow_hash_leaf(self->all, column->paths, &mappings, self->content);
    }
    fl_arena_free(&arena);
}

static void arrow_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const arrow_source *self = (const arrow_source *)source;
    fl_table_hash(&self->table, hash);
    if (kind == FL_IDENTITY_SETTINGS)
        return;
    fl_hash_number(hash, self->all->rows);
    fl_hash_bytes(hash, &self->all->of_picks, sizeof(fl_hash));
    if (kind == FL_IDENTITY_LISTING)
        return;
    if (fl_hash_equal(*self->content, (fl_hash){ 0 }))
        find_content(self);
    fl_hash_bytes(hash, self->content, sizeof(fl_hash));
}

static void arrow_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    int64_t rows = ((const arrow_source *)source)->all->rows;
    if (index < 0)
        snprintf(text, capacity, "an Arrow table of %" PRId64 " rows", rows);
    else
        snprintf(text, capacity, "the Arrow table, row %" PRId64, index);
}

/* A bit for each depth at which some batch may have a null. */
static unsigned possible_nulls(const fl_arrow_batches *all, int leaf)
{
    const fl_arrow_route route = all->leaves.routes[leaf];
    unsigned nulls = 0;
    for (int64_t i = 0; i < all->count; i++) {
        const struct ArrowArray *array = &all->batches[i].array;
        for (int at = 0, depth = 0; at < route.count; at++) {
            nulls |= (unsigned)fl_arrow_may_have_nulls(array) << depth;
            depth += route.steps[at].layout > FL_ARROW_DICTIONARY;
            array = at + 1 < route.count ? fl_arrow_descend(&route.steps[at], array) : NULL;
        }
    }
    return nulls;
}

/* A file's `bytes` may be null for its `path` to take their place. A damaged row is the run's to report. */
static unsigned nulls_in_row(const arrow_source *self, const fl_table_column *column, int64_t row,
                             fl_context *context)
{
    const located at = locate(self, row);
    int last = column->leaf.depth;
    fl_cell cell, paths;
    if (read_leaf(self, at, column->values, false, context, &cell) != FL_OK)
        return 0;
    unsigned nulls = 0;
    for (int depth = 0; depth < last + (column->paths < 0); depth++)
        nulls |= (unsigned)(cell.present[depth] != NULL) << depth;
    if (column->paths < 0 || !cell.present[last] ||
        read_leaf(self, at, column->paths, false, context, &paths) != FL_OK)
        return nulls;
    for (int64_t i = 0; i < FL_MIN(cell.counts[last], paths.counts[last]); i++)
        nulls |= (unsigned)(!fl_cell_has(&cell, last, i) && !fl_cell_has(&paths, last, i)) << last;
    return nulls;
}

/* Only the rows that are read count, so a column whose nulls were filtered out has none. */
static fl_status find_nulls(const arrow_source *self, fl_table_column *column, fl_context *context)
{
    unsigned nulls = self->all->nulls[column->values], possible = 0;
    if (!(nulls & NULLS_ARE_KNOWN))
        possible = possible_nulls(self->all, column->values) &
                   (column->paths < 0 ? ~0U : possible_nulls(self->all, column->paths));
    for (int64_t row = 0; possible & ~nulls && row < self->all->rows; row++) {
        fl_arena_reset(&context->scratch);
        nulls |= nulls_in_row(self, column, row, context);
        if (context->scratch.failed)
            return fl_fail_memory(&context->error);
    }
    self->all->nulls[column->values] = nulls | NULLS_ARE_KNOWN;
    column->nulls |= nulls & ~NULLS_ARE_KNOWN;
    /* A null list is empty, so the lists around it have no one length. */
    for (int depth = 1; depth < column->leaf.depth; depth++)
        column->leaf.lengths[depth] *= !(nulls >> depth & 1);
    return FL_OK;
}

static fl_status survey(const arrow_source *self, fl_table_column *column, fl_context *context)
{
    fl_cell cell;
    if (column->leaf.kind == FL_LEAF_BYTES && !column->holds_images && self->all->rows > 0 &&
        read_leaf(self, locate(self, 0), column->values, true, context, &cell) == FL_OK)
        column->holds_images = fl_image_is_evident(cell.values, (size_t)cell.counts[column->leaf.depth + 1]);
    return context->scratch.failed ? fl_fail_memory(&context->error) : find_nulls(self, column, context);
}

static bool has_only_numbers(const arrow_source *self)
{
    bool is_so = self->source.schema.count == self->table.count;
    for (int i = 0; i < self->table.count && is_so; i++) {
        int leaf = self->table.columns[i].values;
        const fl_arrow_route route = self->all->leaves.routes[leaf];
        is_so = route.count == 2 && route.steps[0].layout == FL_ARROW_STRUCT &&
                route.steps[1].layout == FL_ARROW_FIXED && self->all->nulls[leaf] == NULLS_ARE_KNOWN;
    }
    return is_so;
}

static fl_status choose_columns(arrow_source *self, const arrow_params *p, fl_error *err)
{
    const fl_arrow_leaves *leaves = &self->all->leaves;
    const fl_table_contents contents = { "the Arrow table", leaves->count, leaves->leaves,
                                         self->all->features };
    fl_status status = fl_table_choose(&contents, p->columns, self->environment, &self->table, err);
    fl_context context = { 0 };
    self->source.is_in_memory = true;
    for (int i = 0; i < self->table.count && status == FL_OK; i++)
        if ((status = survey(self, &self->table.columns[i], &context)) != FL_OK)
            fl_fail_with(err, status, &context.error);
    fl_context_free(&context);
    return status == FL_OK
               ? fl_table_describe(&self->table, p->nullable, &self->environment->arena, &self->source, err)
               : status;
}

static fl_status arrow_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                            fl_source **out, fl_error *err)
{
    static const fl_reader reader = { .describe = arrow_describe };
    arrow_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    fl_hash *content = fl_arena_new(&environment->arena, 1, sizeof *content);
    if (!self || !content)
        return fl_fail_memory(err);
    *self = (arrow_source){ { &self->methods, &reader, .counted = true, .is_in_snapshot = true },
                            { .get = arrow_get, .reach = arrow_reach, .identity = arrow_identity },
                            environment,
                            .content = content };
    *out = &self->source;
    fl_status status = fl_arrow_batches_of(environment, &self->all, err);
    if (status == FL_OK)
        status = choose_columns(self, params, err);
    if (status == FL_OK && has_only_numbers(self))
        self->methods.get_many = arrow_get_many;
    return status;
}

const fl_def fl_source_arrow = {
    .role = FL_ROLE_SOURCE,
    .name = "arrow",
    .summary = "Read the rows of a table that the program holds in Arrow; see fl_snapshot_from_arrow().",
    .matches = "pyarrow's Table.to_pylist, exactly",
    .version = 1,
    .params = (const fl_param[]){ FL_PARAM_TABLE_COLUMNS(arrow_params),
                                  FL_PARAM_TABLE_NULLABLE(arrow_params),
                                  { 0 } },
    .open = arrow_open,
};
