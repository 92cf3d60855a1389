/*
 * A file's points stand in slots of one size. They are written in place and one by one, so that a job can
 * use them before the file is indexed; each has its own checksum, and a torn one is a missing one.
 */
#include "readers/records/access_points.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/clock.h"

#define MOST_HELD 768
#define USUAL_COMPRESSION_RATIO 3

typedef struct fl_held_point {
    struct fl_held_point *next;
    const fl_record_file *file;
    int64_t chunk;
    fl_access_point point;
} fl_held_point;

void fl_access_points_init(fl_access_points *points, const fl_user_cache *store, uint64_t compressed_bytes)
{
    *points = (fl_access_points){
        .store = store,
        .spacing = 1 + (int64_t)(compressed_bytes / FL_CHUNK_BYTES * USUAL_COMPRESSION_RATIO / MOST_HELD),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    /* ISA-L cannot be asked for its version, so its file stands for it. */
    const char *library = fl_bookmark_library();
    fl_object_info info;
    if (library && fl_stat((fl_path){ .name = library }, &info, NULL) == FL_OK) {
        fl_hash_number(&points->format, info.stamp.size);
        fl_hash_number(&points->format, info.stamp.version.content / FL_SECOND);
    }
    fl_hash_number(&points->format, sizeof(fl_bookmark));
}

void fl_access_points_free(fl_access_points *points)
{
    while (points->held) {
        fl_held_point *next = points->held->next;
        free(points->held);
        points->held = next;
    }
}

static size_t size_of(const fl_access_point *point)
{
    return offsetof(fl_access_point, bookmark) + fl_bookmark_size(&point->bookmark);
}

static uint64_t slot_of(int64_t chunk)
{
    return (uint64_t)(chunk - 1) * fl_round_up(sizeof(fl_access_point), 4096);
}

static uint64_t checksum_of(const fl_access_points *points, const fl_record_file *file, int64_t chunk,
                            const fl_access_point *point)
{
    fl_hash owner = points->format;
    fl_hash_number(&owner, (int64_t)fl_index_store_seed(file));
    fl_hash_number(&owner, chunk);
    size_t start = sizeof point->checksum;
    return XXH3_64bits_withSeed((const char *)point + start, size_of(point) - start, owner.low);
}

/* Call with the lock. */
static const fl_held_point *last_held(const fl_access_points *points, const fl_record_file *file,
                                      int64_t chunk)
{
    const fl_held_point *best = NULL;
    for (const fl_held_point *held = points->held; held; held = held->next)
        if (held->file == file && held->chunk <= chunk && (!best || held->chunk > best->chunk))
            best = held;
    return best;
}

static void hold(fl_access_points *points, const fl_record_file *file, int64_t chunk,
                 const fl_access_point *point)
{
    pthread_mutex_lock(&points->lock);
    const fl_held_point *last = last_held(points, file, chunk);
    bool is_due = chunk - (last ? last->chunk : 0) >= points->spacing && points->held_count < MOST_HELD;
    fl_held_point *held = is_due ? malloc(sizeof *held) : NULL;
    if (held) {
        held->next = points->held;
        held->file = file;
        held->chunk = chunk;
        memcpy(&held->point, point, size_of(point));
        points->held = held;
        points->held_count++;
    }
    pthread_mutex_unlock(&points->lock);
}

void fl_access_points_put(fl_access_points *points, const fl_record_file *file, int64_t chunk,
                          fl_access_point *point)
{
    point->checksum = checksum_of(points, file, chunk, point);
    if (!fl_user_cache_write_at(points->store, file->object, "points", point, size_of(point), slot_of(chunk)))
        hold(points, file, chunk, point);
}

/* As fl_access_points_find(), among those in the store. */
static int64_t find_stored(const fl_access_points *points, const fl_record_file *file, int64_t after,
                           int64_t chunk, fl_access_point *point)
{
    for (; chunk > after; chunk--) {
        fl_read read = { point, slot_of(chunk), sizeof *point };
        if (!fl_user_cache_read(points->store, file->object, "points", &read))
            break;
        if (read.got >= offsetof(fl_access_point, bookmark.state.tmp_out_buffer) &&
            read.got >= size_of(point) && point->checksum == checksum_of(points, file, chunk, point))
            return chunk;
    }
    return after;
}

int64_t fl_access_points_find(fl_access_points *points, const fl_record_file *file, int64_t after,
                              int64_t chunk, fl_access_point *point)
{
    if (chunk <= after)
        return after;
    pthread_mutex_lock(&points->lock);
    const fl_held_point *held = last_held(points, file, chunk);
    pthread_mutex_unlock(&points->lock);
    int64_t found = find_stored(points, file, held ? FL_MAX(held->chunk, after) : after, chunk, point);
    if (held && found == held->chunk)
        memcpy(point, &held->point, size_of(&held->point));
    return found;
}
