/*
 * The first process to bind a socket named after the request is the host, and scans. Those that come later
 * connect as guests, and are sent the table as a sealed memfd. The name is abstract, so it dies with the
 * host.
 *
 * A file may have changed between the start of a scan and a guest's arrival, so each arrival restarts the
 * scan. To bound that loss the host soon gives up the name, and later arrivals form a group of their own.
 */
#include "storage/tree/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/sockets.h"
#include "base/text.h"
#include "base/threads.h"

#define GATHERING_TIME (5 * FL_SECOND)
#define LONGEST_SILENCE (3 * FL_SECOND)
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)

enum {
    PROTOCOL_VERSION = 3, /* Part of the name. It covers the table's layout too. */
    HEARTBEAT_MILLISECONDS = 200,
    MOST_GUESTS = 256,
    MOST_ATTEMPTS = 16,
    NAMES = 2 /* The guests of a stopped host meet again under the next one. */
};

/* The host's messages, of one byte each, and then what else a guest may find. */
typedef enum news {
    STILL_SCANNING,
    TABLE,
    SCAN_ALONE, /* The scan failed, and each process should learn why for itself. */
    HOST_GONE,
    HOST_SILENT
} news;

typedef struct host {
    const fl_scan_request *request;
    int workers;
    int listener; /* -1 once the gathering is over. */
    int64_t gathering_end;
    int guests[MOST_GUESTS], guest_count;

    /* One attempt at the scan, which has a thread to itself so that slow storage stops no heartbeat. */
    int expected_guests;
    atomic_bool outdated;
    int finished; /* An eventfd. */
    fl_folder_table *table;
    int memfd;
    fl_status status;
    fl_error error;
} host;

/* Processes must see the same files under the same names, which containers need not, nor those that have
 * other settings for a remote store. */
static bool name_request(const fl_scan_request *request, fl_hash *name)
{
    const fl_store *store = request->root->store;
    const fl_address address = { request->root->real, -1, request->environment };
    struct stat root = { 0 }, mounts;
    *name = (fl_hash){ 0 };
    bool is_known = store == &fl_store_local
                        ? fstat(request->root->fd, &root) == 0
                        : store->identify && store->identify(address, name, NULL) == FL_OK;
    if (!is_known || stat("/proc/self/ns/mnt", &mounts) != 0)
        return false;
    const uint64_t facts[] = { geteuid(), getegid(), mounts.st_ino, root.st_dev, root.st_ino };
    fl_hash_bytes(name, facts, sizeof facts);
    fl_hash_text(name, request->root->real);
    fl_hash_text(name, request->manifest);
    fl_scan_hash_options(request, name);
    return true;
}

static socklen_t address_of(fl_hash name, int number, struct sockaddr_un *address)
{
    const fl_phrase text = fl_phrase_of("feedline-scan-%d-%016" PRIx64 "%016" PRIx64 "-%d", PROTOCOL_VERSION,
                                        name.high, name.low, number);
    return fl_abstract_address(text.text, address);
}

static bool map_table(int memfd, fl_folder_table *table)
{
    struct stat status;
    /* Under vm.memfd_noexec, the kernel adds a seal of its own. */
    int seals = fcntl(memfd, F_GET_SEALS);
    if (seals < 0 || (seals & SEALS) != SEALS || fstat(memfd, &status) != 0)
        return false;
    size_t size = (size_t)status.st_size;
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, memfd, 0);
    if (mapping == MAP_FAILED)
        return false;
    if (fl_table_adopt(table, mapping, size))
        return true;
    munmap(mapping, size);
    return false;
}

/* -1 on failure. */
static int store_table(const fl_folder_table *table)
{
    struct iovec parts[FL_TABLE_PARTS];
    fl_table_parts(table, parts);
    int memfd = memfd_create("feedline-listing", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memfd < 0 ||
        (fl_write_parts(memfd, parts, FL_TABLE_PARTS) == 0 && fcntl(memfd, F_ADD_SEALS, SEALS) == 0))
        return memfd;
    close(memfd);
    return -1;
}

/* It never waits. A guest too slow to make room for the table finds the host gone, and starts again. */
static void tell_guests(const host *self, news what)
{
    for (int i = 0; i < self->guest_count; i++)
        fl_send_byte(self->guests[i], (char)what, what == TABLE ? self->memfd : -1);
}

static void admit_guests(host *self)
{
    while (self->listener >= 0) {
        int guest = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC);
        if (guest < 0) {
            if (errno != EAGAIN || fl_now() > self->gathering_end)
                fl_hang_up(&self->listener);
            return;
        }
        if (!fl_peer_is_same_user(guest)) {
            close(guest);
            return;
        }
        self->guests[self->guest_count++] = guest;
        self->outdated = true;
        if (self->guest_count == MOST_GUESTS)
            fl_hang_up(&self->listener);
    }
}

