#include "writers/census.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

typedef struct named_slot {
    uint64_t name;
    int64_t slot;
} named_slot;

typedef struct counter {
    fl_census *census;
    fl_census_purpose purpose;
    named_slot *by_name;
    size_t count;
} counter;

static int compare_names(const void *a, const void *b)
{
    uint64_t first = ((const named_slot *)a)->name, second = ((const named_slot *)b)->name;
    return (first > second) - (first < second);
}

static int remove_file(const fl_dir_entry *seen)
{
    return unlinkat(seen->folder_fd, seen->name, 0) == 0 || errno == ENOENT ? 0 : errno;
}

static bool is_own_draft(const fl_census *census, const char *path)
{
    size_t number_at = strlen(fl_ledger_draft_name(census->ledger, 0).text) - 1;
    int64_t slot = strlen(path) > number_at ? strtoll(path + number_at, NULL, 10) : 0;
    /* Only the holder of the header writes slot -1, and that is the caller whenever it has slots. */
    bool is_own =
        census->first < census->end && (slot == -1 || (slot >= census->first && slot < census->end));
    return is_own && strcmp(path, fl_ledger_draft_name(census->ledger, slot).text) == 0;
}

static bool is_finished(const fl_census *census, int64_t slot)
{
    return census->is_finished && census->is_finished[slot];
}

static int list_file(const fl_census *census, const fl_dir_entry *seen)
{
    return fl_overwrites_add(census->overwrites, seen->folder_fd, seen->name, census->writer);
}

static int visit_recorded(const counter *self, const fl_dir_entry *seen, int64_t slot)
{
    fl_census *census = self->census;
    if (self->purpose == FL_CENSUS_LIST)
        return list_file(census, seen);
    if (self->purpose != FL_CENSUS_COUNT)
        return self->purpose == FL_CENSUS_REMOVE_UNFINISHED && is_finished(census, slot) ? 0
                                                                                         : remove_file(seen);
    if (census->recorded++ == 0)
        snprintf(census->example, sizeof census->example, "%s", seen->path);
    struct stat status;
    if (census->is_finished && fstatat(seen->folder_fd, seen->name, &status, 0) == 0)
        census->is_finished[slot] = (uint64_t)status.st_size == census->found.entries[slot].size;
    return 0;
}

static int visit(void *argument, const fl_dir_entry *seen)
{
    const counter *self = argument;
    fl_census *census = self->census;
    const fl_output_location *location = census->ledger->location;
    if (seen->is_folder) {
        /* An empty class folder would shift the labels. One that holds anything stays. */
        if (self->purpose == FL_CENSUS_REMOVE_ALL && !location->claims && census->found.entries &&
            seen->name[0] != '.')
            unlinkat(seen->folder_fd, seen->name, AT_REMOVEDIR);
        return 0;
    }
    if (seen->name[0] == '.' && self->purpose != FL_CENSUS_LIST && is_own_draft(census, seen->path))
        return remove_file(seen);
    const named_slot *found = bsearch(&(named_slot){ fl_ledger_name_of(seen->path) }, self->by_name,
                                      self->count, sizeof *found, compare_names);
    if (found)
        return visit_recorded(self, seen, found->slot);
    if (location->claims ? !location->claims(location, seen->path) : seen->name[0] == '.')
        return 0;
    if (self->purpose == FL_CENSUS_LIST)
        return list_file(census, seen);
    if (self->purpose == FL_CENSUS_REMOVE_ALL && location->claims)
        return remove_file(seen);
    if (self->purpose == FL_CENSUS_COUNT && census->strangers++ == 0 && census->recorded == 0)
        snprintf(census->example, sizeof census->example, "%s", seen->path);
    return 0;
}

int fl_census_take(fl_census *census, fl_census_purpose purpose)
{
    int64_t end = FL_MIN(census->end, census->found.count);
    counter self = { census, purpose, calloc((size_t)FL_MAX(end - census->first, 1), sizeof(named_slot)) };
    if (!self.by_name)
        return ENOMEM;
    for (int64_t slot = census->first; slot < end; slot++)
        if (census->found.entries[slot].name != 0)
            self.by_name[self.count++] = (named_slot){ census->found.entries[slot].name, slot };
    qsort(self.by_name, self.count, sizeof *self.by_name, compare_names);
    int number =
        fl_dir_walk(census->ledger->folder_fd,
                    census->ledger->location->claims ? FL_WALK_TOP : FL_WALK_FOLDERS_LAST, visit, &self);
    free(self.by_name);
    return number;
}

int fl_census_forget(fl_census *census)
{
    int64_t end = FL_MIN(census->end, census->found.count);
    bool has_any = false;
    for (int64_t slot = census->first; slot < end; slot++)
        has_any |= census->found.entries[slot].name != 0 && !is_finished(census, slot);
    int number = has_any ? fl_census_take(census, FL_CENSUS_REMOVE_UNFINISHED) : 0;
    for (int64_t slot = census->first; number == 0 && slot < end; slot++) {
        fl_ledger_entry *entry = &census->found.entries[slot];
        if (is_finished(census, slot) || !fl_ledger_entry_is_settled(entry))
            continue;
        *entry = (fl_ledger_entry){ 0 };
        number = fl_ledger_write(census->ledger, slot, entry);
    }
    return number;
}
