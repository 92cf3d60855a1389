/* What one cell's text can be. The spellings are those that pandas reads. */
#include "readers/file_list/list.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

static bool is_among(const char *cell, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*cell == *words[i] && strcmp(cell, words[i]) == 0)
            return true;
    return false;
}

bool fl_cell_is_missing(const char *cell)
{
    static const char *const marks[] = { "",         "NaN",    "nan",     "-NaN",    "-nan",    "NA",   "N/A",
                                         "n/a",      "<NA>",   "NULL",    "null",    "None",    "#N/A", "#NA",
                                         "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN" };
    return is_among(cell, marks, FL_COUNT_OF(marks));
}

bool fl_cell_is_failed_formula(const char *cell)
{
    static const char *const marks[] = { "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!" };
    return is_among(cell, marks, FL_COUNT_OF(marks));
}

bool fl_cell_as_truth(const char *cell, bool *out)
{
    *out = strcasecmp(cell, "true") == 0;
    return *out || strcasecmp(cell, "false") == 0;
}

bool fl_cell_as_float(const char *cell, bool has_decimal_comma, double *out)
{
    const char *bare = cell + (*cell == '-' || *cell == '+');
    if (strcasecmp(bare, "inf") == 0 || strcasecmp(bare, "infinity") == 0) {
        *out = *cell == '-' ? -INFINITY : INFINITY;
        return true;
    }
    char copy[128];
    const char *comma = has_decimal_comma ? strchr(cell, ',') : NULL;
    if (strpbrk(cell, "xX") || (has_decimal_comma && (strchr(cell, '.') || strlen(cell) >= sizeof copy)))
        return false;
    if (comma) {
        memcpy(copy, cell, strlen(cell) + 1);
        copy[comma - cell] = '.';
    }
    return fl_value_as_float(&(fl_value){ FL_VALUE_PLAIN, .text = comma ? copy : cell }, out);
}

bool fl_cell_as_whole(const char *cell, bool has_decimal_comma, int64_t *out)
{
    double number;
    if (fl_value_as_int(&(fl_value){ FL_VALUE_PLAIN, .text = cell }, out))
        return true;
    if (!fl_cell_as_float(cell, has_decimal_comma, &number) || fabs(number) >= 0x1p53)
        return false;
    *out = (int64_t)number;
    return number == (double)*out;
}

bool fl_cell_is_digits(const char *cell)
{
    cell += *cell == '-' || *cell == '+';
    return *cell && cell[strspn(cell, DIGITS)] == '\0';
}

bool fl_cell_may_have_decimal_comma(const char *cell)
{
    double number;
    const char *comma = strchr(cell, ',');
    return comma && fl_cell_as_float(cell, true, &number) &&
           (strspn(comma + 1, DIGITS) != 3 || fabs(number) < 1);
}

#define SIGNS "%$()=\" \u00a0\u202f\u2212\u20ac\u00a3"

bool fl_cell_looks_numeric(const char *cell)
{
    const char *digits = cell + strspn(cell, SIGNS "+-.");
    if (!isdigit((unsigned char)*digits))
        return false;
    /* A minus starts a number. Between two it makes a range or a date. */
    for (const char *at = digits; (at += strspn(at, SIGNS DIGITS ".,';|"))[0]; at++)
        if (*at != '-' || !strchr(" ,;|", at[-1]) || !isdigit((unsigned char)at[1]))
            return false;
    return true;
}

bool fl_heading_matches(const char *heading, const char *pattern, fl_arena *arena)
{
    const size_t longest = 100; /* The time grows quickly with the length. */
    errno = 0;
    bool matches = strlen(heading) <= longest && fnmatch(pattern, heading, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    arena->failed |= errno == ENOMEM;
    return matches;
}

const char *fl_cell_extension(const char *cell)
{
    const char *dot = strrchr(cell, '.');
    size_t letters = 0, length = 0;
    for (; dot && isalnum((unsigned char)dot[1 + length]); length++)
        letters += isalpha((unsigned char)dot[1 + length]) != 0;
    return letters > 0 && length <= strlen("parquet") && !dot[1 + length] ? dot : NULL;
}
