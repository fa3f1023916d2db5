// The samples, a page at a time.

import { act, call, callButton, refresh } from "./api.js";
import { $, badge, bytes, count, date, facts, h, list, siteMenu } from "./page.js";

const menu = $("#sample-site");
let before = null;

function turnTo(id) {
  before = id;
  refresh();
}

export async function showSamples(state) {
  siteMenu(menu, state.sites, "All sites");
  const query = new URLSearchParams(Object.entries({ site: menu.value, before }).filter(([, value]) => value));
  const { samples, more } = await call("GET", `samples?${query}`);
  list($("#sample-list"), samples, drawSample);
  $("#delete-site").hidden = !menu.value;
  $("#newest").hidden = !before;
  $("#older").hidden = !more;
  $("#older").onclick = () => turnTo(samples.at(-1).id);
}

function drawSample(sample) {
  const remove = callButton(".danger.push", "Delete", "DELETE", `samples/${sample.id}`, "Delete this sample?");
  return h(
    "article.card.stack",
    h("img", { src: `api/samples/${sample.id}/thumbnail`, alt: `What ${sample.camera} saw` }),
    h("div.row", h("strong", sample.camera), badge(sample.kind), remove),
    facts(sample.site, sample.reason, count(sample.frames, "frame"), bytes(sample.size), date(sample.taken)),
  );
}

menu.onchange = $("#newest").onclick = () => turnTo(null);
$("#delete-site").onclick = () =>
  confirm(`Delete every sample of ${menu.value}?`) &&
  act(() => call("DELETE", `samples?${new URLSearchParams({ site: menu.value })}`));
