const { specs, pictures } = JSON.parse(document.getElementById("data").textContent);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
document.body.classList.add("scripted");

// Charts are drawn one at a time, and only in open sections, so that a large report opens at once.
let drawing = Promise.resolve();
function draw(section) {
  for (const element of all(".chart:not([data-queued])", section)) {
    element.dataset.queued = "";
    drawing = drawing.then(async () => {
      const { kind, columns, rows, x, y } = pictures[element.dataset.picture];
      const spec = JSON.parse(JSON.stringify(specs[kind]), (_, value) => (value === "$x" ? x : value === "$y" ? y : value));
      spec.datasets = { rows: rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]]))) };
      spec.width = element.clientWidth || 340;
      if (spec.height.step) spec.height = spec.height.step * new Set(spec.datasets.rows.map((row) => row.label)).size;
      const marks = element.appendChild(document.createElement("div"));
      marks.ariaHidden = true; // a screen reader gets the caption and the tables
      await window.vegaEmbed(marks, spec, { mode: "vega-lite", actions: false, renderer: "svg", logLevel: 1 });
      await new Promise((resume) => setTimeout(resume));
    }).catch(console.error);
  }
}
for (const section of all("details")) {
  if (section.open) draw(section);
  section.addEventListener("toggle", () => section.open && draw(section));
}

const [filter, onlyRegressed] = all(".filter input");
function applyFilter() {
  const lines = all("details.line");
  for (const line of lines) {
    const named = line.dataset.model.toLowerCase().includes(filter.value.trim().toLowerCase());
    line.hidden = !named || (onlyRegressed.checked && !("regressed" in line.dataset));
    document.querySelector(`[data-line=${line.id}]`).hidden = line.hidden;
  }
  document.getElementById("shown").textContent = `${lines.filter((line) => !line.hidden).length} of ${lines.length} shown`;
}
document.querySelector(".filter").hidden = false;
document.querySelector(".filter").addEventListener("input", applyFilter);

function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  const section = target?.closest("details");
  if (!section) return;
  section.hidden = false;
  section.open = true;
  target.scrollIntoView();
}
addEventListener("hashchange", reveal);
reveal();

for (const table of all("table[data-sortable]")) {
  const heads = all("thead th", table);
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    button.addEventListener("click", () => {
      const sign = head.ariaSort === "descending" ? 1 : -1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const order = (a, b) =>
        "value" in a.dataset
          ? a.dataset.value - b.dataset.value
          : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      table.tBodies[0].append(...all("tbody tr", table).sort((a, b) => sign * order(a.cells[column], b.cells[column])));
    });
  });
}
