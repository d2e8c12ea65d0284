// Inside this folder: what --context makes of a decoder's inputs and outputs, which it knows by their usual
// names.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/declared_input.h"
#include "compiler/import/graph_writer.h"

namespace hone {

// The dimension in each cache for the positions that earlier runs have written. No library has it.
inline const std::string kPastDimension = "past positions";

// The input by which a merged decoder is told whether its caches hold anything.
inline const std::string kUsesCache = "use_cache_branch";

struct DecoderPorts {
  struct Cache {
    std::string input;
    std::string output;
    bool is_cross = false;
  };
  std::vector<Cache> caches;
  std::string batch;  // These name dimensions. The first two are empty where the model fixes them at 1.
  std::string fresh;
  std::string total;
  bool has_mask = false;  // Whether an input has the total.

  bool is_cache(const std::string& input) const;
};

// Gives the inputs' extents those names. A model with no cache is bad input.
DecoderPorts find_decoder_ports(std::vector<DeclaredInput>& inputs, const std::vector<std::string>& outputs);

// Makes state of the caches, once the graph has all of its ports.
void connect_caches(GraphWriter& writer, const DecoderPorts& decoder);

// Cuts each output that has the run's positions down to the last.
void keep_last_position(GraphWriter& writer);

}  // namespace hone
