#include "pipeline/packing/packed.h"

#include <inttypes.h>

#include "pipeline/packing/cuts.h"

typedef struct packed {
    fl_source source;
    const fl_node *node;
    fl_packer packer;
    fl_lengths lengths;
    fl_cuts *cuts;
    bool as_stored;
} packed;

static fl_place place_of(const fl_pieces *pieces, int64_t piece)
{
    return (fl_place){ pieces->epoch, pieces->positions[piece] };
}

static fl_status read_piece(const packed *self, const fl_pieces *pieces, int64_t piece, int64_t at,
                            fl_context *context, fl_row *row)
{
    fl_place place = place_of(pieces, piece);
    fl_source *reader = fl_source_resolve(self->source.inner, &place);
    fl_row_span span = pieces->spans[piece];
    if (piece == 0) {
        row->origin = reader;
        row->index = place.index;
    }
    fl_probe *probe = reader->stage ? context->probe : NULL;
    fl_visit visit = FL_VISIT_BEGIN(probe, reader->stage);
    fl_status status = FL_OK;
    for (int i = 0; i < self->packer.count && status == FL_OK; i++) {
        char *to = (char *)row->columns[i].data + (size_t)at * fl_dtype_size(row->columns[i].type.dtype);
        status = reader->reader->lists->read(reader, place.index, self->packer.columns[i].slot, span.start,
                                             span.end - span.start, to, context, row);
    }
    fl_visit_end(probe, visit);
    return status;
}

static fl_status read_pieces(const packed *self, const fl_pieces *pieces, fl_context *context, fl_row *row)
{
    fl_status status = FL_OK;
    for (int slot = 0; slot < row->count && status == FL_OK; slot++)
        status = fl_output(context, &row->columns[slot], &self->source.schema.columns[slot].type);
    for (int64_t i = 0, at = 0; i < pieces->count && status == FL_OK; i++) {
        status = read_piece(self, pieces, i, at, context, row);
        at += pieces->spans[i].end - pieces->spans[i].start;
    }
    if (status == FL_OK)
        fl_packer_finish(&self->packer, pieces->spans, pieces->count, row->columns);
    return status;
}

static fl_status get_document(const packed *self, const fl_pieces *pieces, int64_t piece, fl_context *context,
                              fl_row *out)
{
    fl_place place = place_of(pieces, piece);
    int64_t length = 0;
    fl_status status = fl_source_get(self->source.inner, &(fl_request){ place }, context, out);
    if (status == FL_OK)
        status = fl_packer_length(&self->packer, out, &length, &context->error);
    if (status < 0 || length == pieces->lengths[piece])
        return status;
    fl_error_set(&context->error,
                 "it has %" PRId64 " tokens, and had %" PRId64
                 " when the job started; the steps before `pack` must "
                 "give the same each time",
                 length, pieces->lengths[piece]);
    const fl_source *reader = fl_source_resolve(self->source.inner, &place);
    fl_row_blame(&(fl_row){ .origin = reader, .index = place.index }, &context->error);
    return FL_ERR_DATA;
}

static fl_status get_documents(const packed *self, const fl_pieces *pieces, fl_context *context, fl_row *row)
{
    fl_row *documents = fl_arena_new(&context->scratch, (size_t)pieces->count, sizeof *documents);
    fl_tensor *measured = fl_arena_new(&context->scratch, (size_t)row->count, sizeof *measured);
    if (!documents || !measured)
        return fl_fail_memory(&context->error);
    for (int64_t i = 0; i < pieces->count; i++) {
        fl_status status = get_document(self, pieces, i, context, &documents[i]);
        if (status != FL_OK)
            return status;
        row->changed |= documents[i].changed;
    }
    row->origin = documents->origin;
    row->index = documents->index;
    const fl_bundle bundle = { .count = pieces->count, .rows = documents, .spans = pieces->spans };
    fl_status status = fl_packer_measure(&self->packer, &bundle, measured, &context->error);
    for (int slot = 0; slot < row->count && status == FL_OK; slot++)
        status = fl_output(context, &row->columns[slot], &measured[slot].type);
    if (status == FL_OK)
        return fl_packer_assemble(&self->packer, &bundle, row->columns, context);
    fl_node_blame(self->node, &context->error);
    return status;
}

static fl_status packed_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const packed *self = (const packed *)source;
    fl_pieces pieces = { 0 };
    fl_status status = fl_row_begin(source, request, context, row);
    if (status != FL_OK)
        return status;
    if (!self->cuts->find(self->cuts, request->place, &context->scratch, &pieces))
        return fl_fail_memory(&context->error);
    return (self->as_stored ? read_pieces : get_documents)(self, &pieces, context, row);
}

static void packed_hint(fl_source *source, fl_place row, fl_context *context)
{
    const packed *self = (const packed *)source;
    fl_pieces pieces = { 0 };
    if (row.index >= self->cuts->rows || !self->cuts->find(self->cuts, row, &context->scratch, &pieces))
        return;
    for (int64_t i = 0; i < pieces.count; i++) {
        fl_place place = place_of(&pieces, i);
        fl_source *reader = self->as_stored ? fl_source_resolve(source->inner, &place) : NULL;
        if (reader)
            reader->reader->lists->hint(reader, place.index, pieces.spans[i].start,
                                        pieces.spans[i].end - pieces.spans[i].start);
        else
            fl_source_hint(source->inner, place, context);
    }
}

static fl_status packed_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const packed *)source)->cuts->rows);
    return FL_OK;
}

fl_status fl_packed_open(const fl_node *node, const fl_packer *packer, const fl_lengths *lengths,
                         bool as_stored, fl_environment *environment, fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = packed_get, .reach = packed_reach, .hint = packed_hint, .resolve = fl_source_resolve_none
    };
    packed *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (packed){ fl_source_wrapping(lengths->documents, &methods), node, *packer, *lengths,
                      .as_stored = as_stored };
    fl_source *source = *out = &self->source;
    source->schema = packer->out;
    source->counted = true;
    source->resamples = source->varies;
    /* All ranks draw on the same documents, so there is nothing for lanes to keep apart. */
    source->has_gaps = source->has_blocks = source->in_blocks = source->is_mixed = source->reads_forwards =
        false;
    fl_cuts *cuts;
    fl_status status = packer->params->method == FL_PACK_CONCAT
                           ? fl_concat_cuts_create(&self->lengths, packer->params, environment, &cuts, err)
                           : fl_best_fit_cuts_create(&self->lengths, packer->params, environment, &cuts, err);
    if (status != FL_OK)
        return status;
    self->cuts = cuts;
    source->tokens_per_row = (double)cuts->tokens / (double)FL_MAX(cuts->rows, 1);
    return FL_OK;
}
