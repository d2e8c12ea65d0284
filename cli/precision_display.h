// What a job chose under an error budget, for the terminal.
#pragma once

#include "cli/output.h"
#include "db/records.h"

namespace hone::cli {

JsonText layers_as_json(const std::vector<db::PlanLayer>& layers);
void print_layers(const std::vector<db::PlanLayer>& layers, const std::string& unit);

// A plot of cost against error, with the shipped library on it.
void print_trade_offs(const std::vector<db::TradeOff>& weighed, const db::TradeOff& shipped,
                      const std::string& unit);

}  // namespace hone::cli
