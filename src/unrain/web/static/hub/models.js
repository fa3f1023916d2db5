// The model library.

import { callButton, refresh } from "./api.js";
import { $, badge, bytes, count, date, facts, h, list, notice, siteMenu } from "./page.js";

const STEP = 6;
const menu = $("#model-site");
let shown = STEP;

export function showModels(state) {
  siteMenu(menu, state.sites, "All sites");
  const byId = new Map(state.models.map((model) => [model.id, model]));
  const lineage = (model) => (model ? [...lineage(byId.get(model.parent)), model.name] : []);
  const sampleOf = (site) =>
    Math.max(0, ...state.sites.filter(({ name }) => !site || name === site).map((one) => one.newest_rainy));
  const found = state.models.filter((model) => !menu.value || [null, menu.value].includes(model.site));
  const items = found.slice(0, shown).map((model) => ({
    ...model,
    lineage: lineage(model),
    sample: sampleOf(model.site ?? menu.value),
  }));
  list($("#model-list"), items, drawModel);
  $("#more-models").hidden = found.length <= shown;
}

function drawModel(model) {
  const path = `models/${model.id}`;
  const released = ["canary", "live", "superseded"].includes(model.state);
  const promotion = model.state === "canary" ? "Promote to all its edges" : "Promote";
  const question = `Withdraw ${model.name}? Its edges go back to the model before it.`;
  return h(
    "article.card.stack",
    h(
      "div.row",
      h("h2", model.name),
      badge(model.state),
      h("a.button.small.push", { href: `api/${path}/file` }, "Download"),
      model.passed && model.state !== "live" && callButton(".primary", promotion, "POST", `${path}/promote`),
      released && callButton(".danger", "Roll back", "POST", `${path}/rollback`, question),
    ),
    facts(
      model.site === null ? "For all sites" : `For ${model.site}`,
      model.lineage.length > 1 && model.lineage.join(" → "),
      `on ${count(model.edges, "edge")}`,
      bytes(model.size),
      date(model.created),
    ),
    notice("bad", model.detail),
    notice("info", model.spared.length > 0 && `These keep their own, better model: ${model.spared.join(", ")}`),
    model.sample > 0 && drawPictures(model),
    model.checks.length > 0 && drawChecks(model.checks),
  );
}

function drawPictures(model) {
  const figure = (caption, id) =>
    h(
      "figure",
      h("img", { loading: "lazy", alt: caption, src: `api/samples/${model.sample}/detail${id ? `?model=${id}` : ""}` }),
      h("figcaption", caption),
    );
  return h(
    "div.compare",
    figure("The latest rainy sample"),
    model.parent !== null && figure(`Before: ${model.lineage.at(-2)}`, model.parent),
    figure(`After: ${model.name}`, model.id),
  );
}

function drawChecks(checks) {
  const signed = (number, unit) => unit && `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(2)} ${unit}`;
  const row = (check) =>
    h(
      "tr",
      h("td", check.name),
      h("td", badge(check.passed ? "passed" : "failed")),
      h("td.number", signed(check.value, check.unit)),
      h("td.number.muted", signed(check.limit, check.unit)),
      h("td.number.muted", check.detail),
    );
  const numbers = ["Change", "At least", "Figures"].map((name) => h("th.number", name));
  const head = h("thead", h("tr", h("th", "The gate"), h("th", "Result"), numbers));
  return h("div.checks", h("table", head, h("tbody", checks.toSorted((a, b) => a.passed - b.passed).map(row))));
}

menu.onchange = refresh;
$("#more-models").onclick = () => {
  shown += STEP;
  refresh();
};
