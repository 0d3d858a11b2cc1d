/* Adds, removes, freezes and reorders the model's inputs.
 *
 *   y = Mul(x, gain)     with freeze-inputs: {gain: 2}     y = Mul(x, 2.0)
 *   y = Mul(x, w)        with add-inputs: {inputs: w}      w is the caller's to give
 */
#include "../cleanup/imports.h"
#include "declare.h"
#include "literal.h"

static osg_status add_input(osg_rewriter *rw, const char *name, value_list *loosened)
{
    uint64_t edits = rw->model->edits;
    osg_value *value = NULL;
    const ir_type *type = NULL;

    TRY(add_declared(&value, rw, name));
    bool is_new = !value_is_defined(value);
    if (value->pinned && !value->input)
        return osg_refuse(
            rw, "\"%s\" cannot become an input: training or quantisation annotations refer to it",
            name);
    TRY(settle_type(&type, rw, value));
    if (is_loosened_as_input(rw, value) && !vec_push(&rw->arena, loosened, value))
        return OSG_ERR_MEMORY;
    TRY(make_input(rw, value, type));
    rw->node_name = value->name;
    if (rw->model->edits == edits)
        return OSG_OK;
    return osg_changed(rw,
                       is_new ? "added an input that nothing reads yet" : "made a tensor an input");
}

static osg_status add_inputs(osg_rewriter *rw)
{
    const osg_setting *names = osg_rewriter_option(rw, "inputs");
    value_list loosened = {0};

    for (size_t i = 0; i < names->count; i++)
        TRY(add_input(rw, names->items[i]->text, &loosened));
    if (!rw->changes)
        return OSG_OK;
    TRY(redeclare_after(rw, &loosened));
    return remove_unused_imports(rw);
}

static osg_status require_removable(osg_rewriter *rw, const osg_value *input)
{
    if (input->pinned)
        return osg_refuse(
            rw, "the input \"%s\" must stay: training or quantisation annotations refer to it",
            input->name);
    if (!input->uses || input->tensor)
        return OSG_OK;
    const osg_node *reader = input->uses->node;
    return osg_refuse(rw,
                      "the input \"%s\" is read by %s. Give it a value with freeze-inputs, or "
                      "first remove what reads it",
                      input->name, reader ? node_label(&rw->scratch, reader) : "an output");
}

static osg_status remove_inputs(osg_rewriter *rw)
{
    value_list inputs;

    TRY(find_tensors(&inputs, rw, "inputs", AN_INPUT));
    for (size_t i = 0; i < inputs.count; i++)
        TRY(require_removable(rw, inputs.at[i]));
    for (size_t i = 0; i < inputs.count; i++) {
        osg_value *input = inputs.at[i];
        rw->node_name = input->name;
        if (input->uses)
            graph_drop_input(input);
        else
            value_remove(input);
        TRY(osg_changed(rw, input->uses ? "made a constant of an input's default"
                                        : "removed an input"));
    }
    return redeclare_after(rw, NULL);
}

/* One number fills an input of fixed shape. */
static osg_status frozen_tensor(osg_tensor **out, osg_rewriter *rw, const osg_value *input,
                                const osg_setting *array)
{
    const fact *f = fact_of(input);
    int64_t dims[OSG_MAX_RANK];
    int rank = literal_shape(dims, array);
    bool fits = f->rank < 0 || f->rank == rank;

    if (f->kind != KIND_TENSOR)
        return osg_refuse(rw, "the input \"%s\" is not a tensor", input->name);
    if (!rank && f->shape)
        return literal_tensor(out, rw, array, f->type, f->rank, f->shape, input->name);
    for (int i = 0; fits && i < f->rank; i++)
        fits = osg_dim_equal(f->dims[i], dim_const(rw->pool, dims[i])) != NO;
    if (!fits)
        return osg_refuse(rw,
                          "the input \"%s\" has the shape %s, which that value does not fit. Give "
                          "lists of that shape%s",
                          input->name, fact_shape_text(&rw->scratch, f),
                          f->shape ? ", or one number to fill it"
                                   : ", or run set-input-shapes first");
    return literal_tensor(out, rw, array, f->type, rank, dims, input->name);
}

static osg_status freeze_input(osg_rewriter *rw, osg_value *input, const osg_setting *array)
{
    osg_tensor *tensor = NULL;
    osg_dim dims[OSG_MAX_RANK];

    if (input->pinned)
        return require_removable(rw, input);
    TRY(frozen_tensor(&tensor, rw, input, array));
    TRY(osg_value_set_tensor(input, tensor));
    for (int i = 0; i < input->tensor->rank; i++)
        dims[i] = (osg_dim){input->tensor->dims[i], NULL};
    TRY(osg_value_declare(input, input->tensor->type, input->tensor->rank, dims));
    if (input->uses)
        TRY(osg_relate(rw, &(osg_relation){OSG_OLD_INPUT, input->name, .source = input->name}));
    /* Before IR version 4, constants are listed as inputs. */
    if (rw->model->ir_version >= 4)
        graph_drop_input(input);
    value_orphan(input);
    rw->node_name = input->name;
    return osg_changed(rw, "made an input a constant");
}

static osg_status freeze_inputs(osg_rewriter *rw)
{
    const osg_setting *values = osg_rewriter_option(rw, NULL);

    for (size_t i = 0; i < values->count; i++) {
        osg_value *input = NULL;
        TRY(find_tensor(&input, rw, osg_setting_key(values, i), AN_INPUT));
        TRY(freeze_input(rw, input, values->items[i]));
    }
    return redeclare_after(rw, NULL);
}

static osg_status reorder_inputs(osg_rewriter *rw)
{
    uint64_t edits = rw->model->edits;
    value_list first;

    TRY(find_tensors(&first, rw, "inputs", AN_INPUT));
    order_inputs(rw->model->graph, &first);
    return rw->model->edits == edits ? OSG_OK : osg_changed(rw, "reordered the inputs");
}

const osg_pass pass_add_inputs = {
    .version = OSG_PASS_VERSION,
    .name = "add-inputs",
    .summary = "Make inputs of weights or computed tensors, or add new ones.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_TENSORS, NULL,
             "The tensors to make inputs. A new one needs its type and its shape.",
             .required = true},
            DECLARATION_OPTIONS,
            {0},
        },
    .run = add_inputs,
    .check = check_tensor_options,
};

const osg_pass pass_remove_inputs = {
    .version = OSG_PASS_VERSION,
    .name = "remove-inputs",
    .summary = "Remove inputs that nothing reads or that have a default.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_TENSORS, NULL, "The inputs to remove.", .required = true},
            {0},
        },
    .run = remove_inputs,
    .check = check_tensor_options,
};

const osg_pass pass_freeze_inputs = {
    .version = OSG_PASS_VERSION,
    .name = "freeze-inputs",
    .summary = "Make constants of inputs, with the given values.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"*", OSG_OPTION_ARRAY, NULL,
             "An input's name, with its elements or one number for all of them.", .required = true},
            {0},
        },
    .run = freeze_inputs,
};

const osg_pass pass_reorder_inputs = {
    .version = OSG_PASS_VERSION,
    .name = "reorder-inputs",
    .summary = "Put the inputs in another order.",
    .effect = OSG_INTERFACE,
    .options =
        (const osg_option[]){
            {"inputs", OSG_OPTION_TENSORS, NULL, "The inputs that come first, in order.",
             .required = true},
            {0},
        },
    .run = reorder_inputs,
    .check = check_tensor_options,
};
