/**
 * feedline turns image folders and TFRecord files into training batches.
 *
 * Open a job, make an iterator from it and pull batches; see examples/consumer.c.
 * The library never exits, prints or installs a signal handler.
 * Every `err` argument may be NULL, and is written only on failure.
 */
#ifndef FEEDLINE_FEEDLINE_H
#define FEEDLINE_FEEDLINE_H

#include <stddef.h>
#include <stdint.h>

#include <dlpack/dlpack.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FL_API __attribute__((visibility("default")))
#define FL_NODISCARD __attribute__((warn_unused_result))

/** Failures are negative. Later releases may add more. */
typedef enum fl_status {
    FL_OK = 0,
    FL_END = 1,            /**< The epoch is over. */
    FL_TIMEOUT = 2,        /**< Nothing was ready in time; ask again. */
    FL_ERR_JOB = -1,       /**< The job is wrong as written. */
    FL_ERR_DATA = -2,      /**< A file, record or row is bad. */
    FL_ERR_IO = -3,        /**< The system refused something that the job needs. */
    FL_ERR_NO_MEMORY = -4, /**< An allocation failed. */
    FL_ERR_CACHE = -5,     /**< The cache or stream that the job names cannot be used. */
    FL_ERR_CANCELLED = -6, /**< fl_iterator_cancel() was called, or a stream's last trainer has left. */
    FL_ERR_USAGE = -7      /**< The call itself is wrong, or was made in a forked child. */
} fl_status;

typedef struct fl_error {
    /** What went wrong, where, and how to fix it: one line of UTF-8 with no control characters. */
    char message[2040];
    uint64_t token; /**< From fl_call_fail_with_token(), if a function's failure is the cause; otherwise 0. */
} fl_error;

typedef struct fl_job fl_job;
typedef struct fl_iterator fl_iterator;
typedef struct fl_batch fl_batch;
typedef struct fl_call fl_call;
typedef struct fl_snapshot fl_snapshot;

/** The library's version, as "MAJOR.MINOR.PATCH". */
FL_API const char *fl_version(void);

/** The language in which messages give advice, such as `is_hwc: false` or `is_hwc=False`. */
typedef enum fl_dialect {
    FL_DIALECT_JOB = 0, /**< A job file's; the default. */
    FL_DIALECT_PYTHON = 1
} fl_dialect;

/**
 * Choose it for this thread's later calls, and for the workers of the iterators that they create.
 * @return The one before.
 */
FL_API fl_dialect fl_use_dialect(fl_dialect dialect);

/**
 * Describe every source, op and stage with its parameters.
 * @param json Receives JSON text, to be released with free().
 */
FL_API FL_NODISCARD fl_status fl_describe_ops(char **json, fl_error *err);

/** Check a name or a pattern as a source would: FL_ERR_IO unless it matches a file. */
FL_API FL_NODISCARD fl_status fl_check_pattern(const char *pattern, fl_error *err);

/**
 * 1 if any later write to this local file will change its size or times, so that those can go into a
 * function's `identity`. 0 while its times are too coarse to tell, or a process may write through a mapping.
 */
FL_API int fl_file_is_at_rest(const char *path);

/**
 * A path or URL as messages show it, without a signed URL's query or a password. Within this process, that
 * name then stands for the whole URL.
 * @param name Receives the text, to be released with free().
 */
FL_API FL_NODISCARD fl_status fl_public_name(const char *path, char **name, fl_error *err);

/**
 * Read a small file, such as a saved state, from a path or URL.
 * @param bytes Receives at most `limit` bytes and a zero, to be released with free().
 * @return FL_OK, FL_ERR_DATA if there is no such file, or another failure.
 */
FL_API FL_NODISCARD fl_status fl_load_file(const char *path, size_t limit, char **bytes, size_t *size,
                                           fl_error *err);

/** Write one, which appears or replaces the old one only when it is whole. */
FL_API FL_NODISCARD fl_status fl_save_file(const char *path, const void *bytes, size_t size, fl_error *err);

/**
 * Hear, every few seconds and on any thread, what a long listing of a remote store has found, or that
 * planning is waiting for one. It is for the whole process, and NULL ends it.
 */
FL_API void fl_on_progress(void (*callback)(const char *message));

