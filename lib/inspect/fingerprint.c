#include "fingerprint.h"

#include <string.h>

enum { BUFFER_BYTES = 256 << 10 };

bool side_start(side *s, const outline *o)
{
    *s = (side){o, NEW_ARRAY(o->arena, fingerprint, o->count),
                NEW_ARRAY(o->arena, uint32_t, o->count), NEW_ARRAY(o->arena, char, BUFFER_BYTES)};
    return s->prints && s->partners && s->buffer;
}

/* Equal hashes are taken for equal weights, so hash_bytes is too weak: there, flipping the signs
 * of three floats can cancel out. The processor overlaps the work on the separate sums. */
static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t size)
{
    uint64_t sums[8] = {0}, word;
    size_t at = 0;

    for (; at + sizeof sums <= size; at += sizeof sums)
        for (size_t i = 0; i < COUNT(sums); i++) {
            memcpy(&word, (const char *)bytes + at + i * sizeof word, sizeof word);
            sums[i] = mix(sums[i], word);
        }
    for (size_t i = 0; at && i < COUNT(sums); i++)
        hash = mix(hash, sums[i]);
    for (; at < size; at += sizeof word) {
        word = 0;
        memcpy(&word, (const char *)bytes + at, MIN(size - at, sizeof word));
        hash = mix(hash, word);
    }
    return mix(hash, size);
}

uint64_t mix_text(uint64_t hash, const char *string)
{
    return mix_bytes(hash, string, strlen(string));
}

static bool has_failed(const side *s)
{
    return s->outline->model->ctx->failure != OSG_OK;
}

static uint64_t mix_strings(uint64_t hash, const osg_string *strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = mix_bytes(hash, strings[i].bytes, strings[i].size);
    return hash;
}

static uint64_t mix_tensor(uint64_t hash, side *s, osg_tensor *tensor)
{
    uint64_t size = tensor->size;

    hash = mix_bytes(mix(hash, tensor->type), tensor->dims, tensor->rank * sizeof(int64_t));
    /* Only raw data can be read of a type that the library does not know. */
    s->unread += !size && !dtype_bits(tensor->type) && tensor->count;
    for (uint64_t at = 0; at < size; at += BUFFER_BYTES) {
        size_t piece = MIN(size - at, BUFFER_BYTES);
        if (has_failed(s) || osg_tensor_read(s->buffer, tensor, at, piece) != OSG_OK)
            return 0;
        hash = tensor->type == OSG_STRING ? mix_strings(hash, s->buffer, piece / sizeof(osg_string))
                                          : mix_bytes(hash, s->buffer, piece);
    }
    return hash;
}

/* Bodies are left out: their nodes are items themselves. */
uint64_t attr_fingerprint(side *s, const osg_attr *attr)
{
    osg_attr_type type = osg_attr_type_of(attr);
    size_t count = osg_attr_count(attr);
    uint64_t hash = mix(mix(mix_text(0, osg_attr_name(attr)), type), count);
    osg_string encoded;

    if (osg_attr_reference(attr))
        return mix_text(hash, osg_attr_reference(attr));
    if (osg_attr_ints(attr))
        return mix_bytes(hash, osg_attr_ints(attr), count * sizeof(int64_t));
    if (osg_attr_floats(attr))
        return mix_bytes(hash, osg_attr_floats(attr), count * sizeof(float));
    if (osg_attr_strings(attr))
        return mix_strings(hash, osg_attr_strings(attr), count);
    if (type < OSG_ATTR_FLOAT || type > OSG_ATTR_GRAPHS) {
        if (has_failed(s) || osg_attr_encode(&encoded, s->outline->model, attr) != OSG_OK)
            return 0;
        return mix_strings(hash, &encoded, 1);
    }
    for (size_t i = 0; osg_attr_tensor(attr, i); i++)
        hash = mix_tensor(hash, s, osg_attr_tensor(attr, i));
    return hash;
}

