#include "pipeline/stages/partnered.h"

enum {
    /* Partners come from the rows on either side, so they cost no count of all rows, and few other blocks. */
    REACH = 64,
    MOST_ATTEMPTS = 200
};

typedef struct partnered {
    fl_source source;
    const fl_regrouping *how;
    uint64_t random_key;
} partnered;

/* A partner is reported, counted and dumped in its own turn, and not here. */
static fl_status get_quietly(fl_source *inner, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_effects earlier = context->effects;
    int64_t errors = context->counters[FL_COUNT_ERRORS];
    context->effects = (fl_effects){ 0 };
    fl_status status = fl_source_get(inner, request, context, row);
    fl_effects_discard(&context->effects);
    context->effects = earlier;
    context->counters[FL_COUNT_ERRORS] = errors;
    return status;
}

/* Where all the others are left out, the row is its own partner. */
static fl_status get_partner(fl_source *inner, fl_place own, int64_t end, fl_random *random,
                             fl_context *context, fl_row *row)
{
    int64_t first = FL_MAX(own.index - REACH, 0), others = end - first - 1;
    fl_status status = FL_DROPPED;
    for (int attempt = 0; attempt <= MOST_ATTEMPTS && status == FL_DROPPED; attempt++) {
        int64_t index = first + fl_random_below(random, others);
        index = others == 0 || attempt == MOST_ATTEMPTS ? own.index : index + (index >= own.index);
        fl_request request = { { own.epoch, index },
                               .copy = attempt == MOST_ATTEMPTS ? 0 : fl_random_bits(random) };
        status = get_quietly(inner, &request, context, row);
    }
    return status;
}

/* As a filter on labels does, for which no image should be read. */
static bool wants_only_own(const fl_regrouping *how, const bool *wanted)
{
    for (int i = 0; wanted && i < how->out.count; i++)
        if (wanted[i] && how->out.columns[i].lineage != how->in.columns[i].lineage)
            return false;
    return wanted != NULL;
}

static fl_status partnered_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const partnered *self = (const partnered *)source;
    if (wants_only_own(self->how, request->wanted))
        return fl_source_get(source->inner, request, context, row);
    int count = 1 + self->how->partners;
    fl_row *rows = fl_arena_new(&context->scratch, (size_t)count, sizeof *rows);
    fl_tensor *columns = fl_arena_new(&context->scratch, (size_t)source->schema.count, sizeof *columns);
    if (!rows || !columns)
        return fl_fail_memory(&context->error);
    fl_place place = request->place;
    int64_t end;
    fl_status status =
        fl_source_reach(source->inner, fl_count_add(place.index, REACH + 1), &end, &context->error);
    if (status == FL_OK)
        status = fl_source_get(source->inner, &(fl_request){ place, request->copy, request->attempt },
                               context, rows);
    if (status != FL_OK)
        return status;
    fl_random random = { fl_key(
        fl_key(self->random_key, (uint64_t)rows->key.epoch),
        fl_key((uint64_t)rows->key.index, request->copy + (uint64_t)request->attempt)) };
    for (int i = 1; i < count && status == FL_OK; i++)
        status = get_partner(source->inner, place, end, &random, context, &rows[i]);
    if (status != FL_OK)
        return status;
    *row = *rows;
    row->count = source->schema.count;
    row->columns = columns;
    for (int i = 0; request->slots && i < row->count; i++)
        columns[i] = request->slots[i];
    context->random = random;
    fl_visit visit = FL_VISIT_BEGIN(context->probe, self->how->stage);
    status = self->how->assemble(self->how->state, &(fl_bundle){ place, count, rows }, columns, context);
    fl_visit_end(context->probe, visit);
    return status;
}

fl_status fl_partnered_open(const fl_regrouping *how, fl_source *inner, fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = partnered_get };
    fl_environment *environment = how->environment;
    partnered *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (partnered){ fl_source_wrapping(inner, &methods), how,
                         fl_key(environment->seed, (uint64_t)environment->random_ops++) };
    self->source.schema = how->out;
    *out = &self->source;
    return FL_OK;
}
