/* Fails allocations one at a time while cases are rewritten, checked, fixed and inspected.
 *
 *     allocations FRAMES JOBS MODEL.onnx...
 *
 * Each model has its recipe beside it, in MODEL.yaml. With FRAMES of 0 every allocation fails once;
 * otherwise only the first, over all models, to be reached through that many calls. JOBS names some
 * of "plan,rewrite,check,fix,inspect,diff,schema". Each different model that a failed recipe leaves
 * usable is written to MODEL.onnx.HASH.left, for ONNX Runtime to judge. */
#include "base/context.h"

#include <onnxsurgeon/onnxsurgeon.h>

#include <execinfo.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_FRAMES = 32, OWN_FRAMES = 5, SLOTS = 1 << 20 };

/* A job runs once for each of its allocations, so one that is larger than this is left out. */
enum { MOST_ALLOCATIONS = 50000, LARGEST_ALLOCATION = 2 << 20 };

/* Shared by the processes, of which each model gets one so that a crash ends only its own sweep. */
static struct {
    long injected, wrong, left_out;
    uint64_t tried[SLOTS];
} * totals;

static struct {
    long count, held, doomed;
    int frames;
    bool too_large;
    uint64_t *sites; /* of each allocation, while they are being recorded */
    void *stack[MOST_FRAMES];
    int depth; /* of the stack at the failure */
} heap;

static osg_context *ctx;
static osg_recipe *recipe;
static const char *path;
static char recipe_path[PATH_MAX];
static uint64_t digest; /* of all that a job gave */

