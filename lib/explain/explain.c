/* Puts together what the log and the model say, and chooses the target and the command. */
#include "blame.h"
#include "decompose/decompose.h"
#include "target/rule.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_EXPLICIT_BATCH = 7 };

typedef struct explanation {
    osg_explanation shown;
    arena arena;
} explanation;

static int rank_of_name(const char *version)
{
    release r = {{0}};

    for (char *end; r.parts < 3 && *version; version = end + (*end == '.'))
        r.numbers[r.parts++] = (int)strtol(version, &end, 10);
    return release_rank(r);
}

/* The product's newest target that is not newer than the release, or NULL. */
static const osg_target *target_for(const char *prefix, release r)
{
    const osg_target *t, *best = NULL;
    size_t length = strlen(prefix);

    for (size_t i = 0; (t = osg_target_at(i)); i++)
        if (!strncmp(t->name, prefix, length) && rank_of_name(t->name + length) <= release_rank(r))
            best = t;
    return best;
}

static const osg_target *logged_target(const log_facts *s)
{
    release deepstream = s->deepstream;

    /* 6.0.1 and 6.1.1 have the folders of 6.0 and 6.1, and a newer TensorRT. */
    if ((release_rank(deepstream) == 60000 && release_rank(s->tensorrt) >= 80200) ||
        (release_rank(deepstream) == 60100 && release_rank(s->tensorrt) >= 80400))
        deepstream.numbers[2] = 1;

    const osg_target *target = target_for("deepstream-", deepstream);
    return target ? target : target_for("tensorrt-", s->tensorrt);
}

/* The target's rule for the error, and for that operator unless it is NULL; or NULL. */
static const rule *rule_for(const osg_target *target, const known_error *error, const char *op_type)
{
    const osg_rule *r;

    for (size_t i = 0; target && error->findings && (r = osg_target_rule(target, i)); i++)
        if (has_word(error->findings, r->code) &&
            (!op_type || (r->operators && has_word(r->operators, op_type))))
            return (const rule *)r;
    return NULL;
}

static void add_shell_word(text *t, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,/:@";
    /* A path must not be taken for an option. */
    const char *lead = *word == '-' ? "./" : "";

    if (*word && !word[strspn(word, plain)]) {
        text_add(t, " %s%s", lead, word);
        return;
    }
    text_add(t, " '%s", lead);
    for (; *word; word++) {
        if (*word == '\'')
            text_add(t, "'\\''");
        else
            text_add(t, "%c", *word);
    }
    text_add(t, "'");
}

static void add_files(text *t, const char *verb, const char *path, bool writes)
{
    size_t stem = strlen(path);

    text_add(t, "onnxsurgeon %s", verb);
    add_shell_word(t, path);
    if (!writes)
        return;
    if (stem > strlen(".onnx") && !strcmp(path + stem - strlen(".onnx"), ".onnx"))
        stem -= strlen(".onnx");

    const char *fixed = arena_printf(t->arena, "%.*s-fixed.onnx", (int)stem, path);
    text_add(t, " -o");
    add_shell_word(t, fixed ? fixed : "");
}

/* What to do. `target` is the log's, and `can_fix` says that it has a rule for the error. */
typedef struct remedy {
    const osg_target *target;
    bool can_fix, cuts;
    const char *entry, *words;
} remedy;

static const char *command_for(arena *a, const known_error *error, const remedy *r,
                               const char *path)
{
    text t = {.arena = a};

    if (r->can_fix && (r->entry || r->cuts)) {
        add_files(&t, "fix", path, true);
        text_add(&t, " --target %s%s", r->target->name, r->cuts ? " --cut" : "");
    } else if (r->entry) {
        add_files(&t, "run", path, true);
        text_add(&t, " --pass");
        add_shell_word(&t, r->entry);
    } else if (error->suggests_check || error->pass) {
        add_files(&t, "check", path, false);
        if (r->target)
            text_add(&t, " --target %s", r->target->name);
    }
    return t.chars.at;
}

static const char *pass_of(arena *a, const char *entry)
{
    return entry ? arena_strndup(a, entry, strcspn(entry, ":")) : NULL;
}

