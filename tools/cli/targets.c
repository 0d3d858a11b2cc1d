#include "cli.h"

static const char *evidence(const osg_target *target, const osg_rule *rule)
{
    return osg_target_rule_was_run(target, rule) ? "run" : "read";
}

static void write_target(json *j, const osg_target *target)
{
    const osg_rule *rule;

    json_open(j, NULL, '{');
    json_text(j, "name", target->name);
    json_text(j, "summary", target->summary);
    json_text(j, "caveat", target->caveat);
    json_open(j, "rules", '[');
    for (size_t i = 0; (rule = osg_target_rule(target, i)); i++) {
        json_open(j, NULL, '{');
        json_text(j, "code", rule->code);
        json_text(j, "severity", severity_name(rule->severity));
        json_text(j, "operators", rule->operators);
        json_text(j, "reason", rule->reason);
        json_text(j, "source", rule->source);
        json_text(j, "evidence", evidence(target, rule));
        json_close(j, '}');
    }
    json_close(j, ']');
    json_close(j, '}');
}

static void print_rules(const osg_target *target)
{
    const osg_rule *rule;

    printf("%s\n\n", target->caveat);
    for (size_t i = 0; (rule = osg_target_rule(target, i)); i++)
        printf("%s [%s] %s%s... %s\n  %-7s %s\n", severity_name(rule->severity), rule->code,
               rule->operators ? rule->operators : "", rule->operators ? " " : "", rule->reason,
               evidence(target, rule), rule->source);
}

static exit_status targets(cli *c)
{
    const char *name = cli_operand(c, 0);
    const osg_target *chosen = NULL, *target;
    osg_status status = name ? osg_target_find(&chosen, c->ctx, name) : OSG_OK;

    if (status != OSG_OK)
        return cli_check(c, status);
    json_open(&c->json, "targets", '[');
    for (size_t i = 0; (target = osg_target_at(i)); i++) {
        if (chosen && target != chosen)
            continue;
        write_target(&c->json, target);
        if (!c->wants_json)
            printf("%-17s %s\n", target->name, target->summary);
    }
    json_close(&c->json, ']');
    if (chosen && !c->wants_json)
        print_rules(chosen);
    return EXIT_DONE;
}

const command targets_command = {
    .name = "targets",
    .usage = "[NAME]",
    .summary = "List the targets, or the rules of one with their sources, and whether each was run "
               "or read.",
    .max_operands = 1,
    .run = targets,
};
