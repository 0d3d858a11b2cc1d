#include "io/ahead.h"
#include "io/decode.h"

/* Some files that are no model, and some prefixes of one, are valid protobuf. */
static osg_status require_model(osg_context *ctx, const Onnx__ModelProto *proto)
{
    bool lacks_opsets =
        !proto->n_opset_import && (proto->ir_version >= 3 || proto->ir_version <= 0);

    if (!proto->graph || lacks_opsets)
        return fail(ctx, OSG_ERR_MODEL,
                    "has no %s, so it is truncated or is not an ONNX model; export or download "
                    "it again",
                    proto->graph ? "opset_import" : "graph");
    return OSG_OK;
}

static osg_status read_message(Onnx__ModelProto **out, osg_model *model, arena *scratch)
{
    io_state *io = model->io;
    heavy_list heavy = {0};

    TRY(survey_file(&heavy, scratch, &io->file));
    io->has_heavy_first = heavy.spans.count && heavy.spans.at->offset == heavy.graph_start;
    TRY(ahead_start(&io->file, &heavy));
    TRY(scan_model(out, &model->arena, scratch, &io->file));
    return require_model(model->ctx, *out);
}

static osg_status scan_and_decode(osg_model *model, arena *scratch)
{
    osg_context *ctx = model->ctx;
    const input *file = &model->io->file;
    Onnx__ModelProto *proto = NULL;

    osg_status status = read_message(&proto, model, scratch);
    if (status == OSG_ERR_MODEL) {
        const char *format = sniff_format(file);
        return format ? fail(ctx, status, "%s is %s", file->name, format)
                      : fail(ctx, status, "%s %s", file->name, ctx->message);
    }
    TRY(status);
    status = decode_model(model, proto);
    if (status != OSG_OK)
        return fail(ctx, status, "%s: %s", file->name, ctx->message);
    model->edits = 0;
    model->sorted_at = 0;
    return OSG_OK;
}

static osg_status read_model(osg_model *model)
{
    arena scratch = {.ctx = model->ctx};
    osg_status status = scan_and_decode(model, &scratch);

    arena_free(&scratch);
    return status;
}

static osg_status load_file(osg_model *model, const char *path)
{
    arena *a = &model->arena;

    TRY(io_attach(model));
    io_state *io = model->io;
    TRY(input_open(&io->file, a, path));
    if (io->file.path) {
        io->real_folder = path_folder(a, io->file.path);
        io->folder = io->real_folder ? path_resolve(a, path_folder(a, path)) : NULL;
        if (!io->folder)
            return fail_errno(model->ctx, "open", path);
    }
    return read_model(model);
}

static osg_status load_memory(osg_model *model, const void *bytes, size_t size, const char *folder)
{
    TRY(io_attach(model));
    io_state *io = model->io;
    if (folder && !(io->folder = path_resolve(&model->arena, folder[0] ? folder : ".")))
        return fail_errno(model->ctx, "open the folder", folder);
    io->file.name = "the model in memory";
    io->file.bytes = bytes;
    io->file.size = size;
    osg_status status = read_model(model);
    io->file.bytes = NULL;
    return status;
}

static osg_status hand_over(osg_model **out, osg_model *model, osg_status status)
{
    if (status != OSG_OK)
        osg_model_free(model);
    *out = status == OSG_OK ? model : NULL;
    return status;
}

osg_status osg_model_load(osg_model **out, osg_context *ctx, const char *path)
{
    osg_model *model = model_new(ctx);
    return hand_over(out, model, model ? load_file(model, path) : OSG_ERR_MEMORY);
}

osg_status osg_model_load_memory(osg_model **out, osg_context *ctx, const void *bytes, size_t size,
                                 const char *folder)
{
    osg_model *model = model_new(ctx);
    return hand_over(out, model, model ? load_memory(model, bytes, size, folder) : OSG_ERR_MEMORY);
}
