/* Four images meet at a random point, each with one corner. What reaches past the output's edge is cut off.
 */
#include <string.h>

#include "base/numbers.h"
#include "model/regroup.h"
#include "model/source.h"
#include "ops/geometry/change.h"
#include "ops/image/parameters.h"

enum {
    TILES = 4
};

typedef struct mosaic_params {
    fl_ints size;
    fl_floats center;
    fl_ints fill_value;
    const char *column;
} mosaic_params;

/* It takes the image and its annotations as a geometric op would. */
typedef struct mosaic {
    const mosaic_params *params;
    fl_binding binding;
    fl_followers followers;
} mosaic;

typedef struct tile {
    fl_box canvas;         /* The output, from the image's top left corner. */
    fl_box shown;          /* The part of the output that the image covers. */
    fl_tensor *in, *moved; /* The image and its followers; and those on the canvas, each alone. */
} tile;

static void place_tile(tile *self, int corner, fl_extent size, fl_extent centre)
{
    fl_extent image = fl_extent_of(&self->in->type);
    int64_t top = centre.height - (corner < 2 ? image.height : 0),
            left = centre.width - (corner % 2 ? 0 : image.width);
    self->canvas = (fl_box){ -top, -left, size.height, size.width };
    self->shown = (fl_box){ FL_MAX(top, 0), FL_MAX(left, 0) };
    self->shown.height = FL_MIN(top + image.height, size.height) - self->shown.top;
    self->shown.width = FL_MIN(left + image.width, size.width) - self->shown.left;
}

static fl_status move_tile(const mosaic *self, tile *one, fl_context *context)
{
    fl_status status = fl_check_fill(self->params->fill_value, &one->in->type, &context->error);
    if (status == FL_OK)
        status = fl_move_followers(&(fl_change){ .crop = &one->canvas }, &self->followers,
                                   fl_extent_of(&one->in->type), one->in + 1, one->moved + 1, context);
    return status;
}

static fl_status fail_unlike(const mosaic *self, int input, const fl_type *first, const fl_type *other,
                             fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA,
                   "column '%s' is %s in one of its rows but %s in another; make the rows agree first",
                   self->binding.in.columns[input].name, fl_type_text(first).text, fl_type_text(other).text);
}

/* The image, or a mask of the whole of it. */
static fl_status paste(const mosaic *self, const tile *tiles, int input, fl_ints fill, fl_tensor *out,
                       fl_context *context)
{
    const fl_type *first = &tiles->in[input].type;
    fl_type type = *first;
    type.shape[0] = tiles->canvas.height;
    type.shape[1] = tiles->canvas.width;
    const void *filled = fl_filled_row(fill, &type, &context->scratch);
    fl_status status = filled ? fl_output(context, out, &type) : fl_fail_memory(&context->error);
    size_t pixel_size = (size_t)fl_channels_of(&type) * fl_dtype_size(type.dtype),
           stride = (size_t)type.shape[1] * pixel_size;
    for (size_t at = 0; status == FL_OK && at < out->size; at += stride)
        memcpy((char *)out->data + at, filled, stride);
    for (const tile *one = tiles; one < tiles + TILES && status == FL_OK; one++) {
        const fl_tensor *image = &one->in[input];
        if (image->type.dtype != type.dtype || image->type.rank != type.rank ||
            fl_channels_of(&image->type) != fl_channels_of(&type))
            return fail_unlike(self, input, first, &image->type, &context->error);
        for (int64_t y = one->shown.top; y < one->shown.top + one->shown.height; y++) {
            int64_t from = (y + one->canvas.top) * image->type.shape[1] + one->shown.left + one->canvas.left;
            memcpy((char *)out->data + (size_t)y * stride + (size_t)one->shown.left * pixel_size,
                   (const char *)image->data + (size_t)from * pixel_size,
                   (size_t)one->shown.width * pixel_size);
        }
    }
    return status;
}

