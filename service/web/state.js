// The page's state, which lives in the address: #view?name=value.

const listeners = [];

export function state() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view: view === "bounds" ? view : "fuse", params: new URLSearchParams(query) };
}

/** Merges changes in: null or "" removes a name. */
export function navigate(changes, { replace = false } = {}) {
  const { view, params } = state();
  for (const [name, value] of Object.entries(changes)) {
    if ((value ?? "") === "") params.delete(name);
    else params.set(name, value);
  }
  const query = String(params).replaceAll("%2C", ",");
  const hash = `#${view}${query && "?"}${query}`;
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  announce();
}

/** The listener gets the state after every change, whether by `navigate`, a link or Back. */
export function onState(listener) {
  listeners.push(listener);
}

function announce() {
  for (const listener of listeners) listener(state());
}

window.addEventListener("hashchange", announce);
