#include "model/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/value.h"
#include "model/findings.h"

/* A saved snapshot is this, with its version in the last byte, and then the findings. */
static const char magic[8] = { 'F', 'L', 'F', 'O', 'U', 'N', 'D', 1 };

typedef struct content {
    fl_environment environment;
    fl_lister list;
    void *listing;
    fl_value warnings; /* A list of texts. */
    fl_findings findings;
} content;

/* It has no lock, which a fork could leave held. Plans that fill it at the same time use the first one's. */
struct fl_snapshot {
    atomic_int holders;
    content
        *_Atomic contents[2];  /* The second is for jobs that write, if a source then reads more exactly. */
    _Atomic uint64_t identity; /* 0 until a reader has been checked. */
    struct {
        _Atomic uint64_t key;
        atomic_uint word;
    } memos[16];
    struct iovec given; /* Another process's findings. */
};

fl_status fl_snapshot_create(fl_snapshot **out, fl_error *err)
{
    if (!(*out = calloc(1, sizeof **out)))
        return fl_fail_memory(err);
    (*out)->holders = 1;
    return FL_OK;
}

fl_status fl_snapshot_save(const fl_snapshot *snapshot, void **bytes, size_t *size, fl_error *err)
{
    const content *kept = snapshot->contents[1] ? snapshot->contents[1] : snapshot->contents[0];
    size_t found = kept ? fl_findings_print(&kept->findings, NULL) : snapshot->given.iov_len;
    *size = found > 0 ? sizeof magic + found : 0;
    uint8_t *out = *bytes = calloc(*size + 1, 1);
    if (!out)
        return fl_fail_memory(err);
    if (found == 0)
        return FL_OK;
    memcpy(out, magic, sizeof magic);
    if (kept)
        fl_findings_print(&kept->findings, out + sizeof magic);
    else
        memcpy(out + sizeof magic, snapshot->given.iov_base, found);
    return FL_OK;
}

fl_status fl_snapshot_load(const void *bytes, size_t size, fl_snapshot **out, fl_error *err)
{
    *out = NULL;
    if (size == 0)
        return fl_snapshot_create(out, err);
    if (size <= sizeof magic || memcmp(bytes, magic, sizeof magic) != 0)
        return fl_fail(err, FL_ERR_USAGE,
                       "this is no snapshot that this release has saved; install the same feedline on every "
                       "machine");
    struct iovec given = { malloc(size - sizeof magic), size - sizeof magic };
    fl_status status = given.iov_base ? fl_snapshot_create(out, err) : fl_fail_memory(err);
    if (status != FL_OK) {
        free(given.iov_base);
        return status;
    }
    memcpy(given.iov_base, (const char *)bytes + sizeof magic, given.iov_len);
    (*out)->given = given;
    return FL_OK;
}

static void free_content(content *self)
{
    if (self)
        fl_environment_free(&self->environment);
    free(self);
}

void fl_snapshot_free(fl_snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->holders, 1) > 1)
        return;
    for (size_t i = 0; i < FL_COUNT_OF(snapshot->contents); i++)
        free_content(snapshot->contents[i]);
    free(snapshot->given.iov_base);
    free(snapshot);
}

static void release(void *snapshot)
{
    fl_snapshot_free(snapshot);
}

fl_status fl_snapshots_add(fl_snapshots *list, fl_snapshot *snapshot, fl_arena *arena, fl_error *err)
{
    fl_snapshot **items = fl_arena_grow(arena, list->items, (size_t)list->count, sizeof(fl_snapshot *));
    if (!items)
        return fl_fail_memory(err);
    list->items = items;
    snapshot->holders++;
    fl_status status = fl_arena_on_free(arena, release, snapshot, err);
    if (status == FL_OK)
        list->items[list->count++] = snapshot;
    return status;
}

static void keep_warning(const char *message, void *user)
{
    content *self = user;
    fl_value_add_text(&self->environment.arena, &self->warnings, NULL, message);
}

/* The plan that makes a listing has paid for it. It lent its notes, and goes on with what was added to them.
 */
static void take_over_use(fl_storage_use *plans, struct fl_store_note *lent, fl_storage_use *listings)
{
    atomic_compare_exchange_strong(&plans->notes, &lent, atomic_exchange(&listings->notes, NULL));
    plans->requests += listings->requests;
    plans->bytes += listings->bytes;
    plans->retries += listings->retries;
    if (listings->last_outage)
        plans->last_outage = listings->last_outage;
    if (listings->folders)
        listings->free_folders(atomic_exchange(&listings->folders, NULL));
}

fl_status fl_snapshot_list(fl_environment *environment, fl_writing writing, size_t size, fl_lister list,
                           const void *request, const void **out, bool *is_old, fl_error *err)
{
    content *_Atomic *place = &environment->snapshot->contents[writing != FL_WRITES_NOTHING];
    content *kept = *place;
    *is_old = kept != NULL;
    if (!kept) {
        content *made = calloc(1, sizeof *made);
        if (!made)
            return fl_fail_memory(err);
        *made = (content){ { .workers = environment->workers, .writing = writing }, list };
        made->findings.given = environment->snapshot->given;
        made->environment.findings = &made->findings;
        struct fl_store_note *lent = environment->storage.notes;
        made->environment.storage.notes = lent;
        made->listing = fl_arena_new(&made->environment.arena, 1, size);
        fl_status status =
            made->listing ? list(made->listing, request, &made->environment, err) : fl_fail_memory(err);
        fl_deliver_warnings(&made->environment, keep_warning, made);
        take_over_use(&environment->storage, lent, &made->environment.storage);
        *is_old = status == FL_OK && !atomic_compare_exchange_strong(place, &kept, made);
        if (status != FL_OK || *is_old)
            free_content(made);
        if (status != FL_OK)
            return status;
        kept = *is_old ? kept : made;
    }
    if (kept->list != list)
        return fl_fail(err, FL_ERR_USAGE, "its snapshot is that of another kind of source");
    FL_EACH (warning, &kept->warnings)
        fl_warn(environment, "%s", warning->text);
    *out = kept->listing;
    return FL_OK;
}

fl_status fl_snapshot_check(fl_snapshot *snapshot, const fl_source *reader, fl_error *err)
{
    fl_hash hash = { 0 };
    fl_source_identity(reader, FL_IDENTITY_LISTING, &hash);
    uint64_t first = 0, now = hash.low | 1;
    if (atomic_compare_exchange_strong(&snapshot->identity, &first, now) || first == now)
        return FL_OK;
    return fl_fail(err, FL_ERR_IO,
                   "its files have been written anew since the dataset listed them, so its length and its "
                   "saved states no longer hold; make the dataset again");
}

atomic_uint *fl_snapshot_memo(fl_snapshot *snapshot, uint64_t key)
{
    for (size_t i = 0; i < FL_COUNT_OF(snapshot->memos); i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&snapshot->memos[i].key, &found, key) || found == key)
            return &snapshot->memos[i].word;
    }
    return NULL;
}
