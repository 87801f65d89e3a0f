// The live half of the set-up: picture, meters, lamps and the line's capacity.

import { address, send, useGet, useWork } from "../api.js";
import { html, useEffect, useState } from "../vendor/htm-preact.js";
import { Card, Fact, Frame, Problem, jpeg } from "../widgets.js";
import { gateName, guess, number, percent, t } from "../words.js";

const OLD_S = 2;
const FLASH_MS = 600;

// The good stretch of the scale is marked, and so is the needle.
const Meter = ({ name, reading, share, good: [from, to], verdict, bad }) => html`
  <div class="meter ${bad ? "doubt" : ""}">
    <p><span>${name}</span><b>${reading}</b></p>
    <div><i style=${{ left: `${100 * from}%`, width: `${100 * (to - from)}%` }}></i>
      ${share !== null && html`<b style=${{ left: `${100 * Math.min(share, 1)}%` }}></b>`}</div>
    <small>${verdict}</small>
  </div>`;

export function LiveView({ status, wired, beam, place, children }) {
  const { data: view } = useGet(address("setup/view"), { every: 200 });
  const meters = view?.meters;
  const waiting = wired ? "setup.wired" : status.state === "stopped" ? "run.no_picture" : "setup.running_view";
  function tap({ currentTarget, clientX, clientY }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    if (view) place(Math.round((view.width * (clientX - left)) / width), Math.round((view.height * (clientY - top)) / height));
  }
  const line = view && beam && ("x_px" in beam ? { left: `${(100 * beam.x_px) / view.width}%` } : { top: `${(100 * beam.y_px) / view.height}%` });
  return html`
    <${Card} id="live" title=${t("setup.live")} tools=${view && html`<small>${view.width} × ${view.height}${view.age_s > OLD_S && ` · ${t("setup.age", { s: Math.round(view.age_s) })}`}</small>`}>
      <${Frame} src=${jpeg(view)} size=${view && [view.width, view.height]} boxes=${view?.detections} missing=${t(waiting)} onClick=${tap}>
        ${line && html`<div class="beam ${line.left ? "upright" : ""}" style=${line}><span>${t("run.switch")}</span></div>`}
      <//>
      ${view?.age_s > OLD_S && waiting !== "run.no_picture" && html`<p class="hint">${t(waiting)}</p>`}
      ${meters && html`
        <div class="meters">
          <${Meter} name=${t("setup.focus")} reading=${meters.blur_px === null ? "–" : t("setup.blur", { px: meters.blur_px.toFixed(1) })}
            share=${meters.blur_px === null ? null : meters.blur_px / meters.blur_limit_px / 3} good=${[0, 1 / 3]} verdict=${t(`focus.${meters.focus}`)} bad=${meters.focus === "blurred"} />
          <${Meter} name=${t("setup.exposure")} reading=${meters.exposure === "bright" ? t("setup.white", { share: percent(meters.clipped_share) }) : `${meters.brightness} / 255`} share=${meters.brightness / 255}
            good=${[meters.least_brightness / 255, 1]} verdict=${t(`exposure.${meters.exposure}`)} bad=${meters.exposure !== "good"} />
        </div>`}
      ${children}
    <//>`;
}

const Lamp = ({ name, on, text }) => html`<li class=${on ? "on" : ""}><i></i><span>${name}</span><b>${text}</b></li>`;

function Lamps({ status, lamps, setup }) {
  const { triggers } = status.counts, [seen, setSeen] = useState(triggers);
  useEffect(() => { setTimeout(() => setSeen(triggers), FLASH_MS); }, [triggers]);
  const sensed = setup.settings.gates.filter((gate) => gate.confirm_ms).map((gate) => gate.number);
  const [tried, setTried] = useState(), work = useWork();
  const trigger = () => work.run(async () => setTried(await send("POST", address("line/trigger"))));
  return html`
    <${Card} id="lamps" title=${t("setup.inputs")} tools=${setup.camera_trigger !== "hardware" && html`<button disabled=${work.busy} onClick=${trigger}>${t("setup.trigger_now")}</button>`}>
      <ul class="lamps">
        <${Lamp} name=${t("parts.trigger")} on=${seen !== triggers} text=${number(triggers)} />
        ${lamps && html`
          <${Lamp} name=${t("setup.beam")} on=${lamps.beam} text=${t(lamps.beam ? "setup.blocked" : "setup.clear")} />
          <${Lamp} name=${t("setup.drive")} on=${lamps.drive} text=${t(lamps.drive ? "setup.on" : "setup.off")} />
          <${Lamp} name=${t("run.belt")} on=${lamps.speed_mm_s > 0} text=${`${number(Math.round(lamps.speed_mm_s))} mm/s`} />
          ${sensed.map((gate) => html`<${Lamp} name=${t("setup.sensor", { gate })} on=${lamps.sensors.includes(gate)} text=${t(lamps.sensors.includes(gate) ? "setup.on" : "setup.off")} />`)}`}
      </ul>
      ${setup.controller === "plain" && html`<p class="hint">${t("setup.plain_inputs")}</p>`}
      <${Problem} of=${work.problem} />
      ${tried && work.done && html`<p role="status">${t("word.part", tried)}: ${guess(tried)} → ${tried.planned_gate ? t("run.would_go", { gate: tried.planned_gate }) : tried.planned_gate === 0 ? gateName(0) : t(`reason.${tried.reason}`)}</p>`}
    <//>`;
}

const Capacity = ({ holds }) => html`
  <${Card} id="capacity" title=${t("setup.capacity")}>
    <dl class="figures">
      <${Fact} name=${t("setup.highest_rate")}>${number(holds.rate_per_min)} <small>${t("unit.per_min")}</small><//>
      <${Fact} name=${t("setup.shortest_spacing")}>${holds.spacing_mm ? html`${number(holds.spacing_mm)} <small>mm · ${number(Math.round(holds.spacing_ms))} ms</small>` : html`${number(Math.round(holds.spacing_ms))} <small>ms</small>`}<//>
    </dl>
    <p class="hint">${t(`limit.${holds.limit}`, { cause: holds.gate })}</p>
    ${holds.too_near.length > 0 && html`<p class="warning">${t("limit.too_near", { cause: holds.too_near.join(", ") })}</p>`}
  <//>`;

function Devices({ status: { devices, model, state } }) {
  const faults = (health) => Object.entries(health.counts).filter(([, count]) => count).map(([kind, count]) => `${t(`fault.${kind}`)}: ${count}`);
  const row = (role, ok, facts) => html`
    <li class=${ok ? "" : "down"}><span>${t(`device.${role}`)}</span><b>${t(ok ? "device.ok" : "device.down")}</b><small>${facts.join(" · ")}</small></li>`;
  return html`
    <${Card} title=${t("setup.devices")} tools=${html`<a href="/docs">${t("setup.reference")}</a>`}>
      <ul id="devices">
        ${Object.entries(devices).map(([role, health]) => row(role, health.ok, [health.problem ?? health.name.replace(`${role} `, ""), ...faults(health)]))}
        ${row("model", state !== "fault", [model.name, model.device === "cuda" ? "GPU" : "CPU", model.runtime, `${model.detecting_ms.toFixed(1)} ms`])}
      </ul>
    <//>`;
}

export function Checks({ status, setup }) {
  const { data: checks } = useGet(address("setup/checks"), { every: 200 });
  return html`
    <${Lamps} status=${status} setup=${setup} lamps=${checks?.lamps} />
    ${checks && html`<${Capacity} holds=${checks.capacity} />`}
    <${Devices} status=${status} />`;
}
