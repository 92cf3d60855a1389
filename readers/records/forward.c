#include "readers/records/forward.h"

#include "storage/read_ahead.h"

enum {
    /* A shuffle by files has this many open, and each may be counted in one place and read in another. */
    FILES_AT_ONCE = 32,
    MOST_STREAMS = 2 * FILES_AT_ONCE + 8,
    /* How far remote files are fetched ahead. */
    LEAD_IN_ALL = 16 << 20
};

typedef struct parked {
    const fl_record_file *file; /* NULL if it is free. */
    bool is_for_counting, is_busy;
    uint64_t last_use;
    fl_chunk_stream *stream;
    fl_chunk *last_read;
} parked;

struct fl_forward_streams {
    const fl_container *container;
    fl_access_points *points;
    fl_chunk_cache *cache;
    int files;
    pthread_mutex_t lock;
    pthread_cond_t released;
    uint64_t uses;
    parked streams[MOST_STREAMS];
};

static void free_streams(void *self)
{
    for (int i = 0; i < MOST_STREAMS; i++)
        fl_chunk_stream_free(((fl_forward_streams *)self)->streams[i].stream);
}

fl_forward_streams *fl_forward_streams_create(const fl_container *container, fl_access_points *points,
                                              fl_chunk_cache *cache, int files, fl_arena *arena)
{
    fl_forward_streams *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (fl_forward_streams){
        container, points, cache, files, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER
    };
    return fl_arena_on_free(arena, free_streams, self, NULL) == FL_OK ? self : NULL;
}

/* The file's own, or else the one that has been idle longest. */
static parked *choose(fl_forward_streams *self, const fl_record_file *file, bool is_for_counting)
{
    parked *oldest = self->streams;
    for (parked *each = self->streams; each < self->streams + MOST_STREAMS; each++) {
        if (each->file == file && each->is_for_counting == is_for_counting)
            return each;
        if (oldest->is_busy || (!each->is_busy && each->last_use < oldest->last_use))
            oldest = each;
    }
    return oldest;
}

/* Its `stream` is NULL when memory runs out. */
static parked *acquire(fl_forward_streams *self, const fl_record_file *file, bool is_for_counting,
                       fl_object_user *user)
{
    parked *own;
    pthread_mutex_lock(&self->lock);
    while ((own = choose(self, file, is_for_counting))->is_busy)
        pthread_cond_wait(&self->released, &self->lock);
    bool is_own = own->file == file && own->is_for_counting == is_for_counting;
    *own = (parked){ file, is_for_counting, true, ++self->uses, own->stream, is_own ? own->last_read : NULL };
    pthread_mutex_unlock(&self->lock);
    if (own->stream)
        fl_chunk_stream_lend(own->stream, user);
    else
        own->stream = fl_chunk_stream_create(self->container, self->points, user);
    return own;
}

static void release(fl_forward_streams *self, parked *own, bool has_ended)
{
    if (has_ended)
        fl_chunk_stream_free(own->stream);
    pthread_mutex_lock(&self->lock);
    own->is_busy = false;
    if (has_ended)
        *own = (parked){ 0 };
    pthread_cond_broadcast(&self->released);
    pthread_mutex_unlock(&self->lock);
}

fl_status fl_forward_index(fl_forward_streams *streams, fl_object_user *user, const fl_chunk_list *list,
                           fl_loaded_chunk **out, fl_error *err)
{
    parked *own = acquire(streams, list->file, true, user);
    fl_status status =
        own->stream ? fl_chunk_stream_read(own->stream, list->file, list->chunks, FL_CHUNK_IN_ORDER, out, err)
                    : fl_fail_memory(err);
    release(streams, own, status != FL_OK || (*out)->is_last);
    return status;
}

/*
 * The first chunk that is worth keeping on the way to `wanted`. A shuffle asks for those of its window in any
 * order. A stream that starts anew passes earlier windows too, and so keeps only one file's share of the
 * room.
 */
static fl_chunk *first_to_keep(const fl_forward_streams *self, const parked *own, const fl_chunk_list *list,
                               const fl_chunk *wanted)
{
    bool goes_on = own->last_read && own->last_read->number < wanted->number;
    int64_t room = self->cache->environment->block_room / FL_CHUNK_BYTES;
    int64_t kept = 1 + (goes_on ? room : room / FL_MIN(self->files, FILES_AT_ONCE));
    fl_chunk *first = goes_on ? own->last_read->next : list->first;
    while (first->number < wanted->number - kept)
        first = first->next;
    return first;
}

fl_status fl_forward_load(fl_forward_streams *streams, fl_object_user *user, const fl_chunk_list *list,
                          fl_chunk *chunk, fl_pin *pin, fl_error *err)
{
    parked *own = acquire(streams, list->file, false, user);
    fl_status status = own->stream ? FL_OK : fl_fail_memory(err);
    bool has_ended = false;
    if (fl_object_is_remote(list->file->object))
        user->lead = LEAD_IN_ALL / (uint64_t)FL_MIN(streams->files, FILES_AT_ONCE);
    /* The thread that had the stream may have passed this chunk. */
    fl_chunk *next = chunk->loaded ? NULL : first_to_keep(streams, own, list, chunk);
    for (; next && status == FL_OK; next = next == chunk ? NULL : next->next) {
        fl_loaded_chunk *loaded;
        status = fl_chunk_stream_read(own->stream, list->file, next->number, FL_CHUNK_IN_ORDER, &loaded, err);
        has_ended = status == FL_OK && loaded->is_last;
        own->last_read = next;
        if (status == FL_OK && fl_chunk_cache_claim(streams->cache, next))
            fl_chunk_cache_put(streams->cache, next, loaded, next == chunk ? pin : NULL);
        else
            fl_loaded_chunk_free(loaded);
    }
    user->lead = 0;
    release(streams, own, status != FL_OK || has_ended || !own->last_read);
    return status;
}
