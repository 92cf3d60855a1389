#include <criterion/criterion.h>
#include <dirent.h>
#include <malloc.h>
#include <stdlib.h>

#include "tests/pipeline/own_defs.h"

#define JOB "{source: {numbers: 40}, shuffle: true, stages: [drop_multiples: 7, add_noise, batch: 4]}"

static int entries_of(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* Under a sanitizer the heap reads as empty, and its own leak check stands in. */
static void expect_flat(void (*step)(fl_iterator *), fl_iterator *iterator, int count, size_t slack)
{
    for (int i = 0; i < 50; i++)
        step(iterator);
    size_t heap = mallinfo2().uordblks;
    int threads = entries_of("/proc/self/task"), descriptors = entries_of("/proc/self/fd");
    for (int i = 0; i < count; i++)
        step(iterator);
    cr_expect_leq(mallinfo2().uordblks, heap + slack);
    /* A joined thread can stay listed for a moment. */
    cr_expect(entries_of("/proc/self/task") <= threads + 2);
    cr_expect_eq(entries_of("/proc/self/fd"), descriptors);
}

static void make_and_drop(fl_iterator *unused)
{
    fl_iterator *iterator = start(JOB, 2);
    next_text(iterator);
    fl_iterator_free(iterator);
}

static void read_epoch(fl_iterator *iterator)
{
    free(epoch_text(iterator));
}

Test(soak, iterators_made_and_dropped_leave_nothing)
{
    expect_flat(make_and_drop, NULL, getenv("FEEDLINE_THOROUGH") ? 10000 : 1000, 256 << 10);
}

/* The queues of a live iterator hold up to 3 MiB. Over this many epochs, that hides 160 bytes each at most.
 */
Test(soak, thousands_of_epochs_leave_nothing)
{
    fl_iterator *iterator = start(JOB, 2);
    bool is_heap_counted = mallinfo2().uordblks > 0;
    expect_flat(read_epoch, iterator, is_heap_counted ? 20000 : 1000, 3 << 20);
    fl_iterator_free(iterator);
}
