/* Tar as a container, whose records are samples. */
#pragma once

#include "readers/detect/detection.h"
#include "readers/records/container.h"

/* NULL when memory runs out. */
const fl_container *fl_tar_container_create(fl_arena *arena);

fl_claim fl_webdataset_claim(fl_detection *detection, fl_match *file);
