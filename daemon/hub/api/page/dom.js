// Making elements. Whatever a node has sent reaches the page through here, and so only as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export function button(label, action) {
  const made = element("button", "", label);
  made.addEventListener("click", () => action(made));
  return made;
}

// A bar that is filled between two shares of its length.
export function track(from, to) {
  const filled = element("span", "");
  filled.style.marginLeft = `${Math.min(from, 0.97) * 100}%`;
  filled.style.width = `${(to - from) * 100}%`;
  return element("span", "track", filled);
}

const PLACES = new Map([
  ["node", "on the node"],
  ["cluster", "with kubectl"],
  ["hub", "on the hub"],
  ["rancher", "in Rancher"],
]);

function copyable(command) {
  // A control character is unseen here, and would act in the terminal that it is pasted into.
  const shown = element("pre", "", command.replace(/[^\P{C}\n]/gu, " ").trim());
  const copy = button("Copy", async (pressed) => {
    getSelection().selectAllChildren(shown);
    await navigator.clipboard.writeText(shown.textContent);
    pressed.textContent = "Copied";
    setTimeout(() => (pressed.textContent = "Copy"), 1500);
  });
  copy.setAttribute("aria-label", "Copy the command");
  return element("div", "command", shown, copy);
}

function remedyStep({ text, command, where, risk }) {
  const place = command && element("span", "muted", PLACES.get(where) || where);
  const danger = risk === "destructive" && element("span", "chip stalled", "can lose data");
  const disruption = risk === "disruptive" && element("span", "chip warning", risk);
  return element("li", "", element("p", "", text, " ", place, " ", danger, disruption), command && copyable(command));
}

export const remedy = (steps) => steps.length > 0 && element("ol", "remedy", ...steps.map(remedyStep));

const drawnFrom = new WeakMap();

// Draws only when `data` has changed, and keeps the focus in its place, so that a live page can be used by keyboard.
export function redraw(target, data, draw) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(target) === key) return;
  drawnFrom.set(target, key);
  const buttons = () => [...target.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  target.replaceChildren(...draw(data).filter(Boolean));
  if (buttons()[focused]) buttons()[focused].focus({ preventScroll: true });
}

export function duration(milliseconds) {
  const seconds = Math.floor(Math.max(milliseconds, 0) / 1000);
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds % 60)}s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)}h ${two((seconds / 60) % 60)}m`;
  return `${Math.floor(seconds / 86400)}d ${two((seconds / 3600) % 24)}h`;
}
