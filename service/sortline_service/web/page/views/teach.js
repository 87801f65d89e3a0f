// Teaching a type by feeding its parts, the inbox of rechecks, and retraining.

import { address, get, send, useGet, useWork } from "../api.js";
import { html, useEffect, useState } from "../vendor/htm-preact.js";
import { Card, Dialog, Empty, Fact, Field, Frame, Input, Problem, Select } from "../widgets.js";
import { gateName, percent, problemText, t, typeName } from "../words.js";
import { SwitchDialog } from "./recipes.js";

const ENOUGH = 30, MOST_FED = 100, SHOWN_A_GROUP = 6;
const picture = (part) => address(`parts/${part}/picture`);

function Verdict({ of }) {
  if (of.problem) return html`<${Problem} of=${{ code: of.problem, cause: of.cause }} />`;
  const mixed = of.pairs.filter((pair) => !pair.separate);
  return html`
    <dl class="figures" id="verdict">
      <${Fact} name=${t("teach.verdict")}>${t(of.passed ? "teach.passed" : "teach.failed")}<//>
      <${Fact} name=${t("teach.recognised")}>${percent(of.recognised)}<//>
      ${of.pairs.length > 0 && html`<${Fact} name=${t("teach.told_from")}>${of.pairs.length - mixed.length} / ${of.pairs.length}<//>`}
    </dl>
    <p class="hint">${t(of.gauged ? "teach.gauged" : "teach.not_gauged")}</p>
    ${mixed.map((pair) => html`<p class="warning">${t("teach.mixed", { type: pair.type, own: percent(pair.new_taken_for_it), other: percent(pair.it_now_unsure) })}</p>`)}`;
}

// The parts as they were boxed. A tap drops one, and the verdict is then asked for again.
function Review({ feeding, gates, close }) {
  const [dropped, setDropped] = useState([]), [trial, setTrial] = useState(), [gate, setGate] = useState(0), work = useWork();
  const body = { ...feeding, parts: feeding.parts.filter((part) => !dropped.includes(part)) };
  useEffect(() => { work.run(async () => setTrial(await send("POST", address("types/trial"), body))); }, [dropped]);
  const toggle = (part) => () => setDropped(dropped.includes(part) ? dropped.filter((one) => one !== part) : [...dropped, part]);
  let recipe;
  const act = async () => ({ recipe } = await send("POST", address("types"), { ...body, gate: gate || null }));
  const fed = feeding.parts.map((id) => ({ id, ...trial?.parts.find((part) => part.id === id), gone: dropped.includes(id) }));
  return html`
    <${Dialog} wide title=${t("teach.review", feeding)} confirm=${t("teach.save")} ready=${work.done && !trial.problem} act=${act} close=${() => close(recipe)}>
      <${Problem} of=${work.problem} />
      ${trial ? html`<${Verdict} of=${trial} />` : work.busy && html`<p class="hint">${t("teach.learning")}</p>`}
      <${Field} label=${t("column.gate")}>
        <${Select} value=${gate} set=${(chosen) => setGate(Number(chosen))} options=${[0, ...gates].map((number) => [number, gateName(number)])} />
      <//>
      <p class="hint">${t("teach.drop_hint")}</p>
      <ul class="changed fed">${fed.sort((a, b) => Boolean(b.stray) - Boolean(a.stray)).map(({ id, box, stray, gone }) => html`
        <li key=${id} class=${stray || gone ? "stray" : ""}>
          <button type="button" aria-label=${t("word.part", { id })} aria-pressed=${gone} disabled=${work.busy} onClick=${toggle(id)}>
            <${Frame} src=${picture(id)} boxes=${box && !gone ? [{ box }] : []} doubt=${stray} />
          </button>
          <small>${gone ? t("teach.dropped") : stray && t(`stray.${stray}`)}</small>
        </li>`)}
      </ul>
    <//>`;
}

const TypeFields = ({ draft, set }) => html`
  <${Field} label=${t("teach.name")}><${Input} value=${draft.type} set=${(type) => set({ ...draft, type })} maxlength="60" required /><//>
  <${Field} label=${t("teach.beside")}>
    <${Select} value=${String(draft.fresh)} set=${(fresh) => set({ ...draft, fresh: fresh === "true" })} options=${[["false", t("teach.add")], ["true", t("teach.fresh")]]} />
  <//>`;

