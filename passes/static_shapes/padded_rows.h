/* What static-shapes leaves in a model for the passes after it. */
#ifndef STATIC_SHAPES_PADDED_ROWS_H
#define STATIC_SHAPES_PADDED_ROWS_H

/* The key of the metadata that says that the outputs are one sample's padded lists and their
 * counts. Its value has the bound of each count, as in "20 100". */
#define PADDED_ROWS "padded_rows"

#endif
