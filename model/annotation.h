/* Keeping each annotation with its image while the columns around it change. fl_annotation is in row.h. */
#pragma once

#include "model/row.h"

/* "mask", "box labels" */
const char *fl_annotation_noun(fl_annotation_kind kind);

/* "mask", "box_labels": as a plan's description has it. */
const char *fl_annotation_key(fl_annotation_kind kind);

bool fl_annotates(const fl_column *column, const char *image);

/* The first annotation of `image` that says where things are and is not among `taken`, or NULL. */
const fl_column *fl_annotation_left_out(const fl_schema *row, const char *image, const fl_schema *taken);

/* For a step that names its outputs anew, as a function does: those whose names stay are what they were. */
void fl_schema_keep_annotations(const fl_schema *inputs, fl_schema *outputs);

/* `after` has the columns of `before` in the same slots, some under other names. */
void fl_schema_rename_annotated(const fl_schema *before, fl_schema *after);
