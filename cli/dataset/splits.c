#include "cli/dataset/splits.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/memory.h"

enum {
    DEEPEST_SPLIT = 3
};

#define SPLIT_WORD(words) "?([xy])@(" words ")?(set|data|images|labels|[xy])"

static split split_of_word(const char *start, size_t length)
{
    static const char *const patterns[] = {
        [SPLIT_TEST] = SPLIT_WORD("test|testing|holdout"),
        [SPLIT_VALIDATION] = SPLIT_WORD("val|valid|validation|dev|eval|evaluation|minival"),
        [SPLIT_TRAINVAL] = SPLIT_WORD("trainval"),
        [SPLIT_TRAIN] = SPLIT_WORD("train|training"),
    };
    char *word = format_text("%.*s", (int)length, start);
    split found = SPLIT_UNNAMED;
    for (split each = SPLIT_TEST; each <= SPLIT_TRAIN; each++)
        if (patterns[each] && fnmatch(patterns[each], word, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            found = each;
    free(word);
    return found;
}

/* A word is a run of letters, and a capital after a small letter starts another. */
static size_t word_length(const char *start)
{
    const unsigned char *text = (const unsigned char *)start;
    size_t length = 0;
    while (isalpha(text[length]) && !(length > 0 && isupper(text[length]) && islower(text[length - 1])))
        length++;
    return length;
}

/* `others`, if given, gets the remaining words. */
static split read_name(const char *name, FILE *others)
{
    split last = SPLIT_UNNAMED;
    for (size_t length; *name; name += length ? length : 1) {
        length = word_length(name);
        split found = length > 0 ? split_of_word(name, length) : SPLIT_UNNAMED;
        last = found == SPLIT_UNNAMED ? last : found;
        if (others && found == SPLIT_UNNAMED)
            fwrite(name, 1, length, others);
    }
    return last;
}

split split_named_in(const char *name)
{
    return read_name(name, NULL);
}

/* What all the paths start with says nothing of any one, as in /data/test/pets-train. */
static size_t shared_length(const record_files *files)
{
    size_t length = files->count > 0 ? strlen(files->paths[0]) : 0;
    for (size_t i = 1; i < files->count; i++)
        while (strncmp(files->paths[0], files->paths[i], length) != 0)
            length--;
    while (length > 0 && isalpha((unsigned char)files->paths[0][length - 1]))
        length--;
    return length;
}

mixture keep_training_files(record_files *files)
{
    size_t shared = shared_length(files), best = 0, worst = 0, kept = 0;
    split *splits = allocate(files->count + 1, sizeof *splits);
    for (size_t i = 0; i < files->count; i++) {
        splits[i] = split_named_in(files->paths[i] + shared);
        best = splits[i] > splits[best] ? i : best;
        worst = splits[i] < splits[worst] ? i : worst;
    }
    mixture parts = { 0 };
    if (splits[worst] < SPLIT_UNNAMED && splits[worst] != splits[best]) {
        parts.held_out = copy_text(files->paths[worst]);
        parts.training = splits[best] >= SPLIT_UNNAMED ? copy_text(files->paths[best]) : NULL;
    }
    for (size_t i = 0; parts.training && i < files->count; i++) {
        if (splits[i] == splits[best])
            files->paths[kept++] = files->paths[i];
        else
            free(files->paths[i]);
    }
    files->count = parts.training ? kept : files->count;
    free(splits);
    return parts;
}

/* So that the classes "bullet train" and "test tube" are no splits. */
static bool are_named_alike(const char *a, const char *b)
{
    char *rests[2];
    for (int i = 0; i < 2; i++) {
        FILE *out = open_text(&rests[i]);
        read_name(basename(i ? a : b), out);
        close_text(out);
    }
    bool are_alike = strcasecmp(rests[0], rests[1]) == 0;
    free(rests[0]);
    free(rests[1]);
    return are_alike;
}

static record_files folders_in(const char *path)
{
    record_files folders = { 0 };
    DIR *listing = opendir(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || entry->d_type == DT_REG)
            continue;
        char *inner = format_text("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entry->d_name);
        if (is_folder(inner))
            records_add_file(&folders, inner);
        free(inner);
    }
    if (listing)
        closedir(listing);
    records_sort(&folders);
    return folders;
}

static mixture mixture_among(const record_files *folders, bool (*holds_data)(const char *))
{
    const char *best = NULL, *held_out = NULL;
    split best_split = SPLIT_TEST;
    bool is_tied = false;
    for (char **one = folders->paths; one && one < folders->paths + folders->count; one++) {
        split own = split_named_in(basename(*one));
        if (own == SPLIT_UNNAMED || own < best_split)
            continue;
        for (char **other = folders->paths; other < folders->paths + folders->count; other++) {
            split theirs = split_named_in(basename(*other));
            if (theirs >= SPLIT_UNNAMED || theirs >= own || !are_named_alike(*one, *other) ||
                !holds_data(*one))
                continue;
            is_tied = best && own == best_split;
            best = *one;
            best_split = own;
            held_out = *other;
            break;
        }
    }
    return (mixture){ best_split > SPLIT_UNNAMED ? copy_text(best) : NULL,
                      held_out ? copy_text(held_out) : NULL, is_tied };
}

static void search(const char *path, int depth, bool (*holds_data)(const char *), mixture *found)
{
    record_files folders = folders_in(path);
    mixture own = mixture_among(&folders, holds_data);
    bool is_split = own.held_out;
    if (is_split && !found->held_out) {
        *found = own;
    } else {
        found->has_several |= is_split;
        mixture_free(&own);
    }
    for (size_t i = 0; !is_split && depth < DEEPEST_SPLIT && !found->has_several && i < folders.count; i++)
        search(folders.paths[i], depth + 1, holds_data, found);
    records_free(&folders);
}

mixture find_split_folders(const char *path, bool (*holds_data)(const char *folder))
{
    mixture found = { 0 };
    search(path, 1, holds_data, &found);
    return found;
}

void mixture_free(mixture *parts)
{
    free(parts->training);
    free(parts->held_out);
    *parts = (mixture){ 0 };
}
