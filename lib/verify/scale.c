/* Rounding errors follow the largest terms of a sum, and not its result. So the work here is to
 * tell a part that is small by nature from an element that is near 0 by chance. */
#include "verify/scale.h"

#include <math.h>

/* Masked logits hold such values, which say nothing of the others' size. */
enum { LEAST_SENTINEL = 5000, SENTINEL_GAP = 300 };

/* A part's largest value is a poorer guide to its terms than the whole output's, and poorer still
 * if it hardly varies, as a bias does. So it gets this many tolerances. */
enum { VARIED_SLACK = 8, STEADY_SLACK = 25 };

/* Along more than a few slices one is small by chance, so a part is a run of them. */
enum { FEW = 8, SHORTEST_RUN = 3 };

/* A slice with this many times fewer elements other than 0 than the others have shows no size. */
enum { RARELY_ALIVE = 8 };

/* Sigmoid, Softmax and the like are only exact to a share of 1, however small their result. */
static const double SMALLEST_PART = 1e-3;

typedef struct slice {
    double size, spread, root_noise;
    size_t alive; /* elements that are not 0 */
} slice;

static double largest_below(const array *a, double limit)
{
    double largest = 0;

    for (size_t i = 0; i < a->count; i++) {
        double size = fabs(array_get(a, i));
        largest = size < limit && size > largest ? size : largest;
    }
    return largest;
}

static double top_of(const array *a)
{
    double top = largest_below(a, INFINITY);
    double rest = top >= LEAST_SENTINEL ? largest_below(a, top / 4) : 0;

    return rest > 0 && rest < top / SENTINEL_GAP ? rest : top > 0 ? top : 1;
}

static double spread_at(const scales *s, size_t index)
{
    return s->variation ? fabs(array_get(&s->variation->spread, index)) : 0;
}

static double noise_at(const scales *s, size_t index)
{
    return s->variation ? array_get(&s->variation->noise, index) : 0;
}

/* What a Relu cuts off at 0 may have been of any size. */
static bool touches_zero(const scales *s, size_t index)
{
    return array_get(s->a, index) == 0 ||
           (s->variation && signbit(array_get(&s->variation->spread, index)));
}

static allowance part_of_size(const scales *s, double size, double spread)
{
    double slack = s->strict || spread > size / 4 ? VARIED_SLACK : STEADY_SLACK;

    size = fmax(size, SMALLEST_PART * fmin(s->top, 1));
    return (allowance){size, size * fmin(slack * s->tolerance, fmax(s->tolerance, 0.5))};
}

static void add_element(slice *to, const scales *s, size_t index, bool is_thin)
{
    double size = fabs(array_get(s->a, index)), spread = spread_at(s, index);

    spread = spread < 2 * s->top ? spread : 0;
    to->alive += is_thin ? !touches_zero(s, index) : size > 0;
    to->size = fmax(to->size, fmax(size <= s->top ? size : 0, spread));
    to->spread = fmax(to->spread, spread);
    to->root_noise += sqrt(noise_at(s, index));
}

/* The smallest run that has the slice in it. */
static allowance smallest_run(const scales *s, const slice *slices, size_t length, size_t index)
{
    size_t run = length > FEW ? SHORTEST_RUN : 1;
    slice best = {INFINITY};

    for (size_t first = index < run ? 0 : index + 1 - run; first <= index && first + run <= length;
         first++) {
        const slice *largest = &slices[first];
        for (size_t i = first; i < first + run; i++)
            largest = slices[i].size > largest->size ? &slices[i] : largest;
        best = largest->size < best.size ? *largest : best;
    }
    return part_of_size(s, best.size, best.spread);
}

static void tighten(allowance *l, allowance part)
{
    l->size = fmin(l->size, part.size);
    l->allowed = fmin(l->allowed, part.allowed);
}

/* A part may be one slice among large ones, or every fifth element. What is small by chance moves
 * with the inputs as far as the rest does; what is small by nature moves less. */
static void tighten_if_calm(allowance *l, const scales *s, double size, double spread)
{
    if (s->strict)
        tighten(l, part_of_size(s, size, 0));
    else if (s->top_spread > 0)
        tighten(l, part_of_size(s, fmax(size, s->top * spread / s->top_spread), 0));
}

static bool measure_axis(scales *s, arena *memory, int axis)
{
    size_t length = (size_t)s->a->dims[axis], each = s->a->count / length;
    size_t stride = s->strides[axis] = array_stride(s->a, axis);
    slice *slices = arena_array(memory, length, sizeof *slices);

    if (!slices || !(s->slices[axis] = arena_array(memory, length, sizeof(allowance))))
        return false;
    s->flat |= each <= FEW;
    for (size_t i = 0; i < s->a->count; i++)
        add_element(&slices[i / stride % length], s, i, each <= FEW);
    size_t alive = 0;
    for (size_t i = 0; i < length; i++)
        alive += slices[i].alive;
    for (size_t i = 0; i < length; i++)
        if (slices[i].alive * length * RARELY_ALIVE <= alive)
            slices[i].size = s->top;
    for (size_t i = 0; i < length; i++) {
        s->slices[axis][i] = smallest_run(s, slices, length, i);
        tighten_if_calm(&s->slices[axis][i], s, slices[i].size, slices[i].spread);
        /* A mean of roots, so that one element that jumps is no excuse for the others. */
        s->slices[axis][i].noise = pow(slices[i].root_noise / (double)each, 2);
    }
    return true;
}

bool measure_scales(scales *s, arena *memory)
{
    s->top = top_of(s->a);
    s->top_spread = s->variation ? largest_below(&s->variation->spread, 2 * s->top) : 0;
    for (int axis = 0; axis < s->a->rank; axis++)
        if (s->a->dims[axis] > 1 && !measure_axis(s, memory, axis))
            return false;
    return true;
}

allowance allowance_at(const scales *s, size_t index)
{
    double own = fabs(array_get(s->a, index)), noise = INFINITY;
    allowance l = {s->top, s->top * s->tolerance};

    for (int axis = 0; axis < s->a->rank; axis++) {
        if (!s->slices[axis])
            continue;
        allowance part = s->slices[axis][index / s->strides[axis] % (size_t)s->a->dims[axis]];
        tighten(&l, part);
        noise = fmin(noise, part.noise);
    }
    if (s->flat && !touches_zero(s, index))
        tighten_if_calm(&l, s, own, spread_at(s, index));
    return (allowance){fmax(l.size, own), fmax(l.allowed, own * s->tolerance),
                       fmax(noise_at(s, index), isfinite(noise) ? noise : 0)};
}
