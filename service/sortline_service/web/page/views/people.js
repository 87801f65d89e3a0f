// Accounts for people and for programs.

import { address, send, useGet } from "../api.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Card, Dialog, Empty, Field, ForEngineers, Input, Problem, Select } from "../widgets.js";
import { t } from "../words.js";

const ROLES = ["viewer", "operator", "engineer"];

function Editor({ account, saved, close }) {
  const [draft, setDraft] = useState({ name: "", role: "operator", has_password: true, ...account, password: "" });
  const bind = (key) => ({ value: draft[key], set: (value) => setDraft({ ...draft, [key]: value }) });
  const change = { role: draft.role, password: (draft.has_password && draft.password) || null };
  const act = async () => saved(await (account.id ? send("PUT", address(`accounts/${account.id}`), change) : send("POST", address("accounts"), { ...change, name: draft.name })));
  return html`
    <${Dialog} title=${t(account.id ? "people.change" : "people.add")} confirm=${t("word.save")} act=${act} close=${close}>
      <${Field} label=${t("people.name")}><${Input} ...${bind("name")} maxlength="64" required disabled=${Boolean(account.id)} autocomplete="off" /><//>
      <${Field} label=${t("people.role")}><${Select} ...${bind("role")} options=${ROLES.map((role) => [role, t(`role.${role}`)])} /><//>
      <p class="hint">${t(`people.${draft.role}`)}</p>
      <${Field} label=${t("people.kind")}>
        <${Select} value=${draft.has_password ? "person" : "program"} disabled=${Boolean(account.id)} set=${(kind) => bind("has_password").set(kind === "person")}
          options=${["person", "program"].map((kind) => [kind, t(`people.${kind}`)])} />
      <//>
      ${draft.has_password && html`<${Field} label=${t(account.id ? "people.new_password" : "people.password")}><${Input} ...${bind("password")} type="password" minlength="8" required=${!account.id} autocomplete="new-password" /><//>`}
    <//>`;
}

function Accounts() {
  const { data: accounts, problem, again } = useGet(address("accounts"));
  const [asking, ask] = useState({}), [made, setMade] = useState();
  const close = () => { ask({}); again(); };
  return html`
    <${Problem} of=${problem} />
    ${accounts?.length === 0 && html`<${Empty} text="people.none" />`}
    <ul class="items">${accounts?.map((account) => html`
      <li key=${account.id}>
        <div><h3>${account.name}</h3><small>${t(`role.${account.role}`)} · ${t(account.has_password ? "people.person" : "people.program")}</small></div>
        <div class="tools">
          <button onClick=${() => ask({ edit: account })}>${t("people.change")}</button>
          <button onClick=${() => ask({ remove: account })}>${t("word.delete")}</button>
        </div>
      </li>`)}
    </ul>
    <button class="primary more" onClick=${() => ask({ edit: {} })}>${t("people.add")}</button>
    ${asking.edit && html`<${Editor} account=${asking.edit} saved=${setMade} close=${close} />`}
    ${asking.remove && html`<${Dialog} title=${t("word.delete_it", asking.remove)} confirm=${t("word.delete")} act=${() => send("DELETE", address(`accounts/${asking.remove.id}`))} close=${close} />`}
    ${made?.token && html`<${Dialog} title=${made.name} close=${() => setMade()}><p>${t("people.token_once")}</p><code>${made.token}</code><//>`}`;
}

export const People = ({ status }) => html`
  <${Card} title=${t("view.people")}><${ForEngineers} status=${status}><${Accounts} /><//><//>`;
