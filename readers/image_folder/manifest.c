/* A manifest is a header and then a stored table. The checksum covers the rest of the header, and the table.
 */
#include "readers/image_folder/manifest.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/clock.h"
#include "base/threads.h"

#define MAGIC "FLFOLDR"

enum {
    VERSION = 1,
    SAMPLES = 16,
    FOLDERS_PER_TASK = 64
};

typedef struct manifest_header {
    char magic[8];
    uint64_t version;
    fl_hash options, root;
    uint64_t checksum;
} manifest_header;

static manifest_header header_for(const fl_scan_request *request)
{
    manifest_header header = { MAGIC, VERSION };
    fl_scan_hash_options(request, &header.options);
    fl_hash_text(&header.root, request->root->real);
    return header;
}

static uint64_t checksum_of(const manifest_header *header, const fl_folder_table *table)
{
    return fl_table_checksum(table, XXH3_64bits(header, offsetof(manifest_header, checksum)));
}

static fl_phrase cannot_read(int number)
{
    return fl_phrase_of("cannot be read (%s)", fl_strerror(number));
}

/* Copied, since a mapped file that someone cuts short kills its reader. EBADMSG means that it is damaged. */
static int read_table(int fd, size_t size, const manifest_header *header, fl_folder_table *table)
{
    fl_table_header counts;
    size_t got;
    int number = fl_read_at(fd, &counts, sizeof counts, sizeof *header, &got);
    if (number != 0 || got < sizeof counts || !fl_table_has_size(&counts, size))
        return number != 0 ? number : EBADMSG;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return ENOMEM;
    number = fl_read_at(fd, memory, size, sizeof *header, &got);
    if (number != 0 || !fl_table_adopt(table, memory, size)) {
        munmap(memory, size);
        return number != 0 ? number : EBADMSG;
    }
    return table->header.file_count > 0 && checksum_of(header, table) == header->checksum ? 0 : EBADMSG;
}

/*
 * In its own place, one unchanged file shows that this is still the same dataset. Elsewhere it may be the
 * same files under another mount point, but also a copy or a subset, so all of the sample must match.
 */
static bool describes_folder(const fl_folder_table *table, const fl_root *root, bool in_its_place)
{
    uint64_t count = table->header.file_count, samples = FL_MIN(count, SAMPLES);
    for (uint64_t i = 0; i < samples; i++) {
        const fl_table_entry *entry = &fl_table_files(table)[i * count / samples];
        const fl_listed_file file = { fl_table_path(table, entry), entry->stamp };
        if (fl_listed_file_is_unchanged(root, &file) == in_its_place)
            return in_its_place;
    }
    return !in_its_place;
}

/* Unless it is loaded, `problem` completes "the manifest ...". */
static fl_manifest_state read_manifest(int fd, const fl_scan_request *request, fl_folder_table *table,
                                       fl_phrase *problem)
{
    manifest_header header, expected = header_for(request);
    struct stat status;
    size_t got = 0;
    int number = fstat(fd, &status) == 0 ? 0 : errno;
    if (number == 0 && S_ISREG(status.st_mode))
        number = fl_read_at(fd, &header, sizeof header, 0, &got);
    *problem = (fl_phrase){ "is not one of feedline's, or its first bytes are damaged" };
    if (number == 0 && (!S_ISREG(status.st_mode) || memcmp(&header, MAGIC, FL_MIN(got, sizeof MAGIC)) != 0))
        return FL_MANIFEST_UNRELATED;
    *problem = (fl_phrase){ "is in a format that this release does not know" };
    if (got == sizeof header && header.version != VERSION)
        return FL_MANIFEST_UNRELATED;
    if (number == 0)
        number = got < sizeof header ? EBADMSG
                                     : read_table(fd, (size_t)status.st_size - sizeof header, &header, table);
    if (number == EBADMSG)
        return FL_MANIFEST_WANTED;
    if (number != 0)
        *problem = cannot_read(number);
    else if (!fl_hash_equal(header.options, expected.options))
        *problem = (fl_phrase){ "was written for other `extensions` or `class_indexing`" };
    else if (!describes_folder(table, request->root, fl_hash_equal(header.root, expected.root)))
        *problem = (fl_phrase){ "lists other files, or another copy of them" };
    else
        return FL_MANIFEST_LOADED;
    return FL_MANIFEST_UNRELATED;
}

typedef struct folder_check {
    const fl_folder_table *table;
    int root;
    atomic_bool found_change;
} folder_check;

