#include "formats/parquet/footer.h"

#include "base/text.h"
#include "formats/huggingface.h"
#include "formats/parquet/encodings.h"

#define DAMAGED "its footer is damaged"
/* Sums of a few of these cannot overflow. */
#define LARGEST (INT64_C(1) << 56)

fl_status fl_parquet_footer_size(const uint8_t tail[FL_PARQUET_TAIL_BYTES], uint64_t file_size,
                                 uint32_t *size, fl_error *err)
{
    memcpy(size, tail, sizeof *size);
    if (memcmp(tail + sizeof *size, FL_PARQUET_ENCRYPTED_MAGIC, FL_PARQUET_MAGIC_BYTES) == 0)
        return fl_fail(err, FL_ERR_DATA, "the file is encrypted; write it again without encryption");
    if (memcmp(tail + sizeof *size, FL_PARQUET_MAGIC, FL_PARQUET_MAGIC_BYTES) != 0)
        return fl_fail(err, FL_ERR_DATA, "the file is truncated: it does not end with Parquet's footer");
    if ((uint64_t)*size + FL_PARQUET_MAGIC_BYTES + FL_PARQUET_TAIL_BYTES > file_size)
        return fl_fail(err, FL_ERR_DATA, DAMAGED ": it is longer than the file");
    if (*size > FL_PARQUET_LONGEST_FOOTER)
        return fl_fail(err, FL_ERR_DATA, "its footer is larger than the limit of %s",
                       fl_size_text(FL_PARQUET_LONGEST_FOOTER).text);
    return FL_OK;
}

static void take_metadata(fl_thrift *thrift, fl_thrift_type type, fl_parquet_footer *footer)
{
    for (int64_t left = fl_thrift_list(thrift, type, &type); left > 0; left--) {
        fl_span pair[2] = { 0 };
        FL_THRIFT_FIELDS (field, thrift, type)
            if (field.id == 1 || field.id == 2)
                pair[field.id - 1] = fl_thrift_bytes(thrift, field.type);
        if (fl_span_is(pair[0], FL_HUGGINGFACE_KEY))
            footer->huggingface = pair[1];
    }
}

fl_status fl_parquet_footer_parse(fl_span bytes, fl_arena *arena, fl_parquet_footer *footer, fl_error *err)
{
    *footer = (fl_parquet_footer){ .groups.is_bad = true };
    fl_thrift thrift = { bytes };
    bool has_schema = false;
    FL_THRIFT_FIELDS (field, &thrift, FL_THRIFT_STRUCT) {
        if (field.id == 2 && !has_schema) {
            fl_status status = fl_parquet_schema_take(&thrift, field.type, arena, &footer->schema, err);
            if (status != FL_OK)
                return status;
            has_schema = true;
        } else if (field.id == 4) {
            footer->groups = thrift;
            footer->groups_left = fl_thrift_list(&footer->groups, field.type, &footer->group_type);
        } else if (field.id == 5) {
            take_metadata(&thrift, field.type, footer);
        }
    }
    return thrift.is_bad || footer->groups.is_bad || !has_schema ? fl_fail(err, FL_ERR_DATA, DAMAGED) : FL_OK;
}

static void take_encodings(fl_thrift *thrift, fl_thrift_type type, fl_parquet_chunk *chunk)
{
    for (int64_t left = fl_thrift_list(thrift, type, &type); left > 0; left--) {
        int64_t encoding = fl_thrift_count(thrift, type, INT32_MAX);
        chunk->shares_prefixes |= encoding == FL_PARQUET_DELTA_BYTES;
        if (encoding > FL_PARQUET_SPLIT_BYTES)
            chunk->obstacle = "in an encoding that is newer than BYTE_STREAM_SPLIT";
    }
}

