// The set-up's calibration and commissioning picture.

import { address, send, useGet, useWork } from "../api.js";
import { html, useState } from "../vendor/htm-preact.js";
import { Card, Fact, Field, Input, Problem, Table } from "../widgets.js";
import { stamp, t } from "../words.js";

const span = ([least, most]) => `${least.toFixed(1)} – ${most.toFixed(1)}`;

export function Camera({ stopped }) {
  const { data: camera, again } = useGet(address("setup/camera"), { every: 1000 });
  const [square, setSquare] = useState("10"), calibrating = useWork(), commissioning = useWork();
  const order = (work, path, body) => () => work.run(async () => { await send("POST", address(path), body); again(); });
  const columns = [[t("column.type"), (row) => row.type], [t("setup.length_mm"), (row) => span(row.length_mm), "figure"], [t("setup.width_mm"), (row) => span(row.width_mm), "figure"]];
  return camera && html`
    <${Card} id="calibration" title=${t("setup.calibration")} tools=${html`<a class="button" target="_blank" href=${address("setup/board", { square_mm: square })}>${t("setup.print_board")}</a>`}>
      <p class="hint">${t("setup.calibration_hint")}</p>
      <div class="fields">
        <${Field} label=${t("setup.square_mm")}><${Input} inputmode="decimal" value=${square} set=${setSquare} /><//>
        <button disabled=${!stopped || calibrating.busy} onClick=${order(calibrating, "setup/calibration", { square_mm: Number(square) })}>${t(calibrating.busy ? "word.working" : "setup.calibrate")}</button>
      </div>
      <${Problem} of=${calibrating.problem} />
      ${camera.mm_per_px && html`
        <dl class="figures">
          <${Fact} name=${t("setup.pixel")}>${camera.mm_per_px.toFixed(3)} <small>mm</small><//>
          <${Fact} name=${t("setup.residual")}>${camera.residual_mm.toFixed(3)} <small>mm</small><//>
        </dl>`}
      ${camera.tolerances.length > 0 && html`<details><summary>${t("setup.tolerances")}</summary><${Table} columns=${columns} rows=${camera.tolerances} /></details>`}
    <//>
    <${Card} id="commissioning" title=${t("setup.commissioning")} tools=${html`<button onClick=${order(commissioning, "setup/commissioning")}>${t("setup.commission")}</button>`}>
      <p class="hint">${t("setup.commissioning_hint")}</p>
      <p role="status">${camera.pictures_missing ? t("setup.pictures_missing", { count: camera.pictures_missing })
        : camera.commissioned_at ? t("setup.commissioned", { time: stamp(camera.commissioned_at).slice(0, 16) }) : t("setup.not_commissioned")}</p>
      <${Problem} of=${commissioning.problem} />
    <//>`;
}
