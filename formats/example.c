#include "formats/example.h"

#include <string.h>

#include "base/numbers.h"

const char *fl_list_kind_name(fl_list_kind kind)
{
    static const char *const names[] = { "no", "bytes", "float", "int64" };
    return names[kind];
}

bool fl_example_next_in_any_layout(fl_example *example, fl_feature *feature)
{
    fl_span entry;
    while (!fl_find_field(&example->features, FL_TAG(1, BYTES), &entry, &example->is_malformed))
        if (!fl_find_field(&example->record, FL_TAG(1, BYTES), &example->features, &example->is_malformed))
            return false;
    *feature = (fl_feature){ .name = { entry.next, entry.next }, .fields = entry };
    while (fl_find_field(&entry, FL_TAG(1, BYTES), &feature->name, &example->is_malformed))
        continue;
    return !example->is_malformed;
}

/* Packed values never take more room than the fields they came from. */
typedef struct packer {
    fl_list_kind kind;
    uint8_t *start, *next;
} packer;

static void append(packer *packed, fl_span bytes)
{
    packed->next = mempcpy(packed->next, bytes.next, fl_span_size(bytes));
}

static bool pack_field(packer *packed, const fl_field *field)
{
    size_t size = fl_span_size(field->value);
    bool is_sized = field->tag == FL_TAG(1, BYTES);
    switch (packed->kind) {
    case FL_LIST_BYTES:
        if (!is_sized)
            return true;
        packed->next = fl_put_varint(packed->next, size);
        append(packed, field->value);
        return true;
    case FL_LIST_FLOAT:
        if (is_sized || field->tag == FL_TAG(1, FIXED32))
            append(packed, field->value);
        return !is_sized || size % sizeof(float) == 0;
    default:
        if (is_sized || field->tag == FL_TAG(1, VARINT))
            append(packed, field->value);
        return !is_sized || size == 0 || field->value.end[-1] < 0x80;
    }
}

/* A list of the same kind as the last adds to it, and one of another kind replaces it. */
static bool pack_feature(packer *packed, fl_span feature)
{
    for (fl_field list, field; feature.next < feature.end;) {
        if (!fl_take_field(&feature, &list))
            return false;
        if ((list.tag & 7) != FL_WIRE_BYTES || list.tag >> 3 > FL_LIST_INT64)
            continue;
        if (packed->kind != list.tag >> 3)
            *packed = (packer){ list.tag >> 3, packed->start, packed->start };
        while (list.value.next < list.value.end)
            if (!fl_take_field(&list.value, &field) || !pack_field(packed, &field))
                return false;
    }
    return true;
}

fl_status fl_feature_list_in_any_layout(fl_span fields, fl_arena *scratch, fl_list *list)
{
    uint8_t *memory = fl_arena_alloc(scratch, fl_span_size(fields) + FL_EXAMPLE_SLACK);
    if (!memory)
        return FL_ERR_NO_MEMORY;
    packer packed = { FL_LIST_UNSET, memory, memory };
    bool is_malformed = false;
    for (fl_span feature; fl_find_field(&fields, FL_TAG(2, BYTES), &feature, &is_malformed);)
        is_malformed = !pack_feature(&packed, feature);
    *list = (fl_list){ packed.kind, { packed.start, packed.next } };
    return is_malformed ? FL_ERR_DATA : FL_OK;
}

bool fl_feature_pack(fl_span feature, uint8_t *out, fl_list *list)
{
    packer packed = { FL_LIST_UNSET };
    packed.start = packed.next = out;
    bool is_sound = pack_feature(&packed, feature);
    *list = (fl_list){ packed.kind, { packed.start, packed.next } };
    return is_sound;
}

size_t fl_list_count(const fl_list *list)
{
    if (list->kind == FL_LIST_BYTES)
        return fl_list_string_sizes(list->values).count;
    if (list->kind != FL_LIST_INT64)
        return fl_span_size(list->values) / sizeof(float);
    size_t count = 0;
    for (const uint8_t *byte = list->values.next; byte < list->values.end; byte++)
        count += *byte < 0x80;
    return count;
}

fl_string_sizes fl_list_string_sizes(fl_span values)
{
    fl_string_sizes sizes = { 0 };
    for (fl_span string; fl_take_sized(&values, &string); sizes.count++) {
        sizes.total += fl_span_size(string);
        sizes.longest = FL_MAX(sizes.longest, fl_span_size(string));
    }
    return sizes;
}
