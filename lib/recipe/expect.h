/* A recipe's assertions about the model. */
#ifndef RECIPE_EXPECT_H
#define RECIPE_EXPECT_H

#include "rewrite/setting.h"

/* Checks the value of an `expect` entry, and gives it in the form that expect_run takes. */
osg_status expect_check(const osg_setting **out, arena *a, const osg_setting *given);

/* OSG_ERR_REFUSED for the first assertion that does not hold. */
osg_status expect_run(osg_model *model, const osg_setting *checked);

#endif
