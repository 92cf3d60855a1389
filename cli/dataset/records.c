#include "cli/dataset/records.h"

#include <ctype.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <isa-l/crc.h>
#include <zlib.h>

#include "cli/memory.h"
#include "cli/text.h"

enum {
    LENGTH_BYTES = 8,
    HEADER_BYTES = 12,
    GZIP_OR_ZLIB = 32 + MAX_WBITS,
    DEEPEST_MATCH = 16
};

static bool is_header(unsigned char *bytes)
{
    uint32_t crc = ~crc32_iscsi(bytes, LENGTH_BYTES, UINT32_MAX),
             masked = (crc >> 15 | crc << 17) + 0xa282ead8;
    return memcmp(bytes + LENGTH_BYTES, &masked, sizeof masked) == 0;
}

/* NULL if it does not start with a record. */
static const char *compression_of(const char *path)
{
    unsigned char start[4096], header[HEADER_BYTES];
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    ssize_t size = pread(fd, start, sizeof start, 0);
    close(fd);
    if (size < HEADER_BYTES)
        return NULL;
    if (is_header(start))
        return "none";
    z_stream stream = {
        .next_in = start, .avail_in = (uInt)size, .next_out = header, .avail_out = sizeof header
    };
    if (inflateInit2(&stream, GZIP_OR_ZLIB) == Z_OK)
        inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return stream.avail_out > 0 || !is_header(header) ? NULL : start[0] == 0x1f ? "GZIP" : "ZLIB";
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool is_companion(const char *path)
{
    static const char *const ends[] = { ".json", ".txt",   ".md",    ".csv",   ".yaml",   ".yml",
                                        ".idx",  ".index", ".pbtxt", "README", "LICENSE", "_SUCCESS" };
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++)
        if (ends_with(path, ends[i]))
            return true;
    return false;
}

static bool is_named_as_records(const char *path)
{
    return strcasestr(basename(path), ".tfrec") && !is_companion(path);
}

bool looks_like_records(const char *path)
{
    return is_named_as_records(path) || compression_of(path);
}

void records_add_file(record_files *files, const char *path)
{
    files->paths = grow(files->paths, files->count, sizeof *files->paths);
    files->paths[files->count++] = copy_text(path);
}

void records_add_folder(record_files *files, const char *path, bool is_deep)
{
    FTS *walk = checked(fts_open((char *[]){ (char *)path, NULL }, FTS_LOGICAL, NULL));
    for (FTSENT *entry; (entry = fts_read(walk));) {
        bool is_hidden = entry->fts_name[0] == '.';
        if (entry->fts_level > 0 && (is_hidden || (entry->fts_info == FTS_D && !is_deep)))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE)
            records_add_file(files, entry->fts_path);
    }
    fts_close(walk);
}

/* Counts folders too, and adds nothing if `files` is NULL. */
static size_t add_plain_matches(record_files *files, const char *pattern)
{
    glob_t found = { 0 };
    size_t count = glob(pattern, GLOB_MARK, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; files && i < count; i++)
        if (!ends_with(found.gl_pathv[i], "/"))
            records_add_file(files, found.gl_pathv[i]);
    globfree(&found);
    return count;
}

/* glob() has no `**`, so that is tried as each number of folders in turn. */
void records_add_matches(record_files *files, const char *pattern)
{
    const char *stars = strstr(pattern, "**");
    if (!stars || (stars > pattern && stars[-1] != '/') || (stars[2] && stars[2] != '/')) {
        add_plain_matches(files, pattern);
        return;
    }
    char *folders = format_text("%.*s", (int)(stars - pattern), pattern);
    for (int depth = 0; depth < DEEPEST_MATCH && (depth == 0 || add_plain_matches(NULL, folders)); depth++) {
        char *whole = format_text("%s%s", folders, stars[2] ? stars + 3 : "*");
        records_add_matches(files, whole);
        free(whole);
        char *deeper = format_text("%s*/", folders);
        free(folders);
        folders = deeper;
    }
    free(folders);
}

