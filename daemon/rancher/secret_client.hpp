// The three requests that Rancher's Role allows on a machine's plan Secret: list, watch and update. Errors carry the
// code of the finding that they become.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kube/collection.hpp"
#include "rancher/connection.hpp"
#include "rancher/plan_secret.hpp"

namespace drover::rancher {

struct SecretListing {
  std::optional<PlanSecret> secret;
  std::string version;  // to watch from
};

struct SecretEvents {
  std::function<void()> opened;
  std::function<void(PlanSecret secret, bool deleted)> changed;
};

class SecretClient {
 public:
  // `strict`: trust only the connection's own CA. Otherwise the system's roots are tried where that one fails.
  SecretClient(const Connection& connection, bool strict,
               const net::ProxySettings& proxy = net::ProxySettings::from_environment());

  // "namespace/name"
  std::string name() const { return namespace_ + "/" + name_; }

  Task<Result<SecretListing>> list();
  // Until the server ends the watch, which it is asked to do within a minute, or says that `version` is too old.
  Task<Status> watch(std::string version, SecretEvents events);
  // The Secret as stored, or nothing where it has changed or gone since `secret` was read.
  Task<Result<std::optional<PlanSecret>>> update(const PlanSecret& secret);
  // Lists and updates share a connection, so that a new plan waits for no handshake. This closes it, where it may have
  // gone the way of a watch that failed.
  void hang_up() { requests_ = net::HttpPoller(connection_lifetime); }

 private:
  static constexpr Duration connection_lifetime = 10min;

  kube::Collection own_secret(const Code& usual_code) const;
  template <typename T>
  Task<Result<T>> with_either_trust(std::function<Task<Result<T>>()> request);
  Failure refusal(const kube::Response& response, const Code& usual_code) const;

  kube::Config kube_;
  std::string namespace_;
  std::string name_;
  bool strict_;
  net::HttpPoller requests_{connection_lifetime};
};

}  // namespace drover::rancher
