/* The DEFLATE format of RFC 1951, in which numpy.savez_compressed stores each array. */
#ifndef RUNTIME_INFLATE_H
#define RUNTIME_INFLATE_H

#include <onnxsurgeon/common.h>

/* False unless the stream is whole and gives exactly `size` bytes. */
bool inflate_exactly(uint8_t *out, size_t size, const uint8_t *stream, size_t stream_size);

#endif
