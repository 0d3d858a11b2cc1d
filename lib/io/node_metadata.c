#include "io/node_metadata.h"

#include "base/text.h"
#include "io/message.h"

#include <string.h>

const char *node_metadata(const osg_node *node, const char *key)
{
    const Onnx__NodeProto *proto = node->origin;

    for (size_t i = 0; proto && i < proto->n_metadata_props; i++)
        if (!strcmp(or_empty(proto->metadata_props[i]->key), key))
            return proto->metadata_props[i]->value;
    return NULL;
}
