// Draws the API's answers. Text goes in through textContent only, so a type's name stays text.

const STATES = { running: "Running", dry_run: "Dry run", stopped: "Stopped", fault: "Fault" };
const COUNTS = { triggers: "Seen", sorted: "Sorted", recheck: "Recheck", lost: "Lost", in_flight: "In flight" };
const REASONS = {
  identified: "Identified",
  no_part: "No part in the picture",
  mixed_types: "Different types together",
  cut_off: "Cut off by the picture's edge",
  unsure: "Not sure of the type",
  no_gate: "This type has no gate",
  picture_shape: "The picture has the wrong shape",
  stopped: "The line was stopped",
  dry_run: "Dry run",
  no_picture: "No picture",
  too_late: "Decided too late",
  overload: "Too many parts at once",
  detector_failed: "The detector failed",
  link_lost: "The controller's link was lost",
  not_recorded: "Could not be recorded",
  crash: "In flight during a crash",
  too_close: "Too close to another part",
  gate_busy: "The gate was still retracting",
  beam_blocked: "The beam was blocked too long",
  belt: "Its place on the belt was lost",
  unconfirmed: "Not seen in its bin",
};

export const byId = (id) => document.getElementById(id);
const clock = (when) => new Date(when).toLocaleTimeString([], { hourCycle: "h23" });

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Leaves what has not changed, so that a screen reader does not repeat it.
function fill(id, children) {
  const next = element("div", "", ...children);
  if (next.innerHTML !== byId(id).innerHTML) byId(id).replaceChildren(...next.childNodes);
}

function showState(words, className, alarms) {
  fill("state", [words]);
  byId("state").className = className;
  fill("alarms", alarms.map(alarmRow));
}

// A plain message is the page's own, and cannot be acknowledged.
function alarmRow(alarm) {
  if (typeof alarm === "string") return element("li", "", element("span", "", alarm));
  const state = alarm.cleared_at ? "Cleared" : alarm.acknowledged_at ? "Acknowledged" : "Active";
  const times = alarm.count > 1 ? `, ${alarm.count} times` : "";
  const row = element("li", state.toLowerCase(),
    element("span", "", alarm.message), element("small", "", `${state} · since ${clock(alarm.raised_at)}${times}`));
  if (!alarm.acknowledged_at) row.appendChild(element("button", "", "Acknowledge")).dataset.alarm = alarm.id;
  return row;
}

export function showUnknown(words, alarms) {
  showState(words, alarms.length ? "trouble" : "", alarms);
  document.querySelector("main").classList.add("stale");
  byId("start").disabled = byId("dry-run").disabled = byId("stop").disabled = true;
}

export function showStatus(status, refusals) {
  const unsaid = refusals.filter((message) => !status.alarms.some((alarm) => alarm.message === message));
  const alarms = [...status.alarms, ...unsaid, ...status.missed_alarms];
  showState(STATES[status.state], status.state === "fault" ? "trouble" : status.state, alarms);
  document.querySelector("main").classList.remove("stale");
  byId("simulated").hidden = !status.simulated;
  byId("start").disabled = !["stopped", "dry_run"].includes(status.state);
  byId("dry-run").disabled = status.state !== "stopped";
  byId("stop").disabled = status.state === "stopped";
  fill("counts", Object.entries(COUNTS).map(([key, name]) =>
    element("div", "", element("dt", "", name), element("dd", "", status.counts[key].toLocaleString()))));
  fill("bins", status.bins.map((bin) => element("li", bin.gate ? "" : "recheck",
    element("small", "", bin.gate ? `Gate ${bin.gate}` : "Belt's end"),
    element("span", "", bin.gate ? bin.types.join(", ") : "Recheck"),
    element("b", "", bin.count.toLocaleString()))));
  const { name, device, runtime } = status.model;
  fill("devices", [
    ...Object.entries(status.devices).map(([role, health]) => deviceRow(role, health.ok, describe(health))),
    deviceRow("model", status.state !== "fault", `${name} on the ${device === "cuda" ? "GPU" : "CPU"} (${runtime})`),
  ]);
}

function describe(health) {
  const skipped = Object.entries(health.counts).filter(([, count]) => count);
  return [health.problem ?? health.name, ...skipped.map(([kind, count]) => `${kind.replace("_", " ")}: ${count}`)].join(" · ");
}

function deviceRow(role, ok, detail) {
  return element("li", ok ? "" : "down",
    element("span", "", role[0].toUpperCase() + role.slice(1)), element("b", "", ok ? "OK" : "Down"), element("small", "", detail));
}

export function showParts(parts) {
  const places = { recheck: "Recheck", lost: "Lost", in_flight: "In flight" };
  fill("parts", parts.map((part) => element("tr", part.outcome,
    element("td", "", part.id),
    element("td", "wide", clock(part.triggered_at)),
    element("td", "", part.type === null ? "" : part.gate || part.planned_gate ? part.type : `${part.type}?`),
    element("td", "wide", part.score?.toFixed(2) ?? ""),
    element("td", "", places[part.outcome] ?? `Gate ${part.gate}`),
    element("td", "", REASONS[part.reason] ?? ""))));
}

export async function showPicture({ part, width, height, jpeg }) {
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}`, alt: `Part ${part.id}` });
  await image.decode(); // so that boxes never lie on the previous picture
  const boxes = part.detections.map(({ type, score, box: [x0, y0, x1, y1] }) => {
    const box = element("div", `box ${part.outcome} ${y0 < height / 12 ? "high" : ""}`, element("span", "", `${type} ${score.toFixed(2)}`));
    const percent = (share) => `${100 * share}%`;
    Object.assign(box.style, {
      left: percent(x0 / width), top: percent(y0 / height), width: percent((x1 - x0) / width), height: percent((y1 - y0) / height),
    });
    return box;
  });
  byId("frame").style.aspectRatio = width / height;
  byId("frame").replaceChildren(image, ...boxes);
  byId("decision").textContent = part.gate
    ? `Part ${part.id}: ${part.type}, for gate ${part.gate}`
    : part.reason === "dry_run"
    ? `Part ${part.id}: ${part.type}, which would go to gate ${part.planned_gate}`
    : `Part ${part.id}: recheck. ${REASONS[part.reason]}`;
}
