// Building the page. Strings always become text, never markup.

export const byId = (id) => document.getElementById(id);

export function html(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const hint = (text) => html("p", { className: "hint" }, text);

/** The first cell of each row is its heading. */
export function table(caption, headings, rows) {
  const row = ([name, ...cells]) =>
    html("tr", {}, html("th", { scope: "row" }, name), ...cells.map((c) => html("td", {}, c)));
  const head = html("tr", {}, ...headings.map((name) => html("th", { scope: "col" }, name)));
  const parts = [html("thead", {}, head), html("tbody", {}, ...rows.map(row))];
  if (caption) parts.unshift(html("caption", {}, caption));
  return html("div", { className: "scroll" }, html("table", {}, ...parts));
}

export function fillList(list, texts) {
  list.replaceChildren(...texts.map((text) => html("li", {}, text)));
}

/** Opens a dialog, and gives the value of the button that closes it, or "". */
export function choiceIn(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
