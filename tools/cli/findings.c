/* Findings, as text or as JSON. */
#include "cli.h"

enum { PLACES_SHOWN = 3 };

const char *severity_name(osg_severity severity)
{
    return severity == OSG_SEVERITY_ERROR     ? "error"
           : severity == OSG_SEVERITY_WARNING ? "warning"
                                              : "note";
}

static void print_line(FILE *stream, const char *heading, const char *text)
{
    if (!text)
        return;
    fprintf(stream, "  %-7s ", heading);
    put_texts(stream, "%s\n", text);
}

void print_headline(FILE *stream, const osg_finding *f)
{
    static const style looks[] = {STYLE_CYAN, STYLE_YELLOW, STYLE_RED};

    put_styled(stream, looks[f->severity], severity_name(f->severity));
    put_texts(stream, " [%s] %s", f->code, f->reason);
}

static void print_finding(FILE *stream, const osg_finding *f, const char *last_attempt)
{
    print_headline(stream, f);
    for (size_t i = 0; i < f->place_count && i < PLACES_SHOWN; i++)
        put_texts(stream, i ? ", %s" : "\n  at      %s", f->places[i].label);
    if (f->place_count > PLACES_SHOWN)
        fprintf(stream, " and %zu more", f->place_count - PLACES_SHOWN);
    fputc('\n', stream);
    print_line(stream, "cure", f->cure);
    print_line(stream, "tried", f->attempt && f->attempt == last_attempt ? "as above" : f->attempt);
    if (!f->cure || f->attempt) {
        print_line(stream, "advice", f->advice);
        print_line(stream, "entry", f->entry);
    }
}

static void write_finding(json *j, const osg_finding *f)
{
    json_open(j, NULL, '{');
    json_text(j, "code", f->code);
    json_text(j, "severity", severity_name(f->severity));
    json_text(j, "reason", f->reason);
    json_text(j, "cure", f->cure);
    json_text(j, "attempt", f->attempt);
    json_text(j, "advice", f->advice);
    json_text(j, "entry", f->entry);
    json_text(j, "source", f->source);
    json_open(j, "places", '[');
    for (size_t i = 0; i < f->place_count; i++)
        json_text(j, NULL, f->places[i].label);
    json_close(j, ']');
    json_close(j, '}');
}

void print_findings(cli *c, FILE *stream, const char *key, const osg_findings *findings,
                    osg_severity least)
{
    const osg_finding *f;

    json_open(&c->json, key, '[');
    for (size_t i = 0; (f = osg_findings_at(findings, i)) && f->severity >= least; i++) {
        if (c->wants_json)
            write_finding(&c->json, f);
        else
            print_finding(stream, f, i ? osg_findings_at(findings, i - 1)->attempt : NULL);
    }
    json_close(&c->json, ']');
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void print_verdict(cli *c, const osg_findings *findings, const osg_target *target)
{
    size_t errors = osg_findings_count(findings, OSG_SEVERITY_ERROR);
    size_t warnings = osg_findings_count(findings, OSG_SEVERITY_WARNING);
    size_t notes = osg_findings_count(findings, OSG_SEVERITY_NOTE);

    json_text(&c->json, "target", target ? target->name : NULL);
    json_text(&c->json, "caveat", target ? target->caveat : NULL);
    if (c->wants_json)
        return;
    printf("%s: %zu error%s, %zu warning%s, %zu note%s\n", target ? target->name : "ONNX", errors,
           plural(errors), warnings, plural(warnings), notes, plural(notes));
    if (target)
        puts(target->caveat);
}
