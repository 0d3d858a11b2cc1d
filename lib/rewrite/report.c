#include "rewrite/report.h"

#include "rewrite/run.h"

#include <string.h>

typedef struct stated_relation {
    osg_relation shown;
    const report_step *step;
    size_t changes_before;
} stated_relation;

struct osg_report {
    arena arena;
    VEC(report_step *) steps;
    VEC(stated_relation) relations;
    osg_report *appended; /* a list of those whose steps this one has taken over */
    map index;            /* steps by their keys; notes by their step, kind and text */
};

osg_report *report_new(osg_context *ctx)
{
    arena memory = {.ctx = ctx};
    osg_report *report = NEW(&memory, osg_report);

    if (report)
        *report = (osg_report){.arena = memory, .index = {.ctx = ctx}};
    return report;
}

void osg_report_free(osg_report *report)
{
    if (!report)
        return;
    osg_report_free(report->appended);
    map_free(&report->index);
    arena memory = report->arena;
    arena_free(&memory);
}

size_t osg_report_step_count(const osg_report *report)
{
    return report->steps.count;
}

const osg_step *osg_report_step(const osg_report *report, size_t index)
{
    return index < report->steps.count ? &report->steps.at[index]->shown : NULL;
}

report_step *report_step_for(osg_report *report, const void *key, const char *pass,
                             osg_effect effect, size_t nodes)
{
    report_step *step = map_get(&report->index, pointer_key(key));

    if (step)
        return step;
    step = NEW(&report->arena, report_step);
    pass = arena_strdup(&report->arena, pass);
    if (!step || !pass || !map_put(&report->index, pointer_key(key), step) ||
        !vec_push(&report->arena, &report->steps, step))
        return NULL;
    step->shown =
        (osg_step){.pass = pass, .effect = effect, .nodes_before = nodes, .nodes_after = nodes};
    return step;
}

static report_note *note_for(osg_report *report, report_step *step, osg_note_kind kind,
                             const char *words)
{
    const void *scope = (const char *)step + kind;
    report_note *note = map_get(&report->index, name_key(scope, words));

    if (note)
        return note;
    note = NEW(&report->arena, report_note);
    words = arena_strdup(&report->arena, words);
    if (!note || !words || !map_put(&report->index, name_key(scope, words), note))
        return NULL;
    note->shown = (osg_note){.kind = kind, .text = words, .nodes = note->nodes};
    return note;
}

bool report_add(osg_report *report, report_step *step, osg_note_kind kind, const char *words,
                const char *node)
{
    report_note *note = note_for(report, step, kind, words);

    if (!note || (!note->shown.count && !vec_push(&report->arena, &step->notes, &note->shown)))
        return false;
    step->shown.notes = step->notes.at;
    step->shown.note_count = step->notes.count;
    note->shown.count++;
    if (!node || note->shown.node_count == NAMED_NODES)
        return true;
    for (size_t i = 0; i < note->shown.node_count; i++)
        if (!strcmp(note->nodes[i], node))
            return true;
    node = arena_strdup(&report->arena, node);
    if (node)
        note->nodes[note->shown.node_count++] = node;
    return node != NULL;
}

/* A step gains its changes only when a run of it ends. */
static size_t changes_so_far(const osg_report *report)
{
    size_t changes = 0;

    for (size_t i = 0; i < report->steps.count; i++)
        changes += report->steps.at[i]->shown.changes;
    return changes;
}

bool report_append(osg_report *report, osg_report *later)
{
    size_t changes = changes_so_far(report);

    later->appended = report->appended;
    report->appended = later;
    for (size_t i = 0; i < later->steps.count; i++)
        if (!vec_push(&report->arena, &report->steps, later->steps.at[i]))
            return false;
    for (size_t i = 0; i < later->relations.count; i++) {
        later->relations.at[i].changes_before += changes;
        if (!vec_push(&report->arena, &report->relations, later->relations.at[i]))
            return false;
    }
    return true;
}

static bool keep_text(arena *a, const char **words)
{
    return !*words || (*words = arena_strdup(a, *words));
}

bool report_relate(osg_report *report, const report_step *step, const osg_relation *relation)
{
    stated_relation stated = {*relation, step, changes_so_far(report)};
    osg_relation *r = &stated.shown;
    arena *a = &report->arena;

    r->numbers = r->count ? arena_copy(a, r->numbers, r->count * sizeof *r->numbers) : NULL;
    return (r->numbers || !r->count) && keep_text(a, &r->name) && keep_text(a, &r->source) &&
           keep_text(a, &r->second) && vec_push(a, &report->relations, stated);
}

const osg_relation *report_last_relation(const osg_report *report, const report_step *step)
{
    size_t count = report->relations.count;
    const stated_relation *last = count ? &report->relations.at[count - 1] : NULL;
    bool is_own = last && last->step == step && last->changes_before == changes_so_far(report);

    return is_own ? &last->shown : NULL;
}

const osg_relation *osg_report_relation(const char **pass, size_t *changes,
                                        const osg_report *report, size_t index)
{
    if (index >= report->relations.count)
        return NULL;
    const stated_relation *stated = &report->relations.at[index];
    *pass = stated->step->shown.pass;
    *changes = stated->changes_before;
    return &stated->shown;
}

void report_drop_declines(report_step *step, size_t from)
{
    size_t kept = from;

    for (size_t i = from; i < step->notes.count; i++) {
        osg_note *note = (osg_note *)step->notes.at[i];
        if (note->kind == OSG_NOTE_DECLINED)
            note->count = note->node_count = 0;
        else
            step->notes.at[kept++] = note;
    }
    step->shown.note_count = step->notes.count = kept;
}

bool report_measured(osg_report *report, report_step *step, const char *samples, double max_error)
{
    step->samples = samples ? arena_strdup(&report->arena, samples) : NULL;
    step->max_error = max_error;
    return step->samples || !samples;
}
