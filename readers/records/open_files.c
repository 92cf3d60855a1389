#include "readers/records/open_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/numbers.h"

#define MOST_KEPT_OPEN 4096
/* Lanes are a luxury, so they leave the low numbers, which select() needs, to the host program. */
#define MOST_FOR_LANES 256

/* By all the pools of this process, since they share one limit. */
static atomic_int kept_open;

static void close_all(void *argument)
{
    fl_open_files *pool = argument;
    for (int i = 0; i < pool->lanes * pool->file_count; i++) {
        if (pool->descriptors[i] >= 0) {
            close(pool->descriptors[i]);
            kept_open--;
        }
    }
}

fl_status fl_open_files_init(fl_open_files *pool, int file_count, fl_environment *environment, fl_error *err)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    pool->file_count = file_count;
    pool->allowance = (int)FL_MIN(limit.rlim_cur / 4, MOST_KEPT_OPEN);
    int affordable = FL_MIN(pool->allowance, MOST_FOR_LANES) / file_count;
    pool->lanes = FL_MAX(FL_MIN(affordable, environment->workers), 1);
    size_t count = (size_t)pool->lanes * (size_t)file_count;
    pool->descriptors = fl_arena_new(&environment->arena, count, sizeof *pool->descriptors);
    if (!pool->descriptors)
        return fl_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        atomic_init(&pool->descriptors[i], -1);
    return fl_arena_on_free(&environment->arena, close_all, pool, err);
}

fl_file_user fl_file_user_start(fl_open_files *pool)
{
    size_t lane = pool->next_lane++ % (unsigned)pool->lanes;
    return (fl_file_user){ .pool = pool, .lane = pool->descriptors + lane * (size_t)pool->file_count };
}

static bool keep_open(fl_file_user *user, const fl_record_file *file, int fd)
{
    int allowance = user->pool->allowance, none = -1;
    if (kept_open >= allowance)
        return false;
    if (kept_open++ < allowance && atomic_compare_exchange_strong(&user->lane[file->number], &none, fd))
        return true;
    kept_open--;
    return false;
}

int fl_file_user_open(fl_file_user *user, const fl_record_file *file, int *fd)
{
    *fd = user->own_file == file ? user->own_fd : user->lane[file->number];
    if (*fd >= 0)
        return 0;
    fl_file_user_rest(user);
    *fd = fl_open_to_read(AT_FDCWD, file->real_path);
    if (*fd < 0)
        return errno;
    if (!keep_open(user, file, *fd)) {
        user->own_file = file;
        user->own_fd = *fd;
    }
    return 0;
}

void fl_file_user_rest(fl_file_user *user)
{
    if (user->own_file)
        close(user->own_fd);
    user->own_file = NULL;
}
