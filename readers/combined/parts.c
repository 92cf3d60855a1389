#include "readers/combined/parts.h"

#include <stdio.h>
#include <string.h>

#include "readers/classes.h"

/* Only ever asked about the whole, since a row keeps its origin. */
static void describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const fl_parts *self = (const fl_parts *)source;
    fl_source_name(self->parts[0], text, capacity);
    size_t used = strlen(text);
    if (self->count > 1)
        snprintf(text + used, capacity - used, " and %d more", self->count - 1);
}

fl_status fl_parts_begin(fl_parts *self, const fl_source_methods *methods, fl_source *const *parts, int count,
                         fl_arena *arena, fl_error *err)
{
    static const fl_reader reader = { describe };
    if (count == 0)
        return fl_fail(err, FL_ERR_JOB, "it needs at least one job");
    *self = (fl_parts){ { methods, &reader, .counted = true },
                        count,
                        parts,
                        fl_arena_new(arena, (size_t)count, sizeof(int64_t)) };
    fl_status status = self->lengths ? FL_OK : fl_fail_memory(err);
    for (int i = 0; i < count && status == FL_OK; i++) {
        status = fl_source_reach(parts[i], FL_ENDLESS, &self->lengths[i], err);
        self->source.wants_hints |= parts[i]->wants_hints;
        self->source.has_blocks |= parts[i]->has_blocks;
        self->source.in_blocks |= parts[i]->in_blocks;
        self->source.keeps_blocks_whole |= parts[i]->keeps_blocks_whole;
        self->source.is_scattered |= parts[i]->is_scattered;
        self->source.block_room += parts[i]->block_room;
        self->source.has_gaps |= parts[i]->has_gaps;
        self->source.may_be_outdated |= parts[i]->may_be_outdated;
        self->source.varies |= parts[i]->varies;
        self->source.resamples |= parts[i]->resamples;
        self->source.may_repeat |= parts[i]->may_repeat;
    }
    return status;
}

static bool can_agree(const fl_type *a, const fl_type *b)
{
    return (a->dtype == b->dtype || a->dtype == FL_ANY_DTYPE || b->dtype == FL_ANY_DTYPE) &&
           (a->rank == b->rank || a->rank == FL_ANY_RANK || b->rank == FL_ANY_RANK);
}

static fl_status unite(fl_schema *schema, const fl_schema *other, int job, fl_arena *arena, fl_error *err)
{
    if (other->count != schema->count)
        return fl_fail(err, FL_ERR_JOB,
                       "job 0 has %d columns and job %d has %d; make them agree with project, or for nested "
                       "columns with `lists` and `nullable`",
                       schema->count, job, other->count);
    for (int slot = 0; slot < schema->count; slot++) {
        fl_column *a = &schema->columns[slot];
        const fl_column *b = &other->columns[slot];
        if (strcmp(a->name, b->name) != 0)
            return fl_fail(
                err, FL_ERR_JOB,
                "column %d is '%s' in job 0 but '%s' in job %d; make them agree with rename or project", slot,
                a->name, b->name, job);
        if (a->role != b->role || (a->role && strcmp(a->parent, b->parent) != 0)) {
            if ((a->role && !a->is_detachable) || (b->role && !b->is_detachable))
                return fl_fail(err, FL_ERR_JOB,
                               "column '%s' is not part of the same nested column in jobs 0 and %d; "
                               "give both the same `lists` and `nullable`",
                               a->name, job);
            a->role = FL_COLUMN_VALUES;
        }
        if (!can_agree(&a->type, &b->type))
            return fl_fail(
                err, FL_ERR_JOB,
                "column '%s' is %s in job 0 but %s in job %d; make them agree with type_cast or reshape",
                a->name, fl_type_text(&a->type).text, fl_type_text(&b->type).text, job);
        a->is_binary |= b->is_binary;
        if (!a->annotation.kind)
            a->annotation = b->annotation;
        a->type = fl_type_either(&a->type, &b->type);
        fl_lineage lineage = { 0 };
        fl_lineage_join(&lineage, a->lineage);
        fl_lineage_join(&lineage, b->lineage);
        fl_status status = fl_column_set_lineage(a, lineage, arena, err);
        if (status != FL_OK)
            return status;
    }
    return FL_OK;
}

