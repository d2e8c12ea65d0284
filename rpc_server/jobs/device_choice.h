// Inside the server: which of a farm's devices a request means.
#pragma once

#include "rpc_server/farm.h"
#include "rpc_server/planning/settings.h"

namespace hone {

Wishes wishes_of(const v1::ModelRequest& model);

// Chooses the setting for a request. Without `may_wait`, a request that no connected device can take is bad
// input that lists the devices. With it, the result is empty while the choice cannot be made yet: no key is
// named and none that fits is connected, or the farm has never seen a device.
std::optional<db::Setting> choose_on_farm(const Farm& farm, const Wishes& wishes, bool may_wait);

}  // namespace hone
