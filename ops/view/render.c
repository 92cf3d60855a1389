#include "ops/view/view.h"

bool fl_view_must_render(unsigned held, unsigned next)
{
    return true;
}

fl_status fl_view_render(const fl_tensor *pending, fl_tensor *out, fl_context *context)
{
    return fl_fail(&context->error, FL_ERR_USAGE, "no op makes a view yet");
}
