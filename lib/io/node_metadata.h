/* A node's metadata_props, which the IR has no field for. */
#ifndef IO_NODE_METADATA_H
#define IO_NODE_METADATA_H

#include "ir/ir.h"

/* NULL if the node has no such key. */
const char *node_metadata(const osg_node *node, const char *key);

#endif
