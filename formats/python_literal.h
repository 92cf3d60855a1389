/* What Python's repr() gives for dicts, lists, tuples, text, numbers and truth values, as in an .npy header.
 */
#pragma once

#include "base/value.h"

/* A tuple becomes a list whose text is ")". NULL if the text is something else, or memory runs out. It is
 * Latin-1 or UTF-8. */
const fl_value *fl_python_literal(const char *text, bool is_utf8, fl_arena *arena);
