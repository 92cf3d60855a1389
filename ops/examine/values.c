/* The entries of a column, or of an Example's features. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/codecs.h"
#include "formats/sequence_example.h"
#include "ops/examine/facts.h"

enum {
    LONGEST_VALUE = 64,
    NUMBERS_AT_ONCE = 256
};

/* The entry lasts until the next is added. NULL when memory runs out. */
static fl_facts *add_entry(fl_facts_table *entries, const char *name, const char *type)
{
    fl_arena *scratch = &entries->context->scratch;
    entries->items = fl_arena_grow(scratch, entries->items, entries->count, sizeof *entries->items);
    size_t shown = (size_t)entries->params->values;
    const char **values = shown ? fl_arena_new(scratch, shown, sizeof *values) : NULL;
    if (!entries->items || !name || (shown && !values))
        return NULL;
    fl_facts *entry = &entries->items[entries->count++];
    *entry = (fl_facts){ .name = name, .type = type, .values = values, .steps = -1, .range = { NAN, NAN } };
    return entry;
}

static const char *number_text(fl_arena *scratch, const void *number, fl_dtype dtype)
{
    int64_t whole;
    double real;
    fl_cast(&whole, FL_I64, number, dtype, 1);
    fl_cast(&real, FL_F64, number, dtype, 1);
    if (fl_dtype_is_float(dtype))
        return fl_arena_printf(scratch, "%s", fl_number_text(real, dtype == FL_F64 ? 15 : 7).text);
    return fl_arena_printf(scratch, dtype == FL_U64 ? "%" PRIu64 : "%" PRId64, whole);
}

static void describe_numbers(const fl_facts_table *entries, const void *numbers, fl_dtype dtype,
                             fl_facts *entry)
{
    size_t count = (size_t)entry->length, item_size = fl_dtype_size(dtype);
    double values[NUMBERS_AT_ONCE], least = INFINITY, most = -INFINITY;
    for (size_t done = 0; done < count; done += NUMBERS_AT_ONCE) {
        size_t chunk = FL_MIN(count - done, NUMBERS_AT_ONCE);
        fl_cast(values, FL_F64, (const char *)numbers + done * item_size, dtype, chunk);
        for (size_t i = 0; i < chunk; i++) {
            least = values[i] < least ? values[i] : least;
            most = values[i] > most ? values[i] : most;
        }
    }
    if (least <= most)
        memcpy(entry->range, (double[]){ least, most }, sizeof entry->range);
    entry->bytes = (int64_t)(count * item_size);
    if (entries->params->check)
        fl_hash_bytes(&entry->hash, numbers, count * item_size);
    for (size_t i = 0; i < FL_MIN(count, (size_t)entries->params->values); i++)
        entry->values[i] =
            number_text(&entries->context->scratch, (const char *)numbers + i * item_size, dtype);
}

static const char *string_text(fl_arena *scratch, fl_span string)
{
    char text[4 * (LONGEST_VALUE + 4) + 1], *end = text;
    size_t size = fl_span_size(string), done = 0;
    while (done < size && done < LONGEST_VALUE) {
        const char *next = (const char *)string.next + done;
        size_t length = FL_MAX(fl_utf8_length(next, size - done), 1);
        char one[5] = "";
        memcpy(one, next, length);
        if (*one)
            fl_escape(end, sizeof text - (size_t)(end - text), one);
        else
            memcpy(end, "\\x00", sizeof "\\x00");
        end += strlen(end);
        done += length;
    }
    *end = '\0';
    return fl_arena_printf(scratch, "%s%s", text, done < size ? "..." : "");
}

static bool is_image(const fl_facts_table *entries, const char *name, fl_span string)
{
    for (int i = 0; i < entries->params->images.count; i++)
        if (strcmp(entries->params->images.values[i], name) == 0)
            return true;
    return fl_image_is_evident(string.next, fl_span_size(string));
}

/* The string numbered `part` of the entry at `first`. An image after the first string gets its own entry. */
static fl_status add_string(fl_facts_table *entries, size_t first, int64_t part, fl_span string)
{
    fl_facts *entry = &entries->items[first];
    entry->bytes += (int64_t)fl_span_size(string);
    if (entries->params->check)
        fl_hash_bytes(&entry->hash, string.next, fl_span_size(string));
    if (!is_image(entries, entry->name, string)) {
        if (part < entries->params->values)
            entry->values[part] = string_text(&entries->context->scratch, string);
        return FL_OK;
    }
    if (part > 0 && !(entry = add_entry(entries, entry->name, entry->type)))
        return FL_ERR_NO_MEMORY;
    entry->part = part;
    return fl_examine_image(entries, string, entry);
}

static bool holds_pixels(const fl_type *type)
{
    return fl_type_elements(type) > 0 && (type->rank == 3 ? type->shape[2] <= FL_EXAMINED_CHANNELS
                                                          : type->rank == 2 && type->dtype == FL_U8);
}

