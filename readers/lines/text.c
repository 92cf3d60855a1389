/* The source: a row for each line of text. */
#include "model/node.h"
#include "readers/json_columns.h"
#include "readers/lines/detect.h"
#include "readers/lines/framing.h"
#include "readers/mixed_splits.h"

typedef struct text_params {
    fl_texts files;
    bool keep_empty, mix_splits;
} text_params;

/* The first byte that is not UTF-8, or the end. */
static const uint8_t *end_of_utf8(fl_span text)
{
    for (size_t length = 1; length > 0 && text.next < text.end; text.next += length) {
        uint64_t word = UINT64_MAX;
        if (fl_span_size(text) >= sizeof word)
            memcpy(&word, text.next, sizeof word);
        length = word & UINT64_C(0x8080808080808080)
                     ? fl_utf8_length((const char *)text.next, fl_span_size(text))
                     : sizeof word;
    }
    return text.next;
}

static fl_status fill_line(fl_record_source *self, const fl_record *record, void *state, fl_context *context,
                           fl_row *row)
{
    const uint8_t *end = end_of_utf8(record->payload);
    if (end < record->payload.end)
        return fl_fail(&context->error, FL_ERR_DATA, "byte %td is not UTF-8; save the file as UTF-8",
                       end - record->payload.next + 1);
    return fl_text_to_tensor(record->payload, context, row->columns);
}

static fl_status text_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                           fl_source **out, fl_error *err)
{
    const text_params *p = params;
    fl_record_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *out = &self->source;
    fl_status status =
        fl_line_source_open(self, p->keep_empty ? &fl_container_all_lines : &fl_container_text_lines,
                            p->files, p->mix_splits, fill_line, environment, err);
    return status == FL_OK ? fl_schema_add(&self->source.schema, &environment->arena, "text",
                                           &(fl_type){ FL_STRING }, err)
                           : status;
}

const fl_def fl_source_text = {
    .role = FL_ROLE_SOURCE,
    .name = "text",
    .summary = "Read each line of UTF-8 files, plain, GZIP or Zstandard, as the column `text`.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATHS, text_params, files, .required = true, .min_count = 1,
                     .help = "Files or patterns. They are read in sorted order."),
            FL_PARAM(BOOL, text_params, keep_empty, .preset = "false",
                     .help = "Give empty lines as rows too."),
            FL_PARAM_MIX_SPLITS(text_params),
            { 0 },
        },
    .open = text_open,
    .detect = &(const fl_detector){ fl_text_claim, .refuses_mixed_splits = true },
};
