// The kill switch. Stopping and resuming both ask first.

import { get, post } from "./api.js";
import { byID, draw, el, fill } from "./dom.js";
import { requestRefresh } from "./report-controls.js";
import { listNames } from "./report-format.js";
import { StopTargets } from "./stop-targets.js";

const maxListedAgents = 20;
const targets = {
  agent: new StopTargets("agent", byID("stop-agent"), ask),
  tenant: new StopTargets("tenant", byID("stop-tenant-id"), ask),
};
let hasTenant = false;
let tenantAgents; // the first page of the agents of the approver's tenant
let allLabel = "all agents";
let allStopped = false;
let changes = 0; // tells a poll that a change overtook it

// limitToTenant shows only the switch of the approver's own tenant.
export function limitToTenant(tenant) {
  hasTenant = true;
  allLabel = `all agents of ${tenant}`;
  fill(byID("all-title"), "All agents of ", el("bdi", tenant));
  byID("agent-switch").hidden = byID("tenant-switch").hidden = true;
}

// resetStopTargets makes the next refreshStopTargets fetch the known agents and tenants.
export function resetStopTargets() {
  tenantAgents = undefined;
  targets.agent.invalidate();
  targets.tenant.invalidate();
}

// refreshStopTargets lists the known agents and tenants. A tenant's approver cannot stop one agent, and gets only their names.
export async function refreshStopTargets() {
  if (!hasTenant) return Promise.all([targets.agent.refresh(), targets.tenant.refresh()]);
  tenantAgents ??= await get(`v1/agents?limit=${maxListedAgents}`);
  draw(byID("tenant-agents"), tenantAgents, ({ agents, next }) =>
    agents.length > 0 && ["Known agents: ", listNames(agents.map(({ id }) => id)), next && ", and more"]);
}

// fetchRemainingPages adds the later pages of stopped agents and tenants to state, which is the first.
async function fetchRemainingPages(state) {
  let { next } = state;
  while (next) {
    const page = await get(`v1/stop?${new URLSearchParams({ cursor: next })}`);
    state.agents.push(...page.agents);
    state.tenants = [...(state.tenants ?? []), ...(page.tenants ?? [])];
    next = page.next;
  }
  return state;
}

function show({ all, agents, tenants }) {
  const someStopped = agents?.length || tenants?.length;
  allStopped = all;
  const state = all ? ["deny", "Stopped"] : someStopped ? ["ask", "Some stopped"] : ["allow", "Running"];
  draw(byID("all-state"), state, ([tone, text]) => el(`span.pill.${tone}`, text));
  draw(byID("stop-all"), all ? "Resume all" : "Stop all");
  targets.agent.setStopped(agents ?? []);
  targets.tenant.setStopped(tenants ?? []);
  const isStoppedByOperator = hasTenant && all && !tenants?.length;
  byID("stop-all").ariaDisabled = isStoppedByOperator ? "true" : null;
  draw(byID("all-note"), isStoppedByOperator ? "An operator has stopped all agents, and only an operator can resume them." : "");
  byID("stop-all").className = all ? "primary" : "danger";
  byID("stop-light").className = all || someStopped ? "on" : "";
}

function effect(verb, { all }) {
  if (verb === "stop") return "Every further action is denied until someone resumes.";
  if (all) return "Agents that were stopped one by one stay stopped.";
  return allStopped ? "It stays stopped while all agents are." : "Its calls are judged by the policy again.";
}

function ask(verb, target) {
  const label = verb === "stop" ? "Stop" : "Resume";
  fill(byID("confirm-title"), `${label} `, el("bdi", target.agent ?? (target.tenant ? `tenant ${target.tenant}` : allLabel)), "?");
  fill(byID("confirm-effect"), effect(verb, target));
  fill(byID("confirm-error"));
  const yes = fill(byID("confirm-yes"), label);
  yes.className = verb === "stop" ? "primary danger" : "primary";
  yes.onclick = async () => {
    try {
      const state = await fetchRemainingPages(await post(`v1/${verb}`, JSON.stringify(target)));
      show(state);
      fill(byID("stop-warning"), state.warning ?? "");
      changes++;
      if (verb === "stop" && target.agent) byID("stop-one").reset();
      if (verb === "stop" && target.tenant) byID("stop-tenant").reset();
      byID("confirm").close();
      const [[kind, id]] = Object.entries(target);
      targets[kind]?.focusTarget(id);
      requestRefresh();
    } catch (error) {
      fill(byID("confirm-error"), `The ${verb === "stop" ? "stop" : "resumption"} is not confirmed. ${error.message}`);
    }
  };
  byID("confirm").showModal();
}

export async function refreshStop() {
  const before = changes;
  const state = await fetchRemainingPages(await get("v1/stop"));
  if (changes === before) show(state);
}

byID("confirm-no").addEventListener("click", () => byID("confirm").close());
byID("stop-all").addEventListener("click", ({ currentTarget }) => {
  if (currentTarget.ariaDisabled !== "true") ask(allStopped ? "resume" : "stop", { all: true });
});
byID("stop-one").addEventListener("submit", (event) => {
  event.preventDefault();
  const agent = byID("stop-agent").value.trim();
  if (agent) ask("stop", { agent });
});
byID("stop-tenant").addEventListener("submit", (event) => {
  event.preventDefault();
  const tenant = byID("stop-tenant-id").value.trim();
  if (tenant) ask("stop", { tenant });
});
