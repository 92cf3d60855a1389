/* A radix sort on eight bytes of each path at a time. Comparing whole paths would miss the CPU's cache. */
#include "storage/tree/table.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"

enum {
    FEW = 24,
    KEY_BYTES = sizeof(uint64_t)
};

/* The bucket is (key >> shift) & mask. `next` and `ends` are zeroed, and are left at each bucket's end. */
static void distribute(fl_table_entry *entries, size_t count, int shift, uint64_t mask, size_t buckets,
                       size_t *next, size_t *ends)
{
    for (size_t i = 0; i < count; i++)
        ends[entries[i].sort_key >> shift & mask]++;
    for (size_t bucket = 1; bucket < buckets; bucket++) {
        next[bucket] = ends[bucket - 1];
        ends[bucket] += next[bucket];
    }
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        while (next[bucket] < ends[bucket]) {
            fl_table_entry *from = &entries[next[bucket]], moved = *from;
            fl_table_entry *to = &entries[next[moved.sort_key >> shift & mask]++];
            *from = *to;
            *to = moved;
        }
    }
}

/* Not inlined, to keep its tables out of the recursion's frames. */
__attribute__((noinline)) static void distribute_by_byte(fl_table_entry *entries, size_t count, int shift)
{
    size_t next[256] = { 0 }, ends[256] = { 0 };
    distribute(entries, count, shift, 0xff, 256, next, ends);
}

static void load_keys(fl_table_entry *entries, size_t count, const char *names)
{
    for (size_t i = 0; i < count; i++) {
        const char *rest = names + entries[i].path;
        uint64_t key = 0;
        memcpy(&key, rest, strnlen(rest, KEY_BYTES));
        entries[i].sort_key = be64toh(key);
    }
}

static bool comes_before(const fl_table_entry *a, const fl_table_entry *b, const char *names)
{
    return a->sort_key != b->sort_key ? a->sort_key < b->sort_key
                                      : strcmp(names + a->path, names + b->path) < 0;
}

static void insertion_sort(fl_table_entry *entries, size_t count, const char *names)
{
    for (size_t i = 1; i < count; i++) {
        fl_table_entry moved = entries[i];
        size_t place = i;
        for (; place > 0 && comes_before(&moved, &entries[place - 1], names); place--)
            entries[place] = entries[place - 1];
        entries[place] = moved;
    }
}

static uint64_t differing_bits(const fl_table_entry *entries, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 1; i < count; i++)
        bits |= entries[i].sort_key ^ entries[0].sort_key;
    return bits;
}

/* `names` has been moved past the bytes that these paths share, and the keys hold the bytes that follow. */
static void sort_rest(fl_table_entry *entries, size_t count, const char *names)
{
    if (count <= FEW) {
        insertion_sort(entries, count, names);
        return;
    }
    uint64_t bits;
    while ((bits = differing_bits(entries, count)) == 0) {
        if ((entries[0].sort_key & 0xff) == 0)
            return;
        names += KEY_BYTES;
        load_keys(entries, count, names);
    }
    int shift = (63 - __builtin_clzll(bits)) & ~7;
    distribute_by_byte(entries, count, shift);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && entries[end].sort_key >> shift == entries[start].sort_key >> shift)
            end++;
        sort_rest(entries + start, end - start, names);
    }
}

static void sort_folder(fl_table_entry *entries, size_t count, const char *names, uint64_t folder)
{
    load_keys(entries, count, names);
    sort_rest(entries, count, names);
    for (size_t i = 0; i < count; i++)
        entries[i].folder = folder;
}

void fl_sort_by_path(fl_table_entry *entries, size_t count, const char *names)
{
    sort_folder(entries, count, names, 0);
}

typedef struct folders {
    fl_table_entry *entries;
    const char *names;
    const size_t *ends;
} folders;

static void sort_one_of(void *argument, int64_t folder)
{
    const folders *all = argument;
    size_t start = folder > 0 ? all->ends[folder - 1] : 0;
    sort_folder(all->entries + start, all->ends[folder] - start, all->names, (uint64_t)folder);
}

bool fl_sort_by_folder(fl_table_entry *entries, size_t count, const char *names, size_t folder_count,
                       int threads)
{
    size_t *ends = calloc(2 * folder_count, sizeof *ends);
    if (!ends)
        return false;
    distribute(entries, count, 0, UINT64_MAX, folder_count, ends + folder_count, ends);
    fl_parallel_for(threads, (int64_t)folder_count, sort_one_of, &(folders){ entries, names, ends });
    free(ends);
    return true;
}
