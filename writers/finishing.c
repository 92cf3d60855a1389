#include "writers/finishing.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "formats/companions.h"
#include "storage/changes.h"
#include "writers/audit.h"

fl_status fl_output_mark_unfinished(fl_ledger *ledger, fl_error *err)
{
    if (ledger->replaces)
        return FL_OK;
    char *json;
    fl_texts names = ledger->location->names;
    fl_status status = fl_names_to_json("files", names.values, names.count, &json, err);
    if (status == FL_OK)
        status = fl_companion_put(ledger, fl_unfinished_mark_name(ledger->location).text, json, err);
    free(json);
    return status;
}

fl_status fl_output_note_attempt(fl_ledger *ledger, fl_error *err)
{
    fl_status status =
        fl_ledger_needs_one_run(&ledger->request)
            ? ledger->site->record(ledger, ledger->request.first, &(fl_ledger_entry){ .size = FL_BEGUN }, err)
            : FL_OK;
    return status == FL_OK ? fl_site_wait(ledger, FL_ALL_SENT, -1, err) : status;
}

/* Readers refuse the output while this goes on. After a crash, the same job finishes it. */
static fl_status swap_in(fl_ledger *staged, const fl_ledger_content *content, fl_error *err)
{
    fl_ledger *old = staged->replaces;
    const fl_site *site = old->site;
    fl_status status = site->claim(old, 0, FL_ENDLESS, err);
    if (status == FL_OK)
        status = site->prepare_swap(staged, err);
    if (status == FL_OK)
        status = fl_output_mark_unfinished(old, err);
    if (status != FL_OK)
        return status;
    staged->is_swapping = true;
    fl_audit audit = { old, .end = FL_ENDLESS };
    status = site->load(old, &audit.found, err);
    if (status == FL_OK)
        status = fl_audit_run(&audit, FL_AUDIT_REMOVE_ALL, err);
    free(audit.found.entries);
    if (status == FL_OK)
        status = site->replace(old, content, err);
    old->has_joined = status == FL_OK;
    return status == FL_OK ? site->move_in(staged, err) : status;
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
    fl_ledger *ledger = writer->ledger, *staged = ledger->replaces ? ledger : NULL;
    fl_ledger *shown = staged ? staged->replaces : ledger;
    const fl_site *site = ledger->site;
    uint64_t notes = 0;
    for (int64_t index = 0; index < content->count; index++)
        notes |= content->entries[index].notes;
    if (ledger->request.has_tasks && site->adjourn)
        site->adjourn(ledger);
    fl_status status = staged && site->elect ? site->elect(staged, err) : FL_OK;
    if (status == FL_OK && writer->methods->finish)
        status = writer->methods->finish(writer, notes, err);
    if (status == FL_OK && staged)
        status = swap_in(staged, content, err);
    if (status == FL_OK && site->conclude)
        status = site->conclude(shown, err);
    if (status == FL_OK)
        status = site->remove(shown, fl_unfinished_mark_name(shown->location).text, err);
    if (status == FL_OK)
        site->remove_staging(shown, staged);
    if (status == FL_OUTDATED && staged)
        return fl_ledger_refuse_busy(shown, err);
    ledger->is_published = status == FL_OK || status == FL_END;
    return status == FL_END ? FL_OK : status;
}

/* An entry comes before its file, so another rank's may still be on its way, or that rank may have died. */
static fl_status find_files(fl_audit *audit, bool *are_there, fl_error *err)
{
    const fl_ledger_content *found = &audit->found;
    if (!(audit->is_finished = calloc((size_t)found->count + 1, sizeof *audit->is_finished)))
        return fl_fail_memory(err);
    fl_status status = fl_audit_run(audit, FL_AUDIT_VERIFY, err);
    for (int64_t index = 0; index < found->count; index++)
        *are_there &= found->entries[index].name == 0 || audit->is_finished[index];
    free(audit->is_finished);
    return status;
}

/* A twin that was very late may have staged its part after the others had swapped theirs in. */
static fl_status leave_staged(fl_ledger *staged, fl_error *err)
{
    fl_ledger *old = staged->replaces;
    fl_ledger_content shown = { 0 };
    fl_status status = fl_may_have_twin(staged) ? old->site->load(old, &shown, err) : FL_OK;
    free(shown.entries);
    if (fl_ledger_is_same_output(old, &shown.header) && shown.header.generation == 0)
        old->site->remove_staging(old, staged);
    else if (status == FL_OK && staged->site->is_alone(staged))
        fl_warn(staged->environment,
                "the old output in '%s' stays until the other ranks have written their parts of this job",
                staged->location->folder);
    return status;
}

