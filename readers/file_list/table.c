/* Finding the table in a list's file: its delimiter, its comments and its rows. */
#include "readers/file_list/table.h"

#include <inttypes.h>
#include <string.h>

#include "readers/data_file.h"

enum {
    LEADING_BYTES = 1 << 20
};

/* Without their comments. */
static fl_csv_row *leading_rows(const fl_table_loader *self, const fl_data_file *file, char delimiter)
{
    fl_csv_dialect dialect = self->dialect;
    dialect.delimiter = delimiter;
    fl_csv_row *first;
    /* A fault only ends the sample. The real parse reports it, if this delimiter wins. */
    fl_status status = fl_csv_parse((const char *)file->bytes, FL_MIN(file->size, LEADING_BYTES), dialect,
                                    FL_LEADING_ROWS, self->arena, &first, NULL);
    self->arena->failed |= status == FL_ERR_NO_MEMORY;
    for (fl_csv_row **link = &first; *link;)
        if ((*link)->width == 0)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    return first;
}

static bool is_a_file(const fl_table_loader *self, const char *cell)
{
    return fl_cell_is_a_file(cell, self->environment, self->root, self->params->columns, self->arena);
}

/* A split that leaves a file's name whole counts for more than one that does not. */
static int merit_of(const fl_table_loader *self, const fl_csv_row *row)
{
    int merit = 0;
    for (; row; row = row->next) {
        int field = row->width > 1 ? fl_row_file_field(self, row) : -1;
        merit += field < 0 ? row->width > 1 : is_a_file(self, row->cells[field]) ? 5 : 2;
    }
    return merit;
}

/* Whether the lines are files as they stand, so that their spaces and commas divide nothing. */
static bool is_one_column(const fl_table_loader *self, const fl_csv_row *row)
{
    int files = 0, others = 0;
    for (; row; row = row->next) {
        bool is_file = row->width == 1 && is_a_file(self, row->cells[0]);
        files += is_file;
        others += !is_file;
    }
    return files > 0 && files >= others;
}

static char choose_delimiter(const fl_table_loader *self, const fl_data_file *file)
{
    if (self->params->delimiter > 0)
        return FL_DELIMITERS[self->params->delimiter - 1];
    if (is_one_column(self, leading_rows(self, file, '\t')))
        return '\t';
    char best = ',';
    int best_merit = 0;
    for (const char *delimiter = FL_DELIMITERS; *delimiter; delimiter++) {
        /* Any padded table has spaces, so they must win by far. */
        int merit = merit_of(self, leading_rows(self, file, *delimiter));
        if (merit > (*delimiter == ' ' ? 2 * best_merit : best_merit)) {
            best = *delimiter;
            best_merit = merit;
        }
    }
    return best;
}

static bool has_a_number(const fl_csv_row *row)
{
    for (int field = 0; field < row->width; field++)
        if (fl_cell_looks_numeric(row->cells[field]))
            return true;
    return false;
}

/* With no space after its '#', a line may also be a row, or a header whose first field is "#". */
static fl_status judge_comment(const fl_table_loader *self, const fl_csv_row *line, int width, bool is_at_top,
                               bool *is_comment)
{
    *is_comment = line->width == 0;
    if (*is_comment || self->dialect.comments == FL_CSV_NO_COMMENTS || *line->text != '#' ||
        (is_at_top && line->width > 1 && !line->cells[0][1]) || is_a_file(self, line->cells[0]))
        return FL_OK;
    bool may_be_row = fl_row_file_field(self, line) >= 0 ||
                      (width > 1 && line->width == width && (!is_at_top || has_a_number(line)));
    *is_comment = !may_be_row || is_a_file(self, line->cells[0] + 1);
    return *is_comment ? FL_OK
                       : fl_fail(self->err, FL_ERR_DATA,
                                 "%s, line %" PRId64
                                 ": '%.200s' may start a comment or a row; set `comments: true` or "
                                 "`comments: false`",
                                 self->params->path, line->line, line->cells[0]);
}

static fl_status drop_comments(fl_table_loader *self, fl_csv_row **first)
{
    int width = 0, seen = 0;
    for (const fl_csv_row *row = *first; row && seen < FL_LEADING_ROWS; row = row->next) {
        seen += *row->text != '#';
        width = *row->text != '#' ? FL_MAX(width, row->width) : width;
    }
    fl_status status = FL_OK;
    for (fl_csv_row **link = first; *link && status == FL_OK;) {
        bool is_comment;
        status = judge_comment(self, *link, width, link == first, &is_comment);
        if (is_comment && link == first)
            self->last_comment = *link;
        if (is_comment)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    return status;
}

static fl_status count_rows(const char *path, fl_list_table *table, fl_error *err)
{
    const fl_csv_row *model = table->header ? table->header : table->first;
    table->width = model->width;
    for (const fl_csv_row *row = table->first; row; row = row->next, table->rows++) {
        /* The first row's last cells may be gaps. */
        if (!table->header && row->width <= (table->delimiter == ' ' ? table->joined_width : model->count))
            table->width = FL_MAX(table->width, row->width);
        /* Among spaces a gap cannot be seen, so the cells after it would move up. */
        bool is_short = table->delimiter == ' ' && table->joined_width == 0 && row->width < table->width;
        if (row->width > table->width || is_short)
            return fl_fail(
                err, FL_ERR_DATA,
                "%s, line %" PRId64 ": it has %d cells, but %sline %" PRId64
                " has %d; put a cell that holds the delimiter in quotes, or set `delimiter` or `header`%s",
                path, row->line, row->width, table->header ? "the header on " : "", model->line, table->width,
                table->delimiter == ' ' ? ", or state the last column's type or `separator`" : "");
    }
    return FL_OK;
}

fl_status fl_list_table_load(const fl_list_params *params, const fl_root *root, fl_environment *environment,
                             fl_arena *arena, fl_list_table *table, fl_error *err)
{
    static const fl_csv_comments comments[] = { FL_CSV_SPACED_COMMENTS, FL_CSV_ALL_COMMENTS,
                                                FL_CSV_NO_COMMENTS };
    const fl_data_file *file;
    fl_status status = fl_data_file_load(params->path, environment, arena, &file, err);
    if (status != FL_OK)
        return status;
    fl_table_loader self = { params,
                             root,
                             arena,
                             { 0, comments[params->comments], params->skip_lines.values,
                               params->skip_lines.count, !params->quotes },
                             .err = err,
                             .environment = environment };
    self.dialect.delimiter = choose_delimiter(&self, file);
    *table = (fl_list_table){ file->object.real_path, .delimiter = self.dialect.delimiter };
    fl_csv_row *first;
    fl_error fault;
    status =
        fl_csv_parse((const char *)file->bytes, file->size, self.dialect, FL_ENDLESS, arena, &first, &fault);
    if (status != FL_OK)
        return fl_fail(err, status, "%s, %s", params->path, fault.message);
    status = drop_comments(&self, &first);
    if (status == FL_OK && table->delimiter == ' ')
        fl_table_join_paths(&self, first);
    if (status == FL_OK)
        status = fl_table_find_header(&self, &table->header, &first);
    if (arena->failed || status != FL_OK)
        return arena->failed ? fl_fail_memory(err) : status;
    if (!first)
        return fl_fail(err, FL_ERR_DATA, "%s: the list has no rows%s", params->path,
                       table->header ? " after its header; if it has no header, set `header: false`" : "");
    table->first = first;
    if (table->delimiter == ' ')
        table->joined_width = fl_table_join_last_cells(&self, table->header, first);
    return arena->failed ? fl_fail_memory(err) : count_rows(params->path, table, err);
}
