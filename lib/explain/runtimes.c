/* Which runtime wrote a log, at which release, and the target that fits it. */
#include "log_facts.h"

#include <stdlib.h>

enum { MAX_SIGNS = 10 };

typedef struct product {
    const char *name, *targets;  /* what the names of its targets begin with */
    int least_major, most_major; /* other numbers are no release, as in "tensorrt:22.04" */
    release usual;
    const char *signs[MAX_SIGNS];
} product;

static const product products[RUNTIME_COUNT] = {
    [TENSORRT] = {"TensorRT",
                  "tensorrt-",
                  4,
                  17,
                  {{8, 6}, 2},
                  {"[TRT]", "[TensorRT", "trtexec", "ModelImporter.cpp",
                   "While parsing node number", "Error Code", "and operator:", "UNSUPPORTED_NODE",
                   "tensorrt.tensorrt"}},
    [TENSORRT_RTX] = {"TensorRT-RTX",
                      "tensorrt-rtx-",
                      1,
                      3,
                      {{1, 7}, 2},
                      {"tensorrt_rtx", "TensorRT-RTX", "TensorRT for RTX"}},
    [DEEPSTREAM] = {"DeepStream",
                    "deepstream-",
                    4,
                    17,
                    {{7, 0}, 2},
                    {"NvDsInfer", "deepstream", "gstnvinfer"}},
    [OPENCV] = {"OpenCV",
                "opencv-",
                3,
                9,
                {{4, 6}, 2},
                {"OpenCV(", "DNN/ONNX", "OPENCV/DNN", "cv2.error", "cv::dnn", "cv::Exception"}},
    [ONNXRUNTIME] = {"ONNX Runtime",
                     "onnxruntime-",
                     1,
                     2,
                     {{1, 17}, 2},
                     {"onnxruntime", "Ort::Exception", "OrtException", "Non-zero status code"}},
};
static const product jetpack = {"JetPack", "jetpack-", 4, 17};

/* Words that tell the oldest release that the log can be of. Few of ONNX Runtime's give it. */
static const struct {
    const char *phrase;
    runtime_id runtime;
    int major, minor;
} wordings[] = {
    {"onnxOpImporters.cpp", TENSORRT, 10, 1},
    {"onnxOpCheckers.cpp", TENSORRT, 10, 1},
    {"and operator:", TENSORRT, 10, 1},
    {"IBuilder::buildSerializedNetwork:", TENSORRT, 10, 1},
    {"max supported IR version: 8", ONNXRUNTIME, 1, 10},
    {"max supported IR version: 9", ONNXRUNTIME, 1, 16},
    {"max supported IR version: 10", ONNXRUNTIME, 1, 18},
    {"max supported IR version: 11", ONNXRUNTIME, 1, 23},
    {"max supported IR version: 12", ONNXRUNTIME, 1, 23},
    {"max supported IR version: 13", ONNXRUNTIME, 1, 24},
    {"ai.onnx is till opset 15", ONNXRUNTIME, 1, 10},
    {"ai.onnx is till opset 16", ONNXRUNTIME, 1, 11},
    {"ai.onnx is till opset 17", ONNXRUNTIME, 1, 12},
    {"ai.onnx is till opset 18", ONNXRUNTIME, 1, 14},
    {"ai.onnx is till opset 19", ONNXRUNTIME, 1, 15},
    {"ai.onnx is till opset 20", ONNXRUNTIME, 1, 17},
    {"ai.onnx is till opset 21", ONNXRUNTIME, 1, 18},
    {"ai.onnx is till opset 22", ONNXRUNTIME, 1, 21},
    {"ai.onnx is till opset 23", ONNXRUNTIME, 1, 23},
    {"ai.onnx is till opset 25", ONNXRUNTIME, 1, 24},
    {"ai.onnx is till opset 26", ONNXRUNTIME, 1, 25},
    {"ai.onnx is till opset 27", ONNXRUNTIME, 1, 28},
};

const char *runtime_name(runtime_id runtime)
{
    return products[runtime].name;
}

/* "8.4.1.5", or trtexec's "8401" and "100300". */
static release read_release(const pasted_log *log, size_t at)
{
    release r = {{0}};
    int64_t n;

    while (r.parts < 3 && log_number(log, &at, &n)) {
        if (!r.parts && n >= 5000 && n < 10000)
            return (release){{(int)n / 1000, (int)n / 100 % 10, (int)n % 100}, 3};
        if (!r.parts && n >= 10000 && n < 1000000)
            return (release){{(int)n / 10000, (int)n / 100 % 100, (int)n % 100}, 3};
        if (n > 99)
            break;
        r.numbers[r.parts++] = (int)n;
        if (!log_skip(log, &at, "."))
            break;
    }
    return r;
}

/* The first of the most precise mentions: 6.1.1 installs into "deepstream-6.1". */
static release find_release(const pasted_log *log, const product *p)
{
    static const char *const fillers[] = {"SDK", "-app", "-gpu", "-python", "Version", "version",
                                          ":",   "=",    "=",    "(",       "-",       "v"};
    release best = {{0}};

    for (span at = log_find(log, 0, p->name); at.start != NOWHERE && best.parts < 3;
         at = log_find(log, at.end, p->name)) {
        size_t next = at.end;
        for (size_t i = 0; i < COUNT(fillers); i++)
            log_skip(log, &next, fillers[i]);

        release r = read_release(log, next);
        if (r.parts > MAX(best.parts, 1) && r.numbers[0] >= p->least_major &&
            r.numbers[0] <= p->most_major)
            best = r;
    }
    return best;
}

