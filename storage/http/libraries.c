#include "storage/http/libraries.h"

#include <pthread.h>
#include <string.h>

#include "base/threads.h"

const fl_http_libraries *fl_lib;

static const pthread_rwlock_t unlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_rwlock_t forks = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static fl_error failure;

void fl_hold_forks(void)
{
    pthread_rwlock_rdlock(&forks);
}

void fl_allow_forks(void)
{
    pthread_rwlock_unlock(&forks);
}

static void before_fork(void)
{
    pthread_rwlock_wrlock(&forks);
}

/* The lock knows its writer by a thread's number, and the child's is another. */
static void in_child(void)
{
    memcpy(&forks, &unlocked, sizeof forks);
}

static void load(void)
{
    static const char *const names[] = { FL_HTTP_FUNCTIONS(FL_LATE_NAME) NULL };
    static fl_http_libraries table;
    static fl_late_library library = { "http", names, &table };
    /* Its first call registers a handler too, which must not happen while forks are held. */
    fl_fork_generation();
    pthread_atfork(before_fork, fl_allow_forks, in_child);
    if (fl_late_library_load(&library, &failure) != FL_OK)
        return;
    fl_hold_forks();
    /* A program may exit while requests are under way, so OpenSSL must not tidy up then. */
    if (table.OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL) &&
        table.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        fl_lib = &table;
    else
        fl_error_set(&failure, "libcurl does not start");
    fl_allow_forks();
}

fl_status fl_http_load(fl_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return fl_lib ? FL_OK : fl_fail_with(err, FL_ERR_IO, &failure);
}