/* A tile with no object has no say in the type. */
static fl_status measure_objects(const mosaic *self, const tile *tiles, int input, fl_type *type,
                                 fl_error *err)
{
    *type = tiles->moved[input].type;
    for (const tile *one = tiles + 1; one < tiles + TILES; one++) {
        fl_type more = one->moved[input].type;
        int64_t count = type->shape[0] + more.shape[0];
        if (type->shape[0] == 0 && (more.shape[0] > 0 || more.rank > type->rank))
            *type = more;
        if (more.shape[0] == 0)
            continue;
        type->item_size = more.item_size = FL_MAX(type->item_size, more.item_size);
        type->shape[0] = more.shape[0] = count;
        if (!fl_type_equal(type, &more))
            return fail_unlike(self, input, type, &more, err);
    }
    return FL_OK;
}

/* Strings of different widths are padded to the widest. */
static void copy_objects(fl_tensor *part, const fl_tensor *objects)
{
    size_t width = fl_type_item_size(&part->type), own = fl_type_item_size(&objects->type);
    if (width == own) {
        memcpy(part->data, objects->data, part->size);
        return;
    }
    memset(part->data, 0, part->size);
    for (size_t i = 0; i < fl_type_elements(&part->type); i++)
        memcpy((char *)part->data + i * width, (const char *)objects->data + i * own, own);
}

static fl_status join(const mosaic *self, const tile *tiles, int input, fl_tensor *out, fl_context *context)
{
    fl_type type;
    fl_status status = measure_objects(self, tiles, input, &type, &context->error);
    if (status == FL_OK)
        status = fl_output(context, out, &type);
    int64_t done = 0;
    for (const tile *one = tiles; one < tiles + TILES && status == FL_OK; one++) {
        const fl_tensor *objects = &one->moved[input];
        fl_tensor part = fl_tensor_span(out, done, done + objects->type.shape[0]);
        done += objects->type.shape[0];
        if (part.size > 0 && objects->view)
            status = fl_view_render(objects, &part, context);
        else if (part.size > 0)
            copy_objects(&part, objects);
    }
    return status;
}

/* Such columns have no first dimension that counts objects. */
static fl_status check_joinable(const fl_follower *follower, const fl_type *type, fl_error *err)
{
    if (follower->annotation.kind == FL_KEYPOINTS && type->rank == 2 && type->shape[0] != 0)
        return fl_fail(
            err, FL_ERR_JOB,
            "the keypoints '%s' are those of one object; make them [1, K, 2 or 3] with expand_dims first",
            follower->name);
    if (follower->may_hold_objects)
        return fl_fail(err, FL_ERR_JOB,
                       "'%s' may hold one mask or one for each box; list it under annotate's `masks` or "
                       "`instance_masks` first",
                       follower->name);
    return FL_OK;
}

static int64_t draw_centre(fl_random *random, fl_floats range, int64_t length)
{
    return (int64_t)(fl_random_between(random, FL_ENDS(range)) * (double)length);
}

static fl_status lay_tiles(const mosaic *self, const fl_bundle *bundle, tile *tiles, fl_context *context)
{
    const fl_binding *binding = &self->binding;
    size_t inputs = (size_t)binding->in.count;
    fl_extent size = fl_size_given(self->params->size), centre;
    centre.height = draw_centre(&context->random, self->params->center, size.height);
    centre.width = draw_centre(&context->random, self->params->center, size.width);
    int64_t own_corner = fl_random_below(&context->random, TILES);
    for (int corner = 0; corner < TILES; corner++) {
        const fl_row *row = &bundle->rows[(corner + TILES - own_corner) % TILES];
        tile *one = &tiles[corner];
        if (!(one->in = fl_arena_new(&context->scratch, 2 * inputs, sizeof *one->in)))
            return fl_fail_memory(&context->error);
        one->moved = one->in + inputs;
        fl_status status = FL_OK;
        for (size_t i = 0; i < inputs && status == FL_OK; i++) {
            one->in[i] = row->columns[binding->slots[i]];
            status = fl_refuse_opaque(binding->in.columns[i].name, &one->in[i].type, &context->error);
            if (status == FL_OK)
                status =
                    i == 0 ? fl_check_image(&one->in->type, &context->error)
                           : check_joinable(&self->followers.each[i - 1], &one->in[i].type, &context->error);
        }
        if (status == FL_OK) {
            place_tile(one, corner, size, centre);
            status = move_tile(self, one, context);
        }
        if (status != FL_OK) {
            fl_error_prefix(&context->error, "%s", fl_node_mention(binding->node).message);
            fl_row_blame(row, &context->error);
            return status;
        }
    }
    return FL_OK;
}

