#include "model/context.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

typedef struct fl_local {
    struct fl_local *next;
    const void *owner;
    void (*cleanup)(void *);
    void (*rest)(void *);
    _Alignas(FL_ALIGNMENT) char state[];
} fl_local;

void *fl_context_local(fl_context *context, const void *owner, size_t size, void (*cleanup)(void *local))
{
    for (fl_local *local = context->locals; local; local = local->next)
        if (local->owner == owner)
            return local->state;
    fl_local *local = aligned_alloc(FL_ALIGNMENT, sizeof *local + fl_round_up(size, FL_ALIGNMENT));
    if (!local)
        return NULL;
    *local = (fl_local){ context->locals, owner, cleanup };
    context->locals = local;
    return memset(local->state, 0, size);
}

void fl_context_on_rest(void *local, void (*rest)(void *local))
{
    ((fl_local *)((char *)local - offsetof(fl_local, state)))->rest = rest;
}

void fl_context_rest(fl_context *context)
{
    for (fl_local *local = context->locals; local; local = local->next)
        if (local->rest)
            local->rest(local->state);
}

void fl_context_free(fl_context *context)
{
    while (context->locals) {
        fl_local *local = context->locals;
        context->locals = local->next;
        if (local->cleanup)
            local->cleanup(local->state);
        free(local);
    }
    fl_effects_discard(&context->effects);
    fl_arena_free(&context->scratch);
}

void fl_effects_add(fl_effects *effects, fl_effect *effect)
{
    effect->next = NULL;
    fl_effects_move(effects, &(fl_effects){ effect, effect });
}

void fl_effects_move(fl_effects *to, fl_effects *from)
{
    if (!from->first)
        return;
    if (to->last)
        to->last->next = from->first;
    else
        to->first = from->first;
    to->last = from->last;
    *from = (fl_effects){ 0 };
}

fl_status fl_effects_run(fl_effects *effects, fl_error *err)
{
    fl_status status = FL_OK;
    for (const fl_effect *effect = effects->first; effect; effect = effect->next) {
        fl_status result = effect->run(effect, status == FL_OK ? err : NULL);
        if (status == FL_OK)
            status = result;
    }
    fl_effects_discard(effects);
    return status;
}

void fl_effects_discard(fl_effects *effects)
{
    while (effects->first) {
        fl_effect *effect = effects->first;
        effects->first = effect->next;
        free(effect);
    }
    effects->last = NULL;
}
