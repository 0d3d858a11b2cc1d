/* How many there are of each operator and of each type of parameter. */
#include "describe.h"

#include <stdlib.h>
#include <string.h>

static int compare_tallies(const void *left, const void *right)
{
    const osg_tally *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count ? 1 : -1) : strcmp(a->name, b->name);
}

static void add_tally(osg_tally *sum, osg_tally one)
{
    sum->count++;
    sum->elements += one.elements;
    sum->bytes += one.bytes;
}

osg_tally measure_parameter(const item *it)
{
    osg_tensor *tensor = item_tensor(it);
    osg_string string;

    if (!tensor)
        return (osg_tally){0};
    osg_tally one = {osg_dtype_name(tensor->type), 1, tensor->count};
    one.bytes = tensor->type == OSG_STRING ? 0 : tensor->size;
    for (uint64_t at = 0; tensor->type == OSG_STRING && at < tensor->size; at += sizeof string)
        if (osg_tensor_read(&string, tensor, at, sizeof string) == OSG_OK)
            one.bytes += string.size;
    return one;
}

osg_tallies tally_items(const outline *o, tally_subject subject)
{
    osg_tallies all = {NEW_ARRAY(o->arena, osg_tally, o->count), .total.name = "total"};
    text scratch = {o->arena};
    map by_name = {o->model->ctx};

    for (uint32_t id = 1; all.at && id < o->count; id++) {
        osg_tally one = {0};
        if (subject == TALLY_PARAMETERS) {
            one = measure_parameter(&o->items[id]);
        } else if (o->items[id].node) {
            write_operator(&scratch, &o->items[id]);
            one.name = text_take(&scratch);
        }
        if (!one.name)
            continue;
        osg_tally *sum = map_get(&by_name, name_key(NULL, one.name));
        if (!sum) {
            sum = &all.at[all.count];
            sum->name = arena_strdup(o->arena, one.name);
            if (!sum->name || !map_put(&by_name, name_key(NULL, sum->name), sum))
                break;
            all.count++;
        }
        add_tally(sum, one);
        add_tally(&all.total, one);
    }
    map_free(&by_name);
    if (all.count)
        qsort(all.at, all.count, sizeof *all.at, compare_tallies);
    return all;
}
