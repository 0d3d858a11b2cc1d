/* The public ways to save: an edited model is checked here, and lib/io writes it. */
#include "io/save.h"

#include "analysis/valid.h"

static osg_status prepare(osg_model *model)
{
    TRY(model_prepare(model));
    return model->edits ? require_valid(model) : OSG_OK;
}

osg_status osg_model_save(osg_model *model, const char *path)
{
    TRY(prepare(model));
    return model_save(model, path, SAVE_WRITE);
}

osg_status osg_model_check_save(osg_model *model, const char *path)
{
    TRY(prepare(model));
    return model_save(model, path, SAVE_PLAN_ONLY);
}

osg_status osg_model_save_memory(void **bytes, size_t *size, osg_model *model)
{
    *bytes = NULL;
    *size = 0;
    TRY(prepare(model));
    return model_save_memory(bytes, size, model);
}
