/* The reader of the .npy and .npz files that `verify` takes as inputs. */
#include "runtime/npy.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    start_input(1 << 28);
    arena p = {.ctx = ctx};
    array parsed, converted;

    if (is_npy(data, size) && !npy_parse(&parsed, &p, data, size) && parsed.dtype != OSG_STRING)
        require(array_convert(&converted, &p, &parsed, OSG_DOUBLE), "each element can be read");
    array_list archive;
    if (is_npz(data, size) && !npz_parse(&archive, &p, data, size))
        for (size_t i = 0; i < archive.count; i++)
            require(array_convert(&converted, &p, archive.arrays[i].value, OSG_DOUBLE),
                    "each member can be read");
    arena_free(&p);
    return 0;
}
