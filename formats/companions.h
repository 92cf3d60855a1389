/* The small JSON files that are written beside an output's data, and read back with it. */
#pragma once

#include "base/value.h"
#include "model/environment.h"

/* After the stem of STEM-00000-of-00016.tfrecord. */
#define FL_SCHEMA_SUFFIX ".schema.json"
#define FL_CLASSES_SUFFIX ".classes.json"
#define FL_SHAPES_SUFFIX ".shapes.json"
#define FL_WIDS_SUFFIX ".wids.json"

/* Of the index beside a tar archive. */
#define FL_INDEX_EXTENSION ".idx"

/* After a column's name: the feature that holds a row's shape, if it is not the usual one. */
#define FL_SHAPE_FEATURE_SUFFIX "/feedline_shape"

/* Likewise: the little-endian bytes of a row's float64 values, if its float_list has them rounded. */
#define FL_FLOAT64_FEATURE_SUFFIX "/feedline_float64_v1"

/* In the file of shapes: for each nested or binary column, its "depth", "nullable" and "binary". */
#define FL_NESTED_KEY "nested_v1"

/* In a folder of .npy files. */
#define FL_NPY_CLASSES_NAME "classes.json"

/* The ledger of an output that has a folder to itself. TFRecord shards have .STEM.feedline instead. */
#define FL_FOLDER_LEDGER_NAME ".feedline"

/*
 * After a ledger's name: the file that marks an output as unfinished. Its "files" has one name of each kind
 * that the output writes, or none if the output is the whole folder.
 */
#define FL_UNFINISHED_SUFFIX ".unfinished"

/* Of every companion file but the schema, whose format is MindSpore's. */
#define FL_COMPANION_VERSION 1

#define FL_MAX_SHARDS 99999

/* A name of the form STEM NUMBER -of- TOTAL REST. */
typedef struct fl_shard_name {
    const char *name, *ending; /* The path's last part, and its "-of-". NULL if it has no such form. */
    int stem, digits;          /* The lengths of STEM and NUMBER. */
    long number, total;
} fl_shard_name;

fl_shard_name fl_shard_name_of(const char *path);

/* What follows STEM-00000-of-00016 in a name or path, from its dot on; NULL if it has no such form. */
const char *fl_shard_extension(const char *name, size_t *stem_length);

/* The length of that stem; 0 unless the extension too is one that an output gives its shards. */
size_t fl_shard_stem_length(const char *name);

/* The length of the stem in a companion's name. */
size_t fl_companion_stem_length(const char *name);

/* A companion with a list under `key`, to be released with free(). A name may be NULL. */
FL_NODISCARD fl_status fl_names_to_json(const char *key, const char *const *names, int count, char **json,
                                        fl_error *err);
