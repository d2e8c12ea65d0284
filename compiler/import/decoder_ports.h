// Inside this folder: for --context, recognises a decoder's tokens, mask and KV caches by their conventional
// names.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/declared_input.h"
#include "compiler/import/graph_writer.h"

namespace hone {

// The name of a cache's dimension for the positions that earlier runs wrote. It exists only during import.
inline const std::string kPastDimension = "past positions";

// The input that tells a merged decoder (one graph for the first and later steps) whether its caches are
// filled.
inline const std::string kUsesCache = "use_cache_branch";

struct DecoderPorts {
  struct Cache {
    std::string input;
    std::string output;
    bool is_cross = false;
  };
  std::vector<Cache> caches;
  // The names of the dimensions for the batch, a run's new positions, and the past plus new positions.
  // `batch` and `fresh` are empty if the model fixes them at 1.
  std::string batch;
  std::string fresh;
  std::string total;
  bool is_total_given = false;  // Whether an input, such as a mask, has the `total` dimension.

  bool is_cache(const std::string& input) const;
};

// Finds the ports, and writes the dimensions' names into `inputs`. A model with no KV cache is bad input.
DecoderPorts find_decoder_ports(std::vector<DeclaredInput>& inputs, const std::vector<std::string>& outputs);

// Marks the caches as state ports and moves them last. Call it once the graph has all its ports.
void connect_caches(GraphWriter& writer, const DecoderPorts& decoder);

// For --last-position: slices each plain output that has an axis of new positions down to the last position.
void keep_last_position(GraphWriter& writer);

}  // namespace hone
