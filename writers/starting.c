#include "writers/starting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "writers/audit.h"
#include "writers/finishing.h"

static const char unversioned[] = "a function with no version may have given other rows then";

fl_status fl_output_list_files(const fl_output_location *location, fl_overwrites *overwrites, fl_error *err)
{
    fl_ledger ledger = { location, .folder_fd = open(location->folder, O_PATH | O_DIRECTORY | O_CLOEXEC) };
    if (ledger.folder_fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? FL_OK : fl_ledger_status(&ledger, "", errno, err);
    fl_audit audit = { &ledger, .end = FL_ENDLESS, .overwrites = overwrites,
                       .writer = fl_overwrites_name(overwrites, "the output in '%s'", location->folder) };
    ledger.fd =
        openat(ledger.folder_fd, location->ledger_name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    int number = ledger.fd >= 0 ? fl_ledger_load(&ledger, &audit.found) : errno == ENOENT ? 0 : errno;
    if (number == 0)
        number = fl_audit_run(&audit, FL_AUDIT_LIST);
    free(audit.found.entries);
    if (ledger.fd >= 0)
        close(ledger.fd);
    close(ledger.folder_fd);
    return fl_ledger_status(&ledger, NULL, number, err);
}

static fl_status refuse(const fl_audit *audit, const char *reason, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "'%s%s' exists, and %s; choose another path, or overwrite it with --force (`force: true`)",
                   fl_location_prefix(audit->ledger->location).message, audit->example, reason);
}

/* What this request's header would be in a ledger of that version. */
static const fl_ledger_header *header_like(const fl_ledger *ledger, const fl_ledger_header *found)
{
    return found->version == 1 ? &ledger->request.first_version : &ledger->request.header;
}

static bool is_same_output(const fl_ledger *ledger, const fl_ledger_header *found)
{
    const fl_ledger_header *own = header_like(ledger, found);
    return found->version > 0 && fl_hash_equal(found->job, own->job) &&
           fl_hash_equal(found->source, own->source);
}

static fl_status check_rank(const fl_ledger *ledger, const fl_ledger_content *found, fl_error *err)
{
    const fl_ledger_header *own = &ledger->request.header, *other = &found->header;
    if (other->ranks < 2 || other->ranks != own->ranks || other->rank == own->rank ||
        (is_same_output(ledger, other) && ledger->request.is_repeatable))
        return FL_OK;
    return fl_fail(
        err, FL_ERR_IO,
        "rank %d of %d has written its own rows in '%s', and this is rank %d; give each a path of its own, "
        "or let them share one with `shard: auto`. To start again, remove the files and '%s'",
        other->rank, other->ranks, ledger->location->folder, own->rank, ledger->location->ledger_name);
}

/* The caller holds all the entries, and nothing in the folder is worth keeping. */
static fl_status begin_anew(fl_ledger *ledger, fl_audit *audit, fl_error *err)
{
    int number = fl_audit_run(audit, FL_AUDIT_REMOVE_ALL);
    fl_status status =
        number == 0 ? fl_output_mark_unfinished(ledger, err) : fl_ledger_status(ledger, NULL, number, err);
    if (status == FL_OK)
        status = fl_ledger_status(
            ledger, NULL, fl_ledger_replace(ledger, &(fl_ledger_content){ ledger->request.header }), err);
    fl_ledger_unlock_entries(ledger);
    fl_ledger_lock_entries(ledger, ledger->request.first, ledger->request.end);
    return status;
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
static fl_status join(fl_ledger *ledger, fl_audit *audit, fl_arena *arena, fl_error *err)
{
    const fl_ledger_request *request = &ledger->request;
    if (!fl_ledger_lock_entries(ledger, request->first, request->end))
        return fl_ledger_refuse_busy(ledger, err);
    audit->first = request->first;
    audit->end = request->end;
    audit->is_finished = fl_arena_new(arena, (size_t)audit->found.count, sizeof *audit->is_finished);
    int number = audit->is_finished ? fl_audit_run(audit, FL_AUDIT_COUNT) : ENOMEM;
    if (number != 0)
        return fl_ledger_status(ledger, NULL, number, err);
    if (audit->recorded > 0 && !request->is_repeatable && !request->force)
        return refuse(audit, unversioned, err);
    bool trusts_files = !ledger->replaces && fl_ledger_trusts_earlier_runs(request);
    for (int64_t index = 0; index < audit->found.count; index++)
        audit->is_finished[index] =
            trusts_files && (audit->is_finished[index] || audit->found.entries[index].size == FL_LEFT_OUT);
    fl_status status = has_work_left(audit) ? fl_output_mark_unfinished(ledger, err) : FL_OK;
    if (status != FL_OK)
        return status;
    number = fl_audit_forget(audit);
    /* A skipped row is tried again, since its fault may have passed. */
    for (int64_t index = 0; index < audit->found.count; index++)
        audit->is_finished[index] &= audit->found.entries[index].name != 0;
    if (request->resumes && !request->force) {
        ledger->is_finished = audit->is_finished;
        ledger->known = audit->found.count;
    }
    if (number == 0 && audit->found.header.version != FL_LEDGER_VERSION)
        number = fl_ledger_write_header(ledger, &request->header);
    return fl_ledger_status(ledger, NULL, number, err);
}

static void close_ledger(void *object)
{
    fl_ledger *ledger = object;
    /* A forked child would otherwise keep the locks. */
    if (ledger->fd >= 0) {
        fl_ledger_unlock_entries(ledger);
        fl_ledger_unlock_header(ledger);
        close(ledger->fd);
    }
    if (ledger->parent[0])
        close(ledger->parent_fd);
    close(ledger->folder_fd);
}

/* It takes over the folder's descriptor, even if it fails. */
static fl_status create_ledger(fl_ledger model, fl_arena *arena, fl_ledger **out, fl_error *err)
{
    if (!(*out = fl_arena_new(arena, 1, sizeof **out))) {
        close(model.folder_fd);
        return fl_fail_memory(err);
    }
    **out = model;
    (*out)->fd = -1;
    return fl_arena_on_free(arena, close_ledger, *out, err);
}

static fl_status open_staging(fl_ledger *old, fl_arena *arena, fl_ledger **out, fl_error *err)
{
    fl_phrase name = fl_staging_name(old->location);
    int folder_fd = fl_dir_open(old->folder_fd, name.text, true);
    if (folder_fd < 0)
        return fl_ledger_status(old, name.text, errno, err);
    fl_status status = create_ledger((fl_ledger){ old->location, old->request, folder_fd, .replaces = old },
                                     arena, out, err);
    if (status != FL_OK)
        return status;
    fl_ledger *ledger = *out;
    ledger->fd =
        openat(folder_fd, old->location->ledger_name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    fl_audit audit = { ledger, .end = FL_ENDLESS };
    status =
        fl_ledger_status(ledger, NULL, ledger->fd < 0 ? errno : fl_ledger_load(ledger, &audit.found), err);
    if (status == FL_OK && is_same_output(ledger, &audit.found.header) &&
        !is_second_attempt(ledger, &audit.found))
        status = join(ledger, &audit, arena, err);
    else if (status == FL_OK && !fl_ledger_lock_entries(ledger, 0, FL_ENDLESS))
        status = fl_ledger_refuse_busy(ledger, err);
    else if (status == FL_OK &&
             (status = fl_ledger_status(ledger, NULL, fl_dir_empty(folder_fd, old->location->ledger_name),
                                        err)) == FL_OK)
        status = begin_anew(ledger, &audit, err);
    free(audit.found.entries);
    return status;
}

/* The location holds nothing, or another job's files, which stay while the new ones are staged. */
static fl_status take_over(fl_ledger **ledger, fl_audit *audit, fl_environment *environment, fl_error *err)
{
    fl_ledger *old = *ledger;
    if (!fl_ledger_lock_entries(old, 0, FL_ENDLESS))
        return fl_ledger_refuse_busy(old, err);
    int number = fl_audit_run(audit, FL_AUDIT_COUNT);
    if (number != 0)
        return fl_ledger_status(old, NULL, number, err);
    if (audit->recorded + audit->strangers == 0)
        return begin_anew(old, audit, err);
    const fl_ledger_header *found = &audit->found.header;
    bool is_same_job = audit->recorded > 0 && fl_hash_equal(found->job, header_like(old, found)->job);
    if (!old->request.force)
        return refuse(audit,
                      is_same_job && is_same_output(old, found) ? unversioned
                      : is_same_job ? "the job's source has changed since it was written"
                                    : "this job did not write it",
                      err);
    if (audit->strangers > 0 && !old->location->owns)
        fl_warn(environment, "'%s' holds files that feedline did not write; those not overwritten will stay",
                old->location->folder);
    fl_ledger_unlock_entries(old);
    return open_staging(old, &environment->arena, ledger, err);
}

/*
 * A refused job must leave no ledger behind, so none is created beside strangers. They may be another rank's
 * new files, but then its ledger exists too.
 */
static fl_status open_file(fl_ledger *ledger, fl_error *err)
{
    const char *name = ledger->location->ledger_name;
    fl_audit audit = { ledger };
    bool is_new = faccessat(ledger->folder_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0;
    int number = is_new && !ledger->request.force ? fl_audit_run(&audit, FL_AUDIT_COUNT) : 0;
    if (number != 0)
        return fl_ledger_status(ledger, "", number, err);
    int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC | (audit.strangers > 0 ? 0 : O_CREAT);
    ledger->fd = openat(ledger->folder_fd, name, flags, 0666);
    if (ledger->fd < 0 && errno == ENOENT && audit.strangers > 0)
        return refuse(&audit, "this job did not write it", err);
    return fl_ledger_status(ledger, NULL, ledger->fd < 0 ? errno : 0, err);
}

fl_status fl_output_start(const fl_output_location *location, const fl_ledger_request *request,
                          fl_environment *environment, fl_ledger **out, fl_error *err)
{
    int number = fl_make_directories(location->folder, 0777);
    fl_ledger model = { location, *request,
                        number ? -1 : open(location->folder, O_PATH | O_DIRECTORY | O_CLOEXEC) };
    if (model.folder_fd < 0)
        return fl_ledger_status(&model, "", number ? number : errno, err);
    fl_status status = create_ledger(model, &environment->arena, out, err);
    if (status == FL_OK)
        status = open_file(*out, err);
    if (status != FL_OK)
        return status;

    fl_ledger *ledger = *out;
    fl_ledger_lock_header(ledger);
    fl_audit audit = { ledger, .end = FL_ENDLESS };
    status = fl_ledger_status(ledger, NULL, fl_ledger_load(ledger, &audit.found), err);
    if (status == FL_OK)
        status = check_rank(ledger, &audit.found, err);
    bool is_replacing = faccessat(ledger->folder_fd, fl_staging_name(location).text, F_OK, 0) == 0;
    bool may_differ =
        is_second_attempt(ledger, &audit.found) ||
        (request->force && !request->is_proven && (is_replacing || !fl_output_is_unfinished(ledger)));
    if (status == FL_OK && is_same_output(ledger, &audit.found.header) && !may_differ)
        status = join(ledger, &audit, &environment->arena, err);
    else if (status == FL_OK)
        status = take_over(out, &audit, environment, err);
    if (status == FL_OK)
        status = fl_ledger_status(*out, NULL, fl_ledger_note_attempt(*out), err);
    fl_ledger_unlock_header(ledger);
    free(audit.found.entries);
    return status;
}
