/* The index files that DALI and Energon keep beside an archive. */
#pragma once

#include "base/arena.h"
#include "formats/protobuf.h"

/* DALI's first line, before the count. */
#define FL_DALI_INDEX_VERSION "v1.2 "

/* Sample i lies between `bounds` i and i + 1, along with whatever belongs to no sample. The first bound is 0.
 */
typedef struct fl_tar_index {
    size_t count;
    uint64_t *bounds;
    /* Each sample ends at its bound. Energon's bounds are starts, so that is in doubt if there are folders.
     */
    bool has_ends;
} fl_tar_index;

/*
 * Either kind, told by its content. `text` has a zero after it. FL_ERR_DATA, with only the cause, unless the
 * bounds rise by whole blocks within the archive.
 */
FL_NODISCARD fl_status fl_tar_index_parse(const char *text, size_t length, uint64_t archive_size,
                                          fl_arena *arena, fl_tar_index *out, fl_error *err);
