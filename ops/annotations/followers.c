#include "ops/annotations/followers.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/annotations/boxes.h"
#include "ops/annotations/keypoints.h"
#include "ops/view/view.h"

static bool sizes_differ(int64_t a, int64_t b)
{
    return a != b && a != FL_ANY_SIZE && b != FL_ANY_SIZE;
}

static bool has_size(const int64_t *sides, fl_extent image)
{
    return !sizes_differ(sides[0], image.height) && !sizes_differ(sides[1], image.width);
}

static bool can_hold(fl_dtype dtype, int64_t value)
{
    if (dtype == FL_ANY_DTYPE)
        return true;
    int64_t stored, restored;
    fl_cast(&stored, dtype, &value, FL_I64, 1);
    fl_cast(&restored, FL_I64, &stored, dtype, 1);
    return restored == value;
}

static fl_status fail_size(const int64_t *sides, fl_extent image, fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA,
                   "it has height %" PRId64 " and width %" PRId64 ", but its image has height %" PRId64
                   " and width %" PRId64
                   "; check that the two belong together, and annotate it before any step that moves either",
                   sides[0], sides[1], image.height, image.width);
}

/* A program may give any empty array for an image with no object. */
static bool has_no_objects(const fl_type *type)
{
    return type->rank >= 1 && type->shape[0] == 0;
}

static fl_status check_stacked(const fl_type *type, fl_extent image, fl_error *err)
{
    if (type->rank == FL_ANY_RANK || (has_no_objects(type) && type->dtype != FL_STRING))
        return FL_OK;
    if (type->rank != 3 || type->dtype == FL_STRING)
        return fl_fail(err, FL_ERR_DATA,
                       "expected numbers as [N, H, W], got %s; list a single mask under `masks`",
                       fl_type_text(type).text);
    if (has_size(type->shape + 1, image))
        return FL_OK;
    return has_size(type->shape, image)
               ? fl_fail(err, FL_ERR_DATA,
                         "expected [N, H, W], got %s; add `transpose: [2, 0, 1]` for it first",
                         fl_type_text(type).text)
               : fail_size(type->shape + 1, image, err);
}

static fl_status check_mask(const fl_follower *follower, const fl_type *mask, fl_extent image, fl_error *err)
{
    if (mask->rank == 0 || mask->rank == 1)
        return fl_fail(err, FL_ERR_DATA,
                       "expected [H, W] or [H, W, C], got %s; decode it first, with its `column` and "
                       "`mode: unchanged`",
                       fl_type_text(mask).text);
    bool is_empty = mask->rank == 3 && mask->shape[2] == 0;
    fl_status status = is_empty ? fl_check_numbers(mask, err) : fl_check_image_any_layout(mask, err);
    if (status != FL_OK)
        return status;
    if (mask->rank == 3 && !has_size(mask->shape, image) && has_size(mask->shape + 1, image))
        return fl_fail(err, FL_ERR_DATA,
                       "expected [H, W, C], got %s; list it under annotate's `instance_masks`, or move its "
                       "channels last",
                       fl_type_text(mask).text);
    if (mask->rank >= 2 && !has_size(mask->shape, image))
        return fail_size(mask->shape, image, err);
    if (!can_hold(mask->dtype, follower->annotation.fill))
        return fl_fail(err, FL_ERR_DATA,
                       "%s cannot hold the `mask_fill` of %" PRId64
                       "; choose another, or add type_cast first",
                       fl_dtype_name(mask->dtype), follower->annotation.fill);
    return FL_OK;
}

bool fl_follower_is_stacked(const fl_follower *follower, const fl_type *type, fl_extent image)
{
    if (!follower->may_hold_objects)
        return follower->annotation.kind == FL_INSTANCE_MASKS;
    return has_no_objects(type) ||
           (type->rank == 3 && !has_size(type->shape, image) && has_size(type->shape + 1, image));
}

bool fl_follower_has_channels_for(const fl_follower *follower, const fl_type *type, int64_t boxes)
{
    return follower->may_hold_objects && type->rank == 3 && type->shape[2] == boxes;
}

