/* Names and messages may hold any bytes of a model. These help to print them safely. */
#ifndef OSG_UTF8_H
#define OSG_UTF8_H

#include "common.h"

/* The length of the UTF-8 character at `text`, or 0 if there is no valid one. */
OSG_API size_t osg_utf8_decode(uint32_t *code, const char *text);

/* Whether the character can move the cursor, start an escape sequence or reorder a line. */
OSG_API bool osg_is_control(uint32_t code);

#endif
