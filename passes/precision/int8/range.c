/* The range of a tensor that gives the least squared error: a wide one rounds coarsely, and a
 * narrow one clips. */
#include "int8.h"

#include <math.h>

/* Ranges are tried from 4 times the largest magnitude down to a sixteenth of it. */
enum { TRIES_PER_OCTAVE = 16, OCTAVES_ABOVE = 2, OCTAVES_BELOW = 4 };

typedef struct bin {
    double magnitude, share;
} bin;

/* Magnitudes further below the largest than these bins reach round to 0 in any range. */
enum { COUNTED_BINS = 16 << HISTOGRAM_FRACTION_BITS };

static double mean_squared_error(const bin *bins, size_t count, double range)
{
    double step = range / STEPS, error = 0;

    for (const bin *b = bins; b < bins + count; b++) {
        double cut = MAX(b->magnitude - range, 0);
        double rounding = b->magnitude < step / 2 ? b->magnitude * b->magnitude : step * step / 12;
        error += b->share * (cut * cut + rounding);
    }
    return error;
}

void choose_scale(site *s)
{
    double top = range_magnitude(&s->range), best = top > 0 ? top : 1, least = INFINITY;
    bin bins[COUNTED_BINS];
    size_t count = 0, end = HISTOGRAM_BINS;

    while (end && !s->range.histogram[end - 1])
        end--;
    for (; end && count < COUNTED_BINS; end--)
        bins[count++] = (bin){MIN(histogram_magnitude(end - 1), top),
                              (double)s->range.histogram[end - 1] / (double)s->range.count};
    for (int i = -OCTAVES_BELOW * TRIES_PER_OCTAVE;
         top > 0 && i <= OCTAVES_ABOVE * TRIES_PER_OCTAVE; i++) {
        double range = top * exp2((double)i / TRIES_PER_OCTAVE);
        double error = mean_squared_error(bins, count, range);

        if (s->cost > 0)
            error += held_out_error(s, range) / s->cost;
        if (error < least) {
            least = error;
            best = range;
        }
    }
    s->scale = as_scale(best / STEPS);
}
