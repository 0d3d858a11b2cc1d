#include "config/image.h"

static bool is_channels(dim d)
{
    return dim_is(d, 1) || dim_is(d, 3);
}

bool find_image(image *out, const osg_model *model)
{
    for (size_t i = 0; i < osg_graph_input_count(model->graph); i++) {
        osg_value *input = osg_graph_input(model->graph, i);
        const fact *f = fact_of(input);
        if (input->tensor)
            continue;
        if (f->rank != 4)
            return false;
        *out = is_channels(f->dims[1]) ? (image){input, 1, 2, 3} : (image){input, 3, 1, 2};
        return is_channels(f->dims[out->channels]);
    }
    return false;
}
