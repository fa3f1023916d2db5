// The edges and their cameras.

import { act, call, callButton, refresh } from "./api.js";
import { $, badge, bytes, count, date, facts, h, list, notice } from "./page.js";

const SHOWN = 50;

let models = [];

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const troubled = (edge) =>
  !edge.revoked && Boolean(!edge.online || edge.error || edge.failure || edge.cameras.some((camera) => !camera.online));

export function showEdges(state) {
  models = state.models;
  showTotals(state.edges.filter((edge) => !edge.revoked), state.sites);
  list($("#site-names"), state.sites.map((site) => site.name), (value) => h("option", { value }));

  const wanted = $("#edge-filter").value.trim().toLowerCase();
  const names = (edge) => [edge.id, edge.name, edge.site, ...edge.cameras.map((camera) => camera.name)];
  const found = state.edges.filter((edge) => names(edge).some((name) => name.toLowerCase().includes(wanted)));
  found.sort((a, b) => troubled(b) - troubled(a));
  list($("#edge-list"), found.slice(0, SHOWN).map((edge) => ({ ...edge, seen: edge.online ? 0 : edge.seen })), drawEdge);
  $("#edge-rest").textContent = found.length > SHOWN ? `And ${found.length - SHOWN} more. Those in trouble come first.` : "";
}

function showTotals(edges, sites) {
  const cameras = edges.flatMap((edge) => edge.cameras.map((camera) => edge.online && camera.online));
  const [sent, streamed] = ["bytes_sent", "bytes_streamed"].map((key) => sum(edges, (edge) => edge[key]));
  const totals = [
    [`${sum(edges, (edge) => edge.online)} of ${edges.length}`, "edges online"],
    [`${sum(cameras, Number)} of ${cameras.length}`, "cameras online"],
    [sum(sites, (site) => site.rain + site.dry), `samples, ${bytes(sum(sites, (site) => site.bytes))}`],
    [bytes(sent), `sent, against ${bytes(streamed)} of video`],
  ];
  list($("#totals"), totals, ([figure, label]) => h("div.card", h("strong", figure), h("span.muted", label)));
}

function drawEdge(edge) {
  const question = `Shut ${edge.name} out for good? It keeps deraining with the model that it has.`;
  return h(
    "article.card.stack",
    h(
      "div.row",
      h("h2", edge.name),
      badge(edge.revoked ? "revoked" : edge.online ? "online" : "offline"),
      edge.pinned !== null && badge("pinned"),
      !edge.revoked && [
        h("button.small.push", { onclick: () => askForPin(edge) }, "Pin"),
        callButton(".danger", "Revoke", "POST", `edges/${edge.id}/revoke`, question),
      ],
    ),
    facts(
      `Site ${edge.site}`,
      edge.running ? `runs ${edge.running}` : "has not reported yet",
      edge.online && edge.offered && edge.offered !== edge.running && `was offered ${edge.offered}`,
      edge.seen && `last seen ${date(edge.seen)}`,
      `sent ${bytes(edge.bytes_sent)}`,
      edge.outbox && `${count(edge.outbox, "sample")} waiting`,
      `id ${edge.id}`,
    ),
    notice("bad", edge.error),
    notice("warn", edge.failure),
    edge.online && edge.cameras.length > 0 && drawCameras(edge.cameras),
    edge.online && edge.cameras.map((camera) => notice("warn", camera.error && `${camera.name}: ${camera.error}`)),
  );
}

function drawCameras(cameras) {
  const head = [h("th", "Camera"), h("th", "State"), h("th", "Rain"), h("th", "Uploads")];
  const row = (camera) =>
    h(
      "tr",
      h("td", camera.name),
      h("td", badge(camera.online ? "online" : "offline")),
      h("td", h("meter", { value: camera.rain, ariaLabel: "Rain" }), camera.rain.toFixed(2)),
      h("td", camera.uploading ? "on" : "off"),
      h("td.number", camera.fps.toFixed(1)),
      h("td.number", `${((100 * camera.dropped) / Math.max(1, camera.frames + camera.dropped)).toFixed(1)} %`),
    );
  const numbers = ["Frames a second", "Dropped"].map((name) => h("th.number", name));
  return h("div.scroll", h("table.cameras", h("thead", h("tr", head, numbers)), h("tbody", cameras.map(row))));
}

function askForPin(edge) {
  const [dialog, menu] = [$("#pin"), $("#pin select")];
  const fitting = models.filter((model) => model.base === edge.base && [null, edge.site].includes(model.site));
  const choices = fitting.map((model) => h("option", { value: model.id }, `${model.name} (${model.state})`));
  menu.replaceChildren(h("option", { value: "" }, "None: follow releases"), ...choices);
  menu.value = edge.pinned ?? "";
  $("#pin-title").textContent = `Pin ${edge.name}`;
  dialog.returnValue = "";
  dialog.onclose = () =>
    dialog.returnValue && act(() => call("POST", `edges/${edge.id}/pin`, { model: Number(menu.value) || null }));
  dialog.showModal();
}

$("#edge-filter").oninput = refresh;
$("#enrol").onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    $("#token code").textContent = (await call("POST", "tokens", { site: event.target.site.value })).token;
    $("#token").hidden = false;
  });
};
