// The catalogue in the forms in which it is read: on a terminal, as JSON, in the docs, and by journalctl -x.
#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "model/catalogue.hpp"

namespace drover::model {

// "host" of "host.disk-full"
std::string_view family_of(std::string_view code);

// On several lines, with no newline at the end.
std::string describe(const Fault& entry);
json::Object to_json(const Fault& entry);

// docs/reference/findings.md
std::string catalogue_as_markdown();
// systemd/drover.catalog
std::string catalogue_for_journal();

}  // namespace drover::model
