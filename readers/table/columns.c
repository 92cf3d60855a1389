#include "readers/table/columns.h"

#include <string.h>

#include "base/names.h"

typedef struct chooser {
    const fl_table_contents *contents;
    fl_arena *arena;
    fl_table *table;
    fl_error *err;
} chooser;

/* Whether the name is `outer`, or that of a field in it. */
static bool lies_in(const char *name, const char *outer, size_t length)
{
    return strncmp(name, outer, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static bool is_field(const fl_table_contents *contents, int number, const char *outer, size_t length,
                     const char *field)
{
    if (number < 0 || number >= contents->count || !lies_in(contents->leaves[number].name, outer, length))
        return false;
    return !field || strcmp(contents->leaves[number].name + length, field) == 0;
}

/* Where no file has a path, a writer may have given them the type null. */
static bool may_be_paths(const fl_leaf *leaf, const fl_leaf *bytes)
{
    return leaf->obstacle || (leaf->kind == FL_LEAF_TEXT && leaf->depth == bytes->depth);
}

/* If the leaf is `bytes` in a struct that has only that and `path`: the other one. Otherwise -1. */
static int paths_beside(const fl_table_contents *contents, int number)
{
    const fl_leaf *leaf = &contents->leaves[number];
    const char *name = leaf->name, *dot = strrchr(name, '.');
    if (!dot || strcmp(dot, ".bytes") != 0 || leaf->kind != FL_LEAF_BYTES || leaf->obstacle)
        return -1;
    size_t length = (size_t)(dot - name);
    for (int step = -1; step <= 1; step += 2) {
        int other = number + step;
        if (is_field(contents, other, name, length, ".path") &&
            may_be_paths(&contents->leaves[other], leaf) &&
            !is_field(contents, other + step, name, length, NULL) &&
            !is_field(contents, number - step, name, length, NULL))
            return other;
    }
    return -1;
}

static bool is_path_of_file(const fl_table_contents *contents, int number)
{
    return (number > 0 && paths_beside(contents, number - 1) == number) ||
           (number + 1 < contents->count && paths_beside(contents, number + 1) == number);
}

static fl_status add_column(chooser *self, int number, bool is_named)
{
    fl_table *table = self->table;
    if (table->count == FL_MAX_COLUMNS)
        return fl_fail(self->err, FL_ERR_JOB,
                       "%s has more columns than the limit of %d; choose some with `columns`",
                       self->contents->name, FL_MAX_COLUMNS);
    if (!(table->columns =
              fl_arena_grow(self->arena, table->columns, (size_t)table->count, sizeof *table->columns)))
        return fl_fail_memory(self->err);
    fl_table_column *column = &table->columns[table->count++];
    *column =
        (fl_table_column){ self->contents->leaves[number], number, paths_beside(self->contents, number) };
    fl_leaf *leaf = &column->leaf;
    const fl_hf_feature feature = fl_hf_feature_of(self->contents->features, leaf->name);
    column->holds_images = feature.is_image && leaf->kind == FL_LEAF_BYTES;
    if (leaf->kind == FL_LEAF_FIXED && leaf->dtype >= FL_I8 && leaf->dtype <= FL_I64)
        column->classes = feature.classes;
    for (int i = 0; feature.depth == leaf->depth && i < leaf->depth; i++)
        leaf->lengths[i] = leaf->lengths[i] > 0 ? leaf->lengths[i] : feature.lengths[i];
    if (column->paths >= 0 && !is_named)
        leaf->name = fl_arena_text(self->arena, leaf->name, (size_t)(strrchr(leaf->name, '.') - leaf->name));
    if (column->paths >= 0 && self->contents->leaves[column->paths].obstacle)
        column->paths = -1;
    return leaf->name ? FL_OK : fl_fail_memory(self->err);
}

static fl_status refuse_name(const chooser *self, const char *name)
{
    fl_suggestion suggestion = { .typed = name };
    for (int i = 0; i < self->contents->count; i++) {
        const char *known = self->contents->leaves[i].name;
        if (paths_beside(self->contents, i) >= 0)
            known = fl_arena_text(self->arena, known, (size_t)(strrchr(known, '.') - known));
        if (!known)
            return fl_fail_memory(self->err);
        fl_suggestion_offer(&suggestion, known);
    }
    return fl_fail(self->err, FL_ERR_JOB, "%s has no column '%s'; %s", self->contents->name, name,
                   fl_suggestion_text(&suggestion).text);
}

/* Add the leaves in `outer`, or all of them, and list those that cannot be read. */
static fl_status add_columns(chooser *self, const char *outer, fl_phrase *left_out)
{
    const fl_table_contents *contents = self->contents;
    int before = self->table->count;
    const fl_leaf *refused = NULL;
    fl_status status = FL_OK;
    for (int i = 0; i < contents->count && status == FL_OK; i++) {
        const fl_leaf *leaf = &contents->leaves[i];
        bool is_named = outer && strcmp(leaf->name, outer) == 0;
        if ((outer && !lies_in(leaf->name, outer, strlen(outer))) ||
            (!is_named && is_path_of_file(contents, i)))
            continue;
        if (!leaf->obstacle)
            status = add_column(self, i, is_named);
        else if (!refused || strcmp(refused->name, leaf->name) != 0)
            *left_out = fl_phrase_of("%s%s'%s', which is %s", left_out->text, left_out->text[0] ? "; " : "",
                                     leaf->name, leaf->obstacle);
        refused = leaf->obstacle ? leaf : refused;
    }
    if (status != FL_OK || self->table->count > before)
        return status;
    if (refused)
        return fl_fail(self->err, FL_ERR_JOB,
                       "%s: column '%s' is %s, which cannot be read; leave it out of `columns`, or write it "
                       "again as numbers, text or bytes",
                       contents->name, refused->name, refused->obstacle);
    return outer ? refuse_name(self, outer)
                 : fl_fail(self->err, FL_ERR_JOB, "%s has no columns", contents->name);
}

/* The name in the normal form that the table has it in. */
static const char *as_stored(const fl_table_contents *contents, const char *name, fl_name_room *room)
{
    for (fl_spelling each = FL_AS_WRITTEN; each < FL_SPELLINGS && !fl_is_ascii(name); each++) {
        const char *spelt = fl_spell(name, each, room);
        for (int i = 0; i < contents->count; i++)
            if (lies_in(contents->leaves[i].name, spelt, strlen(spelt)))
                return spelt;
    }
    return name;
}

fl_status fl_table_choose(const fl_table_contents *contents, fl_texts wanted, fl_environment *environment,
                          fl_table *table, fl_error *err)
{
    *table = (fl_table){ 0 };
    chooser self = { contents, &environment->arena, table, err };
    fl_phrase left_out = { "" };
    fl_name_room room;
    fl_status status = wanted.count == 0 ? add_columns(&self, NULL, &left_out) : FL_OK;
    for (int i = 0; i < wanted.count && status == FL_OK; i++)
        status = add_columns(&self, as_stored(contents, wanted.values[i], &room), &left_out);
    if (status == FL_OK && left_out.text[0])
        fl_warn(environment, "%s: left out %s%s; to silence this, name the others in `columns`",
                contents->name, left_out.text, strlen(left_out.text) + 1 == sizeof left_out ? "..." : "");
    return status;
}

const char *fl_table_nulls_name(const fl_table_column *column, int depth, fl_arena *arena)
{
    const char *name = column->leaf.name;
    int outwards = column->leaf.depth - depth;
    if (depth == 0)
        return fl_validity_name(arena, name);
    return outwards == 0 ? fl_arena_printf(arena, "%s_present", name)
                         : fl_arena_printf(arena, "%s_present%d", name, outwards + 1);
}

static fl_status allow_nulls(fl_table *table, const char *name, fl_arena *arena, fl_error *err)
{
    fl_suggestion suggestion = { .typed = name };
    bool is_known = false;
    for (fl_table_column *column = table->columns; column < table->columns + table->count; column++) {
        fl_suggestion_offer(&suggestion, column->leaf.name);
        bool may_be_meant = strncmp(name, column->leaf.name, strlen(column->leaf.name)) == 0;
        for (int depth = 0; depth <= column->leaf.depth; depth++) {
            const char *own = may_be_meant ? fl_table_nulls_name(column, depth, arena) : NULL;
            if ((own && strcmp(own, name) == 0) ||
                (depth == 0 && lies_in(column->leaf.name, name, strlen(name)))) {
                column->nulls |= 1U << depth;
                is_known = true;
            }
        }
    }
    if (arena->failed)
        return fl_fail_memory(err);
    return is_known ? FL_OK
                    : fl_fail(err, FL_ERR_JOB, "`nullable` names '%s', which is not read; %s", name,
                              fl_suggestion_text(&suggestion).text);
}

/* One list, or one string of bytes, is a dimension. Only the lists around that need offsets. */
static void find_type(fl_table_column *column)
{
    const fl_leaf *leaf = &column->leaf;
    fl_type *type = &column->type;
    int open = leaf->depth + (leaf->kind != FL_LEAF_FIXED);
    while (leaf->kind == FL_LEAF_FIXED && open > 0 && leaf->lengths[open - 1] > 0)
        open--;
    column->open_levels = open;
    *type = (fl_type){ leaf->kind == FL_LEAF_TEXT && leaf->depth == 0 ? FL_STRING : leaf->dtype };
    if (open > 0 && type->dtype != FL_STRING)
        type->shape[type->rank++] = FL_ANY_SIZE;
    for (int level = open; level < leaf->depth; level++)
        type->shape[type->rank++] = leaf->lengths[level];
    if (leaf->length > 0)
        type->shape[type->rank++] = leaf->length;
}

/* To a schema that has only its values. */
static fl_status add_group(fl_table_column *column, fl_arena *arena, fl_schema *schema, fl_error *err)
{
    fl_status status = FL_OK;
    for (int level = 1; level < column->open_levels && status == FL_OK; level++)
        status = fl_schema_add_offsets(schema, arena, 0, FL_ANY_SIZE, err);
    if (status == FL_OK && column->nulls & 1)
        status = fl_schema_add_validity(schema, arena, 0, err);
    column->group = fl_schema_group(schema, 0);
    for (int depth = column->leaf.depth; depth > 0 && status == FL_OK; depth--) {
        if (!(column->nulls >> depth & 1))
            continue;
        const char *name = fl_table_nulls_name(column, depth, arena);
        int own = schema->count;
        status = name ? fl_schema_add(schema, arena, name, &(fl_type){ FL_BOOL, 1, { FL_ANY_SIZE } }, err)
                      : fl_fail_memory(err);
        /* So that a batch joins it if it joins the values. */
        if (status == FL_OK && column->group.depth > 0)
            status = fl_schema_add_offsets(schema, arena, own, 1, err);
        if (status == FL_OK)
            column->present[depth] = fl_schema_group(schema, own);
    }
    return status;
}

/* A source has one list of classes: that of the column with a label's usual name, or else the first. */
static fl_status name_classes(const fl_table *table, fl_arena *arena, fl_source *source, fl_error *err)
{
    int slot = fl_schema_label_slot(&source->schema);
    for (int i = 0; slot < 0 && i < table->count; i++)
        slot = table->columns[i].classes ? i : -1;
    const fl_json *classes = slot >= 0 ? table->columns[slot].classes : NULL;
    const char **names = classes ? fl_arena_new(arena, (size_t)classes->count, sizeof *names) : NULL;
    if (!names)
        return classes ? fl_fail_memory(err) : FL_OK;
    for (const fl_json *name = classes->first; name; name = name->next)
        names[source->class_count++] =
            fl_arena_text(arena, (const char *)name->text.next, fl_span_size(name->text));
    source->classes = names;
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static void move_group(fl_group *group, int slot, int shift)
{
    group->values = group->values == 0 ? slot : group->values + shift;
    group->validity += group->validity < 0 ? 0 : shift;
    for (int level = 0; level < group->depth; level++)
        group->offsets[level] += shift;
}

/* A schema is copied for each column that it gains, so a wide table's groups are made apart and then moved
 * in. */
static fl_status place_column(fl_table_column *column, int slot, fl_arena *arena, fl_schema *schema,
                              fl_error *err)
{
    fl_column values = { column->leaf.name, column->type, .holds_images = column->holds_images };
    fl_schema own = { 1, &values };
    fl_status status = add_group(column, arena, &own, err);
    if (status != FL_OK)
        return status;
    move_group(&column->group, slot, schema->count - 1);
    for (int depth = 1; depth <= column->leaf.depth; depth++)
        move_group(&column->present[depth], slot, schema->count - 1);
    schema->columns[slot] = own.columns[0];
    for (int i = 1; i < own.count; i++)
        schema->columns[schema->count++] = own.columns[i];
    return FL_OK;
}

static fl_status check_schema(const fl_schema *schema, fl_error *err)
{
    if (schema->count > FL_MAX_COLUMNS)
        return fl_fail(
            err, FL_ERR_JOB,
            "with their offsets there are more columns than the limit of %d; choose some with `columns`",
            FL_MAX_COLUMNS);
    for (int i = 0; i < schema->count; i++)
        if (fl_schema_slot(schema, schema->columns[i].name) != i)
            return fl_fail(err, FL_ERR_JOB, "two columns would be named '%s'; leave one out of `columns`",
                           schema->columns[i].name);
    return FL_OK;
}

fl_status fl_table_describe(fl_table *table, fl_texts nullable, fl_arena *arena, fl_source *source,
                            fl_error *err)
{
    size_t most_columns = 0;
    for (fl_table_column *column = table->columns; column < table->columns + table->count; column++) {
        /* Code that looks only at the labels would train on those that are missing. */
        if (column->classes)
            column->nulls &= ~(1U << column->leaf.depth);
        find_type(column);
        /* Its values and validity, and for each list its offsets and two that mark nulls. */
        most_columns += 2 + 3 * (size_t)column->leaf.depth;
    }
    fl_schema *schema = &source->schema;
    *schema = (fl_schema){ table->count, fl_arena_new(arena, most_columns, sizeof(fl_column)) };
    fl_status status = schema->columns ? FL_OK : fl_fail_memory(err);
    for (int i = 0; i < nullable.count && status == FL_OK; i++)
        status = allow_nulls(table, nullable.values[i], arena, err);
    for (int i = 0; i < table->count && status == FL_OK; i++)
        status = place_column(&table->columns[i], i, arena, schema, err);
    if (status == FL_OK)
        status = check_schema(schema, err);
    return status == FL_OK ? name_classes(table, arena, source, err) : status;
}

static bool is_same_text(fl_span a, fl_span b)
{
    return fl_span_size(a) == fl_span_size(b) && memcmp(a.next, b.next, fl_span_size(a)) == 0;
}

static fl_phrase name_of(const fl_json *name)
{
    return name ? fl_phrase_of("'%.*s'", (int)fl_span_size(name->text), (const char *)name->text.next)
                : (fl_phrase){ "unused" };
}

fl_status fl_table_check_classes(const fl_table *table, const fl_json *features, fl_error *err)
{
    for (const fl_table_column *column = table->columns; column < table->columns + table->count; column++) {
        const fl_json *other = fl_hf_feature_of(features, column->leaf.name).classes;
        if (!other || !column->classes)
            continue;
        const fl_json *a = column->classes->first, *b = other->first;
        int label = 0;
        for (; a && b && is_same_text(a->text, b->text); a = a->next, b = b->next)
            label++;
        if (a || b)
            return fl_fail(err, FL_ERR_JOB, "label %d of column '%s' is %s in one and %s in the other", label,
                           column->leaf.name, name_of(a).text, name_of(b).text);
    }
    return FL_OK;
}

void fl_table_hash(const fl_table *table, fl_hash *hash)
{
    for (const fl_table_column *column = table->columns; column < table->columns + table->count; column++) {
        fl_hash_text(hash, column->leaf.name);
        fl_hash_text(hash, fl_type_text(&column->type).text);
        fl_hash_number(hash, column->nulls);
        fl_hash_number(hash, column->classes ? column->classes->count : 0);
    }
}

static bool is_wanted(const fl_group *group, const bool *wanted)
{
    bool any = wanted[group->values] || (group->validity >= 0 && wanted[group->validity]);
    for (int level = 0; level < group->depth; level++)
        any |= wanted[group->offsets[level]];
    return any;
}

bool fl_table_column_is_wanted(const fl_table_column *column, const fl_request *request)
{
    bool any = !request->wanted || is_wanted(&column->group, request->wanted);
    for (int depth = 1; !any && depth <= column->leaf.depth; depth++)
        any = column->nulls >> depth & 1 && is_wanted(&column->present[depth], request->wanted);
    return any;
}
