// The frame around all views: the state, the orders, the alarms and the sign-in.

import { address, prompts, send, useGet, useWork } from "./api.js";
import { html, render, useEffect, useState } from "./vendor/htm-preact.js";
import { Log } from "./views/log.js";
import { Parts } from "./views/parts.js";
import { People } from "./views/people.js";
import { Recipes } from "./views/recipes.js";
import { Reports } from "./views/reports.js";
import { Run } from "./views/run.js";
import { Setup } from "./views/setup.js";
import { Teach } from "./views/teach.js";
import { Dialog, Field, Input } from "./widgets.js";
import { alarmText, clock, language, problemText, setZone, speak, t } from "./words.js";

const VIEWS = { run: Run, parts: Parts, reports: Reports, recipes: Recipes, teach: Teach, setup: Setup, log: Log, people: People };
// Together under two seconds. The page polls, since a browser lets only six streams reach one host.
const STATUS = { every: 300, timeout: 1400 };
const chosenView = () => Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? "run";

function SignIn({ why, close }) {
  const [name, setName] = useState(""), [secret, setSecret] = useState("");
  const act = () => send("POST", address("auth/login"), name.trim() ? { name, password: secret } : { token: secret });
  return html`
    <${Dialog} title=${t("word.sign_in")} confirm=${t("word.sign_in")} act=${act} close=${close}>
      ${why?.code === "role" && html`<p>${problemText(why)}</p>`}
      <${Field} label=${t("people.name")}><${Input} value=${name} set=${setName} autocomplete="username" autocapitalize="off" /><//>
      <${Field} label=${t("people.secret")}><${Input} value=${secret} set=${setSecret} type="password" autocomplete="current-password" required /><//>
      <p class="hint">${t("people.token_hint")}</p>
    <//>`;
}

function AlarmRow({ alarm, acknowledge }) {
  const state = alarm.cleared_at ? "cleared" : alarm.acknowledged_at ? "acknowledged" : "active";
  return html`
    <li class=${state}>
      <b>${t(`alarms.${state}`)}</b>
      <span>${alarmText(alarm)}</span>
      <small>${t("alarms.since", { time: clock(alarm.raised_at) })}${alarm.count > 1 && ` · ${t("alarms.times", alarm)}`}</small>
      ${!alarm.acknowledged_at && html`<button onClick=${acknowledge}>${t("alarms.acknowledge")}</button>`}
    </li>`;
}

function App() {
  const { data: status, problem, again } = useGet(address("status"), STATUS);
  const [view, setView] = useState(chosenView), [signIn, setSignIn] = useState(), [, redraw] = useState();
  const work = useWork();
  prompts.signIn = (why) => new Promise((resolve) => setSignIn({ why, close: (done) => { setSignIn(); again(); resolve(done); } }));
  useEffect(() => addEventListener("hashchange", async () => { await followLink(); setView(chosenView()); }), []);
  useEffect(() => { if (work.problem) work.clear(); }, [status?.state]);
  if (status) setZone(status.time_zone);

  const order = (path) => () => work.run(async () => { await send("POST", address(path)); again(); });
  const state = problem ? (problem.code === "sign_in" ? "signed_out" : "lost") : status?.state ?? "connecting";
  const user = state !== "signed_out" && status?.user;
  const View = VIEWS[view];
  return html`
    <div id="top">
      <header>
        <h1><img src="/page/mark.svg" alt="" />sortline</h1>
        <p id="state" role="status" class=${state}>${t(`state.${state}`)}</p>
        ${status?.simulated && html`<p id="simulated">${t("word.simulated")}</p>`}
        <div id="orders">
          <button class="primary" disabled=${!["stopped", "dry_run"].includes(state)} onClick=${order("line/start")}>${t("order.start")}</button>
          <button class="primary" disabled=${["stopped", "signed_out"].includes(state)} onClick=${order("line/stop")}>${t("order.stop")}</button>
          <button disabled=${state !== "stopped"} onClick=${order("line/dry-run")}>${t("order.dry_run")}</button>
        </div>
      </header>
      <ul id="alarms" class="alarms" role="alert">
        ${state === "lost" && html`<li class="active"><b>${t("state.lost")}</b>
          <span>${problem.code === "unreachable" ? t("alarms.lost") : problemText(problem)}</span></li>`}
        ${work.problem && html`<li class="acknowledged"><b>${t("alarms.refused")}</b><span>${problemText(work.problem)}</span>
          <button onClick=${work.clear}>${t("word.close")}</button></li>`}
        ${status && !problem && [...status.alarms, ...status.missed_alarms].map((alarm) => html`
          <${AlarmRow} key=${alarm.id} alarm=${alarm} acknowledge=${order(`alarms/${alarm.id}/acknowledge`)} />`)}
      </ul>
    </div>
    <nav>
      ${Object.keys(VIEWS).map((name) => html`<a href="#${name}" aria-current=${name === view ? "page" : null}>${t(`view.${name}`)}</a>`)}
      <div class="tools">
        <button id="language" onClick=${() => speak(language() === "zh" ? "en" : "zh").then(() => redraw({}))}>${language() === "zh" ? "English" : "中文"}</button>
        <button id="account" onClick=${user ? order("auth/logout") : () => prompts.signIn()}>
          ${user ? html`<span class="who">${["token", "link"].includes(user.name) ? t("role.engineer") : user.name} · </span>${t("word.sign_out")}` : t("word.sign_in")}
        </button>
      </div>
    </nav>
    <main id=${`${view}-view`} class=${problem ? "stale" : ""}>
      ${state === "signed_out" ? html`<p class="empty">${t("people.sign_in_to_watch")}</p>` : status && html`<${View} status=${status} live=${!problem} />`}
    </main>
    ${signIn && html`<${SignIn} ...${signIn} />`}`;
}

async function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  await send("POST", address("auth/login"), { token }).catch(() => {}); // a used link still shows the page
}

await Promise.all([speak(language()), followLink()]);
render(html`<${App} />`, document.body);
