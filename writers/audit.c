#include "writers/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

typedef struct auditor {
    fl_audit *audit;
    fl_audit_purpose purpose;
    fl_ledger_name *by_name;
    size_t count;
} auditor;

static int remove_file(const fl_dir_entry *seen)
{
    return unlinkat(seen->folder_fd, seen->name, 0) == 0 || errno == ENOENT ? 0 : errno;
}

static bool is_own_draft(const fl_audit *audit, const char *path)
{
    size_t number_at = strlen(fl_ledger_draft_name(audit->ledger, 0).text) - 1;
    int64_t index = strlen(path) > number_at ? strtoll(path + number_at, NULL, 10) : 0;
    /* A companion's draft is the caller's too: with entries locked, it also holds the header. */
    bool is_own = audit->first < audit->end &&
                  (index == FL_COMPANION_INDEX || (index >= audit->first && index < audit->end));
    return is_own && strcmp(path, fl_ledger_draft_name(audit->ledger, index).text) == 0;
}

static bool is_finished(const fl_audit *audit, int64_t index)
{
    return audit->is_finished && audit->is_finished[index];
}

static int list_file(const fl_audit *audit, const fl_dir_entry *seen)
{
    return fl_overwrites_add(audit->overwrites, seen->folder_fd, seen->name, audit->writer);
}

static int visit_recorded(const auditor *self, const fl_dir_entry *seen, int64_t index)
{
    fl_audit *audit = self->audit;
    if (self->purpose == FL_AUDIT_LIST)
        return list_file(audit, seen);
    if (self->purpose != FL_AUDIT_COUNT)
        return self->purpose == FL_AUDIT_REMOVE_UNFINISHED && is_finished(audit, index) ? 0
                                                                                        : remove_file(seen);
    if (audit->recorded++ == 0)
        snprintf(audit->example, sizeof audit->example, "%s", seen->path);
    struct stat status;
    if (audit->is_finished && fstatat(seen->folder_fd, seen->name, &status, 0) == 0)
        audit->is_finished[index] = (uint64_t)status.st_size == audit->found.entries[index].size;
    return 0;
}

static int visit(void *argument, const fl_dir_entry *seen)
{
    const auditor *self = argument;
    fl_audit *audit = self->audit;
    const fl_output_location *location = audit->ledger->location;
    if (seen->is_folder) {
        /* An empty class folder would shift the labels. One that holds anything stays. */
        if (self->purpose == FL_AUDIT_REMOVE_ALL && !location->owns && audit->found.entries &&
            seen->name[0] != '.')
            unlinkat(seen->folder_fd, seen->name, AT_REMOVEDIR);
        return 0;
    }
    if (seen->name[0] == '.' && self->purpose != FL_AUDIT_LIST && is_own_draft(audit, seen->path))
        return remove_file(seen);
    const fl_ledger_name *found = bsearch(&(fl_ledger_name){ fl_ledger_name_of(seen->path) }, self->by_name,
                                          self->count, sizeof *found, fl_ledger_compare_names);
    if (found)
        return visit_recorded(self, seen, found->index);
    if (location->owns ? !location->owns(location, seen->path) : seen->name[0] == '.')
        return 0;
    if (self->purpose == FL_AUDIT_LIST)
        return list_file(audit, seen);
    if (self->purpose == FL_AUDIT_REMOVE_ALL && location->owns)
        return remove_file(seen);
    if (self->purpose == FL_AUDIT_COUNT && audit->strangers++ == 0 && audit->recorded == 0)
        snprintf(audit->example, sizeof audit->example, "%s", seen->path);
    return 0;
}

int fl_audit_run(fl_audit *audit, fl_audit_purpose purpose)
{
    auditor self = { audit, purpose };
    self.by_name = fl_ledger_sort_names(&audit->found, audit->first, audit->end, &self.count);
    if (!self.by_name)
        return ENOMEM;
    int number =
        fl_dir_walk(audit->ledger->folder_fd,
                    audit->ledger->location->owns ? FL_WALK_TOP : FL_WALK_FOLDERS_LAST, visit, &self);
    free(self.by_name);
    return number;
}

int fl_audit_forget(fl_audit *audit)
{
    int64_t end = FL_MIN(audit->end, audit->found.count);
    bool has_any = false;
    for (int64_t index = audit->first; index < end; index++)
        has_any |= audit->found.entries[index].name != 0 && !is_finished(audit, index);
    int number = has_any ? fl_audit_run(audit, FL_AUDIT_REMOVE_UNFINISHED) : 0;
    for (int64_t index = audit->first; number == 0 && index < end; index++) {
        fl_ledger_entry *entry = &audit->found.entries[index];
        if (is_finished(audit, index) || !fl_ledger_entry_is_settled(entry))
            continue;
        *entry = (fl_ledger_entry){ 0 };
        number = fl_ledger_write(audit->ledger, index, entry);
    }
    return number;
}
