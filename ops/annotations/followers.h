/* The annotations that one op moves with its image. They are its inputs after the image, in this order. */
#pragma once

#include "ops/annotations/outlook.h"
#include "ops/annotations/targets.h"
#include "ops/checks.h"

typedef struct fl_follower {
    const char *name;
    fl_annotation annotation; /* As it arrives, with this op's `fill`. */
    int boxes;                /* The follower that its entries are dropped with, or -1. */
    bool may_hold_objects;    /* A mask that only its shape can tell from instance masks. */
} fl_follower;

typedef struct fl_followers {
    int count;
    fl_follower *each;
} fl_followers;

/* Whether the type suits it, as far as that and the image's size are known. As the checks in ops/checks.h. */
FL_NODISCARD fl_status fl_check_follower(const fl_follower *follower, const fl_type *type, fl_extent image,
                                         fl_error *err);

/* Whether a tensor of this type is [N, H, W]; and whether it is [H, W, N], with a channel for each box. */
bool fl_follower_is_stacked(const fl_follower *follower, const fl_type *type, fl_extent image);
bool fl_follower_has_channels_for(const fl_follower *follower, const fl_type *type, int64_t boxes);

/* From bind(): take the columns that the op's parameters name, as annotations of its first input. */
FL_NODISCARD fl_status fl_bind_named(fl_binding *binding, bool is_declaration, fl_error *err);

/* Take one that it does not name. `annotation` is what it is from here on. */
FL_NODISCARD fl_status fl_bind_unnamed(fl_binding *binding, int slot, fl_annotation annotation,
                                       fl_error *err);

/* List the inputs after the first. */
FL_NODISCARD fl_status fl_list_followers(const fl_binding *binding, fl_followers *out, fl_error *err);

/* Take all of the image's annotations, check them, and give them their types for an image of this size. */
FL_NODISCARD fl_status fl_bind_followers(fl_binding *binding, fl_extent size, fl_followers *out,
                                         fl_error *err);

/* The part of that which gives one its type. */
void fl_type_follower(const fl_follower *follower, fl_extent size, fl_type *type);

/* The first that holds boxes, or -1. */
int fl_first_boxes(const fl_followers *followers);

/* For an op that has nothing to go by without boxes. */
FL_NODISCARD fl_status fl_require_boxes(const fl_binding *binding, const fl_followers *followers,
                                        fl_error *err);
