#include "cache/index.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define CLAIM_TIME_MASK ((UINT64_C(1) << 29) - 1)
#define PATIENCE_MILLISECONDS 1000
#define LONGEST_WAIT (20 * FL_MILLISECOND)

static uint64_t milliseconds(void)
{
    return (uint64_t)(fl_now() / FL_MILLISECOND);
}

fl_entry fl_claim_new(uint32_t owner)
{
    return FL_ENTRY_CLAIMED | (milliseconds() & CLAIM_TIME_MASK) << 3 | (uint64_t)owner << 32;
}

/* A futex has 32 bits, so this uses the half of the entry that holds its state. */
static void futex(_Atomic fl_entry *entry, int operation, uint32_t value, const struct timespec *timeout)
{
    char *low_half = (char *)entry + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0);
    syscall(SYS_futex, low_half, operation, value, timeout, NULL, 0);
}

static void count_row(fl_index *index, fl_entry entry, int64_t change)
{
    if (fl_entry_is_stored(entry))
        index->stored_rows[fl_tier_of_volume(fl_entry_range(entry).volume)] += change;
}

bool fl_index_replace(fl_index *index, int64_t row, fl_entry seen, fl_entry next)
{
    if (!atomic_compare_exchange_strong(&index->entries[row], &seen, next))
        return false;
    count_row(index, seen, -1);
    count_row(index, next, 1);
    if (fl_entry_state_of(seen) == FL_ENTRY_CLAIMED && (seen & FL_ENTRY_AWAITED))
        futex(&index->entries[row], FUTEX_WAKE, INT_MAX, NULL);
    return true;
}

bool fl_index_await(fl_index *index, int64_t row, fl_entry seen, uint32_t owner)
{
    /* Age counts from the claim and not from this wait, so a dead process's claims all expire together. */
    uint64_t age = (milliseconds() - (seen >> 3)) & CLAIM_TIME_MASK;
    if (seen >> 32 != owner && age >= PATIENCE_MILLISECONDS)
        return false;
    fl_entry awaited = seen | FL_ENTRY_AWAITED;
    struct timespec timeout = fl_timespec(LONGEST_WAIT);
    if (atomic_compare_exchange_strong(&index->entries[row], &seen, awaited))
        futex(&index->entries[row], FUTEX_WAIT, (uint32_t)awaited, &timeout);
    return true;
}

void fl_index_publish(fl_index *index, int64_t row, fl_entry entry)
{
    fl_entry seen;
    do
        seen = fl_index_get(index, row);
    while (!fl_entry_is_stored(seen) && !fl_index_replace(index, row, seen, entry));
}

void fl_index_release(fl_index *index, int64_t row, fl_entry claim)
{
    fl_entry seen;
    do
        seen = fl_index_get(index, row);
    while ((seen & ~FL_ENTRY_AWAITED) == claim && !fl_index_replace(index, row, seen, FL_ENTRY_EMPTY));
}
