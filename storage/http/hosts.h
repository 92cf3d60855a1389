/* What this process has learnt of a server: whether it is there, how fast it is, and whether it has ranges.
 */
#pragma once

#include "storage/http/transfer.h"

/* Threads update the estimates without a lock, and may lose each other's samples. */
typedef struct fl_host {
    struct fl_host *older;
    _Atomic int64_t latency, deviation; /* Until a reply's headers. 0 until it has answered. */
    _Atomic int64_t time_per_kib;
    _Atomic int64_t first_refusal, last_refusal;
    atomic_int race_credit;
    atomic_int ignored_ranges; /* Since it last honoured one. */
    atomic_bool has_ranges;
    char origin[]; /* "https://host:port" */
} fl_host;

/* It lasts as long as the process. NULL when memory runs out. */
fl_host *fl_host_of(const char *url);

/* Of a transfer that is done. */
void fl_host_learn(fl_host *host, const fl_transfer *transfer);

/* Whether a second attempt should start beside this one, which has had `rivals` already. It is charged for.
 */
bool fl_host_should_race(fl_host *host, const fl_transfer *transfer, int rivals);

/* Whether asking again for a range is of no use. */
bool fl_host_lacks_ranges(const fl_host *host);

/* A connection has failed. True once that has gone on for a while, and the host has never answered. */
bool fl_host_is_absent(fl_host *host);
