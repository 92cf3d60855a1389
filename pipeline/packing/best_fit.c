#include "pipeline/packing/best_fit.h"

#include <string.h>

/* A document with the room that its remainder would leave in an empty row; or a row, by its last document. */
typedef struct entry {
    int32_t room, document;
} entry;

/* By rising room, a byte at a time, and otherwise as they were. Gives whichever of the two lists has them. */
static entry *sort(entry *from, entry *to, int32_t count, int64_t most)
{
    for (int shift = 0; most >> shift > 0; shift += 8) {
        int32_t starts[UINT8_MAX + 2] = { 0 };
        for (int32_t i = 0; i < count; i++)
            starts[(from[i].room >> shift & UINT8_MAX) + 1]++;
        for (int byte = 0; byte < UINT8_MAX; byte++)
            starts[byte + 1] += starts[byte];
        for (int32_t i = 0; i < count; i++)
            to[starts[from[i].room >> shift & UINT8_MAX]++] = from[i];
        entry *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* Of rows by falling room: how many have at least this much. */
static int32_t count_with_room(const entry *rows, int32_t count, int32_t room)
{
    const entry *first = rows;
    for (int32_t half; (half = count / 2) > 0; count -= half)
        first += first[half].room >= room ? half : 0;
    return (int32_t)(first - rows) + (count > 0 && first->room >= room);
}

const fl_fit *fl_best_fit(const int64_t *lengths, int32_t count, int64_t row_length, fl_arena *scratch)
{
    fl_fit *fits = fl_arena_alloc(scratch, (size_t)count * sizeof *fits);
    entry *lists = fl_arena_alloc(scratch, 2 * (size_t)count * sizeof *lists);
    if (!fits || !lists)
        return NULL;
    int32_t remainders = 0, open = 0;
    for (int32_t i = 0; i < count; i++) {
        fits[i] = (fl_fit){ FL_LAST_IN_ROW };
        int64_t remainder = lengths[i] < row_length ? lengths[i] : lengths[i] % row_length;
        if (remainder > 0)
            lists[remainders++] = (entry){ (int32_t)(row_length - remainder), i };
    }
    const entry *sorted = sort(lists, lists + count, remainders, row_length);
    entry *rows = sorted == lists ? lists + count : lists;
    for (const entry *next = sorted; next < sorted + remainders; next++) {
        int32_t size = (int32_t)row_length - next->room, room = next->room;
        int32_t chosen = count_with_room(rows, open, size) - 1;
        if (chosen >= 0) {
            fits[rows[chosen].document].next = next->document;
            room = rows[chosen].room - size;
            open--;
            memmove(rows + chosen, rows + chosen + 1, (size_t)(open - chosen) * sizeof *rows);
        }
        fits[next->document].leads = chosen < 0;
        if (room == 0)
            continue;
        int32_t place = count_with_room(rows, open, room);
        memmove(rows + place + 1, rows + place, (size_t)(open - place) * sizeof *rows);
        rows[place] = (entry){ room, next->document };
        open++;
    }
    return fits;
}
