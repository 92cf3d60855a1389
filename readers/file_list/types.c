/* Which type a column's cells show. Where they show two, the job must say. */
#include "readers/file_list/column.h"

#include <math.h>
#include <string.h>

enum {
    HALF_WORDS_OF_A_SENTENCE = 5
};

/* Whether float32 gives back each cell's number to its last digit, as it does 0.1 and not 1700000000.25. */
static bool fits_float32(const fl_column_text *text)
{
    for (int64_t i = 0; i < text->count; i++) {
        const char *cell = text->cells[i];
        double number, last_place = 1;
        if (!fl_cell_as_float(cell, text->has_decimal_comma, &number) || number == 0 || !isfinite(number))
            continue;
        int digits = 0, significant = 0;
        for (; *cell && *cell != 'e' && *cell != 'E'; cell++) {
            digits += *cell >= (digits > 0 ? '0' : '1') && *cell <= '9';
            significant = *cell >= '1' && *cell <= '9' ? digits : significant;
        }
        while (last_place > fabs(number))
            last_place /= 10;
        while (last_place * 10 <= fabs(number))
            last_place *= 10;
        while (--significant > 0)
            last_place /= 10;
        if (fabs((double)(float)number - number) > last_place / 2)
            return false;
    }
    return true;
}

static bool is_named(const fl_column_text *text, const char *pattern)
{
    return fl_heading_matches(text->name, pattern, &text->list->temporary);
}

static bool holds_labels(const fl_column_text *text)
{
    return is_named(text, "*@(label|class|categor|tags|target)*");
}

/* "1,10" may be two labels. Spreadsheets that write a decimal comma put semicolons between the cells. */
static bool has_decimal_comma(const fl_column_text *text)
{
    fl_cell_type type = text->params->type;
    bool may_have = type == FL_CELL_FLOAT32 || type == FL_CELL_FLOAT64 ||
                    (text->list->delimiter == ';' && (type != FL_CELL_AUTO || !holds_labels(text)));
    for (int64_t i = 0; may_have && i < text->count; i++)
        if (fl_cell_may_have_decimal_comma(text->cells[i]))
            return true;
    return false;
}

/* How many cells have each form. */
typedef struct census {
    int64_t missing, truths, numbers, odd_numbers, words;
    int64_t first_too_long; /* Of a whole number that no integer type holds, or -1. */
    bool has_fraction, has_point, is_wide;
} census;

static census take_census(const fl_column_text *text)
{
    census found = { .first_too_long = -1 };
    for (int64_t i = 0, whole; i < text->count; i++) {
        const char *cell = text->cells[i];
        if (fl_cell_as_whole(cell, text->has_decimal_comma, &whole)) {
            found.numbers++;
            found.has_point |= !fl_cell_is_digits(cell);
            found.is_wide |= whole != (int32_t)whole;
        } else if (fl_cell_as_float(cell, text->has_decimal_comma, &(double){ 0 })) {
            found.numbers++;
            found.has_fraction |= !fl_cell_is_digits(cell);
            found.first_too_long =
                found.first_too_long < 0 && fl_cell_is_digits(cell) ? i : found.first_too_long;
        } else if (fl_cell_is_missing(cell)) {
            found.missing++;
        } else if (fl_cell_as_truth(cell, &(bool){ false })) {
            found.truths++;
        } else {
            ++*(fl_cell_looks_numeric(cell) ? &found.odd_numbers : &found.words);
        }
    }
    return found;
}

