#include "pipeline/plan/sizing.h"

#include "cache/row_format.h"
#include "storage/remote/itinerary.h"

static fl_status add_row(fl_sized *total, const fl_row *row, fl_context *context)
{
    const fl_row *stored = fl_row_without_padding(row, &context->scratch);
    if (!stored)
        return fl_fail_memory(&context->error);
    for (const fl_tensor *column = stored->columns; column < stored->columns + stored->count; column++)
        total->bytes =
            fl_count_add(total->bytes, (int64_t)(column->view ? fl_type_bytes(&column->type) : column->size));
    total->rows++;
    return FL_OK;
}

/* Images stay pending, so a JPEG costs only its header. */
static fl_status apply_step(const fl_chain *step, fl_row *row, fl_context *context)
{
    fl_tensor *out = fl_arena_new(&context->scratch, (size_t)step->schema.count, sizeof *out);
    if (!out)
        return fl_fail_memory(&context->error);
    context->row = row;
    fl_status status = fl_chain_run_nested(step, row->columns, out, context);
    row->count = step->schema.count;
    row->columns = out;
    return status;
}

static fl_status size_row(fl_sizing *self, int64_t index, fl_row *row, fl_context *context)
{
    fl_status status = fl_source_get(self->source, &(fl_request){ .place.index = index }, context, row);
    self->unkept += status == FL_OK && row->changed;
    for (int done = 0; status == FL_OK; done++) {
        status = add_row(&self->totals[done], row, context);
        if (status != FL_OK || done == self->step_count)
            break;
        status = apply_step(&self->steps[done], row, context);
    }
    return status;
}

/* Scattered rows would each cost a remote block. */
static int64_t row_to_try(const fl_sizing *self, int64_t number)
{
    return self->fetcher && self->source->in_blocks ? number : fl_permute(0, self->rows, number);
}

/* So that the rows do not wait for their requests one after another. */
static void fetch_rows(const fl_sizing *self, int64_t end, fl_itinerary *itinerary, fl_context *context)
{
    const fl_place all = { 0 };
    fl_itinerary_init(itinerary, self->fetcher);
    fl_itinerary_enter(itinerary, all);
    for (int64_t number = self->tried; number < end; number++)
        fl_source_hint(self->source, (fl_place){ 0, row_to_try(self, number) }, context);
    fl_itinerary_enter(NULL, all);
    fl_itinerary_advance(itinerary, all, (fl_place){ 1 });
}

fl_status fl_sizing_sample(fl_sizing *self, int64_t rows, fl_error *err)
{
    fl_context context = { 0 };
    fl_row row;
    fl_status status = FL_OK;
    fl_itinerary itinerary;
    if (self->fetcher)
        fetch_rows(self, FL_MIN(rows, self->rows), &itinerary, &context);
    for (; self->tried < FL_MIN(rows, self->rows) && status == FL_OK; self->tried++) {
        fl_arena_reset(&context.scratch);
        status = size_row(self, row_to_try(self, self->tried), &row, &context);
        /* Any other failure is the run's to report, if it comes to that row. */
        if (status != FL_ERR_NO_MEMORY && status != FL_ERR_CANCELLED)
            status = FL_OK;
    }
    if (status != FL_OK)
        fl_fail_with(err, status, &context.error);
    if (self->fetcher)
        fl_itinerary_clear(&itinerary);
    fl_context_free(&context);
    return status;
}

int64_t fl_sizing_row_bytes(const fl_sizing *self, int steps)
{
    return self->totals[steps].bytes / FL_MAX(self->totals[steps].rows, 1);
}
