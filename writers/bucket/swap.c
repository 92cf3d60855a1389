#include "writers/bucket/swap.h"

#include <string.h>

#include "base/threads.h"
#include "storage/changes.h"
#include "writers/bucket/transfer.h"

fl_status fl_swap_disown(fl_journal *old, fl_error *err)
{
    fl_status status;
    do {
        status = fl_journal_load(old, err);
        if (status == FL_OK && old->header.version > 0)
            status = fl_journal_begin(old, (fl_ledger_header){ FL_LEDGER_VERSION }, err);
    } while (status == FL_OUTDATED);
    return status;
}

typedef struct copying {
    const fl_ledger *staged;
    const char *folder;
    const fl_found_object *files;
    bool *is_copied;
} copying;

static fl_status copy_file(void *argument, int64_t index, fl_error *err)
{
    const copying *self = argument;
    const char *path = self->files[index].path;
    const fl_url from = fl_url_in(self->staged->root.prefix, path), to = fl_url_in(self->folder, path);
    return fl_cannot(
        "write", to.text,
        fl_copy((fl_path){ self->staged->environment, from.text }, to.text, &self->is_copied[index], err),
        err);
}

static size_t count_named(const fl_journal *journal)
{
    const fl_ledger_entry *entries = (const fl_ledger_entry *)journal->entries.bytes;
    size_t count = 0;
    for (size_t i = 0; i < journal->entries.size / sizeof *entries; i++)
        count += entries[i].name != 0;
    return count;
}

fl_status fl_swap_copy(const fl_journal *staged, fl_journal *old, fl_error *err)
{
    const fl_ledger *ledger = staged->ledger;
    fl_found_objects found = { 0 };
    fl_status status =
        fl_objects_list(ledger->environment, ledger->root.prefix, FL_VISIBLE_FOLDERS, &found, err);
    if (status == FL_OK && found.count < count_named(old))
        status = fl_journal_refuse_taken(staged, err);
    copying self = { ledger, old->folder, found.items,
                     fl_arena_new(&found.arena, found.count + 1, sizeof(bool)) };
    if (status == FL_OK)
        status = self.is_copied
                     ? fl_parallel_try(FL_REQUESTS_AT_ONCE, (int64_t)found.count, copy_file, &self, err)
                     : fl_fail_memory(err);
    for (size_t i = 0; i < found.count && status == FL_OK; i++)
        if (!self.is_copied[i])
            status = fl_transfer_copy(old, fl_url_in(ledger->root.prefix, found.items[i].path).text,
                                      (uint64_t)found.items[i].size,
                                      fl_url_in(old->folder, found.items[i].path).text, err);
    fl_arena_free(&found.arena);
    return status;
}

static bool starts_with(const char *text, const fl_url *start)
{
    return strncmp(text, start->text, strlen(start->text)) == 0;
}

/* The objects that were found in `listed`, which is the folder of a ledger, or lies in it. The ledger goes
 * last. */
static void sweep(const fl_ledger *ledger, const char *folder, const char *listed, fl_found_objects *found)
{
    const fl_url url = fl_url_in(folder, ledger->location->ledger_name),
                 notes = fl_url_in(url.text, FL_WORK_SUFFIX FL_UPLOADS_FOLDER);
    fl_error error;
    fl_status status = FL_OK, abandoned = FL_OK;
    size_t count = 0;
    for (size_t i = 0; i < found->count; i++) {
        const fl_url each = fl_url_in(listed, found->items[i].path);
        if (abandoned == FL_OK && starts_with(each.text, &notes))
            abandoned = fl_transfer_abandon(ledger->environment, folder, each.text, &error);
        if (strcmp(each.text, url.text) != 0)
            found->items[count++] = found->items[i];
    }
    if (abandoned != FL_OK)
        fl_warn(ledger->environment, "%s; their pieces are kept until you or a lifecycle rule abort them",
                error.message);
    status = fl_objects_remove(ledger->environment, listed, found->items, count, &error);
    if (status == FL_OK && count < found->count)
        status = fl_object_remove(ledger->environment, url.text, &error);
    if (status != FL_OK)
        fl_warn(ledger->environment, "%s; nothing in '%s' is needed any more", error.message, listed);
    for (size_t i = found->folder_count; i-- > 0;)
        fl_folder_prune(ledger->root.store, ledger->environment, fl_url_in(listed, found->folders[i]).text);
    fl_folder_prune(ledger->root.store, ledger->environment, listed);
}

/* Each sweep lists first and looks at the header then, so that it removes nothing of a later generation's. */
void fl_swap_remove_staging(const fl_journal *old, const fl_journal *staged)
{
    const fl_ledger *ledger = old->ledger;
    const fl_url folder = fl_url_in(fl_url_in(old->folder, fl_staging_name(ledger->location).text).text, "/");
    const fl_url claims = fl_url_in(ledger->location->ledger_name, FL_WORK_SUFFIX FL_CLAIMS_FOLDER);
    fl_found_objects found = { 0 };
    fl_error ignored;
    bool is_free =
        fl_objects_list(ledger->environment, folder.text, FL_ALL_FOLDERS, &found, &ignored) == FL_OK;
    if (is_free && staged)
        is_free = fl_journal_is_current(staged, &is_free, &ignored) == FL_OK && is_free;
    for (size_t i = 0; i < found.count && !staged && !ledger->request.force; i++)
        is_free &= !starts_with(found.items[i].path, &claims);
    if (is_free)
        sweep(ledger, folder.text, folder.text, &found);
    fl_arena_free(&found.arena);
}

fl_status fl_swap_conclude(fl_journal *journal, fl_error *err)
{
    fl_found_objects found = { 0 };
    fl_ledger_header folded = journal->header;
    folded.generation = 0;
    bool is_current = true;
    fl_status status =
        fl_objects_list(journal->ledger->environment, journal->work, FL_ALL_FOLDERS, &found, err);
    if (status == FL_OK)
        status = journal->header.generation ? fl_journal_store(journal, folded, err)
                                            : fl_journal_is_current(journal, &is_current, err);
    if (status == FL_OK && is_current)
        sweep(journal->ledger, journal->folder, journal->work, &found);
    fl_arena_free(&found.arena);
    return status == FL_OK && !is_current ? FL_OUTDATED : status;
}
