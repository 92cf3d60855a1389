/* From class names to their numbers, and signs that the cells are something else. */
#include "readers/file_list/column.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"

enum {
    /* With fewer rows, each may well have a class of its own. */
    ROWS_THAT_SHOULD_REPEAT = 50
};

typedef struct named_class {
    const char *name;
    int32_t number;
    int32_t uses; /* How many of the texts that were sorted have this name. */
} named_class;

typedef struct class_table {
    named_class *items;
    int count;
} class_table;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const named_class *)a)->name, ((const named_class *)b)->name);
}

/* The distinct names, composed and sorted, and numbered by their place in `names`. None without memory. */
static class_table sort_names(const char *const *names, int64_t count, fl_arena *arena)
{
    class_table table = { fl_arena_new(arena, (size_t)count + 1, sizeof *table.items) };
    for (int64_t i = 0; table.items && names && i < count; i++) {
        fl_name_room room;
        const char *name = fl_spell(names[i], FL_COMPOSED, &room);
        name = strcmp(name, names[i]) == 0 ? names[i] : fl_arena_text(arena, name, strlen(name));
        table.items[i] = (named_class){ name, (int32_t)i };
    }
    if (!table.items || arena->failed || (!names && count > 0))
        return (class_table){ 0 };
    qsort(table.items, (size_t)count, sizeof *table.items, by_name);
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || by_name(&table.items[i], &table.items[table.count - 1]) != 0)
            table.items[table.count++] = table.items[i];
        table.items[table.count - 1].uses++;
    }
    return table;
}

static const named_class *find(class_table table, const char *name)
{
    fl_name_room room;
    const named_class key = { fl_spell(name, FL_COMPOSED, &room) };
    return table.items ? bsearch(&key, table.items, (size_t)table.count, sizeof key, by_name) : NULL;
}

int64_t fl_count_distinct(const char *const *texts, int64_t count, fl_arena *arena)
{
    class_table table = sort_names(texts, count, arena);
    return table.items ? table.count : -1;
}

/* The name's next word, which `*at` then follows; NULL at its end. */
static const char *next_word(const char **at, fl_arena *arena)
{
    const char *start = *at + strspn(*at, ", ");
    *at = start + strcspn(start, ", ");
    return *start ? fl_arena_text(arena, start, (size_t)(*at - start)) : NULL;
}

/* Whether it has several words, each of which `table` has at least `uses` times. */
static bool is_made_of(const char *name, class_table table, int uses, fl_arena *arena)
{
    int count = 0;
    for (const char *word; (word = next_word(&name, arena)); count++) {
        const named_class *found = find(table, word);
        if (!found || found->uses < uses)
            return false;
    }
    return count > 1;
}

/* As in "scab|rust" and "scab,rust", but not in ImageNet's "tench, Tinca tinca". */
static const char *plain_separator(const char *name)
{
    const char *mark = strpbrk(name, "|;,");
    return mark && (*mark != ',' || mark[1] != ' ') ? mark : NULL;
}

static fl_status refuse_sets(const fl_column_text *text, const char *name, char separator)
{
    int64_t cell = 0;
    while (cell + 1 < text->count && !fl_same_name(text->cells[cell], name))
        cell++;
    return fl_fail(
        text->err, FL_ERR_DATA,
        "%s: '%.200s' in column '%s' may be several labels; if so, give the column `separator: \"%c\"`, "
        "and `multi_hot: true` for a vector of 0 and 1; if it is one, give it the type class, or string",
        fl_column_place(text, cell).message, name, text->name, separator);
}

/* Each set of labels would pass for a class of its own. */
static fl_status check_for_sets(const fl_column_text *text, class_table classes)
{
    fl_arena *arena = &text->list->temporary;
    const char **words = NULL, *example = NULL;
    size_t count = 0;
    for (const named_class *each = classes.items; each < classes.items + classes.count; each++) {
        const char *mark = plain_separator(each->name), *at = each->name;
        if (mark || is_made_of(each->name, classes, 1, arena))
            return refuse_sets(text, each->name, mark ? *mark : strchr(each->name, ',') ? ',' : ' ');
        for (const char *word;
             (word = next_word(&at, arena)) && (words = fl_arena_grow(arena, words, count, sizeof *words));)
            words[count++] = word;
        if (arena->failed)
            return fl_fail_memory(text->err);
    }
    const class_table vocabulary = sort_names(words, (int64_t)count, arena);
    int combinations = 0;
    for (int i = 0; i < classes.count; i++)
        if (is_made_of(classes.items[i].name, vocabulary, 2, arena) && combinations++ == 0)
            example = classes.items[i].name;
    if (2 * combinations > classes.count)
        fl_warn(
            text->list->environment,
            "column '%s' has classes such as '%s', whose words recur in others; if they are several labels, "
            "give the column a `separator`, and otherwise the type class",
            text->name, example);
    return arena->failed ? fl_fail_memory(text->err) : FL_OK;
}

