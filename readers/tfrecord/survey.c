#include "readers/tfrecord/survey.h"

#include <inttypes.h>

#include "formats/codecs.h"
#include "formats/sequence_example.h"
#include "readers/records/reader.h"
#include "readers/tfrecord/names.h"

const char fl_not_an_example[] =
    "the record is not a tf.train.Example or SequenceExample; `raw: true` reads its bytes";

typedef struct extent {
    int64_t records;
    uint64_t bytes;
} extent;

/* These decide which columns a job has, so changing one changes jobs' output. */
static const extent usual_sample = { 1000, 8 << 20 };
static const extent search_for_a_kind = { 100000, 32 << 20 };
static const extent search_for_a_name = { 1000000, 512 << 20 };

typedef struct surveyor {
    fl_survey survey;
    int wanted;      /* The first features are the wanted ones. Others are noted only for suggestions. */
    int unseen;      /* Of the wanted ones. */
    int valueless;   /* Of the wanted ones. */
    int kindless;    /* Of those that will be columns. */
    bool overflowed; /* There were more features than a row has columns. */
    fl_names names;
    fl_arena *arena, scratch;
    extent covered;
    bool has_lists;
    bool has_string_steps;    /* In a column. One record cannot tell whether they are text. */
    bool searches_to_the_end; /* For a wanted name. */
    fl_error first_fault;
} surveyor;

static bool is_column(const surveyor *s, int number)
{
    return s->wanted == 0 || number < s->wanted;
}

static fl_status add_feature(surveyor *s, const void *name, size_t size)
{
    const char *copy = fl_names_add(&s->names, name, size, s->survey.count, s->arena);
    s->kindless += is_column(s, s->survey.count);
    s->survey.features[s->survey.count++] = (fl_feature_facts){ .name = copy };
    return copy ? FL_OK : FL_ERR_NO_MEMORY;
}

static bool is_text(fl_span bytes)
{
    for (size_t length; bytes.next < bytes.end; bytes.next += length) {
        length = fl_utf8_length((const char *)bytes.next, fl_span_size(bytes));
        if (length == 0 || *bytes.next == '\0')
            return false;
    }
    return true;
}

bool fl_list_holds_images(fl_span strings, int least)
{
    int count = 0;
    for (fl_span string; count < least && fl_take_sized(&strings, &string);) {
        count += fl_image_is_likely(string.next, fl_span_size(string));
        if (count == 0)
            break;
    }
    return count == least;
}

static void note_strings(fl_span strings, bool are_steps, fl_string_facts *facts)
{
    facts->has_image_lists |= fl_list_holds_images(strings, are_steps ? 1 : 2);
    for (fl_span string; are_steps && fl_take_sized(&strings, &string); facts->count++) {
        size_t size = fl_span_size(string);
        facts->shortest = facts->count == 0 ? size : FL_MIN(facts->shortest, size);
        facts->longest = FL_MAX(facts->longest, size);
        facts->not_text += !is_text(string);
        facts->has_zeros |= memchr(string.next, 0, size) != NULL;
    }
}

static void note_list(surveyor *s, int number, const fl_list *list)
{
    fl_feature_facts *facts = &s->survey.features[number];
    size_t count = fl_list_count(list);
    s->unseen -= number < s->wanted && !facts->is_seen;
    s->valueless -= number < s->wanted && !facts->has_values && count > 0;
    s->kindless -= is_column(s, number) && facts->kind == FL_LIST_UNSET && list->kind != FL_LIST_UNSET;
    s->has_lists |= list->kind != FL_LIST_UNSET;
    if (facts->kind == FL_LIST_UNSET || (count > 0 && !facts->has_values))
        facts->kind = list->kind;
    facts->is_seen = true;
    facts->has_values |= count > 0;
    facts->is_ever_not_one_value |= count != 1;
    if (list->kind == FL_LIST_BYTES && facts->kind == FL_LIST_BYTES) {
        note_strings(list->values, facts->has_steps, &facts->strings);
        s->has_string_steps |= facts->has_steps && is_column(s, number);
    }
}

typedef struct named_list {
    struct named_list *earlier;
    fl_span name;
    fl_list list;
} named_list;

