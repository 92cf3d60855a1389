/* Class names: as a job numbers them, and those of several datasets that are read as one. */
#pragma once

#include "model/node.h"
#include "model/source.h"

/* An entry of the table `class_indexing`, whose key is the class's name. */
extern const fl_def fl_class_entry;

int32_t fl_class_label(const fl_node *entry);

/* Whether a class's name, which is "cat, kitten" where folders share a label, has `name` in it. */
bool fl_class_is_called(const char *class_name, const char *name);

/*
 * Add the classes of `other` to those of `united`. If a label would mean two things, and the job has not
 * numbered both lists itself, that is FL_ERR_JOB, and the message is the start of a sentence.
 */
FL_NODISCARD fl_status fl_classes_unite(fl_source *united, const fl_source *other, fl_arena *arena,
                                        fl_error *err);
