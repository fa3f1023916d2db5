// The service's page: takes photos, asks the server for each result, and shows it.

import { Viewer } from "./viewer.js";

const $ = (id) => document.getElementById(id);
const viewer = new Viewer($("viewer"), $("divider"), (scale) => {
  $("zoom-fit").textContent = `${Math.round(scale * 100)}%`;
});

let offer; // What GET v1/models said.
let current; // The chosen photo: { file, button }.
let result; // Its pictures as object URLs, and the name to save under.
let request = new AbortController();

function complain(text) {
  $("problem").textContent = text ?? "";
  $("problem").hidden = !text;
}

/** Fetch with the token, waiting whenever the server is busy. */
async function call(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.ok) return response;
  if (response.status === 503 && response.headers.has("Retry-After")) {
    $("status").textContent = "The server is busy. Waiting for a turn…";
    await new Promise((resume) => setTimeout(resume, 1000 * response.headers.get("Retry-After")));
    return call(path, options);
  }
  if (response.status === 401) {
    $("login").hidden = false;
    $("token").focus();
    throw new Error(token ? "That is not this server's token." : "");
  }
  throw new Error((await response.json().catch(() => null))?.detail ?? `the server answered ${response.status}`);
}

const explain = (error) => (error instanceof TypeError ? "the server cannot be reached" : error.message);

async function start() {
  try {
    offer = await (await call("v1/models")).json();
  } catch (error) {
    return complain(explain(error));
  }
  $("login").hidden = true;
  $("model").replaceChildren(...offer.models.map(({ name }) => new Option(name, name, false, name === offer.default)));
  $("limits").textContent = `, up to ${offer.max_bytes / 1e6} MB and ${offer.max_pixels / 1e6} megapixels`;
  choose(current);
}

function add(files) {
  if (!offer || !files.length) return;
  const photos = [...files].map((file) => {
    const photo = { file, button: document.createElement("button") };
    photo.button.textContent = photo.button.title = file.name;
    photo.button.onclick = () => choose(photo);
    $("photos").append(photo.button);
    return photo;
  });
  choose(photos[0]);
  photos[0].button.focus({ preventScroll: true });
}

function choose(photo) {
  current = photo;
  for (const button of $("photos").children) button.setAttribute("aria-pressed", button === photo?.button);
  $("welcome").hidden = Boolean(photo);
  $("workbench").hidden = !photo;
  show(undefined);
  derain();
}

function describeSettings() {
  $("summary").textContent = offer.models.find(({ name }) => name === $("model").value).card.summary ?? "";
  $("percent").textContent = `${Math.round($("strength").value * 100)}%`;
}

async function derain() {
  request.abort();
  request = new AbortController();
  const { signal } = request;
  complain();
  describeSettings();
  if (!current) return;
  const { file } = current;
  const started = performance.now();
  $("viewer").ariaBusy = $("download").disabled = true;
  $("status").textContent = `Removing the rain from ${file.name}…`;
  try {
    if (file.size > offer.max_bytes) throw new Error(`it is over the limit of ${offer.max_bytes / 1e6} MB`);
    const settings = new URLSearchParams({ model: $("model").value, strength: $("strength").value });
    const parts = await (await call(`v1/compare?${settings}`, { method: "POST", body: file, signal })).formData();
    signal.throwIfAborted();
    const pictures = { before: file, after: parts.get("result"), ...Object.fromEntries(parts) };
    const urls = Object.fromEntries(Object.entries(pictures).map(([name, blob]) => [name, URL.createObjectURL(blob)]));
    show({ urls, name: savedName(file.name, pictures.result) });
    await $("before").decode();
    const { naturalWidth: width, naturalHeight: height } = $("before");
    viewer.show(width, height);
    $("viewer").classList.remove("blank");
    $("status").textContent = `${file.name}: ${width} × ${height}, done in ${((performance.now() - started) / 1000).toFixed(1)} s`;
  } catch (error) {
    if (signal.aborted) return;
    complain(`${file.name}: ${explain(error)}`);
    $("status").textContent = "";
    show(undefined);
  }
  $("viewer").ariaBusy = false;
  $("download").disabled = !result;
}

/** `a.JPG` is saved as `a.unrain.JPG`. Where the format changes, so does the extension. */
function savedName(name, picture) {
  const [, stem, extension] = name.match(/^(.+?)(\.[^.]*)?$/s);
  const fits = extension && picture.type === current.file.type;
  return `${stem}.unrain${fits ? extension : picture.name.slice(picture.name.lastIndexOf("."))}`;
}

function show(next) {
  Object.values(result?.urls ?? {}).forEach(URL.revokeObjectURL);
  result = next;
  if (!result) return $("viewer").classList.add("blank");
  $("before").src = result.urls.before;
  showRightSide();
}

function showRightSide() {
  const mask = $("mask").ariaPressed === "true";
  $("shown").textContent = mask ? "Rain" : "After";
  if (result) $("after").src = mask ? result.urls.mask : result.urls.after;
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  start();
};
$("choose").onclick = $("add").onclick = () => $("files").click();
$("files").onchange = () => {
  add($("files").files);
  $("files").value = "";
};
$("remove").onclick = () => {
  const neighbour = current.button.nextElementSibling ?? current.button.previousElementSibling;
  current.button.remove();
  if (neighbour) return neighbour.click();
  choose(undefined);
  $("choose").focus();
};
$("model").onchange = $("strength").onchange = derain;
$("strength").oninput = describeSettings;
$("mask").onclick = () => {
  $("mask").ariaPressed = $("mask").ariaPressed !== "true";
  showRightSide();
};
$("zoom-in").onclick = () => viewer.zoomIn();
$("zoom-out").onclick = () => viewer.zoomOut();
$("zoom-fit").onclick = () => viewer.toggleFit();
$("download").onclick = () => Object.assign(document.createElement("a"), { href: result.urls.result, download: result.name }).click();

document.addEventListener("paste", (event) => add(event.clipboardData.files));
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") add(event.dataTransfer.files);
  });
}

start();
