#include "formats/sequence_example.h"

#include <string.h>

#include "base/numbers.h"

const char *fl_feature_list_name(const char *column)
{
    size_t length = strlen(FL_FEATURE_LIST_PREFIX);
    return strncmp(column, FL_FEATURE_LIST_PREFIX, length) == 0 ? column + length : column;
}

bool fl_feature_lists_next(fl_example *example, fl_feature *feature)
{
    /* Inside its own field, the map is laid out as an Example's is. */
    for (;;) {
        fl_example map = { .features = example->features };
        if (fl_example_next_in_any_layout(&map, feature)) {
            example->features = map.features;
            return true;
        }
        example->is_malformed |= map.is_malformed;
        if (!fl_find_field(&example->record, FL_TAG(2, BYTES), &example->features, &example->is_malformed))
            return false;
    }
}

typedef struct step_reader {
    fl_span fields, steps;
    bool is_malformed;
} step_reader;

static bool find_step(step_reader *reader, fl_span *feature)
{
    while (!fl_find_field(&reader->steps, FL_TAG(1, BYTES), feature, &reader->is_malformed))
        if (!fl_find_field(&reader->fields, FL_TAG(2, BYTES), &reader->steps, &reader->is_malformed))
            return false;
    return true;
}

/* Pack the next step at `out`. */
static bool next_step(step_reader *reader, uint8_t *out, fl_list *step)
{
    fl_span feature;
    if (!find_step(reader, &feature))
        return false;
    reader->is_malformed = !fl_feature_pack(feature, out, step);
    return !reader->is_malformed;
}

static size_t count_steps(fl_span fields)
{
    size_t count = 0;
    step_reader reader = { fields };
    for (fl_span feature; find_step(&reader, &feature);)
        count++;
    return count;
}

fl_status fl_steps_read(fl_span fields, fl_arena *scratch, fl_steps *steps)
{
    uint8_t *start = fl_arena_alloc(scratch, fl_span_size(fields) + FL_EXAMPLE_SLACK), *next = start;
    *steps =
        (fl_steps){ fields, .offsets = fl_arena_alloc(scratch, (count_steps(fields) + 1) * sizeof(int64_t)) };
    if (!start || !steps->offsets)
        return FL_ERR_NO_MEMORY;
    steps->offsets[0] = 0;
    step_reader reader = { fields };
    for (fl_list step; next_step(&reader, next, &step); next += fl_span_size(step.values)) {
        size_t count = fl_list_count(&step);
        if (count > 0 && steps->most > 0 && step.kind != steps->joined.kind)
            return FL_ERR_DATA;
        if (count > 0 || steps->joined.kind == FL_LIST_UNSET)
            steps->joined.kind = step.kind;
        steps->offsets[steps->count + 1] = steps->offsets[steps->count] + (int64_t)count;
        steps->fewest = steps->count++ == 0 ? count : FL_MIN(steps->fewest, count);
        steps->most = FL_MAX(steps->most, count);
    }
    steps->joined.values = (fl_span){ start, next };
    return reader.is_malformed ? FL_ERR_DATA : FL_OK;
}

fl_status fl_steps_pad(fl_span filling, fl_arena *scratch, fl_steps *steps)
{
    size_t padding;
    if (__builtin_mul_overflow(steps->count * (steps->most - steps->fewest), fl_span_size(filling), &padding))
        return FL_ERR_NO_MEMORY;
    uint8_t *start = fl_arena_alloc(scratch, fl_span_size(steps->fields) + padding + FL_EXAMPLE_SLACK),
            *next = start;
    if (!start)
        return FL_ERR_NO_MEMORY;
    step_reader reader = { steps->fields };
    for (fl_list step; next_step(&reader, next, &step);) {
        next += fl_span_size(step.values);
        for (size_t count = fl_list_count(&step); count < steps->most; count++)
            next = mempcpy(next, filling.next, fl_span_size(filling));
    }
    steps->joined.values = (fl_span){ start, next };
    steps->fewest = steps->most;
    return FL_OK;
}
