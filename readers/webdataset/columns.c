#include "readers/webdataset/columns.h"

#include "formats/extensions.h"
#include "model/group.h"
#include "readers/defaults.h"
#include "readers/webdataset/survey.h"

#define ALL_KEYS "*"
#define USUAL_IMAGES "jpg;jpeg;png;webp"

enum {
    TYPE_AUTO,
    TYPE_BYTES,
    TYPE_FIRST_DTYPE,
    ENOUGH_SAMPLES = 32,
    FIELDS_OF_A_LONE_SAMPLE = 16 /* More than this were probably meant to be samples. */
};

typedef struct entry_params {
    const char *from;
    int type;
} entry_params;

const fl_def fl_sample_column_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "column",
    .params =
        (const fl_param[]){
            FL_PARAM(
                TEXT, entry_params, from,
                .help =
                    "A field, or several as \"jpg;png\", of which a sample's first is taken; json.KEY for "
                    "a key of a JSON field; __key__ or __url__. By default the column's name."),
            /* From the third on, they are fl_dtype_names. */
            FL_PARAM(CHOICE, entry_params, type, .preset = "auto",
                     .choices =
                         (const char *const[]){ "auto", "bytes", "bool", "int8", "int16", "int32", "int64",
                                                "uint8", "uint16", "uint32", "uint64", "float16", "float32",
                                                "float64", "bfloat16", "string", NULL },
                     .help = "By default the field's extension decides, or the first values of a key."),
            { 0 },
        },
};

typedef struct resolver {
    const fl_webdataset_params *params;
    fl_environment *environment;
    fl_arena *arena;
    fl_packings *packings;
    fl_sample_survey survey;
    fl_sample_columns *out;
    fl_error *err;
} resolver;

/* Keys follow the first extension that says JSON. They keep their case. */
static bool read_choice(const char *text, size_t length, fl_arena *arena, fl_field_choice *out)
{
    for (; length > 0 && strchr(" .", *text); length--)
        text++;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    char *field = fl_arena_text(arena, text, length);
    if (!field)
        return false;
    fl_field_lower(field);
    *out = (fl_field_choice){ field };
    for (char *dot = field; !out->keys && (dot = strchr(dot, '.')); dot++) {
        bool is_before_gz = strcmp(dot, ".gz") == 0 || strncmp(dot, ".gz.", strlen(".gz.")) == 0;
        *dot = '\0';
        if (is_before_gz || fl_field_form_of(field).content != FL_FIELD_JSON)
            *dot = '.';
        else if (!(out->keys = fl_arena_text(arena, text + (dot + 1 - field), strlen(dot + 1))))
            return false;
    }
    out->form = fl_field_form_of(field);
    return true;
}

static bool read_choices(fl_sample_column *column, fl_arena *arena)
{
    size_t most = 1;
    for (const char *at = column->from; *at; at++)
        most += *at == ';';
    column->choices = fl_arena_new(arena, most, sizeof *column->choices);
    for (const char *rest = column->from; column->choices && (size_t)column->count < most;
         rest += strcspn(rest, ";") + 1)
        if (!read_choice(rest, strcspn(rest, ";"), arena, &column->choices[column->count++]))
            return false;
    return column->choices;
}

static fl_sample_reading reading_of(const fl_field_choice *choice, int type)
{
    fl_field_content content = choice->form.content;
    if (type == TYPE_BYTES || (type == TYPE_AUTO && content == FL_FIELD_BYTES))
        return FL_READ_BYTES;
    return content == FL_FIELD_NPY ? FL_READ_ARRAY : FL_READ_VALUE;
}

