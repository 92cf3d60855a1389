#include "storage/remote/buffers.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"

enum {
    UNIT = 16 << 10,
    UNITS = 2048,
    EXPANSE_BYTES = UNITS * UNIT,
    SMALLEST_CUT = 4 * UNIT /* Smaller buffers come from malloc(). */
};

typedef struct fl_expanse {
    struct fl_expanse *next;
    char *bytes;
    size_t used; /* Units. */
    char is_taken[UNITS];
} fl_expanse;

static fl_expanse *create_expanse(void)
{
    fl_expanse *self = calloc(1, sizeof *self);
    void *bytes = self ? mmap(NULL, EXPANSE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        free(self);
        return NULL;
    }
    self->bytes = bytes;
    return self;
}

/* The first gap that fits, so that later pages stay untouched. */
char *fl_buffer_take(fl_buffers *buffers, size_t size)
{
    static const char gap[FL_LARGEST_BUFFER / UNIT];
    if (size < SMALLEST_CUT)
        return malloc(size);
    size_t units = fl_round_up(size, UNIT) / UNIT;
    for (fl_expanse **link = &buffers->first; *link || (*link = create_expanse()); link = &(*link)->next) {
        fl_expanse *self = *link;
        char *found = UNITS - self->used >= units ? memmem(self->is_taken, UNITS, gap, units) : NULL;
        if (found) {
            memset(found, 1, units);
            self->used += units;
            return self->bytes + (found - self->is_taken) * UNIT;
        }
    }
    return NULL;
}

void fl_buffer_touch(char *bytes, size_t size)
{
#ifdef MADV_POPULATE_WRITE
    if (size >= SMALLEST_CUT)
        madvise(bytes, size, MADV_POPULATE_WRITE);
#endif
}

void fl_buffer_release(fl_buffers *buffers, char *bytes, size_t size)
{
    if (size < SMALLEST_CUT || !bytes) {
        free(bytes);
        return;
    }
    fl_expanse *self = buffers->first;
    while ((uintptr_t)bytes - (uintptr_t)self->bytes >= EXPANSE_BYTES)
        self = self->next;
    size_t units = fl_round_up(size, UNIT) / UNIT;
    memset(self->is_taken + (bytes - self->bytes) / UNIT, 0, units);
    self->used -= units;
}

void fl_buffers_shrink(fl_buffers *buffers)
{
    for (fl_expanse **link = &buffers->first, *self; (self = *link);) {
        if (self->used > 0) {
            link = &self->next;
            continue;
        }
        *link = self->next;
        munmap(self->bytes, EXPANSE_BYTES);
        free(self);
    }
}
