#include "formats/mindrecord/index.h"

#include <ctype.h>
#include <strings.h>

#include "base/numbers.h"

static const char *const column_names[] = { "ROW_ID",           "PAGE_ID_RAW",
                                            "PAGE_OFFSET_RAW",  "PAGE_OFFSET_RAW_END",
                                            "ROW_GROUP_ID",     "PAGE_ID_BLOB",
                                            "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END" };

enum {
    COLUMNS = FL_COUNT_OF(column_names),
    MOST_INDEXED = 900, /* Each takes two of SQLite's 2,000 columns. */
    /* For an index that is made to be slow. A sound one needs about ten steps for a row. */
    LONGEST_VALUE = 1 << 20,
    MOST_STEPS_PER_ROW = 1000
};

/* In the order of `column_names`. */
static void list_numbers(fl_mind_entry *entry, int64_t *numbers[COLUMNS])
{
    fl_mind_place *raw = &entry->parts[FL_MIND_RAW], *blob = &entry->parts[FL_MIND_BLOB];
    memcpy(numbers,
           (int64_t *[]){ &entry->row, &raw->page, &raw->start, &raw->end, &entry->group, &blob->page,
                          &blob->start, &blob->end },
           COLUMNS * sizeof(int64_t *));
}

bool fl_mind_cursor_next(fl_mind_cursor *cursor)
{
    fl_mind_entry *entry = &cursor->entry;
    for (int part = 0; part < FL_MIND_PARTS; part++)
        entry->parts[part].start = entry->parts[part].end;
    while (cursor->rows_left == 0) {
        if (cursor->next_group == cursor->layout->group_count)
            return false;
        const fl_mind_group *group = &cursor->layout->groups[cursor->next_group++];
        cursor->rows_left = group->rows;
        entry->group = group->number;
        memcpy(entry->parts, group->parts, sizeof entry->parts);
    }
    cursor->rows_left--;
    entry->row = cursor->rows++;
    return true;
}

/* Take over the ends of `found` if it is the cursor's row. */
static bool follows(fl_mind_cursor *cursor, const fl_mind_entry *found)
{
    bool is_sound = found->row == cursor->entry.row;
    for (int part = 0; part < FL_MIND_PARTS && is_sound; part++) {
        fl_mind_place *expected = &cursor->entry.parts[part], place = found->parts[part];
        int64_t last = cursor->layout->groups[cursor->next_group - 1].parts[part].end;
        is_sound = place.page == expected->page && place.start == expected->start &&
                   place.end >= place.start + FL_MIND_LENGTH_BYTES &&
                   (cursor->rows_left > 0 ? place.end < last : place.end == last);
        expected->end = place.end;
    }
    return is_sound;
}

/* SQLite asks after each MOST_STEPS_PER_ROW steps, and stops if no row has come since the last time. */
static int is_stuck(void *rows_since)
{
    bool is_idle = *(int64_t *)rows_since == 0;
    *(int64_t *)rows_since = 0;
    return is_idle;
}

