/*
 * The bytes are a header, each column's type, each column's name, each class's name, and each column's role
 * and parent. Those come last, where a release that does not know them has zeros.
 */
#include "cache/stream/description.h"

#include <string.h>

#include "base/numbers.h"
#include "model/group.h"

typedef struct header {
    int64_t columns, batch_rank, classes, batches_per_epoch;
    fl_batched batched;
    fl_hash job;
} header;

static void put(unsigned char *bytes, size_t *size, const void *part, size_t part_size)
{
    if (bytes)
        memcpy(bytes + *size, part, part_size);
    *size += part_size;
}

static void put_text(unsigned char *bytes, size_t *size, const char *text)
{
    put(bytes, size, &(bool){ text != NULL }, 1);
    if (text)
        put(bytes, size, text, strlen(text) + 1);
}

size_t fl_description_encode(const fl_stream_description *description, unsigned char *bytes)
{
    const fl_schema *schema = &description->schema;
    header counts = {
        schema->count,        schema->batch_rank, description->class_count, description->batches_per_epoch,
        description->batched, description->job
    };
    size_t size = 0;
    put(bytes, &size, &counts, sizeof counts);
    for (int i = 0; i < schema->count; i++)
        put(bytes, &size, &schema->columns[i].type, sizeof(fl_type));
    for (int i = 0; i < schema->count; i++)
        put_text(bytes, &size, schema->columns[i].name);
    for (int i = 0; i < description->class_count; i++)
        put_text(bytes, &size, description->classes[i]);
    for (const fl_column *column = schema->columns; column < schema->columns + schema->count; column++) {
        put(bytes, &size, (unsigned char[]){ column->role, column->is_detachable, column->is_binary }, 3);
        put_text(bytes, &size, column->role ? column->parent : NULL);
    }
    return fl_round_up(size, FL_ALIGNMENT);
}

/* The text ends with a zero at `end` at the latest. */
static const char *take_text(const char **next, const char *end)
{
    if (*next >= end || !*(*next)++)
        return NULL;
    const char *text = *next;
    *next += strlen(text) + 1;
    return text;
}

static fl_status fail_damaged(fl_error *err)
{
    return fl_fail(err, FL_ERR_CACHE, "the stream's description is damaged; serve it again");
}

fl_status fl_description_decode(const unsigned char *bytes, size_t size, fl_arena *arena,
                                fl_stream_description *out, fl_error *err)
{
    header counts;
    if (size < sizeof counts)
        return fail_damaged(err);
    memcpy(&counts, bytes, sizeof counts);
    size_t names_start = sizeof counts + (size_t)counts.columns * sizeof(fl_type);
    if ((uint64_t)counts.columns > FL_MAX_COLUMNS || (uint64_t)counts.classes > size || names_start > size)
        return fail_damaged(err);
    fl_column *columns = fl_arena_new(arena, (size_t)counts.columns, sizeof *columns);
    const char **classes = fl_arena_new(arena, (size_t)counts.classes, sizeof *classes);
    char *names = fl_arena_new(arena, size - names_start + 1, 1);
    if (!columns || !classes || !names)
        return fl_fail_memory(err);
    const char *next = names, *end = mempcpy(names, bytes + names_start, size - names_start);
    for (int i = 0; i < counts.columns; i++) {
        fl_type *type = &columns[i].type;
        memcpy(type, bytes + sizeof counts + (size_t)i * sizeof *type, sizeof *type);
        columns[i].name = take_text(&next, end);
        if (!columns[i].name || type->rank > FL_MAX_RANK || type->dtype >= FL_DTYPE_COUNT)
            return fail_damaged(err);
    }
    for (int i = 0; i < counts.classes; i++)
        classes[i] = take_text(&next, end);
    for (fl_column *column = columns; column < columns + counts.columns && end - next >= 3; column++) {
        column->role = (unsigned char)*next++;
        column->is_detachable = *next++;
        column->is_binary = *next++;
        column->parent = take_text(&next, end);
        if (column->role >= FL_COLUMN_ROLES || (column->role && !column->parent))
            return fail_damaged(err);
    }
    fl_schema_detach_strays(&(fl_schema){ (int)counts.columns, columns });
    *out = (fl_stream_description){ { (int)counts.columns, columns, (int)counts.batch_rank },
                                    classes,
                                    (int)counts.classes,
                                    counts.batches_per_epoch,
                                    counts.batched,
                                    counts.job };
    return FL_OK;
}