/** A file or folder of an fl_file_system. */
typedef struct fl_file_facts {
    const char *name;    /**< Within its folder. Only a listing needs it. */
    int64_t size;        /**< -1 for a folder. */
    const char *version; /**< Any text that changes when the bytes do, such as an ETag; or NULL. */
} fl_file_facts;

typedef void (*fl_file_callback)(const fl_file_facts *entry, void *context);

/**
 * A program's own access to URLs. Any thread may call these. Each returns FL_OK, FL_ERR_DATA if there is no
 * such file, FL_TIMEOUT to be called again after a pause, or another failure to end the job; with the cause
 * in `err`.
 */
typedef struct fl_file_system {
    fl_status (*describe)(const char *url, fl_file_callback found, void *context, fl_error *err);
    fl_status (*list)(const char *url, fl_file_callback found, void *context, fl_error *err);
    /** `*got` is less than `size` only at the file's end. */
    fl_status (*read)(const char *url, uint64_t offset, size_t size, void *bytes, size_t *got, fl_error *err);
    /** The file must appear only when it is whole. This and `remove` may be NULL. */
    fl_status (*write)(const char *url, const void *bytes, size_t size, fl_error *err);
    fl_status (*remove)(const char *url, fl_error *err); /**< With a slash at its end: a folder, if empty. */
} fl_file_system;

/** Serve all the schemes that feedline has no store for. It is borrowed for the life of the process. */
FL_API void fl_set_file_system(const fl_file_system *system);

/** What to do with a dataset that has both training and held-out rows. */
typedef enum fl_splits {
    FL_SPLITS_ALL,      /**< Read them together. */
    FL_SPLITS_TRAINING, /**< Read only the training rows. */
    FL_SPLITS_ONE       /**< Fail with FL_ERR_JOB, unless the paths name the files. */
} fl_splits;

/**
 * Tell which source reads a dataset, as `feedline inspect` does.
 * @param paths A folder, files or patterns; or one job file, for its source.
 * @param json Receives JSON text, to be released with free(). Its "source" is a job's; see docs/tools.md.
 */
FL_API FL_NODISCARD fl_status fl_detect_source(const char *const *paths, int count, fl_splits splits,
                                               char **json, fl_error *err);

/** The format that a file's name or an extension stands for, such as "JPEG" for "a.jpg" or "jpg"; or NULL. */
FL_API const char *fl_image_format_for_name(const char *name);

/* ---- Jobs. Use a job from one thread at a time. ---- */

/**
 * Read a job from a YAML or JSON file. Only the syntax is checked here, since
 * fl_job_set() may still complete the job.
 * @param out The job, to be released with fl_job_free(); NULL on failure.
 * @return FL_OK, or FL_ERR_JOB if the file cannot be read or parsed.
 */
FL_API FL_NODISCARD fl_status fl_job_open(const char *path, fl_job **out, fl_error *err);

/** As fl_job_open(), from text, which is copied. */
FL_API FL_NODISCARD fl_status fl_job_parse(const char *text, fl_job **out, fl_error *err);

/**
 * As fl_job_parse(), with the name that messages give the text, as in "NAME, line 7".
 * @param name NULL for text that a program has made. Messages then name no line, since the user wrote none.
 */
FL_API FL_NODISCARD fl_status fl_job_parse_named(const char *text, const char *name, fl_job **out,
                                                 fl_error *err);

/**
 * Change or add one value.
 * @param key   A dotted path. A stage is picked by its name or by its number from 0:
 *              "source.image_folder.path", "stages.batch.batch_size", "stages.2.resize.size".
 * @param value YAML if it is a whole list, mapping or quoted string; otherwise taken as typed.
 */
FL_API fl_status fl_job_set(fl_job *job, const char *key, const char *value, fl_error *err);

/** Use this many worker threads, at most 1024. With 0, the default: one per CPU of this rank's share. */
FL_API void fl_job_set_workers(fl_job *job, int workers);

/** Use this many more, for functions that spend their calls waiting, as for another process. */
FL_API void fl_job_add_workers(fl_job *job, int workers);

/**
 * Say which of how many ranks this process is, for `shard: auto`. Otherwise the launcher's variables tell.
 * @return FL_OK, or FL_ERR_USAGE unless 0 <= rank < count.
 */
