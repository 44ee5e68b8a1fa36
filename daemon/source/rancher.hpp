// Plans from an unmodified Rancher: the machine's plan Secret is watched, and results are written back into it.
#pragma once

#include <memory>

#include "enroll/settings.hpp"
#include "enroll/stock_config.hpp"
#include "source/source.hpp"

namespace drover::source {

// Delivers in server_slot. The connection file is read once it runs, so a bad one is a finding and not an error here.
std::unique_ptr<Source> make_rancher_source(const enroll::StockConfig& config, const enroll::Paths& paths);

}  // namespace drover::source
