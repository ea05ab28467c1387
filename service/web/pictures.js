// The two pictures. They are fetched, since an image's own request could not carry the key.

import { blob, superseding } from "./api.js";
import { counterpart } from "./counterpart.js";
import { byId } from "./dom.js";
import { number } from "./format.js";

const nextSignal = superseding();

function fill(image, content) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(content);
}

export async function showPictures(scene, { start, size, compare, bands, layer }) {
  const signal = nextSignal();
  const part = { row: start[0], column: start[1], rows: size[0], columns: size[1] };
  const colours = bands?.split(",");
  const valid =
    colours?.length === 3 && colours.every((n) => /^[1-9]\d*$/.test(n) && n <= scene.bands);
  const load = (query) =>
    blob(`jobs/${scene.id}/rgb.png`, {
      query: { ...part, ...(valid && { bands }), ...query },
      signal,
    });
  const errors = layer === "uncertainty" && scene.uncertain;
  const [after, before] = await Promise.all([
    load({ image: errors ? "uncertainty" : "fused" }),
    counterpart(scene, compare, load),
  ]);
  fill(byId("after"), after);
  fill(byId("before"), before?.content ?? after);
  byId("after").alt = byId("after-name").textContent = errors ? "Uncertainty" : "Result";
  byId("before").alt = byId("before-name").textContent = before?.name ?? "";
  byId("swipe").classList.toggle("alone", !before);
  byId("swipe").style.setProperty("--aspect", size[1] / size[0]);
  byId("no-compare").hidden = !compare || before?.kind === "compare";
  byId("scale").hidden = !errors;
  if (errors) byId("scale-top").textContent = number(2 * scene.report.metrics.expected.rmse);
  const gone = !before || before.kind === "coarse";
  byId("inputs").hidden = !gone;
  if (gone && byId("preview").dataset.job !== scene.id) {
    URL.revokeObjectURL(byId("preview").src);
    byId("preview").removeAttribute("src");
    delete byId("preview").dataset.job; // the request may be aborted
    fill(byId("preview"), await blob(`jobs/${scene.id}/preview.png`, { signal }));
    byId("preview").dataset.job = scene.id;
  }
}
