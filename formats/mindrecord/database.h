/* An SQLite database whose bytes come and go through the caller, so that SQLite opens no path. */
#pragma once

#include <sqlite3.h>

#include "base/error.h"

typedef struct fl_database_file {
    void *user;
    uint64_t size; /* Kept up to date. */
    /* They are given only bytes below `size`, or to write any. Without `write` the file never changes. */
    fl_status (*read)(void *user, void *bytes, size_t size, uint64_t offset, fl_error *err);
    fl_status (*write)(void *user, const void *bytes, size_t size, uint64_t offset, fl_error *err);
} fl_database_file;

/* It must not move while it is open. */
typedef struct fl_database {
    sqlite3 *connection;
    fl_database_file file;
    fl_status status; /* The file's first failure. */
    fl_error cause;
} fl_database;

/* Gives SQLite's result. Whatever that is, fl_database_close() follows, on the same thread. */
int fl_database_open(fl_database *self, fl_database_file file);

/* Gives the status for the last `result`, in which the database's own faults are FL_ERR_DATA. */
FL_NODISCARD fl_status fl_database_close(fl_database *self, int result, fl_error *err);
