#include "writers/bucket/bucket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "storage/changes.h"
#include "writers/bucket/claims.h"
#include "writers/bucket/names.h"
#include "writers/bucket/sender.h"
#include "writers/bucket/swap.h"
#include "writers/bucket/transfer.h"

/* A bucket has no empty folders, so one holds this. */
#define FOLDER_KEEPER "/" FL_FOLDER_LEDGER_NAME ".empty"

/* A file up to this size waits in memory, where it needs no descriptor. */
#define SMALL_FILE_BYTES (1 << 20)

typedef struct bucket_ledger {
    fl_ledger ledger;
    fl_journal journal;
    fl_sender sender;
    fl_url real, prefix; /* Of the root. */
    fl_name_set names;   /* As of the last walk, with this process's files since. */
    bool has_claim, has_checked_claim;
    uint64_t stashed, unstashed;
} bucket_ledger;

static bucket_ledger *own(fl_ledger *ledger)
{
    return (bucket_ledger *)ledger;
}

/* All that follows it may use the journal. */
static fl_status settle(fl_ledger *ledger, fl_error *err)
{
    return fl_sender_wait(&own(ledger)->sender, FL_ALL_SENT, -1, err);
}

/* Each generation stages its files apart, so that a new one has nothing to remove first. */
static void find_root(bucket_ledger *self)
{
    const fl_journal *journal = &self->journal;
    const uint64_t numbers[] = { journal->header.generation, fl_job_number(&journal->header) };
    self->real = fl_url_of_numbers(journal->folder, numbers, self->ledger.replaces ? 2 : 0);
    if (!self->ledger.replaces)
        self->real.text[strlen(self->real.text) - 1] = '\0';
    self->prefix = fl_url_in(self->real.text, "/");
}

static fl_url stash_url(const bucket_ledger *self, uint64_t number)
{
    return fl_url_of_numbers(fl_url_in(self->journal.work, FL_STASHES_FOLDER).text,
                             (const uint64_t[]){ self->journal.token, number }, 2);
}

static void remove_own_objects(void *argument, fl_environment *environment)
{
    bucket_ledger *self = argument;
    fl_claim_remove(&self->journal, environment);
    while (self->unstashed < self->stashed &&
           fl_object_remove(environment, stash_url(self, self->unstashed).text, &(fl_error){ 0 }) == FL_OK)
        self->unstashed++;
    /* What it sent while the output was being swapped in, unless the other process has yet to tidy up. */
    if (self->journal.is_overtaken) {
        fl_ledger *old = self->ledger.replaces;
        fl_environment *jobs = old->environment;
        old->environment = self->ledger.environment = environment;
        self->journal.header = (fl_ledger_header){ 0 };
        fl_swap_remove_staging(&own(old)->journal, &self->journal);
        old->environment = self->ledger.environment = jobs;
    }
}

static void bucket_release(fl_ledger *ledger)
{
    bucket_ledger *self = own(ledger);
    if (self->has_claim)
        fl_tidy_up(remove_own_objects, self);
    self->has_claim = self->has_checked_claim = false;
}

static void close_ledger(void *object)
{
    bucket_ledger *self = object;
    fl_sender_free(&self->sender);
    bucket_release(&self->ledger);
    fl_journal_free(&self->journal);
    fl_name_set_empty(&self->names);
}

static fl_status check_folder(const char *folder, const fl_store **store, fl_error *err)
{
    fl_status status = fl_store_of(folder, store, err);
    if (status == FL_OK && !((*store)->put && (*store)->remove))
        return fl_fail(err, FL_ERR_JOB, "'%.*s://' can only be read; write to a bucket, or to a local path",
                       (int)strcspn(folder, ":"), folder);
    if (status == FL_OK && !strstr(folder, "://")[strlen("://")])
        return fl_fail(err, FL_ERR_JOB, "`path` needs a bucket and a name in it, as '%sbucket/out/train' has",
                       folder);
    return status;
}

