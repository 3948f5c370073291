// The component table: filters, a row's details, and review from the keyboard.
const data = JSON.parse(document.getElementById("data").textContent);
(() => {
  const byId = (id) => document.getElementById(id);
  const table = byId("component-table");
  const rows = [...table.tBodies[0].rows];
  const WORDS = { noise: "noise", rsn: "normal", soz: "epileptic" };
  const KEYS = { n: "noise", r: "rsn", e: "soz", s: "soz" };
  const touched = new Set(); // the methods whose labels were changed
  const stored = new Set(table.querySelectorAll("td[data-label]:not([data-label=''])")); // labelled in an earlier review
  let current = null;
  let unsaved = false;

  const judged = (row) => row.querySelector(`td[data-method="${byId("review-method").value}"]`);
  const labelOf = (cell) => cell.dataset.label || cell.dataset.automatic;

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function refresh() {
    const words = byId("filter-text").value.toLowerCase().split(/\s+/);
    const wanted = byId("filter-class").value;
    const feature = byId("feature").value;
    const heading = byId("feature-heading").querySelector("button");
    Object.assign(heading, { textContent: feature, title: data.features[feature] });
    let changed = 0;
    for (const row of rows) {
      const cell = judged(row);
      const text = `${row.id} ${row.cells[1].textContent} ${row.cells[2].textContent}`.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word)) || (wanted !== "" && (!cell || labelOf(cell) !== wanted));
      row.querySelector(".feature").textContent = data.rows[row.dataset.index].features[feature] ?? "";
      const label = cell?.dataset.label;
      const tags = label ? [make("span", { className: `tag ${label}` }, WORDS[label])] : [];
      row.querySelector(".label").replaceChildren(...tags);
      changed += tags.length;
    }
    if (current?.hidden) table.querySelector("tr.detail")?.remove();
    byId("review-status").textContent = `${rows.filter((row) => !row.hidden).length} shown, ${changed} relabelled`;
  }

  function chart(title, values, end, unit) {
    const low = Math.min(...values);
    const span = Math.max(...values) - low || 1;
    const points = values.map((y, i) => `${(600 * i) / (values.length - 1)},${80 - (80 * (y - low)) / span}`);
    const figure = make("figure", { className: "chart" }, make("figcaption", {}, title));
    figure.insertAdjacentHTML("beforeend", `<svg viewBox="-10 -5 620 105"><path class="axis" d="M0 0V80H600"/>
      <polyline points="${points.join(" ")}"/><text y="96">0</text>
      <text x="600" y="96" text-anchor="end">${end.toFixed(2)} ${unit}</text></svg>`);
    return figure;
  }

  function power(series) {
    return Array.from({ length: Math.floor(series.length / 2) + 1 }, (_, k) => {
      const part = (wave) => series.reduce((sum, y, t) => sum + y * wave((2 * Math.PI * k * t) / series.length), 0);
      return part(Math.cos) ** 2 + part(Math.sin) ** 2;
    });
  }

  function details(row) {
    const { series, step_s, features } = data.rows[row.dataset.index];
    const values = [...Int8Array.from(atob(series), (letter) => letter.charCodeAt(0))];
    const charts = make("div", { className: "pair" },
      chart("Time course", values, (values.length * step_s) / 60, "min"),
      chart("Spectrum", power(values), 0.5 / step_s, "Hz"));
    const list = Object.entries(features).map(([name, value]) =>
      make("div", {}, make("dt", { title: data.features[name] }, name), make("dd", {}, String(value))));
    const buttons = Object.entries(WORDS).map(([label, word]) =>
      make("button", { onclick: () => relabel(label), disabled: !judged(row) }, `Label as ${word}`));
    const cell = make("td", { colSpan: row.cells.length },
      charts, make("dl", {}, ...list), make("div", { className: "controls" }, ...buttons));
    return make("tr", { className: "detail" }, cell);
  }

  function pick(row) {
    table.querySelector("tr.detail")?.remove();
    current?.classList.remove("current");
    current = row;
    row.classList.add("current");
    row.after(details(row));
    row.focus({ preventScroll: true });
    row.nextElementSibling.scrollIntoView({ block: "nearest" });
    row.scrollIntoView({ block: "nearest" });
  }

  // Whether a row can be seen: not filtered out, off the screen, or under the headings.
  function inSight(row) {
    const { top, bottom } = row.getBoundingClientRect();
    const covered = Math.max(table.tHead.rows[0].cells[0].getBoundingClientRect().bottom, 0);
    return !row.hidden && bottom > covered + 20 && top < innerHeight - 20;
  }

  function relabel(label) {
    const cell = current && judged(current);
    if (!cell) return;
    cell.dataset.label = label ?? "";
    touched.add(cell.dataset.method);
    unsaved = true;
    remember();
    refresh();
  }

  // The labels as the table that --labels takes.
  function asTable() {
    const lines = [["run", "component", "label", "decomposition", "method", "automatic", "reviewed"]];
    for (const row of rows) {
      const { run, component, decomposition } = data.rows[row.dataset.index];
      for (const cell of row.querySelectorAll("td[data-method]")) {
        const { method, automatic, label } = cell.dataset;
        if (cell !== judged(row) && !touched.has(method)) continue;
        const reviewed = label ? "yes" : stored.has(cell) ? "undone" : "no";
        lines.push([run, component, labelOf(cell), decomposition, method, automatic, reviewed]);
      }
    }
    return lines.map((line) => line.join("\t") + "\n").join("");
  }

  // Takes in such a table, and counts the labels that fit this report and those that do not.
  function fromTable(text) {
    const [header = [], ...lines] = text.trim().split(/\r?\n/).map((line) => line.split("\t"));
    if (!["run", "component", "label", "decomposition"].every((name) => header.includes(name))) return null;
    const counts = { taken: 0, strange: 0 };
    for (const line of lines) {
      const { run, component, label, decomposition, method, automatic, reviewed } =
        Object.fromEntries(header.map((name, column) => [name, line[column]]));
      const isSet = reviewed === "yes" || label !== automatic;
      const row = rows.find(({ id }) => id === `${run}_${component}`);
      const cells = row && data.rows[row.dataset.index].decomposition === decomposition ? [...row.cells] : [];
      const cell = cells.find((own) => own.dataset.method === (method || byId("review-method").value));
      if (cell && label in WORDS && (isSet || reviewed === "undone")) {
        cell.dataset.label = isSet ? label : "";
        touched.add(cell.dataset.method);
        counts.taken += isSet;
      } else if (isSet) counts.strange += 1;
    }
    return counts;
  }

  // The labels outlive a reload of this tab. A browser that keeps nothing still has "Load labels".
  function withStorage(use) {
    try {
      return use(sessionStorage, `bids_epiloc ${data.stem} ${data.edition}`);
    } catch {
      return null;
    }
  }
  const remember = () => withStorage((storage, key) => storage.setItem(key, asTable()));

  function save() {
    const file = new Blob([asTable()], { type: "text/tab-separated-values" });
    make("a", { href: URL.createObjectURL(file), download: `${data.stem}_labels.tsv` }).click();
    unsaved = false;
  }

  async function load({ target }) {
    const counts = fromTable(await target.files[0].text());
    target.value = "";
    remember();
    refresh();
    const strange = counts?.strange ? `; ${counts.strange} more do not fit this report, and are not in what it saves` : "";
    byId("review-status").append(counts ? `. Loaded ${counts.taken}${strange}` : ". That is not a file that a report saved");
  }

  for (const row of rows) row.addEventListener("click", () => pick(row));
  for (const id of ["filter-text", "filter-class", "feature", "review-method"]) byId(id).addEventListener("input", refresh);
  byId("save").addEventListener("click", save);
  byId("load").addEventListener("click", () => byId("load-file").click());
  byId("load-file").addEventListener("change", load);
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("hashchange", () => {
    const row = rows.find(({ id }) => `#${id}` === location.hash);
    if (row) pick(Object.assign(row, { hidden: false }));
  });
  // A menu that was used with the mouse hands the arrow keys back to the rows.
  for (const menu of document.querySelectorAll("#components select")) {
    let clicked = false;
    menu.addEventListener("pointerdown", () => (clicked = true));
    menu.addEventListener("keydown", () => (clicked = false));
    menu.addEventListener("change", () => clicked && menu.blur());
  }
  addEventListener("keydown", (event) => {
    const { top, bottom } = table.getBoundingClientRect();
    const elsewhere = top > innerHeight || bottom < 0 || event.target.matches("input, canvas, #viewer *");
    if (elsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (event.target.matches("select") && key.startsWith("arrow")) return;
    const step = { arrowdown: 1, j: 1, arrowup: -1, k: -1 }[key];
    const shown = [...table.querySelectorAll("tr[data-index]")].filter((row) => !row.hidden || row === current);
    if (step) {
      const from = current && (current.hidden || inSight(current));
      const next = from ? shown[shown.indexOf(current) + step] : (shown.find(inSight) ?? shown[0]);
      if (next) pick(next);
    } else if (key in KEYS || key === "u") {
      if (current && inSight(current)) relabel(KEYS[key]);
      else byId("review-status").textContent = "Pick a row first. A key labels only a row that you can see";
    } else return;
    event.preventDefault(); // or a menu that has the focus would jump to the entry with that letter
  });
  // The headings stick below the page's header and the controls, whose heights depend on the window.
  const [header, controls] = ["header", ".controls.sticky"].map((selector) => document.querySelector(selector));
  new ResizeObserver(() => {
    const { style } = document.documentElement;
    style.setProperty("--header", `${header.offsetHeight}px`);
    style.setProperty("--controls", `${controls.offsetHeight}px`);
  }).observe(controls);

  fromTable(withStorage((storage, key) => storage.getItem(key)) ?? "");
  refresh();
})();
