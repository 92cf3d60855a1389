#include "writers/starting.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "writers/audit.h"
#include "writers/bucket/bucket.h"
#include "writers/disk/disk.h"
#include "writers/finishing.h"

static const char unversioned[] = "a function with no version may have given other rows then";

const fl_site *fl_site_of(const fl_output_location *location)
{
    return fl_is_url(location->folder) ? &fl_site_bucket : &fl_site_disk;
}

fl_status fl_output_list_files(const fl_output_location *location, fl_environment *environment, fl_error *err)
{
    const fl_ledger model = { fl_site_of(location), location, environment };
    fl_overwrites *overwrites = &environment->enclosure->overwrites;
    fl_audit audit = { .end = FL_ENDLESS, .overwrites = overwrites };
    fl_arena arena = { 0 };
    fl_status status = model.site->open(&model, false, &arena, &audit.ledger, err);
    if (status == FL_OK && audit.ledger) {
        audit.writer = fl_overwrites_name(overwrites, "the output in '%s'", location->folder);
        if ((status = model.site->load(audit.ledger, &audit.found, err)) == FL_OK)
            status = fl_audit_run(&audit, FL_AUDIT_LIST, err);
    }
    free(audit.found.entries);
    fl_arena_free(&arena);
    return status;
}

static fl_status refuse(const fl_audit *audit, const char *reason, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "'%s%s' exists, and %s; choose another path, or overwrite it with --force (`force: true`)",
                   fl_location_prefix(audit->ledger->location).message, audit->example, reason);
}

static fl_status check_rank(const fl_ledger *ledger, const fl_ledger_content *found, fl_error *err)
{
    const fl_ledger_header *own = &ledger->request.header, *other = &found->header;
    if (other->ranks < 2 || other->ranks != own->ranks || other->rank == own->rank ||
        (fl_ledger_is_same_output(ledger, other) && ledger->request.is_repeatable))
        return FL_OK;
    return fl_fail(
        err, FL_ERR_IO,
        "rank %d of %d has written its own rows in '%s', and this is rank %d; give each a path of its own, "
        "or let them share one with `shard: auto`. To start again, remove the files and '%s'",
        other->rank, other->ranks, ledger->location->folder, own->rank, ledger->location->ledger_name);
}

/* The caller holds all the entries, and nothing in the folder is worth keeping. */
static fl_status begin_anew(fl_ledger *ledger, fl_error *err)
{
    fl_status status = fl_output_mark_unfinished(ledger, err);
    if (status == FL_OK)
        status = ledger->site->replace(ledger, &(fl_ledger_content){ 0 }, err);
    ledger->has_joined = status == FL_OK;
    return status == FL_OK ? ledger->site->claim(ledger, ledger->request.first, ledger->request.end, err)
                           : status;
}

/*
 * No rank starts twice in one run. So if this rank has been here, the other ranks' files are from an earlier
 * run too, whose functions may have differed.
 */
static bool is_second_attempt(const fl_ledger *ledger, const fl_ledger_content *found)
{
    const fl_ledger_request *request = &ledger->request;
    for (int64_t index = request->first;
         fl_ledger_needs_one_run(request) && index < FL_MIN(request->end, found->count); index++)
        if (found->entries[index].name != 0 || found->entries[index].size != 0)
            return true;
    return false;
}

static bool has_work_left(const fl_audit *audit)
{
    int64_t end = audit->end == FL_ENDLESS ? audit->found.count : audit->end;
    for (int64_t index = audit->first; index < end; index++)
        if (index >= audit->found.count || !audit->is_finished[index])
            return true;
    return false;
}

