#include "writers/audit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

typedef struct auditor {
    fl_audit *audit;
    fl_audit_purpose purpose;
    fl_ledger_name *by_name;
    size_t count;
    bool lacks_memory;
    fl_status status; /* Of the first file that could not be examined. */
    fl_error *err;
} auditor;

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

static void list_file(auditor *self, const fl_site_entry *seen)
{
    const fl_audit *audit = self->audit;
    const fl_root *root = &audit->ledger->root;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root->store == &fl_store_local ? "" : root->prefix, seen->path);
    self->lacks_memory |= fl_overwrites_add(audit->overwrites, root->fd, path, audit->writer) != 0;
}

/* At a start, a file that cannot be examined is written again. At the end that must not pass for missing. */
static bool has_size(auditor *self, const fl_site_entry *seen, uint64_t size)
{
    const fl_ledger *ledger = self->audit->ledger;
    fl_object_info info = { FL_OBJECT_FILE, .stamp.size = seen->size };
    const fl_path path = { ledger->environment, seen->path, &ledger->root };
    bool tells = self->purpose == FL_AUDIT_VERIFY && self->status == FL_OK;
    fl_status status =
        seen->size >= 0 ? FL_OK : fl_stat_optional(path, &info, tells ? self->err : &(fl_error){ 0 });
    self->status = tells ? status : self->status;
    return status == FL_OK && info.kind == FL_OBJECT_FILE && (uint64_t)info.stamp.size == size;
}

static void count_file(auditor *self, const fl_site_entry *seen, const fl_ledger_name *found)
{
    fl_audit *audit = self->audit;
    if (found ? audit->recorded++ == 0 : audit->strangers++ == 0 && audit->recorded == 0)
        snprintf(audit->example, sizeof audit->example, "%s", seen->path);
    if (found && audit->is_finished)
        audit->is_finished[found->index] = has_size(self, seen, audit->found.entries[found->index].size);
}

static bool visit(void *argument, const fl_site_entry *seen)
{
    auditor *self = argument;
    fl_audit *audit = self->audit;
    const fl_output_location *location = audit->ledger->location;
    bool is_hidden = *basename(seen->path) == '.';
    /* An empty class folder would shift the labels. */
    if (seen->is_folder)
        return self->purpose >= FL_AUDIT_REMOVE_FOLDERS && !location->owns && audit->found.entries &&
               !is_hidden;
    if (is_hidden && self->purpose >= FL_AUDIT_COUNT && is_own_draft(audit, seen->path))
        return true;
    const fl_ledger_name *found = bsearch(&(fl_ledger_name){ fl_ledger_name_of(seen->path) }, self->by_name,
                                          self->count, sizeof *found, fl_ledger_compare_names);
    if (!found && (location->owns ? !location->owns(location, seen->path) : is_hidden))
        return false;
    if (self->purpose == FL_AUDIT_LIST)
        list_file(self, seen);
    else if (self->purpose <= FL_AUDIT_COUNT)
        count_file(self, seen, found);
    return self->purpose == FL_AUDIT_REMOVE_ALL
               ? found || location->owns
               : self->purpose == FL_AUDIT_REMOVE_UNFINISHED && found && !is_finished(audit, found->index);
}

fl_status fl_audit_run(fl_audit *audit, fl_audit_purpose purpose, fl_error *err)
{
    auditor self = { audit, purpose, .err = err };
    self.by_name = fl_ledger_sort_names(&audit->found, audit->first, audit->end, &self.count);
    if (!self.by_name)
        return fl_fail_memory(err);
    fl_status status = audit->ledger->site->walk(audit->ledger, visit, &self, err);
    free(self.by_name);
    if (status != FL_OK)
        return status;
    return self.lacks_memory ? fl_fail_memory(err) : self.status;
}

fl_status fl_audit_forget(fl_audit *audit, fl_error *err)
{
    int64_t end = FL_MIN(audit->end, audit->found.count);
    bool has_any = false;
    for (int64_t index = audit->first; index < end; index++)
        has_any |= audit->found.entries[index].name != 0 && !is_finished(audit, index);
    fl_status status = has_any ? fl_audit_run(audit, FL_AUDIT_REMOVE_UNFINISHED, err) : FL_OK;
    for (int64_t index = audit->first; status == FL_OK && index < end; index++) {
        fl_ledger_entry *entry = &audit->found.entries[index];
        if (is_finished(audit, index) || !fl_ledger_entry_is_settled(entry))
            continue;
        *entry = (fl_ledger_entry){ 0 };
        status = audit->ledger->site->record(audit->ledger, index, entry, err);
    }
    return status;
}
