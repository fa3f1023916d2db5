// Calls to the hub.

import { $, h } from "./page.js";

export async function call(method, path, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options);
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

export const refresh = () => dispatchEvent(new Event("refresh"));

/** Do what the operator asked for, and show its outcome or why it failed. */
export async function act(action) {
  $("#problem").hidden = true;
  try {
    await action();
  } catch (error) {
    $("#problem").textContent = error.message;
    $("#problem").hidden = false;
  }
  refresh();
}

/** A button that makes one call, after a question if one is given. */
export function callButton(style, label, method, path, question) {
  const onclick = () => (!question || confirm(question)) && act(() => call(method, path));
  return h(`button.small${style}`, { onclick }, label);
}
