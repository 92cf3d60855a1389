#include "pipeline/helpers/errand.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/helpers/parcel.h"
#include "pipeline/run/executor.h"

typedef struct fl_errand {
    /* A scout may still be reading the last places when the next are set. */
    pthread_rwlock_t lock;
    fl_place *places;
    int64_t count;

    /* The rest is the caller's. */
    fl_buffer parcel;
    int32_t bad_rows; /* Of the record that is being written. */
    bool lacks_memory;
} fl_errand;

typedef struct ticketed {
    fl_source source;
    fl_errand *errand;
} ticketed;

static void hear_bad_row(const char *message, void *user)
{
    fl_errand *errand = user;
    errand->lacks_memory |= !fl_parcel_add_note(&errand->parcel, (const fl_error *)message);
    errand->bad_rows++;
}

static void free_errand(void *errand)
{
    free(((fl_errand *)errand)->places);
}

fl_status fl_errand_create(fl_plan *plan, fl_error *err)
{
    fl_arena *arena = &plan->environment.arena;
    if (!(plan->errand = fl_arena_new(arena, 1, sizeof *plan->errand)))
        return fl_fail_memory(err);
    *plan->errand = (fl_errand){ PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP };
    plan->on_bad_row = (fl_listener){ hear_bad_row, plan->errand };
    return fl_arena_on_free(arena, free_errand, plan->errand, err);
}

static bool locate(const fl_source *source, fl_place *place)
{
    fl_errand *errand = ((const ticketed *)source)->errand;
    pthread_rwlock_rdlock(&errand->lock);
    bool is_there = place->index < errand->count;
    if (is_there)
        *place = errand->places[place->index];
    pthread_rwlock_unlock(&errand->lock);
    return is_there;
}

static fl_status ticketed_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_request inner = *request;
    return locate(source, &inner.place) ? fl_source_get(source->inner, &inner, context, row)
                                        : fl_fail(&context->error, FL_ERR_CANCELLED, "cancelled");
}

static void ticketed_hint(fl_source *source, fl_place place, fl_context *context)
{
    if (locate(source, &place))
        fl_source_hint(source->inner, place, context);
}

/* The segment's ration says where an errand ends. */
static fl_status ticketed_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = wanted;
    return FL_OK;
}

fl_status fl_errand_open(fl_plan *plan, fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = ticketed_get, .reach = ticketed_reach, .hint = ticketed_hint, .resolve = fl_source_resolve_none
    };
    ticketed *self = fl_arena_new(&plan->environment.arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (ticketed){ fl_source_wrapping(plan->helped, &methods), plan->errand };
    self->source.counted = true;
    *out = &self->source;
    return FL_OK;
}

static fl_status take_up(const fl_plan *plan, const fl_ticket *tickets, int64_t count, fl_error *err)
{
    int64_t needed = 0, reached = 0;
    bool is_sound = true;
    for (const fl_ticket *each = tickets; each < tickets + count && is_sound; each++) {
        is_sound =
            each->epoch == tickets->epoch && each->pass >= 0 && each->index >= 0 && each->index < FL_ENDLESS;
        needed = is_sound ? FL_MAX(needed, each->index + 1) : 0;
    }
    fl_status status = fl_source_reach(plan->helped, needed, &reached, err);
    if (status != FL_OK)
        return status;
    if (!is_sound || reached < needed)
        return fl_fail(err, FL_ERR_USAGE, "these are not this job's tickets, all of one epoch");
    fl_place *places = calloc((size_t)count + 1, sizeof *places), *old = plan->errand->places;
    if (!places)
        return fl_fail_memory(err);
    for (int64_t i = 0; i < count; i++)
        places[i] = (fl_place){ tickets[i].pass, tickets[i].index };
    pthread_rwlock_wrlock(&plan->errand->lock);
    plan->errand->places = places;
    plan->errand->count = count;
    pthread_rwlock_unlock(&plan->errand->lock);
    free(old);
    return FL_OK;
}

static int64_t number_of(const fl_plan *plan, const fl_source *origin)
{
    int64_t number = 0;
    for (const fl_opened_reader *each = plan->readers; each; each = each->next, number++)
        if (each->source == origin)
            return number;
    return -1;
}

/* The record's head is filled in last, once its bad rows have been heard of. */
static fl_status pack(const fl_plan *plan, const fl_ticket *ticket, fl_item *item, fl_error *err)
{
    fl_errand *errand = plan->errand;
    fl_buffer *parcel = &errand->parcel;
    const fl_row *row = &item->row;
    size_t start = parcel->size;
    if (!fl_buffer_extend(parcel, sizeof(fl_record)))
        return fl_fail_memory(err);
    errand->bad_rows = 0;
    fl_error failure;
    fl_status status = fl_effects_run(&item->effects, &failure);
    if (status == FL_OK)
        status = fl_item_status(item, &failure);
    bool is_packed = !errand->lacks_memory && (status == FL_OK || fl_parcel_add_note(parcel, &failure));
    for (int slot = 0; is_packed && status == FL_OK && slot < row->count; slot++)
        is_packed = fl_parcel_add_column(parcel, &row->columns[slot]);
    if (!is_packed)
        return fl_fail_memory(err);
    fl_record record = { ticket->number,
                         { ticket->pass, ticket->index },
                         number_of(plan, row->origin),
                         row->index,
                         row->key,
                         row->samples,
                         .status = status,
                         .bad_rows = errand->bad_rows };
    memcpy(record.counters, item->counters, sizeof record.counters);
    memcpy(parcel->bytes + start, &record, sizeof record);
    return FL_OK;
}

fl_status fl_errand_run(fl_plan *plan, const fl_ticket *tickets, int64_t count, void **parcel, size_t *size,
                        fl_error *err)
{
    fl_errand *errand = plan->errand;
    fl_executor_restore(&plan->executor, &(fl_resume){ 0, 1 });
    fl_status status = take_up(plan, tickets, count, err);
    if (status != FL_OK)
        return status;
    fl_segment_ration(plan->rationed, (fl_place){ 0, count });
    errand->parcel = (fl_buffer){ *parcel, .capacity = *parcel ? *size : 0 };
    errand->lacks_memory = false;
    if (!fl_parcel_begin(&errand->parcel))
        status = fl_fail_memory(err);
    for (int64_t i = 0; i < count && status == FL_OK; i++) {
        fl_item item;
        if ((status = fl_executor_next(&plan->executor, -1, &item, err)) != FL_OK)
            break;
        status = pack(plan, &tickets[i], &item, err);
        fl_item_release(&item);
    }
    *parcel = errand->parcel.bytes;
    *size = errand->parcel.size;
    return status;
}
