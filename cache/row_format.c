#include "cache/row_format.h"

#include <string.h>

#include "base/copy.h"

enum {
    HASHED_VERSION = 1, /* A later version that a row itself announces stays out of the fingerprint. */
    UNPADDED_VERSION = 2,
    BYTES_CODE = 127, /* In place of an open dtype: strings that are marked as bytes. */
    /* Less is not worth a copy on each hit, and might not tell the versions apart. */
    LEAST_SAVING = 64,
    LEAST_SAVED_PART = 4
};

void fl_row_format_hash(const fl_schema *schema, fl_hash *hash)
{
    fl_hash_number(hash, HASHED_VERSION);
    for (int i = 0; i < schema->count; i++) {
        const fl_type *type = &schema->columns[i].type;
        fl_hash_text(hash, fl_type_text(type).text);
        fl_hash_number(hash, (int64_t)fl_type_item_size(type));
    }
}

/* Tensors lie in four groups: elements of 8, 4, 2 and 1 bytes. Strings go with the last. */
typedef struct placement {
    size_t group[4]; /* First each group's size, then where its next tensor goes. */
} placement;

static size_t *group_of(placement *places, fl_dtype dtype)
{
    static const unsigned char by_element_size[] = { [0] = 3, [1] = 3, [2] = 2, [4] = 1, [8] = 0 };
    return &places->group[by_element_size[fl_dtype_size(dtype)]];
}

/* Turn sizes into offsets, and return where the last group ends. */
static size_t place_groups(placement *places, size_t header_size)
{
    size_t offset = header_size;
    for (size_t i = 0; i < FL_COUNT_OF(places->group); i++) {
        size_t size = places->group[i];
        if (size > 0)
            offset = fl_round_up(offset, (size_t)FL_RECORD_ALIGNMENT >> i);
        places->group[i] = offset;
        offset += size;
    }
    return offset;
}

/* With no `bytes` it only counts. */
typedef struct writer {
    unsigned char *bytes;
    size_t size;
} writer;

static void put_number(writer *out, uint64_t number)
{
    do {
        if (out->bytes)
            out->bytes[out->size] = (unsigned char)((number & 0x7f) | (number > 0x7f ? 0x80 : 0));
        out->size++;
        number >>= 7;
    } while (number);
}

/* Write a field if the schema leaves it open, and otherwise check it. */
static bool put_field(writer *out, bool unknown, int64_t declared, int64_t actual)
{
    if (unknown)
        put_number(out, (uint64_t)actual);
    return unknown || declared == actual;
}

static bool put_type(writer *out, const fl_type *declared, const fl_type *type)
{
    bool any_rank = declared->rank == FL_ANY_RANK;
    bool is_bytes = type->dtype == FL_STRING && type->is_bytes;
    bool fits = put_field(out, declared->dtype == FL_ANY_DTYPE, declared->dtype,
                          is_bytes ? BYTES_CODE : type->dtype) &&
                put_field(out, any_rank, declared->rank, type->rank);
    for (int i = 0; fits && i < type->rank; i++)
        fits =
            put_field(out, any_rank || declared->shape[i] == FL_ANY_SIZE, declared->shape[i], type->shape[i]);
    if (fits && fl_dtype_is_padded(type->dtype)) {
        int64_t width = (int64_t)fl_type_item_size(declared);
        fits = put_field(out, width == 0, width, (int64_t)type->item_size);
    }
    return fits;
}

static void put_strings(writer *out, const fl_tensor *text)
{
    for (const char *string = text->data; string < (const char *)text->data + text->size;
         string += text->type.item_size) {
        size_t length = fl_string_length(string, text->type.item_size);
        put_number(out, length);
        if (out->bytes)
            memcpy(out->bytes + out->size, string, length);
        out->size += length;
    }
}

