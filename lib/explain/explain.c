/* Puts together what the log and the model say, and chooses the target and the command. */
#include "blame.h"
#include "decompose/decompose.h"
#include "ops/table.h"
#include "target/rule.h"

#include <string.h>

enum { FIRST_EXPLICIT_BATCH = 7 };

typedef struct explanation {
    osg_explanation shown;
    arena arena;
    VEC(const osg_rule *) rules;
    osg_findings *findings;
} explanation;

static bool lists_operator(const rule_table *table, const char *op_type)
{
    for (const support *row = table->supported; row && row->operators; row++)
        if (has_version(table, row->since, row->through) && has_word(row->operators, op_type))
            return true;
    return false;
}

/* The rule names the operator, or flags all that the target does not list. */
static bool is_about(const osg_target *target, const osg_rule *shown, const char *op_type)
{
    const rule *r = (const rule *)shown;

    if (shown->operators)
        return has_word(shown->operators, op_type);
    return r->unlisted == UNLISTED_OPERATOR && !lists_operator(table_of(target, r), op_type);
}

/* The target's rule for the error, and for that operator unless it is NULL; or NULL. */
static const rule *rule_for(const osg_target *target, const known_error *error, const char *op_type)
{
    const osg_rule *r;

    for (size_t i = 0; target && error->findings && (r = osg_target_rule(target, i)); i++)
        if (has_word(error->findings, r->code) && (!op_type || is_about(target, r, op_type)))
            return (const rule *)r;
    return NULL;
}

/* A path must not be taken for an option. */
static void add_argument(text *t, const char *word)
{
    text_add(t, " %s", *word == '-' ? "./" : "");
    add_shell_word(t, word);
}

static void add_files(text *t, const char *verb, const char *path, bool writes)
{
    size_t stem = strlen(path);

    text_add(t, "onnxsurgeon %s", verb);
    add_argument(t, path);
    if (!writes)
        return;
    if (stem > strlen(".onnx") && !strcmp(path + stem - strlen(".onnx"), ".onnx"))
        stem -= strlen(".onnx");

    const char *fixed = arena_printf(t->arena, "%.*s-fixed.onnx", (int)stem, path);
    text_add(t, " -o");
    add_argument(t, fixed ? fixed : "");
}

/* What to do. With `fixes`, fix for the target does it, rather than run with the entry alone. */
typedef struct remedy {
    const osg_target *target;
    bool fixes, cuts;
    const char *entry, *words;
    bool names_target; /* set with the command */
} remedy;

static const char *command_for(arena *a, const known_error *error, remedy *r, const char *path)
{
    text t = {.arena = a};

    if (r->fixes) {
        add_files(&t, "fix", path, true);
    } else if (r->entry) {
        add_files(&t, "run", path, true);
        text_add(&t, " --pass");
        add_argument(&t, r->entry);
        return t.chars.at;
    } else if (error->suggests_check || error->suggests_fix || error->pass) {
        add_files(&t, "check", path, false);
    } else {
        return NULL;
    }
    r->names_target = r->target != NULL;
    if (r->target)
        text_add(&t, " --target %s%s", r->target->name, r->cuts ? " --cut" : "");
    return t.chars.at;
}

static const char *pass_of(arena *a, const char *entry)
{
    return entry ? arena_strndup(a, entry, strcspn(entry, ":")) : NULL;
}

/* A cure from the model's finding, or from the target's rule, replaces the log's generic one. */
static void overrule(remedy *r, arena *a, const log_facts *s, const char *entry, const char *advice)
{
    const known_error *error = s->error;
    const char *pass = pass_of(a, entry);

    r->entry = entry;
    if (pass && !(error->pass && !strcmp(pass, or_empty(pass_of(a, error->pass)))))
        r->words = "rewrites that where it can, and otherwise says why not.";
    else if (!pass && (error->pass || is_undecided(s)))
        r->words = arena_printf(a, "No pass cures this one. %s",
                                advice ? advice : "fix --cut keeps the part that can run.");
}

/* The entry that replaces an operator, or NULL. `lack` is the target's rule for it, or NULL. */
static const char *replacement_for(const char *op_type, const rule *lack)
{
    if (lack && lack->cure && !strstr(lack->cure, "$OP"))
        return lack->cure;
    for (size_t i = 0; decomposable_at(i); i++)
        if (!strcmp(decomposable_at(i), op_type))
            return "decompose";
    return NULL;
}