FL_API FL_NODISCARD fl_status fl_job_set_rank(fl_job *job, int rank, int count, fl_error *err);

/**
 * Prepare nothing beyond this many epochs, counted from the start or from the latest seek or restore.
 * With 0, the default, epochs never run out.
 */
FL_API void fl_job_set_epochs(fl_job *job, int64_t epochs);

/**
 * Make an iterator of this job the producer of a stream: whatever it delivers also goes to the trainers whose
 * jobs have `source: {stream: {name: NAME}}`. It delivers nothing until they have all attached, and then
 * keeps the pace of the slowest. See docs/streams.md.
 * @param consumers       How many trainers, from 1 to 256.
 * @param timeout_seconds A trainer whose process is stopped is dropped once another has waited this long.
 * 0 gives 30.
 * @return FL_OK; FL_ERR_JOB unless the name has 1 to 255 bytes; FL_ERR_USAGE for a number out of range.
 */
FL_API FL_NODISCARD fl_status fl_job_serve(fl_job *job, const char *name, int consumers, int timeout_seconds,
                                           fl_error *err);

/**
 * Let this job write `{array: NAME}` for a list of numbers that is too long for its text, such as a sampler's
 * weights. The job's states and caches are the same as with the list written out.
 * @param type int64 for a list of whole numbers, and float64 for any other.
 * @param data Borrowed, and left unchanged, for as long as the job or any of its iterators lives.
 * @return FL_OK, or FL_ERR_USAGE if the name is taken, the type is another, or the count is above INT32_MAX.
 */
FL_API FL_NODISCARD fl_status fl_job_add_array(fl_job *job, const char *name, DLDataType type, int64_t count,
                                               const void *data, fl_error *err);

/** Name a file that the program reads for this job. Planning then refuses whatever would overwrite it. */
FL_API FL_NODISCARD fl_status fl_job_add_input(fl_job *job, const char *path, fl_error *err);

/** Name a file that the program is going to write, such as a saved state. Planning refuses it if the job
 * reads it. */
FL_API FL_NODISCARD fl_status fl_job_add_output(fl_job *job, const char *path, fl_error *err);

/**
 * A snapshot keeps the files that a source first lists, so that later iterators and descriptions, of any job
 * with that source, have the same rows whatever files arrive.
 * @param out An empty one, to be released with fl_snapshot_free(); NULL on failure.
 */
FL_API FL_NODISCARD fl_status fl_snapshot_create(fl_snapshot **out, fl_error *err);

struct ArrowArrayStream;

/**
 * A snapshot for the source `arrow`, which holds the record batches of one of Arrow's C streams. They are not
 * copied, and are released on whichever thread lets go of the snapshot last.
 * @param stream It is read to its end and released, whatever the result.
 * @param rows   NULL for all; or the numbers of the @p count rows to read, in that order. They are copied.
 */
FL_API FL_NODISCARD fl_status fl_snapshot_from_arrow(struct ArrowArrayStream *stream, const int64_t *rows,
                                                     int64_t count, fl_snapshot **out, fl_error *err);

/**
 * What a snapshot has learnt from storage, so that another process need not list the same files again.
 * @param bytes Receives them, to be released with free(). There are none before a job has been planned with
 * it.
 */
FL_API FL_NODISCARD fl_status fl_snapshot_save(const fl_snapshot *snapshot, void **bytes, size_t *size,
                                               fl_error *err);

/**
 * As fl_snapshot_create(), for the same source as those bytes came from. They are copied.
 * @return FL_OK, or FL_ERR_USAGE if they are not of this release.
 */
FL_API FL_NODISCARD fl_status fl_snapshot_load(const void *bytes, size_t size, fl_snapshot **out,
                                               fl_error *err);

/** Give it to the job's next source, in the order written and not counting concat, zip and mix. */
FL_API FL_NODISCARD fl_status fl_job_add_snapshot(fl_job *job, fl_snapshot *snapshot, fl_error *err);

/** Accepts NULL. Jobs and iterators that have it keep it for as long as they need. */
FL_API void fl_snapshot_free(fl_snapshot *snapshot);

