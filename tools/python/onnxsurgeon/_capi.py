"""The C API as ctypes sees it. A test compares all of this with the headers."""

from __future__ import annotations

from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

STATUS = c_int
TEXT = c_char_p
HANDLE = c_void_p
HANDLES = POINTER(HANDLE)

PASS_VERSION = 1
CONFIG_VERSION = 1
FIX_CUT = 1
DIM_BATCH, DIM_DATA, DIM_UNNAMED = 1, 2, 4

osg_progress = CFUNCTYPE(c_bool, HANDLE, TEXT, c_uint64, c_uint64)
rewrite_callback = CFUNCTYPE(STATUS, HANDLE, HANDLE)
run_callback = CFUNCTYPE(STATUS, HANDLE)


class osg_dim(Structure):
    _fields_ = [("size", c_int64), ("name", TEXT)]


class osg_string(Structure):
    # ctypes would cut a TEXT at its first NUL.
    _fields_ = [("bytes", c_void_p), ("size", c_size_t)]


class osg_ints(Structure):
    _fields_ = [("given", c_bool), ("known", c_bool), ("count", c_size_t), ("at", POINTER(c_int64))]


class osg_option(Structure):
    _fields_ = [
        ("name", TEXT),
        ("type", c_int),
        ("fallback", TEXT),
        ("summary", TEXT),
        ("required", c_bool),
        ("choices", TEXT),
    ]


class osg_pass(Structure):
    _fields_ = [
        ("version", c_int),
        ("name", TEXT),
        ("summary", TEXT),
        ("effect", c_int),
        ("options", POINTER(osg_option)),
        ("roots", TEXT),
        ("rewrite", rewrite_callback),
        ("run", run_callback),
        ("payload", HANDLE),
        ("check", CFUNCTYPE(STATUS, HANDLE, HANDLE)),
    ]


class osg_note(Structure):
    _fields_ = [
        ("kind", c_int),
        ("text", TEXT),
        ("count", c_size_t),
        ("nodes", POINTER(TEXT)),
        ("node_count", c_size_t),
    ]


class osg_step(Structure):
    _fields_ = [
        ("pass", TEXT),
        ("effect", c_int),
        ("seconds", c_double),
        ("changes", c_size_t),
        ("nodes_before", c_size_t),
        ("nodes_after", c_size_t),
        ("notes", POINTER(POINTER(osg_note))),
        ("note_count", c_size_t),
    ]


class osg_relation(Structure):
    _fields_ = [
        ("edge", c_int),
        ("name", TEXT),
        ("operation", c_int),
        ("source", TEXT),
        ("second", TEXT),
        ("axis", c_int),
        ("numbers", POINTER(c_double)),
        ("count", c_size_t),
    ]


class osg_target(Structure):
    _fields_ = [("name", TEXT), ("summary", TEXT), ("caveat", TEXT)]


class osg_place(Structure):
    _fields_ = [("label", TEXT), ("node", HANDLE), ("value", HANDLE)]


class osg_finding(Structure):
    _fields_ = [
        ("code", TEXT),
        ("severity", c_int),
        ("reason", TEXT),
        ("cure", TEXT),
        ("advice", TEXT),
        ("source", TEXT),
        ("places", POINTER(osg_place)),
        ("place_count", c_size_t),
        ("attempt", TEXT),
        ("entry", TEXT),
    ]


class osg_view(Structure):
    _fields_ = [("show", c_uint), ("part", c_int), ("name", TEXT), ("depth", c_uint)]


class osg_operand(Structure):
    _fields_ = [
        ("name", TEXT),
        ("type", TEXT),
        ("constant", TEXT),
        ("declared", TEXT),
        ("has_default", c_bool),
    ]


class osg_operands(Structure):
    _fields_ = [("at", POINTER(osg_operand)), ("count", c_size_t)]


class osg_mark(Structure):
    pass


osg_mark._fields_ = [
    ("next", POINTER(osg_mark)),
    ("finding", POINTER(osg_finding)),
]


class osg_item(Structure):
    pass


