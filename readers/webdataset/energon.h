/* Energon's DATASET/.nv-meta/split.yaml, which names each split's archives, and what is excluded from them.
 */
#pragma once

#include "readers/detect/detection.h"

typedef struct fl_energon_split {
    fl_matches shards;   /* Without those that are excluded. */
    fl_matches excluded; /* Samples of those, each as ARCHIVE/KEY. Both lists are sorted. */
    const char *other;   /* The name of another split that has archives, or NULL. */
} fl_energon_split;

/* By its name: any YAML or JSON file in that folder, since a dataset may have several. */
bool fl_is_energon_file(const char *path);

/* `name` may be NULL, for "train". The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_energon_read(const char *path, const char *name, fl_environment *environment,
                                       fl_energon_split *out, fl_error *err);

/* Whether a sorted list has that sample. */
bool fl_energon_excludes(fl_matches excluded, const char *archive, const char *key);

/* A detector's name_sets(). Its shards' names do not tell an Energon dataset's splits, so its file must. */
fl_matches fl_energon_name_sets(fl_detection *detection);