static fl_status bucket_open(const fl_ledger *model, bool writes, fl_arena *arena, fl_ledger **out,
                             fl_error *err)
{
    const fl_output_location *location = model->location;
    const fl_store *store;
    char real[PATH_MAX];
    fl_status status = check_folder(location->folder, &store, err);
    if (status != FL_OK || (status = fl_real_name(location->folder, real, err)) != FL_OK)
        return status;
    bucket_ledger *self = fl_arena_new(arena, 1, sizeof *self);
    const char *folder = model->replaces
                             ? fl_arena_printf(arena, "%s/%s/", real, fl_staging_name(location).text)
                             : fl_arena_printf(arena, "%s/", real);
    if (!self || !folder)
        return fl_fail_memory(err);
    self->ledger = *model;
    self->ledger.root = (fl_root){ store, -1, self->real.text, self->prefix.text };
    self->ledger.scratch = fl_arena_printf(arena, "%s", fl_scratch_folder());
    self->journal =
        (fl_journal){ &self->ledger, folder,
                      fl_arena_printf(arena, "%s%s" FL_WORK_SUFFIX, folder, location->ledger_name),
                      fl_arena_printf(arena, "%s%s", folder, location->ledger_name) };
    if (arena->failed)
        return fl_fail_memory(err);
    if (writes && (status = fl_ledger_draw_token(&self->ledger, err)) != FL_OK)
        return status;
    self->journal.token = self->ledger.token | 1;
    find_root(self);
    fl_sender_init(&self->sender, &self->journal);
    *out = &self->ledger;
    return fl_arena_on_free(arena, close_ledger, self, err);
}

static fl_status bucket_load(fl_ledger *ledger, fl_ledger_content *out, fl_error *err)
{
    const fl_journal *journal = &own(ledger)->journal;
    *out = (fl_ledger_content){ 0 };
    fl_status status = settle(ledger, err);
    if (status == FL_OK)
        status = fl_journal_load(&own(ledger)->journal, err);
    if (status != FL_OK || journal->is_overtaken || journal->header.version == 0)
        return status;
    if (!ledger->has_joined)
        find_root(own(ledger));
    size_t count = journal->entries.size / sizeof *out->entries;
    fl_ledger_entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries)
        return fl_fail_memory(err);
    if (count > 0)
        memcpy(entries, journal->entries.bytes, journal->entries.size);
    *out = (fl_ledger_content){ journal->header, entries, (int64_t)count };
    return FL_OK;
}

static fl_status bucket_record(fl_ledger *ledger, int64_t index, const fl_ledger_entry *entry, fl_error *err)
{
    return fl_sender_add(&own(ledger)->sender, (fl_parcel){ true, { index, *entry }, .fd = -1 }, err);
}

static fl_status bucket_replace(fl_ledger *ledger, const fl_ledger_content *content, fl_error *err)
{
    bucket_ledger *self = own(ledger);
    fl_buffer *entries = &self->journal.entries;
    if (content) {
        entries->size = 0;
        if (!fl_buffer_append(entries, content->entries, (size_t)content->count * sizeof *content->entries))
            return fl_fail_memory(err);
    }
    fl_status status = fl_journal_begin(&self->journal, ledger->request.header, err);
    find_root(self);
    return status;
}

/* The claim is always the request's, and holds however the ledger changes. */
static fl_status bucket_claim(fl_ledger *ledger, int64_t first, int64_t end, fl_error *err)
{
    bucket_ledger *self = own(ledger);
    self->has_claim = true;
    fl_status status = self->has_checked_claim ? FL_OK : fl_claim_make(&self->journal, err);
    self->has_checked_claim = status == FL_OK;
    return status;
}

/* Whoever swaps the staged files in removes the claims too, but changes the header first. */
static bool bucket_is_alone(fl_ledger *ledger)
{
    const fl_journal *journal = &own(ledger)->journal;
    bool is_current;
    return fl_claim_is_alone(journal) &&
           fl_journal_is_current(journal, &is_current, &(fl_error){ 0 }) == FL_OK && is_current;
}

/* A ledger that has been folded gets its journal now, so that no task need ever change the header. */
static fl_status bucket_convene(fl_ledger *ledger, fl_error *err)
{
    fl_journal *journal = &own(ledger)->journal;
    fl_status status = settle(ledger, err);
    while (status == FL_OK && journal->header.generation == 0)
        if ((status = fl_journal_begin(journal, journal->header, err)) == FL_OUTDATED)
            status = fl_journal_load(journal, err);
    return status;
}

static fl_status bucket_is_convened(fl_ledger *task, bool *is_convened, fl_error *err)
{
    const fl_journal *journal = &own(task)->journal;
    *is_convened = journal->header.generation != 0 && !journal->header.swapper;
    return *is_convened ? fl_claim_is_held(journal, is_convened, err) : FL_OK;
}