/* The last feature comes first. */
static fl_status parse(fl_span payload, fl_arena *scratch, named_list **last)
{
    fl_example example = { .record = payload };
    for (fl_feature feature; fl_example_next(&example, &feature);) {
        named_list *item = fl_arena_new(scratch, 1, sizeof *item);
        if (!item)
            return FL_ERR_NO_MEMORY;
        *item = (named_list){ *last, feature.name };
        *last = item;
        fl_status status = fl_feature_list(feature.fields, scratch, &item->list);
        if (status != FL_OK)
            return status;
    }
    return example.is_malformed ? FL_ERR_DATA : FL_OK;
}

/* Faulty feature lists are passed over: to an Example they are an unknown field, which may hold anything. */
static fl_status parse_feature_lists(fl_span payload, fl_arena *scratch, named_list **last)
{
    fl_example example = { .record = payload };
    for (fl_feature feature; fl_feature_lists_next(&example, &feature);) {
        fl_steps steps;
        fl_status status = fl_steps_read(feature.fields, scratch, &steps);
        named_list *item = fl_arena_new(scratch, 1, sizeof *item);
        if (status == FL_ERR_NO_MEMORY || !item)
            return FL_ERR_NO_MEMORY;
        if (status == FL_OK && steps.count > 0) {
            *item = (named_list){ *last, feature.name, steps.joined };
            *last = item;
        }
    }
    return FL_OK;
}

/* A feature list takes the prefix if the context has its name, or if that is how the job asks for it. */
static fl_status name_feature_list(surveyor *s, fl_span *name)
{
    size_t size = strlen(FL_FEATURE_LIST_PREFIX) + fl_span_size(*name);
    uint8_t *text = fl_arena_new(&s->scratch, size + FL_EXAMPLE_SLACK, 1);
    if (!text)
        return FL_ERR_NO_MEMORY;
    memcpy(stpcpy((char *)text, FL_FEATURE_LIST_PREFIX), name->next, fl_span_size(*name));
    const fl_span prefixed = { text, text + size };
    int bare = fl_names_find(&s->names, *name);
    const fl_feature_facts *facts = bare >= 0 ? &s->survey.features[bare] : NULL;
    if ((facts && facts->is_seen && !facts->has_steps) || fl_names_find(&s->names, prefixed) >= 0)
        *name = prefixed;
    return FL_OK;
}

static fl_status note_lists(surveyor *s, const named_list *last, bool have_steps)
{
    bool is_noted[FL_MAX_COLUMNS] = { 0 };
    fl_status status = FL_OK;
    for (const named_list *item = last; item && status == FL_OK; item = item->earlier) {
        fl_span name = item->name;
        if (have_steps && name_feature_list(s, &name) != FL_OK)
            return FL_ERR_NO_MEMORY;
        int number = fl_names_find(&s->names, name);
        if (number < 0 && name.next < name.end && is_text(name)) {
            s->overflowed = s->survey.count == FL_MAX_COLUMNS;
            if (s->overflowed)
                continue;
            number = s->survey.count;
            status = add_feature(s, name.next, fl_span_size(name));
        }
        if (number < 0 || is_noted[number])
            continue;
        fl_feature_facts *facts = &s->survey.features[number];
        is_noted[number] = true;
        if (!facts->is_seen)
            facts->has_steps = have_steps;
        if (facts->has_steps == have_steps)
            note_list(s, number, &item->list);
    }
    return status;
}

static fl_status note_record(surveyor *s, fl_span payload, fl_error *err)
{
    named_list *features = NULL, *feature_lists = NULL;
    fl_status status = parse(payload, &s->scratch, &features);
    if (status == FL_OK)
        status = parse_feature_lists(payload, &s->scratch, &feature_lists);
    if (status == FL_OK)
        status = note_lists(s, features, false);
    if (status == FL_OK && feature_lists)
        status = note_lists(s, feature_lists, true);
    if (status == FL_ERR_DATA)
        return fl_fail(err, status, "%s", fl_not_an_example);
    return status == FL_OK ? FL_OK : fl_fail_memory(err);
}

static bool is_within(extent covered, extent limit)
{
    return covered.records < limit.records && covered.bytes < limit.bytes;
}

static bool goes_on(const surveyor *s, bool needs_kinds)
{
    if (needs_kinds && s->wanted > 0 && s->valueless == 0)
        return s->has_string_steps && is_within(s->covered, usual_sample);
    if (is_within(s->covered, usual_sample))
        return true;
    if (needs_kinds && s->has_lists && s->wanted > 0 && s->unseen > 0)
        return s->searches_to_the_end || is_within(s->covered, search_for_a_name);
    return needs_kinds && (s->kindless > 0 || !s->has_lists) && is_within(s->covered, search_for_a_kind);
}

