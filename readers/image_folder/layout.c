/* Signs that a folder is not laid out as the job takes it to be. */
#include "readers/image_folder/listing.h"

#include <inttypes.h>
#include <string.h>

#include "base/names.h"
#include "readers/detect/splits.h"
#include "storage/glob.h"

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
                fl_suggestion_offer(&skipped, fl_folder_name(table, i));
        if (skipped.best) {
            fl_warn(environment,
                    "class_indexing: '%s' has no folder '%s', and its folder '%s' is skipped; if they are "
                    "one class, correct the name",
                    params->path, entry->key, skipped.best);
            return;
        }
    }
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
        if (names_a_split(fl_folder_name(table, i))) {
            last = fl_folder_name(table, i);
            first = first ? first : last;
        }
    }
    if (first != last)
        fl_warn(environment,
                "%s: the classes '%s' and '%s' look like the parts of a dataset; `path` probably should be "
                "one of them, such as '%s%s'",
                path, first, last, listing->root.prefix, first);
}

/* Tiny ImageNet's val/images is one, and so is any folder that an archive has put around the classes. */
static void warn_of_only_class(const fl_listing *listing, const char *path, fl_environment *environment)
{
    const char *name = fl_folder_name(&listing->table, 0), *prefix = listing->root.prefix;
    if (names_a_split(name))
        fl_warn(environment,
                "%s: the only class, '%s', looks like a part of a dataset; `path` probably should be '%s%s'",
                path, name, prefix, name);
    else
        fl_warn(environment,
                "%s: '%s' is the only class, so every label is 0; if it holds the classes or images without "
                "labels, give the path '%s%s'; if a file has the labels, use `file_list`; if one class is "
                "meant, name it in `class_indexing`",
                path, name, prefix, name);
}

/* Bytewise order is also torchvision's, so it stays. */
static void warn_of_numbers(const fl_folder_table *table, const char *path, fl_environment *environment)
{
    uint64_t misplaced = 0;
    double before = 0, number;
    for (uint64_t i = 0; i < table->header.folder_count; i++, before = number) {
        if (!fl_value_as_float(&(fl_value){ FL_VALUE_PLAIN, .text = fl_folder_name(table, i) }, &number))
            return;
        misplaced = misplaced == 0 && number < before ? i : misplaced;
    }
    if (misplaced > 0)
        fl_warn(environment,
                "%s: classes are sorted as text, so '%s' has the label %" PRIu64 " and '%s' has %" PRIu64
                "; give each folder its number in `class_indexing`, or pad the names with zeros",
                path, fl_folder_name(table, misplaced - 1), misplaced - 1, fl_folder_name(table, misplaced),
                misplaced);
}

static void warn_of_twins(const fl_folder_table *table, const char *path, fl_environment *environment)
{
    for (uint64_t i = 0; i < table->header.folder_count; i++) {
        fl_name_room room;
        const char *name = fl_folder_name(table, i);
        if (fl_table_find_folder(table, fl_spell(name, FL_COMPOSED, &room)) != (int64_t)i) {
            fl_warn(environment,
                    "%s: two folders are called '%s', with their accents encoded in two ways, and are two "
                    "classes; if they are one, move their images into one",
                    path, name);
            return;
        }
    }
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
        if (!fl_is_passed_over(entry->name) && entry->info.kind != FL_OBJECT_FILE)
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
        (header->folder_count == 1 ? warn_of_only_class : warn_of_splits)(listing, params->path, environment);
    warn_of_numbers(&listing->table, params->path, environment);
    warn_of_twins(&listing->table, params->path, environment);
    warn_of_other_numbers(listing, params->path, environment);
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
        splits += names_a_split(fl_folder_name(table, i));
    for (int64_t i = 0; splits > 1 && i < listing->count; i++) {
        const fl_table_entry *file = &fl_table_files(table)[i];
        const char *path = fl_table_path(table, file), *folder = fl_folder_name(table, file->folder);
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

fl_status fl_listing_check_layout(const fl_listing *listing, const fl_folder_params *params,
                                  fl_environment *environment, fl_error *err)
{
    fl_status status = check_splits(listing, params, err);
    if (status == FL_OK)
        warn_of_layout(listing, params, environment);
    return status;
}
