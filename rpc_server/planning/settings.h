// From what a user says of a device, a target, threads and a name, to what is compiled.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "db/records.h"
#include "support/target.h"

namespace hone {

// Each is empty or 0 if the user left it out.
struct Wishes {
  std::string device;
  std::string target;
  int64_t threads = 0;
};

// "there are a (x86-64-v3) and b (x86-64-v4)"
std::string list_of(const std::vector<db::Device>& devices);

// Those that can run the wished target.
std::vector<db::Device> fitting(const Wishes& wishes, std::vector<db::Device> devices);

// The device that the user named, or the only one that fits. Anything else is bad input that lists them.
db::Setting choose_setting(const Wishes& wishes, const std::vector<db::Device>& devices);

// With no server, the default device is this machine, which need not be in the log. A target that it cannot
// run means the only logged device that can, or none.
db::Setting choose_local_setting(const Wishes& wishes, const std::vector<db::Device>& logged);

// What `choose` makes of the wishes for each of a library's variants. Those that cannot share one are bad
// input.
std::vector<db::Setting> choose_variants(const std::vector<Wishes>& wishes, const std::string& job,
                                         const std::function<db::Setting(const Wishes&)>& choose);

Machine machine_of(const db::Setting& setting);

// The name as given, which must be a C identifier, or else one made from the model's.
std::string library_name(const std::string& given, const std::filesystem::path& model);

}  // namespace hone
