// Issuing X.509 certificates, for a hub that is its own CA. Keys are ECDSA P-256, and all text is PEM.
#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/secret.hpp"
#include "base/time.hpp"

namespace drover::net {

struct Validity {
  TimePoint from;
  TimePoint until;
};

struct Authority {
  std::string certificate;
  Secret key;
};

Result<Secret> make_private_key();
Result<Authority> make_authority(const std::string& name, const Validity& validity);

// For `key`, so that renewing keeps a pin on it good. `names` are DNS names and IP addresses.
Result<std::string> issue_server_certificate(const Authority& authority, const Secret& key,
                                             const std::vector<std::string>& names, const Validity& validity);

}  // namespace drover::net
