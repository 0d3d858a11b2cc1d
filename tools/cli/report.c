/* What a recipe did, as text or as the JSON member "steps". */
#include "cli.h"

enum { NODES_SHOWN = 3, NAME_COLUMN = 20, KIND_COLUMN = 9 };

static const struct {
    const char *name;
    style look;
} note_kinds[] = {
    [OSG_NOTE_CHANGED] = {"changed", STYLE_GREEN},
    [OSG_NOTE_DECLINED] = {"declined", STYLE_YELLOW},
    [OSG_NOTE_ASSUMED] = {"assumed", STYLE_CYAN},
};

const char *effect_name(osg_effect effect)
{
    return effect == OSG_EXACT ? "exact" : effect == OSG_ROUNDING ? "rounding" : "interface";
}

static void print_note(const osg_note *note)
{
    size_t shown = note->node_count < NODES_SHOWN ? note->node_count : NODES_SHOWN;

    fputs("  ", stdout);
    put_column(note_kinds[note->kind].look, note_kinds[note->kind].name, KIND_COLUMN);
    if (note->count > 1 && note->kind != OSG_NOTE_ASSUMED)
        printf("%zux ", note->count);
    put_text(stdout, note->text);
    for (size_t i = 0; i < shown; i++)
        put_texts(stdout, i ? ", %s" : " (%s", note->nodes[i]);
    puts(!shown ? "" : note->count > shown ? ", ...)" : ")");
}

static void print_step(const osg_step *step)
{
    put_column(STYLE_BOLD, step->pass, NAME_COLUMN);
    if (step->changes)
        printf(" %zu change%s, %s, %zu -> %zu nodes", step->changes, step->changes > 1 ? "s" : "",
               effect_name(step->effect), step->nodes_before, step->nodes_after);
    else
        fputs(" no change", stdout);
    printf(", %.1f ms\n", 1000 * step->seconds);
    for (osg_note_kind kind = OSG_NOTE_CHANGED; kind <= OSG_NOTE_ASSUMED; kind++)
        for (size_t i = 0; i < step->note_count; i++)
            if (step->notes[i]->kind == kind)
                print_note(step->notes[i]);
}

static void write_note(json *j, const osg_note *note)
{
    json_open(j, NULL, '{');
    json_text(j, "kind", note_kinds[note->kind].name);
    json_text(j, "text", note->text);
    json_int(j, "count", (int64_t)note->count);
    json_open(j, "nodes", '[');
    for (size_t i = 0; i < note->node_count; i++)
        json_text(j, NULL, note->nodes[i]);
    json_close(j, ']');
    json_close(j, '}');
}

static void write_step(json *j, const osg_step *step)
{
    json_open(j, NULL, '{');
    json_text(j, "pass", step->pass);
    json_text(j, "effect", effect_name(step->effect));
    json_int(j, "changes", (int64_t)step->changes);
    json_int(j, "nodes_before", (int64_t)step->nodes_before);
    json_int(j, "nodes_after", (int64_t)step->nodes_after);
    json_number(j, "seconds", step->seconds);
    json_open(j, "notes", '[');
    for (size_t i = 0; i < step->note_count; i++)
        write_note(j, step->notes[i]);
    json_close(j, ']');
    json_close(j, '}');
}

void print_report(cli *c, const osg_report *report)
{
    size_t count = report ? osg_report_step_count(report) : 0;

    clear_progress(c);
    json_open(&c->json, "steps", '[');
    for (size_t i = 0; i < count; i++) {
        const osg_step *step = osg_report_step(report, i);
        if (c->wants_json)
            write_step(&c->json, step);
        else if (step->changes || step->note_count || cli_flag(c, "--verbose"))
            print_step(step);
    }
    json_close(&c->json, ']');
}

/* `format` is the line of text for each file. */
static void list_files(cli *c, const char *key, const char *format, const osg_model *model,
                       const char *(*file)(const osg_model *model, size_t index))
{
    json_open(&c->json, key, '[');
    for (size_t i = 0; c->model_path && file(model, i); i++) {
        json_text(&c->json, NULL, file(model, i));
        if (!c->wants_json)
            put_texts(stdout, format, file(model, i));
    }
    json_close(&c->json, ']');
}

void print_outcome(cli *c, const osg_model *model)
{
    const char *written = c->model_path ? cli_flag(c, "--output") : NULL;

    json_text(&c->json, "output", written);
    list_files(c, "left_files",
               "left %s: the result does not use it; delete it if no other model does\n", model,
               osg_model_left_file);
    list_files(c, "data_files", "the weights are in %s\n", model, osg_model_data_file);
    if (!c->wants_json)
        put_texts(stdout, written ? "wrote %s\n" : "dry run: nothing was written\n", written);
}
