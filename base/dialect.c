#include "base/dialect.h"

#include <string.h>

#include "base/numbers.h"

/* The first entry that matches is taken. None may hold a '%', since formats are translated. */
static const struct {
    const char *job, *python;
} spellings[] = {
    { "add decode", "add vision.Decode()" },
    { "a resize to [height, width]", "vision.Resize((height, width))" },
    { "give it a `version`",
      "give it a version with cache(version=...) or transforms.not_random(function, version=...)" },
    { "a source that gives rows by number", "a list, or an object with __getitem__ and __len__" },
    { "--force (`force: true`)", "`force=True`" },
    { "`column`", "`input_columns`" },
    { "`shard: auto`", "`.shard(\"auto\")`" },
    { "`shard: {num_shards: 1, shard_id: 0}`", "`.shard(1, 0)`" },
    { "`on_error: replace`", "`config.set_error_samples_mode(ErrorSamplesMode.REPLACE)`" },
    { "`on_error: skip`", "`ErrorSamplesMode.SKIP`" },
    { "`remainder: exact`", "`remainder=\"exact\"`" },
    { "`remainder: pad`", "`remainder=\"pad\"`" },
    { ": true`", "=True`" },
    { ": false`", "=False`" },
};

static _Thread_local fl_dialect current;

fl_dialect fl_use_dialect(fl_dialect dialect)
{
    fl_dialect before = current;
    current = dialect;
    return before;
}

fl_dialect fl_current_dialect(void)
{
    return current;
}

/* The spelling of the words that `*text` starts with, which it then skips; NULL if they have none. */
static const char *take_spelling(const char **text)
{
    for (size_t i = 0; current == FL_DIALECT_PYTHON && i < FL_COUNT_OF(spellings); i++) {
        const char *words = spellings[i].job;
        if (**text == *words && strncmp(*text, words, strlen(words)) == 0) {
            *text += strlen(words);
            return spellings[i].python;
        }
    }
    return NULL;
}

fl_error fl_advice(const char *literal)
{
    fl_error advice = { "" };
    char *out = advice.message, *end = out + sizeof advice.message - 1;
    while (*literal && out < end) {
        const char *spelling = take_spelling(&literal);
        if (spelling)
            out = stpncpy(out, spelling, (size_t)(end - out));
        else
            *out++ = *literal++;
    }
    return advice;
}
