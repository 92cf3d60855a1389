/*
 * A source gives rows by number, to any worker, in any order. Maps, caches, orders and batches are sources
 * that wrap another, and at the bottom lies a reader, where rows begin.
 */
#pragma once

#include "base/hash.h"
#include "base/numbers.h"
#include "model/context.h"
#include "model/enclosure.h"

typedef struct fl_source fl_source;

typedef struct fl_request {
    fl_place place;
    uint64_t copy; /* Not 0 beneath an order that repeats rows: it tells the copies' random numbers apart. */
    int attempt;   /* Above 0 when `on_error: replace` is looking for a substitute. */
    /* Optional, one per column: where the caller will keep the row. Pass it on only with an unchanged row. */
    const fl_tensor *slots;
    /* Optional, one per column: those that are false may stay zeroed, and no row is dropped or replaced. */
    const bool *wanted;
    /* What the executor has made already: a cursor's item, or the bundle that its workers have filled. */
    const struct fl_item *upstream;
    /* Optional: what the reader at the bottom has just given for this row, so that it is not read again. */
    const fl_row *read;
} fl_request;

/* Consecutive rows that are read together. */
typedef struct fl_row_block {
    int64_t end;   /* The row after its last. It may lie past the source's end. */
    int64_t bytes; /* In memory. 0 for rows that are as cheap in any order. */
} fl_row_block;

/* A place in one of a reader's containers. Start with { FILE }. */
typedef struct fl_file_place {
    int file;
    int64_t record;
    void *chunk; /* The reader's. */
} fl_file_place;

/* For reading containers in any order without counting them first. Rows are then numbered as they are met. */
typedef struct fl_file_methods {
    int (*count)(const fl_source *source);
    /* The block at `place`, which moves past it. It has the rows from `*first`, and none at the file's end.
     */
    fl_status (*next_block)(fl_source *source, fl_file_place *place, int64_t *first, fl_row_block *block,
                            fl_error *err);
    /*
     * Look `*bytes` past each place, side by side. A failure is left to next_block(). Returns how many of the
     * files end sooner, and leaves in `*bytes` by how much they do on average.
     */
    int (*scan)(fl_source *source, const fl_file_place *places, int count, int64_t *bytes);
} fl_file_methods;

#define FL_MOST_AT_ONCE 1024

/* A request for the rows of one stretch of a batch. */
typedef struct fl_many {
    int64_t count;
    /* The first row's, with the schema's types. Each further row's follow them in memory. */
    const fl_tensor *slots;
    bool are_consecutive; /* Then only the first of the places is set. */
    fl_place places[FL_MOST_AT_ONCE];
} fl_many;

typedef enum fl_identity {
    FL_IDENTITY_LISTING, /* Which rows there are, even in a copy of the data elsewhere. For saved states. */
    FL_IDENTITY_CONTENT, /* Real paths, sizes, times and inodes, and all else that shapes rows. For the cache.
                          */
    FL_IDENTITY_STAMPS,  /* The same without the inodes. For stored indexes, and caches of format 1. */
    FL_IDENTITY_CURRENT, /* That, but as the files are now, however old the listing. For outputs. */
    FL_IDENTITY_SETTINGS /* What shapes rows besides the files that hold them, such as a schema. */
} fl_identity;

