/* Finding the table in a list's file: its delimiter, its header and its rows. */
#include "readers/file_list/list.h"

#include <inttypes.h>
#include <string.h>

#include "readers/data_file.h"

enum {
    /* How far the delimiter and the header are looked for. */
    LEADING_ROWS = 30,
    LEADING_BYTES = 1 << 20
};

typedef struct loader {
    const fl_list_params *params;
    const fl_root *root;
    fl_arena *arena;
    const char *text;
    size_t size;
} loader;

static fl_csv_row *leading_rows(const loader *self, char delimiter)
{
    fl_csv_row *first;
    fl_error unused; /* A fault only ends the sample. The real parse reports it, if this delimiter wins. */
    fl_status status = fl_csv_parse(self->text, FL_MIN(self->size, LEADING_BYTES), delimiter, LEADING_ROWS,
                                    self->arena, &first, &unused);
    return status == FL_ERR_NO_MEMORY ? NULL : first;
}

static bool has_a_file(const loader *self, const fl_csv_row *row)
{
    for (int field = 0; field < row->width; field++)
        if (fl_cell_names_a_file(row->cells[field], self->root, self->params->columns, self->arena))
            return true;
    return false;
}

/* A split that leaves a file's name whole counts for more than one that does not. */
static int merit_of(const loader *self, char delimiter)
{
    int merit = 0;
    for (const fl_csv_row *row = leading_rows(self, delimiter); row; row = row->next)
        merit += row->width > 1 ? 1 + has_a_file(self, row) : 0;
    return merit;
}

/* Whether the lines are files as they stand, so that their spaces and commas divide nothing. */
static bool is_one_column(const loader *self)
{
    int files = 0, others = 0;
    for (const fl_csv_row *row = leading_rows(self, '\t'); row; row = row->next) {
        bool is_file = row->width == 1 &&
                       fl_cell_is_a_file(row->cells[0], self->root, self->params->columns, self->arena);
        files += is_file;
        others += !is_file;
    }
    return files > 0 && files >= others;
}

static char choose_delimiter(const loader *self)
{
    if (self->params->delimiter > 0)
        return FL_DELIMITERS[self->params->delimiter - 1];
    if (is_one_column(self))
        return '\t';
    char best = ',';
    int best_merit = 0;
    for (const char *delimiter = FL_DELIMITERS; *delimiter; delimiter++) {
        /* Any padded table has spaces, so they must win by far. */
        int merit = merit_of(self, *delimiter);
        if (merit > (*delimiter == ' ' ? 2 * best_merit : best_merit)) {
            best = *delimiter;
            best_merit = merit;
        }
    }
    return best;
}

/* The widest row before the first file. The narrower ones above it are titles. */
static const fl_csv_row *find_header(const loader *self, const fl_csv_row *first)
{
    if (self->params->header == FL_HEADER_ABSENT)
        return NULL;
    const fl_csv_row *header = NULL, *row = first;
    for (int i = 0; row && i < LEADING_ROWS && !has_a_file(self, row); i++, row = row->next)
        if (!header || row->width > header->width)
            header = row;
    return !header && self->params->header == FL_HEADER_PRESENT ? first : header;
}

/* Single cells above a table of several are the title of a list that has no header. */
static void skip_lone_title(const loader *self, const fl_csv_row **header, fl_csv_row **first)
{
    fl_csv_row *row = (*header)->width == 1 ? *first : NULL;
    while (row && row->width == 1 && !has_a_file(self, row))
        row = row->next;
    if (row && row->width > 1) {
        *header = NULL;
        *first = row;
    }
}

static bool repeats(const fl_csv_row *row, const fl_csv_row *header)
{
    bool is_same = header && row->width == header->width;
    for (int field = 0; is_same && field < row->width; field++)
        is_same = strcmp(row->cells[field], header->cells[field]) == 0;
    return is_same;
}

/* Lists that were joined end to end repeat their header. */
static fl_status count_rows(const char *path, fl_csv_row *first, fl_list_table *table, fl_error *err)
{
    const fl_csv_row *model = table->header ? table->header : first;
    table->first = first;
    table->width = model->width;
    for (fl_csv_row *row = first; row; row = row->next, table->rows++) {
        while (row->next && repeats(row->next, table->header))
            row->next = row->next->next;
        if (row->width > table->width)
            return fl_fail(
                err, FL_ERR_DATA,
                "%s, line %" PRId64 ": it has %d cells, but %sline %" PRId64
                " has %d; put a cell that holds the delimiter in quotes, or set `delimiter` or `header`",
                path, row->line, row->width, table->header ? "the header on " : "", model->line,
                table->width);
    }
    return FL_OK;
}

fl_status fl_list_table_load(const fl_list_params *params, const fl_root *root, fl_environment *environment,
                             fl_arena *arena, fl_list_table *table, fl_error *err)
{
    const fl_data_file *file;
    fl_status status = fl_data_file_load(params->path, environment, arena, &file, err);
    if (status != FL_OK)
        return status;
    *table = (fl_list_table){ file->object.real_path };
    const loader self = { params, root, arena, (const char *)file->bytes, file->size };
    fl_csv_row *first;
    fl_error fault;
    status = fl_csv_parse(self.text, self.size, choose_delimiter(&self), FL_ENDLESS, arena, &first, &fault);
    if (status != FL_OK)
        return fl_fail(err, status, "%s, %s", params->path, fault.message);
    table->header = find_header(&self, first);
    if (table->header)
        first = table->header->next;
    if (table->header && params->header == FL_HEADER_AUTO)
        skip_lone_title(&self, &table->header, &first);
    if (!first)
        return fl_fail(err, FL_ERR_DATA, "%s: the list has no rows%s", params->path,
                       table->header ? " after its header; if it has no header, set `header: false`" : "");
    return count_rows(params->path, first, table, err);
}
