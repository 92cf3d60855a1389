/* What the parts of the `coco` source share. */
#pragma once

#include "formats/coco/annotations.h"
#include "readers/detect/detection.h"
#include "readers/scenes/scenes.h"

/* MindSpore's, whose columns a job may ask for in place of its own. */
typedef enum fl_coco_task {
    FL_COCO_OWN,
    FL_COCO_DETECTION,
    FL_COCO_STUFF,
    FL_COCO_KEYPOINT,
    FL_COCO_PANOPTIC,
    FL_COCO_CAPTIONING
} fl_coco_task;

typedef struct fl_coco_params {
    const char *images, *annotations;
    bool masks, keypoints, crowds, skip_empty, contiguous;
    fl_nodes class_indexing;
    bool check_sizes, with_image_id, with_path;
    int mindspore;
    bool with_stem;
} fl_coco_params;

/* `coco` is in the environment's arena. `file`, if given, gets its real name and stamp. */
FL_NODISCARD fl_status fl_coco_load(const char *path, fl_coco_wishes wishes, fl_environment *environment,
                                    fl_coco **coco, fl_listed_file *file, fl_error *err);

/* An fl_lister, of an fl_scenes from fl_coco_params. */
FL_NODISCARD fl_status fl_coco_list(void *scenes, const void *params, fl_environment *environment,
                                    fl_error *err);

/* Once the scenes have their instances. */
FL_NODISCARD fl_status fl_coco_add_columns(fl_scenes *all, const fl_coco *coco, const fl_coco_params *params,
                                           fl_environment *environment, fl_error *err);

extern const fl_detector fl_coco_detector;
