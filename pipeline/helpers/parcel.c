#include "pipeline/helpers/parcel.h"

#include <string.h>

static const char mark[8] = { 'F', 'L', 'R', 'O', 'W', 'S', 0, 1 };

typedef struct note_header {
    uint64_t token, length;
} note_header;

/* Its shape follows it, and then its data. */
typedef struct column_header {
    int32_t dtype, rank;
    uint64_t item_size;
} column_header;

static size_t padding_of(size_t size)
{
    return (8 - size % 8) % 8;
}

static bool add(fl_buffer *parcel, const void *bytes, size_t size)
{
    return fl_buffer_append(parcel, bytes, size) &&
           fl_buffer_append(parcel, &(uint64_t){ 0 }, padding_of(size));
}

bool fl_parcel_begin(fl_buffer *parcel)
{
    return add(parcel, mark, sizeof mark);
}

bool fl_parcel_add_note(fl_buffer *parcel, const fl_error *note)
{
    const note_header header = { note->token, strlen(note->message) };
    return add(parcel, &header, sizeof header) && add(parcel, note->message, header.length);
}

bool fl_parcel_add_column(fl_buffer *parcel, const fl_tensor *column)
{
    const fl_type *type = &column->type;
    const column_header header = { type->dtype, type->rank, type->item_size };
    return add(parcel, &header, sizeof header) &&
           add(parcel, type->shape, (size_t)type->rank * sizeof *type->shape) &&
           add(parcel, column->data, column->size);
}

/* NULL if there are not so many. */
static const uint8_t *take(fl_unpacker *unpacker, size_t size)
{
    const uint8_t *bytes = unpacker->next;
    size_t left = (size_t)(unpacker->end - bytes);
    if (size > left || padding_of(size) > left - size)
        return NULL;
    unpacker->next += size + padding_of(size);
    return bytes;
}

static bool take_copy(fl_unpacker *unpacker, void *out, size_t size)
{
    const uint8_t *bytes = take(unpacker, size);
    return bytes && memcpy(out, bytes, size);
}

bool fl_parcel_open(fl_unpacker *unpacker, const void *bytes, size_t size)
{
    if (size < sizeof mark || memcmp(bytes, mark, sizeof mark) != 0)
        return false;
    *unpacker = (fl_unpacker){ (const uint8_t *)bytes + sizeof mark, (const uint8_t *)bytes + size };
    return true;
}

static bool is_count(int64_t number)
{
    return number >= 0 && number <= INT32_MAX;
}

bool fl_parcel_take_record(fl_unpacker *unpacker, fl_record *out)
{
    bool is_sound = take_copy(unpacker, out, sizeof *out) && out->status <= FL_OK &&
                    out->status >= FL_ERR_USAGE && out->bad_rows >= 0 && is_count(out->samples);
    for (int i = 0; is_sound && i < FL_COUNTERS; i++)
        is_sound = is_count(out->counters[i]);
    return is_sound;
}

bool fl_parcel_take_note(fl_unpacker *unpacker, fl_error *out)
{
    note_header header;
    char text[sizeof out->message];
    if (!take_copy(unpacker, &header, sizeof header) || header.length >= sizeof text ||
        !take_copy(unpacker, text, header.length))
        return false;
    text[header.length] = '\0';
    fl_escape(out->message, sizeof out->message, text);
    out->token = header.token;
    return true;
}

static bool allows(const fl_type *expected, const fl_type *type)
{
    bool has_rank = expected->rank == type->rank;
    bool fits = (expected->dtype == FL_ANY_DTYPE || expected->dtype == type->dtype) &&
                (has_rank || expected->rank == FL_ANY_RANK);
    for (int i = 0; fits && i < type->rank; i++)
        fits = type->shape[i] >= 0 &&
               (!has_rank || expected->shape[i] == FL_ANY_SIZE || expected->shape[i] == type->shape[i]);
    return fits;
}

bool fl_parcel_take_column(fl_unpacker *unpacker, const fl_type *expected, fl_tensor *out)
{
    column_header header;
    if (!take_copy(unpacker, &header, sizeof header) || header.dtype < 0 || header.dtype >= FL_DTYPE_COUNT ||
        header.rank < 0 || header.rank > FL_MAX_RANK)
        return false;
    *out = (fl_tensor){ { (fl_dtype)header.dtype, header.rank, .item_size = header.item_size } };
    if (!take_copy(unpacker, out->type.shape, (size_t)header.rank * sizeof *out->type.shape) ||
        !allows(expected, &out->type))
        return false;
    out->size = fl_type_bytes(&out->type);
    out->data = (void *)take(unpacker, out->size);
    return out->data != NULL;
}