const fl_row *fl_row_without_padding(const fl_row *row, fl_arena *scratch)
{
    size_t total = 0, padded = 0;
    writer sizes = { 0 }, out = { 0 };
    for (const fl_tensor *tensor = row->columns; tensor < row->columns + row->count; tensor++) {
        /* The header counts too: a version and a size here, and at most the whole type in either version. */
        total += tensor->size + sizeof(fl_type);
        if (tensor->type.dtype == FL_STRING) {
            padded += tensor->size;
            put_strings(&sizes, tensor);
            put_number(&sizes, tensor->size);
        }
    }
    if (padded < sizes.size + FL_MAX(total / LEAST_SAVED_PART, LEAST_SAVING) ||
        total > FL_MAX_CACHED_ROW_BYTES)
        return row;
    fl_row *copy = fl_arena_new(scratch, 1, sizeof *copy);
    fl_tensor *columns = fl_arena_new(scratch, (size_t)row->count, sizeof *columns);
    if (!copy || !columns || !(out.bytes = fl_arena_alloc(scratch, sizes.size)))
        return NULL;
    *copy = *row;
    copy->columns = memcpy(columns, row->columns, (size_t)row->count * sizeof *columns);
    for (fl_tensor *tensor = columns; tensor < columns + row->count; tensor++) {
        size_t start = out.size;
        if (tensor->type.dtype == FL_STRING) {
            put_strings(&out, tensor);
            *tensor = (fl_tensor){ tensor->type, out.bytes + start, out.size - start };
        }
    }
    return copy;
}

static size_t put_header(const fl_schema *schema, const fl_row *row, writer *out, placement *places)
{
    if (row->count != schema->count)
        return SIZE_MAX;
    bool is_unpadded = false;
    for (int i = 0; i < row->count; i++) {
        const fl_tensor *tensor = &row->columns[i];
        bool is_resized = tensor->size != fl_type_bytes(&tensor->type);
        if ((is_resized && tensor->type.dtype != FL_STRING) ||
            !put_type(out, &schema->columns[i].type, &tensor->type))
            return SIZE_MAX;
        is_unpadded |= is_resized;
        *group_of(places, tensor->type.dtype) += tensor->size;
    }
    if (is_unpadded)
        put_number(out, UNPADDED_VERSION);
    for (int i = 0; is_unpadded && i < row->count; i++)
        if (row->columns[i].type.dtype == FL_STRING)
            put_number(out, row->columns[i].size);
    size_t end = place_groups(places, out->size);
    return fl_round_up(FL_MAX(end, 1), FL_RECORD_ALIGNMENT);
}

size_t fl_row_encoded_size(const fl_schema *schema, const fl_row *row)
{
    return put_header(schema, row, &(writer){ 0 }, &(placement){ 0 });
}

size_t fl_row_column_offset(const fl_schema *schema, const fl_row *row, int slot)
{
    placement places = { 0 };
    put_header(schema, row, &(writer){ 0 }, &places);
    for (int i = 0; i < slot; i++)
        *group_of(&places, row->columns[i].type.dtype) += row->columns[i].size;
    return *group_of(&places, row->columns[slot].type.dtype);
}

void fl_row_encode(const fl_schema *schema, const fl_row *row, int left_out, unsigned char *bytes,
                   size_t size)
{
    memset(bytes + size - FL_RECORD_ALIGNMENT, 0, FL_RECORD_ALIGNMENT);
    writer out = { bytes, 0 };
    placement places = { 0 };
    put_header(schema, row, &out, &places);
    memset(bytes + out.size, 0, fl_round_up(out.size, FL_RECORD_ALIGNMENT) - out.size);
    for (int i = 0; i < row->count; i++) {
        const fl_tensor *tensor = &row->columns[i];
        size_t *offset = group_of(&places, tensor->type.dtype);
        if (tensor->size > 0 && i != left_out)
            fl_copy_bulk(bytes + *offset, tensor->data, tensor->size);
        *offset += tensor->size;
    }
}

bool fl_record_split(const fl_schema *schema, const fl_row *row, size_t size, fl_arena *scratch,
                     fl_split_record *out)
{
    fl_spill_record *record = fl_arena_alloc(scratch, sizeof *record + size);
    if (!record)
        return false;
    record->size = size;
    *out =
        (fl_split_record){ record, -1, { { record, sizeof *record + size }, { record, 0 }, { record, 0 } } };
    for (int i = 0; i < row->count; i++) {
        if (row->columns[i].size > out->parts[1].iov_len) {
            out->largest = i;
            out->parts[1] = (struct iovec){ row->columns[i].data, row->columns[i].size };
        }
    }
    if (out->largest >= 0) {
        size_t start = fl_row_column_offset(schema, row, out->largest), end = start + out->parts[1].iov_len;
        out->parts[0].iov_len = sizeof *record + start;
        out->parts[2] = (struct iovec){ record->bytes + end, size - end };
    }
    return true;
}

