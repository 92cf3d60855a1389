#include "formats/huggingface.h"

fl_status fl_hf_features_parse(const char *json, size_t length, fl_arena *arena, const fl_json **features,
                               fl_error *err)
{
    const uint8_t *copy = (const uint8_t *)fl_arena_text(arena, json, length);
    const fl_json *root = NULL;
    fl_status status =
        copy ? fl_json_parse((fl_span){ copy, copy + length }, arena, &root, err) : fl_fail_memory(err);
    *features = status == FL_OK ? fl_json_find(root, "info.features") : NULL;
    return status;
}

/* NULL also if it is of another kind. A struct may have a field of any name, but that is an object. */
static const fl_json *member(const fl_json *feature, const char *key, fl_json_kind kind)
{
    const fl_json *found = fl_json_find(feature, key);
    return found && found->kind == kind ? found : NULL;
}

static void add_list(fl_hf_feature *found, const fl_json *length)
{
    bool is_negative;
    uint64_t number;
    if (found->depth < FL_MOST_LISTS && length && length->kind == FL_JSON_INTEGER &&
        fl_json_integer(length->text, &is_negative, &number) && !is_negative && number <= INT32_MAX)
        found->lengths[found->depth] = (int64_t)number;
    found->depth++;
}

/* The field that `name` starts with, which is taken off it. A field's own name may have dots. */
static const fl_json *take_field(const fl_json *fields, const char **name)
{
    const fl_json *best = NULL;
    size_t longest = 0, whole = strlen(*name);
    for (const fl_json *field = fields->first; field; field = field->next) {
        size_t length = fl_span_size(field->key);
        if (length >= longest && length <= whole && memcmp(field->key.next, *name, length) == 0 &&
            (length == whole || (*name)[length] == '.')) {
            best = field;
            longest = length;
        }
    }
    *name += longest + (best && longest < whole);
    return best;
}

static const fl_json *names_of(const fl_json *feature)
{
    const fl_json *names = member(feature, "names", FL_JSON_LIST);
    for (const fl_json *name = names ? names->first : NULL; name; name = name->next)
        if (name->kind != FL_JSON_STRING)
            return NULL;
    return names && names->count > 0 ? names : NULL;
}

fl_hf_feature fl_hf_feature_of(const fl_json *features, const char *name)
{
    fl_hf_feature found = { 0 };
    const fl_json *feature = features;
    while (feature && (feature->kind == FL_JSON_LIST || feature->kind == FL_JSON_OBJECT)) {
        const fl_json *type = member(feature, "_type", FL_JSON_STRING);
        const fl_json *inner = type ? fl_json_find(feature, "feature") : NULL;
        if (feature->kind == FL_JSON_LIST || inner) {
            add_list(&found, fl_json_find(feature, "length"));
            feature = inner ? inner : feature->first;
        } else if (!type) {
            feature = take_field(feature, &name);
        } else {
            const fl_json *shape = member(feature, "shape", FL_JSON_LIST);
            for (const fl_json *size = shape ? shape->first : NULL; size; size = size->next)
                add_list(&found, size);
            found.is_image = fl_span_is(type->text, "Image");
            found.classes = fl_span_is(type->text, "ClassLabel") ? names_of(feature) : NULL;
            return found;
        }
    }
    return (fl_hf_feature){ 0 };
}
