#include "readers/read_ahead.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/block.h"
#include "base/clock.h"
#include "base/threads.h"

enum {
    MOST_THREADS = 128,
    THREADS_PER_WORKER = 32,
    MOST_HINTS = 1 << 14,
    BUFFER_BYTES = (32 << 20) - sizeof(fl_block),
    /* One slow read may only have lost its CPU. */
    SLOW_READS_TO_START = 3,
    FAST_READS_TO_STOP = 256
};

typedef enum progress {
    GONE,
    QUEUED,
    READING,
    READ
} progress;

typedef struct hint {
    const fl_root *root;
    fl_listed_file file;
    /* NULL if the read went wrong in any way. The worker then reads for itself, and reports it. */
    void *bytes;
    int64_t buffer_end; /* Zero if it has no part of the buffer. */
    progress progress;
    bool is_awaited;
} hint;

struct fl_read_ahead {
    int most_threads;
    int64_t disorder; /* How far the workers may take files out of the order of their hints. */
    atomic_bool is_slow;

    pthread_mutex_t lock;
    pthread_cond_t work, results;
    hint *hints; /* A ring, by these ever-growing numbers. */
    int64_t oldest, next_to_read, end;
    /* Also a ring, in the order of the hints. With malloc(), each thread's arena would keep its own peak. */
    fl_block *buffer;
    int64_t buffer_start, buffer_end;
    int fast_reads, thread_count, idle_threads;
    bool is_closing;
    pthread_t threads[MOST_THREADS];
};

static hint *hint_at(const fl_read_ahead *ahead, int64_t number)
{
    return &ahead->hints[number % MOST_HINTS];
}

/* The page cache gives a file in microseconds, and then several bytes each nanosecond. */
static bool was_slow(const fl_listed_file *file, int64_t start)
{
    return fl_now() - start > 150 * FL_MICROSECOND + file->stamp.size;
}

static fl_type type_of(const fl_listed_file *file)
{
    return (fl_type){ FL_U8, 1, { file->stamp.size } };
}

static bool fetch(const fl_root *root, const fl_listed_file *file, void *bytes)
{
    fl_context context = { 0 };
    fl_row row = { .columns = &(fl_tensor){ type_of(file), bytes, (size_t)file->stamp.size } };
    bool is_as_listed = fl_listed_file_read(root, file, &context, &row, 0) == FL_OK && !row.changed;
    fl_context_free(&context);
    return is_as_listed;
}

/* Under the lock, as is all that touches the hints. A file does not wrap around the buffer's end. */
static int64_t end_in_buffer(const fl_read_ahead *ahead, const fl_listed_file *file)
{
    int64_t left = BUFFER_BYTES - ahead->buffer_end % BUFFER_BYTES;
    return ahead->buffer_end + (file->stamp.size > left ? left : 0) + file->stamp.size;
}

static hint *next_to_read(fl_read_ahead *ahead)
{
    ahead->next_to_read = FL_MAX(ahead->next_to_read, ahead->oldest);
    for (; ahead->next_to_read < ahead->end; ahead->next_to_read++) {
        hint *next = hint_at(ahead, ahead->next_to_read);
        if (next->progress == QUEUED)
            return end_in_buffer(ahead, &next->file) - ahead->buffer_start <= BUFFER_BYTES ? next : NULL;
    }
    return NULL;
}

/* Hints go unused after a seek, when another process fills the cache first, or once reads are fast. */
static void forget_before(fl_read_ahead *ahead, int64_t number)
{
    for (; ahead->oldest < ahead->end; ahead->oldest++) {
        const hint *oldest = hint_at(ahead, ahead->oldest);
        bool is_wanted = ahead->is_slow && oldest->progress != GONE && ahead->oldest >= number;
        if (oldest->progress == READING || oldest->is_awaited || is_wanted)
            return;
        ahead->buffer_start = FL_MAX(ahead->buffer_start, oldest->buffer_end);
        if (ahead->buffer_start == ahead->buffer_end)
            ahead->buffer_start = ahead->buffer_end = 0;
    }
    if (!ahead->is_slow) {
        fl_block_release(ahead->buffer);
        ahead->buffer = NULL;
    }
}