static void take_page_counts(fl_thrift *thrift, fl_thrift_type type, fl_parquet_chunk *chunk)
{
    for (int64_t left = fl_thrift_list(thrift, type, &type); left > 0; left--) {
        int64_t numbers[4] = { 0 };
        FL_THRIFT_FIELDS (field, thrift, type)
            if (field.id >= 1 && field.id <= 3)
                numbers[field.id] = fl_thrift_count(thrift, field.type, INT32_MAX);
        chunk->data_pages += numbers[1] == FL_PARQUET_DICTIONARY_PAGE ? 0 : (uint32_t)numbers[3];
    }
}

static void take_histogram(fl_thrift *thrift, fl_thrift_type type, fl_parquet_chunk *chunk)
{
    for (int64_t level = 0, count = fl_thrift_list(thrift, type, &type); level < count; level++)
        if (fl_thrift_integer(thrift, type) > 0 && level <= FL_PARQUET_DEEPEST)
            chunk->levels_used |= UINT64_C(1) << level;
}

static bool is_minus_one(fl_span value)
{
    size_t size = fl_span_size(value);
    return (size == sizeof(int32_t) || size == sizeof(int64_t)) &&
           memcmp(value.next, &(int64_t){ -1 }, size) == 0;
}

/* Statistics and SizeStatistics both have counts in their third field. The first has its least value twice.
 */
static void take_statistics(fl_thrift *thrift, fl_thrift_field outer, fl_parquet_chunk *chunk)
{
    FL_THRIFT_FIELDS (field, thrift, outer.type) {
        if (field.id == 3 && outer.id == 12)
            chunk->null_count = fl_thrift_integer(thrift, field.type);
        else if (outer.id == 12 && (field.id == 2 || field.id == 6) && field.type == FL_THRIFT_BINARY)
            chunk->has_minus_one = is_minus_one(fl_thrift_bytes(thrift, field.type));
        else if (field.id == 3)
            take_histogram(thrift, field.type, chunk);
    }
}

static void take_chunk_metadata(fl_thrift *thrift, fl_thrift_type type, fl_parquet_chunk *chunk)
{
    uint64_t dictionary = 0;
    FL_THRIFT_FIELDS (field, thrift, type) {
        if (field.id == 2)
            take_encodings(thrift, field.type, chunk);
        else if (field.id == 4)
            chunk->codec = (fl_parquet_codec)fl_thrift_count(thrift, field.type, INT32_MAX);
        else if (field.id == 5)
            chunk->level_count = fl_thrift_count(thrift, field.type, LARGEST);
        else if (field.id == 6)
            chunk->inflated_size = (uint64_t)fl_thrift_count(thrift, field.type, LARGEST);
        else if (field.id == 7)
            chunk->size = (uint64_t)fl_thrift_count(thrift, field.type, LARGEST);
        else if (field.id == 9)
            chunk->offset = (uint64_t)fl_thrift_count(thrift, field.type, LARGEST);
        else if (field.id == 11)
            dictionary = (uint64_t)fl_thrift_integer(thrift, field.type);
        else if (field.id == 12 || field.id == 16)
            take_statistics(thrift, field, chunk);
        else if (field.id == 13)
            take_page_counts(thrift, field.type, chunk);
    }
    chunk->dictionary_size = dictionary > 0 && dictionary < chunk->offset ? chunk->offset - dictionary : 0;
    chunk->offset -= chunk->dictionary_size;
    chunk->obstacle = chunk->obstacle ? chunk->obstacle : fl_parquet_codec_obstacle(chunk->codec);
}

static void take_chunk(fl_thrift *thrift, fl_thrift_type type, fl_parquet_chunk *chunk)
{
    *chunk = (fl_parquet_chunk){ .null_count = -1 };
    FL_THRIFT_FIELDS (field, thrift, type) {
        if (field.id == 1 && fl_span_size(fl_thrift_bytes(thrift, field.type)) > 0)
            chunk->obstacle = "kept in another file";
        else if (field.id == 3)
            take_chunk_metadata(thrift, field.type, chunk);
        else if (field.id == 4)
            chunk->index_offset = (uint64_t)fl_thrift_count(thrift, field.type, LARGEST);
        else if (field.id == 5)
            chunk->index_size = (uint32_t)fl_thrift_count(thrift, field.type, INT32_MAX);
        else if (field.id == 8)
            chunk->obstacle = "encrypted";
    }
}

