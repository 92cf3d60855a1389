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
static void expect_flat(void (*step)(fl_iterator *), fl_iterator *iterator, int count)
{
    for (int i = 0; i < 50; i++)
        step(iterator);
    size_t heap = mallinfo2().uordblks;
    int threads = entries_of("/proc/self/task"), descriptors = entries_of("/proc/self/fd");
    for (int i = 0; i < count; i++)
        step(iterator);
    cr_expect(mallinfo2().uordblks <= heap + (256 << 10));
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
    expect_flat(make_and_drop, NULL, getenv("FEEDLINE_THOROUGH") ? 10000 : 1000);
}

Test(soak, a_thousand_epochs_leave_nothing)
{
    fl_iterator *iterator = start(JOB, 2);
    expect_flat(read_epoch, iterator, 1000);
    fl_iterator_free(iterator);
}
