#include "storage/retry.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "storage/progress.h"

#define SHORTEST_PAUSE (10 * FL_MILLISECOND)
#define LONGEST_PAUSE (5 * FL_SECOND)
#define PAUSE_WORTH_A_WARNING FL_SECOND
/* Failures that are closer than this belong to one outage. */
#define CALM (3 * 60 * FL_SECOND)

static _Thread_local int64_t asked_pause;

void fl_retry_after(int64_t nanoseconds)
{
    asked_pause = nanoseconds;
}

fl_status fl_sleep(int64_t nanoseconds, const fl_environment *environment, fl_error *err)
{
    for (int64_t end = fl_now() + nanoseconds, left; !environment || !environment->cancelled;) {
        if ((left = end - fl_now()) <= 0)
            return FL_OK;
        nanosleep(&(struct timespec){ .tv_nsec = FL_MIN(left, 50 * FL_MILLISECOND) }, NULL);
    }
    return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
}

static int patience_of(const fl_store *store)
{
    const char *text = getenv("FEEDLINE_STORE_PATIENCE");
    char *end;
    long seconds = text && *text ? strtol(text, &end, 10) : -1;
    return seconds >= 0 && !*end ? (int)FL_MIN(seconds, INT32_MAX) : store->patience;
}

static bool begins_an_outage(fl_environment *environment, int64_t now)
{
    int64_t before = atomic_exchange(&environment->storage.last_outage, now);
    return before == 0 || now - before > CALM;
}

bool fl_pause_to_retry(fl_environment *environment, const char *name, const fl_store *store, int64_t *since,
                       fl_status *status, fl_error *err)
{
    const char *cause = err ? err->message : "the store does not answer";
    int patience = patience_of(store);
    int64_t now = fl_now(), asked = asked_pause;
    asked_pause = 0;
    *since = *since ? *since : now;
    int64_t waited = now - *since;
    if (waited >= patience * FL_SECOND) {
        *status = fl_fail(err, FL_ERR_IO, "%s, and it has been tried for %d s", cause, patience);
        return false;
    }
    if (environment && FL_MAX(waited, asked / 2) >= PAUSE_WORTH_A_WARNING &&
        begins_an_outage(environment, now))
        fl_warn(environment, "'%s': %s; trying again for up to %d s", name, cause, patience);
    if (waited >= PAUSE_WORTH_A_WARNING && !(environment && environment->storage.is_planned))
        fl_progress_tell(*since, "waiting for '%s': %s", name, cause);
    /* About as long as all before it, and uneven, so that those who failed together do not return together.
     */
    int64_t pause = FL_MIN(waited + SHORTEST_PAUSE, LONGEST_PAUSE);
    pause = asked + pause / 2 + fl_random_below(&(fl_random){ (uint64_t)now }, pause / 2);
    *status = fl_sleep(FL_MIN(pause, patience * FL_SECOND - waited), environment, err);
    if (environment && *status == FL_OK)
        environment->storage.retries++;
    return *status == FL_OK;
}
