/* A row is tensors by column slot, and a schema names the slots. A batch is a row with one more dimension. */
#pragma once

#include "base/arena.h"
#include "model/param.h"
#include "model/tensor.h"

#define FL_MAX_COLUMNS 4096

/* The status of a row that a filter or `on_error: skip` left out. It never reaches the public API. */
#define FL_DROPPED ((fl_status)7)

/* The same for a bad row whose place a later cursor fills with a neighbour. */
#define FL_VACANT ((fl_status)8)

#define FL_UNITS_CHANNELS 4

/* How to undo normalize, rescale and to_tensor: each channel's value * scale + shift. */
typedef struct fl_units {
    double scale[FL_UNITS_CHANNELS], shift[FL_UNITS_CHANNELS];
} fl_units;

/* Where a column's values come from. Two columns with the same pointer hold the same values. */
typedef struct fl_lineage {
    bool is_bulky;  /* From images or large arrays, which are too costly to read at planning. */
    bool is_random; /* Through a random op. */
    bool is_class;  /* From the labels that the source has names for, */
    bool is_opaque; /* and through a program's function, which may have numbered them anew. */
} fl_lineage;

typedef enum fl_value_range {
    FL_RANGE_UNKNOWN,
    FL_RANGE_BYTES, /* 0 to 255, whatever the type. */
    FL_RANGE_UNIT,  /* 0 to 1 */
    FL_RANGE_OTHER  /* Scaled by the job to something else. */
} fl_value_range;

/* One decode op's file, whose EXIF orientation an encoder copies; see ops/image/decode.h. */
typedef struct fl_original {
    bool is_encoded; /* Its pixels reach an encoder. */
    bool is_lost;    /* They go where the orientation cannot follow. */
} fl_original;

/* What earlier ops know of a column's pixels, and its type does not tell. Zeroed: nothing. */
typedef struct fl_pixel_facts {
    fl_value_range range;
    bool is_channels_first;
    fl_original *original;
} fl_pixel_facts;

/* What a column is to its parent; see model/group.h. Streams hold these numbers, so add new ones last. */
typedef enum fl_column_role {
    FL_COLUMN_VALUES, /* It has no parent. */
    FL_COLUMN_OFFSETS,
    FL_COLUMN_VALIDITY,
    FL_COLUMN_ROLES
} fl_column_role;

/*
 * What a column is to an image. Coordinates are in pixels of the image as its file stores it, from the top
 * left corner of the first pixel. N may be 0. Streams hold these numbers, so add new ones last.
 */
typedef enum fl_annotation_kind {
    FL_NO_ANNOTATION,
    FL_MASK,           /* [H, W] or [H, W, C], or the bytes of an image file. */
    FL_BOXES,          /* [N, 4]: x1, y1, x2, y2. */
    FL_BOX_LABELS,     /* [N, ...] of any type: whatever has one entry for each box. */
    FL_INSTANCE_MASKS, /* [N, H, W] */
    FL_KEYPOINTS,      /* [N, K, 2 or 3]: x, y and perhaps a visibility. [K, 2 or 3] belongs to no box. */
    FL_ANNOTATION_KINDS
} fl_annotation_kind;

/* A source sets the first five fields on its columns. Every op that moves the image then moves them too. */
typedef struct fl_annotation {
    fl_annotation_kind kind;
    const char *image;  /* A column's name, as is the next. */
    const char *boxes;  /* Those that its entries are dropped with, or NULL. */
    int64_t fill;       /* A mask's value where the image is padded. */
    fl_ints flip_pairs; /* The keypoints that swap places in a mirror image, two numbers for each pair. */
    bool is_inferred;   /* From a parameter of an op that moved it, and not declared. */
    bool has_moved;
} fl_annotation;

typedef struct fl_column {
    const char *name;
    fl_type type;
    bool holds_images;         /* The reader has seen image files in it. */
    bool is_binary;            /* Its strings are bytes of one length, so no zero in them is padding. */
    const fl_units *units;     /* NULL if the values were never scaled. Only for previews. */
    const fl_lineage *lineage; /* The planner's; NULL until it has seen the column. */
    fl_pixel_facts pixels;
    fl_annotation annotation;
    fl_column_role role;
    const char *parent; /* Its name, since ops move columns to other slots. */
    /* Offsets that `ragged` gave a plain column: ops may drop, rename or change one without the other. */
    bool is_detachable;
    bool is_listed; /* In a reader: its values come from the listing, so asking for it alone reads nothing. */
} fl_column;

typedef struct fl_schema {
    int count;
    fl_column *columns;
    int batch_rank; /* How many leading dimensions of each column come from batching. */
} fl_schema;

/* A row's number within an epoch. */
typedef struct fl_place {
    int64_t epoch, index;
} fl_place;

static inline bool fl_place_precedes(fl_place a, fl_place b)
{
    return a.epoch != b.epoch ? a.epoch < b.epoch : a.index < b.index;
}

typedef struct fl_row {
    int count;
    fl_tensor *columns;
    const struct fl_source *origin; /* Its reader, which can say what file and record `index` is. */
    int64_t index;
    fl_place key;    /* Keys the row's random numbers. No order, shard or cache changes it. */
    int64_t samples; /* The rows it stands for: 1 until it is batched. */
    bool changed;    /* Its file no longer matches the listing, so it must not be cached. */
} fl_row;

/* The slot of a column, or -1. */
int fl_schema_slot(const fl_schema *schema, const char *name);

/* As fl_schema_slot(), with FL_ERR_JOB and a suggestion if there is no such column. */
FL_NODISCARD fl_status fl_schema_find(const fl_schema *schema, const char *name, int *slot, fl_error *err);

/* Add a column at the end, leaving copies of the schema as they were. Refuses a name already taken. */
FL_NODISCARD fl_status fl_schema_add(fl_schema *schema, fl_arena *arena, const char *name,
                                     const fl_type *type, fl_error *err);

/* As fl_schema_add(), with all else from `model`. */
FL_NODISCARD fl_status fl_schema_add_like(fl_schema *schema, fl_arena *arena, const char *name,
                                          const fl_column *model, fl_error *err);

/* For a step that is about to read the column's values. `type` is a row's, since no schema can foresee this.
 */
FL_NODISCARD fl_status fl_refuse_opaque(const char *name, const fl_type *type, fl_error *err);

/* Make `lineage` cover `other` too, which may be NULL. */
void fl_lineage_join(fl_lineage *lineage, const fl_lineage *other);

FL_NODISCARD fl_status fl_column_set_lineage(fl_column *column, fl_lineage lineage, fl_arena *arena,
                                             fl_error *err);

/* Note that an op has scaled the column, and that `undo` gives back the op's input. */
FL_NODISCARD fl_status fl_column_rescaled(fl_column *column, fl_units undo, fl_arena *arena, fl_error *err);

/* From here on, the orientation of the column's file no longer describes it. */
void fl_column_lose_original(fl_column *column);

/* For an op that may do anything to it. */
void fl_column_forget_pixels(fl_column *column);

/* Units that are the same for all channels. */
fl_units fl_uniform_units(double scale, double shift);

bool fl_schema_is_known(const fl_schema *schema);
