/* The files that a job's patterns name. */
#pragma once

#include "base/files.h"
#include "formats/inflate.h"
#include "model/environment.h"
#include "model/param.h"

typedef struct fl_record_file {
    const char *path;      /* As the pattern spells it: for sorting and for messages. */
    const char *real_path; /* For opening, since the program may change its directory. */
    fl_stamp stamp;
    fl_compression compression;
    int number;
} fl_record_file;

typedef struct fl_record_files {
    int count;
    fl_record_file *files;
    const char *patterns; /* Absolute, and joined by commas. */
    uint64_t compressed_bytes;
} fl_record_files;

/* The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_record_files_list(fl_texts patterns, fl_environment *environment,
                                            fl_record_files *out, fl_error *err);

/* Whether the file open as `fd` differs from what was listed. */
bool fl_record_file_changed(const fl_record_file *file, int fd);