/* A source that wraps another leaves out the methods it would only pass on. All are thread-safe. */
typedef struct fl_source_methods {
    /*
     * Fill `row`, with no pending views; its memory lasts until the context's scratch is reset. The index has
     * been reached. Returns FL_OK, FL_DROPPED, FL_ERR_DATA for a bad row, which `on_error` may handle, or
     * another failure. The message names the file and record.
     */
    fl_status (*get)(fl_source *source, const fl_request *request, fl_context *context, fl_row *row);

    /*
     * Count rows, but no further than `wanted`: min(wanted, length). This is how a file can be read before
     * it has been measured. FL_ENDLESS asks for the length. Asking again for no more is instant.
     */
    fl_status (*reach)(fl_source *source, int64_t wanted, int64_t *count, fl_error *err);

    /*
     * Optional, for rows that cost less than a call. Returns how many of the first it has filled, and leaves
     * whatever stopped it for get() to deal with. The places become those in the reader, which are the rows'
     * keys. It is of use only if every source beneath has it too.
     */
    int64_t (*get_many)(fl_source *source, fl_many *rows, fl_context *context);

    /* This row will soon be asked for. Called only if `wants_hints`. Without it, resolve() passes it on. */
    void (*hint)(fl_source *source, fl_place place, fl_context *context);

    /* The block of a row that has been reached. Without it, a source that has resolve() has no blocks. */
    fl_row_block (*block_at)(fl_source *source, int64_t row);
    /* Optional, in a reader that must look into its files to tell where blocks end. It may be asked again. */
    fl_status (*find_blocks)(const fl_source *source, fl_error *err);
    /* All of its rows are about to be shuffled, so let the shuffles within it leave them in order. */
    void (*unshuffle)(fl_source *source);
    /* For the states of release 0.1, whose blocks all had this many rows. Called only if `in_blocks`. */
    int64_t (*released_block_rows)(const fl_source *source);
    const fl_file_methods *files; /* Only in a reader of containers. */

    /* Add what the job's text does not tell: the files, and whatever else shapes rows. */
    void (*identity)(const fl_source *source, fl_identity kind, fl_hash *hash);
    /* The source beneath that gives this row, with `place` made its place there. NULL if no one row does. */
    fl_source *(*resolve)(const fl_source *source, fl_place *place);
    /* In a source that wraps others: the number that its row depends on, besides the row beneath. */
    int64_t (*variant)(const fl_source *source, int64_t index);
} fl_source_methods;

/* For a reader whose columns are lists of one length, which it can tell without reading them. */
typedef struct fl_list_methods {
    /* At planning, before the others. */
    fl_status (*prepare)(fl_source *source, fl_error *err);
    int64_t (*length)(const fl_source *source, int64_t index);
    /* `count` values of a column's list, from `start` on. `row` is marked if the file has changed. */
    fl_status (*read)(fl_source *source, int64_t index, int slot, int64_t start, int64_t count, void *out,
                      fl_context *context, fl_row *row);
    void (*hint)(fl_source *source, int64_t index, int64_t start, int64_t count);
} fl_list_methods;

/* What only a reader can say of its rows. Use fl_source_resolve() to find the reader of a row. */
typedef struct fl_reader {
    /* "data/cat/1.jpg", or "train-0, record 17". An index of -1 means the whole source. */
    void (*describe)(const fl_source *source, int64_t index, char *text, size_t capacity);
    /* Called only if `may_be_outdated`: whether the row is still the one that identity() describes. */
    bool (*is_current)(fl_source *source, int64_t index);
    /* Optional, for image files: the row's name within its class. */
    const char *(*file_name)(const fl_source *source, int64_t index);
    /* Optional: pass each file that it reads to fl_enclosure_check_input(), until one fails. */
    fl_status (*check_files)(const fl_source *source, fl_enclosure *enclosure, fl_error *err);
    /*
     * Optional, for rows from files: add the names and stamps of a row's files, and its other values. Leave
     * out the listed columns that are not `wanted`, which may be NULL, and whatever moves when other rows
     * come or go. A cache then keeps the row through a change to the others without reading it.
     */
    void (*stamp_row)(const fl_source *source, int64_t index, const bool *wanted, fl_hash *hash);
    /* With stamp_row(), and asked before get(): whether those stamps can be trusted; see storage/proof.h. */
    bool (*is_proven)(fl_source *source, int64_t index);
    const fl_list_methods *lists;
} fl_reader;

/* The first member of each source's own struct, which lives in the environment's arena. */
struct fl_source {
    const fl_source_methods *methods;
    const fl_reader *reader;                /* NULL in a source that wraps another. */
    const struct fl_sequential *sequential; /* Set if it has no get(); see model/sequential.h. */
    fl_source *inner;
    fl_schema schema;
    bool counted; /* Asking for the length reads nothing. */
    bool wants_hints;
    bool has_blocks;         /* A reader beneath it is slow at random access. */
    bool in_blocks;          /* Rows that are near each other in it are cheap to read together. */
    bool reads_forwards;     /* A reader's files must be read from their starts, so it shuffles by files. */
    bool lacks_counts;       /* Counting its rows would fetch all of its remote files. */
    bool keeps_blocks_whole; /* Ranks share no block, however few there are. */
    bool is_scattered;       /* An order has taken its rows out of their blocks. */
    bool is_mixed;           /* They are shuffled already, as well as their blocks allow. */
    bool shows_numbers;      /* A column has the reader's numbers. */
    bool is_in_memory;       /* Reading a row costs no more than a cache's hit would. */
    bool varies;             /* The row that an index stands for changes with the epoch. */
    bool resamples;          /* So does the set of rows, and not only their order. */
    bool may_repeat;         /* A reader's row may come twice in an epoch. */
    bool has_gaps;           /* get() may return FL_DROPPED. */
    bool is_in_snapshot;     /* So is all that decides which rows it has. */
    bool may_be_outdated;    /* Its identity is older than the plan, so a cache must ask about each hit. */
    const char *const *classes; /* The name of each label, if the reader knows them; NULL if unused. */
    int class_count;
    bool classes_are_given; /* The job has numbered them. */

