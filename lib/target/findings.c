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

const char *finding_reason(arena *a, const finding *f, size_t index)
{
    return arena_printf(a, "%s%s%s", f->lead, f->subjects.at[index], f->predicate);
}

/* Writes the reasons, and sorts the findings by severity. */
void findings_finish(osg_findings *findings)
{
    arena *a = &findings->arena;
    size_t count = findings->all.count, at = 0;
    finding **found = arena_copy(a, findings->all.at, count * sizeof(finding *));

    for (size_t i = 0; found && i < count; i++) {
        osg_finding *shown = &found[i]->shown;
        shown->reason = finding_reason(a, found[i], 0);
        if (shown->reason && shown->place_count > 1)
            shown->reason =
                arena_printf(a, "%s (and %zu more like it)", shown->reason, shown->place_count - 1);
    }
    for (int severity = ERROR; found && severity >= NOTE; severity--)
        for (size_t i = 0; i < count; i++)
            if ((int)found[i]->shown.severity == severity)
                findings->all.at[at++] = found[i];
}

static const char *replace_word(arena *a, const char *words, const char *word, const char *with)
{
    const char *at = strstr(words, word);
    return at ? arena_printf(a, "%.*s%s%s", (int)(at - words), words, with, at + strlen(word))
              : words;
}

static finding *new_finding(checker *c, const rule *r, mention m, const char *const *cures)
{
    arena *a = &c->findings->arena;
    /* The lead stands for the start of "has an input that ..." or "has pads that ...". */
    const char *that = r->operand || m.named ? strstr(r->shown.reason, " that ") : NULL;
    const char *reason = replace_word(a, that ? that + strlen(" that ") : r->shown.reason,
                                      "the runtime", runtime_of(c->target, r));
    finding *f = NEW(a, finding);
    size_t count = 0;

    if (!reason || !f || !vec_push(a, &c->findings->all, f))
        return NULL;
    for (size_t i = 0; i < MOST_CURES; i++)
        if (cures[i] && !(count && f->cures[0] && !strcmp(f->cures[0], cures[i])))
            f->cures[count++] = arena_strdup(a, cures[i]);
    f->rule = r;
    f->lead = arena_strdup(a, or_empty(m.lead));
    f->predicate = arena_printf(a, "%s%s%s", or_empty(m.detail), *reason ? " " : "", reason);
    f->shown = (osg_finding){r->shown.code, r->shown.severity, NULL,
                             f->cures[0],   r->advice,         r->shown.source};
    f->shown.entry = entry_for(c, r->computed ? INPUT_VALUES : r->asks, m.operand);
    return f;
}

/* Places share a finding if they have the same rule, cure, operators and words. */
static void add(checker *c, const rule *r, osg_place place, mention m, const char *const *cures)
{
    arena *a = &c->findings->arena;
    const char *subject = m.named                     ? node_label(a, m.named)
                          : place.node || place.value ? place.label
                                                      : "The model";
    const char *key =
        arena_printf(&c->scratch, "%s\n%s\n%s\n%s\n%s", or_empty(cures[0] ? cures[0] : m.cure),
                     place.node && !r->across_operators ? place.node->op_type : "",
                     m.named ? m.named->op_type : "", or_empty(m.lead), or_empty(m.detail));
    finding *f = key ? map_get(&c->findings->index, name_key(r, key)) : NULL;

    if (key && !f) {
        f = new_finding(c, r, m, cures);
        key = arena_strdup(a, key);
        if (!f || !key || !map_put(&c->findings->index, name_key(r, key), f))
            return;
    }
    if (!f || !place.label || !vec_push(a, &f->places, place) ||
        !vec_push(a, &f->subjects, subject))
        return;
    f->shown.places = f->places.at;
    f->shown.place_count = f->places.count;
}

void flag_model_as(checker *c, const rule *r, mention m)
{
    add(c, r, (osg_place){"the model"}, m,
        (const char *[MOST_CURES]){NULL, m.cure ? m.cure : r->cure});
}

void flag_model(checker *c, const rule *r, const char *detail)
{
    flag_model_as(c, r, (mention){.detail = detail});
}

static const char *cure_for_value(checker *c, const rule *r, const osg_value *value)
{
    text name = {.arena = &c->scratch};

    if (!r->cure || !strstr(r->cure, "$VALUE"))
        return r->cure;
    add_quoted(&name, value->name);
    return replace_word(&c->scratch, r->cure, "$VALUE", or_empty(text_string(&name)));
}

void flag_value_as(checker *c, const rule *r, osg_value *value, mention m)
{
    const char *kind = value->tensor         ? "initializer"
                       : value->input        ? "input"
                       : value->output_count ? "output"
                                             : "value";
    osg_place place = {arena_printf(&c->findings->arena, "%s \"%s\"", kind, value->name),
                       .value = value};

    m.lead = "The ";
    m.cure = m.cure ? m.cure : cure_for_value(c, r, value);
    add(c, r, place, m, (const char *[MOST_CURES]){NULL, m.cure});
}

void flag_value(checker *c, const rule *r, osg_value *value, const char *detail)
{
    flag_value_as(c, r, value, (mention){.detail = detail});
}

static const char *own_cure(checker *c, const char *cure, const osg_node *node)
{
    if (!cure || (!strcmp(cure, DECOMPOSE) && !has_decomposition(node)) ||
        (!strcmp(cure, UNMASK) && !node_is(node, "NonZero")) ||
        (!strcmp(cure, STATIC_SHAPES) && !is_marked(c, node, DATA_SIZED)))
        return NULL;
    return replace_word(&c->scratch, cure, "$OP", node->op_type);
}

/* Removing a dead node, or folding a constant one, is tried before the rule's own cure. */
void flag_node(checker *c, const rule *r, osg_node *node, mention m)
{
    arena *a = &c->findings->arena;
    arena mark = c->scratch;
    const char *label = node_label(a, node),
               *cures[MOST_CURES] = {NULL, m.cure ? m.cure : own_cure(c, r->cure, node),
                                     own_cure(c, r->fallback, node)};

    if (c->marks && r->shown.severity != NOTE) {
        if (!is_marked(c, node, LIVE)) {
            cures[0] = "remove-dead-code";
        } else if (is_marked(c, node, FOLDABLE) || (m.operand && is_foldable(c, m.operand))) {
            cures[0] = FOLD;
            cures[MOST_CURES - 1] = r->shown.severity == ERROR ? FOLD_LARGE : NULL;
        }
    }
    if (label == node->op_type)
        label = arena_strdup(a, label);
    add(c, r, (osg_place){label, node}, m, cures);
    arena_rewind(&c->scratch, mark);
}
