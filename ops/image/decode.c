#include "ops/image/decode.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/codecs.h"
#include "formats/jpeg_check.h"
#include "ops/array/shapes.h"
#include "ops/view/amend.h"

/* A job that writes loses transparency or orientation only if it states `mode` or `apply_exif`. */
static void choose_refusals(fl_decoder *self, fl_environment *environment)
{
    if (environment->writing == FL_WRITES_NOTHING)
        return;
    bool writes_images = environment->writing == FL_WRITES_IMAGES;
    self->refuses_damage = true;
    self->refuses_flattening = writes_images && !fl_node_states(self->node, "mode");
    self->refuses_turning = writes_images && !fl_node_states(self->node, "apply_exif");
    fl_hash_number(&environment->refusals, self->refuses_flattening);
    fl_hash_number(&environment->refusals, self->refuses_turning);
}

/* As a mask is once its image has been. */
static bool is_decoded_mask(const fl_decoder *self, const fl_type *type)
{
    return self->annotated.is_mask && self->decoding.mode == FL_MODE_UNCHANGED && type->rank == 3;
}

fl_status fl_bind_decoding(fl_decoder *self, fl_binding *binding, fl_decoding decoding, fl_extent size,
                           fl_error *err)
{
    *self = (fl_decoder){ binding->node, decoding };
    choose_refusals(self, binding->environment);
    fl_column *column = binding->out.columns;
    column->type = (fl_type){ FL_U8, 3, { size.height, size.width, FL_RGB_CHANNELS } };
    column->pixels = (fl_pixel_facts){ .original = decoding.apply_exif ? NULL : &self->original };
    /* No annotation can say which image of a list it is for. */
    fl_status status = binding->in.count > 1
                           ? FL_OK
                           : fl_bind_annotated_decoding(&self->annotated, binding, &self->decoding, err);
    if (status == FL_OK)
        status = fl_loss_watch_begin(&self->losses, binding, self->decoding, err);
    if (status != FL_OK || is_decoded_mask(self, &binding->in.columns->type))
        return status;
    return fl_at_planning(fl_check_encoded(&binding->in.columns[0].type, err));
}

/* Written out, the wrong pixels of a damaged JPEG could never again be told from sound ones. */
static fl_status check_sound(const fl_tensor *file, fl_error *err)
{
    fl_image_format format;
    fl_error remark;
    fl_status status = fl_image_format_of(file->data, file->size, &format, err);
    return status == FL_OK && format == FL_IMAGE_JPEG ? fl_jpeg_check(file->data, file->size, &remark, err)
                                                      : status;
}

/* This refusal and the next are no fault of the row, so `on_error` must not drop it for them. */
static fl_status check_flat(const fl_decoder *self, const fl_tensor *file, fl_context *context)
{
    const char *what;
    fl_status status = fl_image_beyond_rgb(file->data, file->size, self->decoding, &context->scratch, &what,
                                           &context->error);
    if (status != FL_OK || !what)
        return status;
    return fl_fail(
        &context->error, FL_ERR_JOB,
        "the image has %s, which the output would lose; to accept that, give decode `mode: rgb`, as "
        "`convert --rgb` does, and otherwise copy the file as it is, or use `mode: unchanged` and encode_png",
        what);
}

static fl_status hold_orientation(const fl_decoder *self, fl_orientation orientation, fl_context *context)
{
    if (self->refuses_turning && self->original.is_lost && !fl_is_upright(orientation))
        return fl_fail(
            &context->error, FL_ERR_JOB,
            "the output would lose the photograph's EXIF orientation; give decode `apply_exif: true` "
            "to set it upright, or `apply_exif: false` if its masks or boxes are for the stored pixels");
    fl_orientation *held = fl_held_orientation(&self->original, context);
    if (!held)
        return fl_fail_memory(&context->error);
    *held = orientation;
    return FL_OK;
}

