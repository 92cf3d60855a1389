/*
 * A scene is an image with its annotated objects. A format lists its scenes and chooses their columns, and
 * this folder makes a source of them.
 */
#pragma once

#include "formats/instances.h"
#include "model/snapshot.h"
#include "storage/object.h"

typedef struct fl_scene {
    int64_t id;
    fl_extent extent;      /* As the annotations give it, or 0. */
    uint32_t first, count; /* Of its instances, in `order`. */
    const char *fault;     /* What makes it a bad row, or NULL. */
} fl_scene;

/* What a column holds. */
typedef enum fl_scene_part {
    FL_SCENE_IMAGE,
    FL_SCENE_MASK_FILE,
    FL_SCENE_PATH,
    FL_SCENE_STEM, /* The file's name within the dataset, without its extension. */
    FL_SCENE_ID,
    /* These have an entry for each instance. */
    FL_SCENE_FIELD,
    FL_SCENE_MASKS,
    FL_SCENE_KEYPOINTS,
    FL_SCENE_CAPTIONS,
    /* These have one for each of the instances' lists, padded with -1 as in MindSpore. */
    FL_SCENE_PADDED_OUTLINES,
    FL_SCENE_PADDED_DETAILS
} fl_scene_part;

/* Initializers of a column that copies a member of each fl_instance, whose type is `stored`. */
#define FL_SCENE_FIELD_OF(member, stored) FL_SCENE_FIELD, offsetof(fl_instance, member), stored

/* Such a column in MindSpore's form, uint32 [N, 1]. */
#define FL_SCENE_COUNTS(name, member, stored)                                                                \
    {                                                                                                        \
        { name, { FL_U32, 2, { FL_ANY_SIZE, 1 } } }, FL_SCENE_FIELD_OF(member, stored)                       \
    }

#define FL_PER_BOX .annotation = { FL_BOX_LABELS, "image", "boxes" }

typedef struct fl_scene_column {
    fl_column column;
    fl_scene_part part;
    size_t offset;
    fl_dtype stored;
} fl_scene_column;

#define FL_MOST_SCENE_COLUMNS 12

typedef struct fl_scenes {
    fl_root root;
    const char *name; /* Of the file that lists them. */
    int64_t count;
    fl_scene *items;
    fl_listed_file *images, *masks; /* One for each scene. The masks are optional. */
    size_t stem_at;                 /* In an image's path. */
    bool checks_sizes;

    fl_instance *instances;
    uint32_t *order;
    const fl_word *words;
    size_t instance_count, word_count;

    fl_listed_file *inputs; /* The files of annotations. */
    int64_t input_count;
    const char **classes;
    int class_count;
    bool classes_are_given;
    fl_scene_column columns[FL_MOST_SCENE_COLUMNS];
    int column_count;
    fl_hash values; /* Of all but the files. */
} fl_scenes;

static inline const fl_instance *fl_scene_instance(const fl_scenes *all, const fl_scene *scene,
                                                   uint32_t number)
{
    return &all->instances[all->order[scene->first + number]];
}

/* ---- For a format's lister, in listing.c ---- */

void fl_scenes_add_column(fl_scenes *all, fl_scene_column column);

/* `image`, and with `as_annotations` the `boxes` and `labels` that follow it. */
void fl_scenes_begin_columns(fl_scenes *all, bool as_annotations);
void fl_scenes_end_columns(fl_scenes *all, bool with_path, bool with_stem);

/* Name a label. The table has a place for each up to the highest, so one beyond a million stays nameless. */
FL_NODISCARD fl_status fl_scenes_name_class(fl_scenes *all, int64_t label, const char *name, fl_arena *arena,
                                            fl_error *err);

/* The label that the job's `class_indexing` gives a name, or -1. */
int64_t fl_scenes_label_in(fl_nodes class_indexing, const char *name);

/* Name its classes. A key that is not `known` may be mistyped, which would drop all of a class's objects. */
FL_NODISCARD fl_status fl_scenes_take_classes(fl_scenes *all, fl_nodes class_indexing,
                                              const char *const *known, size_t known_count,
                                              fl_environment *environment, fl_error *err);

/* Remove those with no instance and no fault. */
void fl_scenes_drop_empty(fl_scenes *all);

/* Once the files have their stamps. Fails if no row could be sound; `key` is the parameter with their folder.
 */
FL_NODISCARD fl_status fl_scenes_finish(fl_scenes *all, const char *key, fl_error *err);

/* ---- The source, in source.c and columns.c ---- */

/* `list` fills an fl_scenes, given `params`. */
FL_NODISCARD fl_status fl_scenes_open(fl_lister list, const void *params, fl_environment *environment,
                                      fl_source **out, fl_error *err);

/* For a column that is no file. */
FL_NODISCARD fl_status fl_scene_fill(const fl_scenes *all, int64_t index, const fl_scene_column *column,
                                     fl_tensor *out, fl_context *context);
void fl_scene_hash(const fl_scenes *all, int64_t index, const fl_scene_column *column, fl_hash *hash);
