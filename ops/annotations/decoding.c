#include "ops/annotations/decoding.h"

#include "base/numbers.h"
#include "formats/codecs.h"
#include "ops/geometry/change.h"
#include "ops/view/orient.h"

static bool may_be_file(const fl_column *column)
{
    return column->annotation.kind == FL_MASK && column->type.rank < 2;
}

static fl_status bind_own_mask(const fl_binding *binding, fl_decoding *decoding, fl_error *err)
{
    const fl_column *mask = binding->in.columns;
    if (!fl_node_states(binding->node, "mode"))
        decoding->mode = FL_MODE_UNCHANGED;
    if ((!decoding->apply_exif && !decoding->min_size) ||
        fl_schema_slot(binding->row, mask->annotation.image) < 0)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_JOB,
        "the mask '%s' is turned and scaled with '%s'; give `apply_exif` and `min_size` only for that",
        mask->name, mask->annotation.image);
}

/* Labels are left out, as is all that stays as it is: a filter can then still read them without the image. */
static fl_status take_annotations(fl_annotated_decoding *self, fl_binding *binding,
                                  const fl_decoding *decoding, const fl_outlook *outlook, fl_error *err)
{
    const fl_schema *row = binding->row;
    const bool *are_upright = fl_node_value(binding->node, "upright_annotations");
    self->turns = fl_arena_new(&binding->environment->arena, (size_t)row->count, sizeof *self->turns);
    fl_status status = self->turns ? FL_OK : fl_fail_memory(err);
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        fl_column column = row->columns[slot];
        bool is_known = fl_annotates(&column, binding->in.columns->name);
        bool turns = is_known && decoding->apply_exif && !*are_upright;
        if (!is_known)
            column.annotation = decoding->min_size ? outlook->named[slot] : (fl_annotation){ 0 };
        if (!column.annotation.kind || column.annotation.kind == FL_BOX_LABELS ||
            !(turns || decoding->min_size || may_be_file(&column)))
            continue;
        self->turns[binding->in.count - 1] = turns;
        status = fl_bind_unnamed(binding, slot, column.annotation, err);
    }
    return status == FL_OK ? fl_list_followers(binding, &self->followers, err) : status;
}

static fl_status type_annotations(fl_annotated_decoding *self, fl_binding *binding, bool may_move,
                                  fl_error *err)
{
    const fl_extent unknown = { FL_ANY_SIZE, FL_ANY_SIZE };
    fl_status status = FL_OK;
    for (int i = 0; i < self->followers.count && status == FL_OK; i++) {
        fl_follower *follower = &self->followers.each[i];
        fl_column *column = &binding->out.columns[1 + i];
        follower->boxes = -1;
        if (may_be_file(column) && column->type.rank != FL_ANY_RANK)
            column->type = (fl_type){ FL_ANY_DTYPE, 3, { FL_ANY_SIZE, FL_ANY_SIZE, FL_ANY_SIZE } };
        if (may_move) {
            status = fl_at_planning(fl_check_follower(follower, &column->type, unknown, err));
            fl_type_follower(follower, unknown, &column->type);
        }
    }
    return status;
}

fl_status fl_bind_annotated_decoding(fl_annotated_decoding *self, fl_binding *binding, fl_decoding *decoding,
                                     fl_error *err)
{
    const fl_column *image = binding->in.columns;
    fl_outlook outlook;
    fl_status status = fl_look_ahead(binding, &outlook, err);
    if (status != FL_OK)
        return status;
    bool is_annotated =
        outlook.is_annotated || fl_annotation_left_out(binding->row, image->name, &binding->in);
    *self = (fl_annotated_decoding){
        .node = binding->node,
        .is_mask = outlook.is_mask || image->annotation.kind == FL_MASK,
        .refuses_turned = is_annotated && !fl_node_states(binding->node, "apply_exif"),
    };
    bool stays_whole = decoding->min_size && outlook.is_out_of_reach;
    decoding->min_size = stays_whole ? 0 : decoding->min_size;
    if (image->annotation.kind == FL_MASK)
        status = bind_own_mask(binding, decoding, err);
    const bool facts[] = { self->refuses_turned, stays_whole,
                           self->is_mask && decoding->mode != FL_MODE_UNCHANGED };
    if (facts[0] || facts[1] || facts[2])
        fl_hash_bytes(&binding->environment->refusals, facts, sizeof facts);
    /* An op that goes on to move the image takes the annotations itself. */
    if (status != FL_OK || binding->amends != FL_AMENDS_DECODE)
        return status;
    status = take_annotations(self, binding, decoding, &outlook, err);
    return status == FL_OK ? type_annotations(self, binding, decoding->apply_exif || decoding->min_size, err)
                           : status;
}

static fl_status decode_mask(const fl_annotated_decoding *self, const fl_decoding *image,
                             const fl_tensor *file, fl_tensor *out, fl_context *context)
{
    fl_decoding decoding = { FL_MODE_UNCHANGED, .max_pixels = image->max_pixels };
    fl_picture picture;
    fl_status status = fl_check_encoded(&file->type, &context->error);
    return status == FL_OK ? fl_view_decode(file, decoding, self->node, false, &picture, out, context)
                           : status;
}

/* This refusal and the next are no fault of the row, so `on_error` must not drop it for them. */
static fl_status fail_depth(int bits, fl_error *err)
{
    return fl_fail(err, FL_ERR_JOB,
                   "the mask has %d bits, and would lose its ids in 8; give decode `mode: unchanged`", bits);
}