typedef enum fl_profiling {
    FL_PROFILE_OFF = 0,    /**< The default. */
    FL_PROFILE_TIMES = 1,  /**< Time each stage, for fl_iterator_profile(). */
    FL_PROFILE_TRACE = 2,  /**< Also keep a timeline, for fl_iterator_trace(). */
    FL_PROFILE_SAMPLED = 3 /**< Estimate the times from a sample of the rows. Cheap enough to leave on. */
} fl_profiling;

/** Profile the iterators that are made from now on. Their output stays the same. */
FL_API void fl_job_set_profiling(fl_job *job, fl_profiling profiling);

/** Runs on the caller's thread, inside the call that plans the job or delivers the item concerned. */
typedef void (*fl_message_callback)(const char *message, void *user);

/** Hear about what deserves attention but stops nothing, such as a full cache. */
FL_API void fl_job_on_warning(fl_job *job, fl_message_callback callback, void *user);

/**
 * Hear about each row that `on_error` skipped or replaced, in order.
 * The message is the first member of an fl_error, so a cast gives its token.
 */
FL_API void fl_job_on_bad_row(fl_job *job, fl_message_callback callback, void *user);

/**
 * Check a job or any part of one, such as {stages: [resize: 256]}, as far as that needs no rows: its keys and
 * values, and each op's parameters against each other.
 * @return FL_OK, or FL_ERR_JOB.
 */
FL_API FL_NODISCARD fl_status fl_job_check(const fl_job *job, fl_error *err);

/**
 * Check the job's keys and values, without touching its data, and write it without short forms.
 * @param json Receives JSON text, to be released with free().
 */
FL_API FL_NODISCARD fl_status fl_job_to_json(const fl_job *job, char **json, fl_error *err);

/**
 * Plan the job and describe the plan: columns, order, fusion and the cache's size.
 * It reads a few rows to estimate that size, and starts no cache server.
 * @param json Receives JSON text, to be released with free().
 */
FL_API FL_NODISCARD fl_status fl_job_describe(const fl_job *job, char **json, fl_error *err);

/** Accepts NULL. Iterators made from the job are not affected. */
FL_API void fl_job_free(fl_job *job);

/* ---- Iterators. Use an iterator from one thread at a time, except to cancel it. ---- */

/**
 * Check and plan the job, list its files and start the workers. They begin at the first request or move.
 * @param out The iterator, to be released with fl_iterator_free(); NULL on failure.
 * @return FL_OK; FL_ERR_JOB for a bad job; FL_ERR_IO or FL_ERR_DATA if the source
 *         cannot be opened; FL_ERR_CACHE if a named server or session does not exist.
 */
FL_API FL_NODISCARD fl_status fl_iterator_create(const fl_job *job, fl_iterator **out, fl_error *err);

/**
 * Wait for the next batch, or the next row if the job has no batch stage.
 * @param out On FL_OK the batch, to be released with fl_batch_release(); otherwise NULL.
 * @return FL_OK; FL_END once at the end of each epoch, and always after the last one;
 *         or a failure. FL_ERR_DATA takes the place of one batch, and the next call goes on after it.
 *         Other failures may be final, and then every later call returns them.
 */
FL_API FL_NODISCARD fl_status fl_iterator_next(fl_iterator *iterator, fl_batch **out, fl_error *err);

/** As fl_iterator_next(), but FL_TIMEOUT after @p milliseconds. 0 polls; a negative value waits for ever. */
FL_API FL_NODISCARD fl_status fl_iterator_next_within(fl_iterator *iterator, int64_t milliseconds,
                                                      fl_batch **out, fl_error *err);

/** Make the current wait and all later ones return FL_ERR_CANCELLED. Safe from any thread. */
FL_API void fl_iterator_cancel(fl_iterator *iterator);

/**
 * Drop each of its caches that follows one of the program's functions, for all jobs. It is for a function
 * that turns out to have changed while its rows were being stored.
 */
FL_API void fl_iterator_drop_function_caches(const fl_iterator *iterator);

/**
 * Where the iterator stands: after the last batch delivered, whatever has been prefetched.
 * @param state Receives a short JSON object, to be released with free(). Later releases can restore it.
 */
FL_API FL_NODISCARD fl_status fl_iterator_save(const fl_iterator *iterator, char **state, fl_error *err);

