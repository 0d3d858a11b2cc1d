/* The parts of a model in words. Names keep their bytes: whoever prints them escapes them. */
#ifndef INSPECT_DESCRIBE_H
#define INSPECT_DESCRIBE_H

#include "outline.h"

/* Both empty `p`. The first gives its string until the next use, the second a copy; never NULL. */
const char *text_take(text *p);
const char *text_keep(text *p);

/* %name, in quotes if it has characters that the text form uses; "_" for NULL. */
void write_value(text *p, const osg_value *value);

void write_declared_type(text *p, const osg_value *value);

/* Of a value that `it` defines: what is proven, or failing that what is declared. */
void write_type(text *p, const item *it, const osg_value *value);

/* " = [1,2]" if the analysis knows the few elements of a value that `it` computes. */
void write_known_elements(text *p, const item *it, const osg_value *value);

/* The elements of a small constant. False, with nothing said, for any other. */
bool write_elements(text *p, osg_tensor *tensor);

void write_operator(text *p, const item *it);   /* with its domain; or a function's name */
void write_attr(text *p, const osg_attr *attr); /* its value */

/* One line. With `typed`, the model must have been analysed. */
void write_item(text *p, const outline *o, const item *it, bool typed);

#endif