/* `field` is given if `from` is just that, whatever characters it has. */
static fl_status add_column(resolver *r, const char *name, const char *from, int type, const char *field)
{
    fl_sample_columns *out = r->out;
    if (out->count == FL_MAX_COLUMNS / 2)
        return fl_fail(r->err, FL_ERR_JOB, "there would be more than %d columns; choose some with `columns`",
                       FL_MAX_COLUMNS / 2);
    fl_sample_column *columns = fl_arena_grow(r->arena, out->columns, (size_t)out->count, sizeof *columns);
    name = name ? fl_arena_text(r->arena, name, strlen(name)) : NULL;
    if (!columns || !name || !from)
        return fl_fail_memory(r->err);
    fl_sample_column *column = &(out->columns = columns)[out->count++];
    fl_dtype stated = type >= TYPE_FIRST_DTYPE ? type - TYPE_FIRST_DTYPE : FL_ANY_DTYPE;
    *column =
        (fl_sample_column){ name, field ? name : from, .stated = stated, .type = { stated }, .validity = -1 };
    if (!field && (strcmp(from, FL_KEY_COLUMN) == 0 || strcmp(from, FL_URL_COLUMN) == 0)) {
        column->reading = strcmp(from, FL_KEY_COLUMN) == 0 ? FL_READ_KEY : FL_READ_URL;
        return type == TYPE_AUTO || stated == FL_STRING
                   ? FL_OK
                   : fl_fail(r->err, FL_ERR_JOB, "columns: %s is text; remove its `type`", from);
    }
    if (field && (column->choices = fl_arena_new(r->arena, 1, sizeof *column->choices)))
        column->choices[column->count++] = (fl_field_choice){ name, NULL, fl_field_form_of(name) };
    else if (field || !read_choices(column, r->arena))
        return fl_fail_memory(r->err);
    column->reading = reading_of(column->choices, type);
    for (int i = 1; i < column->count; i++)
        if (reading_of(&column->choices[i], type) != column->reading)
            return fl_fail(
                r->err, FL_ERR_JOB,
                "columns: the fields '%s' hold unlike things; give each a column, or give '%s' `type: bytes`",
                from, name);
    return FL_OK;
}

/* `json.*` stands for a column of each key. */
static fl_status add_entry(resolver *r, const fl_node *entry)
{
    const entry_params *p = entry->params;
    const char *from = p->from ? p->from : entry->key;
    fl_field_choice choice;
    if (!read_choice(from, strlen(from), r->arena, &choice))
        return fl_fail_memory(r->err);
    if (!choice.keys || strcmp(choice.keys, ALL_KEYS) != 0)
        return add_column(r, entry->key, from, p->type, NULL);
    fl_texts keys;
    fl_status status = fl_sample_survey_keys(&r->survey, choice.field, &keys, r->err);
    if (status == FL_OK && keys.count == 0)
        return fl_fail(r->err, FL_ERR_JOB, "columns: the first %zu samples have no field '%s' with keys",
                       r->survey.count, choice.field);
    for (int i = 0; status == FL_OK && i < keys.count; i++) {
        status = add_column(r, keys.values[i],
                            fl_arena_printf(r->arena, "%s.%s", choice.field, keys.values[i]), p->type, NULL);
        if (status == FL_OK)
            r->out->columns[r->out->count - 1].may_be_absent = true;
    }
    return status;
}

/* Whether no sample has two of the fields that are an image's extension alone. */
static bool has_one_image(const fl_sample_survey *survey)
{
    for (const fl_surveyed_sample *each = survey->samples; each < survey->samples + survey->count; each++) {
        int images = 0;
        for (int i = 0; i < each->open.sample.count; i++)
            images += fl_field_is_the_image(each->open.sample.fields[i].name);
        if (images > 1)
            return false;
    }
    return fl_field_is_the_image(survey->fields[0]);
}

/* A PNG among JPEGs is the sample's image all the same. */
static fl_status add_every_field(resolver *r)
{
    const fl_sample_survey *survey = &r->survey;
    fl_status status = FL_OK;
    int next = 0;
    if (has_one_image(survey)) {
        const char *from = "";
        for (; from && next < survey->field_count && fl_field_is_the_image(survey->fields[next]); next++)
            from = fl_arena_printf(r->arena, "%s%s;", from, survey->fields[next]);
        status =
            add_column(r, survey->fields[0], from ? fl_arena_printf(r->arena, "%s" USUAL_IMAGES, from) : NULL,
                       TYPE_AUTO, NULL);
        if (status == FL_OK)
            r->out->columns->from = r->out->columns->name;
    }
    for (; next < survey->field_count && status == FL_OK; next++)
        status = add_column(r, survey->fields[next], "", TYPE_AUTO, survey->fields[next]);
    for (int i = 0; i < r->out->count; i++)
        r->out->columns[i].may_be_absent = true;
    if (survey->count == 1 && survey->field_count > FIELDS_OF_A_LONE_SAMPLE)
        fl_warn(r->environment, "%d files make one sample, '%s', since " FL_KEY_ADVICE, survey->field_count,
                survey->samples->open.sample.key);
    return status;
}

