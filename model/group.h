/*
 * A nested column is a group of dense ones, in Arrow's layout. The values of all its lists lie end to end
 * along their first dimension, and each level of lists has a column of int64 offsets, which start at 0. List
 * i of the first level is values[offsets[i]:offsets[i + 1]], and each further level divides the lists of the
 * one before it in the same way. A column that may be null also has a bool for each row, its validity.
 */
#pragma once

#include "model/row.h"

#define FL_MAX_DEPTH (FL_MAX_RANK - 1)

/* The slots of one group. A plain column is a group of depth 0 with no validity. */
typedef struct fl_group {
    int values;
    int depth;
    int offsets[FL_MAX_DEPTH]; /* Innermost first. */
    int validity;              /* -1 if it is never null. */
} fl_group;

/* The slot of the column that has this role for `parent`, or -1. */
int fl_schema_child(const fl_schema *schema, const char *parent, fl_column_role role);

/* Whether a column must go wherever the one named `parent` goes. */
bool fl_column_follows(const fl_column *column, const char *parent);

/* The group whose values are in `slot`. */
fl_group fl_schema_group(const fl_schema *schema, int slot);

/* The same without a detachable level: what an op must keep together. */
fl_group fl_schema_firm_group(const fl_schema *schema, int slot);

/* The outermost level: the last offsets, or else the values. */
static inline int fl_group_top(const fl_group *group)
{
    return group->depth > 0 ? group->offsets[group->depth - 1] : group->values;
}

/* NAME_offsets for level 0, then NAME_offsets2 and so on; and NAME_valid. NULL without memory. */
const char *fl_offsets_name(fl_arena *arena, const char *name, int level);
const char *fl_validity_name(fl_arena *arena, const char *name);

/* Add a level of `lists` lists to a column, at the schema's end. */
FL_NODISCARD fl_status fl_schema_add_offsets(fl_schema *schema, fl_arena *arena, int slot, int64_t lists,
                                             fl_error *err);

/* Likewise, a validity. */
FL_NODISCARD fl_status fl_schema_add_validity(fl_schema *schema, fl_arena *arena, int slot, fl_error *err);

/* Make a plain column of each one whose parent is gone, or whose type no longer suits its role. */
void fl_schema_detach_strays(fl_schema *schema);

/* How many items a level has: 0 is the values, and `depth` the outermost lists. */
static inline int64_t fl_group_count(const fl_group *group, const fl_tensor *row, int level)
{
    return level > 0 ? row[group->offsets[level - 1]].type.shape[0] - 1 : row[group->values].type.shape[0];
}

static inline bool fl_group_is_null(const fl_group *group, const fl_tensor *row)
{
    return group->validity >= 0 && row[group->validity].size == 1 &&
           !*(const char *)row[group->validity].data;
}

/* Whether each level's offsets divide the level before it. The functions below rely on that. */
bool fl_group_is_sound(const fl_group *group, const fl_tensor *row);

/* Put one of the outermost lists into the same slots of `out`, one level less deep. False without memory. */
bool fl_group_take_list(const fl_group *group, const fl_tensor *row, int64_t index, fl_arena *scratch,
                        fl_tensor *out);