osg_item._fields_ = [
    ("next", POINTER(osg_item)),
    ("body", POINTER(osg_item)),
    ("kind", TEXT),
    ("name", TEXT),
    ("subgraph", TEXT),
    ("op", TEXT),
    ("marks", POINTER(osg_mark)),
    ("is_named", c_bool),
    ("line", TEXT),
    ("inputs", osg_operands),
    ("outputs", osg_operands),
    ("attributes", osg_operands),
]


class osg_tally(Structure):
    _fields_ = [("name", TEXT), ("count", c_uint64), ("elements", c_uint64), ("bytes", c_uint64)]


class osg_tallies(Structure):
    _fields_ = [("at", POINTER(osg_tally)), ("count", c_size_t), ("total", osg_tally)]


class osg_inspection(Structure):
    _fields_ = [
        ("findings", HANDLE),
        ("inputs", osg_operands),
        ("outputs", osg_operands),
        ("functions", osg_tallies),
        ("operators", osg_tallies),
        ("parameters", osg_tallies),
        ("fixed_shapes", c_size_t),
        ("symbolic_shapes", c_size_t),
        ("unknown_shapes", c_size_t),
        ("marks", POINTER(osg_mark)),
        ("items", POINTER(osg_item)),
        ("picture", TEXT),
    ]


class osg_change(Structure):
    pass


osg_change._fields_ = [
    ("next", POINTER(osg_change)),
    ("kind", TEXT),
    ("name", TEXT),
    ("before", TEXT),
    ("after", TEXT),
    ("detail", TEXT),
]


class osg_diff(Structure):
    _fields_ = [
        ("verdict", TEXT),
        ("changes", POINTER(osg_change)),
        ("same", c_size_t),
        ("renamed", c_size_t),
        ("changed", c_size_t),
        ("removed", c_size_t),
        ("added", c_size_t),
        ("unread", c_uint64),
        ("costs", POINTER(osg_change)),
    ]


class osg_dim_size(Structure):
    _fields_ = [("name", TEXT), ("size", c_int64)]


class osg_amount(Structure):
    _fields_ = [("formula", TEXT), ("number", c_int64), ("complete", c_bool)]


class osg_cost(Structure):
    _fields_ = [
        ("name", TEXT),
        ("op", TEXT),
        ("uncounted", TEXT),
        ("multiply_adds", osg_amount),
        ("weight_bytes", osg_amount),
        ("activation_bytes", osg_amount),
        ("share", c_double),
    ]


class osg_cost_list(Structure):
    _fields_ = [("at", POINTER(osg_cost)), ("count", c_size_t)]


class osg_costs(Structure):
    _fields_ = [
        ("total", osg_cost),
        ("nodes", osg_cost_list),
        ("operators", osg_cost_list),
        ("modules", osg_cost_list),
        ("peak_bytes", osg_amount),
        ("peak_node", TEXT),
        ("picture", TEXT),
    ]


class osg_cut(Structure):
    _fields_ = [
        ("nodes_before", c_size_t),
        ("nodes_after", c_size_t),
        ("operators_before", TEXT),
        ("operators_after", TEXT),
        ("layers_kept", c_size_t),
        ("layers", c_size_t),
        ("blockers", HANDLE),
    ]


class osg_remark(Structure):
    _fields_ = [
        ("kind", c_int),
        ("line", c_size_t),
        ("count", c_size_t),
        ("quote", TEXT),
        ("note", TEXT),
    ]


class osg_rule(Structure):
    _fields_ = [
        ("code", TEXT),
        ("severity", c_int),
        ("operators", TEXT),
        ("reason", TEXT),
        ("source", TEXT),
    ]


class osg_explanation(Structure):
    _fields_ = [
        ("code", TEXT),
        ("tensorrt", TEXT),
        ("deepstream", TEXT),
        ("target", TEXT),
        ("line", c_size_t),
        ("error", TEXT),
        ("logged_node", TEXT),
        ("cause", TEXT),
        ("node", TEXT),
        ("detail", TEXT),
        ("pass", TEXT),
        ("cure", TEXT),
        ("command", TEXT),
        ("remarks", POINTER(POINTER(osg_remark))),
        ("remark_count", c_size_t),
        ("runtime", TEXT),
        ("release", TEXT),
        ("op_type", TEXT),
        ("checked", TEXT),
        ("outside_model", c_bool),
        ("findings", HANDLE),
        ("rules", POINTER(POINTER(osg_rule))),
        ("rule_count", c_size_t),
    ]


