// A registry's WWW-Authenticate header.
#pragma once

#include <map>
#include <string>

#include "net/http.hpp"

namespace drover::image {

struct Challenge {
  enum class Scheme { none, basic, bearer };
  Scheme scheme = Scheme::none;
  std::map<std::string, std::string> parameters;  // names are in lower case
};

// The first Basic or Bearer one. A server may offer others before it, in the same header or in another.
Challenge find_challenge(const net::Headers& headers);

}  // namespace drover::image
