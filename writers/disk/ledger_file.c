#include "writers/disk/ledger_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "writers/disk/folders.h"

static uint64_t offset_of(int64_t index)
{
    return FL_LEDGER_HEADER_BYTES + (uint64_t)index * sizeof(fl_ledger_entry);
}

static bool lock(const fl_ledger *ledger, int command, short type, uint64_t start, uint64_t length)
{
    struct flock range = { .l_type = type, .l_start = (off_t)start, .l_len = (off_t)length };
    return TEMP_FAILURE_RETRY(fcntl(fl_ledger_fd(ledger), command, &range)) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

static bool lock_entries(const fl_ledger *ledger, short type, int64_t first, int64_t end)
{
    return first == end || lock(ledger, F_OFD_SETLK, type, offset_of(first),
                                end == FL_ENDLESS ? 0 : offset_of(end) - offset_of(first));
}

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static fl_ledger_file *newest_open;

static void hold_open_ledgers(void)
{
    pthread_mutex_lock(&open_lock);
}

static void let_go_of_open_ledgers(void)
{
    pthread_mutex_unlock(&open_lock);
}

/* A child such as a pool's worker may outlive a killed parent, and must not keep its claims alive. */
static void close_in_child(void)
{
    for (fl_ledger_file *each = newest_open; each; each = each->older) {
        if (each->fd >= 0)
            close(each->fd);
        each->fd = -1;
    }
    let_go_of_open_ledgers();
}

static void watch_forks(void)
{
    pthread_atfork(hold_open_ledgers, let_go_of_open_ledgers, close_in_child);
}

static void add_to_open(fl_ledger_file *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    hold_open_ledgers();
    self->older = newest_open;
    newest_open = self;
    let_go_of_open_ledgers();
}

static void close_ledger(void *object)
{
    fl_ledger_file *self = object, **place = &newest_open;
    hold_open_ledgers();
    while (*place != self)
        place = &(*place)->older;
    *place = self->older;
    let_go_of_open_ledgers();
    /* A child that is being spawned would otherwise keep the locks. */
    if (self->fd >= 0) {
        lock(&self->ledger, F_OFD_SETLK, F_UNLCK, 0, 0);
        close(self->fd);
    }
    if (self->parent[0])
        close(self->parent_fd);
    close(self->ledger.root.fd);
}

static fl_status open_file(fl_ledger_file *self, int flags, fl_error *err)
{
    const fl_ledger *ledger = &self->ledger;
    self->fd = openat(ledger->root.fd, ledger->location->ledger_name, flags | O_NOFOLLOW | O_CLOEXEC, 0666);
    return self->fd >= 0 || (errno == ENOENT && !(flags & O_CREAT))
               ? FL_OK
               : fl_ledger_status(ledger, NULL, errno, err);
}

fl_status fl_ledger_file_open(const fl_ledger *model, bool writes, fl_arena *arena, fl_ledger **out,
                              fl_error *err)
{
    const char *folder = model->location->folder;
    const fl_phrase name = model->replaces ? fl_staging_name(model->location) : (fl_phrase){ "" };
    bool makes = writes && !model->request.run;
    int number = makes && !model->replaces ? fl_make_directories(folder, 0777) : 0;
    int fd = number != 0       ? -1
             : model->replaces ? fl_dir_open(model->replaces->root.fd, name.text, makes)
                               : open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *out = NULL;
    if (fd < 0 && !makes && (errno == ENOENT || errno == ENOTDIR))
        return FL_OK;
    if (fd < 0) {
        fl_ledger_status(model, name.text, number ? number : errno, err);
        return FL_ERR_IO;
    }
    fl_ledger_file *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self) {
        close(fd);
        return fl_fail_memory(err);
    }
    *self = (fl_ledger_file){ *model, -1 };
    self->ledger.root = (fl_root){ &fl_store_local, fd };
    *out = &self->ledger;
    add_to_open(self);
    fl_status status = fl_arena_on_free(arena, close_ledger, self, err);
    if (status == FL_OK && (model->request.run || model->request.has_tasks))
        status = fl_ledger_draw_token(*out, err);
    if (status != FL_OK || (makes && !model->replaces))
        return status;
    return open_file(self, makes ? O_RDWR | O_CREAT : writes ? O_RDWR : O_RDONLY | O_NONBLOCK, err);
}

