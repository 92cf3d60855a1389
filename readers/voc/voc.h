/* What the parts of the `voc` source share. */
#pragma once

#include "formats/voc.h"
#include "readers/detect/detection.h"
#include "readers/scenes/scenes.h"

#define FL_VOC_IMAGES "JPEGImages"
#define FL_VOC_ANNOTATIONS "Annotations"
#define FL_VOC_EVERY_SPLIT "all"

typedef enum fl_voc_task {
    FL_VOC_OWN,
    FL_VOC_DETECTION, /* These two are MindSpore's. */
    FL_VOC_SEGMENTATION
} fl_voc_task;

typedef struct fl_voc_params {
    const char *path, *split;
    bool masks, boxes, skip_difficult, with_difficult, one_based, skip_empty;
    fl_nodes class_indexing;
    bool check_sizes, with_path;
    int mindspore;
    bool with_stem;
} fl_voc_params;

typedef struct fl_voc_names {
    const char **items;
    size_t count;
} fl_voc_names;

/* ---- Files, in files.c. What they give is in `arena`. ---- */

/* The lines of a split's file, whose path within the root is `list`. */
FL_NODISCARD fl_status fl_voc_read_split(fl_path list, fl_arena *arena, fl_voc_names *ids, fl_error *err);

/* The names in a folder that end in `ending`, without it, sorted. */
FL_NODISCARD fl_status fl_voc_list(fl_path folder, const char *ending, fl_arena *arena, fl_voc_names *ids,
                                   fl_error *err);

typedef struct fl_voc_file {
    fl_voc content;
    const char *fault; /* It is missing or malformed. */
} fl_voc_file;

/* Each id's XML, on all workers. */
FL_NODISCARD fl_status fl_voc_read_all(fl_voc_names ids, const fl_root *root, fl_environment *environment,
                                       fl_arena *arena, fl_voc_file **files, fl_error *err);

/* Sort, and drop repeats. */
void fl_voc_names_sort(fl_voc_names *names);

/* ---- In objects.c ---- */

/* Give the scenes of these ids their instances, and name the classes. */
FL_NODISCARD fl_status fl_voc_add_objects(fl_scenes *all, fl_voc_names ids, const fl_voc_params *params,
                                          fl_environment *environment, fl_arena *temporary, fl_error *err);

extern const fl_detector fl_voc_detector;
