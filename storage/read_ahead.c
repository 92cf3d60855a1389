#include "storage/read_ahead.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/block.h"
#include "base/clock.h"
#include "base/threads.h"
#include "storage/remote/itinerary.h"
#include "storage/remote/reading.h"

enum {
    MOST_THREADS = 128,
    THREADS_PER_WORKER = 32,
    MOST_FETCHES = 1 << 14,
    BUFFER_BYTES = (32 << 20) - sizeof(fl_block),
    LARGEST_FILE = 1 << 30,

    UNTIMED_READS = 31,
    /* One slow read may only have lost its CPU. */
    SLOW_READS_TO_START = 3,
    FAST_READS_TO_STOP = 256,
    BYTES_WORTH_A_READ = 64 << 10,

    /* A sequence is fetched as far ahead as it is long, within these limits. */
    LONGEST_GAP = 32 << 10,
    LARGEST_PIECE = 1 << 20,
    LONGEST_LEAD = 4 << 20,
    /* A hint relies only on a recent fetch, so that its row comes before that fetch is forgotten. */
    RECENT_FETCHES = 64,
    RECENT_BYTES = 12 << 20,
    KEPT_BYTES = 20 << 20,
    /* A small file would otherwise come from one fetch for ever, and a change to it go unseen. */
    MOST_USES = 8
};

typedef enum progress {
    GONE,
    QUEUED,
    READING,
    READ
} progress;

typedef struct fetch {
    fl_object object; /* Known by the address of its path. */
    uint64_t from, to;
    uint64_t sequence_start;
    int64_t birth; /* The value of `traffic` when it was queued. */
    /* NULL if the read went wrong in any way. The worker then reads for itself, and reports it. */
    const char *bytes;
    int64_t buffer_end; /* Zero if it has no part of the buffer. */
    int64_t given;      /* Bytes that have been read from it. */
    progress progress;
    int readers;
    bool is_shared; /* By several hints, so it is forgotten by age and not when it has been read. */
} fetch;

typedef struct fl_read_ahead {
    fl_environment *environment;
    int most_threads;
    int64_t disorder; /* How far the workers may read out of the order of their hints. */
    atomic_bool is_slow;
    fl_fetcher fetcher;

    pthread_mutex_t lock; /* For all that follows. */
    pthread_cond_t work, results;
    fetch *fetches; /* A ring, by these ever-growing numbers. */
    int64_t oldest, next_to_read, end;
    int64_t traffic; /* Bytes queued, and bytes hinted within sequences: the clock by which fetches age. */
    /* A ring too, in the same order. With malloc(), each thread would keep its own peak of memory. */
    fl_block *buffer;
    int64_t buffer_start, buffer_end;
    int64_t fast_reads;
    int thread_count, idle_threads;
    bool is_closing;
    pthread_t threads[MOST_THREADS];
} fl_read_ahead;

static fetch *fetch_at(const fl_read_ahead *ahead, int64_t number)
{
    return &ahead->fetches[number % MOST_FETCHES];
}

static int64_t size_of(const fetch *self)
{
    return (int64_t)(self->to - self->from);
}

static bool is_of(const fetch *self, const fl_object *object)
{
    return self->object.real_path == object->real_path && self->object.root == object->root;
}

/* The page cache answers in microseconds, and then gives several bytes each nanosecond. */
static bool was_slow(const fl_read *read, int64_t start)
{
    return fl_now() - start > 150 * FL_MICROSECOND + (int64_t)read->size;
}

static void set_slow(fl_read_ahead *ahead, bool is_slow)
{
    if (atomic_exchange(&ahead->is_slow, is_slow) != is_slow)
        ahead->environment->hint_demand += is_slow ? 1 : -1;
}

/* A fetch does not wrap around the buffer's end. */
static int64_t end_in_buffer(const fl_read_ahead *ahead, const fetch *self)
{
    int64_t left = BUFFER_BYTES - ahead->buffer_end % BUFFER_BYTES;
    return ahead->buffer_end + (size_of(self) > left ? left : 0) + size_of(self);
}

