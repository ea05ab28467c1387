// The choice of the MSI's sensor, and of its bands in order.

import { json } from "./api.js";
import { byId, html } from "./dom.js";

const select = byId("sensor");
let presets = null;
let chosen = [];

const offeredBands = () => presets?.get(select.value)?.bands ?? [];

export async function loadSensors() {
  if (presets) return;
  const { sensors } = await json("sensors");
  const all = await Promise.all(sensors.map((name) => json(`sensors/${name}`)));
  presets = new Map(all.map((sensor) => [sensor.name, sensor]));
  select.replaceChildren(
    select.options[0],
    ...all.map(({ title, name }) => new Option(title, name)),
  );
}

/** The spec's msi.response, for the chosen sensor. */
export function response() {
  if (!chosen.length) throw new Error("Tick the sensor's bands that the MSI holds, in its order.");
  return { sensor: select.value, bands: chosen };
}

export function setResponse({ sensor = "", bands = [] }) {
  select.value = sensor;
  chosen = bands;
  byId("band-fields").hidden = !sensor;
  byId("bands").replaceChildren(...offeredBands().map(chip));
  showOrder();
}

/** The band that a file is named for, as in T33UUU_B04_10m.jp2. */
function bandOf({ name }) {
  const words = name.toUpperCase().split(/[^A-Z0-9]+/);
  return words.map((word) => word.replace(/^B0/, "B")).findLast((word) => /^B\d+A?$/.test(word));
}

export function areDistinctBands(files) {
  const bands = files.map(bandOf);
  return bands.every(Boolean) && new Set(bands).size === bands.length;
}

/** Ticks the bands, if each file is named for one. A file that is gone takes its tick along. */
export function guessBands(files, gone = []) {
  const names = offeredBands().map((band) => band.name);
  const guesses = files.map(bandOf);
  const kept = chosen.filter((name) => !gone.map(bandOf).includes(name));
  const known = files.length && guesses.every((name) => names.includes(name));
  setResponse({ sensor: select.value, bands: known ? guesses : kept });
}

function chip({ name, center_nm }) {
  const title = `${name}, ${Math.round(center_nm)} nm`;
  const box = html("input", { type: "checkbox", checked: chosen.includes(name), title });
  box.onchange = () => {
    chosen = box.checked ? [...chosen, name] : chosen.filter((other) => other !== name);
    showOrder();
  };
  return html("label", {}, box, name);
}

function showOrder() {
  byId("band-order").textContent = chosen.length ? `Order: ${chosen.join(", ")}` : "None yet.";
}
