/* Saving, in an order that a failure, a kill or another save can interrupt anywhere: both files are
 * written without a name, the data file takes the name of its contents, and the model takes the
 * output's. No data file is replaced or deleted, so every model that was ever there stays whole. */
#include "io/save.h"

#include "io/ahead.h"
#include "io/data_name.h"
#include "io/encode.h"

#include <onnxsurgeon/file.h>

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct saver {
    encoder encoder;
    arena arena;
    osg_context *ctx;
    uint8_t *block;

    destination to;
    bool in_place;
    rights_list limits;
    output model_file, data_file;
    ahead *ahead; /* or NULL */

    digest digest;
    char location[DATA_NAME_SIZE];
    bool data_exists; /* an equal file has that name already */
    path_list needed, left;
} saver;

static const char *beside(saver *s, const char *name)
{
    return arena_printf(&s->arena, "%s/%s", s->to.folder, name);
}

/* Whether the saved model would find its source's data files. Behind a link to the model, as in a
 * cache, they may lie in another folder. */
static bool data_files_are_beside(saver *s)
{
    const io_state *io = s->encoder.model->io;
    struct stat now;

    for (size_t i = 0; i < io->data_files.count; i++) {
        const input *file = io->data_files.at[i];
        const char *path = beside(s, file->location);
        if (!path || !file->path || !lies_under(file->path, s->to.folder) || lstat(path, &now) ||
            !same_file(&now, &file->status))
            return false;
    }
    return true;
}

static osg_status verify_inputs(const io_state *io)
{
    for (size_t i = 0; i < io->data_files.count; i++)
        TRY(input_verify(io->data_files.at[i]));
    return input_verify(&io->file);
}

static osg_status hash_and_write(void *payload, const uint8_t *bytes, size_t size)
{
    saver *s = payload;

    digest_add(&s->digest, bytes, size);
    return output_write(&s->data_file, bytes, size);
}

static osg_status fill(saver *s, output *file, uint64_t size,
                       osg_status (*write)(sink *out, const encoder *e), sink out)
{
    TRY(output_open(file, &s->arena, &s->to, &s->limits,
                    out.ahead ? ahead_release_file(out.ahead) : -1));
    output_reserve(file, size);
    TRY(write(&out, &s->encoder));
    TRY(sink_flush(&out));
    /* Syncing takes several times as long, so it is done only when the input is replaced. */
    return output_finish(file, s->in_place);
}

/* ONNX refuses a data file that is a link of either kind. */
static bool may_serve(const saver *s, const struct stat *file)
{
    return S_ISREG(file->st_mode) && file->st_nlink == 1 &&
           (uint64_t)file->st_size == s->encoder.data_size;
}

/* Whether the data file can have the name in `location`: it is free, or an equal file has it. */
static osg_status try_location(bool *usable, saver *s)
{
    const char *path = beside(s, s->location);
    struct stat file;

    if (!path)
        return OSG_ERR_MEMORY;
    *usable = lstat(path, &file) != 0;
    if (!*usable && may_serve(s, &file))
        TRY(output_equals(&s->data_exists, &s->data_file, path));
    *usable |= s->data_exists;
    return OSG_OK;
}

/* The name of the latest data file of this output that may be the very one to write, or "". */
static void find_candidate(char name[DATA_NAME_SIZE], const saver *s)
{
    DIR *folder = opendir(s->to.folder);
    time_t latest = 0;
    struct stat file;

    *name = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!has_digest(entry->d_name) || !is_data_name_of(entry->d_name, path_name(s->to.path)) ||
            fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) ||
            !may_serve(s, &file) || file.st_mtime < latest ||
            faccessat(dirfd(folder), entry->d_name, R_OK, 0))
            continue;
        latest = file.st_mtime;
        (void)snprintf(name, DATA_NAME_SIZE, "%s", entry->d_name);
    }
    if (folder)
        closedir(folder);
}

typedef struct comparison {
    digest *digest;
    input file;
    uint8_t *block;
} comparison;

static osg_status hash_and_compare(void *payload, const uint8_t *bytes, size_t size)
{
    comparison *c = payload;

    TRY(report_progress(c->file.ctx, "save", c->digest->size, c->file.size));
    TRY(input_read(c->block, &c->file, c->digest->size, size));
    digest_add(c->digest, bytes, size);
    return memcmp(c->block, bytes, size) ? OSG_ERR_REFUSED : OSG_OK;
}

