#include "writers/draft.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "formats/companions.h"

enum {
    WRITE_BYTES = 64 << 10
};

fl_status fl_draft_open(fl_draft *draft, fl_ledger *ledger, int64_t index, const char *path, fl_error *err)
{
    if (draft->ledger)
        return FL_OK;
    fl_draft_file file = { index, path };
    fl_status status = ledger->site->begin(ledger, &file, err);
    if (status == FL_OK)
        *draft = (fl_draft){ ledger, file };
    return status;
}

static fl_status store(const fl_draft *draft, const void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    fl_ledger *ledger = draft->ledger;
    fl_status status =
        ledger->site->make_room && size > 0 ? ledger->site->make_room(ledger, size, err) : FL_OK;
    return status == FL_OK ? fl_ledger_status(ledger, draft->file.path,
                                              fl_write_at(draft->file.fd, bytes, size, offset), err)
                           : status;
}

static fl_status flush(fl_draft *draft, fl_error *err)
{
    size_t size = draft->pending.size;
    draft->pending.size = 0;
    return store(draft, draft->pending.bytes, size, draft->file.size - size, err);
}

fl_status fl_draft_write_at(fl_draft *draft, const void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    fl_status status = flush(draft, err);
    if (offset + size > draft->file.size)
        draft->file.size = offset + size;
    return status == FL_OK ? store(draft, bytes, size, offset, err) : status;
}

fl_status fl_draft_append(fl_draft *draft, const void *bytes, size_t size, fl_error *err)
{
    if (size == 0)
        return FL_OK;
    if (size >= WRITE_BYTES)
        return fl_draft_write_at(draft, bytes, size, draft->file.size, err);
    uint8_t *end = fl_buffer_extend(&draft->pending, size);
    if (!end)
        return fl_fail_memory(err);
    memcpy(end, bytes, size);
    draft->file.size += size;
    return draft->pending.size < WRITE_BYTES ? FL_OK : flush(draft, err);
}

fl_status fl_draft_read_at(fl_draft *draft, void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    size_t got = 0;
    fl_status status = flush(draft, err);
    if (status != FL_OK)
        return status;
    int number = fl_read_at(draft->file.fd, bytes, size, offset, &got);
    return fl_ledger_status(draft->ledger, draft->file.path, number == 0 && got < size ? ENODATA : number,
                            err);
}

void fl_draft_discard(fl_draft *draft)
{
    if (draft->ledger)
        draft->ledger->site->discard(draft->ledger, &draft->file);
    free(draft->pending.bytes);
    *draft = (fl_draft){ 0 };
}

/* A file may replace its own earlier self, and with `force` any that is not of this same output. */
static fl_status check_name(const fl_draft *draft, uint64_t name, fl_error *err)
{
    fl_ledger *ledger = draft->ledger;
    bool is_there = false, force = ledger->request.force;
    fl_status status = fl_ledger_kept_name(ledger, draft->file.index) == name
                           ? FL_OK
                           : ledger->site->has(ledger, draft->file.path, &is_there, err);
    fl_ledger_content content = { 0 };
    if (status != FL_OK || !is_there)
        return status;
    status = ledger->site->load(ledger, &content, err);
    bool is_own = false, is_taken = !force;
    for (int64_t index = 0; index < content.count; index++)
        if (content.entries[index].name == name)
            *(index == draft->file.index ? &is_own : &is_taken) = true;
    free(content.entries);
    if (status != FL_OK || is_own || !is_taken)
        return status;
    return fl_fail(err, FL_ERR_DATA, "'%s%s' exists already%s", fl_location_prefix(ledger->location).message,
                   draft->file.path,
                   fl_advice(force ? "" : "; overwrite it with --force (`force: true`)").message);
}

/* It is closed either way. */
static fl_status give_name(fl_draft *draft, const fl_ledger_entry *entry, fl_error *err)
{
    fl_status status = flush(draft, err);
    if (status == FL_OK && entry)
        status = check_name(draft, entry->name, err);
    if (status == FL_OK) {
        status = draft->ledger->site->commit(draft->ledger, &draft->file, entry, err);
        draft->ledger = NULL;
    }
    fl_draft_discard(draft);
    return status;
}

/* The entry comes first: after a crash one with no file is harmless, but a file with none is refused. */
fl_status fl_draft_commit(fl_draft *draft, uint64_t notes, fl_error *err)
{
    return give_name(draft,
                     &(fl_ledger_entry){ fl_ledger_name_of(draft->file.path), draft->file.size, notes }, err);
}

fl_status fl_leave_out(fl_ledger *ledger, int64_t index, fl_error *err)
{
    return fl_ledger_kept_name(ledger, index) != 0
               ? FL_OK
               : ledger->site->record(ledger, index, &(fl_ledger_entry){ .size = FL_LEFT_OUT }, err);
}

static bool holds_line(const fl_ledger *ledger, const char *name, const char *text)
{
    size_t length = strlen(text);
    fl_read read = { malloc(length + 2), .size = length + 2 };
    bool is_same = read.bytes &&
                   fl_read_once((fl_path){ ledger->environment, name, &ledger->root }, &read,
                                &(fl_error){ 0 }) == FL_OK &&
                   read.got == length + 1 && memcmp(read.bytes, text, length) == 0;
    free(read.bytes);
    return is_same;
}

fl_status fl_companion_put(fl_ledger *ledger, const char *name, const char *text, fl_error *err)
{
    if (!text)
        return ledger->site->remove(ledger, name, err);
    if (holds_line(ledger, name, text))
        return FL_OK;
    fl_draft draft = { 0 };
    fl_status status = fl_draft_open(&draft, ledger, FL_COMPANION_INDEX, name, err);
    if (status == FL_OK)
        status = fl_draft_append(&draft, text, strlen(text), err);
    if (status == FL_OK)
        status = fl_draft_append(&draft, "\n", 1, err);
    if (status == FL_OK)
        status = give_name(&draft, NULL, err);
    fl_draft_discard(&draft);
    return status == FL_OK ? fl_site_wait(ledger, FL_ALL_SENT, -1, err) : status;
}

fl_status fl_companion_put_classes(fl_ledger *ledger, const char *name, const char *const *classes, int count,
                                   fl_error *err)
{
    char *json = NULL;
    fl_status status = count > 0 ? fl_names_to_json("classes", classes, count, &json, err) : FL_OK;
    if (status == FL_OK)
        status = fl_companion_put(ledger, name, json, err);
    free(json);
    return status;
}
