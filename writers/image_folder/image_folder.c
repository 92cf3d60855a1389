/* The output: one image file for each row, in its class's folder. */
#include <string.h>

#include "writers/image_folder/names.h"

typedef struct folder_writer {
    fl_writer writer;
    fl_namer namer;
    fl_group images;
    int64_t last_index;
    int64_t rows; /* So far. */
} folder_writer;

static fl_status check_file(const fl_column *column, const fl_type *type, fl_error *err)
{
    bool is_bytes =
        (type->dtype == FL_U8 || type->dtype == FL_ANY_DTYPE) && (type->rank == 1 || type->rank < 0);
    if (is_bytes || (type->dtype == FL_STRING && type->rank <= 0))
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB, "the column '%s' is %s, and not a file's bytes; %s", column->name,
                   fl_type_text(type).text,
                   type->rank > 1 ? "end the stages with encode_jpeg or encode_png"
                                  : fl_advice("choose the image with `column`").message);
}

static fl_status write_image(folder_writer *self, int64_t part, const fl_row *row, const fl_tensor *image,
                             int64_t item, fl_error *err)
{
    const fl_writer *writer = &self->writer;
    bool in_sequence = writer->rows->positions == FL_ENDLESS;
    int64_t index = self->last_index = in_sequence ? self->last_index + 1 : part;
    const char *path;
    fl_status status = check_file(&writer->rows->schema.columns[self->namer.image_slot], &image->type, err);
    if (status == FL_OK)
        status = fl_namer_path(&self->namer, row, in_sequence ? self->rows : part, image, item, &path, err);
    if (status != FL_OK)
        return status;
    fl_draft draft = { 0 };
    status = fl_draft_open(&draft, writer->ledger, index, path, err);
    if (status == FL_OK)
        status = fl_draft_write_at(&draft, image->data, image->size, 0, err);
    if (status == FL_OK)
        status = fl_draft_commit(&draft, 0, err);
    fl_draft_discard(&draft);
    if (status != FL_ERR_DATA)
        return status;
    return fl_refuse_row(row, err,
                         "'%s%s' exists already; if two rows have that name, set `numbered: true`%s",
                         fl_location_prefix(&writer->location).message, path,
                         writer->ledger->request.force ? "" : ", and otherwise overwrite it with --force");
}

static fl_status folder_write(fl_writer *writer, int64_t part, const fl_row *row, fl_error *err)
{
    folder_writer *self = (folder_writer *)writer;
    const fl_group *images = &self->images;
    const fl_tensor *values = &row->columns[images->values];
    const int64_t *starts = images->depth > 0 ? row->columns[images->offsets[0]].data : NULL;
    int64_t count = fl_group_is_null(images, row->columns) ? 0
                    : starts                               ? fl_group_count(images, row->columns, 1)
                                                           : 1;
    fl_status status = FL_OK;
    for (int64_t i = 0; i < count && status == FL_OK; i++) {
        const fl_tensor image = starts ? fl_tensor_span(values, starts[i], starts[i + 1]) : *values;
        status = write_image(self, part, row, &image, starts ? i : -1, err);
    }
    self->rows++;
    return status;
}

/* A part with no file had its row skipped. The ledger must say so, or the output would never be whole. */
static fl_status folder_close(fl_writer *writer, int64_t part, fl_error *err)
{
    if (writer->rows->positions == FL_ENDLESS || part == ((folder_writer *)writer)->last_index)
        return FL_OK;
    return fl_leave_out(writer->ledger, part, err);
}

/* A class with no rows still gets its folder, or the labels after it would shift when they are read. */
static fl_status folder_finish(fl_writer *writer, uint64_t notes, fl_error *err)
{
    folder_writer *self = (folder_writer *)writer;
    for (int i = 0; self->namer.names_labels && i < writer->rows->class_count; i++) {
        const char *class = writer->rows->classes[i];
        /* JSON has escaped a name that is not UTF-8, and its folder has the true one. */
        if (!class || strstr(class, "\\x"))
            continue;
        const char *name = fl_plain_name(class, strlen(class), &self->namer.scratch);
        if (!name)
            return fl_fail_memory(err);
        fl_status status = writer->ledger->site->make_folder(writer->ledger, name, err);
        if (status != FL_OK)
            return status;
    }
    return fl_site_wait(writer->ledger, FL_ALL_SENT, -1, err);
}

static void folder_stop(fl_writer *writer)
{
    fl_arena_free(&((folder_writer *)writer)->namer.scratch);
}

static fl_status folder_create(const void *params, const fl_rows *rows, fl_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { NULL, folder_write, folder_close, folder_finish, folder_stop };
    const fl_folder_output_params *p = params;
    folder_writer *self = fl_arena_new(&rows->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_status status = fl_namer_init(&self->namer, p, rows, err);
    if (status != FL_OK)
        return status;
    const fl_column *image = &rows->schema.columns[self->namer.image_slot];
    if (rows->is_batched && !rows->is_ragged[self->namer.image_slot])
        return fl_fail(err, FL_ERR_JOB,
                       "it writes one image at a time; remove the batch, or list '%s' under its `ragged`",
                       image->name);
    self->images = fl_schema_group(&rows->schema, self->namer.image_slot);
    bool in_sequence = rows->positions == FL_ENDLESS || rows->is_batched || self->images.depth > 0;
    self->writer = (fl_writer){ &methods,
                                rows,
                                { p->path, FL_FOLDER_LEDGER_NAME },
                                .parts = in_sequence ? 1 : rows->positions,
                                .files_per_part = in_sequence ? FL_ENDLESS : 1,
                                .needs_sequence = in_sequence };
    self->last_index = -1;
    *out = &self->writer;
    return check_file(image, &image->type, err);
}

const fl_def fl_output_image_folder = {
    .role = FL_ROLE_OUTPUT,
    .name = "image_folder",
    .summary = "Write each row's encoded image as FOLDER/CLASS/NAME, under its original name if it has one.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, fl_folder_output_params, path, .required = true, .help = "The folder."),
            FL_PARAM(TEXT, fl_folder_output_params, column,
                     .help = "The file's bytes. By default 'image', 'image/encoded', or the first column of "
                             "images."),
            FL_PARAM(TEXT, fl_folder_output_params, class_column,
                     .help = "A text or a label. By default 'image/class/synset', 'image/class/text', "
                             "'class_name', 'label', 'image/class/label' or 'cls'."),
            FL_PARAM(TEXT, fl_folder_output_params, name_column,
                     .help =
                         "The file's name. By default 'image/filename', 'file_name', 'filename', the name "
                         "in the source, 'path', or the row's position."),
            FL_PARAM(BOOL, fl_folder_output_params, numbered, .preset = "false",
                     .help = "Name each file by its row's position, as when several come from one image."),
            FL_PARAM(TEXT, fl_folder_output_params, extension,
                     .help = "Replace each name's extension, as after encoding in another format."),
            { 0 },
        },
    .encodes = true,
    .create = folder_create,
};