/* Finds an equal data file, so that running a command again does not write a second copy. */
static osg_status find_earlier_copy(saver *s)
{
    char name[DATA_NAME_SIZE], digits[DIGEST_DIGITS + 1];

    find_candidate(name, s);
    if (!*name)
        return OSG_OK;
    comparison c = {&s->digest, .block = arena_alloc(&s->arena, OUTPUT_BLOCK)};
    sink out = {s->block, 0, OUTPUT_BLOCK, hash_and_compare, &c};
    const char *path = beside(s, name);
    if (!c.block || !path)
        return OSG_ERR_MEMORY;
    digest_start(&s->digest);
    osg_status status = input_open(&c.file, &s->arena, path);
    if (status == OSG_OK)
        status = write_data(&out, &s->encoder);
    if (status == OSG_OK)
        status = sink_flush(&out);
    input_close(&c.file);
    if (status != OSG_OK)
        return status == OSG_ERR_REFUSED ? OSG_OK : status;
    digest_finish(digits, &s->digest);
    data_name(s->location, path_name(s->to.path), digits, 1);
    s->data_exists = !strcmp(s->location, name);
    return OSG_OK;
}

static osg_status save_data(saver *s)
{
    char digits[DIGEST_DIGITS + 1];
    bool usable = false;

    TRY(find_earlier_copy(s));
    if (s->data_exists)
        return OSG_OK;
    digest_start(&s->digest);
    TRY(fill(s, &s->data_file, s->encoder.data_size, write_data,
             (sink){s->block, 0, OUTPUT_BLOCK, hash_and_write, s}));
    digest_finish(digits, &s->digest);
    for (unsigned attempt = 1; !usable; attempt++) {
        data_name(s->location, path_name(s->to.path), digits, attempt);
        TRY(try_location(&usable, s));
    }
    return OSG_OK;
}

static bool is_source_data(const io_state *io, const char *path)
{
    struct stat file;
    bool exists = !stat(path, &file);

    for (size_t i = 0; exists && i < io->data_files.count; i++)
        if (same_file(&file, &io->data_files.at[i]->status))
            return true;
    return false;
}

/* An equal file that exists is treated as a new one: its rights are narrowed to the sources',
 * unless it is a source, and it is synced before the input is replaced. */
static osg_status adopt_data(saver *s, const char *path)
{
    input file;
    rights old;

    osg_status status = input_open(&file, &s->arena, path);
    if (status == OSG_OK)
        status = rights_read(&old, &s->arena, file.fd, path);
    if (status == OSG_OK && !is_source_data(s->encoder.model->io, path))
        status = rights_apply(&s->arena, file.fd, &old, &s->limits);
    if (status == OSG_OK && s->in_place && fsync(file.fd))
        status = fail_errno(s->ctx, "write", path);
    input_close(&file);
    return status;
}

static osg_status publish_data(saver *s)
{
    const char *path = beside(s, s->location);
    bool claimed = false;

    if (!path)
        return OSG_ERR_MEMORY;
    if (!s->data_exists)
        TRY(output_claim(&claimed, &s->data_file, path));
    /* Another save of the same weights may have come first. */
    if (!claimed && !s->data_exists)
        TRY(output_equals(&s->data_exists, &s->data_file, path));
    if (!claimed && !s->data_exists)
        return fail(s->ctx, OSG_ERR_IO, "cannot write %s: something else took that name; try again",
                    path);
    return claimed ? OSG_OK : adopt_data(s, path);
}

static osg_status publish(saver *s)
{
    if (!s->encoder.writes_data)
        return output_publish(&s->model_file);
    TRY(publish_data(s));
    osg_status status = output_publish(&s->model_file);
    if (status == OSG_OK || s->data_exists)
        return status;
    /* From the moment that it has its name, another save may rely on it. */
    return fail(s->ctx, status, "%s; its data file %s is left", s->ctx->message, s->location);
}

/* Spelled as the caller spells the output, and kept with the model. */
static osg_status list_file(path_list *list, saver *s, const char *name)
{
    arena *a = &s->encoder.model->arena;
    const char *given = s->to.given;
    const char *path = arena_printf(a, "%.*s%s", (int)(path_name(given) - given), given, name);

    return path && vec_push(a, list, path) ? OSG_OK : OSG_ERR_MEMORY;
}

/* Old data files are found by name, which avoids reading the model that is replaced. */
static osg_status list_earlier_data(saver *s)
{
    DIR *folder = opendir(s->to.folder);
    osg_status status = OSG_OK;

    for (const struct dirent *entry; folder && status == OSG_OK && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (!is_data_name_of(name, path_name(s->to.path)) || !strcmp(name, s->location))
            continue;
        const char *path = beside(s, name);
        if (!path)
            status = OSG_ERR_MEMORY;
        else if (!is_source_data(s->encoder.model->io, path))
            status = list_file(&s->left, s, name);
    }
    if (folder)
        closedir(folder);
    return status;
}

