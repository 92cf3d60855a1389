#include "readers/image_folder/listing.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "formats/extensions.h"
#include "readers/detect/splits.h"
#include "readers/image_folder/manifest.h"
#include "readers/unfinished.h"
#include "storage/glob.h"
#include "storage/tree/scan.h"

static const char *folder_name(const fl_folder_table *table, uint64_t folder)
{
    return fl_table_path(table, &table->entries[folder]);
}

/* A small validation set may lack a class, but if a folder is skipped too, the name may be mistyped. */
static void warn_of_absent_class(const fl_listing *listing, const fl_folder_params *params,
                                 fl_environment *environment)
{
    const fl_folder_table *table = &listing->table;
    for (const fl_node *entry = params->class_indexing.nodes;
         entry && entry < params->class_indexing.nodes + params->class_indexing.count; entry++) {
        fl_suggestion skipped = { .typed = entry->key };
        bool is_absent = fl_table_find_folder(table, entry->key) < 0;
        for (uint64_t i = 0; is_absent && i < table->header.folder_count; i++)
            if (listing->labels[i] < 0)
                fl_suggestion_offer(&skipped, folder_name(table, i));
        if (skipped.best) {
            fl_warn(environment,
                    "class_indexing: '%s' has no folder '%s', and its folder '%s' is skipped; if they are "
                    "one class, correct the name",
                    params->path, entry->key, skipped.best);
            return;
        }
    }
}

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
        const char **name = &listing->classes[listing->labels[i]], *folder = folder_name(table, i);
        *name = *name ? fl_arena_printf(arena, "%s, %s", *name, folder) : folder;
    }
    for (int i = 0; listing->classes && i < entries.count; i++) {
        const char **name = &listing->classes[fl_class_label(&entries.nodes[i])];
        *name = *name ? *name : fl_arena_printf(arena, "%s", entries.nodes[i].key);
    }
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static bool names_a_split(const char *folder)
{
    return fl_split_of_word(folder) != FL_SPLIT_UNNAMED;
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

/* The sorted classes of the folder 'train' beside the root. A failure only means that there are none. */
static fl_matches list_training_classes(const fl_root *root, fl_arena *arena)
{
    int parent = (int)fl_parent_length(root->real);
    const char *train = parent ? fl_arena_printf(arena, "%.*strain", parent, root->real) : NULL;
    fl_matches classes = { 0 };
    fl_folder_entry *entry;
    if (!train || fl_list_folder((fl_path){ .name = train }, arena, &entry, NULL) != FL_OK)
        return classes;
    for (; entry; entry = entry->next)
        if (entry->name[0] != '.' && entry->info.kind != FL_OBJECT_FILE)
            fl_matches_add(&classes, (fl_match){ entry->name }, arena);
    fl_matches_sort(&classes);
    return arena->failed ? (fl_matches){ 0 } : classes;
}

/* A class that val/ lacks shifts the labels after it. No error, since other classes may be meant. */
static void warn_of_other_numbers(const fl_listing *listing, const char *path, fl_environment *environment)
{
    const char *name = basename(listing->root.real);
    fl_arena arena = { 0 };
    bool is_other_split = names_a_split(name) && strcmp(name, "train") != 0;
    fl_matches classes = is_other_split ? list_training_classes(&listing->root, &arena) : (fl_matches){ 0 };
    for (int i = 0; i < (int)classes.count; i++) {
        int64_t own = fl_table_find_folder(&listing->table, classes.items[i].path);
        if (own >= 0 && own != i) {
            fl_warn(environment,
                    "%s: the class '%s' is %" PRId64
                    " here and %d in the folder 'train' beside it; give both the same class_indexing",
                    path, classes.items[i].path, own, i);
            break;
        }
    }
    fl_arena_free(&arena);
}

static void warn_of_layout(const fl_listing *listing, const fl_folder_params *params,
                           fl_environment *environment)
{
    const fl_table_header *header = &listing->table.header;
    const char *names = listing->table.names;
    if (header->unwanted.count > 0 && params->extensions.count == 0)
        fl_warn(environment, "%s: ignored %" PRIu64 " file(s) without an image extension, such as '%s'",
                params->path, header->unwanted.count, names + header->unwanted.first_path);
    if (header->strays.count > 0)
        fl_warn(environment, "%s: ignored %" PRIu64 " image(s) outside the class folders, such as '%s'",
                params->path, header->strays.count, names + header->strays.first_path);
    warn_of_absent_class(listing, params, environment);
    if (header->is_flat || params->class_indexing.count > 0)
        return;
    if (!params->mix_splits)
        warn_of_splits(listing, params->path, environment);
    warn_of_other_numbers(listing, params->path, environment);
}

static fl_status refuse_classes(const fl_folder_table *table, const fl_folder_params *params, fl_error *err)
{
    fl_suggestion suggestion = { .typed = params->class_indexing.nodes->key };
    for (uint64_t i = 0; i < table->header.folder_count; i++)
        fl_suggestion_offer(&suggestion, folder_name(table, i));
    return fl_fail(err, FL_ERR_JOB, "class_indexing: '%s' has no folder '%s'%s; %s", params->path,
                   suggestion.typed, params->class_indexing.count > 1 ? ", nor any other that it names" : "",
                   suggestion.best ? fl_suggestion_text(&suggestion).text : "it has no folders at all");
}

/* Two splits that each hold folders have the real classes inside them. */
static fl_status check_splits(const fl_listing *listing, const fl_folder_params *params, fl_error *err)
{
    const fl_folder_table *table = &listing->table;
    const char *first = NULL;
    uint64_t seen = UINT64_MAX;
    bool is_asked = params->mix_splits || params->class_indexing.count > 0 || table->header.is_flat;
    int splits = 0;
    for (uint64_t i = 0; !is_asked && i < table->header.folder_count; i++)
        splits += names_a_split(folder_name(table, i));
    for (int64_t i = 0; splits > 1 && i < listing->count; i++) {
        const fl_table_entry *file = &fl_table_files(table)[i];
        const char *path = fl_table_path(table, file), *folder = folder_name(table, file->folder);
        if (file->folder == seen || strchr(path, '/') == strrchr(path, '/') || !names_a_split(folder))
            continue;
        if (first)
            return fl_fail(err, FL_ERR_JOB,
                           "'%s' holds the splits '%s' and '%s', which would be read together as two "
                           "classes; give the path of one, such as '%s%s', or set `mix_splits`",
                           params->path, first, folder, listing->root.prefix, first);
        first = folder;
        seen = file->folder;
    }
    return FL_OK;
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

/* Each class may be an output of its own. */
static fl_status check_class_folders(const fl_listing *listing, fl_error *err)
{
    fl_status status = FL_OK;
    for (uint64_t i = 0;
         i < listing->table.header.folder_count && status == FL_OK && !listing->is_from_manifest; i++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/%s", listing->root.real, folder_name(&listing->table, i));
        status = listing->labels[i] < 0 ? FL_OK : fl_check_finished_folder(folder, err);
    }
    return status;
}

fl_status fl_listing_make(void *out, const void *wanted, fl_environment *environment, fl_error *err)
{
    fl_listing *listing = out;
    const fl_folder_params *params = wanted;
    fl_arena *arena = &environment->arena;
    fl_status status = fl_root_open(&listing->root, params->path, "path", environment, err);
    if (status == FL_OK)
        status = fl_check_finished_tree(listing->root.real, err);
    if (status == FL_OK)
        status = fl_arena_on_free(arena, fl_table_free, &listing->table, err);
    if (status == FL_OK)
        status = obtain_table(listing, params, environment, err);
    if (status == FL_OK)
        status = label_folders(listing, params, arena, err);
    if (status == FL_OK)
        status = check_class_folders(listing, err);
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
    status = check_splits(listing, params, err);
    if (status != FL_OK)
        return status;
    warn_of_layout(listing, params, environment);
    return listing->table.header.is_flat ? FL_OK : name_classes(listing, params->class_indexing, arena, err);
}
