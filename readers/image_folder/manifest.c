/* A manifest is a header and then a stored table. The checksum covers both. */
#include "readers/image_folder/manifest.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include <xxhash.h>

#include "base/names.h"
#include "base/threads.h"
#include "storage/object.h"

#define MAGIC "FLFOLDR"

enum {
    VERSION = 2,
    VERSION_WITH_CLUTTER = 1, /* The same layout, from a scan that passed over only hidden names. */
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

/* Copied, since a mapped file that shrinks raises SIGBUS. A damaged one leaves `table` zeroed. */
static fl_status read_table(fl_path path, size_t size, const manifest_header *header, fl_folder_table *table,
                            fl_error *err)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return fl_fail_memory(err);
    fl_status status = fl_read_once(path, &(fl_read){ memory, sizeof *header, size }, err);
    if (status != FL_OK || !fl_table_adopt(table, memory, size))
        munmap(memory, size);
    else if (checksum_of(header, table) != header->checksum)
        fl_table_free(table);
    return status;
}

/*
 * In its own place, one unchanged file shows that this is still the same dataset. Elsewhere it may be the
 * same files under another mount point, but also a copy or a subset, so all of the sample must match.
 */
static bool describes_folder(const fl_folder_table *table, const fl_scan_request *request, bool in_its_place)
{
    uint64_t count = table->header.file_count, samples = FL_MIN(count, SAMPLES);
    for (uint64_t i = 0; i < samples; i++) {
        const fl_table_entry *entry = &fl_table_files(table)[i * count / samples];
        const fl_object file =
            fl_listed_object(request->root, (fl_listed_file){ fl_table_path(table, entry), entry->stamp });
        if (fl_object_is_unchanged(&file, request->environment) == in_its_place)
            return in_its_place;
    }
    return !in_its_place;
}

/* Whether a scan would no longer list what that version did, which also matched class names bytewise. */
static bool is_outdated(const fl_folder_table *table, fl_nodes chosen)
{
    for (uint64_t i = 0; i < table->header.folder_count + table->header.file_count; i++) {
        const char *path = fl_table_path(table, &table->entries[i]);
        if (fl_path_has_clutter(path, strlen(path)))
            return true;
    }
    for (int i = 0; i < chosen.count; i++) {
        int64_t folder = fl_table_find_folder(table, chosen.nodes[i].key);
        if (folder >= 0 && strcmp(fl_table_path(table, &table->entries[folder]), chosen.nodes[i].key) != 0)
            return true;
    }
    return false;
}

/* Unless it is loaded, `problem` completes "the manifest ...". It is empty if there is no manifest. */
static fl_manifest_state read_manifest(const fl_scan_request *request, fl_folder_table *table,
                                       fl_phrase *problem)
{
    const fl_path path = { request->environment, request->manifest };
    struct {
        manifest_header header;
        fl_table_header counts;
    } start;
    const manifest_header *header = &start.header, expected = header_for(request);
    fl_read read = { &start, 0, sizeof start };
    fl_object_info info;
    fl_error cause;
    fl_status status = fl_stat(path, &info, &cause);
    *problem = (fl_phrase){ "" };
    if (info.kind == FL_OBJECT_MISSING)
        return FL_MANIFEST_WANTED;
    if (info.kind == FL_OBJECT_FILE)
        status = fl_read_once(path, &read, &cause);
    *problem = (fl_phrase){ "is not one of feedline's, or its first bytes are damaged" };
    if (status == FL_OK &&
        (info.kind != FL_OBJECT_FILE || memcmp(header, MAGIC, FL_MIN(read.got, sizeof MAGIC)) != 0))
        return FL_MANIFEST_UNRELATED;
    *problem = (fl_phrase){ "is in a format that this release does not know" };
    if (read.got >= sizeof *header && header->version != VERSION && header->version != VERSION_WITH_CLUTTER)
        return FL_MANIFEST_UNRELATED;
    size_t size = (size_t)info.stamp.size - sizeof *header;
    if (status == FL_OK && read.got == sizeof start && fl_table_has_size(&start.counts, size))
        status = read_table(path, size, header, table, &cause);
    *problem = (fl_phrase){ "is damaged" };
    if (status == FL_OK && table->header.file_count == 0)
        return FL_MANIFEST_WANTED;
    if (status != FL_OK)
        *problem = fl_phrase_of("cannot be read (%s)", cause.message);
    else if (!fl_hash_equal(header->options, expected.options))
        *problem = (fl_phrase){ "was written for other `extensions` or `class_indexing`" };
    else if (!describes_folder(table, request, fl_hash_equal(header->root, expected.root)))
        *problem = (fl_phrase){ "lists other files, or another copy of them" };
    else if (header->version == VERSION || !is_outdated(table, request->folders))
        return FL_MANIFEST_LOADED;
    else {
        *problem = (fl_phrase){ "is from a release that listed other rows or classes" };
        return FL_MANIFEST_WANTED;
    }
    return FL_MANIFEST_UNRELATED;
}

