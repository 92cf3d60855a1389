/* The names and listings of the Hugging Face Hub. */
#pragma once

#include "storage/store.h"

/* hf://datasets/OWNER/NAME@REVISION/PATH. A model's has no first part. */
typedef struct fl_hub_name {
    const char *kind; /* "datasets", "spaces" or "models". */
    const char *repository, *revision;
    const char *path; /* With no slash at either end. */
} fl_hub_name;

/* The parts are not escaped. FL_ERR_DATA if it names nothing in a repository. */
FL_NODISCARD fl_status fl_hub_name_parse(const char *url, fl_arena *arena, fl_hub_name *name, fl_error *err);

/* Add the entries of a reply to `tree`. */
FL_NODISCARD fl_status fl_hub_tree_parse(const char *json, size_t size, fl_page *page, fl_error *err);

/* The next page's address in a Link header, which may be NULL. NULL if there is none. */
const char *fl_next_link(const char *header, fl_arena *arena);
