#include "pipeline/helpers/inbox.h"

#include <stdlib.h>
#include <string.h>

#include "model/group.h"
#include "pipeline/helpers/parcel.h"
#include "pipeline/run/executor_layer.h"
#include "pipeline/stages/on_error.h"

typedef struct entry {
    fl_place row, item;
    fl_unpacker record; /* Zeroed until it is supplied. */
} entry;

struct fl_inbox {
    fl_layer layer;
    fl_resume position; /* After the last item delivered. */
    fl_place next_item; /* The first that lacks tickets, */
    int64_t next_row;   /* and how many it has. */

    /* Workers read these, and the parcels, under the lock. Only the caller's thread changes them. */
    pthread_rwlock_t lock;
    int64_t first, end; /* The open tickets. */
    int64_t ready;      /* The first of them that has not been supplied. */
    entry *entries;     /* A ring, by ticket. */
    int64_t capacity;
};

typedef struct supplied {
    fl_source source;
    const fl_plan *plan;
    fl_group
        *groups; /* The nested columns, if the rows are about to be batched, which trusts their offsets. */
    int group_count;
} supplied;

static entry *entry_of(const fl_inbox *inbox, int64_t ticket)
{
    return &inbox->entries[ticket & (inbox->capacity - 1)];
}

static bool is_same_place(fl_place a, fl_place b)
{
    return a.epoch == b.epoch && a.index == b.index;
}

/* A worker's next row is nearly always a little after its last, whose ticket is `*latest`. */
static const entry *find(const fl_inbox *inbox, fl_place row, int64_t *latest)
{
    int64_t count = inbox->ready - inbox->first, start = FL_MAX(*latest - inbox->first, 0);
    for (int64_t i = 0; i < count; i++) {
        *latest = inbox->first + (start + i) % count;
        if (is_same_place(entry_of(inbox, *latest)->row, row))
            return entry_of(inbox, *latest);
    }
    return NULL;
}

/* Only messages need it, so where it is not known any reader's name will do. */
static void set_origin(const fl_plan *plan, const fl_record *record, fl_row *row)
{
    const fl_opened_reader *reader = plan->readers;
    for (int64_t i = 0; i < record->reader && reader->next; i++)
        reader = reader->next;
    int64_t reached = 0;
    bool is_known =
        record->reader >= 0 && record->index >= 0 && record->index < FL_ENDLESS &&
        fl_source_reach((fl_source *)reader->source, record->index + 1, &reached, NULL) == FL_OK &&
        reached > record->index;
    row->origin = reader->source;
    row->index = is_known ? record->index : -1;
}

/* The record was checked when it was supplied. */
static fl_status unpack(const supplied *self, fl_unpacker unpacker, fl_context *context, fl_row *row)
{
    fl_record record;
    fl_parcel_take_record(&unpacker, &record);
    fl_counters_move(context->counters, record.counters);
    fl_status status = FL_OK;
    for (int i = 0; i < record.bad_rows && status == FL_OK; i++) {
        fl_parcel_take_note(&unpacker, &context->error);
        status = fl_report_bad_row(self->plan->on_bad_row, context);
    }
    if (status == FL_OK && record.status != FL_OK) {
        fl_parcel_take_note(&unpacker, &context->error);
        return (fl_status)record.status;
    }
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        fl_tensor column;
        fl_parcel_take_column(&unpacker, &self->source.schema.columns[slot].type, &column);
        if ((status = fl_output(context, &row->columns[slot], &column.type)) == FL_OK && column.size > 0)
            memcpy(row->columns[slot].data, column.data, column.size);
    }
    for (int i = 0; i < self->group_count && status == FL_OK; i++)
        if (!fl_group_is_sound(&self->groups[i], row->columns))
            status = fl_fail(&context->error, FL_ERR_USAGE, "a helper's parcel has damaged offsets for '%s'",
                             self->source.schema.columns[self->groups[i].values].name);
    row->key = record.key;
    row->samples = record.samples;
    set_origin(self->plan, &record, row);
    return status;
}

/* A segment queues only what has been supplied, so a row is missing only for a task that a move has dropped.
 */
static fl_status supplied_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const supplied *self = (const supplied *)source;
    fl_inbox *inbox = self->plan->inbox;
    int64_t *latest = fl_context_local(context, self, sizeof *latest, NULL);
    fl_status status = latest ? fl_row_begin(source, request, context, row) : fl_fail_memory(&context->error);
    if (status != FL_OK)
        return status;
    pthread_rwlock_rdlock(&inbox->lock);
    const entry *found = find(inbox, request->place, latest);
    status = found ? unpack(self, found->record, context, row)
                   : fl_fail(&context->error, FL_ERR_CANCELLED, "this row is no longer wanted");
    pthread_rwlock_unlock(&inbox->lock);
    return status;
}

