#include "writers/tasks.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "writers/audit.h"
#include "writers/starting.h"

fl_status fl_output_convene(fl_ledger *ledger, fl_error *err)
{
    return ledger->site->convene(ledger, err);
}

/* Note the task's files that are there. `is_whole` tells whether those are all. */
static fl_status find_files(fl_ledger *ledger, bool *is_same, bool *is_whole, fl_error *err)
{
    fl_arena *arena = &ledger->environment->arena;
    fl_audit audit = { ledger, .first = ledger->request.first, .end = ledger->request.end };
    const fl_ledger_content *found = &audit.found;
    fl_status status = ledger->site->load(ledger, &audit.found, err);
    *is_same = status == FL_OK && fl_ledger_is_same_output(ledger, &found->header);
    if (*is_same) {
        audit.is_finished = fl_arena_new(arena, (size_t)found->count, sizeof *audit.is_finished);
        ledger->kept = fl_arena_new(arena, (size_t)found->count, sizeof *ledger->kept);
        status = audit.is_finished && ledger->kept ? fl_audit_run(&audit, FL_AUDIT_VERIFY, err)
                                                   : fl_fail_memory(err);
    }
    bool is_audited = *is_same && status == FL_OK && audit.is_finished && ledger->kept;
    ledger->known = is_audited ? found->count : 0;
    *is_whole = ledger->known >= audit.end;
    for (int64_t index = audit.first; is_audited && index < FL_MIN(audit.end, found->count); index++) {
        ledger->kept[index] = audit.is_finished[index] ? found->entries[index].name : 0;
        *is_whole &= audit.is_finished[index] || found->entries[index].size == FL_LEFT_OUT;
    }
    free(found->entries);
    return status;
}

fl_status fl_output_attend(const fl_output_location *location, const fl_ledger_request *request,
                           bool is_staged, fl_environment *environment, fl_ledger **out, fl_error *err)
{
    const fl_site *site = fl_site_of(location);
    fl_ledger model = { site, location, environment, *request };
    fl_status status = site->open(&model, true, &environment->arena, out, err);
    fl_ledger *shown = model.replaces = status == FL_OK ? *out : NULL;
    if (status == FL_OK && !shown)
        return fl_fail(
            err, FL_ERR_IO,
            "this machine has no folder '%s'; write to a disk that all the machines share, or to a "
            "bucket",
            location->folder);
    if (status == FL_OK && is_staged)
        status = site->open(&model, true, &environment->arena, out, err);
    bool is_same = false, is_whole = false, is_convened = false;
    if (status == FL_OK && *out)
        status = find_files(*out, &is_same, &is_whole, err);
    if (status == FL_OK && is_same)
        status = site->is_convened(*out, &is_convened, err);
    if (status == FL_OK && is_convened) {
        (*out)->has_joined = true;
        return FL_OK;
    }
    if (status == FL_OK)
        status = find_files(shown, &is_same, &is_whole, err);
    return status != FL_OK ? status : is_whole ? FL_END : fl_ledger_refuse_late(shown, err);
}

fl_status fl_output_end_task(fl_writer *writer, fl_error *err)
{
    fl_status status = fl_site_wait(writer->ledger, FL_ALL_SENT, -1, err);
    return status == FL_OK ? fl_enclosure_status(writer->ledger->environment->enclosure, err) : status;
}