static fl_status mosaic_assemble(const void *state, const fl_bundle *bundle, fl_tensor *out,
                                 fl_context *context)
{
    const mosaic *self = state;
    const fl_binding *binding = &self->binding;
    tile tiles[TILES];
    fl_status status = lay_tiles(self, bundle, tiles, context);
    if (status != FL_OK)
        return status;
    for (int slot = 0; slot < bundle->rows->count && status == FL_OK; slot++) {
        int input = 0;
        while (input < binding->in.count && binding->slots[input] != slot)
            input++;
        const fl_annotation *annotation =
            input > 0 && input < binding->in.count ? &self->followers.each[input - 1].annotation : NULL;
        if (input == 0)
            status = paste(self, tiles, input, self->params->fill_value, &out[slot], context);
        else if (!annotation)
            out[slot] = bundle->rows->columns[slot];
        else if (annotation->kind == FL_MASK)
            status = paste(self, tiles, input, (fl_ints){ 1, &annotation->fill }, &out[slot], context);
        else
            status = join(self, tiles, input, &out[slot], context);
    }
    if (status != FL_OK) {
        fl_error_prefix(&context->error, "%s", fl_node_mention(binding->node).message);
        fl_row_blame(bundle->rows, &context->error);
    }
    return status;
}

static fl_status mosaic_bind(const void *given, fl_regrouping *how, fl_error *err)
{
    const mosaic_params *params = given;
    fl_arena *arena = &how->environment->arena;
    mosaic *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (mosaic){ params,
                      { how->node, how->environment, .row = &how->in, .in.batch_rank = how->in.batch_rank } };
    fl_binding *binding = &self->binding;
    fl_extent size = fl_size_given(params->size);
    fl_status status = fl_bind_input(binding, params->column ? params->column : how->in.columns->name, err);
    if (status == FL_OK)
        status = fl_bind_image(binding, size, err);
    if (status == FL_OK)
        status = fl_bind_fill(binding, params->fill_value, err);
    if (status == FL_OK)
        status = fl_bind_followers(binding, size, &self->followers, err);
    for (int i = 0; i < binding->out.count && status == FL_OK; i++) {
        fl_column *column = &how->out.columns[binding->slots[i]];
        *column = binding->out.columns[i];
        if (i > 0)
            status = check_joinable(&self->followers.each[i - 1], &column->type, err);
        if (i > 0 && column->annotation.kind != FL_MASK && column->type.rank > 0)
            column->type.shape[0] = FL_ANY_SIZE;
        fl_lineage lineage = { .is_bulky = true, .is_random = true };
        fl_lineage_join(&lineage, column->lineage);
        if (status == FL_OK)
            status = fl_column_set_lineage(column, lineage, arena, err);
    }
    how->state = self;
    how->partners = TILES - 1;
    how->assemble = mosaic_assemble;
    return status;
}

static const fl_param mosaic_table[] = {
    FL_SIZE_PARAM(mosaic_params,
                  "Of the output: [height, width], or one number for a square. Images are not scaled."),
    FL_PARAM(FLOATS, mosaic_params, center, .is_range = true, .preset = "[0.25, 0.75]", .min = 0, .max = 1,
             .min_count = 2, .max_count = 2,
             .help = "The range of the point where they meet, as a share of the height and of the width."),
    FL_FILL_PARAM(mosaic_params,
                  "For the area that they leave bare: one value, or one for each channel. YOLO uses 114."),
    FL_PARAM(TEXT, mosaic_params, column, .help = "The image's column; by default the first."),
    { 0 },
};

const fl_def fl_stage_mosaic = {
    .role = FL_ROLE_REGROUP,
    .name = "mosaic",
    .summary =
        "Put each image together with three others, drawn from the 64 rows on either side, and join their "
        "annotations, as YOLO does. The row keeps its other columns.",
    .version = 1,
    .params = mosaic_table,
    .random = true,
    .regroup = mosaic_bind,
};
