// What several views are built from. Preact puts every value in as text, so a type's name stays text.

import { address, prompts, useWork } from "./api.js";
import { html, useLayoutEffect, useRef, useState } from "./vendor/htm-preact.js";
import { language, problemText, t, typeName } from "./words.js";

export const Card = ({ title, tools, id, children }) => html`
  <section class="card" id=${id}>
    <div class="card-head"><h2>${title}</h2>${tools && html`<div class="tools">${tools}</div>`}</div>
    ${children}
  </section>`;

export const Problem = ({ of }) => of && html`<p class="problem" role="alert">${problemText(of)}</p>`;
export const Empty = ({ text }) => html`<p class="empty">${t(text)}</p>`;
export const Field = ({ label, children }) => html`<label class="field"><span>${label}</span>${children}</label>`;
export const Fact = ({ name, children }) => html`<div><dt>${name}</dt><dd>${children}</dd></div>`;

// Options are pairs of value and text.
export const Select = ({ value, options, set, ...rest }) => html`
  <select ...${rest} value=${value} onChange=${(event) => set(event.target.value)}>
    ${options.map(([key, text]) => html`<option value=${key}>${text}</option>`)}
  </select>`;

export const Input = ({ value, set, ...rest }) => html`
  <input ...${rest} value=${value ?? ""} onInput=${(event) => set(event.target.value)} />`;

export const FileButton = ({ label, take, accept, disabled }) => html`
  <label class="button ${disabled ? "disabled" : ""}">${label}
    <input type="file" accept=${accept} disabled=${disabled} onChange=${({ target }) => { const [file] = target.files; target.value = ""; if (file) take(file); }} />
  </label>`;

export const Downloads = ({ path, query, formats = ["csv", "xlsx"] }) => formats.map((format) => html`
  <a class="button" download href=${address(path, { ...query, format, language: language() })}>${t(`word.${format}`)}</a>`);

// A form in a dialog. It closes once `act` has succeeded; without one it only shows something.
// It is not modal, because Stop and the alarms above it must stay within reach.
export function Dialog({ title, confirm, act, close, wide, ready = true, children }) {
  const dialog = useRef(), work = useWork();
  useLayoutEffect(() => dialog.current.show(), []);
  const submit = (event) => { event.preventDefault(); if (act) work.run(async () => { await act(); close(true); }); };
  return html`
    <div class="veil" style=${{ top: `${document.getElementById("top").offsetHeight}px` }}>
      <dialog ref=${dialog} class=${wide ? "wide" : ""} aria-label=${title} onKeyDown=${(event) => event.key === "Escape" && !work.busy && close(false)}>
        <form onSubmit=${submit}>
          <h2>${title}</h2>
          ${children}
          <${Problem} of=${work.problem} />
          <div class="tools">
            <button type="button" disabled=${work.busy} onClick=${() => close(false)}>${t(act ? "word.cancel" : "word.close")}</button>
            ${act && html`<button class="primary" disabled=${work.busy || !ready}>${work.busy ? t("word.working") : confirm}</button>`}
          </div>
        </form>
      </dialog>
    </div>`;
}

// Columns are a heading, a function from a row to its cell, and a class.
export const Table = ({ columns, rows, mark = () => "", choose, more }) => html`
  <div class="scroll"><table>
    <thead><tr>${columns.map(([name, , kind]) => html`<th class=${kind}>${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`
      <tr class="${mark(row)} ${choose ? "choice" : ""}" tabindex=${choose && 0} onClick=${() => choose?.(row)}
          onKeyUp=${(event) => event.key === "Enter" && choose?.(row)}>
        ${columns.map(([, cell, kind]) => html`<td class=${kind}>${cell(row)}</td>`)}
      </tr>`)}
    </tbody>
  </table></div>
  ${more && html`<button class="more" onClick=${more}>${t("word.more")}</button>`}`;

// A picture with its boxes. The size is the camera's; without one it is the picture's own.
export function Frame({ src, size, boxes = [], doubt, missing, children, ...rest }) {
  const [own, setOwn] = useState();
  const [width, height] = size || own || [4, 3];
  const shown = src && own !== false;
  const share = (part, whole) => `${(100 * part) / whole}%`;
  return html`
    <div class="frame" style=${{ aspectRatio: `${width} / ${height}`, maxWidth: `calc(var(--tallest) * ${width / height})` }} ...${rest}>
      ${shown ? html`<img src=${src} alt="" decoding="sync" onError=${() => setOwn(false)}
          onLoad=${({ target }) => size || setOwn([target.naturalWidth, target.naturalHeight])} />` : html`<p>${missing}</p>`}
      ${shown && (size || own) && boxes.map(({ type, score, box: [x0, y0, x1, y1] }) => html`
        <div class="box ${doubt ? "doubt" : ""} ${y0 < height / 10 ? "high" : ""}"
             style=${{ left: share(x0, width), top: share(y0, height), width: share(x1 - x0, width), height: share(y1 - y0, height) }}>
          ${type && html`<span>${typeName(type)} ${score.toFixed(2)}</span>`}
        </div>`)}
      ${shown && children}
    </div>`;
}

export const jpeg = (picture) => picture && `data:image/jpeg;base64,${picture.jpeg}`;

// A type has no photo until the line has seen one. A missing one is asked for again when `version` changes.
export function Photo({ type, version }) {
  const [failed, setFailed] = useState();
  const src = address("types/photo", { name: type, version });
  return failed === src ? html`<span class="photo"></span>` : html`<img class="photo" alt="" src=${src} onError=${() => setFailed(src)} />`;
}

// Rows are a name, a value, and the value in words.
export function Bars({ rows }) {
  const most = Math.max(...rows.map(([, value]) => value));
  return html`<ul class="bars">${[...rows].sort((a, b) => b[1] - a[1]).map(([name, value, text]) => html`
    <li><span>${name}</span><b>${text}</b><i style=${{ width: `${(100 * value) / most}%` }}></i></li>`)}</ul>`;
}

export function ForEngineers({ status, children }) {
  const why = { code: "role", cause: "engineer" };
  if (status.user?.role === "engineer") return children;
  return html`<p class="empty">${problemText(why)}</p><button class="more" onClick=${() => prompts.signIn(why)}>${t("word.sign_in")}</button>`;
}
