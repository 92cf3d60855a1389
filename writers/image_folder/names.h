/* The path of a row's image within the folder. No text from a row can lead out of it. */
#pragma once

#include "writers/writer.h"

typedef struct fl_folder_output_params {
    const char *path, *column, *class_column, *name_column, *extension;
    bool numbered;
} fl_folder_output_params;

typedef struct fl_namer {
    const fl_folder_output_params *params;
    const fl_rows *rows;
    int image_slot, class_slot, name_slot; /* The last two are -1 if there is no such column. */
    bool names_labels;                     /* The source's classes are those of the class column. */
    bool has_warned_of_path, has_warned_of_format;
    fl_arena scratch;
} fl_namer;

FL_NODISCARD fl_status fl_namer_init(fl_namer *namer, const fl_folder_output_params *params,
                                     const fl_rows *rows, fl_error *err);

/* `item` is the image's place in the row's list, or -1 with no list. `path` lasts until the next call. */
FL_NODISCARD fl_status fl_namer_path(fl_namer *namer, const fl_row *row, int64_t number,
                                     const fl_tensor *image, int64_t item, const char **path, fl_error *err);
