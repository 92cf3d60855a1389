#include "ops/view/filter.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

typedef enum method {
    PICK_CORNER, /* OpenCV's nearest. */
    PICK_CENTRE, /* Pillow's. */
    STRETCHED,   /* Pillow: the curve widens as the image shrinks, and is cut off at the edges. */
    UNSTRETCHED, /* OpenCV: it keeps its width, and edge pixels repeat. */
    COVERAGE,    /* OpenCV's area, when neither side grows. */
    BLOCKS       /* OpenCV's area, when a side grows. */
} method;

/* One axis of a resampling. */
typedef struct line_plan {
    method method;
    fl_interpolation curve;
    int from, to;
    int skipped;  /* Outputs before the first one wanted. */
    double scale; /* Source pixels per output pixel. */
} line_plan;

static inline int floor_of(double x)
{
    int truncated = (int)x;
    return truncated - (x < truncated);
}

static inline double triangle(double distance)
{
    double height = 1 - fabs(distance);
    return height > 0 ? height : 0;
}

/* Keys' cubic convolution. */
static inline double cubic(double distance, double a)
{
    double x = fabs(distance);
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/* sin(pi x) / (pi x), by series because libm's last bits vary. */
static double sinc(double x)
{
    int whole = floor_of(x + 0.5);
    double rest = (x - whole) * M_PI, sum = 1;
    for (int n = 20; n > 0; n -= 2)
        sum = 1 - sum * rest * rest / (n * (n + 1));
    return whole == 0 ? sum : (whole & 1 ? -sum : sum) * (x - whole) / x;
}

static inline double lanczos(double distance)
{
    return fabs(distance) < 3 ? sinc(distance) * sinc(distance / 3) : 0;
}

static double radius_of(fl_interpolation curve)
{
    return curve == FL_LANCZOS ? 3 : curve == FL_CUBIC ? 2 : curve == FL_LINEAR ? 1 : 0.5;
}

static inline double centre_of(const line_plan *line, int output)
{
    return (line->skipped + output + 0.5) * line->scale;
}

/* The taps from `first` up to `end`, less those outside the source. */
static inline void set_taps(fl_axis *axis, const line_plan *line, int output, int first, int end)
{
    first = FL_MIN(FL_MAX(first, 0), line->from - 1);
    axis->first[output] = first;
    axis->used[output] = FL_MAX(FL_MIN(end, line->from) - first, 1);
}

static void place_taps(fl_axis *axis, const line_plan *line)
{
    int count = axis->count;
    if (line->method == STRETCHED || line->method == UNSTRETCHED) {
        double radius = radius_of(line->curve) * (line->method == STRETCHED ? FL_MAX(line->scale, 1) : 1);
        for (int i = 0; i < count; i++)
            set_taps(axis, line, i, (int)(centre_of(line, i) - radius + 0.5),
                     (int)(centre_of(line, i) + radius + 0.5));
    } else if (line->method == PICK_CENTRE) {
        /* Pillow steps along the row, and the rounding of that sum settles ties. */
        double position = line->scale * 0.5;
        for (int i = -line->skipped; i < count; i++) {
            if (i >= 0)
                set_taps(axis, line, i, (int)position, 0);
            position += line->scale;
        }
    } else {
        for (int i = 0; i < count; i++) {
            int first = (int)((line->skipped + i) * line->scale);
            int end = line->method == COVERAGE ? -floor_of(-(line->skipped + i + 1) * line->scale)
                      : line->method == BLOCKS ? first + 2
                                               : 0;
            set_taps(axis, line, i, first, end);
        }
    }
}

static inline double unstretched_curve(const line_plan *line, double distance)
{
    return line->curve == FL_CUBIC ? cubic(distance, -0.75) : triangle(distance);
}

static inline double unstretched_weight(const line_plan *line, int output, int pixel)
{
    double distance = pixel + 0.5 - centre_of(line, output), weight = unstretched_curve(line, distance);
    if (pixel == 0)
        weight += unstretched_curve(line, distance - 1) + unstretched_curve(line, distance - 2);
    if (pixel == line->from - 1)
        weight += unstretched_curve(line, distance + 1) + unstretched_curve(line, distance + 2);
    return weight;
}

static inline double covered_part(const line_plan *line, int output, int pixel)
{
    double begin = (line->skipped + output) * line->scale, end = begin + line->scale;
    return FL_MAX(FL_MIN(end, pixel + 1) - FL_MAX(begin, pixel), 0);
}

/* How much of the output lies beyond its first source pixel, less any whole outputs. */
static inline double block_overhang(const line_plan *line, int output, int first)
{
    /* In float, as in OpenCV: a value just below a whole number must become that number. */
    float overhang = (float)(line->skipped + output + 1 - (first + 1) * ((double)line->to / line->from));
    return overhang > 0 && first < line->from - 1 ? overhang - floor_of(overhang) : 0;
}

static void weigh_stretched(double *restrict weights, const fl_axis *axis, line_plan line, int tap)
{
    double shrink = 1 / FL_MAX(line.scale, 1);
    for (int i = 0; i < axis->count; i++)
        weights[i] = (axis->first[i] + tap - centre_of(&line, i) + 0.5) * shrink;
    if (line.curve == FL_LINEAR)
        for (int i = 0; i < axis->count; i++)
            weights[i] = triangle(weights[i]);
    else if (line.curve == FL_CUBIC)
        for (int i = 0; i < axis->count; i++)
            weights[i] = cubic(weights[i], -0.5);
    else if (line.curve == FL_LANCZOS)
        for (int i = 0; i < axis->count; i++)
            weights[i] = lanczos(weights[i]);
    else
        for (int i = 0; i < axis->count; i++)
            weights[i] = weights[i] > -0.5 && weights[i] <= 0.5;
}

/* One tap of every output, in any unit. */
static void weigh_tap(double *restrict weights, const fl_axis *axis, const line_plan *line, int tap)
{
    if (line->method == STRETCHED) {
        weigh_stretched(weights, axis, *line, tap);
        return;
    }
    for (int i = 0; i < axis->count; i++) {
        int first = axis->first[i];
        if (line->method == UNSTRETCHED)
            weights[i] = unstretched_weight(line, i, first + tap);
        else if (line->method == COVERAGE)
            weights[i] = covered_part(line, i, first + tap);
        else if (line->method == BLOCKS)
            weights[i] = tap ? block_overhang(line, i, first) : 1 - block_overhang(line, i, first);
        else
            weights[i] = 1;
    }
}

static void weigh(fl_axis *axis, const line_plan *line, double *restrict totals)
{
    int count = axis->count;
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (int tap = 0; tap < axis->taps; tap++) {
        double *restrict weights = axis->weights + (size_t)tap * count;
        weigh_tap(weights, axis, line, tap);
        for (int i = 0; i < count; i++) {
            weights[i] *= tap < axis->used[i];
            totals[i] += weights[i];
        }
    }
    for (int i = 0; i < count; i++)
        totals[i] += totals[i] == 0;
    for (int tap = 0; tap < axis->taps; tap++)
        for (int i = 0; i < count; i++)
            axis->weights[(size_t)tap * count + i] /= totals[i];
}

static method method_of(const fl_resampling *resampling)
{
    fl_filter filter = resampling->filter;
    if (filter.interpolation == FL_NEAREST)
        return filter.antialias ? PICK_CENTRE : PICK_CORNER;
    if (filter.antialias)
        return STRETCHED;
    if (filter.interpolation != FL_AREA)
        return UNSTRETCHED;
    bool grows =
        resampling->to.height > resampling->from.height || resampling->to.width > resampling->from.width;
    return grows ? BLOCKS : COVERAGE;
}

static bool build_axis(const fl_resampling *resampling, int from, int to, int skipped, int count,
                       fl_arena *arena, fl_axis *axis)
{
    /* The two libraries' scales can differ in the last bit, which decides where a tie falls. */
    double scale = resampling->filter.antialias ? (double)from / to : 1 / ((double)to / from);
    line_plan line = { method_of(resampling), resampling->filter.interpolation, from, to, skipped, scale };
    *axis = (fl_axis){ .count = count, .first = fl_arena_alloc(arena, 2 * (size_t)count * sizeof(int32_t)) };
    if (!axis->first)
        return false;
    axis->used = axis->first + count;
    place_taps(axis, &line);

    int taps = 1, end = 0;
    for (int i = 0; i < count; i++) {
        taps = FL_MAX(taps, axis->used[i]);
        end = FL_MAX(end, axis->first[i] + axis->used[i]);
    }
    axis->taps = taps;
    axis->weights = fl_arena_alloc(arena, (size_t)(taps + 1) * (size_t)count * sizeof(double));
    if (!axis->weights)
        return false;
    weigh(axis, &line, axis->weights + (size_t)taps * count);

    int start = axis->first[0];
    for (int i = 0; i < count; i++)
        axis->first[i] -= start;
    axis->start = start;
    axis->length = end - start;
    return true;
}

bool fl_filter_axes(const fl_resampling *resampling, fl_box window, fl_arena *arena, fl_axis *vertical,
                    fl_axis *horizontal)
{
    fl_extent from = resampling->from, to = resampling->to;
    return build_axis(resampling, from.height, to.height, window.top, window.height, arena, vertical) &&
           build_axis(resampling, from.width, to.width, window.left, window.width, arena, horizontal);
}