static void *attempt_scan(void *argument)
{
    host *self = argument;
    /* Ranks divide the machine's CPUs, and the guests' share is idle. */
    int threads = self->workers * (1 + self->expected_guests);
    self->status = fl_scan(self->request, threads, &self->outdated, self->table, &self->error);
    if (self->status == FL_OK && self->expected_guests > 0)
        self->memfd = store_table(self->table);
    eventfd_write(self->finished, 1);
    return NULL;
}

static void attend_until_finished(host *self)
{
    eventfd_t count;
    do {
        struct pollfd events[] = { { self->finished, POLLIN }, { self->listener, POLLIN } };
        if (poll(events, FL_COUNT_OF(events), HEARTBEAT_MILLISECONDS) <= 0 || events[1].revents)
            tell_guests(self, STILL_SCANNING);
        admit_guests(self);
    } while (eventfd_read(self->finished, &count) != 0);
}

static void close_memfd(host *self)
{
    if (self->memfd >= 0)
        close(self->memfd);
    self->memfd = -1;
}

static fl_status scan_for_all(host *self, fl_error *err)
{
    do {
        fl_table_free(self->table);
        close_memfd(self);
        self->expected_guests = self->guest_count;
        self->outdated = false;
        pthread_t thread;
        fl_status status = fl_thread_start(&thread, attempt_scan, self, err);
        if (status != FL_OK)
            return status;
        attend_until_finished(self);
        pthread_join(thread, NULL);
    } while (self->outdated);
    if (self->status != FL_OK && err)
        *err = self->error;
    return self->status;
}

/* Takes over `listener`. */
static fl_status be_host(const fl_scan_request *request, int workers, int listener, fl_folder_table *table,
                         fl_error *err)
{
    host self = { request,
                  workers,
                  listener,
                  fl_now() + GATHERING_TIME,
                  .finished = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                  .table = table,
                  .memfd = -1 };
    fl_status status = self.finished >= 0 ? scan_for_all(&self, err)
                                          : fl_fail(err, FL_ERR_IO, "cannot list '%s': %s",
                                                    request->root->prefix, fl_strerror(errno));
    fl_hang_up(&self.listener);
    tell_guests(&self, self.memfd >= 0 ? TABLE : SCAN_ALONE);
    for (int i = 0; i < self.guest_count; i++)
        fl_hang_up(&self.guests[i]);
    fl_folder_table shared;
    if (self.memfd >= 0 && map_table(self.memfd, &shared)) {
        fl_table_free(table);
        *table = shared;
    }
    close_memfd(&self);
    if (self.finished >= 0)
        close(self.finished);
    return status;
}

static news receive(int connection, fl_folder_table *table)
{
    char byte;
    int memfd;
    if (!fl_receive_byte(connection, &byte, &memfd))
        return HOST_GONE;
    if (memfd < 0)
        return byte == STILL_SCANNING ? STILL_SCANNING : SCAN_ALONE;
    bool is_mapped = map_table(memfd, table);
    close(memfd);
    return is_mapped ? TABLE : SCAN_ALONE;
}

static news be_guest(int connection, const struct sockaddr_un *address, socklen_t size,
                     fl_folder_table *table)
{
    if (connect(connection, (const struct sockaddr *)address, size) != 0) {
        if (errno != ECONNREFUSED)
            return HOST_SILENT;
        /* The host has just left, or has yet to listen. */
        nanosleep(&(struct timespec){ .tv_nsec = FL_MILLISECOND }, NULL);
        return HOST_GONE;
    }
    if (!fl_peer_is_same_user(connection))
        return HOST_SILENT;
    for (int64_t last_heard = fl_now();;) {
        int64_t patience = FL_MAX(last_heard + LONGEST_SILENCE - fl_now(), 0);
        if (poll(&(struct pollfd){ connection, POLLIN }, 1, (int)fl_divide_up(patience, FL_MILLISECOND)) >
            0) {
            news what = receive(connection, table);
            if (what != STILL_SCANNING)
                return what;
            last_heard = fl_now();
        } else if (patience == 0) {
            return HOST_SILENT;
        }
    }
}

fl_status fl_scan_shared(const fl_scan_request *request, int workers, fl_folder_table *table, bool *is_own,
                         fl_error *err)
{
    *is_own = true;
    *table = (fl_folder_table){ 0 };
    fl_hash name;
    news last = name_request(request, &name) ? HOST_GONE : SCAN_ALONE;
    for (int attempt = 0, number = 0; last != SCAN_ALONE && attempt < MOST_ATTEMPTS && number < NAMES;
         attempt++) {
        struct sockaddr_un address;
        socklen_t size = address_of(name, number, &address);
        int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0)
            break;
        if (bind(fd, (const struct sockaddr *)&address, size) == 0 && listen(fd, MOST_GUESTS) == 0)
            return be_host(request, workers, fd, table, err);
        last = errno == EADDRINUSE ? be_guest(fd, &address, size, table) : SCAN_ALONE;
        close(fd);
        if (last == TABLE) {
            *is_own = false;
            return FL_OK;
        }
        number += last == HOST_SILENT;
    }
    static const atomic_bool never;
    return fl_scan(request, workers, &never, table, err);
}