/* Of the columns that still come from its labels. */
static fl_lineage labels_of(const fl_source *part)
{
    fl_lineage labels = { .is_opaque = true };
    for (int i = 0; i < part->schema.count; i++) {
        const fl_lineage *lineage = part->schema.columns[i].lineage;
        labels.is_class |= lineage && lineage->is_class;
        labels.is_opaque &= !(lineage && lineage->is_class && !lineage->is_opaque);
    }
    return labels;
}

static fl_status unite_classes(fl_parts *self, fl_environment *environment, fl_error *err)
{
    bool may_be_renumbered = false;
    for (int i = 0; i < self->count; i++) {
        fl_lineage labels = labels_of(self->parts[i]);
        if (!labels.is_class)
            continue;
        may_be_renumbered |= labels.is_opaque;
        fl_error clash;
        fl_status status = fl_classes_unite(&self->source, self->parts[i], &environment->arena, &clash);
        if (status == FL_ERR_JOB && may_be_renumbered) {
            fl_warn(environment,
                    "job %d and an earlier one have different classes: %s, unless a function has numbered "
                    "them anew",
                    i, clash.message);
            self->source.class_count = 0;
            return FL_OK;
        }
        if (status == FL_ERR_JOB)
            return fl_fail(err, status,
                           "job %d and an earlier one have different classes: %s; number the classes of each "
                           "with class_indexing",
                           i, clash.message);
        if (status != FL_OK)
            return fl_fail_memory(err);
    }
    return FL_OK;
}

fl_status fl_parts_unite_schemas(fl_parts *self, fl_environment *environment, fl_error *err)
{
    const fl_source *first = self->parts[0];
    fl_schema *schema = &self->source.schema;
    *schema = first->schema;
    schema->columns = fl_arena_new(&environment->arena, (size_t)schema->count, sizeof(fl_column));
    if (!schema->columns)
        return fl_fail_memory(err);
    memcpy(schema->columns, first->schema.columns, (size_t)schema->count * sizeof(fl_column));
    fl_status status = FL_OK;
    for (int i = 1; i < self->count && status == FL_OK; i++)
        status = unite(schema, &self->parts[i]->schema, i, &environment->arena, err);
    return status == FL_OK ? unite_classes(self, environment, err) : status;
}

fl_status fl_parts_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const fl_parts *)source)->rows);
    return FL_OK;
}

void fl_parts_count_tokens(fl_parts *self, const int64_t *rows)
{
    double tokens = 0;
    bool is_known = self->rows > 0;
    for (int i = 0; i < self->count; i++) {
        tokens += (double)rows[i] * self->parts[i]->tokens_per_row;
        is_known &= rows[i] == 0 || self->parts[i]->tokens_per_row > 0;
    }
    self->source.tokens_per_row = is_known ? tokens / (double)self->rows : 0;
}

bool fl_parts_are_mixed(const fl_parts *self)
{
    bool has_mixed = false;
    for (int i = 0; i < self->count; i++) {
        const fl_source *part = self->parts[i];
        if (part->in_blocks ? !part->is_mixed : !part->varies)
            return false;
        has_mixed |= part->is_mixed;
    }
    return has_mixed;
}

int64_t fl_parts_released_rows(const fl_source *source)
{
    fl_source *const *part = ((const fl_parts *)source)->parts;
    while (!(*part)->in_blocks)
        part++;
    return fl_source_released_block_rows(*part);
}

void fl_parts_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const fl_parts *self = (const fl_parts *)source;
    for (int i = 0; i < self->count; i++) {
        /* A part's shard changes its length, and is no part of a saved state's job. */
        if (kind != FL_IDENTITY_LISTING)
            fl_hash_number(hash, self->lengths[i]);
        fl_source_identity(self->parts[i], kind, hash);
    }
}