/**
 * As fl_iterator_save(), for a file that several ranks share. Ranks that stand at different places each keep
 * their own.
 * @param earlier What the file holds now, or "". The caller keeps other ranks out until it has written @p
 * state.
 * @param in_step 1 if all ranks stop after as many batches, and 0 if each stops where it is, as on a signal.
 */
FL_API FL_NODISCARD fl_status fl_iterator_save_into(const fl_iterator *iterator, const char *earlier,
                                                    int in_step, char **state, fl_error *err);

/** As fl_iterator_restore(), for a rank that will save into the same file. It keeps its place even if a
 * faster rank has saved already. */
FL_API FL_NODISCARD fl_status fl_iterator_restore_shared(fl_iterator *iterator, const char *state,
                                                         fl_error *err);

/**
 * Go on from a saved state, which may be another rank's, of another number of ranks: see docs/distributed.md.
 * @return FL_OK; or FL_ERR_JOB if the state is damaged, is of another job or other files, or is tied to other
 *         ranks by a stage. After a failure the iterator stands where it stood.
 */
FL_API FL_NODISCARD fl_status fl_iterator_restore(fl_iterator *iterator, const char *state, fl_error *err);

/**
 * Go to a batch of an epoch, both counted from 0.
 * @return FL_OK, or FL_ERR_USAGE for a batch other than 0 where only reading the rows before would find it.
 */
FL_API FL_NODISCARD fl_status fl_iterator_seek(fl_iterator *iterator, int64_t epoch, int64_t batch,
                                               fl_error *err);

/** Counts cover what has been delivered, not what has been prefetched. */
typedef enum fl_statistic {
    FL_STAT_SAMPLES = 0,           /**< Rows. */
    FL_STAT_BATCHES = 1,           /**< Calls that returned a batch. */
    FL_STAT_ERRORS = 2,            /**< Bad rows skipped or replaced. */
    FL_STAT_CACHE_MEMORY_HITS = 3, /**< Rows served from the cache's memory. */
    FL_STAT_CACHE_DISK_HITS = 4,   /**< Rows served from its spill files. */
    FL_STAT_CACHE_MISSES = 5,      /**< Rows that this iterator computed for the cache. */
    FL_STAT_BATCHES_PER_EPOCH = 6, /**< -1 if only reading the data would tell, or the epoch is endless. */
    FL_STAT_CACHE_ID = 7,          /**< As cache_admin lists it; 0 without a cache. */
    FL_STAT_RANK = 8,              /**< The launcher's, or without one the shard's. */
    FL_STAT_RANKS = 9,             /**< Their count. */
    FL_STAT_UNEQUAL_SHARDS =
        10, /**< 1 if `remainder: exact` gives some rank fewer batches; -1 if not known yet. */
    /** Ranks with the same key, unless it is 0, must have the same value, which stands for their seeds. The
     * library compares those on one machine. */
    FL_STAT_AGREEMENT_KEY = 11,
    FL_STAT_AGREEMENT_VALUE = 12,
    /** Of remote stores, up to the last delivery. They include planning, and reading ahead within its epoch.
     */
    FL_STAT_STORAGE_REQUESTS = 13,
    FL_STAT_STORAGE_BYTES = 14,
    FL_STAT_STORAGE_RETRIES = 15,
    FL_STAT_STORAGE_WAIT_MICROSECONDS = 16, /**< Added up over the workers. */
    FL_STAT_FIRST_OPEN_TICKET = 17,         /**< No parcel is needed any longer for the tickets before it. */
    FL_STAT_AWAITED_TICKET = 18             /**< The first that the next batch lacks, taken or not; or -1. */
} fl_statistic;

/** A figure since the iterator was made; -1 for one that this release does not know. */
FL_API int64_t fl_iterator_statistic(const fl_iterator *iterator, fl_statistic statistic);

/**
 * Where the time has gone since the iterator was made, and what the bottleneck is; see docs/profiling.md.
 * @param json Receives JSON text, to be released with free().
 * @return FL_OK, or FL_ERR_USAGE without fl_job_set_profiling().
 */
FL_API FL_NODISCARD fl_status fl_iterator_profile(const fl_iterator *iterator, char **json, fl_error *err);

/** As fl_iterator_profile(), but the timeline so far, which Perfetto opens. It needs FL_PROFILE_TRACE. */
FL_API FL_NODISCARD fl_status fl_iterator_trace(const fl_iterator *iterator, char **json, fl_error *err);