bool records_add_shards(record_files *files, const char *start)
{
    char *pattern;
    FILE *out = open_text(&pattern);
    const char *end = start + strlen(start) - (ends_with(start, ".tfrecord") ? strlen(".tfrecord") : 0);
    for (const char *next = start; next < end; next++)
        fprintf(out, "%s%c", strchr("*?[\\", *next) ? "\\" : "", *next);
    fputs("-[0-9][0-9][0-9][0-9][0-9]-of-[0-9]*", out);
    close_text(out);
    size_t count = add_plain_matches(files, pattern);
    free(pattern);
    return count > 0;
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (isdigit((unsigned char)*a))
            a++;
        while (isdigit((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool is_damaged_shard(const char *path, const record_files *sound)
{
    for (size_t i = 0; i < sound->count; i++)
        if (differ_only_in_numbers(basename(path), basename(sound->paths[i])))
            return true;
    return is_named_as_records(path) || (sound->count == 0 && !is_companion(path));
}

static int by_path(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void records_sort(record_files *files)
{
    if (files->count > 0)
        qsort(files->paths, files->count, sizeof *files->paths, by_path);
}

static void warn_of_strangers(size_t count, const char *first)
{
    fprintf(stderr, "feedline: warning: ignored %zu file%s with no records, such as '", count,
            plural((int64_t)count));
    put_escaped(stderr, first);
    fputs("'\n", stderr);
}

void records_choose(record_files *files)
{
    record_files chosen = { 0 }, others = { 0 };
    records_sort(files);
    for (size_t i = 0; i < files->count; i++) {
        const char *compression = compression_of(files->paths[i]);
        records_add_file(compression ? &chosen : &others, files->paths[i]);
        if (compression)
            chosen.compression =
                !chosen.compression || strcmp(chosen.compression, compression) == 0 ? compression : "mixed";
    }
    size_t sound = chosen.count, strangers = 0;
    const char *first_stranger = NULL;
    for (size_t i = 0; i < others.count; i++) {
        if (files->count == 1 || is_damaged_shard(others.paths[i], &(record_files){ chosen.paths, sound }))
            records_add_file(&chosen, others.paths[i]);
        else if (!is_companion(others.paths[i]) && strangers++ == 0)
            first_stranger = others.paths[i];
    }
    if (first_stranger)
        warn_of_strangers(strangers, first_stranger);
    records_free(&others);
    records_free(files);
    *files = chosen;
    files->compression = chosen.compression ? chosen.compression : "none";
    records_sort(files);
    struct stat status;
    for (size_t i = 0; i < files->count; i++)
        files->bytes += stat(files->paths[i], &status) == 0 ? status.st_size : 0;
}

/* With `?` for each digit of a shard's number, so that the library can tell if one is missing. */
static char *pattern_of_set(const char *path)
{
    const char *end = strstr(basename(path), "-of-"), *number = end;
    while (number && number > path && isdigit((unsigned char)number[-1]))
        number--;
    if (number == end)
        return copy_text(path);
    char *pattern;
    FILE *out = open_text(&pattern);
    for (const char *next = path; *next; next++) {
        if (next >= number && next < end)
            fputc('?', out);
        else
            fprintf(out,
                    strchr("*?[", *next)                      ? "[%c]"
                    : *next == '\\' && next >= basename(path) ? "\\%c"
                                                              : "%c",
                    *next);
    }
    close_text(out);
    return pattern;
}

static bool has_path(const record_files *files, const char *path)
{
    for (size_t i = files->count; i-- > 0;)
        if (strcmp(files->paths[i], path) == 0)
            return true;
    return false;
}

/* Empty unless some of the files are named as shards. */
static record_files patterns_of_sets(const record_files *files)
{
    record_files patterns = { 0 };
    bool has_shards = false;
    for (size_t i = 0; i < files->count; i++) {
        char *pattern = pattern_of_set(files->paths[i]);
        bool is_shard = strcmp(pattern, files->paths[i]) != 0;
        if (!is_shard || !has_path(&patterns, pattern))
            records_add_file(&patterns, pattern);
        has_shards |= is_shard;
        free(pattern);
    }
    if (!has_shards) {
        records_free(&patterns);
        patterns = (record_files){ 0 };
    }
    return patterns;
}

/* What the names share at the start and the end, around a star. NULL if that would match other files. */
static char *common_pattern(const record_files *files)
{
    const char *first = files->paths[0], *first_end = first + strlen(first);
    size_t head = strlen(first), tail = head, shortest = head;
    for (size_t i = 1; i < files->count; i++) {
        const char *path = files->paths[i], *end = path + strlen(path);
        shortest = strlen(path) < shortest ? strlen(path) : shortest;
        while (strncmp(first, path, head) != 0)
            head--;
        while (tail > shortest || strcmp(first_end - tail, end - tail) != 0)
            tail--;
    }
    /* Whole numbers and whole characters are left to the star. */
    while (head > 0 && (isdigit((unsigned char)first[head - 1]) || (first[head] & 0xc0) == 0x80))
        head--;
    while (tail > 0 && (head + tail > shortest || isdigit((unsigned char)*(first_end - tail)) ||
                        (*(first_end - tail) & 0xc0) == 0x80))
        tail--;
    char *pattern = format_text("%.*s*%s", (int)head, first, first_end - tail);
    record_files matches = { 0 };
    bool is_exact = !strpbrk(first, "*?[\\") && add_plain_matches(&matches, pattern) == files->count &&
                    matches.count == files->count;
    for (size_t i = 0; is_exact && i < files->count; i++)
        is_exact = strcmp(matches.paths[i], files->paths[i]) == 0;
    records_free(&matches);
    if (is_exact)
        return pattern;
    free(pattern);
    return NULL;
}

char *records_as_yaml(const record_files *files, bool is_whole)
{
    record_files sets = is_whole ? patterns_of_sets(files) : (record_files){ 0 };
    files = sets.count > 0 ? &sets : files;
    char *text, *pattern = files->count == 1 ? copy_text(files->paths[0])
                           : sets.count == 0 ? common_pattern(files)
                                             : NULL;
    FILE *out = open_text(&text);
    if (pattern)
        put_quoted(out, pattern);
    for (size_t i = 0; !pattern && i < files->count; i++) {
        fputs(i == 0 ? "[" : ",\n            ", out);
        put_quoted(out, files->paths[i]);
    }
    fputs(pattern ? "" : "]", out);
    free(pattern);
    records_free(&sets);
    close_text(out);
    return text;
}

void records_free(record_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->paths[i]);
    free(files->paths);
    *files = (record_files){ 0 };
}
