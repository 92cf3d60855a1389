/* For any format that comes in shards: telling them from the files beside them, and naming them in a job. */
#include "base/numbers.h"
#include "formats/companions.h"
#include "readers/detect/splits.h"
#include "storage/folder_memo.h"
#include "storage/glob.h"

#define SHARDS_LOOKED_AT 4
#define DIGITS "0123456789"

bool fl_is_side_file(fl_detection *detection, const char *path)
{
    return fl_is_named(detection, path,
                       "*@(.json|.txt|.md|.csv|.yaml|.yml|.idx|.index|.db|.pbtxt|README|LICENSE|_SUCCESS)");
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool is_damaged_shard(fl_detection *detection, const char *path, fl_matches sound)
{
    for (size_t i = 0; i < sound.count; i++)
        if (differ_only_in_numbers(basename(path), basename(sound.items[i].path)))
            return true;
    return sound.count == 0 && !fl_is_side_file(detection, path) &&
           detection->source->detect->claim(detection, &(fl_match){ path }) == FL_CLAIM_DEFAULT;
}

static bool describes_a_shard(fl_detection *detection, const char *path, fl_matches sound)
{
    bool is_table = fl_is_named(detection, path, "*.parquet");
    for (size_t i = 0; is_table && i < sound.count; i++)
        if (fl_are_namesakes(path, sound.items[i].path))
            return true;
    return false;
}

/* A damaged shard stays, so that reading it fails and no rows are lost in silence. */
static void keep_shards(fl_detection *detection)
{
    fl_matches all = detection->files, sound = { 0 }, others = { 0 }, *kept = &detection->files;
    *kept = (fl_matches){ 0 };
    for (size_t i = 0; i < all.count; i++) {
        /* It would stay whatever it holds, and each look at a remote file is a round trip. */
        const char *path = all.items[i].path;
        bool is_like_the_last =
            sound.count >= SHARDS_LOOKED_AT && fl_is_remote(path) &&
            differ_only_in_numbers(basename(path), basename(sound.items[sound.count - 1].path));
        fl_claim claim = is_like_the_last ? FL_CLAIM_BY_CONTENT
                                          : detection->source->detect->claim(detection, &all.items[i]);
        fl_matches_add(claim > FL_CLAIM_DEFAULT || all.count == 1 ? kept : &others, all.items[i],
                       &detection->environment.arena);
        if (claim == FL_CLAIM_BY_CONTENT)
            fl_matches_add(&sound, all.items[i], &detection->environment.arena);
    }
    size_t strangers = 0;
    const char *first = NULL;
    for (size_t i = 0; i < others.count; i++) {
        if (is_damaged_shard(detection, others.items[i].path, sound))
            fl_matches_add(kept, others.items[i], &detection->environment.arena);
        else if (!fl_is_side_file(detection, others.items[i].path) &&
                 !describes_a_shard(detection, others.items[i].path, sound) && strangers++ == 0)
            first = others.items[i].path;
    }
    if (first)
        fl_warn(&detection->environment, "ignored %zu file%s with no records, such as '%s'", strangers,
                strangers > 1 ? "s" : "", first);
    fl_matches_sort(kept);
}

/* With `?` for each digit of its number, so that a missing shard is noticed. NULL if it is no shard. */
static const char *pattern_of_set(fl_detection *detection, const char *path)
{
    const fl_shard_name shard = fl_shard_name_of(path);
    const char *name = shard.name, *number = name + shard.stem, *end = shard.ending;
    char *pattern = end ? fl_arena_new(&detection->environment.arena, strlen(path) + 1, sizeof "[*]") : NULL;
    for (char *out = pattern; out && *path; path++) {
        bool is_wildcard = strchr("*?[", *path);
        out = stpcpy(out, is_wildcard ? "[" : *path == '\\' && path >= name ? "\\" : "");
        *out++ = (char)(path >= number && path < end ? '?' : *path);
        out = stpcpy(out, is_wildcard ? "]" : "");
    }
    return pattern;
}

/* Empty unless some of the files are named as shards. */
static fl_matches patterns_of_sets(fl_detection *detection)
{
    fl_matches patterns = { 0 };
    bool has_shards = false;
    for (size_t i = 0; i < detection->files.count; i++) {
        const char *path = detection->files.items[i].path, *pattern = pattern_of_set(detection, path);
        size_t same = pattern ? patterns.count : 0;
        while (same > 0 && strcmp(patterns.items[same - 1].path, pattern) != 0)
            same--;
        if (same == 0)
            fl_matches_add(&patterns, (fl_match){ pattern ? pattern : path }, &detection->environment.arena);
        has_shards |= pattern != NULL;
    }
    return has_shards ? patterns : (fl_matches){ 0 };
}

/* Whole numbers and whole characters are left to the star. */
static bool can_cut_at(char outer, char inner)
{
    return !strchr(DIGITS, outer) && (inner & 0xc0) != 0x80;
}

/* What the names share at the start and the end, around a star. NULL if that would match other files. */
static const char *common_pattern(fl_detection *detection, fl_matches files)
{
    const char *first = files.items[0].path, *first_end = first + strlen(first);
    size_t head = strlen(first), tail = head, shortest = head;
    for (size_t i = 1; i < files.count; i++) {
        const char *path = files.items[i].path, *end = path + strlen(path);
        shortest = FL_MIN(strlen(path), shortest);
        while (strncmp(first, path, head) != 0)
            head--;
        while (tail > shortest || strcmp(first_end - tail, end - tail) != 0)
            tail--;
    }
    while (head > 0 && !can_cut_at(first[head - 1], first[head]))
        head--;
    while (tail > 0 && (head + tail > shortest || !can_cut_at(*(first_end - tail), *(first_end - tail))))
        tail--;
    const char *pattern = fl_detection_text(detection, "%.*s*%s", (int)head, first, first_end - tail);
    fl_matches matches = { 0 };
    bool is_exact = !strpbrk(first, "*?[\\") &&
                    fl_glob(pattern, &detection->environment, &matches, &(fl_error){ 0 }) == FL_OK &&
                    matches.count == files.count;
    fl_matches_sort(&matches);
    for (size_t i = 0; is_exact && i < files.count; i++)
        is_exact = strcmp(matches.items[i].path, files.items[i].path) == 0;
    return is_exact ? pattern : NULL;
}

/* The shortest way to name just these files. */
static fl_matches name_files(fl_detection *detection, bool keeps_all)
{
    fl_matches names = detection->is_whole ? patterns_of_sets(detection) : (fl_matches){ 0 };
    for (int i = 0; keeps_all && detection->has_patterns && !detection->is_whole && i < detection->path_count;
         i++)
        fl_matches_add(&names, (fl_match){ detection->paths[i] }, &detection->environment.arena);
    const char *pattern =
        names.count == 0 && detection->files.count > 1 ? common_pattern(detection, detection->files) : NULL;
    if (pattern)
        fl_matches_add(&names, (fl_match){ pattern }, &detection->environment.arena);
    return names.count > 0 ? names : detection->files;
}

static void add_totals(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    const char *compression = NULL;
    int64_t bytes = 0;
    for (size_t i = 0; i < detection->files.count; i++) {
        const fl_match *file = &detection->files.items[i];
        fl_object_info info;
        if (fl_stat_as_listed((fl_path){ &detection->environment, file->path }, &info, &(fl_error){ 0 }) ==
            FL_OK)
            bytes += info.stamp.size;
        if (file->compression)
            compression =
                !compression || strcmp(compression, file->compression) == 0 ? file->compression : "mixed";
    }
    fl_value_add_int(arena, detection->result, "files", (int64_t)detection->files.count);
    fl_value_add_int(arena, detection->result, "bytes", bytes);
    fl_value_add_text(arena, detection->result, "compression", compression ? compression : "none");
}

void fl_configure_shards(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    if (detection->folder)
        detection->files = fl_detection_list(detection, detection->folder, FL_LIST_ALL_FILES, SIZE_MAX);
    size_t candidates = detection->files.count;
    keep_shards(detection);
    if (detection->files.count == 0)
        fl_detection_fail(detection, FL_ERR_IO, "no %s file matches '%s'; check the path",
                          detection->source->name, detection->paths[0]);
    fl_choose_split_files(detection);
    const fl_detector *detector = detection->source->detect;
    fl_matches names = detector->name_sets ? detector->name_sets(detection) : (fl_matches){ 0 };
    add_totals(detection);
    if (names.count == 0)
        names = name_files(detection, detection->files.count == candidates);
    fl_value *list =
        names.count == 1 ? NULL : fl_value_add(arena, detection->parameters, "files", FL_VALUE_LIST);
    for (size_t i = 0; i < names.count; i++)
        fl_value_add_text(arena, list ? list : detection->parameters, list ? NULL : "files",
                          names.items[i].path);
}
