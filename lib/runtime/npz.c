/* A .npz file is a ZIP archive with one .npy file for each array, stored or deflated. */
#include "runtime/inflate.h"
#include "runtime/npy.h"

#include <string.h>

enum { END_SIZE = 22, LOCATOR_SIZE = 20, ENTRY_SIZE = 46, LOCAL_SIZE = 30 };
enum { STORED = 0, DEFLATED = 8, BEST_RATIO = 1032 };

static const char damaged[] = "is a truncated or damaged .npz; write it again with numpy.savez";

typedef struct archive {
    const uint8_t *bytes;
    size_t size;
    uint64_t unclaimed; /* bytes: members that overlapped could fill any memory */
} archive;

typedef struct member {
    uint64_t size, packed_size, header;
} member;

static bool holds(const archive *z, uint64_t at, uint64_t size)
{
    return at <= z->size && size <= z->size - at;
}

/* Little-endian; 0 outside the archive. */
static uint64_t number_at(const archive *z, uint64_t at, unsigned width)
{
    uint64_t value = 0;

    for (unsigned i = holds(z, at, width) ? width : 0; i-- > 0;)
        value = value << 8 | z->bytes[at + i];
    return value;
}

static bool is_record(const archive *z, uint64_t at, const char *signature, uint64_t size)
{
    return holds(z, at, size) && !memcmp(z->bytes + at, signature, 4);
}

static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    uint32_t sum = UINT32_MAX;

    for (size_t i = 0; i < size; i++) {
        sum ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (0xedb88320 & -(sum & 1));
    }
    return ~sum;
}

static bool find_directory(uint64_t *at, uint64_t *count, const archive *z)
{
    uint64_t end = z->size;

    while (end && !is_record(z, end, "PK\5\6", END_SIZE))
        end--;
    uint64_t wide = number_at(z, end - LOCATOR_SIZE + 8, 8);
    bool is_zip64 = is_record(z, end - LOCATOR_SIZE, "PK\6\7", LOCATOR_SIZE) &&
                    is_record(z, wide, "PK\6\6", 56);
    *count = is_zip64 ? number_at(z, wide + 32, 8) : number_at(z, end + 10, 2);
    *at = is_zip64 ? number_at(z, wide + 48, 8) : number_at(z, end + 16, 4);
    return is_record(z, end, "PK\5\6", END_SIZE) && *count <= z->size / ENTRY_SIZE;
}

/* A field that is all ones has its value in the extra record of ZIP64. */
static member read_member(const archive *z, uint64_t entry, uint64_t extra, uint64_t end)
{
    uint64_t fields[] = {number_at(z, entry + 24, 4), number_at(z, entry + 20, 4),
                         number_at(z, entry + 42, 4)};

    while (extra < end && number_at(z, extra, 2) != 1)
        extra += 4 + number_at(z, extra + 2, 2);
    for (size_t i = 0, taken = 0; extra < end && i < COUNT(fields); i++)
        if (fields[i] == UINT32_MAX)
            fields[i] = number_at(z, extra + 4 + 8 * taken++, 8);
    return (member){fields[0], fields[1], fields[2]};
}

static const char *unpack(const uint8_t **out, arena *memory, archive *z, uint64_t entry, member m)
{
    uint64_t method = number_at(z, entry + 10, 2);
    uint64_t data =
        m.header + LOCAL_SIZE + number_at(z, m.header + 26, 2) + number_at(z, m.header + 28, 2);

    if ((method != STORED && method != DEFLATED) || number_at(z, entry + 8, 2) & 1)
        return "is encrypted or packed otherwise than by numpy.savez or numpy.savez_compressed";
    if (!is_record(z, m.header, "PK\3\4", LOCAL_SIZE) || !holds(z, data, m.packed_size) ||
        m.packed_size > z->unclaimed ||
        m.size > m.packed_size * (method == STORED ? 1 : BEST_RATIO))
        return damaged;
    z->unclaimed -= m.packed_size;
    *out = z->bytes + data;
    if (method == DEFLATED) {
        uint8_t *inflated = arena_array(memory, m.size, 1);
        if (!inflated)
            return "does not fit in memory";
        if (!inflate_exactly(inflated, m.size, *out, m.packed_size))
            return damaged;
        *out = inflated;
    }
    return checksum(*out, m.size) == number_at(z, entry + 16, 4) ? NULL : damaged;
}

/* Moves `at` on to the next entry of the directory. */
static const char *read_entry(named_array *out, uint64_t *at, arena *memory, archive *z)
{
    uint64_t entry = *at, name = entry + ENTRY_SIZE, length = number_at(z, entry + 28, 2);
    uint64_t end = name + length + number_at(z, entry + 30, 2);
    array *value = arena_array(memory, 1, sizeof *value);
    const uint8_t *bytes = NULL;
    arena unpacked = {.ctx = memory->ctx};

    if (!is_record(z, entry, "PK\1\2", end - entry))
        return damaged;
    *at = end + number_at(z, entry + 32, 2);
    member m = read_member(z, entry, name + length, end);
    if (length >= 4 && !memcmp(z->bytes + name + length - 4, ".npy", 4))
        length -= 4;
    *out = (named_array){arena_message(memory, "%.*s", (int)length, (const char *)z->bytes + name),
                         value};

    const char *problem = value ? unpack(&bytes, &unpacked, z, entry, m) : "does not fit in memory";
    if (!problem && (problem = npy_parse(value, memory, bytes, m.size)))
        problem = arena_message(memory, "has the member \"%s\", which %s", out->name, problem);
    arena_free(&unpacked);
    return problem;
}

bool is_npz(const void *bytes, size_t size)
{
    const archive z = {bytes, size};

    return is_record(&z, 0, "PK\3\4", 4) || is_record(&z, 0, "PK\5\6", 4);
}

const char *npz_parse(array_list *out, arena *memory, const void *bytes, size_t size)
{
    archive z = {bytes, size, size};
    uint64_t at, count;
    const char *problem = NULL;

    *out = (array_list){0};
    if (!find_directory(&at, &count, &z))
        return damaged;
    if (!count)
        return "holds no array; write it with numpy.savez(FILE, NAME=ARRAY)";
    if (!(out->arrays = arena_array(memory, count, sizeof *out->arrays)))
        return "does not fit in memory";
    while (out->count < count && !problem)
        problem = read_entry(&out->arrays[out->count++], &at, memory, &z);
    return problem;
}
