// The group page: filters the table of people, keeps its headings in view, and opens what is folded for printing.
const filters = document.getElementById("filters");
const people = [...document.querySelectorAll("#results tbody tr")].map((row) => ({
  row,
  text: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
}));

function applyFilters() {
  const chosen = [...new FormData(filters)].filter(([, value]) => value.trim());
  const matches = ({ row, text }, [name, value]) =>
    name === "text" ? value.toLowerCase().split(/\s+/).every((word) => text.includes(word)) : row.dataset[name] === value;
  for (const person of people) person.row.hidden = !chosen.every((filter) => matches(person, filter));
  const shown = people.filter(({ row }) => !row.hidden).length;
  const words = chosen.map(([, value]) => value).join(", ");
  document.getElementById("shown").value = words ? `${shown} of ${people.length} rows: ${words}` : `${shown} rows`;
}

filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", applyFilters); // a browser restores the form when the reader comes back

for (const [name, bar] of [["--header", document.querySelector("header")], ["--controls", filters]]) {
  new ResizeObserver(() => document.documentElement.style.setProperty(name, `${bar.offsetHeight}px`)).observe(bar);
}

addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
