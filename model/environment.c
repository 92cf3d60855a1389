#include "model/environment.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

fl_status fl_function_add(const fl_function **list, const fl_function *function, fl_arena *arena,
                          fl_error *err)
{
    fl_function *copy = fl_arena_new(arena, 1, sizeof *copy);
    const char *name = fl_arena_text(arena, function->name, strlen(function->name));
    if (!copy || !name)
        return fl_fail_memory(err);
    *copy = (fl_function){ *list, name, function->callback, function->user };
    *list = copy;
    return FL_OK;
}

fl_environment fl_environment_aside(const fl_environment *plans)
{
    return (fl_environment){ .workers = plans->workers,
                             .functions = plans->functions,
                             .job = plans->job,
                             .enclosure = plans->enclosure };
}

/* Orders count down from the top, since ops count up from 0. */
uint64_t fl_next_order_key(fl_environment *environment)
{
    return fl_key(environment->order_seed, UINT64_MAX - (uint64_t)environment->random_orders++);
}

void fl_make_block_room(fl_environment *environment, int64_t bytes)
{
    int64_t room = environment->block_room;
    while (room < bytes && !atomic_compare_exchange_weak(&environment->block_room, &room, bytes))
        continue;
}

typedef struct fl_store_note {
    struct fl_store_note *older;
    const char *key;
    char value[];
} fl_store_note;

bool fl_store_note_add(fl_environment *environment, const char *key, const void *value, size_t size)
{
    fl_store_note *note = environment ? malloc(sizeof *note + size + strlen(key) + 1) : NULL;
    if (!note)
        return !environment;
    note->key = memcpy(mempcpy(note->value, value, size), key, strlen(key) + 1);
    note->older = environment->storage.notes;
    while (!atomic_compare_exchange_weak(&environment->storage.notes, &note->older, note))
        continue;
    return true;
}

const void *fl_store_note_find(const fl_environment *environment, const char *key)
{
    const fl_store_note *note = environment ? environment->storage.notes : NULL;
    while (note && strcmp(note->key, key) != 0)
        note = note->older;
    return note ? note->value : NULL;
}

typedef struct fl_warning {
    struct fl_warning *older;
    fl_news news;
    fl_error text;
} fl_warning;

__attribute__((format(printf, 3, 0))) static void queue(fl_environment *environment, fl_news news,
                                                        const char *format, va_list arguments)
{
    fl_warning *warning = malloc(sizeof *warning);
    if (!warning)
        return;
    fl_error_vset(&warning->text, format, arguments);
    warning->news = news;
    warning->older = atomic_load(&environment->warnings);
    while (!atomic_compare_exchange_weak(&environment->warnings, &warning->older, warning))
        continue;
}

void fl_warn(fl_environment *environment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    queue(environment, (fl_news){ 0 }, format, arguments);
    va_end(arguments);
}

void fl_warn_once(fl_environment *environment, fl_news news, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    queue(environment, news, format, arguments);
    va_end(arguments);
}

static bool is_still_news(fl_news news)
{
    unsigned told = news.told ? *news.told : 0;
    return !news.told || (told < news.since && atomic_compare_exchange_strong(news.told, &told, news.up_to));
}

static void deliver(fl_warning *warning, fl_message_callback callback, void *user)
{
    if (!warning)
        return;
    deliver(warning->older, callback, user);
    if (callback && is_still_news(warning->news))
        callback(warning->text.message, user);
    free(warning);
}

void fl_deliver_warnings(fl_environment *environment, fl_message_callback callback, void *user)
{
    if (atomic_load_explicit(&environment->warnings, memory_order_relaxed))
        deliver(atomic_exchange(&environment->warnings, NULL), callback, user);
}

void fl_environment_free(fl_environment *environment)
{
    fl_arena_free(&environment->arena);
    environment->chunks = NULL;
    if (environment->storage.folders)
        environment->storage.free_folders(atomic_exchange(&environment->storage.folders, NULL));
    for (fl_store_note *note = atomic_exchange(&environment->storage.notes, NULL), *older; note;
         note = older) {
        older = note->older;
        free(note);
    }
    fl_deliver_warnings(environment, NULL, NULL);
}
