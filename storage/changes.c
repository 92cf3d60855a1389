#include "storage/changes.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/threads.h"
#include "storage/retry.h"

#define FIRST_READ_BYTES (64 << 10)
#define SHORTEST_SETTLING (200 * FL_MILLISECOND)
#define LONGEST_SETTLING (5 * FL_SECOND)
#define TIDYING_TIME (10 * FL_SECOND)

static fl_address address_of(fl_path path)
{
    return (fl_address){ path.name, -1, .environment = path.environment };
}

fl_status fl_remove(fl_path path, fl_error *err)
{
    const fl_store *store;
    fl_status status = fl_store_of(path.name, &store, err);
    if (status == FL_OK)
        FL_RETRY(status, path.environment, path.name, store, store->remove(address_of(path), err), err);
    return status;
}

/* Only the local store blames an object for anything but its absence. */
fl_status fl_read_optional(fl_path path, fl_read *read, bool *is_missing, fl_error *err)
{
    fl_status status = fl_read_once(path, read, err);
    *is_missing = status == FL_ERR_DATA;
    return *is_missing ? FL_OK : status;
}

fl_status fl_fetch(fl_path path, struct iovec *out, fl_error *err)
{
    *out = (struct iovec){ 0 };
    for (size_t size = FIRST_READ_BYTES;;) {
        fl_read read = { malloc(size), .size = size, .wants_stamp = true };
        bool is_missing = false;
        fl_status status = read.bytes ? fl_read_optional(path, &read, &is_missing, err) : fl_fail_memory(err);
        if (status == FL_OK && !is_missing && read.got < size) {
            *out = (struct iovec){ read.bytes, read.got };
            return FL_OK;
        }
        free(read.bytes);
        if (status != FL_OK || is_missing)
            return status;
        size = FL_MAX((size_t)read.stamp.size + 1, 2 * size);
    }
}

static bool is_equal(struct iovec a, struct iovec b)
{
    return a.iov_base && b.iov_base ? a.iov_len == b.iov_len && memcmp(a.iov_base, b.iov_base, a.iov_len) == 0
                                    : a.iov_base == b.iov_base;
}

static fl_status compare(fl_path path, struct iovec expected, struct iovec wanted, bool *is_expected,
                         bool *is_wanted, fl_error *err)
{
    struct iovec found;
    fl_status status = fl_fetch(path, &found, err);
    *is_expected = status == FL_OK && is_equal(found, expected);
    *is_wanted = status == FL_OK && is_equal(found, wanted);
    free(found.iov_base);
    return status;
}

fl_status fl_put_if(fl_path path, struct iovec expected, struct iovec wanted, bool *is_put, fl_error *err)
{
    const fl_store *store;
    *is_put = false;
    fl_status status = fl_store_of(path.name, &store, err);
    if (status == FL_OK && store->put_if)
        FL_RETRY(status, path.environment, path.name, store,
                 store->put_if(address_of(path), expected, wanted, is_put, err), err);
    if (status != FL_OK || *is_put)
        return status;
    /* The object may be this call's own, whose answer was lost. If it is as expected, conditions do not work
     * here. */
    int64_t began = fl_now();
    bool is_expected;
    status = compare(path, expected, wanted, &is_expected, is_put, err);
    if (status != FL_OK || *is_put || !is_expected)
        return status;
    if ((status = fl_put(path.name, &wanted, 1, path.environment, err)) != FL_OK)
        return status;
    /* Whoever read it before this write has written too by then, and the last one wins. */
    struct timespec pause = fl_timespec(FL_MIN(SHORTEST_SETTLING + 3 * (fl_now() - began), LONGEST_SETTLING));
    nanosleep(&pause, NULL);
    return compare(path, expected, wanted, &is_expected, is_put, err);
}

fl_status fl_copy(fl_path from, const char *to, bool *is_copied, fl_error *err)
{
    const fl_store *store;
    *is_copied = false;
    fl_status status = fl_store_of(from.name, &store, err);
    if (status == FL_OK && store->copy)
        FL_RETRY(status, from.environment, to, store, store->copy(address_of(from), to, is_copied, err), err);
    return status;
}

typedef struct tidying {
    void (*run)(void *argument, fl_environment *environment);
    void *argument;
    fl_environment environment;
} tidying;

static void *tidy(void *argument)
{
    tidying *self = argument;
    self->run(self->argument, &self->environment);
    return NULL;
}

void fl_tidy_up(void (*run)(void *argument, fl_environment *environment), void *argument)
{
    tidying self = { run, argument };
    pthread_t thread;
    struct timespec deadline = fl_timespec(fl_wall_time() + TIDYING_TIME);
    if (fl_thread_start(&thread, tidy, &self, NULL) == FL_OK &&
        pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        self.environment.cancelled = true;
        pthread_join(thread, NULL);
    }
    fl_environment_free(&self.environment);
}
