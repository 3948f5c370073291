// Sorts any table.sortable by the heading that is clicked. Empty cells go last.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    if ("fixed" in heading.dataset) return;
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      table.querySelector("tr.detail")?.remove();
      const rows = [...table.tBodies[0].rows].map((row) => {
        const text = row.cells[column].dataset.value ?? row.cells[column].textContent.trim();
        return { row, text, empty: ["", "nan", "n/a"].includes(text) };
      });
      const numeric = rows.every(({ text, empty }) => empty || !isNaN(text));
      const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
      const order = (a, b) => (numeric ? a.text - b.text : a.text.localeCompare(b.text, "en", { numeric: true }));
      rows.sort((a, b) => a.empty - b.empty || (a.empty ? 0 : order(a, b) * (descending ? -1 : 1)));
      table.tBodies[0].append(...rows.map(({ row }) => row));
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = descending ? "descending" : "ascending";
    });
  });
}