uint64_t results_fingerprint(const item *it)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < item_result_count(it); i++)
        hash = mix(hash, item_result(it, i) != NULL);
    return hash;
}

/* The hashes of attributes are added up, so that their order does not matter. */
static uint64_t settings_of(side *s, const item *it)
{
    uint64_t sum = 0;
    const osg_attr *attr;
    const char *domain;
    osg_string encoded;
    int version;

    if (it->role == ITEM_CONSTANT || it->role == ITEM_INPUT) {
        osg_tensor *held = item_tensor(it);
        if (held || it->role == ITEM_INPUT)
            return held ? mix_tensor(0, s, held) : 0;
        if (has_failed(s) || osg_graph_encode_sparse(&encoded, it->graph, it->index) != OSG_OK)
            return 0;
        return mix_strings(0, &encoded, 1);
    }
    for (size_t i = 0; (attr = item_attr(it, i)); i++)
        sum += attr_fingerprint(s, attr);
    for (size_t i = 0;
         it->role == ITEM_FUNCTION && (domain = osg_graph_import(&version, it->graph, i)); i++)
        sum += mix_text(version, domain);
    return sum;
}

/* `number` is one that an input or output of the model shares with its partner. */
static uint64_t operator_of(const item *it, uint64_t number)
{
    if (is_interface(it))
        return mix(mix_text(it->role, it->body), it->owner ? it->index : number);
    if (it->role == ITEM_FUNCTION)
        return mix_text(mix_text(mix_text(it->role, osg_function_domain(it->graph)), item_name(it)),
                        osg_function_overload(it->graph));
    if (it->role == ITEM_NODE)
        return mix_text(
            mix_text(mix_text(it->role, osg_node_domain(it->node)), osg_node_op_type(it->node)),
            osg_node_overload(it->node));
    return it->role;
}

static void look_back(side *s, uint32_t id)
{
    const item *it = &s->outline->items[id];
    fingerprint *print = &s->prints[id];
    uint64_t node = mix(mix(print->of[SAME_OPERATOR], print->settings), results_fingerprint(it));
    uint64_t sources = 0;

    for (size_t i = 0; i < it->operand_count; i++) {
        wire operand = it->operands[i];
        bool constant = s->outline->items[operand.item].role == ITEM_CONSTANT;
        node = mix(node, constant ? s->prints[operand.item].settings : operand.item != 0);
        sources = mix(mix(sources, s->prints[operand.item].of[SAME_SOURCES]), operand.port);
    }
    print->of[SAME_NODE] = node;
    print->of[SAME_SOURCES] = mix(node, sources);
}

static void look_ahead(side *s, uint32_t id)
{
    const item *it = &s->outline->items[id];
    fingerprint *print = &s->prints[id];
    uint64_t users = 0, context = mix_text(s->prints[it->owner].of[SAME_CONTEXT], it->body);

    for (size_t i = 0; i < it->use_count; i++) {
        wire use = it->uses[i];
        users += mix(mix(s->prints[use.item].of[SAME_USERS], use.port), use.operand);
        context += mix(mix(s->prints[use.item].of[SAME_CONTEXT], use.port), use.operand);
    }
    print->of[SAME_USERS] = mix(print->of[SAME_NODE], users);
    print->of[SAME_CONTEXT] = mix(print->of[SAME_SOURCES], context);
}

void take_fingerprints(side *s, bool is_first)
{
    const outline *o = s->outline;

    EACH_ITEM (id, o) {
        s->prints[id].settings = settings_of(s, &o->items[id]);
        s->prints[id].of[SAME_OPERATOR] =
            operator_of(&o->items[id], is_first ? id : s->partners[id]);
    }
    for (uint32_t i = 0; i < o->ordered; i++)
        look_back(s, o->order[i]);
    for (uint32_t i = o->ordered; i-- > 0;)
        look_ahead(s, o->order[i]);
}
