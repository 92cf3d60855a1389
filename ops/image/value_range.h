/* Telling pixels of 0 to 1 from pixels of 0 to 255, where no earlier op has said which they are. */
#pragma once

#include "model/row.h"

/* The column's range: what its type tells, or else what earlier ops do. */
fl_value_range fl_range_of(const fl_column *column);

typedef struct fl_extremes {
    double least, most; /* Both 0 if there are no numbers. NaN does not count. */
    bool has_fractions;
} fl_extremes;

/* Of a tensor that is not pending. It stops early once `most` has reached `enough`. */
fl_extremes fl_extremes_of(const fl_tensor *tensor, double enough);

/* Whether more than a tenth of an even sample of its values are above `limit`. */
bool fl_is_often_above(const fl_tensor *tensor, double limit);

/* Resampling overshoots, so values from 0 to 1 are only sure to stay below this. */
#define FL_BEYOND_UNIT 2.0
