/* What a recipe did, as text or as the JSON member "steps". */
#include "cli.h"
#include "terminal.h"

#include <string.h>

enum { NODES_SHOWN = 3, NAME_COLUMN = 20 };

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
    const char *kind = note_kinds[note->kind].name;

    fputs("  ", stdout);
    put_styled(stdout, note_kinds[note->kind].look, kind);
    printf("%*s", (int)(strlen("declined ") - strlen(kind)), "");
    if (note->count > 1 && note->kind != OSG_NOTE_ASSUMED)
        printf("%zux ", note->count);
    put_text(stdout, note->text);
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? ", " : " (", stdout);
        put_text(stdout, note->nodes[i]);
    }
    puts(!shown ? "" : note->count > shown ? ", ...)" : ")");
}

static void print_step(const osg_step *step)
{
    int length = (int)strlen(step->pass);

    put_styled(stdout, STYLE_BOLD, step->pass);
    printf("%*s ", length < NAME_COLUMN ? NAME_COLUMN - length : 0, "");
    if (step->changes)
        printf("%zu change%s, %s, %zu -> %zu nodes", step->changes, step->changes > 1 ? "s" : "",
               effect_name(step->effect), step->nodes_before, step->nodes_after);
    else
        fputs("no change", stdout);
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
    if (!c->wants_json) {
        for (size_t i = 0; i < count; i++) {
            const osg_step *step = osg_report_step(report, i);
            if (step->changes || step->note_count || cli_flag(c, "--verbose"))
                print_step(step);
        }
        return;
    }
    json_open(&c->json, "steps", '[');
    for (size_t i = 0; i < count; i++)
        write_step(&c->json, osg_report_step(report, i));
    json_close(&c->json, ']');
}

typedef const char *file_list(const osg_model *model, size_t index);

static void write_files(json *j, const char *key, const osg_model *model, file_list *file)
{
    json_open(j, key, '[');
    for (size_t i = 0; model && file(model, i); i++)
        json_text(j, NULL, file(model, i));
    json_close(j, ']');
}

void print_outcome(cli *c, const osg_model *model)
{
    const char *written = c->model_path ? cli_flag(c, "--output") : NULL;

    if (c->wants_json) {
        json_text(&c->json, "output", written);
        write_files(&c->json, "data_files", written ? model : NULL, osg_model_data_file);
        write_files(&c->json, "left_files", written ? model : NULL, osg_model_left_file);
    } else if (written) {
        const char *file;
        for (size_t i = 0; (file = osg_model_left_file(model, i)); i++)
            put_texts(stdout,
                      "left %s: the result does not use it; delete it if no other model does\n",
                      file);
        for (size_t i = 0; (file = osg_model_data_file(model, i)); i++)
            put_texts(stdout, "the weights are in %s\n", file);
        put_texts(stdout, "wrote %s\n", written);
    } else {
        puts("dry run: nothing was written");
    }
}
