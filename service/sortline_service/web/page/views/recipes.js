// Choosing, making and trying recipes, and the models that they use.

import { address, send, useGet, useWork } from "../api.js";
import { html, useEffect, useState } from "../vendor/htm-preact.js";
import { Card, Dialog, Fact, Field, FileButton, Frame, Input, Photo, Problem, Select } from "../widgets.js";
import { gateName, number, stamp, t } from "../words.js";

const CHANGES = ["same", "other_gate", "now_recheck", "now_sorted", "not_decided_before", "unreadable"];
const MOST_SHOWN = 12;
const typesAt = (recipe, gate) => Object.keys(recipe.gates).filter((type) => recipe.gates[type] === gate).sort();
const gatesOf = (recipe) => [...new Set(Object.values(recipe.gates))].sort((a, b) => a - b);
const modelName = (id) => id.replace(/\.sortline@/, " · ");

function Trial({ trial }) {
  const changed = trial.changed.filter((part) => part.change !== "not_decided_before").reverse();
  changed.sort((a, b) => CHANGES.indexOf(a.change) - CHANGES.indexOf(b.change));
  const verdict = ({ type, gate }) => [type, gateName(gate)].filter(Boolean).join(" · ");
  if (!trial.pictures) return html`<p class="hint">${t("recipes.no_pictures")}</p>`;
  return html`
    <p>${t("recipes.trial", trial)}</p>
    <dl class="figures">${CHANGES.filter((key, at) => trial[key] || at < 4).map((key) => html`<${Fact} name=${t(`recipes.${key}`)}>${number(trial[key])}<//>`)}</dl>
    <ul class="changed">${changed.slice(0, MOST_SHOWN).map((part) => html`
      <li><img alt="" src=${address(`parts/${part.id}/picture`)} /><small>${verdict(part.before)}</small><b>→ ${verdict(part.now)}</b></li>`)}
    </ul>`;
}

export function SwitchDialog({ recipe, active, bins, close }) {
  const [trial, setTrial] = useState(), work = useWork();
  useEffect(() => { work.run(async () => setTrial(await send("POST", address(`recipes/${recipe.id}/trial`)))); }, []);
  const holdsParts = (gate) => typesAt(active, gate).length || bins.some((bin) => bin.gate === gate && bin.count);
  const mixed = gatesOf(recipe).filter((gate) => typesAt(recipe, gate).join() !== typesAt(active, gate).join() && holdsParts(gate));
  return html`
    <${Dialog} wide title=${t("recipes.switch_to", recipe)} confirm=${t("recipes.switch_now")} ready=${!work.busy}
        act=${() => send("POST", address(`recipes/${recipe.id}/activate`))} close=${close}>
      ${mixed.length > 0 && html`
        <div class="warning"><b>${t("recipes.change_bins")}</b>
          ${mixed.map((gate) => html`<span>${gateName(gate)}: ${typesAt(active, gate).join(", ") || "–"} → ${typesAt(recipe, gate).join(", ")}</span>`)}
        </div>`}
      ${work.busy && html`<p class="hint">${t("recipes.trying")}</p>`}
      <${Problem} of=${work.problem} />
      ${trial && html`<${Trial} trial=${trial} />`}
    <//>`;
}

function Editor({ from, models, gateNumbers, close }) {
  const [name, setName] = useState(""), [model, setModel] = useState(from.model);
  const [gates, setGates] = useState(new Map(Object.entries(from.gates)));
  const types = models.find((one) => one.id === model)?.types ?? [];
  const gateOf = (type) => (gateNumbers.includes(gates.get(type)) ? gates.get(type) : 0);
  const options = [[0, t("outcome.recheck")], ...gateNumbers.map((gate) => [gate, gateName(gate)])];
  const act = () => send("POST", address("recipes"), { name, model, gates: Object.fromEntries(types.filter(gateOf).map((type) => [type, gateOf(type)])) });
  return html`
    <${Dialog} wide title=${t("recipes.new")} confirm=${t("word.save")} act=${act} close=${close}>
      <div class="fields">
        <${Field} label=${t("column.name")}><${Input} value=${name} set=${setName} maxlength="64" required /><//>
        <${Field} label=${t("column.model")}><${Select} value=${model} set=${setModel} options=${models.map((one) => [one.id, modelName(one.id)])} /><//>
      </div>
      <p class="hint">${t("recipes.map_hint")}</p>
      <ul class="mapping">${types.map((type) => html`
        <li key=${type}><${Photo} type=${type} /><span>${type}</span>
          <${Select} aria-label=${type} value=${gateOf(type)} options=${options} set=${(gate) => setGates(new Map(gates).set(type, Number(gate)))} />
        </li>`)}
      </ul>
    <//>`;
}

function Renamer({ recipe, close }) {
  const [name, setName] = useState(recipe.name);
  return html`
    <${Dialog} title=${t("recipes.rename")} confirm=${t("word.save")} act=${() => send("PATCH", address(`recipes/${recipe.id}`), { name })} close=${close}>
      <${Field} label=${t("column.name")}><${Input} value=${name} set=${setName} maxlength="64" required /><//>
    <//>`;
}

