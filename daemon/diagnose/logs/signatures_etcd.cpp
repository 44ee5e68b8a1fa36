// etcd's troubles, in its own log and in those of its clients.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace etcd_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::etcd::data_corrupt, certain, component::etcd,
     "crc mismatch|wal: max entry size|wal: file not found|wal: snapshot |wal: slice bounds|wal: conflicting|"
     "do not increase continuously|of the backend is missing|does not match with snapshot|failed to repair wal|"
     "recover v3 backend|find database snapshot file|recovering backend from snapshot|cannot be repaired|"
     "was the raft log corrupted|state.commit |corrupt cluster|alarm:corrupt|data inconsistency|"
     "unexpected smaller revision|find revision pair|cannot unmarshal event|snapshot missing hash",
     "", "etcd cannot read its data, or finds that it contradicts itself.",
     R"(level=fatal msg="Failed to reconcile with temporary etcd: walpb: crc mismatch")",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"repaired","path":"0000-0000.wal"})"},
    // An empty log leaves a member without its id.
    {faults::etcd::data_corrupt,
     likely,
     component::etcd,
     "cannot use none as id|tocommit(|snap: snapshot file|snap: empty snapshot|unmarshal mvccpb|unmarshal member|"
     "unmarshal lease proto|unmarshal confstate|unexpected block type|panic: assertion failed|"
     "missing term information|read members from backend|failed to nodetomember",
     "",
     "etcd exits, because a part of its data is missing or cannot be decoded.",
     "panic: cannot use none as id",
     R"(level=fatal msg="failed to unmarshal the config")",
     {.from = "fatal"}},
    // containerd keeps its metadata in the same kind of file.
    {faults::etcd::data_corrupt,
     likely,
     component::etcd,
     "get all reachable pages|already freed|invalid freelist page|page expected to be|invalid page type|"
     "failed to open database|cannot open database",
     "page|invalid database|checksum|version mismatch|file size too small",
     "etcd's database file is damaged.",
     "panic: freepages: failed to get all reachable pages (page 1812: multiple references)",
     R"({"level":"panic","msg":"failed to open database","path":"/var/lib/db","error":"timeout"})",
     {.from = "etcd runtime kubelet"}},
    // What etcd reads from its files it does not check again, so a wrong byte ends as an index out of range or a fault.
    {faults::etcd::data_corrupt,
     likely,
     component::etcd,
     "bbolt.|/mvcc.|/wal.(|/backend.",
     R"(^(?:panic|fatal error): .* .in .*(?:bbolt|etcd\S*/(?:mvcc|wal|backend))\.)",
     "etcd crashes while it reads its data.",
     "panic: runtime error: index out of range [8]\ngoroutine 1 [running]:\ngo.etcd.io/bbolt.(*Cursor).search(0xc0)",
     "panic: send on closed channel\ngoroutine 1 [running]:\ngo.etcd.io/etcd/server/v3/mvcc.(*store).Close(0xc0)",
     {.unless = "channel|nil pointer|concurrent map|out of memory"}},
    {faults::runtime::datastore_failed,
     likely,
     component::runtime,
     "sqlstate|: pq: |: error 1|: error 2",
     R"((?P<reason>(?:pq: |error \d{4}\b|[^:]*sqlstate).{0,160}))",
     "The SQL database refuses the server: {reason}",
     R"(level=fatal msg="preparing server: Error 1045: Access denied for user k3s")",
     R"(level=error msg="Failed to save the snapshot: Error 1045: Access denied")",
     {.from = "fatal"}},
    {faults::runtime::datastore_failed,
     certain,
     component::runtime,
     "database disk image is malformed|file is not a database|unable to open database file|malformed database schema",
     "",
     "SQLite cannot open the cluster's database, or finds it damaged.",
     R"(level=error msg="error while range on /registry/health : database disk image is malformed")",
     R"(level=info msg="Database tables and indexes are up to date")",
     {.detail = "case=sqlite"}},
    {faults::runtime::datastore_failed,
     passing,
     component::runtime,
     "database is locked|failed to ping connection|failed to ping database|sqlstate|too many connections|"
     "driver: bad connection|error while range on|error in txn|error in range|fail to list latest changes|compact "
     "failed",
     "",
     "Requests to the SQL datastore fail.",
     R"(level=error msg="failed to ping connection: dial tcp 10.1.0.7:3306: connect: connection refused")",
     R"(level=error msg="error while range on /registry/pods/ : context canceled")",
     {.unless = "compacted|context canceled|creating storage endpoint"}},
    {faults::runtime::datastore_failed,
     likely,
     component::runtime,
     "raft_start|dqlite|sqlite",
     "",
     "The server's embedded SQL datastore does not start.",
     R"(level=fatal msg="start cluster and https: raft_start(): io: load closed segment: found 2 entries")",
     R"(level=info msg="Configuring sqlite3 database connection pooling")",
     {.from = "fatal", .detail = "case=sqlite"}},
    {faults::etcd::no_space,
     certain,
     component::etcd,
     "database space exceeded|alarm:nospace|nospace",
     R"(database space exceeded|alarm\S* ?(?:raised.*)?nospace)",
     "etcd's database has reached its quota, and refuses writes.",
     R"(level=error msg="Failed to update lease: etcdserver: mvcc: database space exceeded")",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"enabled backend quota with default )"
     R"(value","quota-size":"2.1 GB"})",
     {.unless = "disarm(ed|ing)|alarm.*deactivate"}},
    {faults::etcd::not_a_member, certain, component::etcd, "not a member of the etcd cluster",
     R"((?:found \[(?P<members>.*)\], expect:? (?P<address>\S+).*)?$)",
     "etcd does not know this server[ as {address}; its members are {members}].",
     R"(level=info msg="Failed to test data store connection: this server is a not a member of the etcd )"
     R"(cluster. Found [n1-1f0a=https://10.1.0.5:2380], expect: n1-1f0a=https://10.1.0.8:2380")",
     R"(level=info msg="Adding member n2-77be=https://10.1.0.6:2380 to etcd cluster )"
     R"([n1-1f0a=https://10.1.0.5:2380]")"},
    {faults::etcd::not_a_member, certain, component::etcd,
     "permanently removed from the cluster|node has been removed from the cluster|"
     "data-dir used by this member must be removed",
     "", "This server's etcd member was removed from the cluster.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"server error","error":"the member has been )"
     R"(permanently removed from the cluster"})",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"removed )"
     R"(member","removed-remote-peer-id":"77be"})"},
    {faults::etcd::not_a_member, likely, component::etcd,
     "member count is unequal|has already been bootstrapped|peer urls already exists|"
     "unmatched member while checking|t find local name|no match found for existing member|membership: peerurl exists|"
     "membership: id removed",
     "", "The cluster's list of etcd members does not fit this server: it holds an earlier entry for it, or none.",
     R"(level=fatal msg="etcd cluster join failed: error validating peerURLs: member count is unequal")",
     R"(level=info msg="Managed etcd cluster bootstrap already complete and initialized")"},
    {faults::etcd::learner_stuck, likely, component::etcd,
     "cannot fetch cluster info from peer urls|etcd cluster join failed|memberadd request timed out|"
     "failed to get member list from",
     "peer urls|cannot fetch|deadline exceeded|timed out|no route to host|i/o timeout",
     "This server cannot join etcd: it and the other members do not reach each other on ports 2379 and 2380.",
     R"(level=fatal msg="etcd cluster join failed: cannot fetch cluster info from peer urls")",
     R"(level=fatal msg="etcd cluster join failed: etcdserver: unhealthy cluster")"},
    {faults::etcd::learner_stuck, likely, component::etcd, "stalled at raftappliedindex|removed learner",
     R"(learner (?:(?P<member>\S+) )?(?:stalled|from etcd))", "The etcd learner[ {member}] makes no progress.",
     R"(level=warning msg="Learner n2-77be stalled at RaftAppliedIndex=0 for 1m15s")",
     R"(level=info msg="Promoted learner n2-77be")"},
    // Servers that start together take turns.
    {faults::etcd::learner_stuck, passing, component::etcd,
     "too many learner members|rpc not supported for learner|"
     "can only promote a learner member which is in sync|not yet been promoted|retrieve etcd cluster member list|"
     "get member list from etcd cluster",
     "", "A new etcd member has not caught up, and no other can join until it has.",
     R"(level=info msg="Waiting for other members to finish joining etcd cluster: etcdserver: too many )"
     R"(learner members in cluster")",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"added member","added-peer-is-learner":true})"},
    {faults::etcd::slow_disk, likely, component::etcd,
     "slow fdatasync|sync duration of|likely from slow disk|server is likely overloaded",
     R"((?:(?:took:|duration of )(?P<duration>[\d.]+m?s).*)?$)", "etcd's disk is slow[: one sync took {duration}].",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"slow )"
     R"(fdatasync","took":"4.2s","expected-duration":"1s"})",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"apply request took too long","took":"120ms"})"},
    // Without a leader requests are slow too, but then they end in an error.
    {faults::etcd::slow_disk,
     hint,
     component::etcd,
     "took too long",
     R"(took(?::| too long \()(?P<duration>\d+(?:\.\d+)?s))",
     "etcd is slow: one request took {duration}.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"apply request took too long","took":"3.4s"})",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"apply request took too )"
     R"(long","took":"7.0s","error":"context canceled"})",
     {.unless = "error:"}},
    // K3s's SQLite, and the API server's own traces.
    {faults::etcd::slow_disk, hint, component::etcd, "slow sql| etcd3",
     R"(total time: (?P<duration>\d+(?:\.\d+)?s|\d{4,}ms))", "The datastore is slow: one request took {duration}.",
     R"(level=info msg="Slow SQL (started: 2025-03-02 08:00:01) (total time: 4.2s): INSERT INTO kine")",
     R"(level=info msg="Slow SQL (started: 2025-03-02 08:00:01) (total time: 620.1ms): INSERT INTO kine")"},
    {faults::etcd::no_quorum, likely, component::etcd,
     "failed to publish local member|publish error: etcdserver|quorum is not active|raft no leader", "",
     "etcd cannot reach a majority of its members, and has no leader.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"failed to publish local member to cluster )"
     R"(through raft","error":"etcdserver: request timed out"})",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"published local member to cluster through )"
     R"(raft"})"},
    {faults::etcd::no_quorum, passing, component::etcd,
     "no leader at term|etcdserver: no leader|is starting a new election|became pre-candidate|etcdserver: unhealthy "
     "cluster|"
     "false; no leader|not enough started members|timed out waiting for read index|authentication handshake "
     "failed: context deadline",
     "", "etcd has no leader, or cannot reach enough of its members.",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","logger":"raft","msg":"1f0a is starting a new )"
     R"(election at term 7"})",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","logger":"raft","msg":"1f0a became follower at term )"
     R"(7"})"},
    {faults::tls::name_mismatch, hint, component::etcd, "does not match any of dnsnames",
     R"(tls: (?P<address>\S+) does not match)",
     "etcd refuses a member that calls from {address}, which is not in that member's certificate.",
     R"({"level":"warn","msg":"rejected connection","error":"tls: \"10.1.0.9\" does not match any of DNSNames )"
     R"([\"n2\"]"})",
     R"({"level":"warn","msg":"rejected connection","error":"EOF"})"},
    {faults::runtime::stale_data, hint, component::etcd,
     "remote error: tls: bad certificate|tls: unknown certificate authority", "rejected connection",
     "A client or member does not trust this etcd's certificate, so one of them is from another install.",
     R"({"level":"warn","msg":"rejected connection","error":"remote error: tls: bad certificate"})",
     R"({"level":"warn","msg":"rejected connection","error":"EOF"})"},
    {faults::etcd::no_quorum, hint, component::etcd,
     "prober detected unhealthy status|health check for peer|failed to reach the peer url",
     R"((?:dial tcp (?P<address>\S+:\d+).*)?$)",
     "etcd cannot reach one of its members[, {address}]. It keeps its quorum only while more than half are up.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"prober detected unhealthy )"
     R"(status","error":"dial tcp 10.1.0.6:2380: i/o timeout"})",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"peer became active"})"},
    {faults::etcd::unresponsive,
     passing,
     component::runtime,
     "failed to test data store connection|temporary data store connection|etcd pod not found|failed to test etcd "
     "connection|waiting for etcd server to become available|"
     "127.0.0.1:2379|[::1]:2379|2379: connect: connection refused|pod for etcd not synced|check local etcd "
     "status|container for etcd not|from etcd: |etcd "
     "memberlist|"
     "[-]etcd failed",
     "data store|etcd (?:connection|server|pod|not|status|failed)|connection refused|deadline",
     "This server's etcd does not answer. If its pod does not start, kubelet.log says why.",
     R"(level=info msg="Failed to test data store connection: context deadline exceeded")",
     R"(level=info msg="Opening etcd client connection with endpoints [https://127.0.0.1:2379]")",
     {.unless = "failed to reconcile|start managed database"}},
});

}  // namespace etcd_rows
}  // namespace

std::span<const Signature> etcd_signatures() {
  return etcd_rows::table;
}

}  // namespace drover::diagnose
