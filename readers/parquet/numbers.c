#include "readers/parquet/numbers.h"

#include "readers/table/cell.h"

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

/* Consecutive rows of one group, and the number of the first among those that were asked for. */
typedef struct stretch {
    fl_parquet_strip *strips;
    uint32_t row, count, number;
} stretch;

/* Returns `sound`, or the number of an earlier row that it could not copy. */
static int64_t copy_stretch(fl_parquet_cursor *cursor, const fl_table_column *column, stretch rest,
                            target start, int64_t sound)
{
    while (rest.count > 0 && rest.number < sound) {
        if (fl_parquet_cursor_seek(cursor, &rest.strips[column->values], rest.row, NULL) != FL_OK)
            return rest.number;
        uint32_t first = rest.row - cursor->first_row, wanted = FL_MIN(rest.count, cursor->row_count - first);
        const target to = { start.values + rest.number * start.width,
                            start.valid ? start.valid + rest.number : NULL, start.width };
        uint32_t copied = copy_rows(column, cursor->data.page, first, wanted, to);
        if (copied < wanted)
            return FL_MIN(rest.number + copied, sound);
        rest = (stretch){ rest.strips, rest.row + copied, rest.count - copied, rest.number + copied };
    }
    return sound;
}

/* The numbers of shuffled rows, in an order that has those of one page together: a radix sort of their high
 * bits. */
static void sort_roughly(const fl_many *rows, uint16_t *numbers)
{
    enum {
        IGNORED_BITS = 8,
        DIGITS = 256
    };
    uint64_t differing = 0;
    bool is_sorted = true;
    for (int64_t i = 0; i < rows->count; i++) {
        numbers[i] = (uint16_t)i;
        differing |= (uint64_t)(rows->places[i].index ^ rows->places[0].index);
        is_sorted &= i == 0 || rows->places[i - 1].index <= rows->places[i].index;
    }
    for (int shift = IGNORED_BITS; !is_sorted && shift < 64 && differing >> shift; shift += 8) {
        uint16_t starts[DIGITS + 1] = { 0 }, before[FL_MOST_AT_ONCE];
        memcpy(before, numbers, (size_t)rows->count * sizeof *numbers);
        for (int64_t i = 0; i < rows->count; i++)
            starts[(uint8_t)(rows->places[i].index >> shift) + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (int64_t i = 0; i < rows->count; i++)
            numbers[starts[(uint8_t)(rows->places[before[i]].index >> shift)]++] = before[i];
    }
}

/* Returns the end of the stretches. `sound` becomes the number of the first row that is in none. */
static stretch *find_stretches(const fl_parquet_dataset *dataset, const fl_many *rows, stretch *next,
                               int64_t *sound)
{
    uint16_t numbers[FL_MOST_AT_ONCE];
    if (!rows->are_consecutive)
        sort_roughly(rows, numbers);
    fl_parquet_strip *group = NULL;
    int64_t group_start = 0;
    for (int64_t i = 0, length; i < rows->count; i += length) {
        int64_t number = rows->are_consecutive ? i : numbers[i];
        int64_t row = rows->are_consecutive ? rows->places[0].index + i : rows->places[number].index;
        if (!group || (uint64_t)(row - group_start) >= group->rows) {
            const fl_parquet_place place = fl_parquet_place_of(dataset, row);
            group = place.strips;
            group_start = row - place.row;
        }
        int64_t most = group ? FL_MIN(rows->count - i, group_start + group->rows - row) : 1;
        length = rows->are_consecutive ? most : 1;
        while (length < most && numbers[i + length] == number + length &&
               rows->places[number + length].index == row + length)
            length++;
        if (group)
            *next++ = (stretch){ group, (uint32_t)(row - group_start), (uint32_t)length, (uint32_t)number };
        else
            *sound = FL_MIN(*sound, number);
    }
    return next;
}

int64_t fl_parquet_fill_many(fl_parquet_worker *worker, const fl_many *rows)
{
    const fl_table *table = &worker->dataset->table;
    int64_t sound = rows->count;
    stretch stretches[FL_MOST_AT_ONCE], *end = find_stretches(worker->dataset, rows, stretches, &sound);
    for (const fl_table_column *column = table->columns; column < table->columns + table->count; column++) {
        const fl_tensor *slot = &rows->slots[column->group.values];
        const target start = { slot->data,
                               column->group.validity < 0 ? NULL : rows->slots[column->group.validity].data,
                               slot->size };
        for (const stretch *each = stretches; each < end; each++)
            sound = copy_stretch(&worker->cursors[column->values], column, *each, start, sound);
        if (column->classes)
            sound = count_classes(column, slot->data, slot->size, sound);
    }
    return sound;
}
