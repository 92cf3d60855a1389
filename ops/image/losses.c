#include "ops/image/losses.h"

#include <limits.h>

#include "model/source.h"

fl_status fl_loss_watch_begin(fl_loss_watch *watch, const fl_binding *binding, fl_decoding decoding,
                              fl_error *err)
{
    /* `mode: gray` is stated for its channels, but `rgb`, being the default, only to accept the loss. */
    bool accepts = decoding.mode == FL_MODE_RGB && fl_node_states(binding->node, "mode");
    *watch = (fl_loss_watch){ binding->node, binding->environment, decoding.mode == FL_MODE_UNCHANGED,
                              fl_arena_new(&binding->environment->arena, 1, sizeof *watch->has_warned) };
    if (!watch->has_warned)
        return fl_fail_memory(err);
    *watch->has_warned = accepts || decoding.as_pillow;
    return FL_OK;
}

void fl_loss_watch_note(const fl_loss_watch *watch, fl_image_traits traits, const fl_context *context)
{
    bool loses_bits = traits.bits > 8 && !watch->keeps_samples;
    if (!(loses_bits || traits.has_more_channels || traits.has_more_pages) ||
        atomic_exchange(watch->has_warned, true))
        return;
    char file[2 * PATH_MAX] = "an image";
    if (context->row && context->row->origin)
        fl_row_describe(context->row, file, sizeof file);
    fl_error subject = fl_node_subject(watch->node);
    if (loses_bits)
        fl_warn(
            watch->environment,
            "%s: %s has %d bits a sample, of which only the highest 8 are kept, so values that use few of "
            "them turn black; give decode `mode: unchanged` to keep all, or `mode: rgb` to accept that",
            subject.message, file, traits.bits);
    else if (traits.has_more_channels)
        fl_warn(
            watch->environment,
            "%s: %s has channels besides its colours, which are dropped; give decode `mode: unchanged` to "
            "keep all, or `mode: rgb` to accept that",
            subject.message, file);
    else
        fl_warn(watch->environment,
                "%s: %s has several pages, of which only the first is read; if they are channels or slices, "
                "read it in a function, as with tifffile.imread()",
                subject.message, file);
}