/* It releases `text`. */
static int prepare(sqlite3 *connection, sqlite3_str *text, sqlite3_stmt **out)
{
    int result = sqlite3_str_errcode(text);
    char *sql = sqlite3_str_finish(text);
    if (result == SQLITE_OK)
        result = sql ? sqlite3_prepare_v2(connection, sql, -1, out, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return result;
}

/* The file is anyone's, so it may bring no views, triggers or modules of its own into play. */
static int start_query(sqlite3 *connection, sqlite3_stmt **out)
{
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, true, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, false, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, false, NULL);
    sqlite3_drop_modules(connection, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
    int result =
        sqlite3_exec(connection, "PRAGMA cell_size_check = ON; PRAGMA cache_size = 16", NULL, NULL, NULL);
    if (result != SQLITE_OK)
        return result;
    sqlite3_str *text = sqlite3_str_new(connection);
    for (int i = 0; i < COLUMNS; i++)
        sqlite3_str_appendf(text, "%s %s", i ? "," : "SELECT", column_names[i]);
    sqlite3_str_appendall(text, " FROM INDEXES NOT INDEXED");
    return prepare(connection, text, out);
}

fl_status fl_mind_index_read(fl_database_file file, const fl_mind_layout *layout,
                             fl_status (*take)(void *user, const fl_mind_entry *entry, fl_error *err),
                             void *user, fl_error *err)
{
    fl_database database;
    sqlite3_stmt *query = NULL;
    int64_t rows_since = 1, *numbers[COLUMNS];
    int result = fl_database_open(&database, file);
    if (result == SQLITE_OK && (result = start_query(database.connection, &query)) == SQLITE_OK)
        sqlite3_progress_handler(database.connection, MOST_STEPS_PER_ROW, is_stuck, &rows_since);
    fl_mind_cursor cursor = { layout };
    fl_mind_entry found;
    list_numbers(&found, numbers);
    while (result == SQLITE_OK && database.status == FL_OK && fl_mind_cursor_next(&cursor)) {
        if ((result = sqlite3_step(query)) != SQLITE_ROW)
            break;
        rows_since++;
        for (int i = 0; i < COLUMNS; i++)
            *numbers[i] = sqlite3_column_int64(query, i);
        if ((result = follows(&cursor, &found) ? SQLITE_OK : SQLITE_CORRUPT) == SQLITE_OK)
            database.status = take(user, &found, &database.cause);
    }
    sqlite3_finalize(query);
    return fl_database_close(&database, result, err);
}

/* A field's column is NAME_0, and SQL ignores case. */
bool fl_mind_can_index(const fl_mind_schema *schema, int field)
{
    const char *name = schema->fields[field].name;
    bool can = schema->fields[field].part == FL_MIND_RAW && !isdigit((unsigned char)*name) &&
               strcasecmp(name, "INC") != 0;
    for (int i = 0, others = 0; i < schema->count && can; i++)
        if (i != field && schema->fields[i].is_indexed)
            can = ++others < MOST_INDEXED && strcasecmp(name, schema->fields[i].name) != 0;
    return can;
}

static int create_tables(sqlite3 *connection, const fl_mind_header *header)
{
    const fl_mind_schema *schema = &header->schema;
    sqlite3_str *text = sqlite3_str_new(connection);
    sqlite3_str_appendf(text,
                        "PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY; BEGIN; "
                        "CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL); INSERT INTO SHARD_NAME VALUES(%Q); "
                        "CREATE TABLE INDEXES(",
                        header->names[header->file_number]);
    for (int i = 0; i < COLUMNS; i++)
        sqlite3_str_appendf(text, "%s INT NOT NULL, ", column_names[i]);
    int indexed = 0;
    for (const fl_mind_field *field = schema->fields; field < schema->fields + schema->count; field++)
        if (field->is_indexed)
            sqlite3_str_appendf(text, "INC_%d INT, \"%w_0\" %s, ", indexed++, field->name,
                                field->type.dtype == FL_STRING         ? "TEXT"
                                : fl_dtype_is_float(field->type.dtype) ? "REAL"
                                                                       : "INTEGER");
    sqlite3_str_appendall(text, "PRIMARY KEY(ROW_ID");
    for (int i = 0; i < indexed; i++)
        sqlite3_str_appendf(text, ", INC_%d", i);
    sqlite3_str_appendall(text, "))");
    char *sql = sqlite3_str_finish(text);
    int result = sql ? sqlite3_exec(connection, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return result;
}

static int start_inserts(sqlite3 *connection, const fl_mind_schema *schema, sqlite3_stmt **out)
{
    sqlite3_str *text = sqlite3_str_new(connection);
    for (int i = 0; i < COLUMNS; i++)
        sqlite3_str_appendall(text, i ? ", ?" : "INSERT INTO INDEXES VALUES(?");
    for (int i = 0; i < schema->count; i++)
        sqlite3_str_appendall(text, schema->fields[i].is_indexed ? ", 0, ?" : "");
    sqlite3_str_appendall(text, ")");
    return prepare(connection, text, out);
}

static int bind_value(sqlite3_stmt *insert, int column, fl_dtype dtype, const fl_mind_value *value)
{
    if (dtype == FL_STRING)
        return sqlite3_bind_text(insert, column, (const char *)value->bytes.next,
                                 (int)fl_span_size(value->bytes), SQLITE_STATIC);
    if (fl_dtype_is_float(dtype))
        return sqlite3_bind_double(insert, column, dtype == FL_F32 ? value->number.f32 : value->number.f64);
    return sqlite3_bind_int64(insert, column, dtype == FL_I32 ? value->number.i32 : value->number.i64);
}

static int insert_row(sqlite3_stmt *insert, const fl_mind_schema *schema, int64_t *const numbers[COLUMNS],
                      const fl_mind_value *values)
{
    int result = SQLITE_OK, column = 0;
    for (; column < COLUMNS && result == SQLITE_OK; column++)
        result = sqlite3_bind_int64(insert, column + 1, *numbers[column]);
    for (int i = 0; i < schema->count && result == SQLITE_OK; i++)
        if (schema->fields[i].is_indexed)
            result = bind_value(insert, ++column, schema->fields[i].type.dtype, &values[i]);
    if (result == SQLITE_OK)
        result = sqlite3_step(insert);
    return result == SQLITE_DONE ? sqlite3_reset(insert) : result;
}

fl_status fl_mind_index_write(fl_database_file file, const fl_mind_header *header,
                              fl_status (*find)(void *user, fl_mind_entry *entry,
                                                const fl_mind_value **values, fl_error *err),
                              void *user, fl_error *err)
{
    fl_database database;
    sqlite3_stmt *insert = NULL;
    int result = fl_database_open(&database, file);
    if (result == SQLITE_OK)
        result = create_tables(database.connection, header);
    if (result == SQLITE_OK)
        result = start_inserts(database.connection, &header->schema, &insert);
    fl_mind_cursor cursor = { &header->layout };
    int64_t *numbers[COLUMNS];
    list_numbers(&cursor.entry, numbers);
    while (result == SQLITE_OK && database.status == FL_OK && fl_mind_cursor_next(&cursor)) {
        const fl_mind_value *values;
        if ((database.status = find(user, &cursor.entry, &values, &database.cause)) == FL_OK)
            result = insert_row(insert, &header->schema, numbers, values);
    }
    sqlite3_finalize(insert);
    if (result == SQLITE_OK && database.status == FL_OK)
        result = sqlite3_exec(database.connection, "COMMIT", NULL, NULL, NULL);
    return fl_database_close(&database, result, err);
}
