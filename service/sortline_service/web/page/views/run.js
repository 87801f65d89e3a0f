// What an operator watches during a shift.

import { address, send, useGet } from "../api.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Card, Dialog, Fact, Field, Frame, Input, Photo, jpeg } from "../widgets.js";
import { clock, gateName, guess, number, percent, t } from "../words.js";

function Camera({ status }) {
  const { data: picture } = useGet(status.picture !== null && address("picture"), { when: `${status.picture} ${status.counts.recheck} ${status.counts.lost}` });
  const part = picture?.part;
  const trial = part?.planned_gate > 0 && ["dry_run", "software_trigger"].includes(part.reason);
  return html`
    <${Card} id="camera" title=${t("run.camera")} tools=${part && html`<small>${t("word.part", part)} · ${clock(part.triggered_at)}</small>`}>
      <${Frame} src=${jpeg(picture)} size=${picture && [picture.width, picture.height]} boxes=${part?.detections}
        doubt=${!part?.planned_gate} missing=${t("run.no_picture")} />
      <p id="decision">${part && html`${guess(part)} → ${part.outcome === "lost" ? t("outcome.lost") : gateName(part.gate)}
        ${part.reason !== "identified" && html`<small>${t(`reason.${part.reason}`)}${trial && ` · ${t("run.would_go", { gate: part.planned_gate })}`}</small>`}`}</p>
    <//>`;
}

function Totals({ status: { lot, recipe_name }, counts }) {
  const [asking, ask] = useState(), [name, setName] = useState("");
  const close = () => { ask(); setName(""); };
  const tools = html`
    <button onClick=${() => ask("begin")}>${t("run.new_lot")}</button>
    ${lot && html`<button onClick=${() => ask("end")}>${t("run.end_lot")}</button>`}`;
  return html`
    <${Card} id="totals" title=${lot ? t("run.lot", lot) : t("run.no_lot")} tools=${tools}>
      <dl id="counts">
        ${["triggers", "sorted", "recheck", "lost"].map((key) => html`<${Fact} name=${t(`column.${key}`)}>${number(counts[key])}<//>`)}
        <${Fact} name=${t("column.yield")}>${percent(counts.sorted / (counts.triggers - counts.in_flight))}<//>
      </dl>
      <p class="hint">${t("column.recipe")}: <a href="#recipes">${recipe_name}</a></p>
      ${asking === "begin" && html`
        <${Dialog} title=${t("run.new_lot")} confirm=${t("run.begin_lot")} act=${() => send("POST", address("lots"), { name })} close=${close}>
          <${Field} label=${t("run.lot_name")}><${Input} value=${name} set=${setName} maxlength="64" required /><//>
          <p class="hint">${t("run.lot_hint")}</p>
        <//>`}
      ${asking === "end" && html`
        <${Dialog} title=${t("run.end_lot")} confirm=${t("run.end_lot")} act=${() => send("POST", address("lots/end"))} close=${close}>
          <p>${t("run.end_hint", lot ?? {})}</p>
        <//>`}
    <//>`;
}

function Trend({ id, title, minutes, value, text, leastTop }) {
  const values = minutes.map(value), highest = Math.max(leastTop, ...values.filter(Number.isFinite));
  const step = 10 ** Math.floor(Math.log10(highest)) / 2, top = Math.ceil(highest / step) * step;
  return html`
    <${Card} id=${id} title=${title} tools=${html`<b class="now">${Number.isFinite(values.at(-1)) ? text(values.at(-1)) : "–"}</b>`}>
      <div class="trend" role="img" aria-label=${title}>
        <small>${text(top)}</small>
        ${values.map((one, at) => html`<i title=${clock(minutes[at].start).slice(0, 5)} style=${{ height: `${(100 * (one || 0)) / top}%` }}></i>`)}
      </div>
      <p class="axis"><span>${minutes.length > 0 && clock(minutes[0].start).slice(0, 5)}</span><span>${t("run.now")}</span></p>
    <//>`;
}

function Trends() {
  const { data: minutes = [] } = useGet(address("trend"), { every: 2000 });
  const rate = (minute) => minute.rate_per_min;
  return html`
    <${Trend} id="rate" title=${t("run.rate")} minutes=${minutes} value=${rate} text=${(value) => number(Math.round(value))} leastTop=${10} />
    <${Trend} id="rechecks" title=${t("run.recheck_share")} minutes=${minutes} value=${(minute) => minute.recheck / minute.triggers} text=${percent} leastTop=${0.1} />`;
}

function Belt({ status, live }) {
  const { data: belt } = useGet(address("belt"), { every: 200 });
  const at = (place) => ({ left: `${100 * place}%` });
  const facts = [status.state === "stopped" && t("run.stopped"), t("run.in_flight", { count: status.counts.in_flight }), status.belt !== "unknown" && t(`belt.${status.belt}`), belt && !belt.to_scale && t("run.sketch")];
  return html`
    <${Card} id="belt" title=${t("run.belt")} tools=${html`<small>${facts.filter(Boolean).join(" · ")}</small>`}>
      <div class="belt">
        <span class="end">${t("run.switch")}</span>
        <div class="track">
          ${belt && Object.entries(belt.gates).map(([gate, place]) => html`<span class="gate" style=${at(place)}>${gate}</span>`)}
          ${live && belt?.riders.map((rider) => html`
            <span key=${rider.part} class="rider ${rider.gate === 0 ? "doubt" : ""}" style=${at(rider.place)}>${rider.gate === 0 ? "?" : rider.gate}</span>`)}
        </div>
        <span class="end">${t("outcome.recheck")}</span>
      </div>
    <//>`;
}

const Bins = ({ bins, recipe }) => html`
  <ul id="bins">${bins.map(({ gate, types, count }) => html`
    <li key=${gate} class=${gate ? "" : "recheck"}>
      <small>${gate ? gateName(gate) : t("run.belt_end")}</small>
      <div class="photos">${gate ? types.slice(0, 4).map((type) => html`<${Photo} key=${type} type=${type} version=${`${recipe}.${Math.floor(Math.log2(count + 1))}`} />`) : html`<span class="photo">?</span>`}</div>
      <span class="types">${gate ? types.join(", ") || t("run.unused") : t("outcome.recheck")}</span>
      <b>${number(count)}</b>
    </li>`)}
  </ul>`;

export function Run({ status, live }) {
  const { counts, bins } = status.lot ?? status;
  return html`
    <${Camera} status=${status} />
    <${Totals} status=${status} counts=${counts} />
    <${Trends} />
    <${Belt} status=${status} live=${live} />
    <${Bins} bins=${bins} recipe=${status.recipe} />`;
}
