/* What append-nms promises: each image's boxes by falling score, without those that overlap a
 * better one of their class, and zeros after the last. */
#include "verify/formula.h"

#include <math.h>
#include <stdlib.h>

enum { MOST, IOU, THRESHOLD, IS_CENTRED, HAS_LOGITS, HAS_OBJECTNESS }; /* the relation's numbers */
enum { CORNERS = 4 };

typedef struct candidate {
    float score, box[CORNERS];
    size_t class, index;
    bool gone;
} candidate;

typedef struct selection {
    const osg_relation *r;
    const array *boxes, *scores, *their_boxes, *their_classes;
    candidate *candidates, *kept; /* of the current image */
    size_t count, kept_count, most;
} selection;

static int by_rank(const void *left, const void *right)
{
    const candidate *a = left, *b = right;

    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    if (a->class != b->class)
        return a->class > b->class ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

/* 0 if boxes and scores are tensors of their own. */
static int head_axis(const osg_relation *r)
{
    return r->count > HAS_OBJECTNESS ? r->axis : 0;
}

/* One of a box's numbers, which lie along the last axis unless the relation says 1. */
static double number_of(const selection *s, const array *x, size_t image, size_t box, size_t column)
{
    size_t along = head_axis(s->r) == 1 ? column * (size_t)x->dims[2] + box
                                        : box * (size_t)x->dims[2] + column;
    return array_get(x, image * array_stride(x, 0) + along);
}

static float score_of(const selection *s, size_t image, size_t box, size_t column)
{
    double score = number_of(s, s->scores, image, box, column);
    return (float)(s->r->numbers[HAS_LOGITS] != 0 ? 1 / (1 + exp(-score)) : score);
}

static void read_box(float *box, const selection *s, size_t image, size_t index)
{
    for (size_t i = 0; i < CORNERS; i++)
        box[i] = (float)number_of(s, s->boxes, image, index, i);
    for (size_t i = 0; s->r->numbers[IS_CENTRED] != 0 && i < 2; i++) {
        float centre = box[i], half = box[i + 2] / 2;
        box[i] = centre - half;
        box[i + 2] = centre + half;
    }
}

static void list_candidates(selection *s, size_t image)
{
    int axis = head_axis(s->r) == 1 ? 1 : 2;
    bool has_objectness = head_axis(s->r) && s->r->numbers[HAS_OBJECTNESS] != 0;
    size_t first = head_axis(s->r) ? CORNERS + has_objectness : 0;
    size_t boxes = (size_t)s->scores->dims[3 - axis],
           classes = (size_t)s->scores->dims[axis] - first;

    s->count = s->kept_count = 0;
    for (size_t i = 0; i < boxes * classes; i++) {
        candidate c = {.class = i % classes, .index = i / classes};
        c.score = score_of(s, image, c.index, first + c.class) *
                  (has_objectness ? score_of(s, image, c.index, CORNERS) : 1);
        if (!(c.score > s->r->numbers[THRESHOLD]))
            continue;
        read_box(c.box, s, image, c.index);
        s->candidates[s->count++] = c;
    }
    qsort(s->candidates, s->count, sizeof *s->candidates, by_rank);
}

/* Either pair of opposite corners gives a box. */
static float overlap(const float *a, const float *b)
{
    float both = 1, area_a = 1, area_b = 1;

    for (int i = 0; i < 2; i++) {
        float low = fmaxf(fminf(a[i], a[i + 2]), fminf(b[i], b[i + 2]));
        float high = fminf(fmaxf(a[i], a[i + 2]), fmaxf(b[i], b[i + 2]));
        both *= fmaxf(high - low, 0);
        area_a *= fabsf(a[i + 2] - a[i]);
        area_b *= fabsf(b[i + 2] - b[i]);
    }
    return both > 0 ? both / (area_a + area_b - both) : 0;
}

static bool survives(const selection *s, candidate *c)
{
    for (size_t i = 0; i < s->kept_count && !c->gone; i++)
        c->gone =
            s->kept[i].class == c->class && overlap(s->kept[i].box, c->box) > s->r->numbers[IOU];
    return !c->gone;
}

static bool is_theirs(const selection *s, const candidate *c, size_t row)
{
    const array *boxes = s->their_boxes, *classes = s->their_classes;
    bool same = boxes && classes && row < classes->count && (row + 1) * CORNERS <= boxes->count &&
                array_get(classes, row) == (double)c->class;
    double precision = same && boxes->dtype == OSG_FLOAT16 ? 1e-3 : 1e-6;

    for (size_t i = 0; same && i < CORNERS; i++)
        same =
            fabs(array_get(boxes, row * CORNERS + i) - c->box[i]) <= precision * fabsf(c->box[i]);
    return same;
}

static void choose(selection *s, size_t image)
{
    float tie = s->r->numbers[HAS_LOGITS] != 0 ? 5e-7F : 0;
    candidate *end = s->candidates + s->count;

    for (candidate *best = s->candidates; best < end && s->kept_count < s->most;) {
        if (!survives(s, best)) {
            best++;
            continue;
        }
        candidate *chosen = best;
        for (candidate *c = best; c < end && c->score >= best->score - tie; c++) {
            if (is_theirs(s, c, image * s->most + s->kept_count) && survives(s, c)) {
                chosen = c;
                break;
            }
        }
        s->kept[s->kept_count++] = *chosen;
        chosen->gone = true;
    }
}

static void write_rows(array *out, const selection *s, size_t image)
{
    osg_operation wanted = s->r->operation;

    if (wanted == OSG_RELATE_NMS_COUNT) {
        array_set(out, image, (double)s->kept_count);
        return;
    }
    for (size_t i = 0; i < s->kept_count; i++) {
        const candidate *c = &s->kept[i];
        size_t row = image * s->most + i;
        if (wanted != OSG_RELATE_NMS_BOXES)
            array_set(out, row, wanted == OSG_RELATE_NMS_SCORES ? c->score : (double)c->class);
        for (size_t k = 0; wanted == OSG_RELATE_NMS_BOXES && k < CORNERS; k++)
            array_set(out, row * CORNERS + k, c->box[k]);
    }
}

static bool has_boxes(const osg_relation *r, const array *boxes, const array *scores)
{
    if (r->count <= HAS_OBJECTNESS)
        return boxes->dims[2] == CORNERS;
    return (r->axis == 1 || r->axis == 2) && array_same_shape(boxes, scores, -1) &&
           boxes->dims[r->axis] > CORNERS;
}

const char *expect_nms(array *out, arena *memory, const osg_relation *r, const array *boxes,
                       const array *scores, const array *their_boxes, const array *their_classes)
{
    if (!is_real(boxes->dtype) || !is_real(scores->dtype) || boxes->rank != 3 ||
        !array_same_shape(boxes, scores, 2) || !has_boxes(r, boxes, scores) ||
        !(r->numbers[MOST] >= 1 && r->numbers[MOST] <= INT32_MAX))
        return "it takes boxes [B, N, 4], scores [B, N, C] or a head, and a positive number of "
               "boxes";

    selection s = {r, boxes, scores, their_boxes, their_classes, .most = (size_t)r->numbers[MOST]};
    arena work = {.ctx = memory->ctx};
    *out = (array){
        OSG_DOUBLE,
        r->operation == OSG_RELATE_NMS_BOXES ? 3 : 2,
        {boxes->dims[0], r->operation == OSG_RELATE_NMS_COUNT ? 1 : (int64_t)s.most, CORNERS}};
    s.candidates = arena_array(&work, array_stride(scores, 0), sizeof *s.candidates);
    s.kept = arena_array(&work, s.most, sizeof *s.kept);
    bool fits = s.candidates && s.kept && array_allocate(out, memory);
    for (size_t image = 0; fits && image < (size_t)boxes->dims[0]; image++) {
        list_candidates(&s, image);
        choose(&s, image);
        write_rows(out, &s, image);
    }
    arena_free(&work);
    return fits ? NULL : "out of memory";
}