static uint64_t hash(uint64_t state, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        state = (state ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return state + 1;
}

static void absorb(const char *text)
{
    digest = hash(digest, text, text ? strlen(text) : 0);
}

static void *allocate(void *payload, size_t size)
{
    long index = heap.count++;

    (void)payload;
    heap.too_large |= index >= MOST_ALLOCATIONS || size > LARGEST_ALLOCATION;
    if (heap.too_large)
        return NULL;
    if (heap.sites) {
        int depth = backtrace(heap.stack, MIN(OWN_FRAMES + heap.frames, MOST_FRAMES));
        heap.sites[index] = hash(0, heap.stack, depth * sizeof *heap.stack);
    }
    if (index == heap.doomed) {
        heap.depth = backtrace(heap.stack, MOST_FRAMES);
        return NULL;
    }
    heap.held++;
    return malloc(size);
}

static void release(void *payload, void *block)
{
    (void)payload;
    heap.held--;
    free(block);
}

static bool is_new(uint64_t site)
{
    for (size_t i = (site >> 20) % SLOTS; totals->tried[i] != site; i = (i + 1) % SLOTS)
        if (!totals->tried[i]) {
            totals->tried[i] = site;
            return true;
        }
    return false;
}

static void complain(const char *fault)
{
    totals->wrong++;
    fprintf(stderr, "%s, allocation %ld: %s (%s)\n", path, heap.doomed, fault,
            osg_context_error(ctx));
    backtrace_symbols_fd(heap.stack, heap.depth, STDERR_FILENO);
}

static osg_status absorb_model(osg_model *model)
{
    void *bytes = NULL;
    size_t size = 0;

    TRY(osg_model_save_memory(&bytes, &size, model));
    digest = hash(digest, bytes, size);
    osg_bytes_free(ctx, bytes);
    return OSG_OK;
}

static void absorb_report(const osg_report *report)
{
    for (size_t i = 0; report && i < osg_report_step_count(report); i++) {
        const osg_step *step = osg_report_step(report, i);
        absorb(step->pass);
        for (size_t j = 0; j < step->note_count; j++) {
            absorb(step->notes[j]->text);
            for (size_t k = 0; k < step->notes[j]->node_count; k++)
                absorb(step->notes[j]->nodes[k]);
        }
    }
}

static void absorb_findings(const osg_findings *findings)
{
    const osg_finding *finding;

    for (size_t i = 0; (finding = osg_findings_at(findings, i)); i++) {
        absorb(finding->reason);
        absorb(finding->cure);
        absorb(finding->advice);
        absorb(finding->attempt);
        for (size_t j = 0; j < finding->place_count; j++)
            absorb(finding->places[j].label);
    }
}

static bool input_can_be_saved(void)
{
    osg_model *model = NULL;
    bool can = !osg_model_load(&model, ctx, path) && !absorb_model(model);

    osg_model_free(model);
    return can;
}

/* After a failure, the model is as fit to be saved as it was, or asks to be loaded again. */
static void keep_remains(osg_model *model)
{
    char name[PATH_MAX];
    void *bytes = NULL;
    size_t size = 0;

    osg_status status = osg_model_save_memory(&bytes, &size, model);
    if (status != OSG_OK) {
        if (status != OSG_ERR_ARGUMENT && input_can_be_saved())
            complain("the model is broken and does not say so");
        return;
    }
    snprintf(name, sizeof name, "%s.%016" PRIx64 ".left", path, hash(0, bytes, size));
    FILE *file = fopen(name, "wbx");
    if (file) {
        fwrite(bytes, 1, size, file);
        fclose(file);
    }
    osg_bytes_free(ctx, bytes);
}

static osg_status plan(const osg_target *target)
{
    osg_recipe *another = NULL;

    (void)target;
    TRY(osg_recipe_new(&another, ctx));
    osg_status status = osg_recipe_add(another, recipe_path);
    osg_recipe_free(another);
    return status;
}

static osg_status rewrite(const osg_target *target)
{
    static bool succeeds;
    osg_model *model = NULL;
    osg_report *report = NULL;

    (void)target;
    TRY(osg_model_load(&model, ctx, path));
    osg_status status = osg_recipe_run(&report, recipe, model);
    absorb_report(report);
    if (status == OSG_OK)
        status = absorb_model(model);
    if (heap.doomed < 0)
        succeeds = status == OSG_OK;
    else if (status != OSG_OK && succeeds)
        keep_remains(model);
    osg_report_free(report);
    osg_model_free(model);
    return status;
}

static osg_status check(const osg_target *target)
{
    osg_model *model = NULL;
    osg_findings *findings = NULL;

    TRY(osg_model_load(&model, ctx, path));
    osg_status status = osg_check(&findings, model, target);
    if (status == OSG_OK)
        absorb_findings(findings);
    osg_findings_free(findings);
    osg_model_free(model);
    return status;
}

static osg_status fix(const osg_target *target)
{
    osg_fix *result = NULL;

    osg_status status = osg_fix_file(&result, ctx, path, target, OSG_FIX_CUT);
    if (result) {
        absorb(osg_fix_recipe(result));
        absorb_findings(osg_fix_findings(result));
    }
    if (status == OSG_OK)
        status = absorb_model(osg_fix_model(result));
    osg_fix_free(result);
    return status;
}

/* For each kind of runtime, without writing. */
static osg_status config(const osg_target *target)
{
    const char *runtimes[] = {"deepstream", "tensorrt", "triton"};
    osg_config_options options[] = {{OSG_CONFIG_VERSION, .color = "rgb", .scale = 0.5},
                                    {OSG_CONFIG_VERSION},
                                    {OSG_CONFIG_VERSION, .batch_size = 2}};
    osg_model *model = NULL;

    (void)target;
    osg_status status = osg_model_load(&model, ctx, path);
    for (size_t i = 0; status == OSG_OK && i < sizeof runtimes / sizeof *runtimes; i++) {
        osg_config *made = NULL;
        status = osg_config_new(&made, model, path, runtimes[i], &options[i]);
        for (size_t k = 0; made && k < made->file_count; k++)
            absorb(made->files[k].text);
        absorb(made ? made->command : NULL);
        osg_config_free(made);
    }
    osg_model_free(model);
    return status;
}

static void absorb_operands(osg_operands operands)
{
    for (size_t i = 0; i < operands.count; i++) {
        absorb(operands.at[i].type);
        absorb(operands.at[i].declared);
        absorb(operands.at[i].constant);
    }
}

static void absorb_items(const osg_item *it)
{
    for (; it; it = it->next) {
        absorb(it->line);
        absorb(it->marks ? it->marks->finding->code : NULL);
        absorb_operands(it->inputs);
        absorb_operands(it->outputs);
        absorb_operands(it->attributes);
        absorb_items(it->body);
    }
}

static osg_status absorb_inspection(osg_model *model, const osg_target *target,
                                    const osg_view *view)
{
    osg_inspection *found = NULL;

    TRY(osg_inspect(&found, model, target, view));
    absorb_operands(found->inputs);
    absorb_operands(found->outputs);
    for (size_t i = 0; i < found->operators.count; i++)
        absorb(found->operators.at[i].name);
    absorb_items(found->items);
    absorb(found->picture);
    osg_inspection_free(found);
    return OSG_OK;
}

static osg_status absorb_costs(osg_model *model, const osg_view *view)
{
    osg_costs *costs = NULL;

    TRY(osg_count_costs(&costs, model, NULL, 0, view, NULL));
    for (size_t i = 0; i < costs->modules.count; i++)
        absorb(costs->modules.at[i].activation_bytes.formula);
    absorb(costs->total.multiply_adds.formula);
    absorb(costs->peak_bytes.formula);
    absorb(costs->picture);
    osg_costs_free(costs);
    return OSG_OK;
}

static osg_status inspect(const osg_target *target)
{
    osg_view view = {OSG_SHOW_LINES | OSG_SHOW_OPERANDS | OSG_SHOW_PICTURE, OSG_VIEW_AROUND};
    osg_model *model = NULL;

    TRY(osg_model_load(&model, ctx, path));
    view.name = osg_value_name(osg_graph_output(osg_model_graph(model), 0));
    view.depth = 3;
    osg_status status = absorb_inspection(model, target, NULL);
    if (status == OSG_OK)
        status = absorb_inspection(model, target, &view);
    if (status == OSG_OK)
        status = absorb_costs(model, &view);
    osg_model_free(model);
    return status;
}

/* Compares the model with what its recipe makes of it. */
static osg_status diff(const osg_target *target)
{
    osg_model *a = NULL, *b = NULL;
    osg_diff *found = NULL;

    (void)target;
    TRY(osg_model_load(&a, ctx, path));
    osg_status status = osg_model_load(&b, ctx, path);
    if (status == OSG_OK)
        status = osg_recipe_run(NULL, recipe, b);
    if (status == OSG_OK)
        status = osg_diff_models(&found, a, b);
    for (const osg_change *change = found ? found->changes : NULL; change; change = change->next) {
        absorb(change->before);
        absorb(change->after);
        absorb(change->detail);
    }
    osg_diff_free(found);
    osg_model_free(a);
    osg_model_free(b);
    return status;
}

static osg_status schema(const osg_target *target)
{
    char *json = NULL;

    (void)target;
    TRY(osg_recipe_schema(&json, ctx));
    absorb(json);
    osg_bytes_free(ctx, json);
    return OSG_OK;
}

typedef osg_status job(const osg_target *target);

static osg_status attempt(job *work, const osg_target *target, long doomed)
{
    long held = heap.held;

    heap.count = heap.depth = 0;
    heap.doomed = doomed;
    heap.too_large = false;
    digest = 0;
    osg_status status = work(target);
    if (status != OSG_OK)
        absorb(osg_context_error(ctx));
    if (heap.held != held)
        complain("memory leaks");
    return status;
}

static void sweep(job *work, const osg_target *target)
{
    static uint64_t sites[MOST_ALLOCATIONS];

    heap.sites = heap.frames ? sites : NULL;
    osg_status usual = attempt(work, target, -1);
    uint64_t usual_digest = digest;
    long count = heap.too_large ? 0 : heap.count;
    totals->left_out += heap.too_large;
    heap.sites = NULL;
    for (long i = 0; i < count; i++) {
        if (heap.frames && !is_new(sites[i]))
            continue;
        totals->injected++;
        osg_status status = attempt(work, target, i);
        if (status != OSG_ERR_MEMORY && status != usual)
            complain("the status is neither the usual one nor OSG_ERR_MEMORY");
        else if (status != OSG_ERR_MEMORY && digest != usual_digest)
            complain("the result differs");
    }
    heap.doomed = -1;
}

static void sweep_case(const char *jobs)
{
    static const char *const targets[] = {"deepstream-6.1", "opencv-4.6"};

    snprintf(recipe_path, sizeof recipe_path, "%.*syaml", (int)(strlen(path) - strlen("onnx")),
             path);
    /* The context keeps a note of each recipe file and sample, which would look like a leak of the
     * first job. $SAMPLE names the one sample that the recipes read, and $PART the one model. */
    const char *sample = getenv("SAMPLE"), *part = getenv("PART");
    if (osg_context_protect(ctx, recipe_path) || (sample && osg_context_protect(ctx, sample)) ||
        (part && osg_context_protect(ctx, part)))
        abort();
    if (strstr(jobs, "plan"))
        sweep(plan, NULL);
    bool planned = (strstr(jobs, "rewrite") || strstr(jobs, "diff")) &&
                   osg_recipe_add(recipe, recipe_path) == OSG_OK;
    if (planned && strstr(jobs, "rewrite"))
        sweep(rewrite, NULL);
    if (planned && strstr(jobs, "diff"))
        sweep(diff, NULL);
    if (strstr(jobs, "schema"))
        sweep(schema, NULL);
    if (strstr(jobs, "config"))
        sweep(config, NULL);
    for (size_t i = 0; i < COUNT(targets); i++) {
        const osg_target *target = NULL;
        if (osg_target_find(&target, ctx, targets[i]))
            abort();
        if (strstr(jobs, "check"))
            sweep(check, target);
        if (strstr(jobs, "fix"))
            sweep(fix, target);
        if (strstr(jobs, "inspect"))
            sweep(inspect, target);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("usage: allocations FRAMES JOBS MODEL.onnx...\n", stderr);
        return 2;
    }
    totals = mmap(NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    heap.frames = (int)strtol(argv[1], NULL, 10);
    heap.doomed = -1;
    if (totals == MAP_FAILED || osg_context_new(&ctx, &(osg_allocator){allocate, release, NULL}) ||
        osg_context_offer_runtime(ctx, NULL) || osg_recipe_new(&recipe, ctx))
        return 2;
    for (int i = 3; i < argc; i++) {
        int status = 0;
        path = argv[i];
        pid_t child = fork();
        if (child == 0) {
            sweep_case(argv[2]);
            _exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0 || status)
            complain("the sweep crashed");
    }
    printf("%ld allocations failed, %ld went wrong, %ld jobs were too large\n", totals->injected,
           totals->wrong, totals->left_out);
    osg_recipe_free(recipe);
    osg_context_free(ctx);
    return totals->wrong != 0;
}
