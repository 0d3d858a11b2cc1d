#include "ops/families/common/resampling.h"

#include "ops/families/common/image.h"

#include <math.h>

float source_of(const resampling *r, int64_t index)
{
    float x = (float)index, from = (float)r->from, to = (float)r->to;

    switch (r->mapping) {
    case HALF_PIXEL:
        return (x + 0.5f) / r->scale - 0.5f;
    case HALF_PIXEL_SYMMETRIC:
        return (float)(from / 2 * (1 - to / (r->scale * from)) + (x + 0.5) / r->scale - 0.5);
    case PYTORCH_HALF_PIXEL:
        return r->to > 1 ? (x + 0.5f) / r->scale - 0.5f : 0;
    case ALIGN_CORNERS:
        return r->to > 1 ? x * (from - 1) / (to - 1) : 0;
    case TF_HALF_PIXEL:
        return (x + 0.5f) / r->scale;
    case CROP:
        return r->to > 1 ? r->start * (from - 1) + x * (r->end - r->start) * (from - 1) / (to - 1)
                         : 0.5f * (r->start + r->end) * (from - 1);
    default:
        return x / r->scale;
    }
}

bool is_outside(const resampling *r, int64_t index)
{
    float source = source_of(r, index);
    return r->mapping == CROP && !(source >= 0 && source <= (float)(r->from - 1));
}

int64_t nearest_to(const resampling *r, rounding rule, int64_t index)
{
    double source = source_of(r, index);
    double whole = rule == HALF_DOWN ? ceil(source - 0.5)
                   : rule == HALF_UP ? floor(source + 0.5)
                   : rule == DOWN    ? floor(source)
                                     : ceil(source);

    return (int64_t)fmin(fmax(whole, 0), (double)(r->from - 1));
}

/* Antialiasing widens the filter by the factor that the axis shrinks by. */
static double squeeze_of(const osg_node *resize, const resampling *r)
{
    return attr_int(resize, "antialias") ? fmin(r->scale, 1) : 1;
}

double filter_width(const osg_node *resize, const resampling *r)
{
    return 2 * ceil((attr_is(resize, "mode", "cubic") ? 2 : 1) / squeeze_of(resize, r));
}

bool filter_taps(int64_t *places, double *weights, const osg_node *resize, const resampling *r,
                 int64_t index)
{
    bool cubic = attr_is(resize, "mode", "cubic"),
         inside_only = attr_int(resize, "exclude_outside");
    double coefficient = attr_float(resize, "cubic_coeff_a"), squeeze = squeeze_of(resize, r);
    double source = source_of(r, index), total = 0;
    int64_t taps = (int64_t)filter_width(resize, r), first = (int64_t)floor(source) - taps / 2 + 1;

    for (int64_t k = 0; k < taps; k++) {
        double distance = fabs((double)(first + k) - source) * squeeze;
        places[k] = MIN(MAX(first + k, 0), r->from - 1);
        weights[k] = cubic ? cubic_weight(distance, coefficient) : fmax(1 - distance, 0);
        if (inside_only && places[k] != first + k)
            weights[k] = 0;
        total += weights[k];
    }
    for (int64_t k = 0; total > 0 && k < taps; k++)
        weights[k] /= total;
    return total > 0;
}
