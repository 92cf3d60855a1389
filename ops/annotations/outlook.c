#include "ops/annotations/outlook.h"

#include <string.h>

#include "formats/image.h"
#include "ops/annotations/targets.h"

typedef struct trace {
    const char *name; /* By now. NULL once a function has given it another. */
    bool is_changed;
} trace;

typedef struct walk {
    const fl_binding *binding;
    fl_outlook *outlook;
    trace *traces;          /* For each column of the row. */
    const trace *image;     /* One of them. */
    bool is_first_known;    /* The row's first column, which ops take by default, is still the same one. */
    const char *made_boxes; /* By make_boxes, at which they have been noted. */
} walk;

/* The slot in the op's row of the column that now has this name, or -1. */
static int slot_of(const walk *self, const char *name)
{
    for (int slot = 0; name && slot < self->binding->row->count; slot++)
        if (self->traces[slot].name && strcmp(self->traces[slot].name, name) == 0)
            return slot;
    return -1;
}

/* Of an op's `column`, which may be NULL. */
static bool may_be_image(const walk *self, const char *column)
{
    if (!self->image->name)
        return slot_of(self, column) < 0;
    return column ? strcmp(column, self->image->name) == 0
                  : self->image == self->traces || !self->is_first_known;
}

static void note_targets(walk *self, const fl_targets *targets, const char *column)
{
    fl_outlook *outlook = self->outlook;
    const fl_column *row = self->binding->row->columns;
    const char *image = self->binding->in.columns->name;
    bool is_certain = self->image->name && (column || self->is_first_known);
    for (int i = 0; i < fl_targets_count(targets); i++) {
        fl_annotation annotation;
        const char *name = fl_target_at(targets, i, &annotation);
        int slot = slot_of(self, name), boxes = slot_of(self, annotation.boxes);
        if (slot == self->binding->slots[0]) {
            outlook->is_mask |= annotation.kind == FL_MASK;
            return;
        }
        if (!may_be_image(self, column) || (self->made_boxes && strcmp(name, self->made_boxes) == 0))
            continue;
        outlook->is_annotated = true;
        if (slot >= 0 && (outlook->named[slot].kind || fl_annotates(&row[slot], image)))
            continue;
        if (slot < 0 || self->traces[slot].is_changed || !is_certain || (annotation.boxes && boxes < 0)) {
            outlook->is_out_of_reach |= annotation.kind != FL_BOX_LABELS;
            continue;
        }
        annotation.image = image;
        annotation.boxes = boxes >= 0 ? row[boxes].name : NULL;
        annotation.is_inferred = true;
        outlook->named[slot] = annotation;
    }
}

static void change(walk *self, const char *name)
{
    int slot = slot_of(self, name);
    if (slot >= 0)
        self->traces[slot].is_changed = true;
}

static void note_renaming(walk *self, fl_texts from, fl_texts to)
{
    for (trace *each = self->traces; each < self->traces + self->binding->row->count; each++) {
        int i = 0;
        while (i < from.count && !(each->name && strcmp(each->name, from.values[i]) == 0))
            i++;
        if (i < from.count && i < to.count)
            each->name = to.values[i];
    }
}

/* The new boxes are out of reach, unless they are fractions of the image as it is by then. */
static void note_new_boxes(walk *self, const fl_node *node, const char *column)
{
    self->outlook->is_annotated |= may_be_image(self, column);
    self->outlook->is_out_of_reach |=
        may_be_image(self, column) && !*(const bool *)fl_node_value(node, "normalized");
    self->made_boxes = *(const char *const *)fl_node_value(node, "output");
}

static bool decodes_unchanged(const fl_node *node)
{
    return fl_node_value(node, "apply_exif") &&
           *(const int *)fl_node_value(node, "mode") == FL_MODE_UNCHANGED;
}

