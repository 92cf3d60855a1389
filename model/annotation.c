#include "model/annotation.h"

#include <string.h>

static const struct {
    const char *noun, *key;
} words[FL_ANNOTATION_KINDS] = {
    [FL_MASK] = { "mask", "mask" },
    [FL_BOXES] = { "boxes", "boxes" },
    [FL_BOX_LABELS] = { "box labels", "box_labels" },
    [FL_INSTANCE_MASKS] = { "instance masks", "instance_masks" },
    [FL_KEYPOINTS] = { "keypoints", "keypoints" },
};

const char *fl_annotation_noun(fl_annotation_kind kind)
{
    return words[kind].noun;
}

const char *fl_annotation_key(fl_annotation_kind kind)
{
    return words[kind].key;
}

bool fl_annotates(const fl_column *column, const char *image)
{
    return column->annotation.kind && strcmp(column->annotation.image, image) == 0;
}

const fl_column *fl_annotation_left_out(const fl_schema *row, const char *image, const fl_schema *taken)
{
    for (const fl_column *column = row->columns; column < row->columns + row->count; column++)
        if (fl_annotates(column, image) && column->annotation.kind != FL_BOX_LABELS &&
            fl_schema_slot(taken, column->name) < 0)
            return column;
    return NULL;
}

void fl_schema_keep_annotations(const fl_schema *inputs, fl_schema *outputs)
{
    for (const fl_column *in = inputs->columns; in < inputs->columns + inputs->count; in++) {
        int slot = in->annotation.kind ? fl_schema_slot(outputs, in->name) : -1;
        if (slot >= 0)
            outputs->columns[slot].annotation = in->annotation;
    }
}

static const char *renamed(const char *name, const fl_schema *before, const fl_schema *after)
{
    int slot = name ? fl_schema_slot(before, name) : -1;
    return slot >= 0 ? after->columns[slot].name : name;
}

void fl_schema_rename_annotated(const fl_schema *before, fl_schema *after)
{
    for (fl_column *column = after->columns; column < after->columns + after->count; column++) {
        column->annotation.image = renamed(column->annotation.image, before, after);
        column->annotation.boxes = renamed(column->annotation.boxes, before, after);
    }
}