static bool is_standard_name(const char *op_type)
{
    const op_def *op;

    for (size_t i = 0; (op = op_at(i)); i++)
        if (!strcmp(op->name, op_type) && !*or_empty(op->domain))
            return true;
    return false;
}

/* `is_logged` says that `target` is of the release that the log gives. */
static remedy choose_remedy(arena *a, const log_facts *s, const blame *b, const osg_target *target,
                            bool is_logged)
{
    static const char find_plugin[] =
        "A custom operator needs its library, as with trtexec --plugins, or in OpenCV a registered "
        "layer. A standard one needs a newer release, or fix --cut.";
    const known_error *error = s->error;
    const char *op_type = s->node.op_type;
    remedy r = {target, .entry = error->pass, .words = error->cure};
    bool is_missing = error_is(s, "missing-operator");
    bool by_operator = is_missing && op_type && error->pass && !error->operators;
    const rule *lack =
        by_operator && is_standard_name(op_type) ? rule_for(target, error, op_type) : NULL;

    /* check prefers fold-constants for constant pads, but static-pads cures both. */
    if (b->has_finding && !(error == &matrix_pads && b->entry))
        overrule(&r, a, s, b->entry, is_missing && !(lack && b->advice) ? find_plugin : b->advice);
    else if (by_operator)
        overrule(&r, a, s, replacement_for(op_type, lack),
                 lack && lack->advice ? lack->advice : find_plugin);

    bool has_rule = is_logged && (b->has_finding || rule_for(target, error, NULL));
    bool is_custom_op = by_operator && !lack && !r.entry;
    r.cuts = has_rule && error->pass && !is_custom_op && (b->incurable || (lack && !r.entry));
    r.fixes = r.cuts || (r.entry ? has_rule : target && error->suggests_fix && !b->has_finding);
    if (r.cuts && r.entry)
        r.words = arena_printf(a,
                               "%s The model also has errors that no pass cures, so the command "
                               "keeps only the part that can run.",
                               r.words);
    return r;
}

static const char *release_text(arena *a, release r)
{
    if (r.parts == 3)
        return arena_printf(a, "%d.%d.%d", r.numbers[0], r.numbers[1], r.numbers[2]);
    return r.parts ? arena_printf(a, "%d.%d", r.numbers[0], r.numbers[1]) : NULL;
}

static const char *node_text(arena *a, const logged_node *node)
{
    const char *op_type = node->op_type ? node->op_type : "node";

    if (node->name)
        return arena_printf(a, "%s \"%s\"", op_type, node->name);
    if (node->output)
        return arena_printf(a, "%s -> \"%s\"", op_type, node->output);
    if (node->number >= 0)
        return arena_printf(a, "%s number %lld", op_type, (long long)node->number);
    return node->op_type;
}

static void show_log(explanation *e, const log_facts *s, const pasted_log *log)
{
    osg_explanation *shown = &e->shown;

    shown->tensorrt = release_text(&e->arena, s->releases[TENSORRT]);
    shown->deepstream = release_text(&e->arena, s->releases[DEEPSTREAM]);
    shown->runtime = runtime_name(s->runtime);
    shown->release = release_text(&e->arena, s->releases[s->runtime]);
    shown->op_type = s->node.op_type;
    shown->logged_node = node_text(&e->arena, &s->node);
    shown->remarks = s->remarks.at;
    shown->remark_count = s->remarks.count;
    if (s->where.start != NOWHERE) {
        shown->line = log_line_number(log, s->where.start);
        shown->error = log_quote(log, s->where);
    }
}

/* The log's own target if it has a rule for the error, or else one that has. May give NULL. */
static osg_status choose_target(const osg_target **out, osg_context *ctx, const log_facts *s)
{
    const osg_target *logged = logged_target(s);
    bool is_rtx = s->runtime == TENSORRT_RTX;

    *out = logged ? logged : likely_target(s);
    if (s->error->seen_on && !is_rtx && !rule_for(*out, s->error, NULL))
        return osg_target_find(out, ctx, s->error->seen_on);
    if (!*out)
        *out = usual_target(s->runtime);
    return OSG_OK;
}

