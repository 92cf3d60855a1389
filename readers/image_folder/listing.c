#include "readers/image_folder/listing.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/threads.h"
#include "formats/extensions.h"
#include "model/findings.h"
#include "readers/image_folder/manifest.h"
#include "readers/unfinished.h"
#include "storage/tree/scan.h"

static fl_status label_folders(fl_listing *listing, const fl_folder_params *params, fl_arena *arena,
                               fl_error *err)
{
    const fl_folder_table *table = &listing->table;
    fl_nodes entries = params->class_indexing;
    listing->labels = fl_arena_new(arena, table->header.folder_count + 1, sizeof *listing->labels);
    if (!listing->labels)
        return fl_fail_memory(err);
    for (uint64_t i = 0; i < table->header.folder_count; i++)
        listing->labels[i] = entries.count > 0 ? -1 : (int32_t)i;
    for (int i = 0; i < entries.count; i++) {
        int64_t folder = fl_table_find_folder(table, entries.nodes[i].key);
        if (folder >= 0 && listing->labels[folder] >= 0)
            return fl_fail(err, FL_ERR_JOB,
                           "class_indexing has '%s' twice, with its accents encoded in two ways; keep one",
                           entries.nodes[i].key);
        if (folder >= 0)
            listing->labels[folder] = fl_class_label(&entries.nodes[i]);
    }
    return FL_OK;
}

/* Folders that share a label share its name. */
static fl_status name_classes(fl_listing *listing, fl_nodes entries, fl_arena *arena, fl_error *err)
{
    const fl_folder_table *table = &listing->table;
    for (int i = 0; i < entries.count; i++)
        listing->class_count = FL_MAX(listing->class_count, fl_class_label(&entries.nodes[i]) + 1);
    for (uint64_t i = 0; i < table->header.folder_count; i++)
        listing->class_count = FL_MAX(listing->class_count, listing->labels[i] + 1);
    listing->classes = fl_arena_new(arena, (size_t)listing->class_count, sizeof *listing->classes);
    for (uint64_t i = 0; listing->classes && i < table->header.folder_count; i++) {
        if (listing->labels[i] < 0)
            continue;
        const char **name = &listing->classes[listing->labels[i]], *folder = fl_folder_name(table, i);
        *name = *name ? fl_arena_printf(arena, "%s, %s", *name, folder) : folder;
    }
    for (int i = 0; listing->classes && i < entries.count; i++) {
        const char **name = &listing->classes[fl_class_label(&entries.nodes[i])];
        *name = *name ? *name : fl_arena_printf(arena, "%s", entries.nodes[i].key);
    }
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static fl_status refuse_classes(const fl_folder_table *table, const fl_folder_params *params, fl_error *err)
{
    fl_suggestion suggestion = { .typed = params->class_indexing.nodes->key };
    for (uint64_t i = 0; i < table->header.folder_count; i++)
        fl_suggestion_offer(&suggestion, fl_folder_name(table, i));
    return fl_fail(err, FL_ERR_JOB, "class_indexing: '%s' has no folder '%s'%s; %s", params->path,
                   suggestion.typed, params->class_indexing.count > 1 ? ", nor any other that it names" : "",
                   suggestion.best ? fl_suggestion_text(&suggestion).text : "it has no folders at all");
}

static fl_status refuse_empty(const fl_folder_table *table, const fl_folder_params *params, fl_error *err)
{
    fl_table_note unwanted = table->header.unwanted;
    if (unwanted.count > 0 && params->extensions.count > 0)
        return fl_fail(err, FL_ERR_IO,
                       "'%s' holds no files with one of the `extensions`, only others such as '%s'",
                       params->path, table->names + unwanted.first_path);
    return fl_fail(err, FL_ERR_IO, "'%s' holds no images%s%s; the layout is FOLDER/CLASS/NAME.jpg or .png",
                   params->path, params->class_indexing.count ? " in the folders of `class_indexing`" : "",
                   unwanted.count ? ", only files without an image extension" : "");
}

/* See fl_stamp_settle(). It comes before any read, and before a manifest stores the stamps. */
static void settle(const fl_folder_table *table)
{
    int64_t newest_change = table->header.root.version.status;
    for (uint64_t i = 0; i < table->header.folder_count + table->header.file_count; i++)
        newest_change = FL_MAX(newest_change, table->entries[i].stamp.version.status);
    fl_stamp_settle(newest_change);
}

static fl_status obtain_table(fl_listing *listing, const fl_folder_params *params,
                              fl_environment *environment, fl_error *err)
{
    const fl_scan_request scan = {
        environment,     &listing->root, params->extensions, fl_has_image_extension, params->class_indexing,
        params->manifest
    };
    fl_folder_table *table = &listing->table;
    fl_manifest_state manifest = params->manifest ? fl_manifest_load(&scan, table) : FL_MANIFEST_UNRELATED;
    listing->is_from_manifest = manifest == FL_MANIFEST_LOADED;
    if (listing->is_from_manifest)
        return FL_OK;
    bool is_own;
    fl_status status = fl_scan_shared(&scan, environment->workers, table, &is_own, err);
    if (status != FL_OK)
        return status;
    settle(table);
    if (manifest == FL_MANIFEST_WANTED && is_own && table->header.file_count > 0)
        fl_manifest_save(&scan, table);
    return FL_OK;
}

/* Whether it is from a manifest, and then the stored table. */
static size_t print_table(const void *subject, uint8_t *out)
{
    const fl_listing *listing = subject;
    struct iovec parts[1 + FL_TABLE_PARTS] = { { &(uint64_t){ listing->is_from_manifest },
                                                 sizeof(uint64_t) } };
    fl_table_parts(&listing->table, parts + 1);
    size_t size = 0;
    for (size_t i = 0; i < FL_COUNT_OF(parts); size += parts[i++].iov_len)
        if (out && parts[i].iov_len > 0)
            memcpy(out + size, parts[i].iov_base, parts[i].iov_len);
    return size;
}

/* Another process's table. Its memory stays the snapshot's. */
static bool borrow_table(fl_listing *listing, fl_environment *environment)
{
    const struct iovec given = fl_findings_take(environment, FL_FOUND_TREE);
    uint64_t *words = given.iov_base;
    if (given.iov_len < sizeof *words ||
        !fl_table_adopt(&listing->table, words + 1, given.iov_len - sizeof *words))
        return false;
    listing->is_from_manifest = *words != 0;
    return true;
}

static fl_status find_table(fl_listing *listing, const fl_folder_params *params, fl_environment *environment,
                            fl_error *err)
{
    fl_status status = fl_check_finished_tree(listing->root.real, environment, err);
    if (status == FL_OK)
        status = fl_arena_on_free(&environment->arena, fl_table_free, &listing->table, err);
    return status == FL_OK ? obtain_table(listing, params, environment, err) : status;
}

typedef struct class_check {
    const fl_listing *listing;
    fl_environment *environment;
} class_check;

/* Each class may be an output of its own. */
static fl_status check_class_folder(void *argument, int64_t index, fl_error *err)
{
    const class_check *check = argument;
    const fl_listing *listing = check->listing;
    if (listing->labels[index] < 0 ||
        (listing->root.store->is_remote && listing->table.entries[index].stamp.size != FL_HAS_HIDDEN_NAMES))
        return FL_OK;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s", listing->root.real,
             fl_folder_name(&listing->table, (uint64_t)index));
    return fl_check_finished_folder(folder, check->environment, err);
}

