/*
 * hf://, the Hugging Face Hub. A version is the hash of a file's own checksum, so a new commit costs a cache
 * only the files that it changes. A plan stays with the first commit that it is told of.
 */
#include <string.h>

#include "base/url.h"
#include "storage/accounts/account.h"
#include "storage/http/escapes.h"
#include "storage/web/hub_names.h"
#include "storage/web/redirects.h"

typedef struct place {
    fl_hub_name name;
    fl_account *account;
    const char *note; /* The key of the plan's note of the commit. */
} place;

static fl_status find_place(fl_address address, fl_arena *arena, place *out, fl_error *err)
{
    const fl_hub_name *name = &out->name;
    fl_status status = fl_hub_name_parse(address.text, arena, &out->name, err);
    if (status == FL_OK &&
        !(out->note = fl_arena_printf(arena, "%s/%s@%s", name->kind, name->repository, name->revision)))
        return fl_fail_memory(err);
    return status == FL_OK ? fl_account_find(&fl_service_hub, address.environment, &out->account, err)
                           : status;
}

static fl_status address_request(const place *at, bool is_tree, fl_arena *arena, fl_web_request *request,
                                 fl_error *err)
{
    const fl_settings *settings = &at->account->settings;
    const fl_hub_name *name = &at->name;
    const char *commit = fl_store_note_find(request->environment, at->note);
    const char *repository = fl_url_encode(arena, name->repository, "/"),
               *path = fl_url_encode(arena, name->path, "/");
    const char *revision = fl_url_encode(arena, commit ? commit : name->revision, "");
    if (arena->failed)
        return fl_fail_memory(err);
    bool has_kind = is_tree || strcmp(name->kind, "models") != 0;
    request->home = settings->endpoint;
    request->url = fl_arena_printf(arena, "%s%s%s%s/%s/%s/%s%s%s", settings->endpoint, is_tree ? "/api" : "",
                                   has_kind ? "/" : "", has_kind ? name->kind : "", repository,
                                   is_tree ? "tree" : "resolve", revision, *path ? "/" : "", path);
    request->authorization =
        settings->keys.token ? fl_arena_printf(arena, "Bearer %s", settings->keys.token) : NULL;
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static fl_status explain(const place *at, const fl_web_trail *trail, fl_error *err)
{
    const fl_settings *settings = &at->account->settings;
    const char *code = fl_http_header(&trail->last, "x-error-code"), *repository = at->name.repository;
    int number = trail->last.code;
    code = code ? code : "";
    if (!fl_url_same_origin(trail->url, settings->endpoint))
        return fl_fail(err, FL_ERR_IO, "the server that holds the Hub's files answers %d", number);
    if (strcmp(code, "GatedRepo") == 0)
        return fl_fail(err, FL_ERR_IO, "'%s' is gated; accept its terms on the Hub, and %s", repository,
                       fl_service_hub.how_to_sign_in);
    if (strcmp(code, "RevisionNotFound") == 0)
        return fl_fail(err, FL_ERR_IO, "'%s' has no revision '%s'", repository, at->name.revision);
    bool is_hidden = strcmp(code, "RepoNotFound") == 0 || number == 401 || number == 403;
    if (is_hidden && !settings->keys.token)
        return fl_fail(err, FL_ERR_IO,
                       "there is no public repository '%s' among the %s; check the name, or %s", repository,
                       at->name.kind, fl_service_hub.how_to_sign_in);
    if (is_hidden)
        return fl_fail(err, FL_ERR_IO, "there is no repository '%s' among the %s, or the token from %s %s",
                       repository, at->name.kind, settings->origin,
                       number == 401 ? "is wrong" : "may not read it");
    return number == 404 ? fl_fail(err, FL_ERR_DATA, "the repository has no such file")
                         : fl_fail(err, FL_ERR_IO, "the Hub answers %d", number);
}

static fl_status send_to_hub(fl_address address, const fl_web_request *request, fl_arena *arena,
                             fl_web_trail *trail, fl_error *err)
{
    place at;
    fl_status status = find_place(address, arena, &at, err);
    if (status == FL_OK)
        status = fl_web_send(request, arena, trail, err);
    if (status != FL_OK)
        return status;
    const char *commit = fl_web_header(trail, "x-repo-commit");
    if (commit && *commit && !fl_store_note_find(address.environment, at.note) &&
        !fl_store_note_add(address.environment, at.note, commit, strlen(commit) + 1))
        return fl_fail_memory(err);
    if (fl_http_is_ok(&trail->last) || trail->last.location)
        return FL_OK;
    if (trail->last.code == 401 && address.environment &&
        fl_account_replace_keys(at.account, &at.account->settings.keys, address.environment))
        return fl_fail(err, FL_PASSING, "the token has been replaced");
    return explain(&at, trail, err);
}

static fl_status locate(fl_address address, fl_arena *arena, fl_web_request *request, fl_error *err)
{
    place at;
    fl_status status = find_place(address, arena, &at, err);
    return status == FL_OK ? address_request(&at, false, arena, request, err) : status;
}

static fl_status ask(fl_address address, const fl_web_request *request, fl_arena *arena, fl_web_trail *trail,
                     fl_stamp *stamp, fl_error *err)
{
    fl_status status = send_to_hub(address, request, arena, trail, err);
    if (status != FL_OK)
        return status;
    const char *version = fl_web_header(trail, "x-linked-etag");
    int64_t size = fl_http_number(fl_web_header(trail, "x-linked-size"));
    *stamp = fl_http_stamp(version ? version : fl_http_header(&trail->last, "etag"),
                           size >= 0 || trail->last.location ? size : trail->last.object_size);
    return FL_OK;
}

static const fl_web_site site = { locate, ask, .names_content = true };

/* `*next` is the page's address, or NULL for the first. It becomes the next page's, or NULL. */
static fl_status list_page(fl_address folder, const char **next, fl_page *page, fl_arena *arena,
                           fl_error *err)
{
    place at;
    fl_web_request request = { folder.environment };
    fl_web_trail trail;
    fl_status status = find_place(folder, arena, &at, err);
    if (status == FL_OK)
        status = address_request(&at, true, arena, &request, err);
    request.url = *next ? *next : request.url;
    if (status == FL_OK)
        status = send_to_hub(folder, &request, arena, &trail, err);
    if (status != FL_OK)
        return status;
    const char *link = fl_next_link(fl_http_header(&trail.last, "link"), arena);
    if (link && *link == '/')
        link = fl_arena_printf(arena, "%.*s%s", (int)fl_url_origin_length(trail.url), trail.url, link);
    if (link && (!fl_url_is_web(link) || strcmp(link, request.url) == 0))
        return fl_fail(err, FL_ERR_IO, "the server's link to the next page of the listing leads nowhere");
    *next = link;
    return arena->failed ? fl_fail_memory(err)
                         : fl_hub_tree_parse(trail.last.body, trail.last.size, page, err);
}

static fl_status hub_list(fl_address folder, fl_handle *cursor, fl_page *page, fl_error *err)
{
    fl_status status = *cursor == FL_NO_HANDLE ? fl_http_object_open(folder, NULL, cursor, err) : FL_OK;
    if (status != FL_OK)
        return status;
    fl_http_object *holder = fl_http_object_of(*cursor);
    fl_arena arena = { 0 };
    const char *next = holder->listing;
    status = list_page(folder, &next, page, &arena, err);
    fl_arena_free(status == FL_OK ? &holder->arena : &arena);
    if (status == FL_OK) {
        holder->arena = arena;
        holder->listing = next;
        page->is_last = !next;
    }
    return status;
}

static fl_status stat_file(fl_address address, fl_arena *arena, fl_stamp *stamp, fl_error *err)
{
    fl_web_request request = { address.environment, "HEAD", .stays_home = true };
    fl_web_trail trail;
    fl_status status = locate(address, arena, &request, err);
    if (status == FL_OK)
        status = ask(address, &request, arena, &trail, stamp, err);
    /* A mirror may leave the size to the server that it redirects to. */
    request = (fl_web_request){ address.environment,   NULL,         request.url,
                                request.authorization, request.home, &(fl_read){ 0 } };
    return status == FL_OK && stamp->size < 0 ? ask(address, &request, arena, &trail, stamp, err) : status;
}

static fl_status hub_stat(fl_address address, fl_object_info *info, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_hub_name name;
    fl_page page = { &arena };
    fl_status status = fl_hub_name_parse(address.text, &arena, &name, err);
    bool is_named = status == FL_OK, may_be_file = is_named && *name.path && *basename(address.text);
    if (may_be_file && (status = stat_file(address, &arena, &info->stamp, err)) == FL_OK)
        info->kind = FL_OBJECT_FILE;
    else if (is_named && (!may_be_file || status == FL_ERR_DATA))
        status = list_page(address, &(const char *){ NULL }, &page, &arena, err);
    if (status == FL_OK && info->kind != FL_OBJECT_FILE && !page.entries && *name.path)
        status = fl_fail(err, FL_ERR_DATA, "the repository has no such file");
    if (info->kind != FL_OBJECT_FILE)
        info->kind = status == FL_OK         ? FL_OBJECT_FOLDER
                     : status == FL_ERR_DATA ? FL_OBJECT_MISSING
                                             : FL_OBJECT_UNKNOWN;
    fl_arena_free(&arena);
    return status;
}

static fl_status fetch(fl_http_object *object, fl_read *read, fl_arena *arena, fl_http_reply *reply,
                       fl_error *err)
{
    return fl_web_fetch(&site, object, read, arena, reply, err);
}

static fl_status hub_open(fl_address address, fl_handle *handle, fl_error *err)
{
    return fl_http_object_open(address, fetch, handle, err);
}

static fl_status hub_identify(fl_address address, fl_hash *hash, fl_error *err)
{
    return fl_account_identify(&fl_service_hub, address.environment, hash, err);
}

const fl_store fl_store_hf = {
    .scheme = "hf",
    .patience = FL_HTTP_PATIENCE,
    .list = hub_list,
    .stat = hub_stat,
    .open = hub_open,
    .read_at = fl_http_object_read,
    .close = fl_http_object_close,
    .is_remote = true,
    .identify = hub_identify,
};
