/* Every built-in source, op and stage. */
#pragma once

#include "model/node.h"

/* Ends with NULL. */
extern const fl_def *const fl_registry[];
