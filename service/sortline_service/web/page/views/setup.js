// Commissioning: the settings, which are saved together, beside the live checks.

import { address, send, useGet, useWork } from "../api.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Card, Dialog, Field, Input, Problem, Select } from "../widgets.js";
import { gateName, t } from "../words.js";
import { Camera } from "./camera.js";
import { Checks, LiveView } from "./checks.js";
import { Shifts } from "./shifts.js";

const TIMES = ["actuator_ms", "pulse_ms", "retract_ms"];
const REQUIRED = ["distance_mm", "x_px", "y_px"];
const GATE_KEYS = { tracking: ["distance_mm", "width_mm", ...TIMES, "confirm_ms"], plain: ["delay_ms", ...TIMES], plc: [] };
const CONTROLLER_KEYS = {
  tracking: ["counts_per_mm", "speed_mm_s", "shortest_part_mm", "longest_part_mm", "debounce_ms", "deadline_ms"],
  plain: ["debounce_ms", "deadline_ms"],
  plc: ["deadline_ms"],
};

// The inputs hold text. An empty one leaves its key out, for the default.
const asNumbers = (table) => Object.fromEntries(Object.entries(table).filter(([, text]) => text !== "").map(([key, text]) => [key, Number(text)]));

function Numbers({ keys, table, known, set, of }) {
  return keys.map((key) => html`
    <${Field} label=${t(`key.${key}`)}>
      <${Input} type="number" step="any" inputmode="decimal" aria-label=${of && `${of}: ${t(`key.${key}`)}`} placeholder=${known[key]?.default ?? ""}
        min=${known[key]?.least} max=${known[key]?.most} required=${REQUIRED.includes(key)}
        value=${table[key]} set=${(text) => set({ ...table, [key]: text })} />
    <//>`);
}

function Gates({ setup, gates, set, stopped }) {
  const [testing, test] = useState(), [fired, setFired] = useState();
  const free = Array.from({ length: 255 }, (_, at) => at + 1).find((number) => !gates.some((gate) => gate.number === number));
  const isSaved = (gate) => setup.settings.gates.some((saved) => saved.number === gate.number);
  return html`
    <${Card} id="gates" title=${t("setup.gates")} tools=${html`<button disabled=${!free} onClick=${() => set([...gates, { number: free }].sort((a, b) => a.number - b.number))}>${t("setup.add_gate")}</button>`}>
      <p class="hint">${t(`setup.gates_${setup.controller}`)} ${!stopped && setup.controller !== "plc" && t("setup.stop_to_test")}</p>
      <ul class="gate-rows">${gates.map((gate) => html`
        <li key=${gate.number}>
          <h3>${gateName(gate.number)}${fired === gate.number && html`<small class="below" role="status">${t("setup.fired")}</small>`}</h3>
          <${Numbers} keys=${GATE_KEYS[setup.controller]} table=${gate} known=${setup.keys} of=${gateName(gate.number)}
            set=${(changed) => set(gates.map((one) => (one === gate ? changed : one)))} />
          <div class="tools">
            ${setup.controller !== "plc" && html`<button disabled=${!stopped || !isSaved(gate)} onClick=${() => { setFired(); test(gate.number); }}>${t("setup.test_fire")}</button>`}
            <button disabled=${gates.length < 2} onClick=${() => set(gates.filter((one) => one !== gate))}>${t("word.remove")}</button>
          </div>
        </li>`)}
      </ul>
      ${testing && html`
        <${Dialog} title=${`${t("setup.test_fire")}: ${gateName(testing)}`} confirm=${t("setup.fire")} act=${() => send("POST", address(`gates/${testing}/test-fire`))}
            close=${(done) => { if (done) setFired(testing); test(); }}>
          <p class="warning">${t("setup.keep_clear")}</p>
        <//>`}
    <//>`;
}

export function Setup({ status }) {
  const { data: fetched, problem } = useGet(address("setup"));
  const [saved, setSaved] = useState(), [draft, setDraft] = useState(), work = useWork();
  const setup = saved ?? fetched;
  if (!setup) return html`<${Problem} of=${problem} />`;
  const settings = draft ?? setup.settings, stopped = status.state === "stopped", beam = settings.switch;
  const set = (key) => (value) => { work.clear(); setDraft({ ...settings, [key]: value }); };
  const axis = beam ? ("x_px" in beam ? "x_px" : "y_px") : "";
  // The browser points at the field, and explains in its own language.
  const isValid = () => [...document.querySelectorAll("main input[type=number]")].every((input) => input.reportValidity());
  const save = () => isValid() && work.run(async () => {
    const { camera, controller, gates } = settings;
    const body = { camera: asNumbers(camera), controller: asNumbers(controller), switch: beam && asNumbers(beam), gates: gates.map(asNumbers) };
    setSaved(await send("PUT", address("setup"), body));
    setDraft();
  });
  const numbers = (key, keys) => html`<${Numbers} keys=${keys} table=${settings[key]} known=${setup.keys} set=${set(key)} />`;
  return html`
    <${LiveView} status=${status} wired=${setup.camera_trigger === "hardware"} beam=${beam?.[axis] !== "" && beam}
        place=${(x, y) => axis && set("switch")({ ...beam, [axis]: axis === "x_px" ? x : y })}>
      <div class="fields">
        ${setup.camera_trigger !== "none" && html`
          <${Field} label=${t("setup.switch_place")}>
            <${Select} value=${axis} options=${["", "x_px", "y_px"].map((key) => [key, t(`setup.switch_${key || "none"}`)])} set=${(key) => set("switch")(key ? { [key]: "" } : null)} />
          <//>`}
        ${beam && numbers("switch", [axis])}
        ${setup.camera === "genicam" && numbers("camera", ["exposure_us", "gain_db"])}
      </div>
      ${beam && html`<p class="hint">${t("setup.tap")}</p>`}
    <//>
    <div class="stack">
      <${Checks} status=${status} setup=${setup} />
      <${Card} id="measures" title=${t("setup.belt_and_parts")}><div class="fields">${numbers("controller", CONTROLLER_KEYS[setup.controller])}</div><//>
    </div>
    <${Camera} stopped=${stopped} />
    <${Gates} setup=${setup} gates=${settings.gates} set=${set("gates")} stopped=${stopped} />
    <${Shifts} zone=${status.time_zone} />
    ${(draft || work.done) && html`
      <div id="save-bar">
        ${work.problem ? html`<${Problem} of=${work.problem} />` : html`<p role="status">${t(!draft ? "word.saved" : stopped ? "setup.unsaved" : "setup.stop_to_save")}</p>`}
        <div class="tools">
          <button disabled=${work.busy} onClick=${() => { work.clear(); setDraft(); }}>${t(draft ? "setup.discard" : "word.close")}</button>
          ${draft && html`<button class="primary" disabled=${!stopped || work.busy} onClick=${save}>${t(work.busy ? "word.working" : "setup.save")}</button>`}
        </div>
      </div>`}`;
}
