/*
 * Telling from its files which source reads a dataset, for fl_detect_source(). A source takes part by giving
 * its definition a `detect`. Each claims the files that are its own, and the best claim's source is
 * configured.
 */
#pragma once

#include "base/value.h"
#include "model/node.h"
#include "storage/glob.h"

/* In rising order of strength. */
typedef enum fl_claim {
    FL_CLAIM_NONE,
    FL_CLAIM_DEFAULT,   /* It takes a file that the user has named, if no other source does. */
    FL_CLAIM_AUXILIARY, /* Such files often lie beside the real data, so subfolders are searched first. */
    FL_CLAIM_LOOSE, /* It yields to a stronger claim in the same folder, as a picture beside shards does. */
    FL_CLAIM_BY_NAME,
    FL_CLAIM_BY_CONTENT
} fl_claim;

/* Nothing here returns a failure. The first is kept in `status`, or as `failed` in the arena. */
typedef struct fl_detection {
    fl_environment environment;
    const fl_def *const *registry;
    const char *const *paths; /* As the user gave them. */
    int path_count;
    fl_splits splits;
    fl_status status;
    fl_error *err;

    /* What `configure` is given: a folder, or else files. */
    const fl_def *source;
    const char *folder;
    fl_matches files;
    bool is_whole;     /* The paths stand for all the shards, and are no choice among them. */
    bool has_patterns; /* Some of the paths are patterns. */

    fl_value *result, *parameters; /* The JSON to be, and the source's part of it. */

    /* The start of the file that was last read, which all the claims on it share. */
    const char *read_path;
    size_t read_size;
    uint8_t read_bytes[4096];
} fl_detection;

typedef struct fl_detector {
    /* Sources are asked in the registry's order, until one claims more than the default. A file
     * that the user has named has the depth 0. A claim by content may set its `compression`. */
    fl_claim (*claim)(fl_detection *detection, fl_match *file);

    /* Add to `parameters`. Without it the source is a container format, and gets its shards as `files`. */
    void (*configure)(fl_detection *detection);
    bool takes_files; /* With `configure`: it reads several files that the user names. */

    /* As "a tar archive". A file that it claims by content is then called so when another source fails on it.
     */
    const char *noun;
    bool refuses_mixed_splits; /* A container format does, unless it is given `mix_splits`. */

    /* Optional, for shards that name each other: complete `files`, and give names for them, or none for the
     * usual. */
    fl_matches (*name_sets)(fl_detection *detection);

    /* Optional, for a layout that no one file tells. It is asked unless the folder's own files are plain to
     * tell. Such a source chooses among the splits itself. */
    bool (*claims_folder)(fl_detection *detection, const char *folder);
} fl_detector;

/* Choose the source for `paths`, and configure it. */
void fl_detect(fl_detection *detection);

/* The source that claims what is in the folder, or NULL. */
const fl_def *fl_source_for_folder(fl_detection *detection, const char *folder);

/* Sets `files` to the format's shards, sound or damaged, in the folder or among the files. */
void fl_configure_shards(fl_detection *detection);

/* Whether it is named as a schema, note or index. */
bool fl_is_side_file(fl_detection *detection, const char *path);

/* ---- Helpers, in files.c ---- */

void fl_detection_fail(fl_detection *detection, fl_status status, const char *format, ...) FL_PRINTF(3);

/* "" when memory runs out. */
#define fl_detection_text(detection, ...)                                                                    \
    fl_text_or_empty(fl_arena_printf(&(detection)->environment.arena, __VA_ARGS__))

static inline const char *fl_text_or_empty(const char *text)
{
    return text ? text : "";
}

/* Whether a path's last part fits a pattern of bash's extended kind, in any case. */
bool fl_is_named(fl_detection *detection, const char *path, const char *pattern);

/* Whether two paths differ only in their last extensions. */
bool fl_are_namesakes(const char *a, const char *b);

/* The first `size` bytes, of at most 4,096, until the next call. NULL if it is shorter or cannot be read. */
const uint8_t *fl_detection_peek(fl_detection *detection, const fl_match *file, size_t size);

/* The same after inflating, into `out`. Returns "GZIP", "ZLIB" or NULL. */
const char *fl_detection_inflate(fl_detection *detection, const fl_match *file, uint8_t *out, size_t size);

typedef enum fl_listed {
    FL_LIST_OWN_FILES,
    FL_LIST_ALL_FILES, /* At any depth. */
    FL_LIST_OWN_FOLDERS
} fl_listed;

/* Sorted, without hidden names, and through links. It stops after about `most` entries. */
fl_matches fl_detection_list(fl_detection *detection, const char *folder, fl_listed what, size_t most);
