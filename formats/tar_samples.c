#include "formats/tar_samples.h"

#include "base/names.h"
#include "base/numbers.h"
#include "formats/extensions.h"

/* Its first part is __NAME__. */
static bool is_metadata(const char *name, size_t length)
{
    const char *slash = memchr(name, '/', length);
    size_t first = slash ? (size_t)(slash - name) : length;
    return first >= 4 && memcmp(name, "__", 2) == 0 && memcmp(name + first - 2, "__", 2) == 0;
}

size_t fl_sample_key_length(const char *name, size_t length)
{
    const char *slash = memrchr(name, '/', length), *last = slash ? slash + 1 : name;
    const char *dot = memchr(last, '.', (size_t)(name + length - last));
    bool is_field = dot && dot > last && !is_metadata(name, length) && !fl_path_has_clutter(name, length);
    return is_field ? (size_t)(dot - name) : 0;
}

fl_tar_step fl_sample_next_member(fl_tar_input input, uint64_t offset, fl_tar_member *member,
                                  size_t *key_length, int64_t *links, fl_phrase *fault)
{
    fl_tar_step step;
    for (; (step = fl_tar_next(input, offset, member, fault)) == FL_TAR_MEMBER; offset = member->end) {
        *key_length = fl_sample_key_length(member->name, member->name_length);
        if (*key_length > 0 && member->kind == FL_TAR_FILE)
            break;
        if (links && *key_length > 0)
            *links += member->kind == FL_TAR_LINK;
    }
    return step;
}

fl_sample_extent fl_sample_measure(fl_tar_input input, uint64_t offset, fl_phrase *fault)
{
    fl_tar_member first, next;
    size_t key_length, next_length;
    fl_sample_extent extent = { .after =
                                    fl_sample_next_member(input, offset, &first, &key_length, NULL, fault) };
    if (extent.after != FL_TAR_MEMBER)
        return extent;
    extent.end = first.end;
    for (int count = 1; count <= FL_SAMPLE_MOST_MEMBERS; count++) {
        extent.after = fl_sample_next_member(input, extent.end, &next, &next_length, NULL, fault);
        if (extent.after != FL_TAR_MEMBER)
            return extent;
        extent.next_data = next.data;
        if (next_length != key_length || memcmp(next.name, first.name, key_length) != 0)
            return extent;
        extent.end = next.end;
    }
    *fault = fl_phrase_of("the key '%.*s' is beyond the limit of 1,024 members; " FL_KEY_ADVICE,
                          (int)FL_MIN(key_length, 100), first.name);
    return (fl_sample_extent){ .after = FL_TAR_FAULT };
}

const fl_sample_field *fl_sample_find(const fl_sample *sample, const char *field)
{
    for (int i = 0; i < sample->count; i++)
        if (strcmp(sample->fields[i].name, field) == 0)
            return &sample->fields[i];
    return NULL;
}

static fl_status add_field(fl_sample *sample, const char *field, fl_span bytes, fl_arena *arena,
                           fl_error *err)
{
    char *name = fl_arena_text(arena, field, strlen(field));
    fl_sample_field *fields = fl_arena_grow(arena, sample->fields, (size_t)sample->count, sizeof *fields);
    if (!name || !fields)
        return fl_fail_memory(err);
    sample->fields = fields;
    fl_field_lower(name);
    if (fl_sample_find(sample, name))
        return fl_fail(err, FL_ERR_DATA,
                       "the sample '%s' has the field '%s' twice; give each sample its own key", sample->key,
                       name);
    fields[sample->count++] = (fl_sample_field){ name, bytes };
    return FL_OK;
}

fl_status fl_sample_split(fl_span record, fl_arena *arena, fl_sample *out, fl_error *err)
{
    const fl_tar_input input = { fl_tar_peek_span, &record };
    fl_tar_member member;
    fl_phrase fault;
    size_t length;
    *out = (fl_sample){ 0 };
    fl_tar_step step;
    for (uint64_t offset = 0;
         (step = fl_sample_next_member(input, offset, &member, &length, NULL, &fault)) == FL_TAR_MEMBER;
         offset = member.end) {
        if (!out->key && !(out->key = fl_arena_text(arena, member.name, length)))
            return fl_fail_memory(err);
        if (member.end > fl_span_size(record) || out->count == FL_SAMPLE_MOST_MEMBERS ||
            strncmp(out->key, member.name, length) != 0 || out->key[length])
            break;
        const uint8_t *data = record.next + member.data;
        fl_status status =
            add_field(out, member.name + length + 1, (fl_span){ data, data + member.size }, arena, err);
        if (status != FL_OK)
            return status;
    }
    if (out->count > 0 && (step == FL_TAR_CLOSED || step == FL_TAR_NO_BYTES))
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "a header is damaged, or the sample is not where the archive's .idx file says; if that is "
                   "outdated, remove it");
}

static bool ends_in(const char *field, size_t length, const char *extension)
{
    size_t own = strlen(extension);
    return length >= own && memcmp(field + length - own, extension, own) == 0 &&
           (length == own || field[length - own - 1] == '.');
}

fl_field_form fl_field_form_of(const char *field)
{
    static const struct {
        const char *extension;
        fl_field_content content;
    } known[] = {
        { "cls", FL_FIELD_INTEGER }, { "cls2", FL_FIELD_INTEGER },    { "index", FL_FIELD_INTEGER },
        { "inx", FL_FIELD_INTEGER }, { "id", FL_FIELD_INTEGER },      { "txt", FL_FIELD_TEXT },
        { "text", FL_FIELD_TEXT },   { "transcript", FL_FIELD_TEXT }, { "json", FL_FIELD_JSON },
        { "jsn", FL_FIELD_JSON },    { "npy", FL_FIELD_NPY },
    };
    size_t length = strlen(field);
    fl_field_form form = { .is_gzip = length > strlen("gz") && ends_in(field, length, "gz") };
    length -= form.is_gzip ? strlen(".gz") : 0;
    for (size_t i = 0; i < FL_COUNT_OF(known); i++)
        if (ends_in(field, length, known[i].extension))
            form.content = known[i].content;
    return form;
}

bool fl_field_is_the_image(const char *field)
{
    return !strchr(field, '.') && fl_image_format_for_name(field);
}

void fl_field_lower(char *field)
{
    for (; *field; field++)
        if (*field >= 'A' && *field <= 'Z')
            *field += 'a' - 'A';
}
