/* `on_error: replace` for rows that come in sequence: the last good row stands in for a bad one. */
#pragma once

#include "model/cursor.h"

/* It fills each FL_VACANT item of `inner`. Those before an epoch's first good row get that one. */
extern const fl_cursor_kind fl_stand_in_cursor;

/* Its items go into batches, and never to a caller who might write to one. That saves a copy of each. */
void fl_stand_in_cursor_share_rows(fl_cursor *cursor);