static void list_rules(explanation *e, const osg_target *target, const char *op_type)
{
    const osg_rule *r;

    for (size_t i = 0; (r = osg_target_rule(target, i)); i++)
        if (r->severity != OSG_SEVERITY_NOTE && is_about(target, r, op_type) &&
            !vec_push(&e->arena, &e->rules, r))
            return;
    e->shown.rules = e->rules.at;
    e->shown.rule_count = e->rules.count;
}

static void show_remedy(explanation *e, const log_facts *s, remedy r, bool is_logged,
                        const char *path)
{
    arena *a = &e->arena;
    osg_explanation *shown = &e->shown;

    shown->pass = pass_of(a, r.entry);
    shown->cure = r.entry ? arena_printf(a, "%s %s", or_empty(shown->pass), r.words) : r.words;
    shown->command = command_for(a, s->error, &r, path ? path : s->path ? s->path : "model.onnx");
    if (r.names_target && !is_logged)
        shown->cure =
            arena_printf(a, "%s The target %s is a guess; onnxsurgeon targets lists the others.",
                         or_empty(shown->cure), r.target->name);
}

static osg_status diagnose(explanation *e, log_facts *s, osg_model *model, const char *path)
{
    arena *a = &e->arena;
    const osg_target *logged = logged_target(s), *target = NULL;
    int major = s->releases[TENSORRT].numbers[0];
    blame b = {0};

    if (s->error == &hidden_error && (major >= FIRST_EXPLICIT_BATCH || s->runtime == DEEPSTREAM))
        s->error = &unprinted_error;
    TRY(choose_target(&target, a->ctx, s));
    if (model && !error_is(s, "none") && !s->error->outside_model) {
        osg_status status = blame_model(&b, a, model, s, target);
        e->shown.findings = e->findings = b.findings;
        TRY(status);
    } else if (is_undecided(s) && target && s->node.op_type) {
        list_rules(e, target, s->node.op_type);
    }
    if (s->error == &hidden_error && major && b.node)
        s->error = tensorrt_error("implicit-batch");

    bool is_logged = logged && target == logged;
    if (b.other_errors && is_logged)
        b.detail = arena_printf(a, "%s check --target %s lists %zu other error%s.", b.detail,
                                target->name, b.other_errors, b.other_errors > 1 ? "s" : "");
    e->shown.code = s->error->code;
    e->shown.target = logged ? logged->name : NULL;
    e->shown.checked = target ? target->name : NULL;
    e->shown.outside_model = s->error->outside_model;
    e->shown.cause = s->error->outside_model
                         ? arena_printf(a, "%s The model is not at fault.", s->error->cause)
                         : s->error->cause;
    e->shown.node = b.node;
    e->shown.detail = b.detail;
    show_remedy(e, s, choose_remedy(a, s, &b, target, is_logged), is_logged, path);
    return OSG_OK;
}

static osg_status explain(explanation *e, arena *scratch, const char *bytes, size_t size,
                          osg_model *model, const char *path)
{
    pasted_log log = {.arena = &e->arena};
    log_facts s = {0};

    if (!log_read(&log, scratch, bytes, size))
        return OSG_ERR_MEMORY;
    read_messages(&s, &log, scratch);
    TRY(scratch->ctx->failure);
    read_runtime(&s, &log);
    read_node(&s, &log);
    read_clues(&s, &log);
    show_log(e, &s, &log);
    TRY(scratch->ctx->failure);
    TRY(diagnose(e, &s, model, path));
    return scratch->ctx->failure == OSG_ERR_MEMORY ? OSG_ERR_MEMORY : OSG_OK;
}

osg_status osg_explain(osg_explanation **out, osg_context *ctx, const void *log, size_t size,
                       osg_model *model, const char *path)
{
    arena scratch = {.ctx = ctx};
    explanation *e = heap_alloc(ctx, sizeof *e);

    *out = NULL;
    if (!e)
        return OSG_ERR_MEMORY;
    *e = (explanation){.arena = {.ctx = ctx}};
    ctx->failure = OSG_OK;

    osg_status status = explain(e, &scratch, size ? log : "", size, model, path);
    arena_free(&scratch);
    if (status == OSG_OK)
        *out = &e->shown;
    else
        osg_explanation_free(&e->shown);
    return status;
}

void osg_explanation_free(osg_explanation *shown)
{
    explanation *e = (explanation *)shown;

    if (!e)
        return;

    osg_context *ctx = e->arena.ctx;
    osg_findings_free(e->findings);
    arena_free(&e->arena);
    heap_free(ctx, e);
}
