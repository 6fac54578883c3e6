// Calls the service. The token travels in a header and never in a cookie, so no
// other site can make a request with it.

const tokenKey = "interlock-token";

export const savedToken = () => sessionStorage.getItem(tokenKey);
export const saveToken = (token) => sessionStorage.setItem(tokenKey, token);
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

// A Failure has the status 0 if no answer came.
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A number that would not be written back digit for digit keeps its source text.
const keepDigits = (_, value, { source }) =>
  typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value;

let clockSkew = 0;

// now is the time by the service's clock, which is the one that expires requests.
export const now = () => Date.now() + clockSkew;

const describeUnexpected = ({ status }) => `The service, or a proxy in front of it, sent an unexpected response with status ${status}.`;

async function send(method, path, body, token) {
  let response, text;
  try {
    response = await fetch(path, {
      method,
      body,
      headers: { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": "application/json" }) },
      cache: "no-store",
      signal: AbortSignal.timeout(10_000),
    });
    text = await response.text();
  } catch {
    throw new Failure(0, "The service cannot be reached.");
  }
  // The Date header has whole seconds; following small changes would make countdowns stutter.
  const skew = Date.parse(response.headers.get("Date")) - Date.now();
  if (Math.abs(skew - clockSkew) > 3000) clockSkew = skew;

  let answer;
  try {
    answer = JSON.parse(text, keepDigits);
  } catch {
    throw new Failure(response.status, describeUnexpected(response));
  }
  if (!response.ok) throw new Failure(response.status, answer?.message ?? describeUnexpected(response));
  return answer;
}

export const get = (path, token = savedToken()) => send("GET", path, undefined, token);
export const post = (path, json) => send("POST", path, json, savedToken());

// getAllPages follows a list's cursor, and returns the items in the member listName of every page.
export async function getAllPages(path, listName, parameters = {}) {
  const query = new URLSearchParams({ ...parameters, limit: 1000 });
  const items = [];
  for (;;) {
    const page = await get(`${path}?${query}`);
    items.push(...(page[listName] ?? []));
    if (!page.next) return items;
    query.set("cursor", page.next);
  }
}