fl_status fl_ledger_file_lock(fl_ledger *ledger, fl_error *err)
{
    fl_ledger_file *shown = (fl_ledger_file *)(ledger->replaces ? ledger->replaces : ledger);
    fl_status status = shown->fd < 0 ? open_file(shown, O_RDWR | O_CREAT, err) : FL_OK;
    if (status == FL_OK)
        lock(&shown->ledger, F_OFD_SETLKW, F_WRLCK, 0, FL_LEDGER_HEADER_BYTES);
    return status;
}

void fl_ledger_file_lock_shared(fl_ledger *ledger)
{
    lock(ledger->replaces ? ledger->replaces : ledger, F_OFD_SETLKW, F_RDLCK, 0, FL_LEDGER_HEADER_BYTES);
}

void fl_ledger_file_unlock(fl_ledger *ledger)
{
    lock(ledger->replaces ? ledger->replaces : ledger, F_OFD_SETLK, F_UNLCK, 0, FL_LEDGER_HEADER_BYTES);
}

fl_status fl_ledger_file_load(fl_ledger *ledger, fl_ledger_content *out, fl_error *err)
{
    char bytes[FL_LEDGER_HEADER_BYTES];
    struct stat status;
    size_t got;
    int fd = fl_ledger_fd(ledger);
    *out = (fl_ledger_content){ 0 };
    if (fd < 0)
        return FL_OK;
    int number = fl_read_at(fd, bytes, sizeof bytes, 0, &got);
    if (number != 0 || fstat(fd, &status) != 0)
        return fl_ledger_status(ledger, NULL, number ? number : errno, err);
    /* One that was copied from a bucket with its journal open is cut short here, and so is no job's. */
    if (status.st_size >= FL_LEDGER_HEADER_BYTES)
        fl_ledger_header_parse(bytes, got, &out->header);
    if (out->header.version == 0)
        return FL_OK;
    size_t count = ((size_t)status.st_size - FL_LEDGER_HEADER_BYTES) / sizeof *out->entries;
    if (!(out->entries = calloc(count + 1, sizeof *out->entries)))
        return fl_fail_memory(err);
    out->count = (int64_t)count;
    return fl_ledger_status(
        ledger, NULL, fl_read_at(fd, out->entries, count * sizeof *out->entries, offset_of(0), &got), err);
}

fl_status fl_ledger_file_record(fl_ledger *ledger, int64_t index, const fl_ledger_entry *entry, fl_error *err)
{
    return fl_ledger_status(ledger, NULL,
                            fl_write_at(fl_ledger_fd(ledger), entry, sizeof *entry, offset_of(index)), err);
}

fl_status fl_ledger_file_replace(fl_ledger *ledger, const fl_ledger_content *content, fl_error *err)
{
    char header[FL_JOURNALED_HEADER_BYTES];
    int fd = fl_ledger_fd(ledger);
    /* What an earlier run has staged goes with its entries. */
    int number =
        content && ledger->replaces ? fl_dir_empty(ledger->root.fd, ledger->location->ledger_name) : 0;
    if (number == 0 && content && ftruncate(fd, 0) != 0)
        number = errno;
    if (number == 0)
        number = fl_write_at(fd, header, fl_ledger_header_print(&ledger->request.header, header), 0);
    if (number == 0 && content)
        number = fl_write_at(fd, content->entries, (size_t)content->count * sizeof *content->entries,
                             offset_of(0));
    return fl_ledger_status(ledger, NULL, number, err);
}

fl_status fl_ledger_file_claim(fl_ledger *ledger, int64_t first, int64_t end, fl_error *err)
{
    if (!lock_entries(ledger, F_WRLCK, first, end))
        return fl_ledger_refuse_busy(ledger, err);
    lock_entries(ledger, F_UNLCK, 0, first);
    lock_entries(ledger, F_UNLCK, end, FL_ENDLESS);
    return FL_OK;
}

void fl_ledger_file_release(fl_ledger *ledger)
{
    lock_entries(ledger, F_UNLCK, 0, FL_ENDLESS);
}

bool fl_ledger_file_is_alone(fl_ledger *ledger)
{
    return lock_entries(ledger, F_WRLCK, 0, FL_ENDLESS);
}