static bool find_groups(supplied *self, fl_arena *arena)
{
    const fl_schema *schema = &self->source.schema;
    if (!self->plan->helped_batch || schema->batch_rank > 0)
        return true;
    self->groups = fl_arena_new(arena, (size_t)schema->count, sizeof *self->groups);
    for (int slot = 0; self->groups && slot < schema->count; slot++) {
        const fl_group group = fl_schema_group(schema, slot);
        if (!schema->columns[slot].role && group.depth > 0)
            self->groups[self->group_count++] = group;
    }
    return self->groups != NULL;
}

static void free_inbox(void *inbox)
{
    free(((fl_inbox *)inbox)->entries);
}

fl_status fl_inbox_open(fl_plan *plan, fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = supplied_get };
    fl_arena *arena = &plan->environment.arena;
    supplied *self = fl_arena_new(arena, 1, sizeof *self);
    fl_inbox *made = plan->inbox ? NULL : fl_arena_new(arena, 1, sizeof *made);
    if (!self || !(plan->inbox || made))
        return fl_fail_memory(err);
    *self = (supplied){ fl_source_wrapping(plan->helped, &methods), plan };
    self->source.wants_hints = false;
    *out = &self->source;
    if (!find_groups(self, arena))
        return fl_fail_memory(err);
    if (!made)
        return FL_OK;
    *made = (fl_inbox){ .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP };
    plan->inbox = made;
    return fl_arena_on_free(arena, free_inbox, made, err);
}

static fl_plan *plan_of(const fl_inbox *inbox, int64_t epoch)
{
    return fl_executor_layer_plan(inbox->layer.inner, epoch);
}

static fl_place next_to_deliver(const fl_inbox *inbox)
{
    return (fl_place){ inbox->position.epoch, inbox->position.progress.counts[0] };
}

static fl_place first_incomplete(const fl_inbox *inbox)
{
    return inbox->ready < inbox->end ? entry_of(inbox, inbox->ready)->item : inbox->next_item;
}

static void ration(const fl_inbox *inbox)
{
    fl_segment_ration(plan_of(inbox, inbox->position.epoch)->rationed, first_incomplete(inbox));
}

static fl_status inbox_next(fl_layer *layer, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_inbox *inbox = (fl_inbox *)layer;
    fl_status status = layer->inner->next(layer->inner, milliseconds, item, err);
    if (status != FL_OK)
        return status;
    fl_resume_advance(&inbox->position, item);
    const fl_place next = next_to_deliver(inbox);
    pthread_rwlock_wrlock(&inbox->lock);
    while (inbox->first < inbox->ready && fl_place_precedes(entry_of(inbox, inbox->first)->item, next))
        inbox->first++;
    pthread_rwlock_unlock(&inbox->lock);
    if (fl_place_precedes(inbox->next_item, next))
        inbox->next_item = next;
    /* Another plan may take over here. */
    if (item->status == FL_END)
        ration(inbox);
    return FL_OK;
}

static void start_at(fl_inbox *inbox, const fl_resume *place)
{
    pthread_rwlock_wrlock(&inbox->lock);
    inbox->first = inbox->ready = inbox->end;
    pthread_rwlock_unlock(&inbox->lock);
    inbox->position = *place;
    inbox->next_item = next_to_deliver(inbox);
    inbox->next_row = 0;
}

static fl_status inbox_move(fl_layer *layer, const fl_resume *place, fl_plan *finisher, fl_error *err)
{
    fl_status status = layer->inner->move(layer->inner, place, finisher, err);
    if (status == FL_OK)
        start_at((fl_inbox *)layer, place);
    return status;
}

/* The inbox itself is the plan's. */
static void inbox_free(fl_layer *layer)
{
    layer->inner->free(layer->inner);
}

void fl_inbox_wrap(fl_plan *plan, const fl_resume *start, fl_layer **top)
{
    if (!plan->inbox)
        return;
    plan->inbox->layer = (fl_layer){ inbox_next, inbox_move, inbox_free, *top };
    start_at(plan->inbox, start);
    *top = &plan->inbox->layer;
}

static bool make_room(fl_inbox *inbox, int64_t more)
{
    int64_t capacity = FL_MAX(inbox->capacity, 64);
    while (capacity < inbox->end - inbox->first + more)
        capacity *= 2;
    if (capacity == inbox->capacity)
        return true;
    entry *entries = calloc((size_t)capacity, sizeof *entries), *old = inbox->entries;
    if (!entries)
        return false;
    for (int64_t ticket = inbox->first; ticket < inbox->end; ticket++)
        entries[ticket & (capacity - 1)] = *entry_of(inbox, ticket);
    pthread_rwlock_wrlock(&inbox->lock);
    inbox->entries = entries;
    inbox->capacity = capacity;
    pthread_rwlock_unlock(&inbox->lock);
    free(old);
    return true;
}

