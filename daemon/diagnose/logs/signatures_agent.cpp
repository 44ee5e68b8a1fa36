// Enrolment and plans, as the stock agent, its installer and Rancher log them.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace agent_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::enroll::legacy_agent_running, likely, component::agent,
     "waiting for node to register. either cluster|option requestedhostname=|error while getting agent config", "",
     "This is the log of RKE1's agent container, which cannot join an RKE2 or K3s cluster.",
     R"(level=info msg="Waiting for node to register. Either cluster is not ready for registering, or etcd, )"
     R"(controlplane and worker node have to be registered")",
     R"(level=info msg="Rancher System Agent version v0.3.13 is starting")"},
    {faults::enroll::legacy_command, likely, component::agent, "rancher/rancher-agent",
     R"(rancher/rancher-agent\S* --server)",
     "The registration command is RKE1's, which cannot join an RKE2 or K3s cluster.",
     "$ sudo docker run -d --privileged --net=host rancher/rancher-agent:v2.9.2 --server https://rancher.example.org "
     "--worker",
     "$ sudo docker run -d --privileged rancher/rancher:v2.9.2"},
    {faults::enroll::token_rejected, certain, component::agent, "machine not found by request", "",
     "Rancher does not know the registration token.", "machine not found by request",
     "[INFO]  Successfully downloaded Rancher connection information"},
    {faults::enroll::token_rejected, likely, component::agent, "500 received while downloading rancher connection", "",
     "Rancher answers the enrolment with status 500, as it does for a token that it does not know.",
     "[ERROR]  500 received while downloading Rancher connection information. Sleeping for 5 seconds and trying "
     "again",
     "[ERROR]  503 received while downloading Rancher connection information. Sleeping for 5 seconds and trying "
     "again"},
    {faults::enroll::server_not_ready, likely, component::agent, "received while |capi not ready yet|getting cacerts",
     "(?P<status>401|50[0-3]) received while|capi not ready yet|response (?P<status2>50[0-3]).*getting cacerts",
     "Rancher is not ready to enrol this host[: it answers with status {status}].",
     "[ERROR]  401 received while downloading Rancher connection information. Sleeping for 5 seconds and trying "
     "again",
     "[ERROR]  404 received while testing Rancher connection. Sleeping for 5 seconds and trying again"},
    {faults::enroll::not_a_server, likely, component::agent, "received while |does not look like an x509 certificate",
     R"((?P<status>30\d|40[0345]) received while|does not look like an x509)",
     "What answers at the server's address is not Rancher[: it gives status {status}].",
     "[ERROR]  404 received while testing Rancher connection. Sleeping for 5 seconds and trying again",
     "[INFO]  Value from https://rancher.example.org/cacerts is an x509 certificate"},
    {faults::enroll::no_answer, likely, component::agent,
     "000 received while|504 received while|to verify ca necessity|testing necessity of ca", "",
     "The installer's request to Rancher gets no answer.",
     "[ERROR]  000 received while downloading Rancher connection information. Sleeping for 5 seconds and trying "
     "again",
     "[INFO]  Successfully tested Rancher connection"},
    {faults::enroll::connection_file_corrupt, certain, component::agent,
     "unable to parse connection info|invalid connection info file|connection info missing required|"
     "connection info failed validation|connection info file not found",
     "", "The agent's connection file is missing, empty, or not what Rancher should have sent.",
     R"(level=fatal msg="Fatal error running: unable to parse connection info file: invalid character 'm' )"
     R"(looking for beginning of value")",
     R"(level=info msg="Connection info file is valid JSON")"},
    {faults::enroll::credential_revoked, certain, component::agent,
     "provide credentials|unauthorized|is forbidden|response body: cluster not found",
     "response body: cluster not found|connecting to kubernetes cluster|-machine-plan|update the secret|"
     "serviceaccount:fleet-",
     "Rancher no longer accepts the agent's credential.",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: the server has asked for the client )"
     R"(to provide credentials")",
     R"(W0302 08:00:01.000000 90 reflector.go:539] failed to list *v1.Secret: secrets "web" is forbidden: )"
     R"(no relationship found)"},
    {faults::enroll::credential_revoked,
     likely,
     component::agent,
     "provide credentials|unauthorized",
     R"(\*v1\.secret)",
     "Rancher no longer accepts the agent's credential.",
     "rancher-system-agent[700]: W0302 08:00:01.000000 700 reflector.go:539] failed to list *v1.Secret: Unauthorized",
     "W0302 08:00:01.000000 90 reflector.go:539] failed to list *v1.Secret: Unauthorized",
     {.from = "agent"}},
    {faults::enroll::not_a_server, likely, component::agent, "connecting to kubernetes cluster",
     "could not find the requested resource|invalid character <|404 ",
     "What answers at the server's address is not Rancher's API.",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: the server could not find the )"
     R"(requested resource")",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: EOF")"},
    {faults::enroll::server_not_ready, likely, component::agent, "connecting to kubernetes cluster",
     "unable to handle the request|an error on the server|50[234] ",
     "Rancher, or the load balancer in front of it, answers with an error.",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: the server is currently unable to )"
     R"(handle the request")",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: EOF")"},
    {faults::plan::secret_missing,
     certain,
     component::agent,
     "-machine-plan",
     R"(secrets? \S+-machine-plan not found)",
     "Rancher has no plan Secret for this machine.",
     R"(level=fatal msg="[K8s] encountered an error while attempting to update the secret: secrets )"
     R"(\"c-1-machine-plan\" not found")",
     R"(level=info msg="[K8s] updated plan secret fleet-default/c-1-machine-plan with feedback")",
     {.from = "fatal agent"}},
    // Also seen whenever Rancher restarts.
    {faults::enroll::server_not_ready,
     passing,
     component::agent,
     "unable to handle the request|an error on the server",
     "failed to (?:list|watch)",
     "Rancher answers the agent's watch with an error.",
     "rancher-system-agent[700]: W0302 08:00:01.000000 700 reflector.go:539] failed to list *v1.Secret: the server is "
     "currently unable to handle the request",
     "W0302 08:00:01.000000 90 reflector.go:539] failed to list *v1.Secret: the server is currently unable to handle "
     "the request",
     {.from = "agent"}},
    {faults::plan::status_unwritable, certain, component::agent,
     "failed calling webhook|attempting to update the secret|failed to commit plan-state",
     "-machine-plan|update the secret|plan-state|secret-watch", "The agent cannot write the plan's result to Rancher.",
     R"(level=fatal msg="[K8s] encountered an error while attempting to update the secret: failed calling )"
     R"(webhook \"rancher.cattle.io.secrets\": no endpoints available")",
     R"(level=info msg="[K8s] updated plan secret fleet-default/c-1-machine-plan with feedback")"},
    {faults::plan::restart_pending, likely, component::agent, "restart is pending for system-agent", "",
     "The agent starts no plan while its own restart is pending.",
     R"(level=error msg="error encountered when running apply: restart is pending for system-agent, waiting )"
     R"(4m55s until ignoring pending restart")",
     "[INFO]  Starting/restarting rancher-system-agent.service"},
    {faults::plan::invalid,
     certain,
     component::agent,
     "error received when parsing plan|illegal base64 data",
     "",
     "The agent cannot read its plan.",
     R"(level=error msg="[local] Error received when parsing plan: unexpected end of JSON input")",
     R"~(level=info msg="[local] Plan checksums differed (1f0a:77be)")~",
     {.unless = R"(certificate|token|secret \S+ not|/manifests/)", .from = "agent runtime"}},
    {faults::plan::command_not_found,
     certain,
     component::agent,
     "command not found|: not found|executable file not found",
     R"((?:sh: (?:line )?(?:\d+: )?|exec: )(?P<command>\S*(?:rke2|k3s|run\.sh|kubectl|tar|)"
     R"(systemctl)[\w.-]*): (?:command |executable file )?not found)",
     "An instruction cannot find the command {command}.",
     R"(level=info msg="[9f2c_0:stderr]: sh: 1: rke2: not found")",
     R"(level=info msg="[9f2c_0:stderr]: + command -v rke2 || echo 'sh: rke2: not found'")",
     {.from = "agent"}},
    {faults::plan::command_not_found, likely, component::agent, "exit code: 127",
     "command (?P<command>.*) finished with err|$",
     "An instruction ended with exit code 127, so a command in it was not found[: {command}].",
     R"(level=info msg="[Applyinator] Command sh [-c rke2 etcd-snapshot list] finished with err: <nil> and )"
     R"(exit code: 127")",
     R"(level=info msg="[Applyinator] Command sh [-c run.sh] finished with err: <nil> and exit code: 1")"},
    {faults::plan::retries_exhausted, certain, component::agent, "maximum failure threshold exceeded", "",
     "The plan has failed as often as Rancher allows, and is not tried again.",
     R"(level=error msg="[K8s] Maximum failure threshold exceeded for plan with checksum value of 9f2c, )"
     R"~((failures: 1, threshold: 1)")~",
     R"(level=info msg="[K8s] updated plan secret fleet-default/c-1-machine-plan with feedback")"},
    // Periodic instructions fail too while RKE2 starts, but those do not give these lines.
    {faults::plan::instruction_failed, likely, component::agent,
     "error executing instruction|run.sh] finished with err|error applying plan",
     R"(error executing instruction|error applying plan|exit code: (?P<status>-?[1-9]\d*))",
     "An instruction of the plan failed[, with exit code {status}].",
     R"(level=info msg="[Applyinator] Command sh [-c run.sh] finished with err: <nil> and exit code: 1")",
     R"(level=info msg="[Applyinator] Command sh [-c rke2 etcd-snapshot list] finished with err: <nil> and )"
     R"(exit code: 1")"},
    {faults::cluster::role_missing, likely, component::other,
     "waiting for at least one control plane|controlplane and worker nodes to be registered", "",
     "Rancher waits until etcd, control-plane and worker machines are all registered.",
     "[INFO] [planner] rkecluster fleet-default/c1: waiting for at least one control plane, etcd, and worker node to "
     "be registered",
     "[INFO] [planner] rkecluster fleet-default/c1: configuring control plane node(s) custom-1f0a"},
    // Any sign of a plan ends this one.
    {faults::cluster::role_missing, passing, component::agent, "starting remote watch of plans", "",
     "The agent watches for a plan, and its log shows none. Rancher sends none until every role is registered.",
     R"(level=info msg="Starting remote watch of plans")"
     "\n"
     R"(level=info msg="Starting /v1, Kind=Secret controller")",
     R"(level=info msg="Starting remote watch of plans")"
     "\n"
     R"(level=info msg="[Applyinator] Applying one-time instructions for plan with checksum 9f2c")"},
});

}  // namespace agent_rows
}  // namespace

std::span<const Signature> agent_signatures() {
  return agent_rows::table;
}

}  // namespace drover::diagnose
