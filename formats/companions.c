#include "formats/companions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum {
    MOST_DIGITS = 6,
    WRITTEN_DIGITS = 5
};

fl_shard_name fl_shard_name_of(const char *path)
{
    fl_shard_name self = { basename(path) };
    for (const char *of = self.name; (of = strstr(of, "-of-")); of++) {
        const char *number = of, *total = of + strlen("-of-");
        while (number > self.name && isdigit((unsigned char)number[-1]))
            number--;
        size_t total_digits = strspn(total, "0123456789");
        if (number == of || of - number > MOST_DIGITS || total_digits == 0 || total_digits > MOST_DIGITS)
            continue;
        self = (fl_shard_name){ self.name, of, (int)(number - self.name), (int)(of - number) };
        self.number = strtol(number, NULL, 10);
        self.total = strtol(total, NULL, 10);
    }
    return self;
}

const char *fl_shard_extension(const char *name, size_t *stem_length)
{
    fl_shard_name shard = fl_shard_name_of(name);
    if (shard.digits != WRITTEN_DIGITS || shard.stem == 0 || shard.name[shard.stem - 1] != '-' ||
        fnmatch("-of-????[0-9].*", shard.ending, 0) != 0)
        return NULL;
    *stem_length = (size_t)(shard.name - name) + (size_t)shard.stem - 1;
    return shard.ending + strlen("-of-") + WRITTEN_DIGITS;
}

size_t fl_shard_stem_length(const char *name)
{
    static const char *const written[] = { ".tfrecord", ".tar", ".tar.gz", ".bin" };
    size_t length;
    const char *extension = fl_shard_extension(name, &length);
    for (size_t i = 0; extension && i < FL_COUNT_OF(written); i++)
        if (strcmp(extension, written[i]) == 0)
            return length;
    return 0;
}

size_t fl_companion_stem_length(const char *name)
{
    static const char *const suffixes[] = { FL_SCHEMA_SUFFIX, FL_CLASSES_SUFFIX, FL_SHAPES_SUFFIX,
                                            FL_WIDS_SUFFIX };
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