static fetch *next_to_read(fl_read_ahead *ahead)
{
    ahead->next_to_read = FL_MAX(ahead->next_to_read, ahead->oldest);
    for (; ahead->next_to_read < ahead->end; ahead->next_to_read++) {
        fetch *next = fetch_at(ahead, ahead->next_to_read);
        if (next->progress == QUEUED)
            return end_in_buffer(ahead, next) - ahead->buffer_start <= BUFFER_BYTES ? next : NULL;
    }
    return NULL;
}

/* Fetches go unused after a seek, when another process fills the cache first, or once reads are fast. */
static void forget_before(fl_read_ahead *ahead, int64_t number, int64_t birth)
{
    for (; ahead->oldest < ahead->end; ahead->oldest++) {
        fetch *oldest = fetch_at(ahead, ahead->oldest);
        bool is_wanted = ahead->is_slow && oldest->progress != GONE && ahead->oldest >= number &&
                         (!oldest->is_shared || oldest->birth >= birth);
        if (oldest->progress == READING || oldest->readers > 0 || is_wanted)
            return;
        oldest->progress = GONE;
        ahead->buffer_start = FL_MAX(ahead->buffer_start, oldest->buffer_end);
        if (ahead->buffer_start == ahead->buffer_end)
            ahead->buffer_start = ahead->buffer_end = 0;
    }
    if (!ahead->is_slow) {
        fl_block_release(ahead->buffer);
        ahead->buffer = NULL;
    }
}

static void count_read(fl_read_ahead *ahead, bool is_slow, int64_t weight)
{
    ahead->fast_reads = is_slow ? 0 : ahead->fast_reads + weight;
    if (ahead->fast_reads >= FAST_READS_TO_STOP) {
        ahead->fast_reads = 0;
        set_slow(ahead, false);
    }
    forget_before(ahead, 0, 0);
}

/* Called with the lock, which it gives up while it waits for storage. */
static void read_queued(fl_read_ahead *ahead, fl_object_user *user, fetch *next)
{
    next->progress = READING;
    next->buffer_end = ahead->buffer_end = end_in_buffer(ahead, next);
    fl_read read = { ahead->buffer->bytes + (next->buffer_end - size_of(next)) % BUFFER_BYTES, next->from,
                     (size_t)size_of(next), .wants_stamp = true };
    if (next_to_read(ahead))
        pthread_cond_signal(&ahead->work);
    pthread_mutex_unlock(&ahead->lock);
    int64_t start = fl_now();
    bool is_as_listed = fl_object_read(user, &next->object, &read, true, NULL) == FL_OK &&
                        read.got == read.size && !fl_read_saw_change(&read, &next->object);
    fl_object_user_rest(user);
    bool is_slow = was_slow(&read, start);
    pthread_mutex_lock(&ahead->lock);
    next->bytes = is_as_listed ? read.bytes : NULL;
    next->progress = READ;
    if (next->readers > 0)
        pthread_cond_broadcast(&ahead->results);
    count_read(ahead, is_slow, 1 + next->is_shared * size_of(next) / BYTES_WORTH_A_READ);
}

