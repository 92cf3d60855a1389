#include "readers/parquet/rows.h"

#define TOO_LARGE "its value is larger than the limit of 1 GiB"

/* What one page has of a row, or all of them joined. Levels are absent as in a page. */
typedef struct slice {
    size_t level_count, value_count, size;
    const uint8_t *repetitions, *definitions, *bytes;
    int64_t *offsets; /* Of strings. */
    bool lasts;
} slice;

/* From the start of one of the page's rows to the start of the next. Row -1 is what comes before the first.
 */
static fl_status take_slice(fl_parquet_cursor *cursor, int64_t row, fl_arena *scratch, slice *out,
                            fl_error *err)
{
    const fl_parquet_page *page = cursor->data.page;
    const fl_leaf *leaf = &cursor->strip->leaf->leaf;
    uint32_t level = row < 0 ? 0 : fl_parquet_first_level(page, (uint32_t)row);
    uint32_t value = row < 0 ? 0 : fl_parquet_first_value(page, (uint32_t)row);
    *out = (slice){
        .level_count = fl_parquet_first_level(page, (uint32_t)(row + 1)) - level,
        .value_count = fl_parquet_first_value(page, (uint32_t)(row + 1)) - value,
        .repetitions = page->repetitions ? page->repetitions + level : NULL,
        .definitions = page->definitions ? page->definitions + level : NULL,
    };
    if (leaf->kind == FL_LEAF_FIXED) {
        out->size = out->value_count * fl_leaf_width(leaf);
        out->bytes = out->size > 0 ? page->bytes + value * fl_leaf_width(leaf) : (const uint8_t *)"";
        return FL_OK;
    }
    if (!(out->offsets = fl_arena_alloc(scratch, (out->value_count + 1) * sizeof *out->offsets)))
        return fl_fail_memory(err);
    fl_status status = fl_parquet_cursor_strings(cursor, value, (uint32_t)out->value_count, scratch,
                                                 out->offsets, &out->bytes, err);
    out->size = status == FL_OK ? (size_t)out->offsets[out->value_count] : 0;
    out->lasts = true;
    return status;
}

/* Into `scratch`. `out` may be one of the parts. */
static fl_status join(const fl_parquet_leaf *leaf, const slice *parts, size_t count, fl_arena *scratch,
                      slice *out, fl_error *err)
{
    slice all = { .lasts = true };
    for (const slice *part = parts; part < parts + count; part++) {
        all.level_count += part->level_count;
        all.value_count += part->value_count;
        all.size += part->size;
    }
    uint8_t *repetitions = fl_arena_new(scratch, all.level_count, leaf->leaf.depth > 1);
    uint8_t *definitions = fl_arena_alloc(scratch, all.level_count),
            *bytes = fl_arena_alloc(scratch, all.size);
    all.offsets = parts->offsets ? fl_arena_new(scratch, all.value_count + 1, sizeof *all.offsets) : NULL;
    if (!repetitions || !definitions || !bytes || (parts->offsets && !all.offsets))
        return fl_fail_memory(err);
    all.repetitions = leaf->leaf.depth > 1 ? repetitions : NULL;
    all.definitions = definitions;
    all.bytes = bytes;
    int64_t *offsets = all.offsets;
    for (const slice *part = parts; part < parts + count; definitions += part++->level_count) {
        if (part->repetitions)
            repetitions = mempcpy(repetitions, part->repetitions, part->level_count);
        if (part->definitions)
            memcpy(definitions, part->definitions, part->level_count);
        else
            memset(definitions, fl_parquet_top_level(leaf), part->level_count);
        for (size_t i = 1; offsets && i <= part->value_count; i++)
            *++offsets = bytes - all.bytes + part->offsets[i];
        bytes = mempcpy(bytes, part->bytes, part->size);
    }
    *out = all;
    return FL_OK;
}

static bool may_continue(const fl_parquet_cursor *cursor)
{
    return cursor->strip->directory->may_split_rows && fl_parquet_cursor_has_next(cursor);
}

/* Add what the next pages have of a page's last row. */
static fl_status take_rest(fl_parquet_cursor *cursor, fl_arena *scratch, slice *row, fl_error *err)
{
    const fl_parquet_leaf *leaf = cursor->strip->leaf;
    slice *parts = NULL;
    size_t count = 0, size = 0;
    fl_status status = FL_OK;
    for (bool is_whole = false; status == FL_OK; is_whole = cursor->data.page->row_count > 0) {
        if ((size += row->size + row->level_count) > FL_LARGEST_CELL)
            return fl_fail(err, FL_ERR_DATA, TOO_LARGE);
        if (!(parts = fl_arena_grow(scratch, parts, count, sizeof *parts)))
            return fl_fail_memory(err);
        status = join(leaf, row, 1, scratch, &parts[count++], err);
        if (status != FL_OK || is_whole || !may_continue(cursor))
            break;
        if ((status = fl_parquet_cursor_continue(cursor, err)) != FL_OK ||
            (status = take_slice(cursor, -1, scratch, row, err)) != FL_OK)
            break;
    }
    return status == FL_OK ? join(leaf, parts, count, scratch, row, err) : status;
}