static bool is_modified(int root, const char *path, fl_stamp listed)
{
    struct stat status;
    return fstatat(root, path, &status, 0) != 0 || fl_stamp_of(&status).modified_ns != listed.modified_ns;
}

static void check_folders(void *argument, int64_t task)
{
    folder_check *check = argument;
    const fl_folder_table *table = check->table;
    uint64_t start = (uint64_t)task * FOLDERS_PER_TASK;
    for (uint64_t i = start; i < FL_MIN(start + FOLDERS_PER_TASK, table->header.folder_count); i++)
        if (is_modified(check->root, fl_table_path(table, &table->entries[i]), table->entries[i].stamp))
            check->found_change = true;
}

static bool lies_under(const char *path, const fl_root *root)
{
    char real[PATH_MAX];
    size_t length = strlen(root->real);
    return realpath(path, real) && strncmp(real, root->real, length) == 0 && real[length] == '/';
}

/* A new file moves its folder's time. So did a manifest that is kept in the root, which is then no guide. */
static bool folders_have_changed(const char *path, const fl_folder_table *table, const fl_root *root,
                                 int workers)
{
    folder_check check = { table, root->fd };
    if (!table->header.is_flat)
        fl_parallel_for(workers, fl_divide_up((int64_t)table->header.folder_count, FOLDERS_PER_TASK),
                        check_folders, &check);
    return check.found_change || (!lies_under(path, root) && is_modified(root->fd, ".", table->header.root));
}

fl_manifest_state fl_manifest_load(const fl_scan_request *request, fl_environment *environment,
                                   fl_folder_table *table)
{
    *table = (fl_folder_table){ 0 };
    const char *path = request->manifest;
    int fd = fl_open_to_read(AT_FDCWD, path);
    if (fd < 0 && errno == ENOENT)
        return FL_MANIFEST_WANTED;
    fl_phrase problem = cannot_read(errno);
    fl_manifest_state state = fd < 0 ? FL_MANIFEST_UNRELATED : read_manifest(fd, request, table, &problem);
    if (fd >= 0)
        close(fd);
    if (state != FL_MANIFEST_LOADED)
        fl_table_free(table);
    if (state == FL_MANIFEST_WANTED)
        fl_warn(environment, "the manifest '%s' is damaged, so it is being written again", path);
    else if (state == FL_MANIFEST_UNRELATED)
        fl_warn(environment,
                "the manifest '%s' %s, so '%s' was scanned; delete it, or give `manifest` another name", path,
                problem.text, request->root->prefix);
    else if (folders_have_changed(path, table, request->root, environment->workers))
        fl_warn(environment,
                "files have been added to or removed from '%s' since the manifest '%s' was written, and new "
                "ones are not read; delete the manifest to have it written again",
                request->root->prefix, path);
    return state;
}

/* No fsync: what a power cut tears fails its checksum. */
static int write_manifest(const char *path, const manifest_header *header, const fl_folder_table *table)
{
    char temporary[PATH_MAX];
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash + 1 - path) : 0;
    snprintf(temporary, sizeof temporary, "%.*s", folder_length, path);
    int number = fl_make_directories(temporary, 0777);
    if (number != 0)
        return number;
    /* Hidden, so that no scan counts it. Not from mkstemp(), whose mode would keep colleagues out. */
    if (snprintf(temporary, sizeof temporary, "%.*s.feedline-manifest-%d-%" PRIx64, folder_length, path,
                 gettid(), fl_now()) >= PATH_MAX)
        return ENAMETOOLONG;
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    number = fl_write_at(fd, header, sizeof *header, 0);
    if (number == 0)
        number = fl_table_write(table, fd, sizeof *header);
    if (close(fd) != 0 && number == 0)
        number = errno;
    if (number == 0 && rename(temporary, path) != 0)
        number = errno;
    if (number != 0)
        unlink(temporary);
    return number;
}

void fl_manifest_save(const fl_scan_request *request, fl_environment *environment,
                      const fl_folder_table *table)
{
    const char *path = request->manifest;
    manifest_header header = header_for(request);
    header.checksum = checksum_of(&header, table);
    int number = write_manifest(path, &header, table);
    if (number != 0)
        fl_warn(environment,
                "cannot write the manifest '%s': %s; every run will scan '%s' until `manifest` names a place "
                "that can be written",
                path, fl_strerror(number), request->root->prefix);
}
