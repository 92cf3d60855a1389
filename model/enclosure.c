#include "model/enclosure.h"

#include <fcntl.h>
#include <stdlib.h>

static _Thread_local fl_enclosure *current;

/* For a refusal that there was no memory to keep. */
static fl_error unnamed_refusal = { "the job reads a file that it would overwrite" };

static void release(void *object)
{
    fl_enclosure *self = object;
    if (atomic_fetch_sub(&self->holders, 1) > 1)
        return;
    fl_arena_free(&self->overwrites.arena);
    if (self->refusal != &unnamed_refusal)
        free(self->refusal);
    free(self);
}

static void end(void *object)
{
    ((fl_enclosure *)object)->is_over = true;
    release(object);
}

fl_enclosure *fl_enclosure_create(fl_arena *arena)
{
    fl_enclosure *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->holders = 1;
    /* It is over before it lets go of the outer one. */
    if (fl_enclosure_adopt(self, arena, NULL) != FL_OK) {
        release(self);
        return NULL;
    }
    return fl_arena_on_free(arena, end, self, NULL) == FL_OK ? self : NULL;
}

fl_enclosure *fl_enclosure_current(void)
{
    return current;
}

fl_enclosure *fl_enclosure_swap(fl_enclosure *enclosure)
{
    fl_enclosure *before = current;
    current = enclosure;
    return before;
}

fl_enclosure *fl_enclosure_outer(const fl_enclosure *enclosure)
{
    fl_enclosure *outer = enclosure->outer;
    return outer && !outer->is_over ? outer : NULL;
}

fl_status fl_enclosure_adopt(fl_enclosure *enclosure, fl_arena *arena, fl_error *err)
{
    /* It holds all those around it, since any may end first. */
    for (fl_enclosure *outer = current; outer; outer = fl_enclosure_outer(outer)) {
        if (outer == enclosure)
            return FL_OK;
        outer->holders++;
        fl_status status = fl_arena_on_free(arena, release, outer, err);
        if (status != FL_OK)
            return status;
    }
    enclosure->outer = current;
    return FL_OK;
}

fl_status fl_enclosure_check_input(fl_enclosure *enclosure, const fl_input *input, fl_error *err)
{
    for (; enclosure; enclosure = fl_enclosure_outer(enclosure)) {
        const char *writer = fl_overwrites_find(&enclosure->overwrites, input);
        if (!writer)
            continue;
        fl_error refusal, *kept = malloc(sizeof *kept), *none = NULL;
        fl_error_set(&refusal, "%s would overwrite '%s%s', which the job reads; choose another path", writer,
                     input->prefix, input->path);
        if (kept)
            *kept = refusal;
        if (!atomic_compare_exchange_strong(&enclosure->refusal, &none, kept ? kept : &unnamed_refusal))
            free(kept);
        return fl_fail(err, FL_ERR_JOB, "%s", refusal.message);
    }
    return FL_OK;
}

fl_status fl_enclosure_status(const fl_enclosure *enclosure, fl_error *err)
{
    const fl_error *refusal = enclosure->refusal;
    return refusal ? fl_fail(err, FL_ERR_JOB, "%s", refusal->message) : FL_OK;
}

fl_status fl_enclosure_check_path(fl_enclosure *enclosure, const char *path, fl_error *err)
{
    return fl_enclosure_check_input(enclosure, &(fl_input){ AT_FDCWD, "", path }, err);
}

fl_status fl_check_input(const char *path, fl_error *err)
{
    return fl_enclosure_check_path(current, path, err);
}
