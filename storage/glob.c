#include "storage/glob.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/numbers.h"
#include "base/threads.h"
#include "storage/folder_memo.h"
#include "storage/spelling.h"

enum {
    MOST_EXPANSIONS = 1 << 20,
    MOST_DIGITS = 9
};

typedef struct search {
    fl_environment *environment;
    fl_matches *matches;
    fl_error *err;
    int expansions;
    bool is_only_text; /* Nothing is looked for. */
    const char *pattern;
    const char *folder;  /* The first that it has matched in place of a file. */
    const char *refusal; /* Why a store would not say whether a name exists. */
    char path[PATH_MAX];
} search;

static fl_status expand(search *s, size_t length, const char *pattern);

static fl_status look_at_path(search *s, fl_object_info *info)
{
    fl_error cause;
    fl_status status = fl_stat_as_listed((fl_path){ s->environment, s->path }, info, &cause);
    if (info->kind == FL_OBJECT_MISSING && status != FL_ERR_DATA)
        s->refusal = fl_arena_printf(&s->environment->arena, "%s", cause.message);
    if (status == FL_OK || info->kind == FL_OBJECT_MISSING)
        return FL_OK;
    return fl_cannot("read", s->path, fl_fail_with(s->err, status, &cause), s->err);
}

/* A link that leads nowhere is a match, so that reading it fails and no file is passed over in silence. */
static fl_status add_match(search *s, size_t length, fl_object_info info)
{
    fl_matches *matches = s->matches;
    fl_arena *arena = &s->environment->arena;
    fl_status status = info.kind == FL_OBJECT_UNKNOWN ? look_at_path(s, &info) : FL_OK;
    if (status != FL_OK || (info.kind == FL_OBJECT_MISSING && !info.is_link))
        return status;
    const char *path = fl_arena_text(arena, s->path, length);
    if (!path)
        return fl_fail_memory(s->err);
    if (info.kind == FL_OBJECT_FOLDER) {
        s->folder = s->folder ? s->folder : path;
        return FL_OK;
    }
    return fl_matches_add(matches, (fl_match){ path, s->pattern }, arena) ? FL_OK : fl_fail_memory(s->err);
}

/* Put `name` after the first `length` bytes of the path. Gives the new length, or 0 if it does not fit. */
static size_t extend(search *s, size_t length, const char *name, size_t name_length)
{
    if (length + name_length >= sizeof s->path)
        return 0;
    *(char *)mempcpy(s->path + length, name, name_length) = '\0';
    return length + name_length;
}

/* Returns the path's new length. */
static size_t respell(search *s)
{
    char room[PATH_MAX];
    bool is_changed = fl_stored_spelling((fl_path){ s->environment, s->path }, room) == room;
    return is_changed ? extend(s, 0, room, strlen(room)) : strlen(s->path);
}

/* `**` follows no link, so that one that leads back up cannot multiply the files. */
static fl_status expand_below(search *s, size_t length, fl_object_info info, const char *rest)
{
    fl_status status = info.kind == FL_OBJECT_UNKNOWN ? look_at_path(s, &info) : FL_OK;
    return status == FL_OK && info.kind == FL_OBJECT_FOLDER && !info.is_link ? expand(s, length, rest)
                                                                             : status;
}

typedef struct folders {
    fl_environment *environment;
    fl_matches list;
} folders;

static void list_one(void *argument, int64_t index)
{
    const folders *all = argument;
    const fl_folder_entry *entries;
    (void)!fl_list_as_listed((fl_path){ all->environment, all->list.items[index].path }, NULL, &entries,
                             NULL);
}

/* Have the inner folders of a remote one listed together, before each is needed in its turn. */
static void list_ahead(search *s, const char *name, const fl_folder_entry *entry, fl_arena *arena)
{
    folders all = { s->environment };
    for (; entry; entry = entry->next) {
        bool is_wanted = entry->info.kind == FL_OBJECT_FOLDER && fl_name_matches(name, entry->name);
        const char *path = is_wanted ? fl_arena_printf(arena, "%s%s/", s->path, entry->name) : NULL;
        if (path)
            fl_matches_add(&all.list, (fl_match){ path }, arena);
    }
    fl_parallel_for(FL_LISTING_THREADS, (int64_t)all.list.count, list_one, &all);
}