fl_status fl_check_follower(const fl_follower *follower, const fl_type *type, fl_extent image, fl_error *err)
{
    fl_annotation_kind kind = follower->annotation.kind;
    fl_status status = fl_follower_is_stacked(follower, type, image) ? check_stacked(type, image, err)
                       : kind == FL_MASK                             ? check_mask(follower, type, image, err)
                       : kind == FL_BOXES                            ? fl_check_boxes(type, err)
                       : kind == FL_KEYPOINTS ? fl_check_keypoints(type, follower->annotation.flip_pairs, err)
                                              : fl_check_box_labels(type, err);
    if (status != FL_OK)
        fl_error_prefix(err, "the %s '%s'", fl_annotation_noun(kind), follower->name);
    return status;
}

static const char *known_boxes(const fl_schema *row, const char *image)
{
    for (const fl_column *column = row->columns; column < row->columns + row->count; column++)
        if (fl_annotates(column, image) && column->annotation.kind == FL_BOXES)
            return column->name;
    return NULL;
}

fl_status fl_bind_named(fl_binding *binding, bool is_declaration, fl_error *err)
{
    const fl_targets *targets = fl_node_targets(binding->node);
    const char *image = binding->in.columns->name;
    for (int i = 0; i < fl_targets_count(targets); i++) {
        fl_annotation named;
        fl_status status = fl_bind_input(binding, fl_target_at(targets, i, &named), err);
        if (status != FL_OK)
            return status;
        fl_column *column = &binding->out.columns[binding->out.count - 1];
        bool is_known = fl_annotates(column, image);
        if (is_known && !is_declaration &&
            (!column->annotation.is_inferred || column->annotation.kind != named.kind))
            continue;
        if (named.kind > FL_BOXES && !named.boxes)
            named.boxes = known_boxes(binding->row, image);
        if (named.kind == FL_BOX_LABELS && !named.boxes)
            return fl_fail(err, FL_ERR_JOB, "`box_labels` needs `boxes`; name the column of boxes too");
        named.image = image;
        named.is_inferred = !is_declaration;
        named.has_moved = is_known && column->annotation.has_moved;
        column->annotation = named;
    }
    return FL_OK;
}

fl_status fl_bind_unnamed(fl_binding *binding, int slot, fl_annotation annotation, fl_error *err)
{
    const char *name = binding->row->columns[slot].name;
    fl_status status = fl_bind_input(binding, name, err);
    if (status != FL_OK)
        return status;
    binding->out.columns[binding->out.count - 1].annotation = annotation;
    /* Inside an op such as compose, nothing else would tell a cache that the column moves. */
    fl_hash_text(&binding->environment->refusals, name);
    return FL_OK;
}

/*
 * `masks` takes a program's instance masks too, in either layout. A mask with a channel for each class may
 * have the same shape by chance, so the column's name must say so as well.
 */
static bool may_hold_objects(const fl_column *column)
{
    const char *name = column->name, *ending = name + FL_MAX(strlen(name), strlen("masks")) - strlen("masks");
    return column->annotation.kind == FL_MASK && column->annotation.is_inferred &&
           column->type.rank == FL_ANY_RANK && (strcmp(ending, "masks") == 0 || strstr(name, "instance"));
}

int fl_first_boxes(const fl_followers *followers)
{
    for (int i = 0; i < followers->count; i++)
        if (followers->each[i].annotation.kind == FL_BOXES)
            return i;
    return -1;
}

fl_status fl_list_followers(const fl_binding *binding, fl_followers *out, fl_error *err)
{
    const fl_schema listed = { binding->out.count - 1, binding->out.columns + 1 };
    *out = (fl_followers){ listed.count, fl_arena_new(&binding->environment->arena, (size_t)listed.count + 1,
                                                      sizeof *out->each) };
    if (!out->each)
        return fl_fail_memory(err);
    for (int i = 0; i < listed.count; i++) {
        const fl_column *column = &listed.columns[i];
        int boxes = column->annotation.boxes ? fl_schema_slot(&listed, column->annotation.boxes) : -1;
        bool has_boxes = boxes >= 0 && listed.columns[boxes].annotation.kind == FL_BOXES;
        out->each[i] = (fl_follower){ column->name, column->annotation, has_boxes ? boxes : -1,
                                      may_hold_objects(column) };
    }
    /* Objects may have been annotated before their boxes were. */
    for (fl_follower *each = out->each; each < out->each + out->count; each++)
        if (each->may_hold_objects || (each->annotation.kind > FL_BOXES && !each->annotation.boxes))
            each->boxes = fl_first_boxes(out);
    return FL_OK;
}

