/* Proofs about the size of a symbolic batch. The analysis runs with the inputs' dims replaced by a
 * range of sizes, and a contradiction shows that the model runs at none of them. */
#include "model_batch.h"

/* How far to search for the one size at which a model runs. */
enum { LARGEST_SIZE = 256, SEARCHED_NODES = 4000000 };

/* Inputs whose batch is now that of `like` get `batch`. A NULL `like` stands for all inputs. */
typedef struct supposition {
    const batch_input *like;
    dim batch;
} supposition;

static bool same_batch(const batch_input *a, const batch_input *b)
{
    osg_dim x = osg_value_dim(a->value, a->axis), y = osg_value_dim(b->value, b->axis);
    return a == b || (same_declared_dim(x, y) && (x.size >= 0 || !is_placeholder(x.name)));
}

static osg_status suppose(const model_batch *mb, const supposition *all, size_t count)
{
    osg_model *model = mb->rw->model;

    forget_facts(model);
    for (size_t i = 0; i < mb->inputs.count; i++) {
        const batch_input *input = &mb->inputs.at[i];
        for (size_t k = 0; k < count; k++)
            if (!all[k].like || same_batch(all[k].like, input))
                suppose_dim(input->value, input->axis, all[k].batch);
    }
    TRY(model->ctx->failure);
    return analyse_model(model);
}

osg_status suppose_batch(const model_batch *mb, dim batch)
{
    return suppose(mb, &(supposition){NULL, batch}, 1);
}

osg_status suppose_nothing(const model_batch *mb)
{
    return suppose(mb, NULL, 0);
}

static bool may_run(const model_batch *mb, const supposition *all, size_t count)
{
    return suppose(mb, all, count) != OSG_OK || !first_contradiction(mb->rw->model->graph);
}

static dim between(const model_batch *mb, int64_t low, int64_t high)
{
    return dim_symbol(mb->rw->pool, NULL, (interval){low, high}, 0);
}

int64_t only_size(const model_batch *mb)
{
    int64_t largest =
        MIN(LARGEST_SIZE, 1 + SEARCHED_NODES / (int64_t)(mb->rw->model->node_count + 1));
    const batch_input *like = mb->one_batch ? NULL : mb->inputs.at;
    int64_t size = 1;

    while (size <= largest && !may_run(mb, &(supposition){like, between(mb, size, size)}, 1))
        size++;
    if (size > largest || may_run(mb, &(supposition){like, between(mb, size + 1, OSG_DIM_MAX)}, 1))
        size = -1;
    return suppose_nothing(mb) == OSG_OK ? size : -1;
}

static bool may_differ(const model_batch *mb, const batch_input *known, const batch_input *other,
                       int64_t size)
{
    dim some = size > 0 ? between(mb, size, size) : between(mb, 0, OSG_DIM_MAX);
    dim more = osg_dim_add(some, between(mb, 1, OSG_DIM_MAX));
    const supposition above[] = {{known, some}, {other, more}};
    const supposition below[] = {{known, size > 0 ? some : more},
                                 {other, size > 0 ? between(mb, 0, size - 1) : some}};

    return may_run(mb, above, COUNT(above)) || may_run(mb, below, COUNT(below));
}

const batch_input *first_independent(const model_batch *mb, const batch_input *known, int64_t size)
{
    const batch_input *independent = NULL;

    for (size_t i = 0; i < mb->inputs.count && !independent; i++) {
        const batch_input *other = &mb->inputs.at[i];
        if (osg_value_dim(other->value, other->axis).size < 0 && !same_batch(known, other) &&
            may_differ(mb, known, other, size))
            independent = other;
    }
    suppose_nothing(mb);
    return independent;
}