static fl_status fail_turned(const fl_annotated_decoding *self, fl_error *err)
{
    return fl_fail(
        err, FL_ERR_JOB,
        "the photograph has an EXIF rotation, and nothing says which way up it was annotated; %sgive decode "
        "`apply_exif: false` if its annotations are for the stored pixels, or `apply_exif: true` and "
        "`upright_annotations: true` if they are for the upright image",
        fl_node_value(self->node, "apply_exif") ? "" : "use decode and random_resized_crop, and ");
}

/* From the upright image back to the stored one. */
static fl_warping turning(fl_orientation orientation, fl_extent stored)
{
    fl_affine swap =
        orientation.transposed ? (fl_affine){ .xy = 1, .yx = 1 } : (fl_affine){ .xx = 1, .yy = 1 };
    fl_affine reverse = { orientation.right_to_left ? -1 : 1,
                          0,
                          orientation.right_to_left ? (double)stored.width : 0,
                          0,
                          orientation.bottom_up ? -1 : 1,
                          orientation.bottom_up ? (double)stored.height : 0 };
    return (fl_warping){ fl_affine_then(&swap, &reverse), fl_oriented_extent(stored, orientation),
                         FL_NEAREST };
}

/* A JPEG is scaled in whole blocks, so the last of its stored rows and columns stand for pixels beyond its
 * edge. */
static fl_box scaled_region(const fl_picture *picture, fl_orientation applied, fl_extent stored)
{
    fl_box region = { 0, 0, picture->extent.height << picture->halvings,
                      picture->extent.width << picture->halvings };
    region.top = applied.bottom_up ? stored.height - region.height : 0;
    region.left = applied.right_to_left ? stored.width - region.width : 0;
    return applied.transposed ? (fl_box){ region.left, region.top, region.width, region.height } : region;
}

/* A quarter turn changes the image's proportions, which can give away boxes that were drawn on the upright
 * one. */
static fl_status check_way_up(const fl_follower *follower, const fl_tensor *boxes, fl_extent stored,
                              fl_context *context)
{
    double *values;
    fl_point reach = { 0 };
    fl_status status = fl_check_follower(follower, &boxes->type, stored, &context->error);
    if (status == FL_OK)
        status = fl_read_coordinates(*boxes, &values, context);
    for (int64_t i = 0; status == FL_OK && i < boxes->type.shape[0]; i++)
        reach = (fl_point){ FL_MAX(reach.x, values[i * FL_BOX_VALUES + 2] - 1),
                            FL_MAX(reach.y, values[i * FL_BOX_VALUES + 3] - 1) };
    double height = (double)stored.height, width = (double)stored.width;
    if (status != FL_OK || (reach.x <= width && reach.y <= height) || reach.x > height || reach.y > width)
        return status;
    return fl_fail(&context->error, FL_ERR_JOB,
                   "the boxes '%s' fit the upright photograph and not its stored pixels; give decode "
                   "`upright_annotations: true`",
                   follower->name);
}

static fl_status follow(const fl_annotated_decoding *self, int number, const fl_picture *picture,
                        fl_orientation applied, fl_extent stored, fl_tensor *annotation, fl_context *context)
{
    const fl_followers one = { 1, &self->followers.each[number] };
    fl_extent upright = fl_oriented_extent(stored, applied),
              size = fl_oriented_extent(picture->extent, applied);
    fl_status status = FL_OK;
    if (self->turns[number] && !fl_is_upright(applied)) {
        fl_warping warping = turning(applied, stored);
        const fl_tensor before = *annotation;
        *annotation = (fl_tensor){ 0 };
        if (one.each->annotation.kind == FL_BOXES)
            status = check_way_up(one.each, &before, stored, context);
        if (status == FL_OK)
            status = fl_move_followers(&(fl_change){ .warp = &warping, .keeping.keeps_all = true }, &one,
                                       stored, &before, annotation, context);
    }
    fl_box region = scaled_region(picture, applied, stored);
    fl_change scaling = { .crop = picture->halvings ? &region : NULL,
                          .border.mode = FL_BORDER_EDGE,
                          .resize = &size,
                          .filter = { FL_LINEAR },
                          .keeping.keeps_all = true };
    const fl_tensor before = *annotation;
    *annotation = (fl_tensor){ 0 };
    return status == FL_OK ? fl_move_followers(&scaling, &one, upright, &before, annotation, context)
                           : status;
}

fl_status fl_apply_annotated_decoding(const fl_annotated_decoding *self, const fl_decoding *decoding,
                                      const fl_picture *picture, const fl_tensor *in, fl_tensor *out,
                                      fl_context *context)
{
    if (self->refuses_turned && !fl_is_upright(picture->orientation))
        return fail_turned(self, &context->error);
    if (self->is_mask && decoding->mode != FL_MODE_UNCHANGED && picture->traits.bits > 8)
        return fail_depth(picture->traits.bits, &context->error);
    fl_extent stored = picture->extent;
    fl_orientation applied = decoding->apply_exif ? picture->orientation : (fl_orientation){ 0 };
    fl_status status = FL_OK;
    if (picture->halvings > 0 && self->followers.count > 0)
        status = fl_image_measure(in->data, in->size, &stored, &context->error);
    for (int i = 0; i < self->followers.count && status == FL_OK; i++) {
        const fl_follower *follower = &self->followers.each[i];
        const fl_tensor *given = &in[1 + i];
        bool is_file = follower->annotation.kind == FL_MASK && given->type.rank < 2 &&
                       !fl_follower_is_stacked(follower, &given->type, stored);
        out[1 + i] = is_file ? (fl_tensor){ 0 } : *given;
        if (is_file && (status = decode_mask(self, decoding, given, &out[1 + i], context)) != FL_OK)
            fl_error_prefix(&context->error, "the mask '%s'", follower->name);
        if (status == FL_OK && (decoding->apply_exif || decoding->min_size))
            status = follow(self, i, picture, applied, stored, &out[1 + i], context);
    }
    return status;
}