    int64_t block_room;      /* The bytes of the blocks that its order reads from at once. */
    int64_t uncounted_bytes; /* If it `lacks_counts`: the size of those files. */
    int64_t most_per_epoch;  /* If above 0, a reader's cap on each shard's rows: a schema's numRows. */
    double tokens_per_row;   /* On average and without padding; 0 if they are not tokens, or not counted. */
    const fl_timed_stage *stage; /* In a profile, a reader's or a cache's. */
};

/* The start of a source that wraps `inner` and has the same traits. */
static inline fl_source fl_source_wrapping(fl_source *inner, const fl_source_methods *methods)
{
    fl_source source = *inner;
    source.methods = methods;
    source.reader = NULL;
    source.inner = inner;
    source.stage = NULL;
    return source;
}

/* The part of fl_source_get() for a source that is profiled, or a row that has been read. */
FL_NODISCARD fl_status fl_source_get_slowly(fl_source *source, const fl_request *request, fl_context *context,
                                            fl_row *row);

FL_NODISCARD static inline fl_status fl_source_get(fl_source *source, const fl_request *request,
                                                   fl_context *context, fl_row *row)
{
    if (__builtin_expect(source->stage || request->read, 0))
        return fl_source_get_slowly(source, request, context, row);
    return source->methods->get(source, request, context, row);
}

/* The reader at the bottom, if it and all on the way have get_many(); otherwise NULL. */
const fl_source *fl_source_reader_of_many(const fl_source *source);
int64_t fl_source_get_many(fl_source *source, fl_many *rows, fl_context *context);
/* The get_many() of a source that passes sound rows on as they are. */
int64_t fl_source_pass_many(fl_source *source, fl_many *rows, fl_context *context);

FL_NODISCARD fl_status fl_source_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err);
void fl_source_hint(fl_source *source, fl_place place, fl_context *context);
/* The reader of a row that has been reached, with `place` made its place there; NULL if only get() knows. */
fl_source *fl_source_resolve(fl_source *source, fl_place *place);
/* Add each variant() on the way to the row's reader. */
void fl_source_hash_variants(const fl_source *source, int64_t index, fl_hash *hash);
/* The resolve() of a source whose rows are no one reader's. */
fl_source *fl_source_resolve_none(const fl_source *source, fl_place *place);
/* The first source at or beneath this one that does more than change each row. */
fl_source *fl_source_beneath_maps(fl_source *source);
fl_row_block fl_source_block_at(fl_source *source, int64_t row);
/* Of the blocks that hold the rows from `first` to `end`. */
int64_t fl_source_block_bytes(fl_source *source, int64_t first, int64_t end);
void fl_source_unshuffle(fl_source *source);
int64_t fl_source_released_block_rows(const fl_source *source);
void fl_source_identity(const fl_source *source, fl_identity kind, fl_hash *hash);
/* The whole source's name. */
void fl_source_name(const fl_source *source, char *text, size_t capacity);

static inline bool fl_request_wants(const fl_request *request, int slot)
{
    return !request->wanted || request->wanted[slot];
}

/* Start a row that originates in `source`, with each column ready for fl_output(). */
FL_NODISCARD fl_status fl_row_begin(const fl_source *source, const fl_request *request, fl_context *context,
                                    fl_row *row);

/* Its file and record. */
void fl_row_describe(const fl_row *row, char *text, size_t capacity);

/* Put those in front of a message. */
void fl_row_blame(const fl_row *row, fl_error *err);

/* Give each of a new source's columns a lineage, unless it has one. */
FL_NODISCARD fl_status fl_source_trace_columns(fl_source *source, fl_arena *arena, fl_error *err);

/* The column that holds a reader's classes, by its usual names; -1 if it has none of them. */
int fl_schema_label_slot(const fl_schema *schema);
