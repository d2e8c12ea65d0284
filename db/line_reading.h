// Inside this folder: reads and validates single lines of an export. Any fault is thrown as bad input.
#pragma once

#include <istream>
#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/lines.h"

namespace hone::db {

using Json = nlohmann::json;

// False at the end of the file.
bool read_line(std::istream& lines, std::string& line);
Json parse_line(const std::string& line);

// The field's value, as the log stores it.
Cell cell_of(const Json& record, const Field& field);
void check_choice(const Json& record, const std::string& field, const std::vector<std::string>& choices);

}  // namespace hone::db