static osg_status list_data_files(saver *s)
{
    const encoder *e = &s->encoder;
    const io_state *io = e->model->io;

    if (e->writes_data)
        TRY(list_file(&s->needed, s, s->location));
    for (size_t i = 0; s->in_place && i < io->data_files.count; i++) {
        const char *location = io->data_files.at[i]->location;
        const char *path = beside(s, location);
        if (!path)
            return OSG_ERR_MEMORY;
        /* The output may be a link to a model in another folder. */
        if (strcmp(location, s->location) && !access(path, F_OK))
            TRY(list_file(e->reuses_data ? &s->needed : &s->left, s, location));
    }
    if (s->to.exists && !s->to.is_stream)
        TRY(list_earlier_data(s));
    if (s->left.count)
        qsort(s->left.at, s->left.count, sizeof *s->left.at, compare_texts);
    return OSG_OK;
}

static osg_status require_size(const encoder *e, const char *remark)
{
    if (e->size <= MAX_MESSAGE_SIZE)
        return OSG_OK;
    return fail(e->model->ctx, OSG_ERR_MODEL,
                "the result has %zu bytes, past protobuf's limit of 2 GiB, %s", e->size, remark);
}

/* All that can be decided, and refused, before anything is written. */
static osg_status plan(saver *s, const char *path)
{
    static const char inline_remark[] = "so it must be saved to a regular file";
    encoder *e = &s->encoder;
    char digits[DIGEST_DIGITS + 1] = "";

    if (!e->model->io)
        TRY(io_attach(e->model));
    TRY(destination_find(&s->to, &s->arena, path, e->model));
    s->in_place = destination_is_source(&s->to, e->model);
    TRY(encode_model(e));
    /* The longest name, while sizes are decided. */
    data_name(s->location, path_name(path), memset(digits, '0', DIGEST_DIGITS), UINT_MAX);
    s->ctx->failure = OSG_OK;
    bool reuse = s->in_place && data_files_are_beside(s);
    TRY(s->ctx->failure);
    TRY(place_weights(e, s->to.is_stream ? NULL : s->location, reuse));
    if (e->model->storage == STORE_INLINE)
        TRY(require_size(e, "so its weights cannot be stored inline"));
    return require_size(e, s->to.is_stream ? inline_remark : "even without its large tensors");
}

static osg_status save_file(saver *s)
{
    encoder *e = &s->encoder;
    io_state *io = e->model->io;

    if (!(s->block = heap_alloc(s->ctx, OUTPUT_BLOCK)))
        return OSG_ERR_MEMORY;
    TRY(verify_inputs(io));
    TRY(rights_of_sources(&s->limits, &s->arena, e->model));
    s->ahead = ahead_take(s->ctx, &s->to);
    if (e->writes_data) {
        /* The disk need not hold the weights twice. */
        ahead_free(s->ahead);
        s->ahead = NULL;
        TRY(save_data(s));
    }
    TRY(fill(s, &s->model_file, e->size, write_model,
             (sink){s->block, 0, OUTPUT_BLOCK, output_write, &s->model_file, s->ahead}));
    TRY(list_data_files(s));
    TRY(verify_inputs(io));
    TRY(publish(s));
    io->needed = s->needed;
    io->left = s->left;
    return OSG_OK;
}

osg_status model_save(osg_model *model, const char *path, save_mode mode)
{
    osg_context *ctx = model->ctx;
    saver s = {.encoder = {model, &s.arena},
               .arena = {.ctx = ctx},
               .ctx = ctx,
               .model_file = {.fd = -1},
               .data_file = {.fd = -1}};

    osg_status status = plan(&s, path);
    if (status == OSG_OK && mode == SAVE_WRITE)
        status = save_file(&s);
    output_discard(&s.model_file);
    output_discard(&s.data_file);
    ahead_free(s.ahead);
    heap_free(ctx, s.block);
    encoder_free(&s.encoder);
    arena_free(&s.arena);
    return status;
}

const char *osg_model_data_file(const osg_model *model, size_t index)
{
    return model->io && index < model->io->needed.count ? model->io->needed.at[index] : NULL;
}

const char *osg_model_left_file(const osg_model *model, size_t index)
{
    return model->io && index < model->io->left.count ? model->io->left.at[index] : NULL;
}

static osg_status save_memory(sink *out, encoder *e)
{
    TRY(encode_model(e));
    TRY(place_weights(e, NULL, false));
    TRY(require_size(e, "so it must be saved to a file"));
    *out = (sink){.buffer = heap_alloc(e->model->ctx, e->size), .capacity = e->size};
    return out->buffer ? write_model(out, e) : OSG_ERR_MEMORY;
}

osg_status model_save_memory(void **bytes, size_t *size, osg_model *model)
{
    arena scratch = {.ctx = model->ctx};
    encoder e = {model, &scratch};
    sink out = {0};

    osg_status status = save_memory(&out, &e);
    encoder_free(&e);
    arena_free(&scratch);
    if (status != OSG_OK) {
        heap_free(model->ctx, out.buffer);
        out = (sink){0};
    }
    *bytes = out.buffer;
    *size = out.used;
    return status;
}

void osg_bytes_free(osg_context *ctx, void *bytes)
{
    heap_free(ctx, bytes);
}
