#include "storage/remote/traffic.h"

#include "storage/remote/fetcher.h"

fl_traffic fl_traffic_of(const fl_environment *environment, int64_t epoch)
{
    fl_fetcher *fetcher = environment->reads_remotely ? environment->fetcher : NULL;
    const fl_epoch_traffic early =
        fetcher ? fl_fetcher_traffic_after(fetcher, epoch) : (fl_epoch_traffic){ 0 };
    int64_t starved = fetcher ? fetcher->starved : 0;
    return (fl_traffic){ environment->storage.requests - early.requests,
                         environment->storage.bytes - early.bytes, environment->storage.retries,
                         starved + (fetcher ? fetcher->waited : 0), starved };
}

static void move(_Atomic int64_t *from, _Atomic int64_t *to)
{
    *to += atomic_exchange(from, 0);
}

void fl_traffic_hand_over(fl_environment *from, fl_environment *to)
{
    move(&from->storage.requests, &to->storage.requests);
    move(&from->storage.bytes, &to->storage.bytes);
    move(&from->storage.retries, &to->storage.retries);
    if (from->fetcher && to->fetcher) {
        move(&from->fetcher->waited, &to->fetcher->waited);
        move(&from->fetcher->starved, &to->fetcher->starved);
    }
}
