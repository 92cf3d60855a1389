/* The file of annotations, from any store. */
#include <limits.h>

#include "readers/coco/coco.h"

typedef struct input {
    fl_path path;
    fl_file file;
    fl_stamp stamp;
    fl_status status;
    fl_error cause;
} input;

static bool read_piece(void *context, void *bytes, size_t size, uint64_t offset, size_t *got)
{
    input *in = context;
    fl_read piece = { bytes, offset, FL_MIN(size, (uint64_t)in->stamp.size - offset), .wants_stamp = true };
    if (in->path.environment->cancelled)
        in->status = fl_fail(&in->cause, FL_ERR_CANCELLED, "the job was cancelled");
    else if (in->status == FL_OK && piece.size > 0)
        in->status = fl_file_read(in->path, in->file, &piece, &in->cause);
    if (in->status == FL_OK && piece.size > 0 &&
        (piece.stamp.size != in->stamp.size || piece.stamp.version.content != in->stamp.version.content))
        in->status = fl_fail(&in->cause, FL_ERR_IO, "it changed while it was read; start the job again");
    *got = piece.got;
    return in->status == FL_OK;
}

static fl_status parse_file(input *in, fl_coco_wishes wishes, fl_coco *coco, fl_error *err)
{
    fl_object_info info;
    fl_status status = fl_stat(in->path, &info, err);
    if (status == FL_OK && info.kind != FL_OBJECT_FILE)
        return fl_fail(err, FL_ERR_IO, "it is no plain file; `annotations` is COCO's JSON file");
    in->stamp = info.stamp;
    if (status == FL_OK)
        status = fl_file_open(in->path, &in->file, err);
    if (status == FL_OK)
        status =
            fl_coco_parse((fl_byte_input){ read_piece, in }, wishes, &in->path.environment->arena, coco, err);
    fl_file_close(&in->file);
    return in->status == FL_OK ? status : fl_fail_with(err, in->status, &in->cause);
}

fl_status fl_coco_load(const char *path, fl_coco_wishes wishes, fl_environment *environment, fl_coco **coco,
                       fl_listed_file *file, fl_error *err)
{
    if (!(*coco = fl_arena_new(&environment->arena, 1, sizeof **coco)))
        return fl_fail_memory(err);
    char real[PATH_MAX];
    input in = { { environment, path } };
    fl_status status = parse_file(&in, wishes, *coco, err);
    if (status == FL_OK && file && (status = fl_real_name(in.path.name, real, err)) == FL_OK) {
        *file = (fl_listed_file){ fl_arena_printf(&environment->arena, "%s", real), in.stamp };
        status = file->path ? FL_OK : fl_fail_memory(err);
    }
    return fl_cannot("read the annotations", path, status, err);
}