/* A repetition level is the depth of the item that starts there, and a definition level how deep it goes. */
static fl_status find_items(const fl_parquet_leaf *leaf, const slice *row, fl_arena *scratch, fl_cell *cell,
                            fl_error *err)
{
    const fl_parquet_levels *levels = &leaf->levels;
    int deepest = leaf->leaf.depth, top = fl_parquet_top_level(leaf);
    int64_t *offsets[FL_MOST_LISTS + 1], *counts = cell->counts;
    bool *present[FL_MOST_LISTS + 1];
    if (row->level_count * (size_t)deepest * sizeof(int64_t) > FL_LARGEST_CELL)
        return fl_fail(err, FL_ERR_DATA, TOO_LARGE);
    for (int depth = 0; depth <= deepest; depth++) {
        size_t most = depth > 0 ? row->level_count : 1;
        cell->offsets[depth] = offsets[depth] = fl_arena_alloc(scratch, (most + 1) * sizeof(int64_t));
        cell->present[depth] = present[depth] = fl_arena_alloc(scratch, most);
        if (!offsets[depth] || !present[depth])
            return fl_fail_memory(err);
    }
    int reached = 0;
    for (size_t i = 0; i < row->level_count; i++) {
        int depth = i == 0 ? 0 : row->repetitions ? row->repetitions[i] : 1;
        int level = row->definitions ? row->definitions[i] : top;
        if (depth > reached || level < levels->exists[depth] || (depth == 0 && i > 0))
            return fl_fail(err, FL_ERR_DATA, "a page's levels are damaged");
        for (; depth <= deepest && level >= levels->exists[depth]; reached = depth++) {
            offsets[depth][counts[depth]] = counts[depth + 1];
            present[depth][counts[depth]++] = level >= levels->present[depth];
        }
    }
    for (int depth = 0; depth <= deepest; depth++)
        offsets[depth][counts[depth]] = counts[depth + 1];
    return FL_OK;
}

/* Only values that are not null are stored, so the others need room made for them. */
static fl_status spread_values(const fl_leaf *leaf, const slice *row, fl_arena *scratch, fl_cell *cell,
                               fl_error *err)
{
    size_t count = (size_t)cell->counts[leaf->depth], width = fl_leaf_width(leaf);
    const bool *present = cell->present[leaf->depth];
    if (row->offsets) {
        int64_t *offsets = (int64_t *)cell->offsets[leaf->depth];
        for (size_t i = 0, taken = 0; i <= count; taken += i < count && present[i], i++)
            offsets[i] = row->offsets[taken];
        return FL_OK;
    }
    if (count == row->value_count)
        return FL_OK;
    if (count * width > FL_LARGEST_CELL)
        return fl_fail(err, FL_ERR_DATA, TOO_LARGE);
    uint8_t *values = fl_arena_new(scratch, count, width);
    if (!values)
        return fl_fail_memory(err);
    for (size_t i = 0, taken = 0; i < count; i++)
        if (present[i])
            memcpy(values + i * width, row->bytes + taken++ * width, width);
    cell->values = values;
    cell->lasts = true;
    return FL_OK;
}

fl_status fl_parquet_read_cell(fl_parquet_cursor *cursor, fl_parquet_strip *strip, uint32_t row,
                               fl_arena *scratch, fl_cell *cell, fl_error *err)
{
    slice own;
    fl_status status = fl_parquet_cursor_seek(cursor, strip, row, err);
    row -= cursor->first_row;
    if (status == FL_OK)
        status = take_slice(cursor, row, scratch, &own, err);
    if (status == FL_OK && row + 1 == cursor->data.page->row_count && may_continue(cursor))
        status = take_rest(cursor, scratch, &own, err);
    if (status != FL_OK)
        return status;
    const fl_leaf *leaf = &strip->leaf->leaf;
    *cell = (fl_cell){ .values = own.bytes, .lasts = own.lasts };
    if (leaf->depth <= 1 && own.value_count == own.level_count) {
        cell->counts[0] = 1;
        cell->counts[leaf->depth] = (int64_t)own.value_count;
        cell->offsets[leaf->depth] = own.offsets;
    } else if ((status = find_items(strip->leaf, &own, scratch, cell, err)) == FL_OK) {
        status = spread_values(leaf, &own, scratch, cell, err);
    }
    cell->counts[leaf->depth + 1] = (int64_t)own.size;
    return status;
}

int fl_parquet_null_depth(const fl_parquet_leaf *leaf, int level)
{
    for (int depth = 0; depth <= leaf->leaf.depth; depth++)
        if (level >= leaf->levels.exists[depth] && level < leaf->levels.present[depth])
            return depth;
    return -1;
}