typedef struct folder_check {
    const fl_scan_request *request;
    const fl_folder_table *table;
    atomic_bool found_change;
} folder_check;

static bool is_modified(const fl_scan_request *request, const char *name, fl_stamp listed)
{
    fl_object_info info;
    return fl_stat((fl_path){ request->environment, name, request->root }, &info, NULL) != FL_OK ||
           info.stamp.version.content != listed.version.content;
}

static void check_folders(void *argument, int64_t task)
{
    folder_check *check = argument;
    const fl_folder_table *table = check->table;
    uint64_t start = (uint64_t)task * FOLDERS_PER_TASK;
    for (uint64_t i = start; i < FL_MIN(start + FOLDERS_PER_TASK, table->header.folder_count); i++)
        if (is_modified(check->request, fl_table_path(table, &table->entries[i]), table->entries[i].stamp))
            check->found_change = true;
}

/* A new file changes its folder's time. So did the manifest, if it lies under the root. */
static bool folders_have_changed(const fl_scan_request *request, const fl_folder_table *table)
{
    /* A bucket's folders have no times. */
    if (request->root->store->is_remote)
        return false;
    folder_check check = { request, table };
    if (!table->header.is_flat)
        fl_parallel_for(request->environment->workers,
                        fl_divide_up((int64_t)table->header.folder_count, FOLDERS_PER_TASK), check_folders,
                        &check);
    char real[PATH_MAX];
    const char *root = request->root->real;
    bool is_in_root = fl_real_name(request->manifest, real, NULL) == FL_OK && fl_path_lies_within(real, root);
    return check.found_change || (!is_in_root && is_modified(request, root, table->header.root));
}

fl_manifest_state fl_manifest_load(const fl_scan_request *request, fl_folder_table *table)
{
    *table = (fl_folder_table){ 0 };
    fl_environment *environment = request->environment;
    const char *path = request->manifest;
    fl_phrase problem;
    fl_manifest_state state = read_manifest(request, table, &problem);
    if (state != FL_MANIFEST_LOADED)
        fl_table_free(table);
    if (state == FL_MANIFEST_WANTED && problem.text[0])
        fl_warn(environment, "the manifest '%s' %s, so it is being written again", path, problem.text);
    else if (state == FL_MANIFEST_UNRELATED)
        fl_warn(environment,
                "the manifest '%s' %s, so '%s' was scanned; delete it, or give `manifest` another name", path,
                problem.text, request->root->prefix);
    else if (state == FL_MANIFEST_LOADED && folders_have_changed(request, table))
        fl_warn(environment,
                "files have been added to or removed from '%s' since the manifest '%s' was written, and new "
                "ones are not read; delete the manifest to have it written again",
                request->root->prefix, path);
    return state;
}

void fl_manifest_save(const fl_scan_request *request, const fl_folder_table *table)
{
    manifest_header header = header_for(request);
    header.checksum = checksum_of(&header, table);
    struct iovec parts[1 + FL_TABLE_PARTS] = { { &header, sizeof header } };
    fl_table_parts(table, parts + 1);
    fl_error cause;
    if (fl_put(request->manifest, parts, FL_COUNT_OF(parts), request->environment, &cause) != FL_OK)
        fl_warn(request->environment,
                "cannot write the manifest '%s': %s; every run will scan '%s' until `manifest` names a place "
                "that can be written",
                request->manifest, cause.message, request->root->prefix);
}