/**
 * How much of each part of a `mix` all ranks have used, from the start of the first epoch; see
 * docs/tokens.md.
 * @param json Receives a JSON list, to be released with free(). It is empty unless the job's source is a mix.
 */
FL_API FL_NODISCARD fl_status fl_iterator_mix(const fl_iterator *iterator, char **json, fl_error *err);

/** Stop the workers and release the iterator. Accepts NULL. Its batches stay valid. */
FL_API void fl_iterator_free(fl_iterator *iterator);

/* ---- An output in parts, for a scheduler to share out. See docs/c-api.md. ---- */

typedef struct fl_parts fl_parts;

/**
 * Start the job's output as a single process would, and list the parts that it still lacks. They can be
 * written for as long as the list lives.
 * @param out The list, to be released with fl_parts_free(); NULL unless the result is FL_OK.
 * @return FL_OK; a failure as from fl_iterator_create(); or FL_END, with a warning and nothing touched, if
 * the rows come in sequence. One iterator must then write them all.
 */
FL_API FL_NODISCARD fl_status fl_parts_list(const fl_job *job, fl_parts **out, fl_error *err);

FL_API int64_t fl_parts_count(const fl_parts *parts);

/**
 * A part, by its number from 0: a line of text, which lasts as long as the list. NULL if there is none.
 * @param items Optional. Receives how many rows or batches it has, with any that will be left out.
 */
FL_API const char *fl_parts_get(const fl_parts *parts, int64_t number, int64_t *items);

/**
 * Make this job's iterators write that part and no more. Any process that has the same job may, any number of
 * times, and several at once.
 * @return FL_OK, or FL_ERR_USAGE if the text is no part.
 */
FL_API FL_NODISCARD fl_status fl_job_set_part(fl_job *job, const char *part, fl_error *err);

/**
 * Complete the output, so that it can be read.
 * @return FL_OK; FL_ERR_USAGE if a part is missing, which may then be written; or a failure that is final.
 */
FL_API FL_NODISCARD fl_status fl_parts_commit(fl_parts *parts, fl_error *err);

/** Accepts NULL. Without a commit, the next list keeps what a second run would. */
FL_API void fl_parts_free(fl_parts *parts);

/* ---- Helpers: other processes that compute an iterator's rows. See docs/c-api.md. ---- */

/** Stands for one row, or one batch, that an iterator will need. */
typedef struct fl_ticket {
    int64_t number; /**< They rise by one, and no iterator gives the same twice. */
    int64_t epoch, pass, index;
    /** Tickets with the same home, unless it is 0, need the same cached row. It is evenly spread. */
    uint64_t home;
} fl_ticket;

/**
 * Make this job's iterators wait for rows from fl_iterator_supply(). Their batches, states and counts stay
 * the same. Planning then refuses a job whose rows cannot be computed by position, with FL_ERR_JOB and the
 * reason.
 */
FL_API void fl_job_use_helpers(fl_job *job);

/**
 * What a helper needs besides the job. It may change with each seek or restore, which voids all tickets.
 * @param brief Receives a short JSON object, to be released with free().
 */
FL_API FL_NODISCARD fl_status fl_iterator_brief(const fl_iterator *iterator, char **brief, fl_error *err);

/**
 * Take the next tickets, all of one epoch.
 * @param ahead There are none while this many are open, beyond those of the next two batches.
 * @param count Receives how many there are, up to @p most.
 */
FL_API FL_NODISCARD fl_status fl_iterator_take_tickets(fl_iterator *iterator, int64_t ahead,
                                                       fl_ticket *tickets, int64_t most, int64_t *count,
                                                       fl_error *err);

/**
 * Hand over a helper's parcel, in any order. Rows that it has had already, or no longer needs, are passed
 * over.
 * @param parcel Borrowed until FL_STAT_FIRST_OPEN_TICKET has passed all its tickets, or the iterator is
 * freed.
 * @return FL_OK; or FL_ERR_USAGE if it is damaged or answers other tickets, and then nothing of it is used.
 */
FL_API FL_NODISCARD fl_status fl_iterator_supply(fl_iterator *iterator, const void *parcel, size_t size,
                                                 fl_error *err);

