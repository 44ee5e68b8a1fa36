// The panel of one node: its findings, a waterfall of its steps, its probes and its recent output.

import { byId, duration, element, redraw, remedy, track } from "./dom.js";
import * as fleet from "./fleet.js";
import { ask, live, now } from "./link.js";

const STEP_TONES = new Map([["running", "working"], ["done", "ready"], ["failed", "stalled"]]);
const NO_DETAILS = { steps: [], probes: [], output: [] };

// The live list has a node's findings, so only the rest is asked for. Each choice gets a new one of these.
let shown = { name: null, node: null };

function section(id, title, items, draw) {
  redraw(byId(id), items, () => (items.length ? [element("h3", "", title), ...draw(items)] : []));
}

function drawFinding(finding) {
  const waits = finding.code === "cluster.waiting-turn";
  const tone = waits ? "waiting" : finding.severity === "blocking" ? "stalled" : "warning";
  const id = element("code", "", finding.id);
  const evidence = finding.evidence.map(({ source, text }) => element("p", "muted", `${source}: ${text}`));
  const words = [element("p", "", finding.summary), ...evidence];
  if (finding.caused_by) return element("details", `symptom ${tone}`, element("summary", "", "Symptom ", id), ...words);
  const marks = element("span", "muted", waits ? "no fault here" : `${finding.severity}, ${finding.confidence}`);
  return element("div", `finding ${tone}`, element("div", "tools", id, marks), ...words, remedy(finding.steps));
}

function drawWaterfall(steps) {
  const first = Math.min(...steps.map((step) => step.from));
  const whole = Math.max(...steps.map((step) => step.to - first), 1);
  return steps.map(({ step, name, state, detail, from, to }) => {
    const title = [step, name].filter(Boolean).join(" ");
    const took = to - from < 1000 ? `${to - from}ms` : duration(to - from);
    const row = element(
      "div",
      `step ${STEP_TONES.get(state) || "offline"}`,
      element("span", "", title),
      track((from - first) / whole, (to - first) / whole),
      element("span", "muted", state === "done" || state === "running" ? took : state),
      state === "failed" && element("p", "muted", detail),
    );
    row.title = `${title}: ${state}`;
    return row;
  });
}

function drawProbes(probes) {
  const chip = ({ probe, healthy }) =>
    element("span", `chip ${healthy ? "ready" : "stalled"}`, `${probe} ${healthy ? "passes" : "fails"}`);
  const failing = probes.filter((probe) => !probe.healthy && probe.detail);
  return [
    element("div", "names", ...probes.map(chip)),
    ...failing.map(({ probe, detail }) => element("p", "muted", `${probe}: ${detail}`)),
  ];
}

function drawFacts(node) {
  const standing = fleet.standingOf(node);
  const stage = node.online ? `Stage ${fleet.stageOf(node, now())}` : fleet.stageOf(node, now());
  const state = [stage, !node.online && `its last stage was ${node.stage}`, ...fleet.marksOf(node)];
  const facts = [fleet.factsOf(node), node.version && `drover ${node.version}`];
  const lines = [state, facts].map((words) => words.filter(Boolean).join(" · "));
  redraw(byId("detail-facts"), [standing, lines], () => [
    element("p", "", element("span", `chip ${standing}`, standing), " ", lines[0]),
    element("p", "muted", lines[1]),
  ]);
}

function noteOf({ node, details, failed }) {
  if (!node) return live.complete ? "This hub has no such node, or has several of this name." : "Loading…";
  if (failed || live.state !== "live") return "The hub does not answer. This is what it last said of this node.";
  return details ? "" : "Loading its steps…";
}

function drawShown() {
  const { name, node } = shown;
  const details = shown.details || NO_DETAILS;
  redraw(byId("detail-name"), node ? fleet.nameOf(node) : name, (words) => [words]);
  redraw(byId("detail-note"), noteOf(shown), (words) => [words]);
  if (node) drawFacts(node);
  else redraw(byId("detail-facts"), null, () => []);
  const steps = details.steps.map((step) => {
    const from = Date.parse(step.started);
    const runs = node.online && step.state === "running";
    return { ...step, from, to: Math.max(from, Date.parse(step.changed), runs ? now() : 0) };
  });
  section("findings", "Findings", node ? node.findings : [], (findings) => findings.map(drawFinding));
  section("steps", "Steps", steps, drawWaterfall);
  section("probes", "Probes", details.probes, drawProbes);
  section("output", "Recent output", details.output, (lines) => [
    element("pre", "", lines.map((line) => line.text).join("\n")),
  ]);
}

export async function refreshDetail() {
  const asking = shown;
  if (!asking.node || asking.busy) return;
  asking.busy = true;
  const answer = await ask(`v1/nodes/${asking.node.id}`).catch(() => ({}));
  const details = answer.ok && (await answer.json().catch(() => null));
  Object.assign(asking, { busy: false, failed: !details, details: details || asking.details });
  if (asking === shown) drawShown();
}

// `name` is what the address has, and `node` is null where no node goes by it.
export function drawDetail(name, node) {
  const isOther = name !== shown.name || (node && node.id) !== (shown.node && shown.node.id);
  if (isOther) shown = { name };
  shown.node = node;
  byId("detail").hidden = !name;
  drawShown();
  if (!isOther) return;
  byId("detail").scrollTop = 0;
  refreshDetail();
}
