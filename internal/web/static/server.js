// Requests, whose errors are in words for a reviewer, and what a tab remembers.

const unreachable = () => Object.assign(new Error("emend cannot be reached. Check your connection, and that it is running"), { cut: true });
const signedOut = "your session has ended. Sign in again in another tab, and your edits stay here";

// post sends JSON text. It throws the server's message, with the rest of its answer.
export async function post(url, body, options) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body, ...options };
  const response = await fetch(url, request).catch(() => Promise.reject(unreachable()));
  const answer = await response.json().catch(() => Promise.reject(unreachable()));
  if (!response.ok) throw Object.assign(new Error(response.status === 401 ? signedOut : answer.error), answer);
  return answer;
}

// load returns another page of this site, parsed and inert.
export const load = (url) => new Promise((resolve, reject) => {
  const request = Object.assign(new XMLHttpRequest(), { responseType: "document", onerror: () => reject(unreachable()) });
  request.onload = () => {
    if (request.status === 200 && request.response) return resolve(request.response);
    const notice = request.status === 401 ? signedOut : request.response?.querySelector("main .sentence")?.textContent.slice(0, -1);
    reject(notice ? new Error(notice) : unreachable());
  };
  request.open("GET", url);
  request.send();
});

// sending holds the decisions and undos that the server has yet to answer for.
export const sending = new Set();

export function track(request) {
  const tracked = request.finally(() => sending.delete(tracked));
  sending.add(tracked);
  return tracked;
}

// saved lasts as long as the tab. set reports whether there was room.
export const saved = {
  get: (name) => JSON.parse(sessionStorage.getItem(name)),
  set(name, value) {
    try {
      if (value === undefined) sessionStorage.removeItem(name);
      else sessionStorage.setItem(name, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  },
};
