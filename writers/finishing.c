#include "writers/finishing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/companions.h"
#include "writers/audit.h"

fl_phrase fl_staging_name(const fl_output_location *location)
{
    return fl_phrase_of("%s.new", location->ledger_name);
}

static fl_phrase mark_name(const fl_ledger *ledger)
{
    return fl_phrase_of("%s" FL_UNFINISHED_SUFFIX, ledger->location->ledger_name);
}

fl_status fl_output_mark_unfinished(fl_ledger *ledger, fl_error *err)
{
    if (ledger->replaces)
        return FL_OK;
    char *json;
    fl_texts names = ledger->location->names;
    fl_status status = fl_names_to_json("files", names.values, names.count, &json, err);
    if (status == FL_OK)
        status = fl_companion_put(ledger, mark_name(ledger).text, json, err);
    free(json);
    return status;
}

bool fl_output_is_unfinished(const fl_ledger *ledger)
{
    return faccessat(ledger->folder_fd, mark_name(ledger).text, F_OK, 0) == 0;
}

/* Unless another process is writing there. Its ledger is emptied for the ranks that still have it open. */
static void remove_staging(const fl_ledger *old, bool is_own)
{
    fl_phrase name = fl_staging_name(old->location);
    fl_ledger staging = { old->location, .folder_fd = fl_dir_open(old->folder_fd, name.text, false) };
    if (staging.folder_fd < 0)
        return;
    staging.fd = openat(staging.folder_fd, old->location->ledger_name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (is_own || staging.fd < 0 || fl_ledger_lock_entries(&staging, 0, FL_ENDLESS)) {
        bool is_emptied = staging.fd < 0 || ftruncate(staging.fd, 0) == 0;
        if (is_emptied && fl_dir_empty(staging.folder_fd, "") == 0)
            unlinkat(old->folder_fd, name.text, AT_REMOVEDIR);
    }
    if (staging.fd >= 0)
        close(staging.fd);
    close(staging.folder_fd);
}

typedef struct move {
    const fl_ledger *old;
    char path[PATH_MAX]; /* Of the latest entry. */
} move;

/* Before the old files go: is anything in a new one's way, such as a link where a folder must be? */
static int check_way(void *argument, const fl_dir_entry *seen)
{
    move *self = argument;
    struct stat status;
    snprintf(self->path, sizeof self->path, "%s", seen->path);
    if (seen->name[0] == '.' ||
        fstatat(self->old->folder_fd, seen->path, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        S_ISDIR(status.st_mode) == seen->is_folder)
        return 0;
    return seen->is_folder ? ENOTDIR : EISDIR;
}

static int move_entry(void *argument, const fl_dir_entry *seen)
{
    move *self = argument;
    int to = self->old->folder_fd;
    if (seen->name[0] == '.')
        return 0;
    snprintf(self->path, sizeof self->path, "%s", seen->path);
    if (seen->is_folder)
        return mkdirat(to, seen->path, 0777) == 0 || errno == EEXIST ? 0 : errno;
    return renameat(seen->folder_fd, seen->name, to, seen->path) == 0 ? 0 : errno;
}

/* Readers refuse the output while this goes on. After a crash, the same job finishes it. */
static fl_status swap_in(fl_ledger *staging, const fl_ledger_content *content, fl_error *err)
{
    fl_ledger *old = staging->replaces;
    move way = { old };
    if (!fl_ledger_lock_entries(old, 0, FL_ENDLESS))
        return fl_ledger_refuse_busy(old, err);
    /* A power cut must not take the new files once the old ones are gone. */
    int number = syncfs(staging->fd) == 0
                     ? fl_dir_walk(staging->folder_fd, FL_WALK_FOLDERS_FIRST, check_way, &way)
                     : errno;
    fl_status status =
        number == 0 ? fl_output_mark_unfinished(old, err) : fl_ledger_status(old, way.path, number, err);
    if (status != FL_OK)
        return status;
    staging->is_swapping = true;
    fl_audit audit = { old, .end = FL_ENDLESS };
    snprintf(way.path, sizeof way.path, "%s", old->location->ledger_name);
    number = fl_ledger_load(old, &audit.found);
    if (number == 0)
        number = fl_audit_run(&audit, FL_AUDIT_REMOVE_ALL);
    free(audit.found.entries);
    if (number == 0)
        number = fl_ledger_replace(old, content);
    if (number == 0)
        number = fl_dir_walk(staging->folder_fd, FL_WALK_FOLDERS_FIRST, move_entry, &way);
    return fl_ledger_status(old, way.path, number, err);
}

/* Two ranks that give a file the same name at the same moment do not see each other's. */
static fl_status check_names(const fl_ledger *ledger, const fl_ledger_content *content, fl_error *err)
{
    size_t count;
    fl_ledger_name *names = fl_ledger_sort_names(content, 0, FL_ENDLESS, &count);
    if (!names)
        return fl_fail_memory(err);
    bool has_twins = false;
    for (size_t i = 1; i < count; i++)
        has_twins |= names[i].name == names[i - 1].name;
    free(names);
    return has_twins ? fl_fail(err, FL_ERR_DATA, "two rows have the same name in '%s'; set `numbered: true`",
                               ledger->location->folder)
                     : FL_OK;
}

static fl_status publish(fl_writer *writer, const fl_ledger_content *content, fl_error *err)
{
    fl_ledger *ledger = writer->ledger, *shown = ledger->replaces ? ledger->replaces : ledger;
    uint64_t notes = 0;
    for (int64_t index = 0; index < content->count; index++)
        notes |= content->entries[index].notes;
    fl_status status = check_names(ledger, content, err);
    if (status == FL_OK && writer->methods->finish)
        status = writer->methods->finish(writer, notes, err);
    if (status == FL_OK && ledger->replaces)
        status = swap_in(ledger, content, err);
    if (status == FL_OK)
        status = fl_companion_put(shown, mark_name(shown).text, NULL, err);
    if (status == FL_OK)
        remove_staging(shown, ledger->replaces != NULL);
    return status;
}

fl_status fl_output_finish(fl_writer *writer, fl_error *err)
{
    const fl_ledger *ledger = writer->ledger;
    fl_environment *environment = writer->rows->environment;
    fl_ledger_content content = { 0 };
    fl_ledger_lock_header(ledger);
    int number = fl_ledger_load(ledger, &content);
    fl_status status = number == 0 ? fl_enclosure_status(environment->enclosure, err)
                                   : fl_ledger_status(ledger, NULL, number, err);
    /* Files that are not counted beforehand have only this writer. */
    int64_t files = writer->files_per_part == FL_ENDLESS ? 0 : writer->parts * writer->files_per_part;
    bool is_whole = content.entries && content.count >= files;
    for (int64_t index = 0; is_whole && index < files; index++)
        is_whole = fl_ledger_entry_is_settled(&content.entries[index]);
    if (status == FL_OK && is_whole)
        status = publish(writer, &content, err);
    else if (status == FL_OK && content.entries && ledger->replaces &&
             fl_ledger_lock_entries(ledger, 0, FL_ENDLESS))
        fl_warn(environment,
                "the old output in '%s' stays until the other ranks have written their parts of this job",
                ledger->location->folder);
    free(content.entries);
    return status;
}

static void discard_replacement(const fl_ledger *ledger)
{
    fl_audit audit = { ledger, .first = ledger->request.first, .end = ledger->request.end };
    fl_ledger_lock_header(ledger);
    bool is_empty = fl_ledger_load(ledger, &audit.found) == 0 && fl_audit_forget(&audit) == 0;
    /* A rank of this run may yet leave its files here, and the next run must not take them for its own. */
    is_empty &= fl_ledger_note_attempt(ledger) == 0 && !fl_ledger_needs_one_run(&ledger->request);
    for (int64_t index = 0; index < audit.found.count; index++)
        is_empty &= audit.found.entries[index].name == 0;
    free(audit.found.entries);
    if (is_empty && fl_ledger_lock_entries(ledger, 0, FL_ENDLESS))
        remove_staging(ledger->replaces, true);
}

void fl_output_leave(fl_ledger *ledger, bool finished)
{
    /* Once the old output has been touched, the new files are all that there is. */
    if (ledger->replaces && !finished && !ledger->is_swapping)
        discard_replacement(ledger);
    fl_ledger_unlock_entries(ledger);
    if (ledger->replaces)
        fl_ledger_unlock_entries(ledger->replaces);
    fl_ledger_unlock_header(ledger);
}
