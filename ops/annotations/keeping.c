#include "ops/annotations/keeping.h"

#include <string.h>

#include "model/annotation.h"
#include "ops/checks.h"

fl_status fl_refuse_leaving_annotations(const fl_binding *binding, fl_error *err)
{
    const char *image = binding->in.columns->name;
    const fl_column *left =
        binding->moves_pixels ? fl_annotation_left_out(binding->row, image, &binding->in) : NULL;
    if (!left)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_JOB,
        "it moves the pixels of '%s', and the %s '%s' cannot follow; use an image op such as crop, pad or a "
        "flip, or first drop that column with project, or list it under annotate's `plain`",
        image, fl_annotation_noun(left->annotation.kind), left->name);
}

static void replace_name(fl_schema *after, const char *old, const char *name)
{
    for (fl_column *column = after->columns; column < after->columns + after->count; column++) {
        fl_annotation *annotation = &column->annotation;
        if (fl_annotates(column, old))
            annotation->image = name;
        if (annotation->boxes && strcmp(annotation->boxes, old) == 0)
            annotation->boxes = name;
    }
}

void fl_carry_annotations(const fl_binding *binding, fl_schema *after)
{
    const fl_def *def = binding->node->def;
    for (int i = 0; i < binding->in.count && i < binding->out.count; i++) {
        const fl_column *old = &binding->in.columns[i];
        const char *name = binding->out.columns[i].name;
        if (name == old->name || fl_schema_slot(after, old->name) >= 0 ||
            fl_schema_slot(&binding->in, name) >= 0)
            continue;
        fl_annotation *annotation = &after->columns[fl_schema_slot(after, name)].annotation;
        if (def->declared_version && binding->in.count == binding->out.count)
            *annotation = old->annotation;
        replace_name(after, old->name, name);
    }
    /* Boxes that were the op's own subject may be in another unit now. */
    int subjects = def->declared_version ? binding->out.count : def->inputs >= 0 && !def->drops;
    for (int i = 0; i < subjects; i++)
        after->columns[fl_schema_slot(after, binding->out.columns[i].name)].annotation.has_moved = false;
}

int fl_row_axis(const fl_binding *binding)
{
    const fl_column *image = binding->in.columns;
    int batch_rank = binding->in.batch_rank;
    return batch_rank +
           (fl_check_column_channels_last(image, NULL) != FL_OK && image->type.rank != batch_rank + 2);
}
