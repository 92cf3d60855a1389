#include "storage/kept_files.h"

#include "model/findings.h"
#include "storage/spelling.h"

typedef struct kept_files {
    const fl_listed_file *files;
    int64_t count;
} kept_files;

typedef struct found_stamp {
    fl_stamp stamp;
    uint32_t inode;
    uint32_t name; /* A hash of the path, since each process reads the list for itself. */
} found_stamp;

static uint32_t name_of(const fl_listed_file *file)
{
    fl_hash hash = { 0 };
    fl_hash_text(&hash, file->path);
    return (uint32_t)hash.low;
}

static size_t print_stamps(const void *subject, uint8_t *out)
{
    const kept_files *all = subject;
    found_stamp *stamps = (found_stamp *)out;
    for (int64_t i = 0; stamps && i < all->count; i++)
        stamps[i] = (found_stamp){ all->files[i].stamp, all->files[i].inode, name_of(&all->files[i]) };
    return (size_t)all->count * sizeof *stamps;
}

/* False if they are of other files. */
static bool take_stamps(fl_listed_file *files, int64_t count, struct iovec given)
{
    const found_stamp *stamps = given.iov_base;
    bool fits = stamps && given.iov_len == (size_t)count * sizeof *stamps;
    for (int64_t i = 0; fits && i < count; i++)
        fits = stamps[i].name == name_of(&files[i]) && stamps[i].stamp.size >= 0;
    for (int64_t i = 0; fits && i < count; i++)
        files[i] = (fl_listed_file){ files[i].path, stamps[i].stamp, stamps[i].inode };
    return fits;
}

fl_status fl_listed_files_keep(fl_listed_file *files, int64_t count, const fl_root *root,
                               fl_environment *listers, fl_error *err)
{
    kept_files *kept = fl_arena_new(&listers->arena, 1, sizeof *kept);
    if (!kept)
        return fl_fail_memory(err);
    *kept = (kept_files){ files, count };
    fl_status status = take_stamps(files, count, fl_findings_take(listers, FL_FOUND_STAMPS))
                           ? FL_OK
                           : fl_listed_files_find(files, count, root, listers, err);
    return status == FL_OK ? fl_findings_note(listers, FL_FOUND_STAMPS, print_stamps, kept, err) : status;
}
