#include "readers/mixed_splits.h"

#include "readers/detect/splits.h"

fl_status fl_refuse_mixed_splits(fl_texts patterns, const fl_record_files *listing, fl_error *err)
{
    const char *pattern = patterns.values[0], *training = NULL, *held_out = NULL;
    if (patterns.count > 1 || strchr(pattern, '{'))
        return FL_OK;
    size_t shared =
        fl_shared_length(listing->files[0].object->path, listing->files[listing->count - 1].object->path);
    for (int i = listing->count - 1; i >= 0; i--) {
        const char *path = listing->files[i].object->path;
        fl_split split = fl_split_named_in(path + shared, NULL);
        training = split > FL_SPLIT_UNNAMED ? path : training;
        held_out = split < FL_SPLIT_UNNAMED ? path : held_out;
    }
    if (!training || !held_out)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_JOB,
        "'%s' matches both '%s' and the held-out '%s'; name one split's files, or set `mix_splits: true`",
        pattern, training, held_out);
}
