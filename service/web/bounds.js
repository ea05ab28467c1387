// The Bounds view: CRB and CCRB against the HSI's SNR.

import { json, superseding } from "./api.js";
import { explain, inPageWords } from "./bounds-faults.js";
import { Chart } from "./chart.js";
import { byId, fillList, hint, table } from "./dom.js";
import { reportingTo } from "./errors.js";
import { number, sentence } from "./format.js";
import { navigate, onState, state } from "./state.js";

const POINTS = 8;
const BOUNDS = [
  { field: "crb", name: "CRB", meaning: "each image alone", kind: "baseline" },
  { field: "ccrb", name: "CCRB", meaning: "both coupled", kind: "ours" },
];
const form = byId("bounds-form");
const chart = new Chart(byId("bounds-chart"));
const reporting = reportingTo(byId("bounds-error"));
const fields = [...form.querySelectorAll("[name]")];
const defaults = Object.fromEntries(fields.map(({ name, value }) => [name, value]));
const nextSignal = superseding();
let asked = null; // the inputs of the newest request, as text
let redraw = null;

form.onsubmit = (event) => {
  event.preventDefault();
  asked = null; // the same inputs again are a retry
  navigate(Object.fromEntries(new FormData(form)));
  enterBounds();
  byId("bounds-progress").scrollIntoView({ block: "nearest" });
};
byId("figure").onchange = () => navigate({ figure: byId("figure").value }, { replace: true });
byId("bounds-cancel").onclick = () => {
  nextSignal();
  byId("bounds-progress").hidden = true;
  byId("compute").focus();
};
onState(enterBounds);
enterBounds();

/** Shows the bounds of the inputs in the address. */
function enterBounds() {
  const { view, params } = state();
  if (view !== "bounds") return;
  byId("figure").value = params.get("figure");
  byId("figure").value ||= "total";
  const values = fields.map(({ name }) => params.get(name) ?? defaults[name]);
  if (String(values) === asked) return redraw?.();
  asked = String(values);
  fields.forEach((field, i) => Object.assign(field, { value: values[i], ariaInvalid: null }));
  reporting(() => compute(nextSignal()));
}

async function compute(signal) {
  redraw = null;
  byId("bounds-answer").hidden = true; // it no longer belongs to the form
  byId("bounds-progress").hidden = false;
  try {
    const request = readForm();
    if (fields.some((field) => !field.validity.valid)) throw new Error("An input is not valid.");
    const body = new Blob([JSON.stringify(request)], { type: "application/json" });
    const answer = await json("bounds", { method: "POST", body, signal });
    signal.throwIfAborted();
    byId("bounds-answer").hidden = false;
    redraw = () => show(request.noise.hsi_snr_db, answer);
    redraw();
  } catch (error) {
    signal.throwIfAborted();
    const { names, message } = explain(error.message, form.elements);
    for (const name of names) form.elements[name].ariaInvalid = true;
    throw new Error(message);
  } finally {
    if (!signal.aborted) byId("bounds-progress").hidden = true;
  }
}

function readForm() {
  const { kind, ...texts } = Object.fromEntries(new FormData(form));
  const numbers = Object.entries(texts).map(([name, text]) => [name, Number(text)]);
  const { first, last, msi_snr_db, ...dimensions } = Object.fromEntries(numbers);
  const sweep = Array.from(
    { length: POINTS },
    (_, i) => first + ((last - first) * i) / (POINTS - 1),
  );
  return {
    dimensions,
    noise: { hsi_snr_db: [...new Set(sweep)], msi_snr_db },
    operators: { kind },
  };
}

function show(snrs, { points, draws, warnings }) {
  const figure = byId("figure").value;
  const bounds = BOUNDS.filter(({ field }) => figure in points[0][field]);
  const values = (field) => points.map((point) => point[field][figure]);
  chart.show({
    series: bounds.map(({ field, name, meaning, kind }) => ({
      name: `${name}: ${meaning}`,
      kind,
      points: values(field).map((value, i) => [snrs[i], value > 0 ? value : null]),
    })),
    xLabel: "SNR of the HSI (dB)",
    yLabel: "Total squared error",
    log: true,
    empty: "There is no bound to plot.",
  });
  const reasons = bounds.flatMap(({ field, name }) => {
    const texts = new Set(points.flatMap((point) => point.reasons[`${field}.${figure}`] ?? []));
    return [...texts].map((text) => `No ${name}: ${inPageWords(text)}`);
  });
  fillList(byId("bounds-notes"), [...reasons, ...warnings.map((w) => w.message)].map(sentence));
  const rows = bounds.map(({ field, name }) => [
    name,
    ...values(field).map((value) => number(value)),
  ]);
  byId("bounds-table").replaceChildren(
    table("", ["SNR (dB)", ...snrs.map((snr) => String(+snr.toFixed(1)))], rows),
    hint(`Each figure is the median of ${draws} draws of random factors.`),
  );
}