/* Go on with `rest` from each entry of the folder in the path that matches `name`. */
static fl_status expand_entries(search *s, size_t length, const char *name, bool is_descent, const char *rest)
{
    s->path[length] = '\0';
    fl_arena names = { 0 };
    const fl_folder_entry *entry;
    fl_status status = fl_list_as_listed((fl_path){ s->environment, s->path }, &names, &entry, s->err);
    status = fl_cannot("list", length ? s->path : ".", status, s->err);
    if (*rest && strcspn(rest + 1, "*?[") < strcspn(rest + 1, "/") && fl_is_remote(s->path))
        list_ahead(s, name, entry, &names);
    for (; entry && status == FL_OK; entry = entry->next) {
        bool is_match = fl_name_matches(name, entry->name);
        size_t extended = is_match ? extend(s, length, entry->name, strlen(entry->name)) : 0;
        if (is_match && !extended)
            status = fl_cannot("list", s->path, fl_store_status(ENAMETOOLONG, s->err), s->err);
        else if (extended && is_descent)
            status = expand_below(s, extended, entry->info, rest);
        else if (extended && !*rest)
            status = add_match(s, extended, entry->info);
        else if (extended && entry->info.kind != FL_OBJECT_FILE)
            status = expand(s, extended, rest);
    }
    fl_arena_free(&names);
    return status;
}

/* The first `length` bytes of the path have matched, and `pattern` is what remains. */
static fl_status expand(search *s, size_t length, const char *pattern)
{
    if (s->environment->cancelled)
        return fl_fail(s->err, FL_ERR_CANCELLED, "cancelled");
    if (!*pattern)
        return add_match(s, length, (fl_object_info){ FL_OBJECT_UNKNOWN });
    size_t slashes = strspn(pattern, "/"), name_length = strcspn(pattern + slashes, "/");
    const char *rest = pattern + slashes + name_length;
    size_t extended = extend(s, length, pattern, slashes + name_length);
    if (!extended || (name_length > NAME_MAX && !fl_is_url(s->path)))
        return FL_OK;
    length += slashes;
    if (!fl_has_wildcard(s->path + length))
        return expand(s, fl_is_ascii(s->path + length) ? extended : respell(s), rest);
    /* The listing is needed anyway, and then tells with no request whether the name exists as it is. */
    const char *folder =
        fl_is_remote(s->path) ? fl_arena_text(&s->environment->arena, s->path, length) : NULL;
    const fl_folder_entry *entries;
    if (folder && fl_is_url(folder))
        (void)!fl_list_as_listed((fl_path){ s->environment, folder }, NULL, &entries, NULL);
    fl_object_info literal;
    fl_status status = look_at_path(s, &literal);
    if (status != FL_OK || literal.kind > FL_OBJECT_MISSING || literal.is_link)
        return status == FL_OK ? expand(s, extended, rest) : status;

    const char *name = fl_arena_text(&s->environment->arena, s->path + length, name_length);
    if (!name)
        return fl_fail_memory(s->err);
    if (strcmp(name, "**") != 0)
        return expand_entries(s, length, name, false, rest);
    const char *below = rest + strspn(rest, "/");
    status = expand(s, length, *below ? below : "*");
    const char *again = fl_arena_printf(&s->environment->arena, "/**%s", rest);
    if (!again)
        return fl_fail_memory(s->err);
    return status == FL_OK ? expand_entries(s, length, "*", true, again) : status;
}

static fl_status match_pattern(search *s, const char *pattern);

/* The pattern with `text` in place of the braces from `open` to `close`. */
static fl_status match_with(search *s, const char *pattern, const char *open, const char *close,
                            const char *text, int length)
{
    if (++s->expansions > MOST_EXPANSIONS)
        return fl_fail(s->err, FL_ERR_JOB, "the braces in '%s' stand for more than %d names; use a wildcard",
                       pattern, MOST_EXPANSIONS);
    const char *expanded = fl_arena_printf(&s->environment->arena, "%.*s%.*s%s", (int)(open - pattern),
                                           pattern, length, text, close + 1);
    return expanded ? match_pattern(s, expanded) : fl_fail_memory(s->err);
}

/* The second number of {FIRST..LAST}, or NULL if the braces hold something else. */
static const char *range_end(const char *open, const char *close)
{
    size_t first = strspn(open + 1, "0123456789");
    if (first == 0 || first > MOST_DIGITS || strncmp(open + 1 + first, "..", 2) != 0)
        return NULL;
    const char *last = open + 1 + first + 2;
    bool is_number =
        last < close && close - last <= MOST_DIGITS && last + strspn(last, "0123456789") == close;
    return is_number ? last : NULL;
}

/* As in bash, a zero before either number pads them all to the longer one's width. */
static fl_status match_range(search *s, const char *pattern, const char *open, const char *close)
{
    const char *first = open + 1, *last = range_end(open, close);
    bool is_padded = (first[0] == '0' && isdigit(first[1])) || (last[0] == '0' && isdigit(last[1]));
    int width = is_padded ? (int)FL_MAX(last - 2 - first, close - last) : 0;
    long from = strtol(first, NULL, 10), to = strtol(last, NULL, 10);
    fl_status status = FL_OK;
    for (long number = FL_MIN(from, to); number <= FL_MAX(from, to) && status == FL_OK; number++) {
        char text[32];
        status =
            match_with(s, pattern, open, close, text, snprintf(text, sizeof text, "%0*ld", width, number));
    }
    return status;
}

