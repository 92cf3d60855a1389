/* A strip is one leaf's pages in one row group, which Parquet calls a column chunk. */
#pragma once

#include "formats/parquet/footer.h"
#include "formats/parquet/page.h"
#include "readers/records/indexer.h"

#define FL_PARQUET_LOCKS 61

typedef struct fl_parquet_file {
    const fl_record_file *listed;
    const char *fault; /* Why its footer cannot be read. It then has no groups. */
    int64_t group_count;
    fl_parquet_leaf *leaves;         /* Those that are used. */
    struct fl_parquet_strip *strips; /* By group, and within that for each leaf that is used. */
    atomic_bool has_changed;
    pthread_mutex_t *locks; /* FL_PARQUET_LOCKS of them, which all strips share for finding their pages. */
} fl_parquet_file;

/* Where one page is, and what is known of it so far. */
typedef struct fl_parquet_entry {
    uint64_t offset;
    uint32_t size; /* With its header. */
    uint32_t first_row, row_count;
    atomic_bool is_hinted;
    fl_parquet_page *_Atomic kept; /* An outline, or a page of dictionary numbers for one. Never evicted. */
    char *_Atomic fault;           /* So that a damaged page is not decoded again for each row. */
    fl_chunk slot;                 /* Its place in the chunk cache. */
} fl_parquet_entry;

typedef struct fl_parquet_directory {
    uint32_t count;
    fl_parquet_entry *pages;
    fl_parquet_entry *dictionary; /* Optional. */
    bool may_split_rows;          /* A row's list may go on in the next page. */
    uint32_t sound_rows;
    char fault[]; /* Why the others cannot be found. */
} fl_parquet_directory;

typedef struct fl_parquet_strip {
    fl_parquet_chunk chunk;
    const fl_parquet_leaf *leaf;
    fl_parquet_file *file;
    struct fl_parquet_strip *next; /* The same leaf in the file's next group. */
    uint32_t rows;
    bool is_outlined; /* Its strings are read one by one, and not with their pages. */
    fl_parquet_directory *_Atomic directory;
} fl_parquet_strip;

/* One thread's access to the files. Start with { STORAGE, { ENVIRONMENT } }. */
typedef struct fl_parquet_reader {
    fl_record_storage *storage;
    fl_object_user user;
    fl_probe *probe;  /* Optional. */
    fl_arena scratch; /* These two are for one page at a time. */
    fl_parquet_buffers buffers;
    bool read_failed; /* Set by a failure that may pass, as damage does not. */
} fl_parquet_reader;

/* Here and in all that reads, the message of a failure gives only the cause. */
FL_NODISCARD fl_status fl_parquet_read(fl_parquet_reader *reader, fl_parquet_file *file, fl_byte_range range,
                                       void *bytes, fl_error *err);

/* Into `arena`. */
FL_NODISCARD fl_status fl_parquet_fetch(fl_parquet_reader *reader, fl_parquet_file *file, fl_byte_range range,
                                        fl_arena *arena, fl_span *bytes, fl_error *err);

/* Read a page into the reader's buffers. `stored` gets no dictionary. */
FL_NODISCARD fl_status fl_parquet_fetch_page(fl_parquet_reader *reader, const fl_parquet_strip *strip,
                                             fl_byte_range range, fl_parquet_stored_page *stored,
                                             fl_error *err);

/* Find the strip's pages, unless it has its directory. Damage is no failure, and goes in the directory. */
FL_NODISCARD fl_status fl_parquet_strip_open(fl_parquet_reader *reader, fl_parquet_strip *strip,
                                             fl_error *err);

/* The page in which one of the sound rows starts. */
fl_parquet_entry *fl_parquet_directory_find(const fl_parquet_directory *directory, uint32_t row);

/* The chunk cache must have let go of its pages. */
void fl_parquet_strip_close(fl_parquet_strip *strip);

/* Release what it holds. It may go on afterwards. */
void fl_parquet_reader_rest(fl_parquet_reader *reader);