/* Go on with an output that this job has begun. A file that is written again replaces one that equals it. */
static fl_status join(fl_ledger *ledger, fl_audit *audit, fl_error *err)
{
    const fl_ledger_request *request = &ledger->request;
    const fl_ledger_content *found = &audit->found;
    fl_arena *arena = &ledger->environment->arena;
    fl_status status = ledger->site->claim(ledger, request->first, request->end, err);
    if (status != FL_OK)
        return status;
    audit->first = request->first;
    audit->end = request->end;
    audit->is_finished = fl_arena_new(arena, (size_t)found->count, sizeof *audit->is_finished);
    ledger->kept = fl_arena_new(arena, (size_t)found->count, sizeof *ledger->kept);
    status =
        audit->is_finished && ledger->kept ? fl_audit_run(audit, FL_AUDIT_COUNT, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    if (audit->recorded > 0 && !request->is_repeatable && !request->force)
        return refuse(audit, unversioned, err);
    bool trusts_files = ledger->replaces ? fl_may_have_twin(ledger) : fl_ledger_trusts_earlier_runs(request);
    for (int64_t index = 0; index < found->count; index++) {
        audit->is_finished[index] =
            trusts_files && (audit->is_finished[index] || found->entries[index].size == FL_LEFT_OUT);
        /* A skipped row has no name, and is tried again, since its fault may have passed. */
        ledger->kept[index] = audit->is_finished[index] ? found->entries[index].name : 0;
    }
    ledger->known = found->count;
    status = has_work_left(audit) ? fl_output_mark_unfinished(ledger, err) : FL_OK;
    if (status == FL_OK && found->header.version != FL_LEDGER_VERSION)
        status = ledger->site->replace(ledger, NULL, err);
    ledger->has_joined = status == FL_OK;
    /* What looks unfinished may be on its way from a twin, and is overwritten in any case. */
    return status == FL_OK && !fl_may_have_twin(ledger) ? fl_audit_forget(audit, err) : status;
}

static fl_status stage(fl_ledger *ledger, fl_error *err)
{
    fl_audit audit = { ledger, .end = FL_ENDLESS };
    fl_status status = ledger->site->load(ledger, &audit.found, err);
    const fl_ledger_header *found = &audit.found.header;
    if (status == FL_OK && fl_ledger_is_same_output(ledger, found) && !found->swapper &&
        !is_second_attempt(ledger, &audit.found))
        status = join(ledger, &audit, err);
    else if (status == FL_OK && (status = ledger->site->claim(ledger, 0, FL_ENDLESS, err)) == FL_OK)
        status = begin_anew(ledger, err);
    free(audit.found.entries);
    return status;
}

static fl_status open_staging(fl_ledger *old, fl_ledger **out, fl_error *err)
{
    const fl_ledger model = { old->site, old->location, old->environment, old->request, .replaces = old };
    old->site->release(old);
    fl_status status = old->site->open(&model, true, &old->environment->arena, out, err);
    if (status == FL_OK)
        while ((status = stage(*out, err)) == FL_OUTDATED)
            continue;
    return status;
}

/* Without locks, another rank may have begun since the ledger was loaded, and the files may be its own. */
static fl_status check_still_current(const fl_audit *audit, fl_error *err)
{
    fl_ledger *ledger = audit->ledger;
    fl_ledger_content now = { audit->found.header };
    fl_status status = ledger->site->has_locks ? FL_OK : ledger->site->load(ledger, &now, err);
    free(now.entries);
    return status == FL_OK && !fl_ledger_header_equal(&now.header, &audit->found.header) ? FL_OUTDATED
                                                                                         : status;
}

/* The location holds nothing, or another job's files, which stay while the new ones are staged. */
static fl_status take_over(fl_ledger **ledger, fl_audit *audit, fl_error *err)
{
    fl_ledger *old = *ledger;
    fl_status status = old->site->claim(old, 0, FL_ENDLESS, err);
    if (status == FL_OK)
        status = fl_audit_run(audit, FL_AUDIT_COUNT, err);
    if (status != FL_OK)
        return status;
    if (audit->recorded + audit->strangers == 0) {
        /* Or the next rank would take it for this run's, and write there. */
        if (old->request.force)
            old->site->remove_staging(old, NULL);
        status = audit->found.entries ? fl_audit_run(audit, FL_AUDIT_REMOVE_FOLDERS, err) : FL_OK;
        return status == FL_OK ? begin_anew(old, err) : status;
    }
    if ((status = check_still_current(audit, err)) != FL_OK)
        return status;
    const fl_ledger_header *found = &audit->found.header;
    bool is_same_job =
        audit->recorded > 0 && fl_hash_equal(found->job, fl_ledger_header_like(old, found)->job);
    if (!old->request.force)
        return refuse(audit,
                      is_same_job && fl_ledger_is_same_output(old, found) ? unversioned
                      : is_same_job ? "the job's source has changed since it was written"
                                    : "this job did not write it",
                      err);
    if (audit->strangers > 0 && !old->location->owns)
        fl_warn(old->environment,
                "'%s' holds files that feedline did not write; those not overwritten will stay",
                old->location->folder);
    return open_staging(old, ledger, err);
}

/*
 * Locking makes the ledger, and a refused job must leave none behind, so strangers are looked for first. They
 * may be another rank's new files, but then its ledger exists by now.
 */
static fl_status refuse_strangers(fl_ledger *ledger, fl_error *err)
{
    const char *name = ledger->location->ledger_name;
    fl_audit audit = { ledger };
    bool has_ledger;
    fl_status status = ledger->site->has(ledger, name, &has_ledger, err);
    if (status == FL_OK && !has_ledger)
        status = fl_audit_run(&audit, FL_AUDIT_VERIFY, err);
    if (status != FL_OK || audit.strangers == 0)
        return status;
    status = ledger->site->has(ledger, name, &has_ledger, err);
    return status == FL_OK && !has_ledger ? refuse(&audit, "this job did not write it", err) : status;
}

/* A function's files may differ, so `force` stages them, unless other ranks have begun in the open. */
static fl_status needs_staging(fl_ledger *ledger, bool *out, fl_error *err)
{
    bool is_replacing = false, is_unfinished = true;
    fl_status status = FL_OK;
    if (ledger->request.force && !ledger->request.is_proven) {
        char staged[2 * sizeof(fl_phrase)];
        snprintf(staged, sizeof staged, "%s/%s", fl_staging_name(ledger->location).text,
                 ledger->location->ledger_name);
        status = ledger->site->has(ledger, staged, &is_replacing, err);
        if (status == FL_OK)
            status = ledger->site->has(ledger, fl_unfinished_mark_name(ledger->location).text, &is_unfinished,
                                       err);
    }
    *out = is_replacing || !is_unfinished;
    return status;
}

static fl_status decide(fl_ledger **out, fl_error *err)
{
    fl_ledger *ledger = *out;
    fl_audit audit = { ledger, .end = FL_ENDLESS };
    bool is_staged = false;
    fl_status status = ledger->site->load(ledger, &audit.found, err);
    if (status == FL_OK)
        status = check_rank(ledger, &audit.found, err);
    if (status == FL_OK)
        status = needs_staging(ledger, &is_staged, err);
    if (status == FL_OK && fl_ledger_is_same_output(ledger, &audit.found.header) && !is_staged &&
        !is_second_attempt(ledger, &audit.found))
        status = join(ledger, &audit, err);
    else if (status == FL_OK)
        status = take_over(out, &audit, err);
    free(audit.found.entries);
    return status;
}

fl_status fl_output_start(const fl_output_location *location, const fl_ledger_request *request,
                          fl_environment *environment, fl_ledger **out, fl_error *err)
{
    const fl_site *site = fl_site_of(location);
    fl_status status = site->open(&(fl_ledger){ site, location, environment, *request }, true,
                                  &environment->arena, out, err);
    if (status == FL_OK && site->has_locks && !request->force)
        status = refuse_strangers(*out, err);
    if (status == FL_OK)
        status = site->lock(*out, err);
    if (status != FL_OK)
        return status;
    fl_ledger *shown = *out;
    while ((status = decide(out, err)) == FL_OUTDATED)
        continue;
    if (status == FL_OK)
        status = fl_output_note_attempt(*out, err);
    site->unlock(shown);
    return status;
}