fl_status fl_apply_decoding(const fl_decoder *self, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    bool holds = self->original.is_encoded || (self->refuses_turning && self->original.is_lost);
    if (is_decoded_mask(self, &in->type)) {
        *out = *in;
        return FL_OK;
    }
    const fl_annotated_decoding *annotated = &self->annotated;
    bool has_annotations = annotated->refuses_turned || annotated->is_mask || annotated->followers.count > 0;
    fl_picture picture;
    fl_status status = fl_check_encoded(&in->type, &context->error);
    if (status == FL_OK)
        status =
            fl_view_decode(in, self->decoding, self->node, holds || has_annotations, &picture, out, context);
    if (status == FL_OK && has_annotations)
        status = fl_apply_annotated_decoding(annotated, &self->decoding, &picture, in, out, context);
    if (status == FL_OK && self->refuses_damage)
        status = check_sound(in, &context->error);
    if (status == FL_OK && self->refuses_flattening)
        status = check_flat(self, in, context);
    if (status == FL_OK)
        fl_loss_watch_note(&self->losses, picture.traits, context);
    return status == FL_OK && holds ? hold_orientation(self, picture.orientation, context) : status;
}

typedef struct decode_params {
    int mode;
    bool apply_exif;
    int64_t min_size, max_pixels;
    bool as_pillow;
    fl_ints background;
    bool upright_annotations;
} decode_params;

typedef struct decode {
    fl_decoder decoder;
    fl_group group;
    uint8_t background[FL_RGB_CHANNELS];
    fl_type image; /* Stands in for the first image of an empty list. */
} decode;

/* A list of files gives [N, H, W, C], and a list of lists one more dimension. */
static fl_status type_of_list(const decode *self, const fl_tensor *in, const fl_type *image, fl_type *out,
                              fl_error *err)
{
    *out = (fl_type){ image->dtype, 4, { 0, image->shape[0], image->shape[1], image->shape[2] } };
    return fl_dense_type(&self->group, in, self->group.depth - 1, out, err);
}

static fl_status choose_background(decode *self, fl_ints given, fl_decoding *decoding, fl_error *err)
{
    if (given.count == 0)
        return FL_OK;
    if (given.count == 2)
        return fl_fail(err, FL_ERR_JOB, "`background` is one number, or three for red, green and blue");
    if (decoding->mode == FL_MODE_UNCHANGED)
        return fl_fail(err, FL_ERR_JOB, "`mode: unchanged` keeps transparency, so leave out `background`");
    for (int i = 0; i < FL_RGB_CHANNELS; i++)
        self->background[i] = (uint8_t)given.values[i % given.count];
    decoding->background = self->background;
    return FL_OK;
}

static fl_status decode_bind(const void *params, fl_binding *binding, fl_error *err)
{
    const decode_params *p = params;
    fl_decoding decoding = { (fl_pixel_mode)p->mode, p->apply_exif, p->min_size, p->max_pixels,
                             p->as_pillow };
    decode *self = binding->own;
    if (p->upright_annotations && !p->apply_exif)
        return fl_fail(err, FL_ERR_JOB,
                       "with `upright_annotations` the image must be upright too; add `apply_exif: true`");
    fl_status status = fl_bind_lists(binding, &self->group, err);
    if (status == FL_OK)
        status = choose_background(self, p->background, &decoding, err);
    if (status == FL_OK)
        status =
            fl_bind_decoding(&self->decoder, binding, decoding, (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE }, err);
    fl_type *type = &binding->out.columns[0].type;
    if (p->mode == FL_MODE_GRAY)
        type->shape[2] = 1;
    else if (self->decoder.decoding.mode == FL_MODE_UNCHANGED)
        *type = (fl_type){ FL_ANY_DTYPE, 3, { FL_ANY_SIZE, FL_ANY_SIZE, FL_ANY_SIZE } };
    if (status != FL_OK || self->group.depth == 0)
        return status;
    self->image = (fl_type){ FL_U8, 3, { 0, 0, FL_MAX(type->shape[2], 0) } };
    fl_column_lose_original(binding->out.columns);
    const fl_type image = *type;
    return fl_at_planning(type_of_list(self, NULL, &image, type, err));
}

/* The first image gives the shape. */
static fl_status begin_list(const decode *self, const fl_tensor *in, const fl_type *image, fl_tensor *out,
                            fl_context *context)
{
    fl_type type;
    fl_status status = type_of_list(self, in, image, &type, &context->error);
    if (status == FL_OK)
        status = fl_check_growth(&in->type, &type, &context->error);
    return status == FL_OK ? fl_output(context, out, &type) : status;
}

