/* The names of data files: STEM.DIGEST.data, where STEM is made from the model's name. */
#ifndef IO_DATA_NAME_H
#define IO_DATA_NAME_H

#include "io/digest.h"

enum { DATA_NAME_SIZE = 256 };

/* The first attempt is 1. Later ones are for when that name is taken by something else. */
void data_name(char out[DATA_NAME_SIZE], const char *model_name, const char *digits,
               unsigned attempt);

/* Whether data_name gives such names. */
bool has_digest(const char *name);

/* Also for MODEL.data and MODEL_data of exporters, and for numbered ones such as MODEL.1.data. */
bool is_data_name_of(const char *name, const char *model_name);

#endif