static void warn_of_other_meanings(const fl_column_text *text, class_table classes)
{
    if (text->count >= ROWS_THAT_SHOULD_REPEAT && classes.count > text->count / 10 * 9)
        fl_warn(text->list->environment,
                "column '%s' has %d different values in %" PRId64
                ", and each becomes a class's number; give it "
                "the type string to keep the text, or class if that is meant",
                text->name, classes.count, text->count);
    for (int i = 0; i < classes.count; i++) {
        if (fl_cell_is_missing(classes.items[i].name)) {
            fl_warn(text->list->environment,
                    "column '%s' has the class '%s'; if that marks a missing label, remove those rows, and "
                    "otherwise give the column the type class",
                    text->name, classes.items[i].name);
            return;
        }
    }
}

/* Names that differ only in case, a full stop at the end, or characters that look alike. It spoils the table.
 */
static void warn_of_twins(const fl_column_text *text, class_table classes, const char *const *names)
{
    for (named_class *each = classes.items; each < classes.items + classes.count; each++) {
        fl_name_room room;
        const char *folded = fl_fold_name(each->name, &room);
        size_t length = strlen(folded);
        each->name =
            fl_arena_text(&text->list->temporary, folded, length - (length > 0 && folded[length - 1] == '.'));
        if (!each->name)
            return;
    }
    qsort(classes.items, (size_t)classes.count, sizeof *classes.items, by_name);
    for (const named_class *each = classes.items + 1; each < classes.items + classes.count; each++) {
        if (by_name(each - 1, each) == 0) {
            fl_warn(text->list->environment,
                    "column '%s' has both '%s' and '%s', which are two classes; if they are one, spell them "
                    "alike",
                    text->name, names[each[-1].number], names[each->number]);
            return;
        }
    }
}

static fl_status number_in_order(const fl_column_text *text, class_table classes, fl_list_column *out)
{
    fl_arena *arena = &text->list->environment->arena;
    const char **names = fl_arena_new(arena, (size_t)classes.count + 1, sizeof *names);
    for (int i = 0; names && i < classes.count; i++) {
        names[i] = fl_arena_text(arena, classes.items[i].name, strlen(classes.items[i].name));
        classes.items[i].number = i;
    }
    out->classes = names;
    if (arena->failed)
        return fl_fail_memory(text->err);
    bool is_guessed = text->params->type == FL_CELL_AUTO;
    fl_status status = is_guessed && !text->params->separator && (!text->starts || text->params->multi_hot)
                           ? check_for_sets(text, classes)
                           : FL_OK;
    if (status == FL_OK && is_guessed)
        warn_of_other_meanings(text, classes);
    return status;
}

fl_status fl_column_number_classes(const fl_column_text *text, fl_list_column *out)
{
    fl_texts given = text->params->classes;
    fl_arena *arena = &text->list->temporary;
    const class_table classes = given.count > 0 ? sort_names(given.values, given.count, arena)
                                                : sort_names(text->cells, text->count, arena);
    if (!classes.items)
        return fl_fail_memory(text->err);
    if (classes.count < given.count)
        return fl_fail(text->err, FL_ERR_JOB, "column '%s' has a name twice in `classes`", text->name);
    out->classes = given.values;
    out->class_count = classes.count;
    fl_status status = given.count > 0 ? FL_OK : number_in_order(text, classes, out);
    for (int64_t i = 0; i < text->count && status == FL_OK; i++) {
        const named_class *found = find(classes, text->cells[i]);
        if (!found)
            return fl_column_refuse(text, i, "is not one of its `classes`",
                                    "correct it, add it to them, or give a `separator` if it is several");
        ((int32_t *)out->numbers)[i] = found->number;
    }
    if (status == FL_OK && given.count == 0)
        warn_of_twins(text, classes, out->classes);
    return status;
}