/* Fails if the file has the members of one sample in several places. */
static fl_status check_packing(resolver *r, const fl_record_file *file, fl_packing *packing)
{
    fl_status status = fl_packing_of(r->packings, file, packing, r->err);
    if (status == FL_OK && packing->is_scattered)
        return fl_fail(r->err, FL_ERR_DATA, "%s: %s", file->object->path, fl_packing_advice(packing).text);
    return status;
}

static fl_status refuse_unseen(resolver *r, const fl_sample_column *column, const fl_packing *packing)
{
    fl_suggestion suggestion = { .typed = column->from };
    fl_phrase advice = fl_packing_advice(packing);
    for (int i = 0; i < r->survey.field_count; i++) {
        const char *field = r->survey.fields[i], *dot = strrchr(field, '.');
        fl_suggestion_offer(&suggestion, field);
        if (dot && strcmp(dot + 1, column->choices->field) == 0)
            advice = fl_phrase_of("they have '%.100s', since " FL_KEY_ADVICE, field);
        fl_texts keys = { 0 };
        if (fl_field_form_of(field).content == FL_FIELD_JSON &&
            fl_sample_survey_keys(&r->survey, field, &keys, r->err) != FL_OK)
            return FL_ERR_NO_MEMORY;
        for (int j = 0; j < keys.count; j++) {
            const char *whole = fl_arena_printf(&r->survey.arena, "%s.%s", field, keys.values[j]);
            if (!whole)
                return fl_fail_memory(r->err);
            fl_suggestion_offer(&suggestion, whole);
            if (strcmp(keys.values[j], column->from) == 0)
                advice = fl_phrase_of("did you mean '%s'?", whole);
        }
    }
    return fl_fail(r->err, FL_ERR_JOB, "columns: there is no field '%s' in the first %zu samples; %s",
                   column->from, r->survey.count,
                   advice.text[0] ? advice.text : fl_suggestion_text(&suggestion).text);
}

static fl_type type_of_values(const fl_sample_column *column, const fl_column_findings *found)
{
    bool has_json = false, has_only_integers = true;
    for (const fl_field_choice *choice = column->choices; choice < column->choices + column->count;
         choice++) {
        has_json |= choice->keys || (choice->form.content == FL_FIELD_JSON && column->stated != FL_ANY_DTYPE);
        has_only_integers &= choice->form.content == FL_FIELD_INTEGER;
    }
    fl_type type = has_json ? fl_json_survey_type(&found->values) : (fl_type){ FL_STRING };
    /* One label that is damaged must not turn the others into text. Names in a `cls` field are text. */
    if (has_only_integers && (found->has_integers || !found->values.is_seen))
        type.dtype = FL_I64;
    else if (has_only_integers)
        type = fl_json_survey_type(&found->values);
    if (column->stated == FL_STRING && type.dtype != FL_STRING)
        return (fl_type){ FL_STRING };
    if (column->stated != FL_ANY_DTYPE && column->stated != FL_STRING && has_json &&
        (!found->values.is_seen || type.dtype == FL_STRING))
        type.rank = FL_ANY_RANK;
    type.dtype = column->stated != FL_ANY_DTYPE ? column->stated : type.dtype;
    return type;
}

static fl_type type_of(const fl_sample_column *column, const fl_column_findings *found)
{
    if (column->reading == FL_READ_BYTES)
        return (fl_type){ FL_U8, 1, { FL_ANY_SIZE } };
    if (column->reading == FL_READ_VALUE)
        return type_of_values(column, found);
    fl_type type = found->array;
    type.dtype = column->stated != FL_ANY_DTYPE ? column->stated : type.dtype;
    return type;
}

