// Logging in, choosing the view, and keeping it fresh.

import { act, call, refresh } from "./api.js";
import { showEdges } from "./edges.js";
import { showJobs } from "./jobs.js";
import { showModels } from "./models.js";
import { $ } from "./page.js";
import { showSamples } from "./samples.js";

const VIEWS = { edges: showEdges, samples: showSamples, jobs: showJobs, models: showModels };
const POLL_MS = 3000;

let timer;
let latest = 0;

function choose(view) {
  $("#login").hidden = view !== "login";
  $("nav").hidden = view === "login";
  for (const name in VIEWS) {
    $(`#${name}-view`).hidden = name !== view;
    $(`nav a[href="#${name}"]`).ariaCurrent = name === view ? "page" : null;
  }
}

async function update() {
  clearTimeout(timer);
  const turn = ++latest;
  const view = Object.keys(VIEWS).find((name) => `#${name}` === location.hash) ?? "edges";
  try {
    const state = await call("GET", "overview");
    if (turn !== latest) return;
    await VIEWS[view](state);
    if (turn !== latest) return;
    choose(view);
    $("#offline").hidden = true;
  } catch (error) {
    if (turn !== latest) return;
    $("#offline").hidden = error.status === 401;
    if (error.status === 401) return choose("login");
  }
  if (!document.hidden) timer = setTimeout(update, POLL_MS);
}

$("#login").onsubmit = (event) => {
  event.preventDefault();
  const password = event.target.password.value;
  event.target.reset();
  act(() => call("POST", "login", { password }));
};
$("#logout").onclick = () => act(() => call("POST", "logout").then(() => location.reload()));

addEventListener("refresh", update);
addEventListener("hashchange", () => act(() => {}));
addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
