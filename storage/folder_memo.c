#include "storage/folder_memo.h"

#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SINGLE_QUESTIONS = 2,
    /* A few files of a huge folder must not cost its whole listing. */
    NAMES_PER_QUESTION = 100
};

typedef struct folder {
    const char *url;      /* With its slash. */
    pthread_mutex_t lock; /* For all that follows. */
    int64_t questions, names;
    fl_file listing;
    fl_arena arena;
    fl_page page; /* All entries so far. */
    void *by_name;
    fl_status status; /* Of the listing, with its cause. */
    const char *cause;
} folder;

typedef struct fl_folder_memo {
    pthread_mutex_t lock;
    void *folders;
} fl_folder_memo;

static void free_nothing(void *entry)
{
}

static void free_folder(void *argument)
{
    folder *self = argument;
    fl_file_close(&self->listing);
    tdestroy(self->by_name, free_nothing);
    fl_arena_free(&self->arena);
    free(self);
}

static void free_memo(fl_folder_memo *memo)
{
    tdestroy(memo->folders, free_folder);
    free(memo);
}

static fl_folder_memo *memo_of(fl_storage_use *use)
{
    fl_folder_memo *memo = use->folders, *made = memo ? NULL : malloc(sizeof *made);
    if (!made)
        return memo;
    *made = (fl_folder_memo){ PTHREAD_MUTEX_INITIALIZER };
    if (!atomic_compare_exchange_strong(&use->folders, &memo, made)) {
        free(made);
        return memo;
    }
    use->free_folders = free_memo;
    return made;
}

static int by_url(const void *a, const void *b)
{
    return strcmp(((const folder *)a)->url, ((const folder *)b)->url);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const fl_folder_entry *)a)->name, ((const fl_folder_entry *)b)->name);
}

static folder *add_folder(fl_folder_memo *memo, const char *url)
{
    folder *added = malloc(sizeof *added + strlen(url) + 1);
    if (added)
        *added = (folder){ memcpy(added + 1, url, strlen(url) + 1), PTHREAD_MUTEX_INITIALIZER,
                           .page = { &added->arena } };
    if (added && tsearch(added, &memo->folders, by_url))
        return added;
    free(added);
    return NULL;
}

/* It is locked. NULL when memory runs out. */
static folder *take_folder(fl_environment *environment, const char *url)
{
    fl_folder_memo *memo = memo_of(&environment->storage);
    if (!memo)
        return NULL;
    pthread_mutex_lock(&memo->lock);
    folder **found = tfind(&(folder){ url }, &memo->folders, by_url),
           *self = found ? *found : add_folder(memo, url);
    pthread_mutex_unlock(&memo->lock);
    if (self)
        pthread_mutex_lock(&self->lock);
    return self;
}

static bool has_more(const folder *self)
{
    return self->status == FL_OK && !self->page.is_last;
}

/* A key may be a folder's name too, and is then the file. */
static void read_page(folder *self, fl_environment *environment)
{
    const fl_path path = { environment, self->url };
    const fl_folder_entry *end = self->page.entries;
    fl_error cause;
    self->status = fl_list_page(path, &self->listing, &self->page, &cause);
    if (self->status == FL_ERR_DATA && !end && fl_is_missing(path, &cause)) {
        self->status = FL_OK;
        self->page.is_last = true;
    }
    for (fl_folder_entry *entry = self->page.entries; entry != end && self->status == FL_OK;
         entry = entry->next) {
        fl_folder_entry **place = tsearch(entry, &self->by_name, by_name);
        if (!place)
            self->status = fl_fail_memory(&cause);
        else if (entry->info.kind == FL_OBJECT_FILE)
            *place = entry;
        self->names++;
    }
    if (self->status != FL_OK)
        self->cause = fl_arena_printf(&self->arena, "%s", cause.message);
    if (!has_more(self))
        fl_file_close(&self->listing);
}

static bool answer(folder *self, const char *name, fl_environment *environment, fl_object_info *info)
{
    for (self->questions++;; read_page(self, environment)) {
        const fl_folder_entry **found = tfind(&(fl_folder_entry){ .name = name }, &self->by_name, by_name);
        *info = found ? (*found)->info : (fl_object_info){ FL_OBJECT_MISSING };
        if (found || (self->status == FL_OK && self->page.is_last))
            return true;
        if (!has_more(self) || self->questions <= SINGLE_QUESTIONS ||
            self->names >= self->questions * NAMES_PER_QUESTION)
            return false;
    }
}

static bool has_memo(fl_path path)
{
    const fl_store *store = path.root && !fl_is_absolute(path.name) ? path.root->store : NULL;
    return path.environment && (store || fl_store_of(path.name, &store, NULL) == FL_OK) && store->is_remote &&
           store->list;
}

fl_status fl_stat_as_listed(fl_path path, fl_object_info *info, fl_error *err)
{
    if (!has_memo(path))
        return fl_stat(path, info, err);
    char url[PATH_MAX];
    const char *name = basename(path.name);
    bool is_joined = !fl_is_url(path.name);
    int length = snprintf(url, sizeof url, "%s%s%.*s", is_joined ? path.root->real : "", is_joined ? "/" : "",
                          (int)(name - path.name), path.name);
    bool is_plain = length < PATH_MAX && *name && url[length - 2] != '/' && !strstr(url, "/./");
    folder *parent = is_plain ? take_folder(path.environment, url) : NULL;
    bool is_known = parent && answer(parent, name, path.environment, info);
    if (parent)
        pthread_mutex_unlock(&parent->lock);
    if (!is_known)
        return fl_stat(path, info, err);
    return info->kind == FL_OBJECT_MISSING ? fl_fail(err, FL_ERR_DATA, "there is no such object") : FL_OK;
}

fl_status fl_list_as_listed(fl_path path, fl_arena *arena, const fl_folder_entry **entries, fl_error *err)
{
    *entries = NULL;
    if (path.root || !has_memo(path))
        return arena ? fl_list_folder(path, arena, (fl_folder_entry **)entries, err) : FL_OK;
    folder *self = take_folder(path.environment, path.name);
    if (!self)
        return fl_fail_memory(err);
    while (has_more(self))
        read_page(self, path.environment);
    fl_status status = self->status;
    if (status == FL_OK)
        *entries = self->page.entries;
    else
        fl_error_set(err, "%s", self->cause ? self->cause : "out of memory");
    pthread_mutex_unlock(&self->lock);
    return status;
}
