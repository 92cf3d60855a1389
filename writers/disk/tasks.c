#include "writers/disk/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "writers/disk/folders.h"

/* A task that is still running may add a draft at any moment. */
#define MOST_SWEEPS 8

static fl_phrase folder_name(const fl_output_location *location)
{
    return fl_phrase_of("%s.tasks", location->ledger_name);
}

/* The empty file that says whose the folder is. */
static fl_phrase sign_of(const fl_ledger *ledger, uint64_t run)
{
    return fl_phrase_of("%s/.%016" PRIx64, folder_name(ledger->location).text, run);
}

fl_status fl_disk_convene(fl_ledger *ledger, fl_error *err)
{
    const fl_phrase folder = folder_name(ledger->location), sign = sign_of(ledger, ledger->token);
    if (mkdirat(ledger->root.fd, folder.text, 0777) != 0 && errno != EEXIST)
        return fl_ledger_status(ledger, folder.text, errno, err);
    int fd = openat(ledger->root.fd, sign.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    return fl_ledger_status(ledger, sign.text, fd >= 0 && close(fd) == 0 ? 0 : errno, err);
}

/* It is opened, since NFS may answer a stat() from its cache. */
fl_status fl_disk_is_convened(fl_ledger *task, bool *is_convened, fl_error *err)
{
    const fl_phrase sign = sign_of(task, task->request.run);
    int fd = openat(task->root.fd, sign.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC), number = errno;
    *is_convened = fd >= 0;
    if (fd >= 0)
        close(fd);
    return fl_ledger_status(task, sign.text, fd >= 0 || number == ENOENT || number == ESTALE ? 0 : number,
                            err);
}

void fl_disk_remove_tasks(int fd, const fl_output_location *location)
{
    const fl_phrase name = folder_name(location);
    int folder_fd = fl_dir_open(fd, name.text, false);
    for (int sweeps = 0; folder_fd >= 0 && sweeps < MOST_SWEEPS; sweeps++) {
        fl_dir_empty(folder_fd, "");
        if (unlinkat(fd, name.text, AT_REMOVEDIR) == 0)
            break;
    }
    if (folder_fd >= 0)
        close(folder_fd);
}

void fl_disk_adjourn(fl_ledger *ledger)
{
    fl_disk_remove_tasks(ledger->root.fd, ledger->location);
}

fl_phrase fl_disk_draft_path(const fl_ledger *ledger, int64_t index)
{
    if (!ledger->request.run)
        return fl_ledger_draft_name(ledger, index);
    return fl_phrase_of("%s/.%016" PRIx64 "-%" PRId64, folder_name(ledger->location).text, ledger->token,
                        index);
}
