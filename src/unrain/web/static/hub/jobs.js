// Training jobs.

import { act, call, callButton } from "./api.js";
import { $, badge, count, date, facts, h, list, notice, siteMenu } from "./page.js";

const TONES = { failed: "bad", refused: "warn" };

export function showJobs(state) {
  siteMenu($("#job-site"), state.sites, "All sites, pooled");
  const names = new Map(state.models.map((model) => [model.id, model.name]));
  list($("#job-list"), state.jobs.map((job) => ({ ...job, made: names.get(job.model) })), drawJob);
}

function drawJob(job) {
  const running = job.state === "running";
  return h(
    "article.card.stack",
    h(
      "div.row",
      h("h2", `Job ${job.id}: ${job.site ?? "all sites"}`),
      badge(job.stalled ? "stalled" : job.state),
      job.made && h("a.push", { href: "#models" }, job.made),
      !job.finished && callButton(".danger.push", "Cancel", "POST", `jobs/${job.id}/cancel`, "Cancel this job?"),
    ),
    facts(
      `Improves ${job.base}`,
      `queued ${date(job.created)}`,
      job.finished && `ended ${date(job.finished)}`,
      job.worker ? `worker ${job.worker}` : !job.finished && "waits for a worker",
      job.attempts > 1 && count(job.attempts, "attempt"),
      running && `${job.detail}, ${Math.round(100 * job.progress)} %`,
    ),
    running ? h("progress", { value: job.progress, ariaLabel: "Progress" }) : notice(TONES[job.state] ?? "info", job.detail),
  );
}

$("#train").onclick = () => act(() => call("POST", "jobs", { site: $("#job-site").value || null }));
