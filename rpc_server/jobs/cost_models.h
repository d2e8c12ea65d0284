// Inside the server: the cost models that running jobs share, one for each setting.
#pragma once

#include <map>
#include <mutex>

#include "db/records.h"
#include "tuner/cost_model.h"

namespace hone {

class CostModels {
 public:
  // The setting's model, which lives as long as any job holds it.
  std::shared_ptr<tuner::CostModel> of(const db::Setting& setting) {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<tuner::CostModel>& place = models_[{setting.device, setting.target, setting.threads}];
    std::shared_ptr<tuner::CostModel> model = place.lock();
    if (!model) place = model = std::make_shared<tuner::CostModel>();
    return model;
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, int64_t>, std::weak_ptr<tuner::CostModel>> models_;
};

}  // namespace hone
