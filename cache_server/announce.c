#include "cache_server/announce.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/value.h"
#include "cache/launch.h"
#include "cache_server/log.h"

static void print_text(const server *self)
{
    printf(FL_STARTED_TEXT
           "\n"
           "The cache server daemon has been created as process id %d and listening on port %d.\n",
           getpid(), self->options.port);
    for (size_t i = 0; i < self->warning_count; i++)
        printf("WARNING: %s\n", self->warnings[i].message);
    printf("\nRecommendation:\nThe server reports any trouble in its log, under %s\n",
           self->files.log_directory.text);
}

static void print_json(const server *self)
{
    fl_arena arena = { 0 };
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_int(&arena, root, "pid", getpid());
    fl_value_add_int(&arena, root, "port", self->options.port);
    fl_value_add_text(&arena, root, "log", self->files.log.text);
    fl_value *list = fl_value_add(&arena, root, "warnings", FL_VALUE_LIST);
    for (size_t i = 0; i < self->warning_count; i++)
        fl_value_add_text(&arena, list, NULL, self->warnings[i].message);
    char *json;
    if (fl_value_to_json(&arena, root, &json, NULL) == FL_OK)
        puts(json);
    free(json);
    fl_arena_free(&arena);
}

void announce_start(const server *self)
{
    log_write(LOG_INFO, "feedline %s serves port %d as process %d, with up to %s of memory", FL_VERSION,
              self->options.port, getpid(), fl_size_text(self->memory_allowed).text);
    for (size_t i = 0; i < self->warning_count; i++)
        log_write(LOG_WARNING, "%s", self->warnings[i].message);
    (self->options.json ? print_json : print_text)(self);
    fflush(stdout);
}
