// Finding parts, and one part's story.

import { address, useGet, usePages } from "../api.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Card, Dialog, Downloads, Empty, Fact, Field, Frame, Input, Problem, Select, Table } from "../widgets.js";
import { clock, gateName, guess, keysOf, number, place, stamp, t } from "../words.js";

function PartDialog({ id, close }) {
  const { data: part, problem } = useGet(address(`parts/${id}`));
  const { data: recipe } = useGet(part?.recipe && address(`recipes/${part.recipe}`));
  const extent = part?.detections.find((one) => one.score === part.score)?.extent_mm;
  const steps = part && ["picture_ms", "decided_ms", "command_ms", "reported_ms"].filter((key) => part[key] !== null);
  return html`
    <${Dialog} wide title=${t("word.part", { id })} close=${close}>
      <${Problem} of=${problem} />
      ${part && html`
        <div class="beside">
          <${Frame} src=${address(`parts/${id}/picture`)} boxes=${part.detections} doubt=${!part.planned_gate} missing=${t("parts.not_kept")} />
          <div>
            <dl class="facts">
              <${Fact} name=${t("column.went_to")}><b>${place(part)}</b>${part.confirmed && ` · ${t("parts.confirmed")}`}<//>
              <${Fact} name=${t("column.reason")}>${part.reason ? t(`reason.${part.reason}`) : "–"}<//>
              <${Fact} name=${t("column.type")}>${guess(part) || "–"}${part.score !== null && ` · ${t("column.score")} ${part.score.toFixed(2)}`}<//>
              ${extent && html`<${Fact} name=${t("parts.measured")}>${extent.length.toFixed(1)} × ${extent.width.toFixed(1)} mm · ${Math.round(extent.angle_deg)}°<//>`}
              ${part.planned_gate > 0 && part.outcome !== "sorted" && html`<${Fact} name=${t("parts.planned")}>${gateName(part.planned_gate)}<//>`}
              <${Fact} name=${t("column.lot")}>${part.lot ?? "–"}<//>
              <${Fact} name=${t("column.recipe")}>${recipe?.name ?? part.recipe ?? "–"}<//>
            </dl>
            <ol class="timeline">
              <li><span>${t("parts.trigger")}</span><b>${stamp(part.triggered_at)}</b></li>
              ${steps.map((key) => html`<li><span>${t(`parts.${key}`)}</span><b>+${number(Math.round(10 * part[key]) / 10)} ms</b></li>`)}
            </ol>
          </div>
        </div>`}
    <//>`;
}

export function Parts() {
  const [filter, setFilter] = useState({}), [chosen, choose] = useState();
  const { items, more, problem, again } = usePages("parts", filter);
  const { data: types = [] } = useGet(address("types"));
  const { data: lots } = useGet(address("lots", { limit: 1000 }));
  const { data: tooMany } = useGet(address("exports/parts/size", filter));
  const bind = (key) => ({ value: filter[key] ?? "", set: (value) => setFilter({ ...filter, [key]: value }) });
  const choice = (key, options) => html`
    <${Field} label=${t(`column.${key}`)}><${Select} ...${bind(key)} options=${[["", t("word.all")], ...options]} /><//>`;
  const named = (table) => keysOf(table).map((key) => [key, t(`${table}.${key}`)]);
  const columns = [
    [t("column.part"), (part) => part.id],
    [t("column.time"), (part) => html`<span class="roomy">${stamp(part.triggered_at).slice(0, 11)}</span>${clock(part.triggered_at)}`, "tight"],
    [t("column.lot"), (part) => part.lot, "roomy"],
    [t("column.type"), guess],
    [t("column.score"), (part) => part.score?.toFixed(2), "roomy"],
    [t("column.went_to"), place, "tight"],
    [t("column.reason"), (part) => part.reason && t(`reason.${part.reason}`), "roomy"],
  ];
  const tools = html`<button onClick=${again}>${t("word.refresh")}</button>
    <${Downloads} path="exports/parts" query=${filter} formats=${tooMany?.fits_xlsx === false ? ["csv"] : undefined} />`;
  return html`
    <${Card} title=${t("view.parts")} tools=${tools}>
      <div class="fields">
        ${["since", "until"].map((key) => html`<${Field} label=${t(`column.${key}`)}><${Input} type="datetime-local" max="2999-12-31T23:59" ...${bind(key)} /><//>`)}
        ${choice("lot", (lots?.items ?? []).map((lot) => [lot.id, `${lot.name} (${stamp(lot.started_at).slice(5, 16)})`]))}
        ${choice("type", types.map((type) => [type, type]))}
        ${choice("outcome", named("outcome"))}
        ${choice("reason", named("reason"))}
      </div>
      ${tooMany?.fits_xlsx === false && html`<p class="hint">${t("parts.csv_only")}</p>`}
      <${Problem} of=${problem} />
      ${items?.length === 0 && html`<${Empty} text="parts.none" />`}
      ${items?.length > 0 && html`<${Table} columns=${columns} rows=${items} more=${more} choose=${(part) => choose(part.id)}
        mark=${(part) => (["recheck", "lost"].includes(part.outcome) ? "doubt" : "")} />`}
    <//>
    ${chosen && html`<${PartDialog} id=${chosen} close=${() => choose()} />`}`;
}
