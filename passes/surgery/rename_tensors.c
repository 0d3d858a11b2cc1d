/* Gives inputs, outputs or inner tensors other names. Subgraphs that read them follow.
 *
 *   input.1 -> Conv -> 495     with {input.1: image, 495: logits}     image -> Conv -> logits
 */
#include "config/marks.h"
#include "find.h"

#include <string.h>

static osg_status move_record(osg_rewriter *rw, const char *from, const char *to)
{
    const char *old_key = arena_printf(&rw->scratch, PREPROCESS_KEY "%s", from);
    const char *new_key = arena_printf(&rw->scratch, PREPROCESS_KEY "%s", to);

    TRY(rewriter_status(rw));
    TRY(osg_model_set_metadata(rw->model, new_key, osg_model_metadata(rw->model, old_key)));
    return osg_model_set_metadata(rw->model, old_key, NULL);
}

static osg_status rename_tensor(osg_rewriter *rw, const char *from, const char *to)
{
    osg_value *value = NULL;

    if (!value_find(rw->model->graph, from) && value_find(rw->model->graph, to))
        return osg_refuse(
            rw, "the model has no tensor \"%s\", and has \"%s\" already. Was it renamed before?",
            from, to);
    TRY(find_tensor(&value, rw, from, ANY_TENSOR));
    if (!strcmp(from, to))
        return OSG_OK;
    TRY(require_free_name(rw, to, "Rename that one first"));
    if (value->pinned)
        return osg_refuse(
            rw, "\"%s\" must keep its name: training or quantisation annotations refer to it",
            from);
    rw->node_name = value->name;
    TRY(osg_value_rename(value, to));
    TRY(value->input ? move_record(rw, from, to) : OSG_OK);
    return osg_changed(rw, "renamed a tensor");
}

static const char *final_name(const osg_setting *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(name, osg_setting_key(names, i)))
            name = names->items[i]->text;
    return name;
}

static osg_status relate_interface(osg_rewriter *rw, const osg_setting *names)
{
    const osg_graph *graph = rw->model->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const osg_value *input = osg_graph_input(graph, i);
        const char *old = input->name, *now = final_name(names, old);
        if (!input->tensor && strcmp(old, now))
            TRY(osg_relate(rw, &(osg_relation){OSG_OLD_INPUT, old, OSG_RELATE_SAME, now}));
    }
    for (size_t i = 0; i < osg_graph_output_count(graph); i++) {
        const char *old = osg_graph_output(graph, i)->name, *now = final_name(names, old);
        if (strcmp(old, now))
            TRY(osg_relate(rw, &(osg_relation){OSG_NEW_OUTPUT, now, OSG_RELATE_SAME, old}));
    }
    return OSG_OK;
}

static osg_status rename_tensors(osg_rewriter *rw)
{
    const osg_setting *names = osg_rewriter_option(rw, NULL);

    TRY(relate_interface(rw, names));
    for (size_t i = 0; i < names->count; i++)
        TRY(rename_tensor(rw, osg_setting_key(names, i), names->items[i]->text));
    return OSG_OK;
}

const osg_pass pass_rename_tensors = {
    .version = OSG_PASS_VERSION,
    .name = "rename-tensors",
    .summary = "Rename inputs, outputs or inner tensors.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"*", OSG_OPTION_TEXT, NULL, "A tensor's name, with its new one.", .required = true},
            {0},
        },
    .run = rename_tensors,
};
