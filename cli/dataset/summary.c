#include "cli/dataset/summary.h"

#include <math.h>
#include <search.h>

static const span empty_span = { INT64_MAX, INT64_MIN };

static void widen(span *range, int64_t value)
{
    *range = (span){ FL_MIN(range->least, value), FL_MAX(range->most, value) };
}

static int compare_features(const void *left, const void *right)
{
    const feature *a = left, *b = right;
    return a->has_steps != b->has_steps ? a->has_steps - b->has_steps : strcmp(a->name, b->name);
}

static int by_name(const void *a, const void *b)
{
    return compare_features(*(feature *const *)a, *(feature *const *)b);
}

const feature *find_feature(const summary *all, const char *name)
{
    feature **found = name ? tfind(&(feature){ name }, &all->by_name, compare_features) : NULL;
    return found ? *found : NULL;
}

static feature *feature_for(summary *all, const facts *one)
{
    feature **found = tfind(&(feature){ one->name, one->steps >= 0 }, &all->by_name, compare_features);
    all->has_more_features |= !found && all->feature_count == MOST_FEATURES;
    if (found || all->has_more_features)
        return found ? *found : NULL;
    feature *added = allocate(1, sizeof *added);
    *added =
        (feature){ format_text("%s", one->name), one->steps >= 0,    .last_row = -1,    .length = empty_span,
                   .steps = empty_span,          .size = empty_span, .least = INFINITY, .most = -INFINITY };
    checked(tsearch(added, &all->by_name, compare_features));
    return all->features[all->feature_count++] = added;
}

static void add_side(side *sizes, int64_t size)
{
    widen(&sizes->range, size);
    sizes->counts[FL_MIN(size, LONGEST_SIDE_COUNTED)]++;
}

int64_t side_median(const side *sizes, int64_t count)
{
    int64_t size = 0;
    for (int64_t seen = sizes->counts[0]; 2 * seen < count; seen += sizes->counts[size])
        size++;
    return size;
}

/* Chan's pairwise update, which does not lose the variance to a large mean. */
static void add_moments(image_summary *images, const facts *one)
{
    int channels = strcmp(one->format, "pixels") == 0 ? (int)one->shape[2] : 3;
    images->channels = FL_MAX(channels, images->channels);
    double pixels = (double)(one->shape[0] * one->shape[1]), share = pixels / (images->pixels + pixels);
    for (int i = 0; i < channels; i++) {
        double step = one->mean[i] - images->mean[i];
        images->mean[i] += step * share;
        images->squares[i] += one->variance[i] * pixels + step * step * images->pixels * share;
    }
    images->pixels += pixels;
}

double channel_deviation(const image_summary *images, int channel)
{
    return sqrt(images->squares[channel] / images->pixels);
}

bool holds_pixels(const feature *one)
{
    return one->images && strcmp(one->images->formats[0].name, "pixels") == 0;
}

static void add_to_tally(tally counts[MOST_FORMATS], const char *name)
{
    int i = 0;
    while (i < MOST_FORMATS - 1 && counts[i].count && strcmp(counts[i].name, name) != 0)
        i++;
    if (counts[i].count++ == 0)
        snprintf(counts[i].name, sizeof counts[i].name, "%s", name);
}

static void add_image(feature *owner, const facts *one)
{
    if (!owner->images) {
        owner->images = checked(calloc(1, sizeof *owner->images)); /* Large, and mostly never touched. */
        owner->images->height.range = owner->images->width.range = empty_span;
    }
    image_summary *images = owner->images;
    add_to_tally(images->formats, one->format);
    images->count++;
    if (!is_picture(one))
        return;
    images->good++;
    add_side(&images->height, one->shape[0]);
    add_side(&images->width, one->shape[1]);
    images->by_channels[FL_MIN(one->shape[2], MOST_FILE_CHANNELS)]++;
    if (*one->depth)
        add_to_tally(images->depths, one->depth);
    images->transparent += one->transparent;
    images->turned += one->orientation > 1;
    /* A file of floats or of bands has no RGB to measure. */
    if (!*one->depth || !isnan(one->mean[0]))
        add_moments(images, one);
}

static void add_values(feature *owner, const facts *one)
{
    owner->present++;
    if (owner->with_values == 0 && (one->length > 0 || !*owner->type))
        snprintf(owner->type, sizeof owner->type, "%s", one->type);
    owner->with_values += one->length > 0;
    owner->other_type += one->length > 0 && strcmp(owner->type, one->type) != 0;
    owner->bytes += one->bytes;
    widen(&owner->length, one->length);
    widen(&owner->steps, one->steps);
    widen(&owner->size, one->bytes);
    owner->least = fmin(owner->least, one->range[0]);
    owner->most = fmax(owner->most, one->range[1]);
}

static void note_fault(summary *all, const char *origin, const char *cause)
{
    if (!all->first_fault)
        all->first_fault = format_text("%s%s%s", origin, *origin ? ": " : "", cause);
}

static bool count_label(summary *all, const facts *one)
{
    if (one->length != 1 || !(one->range[0] >= 0 && one->range[0] < MOST_LABELS))
        return false;
    int64_t label = (int64_t)one->range[0];
    all->label_counts[label]++;
    all->label_count = FL_MAX(all->label_count, label + 1);
    return true;
}

static void count_row(const examined_row *row, void *user)
{
    summary *all = user;
    const char *label_column = all->data->label_column;
    bool is_labelled = false;
    for (const facts *one = row->entries; one < row->entries + row->count; one++) {
        if (*one->problem) {
            note_fault(all, row->origin, one->problem);
            ++*(*one->format ? &all->bad_images : &all->malformed);
        }
        feature *owner = *one->problem && !*one->format ? NULL : feature_for(all, one);
        if (owner && *one->format)
            add_image(owner, one);
        if (!owner || owner->last_row == all->rows)
            continue;
        owner->last_row = all->rows;
        add_values(owner, one);
        if (label_column && !owner->has_steps && strcmp(one->name, label_column) == 0)
            is_labelled = count_label(all, one);
    }
    all->unlabelled += !is_labelled;
    all->rows++;
}

static void count_unreadable(const char *message, void *user)
{
    summary *all = user;
    note_fault(all, "", message);
    all->unreadable++;
}

fl_status summarize(const dataset *data, examination how, const summary **out, fl_error *err)
{
    summary *all = allocate(1, sizeof *all);
    *all = (summary){ data, .features = allocate(MOST_FEATURES + 1, sizeof(feature *)),
                      .label_counts =
                          data->label_column ? checked(calloc(MOST_LABELS, sizeof(int64_t))) : NULL };
    how.on_row = count_row;
    how.on_unreadable = count_unreadable;
    *out = how.user = all;
    fl_status status = examine_dataset(data, &how, err);
    if (data->has_examples)
        qsort(all->features, all->feature_count, sizeof(feature *), by_name);
    return status;
}

fl_status require_rows(const summary *all, fl_error *err)
{
    if (all->rows > 0 || all->unreadable == 0)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA, "no row can be read: %s", all->first_fault);
}
