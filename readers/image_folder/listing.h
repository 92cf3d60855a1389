/* The images under a folder, by class folder and then by name, bytewise. */
#pragma once

#include "model/node.h"
#include "readers/classes.h"
#include "storage/object.h"
#include "storage/tree/table.h"

typedef struct fl_folder_params {
    const char *path;
    fl_texts extensions;     /* None: those of images. */
    fl_nodes class_indexing; /* Of fl_class_entry, keyed by folder. None: all folders, in order. */
    bool with_path, with_names, mix_splits;
    const char *manifest; /* Optional. */
} fl_folder_params;

typedef struct fl_listing {
    fl_root root;
    fl_folder_table table;
    int64_t count;
    bool is_from_manifest; /* Its stamps may then be older than the plan. */
    int32_t *labels;       /* Of each of the table's folders; -1 for one that is skipped. */
    const char **classes;  /* By label, NULL for an unused one. None if the images lie in the root itself. */
    int class_count;
} fl_listing;

/* An fl_lister, of an fl_listing from an fl_folder_params. An empty one is an error. */
FL_NODISCARD fl_status fl_listing_make(void *out, const void *wanted, fl_environment *environment,
                                       fl_error *err);

/* Its last step, in layout.c: refuse or warn of classes that are probably not meant. */
FL_NODISCARD fl_status fl_listing_check_layout(const fl_listing *listing, const fl_folder_params *params,
                                               fl_environment *environment, fl_error *err);

static inline const char *fl_folder_name(const fl_folder_table *table, uint64_t folder)
{
    return fl_table_path(table, &table->entries[folder]);
}

static inline fl_object fl_listing_file(const fl_listing *listing, int64_t index)
{
    const fl_table_entry *entry = &fl_table_files(&listing->table)[index];
    return fl_listed_object(&listing->root, (fl_listed_file){ fl_table_path(&listing->table, entry),
                                                              entry->stamp, entry->inode });
}

static inline int32_t fl_listing_label(const fl_listing *listing, int64_t index)
{
    return listing->labels[fl_table_files(&listing->table)[index].folder];
}
