/* Cells that hold several values: with a separator, or in brackets as Python and JSON write lists. */
#include "readers/file_list/column.h"

#include <string.h>

#define BLANKS " \t\r\n"

fl_error fl_column_place(const fl_column_text *text, int64_t cell)
{
    int64_t row = text->starts ? 0 : cell;
    while (text->starts && text->starts[row + 1] <= cell)
        row++;
    return fl_list_place(&text->list->origin, row);
}

fl_status fl_column_refuse(const fl_column_text *text, int64_t cell, const char *fault, const char *fix)
{
    return fl_fail(text->err, FL_ERR_DATA, "%s: '%.200s' in column '%s' %s; %s",
                   fl_column_place(text, cell).message, text->cells[cell], text->name, fault,
                   fl_advice(fix).message);
}

static bool is_bracketed(const char *cell)
{
    return *cell == '[' && cell[strlen(cell) - 1] == ']';
}

/* Unlike the names "[UNK]" and "[20-30]". */
static bool shows_a_list(const char *cell)
{
    const char *first = cell + 1 + strspn(cell + 1, BLANKS);
    fl_phrase word = fl_phrase_of("%.*s", (int)strcspn(first, BLANKS "]"), first);
    return strchr("'\"[]", *first) || strchr(cell, ',') || fl_cell_as_float(word.text, false, &(double){ 0 });
}

static bool has_bracketed_lists(const fl_column_text *text)
{
    const fl_list_column_params *params = text->params;
    bool is_asked = params->separator || params->multi_hot;
    if (params->pattern || params->type == FL_CELL_FILE || params->type == FL_CELL_STRING ||
        (!is_asked && params->type == FL_CELL_CLASS) ||
        (params->classes.count > 0 && is_bracketed(params->classes.values[0])))
        return false;
    bool is_shown = false;
    for (int64_t i = 0; i < text->count; i++) {
        const char *cell = text->cells[i];
        if (*cell && !is_bracketed(cell))
            return false;
        is_shown = is_shown || (*cell && (is_asked || shows_a_list(cell)));
    }
    return is_shown;
}

typedef struct items {
    fl_arena *arena;
    const char **texts;
    int64_t count;
} items;

/* Without blanks around it. An empty one, as after a last separator, is none. */
static void add_item(items *all, const char *start, const char *end)
{
    while (start < end && strchr(BLANKS, *start))
        start++;
    while (start < end && strchr(BLANKS, end[-1]))
        end--;
    const char **texts =
        start < end ? fl_arena_grow(all->arena, all->texts, (size_t)all->count, sizeof *texts) : NULL;
    if (texts)
        (all->texts = texts)[all->count++] = fl_arena_text(all->arena, start, (size_t)(end - start));
}

static void add_separated(items *all, const char *cell, const char *separator)
{
    for (const char *end; separator && (end = strstr(cell, separator)); cell = end + strlen(separator))
        add_item(all, cell, end);
    add_item(all, cell, strchr(cell, '\0'));
}

/* NumPy prints its arrays without commas. False if an item is a list itself, or needs unescaping. */
static bool add_bracketed(items *all, const char *cell)
{
    const char *last = strchr(cell, '\0') - 1, *stops = strchr(cell, ',') ? ",[]{(" : BLANKS "[]{(";
    for (const char *at = cell + 1, *end; (at += strspn(at, BLANKS ",")) < last; at = end) {
        bool is_quoted = *at == '\'' || *at == '"';
        end = is_quoted ? strchr(at + 1, *at) : at + strcspn(at, stops);
        if (!end || memchr(at, '\\', (size_t)(end - at)) || (end < last && strchr("[]{(", *end)))
            return false;
        add_item(all, at + is_quoted, end);
        end += is_quoted;
    }
    return true;
}

fl_status fl_column_divide(fl_column_text *text)
{
    bool has_brackets = has_bracketed_lists(text);
    if (!has_brackets && !text->params->separator && !text->params->multi_hot)
        return FL_OK;
    items all = { &text->list->temporary };
    int64_t *starts = fl_arena_new(&text->list->environment->arena, (size_t)text->count + 1, sizeof *starts);
    for (int64_t row = 0; starts && row < text->count; row++) {
        const char *cell = text->cells[row];
        if (!has_brackets || !*cell)
            add_separated(&all, cell, text->params->separator);
        else if (!add_bracketed(&all, cell))
            return fl_column_refuse(text, row, "is not a flat list of numbers or plain names",
                                    "give the column the type string, and parse it in a `map`");
        starts[row + 1] = all.count;
    }
    if (!starts || all.arena->failed)
        return fl_fail_memory(text->err);
    text->cells = all.texts;
    text->count = all.count;
    text->starts = starts;
    return FL_OK;
}