static fl_status decode_list(const decode *self, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_error *err = &context->error;
    fl_type first = self->image, whole;
    fl_status status = type_of_list(self, in, &first, &whole, err);
    if (status != FL_OK)
        return status;
    int64_t count = fl_group_count(&self->group, in, 1);
    whole.rank -= first.rank;
    if (fl_type_elements(&whole) != (size_t)count)
        return fl_fail(err, FL_ERR_DATA,
                       "its lists hold unequal numbers of images; decode them in a function");
    const int64_t *starts = in[self->group.offsets[0]].data;
    for (int64_t i = 0; i < count && status == FL_OK; i++) {
        fl_tensor file = fl_tensor_span(in, starts[i], starts[i + 1]), image = { 0 };
        status = fl_apply_decoding(&self->decoder, &file, &image, context);
        if (status == FL_OK)
            status = fl_view_settle(&image, context);
        first = i == 0 ? image.type : first;
        if (status == FL_OK && i == 0)
            status = begin_list(self, in, &first, out, context);
        if (status == FL_OK && !fl_type_equal(&image.type, &first))
            status = fl_fail(err, FL_ERR_DATA, "it is %s, and the first is %s; decode them in a function",
                             fl_type_text(&image.type).text, fl_type_text(&first).text);
        if (status == FL_OK)
            memcpy((char *)out->data + (size_t)i * image.size, image.data, image.size);
        else
            fl_error_prefix(err, "image %" PRId64 " of the list", i);
    }
    return count == 0 ? begin_list(self, in, &first, out, context) : status;
}

static fl_status decode_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const decode *self = state;
    return self->group.depth > 0 ? decode_list(self, in, out, context)
                                 : fl_apply_decoding(&self->decoder, in, out, context);
}

static const char *const mode_names[] = { "rgb", "gray", "unchanged", NULL };

static const fl_param decode_table[] = {
    FL_PARAM(CHOICE, decode_params, mode, .preset = "rgb", .choices = mode_names,
             .help =
                 "rgb and gray give uint8 with 3 channels or 1. unchanged suits masks: it keeps the file's "
                 "channels, a palette's indices, and the type of its samples, such as uint16 or float32."),
    FL_PARAM(BOOL, decode_params, apply_exif, .preset = "false",
             .help = "Turn the image upright as its EXIF orientation says, as OpenCV does."),
    FL_PARAM(INT, decode_params, min_size, .preset = "0", .max = FL_MAX_IMAGE_SIDE,
             .help = "Decode a large JPEG at 1/2, 1/4 or 1/8 of its size, as long as both sides keep this "
                     "many pixels. "
                     "It is much faster, and gives the pixels of Pillow's draft. 0 never scales."),
    FL_PARAM(INT, decode_params, max_pixels, .preset = "268435456", .min = 1, .max = FL_MAX_IMAGE_PIXELS,
             .only_refuses = true,
             .help = "A file with more pixels than this is a bad row, and costs no memory or time."),
    FL_PARAM(BOOL, decode_params, as_pillow, .preset = "false", .is_addition = true,
             .help = "A file that Pillow would clip or refuse, such as 16-bit grey or a JPEG without its end "
                     "marker, is a bad row."),
    FL_PARAM(INTS, decode_params, background, .max = UINT8_MAX, .max_count = FL_RGB_CHANNELS,
             .is_addition = true,
             .help = "The colour to put a transparent image on, as 255 or [R, G, B]. Without it, alpha is "
                     "dropped and the colours under it show."),
    FL_PARAM(BOOL, decode_params, upright_annotations, .preset = "false", .is_addition = true,
             .help = "With `apply_exif`: the image's annotations were drawn on the upright photograph, so "
                     "they do not turn with it."),
    { 0 },
};

const fl_def fl_op_decode = {
    .name = "decode",
    .summary = "Decode a JPEG, PNG, WebP, TIFF, BMP, GIF or PNM to [H, W, C]: by default uint8 RGB, as "
               "stored. A list of files gives [N, H, W, C].",
    .matches = "Pillow's convert to RGB or L, and its exif_transpose and alpha_composite, exactly; but "
               "16-bit samples keep their "
               "high byte",
    .version = 1,
    .params = decode_table,
    .state_size = sizeof(decode),
    .bind = decode_bind,
    .apply = decode_apply,
    .amends = FL_AMENDS_DECODE,
    .library_versions = fl_image_codec_versions,
};
