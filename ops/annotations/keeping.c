#include "ops/annotations/keeping.h"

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

void fl_follow_new_names(const fl_binding *binding, fl_schema *after)
{
    for (int i = 0; i < binding->in.count && i < binding->out.count; i++) {
        const char *old = binding->in.columns[i].name, *name = binding->out.columns[i].name;
        if (name == old || fl_schema_slot(after, old) >= 0 || fl_schema_slot(&binding->in, name) >= 0)
            continue;
        for (fl_column *column = after->columns; column < after->columns + after->count; column++)
            if (fl_annotates(column, old))
                column->annotation.image = name;
    }
}

int fl_row_axis(const fl_binding *binding)
{
    const fl_column *image = binding->in.columns;
    int batch_rank = binding->in.batch_rank;
    return batch_rank +
           (fl_check_column_channels_last(image, NULL) != FL_OK && image->type.rank != batch_rank + 2);
}