/* How many lines its nearest sign is from the error, or SIZE_MAX. */
static size_t distance_of(const product *p, const pasted_log *log, size_t error)
{
    size_t least = SIZE_MAX, line = log_line_number(log, error);

    for (size_t i = 0; i < MAX_SIGNS && p->signs[i]; i++) {
        size_t at = log_find_near(log, log_line_end(log, error) - 1, p->signs[i]).start;
        size_t other = log_line_number(log, at);
        if (at != NOWHERE)
            least = MIN(least, other > line ? other - line : line - other);
    }
    return least;
}

bool may_be_of(runtime_id runtime, const pasted_log *log)
{
    /* Others pass on TensorRT's messages without its signs. */
    if ((runtime != OPENCV && runtime != ONNXRUNTIME) ||
        distance_of(&products[runtime], log, 0) != SIZE_MAX)
        return true;
    for (runtime_id r = TENSORRT; r < RUNTIME_COUNT; r++)
        if (distance_of(&products[r], log, 0) != SIZE_MAX)
            return false;
    return true;
}

/* One program may use several runtimes, and ONNX Runtime passes on TensorRT's messages. */
static runtime_id nearest_runtime(const log_facts *s, const size_t *distances)
{
    runtime_id best = ANY_RUNTIME;

    for (runtime_id r = TENSORRT; r < RUNTIME_COUNT; r++)
        if (distances[r] < distances[best])
            best = r;
    for (runtime_id r = TENSORRT; !best && r < RUNTIME_COUNT; r++)
        if (s->releases[r].parts)
            best = r;
    return best;
}

void read_runtime(log_facts *s, const pasted_log *log)
{
    size_t distances[RUNTIME_COUNT] = {SIZE_MAX};

    for (runtime_id r = TENSORRT; r < RUNTIME_COUNT; r++) {
        s->releases[r] = find_release(log, &products[r]);
        distances[r] =
            distance_of(&products[r], log, s->where.start == NOWHERE ? 0 : s->where.start);
    }
    s->jetpack = find_release(log, &jetpack);
    if (!s->runtime)
        s->runtime = nearest_runtime(s, distances);
    for (size_t i = 0; i < COUNT(wordings); i++)
        if (wordings[i].runtime == s->runtime &&
            log_find(log, 0, wordings[i].phrase).start != NOWHERE)
            s->likely = (release){{wordings[i].major, wordings[i].minor}, 2};

    /* These two speak with TensorRT's words. */
    if (s->runtime == TENSORRT && distances[DEEPSTREAM] != SIZE_MAX)
        s->runtime = DEEPSTREAM;
    else if (s->runtime == TENSORRT && distances[TENSORRT_RTX] != SIZE_MAX)
        s->runtime = TENSORRT_RTX;
}

/* 0 if the target is another product's. */
static int rank_of_target(const osg_target *target, const product *p)
{
    release r = {{0}};

    if (strncmp(target->name, p->targets, strlen(p->targets)) != 0)
        return 0;

    const char *version = target->name + strlen(p->targets);
    for (char *end; r.parts < 3 && *version; version = end + (*end == '.'))
        r.numbers[r.parts++] = (int)strtol(version, &end, 10);
    return release_rank(r);
}

/* The product's newest target that is not newer than the release; else its oldest, or NULL. */
static const osg_target *target_for(const product *p, release r, bool or_oldest)
{
    const osg_target *t, *best = NULL, *oldest = NULL;

    for (size_t i = 0; r.parts && (t = osg_target_at(i)); i++) {
        int rank = rank_of_target(t, p);
        if (rank && rank <= release_rank(r) && (!best || rank > rank_of_target(best, p)))
            best = t;
        if (rank && (!oldest || rank < rank_of_target(oldest, p)))
            oldest = t;
    }
    return best || !or_oldest ? best : oldest;
}

const osg_target *logged_target(const log_facts *s)
{
    release deepstream = s->releases[DEEPSTREAM], tensorrt = s->releases[TENSORRT];

    if (!s->runtime)
        return target_for(&jetpack, s->jetpack, false);
    if (s->runtime != TENSORRT && s->runtime != DEEPSTREAM)
        return target_for(&products[s->runtime], s->releases[s->runtime], false);

    /* 6.0.1 and 6.1.1 have the folders of 6.0 and 6.1, and a newer TensorRT. */
    if ((release_rank(deepstream) == 60000 && release_rank(tensorrt) >= 80200) ||
        (release_rank(deepstream) == 60100 && release_rank(tensorrt) >= 80400))
        deepstream.numbers[2] = 1;

    const osg_target *target = target_for(&products[DEEPSTREAM], deepstream, false);
    if (target)
        return target;
    return tensorrt.parts ? target_for(&products[TENSORRT], tensorrt, false)
                          : target_for(&jetpack, s->jetpack, false);
}

const osg_target *likely_target(const log_facts *s)
{
    runtime_id parser = s->runtime == DEEPSTREAM ? TENSORRT : s->runtime;

    return target_for(&products[parser],
                      s->releases[parser].parts ? s->releases[parser] : s->likely, true);
}

const osg_target *usual_target(runtime_id runtime)
{
    return target_for(&products[runtime], products[runtime].usual, true);
}