static void note_function(walk *self, const fl_node *node)
{
    const fl_texts *outputs = fl_node_value(node, "output_columns");
    bool takes_all = node->def->role != FL_ROLE_OP;
    for (trace *each = self->traces; each < self->traces + self->binding->row->count; each++) {
        bool is_taken = takes_all, stays = !outputs || outputs->count == 0;
        for (int i = 0; each->name && i < node->columns.count; i++)
            is_taken |= strcmp(each->name, node->columns.values[i]) == 0;
        for (int i = 0; each->name && !stays && i < outputs->count; i++)
            stays = strcmp(each->name, outputs->values[i]) == 0;
        each->is_changed |= is_taken;
        each->name = is_taken && !stays ? NULL : each->name;
    }
}

static void note_op(walk *self, const fl_node *node, const char *column)
{
    const fl_def *def = node->def;
    const fl_texts *from = fl_node_value(node, "input_columns"), *to = fl_node_value(node, "output_columns");
    const fl_texts *kept = def->projects ? fl_node_value(node, "columns") : NULL;
    const fl_texts *coordinates =
        fl_node_value(node, "normalized") ? fl_node_value(node, "coordinates") : NULL;
    note_targets(self, fl_node_targets(node), column);
    if (def->moves_only && from && to)
        note_renaming(self, *from, *to);
    if (kept)
        self->is_first_known &= slot_of(self, kept->values[0]) == 0;
    if (def->moves_only || def->drops || def->observes || def->inputs == FL_EVERY_COLUMN ||
        decodes_unchanged(node))
        return;
    if (coordinates)
        note_new_boxes(self, node, column);
    for (int i = 0; i < node->columns.count; i++)
        change(self, node->columns.values[i]);
    if (node->columns.count == 0)
        change(self, column ? column : self->traces->name);
    /* With other outputs than inputs, the outputs come first. */
    if (def->copy_suffix || def->joins_columns || coordinates ||
        (to && to->count && to->count != node->columns.count))
        self->is_first_known &= slot_of(self, node->columns.count ? node->columns.values[0] : column) <= 0;
}

/* Nodes count once the walk has passed the op that looks ahead. Returns whether it has, after this one. */
static bool visit(walk *self, const fl_node *node, const char *column, bool has_begun)
{
    const fl_def *def = node->def;
    if (!has_begun && def == self->binding->node->def && node->params == self->binding->node->params) {
        self->outlook->is_by_chance = def->random;
        return true;
    }
    column = node->column ? node->column : column;
    if (has_begun && def->role == FL_ROLE_OP)
        note_op(self, node, column);
    if (has_begun && fl_node_function(node) && !def->drops && fl_node_value(node, "output_columns"))
        note_function(self, node);
    bool is_after = has_begun;
    for (const fl_param *param = def->params; param && param->name; param++) {
        fl_nodes children = fl_node_children(node, param);
        /* The other jobs of a zip or a concat never get this one's rows. */
        for (int i = 0; i < children.count && !(is_after && param->kind == FL_KIND_JOBS); i++)
            is_after = visit(self, &children.nodes[i], column, is_after);
        if (is_after && param->kind == FL_KIND_JOBS && def->pairs_jobs)
            self->is_first_known = false;
    }
    self->outlook->is_by_chance |= is_after && !has_begun && def->role == FL_ROLE_OP && def->random;
    return is_after;
}

fl_status fl_look_ahead(const fl_binding *binding, fl_outlook *out, fl_error *err)
{
    const fl_schema *row = binding->row;
    fl_environment *environment = binding->environment;
    *out = (fl_outlook){ .named = fl_arena_new(&environment->arena, (size_t)row->count, sizeof *out->named) };
    trace *traces = fl_arena_new(&environment->arena, (size_t)row->count, sizeof *traces);
    if (!out->named || !traces)
        return fl_fail_memory(err);
    for (int slot = 0; slot < row->count; slot++)
        traces[slot].name = row->columns[slot].name;
    walk self = { binding, out, traces, &traces[binding->slots[0]], .is_first_known = true };
    if (environment->job)
        visit(&self, environment->job, NULL, false);
    return FL_OK;
}
