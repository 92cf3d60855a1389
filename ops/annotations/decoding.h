/* What `decode` does for an image's annotations: it decodes the masks, and turns and shrinks them all with
 * it. */
#pragma once

#include "ops/annotations/followers.h"

typedef struct fl_annotated_decoding {
    const fl_node *node;
    fl_followers followers;
    bool *turns;         /* For each: it is for the stored pixels, and not for the upright image. */
    bool is_mask;        /* The column itself is one. */
    bool refuses_turned; /* The image has annotations, and the job has not said which way up they are. */
} fl_annotated_decoding;

/* It gives up `min_size` if annotations could not follow it, and keeps a known mask's values unchanged. */
FL_NODISCARD fl_status fl_bind_annotated_decoding(fl_annotated_decoding *self, fl_binding *binding,
                                                  fl_decoding *decoding, fl_error *err);

/* Once the file `in[0]`, which holds `picture`, has been decoded as `out[0]`. */
FL_NODISCARD fl_status fl_apply_annotated_decoding(const fl_annotated_decoding *self,
                                                   const fl_decoding *decoding, const fl_picture *picture,
                                                   const fl_tensor *in, fl_tensor *out, fl_context *context);
