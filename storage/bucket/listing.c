#include "storage/bucket/listing.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/threads.h"
#include "storage/bucket/key_page.h"
#include "storage/bucket/request.h"
#include "storage/http/object.h"

enum {
    PAGES_BEFORE_CUTTING = 2,
    MOST_AT_ONCE = 32,
    MOST_STRETCHES = 128,
    /* For all of a process's listings, since a scan has many folders under way. */
    MOST_THREADS = 96
};

/* The names after one and up to another. No bound has a slash, so all keys of a folder lie on one side. */
typedef struct stretch {
    const char *after, *until, *token; /* Each may be NULL. */
} stretch;

typedef struct listing {
    int64_t pages;
    int count;
    stretch stretches[MOST_STRETCHES];
} listing;

/* One stretch's next page. */
typedef struct fetch {
    fl_arena arena;
    fl_key_page keys;
    fl_status status;
    fl_error error;
} fetch;

typedef struct sweep {
    fl_address folder;
    const listing *state;
    fetch *fetches;
} sweep;

static fl_status get_page(fl_address folder, stretch part, const char *most, fl_http_reply *reply,
                          fl_key_page *keys, fl_error *err)
{
    fl_arena *arena = keys->page.arena;
    const char *prefix = fl_bucket_key(folder.text);
    const char *start = part.after ? fl_arena_printf(arena, "%s%s", prefix, part.after) : NULL;
    folder.text = fl_arena_text(arena, folder.text, (size_t)(prefix - folder.text));
    if (arena->failed)
        return fl_fail_memory(err);
    const char *const query[] = { "list-type",
                                  "2",
                                  "encoding-type",
                                  "url",
                                  "delimiter",
                                  "/",
                                  "prefix",
                                  prefix,
                                  "max-keys",
                                  most,
                                  part.token ? "continuation-token"
                                  : start    ? "start-after"
                                             : NULL,
                                  part.token ? part.token : start,
                                  NULL };
    fl_status status = fl_bucket_send(&(fl_bucket_request){ folder, .query = query }, arena, reply, err);
    if (status == FL_ERR_DATA && !*fl_bucket_error_code(reply, arena))
        return fl_fail(err, FL_ERR_IO, "the server has no such bucket, or is not S3; check the endpoint");
    if (status == FL_OK)
        status = fl_key_page_parse(reply->body, reply->size, prefix, part.after, part.until, keys, err);
    if (status == FL_OK && part.token && keys->token && strcmp(part.token, keys->token) == 0)
        return fl_fail(err, FL_ERR_IO, "the server gives the same page of the listing again and again");
    return status;
}

fl_status fl_bucket_has_folder(fl_address address, bool *has_folder, bool *is_denied, fl_error *err)
{
    fl_arena arena = { 0 };
    bool has_slash = address.text[strlen(address.text) - 1] == '/';
    address.text = fl_arena_printf(&arena, "%s%s", address.text, has_slash ? "" : "/");
    fl_key_page keys = { { &arena } };
    fl_http_reply reply = { .body = "" };
    fl_status status =
        address.text ? get_page(address, (stretch){ 0 }, "1", &reply, &keys, err) : fl_fail_memory(err);
    *has_folder = status == FL_OK && (keys.count > 0 || keys.token || !*fl_bucket_key(address.text));
    *is_denied = strcmp(fl_bucket_error_code(&reply, &arena), "AccessDenied") == 0;
    fl_arena_free(&arena);
    return status;
}

static void fetch_one(void *argument, int64_t index)
{
    const sweep *all = argument;
    fetch *own = &all->fetches[index];
    own->keys.page.arena = &own->arena;
    own->status = get_page(all->folder, all->state->stretches[index], "1000", &(fl_http_reply){ 0 },
                           &own->keys, &own->error);
}

/* The characters that the names have where they differ, which are the likely ones further on. */
static void find_alphabet(const fl_key_page *keys, size_t place, bool alphabet[128])
{
    for (const fl_folder_entry *entry = keys->page.entries; entry; entry = entry->next)
        for (size_t i = place; i < FL_MIN(place + 3, strlen(entry->name)); i++)
            if (isascii(entry->name[i]) && isalnum(entry->name[i]))
                alphabet[(int)entry->name[i]] = true;
}

/*
 * Cut the last of `next`'s stretches, whose page was `keys`. If a page runs from img_004000 to img_004999,
 * the cuts are img_01, img_02 and so on, each about ten pages long. The stretch after the last cut has no
 * end, and is cut ten times as coarsely in its turn. A bad guess costs a request, and never a name.
 */
