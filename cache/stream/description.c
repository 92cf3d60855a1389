/*
 * The bytes are a header, each column's type, each column's name, each class's name, each column's role and
 * parent, and each column's annotation. The last two come where a release that does not know them has zeros.
 */
#include "cache/stream/description.h"

#include <string.h>

#include "base/numbers.h"
#include "model/group.h"

enum {
    ANNOTATION_NUMBERS = 4
};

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

static void put_annotation(unsigned char *bytes, size_t *size, const fl_annotation *annotation)
{
    put(bytes, size, &(unsigned char){ annotation->kind }, 1);
    if (!annotation->kind)
        return;
    put(bytes, size,
        (int64_t[ANNOTATION_NUMBERS]){ annotation->fill, annotation->is_inferred, annotation->has_moved,
                                       annotation->flip_pairs.count },
        ANNOTATION_NUMBERS * sizeof(int64_t));
    if (annotation->flip_pairs.count > 0)
        put(bytes, size, annotation->flip_pairs.values,
            (size_t)annotation->flip_pairs.count * sizeof(int64_t));
    put_text(bytes, size, annotation->image);
    put_text(bytes, size, annotation->boxes);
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
    for (int i = 0; i < schema->count; i++)
        put_annotation(bytes, &size, &schema->columns[i].annotation);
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

static fl_status take_annotation(const char **next, const char *end, fl_arena *arena, fl_annotation *out,
                                 fl_error *err)
{
    int64_t numbers[ANNOTATION_NUMBERS];
    fl_annotation_kind kind = *next < end ? (unsigned char)*(*next)++ : FL_NO_ANNOTATION;
    if (!kind)
        return FL_OK;
    if (kind >= FL_ANNOTATION_KINDS || (size_t)(end - *next) < sizeof numbers)
        return fail_damaged(err);
    memcpy(numbers, *next, sizeof numbers);
    *next += sizeof numbers;
    size_t count = (size_t)numbers[3];
    if (count > (size_t)(end - *next) / sizeof(int64_t))
        return fail_damaged(err);
    int64_t *pairs = fl_arena_new(arena, count + 1, sizeof *pairs);
    if (!pairs)
        return fl_fail_memory(err);
    memcpy(pairs, *next, count * sizeof *pairs);
    *next += count * sizeof *pairs;
    *out =
        (fl_annotation){ kind,      take_text(next, end), NULL, numbers[0], { (int)count, pairs }, numbers[1],
                         numbers[2] };
    out->boxes = take_text(next, end);
    bool is_sound = out->image != NULL;
    for (size_t i = 0; i < count; i++)
        is_sound &= pairs[i] >= 0;
    return is_sound ? FL_OK : fail_damaged(err);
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
    for (int i = 0; i < counts.columns; i++) {
        fl_status status = take_annotation(&next, end, arena, &columns[i].annotation, err);
        if (status != FL_OK)
            return status;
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
