#include "formats/csv.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

#include "model/row.h"

typedef struct collector {
    fl_arena *arena;
    fl_csv_row **end;
    fl_csv_dialect dialect;
    int64_t line; /* Where the row that is being read began. */
    const char *text;
    size_t size;
    int64_t rows;
    bool is_between_rows, is_too_wide;
    int count, width;
    const char *cells[FL_MAX_COLUMNS];
} collector;

_Static_assert(FL_MAX_COLUMNS == 4096, "a message below names it");

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* Spreadsheets also pad with no-break spaces, and joined files have a byte order mark in the middle. */
static void trim(const char **text, size_t *size)
{
    static const char *const blanks[] = {
        " ", "\t", "\r", "\n", "\xc2\xa0", "\xe2\x80\x8b", byte_order_mark
    };
    for (size_t before = SIZE_MAX; *size < before;) {
        before = *size;
        for (size_t i = 0; i < sizeof blanks / sizeof *blanks; i++) {
            size_t length = strlen(blanks[i]);
            if (*size >= length && memcmp(*text, blanks[i], length) == 0) {
                *text += length;
                *size -= length;
            }
            if (*size >= length && memcmp(*text + *size - length, blanks[i], length) == 0)
                *size -= length;
        }
    }
}

static void end_cell(void *bytes, size_t size, void *user)
{
    collector *self = user;
    const char *text = bytes;
    trim(&text, &size);
    if (size == 0 && self->dialect.delimiter == ' ')
        return;
    if (self->count == FL_MAX_COLUMNS) {
        self->is_too_wide |= size > 0;
        return;
    }
    self->cells[self->count++] = size > 0 ? fl_arena_text(self->arena, text, size) : "";
    if (size > 0)
        self->width = self->count;
}

static void add_row(collector *self)
{
    size_t size = (size_t)self->width * sizeof *self->cells;
    fl_csv_row *row = fl_arena_new(self->arena, 1, sizeof *row + size);
    if (!row || self->arena->failed)
        return;
    *row = (fl_csv_row){ NULL, self->line, self->text, (uint32_t)self->size, self->width, self->count };
    memcpy(row->cells, self->cells, size);
    *self->end = row;
    self->end = &row->next;
    self->rows += row->width > 0;
}

static void end_row(int terminator, void *user)
{
    collector *self = user;
    if (self->width > 0)
        add_row(self);
    self->count = self->width = 0;
    self->is_between_rows = true;
}

/* With its ending, which is LF, CRLF or CR. */
static size_t line_length(const char *text, size_t size)
{
    size_t length = 0;
    while (length < size && text[length] != '\n' && text[length] != '\r')
        length++;
    length += length + 1 < size && text[length] == '\r' && text[length + 1] == '\n';
    return length + (length < size);
}

static bool is_text(const char *text, size_t size)
{
    for (size_t length, at = 0; at < size; at += length) {
        length = (unsigned char)text[at] < 0x80 ? text[at] != '\0' : fl_utf8_length(text + at, size - at);
        if (length == 0)
            return false;
    }
    return true;
}

static bool is_comment(const collector *self)
{
    fl_csv_comments comments = self->dialect.comments;
    return comments != FL_CSV_NO_COMMENTS && self->text[0] == '#' &&
           (comments == FL_CSV_ALL_COMMENTS || self->size == 1 || strchr(" #\r\n", self->text[1]));
}

static bool is_skipped(const collector *self)
{
    for (int i = 0; i < self->dialect.skipped_count; i++)
        if (self->dialect.skipped_lines[i] == self->line)
            return true;
    return false;
}

/* libcsv counts no lines, so it gets one at a time. Returns any fault of the row at `self->line`. */
static const char *feed(struct csv_parser *parser, collector *self, const char *text, size_t size,
                        int64_t most)
{
    size_t length;
    for (int64_t line = 1; size > 0 && !self->is_too_wide; line++, text += length, size -= length) {
        if (self->rows == most)
            return NULL;
        /* Files that were joined end to end each start with one. */
        size_t mark = strlen(byte_order_mark);
        if (self->is_between_rows && size > mark && memcmp(text, byte_order_mark, mark) == 0) {
            text += mark;
            size -= mark;
        }
        length = line_length(text, size);
        if (self->is_between_rows) {
            self->line = line;
            self->text = text;
            for (self->size = length; self->size > 1 && *self->text == ' '; self->size--)
                self->text++;
            if (is_skipped(self))
                continue;
            if (is_comment(self)) {
                add_row(self);
                continue;
            }
        }
        self->is_between_rows = false;
        if (!is_text(text, length))
            return "this is not UTF-8 text; save the file as \"CSV UTF-8\"";
        if (csv_parse(parser, text, length, end_cell, end_row, self) != length)
            return "a quote is out of place; put the whole cell in quotes and double each quote inside it, "
                   "or set `quotes: false`";
    }
    if (csv_fini(parser, end_cell, end_row, self) != 0)
        return "a quote is never closed; close or remove it, or set `quotes: false`";
    return self->is_too_wide ? "it has more cells than the limit of 4096 columns; remove some" : NULL;
}

fl_status fl_csv_parse(const char *text, size_t size, fl_csv_dialect dialect, int64_t most, fl_arena *arena,
                       fl_csv_row **first, fl_error *err)
{
    *first = NULL;
    collector self = { arena, first, dialect, .is_between_rows = true };
    struct csv_parser parser;
    if (csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL) != 0)
        return fl_fail_memory(err);
    csv_set_delim(&parser, (unsigned char)dialect.delimiter);
    if (dialect.has_no_quotes)
        csv_set_quote(&parser, 0);
    csv_set_blk_size(&parser, 1 << 16); /* An unclosed quote makes one cell of all the rest. */
    const char *fault = feed(&parser, &self, text, size, most);
    bool lacks_memory = arena->failed || csv_error(&parser) == CSV_ENOMEM;
    csv_free(&parser);
    if (lacks_memory)
        return fl_fail_memory(err);
    return fault ? fl_fail(err, FL_ERR_DATA, "line %" PRId64 ": %s", self.line, fault) : FL_OK;
}