static void cut(listing *next, const fl_key_page *keys, int room, fl_arena *arena)
{
    const char *last = keys->last, *until = next->stretches[next->count - 1].until;
    size_t common = 0;
    while (last[common] && last[common] == keys->first[common])
        common++;
    bool alphabet[128] = { 0 };
    find_alphabet(keys, common, alphabet);
    int before = next->count;
    for (size_t length = FL_MAX(common, 2) - 1; length > 0 && next->count == before; length--) {
        unsigned char own = (unsigned char)last[length - 1];
        for (int c = own + 1; own < 128 && alphabet[own] && c < 128 && next->count - before < room; c++) {
            const char *bound =
                alphabet[c] ? fl_arena_printf(arena, "%.*s%c", (int)length - 1, last, c) : NULL;
            if (bound && (!until || strcmp(bound, until) < 0)) {
                next->stretches[next->count - 1].until = bound;
                next->stretches[next->count++] = (stretch){ bound, until };
            }
        }
    }
}

static const char *copy(const char *text, fl_arena *arena)
{
    return text ? fl_arena_text(arena, text, strlen(text)) : NULL;
}

static bool take_entries(const fl_key_page *keys, fl_page *page)
{
    for (const fl_folder_entry *entry = keys->page.entries; entry; entry = entry->next)
        if (!fl_page_add(page, copy(entry->name, page->arena), entry->info))
            return false;
    return true;
}

/* A stretch that has failed in passing stays as it was, unless all have. */
static fl_status gather(const listing *state, const fetch *fetches, int count, listing *next, fl_page *page,
                        fl_arena *arena, fl_error *err)
{
    next->pages = state->pages;
    for (int i = 0; i < state->count; i++) {
        stretch part = state->stretches[i];
        const fl_key_page *keys = i < count && fetches[i].status == FL_OK ? &fetches[i].keys : NULL;
        if (i < count && !keys && fetches[i].status != FL_PASSING)
            return fl_fail_with(err, fetches[i].status, &fetches[i].error);
        if (keys && !take_entries(keys, page))
            return fl_fail_memory(err);
        next->pages += keys != NULL;
        if (keys && !keys->token)
            continue;
        next->stretches[next->count++] = (stretch){ copy(part.after, arena), copy(part.until, arena),
                                                    copy(keys ? keys->token : part.token, arena) };
        int expected = next->count + state->count - i - 1;
        if (keys && keys->last && keys->is_sorted && next->pages >= PAGES_BEFORE_CUTTING &&
            expected < MOST_AT_ONCE)
            cut(next, keys, MOST_STRETCHES - expected, arena);
    }
    if (next->pages == state->pages)
        return fl_fail_with(err, FL_PASSING, &fetches[0].error);
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static void fetch_all(sweep *all, int count)
{
    static atomic_int busy;
    int threads = FL_MAX(FL_MIN(count, MOST_THREADS - busy), 1);
    busy += threads - 1;
    fl_parallel_for(threads, count, fetch_one, all);
    busy -= threads - 1;
}

fl_status fl_bucket_list(fl_address folder, fl_handle *cursor, fl_page *page, fl_error *err)
{
    fl_status status = *cursor == FL_NO_HANDLE ? fl_http_object_open(folder, NULL, cursor, err) : FL_OK;
    if (status != FL_OK)
        return status;
    static const listing start = { .count = 1 };
    fl_http_object *holder = fl_http_object_of(*cursor);
    const listing *state = holder->listing ? holder->listing : &start;
    int count = FL_MIN(state->count, MOST_AT_ONCE);
    fl_arena arena = { 0 };
    listing *next = fl_arena_new(&arena, 1, sizeof *next);
    sweep all = { folder, state, calloc((size_t)count, sizeof(fetch)) };
    if (next && all.fetches)
        fetch_all(&all, count);
    status = next && all.fetches ? gather(state, all.fetches, count, next, page, &arena, err)
                                 : fl_fail_memory(err);
    for (int i = 0; all.fetches && i < count; i++)
        fl_arena_free(&all.fetches[i].arena);
    free(all.fetches);
    fl_arena_free(status == FL_OK ? &holder->arena : &arena);
    if (status == FL_OK) {
        holder->arena = arena;
        holder->listing = next;
        page->is_last = next->count == 0;
    }
    return status;
}
