/* Which line of a list is its header. That a line names no file proves nothing, since its file may be
 * missing. */
#include "readers/file_list/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"

/* The rows that a line is compared with. */
typedef struct body {
    const fl_csv_row *first;
    int file_field; /* -1 if none of the leading rows names a file. */
} body;

typedef enum field_form {
    WORDS,
    NUMBERS,
    FILE_NAMES
} field_form;

typedef enum verdict {
    UNCLEAR,
    IS_ROW,
    IS_HEADER
} verdict;

static bool is_value(const char *cell)
{
    return fl_cell_as_float(cell, false, &(double){ 0 }) || fl_cell_looks_numeric(cell) ||
           fl_cell_as_truth(cell, &(bool){ false });
}

static field_form form_of(body rows, int field)
{
    int filled = 0, numbers = 0, names = 0;
    const fl_csv_row *row = rows.first;
    for (int i = 0; row && i < FL_LEADING_ROWS; i++, row = row->next) {
        const char *cell = fl_csv_cell(row, field);
        filled += !fl_cell_is_missing(cell);
        numbers += is_value(cell);
        names += fl_cell_extension(cell) != NULL;
    }
    return filled == 0 ? WORDS : numbers == filled ? NUMBERS : 2 * names > filled ? FILE_NAMES : WORDS;
}

/* Such as "image_id" or "File Name". */
static bool is_heading_of_files(const fl_table_loader *loader, const char *cell)
{
    return fl_heading_matches(cell, "+(file|path|image|img|photo|name|id|index|[-_. ])", loader->arena);
}

static bool is_named_in_job(const char *cell, fl_nodes columns)
{
    for (int i = 0; i < columns.count && !is_value(cell); i++) {
        const char *from = ((const fl_list_column_params *)columns.nodes[i].params)->from;
        const char *name = from && !fl_cell_is_digits(from) ? from : columns.nodes[i].key;
        if (strcasecmp(name, cell) == 0 || fl_same_name(name, cell))
            return true;
    }
    return false;
}

/* A header has a word where the rows have numbers or file names, or one that the job asks for. */
static verdict judge(const fl_table_loader *loader, const fl_csv_row *line, body rows)
{
    bool differs = false, agrees = false;
    for (int field = 0; field < line->width; field++) {
        const char *cell = line->cells[field], *extension = fl_cell_extension(cell);
        const char *usual = fl_cell_extension(fl_csv_cell(rows.first, field));
        bool is_file = field == rows.file_field;
        if (fl_cell_is_missing(cell))
            continue;
        field_form form = form_of(rows, field);
        if ((form == FILE_NAMES && extension && usual && strcasecmp(extension, usual) == 0) ||
            (form == NUMBERS && is_file && is_value(cell)))
            return IS_ROW;
        agrees |= form == NUMBERS && is_value(cell);
        differs |= (form == NUMBERS && !is_value(cell) && !(is_file && strpbrk(cell, "0123456789"))) ||
                   (form == FILE_NAMES && !strpbrk(cell, "./\\") && !isdigit((unsigned char)*cell)) ||
                   ((is_file || rows.file_field < 0) && is_heading_of_files(loader, cell)) ||
                   is_named_in_job(cell, loader->params->columns);
    }
    /* pandas leaves its index without a name. */
    differs |= !*fl_csv_cell(line, 0) && rows.file_field == 0 && !agrees;
    return differs ? IS_HEADER : agrees ? IS_ROW : UNCLEAR;
}

static bool is_wider(const fl_csv_row *line, body rows)
{
    const fl_csv_row *row = rows.first;
    for (int i = 0; row && i < FL_LEADING_ROWS; i++, row = row->next)
        if (row->width >= line->width)
            return false;
    return rows.first;
}

/* One cell above a table of several, unless it could be a row's name. */
static bool is_lone_title(const fl_table_loader *loader, const fl_csv_row *line, body rows)
{
    return line != rows.first && line->width == 1 && rows.first->width > 1 &&
           judge(loader, line, rows) != IS_ROW &&
           (form_of(rows, 0) != WORDS || strpbrk(line->cells[0], " ="));
}

bool fl_row_repeats(const fl_csv_row *row, const fl_csv_row *header)
{
    bool is_same = header && row->width == header->width;
    for (int field = 0; is_same && field < row->width; field++)
        is_same = strcmp(row->cells[field], header->cells[field]) == 0;
    return is_same;
}

static fl_status refuse_two_rows(const fl_table_loader *loader, const fl_csv_row *upper,
                                 const fl_csv_row *lower)
{
    return fl_fail(loader->err, FL_ERR_DATA,
                   "%s, lines %" PRId64 " and %" PRId64
                   ": the header seems to have two rows; join them into one "
                   "with a name for each field, or leave one out, as with `skip_lines: %" PRId64 "`",
                   loader->params->path, upper->line, lower->line, lower->line);
}