static fl_status read_default(fl_texts texts, bool is_text, fl_arena *arena, fl_json *list, fl_error *err)
{
    fl_json *items = fl_arena_new(arena, (size_t)texts.count, sizeof *items);
    fl_status status = items ? FL_OK : fl_fail_memory(err);
    for (int i = 0; i < texts.count && status == FL_OK; i++) {
        const fl_span text = { (const uint8_t *)texts.values[i],
                               (const uint8_t *)strchr(texts.values[i], '\0') };
        /* As YAML, Python and JSON spell them. */
        bool is_constant = !is_text && (strcasecmp(texts.values[i], "nan") == 0 ||
                                        strcasecmp(texts.values[i] + (*texts.values[i] == '-'), "inf") == 0);
        items[i] = (fl_json){ is_constant ? FL_JSON_FLOAT : FL_JSON_STRING, .text = text };
        if (!is_text && !is_constant)
            status = fl_number_or_text(text, arena, &items[i], err);
        items[i].next = i + 1 < texts.count ? &items[i + 1] : NULL;
    }
    *list = (fl_json){ FL_JSON_LIST, (uint32_t)texts.count, .first = texts.count > 0 ? items : NULL };
    return status;
}

static fl_status make_absent(fl_sample_column *column, const fl_node *entry, bool is_unknown,
                             fl_context *context)
{
    fl_type type = column->type;
    type.dtype = type.dtype == FL_ANY_DTYPE ? FL_F32 : type.dtype;
    if (!entry) {
        type = (fl_type){ type.dtype, type.rank == FL_ANY_RANK ? 1 : type.rank,
                          .item_size = type.dtype == FL_STRING };
        fl_status status = fl_output(context, &column->absent, &type);
        if (status == FL_OK)
            memset(column->absent.data, 0, column->absent.size);
        return status;
    }
    fl_texts texts = ((const fl_default_params *)entry->params)->values;
    bool is_bytes = column->reading == FL_READ_BYTES;
    fl_json list;
    fl_status status =
        read_default(texts, is_bytes || type.dtype == FL_STRING, &context->scratch, &list, &context->error);
    if (status != FL_OK)
        return status;
    const fl_json *value = texts.count == 1 && (is_bytes || type.rank <= 0) ? list.first : &list;
    if (is_bytes && texts.count <= 1)
        return fl_found_to_tensor(
            &(fl_found_value){ .bytes =
                                   texts.count ? value->text : (fl_span){ (uint8_t *)"", (uint8_t *)"" } },
            column, false, context, &column->absent);
    if (is_unknown) {
        fl_json_survey only = { 0 };
        fl_json_survey_add(&only, value);
        type = column->type = fl_json_survey_type(&only);
    }
    if (value == &list && (type.rank == 0 || is_bytes || (type.rank > 1 && texts.count > 0)))
        return fl_fail(&context->error, FL_ERR_DATA, "a list of %d is no %s", texts.count,
                       fl_type_text(&type).text);
    return fl_json_to_tensor(value, &type, context, &column->absent);
}

static fl_status choose_absent(resolver *r, fl_sample_column *column, const fl_node *entry, bool is_unknown)
{
    fl_context context = { 0 };
    fl_status status = make_absent(column, entry, is_unknown, &context);
    if (status == FL_ERR_DATA)
        status = fl_fail(r->err, FL_ERR_JOB, "defaults: '%s': %s", column->name, context.error.message);
    else if (status != FL_OK ||
             !(column->absent.data = fl_arena_text(r->arena, column->absent.data, column->absent.size)))
        status = fl_fail_memory(r->err);
    fl_context_free(&context);
    return status;
}

static bool is_among(fl_texts names, const char *name)
{
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.values[i], name) == 0)
            return true;
    return false;
}

/* In an archive that is packed in another order, few members come to lie beside another of their sample. */
static bool is_evidently_adjacent(const fl_sample_survey *survey)
{
    size_t lone = 0;
    for (size_t i = 0; i < survey->count; i++)
        lone += survey->samples[i].open.sample.count == 1;
    return survey->count >= ENOUGH_SAMPLES && 4 * lone < survey->count;
}

/* Gives the column its type. */
static fl_status examine(resolver *r, fl_sample_column *column, fl_column_findings *found,
                         fl_packing *packing)
{
    fl_status status = fl_sample_survey_column(&r->survey, column, found, r->err);
    column->type = type_of(column, found);
    /* Only now can it be told whether a NaN is a value. */
    if (status == FL_OK && found->values.is_irregular)
        status = fl_sample_survey_column(&r->survey, column, found, r->err);
    if (status == FL_OK && found->first_gap && (found->present == 0 || !is_evidently_adjacent(&r->survey)))
        status = check_packing(r, found->first_gap, packing);
    return status;
}

