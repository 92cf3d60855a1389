/* A node in a few words, for lists and messages. */
#pragma once

#include "base/text.h"
#include "model/node.h"

/* "resize(size=256 antialias=true)": with the numbers and words that the job gives, but no paths or stages.
 */
fl_phrase fl_node_text(const fl_node *node);
