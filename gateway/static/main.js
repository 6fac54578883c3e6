// Signs in, switches between views, and keeps them up to date.

import { forgetToken, get, savedToken, saveToken } from "./api.js";
import { clearFinished, refreshApprovals } from "./approvals.js";
import { refreshBudgets, resetBudgets } from "./budgets.js";
import { refreshDecisions, resetDecisions } from "./decisions.js";
import { byID, draw, el } from "./dom.js";
import { refreshHistory, resetHistory } from "./history.js";
import { refreshLinkedRequest, setLinkedRequest } from "./linked-request.js";
import { clearRevoked, refreshRemembered } from "./remembered.js";
import { enableShortcuts } from "./shortcuts.js";
import { limitToTenant, refreshStop, refreshStopTargets, resetStopTargets } from "./stop.js";

const pollInterval = 1000;
// The reports cost the service more to list, so they are read less often.
const reportInterval = 5000;
const noticeKey = "interlock-notice";
const views = ["approvals", "request", "remembered", "history", "decisions", "budgets", "stop"];
const parentViews = { request: "approvals", remembered: "approvals" };
const reports = {
  approvals: refreshRemembered, // for the count in its link
  remembered: refreshRemembered,
  history: refreshHistory,
  decisions: refreshDecisions,
  budgets: refreshBudgets,
  stop: refreshStopTargets,
};

let view;
const troubles = new Map();

// Loading the page anew leaves nothing of what the approver saw.
function signOut(notice = "") {
  if (!savedToken()) return; // every poll in flight finds the token gone
  forgetToken();
  sessionStorage.setItem(noticeKey, notice);
  location.reload();
}

function report(source, error) {
  if (error?.status === 401) return signOut("Your token is no longer valid. Sign in again.");
  troubles.set(source, error);
  const [first] = [...troubles.values()].filter(Boolean);
  draw(byID("trouble"), first?.message ?? "", (message) => message && [
    el("strong", first.status === 0 ? "Offline" : "Could not update"),
    `${message} What you see may be out of date. Trying again…`,
  ]);
}

const attempt = (source, refresh) => refresh().then(() => report(source), (error) => report(source, error));

async function poll(task, interval) {
  await task();
  setTimeout(poll, interval, task, interval);
}

const refreshReport = () => attempt("report", async () => document.hidden || reports[view]?.());

function showView() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  view = views.find((name) => parameters.has(name)) ?? views[0];
  for (const name of views) byID(`view-${name}`).hidden = name !== view;
  for (const tab of byID("tabs").children) tab.ariaCurrent = tab.hash === `#${parentViews[view] ?? view}` ? "page" : null;
  clearFinished();
  clearRevoked();
  resetHistory();
  resetDecisions();
  resetBudgets();
  resetStopTargets();
  setLinkedRequest(parameters.get("request"));
  attempt("request", refreshLinkedRequest);
  refreshReport();
}

function start({ name, tenant }) {
  draw(byID("approver"), tenant ? `${name} · ${tenant}` : name);
  if (tenant) limitToTenant(tenant);
  document.body.classList.toggle("single-tenant", Boolean(tenant));
  byID("sign-in").hidden = true;
  byID("tabs").hidden = byID("account").hidden = false;
  showView();
  addEventListener("hashchange", showView);
  enableShortcuts();
  byID("view-history").addEventListener("querychange", refreshReport);
  byID("sign-out").addEventListener("click", () => signOut());
  addEventListener("reportchange", refreshReport);
  poll(() => attempt("approvals", refreshApprovals), pollInterval);
  setTimeout(poll, pollInterval, () => attempt("request", refreshLinkedRequest), pollInterval);
  poll(() => attempt("stop", refreshStop), pollInterval);
  setTimeout(poll, reportInterval, refreshReport, reportInterval);
}

async function fetchApprover(token) {
  if (!JSON.rawJSON) throw new Error("This browser would round long numbers in a call’s arguments. Use a newer one.");
  if (!/^[!-~]+$/.test(token)) throw new Error("That is not a token: it has spaces or unusual characters.");
  const { name, role, tenant } = await get("v1/whoami", token);
  if (role !== "approver") {
    throw new Error(`That token belongs to the agent ${name}, and an agent can never approve. Use an approver’s token.`);
  }
  return { name, tenant };
}

function askForToken(notice) {
  draw(byID("sign-in-error"), notice);
  byID("sign-in").hidden = false;
  byID("token").focus();
}

let signingIn = false;

async function signIn(token) {
  if (signingIn) return;
  signingIn = true;
  try {
    const approver = await fetchApprover(token);
    saveToken(token);
    byID("token").value = "";
    start(approver);
  } catch (error) {
    signingIn = false;
    if (error.status === 401) forgetToken();
    askForToken(error.status === 401 ? "The service does not know that token. It may have been revoked." : error.message);
  }
}

byID("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(byID("token").value.trim());
});

if (savedToken()) signIn(savedToken());
else askForToken(sessionStorage.getItem(noticeKey) ?? "");
sessionStorage.removeItem(noticeKey);