void fl_type_follower(const fl_follower *follower, fl_extent size, fl_type *type)
{
    fl_annotation_kind kind = follower->annotation.kind;
    if (kind == FL_BOXES) {
        *type = fl_boxes_type(FL_ANY_SIZE);
    } else if (kind == FL_INSTANCE_MASKS) {
        *type = (fl_type){ type->dtype,
                           3,
                           { type->rank >= 1 ? type->shape[0] : FL_ANY_SIZE, size.height, size.width } };
    } else if (kind == FL_MASK && type->rank >= 2) {
        type->shape[0] = size.height;
        type->shape[1] = size.width;
    } else if (kind == FL_KEYPOINTS) {
        type->dtype = FL_F32;
    }
    if (follower->boxes >= 0 && type->rank >= 1 && (kind != FL_KEYPOINTS || type->rank != 2))
        type->shape[0] = FL_ANY_SIZE;
}

/* A mask may get a size of its own, as for a loss at lower resolution, and still cover the same scene. */
static fl_status refuse_moving_alone(const fl_binding *binding, fl_error *err)
{
    const fl_def *def = binding->node->def;
    const fl_annotation *own = &binding->in.columns->annotation;
    bool only_resizes = own->kind == FL_MASK && def->amends == FL_AMENDS_RESAMPLE && !def->random;
    if (!own->kind || only_resizes || fl_schema_slot(binding->row, own->image) < 0)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_JOB,
        "the %s '%s' would move without '%s', whose ops move both; apply this to '%s' only, or list '%s' "
        "under annotate's `plain` first",
        fl_annotation_noun(own->kind), binding->in.columns->name, own->image, own->image,
        binding->in.columns->name);
}

/* Those that are known, and those that only a later op names but could not then put right. */
static fl_status take_unnamed(fl_binding *binding, fl_error *err)
{
    const fl_schema *row = binding->row;
    fl_outlook outlook;
    fl_status status = fl_look_ahead(binding, &outlook, err);
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        const fl_column *column = &row->columns[slot];
        const fl_annotation *later = &outlook.named[slot];
        if (fl_schema_slot(&binding->in, column->name) >= 0)
            continue;
        bool has_boxes =
            later->boxes && (fl_schema_slot(&binding->in, later->boxes) >= 0 ||
                             fl_annotates(&row->columns[fl_schema_slot(row, later->boxes)], later->image));
        if (fl_annotates(column, binding->in.columns->name))
            status = fl_bind_unnamed(binding, slot, column->annotation, err);
        else if (later->kind && (outlook.is_by_chance || has_boxes))
            status = fl_bind_unnamed(binding, slot, *later, err);
    }
    return status;
}

fl_status fl_bind_followers(fl_binding *binding, fl_extent size, fl_followers *out, fl_error *err)
{
    binding->moves_pixels = true;
    fl_status status = refuse_moving_alone(binding, err);
    if (status == FL_OK)
        status = fl_bind_named(binding, false, err);
    if (status == FL_OK)
        status = take_unnamed(binding, err);
    if (status == FL_OK)
        status = fl_list_followers(binding, out, err);
    for (int i = 0; status == FL_OK && i < out->count; i++) {
        fl_follower *follower = &out->each[i];
        fl_column *column = &binding->out.columns[1 + i];
        if (follower->annotation.kind == FL_MASK && fl_node_states(binding->node, "mask_fill"))
            follower->annotation.fill = fl_node_targets(binding->node)->mask_fill;
        status = fl_at_planning(fl_check_follower(follower, &column->type, fl_bound_extent(binding), err));
        fl_type_follower(follower, size, &column->type);
        column->annotation.has_moved = true;
    }
    return status;
}

fl_status fl_require_boxes(const fl_binding *binding, const fl_followers *followers, fl_error *err)
{
    if (fl_first_boxes(followers) >= 0)
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB,
                   "the image '%s' has no boxes; name their column with `boxes`, here or in annotate",
                   binding->in.columns->name);
}