/* On entry, `may_be_absent` says that the job has not named the column, and so lets the samples decide. */
static fl_status settle(resolver *r, fl_sample_column *column)
{
    fl_column_findings found = { .present = 1 };
    fl_packing packing = { 0 };
    fl_status status = FL_OK;
    if (column->count == 0)
        column->type = (fl_type){ FL_STRING };
    else if ((status = examine(r, column, &found, &packing)) != FL_OK)
        return status;
    const fl_node *entry = fl_default_entry(r->params->defaults, column->name);
    bool is_nullable =
        is_among(r->params->nullable, column->name) || (column->may_be_absent && found.first_gap && !entry);
    if (column->may_be_absent && found.first_gap && packing.has_links && !column->choices->keys)
        fl_warn(r->environment, "%s: samples lack the field '%s', and %s", found.first_gap->object->path,
                column->from, fl_packing_advice(&packing).text);
    column->may_be_absent = is_nullable || entry;
    if (found.present == 0 && !column->may_be_absent)
        return refuse_unseen(r, column, &packing);
    if (found.present == 0)
        fl_warn(r->environment, "none of the first %zu samples has the field '%s'", r->survey.count,
                column->from);
    bool is_unknown = found.present == 0 && column->stated == FL_ANY_DTYPE &&
                      column->reading == FL_READ_VALUE && column->choices->keys;
    status = column->may_be_absent ? choose_absent(r, column, entry, is_unknown) : FL_OK;
    column->validity = is_nullable ? 0 : -1;
    const fl_column model = { .type = column->type,
                              .holds_images =
                                  found.has_images || (column->reading == FL_READ_BYTES &&
                                                       fl_image_format_for_name(column->choices->field)) };
    return status == FL_OK ? fl_schema_add_like(&r->out->schema, r->arena, column->name, &model, r->err)
                           : status;
}

static fl_status check_name(resolver *r, const char *name, const char *parameter)
{
    fl_status status = fl_schema_find(&r->out->schema, name, &(int){ 0 }, r->err);
    if (status != FL_OK)
        fl_error_prefix(r->err, "%s", parameter);
    return status;
}

static fl_status resolve(resolver *r)
{
    const fl_webdataset_params *p = r->params;
    fl_sample_columns *out = r->out;
    fl_status status = p->columns.count == 0 ? add_every_field(r) : FL_OK;
    for (int i = 0; i < p->columns.count && status == FL_OK; i++)
        status = add_entry(r, &p->columns.nodes[i]);
    if (status == FL_OK && p->with_keys)
        status = add_column(r, FL_KEY_COLUMN, FL_KEY_COLUMN, TYPE_AUTO, NULL);
    for (int i = 0; i < out->count && status == FL_OK; i++)
        status = settle(r, &out->columns[i]);
    for (int i = 0; i < p->nullable.count && status == FL_OK; i++)
        status = check_name(r, p->nullable.values[i], "nullable");
    for (int i = 0; i < p->defaults.count && status == FL_OK; i++)
        status = check_name(r, p->defaults.nodes[i].key, "defaults");
    for (int i = 0; i < out->count && status == FL_OK; i++) {
        if (out->columns[i].validity < 0)
            continue;
        out->columns[i].validity = out->schema.count;
        status = fl_schema_add_validity(&out->schema, r->arena, i, r->err);
    }
    return status;
}

fl_status fl_sample_columns_resolve(fl_record_index *index, const fl_webdataset_params *params,
                                    fl_packings *packings, fl_sample_columns *out, fl_error *err)
{
    fl_environment *environment = packings->environment;
    resolver r = { params, environment, &environment->arena, packings, .out = out, .err = err };
    fl_status status = fl_sample_survey_take(index, &r.survey, err);
    if (status == FL_OK)
        status = resolve(&r);
    fl_arena_free(&r.survey.arena);
    return status;
}

void fl_sample_columns_hash(const fl_sample_columns *columns, fl_hash *hash)
{
    for (const fl_sample_column *column = columns->columns; column < columns->columns + columns->count;
         column++) {
        fl_hash_text(hash, column->name);
        fl_hash_text(hash, fl_type_text(&column->type).text);
        fl_hash_number(hash, column->validity);
        for (int i = 0; i < column->count; i++)
            fl_hash_text(hash, column->choices[i].field);
    }
}