function TryPicture() {
  const [tried, setTried] = useState(), work = useWork();
  const take = (file) => work.run(async () => {
    const result = await send("POST", address("detect"), file);
    Object.assign(new FileReader(), { onload: ({ target }) => setTried({ ...result, src: target.result }) }).readAsDataURL(file);
  });
  return html`
    <${Card} id="try" title=${t("recipes.try")} tools=${html`<${FileButton} label=${t(work.busy ? "word.working" : "recipes.choose_picture")} accept="image/*" take=${take} disabled=${work.busy} />`}>
      <${Problem} of=${work.problem} />
      ${tried ? html`
        <${Frame} key=${tried.src} src=${tried.src} size=${[tried.width, tried.height]} boxes=${tried.detections} doubt=${!tried.gate} />
        <p><b>${tried.type} → ${gateName(tried.gate)}</b> · ${t(`reason.${tried.reason}`)}</p>` : html`<p class="hint">${t("recipes.try_hint")}</p>`}
    <//>`;
}

export function Recipes({ status }) {
  const recipes = useGet(address("recipes"), { when: status.recipe }), models = useGet(address("models"));
  const [asking, ask] = useState({}), upload = useWork();
  if (!recipes.data || !models.data) return html`<${Problem} of=${recipes.problem ?? models.problem} />`;
  const close = () => { ask({}); recipes.again(); models.again(); };
  const active = recipes.data.find((recipe) => recipe.active) ?? { model: status.model.name, gates: {} };
  const previous = recipes.data.find((recipe) => recipe.used_at && !recipe.active);
  const take = (file) => upload.run(async () => { await send("POST", address("models", { name: file.name }), file); models.again(); });
  const removal = (path, name) => html`<button onClick=${() => ask({ remove: path, name })}>${t("word.delete")}</button>`;
  const tools = html`
    <button disabled=${!previous} onClick=${() => ask({ switchTo: previous })}>${t("recipes.roll_back")}</button>
    <button onClick=${() => ask({ edit: active })}>${t("recipes.new")}</button>`;
  return html`
    <${Card} id="recipe-list" title=${t("view.recipes")} tools=${tools}>
      <ul class="items">${recipes.data.map((recipe) => html`
        <li key=${recipe.id} class=${recipe.active ? "chosen" : ""}>
          <div>
            <h3>${recipe.name} ${recipe.active && html`<span class="tag">${t("recipes.active")}</span>`}</h3>
            <small>${modelName(recipe.model)}${recipe.used_at && ` · ${t("recipes.used", { time: stamp(recipe.used_at).slice(0, 16) })}`}</small>
          </div>
          <div class="tools">
            ${!recipe.active && html`<button class="primary" onClick=${() => ask({ switchTo: recipe })}>${t("recipes.switch")}</button>`}
            <button onClick=${() => ask({ edit: recipe })}>${t("recipes.copy")}</button>
            <button onClick=${() => ask({ rename: recipe })}>${t("recipes.rename")}</button>
            ${!recipe.active && removal(`recipes/${recipe.id}`, recipe.name)}
          </div>
          <p class="chips">${gatesOf(recipe).map((gate) => html`<span><small>${gateName(gate)}</small> ${typesAt(recipe, gate).join(", ")}</span>`)}</p>
        </li>`)}
      </ul>
    <//>
    <div class="stack">
      <${Card} id="models" title=${t("recipes.models")} tools=${html`<${FileButton} label=${t(upload.busy ? "word.working" : "recipes.upload")} accept=".sortline" take=${take} disabled=${upload.busy} />`}>
        <${Problem} of=${upload.problem} />
        ${upload.done && html`<p class="hint" role="status">${t("recipes.uploaded")}</p>`}
        <ul class="items">${models.data.map((model) => html`
          <li key=${model.id}>
            <div><h3>${modelName(model.id)}</h3><small>${t("recipes.types", { count: model.types.length })}: ${model.types.join(", ")}</small></div>
            <div class="tools">
              <button onClick=${() => ask({ edit: { ...active, model: model.id } })}>${t("recipes.use")}</button>
              ${!recipes.data.some((recipe) => recipe.model === model.id) && removal(`models/${encodeURIComponent(model.id)}`, modelName(model.id))}
            </div>
          </li>`)}
        </ul>
      <//>
      <${TryPicture} />
    </div>
    ${asking.switchTo && html`<${SwitchDialog} recipe=${asking.switchTo} active=${active} bins=${status.bins} close=${close} />`}
    ${asking.edit && html`<${Editor} from=${asking.edit} models=${models.data} gateNumbers=${status.gates} close=${close} />`}
    ${asking.rename && html`<${Renamer} recipe=${asking.rename} close=${close} />`}
    ${asking.remove && html`<${Dialog} title=${t("word.delete_it", asking)} confirm=${t("word.delete")} act=${() => send("DELETE", address(asking.remove))} close=${close} />`}`;
}
