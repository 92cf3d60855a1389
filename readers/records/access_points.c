/*
 * A file's points stand in slots of one size. They are written in place and one by one, so that a scan can
 * use them before it ends; each has its own checksum, and a torn one is a missing one.
 */
#include "readers/records/access_points.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/numbers.h"

#define MOST_HELD 768
#define USUAL_COMPRESSION_RATIO 3

typedef struct fl_held_point {
    struct fl_held_point *next;
    const fl_record_file *file;
    int64_t chunk;
    fl_access_point point;
} fl_held_point;

void fl_access_points_init(fl_access_points *points, const fl_index_store *store, uint64_t compressed_bytes)
{
    *points = (fl_access_points){
        .store = store,
        .spacing = 1 + (int64_t)(compressed_bytes / FL_CHUNK_BYTES * USUAL_COMPRESSION_RATIO / MOST_HELD),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    fl_bookmark_hash_format(&points->format);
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

static int open_points(const fl_access_points *points, const fl_record_file *file, int flags)
{
    char path[PATH_MAX];
    if (!fl_index_store_path(points->store, file, "points", path))
        return -1;
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0 && (flags & O_CREAT) && fl_index_store_make_folder(points->store))
        fd = open(path, flags | O_CLOEXEC, 0600);
    return fd;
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
    int fd = open_points(points, file, O_WRONLY | O_CREAT);
    bool is_stored = fd >= 0 && fl_write_at(fd, point, size_of(point), slot_of(chunk)) == 0;
    if (fd >= 0 && close(fd) != 0)
        is_stored = false;
    if (!is_stored)
        hold(points, file, chunk, point);
}

static bool read_point(const fl_access_points *points, int fd, const fl_record_file *file, int64_t chunk,
                       fl_access_point *point)
{
    size_t got;
    return fl_read_at(fd, point, sizeof *point, slot_of(chunk), &got) == 0 &&
           got >= offsetof(fl_access_point, bookmark.state.tmp_out_buffer) && got >= size_of(point) &&
           point->checksum == checksum_of(points, file, chunk, point);
}

int64_t fl_access_points_find(fl_access_points *points, const fl_record_file *file, int64_t after,
                              int64_t chunk, fl_access_point *point)
{
    if (chunk <= after)
        return after;
    pthread_mutex_lock(&points->lock);
    const fl_held_point *held = last_held(points, file, chunk);
    pthread_mutex_unlock(&points->lock);
    int64_t floor = held ? FL_MAX(held->chunk, after) : after, found = floor;
    int fd = chunk > floor ? open_points(points, file, O_RDONLY) : -1;
    if (fd >= 0) {
        for (found = chunk; found > floor && !read_point(points, fd, file, found, point);)
            found--;
        close(fd);
    }
    if (held && found == held->chunk)
        memcpy(point, &held->point, size_of(&held->point));
    return found;
}