/* A wrong number of rows would otherwise be as many bad rows. */
static bool has_rows(const fl_parquet_leaf *leaf, const fl_parquet_chunk *chunk, int64_t rows)
{
    return leaf->leaf.obstacle || chunk->obstacle || chunk->level_count == rows ||
           (leaf->leaf.depth > 0 && chunk->level_count > rows);
}

fl_status fl_parquet_take_group(fl_parquet_footer *footer, int64_t *rows, fl_parquet_chunk *chunks,
                                fl_error *err)
{
    fl_thrift *thrift = &footer->groups;
    int64_t count = -1;
    *rows = 0;
    footer->groups_left--;
    FL_THRIFT_FIELDS (field, thrift, footer->group_type) {
        if (field.id == 1) {
            fl_thrift_type type;
            count = fl_thrift_list(thrift, field.type, &type);
            for (int i = 0; i < count && i < footer->schema.count; i++)
                take_chunk(thrift, type, &chunks[i]);
        } else if (field.id == 3) {
            *rows = fl_thrift_count(thrift, field.type, LARGEST);
        }
    }
    bool is_sound = !thrift->is_bad && count == footer->schema.count;
    for (int i = 0; is_sound && *rows > 0 && i < count; i++)
        is_sound = has_rows(&footer->schema.leaves[i], &chunks[i], *rows);
    if (!is_sound)
        return fl_fail(err, FL_ERR_DATA, DAMAGED);
    return *rows > INT32_MAX
               ? fl_fail(err, FL_ERR_DATA, "a row group has more rows than the limit of %d", INT32_MAX)
               : FL_OK;
}

static fl_parquet_location take_location(fl_thrift *thrift, fl_thrift_type type)
{
    fl_parquet_location page = { 0 };
    FL_THRIFT_FIELDS (field, thrift, type) {
        if (field.id == 1)
            page.offset = (uint64_t)fl_thrift_count(thrift, field.type, LARGEST);
        else if (field.id == 2)
            page.size = (uint32_t)fl_thrift_count(thrift, field.type, INT32_MAX);
        else if (field.id == 3)
            page.first_row = fl_thrift_count(thrift, field.type, INT32_MAX);
    }
    return page;
}

fl_status fl_parquet_index_parse(fl_span bytes, const fl_parquet_chunk *chunk, int64_t rows, fl_arena *arena,
                                 fl_parquet_location **pages, int64_t *count, fl_error *err)
{
    fl_thrift thrift = { bytes };
    fl_thrift_field field = { 0 };
    fl_thrift_type type = FL_THRIFT_STRUCT;
    int64_t stated =
        fl_thrift_next(&thrift, &field) && field.id == 1 ? fl_thrift_list(&thrift, field.type, &type) : 0;
    *pages = NULL;
    *count = 0;
    fl_parquet_location last = { chunk->offset, .first_row = -1 };
    for (int64_t i = 0; i < stated; i++) {
        const fl_parquet_location page = take_location(&thrift, type);
        bool follows = i > 0 ? page.offset == last.offset + last.size && page.first_row > last.first_row
                             : page.offset - last.offset <= INT32_MAX && page.first_row == 0;
        if (thrift.is_bad || !follows || page.first_row >= rows)
            return FL_OK;
        if (!(*pages = fl_arena_grow(arena, *pages, (size_t)i, sizeof page)))
            return fl_fail_memory(err);
        (*pages)[i] = last = page;
    }
    *count = last.offset + last.size == chunk->offset + chunk->size ? stated : 0;
    return FL_OK;
}
