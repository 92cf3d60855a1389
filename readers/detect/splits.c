#include "readers/detect/splits.h"

#include <strings.h>

#include "base/numbers.h"

enum {
    DEEPEST_SPLIT = 3
};

/* The names of a dataset's parts, if it has more than one. */
typedef struct mixture {
    const char *training; /* NULL if there are only held-out parts. */
    const char *held_out;
    bool has_several; /* More than one folder could be the training part. */
} mixture;

fl_split fl_split_of_word(const char *word)
{
    static const char *const names[][8] = {
        [FL_SPLIT_TEST] = { "test", "testing", "holdout" },
        [FL_SPLIT_VALIDATION] = { "val", "valid", "validation", "dev", "eval", "evaluation", "minival" },
        [FL_SPLIT_TRAINVAL] = { "trainval" },
        [FL_SPLIT_TRAIN] = { "train", "training" },
    };
    static const char *const endings[] = { "", "set", "data", "images", "labels", "x", "y" };
    word += *word && strchr("xyXY", *word);
    for (fl_split each = FL_SPLIT_TEST; each <= FL_SPLIT_TRAIN; each++)
        for (const char *const *name = names[each]; *name; name++)
            for (size_t i = 0; i < FL_COUNT_OF(endings) && strncasecmp(word, *name, strlen(*name)) == 0; i++)
                if (strcasecmp(word + strlen(*name), endings[i]) == 0)
                    return each;
    return FL_SPLIT_UNNAMED;
}

/* Not isalpha(), which follows the host program's locale. */
static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* A word is a run of letters, and a capital after a small letter starts another. */
static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_letter(text[length]) && !(length > 0 && text[length] <= 'Z' && text[length - 1] >= 'a'))
        length++;
    return length;
}

fl_split fl_split_named_in(const char *name, fl_phrase *others)
{
    fl_split last = FL_SPLIT_UNNAMED;
    for (size_t length; *name; name += length ? length : 1) {
        length = word_length(name);
        fl_split found = fl_split_of_word(fl_phrase_of("%.*s", (int)length, name).text);
        if (found != FL_SPLIT_UNNAMED)
            last = found;
        else if (others)
            *others = fl_phrase_of("%s%.*s", others->text, (int)length, name);
    }
    return last;
}

/* Returns whether to go on with the training part alone. */
static bool takes_training_part(fl_detection *detection, mixture parts)
{
    if (!parts.held_out)
        return false;
    if (!parts.training)
        fl_detection_fail(
            detection, FL_ERR_JOB,
            "'%s' mixes held-out splits, such as '%s', and has none for training; name the one to read",
            detection->paths[0], parts.held_out);
    else if (detection->splits == FL_SPLITS_ONE || parts.has_several)
        fl_detection_fail(detection, FL_ERR_JOB,
                          "'%s' has both '%s' and the held-out '%s'%s; name the files or folder to read",
                          detection->paths[0], parts.training, parts.held_out,
                          parts.has_several ? ", and more such splits" : "");
    fl_value_add_text(&detection->environment.arena, detection->result, "held_out", parts.held_out);
    return detection->status == FL_OK;
}

size_t fl_shared_length(const char *first, const char *last)
{
    size_t length = 0;
    while (first[length] && first[length] == last[length])
        length++;
    while (length > 0 && is_letter(first[length - 1]))
        length--;
    return length;
}

void fl_choose_split_files(fl_detection *detection)
{
    fl_matches *files = &detection->files;
    bool takes_all =
        detection->splits == FL_SPLITS_ALL || (detection->splits == FL_SPLITS_ONE && !detection->is_whole);
    if (takes_all && detection->source->detect->refuses_mixed_splits)
        fl_value_add_bool(&detection->environment.arena, detection->parameters, "mix_splits", true);
    if (files->count == 0 || takes_all || fl_value_get(detection->result, "held_out"))
        return;
    size_t shared = fl_shared_length(files->items[0].path, files->items[files->count - 1].path), kept = 0;
    fl_split best = FL_SPLIT_TEST, worst = FL_SPLIT_TRAIN;
    mixture parts = { 0 };
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i].path;
        fl_split own = fl_split_named_in(path + shared, NULL);
        parts.training = own > best && own >= FL_SPLIT_UNNAMED ? path : parts.training;
        parts.held_out = own < worst && own < FL_SPLIT_UNNAMED ? path : parts.held_out;
        best = FL_MAX(best, own);
        worst = FL_MIN(worst, own);
    }
    if (best == worst || !takes_training_part(detection, parts))
        return;
    for (size_t i = 0; i < files->count; i++)
        if (fl_split_named_in(files->items[i].path + shared, NULL) == best)
            files->items[kept++] = files->items[i];
    files->count = kept;
}

/* A held-out folder whose name is `one`'s with another split: not "test tube" for "bullet train". */
static const char *held_out_beside(fl_matches folders, const char *one, fl_split own)
{
    fl_phrase words = { "" };
    fl_split_named_in(basename(one), &words);
    for (size_t i = 0; i < folders.count; i++) {
        fl_phrase other_words = { "" };
        fl_split theirs = fl_split_named_in(basename(folders.items[i].path), &other_words);
        if (theirs < FL_MIN(own, FL_SPLIT_UNNAMED) && strcasecmp(words.text, other_words.text) == 0)
            return folders.items[i].path;
    }
    return NULL;
}

static mixture mixture_among(fl_detection *detection, fl_matches folders)
{
    mixture parts = { 0 };
    fl_split best = FL_SPLIT_TEST;
    for (size_t i = 0; i < folders.count; i++) {
        const char *one = folders.items[i].path;
        fl_split own = fl_split_named_in(basename(one), NULL);
        const char *held_out =
            own != FL_SPLIT_UNNAMED && own >= best ? held_out_beside(folders, one, own) : NULL;
        if (!held_out || !fl_source_for_folder(detection, one))
            continue;
        parts = (mixture){ own > FL_SPLIT_UNNAMED ? one : NULL, held_out, parts.held_out && own == best };
        best = own;
    }
    return parts;
}

static void search(fl_detection *detection, const char *path, int depth, mixture *found)
{
    fl_matches folders = fl_detection_list(detection, path, FL_LIST_OWN_FOLDERS, SIZE_MAX);
    mixture own = mixture_among(detection, folders);
    if (own.held_out && found->held_out)
        found->has_several = true;
    else if (own.held_out)
        *found = own;
    for (size_t i = 0; !own.held_out && depth < DEEPEST_SPLIT && !found->has_several && i < folders.count;
         i++)
        search(detection, folders.items[i].path, depth + 1, found);
}

const char *fl_choose_split_folder(fl_detection *detection, const char *folder)
{
    mixture parts = { 0 };
    if (detection->splits != FL_SPLITS_ALL)
        search(detection, folder, 1, &parts);
    return takes_training_part(detection, parts) ? parts.training : folder;
}