/* The next comma or closing brace that is outside any inner braces, or the text's end. */
static const char *end_of_choice(const char *next)
{
    for (int depth = 0; *next && (depth > 0 || (*next != ',' && *next != '}')); next++)
        depth += (*next == '{') - (*next == '}');
    return next;
}

static fl_status match_choices(search *s, const char *pattern, const char *open, const char *close)
{
    fl_status status = FL_OK;
    for (const char *before = open, *end; before < close && status == FL_OK; before = end) {
        end = end_of_choice(before + 1);
        status = match_with(s, pattern, open, close, before + 1, (int)(end - before - 1));
    }
    return status;
}

static fl_status match_pattern(search *s, const char *pattern)
{
    size_t before = s->matches->count;
    s->pattern = pattern;
    s->path[0] = '\0';
    s->folder = NULL;
    const fl_store *store;
    /* A web server's files are looked for later, all at once. */
    bool is_sought = !s->is_only_text &&
                     (fl_store_of(pattern, &store, NULL) != FL_OK || store->list || strchr(pattern, '*'));
    fl_status status = is_sought ? expand(s, 0, pattern) : FL_OK;
    if (status != FL_OK || s->matches->count > before)
        return status;
    for (const char *open = pattern; strlen(pattern) < PATH_MAX && (open = strchr(open, '{')); open++) {
        const char *first_end = end_of_choice(open + 1), *close = first_end;
        while (*close == ',')
            close = end_of_choice(close + 1);
        if (*close && close != first_end)
            return match_choices(s, pattern, open, close);
        if (*close && range_end(open, close))
            return match_range(s, pattern, open, close);
    }
    if (!is_sought)
        return fl_matches_add(s->matches, (fl_match){ pattern, pattern }, &s->environment->arena)
                   ? FL_OK
                   : fl_fail_memory(s->err);
    if (s->refusal)
        return fl_fail(s->err, FL_ERR_IO, "cannot read '%s': %s", pattern, s->refusal);
    const char *folder = s->folder;
    if (folder)
        return fl_fail(s->err, FL_ERR_IO, "'%s' is a folder; name the files in it, as in '%s%s*'", folder,
                       folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
    return fl_fail(s->err, FL_ERR_IO, "no file matches '%s'; check the path%s", pattern,
                   fl_is_absolute(pattern) ? "" : ", which starts at the current directory");
}

fl_status fl_glob(const char *pattern, fl_environment *environment, fl_matches *matches, fl_error *err)
{
    if (strncmp(pattern, FL_PIPE_PREFIX, strlen(FL_PIPE_PREFIX)) == 0 &&
        fl_is_missing((fl_path){ environment, pattern }, NULL))
        return fl_fail(
            err, FL_ERR_JOB,
            "'%s' is refused, since a job runs no command and a pipe can be read only in order; name "
            "the files themselves",
            pattern);
    search s = { environment, matches, err };
    const char *kept = fl_arena_text(&environment->arena, pattern, strlen(pattern));
    return kept ? match_pattern(&s, kept) : fl_fail_memory(err);
}

fl_status fl_expand_braces(const char *pattern, fl_environment *environment, fl_matches *matches,
                           fl_error *err)
{
    search s = { environment, matches, err, .is_only_text = true };
    const char *kept = fl_arena_text(&environment->arena, pattern, strlen(pattern));
    return kept ? match_pattern(&s, kept) : fl_fail_memory(err);
}

bool fl_matches_add(fl_matches *matches, fl_match one, fl_arena *arena)
{
    fl_match *items = fl_arena_grow(arena, matches->items, matches->count, sizeof one);
    if (items)
        (matches->items = items)[matches->count++] = one;
    return items;
}

/* The hash of a query stands before the host, and a new token must not change the order. */
static const char *sort_key(const char *path)
{
    return fl_url_is_web(path) ? strstr(path, "://") + strlen("://") + fl_url_login_length(path) : path;
}

static int by_path(const void *first, const void *second)
{
    const char *a = ((const fl_match *)first)->path, *b = ((const fl_match *)second)->path;
    int order = strcmp(sort_key(a), sort_key(b));
    return order != 0 ? order : strcmp(a, b);
}

void fl_matches_sort(fl_matches *matches)
{
    if (matches->count > 0)
        qsort(matches->items, matches->count, sizeof *matches->items, by_path);
}
