/* OpenCV imports fewer forms of an operator than ONNX allows. A pass with the option `portable`
 * writes none that a release of OpenCV lacks, unless that release cannot run the model anyway. */
#ifndef REWRITE_OPENCV_H
#define REWRITE_OPENCV_H

#include "rewrite/rewriter.h"

typedef enum opencv_release { OPENCV_4_6 = 1, OPENCV_4_10, OPENCV_5 } opencv_release;

/* clang-format off */
#define PORTABLE_OPTION                      \
    {"portable", OSG_OPTION_BOOL, "false",   \
     "Skip rewrites whose result some runtime cannot load, or optimises less well."}
#define ONLY_PORTABLE_OPTION ((const osg_option[]){PORTABLE_OPTION, {0}})
/* clang-format on */

bool is_portable(const osg_rewriter *rw);

/* Whether the pass is portable, and nothing in the model is known to stop that release. The first
 * answer holds until the pass ends. */
bool opencv_may_run(osg_rewriter *rw, opencv_release release);

/* Declines because of that release. */
osg_status decline_for_opencv(osg_rewriter *rw, opencv_release release, const char *what);

#endif
