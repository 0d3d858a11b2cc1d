#include "ops/element.h"

#include <math.h>

/* How a format encodes infinities and NaNs. */
typedef enum specials {
    IEEE,     /* the top exponent is for infinities and NaNs */
    TOP_NAN,  /* only the very highest code is a NaN */
    ZERO_NAN, /* the code of -0 is the NaN */
    ALL_FINITE,
} specials;

static const struct format {
    int exponent_bits, mantissa_bits, bias;
    specials specials;
} formats[DTYPE_COUNT] = {
    [OSG_FLOAT16] = {5, 10, 15, IEEE},        [OSG_BFLOAT16] = {8, 7, 127, IEEE},
    [OSG_FLOAT8E4M3FN] = {4, 3, 7, TOP_NAN},  [OSG_FLOAT8E4M3FNUZ] = {4, 3, 8, ZERO_NAN},
    [OSG_FLOAT8E5M2] = {5, 2, 15, IEEE},      [OSG_FLOAT8E5M2FNUZ] = {5, 2, 16, ZERO_NAN},
    [OSG_FLOAT4E2M1] = {2, 1, 1, ALL_FINITE},
};

enum { E8M0_BIAS = 127, E8M0_NAN = 255 };

static unsigned sign_bit(const struct format *f)
{
    return 1U << (f->exponent_bits + f->mantissa_bits);
}

static unsigned largest_finite(const struct format *f)
{
    unsigned reserved = f->specials == IEEE ? 1U << f->mantissa_bits : f->specials == TOP_NAN;
    return sign_bit(f) - 1 - reserved;
}

double narrow_float_value(osg_dtype type, uint16_t bits)
{
    if (type == OSG_FLOAT8E8M0)
        return bits == E8M0_NAN ? NAN : ldexp(1, bits - E8M0_BIAS);

    const struct format *f = &formats[type];
    unsigned code = bits & (sign_bit(f) - 1), unit = 1U << f->mantissa_bits;
    int exponent = (int)(code >> f->mantissa_bits);
    double size;

    if (f->specials == ZERO_NAN && bits == sign_bit(f))
        return NAN;
    if (code > largest_finite(f))
        size = f->specials == IEEE && code == largest_finite(f) + 1 ? INFINITY : NAN;
    else
        size = ldexp(code % unit + (exponent ? unit : 0),
                     MAX(exponent, 1) - f->bias - f->mantissa_bits);
    return bits & sign_bit(f) ? -size : size;
}

static uint16_t e8m0_bits(double x, bool saturate)
{
    int exponent = 0;

    if (isnan(x) || (isinf(x) && !saturate))
        return E8M0_NAN;
    double fraction = frexp(fmin(fabs(x), 0x1p200), &exponent);
    int code = x == 0 ? 0 : MAX(exponent - (fraction < 0.75) + E8M0_BIAS, 0);
    return code < E8M0_NAN ? code : E8M0_NAN - saturate;
}

static unsigned nan_code(const struct format *f, unsigned sign)
{
    if (f->specials == IEEE)
        return sign | (largest_finite(f) + 1) | 1U << (f->mantissa_bits - 1);
    return f->specials == TOP_NAN ? sign | (sign_bit(f) - 1) : sign_bit(f);
}

uint16_t narrow_float_bits(osg_dtype type, double x, bool saturate)
{
    if (type == OSG_FLOAT8E8M0)
        return e8m0_bits(x, saturate);

    const struct format *f = &formats[type];
    unsigned sign = signbit(x) ? sign_bit(f) : 0;
    if (isnan(x))
        return nan_code(f, sign);

    /* Codes are ordered as their values are, so a mantissa that rounds up carries over. */
    double size = fmin(fabs(x), 0x1p200);
    int exponent = size == 0 ? 1 - f->bias : MAX(ilogb(size), 1 - f->bias);
    unsigned code = ((unsigned)(exponent + f->bias - 1) << f->mantissa_bits) +
                    (unsigned)nearbyint(ldexp(size, f->mantissa_bits - exponent));
    if (code <= largest_finite(f))
        return !code && f->specials == ZERO_NAN ? 0 : sign | code;
    if (saturate || f->specials == ALL_FINITE)
        return sign | largest_finite(f);
    return f->specials == IEEE ? sign | (largest_finite(f) + 1) : nan_code(f, sign);
}

