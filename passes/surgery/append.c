#include "append.h"

osg_status append_outputs(osg_rewriter *rw, const value_list *sources, const value_list *added)
{
    bool keeps = osg_setting_bool(osg_rewriter_option(rw, "keep-outputs"));
    value_list old = {0}, now = {0};
    size_t placed = 0;

    TRY(list_outputs(&old, rw, NULL));
    for (size_t i = 0; i <= old.count; i++) {
        bool stays = i < old.count && (keeps || !list_has(sources, old.at[i]));
        if (stays && !vec_push(&rw->arena, &now, old.at[i]))
            return OSG_ERR_MEMORY;
        for (; !stays && placed < added->count; placed++)
            if (!vec_push(&rw->arena, &now, added->at[placed]))
                return OSG_ERR_MEMORY;
    }
    TRY(set_outputs(rw, &now));
    return redeclare_after(rw, NULL);
}
