/* Joins type groups into regions, and decides which are worth narrowing.
 *
 * Constants join nothing, since each reader can have its own copy. Shape arithmetic and arithmetic
 * on data are kept apart, so that a dim that feeds a Range does not pull in every Reshape whose
 * shape has that dim. So a value touches two regions at most. */
#include "narrow.h"

/* NULL for a group that cannot narrow. */
static type_group *region_of(type_group *group)
{
    if (!group || !group->node || group->obstacle)
        return NULL;
    for (; group->parent; group = group->parent)
        if (group->parent->parent)
            group->parent = group->parent->parent;
    return group;
}

/* `regions` has the one on shapes and the one on data, as far as they were met. */
static void join(type_group *regions[2], type_group *group)
{
    type_group *region = region_of(group);

    if (!region)
        return;
    type_group **met = &regions[region->on_data];
    if (*met && *met != region) {
        region->parent = *met;
        (*met)->computes |= region->computes;
    } else {
        *met = region;
    }
}

static void join_at(narrower *n, const osg_value *value, type_group *regions[2])
{
    regions[0] = regions[1] = NULL;
    if (n->plans[value->id].source == FROM_CONSTANTS)
        return;
    join(regions, n->plans[value->id].producer_group);
    EACH_USE (use, value)
        join(regions, reader_of(n, use));
}

static bool describes_shape(const osg_use *use)
{
    if (!use->node || !use->node->op || use->node->problem)
        return false;
    op_role role = input_def(use->node, osg_use_index(use))->role;
    return role == SIZES || role == AXES || role == BOUNDS;
}

/* Adds what becomes of the value if this region narrows and no other does. */
static void weigh(narrower *n, type_group *region, const osg_value *value)
{
    const value_plan *plan = &n->plans[value->id];
    bool made_here = region_of(plan->producer_group) == region, needed_wide = false;

    EACH_USE (use, value) {
        type_group *reader = reader_of(n, use);
        bool inside = region_of(reader) == region;
        if (reader == &n->either)
            region->casts -= is_cast_to(use->node, OSG_INT32);
        else
            needed_wide |= !inside;
        region->feeds_data |= !describes_shape(use) && !(inside && reader->has_output);
    }
    if (made_here || plan->from_cast) {
        /* A Cast from INT64 to INT64 would vanish too, but it costs nothing as it is. */
        region->casts += needed_wide - plan->was_narrow;
        region->gained += !needed_wide && plan->source == FROM_DATA;
    } else {
        region->casts++;
    }
}

void weigh_regions(narrower *n)
{
    type_group *regions[2];

    for (size_t i = 0; i < n->values.count; i++)
        join_at(n, n->values.at[i], regions);
    for (size_t i = 0; i < n->values.count; i++) {
        join_at(n, n->values.at[i], regions);
        for (size_t k = 0; k < COUNT(regions); k++)
            if (regions[k])
                weigh(n, regions[k], n->values.at[i]);
    }
}

bool narrows(type_group *group)
{
    const type_group *region = region_of(group);

    if (!region || region->casts <= 0)
        return region != NULL;
    return region->feeds_data && region->gained >= (region->computes ? 1 : region->casts);
}