static bool is_keeper(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && strcmp(slash, FOLDER_KEEPER) == 0;
}

static fl_status bucket_walk(fl_ledger *ledger, fl_site_visitor visit, void *argument, fl_error *err)
{
    bucket_ledger *self = own(ledger);
    fl_found_objects found = { 0 };
    fl_status status = settle(ledger, err);
    if (status == FL_OK)
        status = fl_objects_list(ledger->environment, ledger->root.prefix,
                                 ledger->location->owns ? FL_NO_FOLDERS : FL_VISIBLE_FOLDERS, &found, err);
    fl_name_set_empty(&self->names);
    size_t unwanted = 0;
    for (size_t i = 0; i < found.count && status == FL_OK; i++) {
        const fl_found_object each = found.items[i];
        fl_url path = fl_url_in("", each.path);
        bool is_folder = is_keeper(path.text);
        if (is_folder)
            *strrchr(path.text, '/') = '\0';
        if (visit(argument, &(fl_site_entry){ path.text, is_folder, each.size }))
            found.items[unwanted++] = each;
        else if (!fl_name_set_add(&self->names, each.path))
            status = fl_fail_memory(err);
    }
    if (status == FL_OK)
        status = fl_objects_remove(ledger->environment, ledger->root.prefix, found.items, unwanted, err);
    for (size_t i = found.folder_count; status == FL_OK && i-- > 0;) {
        fl_url path = fl_url_in("", found.folders[i]);
        path.text[strlen(path.text) - 1] = '\0';
        if (visit(argument, &(fl_site_entry){ path.text, true }))
            fl_folder_prune(ledger->root.store, ledger->environment,
                            fl_url_in(ledger->root.prefix, found.folders[i]).text);
    }
    fl_arena_free(&found.arena);
    return status;
}

static fl_status bucket_has(fl_ledger *ledger, const char *path, bool *is_there, fl_error *err)
{
    if (*path == '.')
        return fl_object_exists(ledger->environment, fl_url_in(ledger->root.prefix, path).text, is_there,
                                err);
    *is_there = fl_name_set_has(&own(ledger)->names, path);
    return FL_OK;
}

static fl_status bucket_remove(fl_ledger *ledger, const char *path, fl_error *err)
{
    fl_status status = settle(ledger, err);
    return status == FL_OK
               ? fl_object_remove(ledger->environment, fl_url_in(ledger->root.prefix, path).text, err)
               : status;
}

static fl_status bucket_make_folder(fl_ledger *ledger, const char *name, fl_error *err)
{
    const fl_url keeper = fl_url_in(fl_url_in(ledger->root.prefix, name).text, FOLDER_KEEPER);
    return fl_name_set_has(&own(ledger)->names, name)
               ? FL_OK
               : fl_sender_add(&own(ledger)->sender, (fl_parcel){ .url = keeper.text, .fd = -1 }, err);
}

static fl_status bucket_begin(fl_ledger *ledger, fl_draft_file *file, fl_error *err)
{
    file->fd = fl_scratch_open(ledger->scratch);
    return fl_ledger_status(ledger, file->path, file->fd < 0 ? errno : 0, err);
}

static fl_status bucket_commit(fl_ledger *ledger, const fl_draft_file *file, const fl_ledger_entry *entry,
                               fl_error *err)
{
    const fl_url url = fl_url_in(ledger->root.prefix, file->path);
    fl_parcel parcel = { entry != NULL,
                         { file->index, entry ? *entry : (fl_ledger_entry){ 0 } },
                         url.text,
                         file->fd,
                         .size = file->size };
    bool is_small = file->size <= SMALL_FILE_BYTES;
    fl_status status = fl_name_set_add(&own(ledger)->names, file->path) &&
                               (!is_small || (parcel.bytes = calloc(file->size + 1, 1)))
                           ? FL_OK
                           : fl_fail_memory(err);
    if (status == FL_OK && is_small)
        status = fl_ledger_status(ledger, file->path,
                                  fl_read_at(file->fd, parcel.bytes, file->size, 0, &(size_t){ 0 }), err);
    if (status != FL_OK || is_small) {
        close(file->fd);
        parcel.fd = -1;
    }
    if (status == FL_OK)
        return fl_sender_add(&own(ledger)->sender, parcel, err);
    free(parcel.bytes);
    return status;
}