function Feeding({ review }) {
  const [draft, setDraft] = useState({ type: "", fresh: false }), [after, setAfter] = useState(), work = useWork();
  const { data } = useGet(after !== undefined && address("parts", { outcome: "recheck", limit: MOST_FED }), { every: 500 });
  const parts = (data?.items ?? []).map((part) => part.id).filter((id) => id > after);
  const begin = (event) => { event.preventDefault(); work.run(async () => setAfter((await get(address("parts", { limit: 1 }))).items[0]?.id ?? 0)); };
  return html`
    <${Card} id="feeding" title=${t("teach.new")}>
      ${after === undefined ? html`
        <p class="hint">${t("teach.hint")}</p>
        <form class="fields" onSubmit=${begin}><${TypeFields} draft=${draft} set=${setDraft} /><button class="primary">${t("teach.begin")}</button></form>
        <${Problem} of=${work.problem} />` : html`
        <p>${t("teach.feed", draft)}</p>
        <dl class="figures"><${Fact} name=${t("teach.fed")}><span role="status">${parts.length}</span> <small>/ ${ENOUGH}</small><//></dl>
        <ul class="changed">${parts.slice(0, SHOWN_A_GROUP).map((id) => html`<li key=${id}><${Frame} src=${picture(id)} /></li>`)}</ul>
        <div class="tools">
          <button onClick=${() => setAfter()}>${t("word.cancel")}</button>
          <button class=${parts.length < ENOUGH ? "" : "primary"} disabled=${!parts.length} onClick=${() => review({ ...draft, parts }, () => setAfter())}>${t("teach.learn")}</button>
        </div>`}
    <//>`;
}

function Inbox({ types, review, version }) {
  const { data: groups, problem, again } = useGet(address("inbox"), { when: version, timeout: 60_000 });
  const [starting, start] = useState(), work = useWork();
  const name = (parts) => (type) => work.run(async () => { await send("POST", address("labels"), { type, parts }); again(); });
  return html`
    <${Card} id="inbox" title=${t("teach.inbox")} tools=${html`<button onClick=${again}>${t("teach.refresh")}</button>`}>
      <${Problem} of=${problem ?? work.problem} />
      ${groups?.length === 0 && html`<${Empty} text="teach.no_rechecks" />`}
      <ul class="items">${groups?.slice(0, 20).map(({ parts, guess, reason }) => html`
        <li key=${parts[0]}>
          <div><h3>${t("teach.alike", { count: parts.length })}</h3><small>${t(`reason.${reason}`)}${reason === "unsure" && ` · ${typeName(guess)}?`}</small></div>
          <div class="tools">
            <${Select} aria-label=${t("teach.they_are")} value="" set=${name(parts)} options=${[["", t("teach.they_are")], ...types.map((type) => [type, type])]} />
            <button onClick=${() => start({ type: "", fresh: false, parts })}>${t("teach.as_new")}</button>
          </div>
          <ul class="changed">${parts.slice(0, SHOWN_A_GROUP).map((id) => html`<li key=${id}><${Frame} src=${picture(id)} /></li>`)}</ul>
        </li>`)}
      </ul>
      ${starting && html`
        <${Dialog} title=${t("teach.new")} confirm=${t("teach.learn")} act=${() => review(starting)} close=${() => start()}>
          <${TypeFields} draft=${starting} set=${start} />
        <//>`}
    <//>`;
}

function Retraining() {
  const { data: training, again } = useGet(address("training"), { every: 2000 });
  const [minutes, setMinutes] = useState("30"), work = useWork();
  const order = (method, body) => () => work.run(async () => { await send(method, address("training"), body); again(); });
  return html`
    <${Card} id="retraining" title=${t("teach.retraining")} tools=${html`<a class="button" download href=${address("exports/dataset")}>${t("teach.dataset")}</a>`}>
      <p class="hint">${training?.installed === false ? problemText({ code: "no_training" }) : t("teach.retraining_hint")}</p>
      ${training?.state === "running" ? html`
        <progress value=${training.share}></progress><small>${training.remark}</small>
        <div class="tools"><button onClick=${order("DELETE")}>${t("word.cancel")}</button></div>` : training?.installed && html`
        <div class="fields">
          <${Field} label=${t("teach.minutes")}><${Input} type="number" min="1" max="1440" value=${minutes} set=${setMinutes} /><//>
          <button onClick=${order("POST", { minutes: Number(minutes) })}>${t("teach.retrain")}</button>
        </div>`}
      ${training?.state === "done" && html`<p role="status">${t("teach.retrained")} <a href="#recipes">${t("view.recipes")}</a></p>`}
      <${Problem} of=${work.problem ?? (training?.state === "failed" && { message: training.remark })} />
    <//>`;
}

export function Teach({ status }) {
  const [asking, ask] = useState({}), [version, setVersion] = useState(0);
  async function reviewed(id) {
    if (!id) return ask({});
    asking.done?.();
    setVersion(version + 1);
    const recipes = await get(address("recipes"));
    ask({ recipe: recipes.find((one) => one.id === id), active: recipes.find((one) => one.active) ?? { gates: {} } });
  }
  const review = (feeding, done) => ask({ feeding, done });
  return html`
    <div class="stack"><${Feeding} review=${review} /><${Retraining} /></div>
    <${Inbox} types=${status.model.types} review=${review} version=${version} />
    ${asking.feeding && html`<${Review} feeding=${asking.feeding} gates=${status.gates} close=${reviewed} />`}
    ${asking.recipe && html`<${SwitchDialog} ...${asking} bins=${status.bins} close=${() => ask({})} />`}`;
}