/**
 * Make this job's iterators helpers of the one whose brief this is. Creating one fails with FL_ERR_JOB unless
 * it has the same job, files and codecs.
 * @return FL_OK, or FL_ERR_USAGE if the text is no brief.
 */
FL_API FL_NODISCARD fl_status fl_job_set_brief(fl_job *job, const char *brief, fl_error *err);

/**
 * In a helper: compute any tickets of one epoch. A row's failure, and each bad row's report, go in the
 * parcel.
 * @param parcel NULL, or an earlier one with its @p size, whose memory is then used again. It receives the
 * bytes, and is to be released with free() whatever the result.
 */
FL_API FL_NODISCARD fl_status fl_iterator_compute(fl_iterator *iterator, const fl_ticket *tickets,
                                                  int64_t count, void **parcel, size_t *size, fl_error *err);

/* ---- Batches. A batch is the caller's: keep it, write to it, release it from any thread. ---- */

FL_API int fl_batch_column_count(const fl_batch *batch);

/** The name of a column by its number from 0; NULL if there is no such column. */
FL_API const char *fl_batch_column_name(const fl_batch *batch, int column);

/**
 * A dense, row-major tensor whose data is aligned to 64 bytes; NULL if there is no such column.
 * Text is uint8 with one more dimension, padded with zeros to the longest string.
 */
FL_API const DLTensor *fl_batch_column(const fl_batch *batch, const char *name);

/** 1 if the column is text, and 0 if it is numbers or there is no such column. */
FL_API int fl_batch_column_is_text(const fl_batch *batch, const char *name);

/** 1 if the column is text that came from fl_call_output_bytes(), and otherwise 0. */
FL_API int fl_batch_column_is_bytes(const fl_batch *batch, const char *name);

/**
 * The name of the int64 column that divides this one into lists, or NULL. List i is items offsets[i] to
 * offsets[i + 1] of the first dimension. Offsets may have offsets of their own, which divide their lists in
 * the same way; in a batch, the last in that chain has a list for each row. See docs/nested.md.
 */
FL_API const char *fl_batch_column_offsets(const fl_batch *batch, const char *name);

/** The name of the bool column that is false for each row where this one is null; NULL if it is never null.
 */
FL_API const char *fl_batch_column_validity(const fl_batch *batch, const char *name);

/** For offsets or a validity, the name of the column that they describe; NULL for any other column. */
FL_API const char *fl_batch_column_parent(const fl_batch *batch, const char *name);

/** Accepts NULL. */
FL_API void fl_batch_release(fl_batch *batch);

/* ---- The caller's own ops, filters, sources and orders. See docs/c-api.md. ---- */

/**
 * Makes the outputs of one call. It runs on several workers at once, except as a `generator`.
 * @return FL_OK; FL_END from a generator at an epoch's end; or a failure, best from fl_call_fail().
 */
typedef fl_status (*fl_callback)(fl_call *call, void *user);

/**
 * Let this job name a function in `call`, `filter`, `function_source`, `generator` and `function_sampler`.
 * Its iterators then start work only at the first wait, but for the filters that planning applies.
 * @param user Passed to the callback for as long as any of the job's iterators lives.
 * @return FL_OK, or FL_ERR_USAGE if the name is taken.
 */
FL_API FL_NODISCARD fl_status fl_job_add_function(fl_job *job, const char *name, fl_callback callback,
                                                  void *user, fl_error *err);

/** Lent for the call: do not write to it, keep it or release it. Its data is aligned only for its type. */
FL_API const fl_batch *fl_call_inputs(const fl_call *call);

/** In `function_batch`: the inputs of one of the batch's rows, lent likewise. NULL after the last row. */
FL_API const fl_batch *fl_call_row(const fl_call *call, int64_t row);

/**
 * In `flat_map`: a number below that of the workers, which all the calls for one row share, and under which
 * the function may keep its place. An index of 0 starts a lane anew. -1 in any other function.
 */
FL_API int fl_call_lane(const fl_call *call);

/** The epoch, and the number of the row or batch that is asked for; -1 in an op or a filter. */
FL_API int64_t fl_call_epoch(const fl_call *call);
FL_API int64_t fl_call_index(const fl_call *call);

/** For random numbers. It depends only on the job's seed, the epoch, the row and the stage. */
FL_API uint64_t fl_call_seed(const fl_call *call);

