// The chosen language's texts, and numbers and times as the factory reads them.

import { get } from "./api.js";

let texts = {};
// Sweden writes dates as ISO does, which both languages read.
const face = (timeZone) => new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
let zone, clockFace = face();

export const language = () => localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export async function speak(chosen) {
  texts = await get(`/words/${chosen}`);
  localStorage.language = chosen;
  document.documentElement.lang = chosen === "zh" ? "zh-Hans" : "en";
}

export const t = (key, facts = {}) => (texts[key] ?? key).replace(/\{(\w+)\}/g, (_, name) => facts[name] ?? "");

export const keysOf = (table) => Object.keys(texts).filter((key) => key.startsWith(`${table}.`)).map((key) => key.split(".")[1]);

export function problemText({ code, cause, detail, message }) {
  if (code === "role") return t("problem.role", { cause: t(`role.${cause}`) });
  return `problem.${code}` in texts ? t(`problem.${code}`, { cause }) : detail ?? message;
}

export const alarmText = (alarm) => (alarm.cause === null ? alarm.message : t(`alarm.${alarm.code}`, alarm));

export function setZone(timeZone) {
  if (zone === timeZone) return;
  zone = timeZone;
  try {
    clockFace = face(timeZone);
  } catch {
    clockFace = face(); // this browser does not know the zone, and shows its own
  }
}

export const stamp = (when) => clockFace.format(new Date(when));
export const clock = (when) => stamp(when).slice(11);
export const number = (value) => value.toLocaleString("en");
export const percent = (share) => (share == null || Number.isNaN(share) ? "–" : `${(Math.floor(1000 * share + 1e-6) / 10).toFixed(1)}%`);

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return seconds ? t("unit.seconds", { s: seconds }) : "–";
  return t(minutes < 60 ? "unit.minutes" : "unit.hours", { h: Math.floor(minutes / 60), m: minutes % 60 });
}

export const gateName = (gate) => (gate ? t("word.gate", { gate }) : t("outcome.recheck"));
export const place = (part) => (part.outcome === "sorted" ? gateName(part.gate) : t(`outcome.${part.outcome}`));
export const typeName = (type) => (type === "unknown" ? t("word.unknown") : type);
export const guess = (part) => (part.type === null ? "" : part.type === "unknown" ? typeName(part.type) : part.gate || part.planned_gate || part.reason === "no_gate" ? part.type : `${part.type}?`);
