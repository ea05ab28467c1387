// Shows the view that the address names.

import "./bounds.js";
import { byId } from "./dom.js";
import "./fuse.js";
import { onState, state } from "./state.js";

function showView({ view: current }) {
  for (const view of ["fuse", "bounds"]) {
    const link = document.querySelector(`nav [href^="#${view}"]`);
    byId(`${view}-view`).hidden = view !== current;
    link.ariaCurrent = view === current ? "page" : null;
    // A view's link leads back to where it was left.
    if (location.hash.startsWith(`#${view}`)) link.setAttribute("href", location.hash);
  }
}

onState(showView);
showView(state());
