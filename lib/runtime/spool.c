#include "runtime/spool.h"

#include "io/input.h"

#include <string.h>

static osg_status put(spool *s, const void *bytes, size_t size)
{
    if (!s->file && !(s->file = tmpfile()))
        return fail_errno(s->ctx, "create", "a temporary file");
    return !size || fwrite(bytes, size, 1, s->file)
               ? OSG_OK
               : fail_errno(s->ctx, "write", "a temporary file");
}

static osg_status get(void *bytes, spool *s, size_t size)
{
    return !size || fread(bytes, size, 1, s->file) ? OSG_OK
                                                   : fail_errno(s->ctx, "read", "a temporary file");
}

osg_status spool_write(spool *s, const array *a)
{
    TRY(put(s, a, sizeof *a));
    if (a->dtype != OSG_UNDEFINED && a->dtype != OSG_STRING)
        return put(s, a->data, a->data ? a->count * array_element_size(a->dtype) : 0);
    for (size_t i = 0; i < a->count; i++) {
        if (a->dtype == OSG_UNDEFINED) {
            TRY(spool_write(s, (const array *)a->data + i));
            continue;
        }
        const char *string = ((const char **)a->data)[i];
        size_t length = strlen(string);
        TRY(put(s, &length, sizeof length));
        TRY(put(s, string, length));
    }
    return OSG_OK;
}

osg_status spool_rewind(spool *s)
{
    return s->file && fseek(s->file, 0, SEEK_SET) ? fail_errno(s->ctx, "write", "a temporary file")
                                                  : OSG_OK;
}

osg_status spool_read(array *out, arena *memory, spool *s)
{
    TRY(get(out, s, sizeof *out));
    if (!out->data)
        return OSG_OK;
    if (!array_allocate(out, memory))
        return OSG_ERR_MEMORY;
    if (out->dtype != OSG_UNDEFINED && out->dtype != OSG_STRING)
        return get(out->data, s, out->count * array_element_size(out->dtype));
    for (size_t i = 0, length = 0; i < out->count; i++) {
        if (out->dtype == OSG_UNDEFINED) {
            TRY(spool_read((array *)out->data + i, memory, s));
            continue;
        }
        TRY(get(&length, s, sizeof length));
        char *string = ((char **)out->data)[i] = arena_alloc(memory, length + 1);
        TRY(string ? get(string, s, length) : OSG_ERR_MEMORY);
    }
    return OSG_OK;
}

void spool_close(spool *s)
{
    if (s->file)
        fclose(s->file);
    s->file = NULL;
}