/**
 * Add the next output, a dense and row-major tensor. The type {kDLOpaqueHandle, 8, 1} is for the program's
 * own objects, whose last dimension is the bytes of each. Batches pad them with zeros, caches keep them, and
 * ops and outputs refuse them. No file's data ever gets that type.
 * @param data Receives the memory to fill, which is often the row's place in its batch.
 * @return FL_OK, or a failure for the callback to return.
 */
FL_API FL_NODISCARD fl_status fl_call_output(fl_call *call, DLDataType type, int ndim, const int64_t *shape,
                                             void **data);

/** The same for text, whose last dimension is the bytes of each string, padded with zeros. */
FL_API FL_NODISCARD fl_status fl_call_output_text(fl_call *call, int ndim, const int64_t *shape, void **data);

/** Text with a mark, for a language that tells strings of bytes from those of characters. */
FL_API FL_NODISCARD fl_status fl_call_output_bytes(fl_call *call, int ndim, const int64_t *shape,
                                                   void **data);

/**
 * Say why the call fails. The row's file and the stage are added.
 * @param status FL_ERR_DATA if the row is at fault, so that `on_error` applies. It is returned.
 */
FL_API fl_status fl_call_fail(fl_call *call, fl_status status, const char *message);

/** The same, with a number that comes back as the fl_error's token: a key to an exception, for example. */
FL_API fl_status fl_call_fail_with_token(fl_call *call, fl_status status, const char *message,
                                         uint64_t token);

/**
 * In `call` or `function_source`: let no cache store this row, since the function may no longer be the one
 * that its version stands for.
 */
FL_API void fl_call_keep_from_cache(fl_call *call);

/**
 * From inside a function: say that it is about to read this file. Elsewhere it does nothing.
 * @return FL_OK, or FL_ERR_JOB if the job would overwrite the file. The job then fails, and overwrites
 * nothing.
 */
FL_API FL_NODISCARD fl_status fl_check_input(const char *path, fl_error *err);

/**
 * Memory of this thread's own for this function, zeroed at first and kept from call to call.
 * @param size    The same in every call.
 * @param cleanup Optional. Runs on that thread when it has made its last call.
 * @return NULL when memory runs out.
 */
FL_API void *fl_call_local(fl_call *call, size_t size, void (*cleanup)(void *local));

/* ---- MindRecord files, row by row and with no job. Use a writer from one thread at a time. ---- */

typedef struct fl_mindrecord_writer fl_mindrecord_writer;

/**
 * Read a file's header.
 * @param json Receives JSON text, to be released with free(): the options that would write its set again,
 *             and the set's "files". Those and "path" are missing if the file was renamed.
 */
FL_API FL_NODISCARD fl_status fl_mindrecord_describe(const char *path, char **json, fl_error *err);

/**
 * Start a set of files. See docs/mindrecord.md.
 * @param options JSON with "path" and "schema", and optionally "desc", "shards", "index_fields", "page_size",
 *                "header_size", "classes" and "force".
 * @param out     The writer, to be released with fl_mindrecord_free(). With NULL, the options that are given
 * are only checked.
 * @return FL_OK; FL_ERR_JOB for a bad option; FL_ERR_IO if the files exist or cannot be made.
 */
FL_API FL_NODISCARD fl_status fl_mindrecord_create(const char *options, fl_mindrecord_writer **out,
                                                   fl_error *err);

/**
 * Add a row to one of the files.
 * @param values For each field, sorted by name: its numbers in the field's type, its text or its bytes.
 * @param sizes  The bytes in each.
 * @return FL_OK; FL_ERR_DATA if the row does not suit the schema, or FL_ERR_JOB if it is larger than a page,
 * and then it is left out; or another failure, which every later call may return too.
 */
FL_API FL_NODISCARD fl_status fl_mindrecord_write(fl_mindrecord_writer *writer, int shard, int count,
                                                  const void *const *values, const size_t *sizes,
                                                  fl_error *err);

/** Write the headers and the indexes, and give the files their names. */
FL_API FL_NODISCARD fl_status fl_mindrecord_commit(fl_mindrecord_writer *writer, fl_error *err);

/** Accepts NULL. Rows that have not been committed are discarded. */
FL_API void fl_mindrecord_free(fl_mindrecord_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