class osg_config_dim(Structure):
    _fields_ = [("name", TEXT), ("least", c_int64), ("usual", c_int64), ("most", c_int64)]


class osg_config_options(Structure):
    _fields_ = [
        ("version", c_int),
        ("batch_size", c_int64),
        ("dims", POINTER(osg_config_dim)),
        ("dim_count", c_size_t),
        ("fp16", c_bool),
        ("plugins", POINTER(TEXT)),
        ("plugin_count", c_size_t),
        ("labels", POINTER(TEXT)),
        ("label_count", c_size_t),
        ("labels_file", TEXT),
        ("kind", TEXT),
        ("color", TEXT),
        ("scale", c_double),
        ("mean", POINTER(c_double)),
        ("std", POINTER(c_double)),
        ("mean_count", c_size_t),
        ("std_count", c_size_t),
        ("classes", c_int64),
        ("threshold", POINTER(c_double)),
    ]


class osg_config_file(Structure):
    _fields_ = [("path", TEXT), ("text", TEXT)]


class osg_config(Structure):
    _fields_ = [
        ("runtime", TEXT),
        ("kind", TEXT),
        ("command", TEXT),
        ("files", POINTER(osg_config_file)),
        ("file_count", c_size_t),
        ("notes", POINTER(TEXT)),
        ("note_count", c_size_t),
    ]


class osg_lines(Structure):
    _fields_ = [("at", POINTER(TEXT)), ("count", c_size_t)]


class osg_output_error(Structure):
    _fields_ = [
        ("name", TEXT),
        ("same", c_bool),
        ("error", c_double),
        ("tolerance", c_double),
        ("elements", c_size_t),
        ("differing", c_size_t),
        ("within_noise", c_size_t),
    ]


class osg_step_coverage(Structure):
    _fields_ = [("pass", TEXT), ("obstacle", TEXT)]


class osg_verification(Structure):
    _fields_ = [
        ("verdict", c_int),
        ("message", TEXT),
        ("runtime", TEXT),
        ("changes", osg_lines),
        ("trials", osg_lines),
        ("warnings", osg_lines),
        ("outputs", POINTER(osg_output_error)),
        ("output_count", c_size_t),
        ("tensor", TEXT),
        ("node", TEXT),
        ("op_type", TEXT),
        ("pass", TEXT),
        ("steps", POINTER(osg_step_coverage)),
        ("step_count", c_size_t),
    ]


VERIFICATION = POINTER(POINTER(osg_verification))