static fl_status read_records(surveyor *s, fl_record_reader *reader, bool needs_kinds, fl_error *err)
{
    for (; goes_on(s, needs_kinds); s->covered.records++) {
        int64_t row = s->covered.records, reached;
        if (reader->index->storage.environment->cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
        fl_status status = fl_record_index_reach(reader->index, row + 1, &reached, err);
        if (status != FL_OK || reached == row)
            return status;
        if (row == 1) /* One record is often enough. */
            fl_record_index_expect(reader->index, usual_sample.records, usual_sample.bytes);
        fl_arena_reset(&s->scratch);
        fl_record record;
        fl_error fault;
        status = fl_record_read(reader, row, &s->scratch, &record, &fault);
        if (status == FL_OK) {
            s->covered.bytes += fl_span_size(record.payload);
            status = note_record(s, record.payload, &fault);
        }
        if (status != FL_OK && status != FL_ERR_DATA)
            return fl_fail(err, status, "%s", fault.message);
        if (status == FL_ERR_DATA && !s->first_fault.message[0]) {
            char place[sizeof fault.message];
            fl_record_index_describe(reader->index, row, place, sizeof place);
            fl_error_prefix(&fault, "%s", place);
            s->first_fault = fault;
        }
    }
    return FL_OK;
}

static fl_status check_findings(const surveyor *s, const fl_record_index *index, fl_nodes defaults,
                                fl_error *err)
{
    if (!s->has_lists && s->first_fault.message[0])
        return fl_fail(err, FL_ERR_DATA, "%s", s->first_fault.message);
    if (s->covered.records == 0)
        return fl_fail(err, FL_ERR_DATA,
                       "%s: there are no records, so the columns are unknown; check 'files'",
                       index->listing.patterns);
    if (!s->has_lists) {
        char place[sizeof err->message];
        fl_record_index_describe(index, 0, place, sizeof place);
        return fl_fail(err, FL_ERR_DATA,
                       "%s: the record is not a tf.train.Example, or neither it nor those after it hold a "
                       "feature with a list; `raw: true` reads its bytes",
                       place);
    }
    if (s->overflowed && s->wanted == 0)
        return fl_fail(err, FL_ERR_JOB, "the records have more than %d features; choose some with 'columns'",
                       FL_MAX_COLUMNS);
    for (int i = 0; i < s->wanted; i++) {
        if (s->survey.features[i].is_seen || fl_default_entry(defaults, s->survey.features[i].name))
            continue;
        fl_suggestion suggestion = { .typed = s->survey.features[i].name };
        for (int j = 0; j < s->survey.count; j++)
            if (s->survey.features[j].is_seen)
                fl_suggestion_offer(&suggestion, s->survey.features[j].name);
        return fl_fail(err, FL_ERR_JOB,
                       "columns: there is no feature '%s' in the first %" PRId64 " records; %s",
                       suggestion.typed, s->covered.records, fl_suggestion_text(&suggestion).text);
    }
    return FL_OK;
}

fl_status fl_survey_take(fl_record_index *index, fl_texts wanted, fl_nodes defaults, bool needs_kinds,
                         fl_arena *arena, fl_survey *out, fl_error *err)
{
    surveyor s = {
        .survey.features = fl_arena_new(arena, FL_MAX_COLUMNS, sizeof(fl_feature_facts)),
        .wanted = wanted.count,
        .unseen = wanted.count,
        .valueless = wanted.count,
        .arena = arena,
        /* An output reads it all anyway, and naming a late feature is the way to keep it. */
        .searches_to_the_end =
            index->storage.environment->writing != FL_WRITES_NOTHING && defaults.count == 0,
    };
    if (!s.survey.features || !fl_names_init(&s.names, FL_MAX_COLUMNS, arena))
        return fl_fail_memory(err);
    for (int i = 0; i < wanted.count; i++)
        if (add_feature(&s, wanted.values[i], strlen(wanted.values[i])) != FL_OK)
            return fl_fail_memory(err);
    fl_record_reader reader = { index };
    fl_status status = read_records(&s, &reader, needs_kinds, err);
    fl_record_reader_free(&reader);
    fl_arena_free(&s.scratch);
    *out = (fl_survey){ wanted.count > 0 ? wanted.count : s.survey.count, s.survey.features };
    return status == FL_OK && needs_kinds ? check_findings(&s, index, defaults, err) : status;
}