static void read_hinted(fl_read_ahead *ahead, hint *next)
{
    next->progress = READING;
    next->buffer_end = ahead->buffer_end = end_in_buffer(ahead, &next->file);
    void *bytes = ahead->buffer->bytes + (next->buffer_end - next->file.stamp.size) % BUFFER_BYTES;
    if (next_to_read(ahead))
        pthread_cond_signal(&ahead->work);
    pthread_mutex_unlock(&ahead->lock);
    int64_t start = fl_now();
    bool is_read = fetch(next->root, &next->file, bytes);
    bool is_slow = was_slow(&next->file, start);
    pthread_mutex_lock(&ahead->lock);
    next->bytes = is_read ? bytes : NULL;
    next->progress = READ;
    ahead->fast_reads = is_slow ? 0 : ahead->fast_reads + 1;
    if (ahead->fast_reads == FAST_READS_TO_STOP) {
        ahead->fast_reads = 0;
        ahead->is_slow = false;
    }
    if (next->is_awaited)
        pthread_cond_broadcast(&ahead->results);
    forget_before(ahead, 0);
}

static void *serve(void *argument)
{
    fl_read_ahead *ahead = argument;
    pthread_setname_np(pthread_self(), "feedline-read");
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->is_closing) {
        hint *next = next_to_read(ahead);
        if (next) {
            read_hinted(ahead, next);
        } else {
            ahead->idle_threads++;
            pthread_cond_wait(&ahead->work, &ahead->lock);
            ahead->idle_threads--;
        }
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

/* The file's hint, which keeps its number and its bytes until give_back(); or -1. */
static int64_t take(fl_read_ahead *ahead, const fl_root *root, const fl_listed_file *file)
{
    for (int64_t number = ahead->oldest; number < ahead->end; number++) {
        hint *found = hint_at(ahead, number);
        if (found->file.path != file->path || found->root != root || found->progress == GONE ||
            found->is_awaited)
            continue;
        found->is_awaited = true;
        while (found->progress == READING)
            pthread_cond_wait(&ahead->results, &ahead->lock);
        found->progress = GONE;
        return number;
    }
    return -1;
}

static void give_back(fl_read_ahead *ahead, int64_t number)
{
    hint_at(ahead, number)->is_awaited = false;
    forget_before(ahead, number - ahead->disorder);
    if (next_to_read(ahead))
        pthread_cond_signal(&ahead->work);
}

static fl_block *new_buffer(void)
{
    fl_pool *pool = fl_pool_create(0);
    fl_block *buffer = pool ? fl_pool_take(pool, BUFFER_BYTES) : NULL;
    fl_pool_close(pool);
    return buffer;
}

static void enqueue(fl_read_ahead *ahead, const fl_root *root, const fl_listed_file *file)
{
    forget_before(ahead, ahead->end + 1 - MOST_HINTS);
    if (!ahead->hints)
        ahead->hints = calloc(MOST_HINTS, sizeof *ahead->hints);
    if (!ahead->buffer)
        ahead->buffer = new_buffer();
    if (!ahead->hints || !ahead->buffer || ahead->end - ahead->oldest == MOST_HINTS)
        return;
    *hint_at(ahead, ahead->end++) = (hint){ root, *file, .progress = QUEUED };
    if (ahead->end - ahead->next_to_read > ahead->idle_threads && ahead->thread_count < ahead->most_threads &&
        fl_thread_start(&ahead->threads[ahead->thread_count], serve, ahead, NULL) == FL_OK)
        ahead->thread_count++;
    pthread_cond_signal(&ahead->work);
}

void fl_read_ahead_hint(fl_read_ahead *ahead, const fl_root *root, const fl_listed_file *file)
{
    if (!ahead->is_slow || file->stamp.size <= 0 || file->stamp.size > BUFFER_BYTES)
        return;
    pthread_mutex_lock(&ahead->lock);
    enqueue(ahead, root, file);
    pthread_mutex_unlock(&ahead->lock);
}

static fl_status read_and_time(fl_read_ahead *ahead, const fl_root *root, const fl_listed_file *file,
                               fl_context *context, fl_row *row, int slot)
{
    int *slow_reads = fl_context_local(context, ahead, sizeof *slow_reads, NULL);
    if (!slow_reads)
        return fl_fail_memory(&context->error);
    int64_t start = fl_now();
    fl_status status = fl_listed_file_read(root, file, context, row, slot);
    /* A dataset that is partly in the page cache is slow too, so a fast read forgives less than a slow one
     * costs. */
    *slow_reads = FL_MAX(*slow_reads + (was_slow(file, start) ? 4 : -1), 0);
    if (*slow_reads >= 4 * SLOW_READS_TO_START) {
        *slow_reads = 0;
        ahead->is_slow = true;
    }
    return status;
}

static fl_status copy_fetched(const hint *fetched, fl_context *context, fl_tensor *column)
{
    const fl_type type = type_of(&fetched->file);
    fl_status status = fl_output(context, column, &type);
    if (status == FL_OK)
        memcpy(column->data, fetched->bytes, column->size);
    return status;
}

fl_status fl_read_ahead_get(fl_read_ahead *ahead, const fl_root *root, const fl_listed_file *file,
                            fl_context *context, fl_row *row, int slot)
{
    if (!ahead->is_slow)
        return read_and_time(ahead, root, file, context, row, slot);
    pthread_mutex_lock(&ahead->lock);
    int64_t number = take(ahead, root, file);
    pthread_mutex_unlock(&ahead->lock);
    if (number < 0)
        return read_and_time(ahead, root, file, context, row, slot);
    const hint *found = hint_at(ahead, number);
    fl_status status = found->bytes ? copy_fetched(found, context, &row->columns[slot])
                                    : read_and_time(ahead, root, file, context, row, slot);
    pthread_mutex_lock(&ahead->lock);
    give_back(ahead, number);
    pthread_mutex_unlock(&ahead->lock);
    return status;
}

/* Each reader asks for this, so that it happens before the first of their folders is closed. */
static void close_read_ahead(void *argument)
{
    fl_read_ahead *ahead = argument;
    if (ahead->is_closing)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_closing = true;
    pthread_cond_broadcast(&ahead->work);
    pthread_mutex_unlock(&ahead->lock);
    for (int i = 0; i < ahead->thread_count; i++)
        pthread_join(ahead->threads[i], NULL);
    fl_block_release(ahead->buffer);
    free(ahead->hints);
    pthread_cond_destroy(&ahead->work);
    pthread_cond_destroy(&ahead->results);
    pthread_mutex_destroy(&ahead->lock);
}

static fl_read_ahead *create(fl_environment *environment)
{
    fl_read_ahead *ahead = fl_arena_new(&environment->arena, 1, sizeof *ahead);
    if (!ahead)
        return NULL;
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    *ahead = (fl_read_ahead){
        .most_threads =
            FL_MIN((int)FL_MIN(files.rlim_cur / 8, MOST_THREADS), THREADS_PER_WORKER * environment->workers),
        .disorder = INT64_C(32) * environment->workers,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .results = PTHREAD_COND_INITIALIZER,
    };
    return ahead;
}

fl_status fl_read_ahead_join(fl_environment *environment, fl_read_ahead **out, fl_error *err)
{
    if (!environment->read_ahead)
        environment->read_ahead = create(environment);
    *out = environment->read_ahead;
    return *out ? fl_arena_on_free(&environment->arena, close_read_ahead, *out, err) : fl_fail_memory(err);
}
