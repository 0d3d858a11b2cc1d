/* Gives each input dim that is called "?", or the like, a name of its own. TensorRT takes all dims
 * of one name for equal.
 *
 *     x[?, 3, ?, ?]    ->    x[x_dim0, 3, x_dim2, x_dim3]
 */
#include "rewrite/rewriter.h"

#include <ctype.h>

/* An identifier, as ONNX wants for a dim, that no input uses. */
static const char *new_dim_name(osg_rewriter *rw, const osg_value *input, int axis)
{
    char *name = arena_strdup(&rw->scratch, input->name);

    for (char *c = name; c && *c; c++)
        if (!(c == name ? isalpha((unsigned char)*c) : isalnum((unsigned char)*c)) || *c & 0x80)
            *c = '_';
    const char *wanted = name ? arena_printf(&rw->scratch, "%s_dim%d", name, axis) : NULL;
    while (wanted && map_get(&rw->model->analysis->symbols, name_key(NULL, wanted)))
        wanted = arena_printf(&rw->scratch, "%s_", wanted);
    if (wanted)
        input_symbol(rw->model->analysis, wanted, 0);
    return wanted;
}

static osg_status name_dims(osg_rewriter *rw)
{
    const osg_graph *graph = rw->model->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        osg_value *input = osg_graph_input(graph, i);
        int rank = osg_value_rank(input);
        osg_dim dims[OSG_MAX_RANK];
        bool renames = false;
        for (int axis = 0; rank <= OSG_MAX_RANK && axis < rank; axis++) {
            dims[axis] = osg_value_dim(input, axis);
            if (dims[axis].name && *dims[axis].name && is_placeholder(dims[axis].name)) {
                dims[axis].name = new_dim_name(rw, input, axis);
                renames = true;
            }
        }
        if (!renames)
            continue;
        TRY(rewriter_status(rw));
        TRY(osg_value_declare(input, osg_value_dtype(input), rank, dims));
        TRY(osg_changed(rw, "named the dims of the input \"%s\"", input->name));
    }
    return rw->changes ? rewriter_reanalyse(rw, 0, NULL) : OSG_OK;
}

const osg_pass pass_name_dims = {
    .version = OSG_PASS_VERSION,
    .name = "name-dims",
    .summary = "Give input dims that are called \"?\" names of their own, since TensorRT takes "
               "them for equal.",
    .effect = OSG_EXACT,
    .run = name_dims,
};