# The result, then the parameters. The arguments of a printf format are left out.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "osg_node_attr_count": (c_size_t, HANDLE),
    "osg_node_attr_at": (HANDLE, HANDLE, c_size_t),
    "osg_node_attr": (HANDLE, HANDLE, TEXT),
    "osg_attr_name": (TEXT, HANDLE),
    "osg_attr_type_of": (c_int, HANDLE),
    "osg_attr_count": (c_size_t, HANDLE),
    "osg_attr_reference": (TEXT, HANDLE),
    "osg_attr_ints": (POINTER(c_int64), HANDLE),
    "osg_attr_floats": (POINTER(c_float), HANDLE),
    "osg_attr_strings": (POINTER(osg_string), HANDLE),
    "osg_attr_tensor": (HANDLE, HANDLE, c_size_t),
    "osg_attr_graph": (HANDLE, HANDLE, c_size_t),
    "osg_node_set_int": (STATUS, HANDLE, TEXT, c_int64),
    "osg_node_set_float": (STATUS, HANDLE, TEXT, c_float),
    "osg_node_set_string": (STATUS, HANDLE, TEXT, TEXT),
    "osg_node_set_tensor": (STATUS, HANDLE, TEXT, HANDLE),
    "osg_node_set_ints": (STATUS, HANDLE, TEXT, POINTER(c_int64), c_size_t),
    "osg_node_set_floats": (STATUS, HANDLE, TEXT, POINTER(c_float), c_size_t),
    "osg_node_set_strings": (STATUS, HANDLE, TEXT, POINTER(osg_string), c_size_t),
    "osg_node_set_graph": (STATUS, HANDLES, HANDLE, TEXT),
    "osg_node_remove_attr": (None, HANDLE, TEXT),
    "osg_target_at": (POINTER(osg_target), c_size_t),
    "osg_target_find": (STATUS, POINTER(POINTER(osg_target)), HANDLE, TEXT),
    "osg_target_with_plugins": (
        STATUS,
        POINTER(POINTER(osg_target)),
        HANDLE,
        POINTER(osg_target),
        POINTER(TEXT),
        c_size_t,
    ),
    "osg_target_free": (None, POINTER(osg_target)),
    "osg_check": (STATUS, HANDLES, HANDLE, POINTER(osg_target)),
    "osg_findings_at": (POINTER(osg_finding), HANDLE, c_size_t),
    "osg_findings_free": (None, HANDLE),
    "osg_version": (TEXT,),
    "osg_context_new": (STATUS, HANDLES, HANDLE),
    "osg_context_free": (None, HANDLE),
    "osg_context_set_progress": (None, HANDLE, osg_progress, HANDLE),
    "osg_context_error": (TEXT, HANDLE),
    "osg_explain": (
        STATUS,
        POINTER(POINTER(osg_explanation)),
        HANDLE,
        HANDLE,
        c_size_t,
        HANDLE,
        TEXT,
    ),
    "osg_explanation_free": (None, POINTER(osg_explanation)),
    "osg_config_new": (
        STATUS,
        POINTER(POINTER(osg_config)),
        HANDLE,
        TEXT,
        TEXT,
        POINTER(osg_config_options),
    ),
    "osg_config_write": (STATUS, POINTER(osg_config), c_bool),
    "osg_config_free": (None, POINTER(osg_config)),
    "osg_fix_file": (STATUS, HANDLES, HANDLE, TEXT, POINTER(osg_target), c_uint),
    "osg_fix_memory": (
        STATUS,
        HANDLES,
        HANDLE,
        HANDLE,
        c_size_t,
        TEXT,
        POINTER(osg_target),
        c_uint,
    ),
    "osg_fix_model": (HANDLE, HANDLE),
    "osg_fix_recipe": (TEXT, HANDLE),
    "osg_fix_report": (HANDLE, HANDLE),
    "osg_fix_findings": (HANDLE, HANDLE),
    "osg_fix_cut": (POINTER(osg_cut), HANDLE),
    "osg_fix_free": (None, HANDLE),
    "osg_graph_name": (TEXT, HANDLE),
    "osg_graph_owner": (HANDLE, HANDLE),
    "osg_graph_is_removed": (c_bool, HANDLE),
    "osg_graph_first_node": (HANDLE, HANDLE),
    "osg_graph_find_value": (HANDLE, HANDLE, TEXT),
    "osg_graph_input": (HANDLE, HANDLE, c_size_t),
    "osg_graph_add_input": (STATUS, HANDLES, HANDLE, TEXT),
    "osg_graph_remove_input": (STATUS, HANDLE, c_size_t),
    "osg_graph_output": (HANDLE, HANDLE, c_size_t),
    "osg_graph_add_output": (STATUS, HANDLE, HANDLE),
    "osg_graph_set_output": (STATUS, HANDLE, c_size_t, HANDLE),
    "osg_graph_remove_output": (STATUS, HANDLE, c_size_t),
    "osg_graph_next_initializer": (HANDLE, HANDLE, HANDLE),
    "osg_graph_add_initializer": (STATUS, HANDLES, HANDLE, TEXT, HANDLE),
    "osg_graph_remove_initializer": (STATUS, HANDLE, HANDLE),
    "osg_model_infer": (STATUS, HANDLE),
    "osg_inferred_dtype": (c_int, HANDLE),
    "osg_inferred_rank": (c_int, HANDLE),
    "osg_inferred_dim": (osg_dim, HANDLE, c_int),
    "osg_inferred_range": (c_bool, POINTER(c_int64), POINTER(c_int64), HANDLE),
    "osg_inferred_ints": (c_bool, POINTER(c_int64), POINTER(c_size_t), c_size_t, HANDLE),
    "osg_model_new": (STATUS, HANDLES, HANDLE, c_int),
    "osg_model_load": (STATUS, HANDLES, HANDLE, TEXT),
    "osg_model_load_memory": (STATUS, HANDLES, HANDLE, HANDLE, c_size_t, TEXT),
    "osg_model_check_save": (STATUS, HANDLE, TEXT),
    "osg_model_data_file": (TEXT, HANDLE, c_size_t),
    "osg_model_left_file": (TEXT, HANDLE, c_size_t),
    "osg_context_expect_save": (STATUS, HANDLE, TEXT),
    "osg_context_protect": (STATUS, HANDLE, TEXT),
    "osg_file_write": (STATUS, HANDLE, TEXT, HANDLE, c_size_t, c_bool, HANDLE),
    "osg_model_save": (STATUS, HANDLE, TEXT),
    "osg_model_save_memory": (STATUS, HANDLES, POINTER(c_size_t), HANDLE),
    "osg_bytes_free": (None, HANDLE, HANDLE),
    "osg_model_free": (None, HANDLE),
    "osg_model_graph": (HANDLE, HANDLE),
    "osg_model_ir_version": (c_int64, HANDLE),
    "osg_model_opset": (c_int, HANDLE, TEXT),
    "osg_model_set_opset": (STATUS, HANDLE, TEXT, c_int),
    "osg_model_metadata": (TEXT, HANDLE, TEXT),
    "osg_model_metadata_count": (c_size_t, HANDLE),
    "osg_model_metadata_key": (TEXT, HANDLE, c_size_t),
    "osg_model_set_metadata": (STATUS, HANDLE, TEXT, TEXT),
    "osg_model_function_count": (c_size_t, HANDLE),
    "osg_model_function": (HANDLE, HANDLE, c_size_t),
    "osg_node_new": (STATUS, HANDLES, HANDLE, HANDLE, TEXT, TEXT, HANDLES, c_size_t, c_size_t),
    "osg_node_remove": (STATUS, HANDLE),
    "osg_node_is_removed": (c_bool, HANDLE),
    "osg_node_next": (HANDLE, HANDLE),
    "osg_node_graph": (HANDLE, HANDLE),
    "osg_node_op_type": (TEXT, HANDLE),
    "osg_node_domain": (TEXT, HANDLE),
    "osg_node_name": (TEXT, HANDLE),
    "osg_node_set_name": (STATUS, HANDLE, TEXT),
    "osg_node_input_count": (c_size_t, HANDLE),
    "osg_node_input": (HANDLE, HANDLE, c_size_t),
    "osg_node_set_input": (STATUS, HANDLE, c_size_t, HANDLE),
    "osg_node_output_count": (c_size_t, HANDLE),
    "osg_node_output": (HANDLE, HANDLE, c_size_t),
    "osg_pass_register": (STATUS, HANDLE, POINTER(osg_pass)),
    "osg_pass_at": (POINTER(osg_pass), HANDLE, c_size_t),
    "osg_recipe_new": (STATUS, HANDLES, HANDLE),
    "osg_recipe_free": (None, HANDLE),
    "osg_recipe_set": (STATUS, HANDLE, TEXT, TEXT),
    "osg_recipe_set_exact": (None, HANDLE, c_bool),
    "osg_recipe_add": (STATUS, HANDLE, TEXT),
    "osg_recipe_add_text": (STATUS, HANDLE, TEXT, HANDLE, c_size_t),
    "osg_recipe_add_entry": (STATUS, HANDLE, TEXT),
    "osg_recipe_check": (STATUS, HANDLE),
    "osg_recipe_run": (STATUS, HANDLES, HANDLE, HANDLE),
    "osg_builtin_recipe_name": (TEXT, c_size_t),
    "osg_report_step_count": (c_size_t, HANDLE),
    "osg_report_step": (POINTER(osg_step), HANDLE, c_size_t),
    "osg_report_relation": (
        POINTER(osg_relation),
        POINTER(TEXT),
        POINTER(c_size_t),
        HANDLE,
        c_size_t,
    ),
    "osg_report_free": (None, HANDLE),
    "osg_node_int": (c_int64, HANDLE, TEXT),
    "osg_node_float": (c_float, HANDLE, TEXT),
    "osg_node_string": (osg_string, HANDLE, TEXT),
    "osg_node_input_index": (c_int, HANDLE, TEXT),
    "osg_node_named_input": (HANDLE, HANDLE, TEXT),
    "osg_node_has_trait": (c_bool, HANDLE, c_int),
    "osg_node_input_role": (c_int, HANDLE, c_size_t),
    "osg_dim_of": (HANDLE, HANDLE, c_int),
    "osg_dim_of_element": (HANDLE, HANDLE, c_size_t),
    "osg_dim_from_int": (HANDLE, HANDLE, c_int64),
    "osg_dim_add": (HANDLE, HANDLE, HANDLE),
    "osg_dim_sub": (HANDLE, HANDLE, HANDLE),
    "osg_dim_mul": (HANDLE, HANDLE, HANDLE),
    "osg_dim_floor_div": (HANDLE, HANDLE, HANDLE),
    "osg_dim_min": (HANDLE, HANDLE, HANDLE),
    "osg_dim_max": (HANDLE, HANDLE, HANDLE),
    "osg_dim_equal": (c_int, HANDLE, HANDLE),
    "osg_dim_at_most": (c_int, HANDLE, HANDLE),
    "osg_dim_as_int": (c_bool, POINTER(c_int64), HANDLE),
    "osg_dim_low": (c_int64, HANDLE),
    "osg_dim_high": (c_int64, HANDLE),
    "osg_dim_flags_of": (c_int, HANDLE),
    "osg_dim_positive_given_batch": (c_bool, HANDLE),
    "osg_dim_text": (TEXT, HANDLE),
    "osg_rewriter_allows": (c_bool, HANDLE, HANDLE),
    "osg_produced_by": (HANDLE, HANDLE, TEXT),
    "osg_absorbable": (HANDLE, HANDLE, HANDLE, TEXT),
    "osg_sole_user": (HANDLE, HANDLE),
    "osg_is_uniform": (c_bool, POINTER(c_double), HANDLE),
    "osg_operand_ints": (osg_ints, HANDLE, HANDLE, TEXT),
    "osg_emit_node": (HANDLE, HANDLE, TEXT, HANDLES, c_size_t, c_size_t),
    "osg_emit_int": (HANDLE, HANDLE, c_int, c_int64),
    "osg_emit_real": (HANDLE, HANDLE, c_int, c_double),
    "osg_put_ints": (None, HANDLE, HANDLE, TEXT, POINTER(c_int64), c_size_t),
    "osg_is_flat": (c_bool, HANDLE, HANDLE),
    "osg_dims_near": (HANDLE, HANDLE, HANDLES, c_size_t),
    "osg_can_emit_dims": (c_bool, HANDLE, HANDLES, c_size_t),
    "osg_emit_dims": (HANDLE, HANDLE, HANDLES, c_size_t),
    "osg_rewriter_model": (HANDLE, HANDLE),
    "osg_emit_before": (None, HANDLE, HANDLE),
    "osg_emit": (HANDLE, HANDLE, TEXT, HANDLES, c_size_t),
    "osg_emit_tensor": (HANDLE, HANDLE, HANDLE),
    "osg_replace_all": (STATUS, HANDLE, HANDLE, HANDLES),
    "osg_changed": (STATUS, HANDLE, TEXT),
    "osg_decline": (STATUS, HANDLE, TEXT),
    "osg_assume": (None, HANDLE, TEXT),
    "osg_relate": (STATUS, HANDLE, POINTER(osg_relation)),
    "osg_refuse": (STATUS, HANDLE, TEXT),
    "osg_rewriter_option": (HANDLE, HANDLE, TEXT),
    "osg_setting_text": (TEXT, HANDLE),
    "osg_setting_bool": (c_bool, HANDLE),
    "osg_setting_is_int": (c_bool, HANDLE),
    "osg_setting_int": (c_int64, HANDLE),
    "osg_setting_number": (c_double, HANDLE),
    "osg_setting_at": (HANDLE, HANDLE, c_size_t),
    "osg_setting_key": (TEXT, HANDLE, c_size_t),
    "osg_setting_selects": (c_bool, HANDLE, TEXT),
    "osg_inspect": (
        STATUS,
        POINTER(POINTER(osg_inspection)),
        HANDLE,
        POINTER(osg_target),
        POINTER(osg_view),
    ),
    "osg_inspection_free": (None, POINTER(osg_inspection)),
    "osg_count_costs": (
        STATUS,
        POINTER(POINTER(osg_costs)),
        HANDLE,
        POINTER(osg_dim_size),
        c_size_t,
        POINTER(osg_view),
        POINTER(osg_target),
    ),
    "osg_costs_free": (None, POINTER(osg_costs)),
    "osg_diff_at_sizes": (
        STATUS,
        POINTER(POINTER(osg_diff)),
        HANDLE,
        HANDLE,
        POINTER(osg_dim_size),
        c_size_t,
    ),
    "osg_diff_free": (None, POINTER(osg_diff)),
    "osg_recipe_schema": (STATUS, POINTER(TEXT), HANDLE),
    "osg_model_producer": (TEXT, HANDLE),
    "osg_model_producer_version": (TEXT, HANDLE),
    "osg_graph_import": (TEXT, POINTER(c_int), HANDLE, c_size_t),
    "osg_dtype_bits": (c_int, c_int),
    "osg_tensor_new": (STATUS, HANDLES, HANDLE, c_int, c_int, POINTER(c_int64), HANDLE),
    "osg_tensor_dtype": (c_int, HANDLE),
    "osg_tensor_rank": (c_int, HANDLE),
    "osg_tensor_dims": (POINTER(c_int64), HANDLE),
    "osg_tensor_byte_size": (c_uint64, HANDLE),
    "osg_tensor_read": (STATUS, HANDLE, HANDLE, c_uint64, c_size_t),
    "osg_context_load_runtime": (STATUS, HANDLE, TEXT),
    "osg_context_offer_runtime": (STATUS, HANDLE, TEXT),
    "osg_verifier_new": (STATUS, HANDLES, HANDLE),
    "osg_verifier_free": (None, HANDLE),
    "osg_verifier_set_trials": (STATUS, HANDLE, c_int, c_uint64),
    "osg_verifier_set_tolerance": (STATUS, HANDLE, c_double, c_double),
    "osg_verifier_add_size": (STATUS, HANDLE, TEXT, POINTER(c_int64), c_size_t),
    "osg_verifier_add_file": (STATUS, HANDLE, TEXT, TEXT),
    "osg_verifier_add_tensor": (STATUS, HANDLE, TEXT, HANDLE),
    "osg_verifier_set_samples": (STATUS, HANDLE, TEXT),
    "osg_verify_files": (STATUS, VERIFICATION, HANDLE, TEXT, TEXT),
    "osg_verify_models": (STATUS, VERIFICATION, HANDLE, HANDLE, HANDLE),
    "osg_verify_recipe": (STATUS, VERIFICATION, HANDLE, TEXT, HANDLE, HANDLE, HANDLE),
    "osg_verify_fix": (STATUS, VERIFICATION, HANDLE, TEXT, HANDLE),
    "osg_value_name": (TEXT, HANDLE),
    "osg_value_rename": (STATUS, HANDLE, TEXT),
    "osg_value_graph": (HANDLE, HANDLE),
    "osg_value_is_removed": (c_bool, HANDLE),
    "osg_value_producer": (HANDLE, HANDLE),
    "osg_value_is_input": (c_bool, HANDLE),
    "osg_value_is_output": (c_bool, HANDLE),
    "osg_value_tensor": (HANDLE, HANDLE),
    "osg_value_set_tensor": (STATUS, HANDLE, HANDLE),
    "osg_value_constant": (HANDLE, HANDLE),
    "osg_value_first_use": (HANDLE, HANDLE),
    "osg_use_next": (HANDLE, HANDLE),
    "osg_use_node": (HANDLE, HANDLE),
    "osg_use_index": (c_size_t, HANDLE),
    "osg_value_replace_uses": (STATUS, HANDLE, HANDLE),
    "osg_value_dtype": (c_int, HANDLE),
    "osg_value_rank": (c_int, HANDLE),
    "osg_value_dim": (osg_dim, HANDLE, c_int),
    "osg_value_declare": (STATUS, HANDLE, c_int, c_int, POINTER(osg_dim)),
}


def _load() -> CDLL:
    found = next(Path(__file__).parent.glob("lib*/**/libonnxsurgeon.so.0"), None)
    if not found:
        raise ImportError("this copy of onnxsurgeon has no compiled library: install it with pip")
    library = CDLL(str(found))
    for name, (result, *parameters) in FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


lib = _load()
