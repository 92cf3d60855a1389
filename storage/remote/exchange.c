/*
 * The first process to bind an abstract socket makes the ring, a memfd, and sends it to each that connects.
 * The name dies with that process and the memory with the last one, so a kill -9 leaves nothing behind.
 */
#include "storage/remote/exchange.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/clock.h"
#include "base/sockets.h"
#include "base/text.h"
#include "base/threads.h"

/* Ranks may be a few windows apart. */
#define RING_BYTES (UINT64_C(384) << 20)
/* A process that is alone gives only what all read as they start, for those that are still to come. */
#define BYTES_GIVEN_ALONE (UINT64_C(16) << 20)
#define LONGEST_WAIT (5 * FL_SECOND)
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW)

enum {
    PROTOCOL_VERSION = 1, /* Part of the name. It covers the layout too. */
    ENTRIES = 1 << 15,
    MOST_ATTEMPTS = 3
};

/* Whoever has set `key` is fetching that range, until `ready` is the same. */
typedef struct entry {
    _Atomic uint64_t key, ready, place, checksum;
    atomic_uint changes; /* A futex. */
} entry;

/* The ring follows it. That is not mapped, so it counts towards no process's memory. */
typedef struct table {
    atomic_int members;
    _Atomic uint64_t given;
    entry entries[ENTRIES];
} table;

#define FILE_BYTES ((off_t)(sizeof(table) + RING_BYTES + FL_EXTENT_BYTES))

struct fl_exchange {
    int memory, listener;
    table *shared;
    pthread_t host;
};

static void *admit_guests(void *argument)
{
    const fl_exchange *self = argument;
    pthread_setname_np(pthread_self(), "feedline-share");
    for (int guest; (guest = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(guest))
        if (fl_peer_is_same_user(guest))
            fl_send_byte(guest, 0, self->memory);
    return NULL;
}

static void begin_hosting(fl_exchange *self, int listener)
{
    self->listener = listener;
    self->memory = memfd_create("feedline-exchange", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (self->memory < 0 || ftruncate(self->memory, FILE_BYTES) != 0 ||
        fcntl(self->memory, F_ADD_SEALS, SEALS) != 0 || listen(listener, SOMAXCONN) != 0 ||
        fl_thread_start(&self->host, admit_guests, self, NULL) != FL_OK)
        fl_hang_up(&self->listener);
}

static void meet(fl_exchange *self, const char *name)
{
    struct sockaddr_un address;
    socklen_t size = fl_abstract_address(name, &address);
    int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link < 0)
        return;
    if (bind(link, (struct sockaddr *)&address, size) == 0) {
        begin_hosting(self, link);
        return;
    }
    const struct timeval patience = { .tv_sec = 1 };
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(link, (struct sockaddr *)&address, size) == 0 && fl_peer_is_same_user(link))
        fl_receive_byte(link, &(char){ 0 }, &self->memory);
    else /* The host may be between bind() and listen(). */
        nanosleep(&(struct timespec){ .tv_nsec = 5 * FL_MILLISECOND }, NULL);
    close(link);
}

fl_exchange *fl_exchange_join(const fl_object *object)
{
    fl_exchange *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (fl_exchange){ -1, -1, MAP_FAILED };
    fl_hash name = { 0 };
    fl_hash_number(&name, geteuid());
    fl_hash_bytes(&name, object->real_path, fl_parent_length(object->real_path));
    for (int i = 0; i < MOST_ATTEMPTS && self->memory < 0; i++)
        meet(self, fl_phrase_of("feedline-exchange-%d-%016" PRIx64, PROTOCOL_VERSION, name.low).text);
    int seals = self->memory < 0 ? -1 : fcntl(self->memory, F_GET_SEALS);
    if (seals >= 0 && (seals & SEALS) == SEALS && lseek(self->memory, 0, SEEK_END) == FILE_BYTES)
        self->shared = mmap(NULL, sizeof(table), PROT_READ | PROT_WRITE, MAP_SHARED, self->memory, 0);
    if (self->shared == MAP_FAILED) {
        fl_exchange_leave(self);
        return NULL;
    }
    self->shared->members++;
    return self;
}

void fl_exchange_leave(fl_exchange *exchange)
{
    if (!exchange)
        return;
    if (exchange->listener >= 0) {
        shutdown(exchange->listener, SHUT_RDWR);
        pthread_join(exchange->host, NULL);
        close(exchange->listener);
    }
    if (exchange->shared != MAP_FAILED) {
        exchange->shared->members--;
        munmap(exchange->shared, sizeof(table));
    }
    if (exchange->memory >= 0)
        close(exchange->memory);
    free(exchange);
}

/* Never 0. */
static uint64_t key_of(const fl_object *object, const fl_read *read)
{
    fl_hash hash = { 0 };
    fl_object_hash(object, false, FL_IDENTITY_STAMPS, &hash);
    fl_hash_number(&hash, (int64_t)read->offset);
    fl_hash_number(&hash, (int64_t)read->size);
    return hash.low | UINT64_C(1) << 63;
}

static bool copy_out(const fl_exchange *self, const entry *found, uint64_t key, const fl_read *read)
{
    off_t place = (off_t)(sizeof(table) + found->place % RING_BYTES);
    return pread(self->memory, read->bytes, read->size, place) == (ssize_t)read->size &&
           XXH3_64bits_withSeed(read->bytes, read->size, key) == found->checksum;
}

bool fl_exchange_take(fl_exchange *exchange, const fl_object *object, const fl_read *read,
                      const atomic_bool *cancelled)
{
    uint64_t key = key_of(object, read);
    entry *found = &exchange->shared->entries[key % ENTRIES];
    for (int64_t end = fl_now() + LONGEST_WAIT; !*cancelled && fl_now() < end;) {
        unsigned changes = found->changes;
        if (atomic_exchange(&found->key, key) != key) {
            found->ready = 0;
            return false;
        }
        if (found->ready != key)
            syscall(SYS_futex, &found->changes, FUTEX_WAIT, changes,
                    &(struct timespec){ .tv_nsec = 50 * FL_MILLISECOND });
        else if (copy_out(exchange, found, key, read))
            return true;
        else if (atomic_exchange(&found->ready, 0) == key) /* The ring has come round. */
            return false;
    }
    return false;
}

void fl_exchange_give(fl_exchange *exchange, const fl_object *object, const fl_read *read, bool is_sound)
{
    table *shared = exchange->shared;
    uint64_t key = key_of(object, read);
    entry *own = &shared->entries[key % ENTRIES];
    is_sound &= shared->members > 1 || shared->given < BYTES_GIVEN_ALONE;
    uint64_t place = is_sound ? atomic_fetch_add(&shared->given, read->size) : 0;
    if (is_sound &&
        fl_write_at(exchange->memory, read->bytes, read->size, sizeof(table) + place % RING_BYTES) == 0) {
        own->place = place;
        own->checksum = XXH3_64bits_withSeed(read->bytes, read->size, key);
        own->ready = key;
    } else {
        atomic_compare_exchange_strong(&own->key, &key, 0);
    }
    own->changes++;
    syscall(SYS_futex, &own->changes, FUTEX_WAKE, INT_MAX);
}