static fl_status choose_number_type(const fl_column_text *text, const census *found, fl_cell_type *type)
{
    if (found->first_too_long >= 0 && !found->has_fraction)
        return fl_column_refuse(text, found->first_too_long, "is too large for int64",
                                "give the column the type string, class or float64");
    /* As in pandas, a gap makes floats of integers. Among labels it stays an error, since NaN is no class. */
    bool has_gaps = found->missing > 0 && (found->has_point || !holds_labels(text));
    bool must_be_exact = !found->has_fraction || text->list->environment->writing != FL_WRITES_NOTHING;
    if (found->has_fraction || has_gaps)
        *type = must_be_exact && !fits_float32(text) ? FL_CELL_FLOAT64 : FL_CELL_FLOAT32;
    else
        *type = found->is_wide ? FL_CELL_INT64 : FL_CELL_INT32;
    return FL_OK;
}

/* Chinese and Japanese have no spaces, and about two characters to a word. */
static int64_t count_half_words(const char *cell)
{
    int64_t halves = *cell && (unsigned char)*cell < 0xe3 ? 2 : 0;
    for (const unsigned char *at = (const unsigned char *)cell; *at; at++)
        halves += *at == ' ' ? 2 * (at[1] != ' ') : *at >= 0xe3 && *at <= 0xe9;
    return halves;
}

/* Names are short, or else they come again and again. */
static bool is_free_text(const fl_column_text *text, const census *found)
{
    if (text->starts || found->words < found->numbers + found->odd_numbers)
        return false;
    if (!holds_labels(text) &&
        is_named(
            text,
            "*@(text|caption|sentence|description|prompt|question|comment|transcript?(ion))?(s)?(_)?([0-9])"))
        return true;
    int64_t filled = text->count - found->missing, halves = 0;
    for (int64_t i = 0; i < text->count; i++)
        halves += count_half_words(text->cells[i]);
    return filled > 0 && halves >= filled * HALF_WORDS_OF_A_SENTENCE &&
           2 * fl_count_distinct(text->cells, text->count, &text->list->temporary) > filled;
}

/* "911" is a name among "Boxster" and "Cayenne", but "unknown" among ages is a fault. */
static bool has_more_names_than_numbers(const fl_column_text *text)
{
    fl_arena *arena = &text->list->temporary;
    const char **sorted = fl_arena_new(arena, (size_t)text->count, sizeof *sorted);
    int64_t names = 0, numbers = 0;
    for (int64_t i = 0; sorted && i < text->count; i++) {
        const char *cell = text->cells[i];
        if (fl_cell_looks_numeric(cell) || fl_cell_as_float(cell, false, &(double){ 0 }))
            sorted[text->count - ++numbers] = cell;
        else if (!fl_cell_is_missing(cell))
            sorted[names++] = cell;
    }
    return sorted && fl_count_distinct(sorted, names, arena) >
                         fl_count_distinct(sorted + text->count - numbers, numbers, arena);
}

static fl_status infer_type(const fl_column_text *text, fl_cell_type *type)
{
    const census found = take_census(text);
    bool has_names = found.words + found.truths > 0, has_numbers = found.numbers + found.odd_numbers > 0;
    if (found.words > 0 && !text->starts && fl_cells_name_files(text->cells, text->count, text->list))
        *type = FL_CELL_FILE;
    else if (found.truths > 0 && found.truths + found.missing == text->count)
        *type = FL_CELL_BOOL;
    else if (found.words > 0 && is_free_text(text, &found))
        *type = FL_CELL_STRING;
    else if (has_names && (!has_numbers || has_more_names_than_numbers(text)))
        *type = FL_CELL_CLASS;
    else
        return choose_number_type(text, &found, type);
    return FL_OK;
}

fl_status fl_column_choose_type(fl_column_text *text, fl_cell_type *type)
{
    const fl_list_column_params *params = text->params;
    *type = params->classes.count > 0 ? FL_CELL_CLASS
            : params->pattern         ? FL_CELL_FILE
                                      : (fl_cell_type)params->type;
    text->has_decimal_comma = has_decimal_comma(text);
    fl_status status = *type == FL_CELL_AUTO ? infer_type(text, type) : FL_OK;
    return text->list->temporary.failed ? fl_fail_memory(text->err) : status;
}
