/* The one warning for files that hold more than `decode` gives. */
#pragma once

#include <stdatomic.h>

#include "formats/image.h"
#include "model/op.h"

typedef struct fl_loss_watch {
    const fl_node *node;
    fl_environment *environment;
    bool keeps_samples;
    atomic_bool *has_warned;
} fl_loss_watch;

FL_NODISCARD fl_status fl_loss_watch_begin(fl_loss_watch *watch, const fl_binding *binding,
                                           fl_decoding decoding, fl_error *err);

/* `traits` are those of the file in the context's row. */
void fl_loss_watch_note(const fl_loss_watch *watch, fl_image_traits traits, const fl_context *context);
