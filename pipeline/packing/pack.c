/* The stage, and how it decides on documents that come in sequence. */
#include "base/numbers.h"
#include "pipeline/packing/best_fit.h"

/* The open bundles. */
enum {
    ROW,
    WINDOW
};

static fl_status take_length(const fl_packer *self, const fl_bundler *bundler, int64_t *length, fl_error *err)
{
    fl_status status = fl_packer_length(self, bundler->row, length, err);
    return status == FL_OK ? fl_packer_check_length(self, bundler->row, *length, err) : status;
}

/* The bundler's note is how many tokens the open row has. */
static fl_status join_and_cut(const void *state, fl_bundler *bundler, fl_context *context)
{
    const fl_packer *self = state;
    int64_t length, row_length = self->params->length;
    fl_status status = take_length(self, bundler, &length, &context->error);
    for (fl_row_span span = { 0 }; status == FL_OK && span.end < length; span.start = span.end) {
        span.end = FL_MIN(length, span.start + row_length - bundler->note);
        fl_bundler_add(bundler, ROW, span);
        bundler->note = (bundler->note + span.end - span.start) % row_length;
        if (bundler->note == 0)
            fl_bundler_close(bundler, ROW);
    }
    return status;
}

static fl_status fit_window(const void *state, fl_bundler *bundler, fl_context *context)
{
    int64_t row_length = ((const fl_packer *)state)->params->length;
    const fl_bundle *window = fl_bundler_peek(bundler, WINDOW);
    bundler->note = 0;
    if (!window)
        return FL_OK;
    int64_t *lengths = fl_arena_alloc(&context->scratch, (size_t)window->count * sizeof *lengths);
    for (int64_t i = 0; lengths && i < window->count; i++)
        lengths[i] = window->spans[i].end;
    const fl_fit *fits =
        lengths ? fl_best_fit(lengths, (int32_t)window->count, row_length, &context->scratch) : NULL;
    for (int32_t i = 0; fits && i < window->count; i++) {
        for (int64_t end = row_length; end <= lengths[i]; end += row_length) {
            fl_bundler_add_from(bundler, ROW, WINDOW, i, (fl_row_span){ end - row_length, end });
            fl_bundler_close(bundler, ROW);
        }
        for (int32_t next = i; fits[i].leads && next != FL_LAST_IN_ROW; next = fits[next].next)
            fl_bundler_add_from(bundler, ROW, WINDOW, next, fl_remainder_of(lengths[next], row_length));
        fl_bundler_close(bundler, ROW);
    }
    fl_bundler_drop(bundler, WINDOW);
    return fits ? FL_OK : fl_fail_memory(&context->error);
}

/* The note is how many tokens the window has. */
static fl_status fill_window(const void *state, fl_bundler *bundler, fl_context *context)
{
    const fl_packer *self = state;
    int64_t length;
    fl_status status = take_length(self, bundler, &length, &context->error);
    if (status != FL_OK || length == 0)
        return status;
    int64_t documents = fl_bundler_add(bundler, WINDOW, (fl_row_span){ 0, length });
    bundler->note += length;
    return fl_fit_window_is_full(self->params, documents, bundler->note) ? fit_window(state, bundler, context)
                                                                         : FL_OK;
}

static fl_status pack_bind(const void *params, fl_regrouping *how, fl_error *err)
{
    const fl_pack_params *p = params;
    fl_arena *arena = &how->environment->arena;
    fl_packer *self = fl_arena_new(arena, 1, sizeof *self);
    fl_status status = self ? fl_packer_init(self, p, &how->in, arena, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    how->state = self;
    how->out = self->out;
    how->decide = p->method == FL_PACK_CONCAT ? join_and_cut : fill_window;
    how->end = p->method == FL_PACK_CONCAT ? NULL : fit_window;
    how->open_bundles = WINDOW + 1;
    how->measure = fl_packer_measure;
    how->assemble = fl_packer_assemble;
    how->drop_remainder = p->drop_remainder;
    how->is_uneven = how->restarts = true;
    return FL_OK;
}

static const fl_def pad_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "padding",
    .params =
        (const fl_param[]){
            FL_PARAM(FLOAT, fl_pad_params, value, .required = true,
                     .help = "What the column is padded with."),
            { 0 },
        },
};

const fl_def fl_stage_pack = {
    .role = FL_ROLE_REGROUP,
    .name = "pack",
    .summary = "Fill rows of one length with documents, and add the columns `segment_ids` and `positions`.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_pack_params, length, .required = true, .min = 1, .max = 1 << 27,
                     .help = "Tokens in a row."),
            FL_PARAM(
                CHOICE, fl_pack_params, method, .preset = "concat",
                .choices = (const char *const[]){ "concat", "best_fit", NULL },
                .help = "Join the documents and cut them anywhere, or keep each one whole and pad the rows."),
            FL_PARAM(CHOICE, fl_pack_params, too_long, .preset = "split",
                     .choices = (const char *const[]){ "split", "error", NULL },
                     .help = "What becomes of a document that is longer than a row."),
            FL_PARAM(
                TEXTS, fl_pack_params, columns, .max_count = FL_MAX_COLUMNS,
                .help = "The columns to keep: equally long lists, and single numbers, which are repeated for "
                        "each token. By default all but text."),
            FL_PARAM(TABLE, fl_pack_params, pad, .entry = &pad_entry,
                     .help = "Values for padding, as {tokens: 50256}. By default 0, and -100 for `labels`."),
            FL_PARAM(BOOL, fl_pack_params, drop_remainder, .preset = "false",
                     .help = "With concat, leave out the last row if it is not full."),
            FL_PARAM(INT, fl_pack_params, window, .preset = "512", .min = 1, .max = 16384,
                     .help = "best_fit chooses among documents that have this many rows' worth of tokens."),
            FL_PARAM(
                BOOL, fl_pack_params, measure, .preset = "false",
                .help = "Where the lengths are unknown, read every document at the start, so that the packed "
                        "rows have numbers."),
            FL_PARAM(
                BOOL, fl_pack_params, within_shard, .preset = "false",
                .help =
                    "Leave a shard before it, so that each rank packs only its own documents. Ranks then get "
                    "unequal numbers of rows."),
            { 0 },
        },
    .may_read_in_sequence = true,
    .regroup = pack_bind,
    .packs = true,
};
