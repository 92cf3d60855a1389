/* The files that a job's patterns name. */
#pragma once

#include "formats/inflate.h"
#include "model/param.h"
#include "storage/glob.h"
#include "storage/object.h"

typedef struct fl_record_file {
    const fl_object *object;
    fl_compression compression; /* Set by the index: for most remote files, only with their first chunk. */
    bool knows_compression;
    int number;
    /* Where the names of its companions start; NULL unless it is named as an output names shards.
     * Neighbours from one output have the same pointer. */
    const char *stem;
} fl_record_file;

static inline bool fl_is_first_of_its_output(const fl_record_file *file)
{
    return file->stem && (file->number == 0 || file[-1].stem != file->stem);
}

typedef struct fl_record_files {
    int count;
    fl_record_file *files;
    const char *patterns; /* Absolute, and joined by commas. */
    bool is_remote;       /* Some of them are. */
    int threads;          /* For looking into each. */
} fl_record_files;

/* Optional, in place of sorting them: turn the patterns' matches into the files to read, in their order. */
typedef struct fl_arranger {
    fl_status (*run)(const void *settings, fl_matches *files, fl_environment *environment, fl_error *err);
    const void *settings;
} fl_arranger;

/* They are kept open. The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_record_files_list(fl_texts patterns, fl_arranger arranger,
                                            fl_environment *environment, fl_record_files *out, fl_error *err);
