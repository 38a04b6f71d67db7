#pragma once

#include <vector>

#include "config/node.h"
#include "config/options_doc.h"

namespace etl::seatunnel1 {

/// Whether the tree has the sections of SeaTunnel 1.x, and not ours.
bool IsJob(const Node& root);

/// The tree that ReadJob takes. Throws JobError.
Node Translate(const Node& root, Warnings& warnings);

/// Its names of blocks, and the options whose values an excerpt of the file may show.
std::vector<OptionsDoc> HarmlessWords();

}  // namespace etl::seatunnel1
