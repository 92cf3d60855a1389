/* Sending a local file to a store: whole, or in pieces that become the object only at the end. */
#pragma once

#include <stdatomic.h>

#include "storage/access.h"

/* Set the first three, and zero the rest. A failure's message gives only the cause. */
typedef struct fl_upload {
    fl_path path;
    int fd; /* A scratch file: each piece's room on the disk is given back once it has been sent. */
    uint64_t size;
    void (*on_sent)(void *argument, uint64_t bytes); /* Optional, from any thread. */
    void *argument;

    const fl_store *store;
    fl_arena arena;
    const char *id;
    fl_piece_tag *tags;
    int64_t piece_count;

} fl_upload;

/* Whether it is large enough for the steps below, and its store has them. */
bool fl_upload_has_pieces(const fl_upload *upload);

FL_NODISCARD fl_status fl_upload_whole(const fl_upload *upload, fl_error *err);

/* These two give FL_ERR_DATA if the upload is gone: abandoned by another process, or already completed. */
FL_NODISCARD fl_status fl_upload_send_pieces(fl_upload *upload, fl_error *err);
FL_NODISCARD fl_status fl_upload_complete(fl_upload *upload, fl_error *err);

/* Call it after those. Pieces that were never completed are removed. */
void fl_upload_end(fl_upload *upload);

/* Remove the pieces of all the uploads to this name that were never completed. */
FL_NODISCARD fl_status fl_abandon_uploads(fl_path path, fl_error *err);