static void bucket_discard(fl_ledger *ledger, const fl_draft_file *file)
{
    close(file->fd);
}

static fl_status bucket_elect(fl_ledger *staged, fl_error *err)
{
    fl_journal *journal = &own(staged)->journal;
    fl_ledger_header header = journal->header;
    header.swapper = journal->token;
    fl_status status = fl_journal_store(journal, header, err);
    if (status == FL_OUTDATED && (status = fl_journal_load(journal, err)) == FL_OK)
        return journal->is_overtaken ? FL_END : fl_ledger_refuse_busy(staged, err);
    return status;
}

static fl_status bucket_prepare_swap(fl_ledger *staged, fl_error *err)
{
    return fl_swap_disown(&own(staged->replaces)->journal, err);
}

static fl_status bucket_move_in(fl_ledger *staged, fl_error *err)
{
    return fl_swap_copy(&own(staged)->journal, &own(staged->replaces)->journal, err);
}

static void bucket_remove_staging(fl_ledger *old, fl_ledger *staged)
{
    fl_swap_remove_staging(&own(old)->journal, staged ? &own(staged)->journal : NULL);
}

static fl_status bucket_conclude(fl_ledger *ledger, fl_error *err)
{
    return fl_swap_conclude(&own(ledger)->journal, err);
}

static fl_status bucket_wait(fl_ledger *ledger, fl_backlog until, int64_t milliseconds, fl_error *err)
{
    return fl_sender_wait(&own(ledger)->sender, until, milliseconds, err);
}

static fl_status bucket_make_room(fl_ledger *ledger, size_t size, fl_error *err)
{
    return fl_sender_make_room(&own(ledger)->sender, size, err);
}

static fl_status bucket_stash(fl_ledger *ledger, fl_buffer *bytes, fl_error *err)
{
    bucket_ledger *self = own(ledger);
    const fl_url url = stash_url(self, self->stashed++);
    const fl_parcel parcel = { .url = url.text, .fd = -1, .bytes = bytes->bytes, .size = bytes->size };
    *bytes = (fl_buffer){ 0 };
    return fl_sender_add(&self->sender, parcel, err);
}

static fl_status bucket_unstash(fl_ledger *ledger, fl_buffer *bytes, fl_error *err)
{
    bucket_ledger *self = own(ledger);
    const fl_url url = stash_url(self, self->unstashed);
    struct iovec fetched = { 0 };
    fl_status status = self->unstashed == 0 ? settle(ledger, err) : FL_OK;
    if (status == FL_OK)
        status = fl_cannot("read", url.text,
                           fl_fetch((fl_path){ ledger->environment, url.text }, &fetched, err), err);
    free(bytes->bytes);
    *bytes = (fl_buffer){ fetched.iov_base, fetched.iov_len, fetched.iov_len };
    if (status == FL_OK)
        status = fetched.iov_base ? fl_object_remove(ledger->environment, url.text, err)
                                  : fl_journal_refuse_taken(&self->journal, err);
    self->unstashed += status == FL_OK;
    return status;
}

/* Conditional writes take the place of a lock. */
static fl_status bucket_lock(fl_ledger *ledger, fl_error *err)
{
    return FL_OK;
}

static void bucket_unlock(fl_ledger *ledger)
{
}

const fl_site fl_site_bucket = {
    .open = bucket_open,
    .lock = bucket_lock,
    .unlock = bucket_unlock,
    .load = bucket_load,
    .record = bucket_record,
    .replace = bucket_replace,
    .claim = bucket_claim,
    .is_alone = bucket_is_alone,
    .release = bucket_release,
    .walk = bucket_walk,
    .has = bucket_has,
    .remove = bucket_remove,
    .make_folder = bucket_make_folder,
    .begin = bucket_begin,
    .commit = bucket_commit,
    .discard = bucket_discard,
    .prepare_swap = bucket_prepare_swap,
    .move_in = bucket_move_in,
    .remove_staging = bucket_remove_staging,
    .convene = bucket_convene,
    .is_convened = bucket_is_convened,
    .elect = bucket_elect,
    .conclude = bucket_conclude,
    .wait = bucket_wait,
    .make_room = bucket_make_room,
    .stash = bucket_stash,
    .unstash = bucket_unstash,
};