/* A cure from the model's finding, or from the target's rule, replaces the log's generic one. */
static void overrule(remedy *r, arena *a, const known_error *error, const char *entry,
                     const char *advice)
{
    const char *pass = pass_of(a, entry);

    r->entry = entry;
    if (pass && !(error->pass && !strcmp(pass, error->pass)))
        r->words = "rewrites that node so that the runtime accepts it.";
    else if (!pass && error->pass)
        r->words = arena_printf(a, "No pass cures this one. %s", advice ? advice : "");
}

/* The entry that replaces an operator, or NULL. `lack` is the target's rule for it, or NULL. */
static const char *replacement_for(const char *op_type, const rule *lack)
{
    if (lack && lack->cure && strcmp(lack->cure, DECOMPOSE))
        return lack->cure;
    for (size_t i = 0; decomposable_at(i); i++)
        if (!strcmp(decomposable_at(i), op_type))
            return missing_operator.pass;
    return NULL;
}

static remedy choose_remedy(arena *a, const log_facts *s, const blame *b, const osg_target *target,
                            const osg_target *checked)
{
    static const char find_plugin[] =
        "A custom operator needs its library, as with trtexec "
        "--plugins. A standard one needs a newer TensorRT, or fix --cut.";
    remedy r = {target, target && target == checked, false, s->error->pass, s->error->cure};
    bool is_missing = s->error == &missing_operator, by_operator = is_missing && s->node.op_type;
    const rule *lack = by_operator ? rule_for(checked, s->error, s->node.op_type) : NULL;

    /* check prefers fold-constants for constant pads, but static-pads cures both. */
    if (b->has_finding && s->error->findings && !(s->error == &matrix_pads && b->entry))
        overrule(&r, a, s->error, b->entry, is_missing && !b->advice ? find_plugin : b->advice);
    else if (by_operator)
        overrule(&r, a, s->error, replacement_for(s->node.op_type, lack),
                 lack ? lack->advice : find_plugin);
    r.can_fix &= s->error->pass != NULL;
    r.cuts = r.can_fix && (b->incurable || (lack && !r.entry));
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

    shown->tensorrt = release_text(&e->arena, s->tensorrt);
    shown->deepstream = release_text(&e->arena, s->deepstream);
    shown->logged_node = node_text(&e->arena, &s->node);
    shown->remarks = s->remarks.at;
    shown->remark_count = s->remarks.count;
    if (s->where.start != NOWHERE) {
        shown->line = log_line_number(log, s->where.start);
        shown->error = log_quote(log, s->where);
    }
}

static osg_status diagnose(explanation *e, log_facts *s, osg_model *model, const char *path)
{
    arena *a = &e->arena;
    const osg_target *target = logged_target(s), *checked = target;
    int major = s->tensorrt.numbers[0];
    blame b = {0};

    if (s->error == &hidden_error && (major >= FIRST_EXPLICIT_BATCH || s->is_deepstream))
        s->error = &unprinted_error;
    if (s->error->findings && !rule_for(target, s->error, NULL))
        TRY(osg_target_find(&checked, a->ctx, s->error->seen_on));
    if (model && s->error != &no_error)
        TRY(blame_model(&b, a, model, s, checked));
    if (s->error == &hidden_error && major && b.node)
        s->error = &implicit_batch;
    if (b.other_errors && target == checked && target)
        b.detail = arena_printf(a, "%s check --target %s lists %zu other error%s.", b.detail,
                                target->name, b.other_errors, b.other_errors > 1 ? "s" : "");

    remedy r = choose_remedy(a, s, &b, target, checked);
    e->shown.code = s->error->code;
    e->shown.target = target ? target->name : NULL;
    e->shown.cause = s->error->cause;
    e->shown.node = b.node;
    e->shown.detail = b.detail;
    e->shown.pass = pass_of(a, r.entry);
    e->shown.cure = r.entry ? arena_printf(a, "%s %s", e->shown.pass, r.words) : r.words;
    e->shown.command = command_for(a, s->error, &r, path ? path : s->path ? s->path : "model.onnx");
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
    arena_free(&e->arena);
    heap_free(ctx, e);
}
