/* The index of a MindRecord file, NAME.db: an SQLite database that says where each row's parts are. */
#pragma once

#include "formats/mindrecord/database.h"
#include "formats/mindrecord/row.h"

/* Where one row is. Each place takes in the part's length. */
typedef struct fl_mind_entry {
    int64_t row, group;
    fl_mind_place parts[FL_MIND_PARTS];
} fl_mind_entry;

/* Before a layout's first row. Start with { LAYOUT }. */
typedef struct fl_mind_cursor {
    const fl_mind_layout *layout;
    int64_t rows, next_group, rows_left; /* Those left are the current group's. */
    fl_mind_entry entry;
} fl_mind_cursor;

/* Go on to the next row, whose places start where the last row's ended. The caller sets their ends. */
bool fl_mind_cursor_next(fl_mind_cursor *cursor);

/*
 * Pass on each row's entry, in order. FL_ERR_DATA, perhaps after some rows, if the index is damaged, or does
 * not fill the layout's pages exactly.
 */
FL_NODISCARD fl_status fl_mind_index_read(fl_database_file file, const fl_mind_layout *layout,
                                          fl_status (*take)(void *user, const fl_mind_entry *entry,
                                                            fl_error *err),
                                          void *user, fl_error *err);

/* Whether MindSpore can give this field a column in the index, beside those that it has. */
bool fl_mind_can_index(const fl_mind_schema *schema, int field);

/* Write the index of a file. `find` is asked for each row in turn, to set its ends and give its raw values.
 */
FL_NODISCARD fl_status fl_mind_index_write(fl_database_file file, const fl_mind_header *header,
                                           fl_status (*find)(void *user, fl_mind_entry *entry,
                                                             const fl_mind_value **values, fl_error *err),
                                           void *user, fl_error *err);
