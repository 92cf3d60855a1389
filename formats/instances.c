#include "formats/instances.h"

#include <stdlib.h>

#include "base/numbers.h"

#define FIRST_ITEMS 256

_Static_assert(offsetof(fl_instance, is_truncated) + 1 == sizeof(fl_instance), "padding would be hashed");

bool fl_pile_grow(fl_pile *pile, size_t size)
{
    size_t capacity = FL_MAX(pile->capacity + pile->capacity / 2, FIRST_ITEMS);
    void *items = reallocarray(pile->items, capacity, size);
    if (items)
        *pile = (fl_pile){ items, pile->count, capacity };
    return items != NULL;
}

void fl_pile_free(void *pile)
{
    free(((fl_pile *)pile)->items);
    *(fl_pile *)pile = (fl_pile){ 0 };
}
