#include "cache_server/port_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <event2/event.h>

#include "cache/launch.h"
#include "cache_server/log.h"

#define LOCK_TIMEOUT (60 * FL_SECOND)

/* systemd-tmpfiles spares a file with the sticky bit. */
#define SPARED (S_ISVTX | 0600)

/* Each holds its file open, so that the inode's number is not given to another. */
static int lock_fd = -1, socket_fd = -1;
static int watch_fd = -1;
static struct event *watch;

static bool is_named(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

/* Returns 0 or an errno value: EWOULDBLOCK to try again. */
static int try_lock(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, SPARED);
    if (fd < 0)
        return errno;
    int number = flock(fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    /* A server removes the file as it stops, and a lock on a removed file excludes nobody. */
    if (number == 0 && !is_named(fd, path))
        number = EWOULDBLOCK;
    if (number != 0) {
        close(fd);
        return number;
    }
    fchmod(fd, SPARED);
    lock_fd = fd;
    return 0;
}

static bool answers(const fl_runtime_files *files, fl_deadline deadline)
{
    int fd;
    if (fl_connect(files, deadline, &fd) != 0)
        return false;
    close(fd);
    return true;
}

fl_status port_lock_take(server *self, fl_error *err)
{
    const fl_runtime_files *files = &self->files;
    for (fl_deadline deadline = fl_deadline_in(LOCK_TIMEOUT, NULL);;) {
        int number = try_lock(files->lock.text);
        if (number != 0 && number != EWOULDBLOCK)
            return fl_fail(err, FL_ERR_IO, "cannot lock '%s': %s", files->lock.text, fl_strerror(number));
        /* Said only of one that can be used. It may be there though its lock was removed. */
        if (answers(files, deadline)) {
            port_lock_release(self);
            return fl_fail(err, FL_ERR_CACHE, FL_ALREADY_RUNNING_TEXT " on port %d", self->options.port);
        }
        if (number == 0)
            return FL_OK;
        if (fl_pause(deadline) != 0)
            return fl_fail(err, FL_ERR_CACHE,
                           "another server holds '%s' but does not listen; end that process",
                           files->lock.text);
    }
}

static void on_socket_changed(evutil_socket_t fd, short what, void *argument)
{
    server *self = argument;
    char events[4096];
    if (read(fd, events, sizeof events) > 0 && !is_named(socket_fd, self->files.socket.sun_path)) {
        log_write(LOG_WARNING, "stopping, since '%s' was removed", self->files.socket.sun_path);
        event_base_loopbreak(self->events);
    }
}

void port_lock_watch_socket(server *self)
{
    const char *path = self->files.socket.sun_path;
    chmod(path, SPARED);
    socket_fd = open(path, O_PATH | O_CLOEXEC);
    watch_fd = socket_fd >= 0 ? inotify_init1(IN_CLOEXEC | IN_NONBLOCK) : -1;
    if (watch_fd >= 0 && inotify_add_watch(watch_fd, path, IN_ATTRIB | IN_MOVE_SELF) >= 0)
        watch = event_new(self->events, watch_fd, EV_READ | EV_PERSIST, on_socket_changed, self);
    if (!watch || event_add(watch, NULL) != 0)
        log_write(LOG_DEBUG, "cannot watch '%s': %s", path, fl_strerror(errno));
}

void port_lock_remove_socket(server *self)
{
    if (socket_fd < 0 || is_named(socket_fd, self->files.socket.sun_path))
        unlink(self->files.socket.sun_path);
    if (watch)
        event_free(watch);
    if (watch_fd >= 0)
        close(watch_fd);
    if (socket_fd >= 0)
        close(socket_fd);
    watch = NULL;
    watch_fd = socket_fd = -1;
}

void port_lock_release(const server *self)
{
    if (lock_fd >= 0 && is_named(lock_fd, self->files.lock.text))
        unlink(self->files.lock.text);
}
