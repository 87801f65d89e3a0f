// Yield, recheck reasons and downtime, by shift, day and lot.

import { address, useGet } from "../api.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Bars, Card, Downloads, Empty, Field, Input, Problem, Select, Table } from "../widgets.js";
import { duration, number, percent, stamp, t } from "../words.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const identity = (row) => `${row.since} ${row.lot}`;

function Breakdown({ title, rows, of, name, text }) {
  const totals = new Map();
  for (const [key, value] of rows.flatMap((row) => Object.entries(row[of]))) totals.set(key, (totals.get(key) ?? 0) + value);
  return html`
    <${Card} id=${of} title=${title}>
      ${totals.size ? html`<${Bars} rows=${[...totals].map(([key, value]) => [name(key), value, text(value)])} />` : html`<${Empty} text="word.none" />`}
    <//>`;
}

export function Reports() {
  const [query, setQuery] = useState({ by: "shift" }), [chosen, choose] = useState();
  const { data: report, problem, again } = useGet(address("reports", query));
  const bind = (key) => ({ value: query[key] ?? report?.[key], set: (value) => setQuery({ ...query, [key]: value }) });
  const rows = (report?.rows ?? []).filter((row) => row.lot || row.counts.triggers || row.running_s || Object.keys(row.downtime_s).length).reverse();
  const row = rows.find((one) => identity(one) === chosen);
  const counted = (key, kind) => [t(`column.${key}`), (one) => number(one.counts[key]), `figure ${kind}`];
  const hours = (one) => `${stamp(one.since).slice(report.by === "lot" ? 5 : 11, 16)} – ${stamp(one.until).slice(report.by === "lot" ? 5 : 11, 16)}`;
  const columns = [
    [t(`column.${report?.by}`), (one) => html`${one.name} ${report.by !== "day" && html`<small class="below">${hours(one)}</small>`}`],
    counted("triggers", ""), counted("sorted", "roomy"), counted("recheck", "roomy"), counted("lost", "roomy"),
    [t("column.yield"), (one) => html`<b>${percent(one.sorted_share)}</b>`, "figure"],
    [t("column.running"), (one) => duration(one.running_s), "figure roomy"],
    [t("column.downtime"), (one) => duration(sum(Object.values(one.downtime_s))), "figure"],
  ];
  const shown = { rows: row ? [row] : rows }, about = (key) => `${t(key)} · ${row?.name ?? t("reports.all_rows")}`;
  const tools = html`<button onClick=${again}>${t("word.refresh")}</button>${!problem && html`<${Downloads} path="exports/report" query=${query} />`}`;
  return html`
    <${Card} id="report" title=${t("view.reports")} tools=${tools}>
      <div class="fields">
        <${Field} label=${t("reports.by")}><${Select} ...${bind("by")} options=${["shift", "day", "lot"].map((key) => [key, t(`column.${key}`)])} /><//>
        ${["since", "until"].map((key) => html`<${Field} label=${t(`column.${key}`)}><${Input} type="date" max="2999-12-31" ...${bind(key)} /><//>`)}
      </div>
      <${Problem} of=${problem} />
      ${report && !problem && (rows.length ? html`
        <${Table} columns=${columns} rows=${rows} mark=${(one) => (one === row ? "chosen" : "")} choose=${(one) => choose(one === row ? null : identity(one))} />
        <p class="hint">${t("reports.hint", report)}</p>` : html`<${Empty} text="reports.none" />`)}
    <//>
    <div class="stack">
      <${Breakdown} ...${shown} title=${about("reports.reasons")} of="reasons" name=${(key) => t(`reason.${key}`)} text=${number} />
      <${Breakdown} ...${shown} title=${about("column.downtime")} of="downtime_s" name=${(key) => t(`downtime.${key}`)} text=${duration} />
      <${Breakdown} ...${shown} title=${about("column.sorted")} of="types" name=${(key) => key} text=${number} />
    </div>`;
}
