// The component table: filters, a row's details, and review from the keyboard.
const data = JSON.parse(document.getElementById("data").textContent);
(() => {
  const byId = (id) => document.getElementById(id);
  const table = byId("component-table");
  const rows = [...table.tBodies[0].rows];
  const WORDS = { noise: "noise", rsn: "normal", soz: "epileptic" };
  const KEYS = { n: "noise", r: "rsn", e: "soz", s: "soz" };
  const touched = new Set(); // the methods whose labels were changed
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

  function relabel(label) {
    const cell = current && judged(current);
    if (!cell) return;
    cell.dataset.label = label ?? "";
    touched.add(cell.dataset.method);
    unsaved = true;
    refresh();
  }

  function save() {
    const lines = [["run", "component", "label", "decomposition", "method", "automatic", "reviewed"]];
    for (const row of rows) {
      const { run, component, decomposition } = data.rows[row.dataset.index];
      for (const cell of row.querySelectorAll("td[data-method]")) {
        const { method, automatic, label } = cell.dataset;
        if (cell !== judged(row) && !touched.has(method)) continue;
        lines.push([run, component, labelOf(cell), decomposition, method, automatic, label ? "yes" : "no"]);
      }
    }
    const file = new Blob([lines.map((line) => line.join("\t") + "\n").join("")], { type: "text/tab-separated-values" });
    make("a", { href: URL.createObjectURL(file), download: `${data.stem}_labels.tsv` }).click();
    unsaved = false;
  }

  for (const row of rows) row.addEventListener("click", () => pick(row));
  for (const id of ["filter-text", "filter-class", "feature", "review-method"]) byId(id).addEventListener("input", refresh);
  byId("save").addEventListener("click", save);
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("hashchange", () => {
    const row = rows.find(({ id }) => `#${id}` === location.hash);
    if (row) pick(Object.assign(row, { hidden: false }));
  });
  addEventListener("keydown", (event) => {
    const { top, bottom } = table.getBoundingClientRect();
    const elsewhere = top > innerHeight || bottom < 0 || event.target.matches("input, select, canvas");
    if (elsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const step = { arrowdown: 1, j: 1, arrowup: -1, k: -1 }[key];
    const shown = [...table.querySelectorAll("tr[data-index]")].filter((row) => !row.hidden || row === current);
    if (step) {
      const next = shown[shown.indexOf(current) + step];
      if (next) pick(next);
    } else if (key in KEYS || key === "u") relabel(KEYS[key]);
    else return;
    event.preventDefault();
  });
  refresh();
})();