static void *serve(void *argument)
{
    fl_read_ahead *ahead = argument;
    fl_object_user user = { ahead->environment };
    pthread_setname_np(pthread_self(), "feedline-read");
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->is_closing) {
        fetch *next = next_to_read(ahead);
        if (next) {
            read_queued(ahead, &user, next);
        } else {
            ahead->idle_threads++;
            pthread_cond_wait(&ahead->work, &ahead->lock);
            ahead->idle_threads--;
        }
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

static fl_block *new_buffer(void)
{
    fl_pool *pool = fl_pool_create(0);
    fl_block *buffer = pool ? fl_pool_take(pool, BUFFER_BYTES) : NULL;
    fl_pool_close(pool);
    return buffer;
}

static bool enqueue(fl_read_ahead *ahead, fetch added)
{
    forget_before(ahead, ahead->end + 1 - MOST_FETCHES, 0);
    if (!ahead->fetches)
        ahead->fetches = calloc(MOST_FETCHES, sizeof *ahead->fetches);
    if (!ahead->buffer)
        ahead->buffer = new_buffer();
    if (!ahead->fetches || !ahead->buffer || ahead->end - ahead->oldest == MOST_FETCHES)
        return false;
    added.progress = QUEUED;
    added.birth = ahead->traffic += size_of(&added);
    *fetch_at(ahead, ahead->end++) = added;
    if (ahead->end - ahead->next_to_read > ahead->idle_threads && ahead->thread_count < ahead->most_threads &&
        fl_thread_start(&ahead->threads[ahead->thread_count], serve, ahead, NULL) == FL_OK)
        ahead->thread_count++;
    pthread_cond_signal(&ahead->work);
    return true;
}

/* The number of a recent fetch that holds `offset` or ends shortly before it; or -1. */
static int64_t find_sequence(const fl_read_ahead *ahead, const fl_object *object, uint64_t offset)
{
    for (int64_t number = ahead->end - 1; number >= FL_MAX(ahead->end - RECENT_FETCHES, 0); number--) {
        const fetch *each = fetch_at(ahead, number);
        if (ahead->traffic - each->birth > RECENT_BYTES)
            break;
        if (is_of(each, object) && offset >= (each->progress == GONE ? each->to : each->from) &&
            offset <= each->to + LONGEST_GAP)
            return number;
    }
    return -1;
}

/* Have the sequence of that fetch cover the hint, and its lead beyond. */
static void extend_sequence(fl_read_ahead *ahead, int64_t number, uint64_t from, uint64_t to)
{
    const fetch *found = fetch_at(ahead, number);
    fetch piece = { found->object, .to = found->to, .sequence_start = found->sequence_start,
                    .is_shared = true };
    for (int64_t first = number; number < ahead->end; number++) {
        fetch *each = fetch_at(ahead, number);
        if (number == first ||
            (is_of(each, &piece.object) && each->from == piece.to && each->progress != GONE)) {
            each->is_shared |= each->to > from;
            piece.to = each->to;
        }
    }
    ahead->traffic += (int64_t)(to - from);
    uint64_t lead = FL_MIN(to - piece.sequence_start, LONGEST_LEAD), size = (uint64_t)piece.object.stamp.size;
    for (bool has_room = true; has_room && piece.to < FL_MIN(to + lead, size);) {
        piece.from = piece.to;
        piece.to = FL_MIN(piece.from + FL_MIN(lead, LARGEST_PIECE), size);
        has_room = enqueue(ahead, piece);
    }
}

bool fl_object_is_remote(const fl_object *object)
{
    const fl_store *store = object->kept ? object->kept->store : NULL;
    if (!store && object->root && !fl_is_absolute(object->real_path))
        store = object->root->store;
    return (store || fl_store_of(object->real_path, &store, NULL) == FL_OK) && store->is_remote;
}

void fl_read_ahead_expect(fl_environment *environment, const fl_object *object)
{
    if (!environment->reads_remotely && environment->fetcher && fl_object_is_remote(object))
        environment->reads_remotely = true;
}

void fl_read_ahead_fetch(fl_environment *environment, const fl_object *object, uint64_t offset, uint64_t size)
{
    if (environment->fetcher && object->kept && fl_object_is_remote(object))
        fl_remote_prefetch(environment->fetcher, object, offset, size);
}

bool fl_is_scouting(void)
{
    return fl_current_itinerary() != NULL;
}

void fl_read_ahead_hint(fl_environment *environment, const fl_object *object, uint64_t offset, uint64_t size)
{
    fl_read_ahead *ahead = environment->read_ahead;
    fl_itinerary *itinerary = fl_current_itinerary();
    if (itinerary && fl_object_is_remote(object))
        fl_itinerary_add(itinerary, object, offset, size);
    if (itinerary || !ahead || !ahead->is_slow || size == 0 || size > BUFFER_BYTES ||
        fl_object_is_remote(object))
        return;
    pthread_mutex_lock(&ahead->lock);
    int64_t sequence = object->kept ? find_sequence(ahead, object, offset) : -1;
    if (sequence >= 0)
        extend_sequence(ahead, sequence, offset, offset + size);
    else
        enqueue(ahead, (fetch){ *object, offset, offset + size, .sequence_start = offset });
    pthread_mutex_unlock(&ahead->lock);
}

/* The number of the oldest fetch that holds `offset` and is not being used up by another read; or -1. */
static int64_t find_fetch(const fl_read_ahead *ahead, const fl_object *object, uint64_t offset)
{
    for (int64_t number = ahead->oldest; number < ahead->end; number++) {
        const fetch *each = fetch_at(ahead, number);
        if (is_of(each, object) && each->from <= offset && offset < each->to && each->progress != GONE &&
            (each->is_shared || each->readers == 0))
            return number;
    }
    return -1;
}

/* Called with the lock. Go on with the read from one fetch, and tell whether that gave anything. */
static bool take_from(fl_read_ahead *ahead, int64_t number, fl_read *read)
{
    fetch *found = fetch_at(ahead, number);
    uint64_t from = read->offset + read->got, to = FL_MIN(read->offset + read->size, found->to);
    found->readers++;
    while (found->progress == READING)
        pthread_cond_wait(&ahead->results, &ahead->lock);
    const char *bytes = found->bytes;
    found->given += bytes ? (int64_t)(to - from) : 0;
    if (found->is_shared ? found->given >= MOST_USES * size_of(found)
                         : from == found->from && to == found->to)
        found->progress = GONE;
    if (bytes) {
        pthread_mutex_unlock(&ahead->lock);
        memcpy((char *)read->bytes + read->got, bytes + (from - found->from), to - from);
        read->got += to - from;
        pthread_mutex_lock(&ahead->lock);
    }
    found->readers--;
    forget_before(ahead, number - ahead->disorder, found->birth - KEPT_BYTES);
    if (next_to_read(ahead))
        pthread_cond_signal(&ahead->work);
    return bytes != NULL;
}

/* Whether fetches held all of the read. */
static bool take(fl_read_ahead *ahead, const fl_object *object, fl_read *read)
{
    pthread_mutex_lock(&ahead->lock);
    read->got = 0;
    for (int64_t number; read->got < read->size;)
        if ((number = find_fetch(ahead, object, read->offset + read->got)) < 0 ||
            !take_from(ahead, number, read))
            break;
    pthread_mutex_unlock(&ahead->lock);
    read->stamp = object->stamp;
    return read->got == read->size && read->size > 0;
}

fl_status fl_read_ahead_take(fl_object_user *user, const fl_object *object, fl_read *read, bool checks,
                             fl_error *err)
{
    fl_read_ahead *ahead = user->environment->read_ahead;
    if (!ahead)
        return fl_object_read(user, object, read, checks, err);
    if (fl_object_is_remote(object)) {
        fl_read_ahead_expect(user->environment, object);
        return fl_remote_read(&ahead->fetcher, user, object, read, checks, err);
    }
    if (ahead->is_slow && take(ahead, object, read))
        return FL_OK;
    int64_t start = fl_now();
    fl_status status = fl_object_read(user, object, read, checks, err);
    bool is_slow = was_slow(read, start);
    if (ahead->is_slow) {
        pthread_mutex_lock(&ahead->lock);
        count_read(ahead, is_slow, 1);
        pthread_mutex_unlock(&ahead->lock);
    }
    /* A dataset that is partly in the page cache is slow too, so a slow read weighs more than a fast one. */
    user->slowness = FL_MAX(user->slowness + (is_slow ? 4 : -1), 0);
    user->untimed_reads = user->slowness > 0 ? 0 : UNTIMED_READS;
    if (user->slowness >= 4 * SLOW_READS_TO_START) {
        user->slowness = 0;
        set_slow(ahead, true);
    }
    return status;
}

static void rest_user(void *user)
{
    fl_object_user_rest(user);
}

fl_object_user *fl_worker_object_user(fl_context *context, fl_environment *environment)
{
    fl_object_user *user = fl_context_local(context, &environment->read_ahead, sizeof *user, rest_user);
    if (user)
        user->environment = environment;
    return user;
}

/* Of a file that is too large, only the stamp is read. */
static fl_status prepare_read(int64_t size, fl_context *context, fl_tensor *out, fl_read *read)
{
    fl_status status = fl_output(context, out, &(fl_type){ FL_U8, 1, { size > LARGEST_FILE ? 0 : size } });
    *read = (fl_read){ out->data, 0, out->size, .wants_stamp = true, .takes_any_version = true };
    return status;
}

fl_status fl_read_whole_object(const fl_object *object, fl_environment *environment, fl_context *context,
                               fl_row *row, int slot)
{
    fl_object_user *user = fl_worker_object_user(context, environment);
    if (!user)
        return fl_fail_memory(&context->error);
    fl_read read;
    fl_status status = prepare_read(object->stamp.size, context, &row->columns[slot], &read);
    if (status == FL_OK)
        status = fl_read_ahead_get(user, object, &read, true, &context->error);
    bool has_changed = status == FL_OK && fl_read_saw_change(&read, object);
    row->changed |= has_changed;
    if (has_changed && read.got < read.size && (int64_t)read.got == read.stamp.size) {
        row->columns[slot].type.shape[0] = read.stamp.size;
        row->columns[slot].size = read.size = read.got;
    } else if (has_changed) {
        status = prepare_read(read.stamp.size, context, &row->columns[slot], &read);
        if (status == FL_OK)
            status = fl_object_read(user, object, &read, true, &context->error);
    }
    fl_object_user_rest(user);
    if (status == FL_OK && read.stamp.size > LARGEST_FILE)
        status = fl_fail(&context->error, FL_ERR_DATA, "it is larger than the limit of 1 GiB");
    else if (status == FL_OK && read.got < read.size)
        status = fl_fail(&context->error, FL_ERR_DATA, "it shrank while it was being read");
    if (status != FL_OK)
        fl_error_prefix(&context->error, "%s%s: cannot read the file", fl_object_prefix(object),
                        object->path);
    return status;
}

bool fl_object_input_read(void *input, void *bytes, size_t size, uint64_t offset, size_t *got)
{
    fl_object_input *self = input;
    fl_read read = { bytes, offset, size, .wants_stamp = true };
    if (self->is_in_order && self->user->lead == 0)
        fl_read_ahead_hint(self->user->environment, self->object, offset, size);
    self->status =
        size > 0 ? fl_read_ahead_get(self->user, self->object, &read, self->checks, &self->cause) : FL_OK;
    self->saw_change |= size > 0 && self->status == FL_OK && fl_read_saw_change(&read, self->object);
    *got = self->status == FL_OK ? read.got : 0;
    return self->status == FL_OK;
}

/* Each reader asks for this, so that it happens before the first of their files is closed. */
static void close_read_ahead(void *environment)
{
    fl_read_ahead *ahead = ((fl_environment *)environment)->read_ahead;
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_closing = true;
    pthread_cond_broadcast(&ahead->work);
    pthread_mutex_unlock(&ahead->lock);
    /* A thread may be waiting to retry. */
    bool was_cancelled = atomic_exchange(&ahead->environment->cancelled, true);
    for (int i = 0; i < ahead->thread_count; i++)
        pthread_join(ahead->threads[i], NULL);
    fl_fetcher_close(&ahead->fetcher);
    ahead->environment->cancelled = was_cancelled;
    ahead->environment->fetcher = NULL;
    ahead->environment->read_ahead = NULL;
    fl_block_release(ahead->buffer);
    free(ahead->fetches);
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
        environment,
        .most_threads =
            FL_MIN((int)FL_MIN(files.rlim_cur / 8, MOST_THREADS), THREADS_PER_WORKER * environment->workers),
        .disorder = INT64_C(32) * environment->workers + RECENT_FETCHES,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .results = PTHREAD_COND_INITIALIZER,
    };
    fl_fetcher_init(environment->fetcher = &ahead->fetcher, environment);
    return ahead;
}

fl_status fl_read_ahead_join(fl_environment *environment, fl_error *err)
{
    if (!environment->read_ahead && !(environment->read_ahead = create(environment)))
        return fl_fail_memory(err);
    return fl_arena_on_free(&environment->arena, close_read_ahead, environment, err);
}
