/* TFRecord files as containers. */
#pragma once

#include "readers/detect/detection.h"
#include "readers/records/container.h"

extern const fl_container fl_container_tfrecord;

fl_claim fl_tfrecord_claim(fl_detection *detection, fl_match *file);
