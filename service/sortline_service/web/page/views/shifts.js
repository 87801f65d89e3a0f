// The shifts and the time zone that reports go by.

import { address, send, useGet, useWork } from "../api.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Card, Field, Input, Problem, Select } from "../widgets.js";
import { t } from "../words.js";

const MOST_SHIFTS = 8;
const two = (value) => String(value).padStart(2, "0");
const QUARTERS = Array.from({ length: 96 }, (_, at) => `${two(Math.floor(at / 4))}:${two((at % 4) * 15)}`).map((time) => [`${time}:00`, time]);

export function Shifts({ zone }) {
  const { data: saved } = useGet(address("shifts"));
  const [draft, setDraft] = useState(), work = useWork();
  if (!saved) return null;
  const calendar = draft ?? saved, { shifts } = calendar;
  const change = (more) => { work.clear(); setDraft({ ...calendar, ...more }); };
  const bind = (shift, key) => ({ value: shift[key], set: (value) => change({ shifts: shifts.map((one) => (one === shift ? { ...one, [key]: value } : one)) }) });
  const zones = [...new Set([zone, ...Intl.supportedValuesOf("timeZone")])].map((name) => [name, name]);
  const tools = html`
    <button disabled=${shifts.length >= MOST_SHIFTS} onClick=${() => change({ shifts: [...shifts, { name: `${shifts.length + 1}`, start: "00:00:00" }] })}>${t("setup.add_shift")}</button>
    <button class="primary" disabled=${!draft || work.busy || work.done} onClick=${() => work.run(() => send("PUT", address("shifts"), calendar))}>${t(work.done ? "word.saved" : "setup.save_shifts")}</button>`;
  return html`
    <${Card} id="shifts" title=${t("setup.shifts")} tools=${tools}>
      <div class="fields">
        <${Field} label=${t("setup.time_zone")}>
          <${Select} value=${calendar.time_zone ?? ""} options=${[["", t("setup.pc_zone")], ...zones]} set=${(name) => change({ time_zone: name || null })} />
        <//>
        ${shifts.map((shift) => html`
          <div class="shift">
            <${Field} label=${t("column.shift")}><${Input} maxlength="64" ...${bind(shift, "name")} /><//>
            <${Field} label=${t("setup.starts")}><${Select} options=${QUARTERS} ...${bind(shift, "start")} /><//>
            <button aria-label=${t("word.remove")} disabled=${shifts.length < 2} onClick=${() => change({ shifts: shifts.filter((one) => one !== shift) })}>×</button>
          </div>`)}
      </div>
      <${Problem} of=${work.problem} />
    <//>`;
}
