/* For the ops that take no annotations along: they must not part an image from them. */
#pragma once

#include "model/op.h"

/* After bind(). FL_ERR_JOB if the op moves the pixels of an image whose annotations are not its inputs. */
FL_NODISCARD fl_status fl_refuse_leaving_annotations(const fl_binding *binding, fl_error *err);

/* In the row after the op: an image or an annotation that it has given under a new name is still that. */
void fl_carry_annotations(const fl_binding *binding, fl_schema *after);

/* If the op's first input is an image: the dimension of its rows, which that of its columns follows. */
int fl_row_axis(const fl_binding *binding);
