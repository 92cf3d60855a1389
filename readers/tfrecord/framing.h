/* TFRecord files as containers. */
#pragma once

#include "readers/records/container.h"

extern const fl_container fl_container_tfrecord;
