#include "readers/image_folder/listing.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "readers/image_folder/manifest.h"
#include "readers/image_folder/shared_scan.h"

static const char *folder_name(const fl_folder_table *table, uint64_t folder)
{
    return fl_table_path(table, &table->entries[folder]);
}

static fl_status refuse_class(const fl_folder_table *table, const char *path, const char *name, fl_error *err)
{
    fl_suggestion suggestion = { .typed = name };
    for (uint64_t i = 0; i < table->header.folder_count; i++)
        fl_suggestion_offer(&suggestion, folder_name(table, i));
    return fl_fail(err, FL_ERR_JOB, "class_indexing: '%s' has no folder '%s'; %s", path, name,
                   suggestion.best ? fl_suggestion_text(&suggestion).text : "it has no folders at all");
}

static fl_status label_folders(fl_listing *listing, const fl_listing_request *request, fl_arena *arena,
                               fl_error *err)
{
    const fl_folder_table *table = &listing->table;
    fl_nodes entries = request->class_indexing;
    listing->labels = fl_arena_new(arena, table->header.folder_count + 1, sizeof *listing->labels);
    if (!listing->labels)
        return fl_fail_memory(err);
    for (uint64_t i = 0; i < table->header.folder_count; i++)
        listing->labels[i] = entries.count > 0 ? -1 : (int32_t)i;
    for (int i = 0; i < entries.count; i++) {
        int64_t folder = fl_table_find_folder(table, entries.nodes[i].key);
        if (folder < 0)
            return refuse_class(table, request->path, entries.nodes[i].key, err);
        listing->labels[folder] = (int32_t)((const fl_class_params *)entries.nodes[i].params)->label;
    }
    return FL_OK;
}

/* Folders that share a label share its name. */
static fl_status name_classes(fl_listing *listing, fl_arena *arena, fl_error *err)
{
    const fl_folder_table *table = &listing->table;
    for (uint64_t i = 0; i < table->header.folder_count; i++)
        listing->class_count = FL_MAX(listing->class_count, listing->labels[i] + 1);
    listing->classes = fl_arena_new(arena, (size_t)listing->class_count, sizeof *listing->classes);
    for (uint64_t i = 0; listing->classes && i < table->header.folder_count; i++) {
        if (listing->labels[i] < 0)
            continue;
        const char **name = &listing->classes[listing->labels[i]], *folder = folder_name(table, i);
        *name = *name ? fl_arena_printf(arena, "%s, %s", *name, folder) : folder;
    }
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static bool names_a_split(const char *folder)
{
    static const char *const splits[] = { "train", "training", "val",  "valid",  "validation",
                                          "dev",   "eval",     "test", "testing" };
    for (size_t i = 0; i < FL_COUNT_OF(splits); i++)
        if (strcasecmp(folder, splits[i]) == 0)
            return true;
    return false;
}

/* One such name among other classes is no sign: a train is also a vehicle. */
static void warn_of_splits(const fl_listing *listing, const char *path, fl_environment *environment)
{
    const fl_folder_table *table = &listing->table;
    const char *first = NULL, *last = NULL;
    for (uint64_t i = 0; i < table->header.folder_count; i++) {
        if (names_a_split(folder_name(table, i))) {
            last = folder_name(table, i);
            first = first ? first : last;
        }
    }
    if (first != last)
        fl_warn(environment,
                "%s: the classes '%s' and '%s' look like the parts of a dataset; `path` probably should be "
                "one of them, such as '%s%s'",
                path, first, last, listing->root.prefix, first);
    else if (first && table->header.folder_count == 1)
        fl_warn(environment,
                "%s: the only class, '%s', looks like a part of a dataset; `path` probably should be '%s%s'",
                path, first, listing->root.prefix, first);
}

static void warn_of_layout(const fl_listing *listing, const fl_listing_request *request,
                           fl_environment *environment)
{
    const fl_table_header *header = &listing->table.header;
    const char *names = listing->table.names;
    if (header->unwanted.count > 0 && request->extensions.count == 0)
        fl_warn(environment, "%s: ignored %" PRIu64 " file(s) without an image extension, such as '%s'",
                request->path, header->unwanted.count, names + header->unwanted.first_path);
    if (header->strays.count > 0)
        fl_warn(environment, "%s: ignored %" PRIu64 " image(s) outside the class folders, such as '%s'",
                request->path, header->strays.count, names + header->strays.first_path);
    if (!header->is_flat && request->class_indexing.count == 0)
        warn_of_splits(listing, request->path, environment);
}

static fl_status refuse_empty(const fl_folder_table *table, const fl_listing_request *request, fl_error *err)
{
    fl_table_note unwanted = table->header.unwanted;
    if (unwanted.count > 0 && request->extensions.count > 0)
        return fl_fail(err, FL_ERR_IO,
                       "'%s' holds no files with one of the `extensions`, only others such as '%s'",
                       request->path, table->names + unwanted.first_path);
    return fl_fail(err, FL_ERR_IO, "'%s' holds no images%s%s; the layout is FOLDER/CLASS/NAME.jpg or .png",
                   request->path, request->class_indexing.count ? " in the folders of `class_indexing`" : "",
                   unwanted.count ? ", only files without an image extension" : "");
}

/* It must precede any read, and the manifest, whose readers trust its stamps. */
static void settle(const fl_folder_table *table)
{
    int64_t newest_change = table->header.root.changed_ns;
    for (uint64_t i = 0; i < table->header.folder_count + table->header.file_count; i++)
        newest_change = FL_MAX(newest_change, table->entries[i].stamp.changed_ns);
    fl_stamp_settle(newest_change);
}

static fl_status obtain_table(fl_listing *listing, const fl_listing_request *request,
                              fl_environment *environment, fl_error *err)
{
    const fl_scan_request scan = { &listing->root, request->extensions, request->class_indexing,
                                   request->manifest };
    fl_folder_table *table = &listing->table;
    fl_manifest_state manifest =
        request->manifest ? fl_manifest_load(&scan, environment, table) : FL_MANIFEST_UNRELATED;
    listing->is_from_manifest = manifest == FL_MANIFEST_LOADED;
    if (listing->is_from_manifest)
        return FL_OK;
    bool is_own;
    fl_status status = fl_scan_shared(&scan, environment->workers, table, &is_own, err);
    if (status != FL_OK)
        return status;
    settle(table);
    if (manifest == FL_MANIFEST_WANTED && is_own && table->header.file_count > 0)
        fl_manifest_save(&scan, environment, table);
    return FL_OK;
}

fl_status fl_listing_open(fl_listing *listing, const fl_listing_request *request, fl_environment *environment,
                          fl_error *err)
{
    fl_arena *arena = &environment->arena;
    fl_status status = fl_root_open(&listing->root, request->path, "path", arena, err);
    if (status == FL_OK)
        status = fl_arena_on_free(arena, fl_table_free, &listing->table, err);
    if (status == FL_OK)
        status = obtain_table(listing, request, environment, err);
    if (status == FL_OK)
        status = label_folders(listing, request, arena, err);
    if (status != FL_OK)
        return status;
    listing->count = (int64_t)listing->table.header.file_count;
    if (listing->count == 0)
        return refuse_empty(&listing->table, request, err);
    warn_of_layout(listing, request, environment);
    return listing->table.header.is_flat ? FL_OK : name_classes(listing, arena, err);
}
