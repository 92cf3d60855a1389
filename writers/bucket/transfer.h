/*
 * A large file's way into the bucket. A store keeps, and bills, the pieces of an upload that was never
 * completed, and some list them only by their exact name. So a note of that name stays in the folder of work
 * for as long as there may be any, and whoever finishes the output follows the notes.
 */
#pragma once

#include "storage/upload.h"
#include "writers/bucket/journal.h"

/* Where drafts wait. */
const char *fl_scratch_folder(void);

/* A file with no name there, or -1 with errno. */
int fl_scratch_open(const char *folder);

/* `upload` has been set up as storage/upload.h says, for a name in the journal's folder. */
FL_NODISCARD fl_status fl_transfer(fl_journal *journal, fl_upload *upload, fl_error *err);

/* The same from another object, by way of the local disk. */
FL_NODISCARD fl_status fl_transfer_copy(fl_journal *journal, const char *from, uint64_t size, const char *to,
                                        fl_error *err);

/* Abandon the uploads that a note tells of. `folder` is that of the note's ledger. */
FL_NODISCARD fl_status fl_transfer_abandon(fl_environment *environment, const char *folder, const char *note,
                                           fl_error *err);
