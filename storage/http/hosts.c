#include "storage/http/hosts.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/url.h"

#define SHORTEST_WAIT (300 * FL_MILLISECOND)
#define WAIT_FOR_A_STRANGER (2 * FL_SECOND)
#define GRACE (2 * FL_SECOND)
#define ANOTHER_TRY (30 * FL_SECOND)

enum {
    /* At most one request in so many is raced early, or a busy link would be given twice the work. */
    RACE_PRICE = 5,
    MOST_CREDIT = 16 * RACE_PRICE,
    TIMED_BYTES = 256 << 10,
    FIRST_TIME_PER_KIB = 500 * FL_MICROSECOND,
    IGNORED_BY_A_STRANGER = 4,
    IGNORED_BY_A_FRIEND = 64
};

fl_host *fl_host_of(const char *url)
{
    static fl_host *_Atomic newest;
    size_t length = fl_url_origin_length(url);
    for (fl_host *host = newest; host; host = host->older)
        if (strncmp(host->origin, url, length) == 0 && !host->origin[length])
            return host;
    /* Two threads may both add it, and the older entry is then never found. */
    fl_host *host = calloc(1, sizeof *host + length + 1);
    if (!host)
        return NULL;
    memcpy(host->origin, url, length);
    host->race_credit = MOST_CREDIT;
    host->time_per_kib = FIRST_TIME_PER_KIB;
    host->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &host->older, host))
        continue;
    return host;
}

static void average(_Atomic int64_t *mean, int64_t sample)
{
    int64_t old = *mean;
    *mean = FL_MAX(old ? old + (sample - old) / 8 : sample, 1);
}

void fl_host_learn(fl_host *host, const fl_transfer *transfer)
{
    if (!transfer->answered)
        return;
    /* A write is answered only once its body has been sent. */
    int64_t latency = transfer->answered - transfer->began;
    if (transfer->sent == 0 || host->latency == 0) {
        average(&host->deviation, host->latency ? llabs(latency - host->latency) : latency / 2);
        average(&host->latency, latency);
    }
    if (transfer->got >= TIMED_BYTES)
        average(&host->time_per_kib,
                (transfer->progressed - transfer->answered) / (int64_t)(transfer->got >> 10));
    if (host->race_credit < MOST_CREDIT)
        host->race_credit++;
    if (transfer->was_range_ignored) {
        host->ignored_ranges++;
    } else if (transfer->reply.code == 206) {
        host->ignored_ranges = 0;
        host->has_ranges = true;
    }
}

bool fl_host_should_race(fl_host *host, const fl_transfer *transfer, int rivals)
{
    int64_t now = fl_now(), size = transfer->request->read ? (int64_t)transfer->request->read->size : 0;
    int64_t wait =
        host->latency ? FL_MAX(2 * host->latency + 4 * host->deviation, SHORTEST_WAIT) : WAIT_FOR_A_STRANGER;
    bool is_paid = host->race_credit >= RACE_PRICE;
    wait *= (is_paid ? 1 : 8) << FL_MIN(rivals, 8);
    bool is_silent = now - transfer->progressed > wait;
    bool trickles = is_paid && rivals == 0 && !transfer->reads_through && (int64_t)transfer->got < size / 2 &&
                    now - transfer->began > 2 * wait + 4 * (size >> 10) * host->time_per_kib;
    if (is_paid && (is_silent || trickles))
        host->race_credit -= RACE_PRICE;
    return is_silent || trickles;
}

bool fl_host_lacks_ranges(const fl_host *host)
{
    return host->ignored_ranges >= (host->has_ranges ? IGNORED_BY_A_FRIEND : IGNORED_BY_A_STRANGER);
}

bool fl_host_is_absent(fl_host *host)
{
    int64_t now = fl_now(), last = atomic_exchange(&host->last_refusal, now);
    if (last == 0 || now - last > ANOTHER_TRY)
        host->first_refusal = now;
    int64_t first = host->first_refusal;
    return host->latency == 0 && first != 0 && now - first > GRACE;
}
