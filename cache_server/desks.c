#include "cache_server/desks.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "cache_server/shelves.h"

desks *desks_create(cache *item, const fl_open_request *request, int pid, int *fd)
{
    desks *table = malloc(sizeof *table);
    fl_desk *each = table ? make_mapped_memory("feedline-desks", request->desks * sizeof *each, fd) : NULL;
    if (!each) {
        free(table);
        return NULL;
    }
    each->last_used = fl_now();
    *table = (desks){ item->shelf->desks, item, each, request->desks, pid, request->job };
    return item->shelf->desks = table;
}

static bool any_is_taken(const desks *table)
{
    bool is_taken = false;
    for (unsigned i = 0; i < table->count; i++)
        is_taken |= table->each[i].is_taken != 0;
    return is_taken;
}

static void remove_table(desks **link)
{
    desks *table = *link;
    *link = table->next;
    munmap(table->each, table->count * sizeof *table->each);
    free(table);
}

void desks_close(shelf *place, desks *table, bool may_be_in_use)
{
    table->reader_of = NULL;
    desks **link = &place->desks;
    while (*link != table)
        link = &(*link)->next;
    if (!may_be_in_use)
        remove_table(link);
}

void desks_clear(shelf *place)
{
    while (place->desks)
        remove_table(&place->desks);
}

void desks_visit_pins(shelf *place, void (*visit)(void *argument, fl_entry pin), void *argument)
{
    for (desks **link = &place->desks, *table; (table = *link);) {
        if (!table->reader_of && !any_is_taken(table)) {
            remove_table(link);
            continue;
        }
        for (const fl_desk *desk = table->each; desk < table->each + table->count; desk++) {
            for (size_t i = 0; i < FL_COUNT_OF(desk->pins); i++) {
                fl_entry pin = desk->pins[i];
                if (fl_entry_is_stored(pin))
                    visit(argument, pin);
            }
        }
        link = &table->next;
    }
}

int64_t desks_last_use(const cache *item, bool *is_in_row)
{
    int64_t last = 0;
    *is_in_row = false;
    for (const desks *table = item->shelf->desks; table; table = table->next) {
        if (table->reader_of != item)
            continue;
        *is_in_row |= any_is_taken(table);
        for (unsigned i = 0; i < table->count; i++) {
            int64_t time = table->each[i].last_used;
            last = FL_MAX(last, time);
        }
    }
    return last;
}
