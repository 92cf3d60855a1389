#include "writers/bucket/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "storage/changes.h"
#include "writers/bucket/claims.h"

enum {
    COPY_BYTES = 16 << 20
};

/* Not /tmp, which is often small or in memory. */
const char *fl_scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

/* Not O_TMPFILE, which NFS and older overlays lack. */
int fl_scratch_open(const char *folder)
{
    fl_url path = fl_url_in(folder, "/feedline-XXXXXX");
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd >= 0)
        unlink(path.text);
    return fd;
}

/* Sending may have taken hours, so the output is checked once more before the file gets its name. */
static fl_status send_in_pieces(fl_journal *journal, fl_upload *upload, fl_error *err)
{
    const char *url = upload->path.name;
    fl_status sent = fl_upload_send_pieces(upload, err), status = FL_OK;
    if (sent != FL_OK && sent != FL_ERR_DATA)
        return fl_cannot("write", url, sent, err);
    if ((status = fl_journal_add(journal, NULL, 0, err)) != FL_OK || journal->is_overtaken ||
        (status = fl_claim_check(journal, err)) != FL_OK)
        return status;
    if (sent == FL_OK && (sent = fl_upload_complete(upload, err)) != FL_ERR_DATA)
        return fl_cannot("write", url, sent, err);
    /* The answer to its completion was lost, or a twin has finished the output and tidied up. */
    fl_object_info info;
    status = fl_stat_optional(upload->path, &info, err);
    if (status != FL_OK || (info.kind == FL_OBJECT_FILE && (uint64_t)info.stamp.size == upload->size))
        return status;
    return fl_fail(err, FL_ERR_IO,
                   "cannot write '%s': its upload was aborted by someone else; run the job again, which "
                   "keeps the finished files",
                   url);
}

fl_status fl_transfer(fl_journal *journal, fl_upload *upload, fl_error *err)
{
    const char *url = upload->path.name, *path = url + strlen(journal->folder);
    if (!fl_upload_has_pieces(upload))
        return fl_cannot("write", url, fl_upload_whole(upload, err), err);
    fl_environment *environment = upload->path.environment;
    const fl_url note = fl_url_of_numbers(fl_url_in(journal->work, FL_UPLOADS_FOLDER).text,
                                          (const uint64_t[]){ journal->token, fl_ledger_name_of(path) }, 2);
    fl_status status = fl_object_put(environment, note.text, path, strlen(path), err);
    if (status == FL_OK)
        status = send_in_pieces(journal, upload, err);
    fl_upload_end(upload);
    /* A killed run may have begun others, and so has a request whose answer was lost. A twin finds the file.
     */
    bool is_clean = status == FL_OK && fl_abandon_uploads(upload->path, &(fl_error){ 0 }) == FL_OK;
    return is_clean ? fl_object_remove(environment, note.text, err) : status;
}

static fl_status download(const fl_ledger *ledger, fl_path from, const fl_upload *into, fl_error *err)
{
    fl_file file = { 0 };
    void *bytes = malloc(FL_MIN(into->size + 1, COPY_BYTES));
    fl_status status =
        bytes ? fl_cannot("read", from.name, fl_file_open(from, &file, err), err) : fl_fail_memory(err);
    for (uint64_t offset = 0; offset < into->size && status == FL_OK; offset += COPY_BYTES) {
        fl_read read = { bytes, offset, FL_MIN(into->size - offset, COPY_BYTES) };
        status = fl_cannot("read", from.name, fl_file_read(from, file, &read, err), err);
        if (status == FL_OK)
            status = fl_ledger_status(ledger, basename(from.name),
                                      fl_write_at(into->fd, bytes, read.got, offset), err);
    }
    fl_file_close(&file);
    free(bytes);
    return status;
}

fl_status fl_transfer_copy(fl_journal *journal, const char *from, uint64_t size, const char *to,
                           fl_error *err)
{
    const fl_ledger *ledger = journal->ledger;
    fl_upload upload = { { ledger->environment, to }, fl_scratch_open(ledger->scratch), size };
    if (upload.fd < 0)
        return fl_ledger_status(ledger, basename(from), errno, err);
    fl_status status = download(ledger, (fl_path){ ledger->environment, from }, &upload, err);
    if (status == FL_OK)
        status = fl_transfer(journal, &upload, err);
    close(upload.fd);
    return status;
}

fl_status fl_transfer_abandon(fl_environment *environment, const char *folder, const char *note,
                              fl_error *err)
{
    char path[PATH_MAX] = "";
    fl_read read = { path, .size = sizeof path - 1 };
    bool is_missing;
    fl_status status = fl_read_optional((fl_path){ environment, note }, &read, &is_missing, err);
    if (status != FL_OK || is_missing)
        return fl_cannot("read", note, status, err);
    const fl_url url = fl_url_in(folder, path);
    return fl_cannot("abort the uploads to", url.text,
                     fl_abandon_uploads((fl_path){ environment, url.text }, err), err);
}
