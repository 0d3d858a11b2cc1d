/* Gives the best class in the place of all the scores.
 *
 *   -> scores [N, 21, H, W]     becomes     -> scores -> ArgMax -> Cast -> labels [N, H, W]
 */
#include "append.h"
#include "ops/element.h"
#include "rewrite/emit.h"

#include <inttypes.h>

/* The largest index that the type holds exactly; 0 for a type that is not offered. */
static int64_t highest_index(osg_dtype type)
{
    if (dtype_is_integer(type) && dtype_bits(type) >= 8)
        return type_range(type).high;
    return type == OSG_FLOAT ? 1 << 24 : 0;
}

static osg_status read_axis(int64_t *axis, osg_rewriter *rw, const osg_value *scores,
                            osg_dtype type)
{
    const fact *f = fact_of(scores);
    const char *shape = fact_shape_text(&rw->scratch, f);

    *axis = osg_setting_int(osg_rewriter_option(rw, "axis"));
    if (f->kind != KIND_TENSOR || f->rank < 0)
        return osg_refuse(rw, "\"%s\" has an unknown rank. Declare it with add-outputs first",
                          scores->name);
    if (*axis < -f->rank || *axis >= f->rank)
        return osg_refuse(rw, "\"%s\" has the shape %s, so it has no axis %" PRId64, scores->name,
                          shape, *axis);
    *axis += *axis < 0 ? f->rank : 0;
    if (dim_is(f->dims[*axis], 1))
        return osg_refuse(rw,
                          "\"%s\" has the shape %s, so the best along axis %" PRId64
                          " would always be 0. Choose another \"axis\"",
                          scores->name, shape, *axis);
    if (MIN(dim_bounds(f->dims[*axis]).high, OSG_DIM_MAX) - 1 > highest_index(type))
        return osg_refuse(rw,
                          "\"%s\" has the shape %s, so an index along axis %" PRId64
                          " may not fit %s. Choose a wider \"type\"",
                          scores->name, shape, *axis, osg_dtype_name(type));
    return OSG_OK;
}

static osg_status append_argmax(osg_rewriter *rw)
{
    const char *name = osg_setting_text(osg_rewriter_option(rw, "output"));
    osg_dtype type = (osg_dtype)osg_setting_int(osg_rewriter_option(rw, "type"));
    const ir_type *declared = NULL;
    osg_value *scores = NULL;
    int64_t axis = 0;

    TRY(require_free_name(rw, name, NAME_TAKEN));
    TRY(find_sole(&scores, rw, "scores", ANY_TENSOR));
    TRY(read_axis(&axis, rw, scores, type));
    double keeps_axis = osg_setting_bool(osg_rewriter_option(rw, "keepdims"));
    TRY(osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, name, OSG_RELATE_ARGMAX, scores->name,
                                       .axis = (int)axis, &keeps_axis, 1}));
    rw->node_name = scores->name;
    osg_value *labels = emit(rw, "ArgMax", scores);
    osg_put_int(rw, osg_node_of(labels), "axis", axis);
    osg_put_int(rw, osg_node_of(labels), "keepdims",
                osg_setting_bool(osg_rewriter_option(rw, "keepdims")));
    if (type != OSG_INT64)
        labels = osg_emit_cast(rw, labels, type);
    TRY(rewriter_status(rw));
    TRY(osg_value_rename(labels, name));
    TRY(append_outputs(rw, &(value_list){&scores, 1}, &(value_list){&labels, 1}));
    TRY(settle_type(&declared, rw, labels));
    TRY(declare_as(labels, declared));
    return osg_changed(rw, "appended ArgMax");
}

static osg_status check(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *type = setting_get(options, "type");

    if (highest_index((osg_dtype)osg_setting_int(type)))
        return OSG_OK;
    return setting_fail(ctx, type, "\"type\" takes FLOAT or an integer type of 8 bits or more");
}

const osg_pass pass_append_argmax = {
    .version = OSG_PASS_VERSION,
    .name = "append-argmax",
    .summary =
        "Append ArgMax, so that the model gives the index of the best class instead of the scores.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"scores", OSG_OPTION_TEXT, NULL,
             "The tensor of scores; by default the model's only output."},
            {"output", OSG_OPTION_TEXT, "labels", "The new output's name."},
            {"axis", OSG_OPTION_INT, "1", "The axis of the classes. Its size must not be 1."},
            {"keepdims", OSG_OPTION_BOOL, "false",
             "Keep the axis of the classes, with a size of 1."},
            {"type", OSG_OPTION_TYPE, "INT64", "The output's type. It must hold every index."},
            KEEP_OUTPUTS_OPTION,
            {0},
        },
    .run = append_argmax,
    .check = check,
};
