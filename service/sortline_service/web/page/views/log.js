// Past alarms, and who changed what.

import { usePages } from "../api.js";
import { html } from "../vendor/htm-preact.js";
import { Card, Empty, ForEngineers, Problem, Table } from "../widgets.js";
import { alarmText, clock, duration, stamp, t } from "../words.js";

const when = (at) => html`${clock(at)}<small class="below">${stamp(at).slice(0, 10)}</small>`;

function List({ pages: { items, more, problem }, columns }) {
  if (!items) return html`<${Problem} of=${problem} />`;
  return items.length ? html`<${Table} columns=${columns} rows=${items} more=${more} />` : html`<${Empty} text="word.none" />`;
}

function describe({ action, facts }) {
  if (action === "change_setup") return Object.entries(facts).map(([key, values]) => `${key}: ${values.map((value) => value ?? "–").join(" → ")}`).join("; ");
  if (action === "change_shifts") return [facts.time_zone, ...facts.shifts.map((shift) => `${shift.name} ${shift.start.slice(0, 5)}`)].filter(Boolean).join(", ");
  return [facts.name ?? facts.model ?? facts.gate ?? facts.part ?? facts.alarm, facts.role && t(`role.${facts.role}`), facts.unanswered && t("problem.no_answer")].filter(Boolean).join(", ");
}

function Changes({ state }) {
  const columns = [
    [t("column.time"), (change) => when(change.at), "tight"],
    [t("log.who"), ({ who, address }) => html`${["token", "link"].includes(who) ? t(`log.${who}`) : who} <small class="below">${address}</small>`],
    [t("log.what"), (change) => html`${t(`action.${change.action}`)} <small class="below">${describe(change)}</small>`],
  ];
  return html`<${List} pages=${usePages("changes", {}, state)} columns=${columns} />`;
}

export function Log({ status }) {
  const alarms = usePages("alarms", {}, status.alarms.map((alarm) => alarm.id).join());
  const lasted = (alarm) => duration(Math.max(Math.round((new Date(alarm.cleared_at) - new Date(alarm.raised_at)) / 1000), 1));
  const columns = [
    [t("column.time"), (alarm) => when(alarm.raised_at), "tight"],
    [t("log.alarm"), alarmText],
    [t("log.lasted"), (alarm) => html`${alarm.cleared_at ? lasted(alarm) : t("alarms.active")} ${alarm.count > 1 && html`<small class="below">${t("alarms.times", alarm)}</small>`}`, "tight"],
  ];
  return html`
    <${Card} id="alarm-log" title=${t("log.alarms")}><${List} pages=${alarms} columns=${columns} /><//>
    <${Card} id="change-log" title=${t("log.changes")}><${ForEngineers} status=${status}><${Changes} state=${status.state} /><//><//>`;
}
