// Inside the server: which of a farm's devices a request means.
#pragma once

#include "rpc_server/farm.h"
#include "rpc_server/planning/settings.h"

namespace hone {

Wishes wishes_of(const v1::ModelRequest& model);

// A request that no connected device can take is bad input that lists what is there, unless it `may_wait`. It
// then gives nothing while the choice is open: no key is named and none that fits is connected, or the farm
// has yet to see any device.
std::optional<db::Setting> choose_on_farm(const Farm& farm, const Wishes& wishes, bool may_wait);

}  // namespace hone
