/* The names of a model's classes, in the order of their numbers. */
#ifndef CONFIG_LABELS_H
#define CONFIG_LABELS_H

#include "base/text.h"

typedef VEC(const char *) label_list;

/* None if the metadata has no key for them. Refuses a value that is no list of labels. */
osg_status labels_of_model(label_list *out, arena *a, const osg_model *model);

/* From a file with one on each line, which is protected from then on. */
osg_status labels_of_file(label_list *out, arena *a, const char *path);

#endif