double round_to(osg_dtype type, double x)
{
    if (type == OSG_FLOAT)
        return (float)x;
    if (type == OSG_DOUBLE || !dtype_is_float(type))
        return x;
    return narrow_float_value(type, narrow_float_bits(type, x, false));
}

static uint64_t bits_at(const fact *f, int64_t index)
{
    switch (element_size(f->type)) {
    case 1:
        return ((const uint8_t *)f->data)[index];
    case 2:
        return ((const uint16_t *)f->data)[index];
    case 4:
        return ((const uint32_t *)f->data)[index];
    default:
        return ((const uint64_t *)f->data)[index];
    }
}

static void set_bits(fact *f, int64_t index, uint64_t bits)
{
    int width = dtype_bits(f->type);

    if (width <= 8)
        ((uint8_t *)f->data)[index] = bits & ((1U << width) - 1);
    else if (width == 16)
        ((uint16_t *)f->data)[index] = (uint16_t)bits;
    else if (width == 32)
        ((uint32_t *)f->data)[index] = (uint32_t)bits;
    else
        ((uint64_t *)f->data)[index] = bits;
}

int64_t other_int_at(const fact *f, int64_t index)
{
    uint64_t bits = bits_at(f, index);
    uint64_t sign = dtype_is_signed(f->type) ? (uint64_t)1 << (dtype_bits(f->type) - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

double other_real_at(const fact *f, int64_t index)
{
    if (f->type == OSG_DOUBLE)
        return ((const double *)f->data)[index];
    if (dtype_is_float(f->type))
        return narrow_float_value(f->type, (uint16_t)bits_at(f, index));
    return f->type == OSG_UINT64 ? (double)bits_at(f, index) : (double)int_at(f, index);
}

static uint64_t clamped_bits(osg_dtype type, double x)
{
    interval range = type_range(type);

    if (isnan(x))
        return 0;
    if (type == OSG_UINT64)
        return x <= 0 ? 0 : x >= 0x1p64 ? UINT64_MAX : (uint64_t)x;
    return x <= (double)range.low ? range.low : x >= (double)range.high ? range.high : (int64_t)x;
}

void set_other_real(fact *f, int64_t index, double x)
{
    if (f->type == OSG_DOUBLE)
        ((double *)f->data)[index] = x;
    else if (dtype_is_float(f->type))
        set_bits(f, index, narrow_float_bits(f->type, x, false));
    else
        set_bits(f, index, clamped_bits(f->type, x));
}

void set_other_int(fact *f, int64_t index, int64_t n)
{
    /* Converting to a double first would round a large integer twice. */
    if (f->type == OSG_FLOAT)
        ((float *)f->data)[index] = (float)n;
    else if (f->type == OSG_BOOL)
        ((uint8_t *)f->data)[index] = n != 0;
    else if (dtype_is_float(f->type))
        set_real(f, index, (double)n);
    else
        set_bits(f, index, (uint64_t)n);
}

interval type_range(osg_dtype type)
{
    int bits = dtype_bits(type);

    if (type == OSG_BOOL)
        return (interval){0, 1};
    if (!dtype_is_integer(type))
        return INTERVAL_ALL;
    if (!dtype_is_signed(type))
        return (interval){0, bits == 64 ? INT64_MAX : ((int64_t)1 << bits) - 1};
    int64_t high = INT64_MAX >> (64 - bits);
    return (interval){-high - 1, high};
}

interval data_range(const fact *f)
{
    interval range = {INT64_MAX, INT64_MIN};

    if (f->type != OSG_BOOL && !dtype_is_integer(f->type))
        return INTERVAL_ALL;
    /* A mask usually has both values near its start, so the scan can stop early. */
    interval widest = type_range(f->type);
    for (int64_t i = 0; i < f->count && (range.low > widest.low || range.high < widest.high); i++) {
        int64_t n = int_at(f, i);
        if (n < 0 && f->type == OSG_UINT64)
            n = INT64_MAX;
        range = (interval){MIN(range.low, n), MAX(range.high, n)};
    }
    return f->count ? range : (interval){0, 0};
}
