// All that is about many nodes: the counts, the clusters' health, the operations and the causes.

import { button, byId, duration, element, redraw, remedy, track } from "./dom.js";
import * as fleet from "./fleet.js";
import { live, now } from "./link.js";

const MOST_NAMES = 6;
const HOUR_MS = 3600 * 1000;
// These two are as in packaging/examples/alerts.yaml.
const OLD_SNAPSHOT_MS = 26 * HOUR_MS;
const CERTIFICATE_NOTICE_MS = 30 * 24 * HOUR_MS;

const ASK_THE_NODE = [{ text: "Ask the node what is wrong.", command: "drover why", where: "node" }];
const FIRST_STEPS = [
  ["Print the command that joins a new host, and run that there.", "--all-roles"],
  ["Or print the one for a host that runs RKE2 or K3s already.", "--import --all-roles"],
  ["Or print the flags with which Rancher's nodes report here.", "--report-only"],
].map(([text, flags]) => ({ text, command: `sudo drover-hub join-command ${flags}`, where: "hub" }));

function answersOf(what, { total, answering, failing }) {
  const unknown = total - answering - failing;
  if (unknown === total) return [`${what} unknown`, "unknown"];
  const words = `${what} ${answering}/${total}${unknown ? ` (${unknown} unknown)` : ""}`;
  return [words, answering < total ? "warning" : "ready"];
}

function apiOf({ api_answers: answers, api_servers: servers }) {
  return answers === false ? ["no API server answers", "stalled"] : answersOf("API servers", servers);
}

function etcdOf({ etcd_members: members, quorum }) {
  const [words, tone] = answersOf("etcd", members);
  if (quorum === "lost") return [`${words}, quorum lost`, "stalled"];
  return [quorum === "at-risk" ? `${words}, no member to spare` : words, tone];
}

function snapshotOf({ snapshots_known: known, newest_snapshot: newest }) {
  if (!newest) return known ? ["no snapshot", "warning"] : ["snapshot unknown", "unknown"];
  const age = now() - Date.parse(newest);
  return [`snapshot ${duration(age)} old`, age > OLD_SNAPSHOT_MS ? "warning" : "ready"];
}

function certificateOf({ certificates_expire: expiry, certificates_node: node }) {
  if (!expiry) return ["certificates unknown", "unknown"];
  const left = Date.parse(expiry) - now();
  if (left <= 0) return [`a certificate of ${node} has expired`, "stalled"];
  if (left < CERTIFICATE_NOTICE_MS) return [`a certificate of ${node} expires in ${duration(left)}`, "warning"];
  return [`certificates last ${Math.floor(left / (24 * HOUR_MS))}d`, "ready"];
}

const stateOf = (operation) => (operation.halted ? "halted" : operation.state);
const toneOf = (operation) => (operation.holdup ? "stalled" : "working");

function drawHealth({ clusters, operations }) {
  const lines = clusters.map((cluster) => [
    cluster.cluster || "Cluster",
    ...(cluster.cluster ? [] : operations).map((each) => [`${each.kind} ${stateOf(each)}`, toneOf(each)]),
    apiOf(cluster),
    etcdOf(cluster),
    snapshotOf(cluster),
    certificateOf(cluster),
  ]);
  // Only the first few are in sight, so those in trouble come first.
  const count = (parts, tone) => parts.slice(1).filter((part) => part[1] === tone).length;
  lines.sort((a, b) => count(b, "stalled") - count(a, "stalled") || count(b, "warning") - count(a, "warning"));
  const chip = ([words, tone]) => element("span", `chip ${tone}`, words);
  const line = ([name, ...parts]) => element("div", "names", element("b", "", name), ...parts.map(chip));
  redraw(byId("health"), lines, () => (lines.length ? lines.map(line) : [element("span", "muted", "No cluster yet")]));
}

function drawOperation(operation) {
  const { id, description, requested_by: by, nodes, done, under_way: underWay, holdup } = operation;
  const look = [{ text: "See each step.", command: `drover-hub ops show ${id}`, where: "hub" }];
  return element(
    "article",
    `card operation ${toneOf(operation)}`,
    element("div", "tools", element("b", "", description), element("span", "chip", stateOf(operation))),
    track(0, nodes ? done / nodes : 0),
    element("p", "muted", [`Operation ${id}, for ${by}`, `${done} of ${nodes} nodes done`, ...underWay].join(" · ")),
    holdup && element("p", "", `At ${holdup.node}: ${holdup.reason}`),
    holdup && remedy(look),
  );
}

function drawCauses({ causes, more_causes: more }, choose) {
  const names = (label, all, ids) => {
    const opens = (name, place) => button(name, () => choose(ids[place]));
    const rest = all.length > MOST_NAMES && element("span", "muted", `and ${all.length - MOST_NAMES} more`);
    const first = all.slice(0, MOST_NAMES).map(opens);
    return all.length > 0 && element("div", "names", element("span", "muted", label), ...first, rest);
  };
  const card = (cause) =>
    element(
      "article",
      `card cause ${cause.standing}`,
      element("code", "", cause.id),
      element("p", "", cause.summary),
      names("On", cause.nodes, cause.node_ids),
      names("Holds up", cause.waiting, cause.waiting_ids),
      cause.remedy_names_node &&
        cause.nodes.length > 1 &&
        element("p", "muted", `These steps are for ${cause.nodes[0]}. Choose another node for its own.`),
      cause.remedy && remedy(cause.finding ? cause.finding.steps : ASK_THE_NODE),
    );
  redraw(byId("causes"), [causes, more], () => [
    ...causes.map(card),
    more > 0 && element("p", "muted", `${more} more causes are in the list.`),
  ]);
}

function drawStages(nodes) {
  const stages = fleet.stagesOf(nodes).slice(0, 16);
  const part = ([stage, count]) => {
    const made = element("span", fleet.toneOfStage(stage));
    made.style.flexGrow = count;
    return made;
  };
  const named = ([stage, count]) => element("span", fleet.toneOfStage(stage), element("b", "", count), ` ${stage}`);
  byId("stages").hidden = stages.length === 0;
  redraw(byId("stage-bar"), stages, () => stages.map(part));
  redraw(byId("stage-names"), stages, () => stages.map(named));
}

// `standing` is the one that the list is narrowed to, and `choose` is given a node's id.
export function drawOverview(nodes, standing, choose) {
  const counts = fleet.countBy(nodes, fleet.standingOf);
  for (const tile of byId("standings").children) {
    const count = counts.get(tile.value) || 0;
    tile.firstChild.textContent = count;
    tile.classList.toggle("none", count === 0);
    tile.setAttribute("aria-pressed", standing === tile.value);
  }
  document.title = counts.has("stalled") ? `${counts.get("stalled")} stalled · drover` : "drover";
  const { health } = live.overview;
  drawHealth(health);
  redraw(byId("operations"), health.operations, (operations) => operations.map(drawOperation));
  drawCauses(live.overview, choose);
  drawStages(nodes);
}

export function startOverview(toggle) {
  for (const standing of [...fleet.STANDINGS, "maintenance"]) {
    const tile = button(standing, () => toggle(standing));
    tile.className = tile.value = standing;
    tile.prepend(element("b", "", 0));
    byId("standings").append(tile);
  }
  byId("empty").append(remedy(FIRST_STEPS));
}