typedef struct reader {
    const unsigned char *next, *end;
    bool failed;
} reader;

static int64_t take_number(reader *in, int64_t most)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 63 && in->next < in->end; shift += 7) {
        unsigned char byte = *in->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80 && number <= (uint64_t)most)
            return (int64_t)number;
        if (byte < 0x80)
            break;
    }
    in->failed = true;
    return 0;
}

static void take_type(reader *in, const fl_type *declared, fl_type *type)
{
    *type = *declared;
    if (declared->dtype == FL_ANY_DTYPE) {
        type->is_bytes = in->next < in->end && *in->next == BYTES_CODE;
        in->next += type->is_bytes;
        type->dtype = type->is_bytes ? FL_STRING : (fl_dtype)take_number(in, FL_DTYPE_COUNT - 1);
    }
    if (declared->rank == FL_ANY_RANK)
        type->rank = (int)take_number(in, FL_MAX_RANK);
    for (int i = 0; i < type->rank; i++)
        if (declared->rank == FL_ANY_RANK || declared->shape[i] == FL_ANY_SIZE)
            type->shape[i] = take_number(in, INT64_MAX);
    if (fl_dtype_is_padded(type->dtype) && fl_type_item_size(declared) == 0)
        type->item_size = (size_t)take_number(in, INT64_MAX);
}

/* Point each column, whose size is set, at its place after the header. False if they do not fit. */
static bool place_columns(const reader *in, const unsigned char *bytes, fl_tensor *columns, int count)
{
    size_t size = (size_t)(in->end - bytes);
    placement places = { 0 };
    for (int i = 0; i < count; i++) {
        if (columns[i].size > size)
            return false;
        *group_of(&places, columns[i].type.dtype) += columns[i].size;
    }
    if (in->failed || place_groups(&places, (size_t)(in->next - bytes)) > size)
        return false;
    for (fl_tensor *tensor = columns; tensor < columns + count; tensor++) {
        size_t *offset = group_of(&places, tensor->type.dtype);
        /* An empty tensor's group was not aligned. */
        tensor->data = (void *)(tensor->size > 0 ? bytes + *offset : bytes);
        tensor->view = NULL;
        *offset += tensor->size;
    }
    return true;
}

static bool pad_again(fl_tensor *text, size_t *room, fl_arena *scratch)
{
    reader in = { text->data, (const unsigned char *)text->data + text->size };
    size_t size = fl_type_bytes(&text->type), width = text->type.item_size;
    /* Each string has at least its length. */
    if (size > *room || (size > 0 && size / width > text->size))
        return false;
    *room -= size;
    *text = (fl_tensor){ text->type, fl_arena_alloc(scratch, size), size };
    for (size_t at = 0; text->data && at < size; at += width) {
        size_t length = (size_t)take_number(&in, (int64_t)width);
        if (in.failed || length > (size_t)(in.end - in.next))
            return false;
        memset(mempcpy((char *)text->data + at, in.next, length), 0, width - length);
        in.next += length;
    }
    return text->data && in.next == in.end;
}

bool fl_row_decode(const fl_schema *schema, const unsigned char *bytes, size_t size, fl_arena *scratch,
                   fl_tensor *columns)
{
    reader in = { bytes, bytes + size };
    for (int i = 0; i < schema->count; i++) {
        take_type(&in, &schema->columns[i].type, &columns[i].type);
        columns[i].size = fl_type_bytes(&columns[i].type);
    }
    if (place_columns(&in, bytes, columns, schema->count))
        return true;
    if (!scratch || take_number(&in, UNPADDED_VERSION) != UNPADDED_VERSION)
        return false;
    for (int i = 0; i < schema->count; i++)
        if (columns[i].type.dtype == FL_STRING)
            columns[i].size = (size_t)take_number(&in, INT64_MAX);
    bool is_sound = place_columns(&in, bytes, columns, schema->count);
    size_t room = FL_MAX_CACHED_ROW_BYTES;
    for (int i = 0; is_sound && i < schema->count; i++)
        is_sound = columns[i].type.dtype != FL_STRING || pad_again(&columns[i], &room, scratch);
    return is_sound;
}
