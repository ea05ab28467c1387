// A drop zone, with the list of the files that it holds.

import { byId, choiceIn, html } from "./dom.js";
import { bytes } from "./format.js";

const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });
const named = ([{ name }, ...more]) => (more.length ? `${name} and ${more.length} more` : name);

/** Gives "replace", "add" or "". */
function ask(held, chosen) {
  byId("files-title").textContent = `Replace ${named(held)} with ${named(chosen)}?`;
  return choiceIn(byId("files-dialog"));
}

export class FileZone {
  files = [];

  /**
   * `root` is empty, and has the zone's words in `data-title` and `data-hint`.
   * `beforeAdd` is called before the user's additions, and `onChange` after any change of theirs,
   * with the files that went. `belong` says whether files may be joined with no question.
   */
  constructor(root, { beforeAdd, onChange, belong }) {
    this.input = html("input", { type: "file", multiple: true });
    this.list = html("ol");
    const words = [html("strong", {}, root.dataset.title), html("span", {}, root.dataset.hint)];
    const zone = html("label", { className: "drop" }, this.input, ...words);
    root.append(zone, this.list);
    this.onChange = onChange;
    const add = async (chosen) => {
      if (!chosen.length) return;
      beforeAdd?.();
      const others = this.files.filter(({ name }) => !chosen.some((file) => file.name === name));
      const joined = [...others, ...chosen.sort(byName)];
      const answer = !others.length || belong?.(joined) ? "add" : await ask(others, chosen);
      if (answer) this.#change(answer === "add" ? joined : chosen);
    };
    this.input.onchange = () => {
      add([...this.input.files]);
      this.input.value = "";
    };
    root.ondragover = (event) => {
      event.preventDefault();
      zone.classList.add("over");
    };
    root.ondragleave = () => zone.classList.remove("over");
    root.ondrop = (event) => {
      event.preventDefault();
      zone.classList.remove("over");
      add([...event.dataTransfer.files]);
    };
  }

  set(files) {
    this.files = files;
    this.list.replaceChildren(...files.map((file) => this.#row(file)));
  }

  #change(files) {
    const gone = this.files.filter((file) => !files.includes(file));
    this.set(files);
    this.onChange(gone);
  }

  #row(file) {
    const onclick = () => {
      this.#change(this.files.filter((other) => other !== file));
      this.input.focus();
    };
    return html(
      "li",
      {},
      html("span", { className: "name" }, file.name),
      html("span", { className: "hint" }, bytes(file.size)),
      html("button", { type: "button", ariaLabel: `Remove ${file.name}`, onclick }, "×"),
    );
  }
}
