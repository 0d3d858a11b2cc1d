/* Collecting findings, with equal ones grouped. */
#include "decompose/decompose.h"
#include "target/checker.h"

#include <string.h>

osg_findings *findings_new(osg_context *ctx)
{
    arena memory = {.ctx = ctx};
    osg_findings *findings = NEW(&memory, osg_findings);

    if (findings)
        *findings = (osg_findings){.arena = memory, .index = {.ctx = ctx}};
    return findings;
}

void osg_findings_free(osg_findings *findings)
{
    if (!findings)
        return;
    map_free(&findings->index);
    arena memory = findings->arena;
    arena_free(&memory);
}

const osg_finding *osg_findings_at(const osg_findings *findings, size_t index)
{
    return index < findings->all.count ? &findings->all.at[index]->shown : NULL;
}

size_t osg_findings_count(const osg_findings *findings, osg_severity severity)
{
    size_t count = 0;

    for (size_t i = 0; i < findings->all.count; i++)
        count += findings->all.at[i]->shown.severity == severity;
    return count;
}

void findings_order(osg_findings *findings)
{
    size_t count = findings->all.count, at = 0;
    finding **found = arena_copy(&findings->arena, findings->all.at, count * sizeof(finding *));

    for (int severity = ERROR; found && severity >= NOTE; severity--)
        for (size_t i = 0; i < count; i++)
            if ((int)found[i]->shown.severity == severity)
                findings->all.at[at++] = found[i];
}

static finding *new_finding(osg_findings *findings, const rule *r, const char *reason,
                            const char *const *cures)
{
    arena *a = &findings->arena;
    finding *f = NEW(a, finding);
    size_t count = 0;

    if (!f || !vec_push(a, &findings->all, f))
        return NULL;
    for (size_t i = 0; i < MOST_CURES; i++)
        if (cures[i] && !(count && f->cures[0] && !strcmp(f->cures[0], cures[i])))
            f->cures[count++] = arena_strdup(a, cures[i]);
    f->rule = r;
    f->shown = (osg_finding){r->shown.code, r->shown.severity, arena_strdup(a, reason),
                             f->cures[0],   r->advice,         r->shown.source};
    return f;
}

/* Takes `cures` as: one that makes the rule's own needless, the rule's, and a last resort. */
static void add(checker *c, const rule *r, osg_place place, const char *const *cures,
                const char *subject, va_list args) OSG_PRINTF(5, 0);

static void add(checker *c, const rule *r, osg_place place, const char *const *cures,
                const char *subject, va_list args)
{
    osg_findings *findings = c->findings;
    const char *said = arena_vprintf(&c->scratch, subject, args);
    const char *reason = said ? arena_printf(&c->scratch, "%s%s%s", said,
                                             *r->shown.reason ? " " : "", r->shown.reason)
                              : NULL;
    const char *key =
        reason ? arena_printf(&c->scratch, "%s\n%s", cures[0] ? cures[0] : "", reason) : NULL;
    finding *f = key ? map_get(&findings->index, name_key(r, key)) : NULL;

    if (key && !f) {
        f = new_finding(findings, r, reason, cures);
        key = arena_strdup(&findings->arena, key);
        if (!f || !key || !map_put(&findings->index, name_key(r, key), f))
            return;
    }
    if (!f || !place.label || !vec_push(&findings->arena, &f->places, place))
        return;
    f->shown.places = f->places.at;
    f->shown.place_count = f->places.count;
}

void flag_model(checker *c, const rule *r, const char *subject, ...)
{
    va_list args;

    va_start(args, subject);
    add(c, r, (osg_place){"the model"}, (const char *[]){NULL, r->cure, NULL}, subject, args);
    va_end(args);
}

void flag_value(checker *c, const rule *r, osg_value *value, const char *subject, ...)
{
    const char *kind = value->tensor         ? "initializer"
                       : value->input        ? "input"
                       : value->output_count ? "output"
                                             : "value";
    osg_place place = {arena_printf(&c->findings->arena, "%s \"%s\"", kind, value->name),
                       .value = value};
    va_list args;

    va_start(args, subject);
    add(c, r, place, (const char *[]){NULL, r->cure, NULL}, subject, args);
    va_end(args);
}

static const char *own_cure(checker *c, const rule *r, const osg_node *node)
{
    const char *hole = r->cure ? strstr(r->cure, "$OP") : NULL;

    if (!hole)
        return r->cure;
    if (!strcmp(r->cure, DECOMPOSE) && !has_decomposition(node))
        return NULL;
    return arena_printf(&c->scratch, "%.*s%s%s", (int)(hole - r->cure), r->cure, node->op_type,
                        hole + strlen("$OP"));
}

void flag_node(checker *c, const rule *r, osg_node *node, const osg_value *operand,
               const char *subject, ...)
{
    arena *a = &c->findings->arena;
    arena mark = c->scratch;
    const char *label = node_label(a, node), *cures[MOST_CURES] = {NULL, own_cure(c, r, node)};
    va_list args;

    if (c->marks && r->shown.severity != NOTE) {
        if (!is_marked(c, node, LIVE)) {
            cures[0] = "remove-dead-code";
        } else if (is_marked(c, node, FIXED) || (operand && is_fixed(c, operand))) {
            cures[0] = FOLD;
            cures[2] = r->shown.severity == ERROR ? FOLD_LARGE : NULL;
        }
    }
    if (label == node->op_type)
        label = arena_strdup(a, label);
    va_start(args, subject);
    add(c, r, (osg_place){label, node}, cures, subject, args);
    va_end(args);
    arena_rewind(&c->scratch, mark);
}