fl_status fl_examine_column(fl_facts_table *entries, const fl_column *column, const fl_tensor *tensor)
{
    const fl_type *type = &tensor->type;
    bool is_file = type->dtype == FL_U8 && type->rank == 1;
    fl_facts *entry = add_entry(entries, column->name, is_file ? "bytes" : fl_dtype_name(type->dtype));
    if (!entry)
        return FL_ERR_NO_MEMORY;
    size_t first = entries->count - 1;
    int64_t length = entry->length = is_file ? 1 : (int64_t)fl_type_elements(type);
    const uint8_t *bytes = tensor->size ? tensor->data : (const uint8_t *)"";
    if (is_file)
        return add_string(entries, first, 0, (fl_span){ bytes, bytes + tensor->size });
    fl_status status = FL_OK;
    if (type->dtype == FL_STRING) {
        for (int64_t i = 0; i < length && status == FL_OK; i++, bytes += type->item_size) {
            fl_span string = { bytes, bytes + type->item_size };
            while (string.end > string.next && string.end[-1] == 0)
                string.end--;
            status = add_string(entries, first, i, string);
        }
        return status;
    }
    describe_numbers(entries, bytes, type->dtype, entry);
    if (holds_pixels(type) && column->annotation.kind <= FL_MASK) {
        entry->format = "pixels";
        memcpy(entry->shape,
               (int64_t[]){ type->shape[0], type->shape[1], type->rank == 3 ? type->shape[2] : 1 },
               sizeof entry->shape);
        if (entries->params->moments)
            fl_examine_pixels(tensor, entry);
    }
    return FL_OK;
}

/* FL_ERR_DATA if the list is malformed. */
static fl_status add_list(fl_facts_table *entries, fl_span name, fl_list list, int64_t steps)
{
    fl_arena *scratch = &entries->context->scratch;
    fl_facts *entry = add_entry(entries, fl_arena_text(scratch, (const char *)name.next, fl_span_size(name)),
                                list.kind == FL_LIST_UNSET ? NULL : fl_list_kind_name(list.kind));
    if (!entry)
        return FL_ERR_NO_MEMORY;
    entry->steps = steps;
    entry->length = (int64_t)fl_list_count(&list);
    if (list.kind == FL_LIST_UNSET || fl_span_size(list.values) == 0)
        return FL_OK;
    fl_status status = FL_OK;
    if (list.kind == FL_LIST_BYTES) {
        size_t first = entries->count - 1;
        fl_span string;
        for (int64_t part = 0; status == FL_OK && fl_take_sized(&list.values, &string); part++)
            status = add_string(entries, first, part, string);
        return status;
    }
    void *numbers = fl_arena_alloc(scratch, ((size_t)entry->length + 1) * sizeof(int64_t));
    if (!numbers)
        return FL_ERR_NO_MEMORY;
    if (list.kind == FL_LIST_FLOAT)
        memcpy(numbers, list.values.next, fl_span_size(list.values));
    else if (!fl_varint_kernels_for(fl_simd_chosen())->decode(list.values, numbers))
        return FL_ERR_DATA;
    describe_numbers(entries, numbers, list.kind == FL_LIST_FLOAT ? FL_F32 : FL_I64, entry);
    return FL_OK;
}

static fl_status add_features(fl_facts_table *entries, fl_span record)
{
    fl_arena *scratch = &entries->context->scratch;
    fl_example context = { .record = record }, lists = context;
    fl_status status = FL_OK;
    fl_feature feature = { 0 };
    for (fl_list list; status == FL_OK && fl_example_next(&context, &feature);) {
        status = fl_feature_list(feature.fields, scratch, &list);
        if (status == FL_OK)
            status = add_list(entries, feature.name, list, -1);
    }
    for (fl_steps steps; status == FL_OK && fl_feature_lists_next(&lists, &feature);) {
        status = fl_steps_read(feature.fields, scratch, &steps);
        if (status == FL_OK)
            status = add_list(entries, feature.name, steps.joined, (int64_t)steps.count);
    }
    return status == FL_OK && (context.is_malformed || lists.is_malformed) ? FL_ERR_DATA : status;
}

fl_status fl_examine_example(fl_facts_table *entries, const char *name, const fl_tensor *record)
{
    /* A column has no slack after it, and the parser needs some. */
    uint8_t *copy = fl_arena_alloc(&entries->context->scratch, record->size + FL_EXAMPLE_SLACK);
    if (!copy)
        return FL_ERR_NO_MEMORY;
    if (record->size > 0)
        memcpy(copy, record->data, record->size);
    size_t before = entries->count;
    fl_status status = add_features(entries, (fl_span){ copy, copy + record->size });
    if (status != FL_ERR_DATA)
        return status;
    entries->count = before;
    fl_facts *entry = add_entry(entries, name, "malformed");
    if (!entry)
        return FL_ERR_NO_MEMORY;
    entry->problem = "the record is not a tf.train.Example";
    return FL_OK;
}
