/* Files of lines often only describe other data, so these claims yield to those of other sources. */
#pragma once

#include "readers/detect/detection.h"

fl_claim fl_jsonl_claim(fl_detection *detection, fl_match *file);
fl_claim fl_text_claim(fl_detection *detection, fl_match *file);

/* Whether a file starts with sentences, and not with a table or with names of files. */
bool fl_is_prose(fl_detection *detection, const fl_match *file);