/* The same for a reader's row in every epoch, on every rank, and under any shuffle. */
static uint64_t home_of(const fl_plan *plan, fl_place row)
{
    bool has_home = fl_plan_may_cache(plan) && fl_source_resolve(plan->helped, &row);
    return has_home ? FL_MAX(fl_key(0, (uint64_t)row.index), 1) : 0;
}

/* How many of the helped rows an item has, from `*first` on. */
static int64_t rows_of(const fl_plan *plan, fl_place item, fl_place *first)
{
    const fl_bundled *batch = plan->helped_batch;
    *first = item;
    return batch
               ? fl_bundled_span(batch, fl_ordered_descend(plan->whole, &batch->ordered.source, item), first)
               : 1;
}

fl_status fl_inbox_take_tickets(fl_inbox *inbox, int64_t ahead, fl_ticket *tickets, int64_t most,
                                int64_t *count, fl_error *err)
{
    const fl_bundled *batch = plan_of(inbox, inbox->position.epoch)->helped_batch;
    if (inbox->end - inbox->first - 2 * (batch ? batch->how->size : 1) >= ahead)
        return FL_OK;
    if (!make_room(inbox, most))
        return fl_fail_memory(err);
    fl_place *item = &inbox->next_item;
    while (*count < most && item->epoch < FL_MIN(inbox->position.end_epoch, inbox->position.epoch + 2)) {
        const fl_plan *plan = plan_of(inbox, item->epoch);
        int64_t items;
        fl_status status = fl_source_reach(plan->whole, item->index + 1, &items, err);
        if (status != FL_OK)
            return *count > 0 ? FL_OK : status; /* The next call meets it again. */
        if (items <= item->index) {
            *item = (fl_place){ item->epoch + 1, 0 };
            if (*count > 0)
                break;
            continue;
        }
        fl_place first;
        int64_t rows = rows_of(plan, *item, &first);
        for (; inbox->next_row < rows && *count < most; inbox->next_row++) {
            const fl_place row = { first.epoch, first.index + inbox->next_row };
            *entry_of(inbox, inbox->end) = (entry){ row, *item };
            tickets[(*count)++] =
                (fl_ticket){ inbox->end++, item->epoch, row.epoch, row.index, home_of(plan, row) };
        }
        if (inbox->next_row == rows) {
            item->index++;
            inbox->next_row = 0;
        }
    }
    return FL_OK;
}

/* Step over one record. False if it is damaged, or is not of its ticket's row. */
static bool check_record(const fl_inbox *inbox, const fl_schema *schema, fl_unpacker *unpacker,
                         fl_record *record)
{
    fl_error note;
    fl_tensor column;
    bool is_sound = fl_parcel_take_record(unpacker, record) && record->ticket < inbox->end;
    for (int64_t i = 0; is_sound && i < (int64_t)record->bad_rows + (record->status != FL_OK); i++)
        is_sound = fl_parcel_take_note(unpacker, &note);
    for (int slot = 0; is_sound && record->status == FL_OK && slot < schema->count; slot++)
        is_sound = fl_parcel_take_column(unpacker, &schema->columns[slot].type, &column);
    return is_sound && (record->ticket < inbox->first ||
                        is_same_place(entry_of(inbox, record->ticket)->row, record->place));
}

fl_status fl_inbox_supply(fl_inbox *inbox, const void *parcel, size_t size, fl_error *err)
{
    const fl_schema *schema = &plan_of(inbox, inbox->position.epoch)->helped->schema;
    fl_unpacker all;
    fl_record record;
    bool is_sound = fl_parcel_open(&all, parcel, size);
    for (fl_unpacker rest = all; is_sound && rest.next < rest.end;)
        is_sound = check_record(inbox, schema, &rest, &record);
    if (!is_sound)
        return fl_fail(err, FL_ERR_USAGE,
                       "this parcel is damaged, or does not answer this iterator's tickets; pass what "
                       "fl_iterator_compute() gave for them");
    int64_t ready = inbox->ready;
    /* No worker looks at an entry before `ready` has passed it. */
    while (all.next < all.end) {
        const fl_unpacker start = all;
        check_record(inbox, schema, &all, &record);
        if (record.ticket >= ready && !entry_of(inbox, record.ticket)->record.next)
            entry_of(inbox, record.ticket)->record = start;
    }
    while (ready < inbox->end && entry_of(inbox, ready)->record.next)
        ready++;
    pthread_rwlock_wrlock(&inbox->lock);
    inbox->ready = ready;
    pthread_rwlock_unlock(&inbox->lock);
    ration(inbox);
    return FL_OK;
}

int64_t fl_inbox_first_open(const fl_inbox *inbox)
{
    return inbox->first;
}

int64_t fl_inbox_awaited(const fl_inbox *inbox)
{
    return is_same_place(first_incomplete(inbox), next_to_deliver(inbox)) ? inbox->ready : -1;
}
