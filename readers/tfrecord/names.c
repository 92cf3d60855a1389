#include "readers/tfrecord/names.h"

bool fl_names_init(fl_names *names, int most, fl_arena *arena)
{
    int bits = 4;
    while (1 << bits < 4 * most)
        bits++;
    size_t count = (size_t)1 << bits;
    *names = (fl_names){ fl_arena_new(arena, count, sizeof(fl_name)), 64 - bits, count - 1 };
    return names->places;
}

const char *fl_names_add(fl_names *names, const void *text, size_t size, int number, fl_arena *arena)
{
    char *copy = fl_arena_new(arena, size + sizeof(uint64_t), 1);
    if (copy) {
        memcpy(copy, text, size);
        *fl_names_place(names, copy, size) = (fl_name){ copy, size, number };
    }
    return copy;
}
