#include "formats/companions.h"

#include <fnmatch.h>
#include <string.h>

#include "base/numbers.h"

#define FIVE_DIGITS "[0-9][0-9][0-9][0-9][0-9]"

size_t fl_shard_stem_length(const char *name)
{
    size_t length = strlen(name), ending = strlen("-00000-of-00000.tfrecord");
    bool is_shard = length > ending &&
                    fnmatch("-" FIVE_DIGITS "-of-" FIVE_DIGITS ".tfrecord", name + length - ending, 0) == 0;
    return is_shard ? length - ending : 0;
}

bool fl_is_same_stem(const char *a, const char *b)
{
    size_t length = fl_shard_stem_length(a);
    return length > 0 && length == fl_shard_stem_length(b) && strncmp(a, b, length) == 0;
}

size_t fl_companion_stem_length(const char *name)
{
    static const char *const suffixes[] = { FL_SCHEMA_SUFFIX, FL_CLASSES_SUFFIX, FL_SHAPES_SUFFIX };
    size_t length = strlen(name);
    for (size_t i = 0; i < FL_COUNT_OF(suffixes); i++)
        if (length > strlen(suffixes[i]) && strcmp(name + length - strlen(suffixes[i]), suffixes[i]) == 0)
            return length - strlen(suffixes[i]);
    return 0;
}

fl_status fl_names_to_json(const char *key, const char *const *names, int count, char **json, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_int(&arena, root, "version", FL_COMPANION_VERSION);
    fl_value *list = fl_value_add(&arena, root, key, FL_VALUE_LIST);
    for (int i = 0; i < count; i++)
        fl_value_add_text(&arena, list, NULL, names[i]);
    fl_status status = fl_value_to_exact_json(&arena, root, json, err);
    fl_arena_free(&arena);
    return status;
}