static fl_status check_class_folders(const fl_listing *listing, fl_environment *environment, fl_error *err)
{
    int64_t count = listing->is_from_manifest ? 0 : (int64_t)listing->table.header.folder_count;
    return fl_parallel_try(listing->root.store->is_remote ? FL_LISTING_THREADS : 1, count, check_class_folder,
                           &(class_check){ listing, environment }, err);
}

fl_status fl_listing_make(void *out, const void *wanted, fl_environment *environment, fl_error *err)
{
    fl_listing *listing = out;
    const fl_folder_params *params = wanted;
    fl_arena *arena = &environment->arena;
    fl_status status = fl_root_open(&listing->root, params->path, "path", environment, err);
    bool is_given = borrow_table(listing, environment);
    if (status == FL_OK && !is_given)
        status = find_table(listing, params, environment, err);
    if (status == FL_OK)
        status = fl_findings_note(environment, FL_FOUND_TREE, print_table, listing, err);
    if (status == FL_OK)
        status = label_folders(listing, params, arena, err);
    if (status == FL_OK && !is_given)
        status = check_class_folders(listing, environment, err);
    if (status != FL_OK)
        return status;
    listing->count = (int64_t)listing->table.header.file_count;
    bool has_class = params->class_indexing.count == 0;
    for (uint64_t i = 0; i < listing->table.header.folder_count; i++)
        has_class |= listing->labels[i] >= 0;
    if (!has_class)
        return refuse_classes(&listing->table, params, err);
    if (listing->count == 0)
        return refuse_empty(&listing->table, params, err);
    status = fl_listing_check_layout(listing, params, environment, err);
    if (status != FL_OK)
        return status;
    return listing->table.header.is_flat ? FL_OK : name_classes(listing, params->class_indexing, arena, err);
}