static fl_status publish_if_whole(fl_writer *writer, fl_error *err)
{
    fl_ledger *ledger = writer->ledger;
    fl_audit audit = { ledger, .end = FL_ENDLESS };
    const fl_ledger_content *content = &audit.found;
    fl_status status = ledger->site->load(ledger, &audit.found, err);
    if (status == FL_OK)
        status = fl_enclosure_status(ledger->environment->enclosure, err);
    /* Files that are not counted beforehand have only this writer. */
    int64_t files = writer->files_per_part == FL_ENDLESS ? 0 : writer->parts * writer->files_per_part;
    bool is_whole = status == FL_OK && content->entries && content->count >= files;
    for (int64_t index = 0; is_whole && index < files; index++)
        is_whole = fl_ledger_entry_is_settled(&content->entries[index]);
    if (is_whole)
        status = check_names(ledger, content, err);
    if (status == FL_OK && is_whole &&
        (ledger->request.first > 0 || ledger->request.end < files || ledger->request.has_tasks ||
         !ledger->site->has_locks))
        status = find_files(&audit, &is_whole, err);
    if (status == FL_OK && is_whole)
        status = publish(writer, content, err);
    else if (status == FL_OK && content->entries && ledger->replaces && !ledger->request.has_tasks)
        status = leave_staged(ledger, err);
    free(content->entries);
    return status;
}

fl_status fl_output_finish(fl_writer *writer, fl_error *err)
{
    fl_status status = writer->ledger->site->lock(writer->ledger, err);
    if (status == FL_OK)
        while ((status = publish_if_whole(writer, err)) == FL_OUTDATED)
            continue;
    return status;
}

static void discard_replacement(fl_ledger *ledger)
{
    const fl_site *site = ledger->site;
    fl_audit audit = { ledger, .first = ledger->request.first, .end = ledger->request.end };
    fl_error ignored;
    /* The files may be a twin's just as well, or about to be swapped in. */
    if (site->lock(ledger, &ignored) != FL_OK || (fl_may_have_twin(ledger) && !site->is_alone(ledger)))
        return;
    bool is_empty =
        site->load(ledger, &audit.found, &ignored) == FL_OK && fl_audit_forget(&audit, &ignored) == FL_OK;
    /* A rank of this run may yet leave its files here, and the next run must not take them for its own. */
    is_empty &=
        fl_output_note_attempt(ledger, &ignored) == FL_OK && !fl_ledger_needs_one_run(&ledger->request);
    for (int64_t index = 0; index < audit.found.count; index++)
        is_empty &= audit.found.entries[index].name == 0;
    free(audit.found.entries);
    if (is_empty && site->is_alone(ledger))
        site->remove_staging(ledger->replaces, ledger);
}

static void discard_briefly(void *argument, fl_environment *environment)
{
    fl_ledger *ledger = argument;
    fl_environment *jobs = ledger->environment;
    ledger->environment = ledger->replaces->environment = environment;
    discard_replacement(ledger);
    fl_site_wait(ledger, FL_ALL_SENT, -1, &(fl_error){ 0 });
    ledger->environment = ledger->replaces->environment = jobs;
}

void fl_output_leave(fl_ledger *ledger, bool finished)
{
    const fl_site *site = ledger->site;
    /* Whole files are still sent, for the next run to keep, unless the job has been cancelled. */
    fl_site_wait(ledger, FL_ALL_SENT, -1, &(fl_error){ 0 });
    if (ledger->request.run)
        return;
    if (ledger->request.has_tasks && !finished && site->adjourn &&
        site->lock(ledger, &(fl_error){ 0 }) == FL_OK)
        site->adjourn(ledger);
    /* Once the old output has been touched, the new files are all that there is. */
    bool discards = ledger->replaces && !finished && !ledger->is_swapping;
    if (discards && site->has_locks)
        discard_replacement(ledger);
    else if (discards)
        fl_tidy_up(discard_briefly, ledger);
    site->release(ledger);
    if (ledger->replaces)
        site->release(ledger->replaces);
    site->unlock(ledger);
}
