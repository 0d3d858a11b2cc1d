/* The input that DeepStream fills with frames. */
#ifndef CONFIG_IMAGE_H
#define CONFIG_IMAGE_H

#include "analysis/analysis.h"

typedef struct image {
    osg_value *input;
    int channels, height, width; /* axes */
} image;

/* False unless the first input without a default is a batch of images with 1 or 3 channels. */
bool find_image(image *out, const osg_model *model);

#endif