/* The lines around a header: titles above it, and rows below. */
static fl_status check_neighbours(const fl_table_loader *loader, const fl_csv_row *top,
                                  const fl_csv_row *header, body rows)
{
    for (const fl_csv_row *title = top; title != header; title = title->next) {
        if (title->width > 1 && judge(loader, title, rows) == IS_ROW)
            return fl_fail(loader->err, FL_ERR_DATA,
                           "%s: line %" PRId64 " looks like a row, and line %" PRId64
                           " below it like the header; "
                           "set `header: false`, or name the titles in `skip_lines`",
                           loader->params->path, title->line, header->line);
        for (int field = 1; title->next == header && field < title->width; field++)
            if (*title->cells[field] && !*fl_csv_cell(header, field) && *fl_csv_cell(rows.first, field))
                return refuse_two_rows(loader, title, header);
    }
    const fl_csv_row *next = header->next;
    bool is_second = rows.file_field >= 0 && next != rows.first && !fl_row_repeats(next, header) &&
                     judge(loader, next, rows) == IS_HEADER;
    return is_second ? refuse_two_rows(loader, header, next) : FL_OK;
}

/* numpy.savetxt writes its header as a comment. Among spaces, only the job can tell that from prose. */
static const fl_csv_row *commented_header(const fl_table_loader *loader, const fl_csv_row *first)
{
    const fl_csv_row *comment = loader->last_comment;
    bool is_asked = loader->params->header == FL_HEADER_PRESENT;
    if (!comment || (loader->dialect.delimiter == ' ' && !is_asked))
        return NULL;
    fl_csv_row *names;
    fl_status status =
        fl_csv_parse(comment->text + 1, comment->size - 1, (fl_csv_dialect){ loader->dialect.delimiter }, 1,
                     loader->arena, &names, NULL);
    loader->arena->failed |= status == FL_ERR_NO_MEMORY;
    if (status != FL_OK || !names || names->width != first->width || (names->width == 1 && !is_asked) ||
        fl_row_file_field(loader, names) >= 0)
        return NULL;
    for (int field = 0; !is_asked && field < names->width; field++)
        if (strchr(names->cells[field], ' ') || is_value(names->cells[field]))
            return NULL;
    names->line = comment->line;
    return names;
}

/* CelebA's header starts at its second field, and pandas writes an empty name for its index. */
static const fl_csv_row *name_the_files(const fl_table_loader *loader, const fl_csv_row *header, body rows)
{
    int count = 0, wider = 0;
    for (const fl_csv_row *row = rows.first; row && count < FL_LEADING_ROWS; count++, row = row->next)
        wider += row->width == header->width + 1;
    int added = rows.file_field == 0 && 2 * wider > count && !is_heading_of_files(loader, header->cells[0]);
    if (rows.file_field != 0 || (!added && *header->cells[0]) || header->width + added > FL_MAX_COLUMNS)
        return header;
    size_t size = (size_t)header->width * sizeof *header->cells;
    fl_csv_row *named = fl_arena_new(loader->arena, 1, sizeof *named + size + sizeof *header->cells);
    if (!named)
        return header;
    *named = *header;
    named->width += added;
    memcpy(named->cells + added, header->cells, size);
    named->cells[0] = "image";
    for (int field = 1; field < named->width; field++)
        named->cells[0] = strcmp(named->cells[field], "image") == 0 ? "file" : named->cells[0];
    return named;
}

/* Lists that were joined end to end repeat their header, as it was written. */
static void drop_repeats(fl_csv_row **first, const fl_csv_row *header)
{
    while (*first)
        if (fl_row_repeats(*first, header))
            *first = (*first)->next;
        else
            first = &(*first)->next;
}

fl_status fl_table_find_header(const fl_table_loader *loader, const fl_csv_row **header, fl_csv_row **first)
{
    fl_header_choice choice = loader->params->header;
    *header = NULL;
    if (choice == FL_HEADER_ABSENT || !*first)
        return FL_OK;
    /* It can only be the widest line above the first file. The narrower ones above it are titles. */
    const fl_csv_row *widest = NULL;
    body rows = { *first, -1 };
    for (int i = 0; rows.first && i < FL_LEADING_ROWS; i++, rows.first = rows.first->next) {
        if ((rows.file_field = fl_row_file_field(loader, rows.first)) >= 0)
            break;
        widest = !widest || rows.first->width > widest->width ? rows.first : widest;
    }
    if (widest && rows.file_field < 0)
        rows.first = widest->next;
    verdict found = !widest                                       ? IS_ROW
                    : choice == FL_HEADER_PRESENT || !rows.first  ? IS_HEADER
                    : widest->width == 1 && rows.first->width > 1 ? IS_ROW
                                                                  : judge(loader, widest, rows);
    /* More words than the rows have are a sentence, or a name with spaces. */
    if (found == IS_HEADER && choice == FL_HEADER_AUTO && loader->dialect.delimiter == ' ' &&
        is_wider(widest, rows))
        found = UNCLEAR;
    if (found == UNCLEAR)
        return fl_fail(loader->err, FL_ERR_DATA,
                       "%s, line %" PRId64 ": '%.200s' may start a header, or a row%s; set `header: true` or "
                       "`header: false`, or name a title in `skip_lines`",
                       loader->params->path, widest->line, widest->cells[0],
                       rows.file_field >= 0 ? " whose file is missing" : "");
    if (found == IS_ROW) {
        while (is_lone_title(loader, *first, rows))
            *first = (*first)->next;
        *header = commented_header(loader, *first);
        if (*header || choice == FL_HEADER_AUTO)
            return FL_OK;
        widest = *first;
    } else if (rows.first) {
        fl_status status = check_neighbours(loader, *first, widest, rows);
        if (status != FL_OK)
            return status;
    }
    *first = widest->next;
    drop_repeats(first, widest);
    *header = name_the_files(loader, widest, rows);
    return FL_OK;
}
